"""Delay discounting: a smaller amount sooner, or a larger one later."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ...pipeline.arrays import Array
from ...pipeline.errors import InputError
from ..model import Columns, Parameter
from ..settings import BehaviourSettings
from .valuation import ValuationModel, choice_parameters, typical_size


class Discounting(ValuationModel):
    """An amount at a delay d is worth 1 / (1 + rate d) of itself, or else exp(-rate d)."""

    name = "discounting"
    taking = "takes the later amount"
    choices: ClassVar[Mapping[str, tuple[str, ...]]] = {"form": ("hyperbolic", "exponential")}
    attributes: ClassVar[Mapping[str, float | None]] = {
        "sooner_amount": None,
        "later_amount": None,
        "later_delay": None,
        "sooner_delay": 0.0,
    }

    def learn_coding(self, table: pd.DataFrame, settings: BehaviourSettings) -> dict[str, Any]:
        coding = super().learn_coding(table, settings)
        data = replace(self, coding=coding).code_design(table).columns
        if ((data["later_delay"] < data["sooner_delay"]) | (data["sooner_delay"] < 0)).any():
            cause = "On some trials a delay is negative, or 'later_delay' is the shorter."
            raise InputError(cause, "Check which columns behaviour.attributes names.")
        amount = typical_size(data["sooner_amount"], data["later_amount"])
        return coding | {"amount": amount, "delay": typical_size(data["later_delay"])}

    def parameters(self) -> tuple[Parameter, ...]:
        unit, meaning = 1 / self.coding["delay"], "rate of discounting, for each unit of delay"
        # People differ by factors. A pooled fit is logarithmic within about 2 scales of a limit.
        rate = Parameter("discount_rate", 0, 200 * unit, 0.4 * unit, meaning, scale=unit)
        return rate, *choice_parameters(self.coding["amount"], has_bias=False)

    def other_starts(self, data: Columns) -> list[Mapping[str, Array | float]]:
        return [{"discount_rate": rate / self.coding["delay"]} for rate in (0.1, 4)]

    def worth(self, values: Columns, data: Columns) -> tuple[Array, Array]:
        def discounted(when: str) -> Array:
            wait = values["discount_rate"] * data[f"{when}_delay"]
            share = 1 / (1 + wait) if self.option("form") == "hyperbolic" else np.exp(-wait)
            return data[f"{when}_amount"] * share

        return discounted("sooner"), discounted("later")
