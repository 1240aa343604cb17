"""Each gPPI and seed map."""

from itertools import starmap

from ....rois.coupling.settings import PpiSettings, SeedMapSettings
from ...analysis import Analysis
from ..group_plan import GroupPlan
from ..named_tests import NamedTest, contrast_sides

SLOPE, FISHER_Z = "change in slope on the seed", "Fisher z"


def _tests(analysis: Analysis) -> list[NamedTest]:
    return [*starmap(_ppi, analysis.ppi.items()), *starmap(_seed_map, analysis.seed_maps.items())]


def map_steps(group: GroupPlan) -> tuple[str, ...]:
    """The names of the steps that write each participant's maps of coupling."""
    return group.names(*(f"{name}/coupling" for name in group.cohort.runs))


def _ppi(name: str, one: PpiSettings) -> NamedTest:
    meaning = (
        f"gPPI with the seed {one.seed}: {one.contrast}. A positive effect means that the "
        "regression slope of a voxel or region on the seed is larger in that contrast. It does "
        "not say which drives the other."
    )
    more, less = (f"Coupling with {one.seed}: {side}" for side in contrast_sides(one.contrast))
    return NamedTest(name, lambda _: meaning, map_steps, sides=(more, less), measure=SLOPE)


def _seed_map(name: str, one: SeedMapSettings) -> NamedTest:
    series = f"single-trial responses to {one.condition}" if one.condition else "cleaned series"
    meaning = f"Correlation with the seed {one.seed}, of the {series}, as Fisher's z."
    kind = f"beta-series correlation ({one.condition})" if one.condition else "correlation"
    sides = f"Positive {kind} with {one.seed}", f"Negative {kind} with {one.seed}"
    return NamedTest(name, lambda _: meaning, map_steps, sides=sides, measure=FISHER_Z)


NAMED_TESTS = _tests
