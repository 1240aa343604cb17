"""The study's named tests. Each gets a group map, region tests and a place in the report."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...pipeline.errors import InputError
from ...pipeline.glm.contrasts import contrast_label, parse_contrast
from ...pipeline.wording import listed
from ..analysis import Analysis
from .group_plan import GroupPlan
from .registry import parts

if TYPE_CHECKING:
    from .results import Results


@dataclass(frozen=True)
class NamedTest:
    """An effect of which each participant has a map, such as a contrast or a trend."""

    name: str
    meaning: Callable[["Results"], str]  # a sentence or two for the report
    subject_steps: Callable[[GroupPlan], tuple[str, ...]]  # those that write the subjects' maps
    needs: tuple[str, ...] = ()  # the group steps without which there is no such test
    unit: Callable[["Results"], str] = lambda _: ""  # what the effect is per, if anything
    sides: tuple[str, str] = ("Positive", "Negative")  # what each sign of the effect means
    measure: str = "% signal change"
    beyond: Callable[["Results"], str] = lambda _: ""  # what it must add to, if it is a regressor
    is_f: bool = False
    # The conditions' GLM also gives it without the adjustment for response time.
    is_of_conditions: bool = False
    parts: tuple[str, ...] = ()  # of a conjunction

    def effect_unit(self, results: "Results") -> str:
        return " per ".join(filter(None, [self.measure, self.unit(results)]))

    def step_of(self, model: str | None = None) -> str:
        """The step that makes its group map, under a named group test or the default one."""
        return f"map-{contrast_label(self.name)}" + (f"-{contrast_label(model)}" if model else "")


def named_tests(analysis: Analysis) -> list[NamedTest]:
    """Those of every analysis, and then their conjunctions."""
    tests = [test for own in parts("named_tests", "NAMED_TESTS").values() for test in own(analysis)]
    return tests + [
        _conjunction(name, own, [test for test in tests if test.name in own])
        for name, own in analysis.conjunctions.items()
    ]


def contrast_sides(text: str) -> tuple[str, str]:
    """What a positive and a negative contrast mean: "a > b" and "b > a"."""
    try:
        weights = parse_contrast(text)
    except InputError:  # the checks name the fault
        weights = {}
    above, below = ([n for n, w in weights.items() if sign * w > 0] for sign in (1, -1))
    is_even = all(len({weights[name] for name in side}) < 2 for side in (above, below))
    if not (weights and is_even) or (above and below and abs(sum(weights.values())) > 1e-9):
        return f"{text} > 0", f"{text} < 0"
    first, second = (" + ".join(side) or "baseline" for side in (above, below))
    return f"{first} > {second}", f"{second} > {first}"


def slope_sides(over: str) -> tuple[str, str]:
    """What a positive and a negative slope mean."""
    return f"Activity rises with {over}", f"Activity falls with {over}"


def _conjunction(name: str, names: tuple[str, ...], tests: list[NamedTest]) -> NamedTest:
    return NamedTest(
        name,
        lambda _: f"Conjunction of {listed(names)}: where each has an effect, all with one sign.",
        lambda group: tuple({step: None for test in tests for step in test.subject_steps(group)}),
        tuple({step: None for test in tests for step in test.needs}),
        sides=(f"{listed(names)} are all positive", f"{listed(names)} are all negative"),
        measure="",
        is_f=all(test.is_f for test in tests),
        parts=names,
    )
