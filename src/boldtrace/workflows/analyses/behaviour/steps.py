"""The fit to all participants' behaviour."""

from pathlib import Path

from ....pipeline.bids.acquisition_times import time_files
from ....rois.settings import split_hemispheres
from ...inputs.run_columns import files_used
from ...stages.step import Step, call
from ..group_plan import GroupPlan, Steps
from ..step_names import FIT_STEP
from . import fitting
from .rivals import uses_behaviour


def fit_steps(group: GroupPlan) -> tuple[str, ...]:
    """The name of the fit's step, if the study has one."""
    return group.names(FIT_STEP) if uses_behaviour(group.analysis.behaviour) else ()


def _steps(group: GroupPlan) -> list[Step]:
    if not fit_steps(group):
        return []
    analysis = group.analysis.only("seed", "events", "conditions", "behaviour", "glm")
    regions = list(split_hemispheres(group.analysis.regions))
    action = call(fitting.fit, group.cohort, analysis, regions, group.table)
    own_model = map(Path, filter(None, [analysis.behaviour.model_file]))
    times = time_files(group.table.parent, group.cohort.all_runs)
    inputs = (*group.events, *times, *own_model, *files_used(group.table, analysis.behaviour))
    return [group.step(FIT_STEP, "Behavioural fit", action, inputs, uses=group.run_fits)]


STEPS = Steps(group=_steps)
