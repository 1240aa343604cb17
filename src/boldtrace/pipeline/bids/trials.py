"""From an events table to trials: one row each, with their conditions."""

import gzip
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array
from ..errors import InputError, blaming, suggest
from ..expressions import holds, names_in, truth
from ..notes import Note
from ..tables import Sheets, SourceTable, find_column, read_source
from ..tabular.values import as_label
from .events import roles
from .events.answers import DECLARED, Answers, find_answers
from .events.joins import join_columns
from .events.placeholders import placeholder_rows
from .events.rows import Rows, add_previous, add_z_scores, attach_later_rows, drop_repeats
from .events.spellings import common_spellings
from .events.strings import string_measures
from .layout import Run
from .levels import levels_in
from .settings import EventSettings

EXCLUDED = "excluded"
IGNORED = "listed in events.ignore"
_PLACEHOLDER = "placeholder for a condition without trials"
_DEFAULTS = EventSettings()


class NoTableError(InputError):
    """A file of trials is absent, empty or unreadable, so that no setting could put it right."""


def _no_events() -> pd.DataFrame:
    return pd.DataFrame({"onset": [], "duration": [], "trial_type": []})


@dataclass(frozen=True)
class Trials:
    """Trials in order of onset, with times in seconds.

    `table` has each role under its own name, the source's other columns, `participant_id`, `run`
    and `row` (the line in the source). `conditions` says which trials belong to each: the levels
    of `trial_type`, then those named in `defined`. `dropped` counts rows by the reason for their
    loss. `others` are events that took place but are not trials, for the GLM to model apart.
    `levels` has what the events' sidecar says each column's codes mean.
    """

    table: pd.DataFrame
    conditions: pd.DataFrame
    dropped: dict[str, int] = field(default_factory=dict)
    others: pd.DataFrame = field(default_factory=_no_events)
    notes: tuple[Note, ...] = ()
    defined: tuple[str, ...] = ()
    deadline: float | None = None
    levels: dict[str, dict[str, str]] = field(default_factory=dict)
    #: The regressors that belong to each trial's outcome, at `outcome_onset`.
    at_outcome: tuple[str, ...] = ()

    def answers(self, correct: Mapping[str, Any] | None = None) -> Answers:
        """Which trials were answered, and which missed. `correct` is behaviour.correct."""
        return find_answers(self.table, self.deadline, correct or {})


def read_trials(
    run: Run, settings: EventSettings = _DEFAULTS, conditions: Mapping[str, str] = {}
) -> Trials:
    """Read the events file of one run as trials, with times in seconds.

    `settings` is the `[events]` section. `conditions` defines further conditions, each by an
    expression over the columns. A run without an events file raises `NoTableError`, unless the
    settings say `rest`: then no run has a trial.
    """
    if settings.rest:
        return Trials(_no_events(), pd.DataFrame())
    if run.events is None:
        remedy = f"Add {run.name}_events.tsv beside it, or leave the run out."
        raise NoTableError("No events file applies to it.", remedy, run.bold)
    with blaming(run.events):
        trials = trials_of(read_rows(run.events, settings), settings, conditions, run)
    return replace(trials, levels=_levels(run.events_sidecar, trials.table, settings))


def has_events(run: Run) -> bool:
    """Whether the run has a file with more than a header. One that cannot be read may have."""
    if run.events is None:
        return False
    try:
        with (gzip.open if run.events.suffix == ".gz" else open)(run.events, "rb") as file:
            return len(file.read().strip().splitlines()) > 1
    except (OSError, EOFError, zlib.error):
        return True


def trials_from_table(
    data: pd.DataFrame | Path | str,
    settings: EventSettings = _DEFAULTS,
    conditions: Mapping[str, str] = {},
) -> Trials:
    """Read a table of any number of participants as trials, in the table's own order.

    `data` is a data frame or the path of a table, and needs no onsets. `settings` and `conditions`
    are as for `read_trials`.
    """
    if not isinstance(data, pd.DataFrame):
        with blaming(data):
            return trials_of(read_rows(Path(data), settings), settings, conditions)
    columns = {str(name): _plain_array(column) for name, column in data.items()}
    if settings.missing:
        absent = dict.fromkeys(settings.missing, "n/a")
        columns = roles.decode(columns, dict.fromkeys(columns, absent))
    return trials_of(_rows(columns, np.arange(len(data)), settings), settings, conditions)


def read_rows(path: Path, settings: EventSettings) -> Rows:
    """A file's rows, with each role under its own name. `settings` name one sheet at most."""

    def has_trials(sheet: SourceTable) -> bool:
        wanted = (*roles.ANSWERS, "response_time", "count", "onset")
        return bool(roles.source_columns(sheet.columns, settings, wanted))

    sheet = settings.sheet if isinstance(settings.sheet, str) else None
    labels = [settings.columns[r].strip("`") for r in roles.LABELS if r in settings.columns]
    sheets = Sheets(sheet, has_trials, "--set events.sheet=NAME")
    try:
        source = read_source(path, settings.missing, labels, sheets)
    except InputError as error:
        raise NoTableError(error.cause, error.remedy, path) from None
    blank = np.logical_and.reduce([pd.isna(column) for column in source.columns.values()])
    rows = _rows(source.columns, source.lines, settings)
    if rows.columns.keys() & {"onset", "participant_id"}:  # otherwise such a row is a miss
        rows.drop(blank, "no value in any column")
    return rows


def join_trials(runs: Sequence[Trials]) -> Trials:
    """Several runs' trials in one table, for behavioural models."""
    table = pd.concat(_same_names([trials.table for trials in runs]), ignore_index=True)
    names = list(dict.fromkeys(name for trials in runs for name in trials.conditions))
    conditions = [trials.conditions.reindex(columns=names, fill_value=False) for trials in runs]
    notes = [note for trials in runs for note in trials.notes]
    for role in (role for role in roles.CATEGORIES if role in table):
        table[role] = _one_spelling(np.asarray(table[role]), role, notes)
    levels: dict[str, dict[str, str]] = {}
    for column, meanings in (pair for trials in runs for pair in trials.levels.items()):
        levels[column] = meanings | levels.get(column, {})
    return Trials(
        table,
        pd.concat(conditions, ignore_index=True),
        dict(sum((Counter(trials.dropped) for trials in runs), Counter())),
        notes=tuple(dict.fromkeys(notes)),
        defined=runs[0].defined,
        deadline=runs[0].deadline,
        levels=levels,
    )


def trials_of(
    rows: Rows, settings: EventSettings, defined: Mapping[str, str], run: Run | None = None
) -> Trials:
    """Turn the rows of an events table into trials.

    Without a `run`, the rows need no onsets and keep their order.
    """
    if run is not None:
        _require(rows, "onset", "duration")
        drop_repeats(rows)
        timed = roles.settle_values(rows.columns, rows.lines, strict=False)
        rows.drop(placeholder_rows(timed), _PLACEHOLDER)
    if settings.ignore:
        rows.drop(rows.of_type(settings.ignore, "events.ignore"), IGNORED)
    if settings.trial is not None:
        attach_later_rows(rows, settings.trial, settings.attach, timed=run is not None)
    elif settings.attach:
        raise InputError("events.attach needs events.trial.", "Name the row that starts a trial.")
    if settings.join and len(rows.lines):
        join_columns(rows, settings, run)
    if settings.previous and len(rows.lines):
        add_previous(rows, settings.previous, _settled(rows, settings, run, [], strict=False))
    if settings.z_scores and len(rows.lines):
        settled = _settled(rows, settings, run, [], strict=False)
        if "response_time" in settled:  # A time of 0 or 999 is no time, and must not move the mean.
            settled["response_time"] = find_answers(
                pd.DataFrame(settled), settings.deadline
            ).seconds
        add_z_scores(rows, settings.z_scores, settled)
    if settings.keep is not None:
        # Rows that are not kept may hold anything, so this first reading refuses nothing.
        every = replace(rows, columns=_settled(rows, settings, run, [], strict=False))
        unwanted = _unwanted(every.columns, settings.keep, settings)
        if run is not None:
            every.set_apart(unwanted, EXCLUDED)
        rows.drop(unwanted, f"not ({settings.keep})")
    rows.columns = _settled(rows, settings, run, rows.notes, strict=True)
    roles.check_response_times(rows.columns)
    if len(unowned := rows.lines[pd.isna(rows.columns["participant_id"])]):
        raise InputError(f"Line {unowned[0]} has no participant.", "Fill it in, or remove the row.")
    if run is not None:
        roles.check_timing(rows.columns, rows.lines)
        if len(untimed := rows.lines[np.isnan(rows.columns["onset"])]):
            remedy = 'Correct it, or drop such rows with events.keep = "not missing(onset)".'
            raise InputError(f"Line {untimed[0]} has no onset.", remedy)
        rows.take(np.argsort(rows.columns["onset"], kind="stable"))
    table = pd.DataFrame({**rows.columns, "row": rows.lines})
    conditions = _conditions(rows.columns, defined, len(table))
    notes = tuple(rows.notes)
    return Trials(
        table, conditions, rows.dropped, rows.others(), notes, tuple(defined), settings.deadline
    )


def _same_names(tables: Sequence[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """A column that some tables call `Block` and others `block` takes its first spelling."""
    known: set[str] = set()
    for table in tables:
        lacking = known.difference(table.columns)
        usual = {name: find_column(lacking, name) for name in table.columns if name not in known}
        renamed = {old: new for old, new in usual.items() if [*usual.values()].count(new) == 1}
        table = table.rename(columns={old: new for old, new in renamed.items() if new})
        known.update(table.columns)
        yield table


def _plain_array(column: pd.Series) -> Array:
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan) if column.hasnans else column.to_numpy()
    return column.to_numpy(object, na_value=np.nan)


def _rows(source: roles.Columns, lines: Array, settings: EventSettings) -> Rows:
    if not len(lines):
        raise NoTableError("The table has no rows.", "Fill it in, or leave it out.")
    notes: list[Note] = []
    return Rows(roles.assign_roles(source, settings, notes), lines, notes=notes)


def _unwanted(columns: roles.Columns, keep: str, settings: EventSettings) -> Array:
    """A trial without a response stays if only its lack of one leaves `keep` open."""
    if "response_time" not in columns:
        return truth(keep, columns) != 1
    named = {find_column(columns, name) for name in names_in(keep, columns)} - {None}
    times = {"response_time", *roles.source_columns(columns, settings, ["response_time"])}
    if "response_time" in named:
        roles.check_response_times(columns)
    untimed = np.isnan(find_answers(pd.DataFrame(columns), settings.deadline).seconds)
    # A time of 0 or 999 is no time, and so must not be compared with a limit.
    blanked = {name: np.where(untimed, np.nan, columns[name]) for name in times if name in named}
    verdict = truth(keep, columns | blanked)
    stays = untimed.copy()
    answers = {*times, *roles.ANSWERS, *roles.source_columns(columns, settings, roles.ANSWERS)}
    for name in (name for name in columns if name in named - answers):
        if not (lacking := pd.isna(columns[name]))[untimed].all():
            stays &= ~lacking
    return (verdict == 0) | (np.isnan(verdict) & ~stays)


def _levels(
    sidecar: Mapping[str, Any], table: pd.DataFrame, settings: EventSettings
) -> dict[str, dict[str, str]]:
    levels = {}
    for column in map(str, table.columns):
        source = settings.columns.get(column, column).strip("`")  # pyright: ignore
        entry = sidecar.get(source) or sidecar.get(find_column(sidecar, source) or "")
        if (listed := levels_in(entry)) and find_column(settings.codes, column) is None:
            levels[column] = listed
    return levels


def _require(rows: Rows, *names: str) -> None:
    for name in names:
        if name not in rows.columns:
            remedy = f'{suggest(name, rows.columns)} Name it with --column "{name}=NAME".'
            raise InputError(f"There is no column '{name}'.", remedy)


def _settled(
    rows: Rows, settings: EventSettings, run: Run | None, notes: list[Note], strict: bool
) -> roles.Columns:
    """The columns decoded, and with those that follow from the others."""
    decoded, count = roles.decode(rows.columns, settings.codes, strict), len(rows.lines)
    columns = roles.settle_values(decoded, rows.lines, strict)
    for name in ("row", "run") if run else ("row",):
        if name in columns:
            columns[f"source_{name}"] = columns.pop(name)
    if run is not None:
        columns["participant_id"] = np.full(count, run.participant_id, object)
        columns["run"] = np.full(count, run.name, object)
    columns.setdefault("participant_id", np.full(count, "all", object))
    for role in (role for role in roles.CATEGORIES if role in columns):
        columns[role] = _one_spelling(columns[role], role, notes)
    strings = [find_column(columns, name) for name in ("study_string", "test_string")]
    if strings[0] and strings[1]:
        measures = ("left_matching_sequence", "displacement")
        if absent := [name for name in measures if not find_column(columns, name)]:
            computed = string_measures(columns[strings[0]], columns[strings[1]])
            columns.update({name: computed[name] for name in absent})
    if settings.calls_for_response is not None:
        columns[DECLARED] = holds(settings.calls_for_response, columns)
    return columns


def _one_spelling(values: Array, role: str, notes: list[Note]) -> Array:
    if not (usual := common_spellings(values)):
        return values
    notes += [
        Note.notice(
            "label_respelled",
            f"In {role}, '{word}' is read as '{usual[word]}'.",
            column=role,
            written=word,
            read=usual[word],
        )
        for word in usual
    ]
    return roles.relabel(values, lambda value: usual.get(value, value))


def _conditions(columns: roles.Columns, defined: Mapping[str, str], count: int) -> pd.DataFrame:
    types = columns.get("trial_type", np.full(count, "trial", object))
    if variants := common_spellings(types):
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
