"""From a run's images to a subject's maps, and their files."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from ..arrays import Array
from ..bids.trials import Trials
from ..errors import InputError
from ..imaging.images import SpaceCode, Volume, write_frames
from ..imaging.series import MaskedSeries, read_series, smooth
from ..notes import store_notes
from ..outputs import write_json
from ..tables import write_table
from .design.matrix import Design
from .design.shared import SharedTerms
from .estimates import Effects, Estimate, RunFit, subject_effects
from .fit import summarise_run
from .model import Scan, TaskModel
from .single_trials import single_trial_responses
from .speed import SpeedSlope
from .statmap import StatMap, map_path, map_stem, write_map


@dataclass(frozen=True)
class EffectMaps:
    """The effects of a run or a subject, over the voxels of `mask`. `fits` have runs' names."""

    fits: tuple[tuple[str, RunFit], ...]
    mask: Array
    affine: Array
    threads: int = 1

    @cached_property
    def effects(self) -> Effects:
        return subject_effects(self.fits, self.threads)

    def stat_map(self, name: str, unadjusted: bool = False) -> StatMap:
        """One test as volumes; if `unadjusted`, without the adjustment for response time."""
        effects = self.effects
        adjusted = name in effects.unadjusted and not unadjusted
        estimate = (effects.estimates | (effects.unadjusted if unadjusted else {}))[name]
        z = self._volume(estimate.z)
        if estimate.is_f:
            f = (estimate.effect**2).mean(axis=0) / estimate.variance
            rows = tuple(map(self._row_map, estimate.rows))
            return StatMap(self._volume(f), None, z, self.affine, True, adjusted, rows=rows)
        return replace(self._row_map(estimate), z=z, adjusted=adjusted)

    def _row_map(self, row: Estimate) -> StatMap:
        if slope := row.slope:
            slope = SpeedSlope(slope.speed, np.array([self._volume(one) for one in slope.values]))
        effect, variance = self._volume(row.effect), self._volume(row.variance)
        return StatMap(effect, variance, None, self.affine, slope=slope)

    def _volume(self, values: Array) -> Array:
        volume = np.full(self.mask.shape, np.nan, np.float32)
        volume[self.mask] = values
        return volume


def fit_image(
    bold: Path,
    mask: Path | Volume,
    trials: Trials,
    scan: Scan,
    model: TaskModel,
    confounds: pd.DataFrame | None = None,
    threads: int = 1,
) -> tuple[EffectMaps, Design]:
    """Read, smooth and fit a run, holding one copy of it in memory."""
    series = read_series(bold, mask, model.settings.smoothing, threads)
    return fit_smoothed(series, trials, scan, model, confounds, threads)


def fit_series(
    series: MaskedSeries,
    trials: Trials,
    scan: Scan,
    model: TaskModel,
    confounds: pd.DataFrame | None = None,
    threads: int = 1,
) -> tuple[EffectMaps, Design]:
    """Smooth and fit a run."""
    smoothed = smooth(series, model.settings.smoothing, threads)
    return fit_smoothed(smoothed, trials, scan, model, confounds, threads)


def fit_smoothed(
    series: MaskedSeries,
    trials: Trials,
    scan: Scan,
    model: TaskModel,
    confounds: pd.DataFrame | None = None,
    threads: int = 1,
) -> tuple[EffectMaps, Design]:
    """Fit a run that has had the model's smoothing."""
    fit = summarise_run(series.data, trials, scan, model, confounds, threads=threads)
    return EffectMaps((("", fit),), series.mask, series.affine, threads), fit.default.design


def combine_maps(runs: Mapping[str, EffectMaps]) -> EffectMaps:
    """One model of a subject's runs, given by name. Each voxel has the runs that cover it."""
    (first_name, first), *_ = runs.items()
    for name, run in runs.items():
        if run.mask.shape != first.mask.shape or not np.allclose(run.affine, first.affine, 0, 0.01):
            raise InputError(
                f"{name} and {first_name} are on different grids.",
                "Preprocess a subject's runs to one space and resolution.",
            )
    mask = np.any([run.mask for run in runs.values()], axis=0)
    fits = [
        (name, fit.widened(run.mask[mask])) for name, run in runs.items() for _, fit in run.fits
    ]
    return EffectMaps(tuple(fits), mask, first.affine, first.threads)


def write_maps(maps: EffectMaps, folder: Path, prefix: str) -> None:
    """Write each test's maps, and a sidecar beside its z map."""
    effects = maps.effects
    duration = SharedTerms([fit.default.design.terms for _, fit in maps.fits]).duration
    for estimates, desc in ((effects.estimates, None), (effects.unadjusted, "unadjusted")):
        for name, estimate in estimates.items():
            stem, found = map_stem(prefix, name, desc), maps.stat_map(name, desc is not None)
            dof = estimate.dof[np.isfinite(estimate.variance)]
            entries = {
                "Contrast": name,
                "EffectUnits": "percent signal change",
                "ReferenceDuration": duration,
                "Runs": effects.runs[name],
                "DegreesOfFreedom": float(np.median(dof)) if len(dof) else None,
                **store_notes(effects.notes),
            }
            write_map(folder, stem, found, entries)


def write_design(path: Path, design: Design) -> None:
    """Write the matrix, and a sidecar with its timing and the tests that this run alone gives."""
    write_table(path, design.table().round(8))
    weights = {
        name: [
            {c: w for c, w in zip(design.columns, row.tolist(), strict=True) if w} for row in rows
        ]
        for name, rows in design.tests.items()
    }
    sidecar = {
        "RepetitionTime": design.scan.repetition_time,
        "StartTime": design.scan.start_time,
        "Weights": weights,
        "Omitted": design.omitted,
        **store_notes(design.notes),
    }
    write_json(path.with_suffix(".json"), sidecar)


def write_single_trials(
    series: MaskedSeries,
    trials: Trials,
    scan: Scan,
    model: TaskModel,
    confounds: pd.DataFrame | None,
    folder: Path,
    prefix: str,
    space: SpaceCode = "mni",
) -> None:
    """Write one volume for each trial, as `series` is smoothed, and the table of those trials."""
    responses = single_trial_responses(series.data, trials, scan, model, confounds)
    estimated = np.flatnonzero(np.isfinite(responses).any(axis=1))
    stem = f"{prefix}_desc-singleTrials"
    if len(estimated):
        write_frames(
            map_path(folder, stem, "effect"),
            lambda index: series.volume(np.nan_to_num(responses[estimated[index]])).data,
            len(estimated),
            series.affine,
            repetition_time=1,
            space=space,
        )
    write_table(map_path(folder, stem, "effect", ".tsv"), trials.table.iloc[estimated])
