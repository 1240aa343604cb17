"""The action that fits the conditions' GLM to one participant's runs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
import pandas as pd

from ....pipeline import output_names
from ....pipeline.arrays import Array
from ....pipeline.bids.layout import LeftOut, Run
from ....pipeline.bids.participant_settings import ParticipantSettings
from ....pipeline.errors import AnalysisError, BoldtraceError
from ....pipeline.glm.design.matrix import Design
from ....pipeline.glm.design.nuisance import damaged_volumes, mean_displacement, nuisance_columns
from ....pipeline.glm.maps import (
    EffectMaps,
    fit_smoothed,
    write_single_trials,
)
from ....pipeline.glm.model import TaskModel
from ....pipeline.glm.signal_quality import residual_tsnr, sample_voxels
from ....pipeline.glm.stored_fits import write_fit
from ....pipeline.imaging.series import MaskedSeries, read_series, smooth_in_place
from ....pipeline.outputs import write_json
from ....pipeline.tables import write_table
from ....rois.cleaning import removed_space
from ...destination.output_folder import OutputFolder
from ...stages.step import Context
from ..cohort import Reading, RunData
from ..left_out import judge_motion, reason_of


def conditions(
    context: Context,
    folder: OutputFolder,
    runs: Sequence[Run],
    reading: Reading,
    model: TaskModel,
    rules: ParticipantSettings,
    preprocessing: Mapping[str, str],
) -> list[LeftOut]:
    """Fit the runs that can be, and store the fits. `preprocessing` names each run's step."""
    left_out, measures = [], {}
    for run in runs:
        if cause := context.causes.get(preprocessing[run.name]):
            is_imported = run.preprocessed and run.preprocessed.screening
            opening = "It cannot be read" if is_imported else "Its preprocessing failed"
            reason = f"{opening}. {cause}"
            left_out.append(LeftOut(run.participant_id, run.name, "preprocessing", reason))
            continue
        with costing(run, left_out, "Its GLM failed."):
            one = reading.data(run)
            if verdict := judge_motion(run, one.confounds, rules, model.settings):
                left_out.append(verdict)
                continue
            if reading.events.rest:
                measures[run.name] = _measure_rest(folder, one, model)
            else:
                measures[run.name] = _fit_conditions(folder, one, model, context.threads)
    if measures:
        write_json(folder.subject_file(runs[0].participant_id, output_names.MEASURES), measures)
    return left_out


@contextmanager
def costing(run: Run, left_out: list[LeftOut], opening: str) -> Iterator[None]:
    """A fault within costs this run, and not the participant."""
    try:
        yield
    except BoldtraceError as error:
        reason = f"{opening} {reason_of(error)}"
        left_out.append(LeftOut(run.participant_id, run.name, "model", reason))


def _fit_conditions(
    folder: OutputFolder, one: RunData, model: TaskModel, threads: int
) -> dict[str, float]:
    """Store the run's fit, and return measures of its quality."""
    series = read_voxels(one)
    sample = sample_voxels(series.data)
    fit, design = fit_voxels(one, series, model, threads)
    measures = _measures(one, sample, design.span.basis, design.censored)
    if model.settings.single_trials:
        place = folder.root / one.run.folder, f"{one.run.name}_space-{folder.space}"
        write_single_trials(series, one.trials, one.scan, model, one.confounds, *place)
    write_fit(folder.run_file(one.run, output_names.FIT), fit)
    return measures


def _measure_rest(folder: OutputFolder, one: RunData, model: TaskModel) -> dict[str, float]:
    """Without events there is nothing to fit, and the design has only nuisance regressors."""
    nuisance = nuisance_columns(one.scan, model.settings, one.confounds)
    design, sample = pd.DataFrame(nuisance.columns), sample_voxels(read_voxels(one).data)
    measures = _measures(one, sample, removed_space(design.to_numpy()), nuisance.censored)
    write_table(folder.run_file(one.run, output_names.DESIGN), design)
    return measures


def _measures(one: RunData, sample: Array, basis: Array, censored: Array) -> dict[str, float]:
    if not (tsnr := residual_tsnr(sample, basis, censored)):
        cause = "The run is blank: no voxel in its mask changes over time."
        raise AnalysisError(cause, "Preprocess it again, or leave it out.", one.files.bold)
    return {
        "mean_fd": mean_displacement(one.confounds),
        "censored_fraction": censored.mean(),
        "damaged_volumes": int(damaged_volumes(one.confounds).sum()),
        "residual_tsnr": tsnr,
    }


def read_voxels(one: RunData) -> MaskedSeries:
    damaged = np.flatnonzero(damaged_volumes(one.confounds)).tolist()
    return read_series(one.files.bold, one.files.mask, damaged=damaged)


def fit_voxels(
    one: RunData, series: MaskedSeries, model: TaskModel, threads: int
) -> tuple[EffectMaps, Design]:
    """Smooth the series in place, and fit it."""
    smooth_in_place(series, model.settings.smoothing, threads)
    return fit_smoothed(series, one.trials, one.scan, model, one.confounds, threads)
