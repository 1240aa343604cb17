"""A run's design before convolution: the events behind each task column of the model's GLM."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.linalg import matrix_rank

from ...pipeline.arrays import Array
from ...pipeline.bids.trials import Trials
from ...pipeline.glm.design.cells import event_times, sort_into_cells
from ...pipeline.glm.design.matrix import missed_trials, response_times
from ...pipeline.glm.design.outcomes import OUTCOME, find_outcomes
from ...pipeline.glm.model import Scan, TaskModel
from ..model import Quantity
from .quantities import Regressors

# Some packages take an event of no length for an impulse, which is far larger.
_SHORTEST = 1e-3
_Events = tuple[Array, Array]


@dataclass(frozen=True)
class Timing:
    """Events in seconds. A modulator has `amplitudes`. A duration's regressor is what trials gain
    by lasting `durations` and not the mean of those. The `chosen` timings are a whole design."""

    name: str
    kind: Literal["condition", "modulator", "duration"]
    onsets: Array
    durations: Array
    amplitudes: Array
    chosen: bool = True

    def boxes(self) -> tuple[Array, Array, Array]:
        """The onsets, durations and heights of boxcars that add up to the regressor.

        Each package scales an impulse in its own way, or loses it among longer events. So it
        becomes the second around it, which has the same area, and all but the same response.
        """
        if self.kind != "duration":
            is_impulse = self.durations < _SHORTEST
            early = np.clip(self.onsets, 0, 0.5) * is_impulse
            return self.onsets - early, np.where(is_impulse, 1.0, self.durations), self.amplitudes
        excess = self.durations - self.durations.mean()
        starts = self.onsets + np.minimum(self.durations, self.durations.mean())
        kept = abs(excess) >= _SHORTEST
        return starts[kept], abs(excess)[kept], np.sign(excess)[kept]


def run_timings(trials: Trials, regressors: Regressors, model: TaskModel) -> list[Timing]:
    """Conditions, other events, response time and the quantities.

    A trial without a value is in none of a quantity's events. It gets a condition of its own,
    unless the conditions already set such trials apart.
    """
    timings, others = [], trials.others
    if len(trials.table):
        events = {False: event_times(trials.table, model.settings)}
        if regressors.at_outcome:
            outcomes = find_outcomes(trials, model.settings)
            events[True], others = (outcomes.onsets, outcomes.durations), outcomes.others
        timings += _trial_timings(trials, regressors, model, events)
    for kind, rows in others.groupby("trial_type"):
        timings.append(_condition(str(kind), event_times(rows, model.settings), slice(None)))
    return timings


def events_table(timings: list[Timing]) -> pd.DataFrame:
    """The chosen timings, as nilearn's `FirstLevelModel` and its design builder take them."""
    columns = ("onset", "duration", "modulation")
    parts = [
        pd.DataFrame(dict(zip(columns, timing.boxes(), strict=True))).assign(trial_type=timing.name)
        for timing in timings
        if timing.chosen
    ]
    table = pd.concat(parts).sort_values("onset", kind="stable", ignore_index=True)
    return table.reindex(columns=["onset", "duration", "trial_type", "modulation"])


def _trial_timings(
    trials: Trials, regressors: Regressors, model: TaskModel, events: dict[bool, _Events]
) -> list[Timing]:
    """`events` has the times of the trials, and under True any of their outcomes."""
    onsets = events[False][0]
    # The scan's length is unknown, so this one spans every trial.
    cells = sort_into_cells(trials, Scan(2, np.ptp(onsets) + 60, onsets.min()), model)
    timings, apart = [], {}
    for is_late, own in events.items():
        members = cells.membership.astype(bool) & ~np.isnan(own[0])[:, None]
        apart[is_late] = members
        timings += [
            _condition(f"{name}_{OUTCOME}" if is_late else name, own, rows)
            for name, rows in zip(cells.names, members.T, strict=True)
            if rows.any()
        ]
    columns = {one.name: (one, regressors.values[one.name]) for one in regressors.quantities}
    chosen = [name for name in columns if name in regressors.chosen]
    if model.settings.adjust_response_time:
        timed = Quantity("response_time", "", is_duration=True), response_times(trials)
        columns.setdefault("response_time", timed)
        chosen.append("response_time")
    # The chosen come first, so that they need no condition that was made for another's sake.
    for name in dict.fromkeys([*chosen, *columns]):
        quantity, values = columns[name][0], np.asarray(columns[name][1], float)
        (onsets, durations), is_chosen = events[quantity.at_outcome], name in chosen
        known = ~np.isnan(values + onsets)
        if known.sum() < 2 or np.ptp(values[known]) < 1e-9:
            continue
        if quantity.is_duration:
            parts = values[known], np.ones(known.sum())
            timings.append(Timing(name, "duration", onsets[known], *parts, is_chosen))
        else:
            parts = durations[known], values[known]
            timings.append(Timing(name, "modulator", onsets[known], *parts, is_chosen))
        is_time = name == "response_time"
        lacking = missed_trials(cells, trials.answers(model.correct)) if is_time else ~known
        lacking &= ~np.isnan(onsets)
        # The same trials set apart twice would make the design singular.
        before = apart[quantity.at_outcome]
        if matrix_rank(wider := np.column_stack([before, lacking]) * 1.0) > matrix_rank(
            before * 1.0
        ):
            apart[quantity.at_outcome] = wider
            missing = (
                "no_response" if is_time else "no_outcome" if quantity.at_outcome else "no_value"
            )
            if any(timing.name == missing for timing in timings):
                missing = f"{name}_missing"
            timings.append(_condition(missing, (onsets, durations), lacking, is_chosen))
    return timings


def _condition(name: str, events: _Events, rows: Array | slice, chosen: bool = True) -> Timing:
    onsets, durations = events[0][rows], events[1][rows]
    return Timing(name, "condition", onsets, durations, np.ones(len(onsets)), chosen)
