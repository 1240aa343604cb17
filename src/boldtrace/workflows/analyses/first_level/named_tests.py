"""Contrasts, the effects of factors, and trends."""

from collections.abc import Iterator

from ....pipeline.glm.model import TaskModel
from ....pipeline.glm.settings import Trend
from ....pipeline.tabular.values import as_label
from ....pipeline.wording import listed
from ...analysis import Analysis
from ..named_tests import NamedTest, contrast_sides, slope_sides
from .task_models import condition_model

_CENTRES = {
    "participant": "centred over each participant's runs, which adjusts contrasts for it",
    "run": "centred within each run, which adjusts contrasts for it within runs",
    "condition": "centred within each condition, which leaves the contrasts unadjusted for it",
}


def centring(trend: Trend) -> str:
    """What a trend over a column does to the contrasts between its conditions, in words."""
    if trend.centre == "condition" or not trend.conditions:
        return _CENTRES[trend.centre]
    if len(trend.conditions) == 1:
        return (
            "centred within its one condition, which leaves the contrasts between conditions "
            "unadjusted"
        )
    return f"{_CENTRES[trend.centre]}, but only those among {listed(trend.conditions)}"


def factor_effect(model: TaskModel, name: str) -> str:
    """A main effect or an interaction, in words."""
    parts = []
    for factor in model.factor_effects[name]:
        levels = [as_label(level) for level in model.factors[factor].levels]
        compared = " minus ".join(levels[::-1]) if len(levels) == 2 else ", ".join(levels)
        parts.append(f"{factor} ({compared})")
    return f"{'interaction' if len(parts) > 1 else 'main effect'} of {listed(parts)}"


def _tests(analysis: Analysis) -> Iterator[NamedTest]:
    model = condition_model(analysis)
    for name, text in model.contrasts.items():
        if isinstance(text, str):
            yield _test(name, f"Contrast: {text}.", sides=contrast_sides(text))
        else:
            yield _test(name, f"F test of {listed(text)}.", is_f=True)
    for name in model.factor_effects:
        meaning = f"The {factor_effect(model, name)}, with cells weighed equally."
        sides = ("A positive interaction", "A negative interaction")
        if name in model.factors and len(levels := model.factors[name].levels) == 2:
            low, high = (f"{name} {as_label(level)}" for level in levels)
            sides = f"{high} > {low}", f"{low} > {high}"
        yield _test(name, meaning, sides=sides, is_f=model.is_f(name))
    for name, trend in model.trends.items():
        trials = f"{', '.join(trend.conditions) or 'all'} trials"
        over = f"{trend.column}, in {trials}" if trend.column else trials
        centred = f" It is {centring(trend)}." * trend.is_covariate
        meaning = f"Linear trend over {over}. Positive is a rise.{centred}"
        sides = slope_sides(trend.column or f"the step from {' to '.join(trend.conditions)}")
        yield _test(name, meaning, _unit(trend), sides)


def _unit(trend: Trend) -> str:
    return "unit" if trend.is_covariate else "step"


def _test(
    name: str,
    meaning: str,
    unit: str = "",
    sides: tuple[str, str] = NamedTest.sides,
    is_f: bool = False,
) -> NamedTest:
    return NamedTest(
        name,
        meaning=lambda _: meaning,
        subject_steps=lambda group: group.first_level,
        unit=lambda _: unit,
        sides=sides,
        is_f=is_f,
        is_of_conditions=True,
    )


NAMED_TESTS = _tests
