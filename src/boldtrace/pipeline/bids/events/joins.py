"""Columns that a run's events take from another task's events, or from a file."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ...arrays import Array
from ...errors import InputError, blaming, suggest
from ...expressions import evaluate
from ...notes import Note
from ...tables import read_source
from ...tabular.values import as_label, find_column, interpret
from ..discovery import find_events
from ..layout import Run
from ..settings import EventSettings, Join
from .roles import Columns
from .rows import Rows

_Key = tuple[str, ...]


def event_files(run: Run, settings: EventSettings) -> list[Path]:
    """Every file from which a run's trials are read."""
    own = [run.events] if run.events else []
    return own + [file for join in settings.join for file in _files(join, run)]


def join_columns(rows: Rows, settings: EventSettings, run: Run | None) -> None:
    """Add each join's columns. A row that matches nothing gets no value, and is counted."""
    for join in settings.join:
        if taken := [name for name in join.columns if find_column(rows.columns, name)]:
            cause = f"events.join would replace the column '{taken[0]}'."
            raise InputError(cause, "Give the joined column another name.")
        keys, found = _keys(rows.columns, join.on), _lookup(join, run, settings.missing)
        nothing = (None,) * len(join.columns)
        values = np.array([found.get(key, nothing) for key in keys], object)
        values[pd.isna(values)] = np.nan
        rows.columns |= interpret(dict(zip(join.columns, values.T, strict=True)), ())
        if lacking := sum(all(key) and key not in found for key in keys):
            text = f"{lacking} rows match nothing in {Path(join.table).name}, and get no value."
            rows.notes.append(Note.notice("rows_not_joined", text, count=lacking))


def _files(join: Join, run: Run | None) -> list[Path]:
    """A task's events are the participant's own, from any session, whatever is excluded."""
    if join.task is None:
        return [Path(join.table)]
    if run is None or run.events is None:
        cause = f"events.join names {join.table}, but these trials are not from a BIDS study."
        raise InputError(cause, "Give the path of a file as its table.")
    own = [folder for folder in run.events.parents if folder.name == run.participant_id]
    try:
        study = find_events((own or [run.events])[0].parent, join.task, [run.participant_id])
    except InputError as error:
        cause = f"events.join finds no events of {join.table} for {run.participant_id}."
        raise InputError(cause, error.remedy, error.file) from None
    if study.problems:
        raise study.problems[0].error
    return list(dict.fromkeys(one.events for one in study.runs if one.events))


def _lookup(join: Join, run: Run | None, missing: Sequence[str]) -> dict[_Key, tuple]:
    """The values for each key. Rows may repeat a key only if they agree."""
    found: dict[_Key, tuple] = {}
    for file in _files(join, run):
        with blaming(file):
            source = read_source(file, missing)
            values = zip(*(evaluate(e, source.columns) for e in join.columns.values()), strict=True)
            rows = zip(_keys(source.columns, join.on), values, source.lines, strict=True)
            for is_own, (key, own, line) in zip(_own(source.columns, join, run), rows, strict=True):
                own = tuple(None if pd.isna(value) else value for value in own)
                if is_own and all(key) and found.setdefault(key, own) != own:
                    cause = f"Line {line} and an earlier one differ for '{', '.join(key)}'."
                    raise InputError(
                        cause, "Add a column to `on` in events.join that tells them apart."
                    )
    return found


def _own(columns: Columns, join: Join, run: Run | None) -> Array:
    """Which rows are the participant's: all, unless the table has a column of participants."""
    count, name = len(next(iter(columns.values()))), find_column(columns, "participant_id")
    if name is None or join.task or "participant_id" in join.on:
        return np.ones(count, bool)
    if run is None:
        raise InputError("It has a column of participants.", "Add participant_id to `on`.")
    wanted = _bare(run.participant_id)
    return np.array([not pd.isna(one) and _bare(as_label(one)) == wanted for one in columns[name]])


def _bare(label: str) -> str:
    label = label.removeprefix("sub-")
    return str(int(label)) if label.isdecimal() else label


def _keys(columns: Mapping[str, Array], on: Sequence[str]) -> list[_Key]:
    """Each row's labels in these columns, whatever their case; "" for a missing one."""
    parts = []
    for name in on:
        if (column := find_column(columns, name)) is None:
            raise InputError(f"events.join names no column: '{name}'.", suggest(name, columns))
        parts.append(["" if pd.isna(one) else as_label(one).casefold() for one in columns[column]])
    return list(zip(*parts, strict=True))
