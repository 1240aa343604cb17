"""The study's named tests. Each gets a group map, region tests and a place in the report."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...pipeline.glm.contrasts import contrast_label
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
    measure: str = "% signal change"
    is_f: bool = False
    # The conditions' GLM also gives it without the adjustment for response time.
    is_of_conditions: bool = False
    parts: tuple[str, ...] = ()  # of a conjunction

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


def _conjunction(name: str, names: tuple[str, ...], tests: list[NamedTest]) -> NamedTest:
    return NamedTest(
        name,
        lambda _: f"Conjunction of {listed(names)}: where each has an effect, all with one sign.",
        lambda group: tuple({step: None for test in tests for step in test.subject_steps(group)}),
        tuple({step: None for test in tests for step in test.needs}),
        is_f=all(test.is_f for test in tests),
        parts=names,
    )
