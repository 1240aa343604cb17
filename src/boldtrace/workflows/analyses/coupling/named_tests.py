"""Each gPPI and seed map."""

from ....rois.coupling.settings import PpiSettings, SeedMapSettings
from ...analysis import Analysis
from ..group_plan import GroupPlan
from ..named_tests import NamedTest

SLOPE, FISHER_Z = "change in slope on the seed", "Fisher z"


def _tests(analysis: Analysis) -> list[NamedTest]:
    ppis = [(name, _of_ppi(one), SLOPE) for name, one in analysis.ppi.items()]
    seeds = [(name, _of_seed(one), FISHER_Z) for name, one in analysis.seed_maps.items()]
    return [
        NamedTest(name, lambda _, own=meaning: own, map_steps, measure=measure)
        for name, meaning, measure in (*ppis, *seeds)
    ]


def map_steps(group: GroupPlan) -> tuple[str, ...]:
    """The names of the steps that write each participant's maps of coupling."""
    return group.names(*(f"{name}/coupling" for name in group.cohort.runs))


def _of_ppi(one: PpiSettings) -> str:
    return (
        f"gPPI with the seed {one.seed}: {one.contrast}. A positive effect means that a place "
        "follows the seed more steeply in that contrast. It does not say which drives the other."
    )


def _of_seed(one: SeedMapSettings) -> str:
    series = f"single-trial responses to {one.condition}" if one.condition else "cleaned series"
    return f"Correlation with the seed {one.seed}, of the {series}, as Fisher's z."


NAMED_TESTS = _tests
