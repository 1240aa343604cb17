"""Rows of an events table on their way to being trials, with a count of those lost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ...arrays import Array
from ...errors import InputError, suggest
from ...expressions import evaluate
from ...notes import Note
from ...tabular.values import as_numbers, find_column, interpret
from ..settings import Attachment
from .roles import Columns, relabel

_SEQUENCE = ("participant_id", "session", "run", "onset")


@dataclass
class Rows:
    columns: Columns
    lines: Array
    dropped: dict[str, int] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    _apart: list[tuple[Array, Array, Array]] = field(default_factory=list)

    def take(self, rows: Array) -> None:
        """Keep only these rows, given as a mask or as indices."""
        self.columns = {name: column[rows] for name, column in self.columns.items()}
        self.lines = self.lines[rows]

    def drop(self, unwanted: Array, reason: str) -> None:
        """Remove the rows where `unwanted` is true, and count them under `reason`."""
        if count := int(unwanted.sum()):
            self.dropped[reason] = count
            self.take(~unwanted)

    def times(self, name: str) -> Array:
        """A column as numbers. A cell that is none raises an error that names its line."""
        return as_numbers(self.columns[name], name, lines=self.lines)

    def of_type(self, types: Sequence[str], setting: str) -> Array:
        """Which rows have one of these trial types, in any case. Errors name `setting`."""
        if "trial_type" not in self.columns:
            remedy = 'Name one with --column "trial_type=NAME".'
            raise InputError(f"{setting} needs a trial_type column.", remedy)
        wanted = {name.casefold() for name in types}
        found = relabel(self.columns["trial_type"], lambda name: name.casefold() in wanted)
        return found.astype(float) == 1

    def set_apart(self, rows: Array, label: str | None = None) -> None:
        """Remember these rows as events of no interest, under `label` or their own type."""
        onsets, durations = self.times("onset"), self.times("duration")
        rows = rows & ~np.isnan(onsets)
        kinds = np.full(len(rows), label, object) if label else self.columns["trial_type"]
        kinds = np.where(pd.isna(kinds), "other", kinds)
        self._apart.append((onsets[rows], durations[rows], kinds[rows]))

    def others(self) -> pd.DataFrame:
        """The onset, duration and type of the events that were set apart from the trials."""
        parts = zip(*self._apart, (np.empty(0), np.empty(0), np.empty(0, object)), strict=True)
        names = ("onset", "duration", "trial_type")
        return pd.DataFrame(dict(zip(names, map(np.concatenate, parts), strict=True)))


def drop_repeats(rows: Rows) -> None:
    """Drop rows that repeat another in every column: one event cannot happen twice at once."""
    if len(pd.unique(rows.columns["onset"])) < len(rows.lines):
        repeats = pd.DataFrame(rows.columns).duplicated().to_numpy()
        rows.drop(repeats & ~pd.isna(rows.columns["onset"]), "exact repeat of another row")


def add_previous(rows: Rows, previous: Mapping[str, str], settled: Columns) -> None:
    """Add columns of what each expression over the `settled` columns was on the trial before.

    Trials follow each other within a participant's run, by onset where they have one.
    """
    runs = _run_numbers(settled)
    order = np.lexsort((settled.get("onset", np.arange(len(runs))), runs))
    follows = np.diff(runs[order]) == 0
    for name, expression in previous.items():
        _require_new(rows, name, "events.previous")
        values = evaluate(expression, settled)
        rows.columns[name] = np.full(len(values), np.nan, values.dtype)
        rows.columns[name][order[1:][follows]] = values[order[:-1][follows]]


def add_z_scores(rows: Rows, z_scores: Mapping[str, str], settled: Columns) -> None:
    """Add columns of each expression over the `settled` columns, standardised within each run."""
    runs = _run_numbers(settled)
    for name, expression in z_scores.items():
        _require_new(rows, name, "events.z_scores")
        values = pd.Series(as_numbers(evaluate(expression, settled), expression))
        by_run = values.groupby(runs)
        spread = by_run.transform("std").where(lambda one: one > 0, np.inf)
        rows.columns[name] = ((values - by_run.transform("mean")) / spread).to_numpy()


def _run_numbers(settled: Columns) -> Array:
    """A number for each row, which the rows of one run of one participant share."""
    table = pd.DataFrame({name: settled[name] for name in _SEQUENCE if name in settled})
    return (
        table.groupby([name for name in table if name != "onset"], dropna=False).ngroup().to_numpy()
    )


def _require_new(rows: Rows, name: str, setting: str) -> None:
    if find_column(rows.columns, name):
        cause = f"{setting} would replace the column '{name}'."
        raise InputError(cause, "Give the new column another name.")


def attach_later_rows(
    rows: Rows, trial: str | Sequence[str], attach: Mapping[str, Attachment], timed: bool
) -> None:
    """Keep the rows that start a trial, with values taken from the rows that follow each."""
    if timed and not np.isnan(onsets := rows.times("onset")).any():
        rows.take(np.argsort(onsets, kind="stable"))
    types = [trial] if isinstance(trial, str) else trial
    starts = rows.of_type(types, "events.trial")
    if not starts.any():
        known = set(rows.columns["trial_type"][~pd.isna(rows.columns["trial_type"])])
        raise InputError(f"No row has trial_type '{types[0]}'.", suggest(types[0], known))
    owner = np.cumsum(starts) - 1
    attached = {}
    for name, source in attach.items():
        if (column := find_column(rows.columns, source.column)) is None:
            cause = f"events.attach names no column: '{source.column}'."
            raise InputError(cause, suggest(source.column, rows.columns))
        later = np.flatnonzero(rows.of_type([source.row], "events.attach") & (owner >= 0))
        if len(twice := later[1:][np.diff(owner[later]) == 0]):
            cause = f"Line {rows.lines[twice[0]]} is a second '{source.row}' row for one trial."
            raise InputError(cause, "Remove it, or add the row that starts its trial.")
        attached[name] = np.full(starts.sum(), np.nan, object)
        attached[name][owner[later]] = rows.columns[column][later]
    if timed:
        rows.set_apart(~starts)
    rows.take(starts)
    rows.columns |= interpret(attached, ())
