"""Each participant's maps of gPPI and of seed correlation."""

from ...stages.step import Step, call
from ..first_level.steps import voxel_step
from ..group_plan import GroupPlan, Steps
from . import mapping
from .asked import couplings_of
from .named_tests import map_steps


def _steps(group: GroupPlan) -> list[Step]:
    plan, couplings, steps = group.plan, couplings_of(group.analysis), []
    for one, step in zip(group.participants, map_steps(group), strict=True):
        name = one.participant_id
        runs = group.cohort.runs[name]
        action = call(
            mapping.write, plan.folder, runs, plan.reading, couplings, plan.sessions(runs)
        )
        title = f"{name}, coupling with seeds"
        steps.append(voxel_step(plan, one.runs, step, title, action, needs=group.names(name)))
    return steps if couplings.asked else []


STEPS = Steps(group=_steps)
