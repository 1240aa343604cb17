"""The step that relates the regions to behaviour."""

from ...inputs.run_columns import files_used
from ...stages.step import Step, call
from ..behaviour.steps import fit_steps
from ..connectivity.steps import graph_steps
from ..group_plan import GroupPlan, Steps
from ..regions.steps import extraction_steps
from ..step_names import TESTS_STEP
from . import relating

STEP = "link"


def _steps(group: GroupPlan) -> list[Step]:
    if not (group.analysis.regions and fit_steps(group)):
        return []
    analysis = group.analysis.only("seed", "events", "conditions", "behaviour", "glm")
    action = call(relating.relate, group.cohort, analysis, group.table)
    inputs = (*group.events, *files_used(group.table, analysis.behaviour))
    uses = (*extraction_steps(group), *group.names(TESTS_STEP), *graph_steps(group))
    return [group.step(STEP, "Brain and behaviour", action, inputs, fit_steps(group), uses)]


STEPS = Steps(group=_steps)
