"""Simulated subjects' answers, from the dual-system model."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.random import Generator

from ...models.rt.dual_system import STUDY_VALUES, DualSystem
from ...pipeline.arrays import Array

#: What an experimenter would have recorded. The other columns of `respond` are hidden truth.
EVENT_COLUMNS = (
    "onset",
    "duration",
    "trial_type",
    "stimulus",
    "response",
    "response_time",
    "study_string",
    "test_string",
    "left_matching_sequence",
    "displacement",
)
QUANTITIES = ("serial_steps", "holistic_mismatch")

_SUBJECT_SD = 0.05  # of the logarithm of each parameter
_CODING = {"lower": "different", "upper": "same", "deadline": None}
_INATTENTION = 0.01  # share of trials that get no answer


def subject_parameters(random: Generator) -> dict[str, float]:
    """One subject's parameters, scattered about those that give the study's behaviour."""
    return {name: value * random.lognormal(0, _SUBJECT_SD) for name, value in STUDY_VALUES.items()}


def respond(
    trials: pd.DataFrame, parameters: Mapping[str, float | Array], random: Generator
) -> pd.DataFrame:
    """The trials with their answers, and the model's `QUANTITIES` at the true parameters.

    A parameter is one value, or one for each trial. A trial's duration is its deadline.
    """
    values = {name: np.full(len(trials), value, float) for name, value in parameters.items()}
    strings = {
        "matching_letters": trials["left_matching_sequence"].to_numpy(float),
        "string_displacement": trials["displacement"].to_numpy(float),
    }
    model, deadline = DualSystem(coding=_CODING), trials["duration"].to_numpy()
    race = model.simulate(values, strings, random)
    time = np.minimum(race["response_time"].round(3), deadline)
    answered = (time < deadline) & (random.random(len(time)) > _INATTENTION)
    known = model.workings(values, strings | {"outcome": race["outcome"], "response_time": time})
    answers = np.array([*model.outcomes(), None])
    outcomes = {
        "response": answers[np.where(answered, race["outcome"], -1)],
        "response_time": np.where(answered, time, np.nan),
        **{name: np.where(answered, known[name], np.nan) for name in QUANTITIES},
    }
    return pd.concat([trials, pd.DataFrame(outcomes, trials.index)], axis=1)
