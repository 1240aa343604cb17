"""Preprocessing one run."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from nibabel.affines import from_matvec, voxel_sizes

from ...arrays import Array
from ...bids.layout import Run
from ...compute.threads import parallel_map
from ...damage.bridging import bridge
from ...damage.detection import damage_note
from ...damage.gain import gain_note
from ...damage.rolls import roll_note
from ...errors import blaming
from ...imaging.geometry import grid_points, mask_points, move
from ...imaging.headers import Header
from ...imaging.images import Volume, canonical
from ...imaging.interpolation import resample, sample_linear, sample_spline, spline_coefficients
from ...imaging.series import MaskedSeries
from ...notes import Note
from ...space.template import brain_mask, output_grid
from ..anatomy.result import Anatomy
from ..settings import PreprocessSettings
from ..sharing import both
from .checks import FEWEST_VOLUMES, RunPlan, plan_run
from .confounds import Confounds, compute_confounds
from .coregistration.placement import RunPlacement, place_run
from .coregistration.target import Target
from .motion import Motion, estimate_motion
from .quality import RunQuality, carpet
from .raw import (
    RawRun,
    count_unsteady,
    foreground,
    read_run,
    require_most_volumes,
    require_signal,
)
from .resampling import AlignedRun
from .signals import DARKEST, RunSignals, measure_signals, tissue_maps
from .slices import shift_in_time


@dataclass(frozen=True)
class OutputVoxels:
    """The voxels of a grid that have signal, their `points` in the T1w's world, and their mean."""

    points: Array
    mask: Array
    mean: Volume


@dataclass(frozen=True)
class PreprocessedRun:
    """A run with every correction estimated. Volume n stands for `start_time` + n TR seconds.

    `mean` and `mask` lie on the template's grid, and `points` are the mask's voxels in the T1w's
    world. Volumes are resampled on demand, so a long run is never held twice. `in_t1w` has the
    same for the participant's own grid, if that was asked for.
    """

    name: str
    aligned: AlignedRun
    points: Array
    mask: Array
    mean: Volume
    repetition_time: float
    start_time: float
    slice_timing_corrected: bool
    distortion_method: str | None
    unsteady: int
    confounds: Confounds
    quality: RunQuality
    in_t1w: OutputVoxels | None = None

    @property
    def damaged(self) -> tuple[int, ...]:
        return self.aligned.motion.damaged

    @property
    def notes(self) -> tuple[Note, ...]:
        return self.quality.notes

    def series(self, threads: int = 1) -> MaskedSeries:
        """The whole run in the template's space."""
        sample = self.aligned.sampler(self.points)
        data = np.empty((len(self.aligned.raw.data), len(self.points)), np.float32)
        parallel_map(lambda index: np.copyto(data[index], sample(index)), range(len(data)), threads)
        return MaskedSeries(data, self.mask, self.mean.affine)


def preprocess_run(
    run: Run, anatomy: Anatomy, settings: PreprocessSettings, threads: int = 1
) -> PreprocessedRun:
    """Estimate slice timing, motion, distortion, registration and confounds for a raw run.

    Raises InputError for a faulty file, and AnalysisError if a step has no trustworthy result.
    """
    plan = plan_run(run, settings)
    header, timing = plan.header, plan.timing
    with blaming(header.path):
        # Reading is bound by one thread's decompression, which leaves room for the anatomy.
        (raw, unsteady, motion), (target, tissues, template, points) = both(
            lambda: _read_and_align(header, settings.dummy_scans, threads),
            lambda: _sample_anatomy(
                anatomy, voxel_sizes(header.affine).mean(), settings.resolution
            ),
            threads,
        )
        count, reference = len(raw.data), _mean_image(raw, motion, unsteady, threads)
        placement = _place(reference, target, plan, settings.trusts_header(run.name))
        if timing.times is not None:
            shifts = np.broadcast_to(timing.start_time - timing.times, header.shape)
            shifts = canonical(Volume(shifts / run.repetition_time, header.affine)).data
            shift_in_time(raw.data[unsteady:], shifts, threads)
        aligned = AlignedRun(raw, motion, placement.fit.matrix, placement.distortion)
        signals = measure_signals(aligned, tissues, unsteady, threads)
    confounds, voxels = both(
        lambda: compute_confounds(
            motion.parameters, signals, unsteady, motion.damaged, run.repetition_time, settings
        ),
        lambda: _with_signal(aligned, signals, template, points, threads),
        threads,
    )
    in_t1w = None
    if settings.t1w_space:
        own = _own_brain(anatomy, settings.resolution)
        in_t1w = _with_signal(aligned, signals, own, mask_points(own.data, own.affine), threads)
    notes = [*plan.notes, *raw.notes, *placement.notes, *confounds.notes]
    if unsteady:
        notes.append(
            Note.info(
                "volumes_unsteady",
                f"The first {unsteady} of {count} volumes are marked as not in steady state.",
                count=unsteady,
                volumes=count,
            )
        )
    notes += _damage_notes(motion, count)
    measures = {
        "volumes": count,
        "repetition_time": run.repetition_time,
        "non_steady_state_volumes": unsteady,
        "damaged_volumes": len(motion.damaged),
        "coregistration_score": placement.fit.score,
        "coverage": len(voxels.points) / len(points),
    }
    quality = _assess(signals, confounds, unsteady, measures, tuple(notes))
    return PreprocessedRun(
        name=run.name,
        aligned=aligned,
        points=voxels.points,
        mask=voxels.mask,
        mean=voxels.mean,
        repetition_time=run.repetition_time,
        start_time=timing.start_time,
        slice_timing_corrected=timing.times is not None,
        distortion_method=placement.distortion_method,
        unsteady=unsteady,
        confounds=confounds,
        quality=replace(quality, doubts=placement.doubts),
        in_t1w=in_t1w,
    )


def _read_and_align(
    header: Header, unsteady: int | None, threads: int
) -> tuple[RawRun, int, Motion]:
    """The run at one gain and with damage bridged, its unsteady volumes' number, and its motion."""
    raw = read_run(header, threads)
    count = len(raw.data)
    if not (blank := np.array([not frame.any() for frame in raw.data])).all():
        require_most_volumes(blank)
    typical = np.median(raw.data[np.linspace(0, count - 1, 7).astype(int)[1:-1]], axis=0)
    require_signal(typical, header.path)
    if unsteady is None:
        detected = count_unsteady(raw.data, foreground(Volume(typical, raw.affine)))
        unsteady = min(detected, count - FEWEST_VOLUMES)
    motion = estimate_motion(raw, unsteady, threads)
    if motion.gain is not None:
        np.divide(raw.data, motion.gain.astype(np.float32)[:, None, None, None], out=raw.data)
    # Slice timing would otherwise spread a damaged volume over the twelve around it.
    bridge(raw.data, motion.damaged)
    return raw, unsteady, motion


def _damage_notes(motion: Motion, count: int) -> Iterator[Note]:
    if others := [index for index in motion.damaged if index not in motion.rolled]:
        yield damage_note(others, count)
    if motion.rolled:
        yield roll_note(motion.rolled, count)
    if motion.gain is not None:
        yield gain_note(motion.gain, "The volumes were rescaled to one level.")


def _place(reference: Volume, target: Target, plan: RunPlan, by_header: bool) -> RunPlacement:
    if not plan.fieldmaps:
        return place_run(reference, target, by_header=by_header)
    from .distortion.fieldmaps import estimate_field  # Its solvers are slow to import.

    fields = [partial(estimate_field, fieldmap, reference) for fieldmap in plan.fieldmaps]
    return place_run(reference, target, fields, plan.shift_per_hertz, by_header)


def _sample_anatomy(
    anatomy: Anatomy, voxel_size: float, resolution: float
) -> tuple[Target, Volume, Volume, Array]:
    """What to register to, the tissues in a run's voxels, and the output's mask and T1w points."""
    shape, affine = output_grid(resolution)
    brain = brain_mask(shape, affine)
    tissues = tissue_maps(Volume(anatomy.tissues, anatomy.affine), voxel_size)
    target = Target(Volume(anatomy.t1w, anatomy.affine), anatomy.mask, anatomy.tissues[2])
    return target, tissues, Volume(brain, affine), anatomy.warp.to_t1w(mask_points(brain, affine))


def _mean_image(raw: RawRun, motion: Motion, unsteady: int, threads: int) -> Volume:
    """The mean of up to 16 aligned volumes, spread over the run."""
    usable = np.setdiff1d(np.arange(unsteady, len(raw.data)), motion.damaged)
    chosen = np.unique(usable[np.linspace(0, len(usable) - 1, 16).astype(int)])
    points, to_voxels = grid_points(raw.data.shape[1:], raw.affine), np.linalg.inv(raw.affine)

    def aligned(index: int) -> Array:
        matrix = to_voxels @ motion.matrices[index]
        return sample_spline(spline_coefficients(raw.data[index]), points, matrix)

    total = np.sum(parallel_map(aligned, chosen, threads), axis=0)
    return Volume(total.reshape(raw.data.shape[1:]) / len(chosen), raw.affine)


def _own_brain(anatomy: Anatomy, resolution: float) -> Volume:
    """The brain's mask on a grid in the T1w's world, which all of a participant's runs share."""
    inside = mask_points(anatomy.mask, anatomy.affine)
    corner = np.floor(inside.min(axis=0)) - resolution
    shape = tuple(np.ceil((inside.max(axis=0) - corner) / resolution).astype(int) + 2)
    affine = from_matvec(np.eye(3) * resolution, corner)
    share = resample(Volume(anatomy.mask.astype(np.float32), anatomy.affine), shape, affine)
    return Volume(share.data > 0, affine)


def _with_signal(
    aligned: AlignedRun, signals: RunSignals, grid: Volume, points: Array, threads: int
) -> OutputVoxels:
    """`grid` is a brain's mask, and `points` are its voxels in the T1w's world."""
    brain, shape, affine = grid.data, grid.data.shape, grid.affine
    native = signals.mean
    level = sample_linear(native.data, move(np.linalg.inv(native.affine), points))
    usable = aligned.in_view(points, threads) & (
        level > DARKEST * np.median(native.data[signals.mask])
    )
    mask, mean = np.zeros(shape, bool), np.zeros(shape, np.float32)
    mask[brain], mean[brain] = usable, level * usable
    return OutputVoxels(points[usable], mask, Volume(mean, affine))


def _assess(
    signals: RunSignals,
    confounds: Confounds,
    unsteady: int,
    measures: dict[str, float],
    notes: tuple[Note, ...],
) -> RunQuality:
    mean, deviation = signals.mean.data, signals.deviation.data
    tsnr = np.divide(mean, deviation, out=np.zeros_like(mean), where=signals.mask & (deviation > 0))
    displacement = confounds.table["framewise_displacement"].to_numpy()[unsteady + 1 :]
    measures = measures | {
        "mean_fd": float(displacement.mean()),
        "max_fd": float(displacement.max()),
        "outlier_fraction": float(confounds.outliers[unsteady:].mean()),
        "median_tsnr": float(np.median(tsnr[signals.mask])),
    }
    rows, tissue = carpet(signals.brain, signals.brain_tissue, unsteady)
    return RunQuality(
        measures, notes, signals.mean, Volume(tsnr, signals.mean.affine), rows, tissue
    )
