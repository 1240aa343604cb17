"""The steps that define the regions, extract their series and test them."""

from pathlib import Path

from ....pipeline.bids.layout import Participant
from ....pipeline.inference.settings import GroupSettings
from ....rois.responses import cell_names
from ....rois.settings import split_hemispheres
from ...stages.step import Step, call
from ..behaviour.steps import fit_steps
from ..coupling.asked import couplings_of
from ..first_level import contrast_maps
from ..first_level.steps import map_step, voxel_step
from ..first_level.task_models import condition_model, fitted_model, regressor_contrasts
from ..group.questions import questions, table_files
from ..group_plan import GroupPlan, Steps
from ..step_names import CELLS_STEP, TESTS_STEP
from . import cell_responses, extraction, functional, testing
from .effects import RegionModels
from .localizers import localizer_maps


def extraction_steps(group: GroupPlan) -> tuple[str, ...]:
    """The names of the steps that write each participant's region series and model fits."""
    return group.names(*group.cohort.runs)


def regressor_map_steps(group: GroupPlan) -> tuple[str, ...]:
    """The names of the steps that write each participant's maps of a model's regressors."""
    return tuple(f"{name}/contrasts" for name in extraction_steps(group))


def region_models(group: GroupPlan) -> RegionModels:
    analysis = group.analysis
    models = condition_model(analysis), regressor_contrasts(analysis)
    return RegionModels(group.plan.reading, *models, analysis.conjunctions, couplings_of(analysis))


def _steps(group: GroupPlan) -> list[Step]:
    analysis, steps = group.analysis, []
    own_task = (region for region in analysis.regions.values() if not region.localizer)
    if within := sorted({region.within for region in own_task if region.within}):
        model, reading = fitted_model(analysis, within), group.plan.reading
        # Only what it uses, or a new group test would have every run read again.
        used = GroupSettings(**analysis.group.model_dump(include={"model", "min_coverage"}))
        action = call(functional.of_others, group.cohort, reading, model, within, used)
        steps.append(group.step("others", "Functional regions", action, uses=group.run_fits))
    # One reading of a run serves the regions and the model's GLM.
    if analysis.regions or analysis.behaviour.regressors:
        others = tuple(step.name for step in steps)
        maps = localizer_maps(group.plan.main_folder, analysis.regions, list(group.cohort.runs))
        steps += [
            _extraction(group, one, others, maps[one.participant_id]) for one in group.participants
        ]
    if analysis.behaviour.regressors:
        by_name = {step.name: step for step in steps}
        steps += [_maps(group, name, by_name[group.names(name)[0]]) for name in group.cohort.runs]
    if analysis.regions:
        asked = questions(analysis.group, group.table)
        action = call(testing.tests, group.cohort, region_models(group), asked)
        inputs = (*group.events, *table_files(asked))
        uses = (*extraction_steps(group), *fit_steps(group))
        steps.append(group.step(TESTS_STEP, "Region tests", action, inputs, uses=uses))
        if cell_names(model := condition_model(analysis)):
            action = call(cell_responses.write, group.cohort, group.plan.reading, model, asked)
            title, uses = "Cell means and time courses", extraction_steps(group)
            steps.append(group.step(CELLS_STEP, title, action, inputs, uses=uses))
    return steps


def _extraction(
    group: GroupPlan, participant: Participant, others: tuple[str, ...], localizers: dict[str, Path]
) -> Step:
    plan, analysis, name = group.plan, group.analysis, participant.participant_id
    # With parcels named here, an edit to their table redoes the step.
    regions = {
        k: one.of_participant(name) for k, one in split_hemispheres(analysis.regions).items()
    }
    masks = {region.mask: None for region in regions.values()}
    fluids = {run.preprocessed.csf: None for run in participant.runs if run.preprocessed}
    action = call(
        extraction.regions_and_regressors,
        plan.folder,
        group.cohort.runs[name],
        plan.reading,
        fitted_model(analysis),
        regions,
        localizers,
    )
    return voxel_step(
        plan,
        participant.runs,
        group.names(name)[0],
        f"{name}, regions and model GLM",
        action,
        list(filter(None, [*masks, *fluids, *localizers.values()])),
        needs=(plan.glm_step(name), *others),
        uses=fit_steps(group),
    )


def _maps(group: GroupPlan, name: str, fits: Step) -> Step:
    plan, analysis = group.plan, group.analysis
    action = call(
        contrast_maps.of_regressors,
        plan.folder,
        group.cohort.runs[name],
        plan.reading,
        fitted_model(analysis),
        regressor_contrasts(analysis),
        group.plan.sessions(group.cohort.runs[name]),
    )
    title = f"{name}, maps of the regressors"
    return map_step(fits, f"{fits.name}/contrasts", title, action, fit_steps(group))


STEPS = Steps(group=_steps)
