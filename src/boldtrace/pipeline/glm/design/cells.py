"""A run's trials, sorted into cells that do not overlap.

Conditions may overlap, as "lure" and "false memory" do. With a regressor for each, the second
would measure only its excess over the first. So each distinct combination is a cell with its own
regressor, and a condition is the mean of its cells, weighted by their trials.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...arrays import Array
from ...bids.events.answers import Answers, correctness
from ...bids.trials import Trials
from ...errors import InputError, suggest
from ...expressions import evaluate
from ...notes import Note
from ...tabular.values import as_label, as_numbers, spells_numbers
from ..model import Scan, TaskModel
from ..settings import GlmSettings, Trend
from .hrf import LENGTH
from .timing import overrun_error

# A response has hardly begun this many seconds after its onset.
_ONSET_MARGIN = 2.0


@dataclass(frozen=True)
class Cells:
    """The trials within the scan, which are the `rows` of their table.

    `index` gives each trial's cell in `keys`, which name a cell's groups alike in every run.
    `conditions` and `levels` (by trend or factor) are boolean over trials; like `counted`, they
    leave out errors that are modelled apart.
    """

    rows: Array
    onsets: Array
    durations: Array
    index: Array
    keys: tuple[tuple[str, ...], ...]
    counted: Array
    conditions: dict[str, Array]
    levels: dict[str, dict[str, Array]]
    notes: tuple[Note, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple("&".join(name or "error" for name in key) or "other" for key in self.keys)

    @property
    def membership(self) -> Array:
        """[trial, cell], of zeros and ones."""
        return np.eye(len(self.names))[self.index]

    def means(self, values: Array, among: Array) -> Array:
        """For each trial, the mean of `values` over the trials of its cell that are in `among`."""
        totals = np.bincount(self.index, np.where(among, values, 0))
        return (totals / np.maximum(np.bincount(self.index, among), 1))[self.index]

    def members(self, conditions: tuple[str, ...]) -> Array:
        """The trials of any of these conditions; all, if none is named."""
        none = np.zeros_like(self.counted)
        chosen = [self.conditions.get(name, none) for name in conditions]
        return np.any(chosen or [self.counted], axis=0)


def sort_into_cells(
    trials: Trials, scan: Scan, model: TaskModel, answers: Answers | None = None
) -> Cells:
    """Sort a run's trials into the cells of its design.

    `answers` are those of the trials, if the caller has them already.
    """
    table = trials.table
    notes: list[Note] = []
    onsets, durations = event_times(table, model.settings)
    within = within_scan(onsets, durations, scan)
    if 2 * within.sum() < len(within) or not within.any():
        if (onsets > scan.times[-1]).any():
            raise overrun_error(onsets, scan)
        raise InputError(
            f"Only {within.sum()} of {len(within)} trials fall within the "
            f"{scan.n_volumes * scan.repetition_time:g} s of the scan.",
            "Onsets must be in seconds from the first stored volume.",
        )
    if not within.all():
        notes.append(
            Note.notice(
                "trials_outside_scan",
                f"Left out {(~within).sum()} trials whose response falls outside the scan.",
                count=(~within).sum(),
            )
        )
    rows = np.flatnonzero(within)
    counted = np.ones(len(rows), bool)
    if model.settings.errors == "apart":
        counted = ~_errors(table, answers or trials.answers(model.correct), model)[rows]
        notes.append(
            Note.info(
                "errors_apart",
                f"Modelled {(~counted).sum()} trials with a wrong response or no response apart.",
                count=(~counted).sum(),
            )
        )
    names = [str(name) for name in trials.conditions.columns]
    groups = list(zip(names, trials.conditions.to_numpy(bool)[rows].T, strict=True))
    if model.tests_conditions:  # a condition that no test names must change no result
        unused = set(trials.defined) - model.used_names
        groups = [group for group in groups if group[0] not in unused]
    conditions = {name: own & counted for name, own in groups if (own & counted).any()}
    # Each condition's errors are a cell. In one pool, their differences would bias a modulator.
    groups.append(("", ~counted))
    levels = {}
    for name, trend in model.trends.items():
        if trend.levels:
            absent = np.zeros_like(counted)
            among = [conditions.get(condition, absent) for condition in trend.conditions]
            levels[name] = _levels(table, rows, trend, np.any(among or [counted], axis=0))
    for name, factor in model.factors.items():
        if not factor.levels:
            raise InputError(f"The factor '{name}' has no levels.", "List them in `levels`.")
        labels = level_labels(table, factor.column)[rows]
        levels[name] = _by_level(labels, factor.levels, counted)
        if count := int((counted & ~np.any(list(levels[name].values()), axis=0)).sum()):
            text = f"{count} trials have no level of the factor '{name}', and are modelled apart."
            notes.append(Note.info("trials_outside_factor", text, factor=name, count=count))
    groups += [(f"{name}={key}", own) for name in levels for key, own in levels[name].items()]
    index, keys = _combinations(groups, len(rows))
    return Cells(
        rows,
        onsets[rows],
        durations[rows],
        index,
        keys,
        counted,
        conditions,
        levels,
        tuple(notes),
    )


def event_times(events: pd.DataFrame, settings: GlmSettings) -> tuple[Array, Array]:
    """Onsets and durations in seconds. A missing one is never convolved."""
    onsets, durations = (np.asarray(events[name], dtype=float) for name in ("onset", "duration"))
    if settings.missing_duration is not None:
        durations = np.where(np.isnan(durations), settings.missing_duration, durations)
    usable = np.isfinite(onsets) & np.isfinite(durations) & (durations >= 0)
    if not usable.all():
        first = int(np.argmin(usable))
        line = f" (line {events['row'].iloc[first]})" if "row" in events else ""
        raise InputError(
            f"The event at {onsets[first]:g} s{line} has no usable onset or duration.",
            "Fill it in, or set glm.missing_duration to the seconds that such events lasted.",
        )
    return onsets, durations


def within_scan(onsets: Array, durations: Array, scan: Scan) -> Array:
    """Which events can have a response within the scan. Onsets and durations are in seconds."""
    times = scan.times
    return (onsets <= times[-1] - _ONSET_MARGIN) & (onsets + durations >= times[0] - LENGTH / 2)


def trial_values(table: pd.DataFrame, expression: str) -> Array:
    """A number for each trial, or NaN, from a column or an expression."""
    values = evaluate(expression, table)
    if values.dtype.kind == "O" and spells_numbers(values):
        values = as_numbers(values, expression)
    if values.dtype.kind == "O":
        if not pd.isna(values).all():
            raise InputError(
                f"'{expression}' holds text, such as '{values[~pd.isna(values)][0]}'.",
                "A regressor needs numbers. For a trend over words, list them in `levels`.",
            )
        return np.full(len(values), np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def level_labels(table: pd.DataFrame, expression: str) -> Array:
    """A label for each trial, or "" where it has none, from a column or an expression."""
    values = evaluate(expression, table)
    return np.array(["" if pd.isna(value) else as_label(value) for value in values])


def varies(values: Array) -> bool:
    """Whether the values differ by more than rounding."""
    return len(values) > 1 and bool(np.ptp(values) > 1e-9 * abs(values).max())


def varies_within(values: Array, groups: Array) -> bool:
    """Whether the values, of which some may be NaN, differ within any of the numbered groups."""
    known = np.isfinite(values)
    values, groups = values[known], groups[known]
    if not varies(values):
        return False
    means = np.bincount(groups, values) / np.maximum(np.bincount(groups), 1)
    return bool(abs(values - means[groups]).max() > 1e-9 * np.ptp(values))


def _errors(table: pd.DataFrame, answers: Answers, model: TaskModel) -> Array:
    """Wrong answers, and misses in kinds of trial that call for an answer."""
    right = correctness(table, model.correct or {})
    if np.isnan(right).all():
        if "response" in table and bool(table["response"].isna().all()):
            return np.ones(len(table), bool)
        raise InputError(
            "glm.errors is 'apart', but the events do not say which responses are right.",
            "Set behaviour.correct, or add a column 'correct' of 0 and 1.",
        )
    unanswered = table["response"].isna().to_numpy() if "response" in table else np.isnan(right)
    return (right == 0) | answers.missed | (unanswered & ~answers.uncalled)


def _by_level(labels: Array, levels: Sequence[str | float], among: Array) -> dict[str, Array]:
    """Letter case is ignored, as in expressions, unless it is all that parts two of the levels."""
    names = [as_label(level) for level in levels]
    fold = str.casefold if len(set(map(str.casefold, names))) == len(names) else str
    folded = np.array([fold(label) for label in labels.tolist()])
    return {name: among & (folded == fold(name)) for name in names}


def _levels(table: pd.DataFrame, rows: Array, trend: Trend, among: Array) -> dict[str, Array]:
    labels = level_labels(table, str(trend.column))[rows]
    levels = _by_level(labels, trend.levels, among)
    if (present := set(labels[among]) - {""}) and not any(own.any() for own in levels.values()):
        raise InputError(
            f"'{trend.column}' has none of the levels {', '.join(levels)}.",
            suggest(next(iter(levels)), present),
        )
    return levels


def _combinations(
    groups: list[tuple[str, Array]], count: int
) -> tuple[Array, tuple[tuple[str, ...], ...]]:
    """Number the distinct combinations of groups, in the order of the groups."""
    outside = np.array([~trials for _, trials in groups] + [np.ones(count, bool)]).T
    packed = np.ascontiguousarray(np.packbits(outside, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, examples, index = np.unique(keys, return_index=True, return_inverse=True)
    return index, tuple(tuple(name for name, trials in groups if trials[one]) for one in examples)
