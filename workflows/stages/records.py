"""Records in the output folder are the cache: what each step was given, and what it wrote."""

import hashlib
import json
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from ...pipeline.outputs import observing_writes, program_version, read_json, write_json
from .step import Outcome, Step

STATE = ".boldtrace"
_SMALL = 2**22  # bytes; a file up to this size is judged by all of its content
_ENDS = 2**16


def program_identity() -> str:
    """The version and a hash of the source, since two commits can share a version."""
    digest = hashlib.sha256()
    for package in ("pipeline", "models", "rois", "workflows"):
        for file in sorted((Path(__file__).parents[2] / package).rglob("*.*")):
            if file.suffix != ".pyc" and "__pycache__" not in file.parts:
                digest.update(fingerprint(file).encode())
    return f"{program_version()}+{digest.hexdigest()[:12]}"


def fingerprint(file: Path) -> str:
    try:
        status = file.stat()
        with file.open("rb") as stream:
            if status.st_size <= _SMALL:
                return _digest(stream.read())
            if file.suffix != ".gz":
                return f"{status.st_size}:{status.st_mtime_ns}"
            # A gzip file ends in a checksum of its content, so a copy still counts as the same.
            start = stream.read(_ENDS)
            stream.seek(-_ENDS, os.SEEK_END)
            return f"{status.st_size}:{_digest(start + stream.read())}"
    except OSError:
        return "unreadable"


@dataclass(frozen=True)
class Records:
    """The records of one output folder. Paths under `sources` are kept relative to them."""

    out: Path
    program: str
    sources: tuple[Path, ...] = ()

    def describe(self, step: Step, before: Mapping[str, Outcome]) -> dict[str, Any]:
        """Everything that the step's files depend on."""
        return {
            "program": self.program,
            "settings": json.loads(self._portable(step.arguments)),
            "inputs": {self._portable(file).strip('"'): fingerprint(file) for file in step.inputs},
            "earlier steps": {
                name: before[name].failure or before[name].key for name in step.after
            },
        }

    def recall(self, step: Step, basis: dict[str, Any]) -> Outcome | None:
        """What came of the step on this very basis, if its files are all still there."""
        record = self._read(step.name)
        if record.get("key") != (key := key_of(basis)):
            return None
        if any(_size(self.out / name) != size for name, size in record["files"].items()):
            return None
        return Outcome(step.name, key, record["failure"])

    def staleness(self, step: Step, basis: dict[str, Any]) -> str | None:
        """Why an earlier result no longer holds; None if there was none."""
        record = self._read(step.name)
        if not record or record["failure"]:
            return None
        changed = [part for part in basis if record["basis"].get(part) != basis[part]]
        return f"its {' and '.join(changed)} changed" if changed else "one of its files is gone"

    def store(self, outcome: Outcome, basis: dict[str, Any], files: list[Path]) -> None:
        sizes = {self._relative(file): _size(file) for file in sorted(files) if file.exists()}
        record = {"key": outcome.key, "failure": outcome.failure, "basis": basis, "files": sizes}
        write_json(self.path(outcome.name, ".json"), record)
        self.path(outcome.name, ".journal").unlink(missing_ok=True)

    @contextmanager
    def journal(self, name: str) -> Iterator[list[Path]]:
        """Note each file before it is written, so that a killed step's files can be found."""
        files: list[Path] = []
        guard = threading.Lock()
        with self.path(name, ".journal").open("ab", buffering=0) as stream:

            def note(file: Path) -> None:
                with guard:
                    stream.write(to_json(self._relative(file)) + b"\n")
                    files.append(file)

            with observing_writes(note):
                yield files

    def retire(self, name: str) -> None:
        """Remove a step's record and the files listed in it, and no others."""
        record, journal = self.path(name, ".json"), self.path(name, ".journal")
        files = list(self._read(name).get("files", ()))
        if journal.exists():
            files += map(json.loads, journal.read_bytes().split(b"\n")[:-1])
        # The record goes last: while it is there, a missing file already marks it as void.
        for file in files:
            if not Path(file).is_absolute() and ".." not in Path(file).parts:
                (self.out / file).unlink(missing_ok=True)
        record.unlink(missing_ok=True)
        journal.unlink(missing_ok=True)

    def names_under(self, prefix: str) -> set[str]:
        folder = self.out / STATE / "records"
        files = (folder / prefix).rglob("[!.]*.j*")
        return {file.relative_to(folder).with_suffix("").as_posix() for file in files}

    def path(self, name: str, extension: str) -> Path:
        return self.out / STATE / "records" / f"{name}{extension}"

    def _read(self, name: str) -> dict[str, Any]:
        try:
            return read_json(self.path(name, ".json"))
        except (FileNotFoundError, ValueError):
            return {}

    def _relative(self, file: Path) -> str:
        return file.relative_to(self.out).as_posix()

    def _portable(self, value: Any) -> str:
        text = to_json(value, inf_nan_mode="strings").decode()
        for number, root in enumerate((self.out, *self.sources)):
            text = text.replace(to_json(f"{root}{os.sep}").decode()[:-1], f'"root{number}:')
            text = text.replace(to_json(root).decode(), f'"root{number}"')
        return text


def key_of(basis: dict[str, Any]) -> str:
    return _digest(to_json(basis))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def _size(file: Path) -> int | None:
    return file.stat().st_size if file.exists() else None
