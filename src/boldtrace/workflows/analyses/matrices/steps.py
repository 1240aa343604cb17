"""The step that correlates every pair of regions, and tests the pairs across participants."""

from ....rois.connectivity.settings import ConnectivitySettings
from ....rois.coupling.settings import CLEANING
from ...stages.step import Step, call
from ..behaviour.steps import fit_steps
from ..connectivity.steps import graph_steps
from ..group.questions import questions, table_files
from ..group_plan import GroupPlan, Steps
from ..regions.steps import extraction_steps
from . import correlating

STEP = "matrices"


def _steps(group: GroupPlan) -> list[Step]:
    analysis, graph = group.analysis, group.analysis.connectivity
    regions = tuple(name for name in graph.regions if name not in graph.exogenous)
    if not graph_steps(group) or len(regions) == 1:
        return []
    # Only what it reads, so that a change to the search redoes nothing here.
    read = graph.model_dump(include={*CLEANING, "condition"})
    settings = ConnectivitySettings(**read, regions=regions)
    asked = questions(analysis.group, group.table)
    action = call(
        correlating.write, group.cohort, group.plan.reading, settings, analysis.glm, asked
    )
    inputs = (*group.events, *table_files(asked))
    uses = (*group.first_level, *extraction_steps(group), *fit_steps(group))
    return [group.step(STEP, "Matrices", action, inputs, uses=uses)]


STEPS = Steps(group=_steps)
