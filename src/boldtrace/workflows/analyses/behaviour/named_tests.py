"""A model's trial-wise regressors."""

from functools import partial
from typing import TYPE_CHECKING

from ....pipeline.wording import listed
from ...analysis import Analysis
from ..first_level.task_models import regressor_contrasts
from ..group_plan import GroupPlan
from ..named_tests import NamedTest, contrast_sides, slope_sides
from ..step_names import FIT_STEP

if TYPE_CHECKING:
    from ..results import Results


def _tests(analysis: Analysis) -> list[NamedTest]:
    tests = [
        NamedTest(
            name,
            partial(_meaning, name),
            _steps,
            (FIT_STEP,),
            partial(_unit, name),
            slope_sides(name),
            beyond=partial(_beside, name),
        )
        for name in analysis.behaviour.regressors
    ]
    for name, text in regressor_contrasts(analysis).items():
        is_f = not isinstance(text, str)
        meaning = f"F test of {listed(text)}" if is_f else f"Contrast: {text}"
        meaning += ". Each regressor is in the unit of its own map."
        sides = contrast_sides(text) if isinstance(text, str) else NamedTest.sides
        tests.append(
            NamedTest(name, lambda _, own=meaning: own, _steps, (FIT_STEP,), sides=sides, is_f=is_f)
        )
    return tests


def _steps(group: GroupPlan) -> tuple[str, ...]:
    from ..regions.steps import regressor_map_steps

    return regressor_map_steps(group)


def _meaning(name: str, results: "Results") -> str:
    catalogue = results.catalogue
    backer = catalogue.backed_by.get(name)
    unit = f"SD ({catalogue.scales[name]:.3g})" if name in catalogue.scales else "second"
    return (
        f"Regressor: {catalogue.meanings[name].rstrip('.')}. It is tested beside "
        f"{_beside(name, results)}, and effects are per {unit}."
    ) + (f" It counts only where {backer} has an effect of the same sign." if backer else "")


def _beside(name: str, results: "Results") -> str:
    catalogue = results.catalogue
    others = [other for other in catalogue.tested if other != name] * bool(catalogue.at_outcome)
    return listed(["the conditions", *["response time"] * results.timed, *others])


def _unit(name: str, results: "Results") -> str:
    return "SD" if name in results.catalogue.scales else "s"


NAMED_TESTS = _tests
