"""When each trial's outcome was shown, for regressors that belong to it and not to the cue."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...arrays import Array
from ...bids.trials import Trials
from ...errors import InputError
from ...tabular.values import as_numbers, find_column
from ..settings import GlmSettings
from .cells import event_times

#: What the choice paid. Designs with regressors at the outcome always adjust for it.
OUTCOME = "outcome"

_SAME_TIME = 1e-3  # s
_LONGEST_WAIT = 120  # s from a trial's onset


@dataclass(frozen=True)
class Outcomes:
    """By trial, in seconds; the onset is NaN where no outcome was shown.

    `others` are the run's events that are neither trials nor these outcomes.
    """

    onsets: Array
    durations: Array
    others: pd.DataFrame


def has_outcome_onsets(table: pd.DataFrame) -> bool:
    """Whether the trials say when their outcomes were shown."""
    return find_column(table.columns, "outcome_onset") is not None


def outcome_onsets(table: pd.DataFrame) -> Array:
    """The column `outcome_onset`, refused unless it is in seconds on the run's clock."""
    if not has_outcome_onsets(table):
        raise InputError(
            "A regressor belongs to the outcome, and there is no column 'outcome_onset'.",
            'Give it with --column outcome_onset=NAME, or "outcome_onset=onset + response_time + 2"'
            "; from a row of its own, with events.attach.",
        )
    onsets = _seconds(table, "outcome_onset")
    wait = onsets - table["onset"].to_numpy(float)
    if len(odd := np.flatnonzero((wait < -_SAME_TIME) | (wait > _LONGEST_WAIT))):
        raise InputError(
            f"The trial at {table['onset'].iloc[odd[0]]:g} s has an outcome_onset of "
            f"{onsets[odd[0]]:g}.",
            "Give it in seconds from the first stored volume, like the onset. If it counts from "
            'the trial\'s start, use --column "outcome_onset=onset + NAME".',
        )
    return onsets


def find_outcomes(trials: Trials, settings: GlmSettings) -> Outcomes:
    """An outcome lasts `outcome_duration`, or as long as its own row, or else is an impulse."""
    onsets, durations = outcome_onsets(trials.table), _seconds(trials.table, "outcome_duration")
    same = abs(onsets[:, None] - trials.others["onset"].to_numpy(float)) < _SAME_TIME
    if same.any():
        own = event_times(trials.others, settings)[1][same.argmax(axis=1)]
        durations = np.where(np.isnan(durations) & same.any(axis=1), own, durations)
    if (durations < 0).any() or (durations > _LONGEST_WAIT).any():
        raise InputError("An outcome_duration is negative, or far too long.", "Give it in seconds.")
    return Outcomes(onsets, np.nan_to_num(durations), trials.others.loc[~same.any(axis=0)])


def _seconds(table: pd.DataFrame, role: str) -> Array:
    name = find_column(table.columns, role)
    return np.full(len(table), np.nan) if name is None else as_numbers(table[name], name)
