"""From an events table to trials: one row each, with their conditions."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array
from ..errors import InputError, blaming, suggest
from ..expressions import holds, truth
from ..table_values import as_label
from ..tables import SourceTable, find_column, read_source
from . import roles
from .layout import Run
from .rows import Rows, attach_later_rows, drop_repeats
from .settings import EventSettings
from .strings import string_measures

EXCLUDED = "excluded"
IGNORED = "listed in events.ignore"
_DEFAULTS = EventSettings()


def _no_events() -> pd.DataFrame:
    return pd.DataFrame({"onset": [], "duration": [], "trial_type": []})


@dataclass(frozen=True)
class Trials:
    """Trials in order of onset, with times in seconds.

    `table` has each role under its own name, the source's other columns, `participant_id`, `run`
    and `row` (the line in the source). `conditions` says which trials belong to each: the levels
    of `trial_type`, then those named in `defined`. `dropped` counts rows by the reason for their
    loss. `others` are events that took place but are not trials, for the GLM to model apart.
    """

    table: pd.DataFrame
    conditions: pd.DataFrame
    dropped: dict[str, int] = field(default_factory=dict)
    others: pd.DataFrame = field(default_factory=_no_events)
    notes: tuple[str, ...] = ()
    defined: tuple[str, ...] = ()


def read_trials(
    run: Run, settings: EventSettings = _DEFAULTS, conditions: Mapping[str, str] = {}
) -> Trials:
    """One run's trials."""
    if run.events is None:
        remedy = f"Add {run.name}_events.tsv beside it, or leave the run out."
        raise InputError("No events file applies to it.", remedy, run.bold)
    with blaming(run.events):
        return _trials(read_source(run.events, settings.missing), settings, conditions, run)


def trials_from_table(
    data: pd.DataFrame | Path | str,
    settings: EventSettings = _DEFAULTS,
    conditions: Mapping[str, str] = {},
    choose: Callable[[list[str]], list[str]] | None = None,
) -> Trials:
    """The trials of a plain table of any number of participants, in the table's own order.

    `choose` picks some of the participants, before any row is counted as dropped.
    """
    if isinstance(data, pd.DataFrame):
        columns = {str(name): _plain_array(column) for name, column in data.items()}
        if settings.missing:
            absent = dict.fromkeys(settings.missing, "n/a")
            columns = roles.decode(columns, dict.fromkeys(columns, absent))
        return _trials(
            SourceTable(columns, np.arange(len(data))), settings, conditions, None, choose
        )
    with blaming(data):
        source = read_source(Path(data), settings.missing)
        return _trials(source, settings, conditions, None, choose)


def join_trials(runs: Sequence[Trials]) -> Trials:
    """Several runs' trials in one table, for behavioural models."""
    table = pd.concat([trials.table for trials in runs], ignore_index=True)
    names = list(dict.fromkeys(name for trials in runs for name in trials.conditions))
    conditions = [trials.conditions.reindex(columns=names, fill_value=False) for trials in runs]
    notes = [note for trials in runs for note in trials.notes]
    for role in (role for role in roles.CATEGORIES if role in table):
        table[role] = _one_spelling(np.asarray(table[role]), role, notes)
    dropped = dict(sum((Counter(trials.dropped) for trials in runs), Counter()))
    joined = pd.concat(conditions, ignore_index=True)
    return Trials(
        table, joined, dropped, notes=tuple(dict.fromkeys(notes)), defined=runs[0].defined
    )


def correctness(table: pd.DataFrame, correct: Mapping[str, Any] = {}) -> Array:
    """1 for a right answer, 0 for a wrong one, NaN for a miss or where the table does not say.

    `correct` maps each stimulus to its right response. Without it, a column `correct` or
    `accuracy` of 0 and 1 decides, or else a response named as its stimulus or trial type is right.
    """
    answers = _words(table, "response")
    missed = pd.isna(answers) if "response" in table else np.zeros(len(table), bool)
    for role in ("stimulus", "trial_type") if correct else ():
        if role in table:
            key = {as_label(k).casefold(): as_label(v).casefold() for k, v in correct.items()}
            right = roles.relabel(_words(table, role), lambda word, key=key: key.get(word, np.nan))
            return np.where(missed | pd.isna(right), np.nan, answers == right)
    for name in ("correct", "accuracy"):
        words = _words(table, find_column(table.columns, name))
        if (given := set(words[~pd.isna(words)])) and given <= {"0", "1", "true", "false"}:
            return np.where(missed | pd.isna(words), np.nan, (words == "1") | (words == "true"))
    for role in ("stimulus", "trial_type"):
        right = _words(table, role)
        given, shown = set(answers[~pd.isna(answers)]), set(right[~pd.isna(right)])
        if given and given <= shown:
            known = np.array([word in given or len(shown) == 2 for word in right], bool)
            return np.where(missed | pd.isna(right) | ~known, np.nan, answers == right)
    return np.full(len(table), np.nan)


def _words(table: pd.DataFrame, column: str | None) -> Array:
    values = np.asarray(table[column]) if column in table else np.full(len(table), np.nan)
    return roles.relabel(values, lambda value: as_label(value).casefold())


def _plain_array(column: pd.Series) -> Array:
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan) if column.hasnans else column.to_numpy()
    return column.to_numpy(object, na_value=np.nan)


def _trials(
    source: SourceTable,
    settings: EventSettings,
    defined: Mapping[str, str],
    run: Run | None,
    choose: Callable[[list[str]], list[str]] | None = None,
) -> Trials:
    if not len(source.lines):
        raise InputError("The table has no rows.", "Fill it in, or leave it out.")
    rows = Rows(roles.assign_roles(source.columns, settings), source.lines)
    if choose is not None:
        owners = pd.Series(rows.columns.get("participant_id", ["all"] * len(rows.lines)))
        rows.take(np.asarray(owners.isna() | owners.isin(choose(list(owners.dropna().unique())))))
    if run is not None:
        _require(rows, "onset", "duration")
        drop_repeats(rows)
    if settings.ignore:
        rows.drop(rows.of_type(settings.ignore, "events.ignore"), IGNORED)
    if settings.trial is not None:
        attach_later_rows(rows, settings.trial, settings.attach, timed=run is not None)
    elif settings.attach:
        raise InputError("events.attach needs events.trial.", "Name the row that starts a trial.")
    rows.columns = roles.settle_values(roles.decode(rows.columns, settings.codes), rows.lines)
    notes: list[str] = []
    _complete(rows, run, notes)
    if settings.keep is not None:
        verdict = truth(settings.keep, rows.columns)
        missed = pd.isna(rows.columns.get("response_time", np.zeros(len(verdict))))
        unwanted = (verdict == 0) | (np.isnan(verdict) & ~missed)
        if run is not None:
            rows.set_apart(unwanted, EXCLUDED)
        rows.drop(unwanted, f"not ({settings.keep})")
    if run is not None:
        roles.check_timing(rows.columns, rows.lines)
        if len(untimed := rows.lines[np.isnan(rows.columns["onset"])]):
            remedy = 'Correct it, or drop such rows with events.keep = "not missing(onset)".'
            raise InputError(f"Line {untimed[0]} has no onset.", remedy)
        rows.take(np.argsort(rows.columns["onset"], kind="stable"))
    elif not len(rows.lines):
        raise InputError("No trial is left after events.keep.", "Check its names and values.")
    table = pd.DataFrame({**rows.columns, "row": rows.lines})
    conditions = _conditions(rows.columns, defined, len(table))
    return Trials(table, conditions, rows.dropped, rows.others(), tuple(notes), tuple(defined))


def _require(rows: Rows, *names: str) -> None:
    for name in names:
        if name not in rows.columns:
            remedy = f'{suggest(name, rows.columns)} Name it with --column "{name}=NAME".'
            raise InputError(f"There is no column '{name}'.", remedy)


def _complete(rows: Rows, run: Run | None, notes: list[str]) -> None:
    """Add the columns that follow from the others."""
    columns, count = rows.columns, len(rows.lines)
    for name in ("row", "run") if run else ("row",):
        if name in columns:
            columns[f"source_{name}"] = columns.pop(name)
    if run is not None:
        columns["participant_id"] = np.full(count, run.participant_id, object)
        columns["run"] = np.full(count, run.name, object)
    columns.setdefault("participant_id", np.full(count, "all", object))
    if len(unowned := rows.lines[pd.isna(columns["participant_id"])]):
        raise InputError(f"Line {unowned[0]} has no participant.", "Fill it in, or remove the row.")
    for role in (role for role in roles.CATEGORIES if role in columns):
        columns[role] = _one_spelling(columns[role], role, notes)
    strings = [find_column(columns, name) for name in ("study_string", "test_string")]
    if strings[0] and strings[1]:
        measures = ("left_matching_sequence", "displacement")
        if absent := [name for name in measures if not find_column(columns, name)]:
            computed = string_measures(columns[strings[0]], columns[strings[1]])
            columns.update({name: computed[name] for name in absent})


def _one_spelling(values: Array, role: str, notes: list[str]) -> Array:
    if not (usual := roles.common_spellings(values)):
        return values
    notes += [f"In {role}, '{word}' is read as '{usual[word]}'." for word in usual]
    return roles.relabel(values, lambda value: usual.get(value, value))


def _conditions(columns: roles.Columns, defined: Mapping[str, str], count: int) -> pd.DataFrame:
    types = columns.get("trial_type", np.full(count, "trial", object))
    if variants := roles.common_spellings(types):
        word, usual = next(iter(variants.items()))
        cause = f"Trial types '{word}' and '{usual}' differ only in case."
        raise InputError(cause, "Spell them alike, or rename one with events.codes.trial_type.")
    levels = sorted((level for level in pd.unique(types) if not pd.isna(level)), key=str)
    members = {as_label(level): types == level for level in levels}
    for name, expression in defined.items():
        if name in members:
            raise InputError(f"Condition '{name}' is already a trial type.", "Rename it.")
        members[name] = holds(expression, columns)
    matrix = np.array(list(members.values()), bool).reshape(len(members), count)
    return pd.DataFrame(matrix.T, columns=pd.Index(list(members), dtype=object))
