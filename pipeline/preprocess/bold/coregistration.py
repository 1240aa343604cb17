"""Rigid registration of an image of any contrast to the T1w.

The image is predicted from the T1w by regression on piecewise-linear functions of its brightness,
inside and outside the brain. Both are compared in small patches, each less its own mean, so that
neither a coil's profile nor signal dropout pulls the fit; patches that fit badly count for less.
The movement maximises the correlation with the prediction (Evangelidis and Psarakis, 2008).
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...arrays import Array
from ...filters import downsample, gaussian
from ...geometry import bounding_box, crop, mask_points, rigid_matrix
from ...images import Volume
from ...interpolation import inside, sample_linear, spline_coefficients
from .field import Distortion
from .raw import foreground
from .rigid import draw_points, movement_slopes, solve_normal, step_length

FAILED_BELOW = 0.33
DOUBTFUL_BELOW = 0.5
_SLAB_SEARCHED_BELOW = 0.7  # a slab can score over 0.5 in the wrong place
_PATCH = 16
_MOST_ITERATIONS = 30


@dataclass(frozen=True)
class Coregistration:
    """`matrix` takes the T1w's world to the image's.

    `score` is the correlation of the image's fine detail, within the brain, with its prediction:
    near 0 when the two are a centimetre apart, even if their outlines still overlap.
    """

    matrix: Array
    score: float


@dataclass(frozen=True)
class _Scale:
    """Lengths are in mm. A depth of 0.5 is the brain's edge, and 0.85 is 4 mm within it."""

    blur: float
    patch_radius: float
    patches: int
    least_depth: float
    tolerance: float


_OUTLINE = _Scale(blur=5, patch_radius=25, patches=250, least_depth=0.5, tolerance=0.2)
_FOLDS = _Scale(blur=2.2, patch_radius=7, patches=500, least_depth=0.85, tolerance=0.1)
_DETAIL = _Scale(blur=1.2, patch_radius=5, patches=2000, least_depth=0.85, tolerance=0.01)


@dataclass(frozen=True)
class _Samples:
    """Points [n, 3] of the T1w's world, patch after patch, and its features there [k, n].

    `deep` marks the patches that lie wholly within the brain.
    """

    points: Array
    features: Array
    deep: Array


class Target:
    """A T1w image (white matter near 1) and its brain mask, sampled once for any registration."""

    def __init__(self, t1w: Volume, mask: Array) -> None:
        box = bounding_box(mask, margin=int(14 / t1w.voxel_sizes.min()))
        head = downsample(crop(t1w, box), 2)
        brain = downsample(crop(Volume(mask, t1w.affine), box), 2).data
        bright = head.data.clip(0, 1.5)
        bends = [bright, np.maximum(bright - 0.4, 0), np.maximum(bright - 0.8, 0)]
        features = Volume(np.stack([*bends, brain, brain * bright]), head.affine)
        self.centre = mask_points(brain[::2, ::2, ::2] > 0.5, head.affine * [2, 2, 2, 1]).mean(0)
        self.brain_volume = float(brain.sum() * head.voxel_sizes.prod())
        depth = Volume(gaussian(brain, 4 / head.voxel_sizes), head.affine)
        rough = downsample(features, 4)
        self.samples = {
            scale: _draw_patches(source, depth, scale)
            for scale, source in ((_OUTLINE, rough), (_FOLDS, rough), (_DETAIL, features))
        }

    @property
    def points(self) -> Array:
        """Points spread through the brain."""
        return self.samples[_DETAIL].points


def _draw_patches(features: Volume, depth: Volume, scale: _Scale) -> _Samples:
    centres = draw_points(depth.data > scale.least_depth, depth.affine, scale.patches)
    offsets = np.random.default_rng(1).uniform(-1, 1, (scale.patches, _PATCH, 3))
    points = (centres[:, None] + scale.patch_radius * offsets).reshape(-1, 3).astype(np.float32)
    blurred = gaussian(features.data, scale.blur / features.voxel_sizes)
    to_voxels = np.linalg.inv(features.affine)
    depths = sample_linear(depth.data, points, np.linalg.inv(depth.affine)).reshape(-1, _PATCH)
    rows = np.array([sample_linear(one, points, to_voxels) for one in blurred])
    return _Samples(points, rows, depths.min(axis=1) > 0.9)


def coregister(
    image: Volume, target: Target, starts: Sequence[Array] = (), search: bool = True
) -> Coregistration:
    """Register from `starts`, the headers and the centres of mass; if poor, `search` widely."""
    moving = _Moving(image, target)
    centred = np.eye(4)
    centred[:3, 3] = mask_points(moving.head, image.affine).mean(0, dtype=float) - target.centre

    def best_from(origins: Sequence[Array]) -> Coregistration:
        rough = [moving.descend(_FOLDS, moving.descend(_OUTLINE, o).matrix) for o in origins]
        return moving.descend(_DETAIL, max(rough, key=_score).matrix)

    def directly_from(origin: Array) -> Coregistration:
        return moving.descend(_DETAIL, moving.descend(_FOLDS, origin).matrix)

    best = best_from([*starts, np.eye(4), centred])
    if moving.is_slab:
        # A slab has little outline: fitting it can spoil a good start, or stop short of the end.
        best = max(best, *map(directly_from, [*starts, np.eye(4)]), key=_score)
        best = max(best, best_from([best.matrix]), directly_from(best.matrix), key=_score)
    if search and best.score < (_SLAB_SEARCHED_BELOW if moving.is_slab else DOUBTFUL_BELOW):
        wider = best_from([centred @ rigid_matrix(p, target.centre) for p in _wider_starts()])
        best = max(best, wider, key=_score)
    return best


def _score(fit: Coregistration) -> float:
    return fit.score


def refine(image: Volume, target: Target, start: Array, distortion: Distortion) -> Coregistration:
    """Improve a registration of a distorted image, given the field that distorts it."""
    moving = _Moving(image, target)
    direction = distortion.shift_per_hertz @ start[:3, :3]
    for scale, samples in target.samples.items():
        hertz, _ = distortion.at(samples.points, start)
        displaced = samples.points + np.outer(hertz, direction).astype(np.float32)
        moving.samples[scale] = replace(samples, points=displaced)
    return moving.descend(_DETAIL, moving.descend(_FOLDS, start).matrix)


def _wider_starts() -> list[tuple[float, ...]]:
    """Shifts that place a slab anywhere in the brain, and turns of a badly posed head."""
    shifts = [(0, 0, z) for z in (-45, -30, -15, 15, 30)] + [(x, 0, 0) for x in (-30, 30)]
    shifts += [(0, y, 0) for y in (-55, -30, 30, 55)]
    pitched = [(*shift, pitch, 0, 0) for shift in shifts for pitch in (0, 0.4, -0.4)]
    turns = [angle * axis for axis in np.eye(3) for angle in (0.45, -0.45, 0.9, -0.9)]
    return pitched + [(0, 0, 0, *turn) for turn in turns]


class _Moving:
    """The image being registered."""

    def __init__(self, image: Volume, target: Target) -> None:
        self.image, self.centre, self.samples = image, target.centre, dict(target.samples)
        self.head = foreground(image)
        # A fit that leaves most of the image outside the brain explains only a corner of it.
        covered = self.head.sum() * image.voxel_sizes.prod() / target.brain_volume
        self.least_seen = 0.4 * min(1.0, covered)
        self.is_slab = covered < 0.6

    @cached_property
    def coefficients(self) -> dict[_Scale, Array]:
        """Splines of the image divided by the head's local brightness, at each scale."""
        head, sizes = self.head, self.image.voxel_sizes
        data = self.image.data.clip(0, 2 * np.quantile(self.image.data[head], 0.99))
        weighted, weight = gaussian(np.stack([data * head, head]), 20 / sizes, "constant")
        flat = data * (weight + 1e-3) / (weighted + 1e-3 * data[head].mean())
        return {scale: spline_coefficients(flat, scale.blur / sizes) for scale in self.samples}

    def descend(self, scale: _Scale, start: Array) -> Coregistration:
        samples, from_world = self.samples[scale], np.linalg.inv(self.image.affine)
        matrix, trust = start, np.ones(scale.patches, np.float32)
        for iteration in itertools.count():
            to_voxels = from_world @ matrix
            seen = inside(self.image.data.shape, samples.points, to_voxels, margin=0.5)
            if seen.mean() < 0.02:
                break
            values, slopes = movement_slopes(
                self.coefficients[scale], samples.points, to_voxels, self.centre
            )
            rows = _less_patch_means(np.vstack([slopes, values, samples.features]), seen)
            gram = _gram(rows, trust)
            contrast = solve_normal(gram[7:, 7:], gram[7:, 6])
            solution = solve_normal(gram[:7, :7], gram[:7, 7:] @ contrast)
            if not solution[6] > 1e-6:
                break
            step = solution[:6] / solution[6]
            length = step_length(step)
            step *= min(1, 1.5 * scale.blur / (length + 1e-9))
            matrix = matrix @ rigid_matrix(step, self.centre)
            trust = _patch_weights(rows[6] - contrast.astype(np.float32) @ rows[7:], seen)
            if (iteration and length < scale.tolerance) or iteration == _MOST_ITERATIONS:
                enough = seen.mean() >= self.least_seen
                score = _correlation(rows[6:10], trust * samples.deep, seen) if enough else 0.0
                return Coregistration(matrix, score)
        return Coregistration(matrix, 0.0)


def _gram(rows: Array, weights: Array) -> Array:
    return ((rows * weights.repeat(_PATCH)) @ rows.T).astype(float)


def _correlation(rows: Array, weights: Array, seen: Array) -> float:
    """The multiple correlation of the first row with the others, less what chance would give."""
    gram = _gram(rows, weights)
    explained = gram[0, 1:] @ solve_normal(gram[1:, 1:], gram[0, 1:]) / (gram[0, 0] + 1e-30)
    patches = (seen & (weights > 0).repeat(_PATCH)).sum() / _PATCH
    return float(np.sqrt(max(explained - 2 / max(patches, 1), 0)))


def _less_patch_means(rows: Array, seen: Array) -> Array:
    """Centre each patch on the mean of its points that were seen, and zero the others."""
    present, ones = seen.reshape(-1, _PATCH).astype(np.float32), np.ones(_PATCH, np.float32)
    patches = rows.reshape(len(rows), -1, _PATCH)
    patches *= present
    patches -= (patches @ ones / np.maximum(present @ ones, 1))[..., None]
    patches *= present
    return rows


def _patch_weights(residual: Array, seen: Array) -> Array:
    """The inverse of each patch's residual variance, steadied by the typical one."""
    counts = seen.reshape(-1, _PATCH).sum(axis=1, dtype=np.float32)
    variance = np.square(residual).reshape(-1, _PATCH).sum(axis=1) / np.maximum(counts - 1, 1)
    typical = np.median(variance[counts >= min(counts.max(), 4)]) + 1e-12
    return typical / (variance + typical)
