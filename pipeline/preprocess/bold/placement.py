"""Where a run lies in the T1w's world, with its distortion allowed for."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Array
from ...errors import AnalysisError
from ...images import Volume
from ...interpolation import inside, sample_linear
from .acquisition import SKIP_FIELDMAPS
from .coregistration import (
    DOUBTFUL_BELOW,
    FAILED_BELOW,
    Coregistration,
    Target,
    coregister,
    refine,
)
from .field import Distortion, Field

_CLEARLY_BETTER, _FAR_BETTER = 0.02, 0.15
_SPACING_FACTORS = (1.1, 1.25)
_NO_WRONG_HEADER_REACHES = 0.7


@dataclass(frozen=True)
class Placement:
    fit: Coregistration
    distortion: Distortion | None = None
    notes: tuple[str, ...] = ()


def place_run(
    reference: Volume, target: Target, field: Field | None = None, shift: Array | None = None
) -> Placement:
    """Register a run's mean image, or raise AnalysisError. `shift` is its mm for 1 Hz."""
    placement = Placement(coregister(reference, target))
    if field is not None and shift is not None:
        placement = _undistort(reference, target, placement.fit, field, shift)
    score = placement.fit.score
    if score < _NO_WRONG_HEADER_REACHES:
        reflection = Volume(reference.data[::-1], reference.affine)
        mirrored = coregister(reflection, target, search=score < FAILED_BELOW).score
        if mirrored > max(score + _FAR_BETTER, FAILED_BELOW):
            raise AnalysisError(
                f"The run fits the T1w better with left and right exchanged (score {mirrored:.2f}) "
                f"than as its header has it ({score:.2f}).",
                "One of the two headers is mirrored: convert both again from the DICOM files.",
            )
    if score < FAILED_BELOW:
        raise AnalysisError(
            f"The run could not be registered to the T1w from any start (score {score:.2f}, "
            f"where {FAILED_BELOW} is needed).",
            "Check that both show the same head, and that their headers orient it rightly.",
        )
    notes = list(placement.notes)
    if score < _NO_WRONG_HEADER_REACHES:
        notes += _check_spacing(reference, target, placement.fit)
    if score < DOUBTFUL_BELOW:
        notes.append(f"The registration to the T1w scores only {score:.2f}: look at its overlay.")
    return replace(placement, notes=tuple(notes))


def _check_spacing(reference: Volume, target: Target, fit: Coregistration) -> list[str]:
    """Converters can leave the gap between slices out of a header, which squashes the brain."""
    middle, trials = (np.array(reference.data.shape) - 1) / 2, []
    # A slab is sliced across its thin axis. Along the others, distortion passes for a stretch.
    extents = reference.voxel_sizes * reference.data.shape
    axes = np.flatnonzero(extents < 3 * extents.min()).tolist()
    for axis, factor in itertools.product(axes, _SPACING_FACTORS):
        stretch = np.eye(4)
        stretch[axis, [axis, 3]] = factor, (1 - factor) * middle[axis]
        stretched = Volume(reference.data, reference.affine @ stretch)
        trials.append((coregister(stretched, target, [fit.matrix], False).score, axis, factor))
    score, axis, factor = max(trials)
    if score < fit.score + 2 * _CLEARLY_BETTER:
        return []
    cause = (
        f"The run fits the T1w better when stretched by {factor - 1:.0%} along {'xyz'[axis]} "
        f"(score {score:.2f}) than as its header has it ({fit.score:.2f})."
    )
    remedy = "Check that the header's voxel size includes the gap between slices."
    if score > fit.score + _FAR_BETTER:
        raise AnalysisError(cause, remedy)
    return [f"{cause} {remedy}"]


def _undistort(
    reference: Volume, target: Target, plain: Coregistration, field: Field, shift: Array
) -> Placement:
    notes, points = [], target.points
    anchor = coregister(field.head, target, [plain.matrix])
    if anchor.score < FAILED_BELOW:
        anchor = plain
        notes.append("The field map could not be registered; it is placed by its header.")
    affine = np.linalg.inv(anchor.matrix) @ field.hertz.affine
    in_run = points[
        inside(reference.data.shape, points, np.linalg.inv(reference.affine) @ plain.matrix)
    ]
    measured = inside(field.hertz.data.shape, in_run, np.linalg.inv(affine))
    if measured.sum() <= 0.5 * len(in_run):
        raise AnalysisError(
            "The field map covers less than half of the brain in the run.",
            f"Check that it belongs to this run, {SKIP_FIELDMAPS}",
        )
    if measured.mean() < 0.9:
        notes.append(
            f"The field map covers {measured.mean():.0%} of the run; its edge is repeated."
        )
    # A uniform field only moves the image, and the registration has found that already.
    typical = np.median(sample_linear(field.hertz.data, in_run, np.linalg.inv(affine)))
    distortion = Distortion(Volume(field.hertz.data - typical, affine), shift)
    fit = refine(reference, target, plain.matrix, distortion)
    if fit.score < plain.score - _CLEARLY_BETTER:
        opposite = refine(
            reference, target, plain.matrix, replace(distortion, shift_per_hertz=-shift)
        )
        scores = (
            f"{fit.score:.2f} with it, {plain.score:.2f} without, {opposite.score:.2f} reversed"
        )
        if opposite.score > plain.score + _CLEARLY_BETTER or fit.score < 0.75 * plain.score:
            raise AnalysisError(
                f"Distortion correction makes the run fit the T1w worse (scores: {scores}).",
                "Check the sign of PhaseEncodingDirection, the readout time and the field map's "
                f"units, {SKIP_FIELDMAPS}",
            )
        notes.append(f"Distortion correction lowers the fit to the T1w (scores: {scores}).")
    return Placement(fit, distortion, tuple(notes))
