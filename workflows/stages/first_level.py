"""The actions that fit one participant's runs."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import pandas as pd

from ...pipeline.bids.layout import Run
from ...pipeline.errors import InputError, blaming
from ...pipeline.glm.checks import check_design
from ...pipeline.glm.design import Design
from ...pipeline.glm.maps import (
    EffectMaps,
    combine_maps,
    fit_smoothed,
    write_design,
    write_maps,
    write_single_trials,
)
from ...pipeline.glm.model import TaskModel
from ...pipeline.glm.statmap import map_path, map_stem
from ...pipeline.headers import read_header
from ...pipeline.images import read_volume
from ...pipeline.outputs import write_json
from ...pipeline.series import MaskedSeries, read_series, smooth_in_place
from ...pipeline.tables import write_table
from ...rois.regions import define_regions
from ...rois.series import extract_series
from ...rois.settings import RegionSettings
from .. import region_files
from ..output_folder import OutputFolder
from ..stored_regressors import read_catalogue, with_regressors
from ..task_models import regressor_model
from .cohort import Reading, RunData
from .step import Context


def conditions(
    context: Context,
    folder: OutputFolder,
    runs: Sequence[Run],
    reading: Reading,
    model: TaskModel,
    sessions: Sequence[str],
) -> None:
    data = [reading.data(run) for run in runs]

    def smoothed(one: RunData) -> MaskedSeries:
        files = one.files
        return read_series(files.bold, files.mask, model.settings.smoothing, context.threads)

    notes, checks = _fit(context, folder, data, smoothed, model, sessions, "design.tsv")
    participant_id = runs[0].participant_id
    write_table(folder.subject_file(participant_id, "estimability.tsv"), checks)
    write_json(folder.subject_file(participant_id, "notes.json"), {"Notes": notes})
    for one in data if model.settings.single_trials else ():
        place = folder.root / one.run.folder, f"{one.run.name}_space-{folder.space}"
        write_single_trials(smoothed(one), one.trials, one.scan, model, one.confounds, *place)


def regions_and_regressors(
    context: Context,
    folder: OutputFolder,
    runs: Sequence[Run],
    reading: Reading,
    model: TaskModel,
    sessions: Sequence[str],
    regions: dict[str, RegionSettings],
) -> None:
    """What depends on the other participants: functional regions, and the pooled fit."""
    data = [reading.data(run) for run in runs]

    def smoothed(one: RunData) -> MaskedSeries:
        """One reading serves both: the regions come first, and then it is smoothed in place."""
        series = read_series(one.files.bold, one.files.mask)
        if regions:
            _extract(folder, one, series, regions)
        smooth_in_place(series, model.settings.smoothing, context.threads)
        return series

    if (catalogue := read_catalogue(folder)).tested:
        data = [replace(one, trials=with_regressors(folder, one.run, one.trials)) for one in data]
        second = regressor_model(model, catalogue.tested, catalogue.durations)
        _fit(context, folder, data, smoothed, second, sessions, "desc-model_design.tsv")
    elif regions:
        for one in data:
            _extract(folder, one, read_series(one.files.bold, one.files.mask), regions)


def _fit(
    context: Context,
    folder: OutputFolder,
    data: Sequence[RunData],
    smoothed: Callable[[RunData], MaskedSeries],
    model: TaskModel,
    sessions: Sequence[str],
    design_name: str,
) -> tuple[tuple[str, ...], pd.DataFrame]:
    """Write the designs and the subject's maps; return the notes and the designs' checks."""
    maps, checks = {}, []
    for one in data:
        maps[one.run.name], design = _fit_run(one, smoothed, model, context.threads)
        write_design(folder.run_file(one.run, design_name), design)
        checks.append(check_design(design).assign(run=one.run.name))
    participant_id, combined = data[0].run.participant_id, combine_maps(maps)
    write_maps(combined, *folder.subject_maps(participant_id))
    for session in sessions:
        if own := {one.run.name: maps[one.run.name] for one in data if one.run.session == session}:
            write_maps(combine_maps(own), *folder.subject_maps(participant_id, session))
    return combined.effects.notes, pd.concat(checks, ignore_index=True)


def _fit_run(
    one: RunData, smoothed: Callable[[RunData], MaskedSeries], model: TaskModel, threads: int
) -> tuple[EffectMaps, Design]:
    files = one.files
    if (volumes := read_header(files.bold).volumes) != len(one.confounds):
        cause = f"It has {len(one.confounds)} rows, and the run {volumes} volumes."
        raise InputError(cause, "Use the table that was made with the run.", files.confounds)
    with blaming(one.run.name):
        return fit_smoothed(smoothed(one), one.trials, one.scan, model, one.confounds, threads)


def _extract(
    folder: OutputFolder, one: RunData, series: MaskedSeries, regions: dict[str, RegionSettings]
) -> None:
    place, prefix = folder.subject_maps(one.run.participant_id)
    within = {region.within for region in regions.values() if region.within}
    files = {name: map_path(place, map_stem(prefix, name, "others"), "z") for name in within}
    z_maps = {name: read_volume(file).data for name, file in files.items() if file.exists()}
    defined = define_regions(regions, series.mask.shape, series.affine, folder.space, z_maps)
    extracted = extract_series(series, defined)
    write_table(folder.run_file(one.run, region_files.SERIES), extracted.table)
    write_table(folder.run_file(one.run, region_files.COVERAGE), extracted.coverage)
    timing = {"RepetitionTime": one.scan.repetition_time, "StartTime": one.scan.start_time}
    sidecar = timing | {"Notes": extracted.notes}
    write_json(folder.run_file(one.run, region_files.SIDECAR), sidecar)
