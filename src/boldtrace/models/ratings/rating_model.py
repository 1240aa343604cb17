"""The base of rating models: targets and lures, a scale of answers, and criteria that cut it."""

from abc import abstractmethod
from dataclasses import asdict
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ...pipeline.arrays import Array
from ...pipeline.bids.events.answers import find_answers
from ...pipeline.errors import InputError
from ...pipeline.notes import Note
from ...pipeline.tables import as_numbers
from ...pipeline.wording import quote_some
from ..model import CategoricalModel, Coded, Columns, Parameter, Quantity
from ..settings import BehaviourSettings
from .coding.counts import long_counts
from .coding.scale import RatingScale, learn_scale
from .coding.stimuli import Stimuli, learn_stimuli

MOST_LEVELS = 40
MISSED_BY_TIME = "omission: too late, or wrong and without a time"

STRENGTH = Quantity("strength", "expected memory strength, given the stimulus and the answer")
DISTANCE = Quantity("criterion_distance", "expected distance from the old/new criterion, unsigned")


def learn_answers(table: pd.DataFrame, settings: BehaviourSettings) -> tuple[Stimuli, RatingScale]:
    """Find a table's targets and lures, and its scale of answers."""
    stimuli = learn_stimuli(table, settings)
    kind = stimuli.code(table)
    target = np.where(kind < 0, np.nan, stimuli.is_target(kind))
    return stimuli, learn_scale(table, target, settings)


#: Between the SDs over people in two public studies: 0.50 and 1.18, and 0.13 and 0.27
#: (OpenNeuro ds003789, and the Penn Electrophysiology of Encoding and Retrieval Study).
_SPREADS = {"mu": 0.8, "sigma": 0.2}


class RatingModel(CategoricalModel):
    """Outcomes are the levels of the scale, from 0 for sure new."""

    rated = True
    #: No criterion lies further from 0.
    criterion_limit: ClassVar[float] = 100.0

    @abstractmethod
    def memory_parameters(self) -> tuple[Parameter, ...]:
        """The parameters of the strength distributions. The criteria are added to them."""

    @cached_property
    def stimuli(self) -> Stimuli:
        return Stimuli(**self.coding["stimuli"])

    @cached_property
    def scale(self) -> RatingScale:
        return RatingScale(**self.coding["scale"])

    @classmethod
    def reshape(cls, table: pd.DataFrame) -> pd.DataFrame:
        return long_counts(table)

    def learn_coding(self, table: pd.DataFrame, settings: BehaviourSettings) -> dict[str, Any]:
        stimuli, scale = learn_answers(table, settings)
        if scale.size > MOST_LEVELS:
            raise InputError(
                f"The scale has {scale.size} levels, and a model takes at most {MOST_LEVELS}.",
                "Group them into fewer with events.codes or events.columns.",
            )
        notes = list(scale.notes)
        own = any(formula.lstrip().startswith("lure_") for formula in settings.parameters)
        if len(stimuli.lures) > 1 and not own:
            notes.append(
                Note.notice(
                    "lures_share_distribution",
                    f"The lures {quote_some(stimuli.lures)} share one distribution, unless a "
                    f"formula such as 'lure_mu ~ {stimuli.column}' separates them.",
                    lures=stimuli.lures,
                )
            )
        limits = {"deadline": settings.deadline, "correct": settings.correct}
        return {"stimuli": asdict(stimuli), "scale": asdict(scale), "notes": notes, **limits}

    def parameters(self) -> tuple[Parameter, ...]:
        return (*self.memory_parameters(), *self.criterion_parameters())

    def criterion_parameters(self) -> tuple[Parameter, ...]:
        """The criteria that cut the axis of strength, one between each two levels of the scale."""
        limit, names = self.criterion_limit, self.criterion_names()
        if len(names) == 1:
            return (
                Parameter("criterion", -limit, limit, 0.5, "strength above which 'old' is said"),
            )
        return tuple(
            Parameter(
                name,
                -limit,
                limit,
                float(place),
                f"strength above which the answer is level {index + 2} or higher",
                scale=0.3,
                ordered_group="criterion",
            )
            for index, (name, place) in enumerate(
                zip(names, np.linspace(-1, 2, len(names)), strict=True)
            )
        )

    def criterion_names(self) -> list[str]:
        """`criterion_1`, `criterion_2` and so on, or `criterion` for a scale of two answers."""
        size = self.scale.size
        return ["criterion"] if size == 2 else [f"criterion_{k}" for k in range(1, size)]

    def criteria(self, values: Columns, data: Columns) -> Array:
        """[row, criterion]."""
        return np.column_stack([values[name] for name in self.criterion_names()])

    def old_new_criterion(self, values: Columns, data: Columns) -> Array:
        """On a scale with a neutral middle, the centre of that middle."""
        criteria, first_old = self.criteria(values, data), self.scale.first_old
        if first_old is None:
            return criteria[:, self.scale.size // 2 - 1 : self.scale.size // 2 + 1].mean(axis=1)
        return criteria[:, first_old - 1]

    def by_target(self) -> str:
        """The formula that gives each kind of target its own value."""
        return f"0 + C({self.stimuli.column})" if len(self.stimuli.targets) > 1 else "1"

    def target_parameter(
        self, name: str, low: float, high: float, default: float, meaning: str, **more: Any
    ) -> Parameter:
        """A parameter that acts on targets alone. `more` goes to `Parameter`."""
        more = {"formula": self.by_target(), "scale": 0.3} | more
        more.setdefault("prior_spread", _SPREADS.get(name.partition("_")[0]))
        return Parameter(name, low, high, default, meaning, acts_on="is_target", **more)

    def lure_parameters(self) -> tuple[Parameter, Parameter]:
        """Fixed unless given a formula. Of several kinds of lure, the first stays standard."""
        which = "lures" if len(self.stimuli.lures) == 1 else f"lures but '{self.stimuli.lures[0]}'"
        fixed: dict[str, Any] = {"formula": None, "scale": 0.3, "acts_on": "is_free_lure"}
        return (
            Parameter("lure_mu", -20, 20, 0.0, f"mean strength of {which}", **fixed),
            Parameter("lure_sigma", 0.05, 20, 1.0, f"SD of the strength of {which}", **fixed),
        )

    def code_design(self, table: pd.DataFrame) -> Coded:
        kind, n_targets = self.stimuli.code(table), len(self.stimuli.targets)
        columns = {
            "stimulus_kind": kind,
            "is_target": self.stimuli.is_target(kind),
            "is_free_lure": kind >= n_targets + (len(self.stimuli.lures) > 1),
        }
        return Coded(columns, {"no stimulus": kind < 0})

    def code_outcomes(self, table: pd.DataFrame) -> Coded:
        if (self.scale.column or "response") not in table:
            raise InputError(
                "There is no column of ratings or responses.",
                "Name one with --column rating=NAME or --column response=NAME.",
            )
        level, dropped = self.scale.code(table)
        if "response_time" in table:
            limits = self.coding.get("deadline"), self.coding.get("correct", {})
            dropped[MISSED_BY_TIME] = find_answers(table, *limits).missed
        return Coded({"outcome": level}, dropped)

    def decode_outcomes(self, outcomes: Columns) -> dict[str, Array]:
        return self.scale.decode(outcomes["outcome"])

    def by_level(self, by_outcome: Array) -> Array:
        """Counts or probabilities [row, outcome], summed within each level of the scale."""
        return by_outcome

    def rough_line(self, data: Columns) -> tuple[Array, Array, Array]:
        """By row: criteria, target mean and target SD, from a line through its subject's zROC."""
        counts, subject = self.by_level(data["counts"]), data["subject"]
        totals = np.full((subject.max() + 1, 2, counts.shape[1]), 0.5)
        np.add.at(totals, (subject, data["is_target"].astype(int)), counts)
        z = ndtri(totals.cumsum(axis=2)[..., :-1] / totals.sum(axis=2, keepdims=True))
        lure, target = z[:, 0], z[:, 1]
        sd = np.clip((lure.std(axis=1) + 0.05) / (target.std(axis=1) + 0.05), 0.7, 2.0)
        mean = lure.mean(axis=1) - sd * target.mean(axis=1)
        criteria = (lure + mean[:, None] + sd[:, None] * target) / 2
        return criteria[subject], mean[subject], sd[subject]

    def criterion_starts(self, criteria: Array) -> dict[str, Array]:
        """Starting values [row, criterion], under the criteria's names."""
        return dict(zip(self.criterion_names(), criteria.T, strict=True))


def by_stimulus(
    data: Columns, target: Array | float, lure: Array | float, standard: float
) -> Array:
    """`target` on targets, `lure` on the lures that formulas may move, `standard` on the rest."""
    return np.where(data["is_target"], target, np.where(data["is_free_lure"], lure, standard))


def mean_strength(values: Columns, data: Columns, target: Array) -> Array:
    """Each row's mean strength: `target` on targets, `lure_mu` on free lures, and otherwise 0."""
    return by_stimulus(data, target, values["lure_mu"], 0.0)


def strength_sd(values: Columns, data: Columns) -> Array:
    """Each row's SD of strength: `sigma` on targets, `lure_sigma` on free lures, and else 1."""
    return by_stimulus(data, values["sigma"], values["lure_sigma"], 1.0)


def on_targets(data: Columns, measures: Columns) -> dict[str, Array]:
    """The measures, with NaN on the rows of lures."""
    return {name: np.where(data["is_target"], value, np.nan) for name, value in measures.items()}


def design_numbers(table: pd.DataFrame, column: str, model: str, meaning: str) -> Array:
    """A numeric column that a model needs."""
    if column not in table:
        raise InputError(
            f"The model '{model}' needs the column '{column}': {meaning}.",
            "Add it to the table, or define it in events.columns.",
        )
    return as_numbers(table[column].to_numpy(), column)
