"""The base of models in which an offer is taken, or not, by its subjective value."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.special import expit

from ...pipeline.arrays import Array
from ..model import Columns, Parameter, Quantity
from ..settings import BehaviourSettings
from .choice_model import ChoiceModel
from .options import ordered_pair


class ValuationModel(ChoiceModel):
    """Outcome 1 takes the offer, and 0 the alternative. The choice is logistic in their values."""

    #: Ends the sentence "It is not clear which of the responses ...".
    taking: ClassVar[str]

    @abstractmethod
    def worth(self, values: Columns, data: Columns) -> tuple[Array, Array]:
        """The subjective values of the alternative and of the offer."""

    def log_odds(self, values: Columns, data: Columns) -> Array:
        """Of taking the offer."""
        alternative, offer = self.worth(values, data)
        return values["bias"] + values["inverse_temperature"] * (offer - alternative)

    def find_options(self, table: pd.DataFrame, settings: BehaviourSettings) -> list[str]:
        return ordered_pair(super().find_options(table, settings), settings, self.taking)

    def probabilities(self, values: Columns, data: Columns) -> Array:
        odds = self.log_odds(values, data)
        return np.column_stack([expit(-odds), expit(odds)])

    def likelihood(self, values: Columns, data: Columns) -> Array:
        return expit((2 * data["outcome"] - 1) * self.log_odds(values, data))

    def quantities(self) -> tuple[Quantity, ...]:
        return (
            Quantity("subjective_value", f"value of the offer ('{self.outcomes()[1]}')"),
            Quantity("value_difference", "value of the option chosen less that of the other"),
            Quantity("choice_uncertainty", "entropy of the choice under the fit, in nats"),
        )

    def trialwise(self, values: Columns, data: Columns) -> Columns:
        (alternative, offer), odds = self.worth(values, data), abs(self.log_odds(values, data))
        return {
            "subjective_value": offer,
            "value_difference": (2 * data["outcome"] - 1) * (offer - alternative),
            "choice_uncertainty": np.log1p(np.exp(-odds)) + odds * expit(-odds),
        }


def choice_parameters(amount: float, has_bias: bool) -> tuple[Parameter, ...]:
    """`inverse_temperature` and `bias`, sized by the typical `amount` at stake."""
    weight, unit = "log odds of taking the offer for each unit of value", 1 / amount
    bias = "log odds of taking an offer that is worth as much as its alternative"
    return (
        Parameter("inverse_temperature", 0, 300 * unit, 8 * unit, weight, scale=8 * unit),
        Parameter("bias", -60, 60, 0, bias, "1" if has_bias else None, scale=1.5),
    )


def typical_size(*columns: Array) -> float:
    """The median of the sizes above 0; 1 if there are none."""
    sizes = abs(np.concatenate(columns))
    return float(np.median(sizes[sizes > 0])) if (sizes > 0).any() else 1.0
