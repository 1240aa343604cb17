"""The simulated learning study: two cues, two keys, and a reward whose odds reverse.

The learners are not quite those of the model that is fitted: they tend to repeat themselves,
sometimes guess, and miss trials.
"""

from functools import cache

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from ...pipeline.arrays import Array
from . import neural
from .planted import SUBJECT_SD, PlantedRegion, find_territories

TASK = "learning"
SPACING = 9.0  # s from cue to cue, on average
CUE_DURATION, OUTCOME_DURATION = 2.0, 1.0
EVENT_COLUMNS = (
    *("onset", "duration", "trial_type", "stimulus", "response", "response_time"),
    *("outcome", "outcome_onset", "outcome_duration"),
)
#: Effects are in peak percent signal change. `value` and `cue` act at the cue, the rest at the
#: outcome.
PLANTED = (
    PlantedRegion("striatum", ("striatum",), {"shown": 0.3, "prediction_error": 0.8}),
    PlantedRegion(
        "ventromedial",
        ("ventromedial prefrontal cortex",),
        {"cue": 0.2, "value": 1.0},
        control=True,
    ),
    PlantedRegion("precuneus", ("precuneus",), {"shown": 0.3, "outcome": 0.8}, control=True),
    PlantedRegion("cingulate", ("anterior cingulate",), time_on_task=1.5, control=True),
)

_ODDS = 0.8  # of a reward for the better key
_REVERSAL = 12  # showings of a cue
_GUESSES, _STICKINESS = 0.04, 0.3

ANALYSIS = f"""\
task = "{TASK}"

[events]
deadline = {CUE_DURATION}

[behaviour]
model = "rescorla-wagner"
regressors = ["prediction_error", "value"]

[regions]
striatum = {{ atlas = "striatum" }}
ventromedial = {{ atlas = "ventromedial prefrontal cortex" }}
precuneus = {{ atlas = "precuneus" }}
cingulate = {{ atlas = "anterior cingulate" }}
"""
SUMMARY = """\
One of two cues is shown, a key is pressed, and a reward follows or does not. Which key is the
better for a cue reverses now and then. The striatum follows the prediction error, the precuneus the
outcome alone, the ventromedial prefrontal cortex the chosen value, and the cingulate time on task.
The heads are reshaped copies of the MNI152NLin6Asym template."""
EVENTS = {
    "onset": {"Description": "When the cue appeared.", "Units": "s"},
    "stimulus": {"Description": "The cue."},
    "response": {"Description": "The key that was pressed; n/a if there was no response."},
    "response_time": {"Description": "From the cue to the press.", "Units": "s"},
    "outcome": {"Description": "1 for a reward, and 0 for none; n/a if there was no response."},
    "outcome_onset": {"Description": "When the outcome appeared.", "Units": "s"},
    "outcome_duration": {"Description": "How long it was shown.", "Units": "s"},
}


def simulate_learner(
    count: int, null: bool, random: Generator, waits: tuple[float, float] = (2.5, 5.5)
) -> tuple[dict[str, float], pd.DataFrame, Array]:
    """A subject's parameters, `count` trials, and the signals [region, step] of `PLANTED`.

    An outcome comes between these `waits`, in seconds, after its cue.
    """
    parameters = {
        "learning_rate": float(expit(random.normal(-0.6, 0.5))),
        "inverse_temperature": float(random.lognormal(1.5, 0.3)),
    }
    trials = _choices(count, random, **parameters)
    trials["onset"] = (SPACING * np.arange(count) + random.uniform(1, 3, count)).round(2)
    shown = trials["response"].notna()
    trials["outcome_onset"] = (
        (trials["onset"] + random.uniform(*waits, count)).round(2).where(shown)
    )
    trials = trials.assign(duration=CUE_DURATION, outcome_duration=OUTCOME_DURATION)
    return parameters, trials, _signals(trials, 0 if null else 1, random)


@cache
def territories() -> tuple[Array, ...]:
    """Where each of `PLANTED` responds."""
    return find_territories(PLANTED)


def _choices(
    count: int, random: Generator, learning_rate: float, inverse_temperature: float
) -> pd.DataFrame:
    values, last, seen = np.full((2, 2), 0.5), np.zeros(2), random.integers(2 * _REVERSAL, size=2)
    rows = []
    for cue in random.permutation(np.arange(count) % 2):
        row = {"trial_type": "choice", "stimulus": "AB"[cue]}
        odds = inverse_temperature * (values[cue, 1] - values[cue, 0]) + _STICKINESS * last[cue]
        key = int(random.random() < (0.5 if random.random() < _GUESSES else expit(odds)))
        seconds = 0.35 + random.lognormal(-0.6 - 0.1 * abs(odds), 0.5)
        is_better, seen[cue] = key == seen[cue] // _REVERSAL % 2, seen[cue] + 1
        if seconds < CUE_DURATION:
            outcome = float(random.random() < (_ODDS if is_better else 1 - _ODDS))
            row |= {"response": ("left", "right")[key], "response_time": round(seconds, 3)}
            row |= {"outcome": outcome, "value": values[cue, key]}
            row["prediction_error"] = error = outcome - values[cue, key]
            values[cue, key] += learning_rate * error
            last[cue] = 2 * key - 1
        rows.append(row)
    return pd.DataFrame(rows)


def _signals(trials: pd.DataFrame, effect: float, random: Generator) -> Array:
    steps = neural.steps_for(SPACING * (len(trials) + 1))
    answered = trials.dropna(subset="response").assign(shown=1.0, cue=1.0)
    cues, outcomes = answered["onset"].to_numpy(), answered["outcome_onset"].to_numpy()
    inputs = np.zeros((len(PLANTED), steps))
    for drive, region in zip(inputs, PLANTED, strict=True):
        gain = effect * random.normal(1, SUBJECT_SD)
        for name, size in region.follows.items():
            at_cue = name in ("cue", "value")
            onsets, length = (cues, CUE_DURATION) if at_cue else (outcomes, OUTCOME_DURATION)
            heights = gain * size * neural.unit_height(length) * answered[name].to_numpy()
            drive += neural.boxcars(onsets, length, heights, steps)
        working = answered["response_time"].to_numpy()
        drive += neural.boxcars(cues, working, gain * region.time_on_task, steps)
        drive += 0.2 * region.fluctuation * neural.telegraph(random, steps)
    return neural.bold_signal(inputs, [neural.varied_shape(random) for _ in PLANTED])
