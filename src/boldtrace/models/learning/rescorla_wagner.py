"""Values learnt by the delta rule, and a softmax choice between two or more options."""

import math
from collections.abc import Mapping

import numpy as np

from ...pipeline.arrays import Array
from ...pipeline.compute.kernels import kernel
from ..model import Columns, Parameter, Quantity, draw_category
from . import delta_rule
from .learning_model import FeedbackModel


class RescorlaWagner(FeedbackModel):
    name = "rescorla-wagner"
    choices = delta_rule.CHOICES

    def parameters(self) -> tuple[Parameter, ...]:
        unit = 1 / delta_rule.outcome_span(self.coding)
        weight = "log odds of a choice for each unit of value"
        repeating = "log odds of repeating the last choice under the same cue"
        return (
            *delta_rule.learning_parameters(self.coding, self.option("rates")),
            Parameter("inverse_temperature", 0, 100 * unit, 4 * unit, weight, scale=2 * unit),
            Parameter("stickiness", -10, 10, 0, repeating, formula=None),
        )

    def other_starts(self, data: Columns) -> list[Mapping[str, Array | float]]:
        """A slow learner who is sure of small differences, and a quick one who is not."""
        unit = 1 / delta_rule.outcome_span(self.coding)
        return [
            {"learning_rate": rate, "negative_learning_rate": rate, "inverse_temperature": weight}
            for rate, weight in ((0.02, 20 * unit), (0.8, unit))
        ]

    def probabilities(self, values: Columns, data: Columns) -> Array:
        return _chances(values, data, *delta_rule.learnt_values(values, data, self.coding))

    def draw(self, values: Columns, data: Columns, random: np.random.Generator) -> Columns:
        def respond(rows: Array, learnt: Array, last: Array) -> Array:
            return draw_category(_chances(values, data, learnt, last, rows), random)

        played = delta_rule.play(values, data, self.coding, respond)
        return played | {"outcome": played["choice"]}

    def quantities(self) -> tuple[Quantity, ...]:
        return delta_rule.QUANTITIES

    def trialwise(self, values: Columns, data: Columns) -> Columns:
        learnt, _ = delta_rule.learnt_values(values, data, self.coding)
        return delta_rule.trial_quantities(learnt, data)


def _chances(
    values: Columns, data: Columns, learnt: Array, last: Array, rows: Array | slice = slice(None)
) -> Array:
    weight, stickiness = values["inverse_temperature"][rows], values["stickiness"][rows]
    return _softmax(learnt, last, data["offered"][rows], weight, stickiness)


@kernel
def _softmax(learnt: Array, last: Array, offered: Array, weight: Array, stickiness: Array) -> Array:
    chances = np.empty(learnt.shape)
    for row in range(len(learnt)):
        best, total = -np.inf, 0.0
        for option in range(learnt.shape[1]):
            odds = weight[row] * learnt[row, option] + stickiness[row] * (option == last[row])
            chances[row, option] = odds if offered[row] >> option & 1 else -np.inf
            best = max(best, chances[row, option])
        for option in range(learnt.shape[1]):
            behind = chances[row, option] - best
            chances[row, option] = math.exp(behind) if behind < 0 else 1.0
            total += chances[row, option]
        for option in range(learnt.shape[1]):
            chances[row, option] /= total
    return chances
