"""The actions that make a participant's maps from the stored fits of their runs."""

from collections.abc import Sequence
from dataclasses import replace

from ....pipeline import output_names
from ....pipeline.bids.layout import LeftOut, Run
from ....pipeline.glm.checks import check_design
from ....pipeline.glm.fit import run_designs
from ....pipeline.glm.maps import EffectMaps, combine_maps, write_design, write_maps
from ....pipeline.glm.model import TaskModel
from ....pipeline.glm.stored_fits import read_fit
from ....pipeline.notes import store_notes
from ....pipeline.outputs import write_json
from ....pipeline.tables import write_table
from ...destination.output_folder import OutputFolder
from ...stages.step import Context
from ..behaviour.stored_regressors import current_catalogue, with_regressors
from ..cohort import Reading, RunData
from .task_models import Contrasts, regressor_model


def of_conditions(
    context: Context,
    folder: OutputFolder,
    runs: Sequence[Run],
    reading: Reading,
    model: TaskModel,
    sessions: Sequence[str],
) -> Sequence[LeftOut]:
    """Write the maps of the conditions' GLM, with its checks and notes."""
    if not reading.events.rest and (runs := _fitted(context, runs)):
        fits = [stored_fit(folder, reading.data(run), model, context.threads) for run in runs]
        combined = _write(folder, runs, fits, sessions, output_names.DESIGN)
        participant_id = runs[0].participant_id
        checks = check_design(*(fit.default.design for _, fit in combined.fits))
        write_table(folder.subject_file(participant_id, output_names.ESTIMABILITY), checks)
        content = store_notes(combined.effects.notes)
        write_json(folder.subject_file(participant_id, output_names.NOTES), content)
    return context.left_out


def of_regressors(
    context: Context,
    folder: OutputFolder,
    runs: Sequence[Run],
    reading: Reading,
    model: TaskModel,
    contrasts: Contrasts,
    sessions: Sequence[str],
) -> Sequence[LeftOut]:
    """Write the maps of the GLM of a model's regressors."""
    catalogue, fitted = current_catalogue(context, folder), _fitted(context, runs)
    model, fits = regressor_model(model, catalogue.tested, catalogue.durations, contrasts), []
    for run in fitted if catalogue.tested else ():
        one = reading.data(run)
        one = replace(one, trials=with_regressors(folder, run, one.trials))
        fits.append(stored_fit(folder, one, model, context.threads, output_names.MODEL_FIT))
    if fits:
        _write(folder, fitted, fits, sessions, output_names.MODEL_DESIGN)
    return [one for one in context.left_out if one.participant_id == runs[0].participant_id]


def stored_fit(
    folder: OutputFolder, one: RunData, model: TaskModel, threads: int, name: str = output_names.FIT
) -> EffectMaps:
    """The run's fit, with the tests of `model`."""
    designs = run_designs(one.trials, one.scan, model, one.confounds)
    return read_fit(folder.run_file(one.run, name), designs, threads)


def _fitted(context: Context, runs: Sequence[Run]) -> list[Run]:
    lost = {one.run for one in context.left_out}
    return [run for run in runs if run.name not in lost]


def _write(
    folder: OutputFolder,
    runs: Sequence[Run],
    fits: Sequence[EffectMaps],
    sessions: Sequence[str],
    design_name: str,
) -> EffectMaps:
    """Write the runs' designs, and the maps of all runs and of each of the `sessions`."""
    pairs, participant_id = list(zip(runs, fits, strict=True)), runs[0].participant_id
    for run, fit in pairs:
        write_design(folder.run_file(run, design_name), fit.fits[0][1].default.design)
    for session in sessions:
        if own := {run.name: fit for run, fit in pairs if run.session == session}:
            write_maps(combine_maps(own), *folder.subject_maps(participant_id, session))
    combined = combine_maps({run.name: fit for run, fit in pairs})
    write_maps(combined, *folder.subject_maps(participant_id))
    return combined
