"""The delta rule (Rescorla and Wagner 1972): the chosen option's value moves towards its reward."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ...pipeline.arrays import Array
from ...pipeline.compute.kernels import kernel
from ..model import PAID, Columns, Parameter, Quantity
from ..rt.responses import MISSED
from .feedback import on_offer, payoff_table
from .sequence import RESETS, side_by_side

CHOICES = {"rates": ("one", "two"), "reset": RESETS}
_NEGATIVE = "negative_learning_rate"
_LEARNT = ("learning_rate", _NEGATIVE, "initial_value")
# The prediction error is the outcome less the value, so either passes for it unless it is modelled.
# Beside them it rests on the value at the outcome, which a late response to the cue resembles.
_TOGETHER = ("value", "outcome", "prediction_error")
# fmt: off
QUANTITIES = (
    Quantity("value", "learnt value of the chosen option, at the cue", _LEARNT, beside=_TOGETHER),
    PAID,
    Quantity("prediction_error", "outcome less the chosen option's value, at the outcome", _LEARNT,
             at_outcome=True, beside=_TOGETHER, backed_by="outcome"),
    Quantity("value_difference", "value of the chosen option less the mean of the others on offer",
             _LEARNT, beside=_TOGETHER[1:]),
)
# fmt: on


def outcome_span(coding: Mapping[str, Any]) -> float:
    """The usual difference between outcomes. It sizes the parameters per unit of value."""
    return coding["outcome_span"]


def learning_parameters(coding: Mapping[str, Any], rates: str) -> tuple[Parameter, ...]:
    """One or two learning rates, and the initial value.

    That is fixed midway between two balanced outcomes, as is usual. With any others no fixed value
    is neutral, and a wrong one biases the learning rate, so it is fitted.
    """
    (worst, best), span = coding["outcome_range"], outcome_span(coding)
    share = "share of the prediction error by which the value moves"
    meanings = {"learning_rate": share}
    if rates == "two":
        meanings = {"learning_rate": f"{share} up", _NEGATIVE: f"{share} down"}
    limits, first = (worst - 5 * span, best + 5 * span), "every option's value as a block begins"
    formula = None if coding["balanced"] else "1"
    return (
        *(Parameter(name, 0, 1, 0.25, text, scale=0.2) for name, text in meanings.items()),
        Parameter("initial_value", *limits, coding["typical_outcome"], first, formula, span / 4),
    )


def learnt_values(values: Columns, data: Columns, coding: Mapping[str, Any]) -> tuple[Array, Array]:
    """The options' values [row, option] before each trial, and the last choice under its cue."""
    trials = data["step"], data["cue"], data["choice"], data["reward"]
    return _forward(*trials, *_rates(values), *_sizes(coding), values["initial_value"])


def trial_quantities(learnt: Array, data: Columns) -> dict[str, Array]:
    """Each of `QUANTITIES`, from `learnt_values`."""
    choice, offered = data["choice"], on_offer(data, learnt.shape[1])
    value = np.where(choice == MISSED, np.nan, learnt[np.arange(len(learnt)), choice])
    others = ((learnt * offered).sum(axis=1) - value) / np.maximum(offered.sum(axis=1) - 1, 1)
    return {
        "value": value,
        "outcome": data["reward"],
        "prediction_error": data["reward"] - value,
        "value_difference": value - others,
    }


def play(
    values: Columns,
    data: Columns,
    coding: Mapping[str, Any],
    respond: Callable[[Array, Array, Array], Array],
) -> dict[str, Array]:
    """Simulate the `choice` and `reward` of each trial.

    `respond` gives the choices on some rows, from their options' values and their last choices.
    """
    n_cues, n_options = _sizes(coding)
    payoffs, firsts = payoff_table(data, n_options), next(side_by_side(data["step"]))
    held = values["initial_value"][firsts, None, None] + np.zeros((n_cues, n_options))
    last = np.full((len(firsts), n_cues), MISSED)
    choice, reward = np.empty(len(payoffs), np.int64), np.empty(len(payoffs))
    up, down = _rates(values)
    for rows in side_by_side(data["step"]):
        place = np.arange(len(rows)), data["cue"][rows]
        choice[rows] = chosen = respond(rows, held[place], last[place])
        reward[rows] = payoffs[rows, chosen]
        error = np.nan_to_num(reward[rows] - held[*place, chosen])
        held[*place, chosen] += np.where(error > 0, up[rows], down[rows]) * error
        last[place] = np.where(chosen == MISSED, last[place], chosen)
    return {"choice": choice, "reward": reward}


def _sizes(coding: Mapping[str, Any]) -> tuple[int, int]:
    return max(len(coding["cues"]), 1), len(coding["options"])


def _rates(values: Columns) -> tuple[Array, Array]:
    return values["learning_rate"], values.get(_NEGATIVE, values["learning_rate"])


@kernel
def _forward(
    step: Array,
    cue: Array,
    choice: Array,
    reward: Array,
    up: Array,
    down: Array,
    n_cues: int,
    n_options: int,
    initial: Array,
) -> tuple[Array, Array]:
    learnt, before = np.empty((len(step), n_options)), np.empty(len(step), np.int64)
    held, last = np.empty((n_cues, n_options)), np.empty(n_cues, np.int64)
    for row in range(len(step)):
        if step[row] == 0:
            held[:], last[:] = initial[row], MISSED
        shown, chosen = cue[row], choice[row]
        for option in range(n_options):
            learnt[row, option] = held[shown, option]
        before[row] = last[shown]
        if chosen != MISSED:
            last[shown] = chosen
            if not np.isnan(reward[row]):
                error = reward[row] - held[shown, chosen]
                held[shown, chosen] += (up[row] if error > 0 else down[row]) * error
    return learnt, before
