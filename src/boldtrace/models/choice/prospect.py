"""Prospect theory (Kahneman and Tversky 1979), for a gamble against a sure amount."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ...pipeline.arrays import Array
from ...pipeline.errors import InputError
from ...pipeline.notes import Note
from ..model import Columns, Parameter
from ..settings import BehaviourSettings
from .options import attribute
from .valuation import ValuationModel, choice_parameters, typical_size


class Prospect(ValuationModel):
    """The gamble wins `gain` with `probability`, and otherwise loses `loss`, of either sign.

    An amount x is worth m (x / m) ** curvature, where m is the study's median amount. So value is
    in the unit of the amounts, and the inverse temperature means the same at any curvature.
    """

    name = "prospect"
    taking = "takes the gamble"
    attributes: ClassVar[Mapping[str, float | None]] = {
        "gain": None,
        "loss": None,
        "probability": 0.5,
        "sure": 0.0,
    }

    def learn_coding(self, table: pd.DataFrame, settings: BehaviourSettings) -> dict[str, Any]:
        coding = super().learn_coding(table, settings)
        data = replace(self, coding=coding).code_design(table).columns
        gain, loss, chance, sure = (data[name] for name in self.attributes)
        if ((chance < 0) | (chance > 1)).any():
            remedy = "For percentages, set behaviour.attributes.probability to 'NAME / 100'."
            raise InputError("Probabilities must lie between 0 and 1.", remedy)
        if (gain < 0).any() or ((loss < 0).any() and (loss > 0).any()):
            remedy = "Give gains above 0, and all losses with one sign."
            raise InputError("The gamble's gains and losses have mixed signs.", remedy)
        absent = [name for name in self.attributes if attribute(table, coding, name) is None]
        if absent:
            taken = " and ".join(f"'{name}' is {self.attributes[name]:g}" for name in absent)
            text = f"On every trial, {taken}. To say otherwise, set behaviour.attributes."
            coding["notes"].append(Note.notice("attributes_assumed", text, attributes=absent))
        return coding | {
            "amount": typical_size(gain, loss, sure),
            "has_mixed": bool(((abs(loss) > 0) | (sure < 0)).any() and (gain > 0).any()),
            "has_sure": bool((abs(sure) > 0).any()),
        }

    def parameters(self) -> tuple[Parameter, ...]:
        # Against a sure 0, curvature all but cancels; without gains and losses, so does aversion.
        mixed, sure = ("1" if self.coding[key] else None for key in ("has_mixed", "has_sure"))
        aversion, bend = "weight of a loss against an equal gain", "exponent of the amounts"
        prelec = "Prelec's exponent; under 1, small probabilities weigh more"
        return (
            Parameter("loss_aversion", 0, 20, 1.5 if mixed else 1, aversion, mixed, scale=0.7),
            Parameter("curvature", 0.1, 3, 1, bend, sure, scale=0.2),
            Parameter("probability_weighting", 0.1, 3, 1, prelec, None, scale=0.2),
            # A liking for the sure option would otherwise pass for loss aversion.
            *choice_parameters(self.coding["amount"], has_bias=True),
        )

    def worth(self, values: Columns, data: Columns) -> tuple[Array, Array]:
        unit, aversion = self.coding["amount"], values["loss_aversion"]

        def utility(amount: Array) -> Array:
            return unit * (abs(amount) / unit) ** values["curvature"]

        def weight(chance: Array) -> Array:
            with np.errstate(divide="ignore"):
                return np.exp(-(abs(np.log(chance)) ** values["probability_weighting"]))

        won = weight(data["probability"]) * utility(data["gain"])
        lost = weight(1 - data["probability"]) * utility(data["loss"])
        return utility(data["sure"]) * np.where(
            data["sure"] < 0, -aversion, 1
        ), won - aversion * lost
