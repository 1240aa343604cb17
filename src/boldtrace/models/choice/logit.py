"""Logistic regression of a choice between two options on any formula."""

import numpy as np

from ...pipeline.arrays import Array
from ..model import Columns, Parameter
from .valuation import ValuationModel


class Logit(ValuationModel):
    """The subjective value is the log odds."""

    name = "logit"
    taking = "has its log odds modelled"
    starts = 1  # the likelihood has one optimum

    def parameters(self) -> tuple[Parameter, ...]:
        meaning = f"log odds of the response '{self.outcomes()[1]}'"
        return (Parameter("log_odds", -1e4, 1e4, 0, meaning, scale=3),)

    def worth(self, values: Columns, data: Columns) -> tuple[Array, Array]:
        return np.zeros(len(values["log_odds"])), values["log_odds"]

    def log_odds(self, values: Columns, data: Columns) -> Array:
        return values["log_odds"]
