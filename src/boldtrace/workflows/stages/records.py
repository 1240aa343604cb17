"""Records in the output folder are the cache: what each step was given, and what it wrote."""

import hashlib
import json
import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from ...pipeline.bids.layout import LeftOut
from ...pipeline.compute.sources import code_fingerprint
from ...pipeline.outputs import read_json, write_json
from ...pipeline.wording import listed, name_some
from .replacing import Replacement
from .step import Outcome, Step

STATE = ".boldtrace"
_KEPT = "A step that fails keeps its earlier files, which are not part of the present results."
_log = logging.getLogger("boldtrace")
_SMALL = 2**22  # bytes; a file up to this size is judged by all of its content
_ENDS = 2**16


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
    sources: tuple[Path, ...] = ()

    def describe(self, step: Step, before: Mapping[str, Outcome]) -> dict[str, Any]:
        """Everything that the step's files depend on."""
        return {
            "code": code_fingerprint(Path(step.action.function.__code__.co_filename)),
            "settings": json.loads(self._portable(step.action.arguments)),
            "inputs": {self._portable(file).strip('"'): fingerprint(file) for file in step.inputs},
            "earlier steps": {name: before[name].identity for name in step.after},
        }

    def request_of(self, step: Step) -> str:
        """What a step is asked to do, in words that are the same in any output folder."""
        function = step.action.function
        asked = function.__module__, function.__name__, step.action.arguments, step.inputs
        return self._portable([*asked, step.needs, step.uses])

    def recall(self, step: Step, basis: dict[str, Any]) -> Outcome | None:
        """What came of the step on this very basis, if its files are all still there."""
        record = self._read(step.name)
        if record.get("key") != (key := key_of(basis)) or self.path(step.name, ".journal").exists():
            return None
        if any(_size(self.out / name) != size for name, size in record["files"].items()):
            return None
        left_out = self.left_out_by(step.name)
        return Outcome(step.name, key, record["failure"], left_out=left_out, cause=record["cause"])

    def staleness(self, step: Step, basis: dict[str, Any]) -> str | None:
        """Why an earlier result no longer holds; None if there was none."""
        record = self._read(step.name)
        if not record:
            return None
        if changes := _changes(record["basis"], basis):
            return f"its {listed(changes)} changed"
        if self.path(step.name, ".journal").exists():
            return "it was interrupted"
        if earlier := self.recall(step, basis):
            return None if earlier.is_final else "it failed before"
        return "one of its files is gone or changed"

    def replacement(self, name: str) -> Replacement:
        return Replacement(self.out, self.path(name, ".journal"), self._files(name))

    def store(self, outcome: Outcome, basis: dict[str, Any], replacement: Replacement) -> None:
        """Record what came of a step. One that came to nothing keeps its earlier files."""
        if outcome.failure:
            replacement.undo()
        files = replacement.written()
        is_barren = outcome.failure or (outcome.left_out and not files)
        if not is_barren:
            replacement.remove_earlier(spared=self.files_of(basis["earlier steps"]))
        elif replacement.earlier and not outcome.is_final:
            _log.warning(_KEPT)
        record = {
            "key": outcome.key,
            "failure": outcome.failure,
            "cause": outcome.cause,
            "left_out": [asdict(one) for one in outcome.left_out],
            "basis": basis,
            "files": files,
            "kept": replacement.earlier if is_barren else {},
        }
        write_json(self.path(outcome.name, ".json"), record)
        replacement.journal.unlink()

    def files_of(self, names: Iterable[str]) -> set[str]:
        """The files that these steps last wrote."""
        return {file for name in names for file in self._read(name).get("files", ())}

    def left_out_by(self, name: str) -> tuple[LeftOut, ...]:
        """The runs that this step last went on without."""
        return tuple(LeftOut(**one) for one in self._read(name).get("left_out", ()))

    def remove_files(self, name: str, spared: set[str] | None = None) -> None:
        """Remove a step's files, and no others. Its record is void if it lists any of them."""
        replacement = self.replacement(name)
        if replacement.journal.exists():
            replacement.undo()
        replacement.remove_earlier(spared or ())

    def retire(self, name: str, spared: set[str] | None = None) -> None:
        """Remove a step that has left the analysis, with its files."""
        self.remove_files(name, spared)
        for extension in (".json", ".journal", ".lock"):
            self.path(name, extension).unlink(missing_ok=True)

    def names_under(self, prefix: str) -> set[str]:
        folder = self.out / STATE / "records"
        files = (folder / prefix).rglob("[!.]*.j*")
        return {file.relative_to(folder).with_suffix("").as_posix() for file in files}

    def path(self, name: str, extension: str) -> Path:
        return self.out / STATE / "records" / f"{name}{extension}"

    @property
    def logs(self) -> Path:
        return self.out / "logs"

    def log_file(self, name: str) -> Path:
        return self.logs / f"{name.replace('/', '_')}.txt"

    def _read(self, name: str) -> dict[str, Any]:
        try:
            return read_json(self.path(name, ".json"))
        except (FileNotFoundError, ValueError):
            return {}

    def _files(self, name: str) -> dict[str, int]:
        record = self._read(name)
        return record.get("kept", {}) | record.get("files", {})

    def _portable(self, value: Any) -> str:
        text = to_json(value, inf_nan_mode="strings").decode()
        for number, root in enumerate((self.out, *self.sources)):
            text = text.replace(to_json(f"{root}{os.sep}").decode()[:-1], f'"root{number}:')
            text = text.replace(to_json(root).decode(), f'"root{number}"')
        return text


def _changes(earlier: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """The parts of a basis that differ, each with the names of the first things in it that do."""
    if earlier.get("code") != now["code"]:
        return ["code"]  # Other code may spell the same arguments in another way.
    changes = []
    for part in (part for part in now if to_json(earlier[part]) != to_json(now[part])):
        names = _differences(earlier[part], now[part], "")
        changes.append(f"{part} ({name_some(list(dict.fromkeys(names)))})")
    return changes


def _differences(earlier: Any, now: Any, name: str) -> Iterator[str]:
    """The innermost keys whose values differ. Paths are given within their data set."""
    if isinstance(earlier, dict) and isinstance(now, dict):
        for key in earlier | now:
            yield from _differences(earlier.get(key), now.get(key), key)
        if earlier == now and list(earlier) != list(now):
            yield f"the order of {name or 'them'}"
    elif earlier != now:
        yield re.sub(r"^root\d+:", "", name)


def key_of(basis: dict[str, Any]) -> str:
    return _digest(to_json(basis))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def _size(file: Path) -> int | None:
    return file.stat().st_size if file.exists() else None
