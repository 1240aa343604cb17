"""What a behavioural model gives the fitting engine.

Everything is row-wise. `values` holds one float array per parameter and `data` one array per coded
column, all of one length, and a row's result depends on that row alone. So one call serves many
subjects and starts, and a gradient costs one call per parameter, however many terms it has.

The exception is a `sequential` model, in which a row depends on earlier rows of its participant.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from ..pipeline.arrays import Array
from .settings import BehaviourSettings

Columns = Mapping[str, Array]


@dataclass(frozen=True)
class Parameter:
    """One parameter of a model.

    `low` and `high` are finite, may be reached, and lie beyond any credible value.
    """

    name: str
    low: float
    high: float
    default: float
    meaning: str
    #: The right-hand side used unless the user gives one. None fixes it at `default`.
    formula: str | None = "1"
    #: A typical difference between people. It sizes steps and scatters the starts.
    scale: float = 0.5
    #: A boolean column of `data`; the formula is read, and its levels found, on those rows alone.
    acts_on: str | None = None
    #: Members of a group ascend in the order listed, and a formula for the group serves them all.
    ordered_group: str | None = None
    #: Changing it from one row to the next costs little, so rows are sorted by it last.
    cheap: bool = False
    #: In a pooled fit everyone has the same value, unless `behaviour.shared` says otherwise.
    shared: bool = False
    #: The prior SD of its mean in a pooled fit, about `default`. None for ten times `scale`.
    prior_sd: float | None = None
    #: The scale of the prior on its SD over people. None for `scale`.
    prior_spread: float | None = None
    #: For a width that acts through its square: the prior of its mean is then flat in that square,
    #: as Jeffreys's is. One flat in the width would favour 0, where the likelihood stops changing.
    prior_rises: bool = False


@dataclass(frozen=True)
class Quantity:
    name: str
    meaning: str
    #: The parameters (or ordered groups) that it rests on; empty for all of them.
    depends_on: tuple[str, ...] = ()
    is_duration: bool = False
    #: It belongs to the trial's outcome, at `outcome_onset`, and not to its start.
    at_outcome: bool = False
    #: Quantities that would pass for it if a design left them out, and so always come with it.
    beside: tuple[str, ...] = ()
    #: One of those, which must have an effect of the same sign wherever this one is said to have.
    backed_by: str = ""


#: It rests on no parameter; an empty `depends_on` would mean all of them.
PAID = Quantity("outcome", "what the choice paid, at the outcome", ("",), at_outcome=True)


@dataclass(frozen=True)
class Coded:
    """Numeric or boolean columns, each as long as the table and in its order."""

    columns: Columns = field(default_factory=dict)
    #: A reason for leaving rows out, such as "no rating", and a mask of those rows.
    dropped: Columns = field(default_factory=dict)

    def __or__(self, other: "Coded") -> "Coded":
        return Coded({**self.columns, **other.columns}, {**self.dropped, **other.dropped})


@dataclass(frozen=True)
class Model(ABC):
    """Subclass `RatingModel`, `ResponseTimeModel`, `ChoiceModel` or `LearningModel`."""

    name: ClassVar[str]
    #: The variants: each option's allowed values, the default first.
    choices: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    #: The columns without which it cannot be fitted.
    roles: ClassVar[tuple[str, ...]] = ()
    #: Whether it reads ratings or confidences.
    rated: ClassVar[bool] = False
    #: How many starts a fit takes unless the user says otherwise.
    starts: ClassVar[int] = 3
    #: Whether trials depend on earlier ones. Each participant's rows then come whole, sorted by the
    #: design's column `order`. A row that is left out of the fit stays, with a `weight` of 0, and
    #: its likelihood must be 1.
    sequential: ClassVar[bool] = False

    #: A value for each of `choices`.
    options: Mapping[str, str] = field(default_factory=dict)
    #: What `learn_coding` returned. It is saved with a fit, so it must be plain JSON.
    coding: Mapping[str, Any] = field(default_factory=dict)

    def option(self, name: str) -> str:
        """The chosen value of one of `choices`, or else the first that it lists."""
        return self.options.get(name, self.choices[name][0])

    @classmethod
    def reshape(cls, table: pd.DataFrame) -> pd.DataFrame:
        """The table with one outcome to a row, where it came in another form."""
        return table

    @abstractmethod
    def learn_coding(self, table: pd.DataFrame, settings: BehaviourSettings) -> dict[str, Any]:
        """What is decided once for all subjects: labels, the number of ratings and the like."""

    @abstractmethod
    def parameters(self) -> tuple[Parameter, ...]:
        """Every parameter, with its limits and default. They may depend on the coding."""

    def code_design(self, table: pd.DataFrame) -> Coded:
        """What the model must know of a trial before the response. Formulas may use it too."""
        return Coded()

    @abstractmethod
    def code_outcomes(self, table: pd.DataFrame) -> Coded:
        """The integer column `outcome`, and `response_time` where that is modelled."""

    @abstractmethod
    def decode_outcomes(self, outcomes: Columns) -> dict[str, Array]:
        """The table's columns for simulated outcomes: the inverse of `code_outcomes`."""

    def start(self, data: Columns) -> Mapping[str, Array | float]:
        """First guesses, by row or for all rows; the others start at their defaults.

        `data["subject"]` counts from 0 and ascends.
        """
        return {}

    def other_starts(self, data: Columns) -> list[Mapping[str, Array | float]]:
        """Guesses like `start` for optima of another kind, tried before any scattered ones."""
        return []

    def feasible(self, values: Columns) -> Columns:
        """`values`, moved inside any limits that tie one parameter to another."""
        return values

    def derivatives(self, values: Columns, data: Columns) -> Columns:
        """Any closed-form derivatives of `likelihood`, by parameter; the rest are differenced."""
        return {}

    def recall(self, values: Columns, data: Columns) -> Columns:
        """`values`, with what each row of a sequence has learnt, so that rows can be parted."""
        return values

    def refined(self) -> Self | None:
        """The model on a finer grid, on which each final fit is checked; None if it is exact."""
        return None

    @abstractmethod
    def likelihood(self, values: Columns, data: Columns) -> Array:
        """The probability, or the density, of each row's outcome."""

    @abstractmethod
    def draw(self, values: Columns, data: Columns, random: np.random.Generator) -> Columns:
        """Simulated outcomes, as `code_outcomes` would give them."""

    def draw_next(self, values: Columns, data: Columns, random: np.random.Generator) -> Columns:
        """`draw`, with each row following the real rows before it. `values` are from `recall`."""
        return self.draw(values, data, random)

    def quantities(self) -> tuple[Quantity, ...]:
        """The trial-wise quantities. The engine adds `surprise`."""
        return ()

    def trialwise(self, values: Columns, data: Columns) -> Columns:
        """Each of `quantities`, given the row's outcome; NaN where it has no value."""
        return {}

    def measures(self, values: Columns, data: Columns) -> Columns:
        """Summaries that follow from the parameters, such as d'; NaN on rows that have none."""
        return {}


class CategoricalModel(Model):
    """A model of which of several categories is chosen. It is fitted by Fisher scoring.

    While fitting, a row is a cell of like trials, `data["counts"]` is [row, category], and
    `derivatives` are those of `probabilities`.
    """

    @abstractmethod
    def probabilities(self, values: Columns, data: Columns) -> Array:
        """[row, category]. Criteria slightly out of order must give a negative entry, not 0."""

    def likelihood(self, values: Columns, data: Columns) -> Array:
        chosen = np.take_along_axis(self.probabilities(values, data), data["outcome"][:, None], 1)
        return chosen[:, 0]

    def draw(self, values: Columns, data: Columns, random: np.random.Generator) -> Columns:
        return {"outcome": draw_category(self.probabilities(values, data), random)}


def draw_category(probabilities: Array, random: np.random.Generator) -> Array:
    """One category for each row of `probabilities` [row, category]."""
    below = probabilities.cumsum(axis=1)[:, :-1]
    return (random.random((len(below), 1)) >= below).sum(axis=1)


def run_edges(*columns: Array) -> Array:
    """Where each run of rows that are equal in all `columns` starts, and then their length.

    The engine puts rows with equal values next to each other, so a model can solve once per run.
    """
    length = len(columns[0])
    edge = np.zeros(length + 1, bool)
    edge[[0, length]] = True
    for column in columns:
        edge[1:length] |= column[1:] != column[:-1]
    return np.flatnonzero(edge)


def take(columns: Columns, rows: Array) -> dict[str, Array]:
    """These rows of every column."""
    return {name: column[rows] for name, column in columns.items()}
