"""The folder of a stand-alone command's results, which change all at once or not at all.

A hidden list in the folder has the checksum of each file that the command wrote there. Any other
file, or one that has been edited since, is the user's.
"""

import hashlib
import shutil
import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...pipeline.bids.exclusions import parse_exclusion
from ...pipeline.bids.index import read_sidecar
from ...pipeline.errors import InputError
from ...pipeline.outputs import FORMAT_VERSION, write_json
from ...pipeline.wording import counted, name_some

_REMEDY = "Choose another output folder, or give --overwrite."
_FOOTER = b"<footer>Made by boldtrace"


@contextmanager
def writing_results(
    folder: Path,
    command: str,
    names: Collection[str],
    overwrite: bool = False,
    inputs: Iterable[Path | None] = (),
    participants: Collection[str] = (),
    exclude: Collection[str] = (),
) -> Iterator[Path]:
    """Check that `folder` may be written to, then yield an empty folder to write the results in.

    On leaving without an error they move to `folder`, and the command's earlier results there go.
    `names` are glob patterns of what it may write, relative to `folder`. The first is a file that
    it always writes, by which a folder from before the lists is known. `inputs` are never replaced.
    Without `overwrite`, neither are the user's files, another command's, or results of more
    `participants` than these and those that `exclude` names.
    """
    if folder.is_file():
        raise InputError("It is a file.", "Give a folder for the results.", folder)
    listing = folder / f".boldtrace-{command}.json"
    stored = read_sidecar(listing) if listing.exists() else {}
    expected = [file for name in names for file in folder.glob(name) if file.is_file()]
    ours = _unchanged(folder, stored.get("Files", {}))
    unlisted = set(expected) if _is_from_before_lists(folder, next(iter(names))) else set()
    sources = {path.resolve() for path in inputs if path}

    def refuse_replacing(files: Iterable[Path]) -> None:
        for file in (file for file in files if file.exists()):
            if file.resolve() in sources:
                raise InputError("A result would replace this input.", "Choose another OUT.", file)
            if not (overwrite or file in ours or file in unlisted):
                cause = (
                    f"`boldtrace {command}` would replace this file, but did not write it, or it "
                    "has been edited since."
                )
                raise InputError(cause, _REMEDY, file)

    refuse_replacing(expected)
    if not overwrite and ours:
        _refuse_part(folder, stored.get("Participants", []), participants, exclude)
    with _scratch(folder) as new:
        yield new
        files = {file.relative_to(new): file for file in sorted(new.rglob("*")) if file.is_file()}
        refuse_replacing(folder / name for name in files)
        checksums = {name.as_posix(): _checksum(file) for name, file in files.items()}
        for name, file in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            file.replace(folder / name)
        earlier = ours | unlisted.intersection(folder / name for name in names)
        for file in earlier - {folder / name for name in files}:
            if file.resolve() in sources:
                checksums[file.relative_to(folder).as_posix()] = _checksum(file)
            else:
                file.unlink(missing_ok=True)
        content = {"Participants": list(participants), "Files": checksums}
        write_json(listing, {"FormatVersion": FORMAT_VERSION, **content})


def _unchanged(folder: Path, checksums: dict[str, str]) -> set[Path]:
    """The listed files that are still as they were written."""
    return {
        file
        for name, checksum in checksums.items()
        if not Path(name).is_absolute() and ".." not in Path(name).parts
        if (file := folder / name).is_file() and _checksum(file) == checksum
    }


def _is_from_before_lists(folder: Path, telltale: str) -> bool:
    report = folder / "report.html"
    if any(folder.glob(".boldtrace-*.json")) or not any(folder.glob(telltale)):
        return False
    return report.is_file() and _FOOTER in report.read_bytes()


def _refuse_part(
    folder: Path, earlier: Collection[str], now: Collection[str], exclude: Collection[str]
) -> None:
    excluded = {parse_exclusion(text).entities.get("sub") for text in exclude}
    lost = [one for one in earlier if one not in now and one.removeprefix("sub-") not in excluded]
    if lost and set(now) <= set(earlier):
        cause = (
            f"It holds the results of {counted(len(earlier), 'participant')}, which would be "
            f"replaced by results without {name_some(lost)}."
        )
        raise InputError(cause, _REMEDY, folder)


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """A hidden folder on the same disk. A command that fails leaves not even an empty `folder`."""
    absent = [place for place in (folder, *folder.parents) if not place.exists()]
    (scratch := folder / f".boldtrace-{uuid.uuid4().hex[:8]}").mkdir(parents=True)
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        with suppress(OSError):
            for place in absent:
                place.rmdir()


def _checksum(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
