"""Trials for the behavioural commands, from a table or from a BIDS folder."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ...models.screening.participants import describe_repeat
from ...models.screening.repeats import alike_names, find_repeats
from ...pipeline.bids.discovery import Filters, find_study
from ...pipeline.bids.events.exports import read_exports
from ...pipeline.bids.exclusions import excluded_items, parse_exclusion
from ...pipeline.bids.index import comparable
from ...pipeline.bids.layout import Study
from ...pipeline.bids.participants import select_participants
from ...pipeline.bids.trials import NoTableError, Trials, join_trials, read_trials
from ...pipeline.errors import InputError, suggest
from ...pipeline.expressions import NoColumnError
from ...pipeline.notes import Note
from ...pipeline.tabular.files import WORKBOOKS, table_stem
from ...pipeline.tabular.values import as_label, find_column
from ...pipeline.wording import name_some
from ..analysis import Analysis
from .run_columns import RunColumns

_TABLES = (".csv", ".tsv", ".txt", *WORKBOOKS)
_OTHER_DATA = (".xls", ".ods", ".sav", ".json", ".mat", ".dat", ".edat2", ".edat3", ".psydat")
_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average", "overall")
_PASTED = 0.2  # of a person's rows; a shorter repeat is only named


def bids_folder(data: Sequence[Path]) -> Path | None:
    """The BIDS data set that `data` names, if it does not name tables or folders of them."""
    for folder in (path for path in data if path.is_dir()):
        is_bids = any(folder.glob("sub-*/**/*_events.tsv")) or not _tables_in(folder)
        if is_bids or (folder / "dataset_description.json").exists():
            if len(data) > 1:
                raise InputError("It is given together with other data.", "Give it alone.", folder)
            return folder
    return None


def table_files(data: Sequence[Path]) -> list[Path]:
    return [file for path in data for file in (_tables_in(path) if path.is_dir() else [path])]


def read_behaviour(
    data: Sequence[Path],
    analysis: Analysis,
    participant_labels: Collection[str] = (),
    filters: Filters | None = None,
) -> Trials:
    """All chosen participants' trials, from tables or from one BIDS folder."""
    if bids := bids_folder(data):
        return read_study(bids, analysis, participant_labels, filters)[2]
    source = data[0] if len(data) == 1 else data[0].parent
    exclude = analysis.participants.exclude
    whole = [text for text in exclude if parse_exclusion(text).entities.keys() == {"sub"}]

    def choose(people: list[str]) -> list[str]:
        _refuse_alike(people, source)
        chosen = select_participants(people, participant_labels, whole, source)
        for name in (name for name in chosen if name.casefold() in _SUMMARIES and chosen[1:]):
            cause = f"The participant '{name}' looks like a summary of the others."
            raise InputError(
                cause, "Remove those rows, or list it in participants.exclude.", source
            )
        return chosen

    trials = read_exports(table_files(data), analysis.events, analysis.conditions, choose)
    if unread := [str(path) for folder in data if folder.is_dir() for path in _unread_in(folder)]:
        text = f"Not read: {name_some(unread)}. Only the folder's own text and .xlsx tables are."
        note = Note.caution("files_not_read", text, files=unread)
        trials = replace(trials, notes=(note, *trials.notes))
    sessions = (filters or {}).get("bold", {}).get("session", ())
    if (parts := [text for text in exclude if text not in whole]) or sessions:
        trials = _without_parts(trials, parts, sessions, source)
    for repeat in find_repeats(trials.table):
        if repeat.original == repeat.copy and repeat.share >= _PASTED:
            raise InputError(describe_repeat(repeat), "Remove the second copy.", source)
    return trials


def read_study(
    bids: Path,
    analysis: Analysis,
    participant_labels: Collection[str] = (),
    filters: Filters | None = None,
) -> tuple[Study, dict[str, Trials], Trials]:
    """The study's readable runs, each one's trials, and all of them with notes on who is not."""
    exclude = analysis.participants.exclude
    study = find_study(bids, analysis.task, participant_labels, exclude, filters, images=False)
    runs, faults = _readable_runs(study, analysis)
    people = [
        replace(person, runs=own)
        for person in study.participants
        if (own := tuple(run for run in person.runs if run.name in runs))
    ]
    joined = join_trials(list(runs.values()))
    joined = RunColumns(study.runs, study.root / "participants.tsv").join(
        joined, analysis.behaviour
    )
    notes = (*(one.note for one in study.left_out), *faults, *joined.notes)
    return replace(study, participants=tuple(people)), runs, replace(joined, notes=notes)


def read_study_trials(study: Study, analysis: Analysis) -> dict[str, Trials]:
    """Each run's trials, by the run's name."""
    return _readable_runs(study, analysis)[0]


def _readable_runs(study: Study, analysis: Analysis) -> tuple[dict[str, Trials], list[Note]]:
    """A run without a table, or without a column that others have, is left out and named.

    A fault in a value stops: leaving out the runs that have some code would bias the rest.
    """
    for problem in (problem for problem in study.problems if problem.participant_id is None):
        raise problem.error
    faults = {problem.run or problem.participant_id: problem.error for problem in study.problems}
    runs = {}
    for run in study.runs:
        if not faults.keys() & {run.name, run.participant_id}:
            try:
                runs[run.name] = read_trials(run, analysis.events, analysis.conditions)
            except (NoTableError, NoColumnError) as error:
                faults[run.name] = error
    if not runs:
        raise next(iter(faults.values()), InputError("No run is left.", "", study.root))
    return runs, [
        Note.caution(
            "events_unreadable", f"{name} is left out. {error}", name=name, reason=error.cause
        )
        for name, error in faults.items()
    ]


def _without_parts(
    trials: Trials, exclude: Sequence[str], sessions: Collection[str], source: Path
) -> Trials:
    """Exclusions and --session-label go by a table's columns `session` and `run`."""
    table = trials.table
    found = {"sub": "participant_id"} | {n[:3]: find_column(table, n) for n in ("session", "run")}
    labels = pd.DataFrame({key: table[name] for key, name in found.items() if name}).map(as_label)
    items = [
        {
            str(key): comparable(str(key), label.removeprefix(f"{key}-"))
            for key, label in row.items()
        }
        for row in labels.drop_duplicates().to_dict("records")
    ]
    sessions = {label.removeprefix("ses-") for label in sessions}
    for label in sorted(sessions - (known := {item["ses"] for item in items if "ses" in item})):
        raise InputError(f"No column 'session' has '{label}'.", suggest(label, known), source)
    unwanted = np.array(excluded_items(exclude, items, source))
    unwanted |= [bool(sessions) and item["ses"] not in sessions for item in items]
    kept = ~unwanted[labels.groupby(list(labels), sort=False).ngroup()]
    return replace(
        trials,
        table=table.loc[kept].reset_index(drop=True),
        conditions=trials.conditions.loc[kept].reset_index(drop=True),
        dropped=trials.dropped | {"in a session or run that is not chosen": int((~kept).sum())},
    )


def _tables_in(folder: Path) -> list[Path]:
    files = _visible_in(folder)
    return [file for file in files if file.name.lower().removesuffix(".gz").endswith(_TABLES)]


def _unread_in(folder: Path) -> list[Path]:
    """What may hold further participants: other formats, and folders of tables but ours."""
    read = set(map(table_stem, _tables_in(folder)))
    return [
        path
        for path in _visible_in(folder)
        if (path.suffix.lower() in _OTHER_DATA and path.stem not in read)
        or (path.is_dir() and any(path.glob("*.[ct]sv")) and not any(path.glob(".boldtrace-*")))
    ]


def _visible_in(folder: Path) -> list[Path]:
    """Without hidden files, and the lock files of an open spreadsheet."""
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))


def _refuse_alike(people: list[str], source: Path) -> None:
    for first, second, *_ in alike_names(people):
        raise InputError(
            f"The participants '{first}' and '{second}' may be one person, spelled in two ways.",
            f'If so, add --set \'events.codes.participant_id={{ "{second}" = "{first}" }}\'. If '
            "not, give one of them another name in the same way.",
            source,
        )
