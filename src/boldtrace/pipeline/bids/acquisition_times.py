"""When each run was acquired, from the `acq_time` of `scans.tsv` and `sessions.tsv`."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from ..errors import InputError
from ..notes import Note
from ..tables import find_column, read_table
from ..tabular.values import as_label
from .index import entities_of
from .layout import Run

ACQUIRED = "acq_time"


def time_files(root: Path, runs: Iterable[Run]) -> list[Path]:
    """The tables of scans and sessions that these runs have."""
    files = dict.fromkeys(file for run in runs for file in _tables(root, run))
    return [file for file in files if file.is_file()]


def acquisition_times(root: Path, runs: Iterable[Run], notes: list[Note]) -> dict[str, str]:
    """By the run's name, its time as written.

    Unless all the runs of a session have a time, each gets that of the session.
    """
    sessions, times = defaultdict(list), {}
    for run in runs:
        sessions[_tables(root, run)].append(run)
    for (scans, visits), own in sessions.items():
        listed = _times(scans, "filename", notes)
        found = {run.name: time for run in own if (time := _time_of(run, listed))}
        if len(found) < len(own):
            day = _times(visits, "session_id", notes).get(f"ses-{own[0].session}")
            day = day or min(listed.values(), default=None)
            found = {run.name: day for run in own if day}
        times |= found
    return times


def _tables(root: Path, run: Run) -> tuple[Path, Path]:
    person, folder = run.participant_id, run.folder.parent
    scans = root / folder / f"{'_'.join(folder.parts)}_scans.tsv"
    return scans, root / person / f"{person}_sessions.tsv"


def _times(file: Path, key: str, notes: list[Note]) -> dict[str, str]:
    if not file.is_file():
        return {}
    try:
        table = read_table(file)
        names = [find_column(table.columns, name) for name in (key, ACQUIRED)]
    except InputError as error:  # most analyses need no times
        text = f"{file}: {error.cause} It is passed over."
        notes.append(Note.notice("file_unreadable", text, reason=error.cause))
        return {}
    rows = table[names].dropna().to_numpy() if all(names) else ()
    return {as_label(name): as_label(time) for name, time in rows}


def _time_of(run: Run, listed: dict[str, str]) -> str | None:
    """That of the first file with all of the run's entities, such as its first echo."""
    wanted, found = entities_of(run.name).items(), []
    for name, time in listed.items():
        pairs = [pair for pair in Path(name).name.split("_")[:-1] if pair.count("-") == 1]
        if wanted <= (entities := entities_of("_".join(pairs))).items():
            found.append((len(entities), time))
    return min(found)[1] if found else None
