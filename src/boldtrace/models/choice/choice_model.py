"""The base of models of which option is chosen, whatever time that takes."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ...pipeline.arrays import Array
from ...pipeline.errors import InputError, suggest
from ..model import Coded, Columns, Model, draw_category
from ..rt.responses import MISSED
from ..settings import BehaviourSettings
from . import options


class ChoiceModel(Model):
    """A row is a trial, and its `outcome` is the chosen option's place in `outcomes`."""

    roles = ("response",)
    #: The numbers that it reads of each trial, into `data`. Each is the column of that name, or an
    #: expression in `behaviour.attributes`, or else the default given here; None for no default.
    attributes: ClassVar[Mapping[str, float | None]] = {}

    @abstractmethod
    def probabilities(self, values: Columns, data: Columns) -> Array:
        """[row, option]."""

    def outcomes(self) -> tuple[str, ...]:
        """The label of each option."""
        return tuple(self.coding["options"])

    def find_options(self, table: pd.DataFrame, settings: BehaviourSettings) -> list[str]:
        """The options' labels, in the order of `probabilities`."""
        return options.find_options(table, settings.deadline)

    def learn_coding(self, table: pd.DataFrame, settings: BehaviourSettings) -> dict[str, Any]:
        found = self.find_options(table, settings)
        if len(found) < 2:
            cause = "The responses are all the same." if found else "There are no responses."
            raise InputError(cause, "Name their column with --column response=NAME.")
        own = {name: text for name, text in settings.attributes.items() if name in self.attributes}
        coding = {"options": found, "deadline": settings.deadline, "attributes": own}
        for name, default in self.attributes.items():
            if default is None and options.attribute(table, coding, name) is None:
                raise InputError(
                    f"'{self.name}' needs each trial's '{name}', and there is no such column.",
                    f"{suggest(name, table.columns)} Say which it is, with --set "
                    f"behaviour.attributes.{name}=NAME.",
                )
        return coding | {"notes": options.option_notes(table, found)}

    def code_design(self, table: pd.DataFrame) -> Coded:
        columns, dropped = {}, {}
        for name, default in self.attributes.items():
            found = options.attribute(table, self.coding, name)
            columns[name] = np.full(len(table), default, float) if found is None else found
            dropped[f"no value of {name}"] = np.isnan(columns[name])
        return Coded(columns, dropped)

    def code_outcomes(self, table: pd.DataFrame) -> Coded:
        return options.code_choices(table, self.coding)

    def decode_outcomes(self, outcomes: Columns) -> dict[str, Array]:
        return {"response": np.array([*self.outcomes(), np.nan], object)[outcomes["outcome"]]}

    def likelihood(self, values: Columns, data: Columns) -> Array:
        return chance_of_choice(self.probabilities(values, data), data)

    def draw(self, values: Columns, data: Columns, random: np.random.Generator) -> Columns:
        return {"outcome": draw_category(self.probabilities(values, data), random)}


def is_scored(data: Columns) -> Array:
    """The rows whose choice the model is to explain. A sequence keeps the others too."""
    return (data["outcome"] != MISSED) & (data.get("weight", 1) > 0)


def chance_of_choice(probabilities: Array, data: Columns) -> Array:
    """From [row, option] to the chance of each row's outcome; 1 where it is not scored."""
    return np.where(
        is_scored(data), probabilities[np.arange(len(probabilities)), data["outcome"]], 1.0
    )
