"""What to model and test in a run, and when the run was sampled."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import InputError, suggest
from ..tabular.values import as_label
from .contrasts import contrast_labels, parse_contrast
from .settings import FactorSettings, GlmSettings, Trend


@dataclass(frozen=True)
class Scan:
    """When a run's volumes were sampled.

    Volume n is sampled `start_time + n * repetition_time` seconds after the run began.
    """

    n_volumes: int
    repetition_time: float
    start_time: float = 0.0

    @property
    def times(self) -> Array:
        return self.start_time + np.arange(self.n_volumes) * self.repetition_time


@dataclass(frozen=True)
class TaskModel:
    """The regressors of a task. Each contrast, trend, modulator and duration is a named test.

    So is each main effect and interaction of the `factors`.
    A list of contrasts is an F test. `modulators` and `durations` name columns of the trials: a
    modulator scales each trial's response, and a duration, in seconds, lengthens it as response
    time does. `correct` maps a stimulus to its correct response, for `errors = "apart"`.
    """

    settings: GlmSettings = field(default_factory=GlmSettings)
    contrasts: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    trends: Mapping[str, Trend] = field(default_factory=dict)
    modulators: Sequence[str] = ()
    durations: Sequence[str] = ()
    correct: Any = None
    response_time_by_condition: bool = False
    #: Three temporal derivatives for each condition, which any of `durations` brings anyway.
    derivatives_by_condition: bool = False
    factors: Mapping[str, FactorSettings] = field(default_factory=dict)
    #: Defined conditions that are modelled as if a test named them; see `with_contrasts`.
    kept_conditions: tuple[str, ...] | None = None

    @property
    def test_names(self) -> tuple[str, ...]:
        return (*self.contrasts, *self.factor_effects, *self.slope_names)

    @property
    def slope_names(self) -> tuple[str, ...]:
        return (*self.trends, *self.modulators, *self.durations)

    @property
    def factor_effects(self) -> dict[str, tuple[str, ...]]:
        """The factors of each main effect and interaction, by its name: "a", "b" and "a:b"."""
        sizes = range(1, len(self.factors) + 1)
        return {":".join(own): own for size in sizes for own in combinations(self.factors, size)}

    @property
    def level_cells(self) -> dict[str, tuple[tuple[str, str], ...]]:
        """The cells of the crossed factors, and each level of a trend, as pairs of name and level.

        A contrast can name them, as in `emotion=sad&load=3`.
        """
        levels = {
            name: [(name, as_label(level)) for level in one.levels]
            for name, one in {**self.factors, **self.trends}.items()
        }
        cells = list(product(*(levels[name] for name in self.factors))) if self.factors else []
        cells += [(pair,) for name in self.trends for pair in levels[name]]
        return {"&".join(map("=".join, cell)): cell for cell in cells}

    @property
    def named_conditions(self) -> dict[str, tuple[str, ...]]:
        """What each contrast and trend names. A contrast may name slopes instead of conditions."""
        named = {name: trend.conditions for name, trend in self.trends.items()}
        for name in self.contrasts:
            named[name] = tuple(part for row in self.contrast_rows(name) for part in row)
        return named

    @property
    def tests_conditions(self) -> bool:
        """Whether the conditions are of interest. If not, they are only adjusted for, by run."""
        named = self.used_names - set(self.slope_names)
        return bool(self.trends or self.factors or named or self.kept_conditions is not None)

    @property
    def used_names(self) -> set[str]:
        """All that the tests name. No other defined condition is in the design."""
        return set(self.kept_conditions or ()).union(*self.named_conditions.values())

    def with_contrasts(self, names: Container[str], defined: Iterable[str]) -> "TaskModel":
        """The same design with only these contrasts. `defined` names the defined conditions."""
        used = self.used_names
        kept = tuple(name for name in defined if name in used) if self.tests_conditions else None
        contrasts = {name: text for name, text in self.contrasts.items() if name in names}
        return replace(self, contrasts=contrasts, kept_conditions=kept)

    def is_f(self, name: str) -> bool:
        """Whether a test is an F test."""
        if name in self.contrasts:
            return not isinstance(self.contrasts[name], str)
        return any(len(self.factors[one].levels) > 2 for one in self.factor_effects.get(name, ()))

    def contrast_rows(self, name: str) -> list[dict[str, float]]:
        """The weight of each condition, for each row of a contrast. A t test has one row."""
        text = self.contrasts[name]
        if not text:
            raise InputError(f"The contrast '{name}' is empty.", "Name its conditions.")
        return [parse_contrast(row) for row in ([text] if isinstance(text, str) else text)]

    def unadjusted(self) -> "TaskModel":
        """The same model without response time."""
        settings = self.settings.model_copy(update={"adjust_response_time": False})
        return replace(self, settings=settings)


def check_names(model: TaskModel, conditions: Iterable[str]) -> None:
    """Refuse tests that share a file name, or that name a condition which no run has."""
    contrast_labels(model.test_names)
    known = {*conditions, *model.level_cells}
    for name, wanted in model.named_conditions.items():
        slopes = set(model.slope_names) - known if name in model.contrasts else set()
        for condition in wanted:
            if condition not in known | slopes:
                raise InputError(
                    f"'{name}' names the condition '{condition}', which no run has.",
                    suggest(condition, known | slopes),
                )
        for row in model.contrast_rows(name) if name in model.contrasts else ():
            if row.keys() & slopes and row.keys() & known:
                raise InputError(
                    f"'{name}' contrasts a condition with a slope, and their units differ.",
                    "Contrast conditions with conditions, and trends with trends.",
                )
