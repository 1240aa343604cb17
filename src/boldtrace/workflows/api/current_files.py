"""Which files of a study's output folder are its present results, by the steps' records."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ...pipeline.errors import InputError
from ...pipeline.outputs import read_json
from ..stages.records import STATE

# A step knows an earlier one by its key, or else by the words of its failure.
_KEY = re.compile(r"[0-9a-f]{24}\b")


@dataclass(frozen=True)
class CurrentFiles:
    """`withheld` says, by step, why its files are not among the `files`."""

    files: tuple[Path, ...]
    withheld: dict[str, str]


def current_files(out: Path, other_tasks: Collection[str]) -> CurrentFiles:
    """Without the files of a step that failed, was interrupted, or rests on one done again."""
    if not (top := out / STATE / "records").is_dir():
        raise InputError(
            f"It has no records in {STATE}, which are needed to tell current results from old "
            "files that a failed step left behind.",
            "Copy the folder with its hidden files, or give unchecked=True to open every file.",
            out,
        )
    records, running = (
        {file.relative_to(top).with_suffix("").as_posix(): file for file in sorted(top.rglob(kind))}
        for kind in ("[!.]*.json", "[!.]*.journal")
    )

    @cache
    def record(name: str) -> dict[str, Any]:
        try:
            return read_json(records[name])
        except ValueError:
            return {"key": "", "failure": "Its record is damaged.", "files": {}}

    @cache
    def doubt(name: str) -> str | None:
        if name in running:
            return "It was interrupted, or is still running."
        if failure := record(name)["failure"]:
            return str(failure)
        for earlier, identity in record(name)["basis"]["earlier steps"].items():
            key = _KEY.match(identity)
            if key and earlier in records and (doubt(earlier) or key[0] != record(earlier)["key"]):
                return f"It rests on an earlier result of {earlier}. Run the analysis again."
        return None

    own = [
        name
        for name in {**records, **running}
        if not any(f"task-{task}" in re.split("[/_]", name) for task in other_tasks)
    ]
    files = (out / file for name in own if not doubt(name) for file in record(name)["files"])
    return CurrentFiles(
        tuple(sorted({file for file in files if file.is_file()})),
        {name: reason for name in own if (reason := doubt(name))},
    )
