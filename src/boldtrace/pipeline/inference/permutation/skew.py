"""The allowance for skewed effects, which sign flips cannot reproduce.

Effects with a long upper tail give t a long lower one: a sample that misses the large values has
both a low mean and a small spread. Hall's (1992) transformation removes that from t, given the
skewness. One voxel's skewness is too noisy for it, so skewness is averaged over a neighbourhood.
What noise remains would cost power, so the average is shrunk by the share of it that is noise.
Skew may turn its sign within a wide neighbourhood, so a narrower one is tried too. Where it turns,
any average cancels, so half of the extremes nearby are tried as well. The most cautious counts.

The transformation is used only where it brings t towards zero, and only on the data. So a test that
is exact for symmetric errors stays valid for them. Used on the permutations too, it gave a
family-wise error of 6.6% in simulations where subjects differ in spread and in their overall level.
"""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from ...arrays import Array

# mm: about twice the smoothness of usual maps, and once. Narrower still costs single voxels power.
POOLING_FWHMS = (16.0, 8.0)
_BLOCK_SIZE = 4.0  # mm: finer voxels are summed in blocks first, which saves time
_FOLDS = 8  # sets of subjects, whose disagreement measures the noise in the skewness
_CENTRED = 6 / 15  # the variance of normal values' third moment about their own mean, and about 0


def pooled_skewness(
    scores: Array, direction: Array, mask: Array, voxel_size: ArrayLike, turning: bool
) -> Array:
    """Candidates [candidate, voxel] for the skewness along a unit `direction` [column, voxel].

    `scores` [column, subject, voxel] are each subject's part in the error of the estimate, scaled
    so that their sums of squares and products are the identity. `voxel_size` is in mm.
    `turning` adds the candidates for skew that changes sign.
    """
    from scipy.ndimage import gaussian_filter, maximum_filter, minimum_filter

    sizes = np.broadcast_to(voxel_size, 3)
    steps = np.maximum(_BLOCK_SIZE // sizes, 1).astype(int)
    shape = tuple(-(-np.array(mask.shape) // steps))
    blocks = np.asarray(np.ravel_multi_index(tuple((np.argwhere(mask) // steps).T), shape))
    sigmas = [fwhm / np.sqrt(8 * np.log(2)) / (sizes * steps) for fwhm in POOLING_FWHMS]

    def smoothed(values: Array) -> Array:
        sums = np.bincount(blocks, values, math.prod(shape)).reshape(shape)
        widths = [gaussian_filter(sums, sigma, mode="constant", truncate=3) for sigma in sigmas]
        return np.reshape(widths, (len(sigmas), -1)).astype(np.float32).take(blocks, axis=1)

    folds = min(_FOLDS, scores.shape[1])
    parts = np.zeros((folds, len(sigmas), scores.shape[2]), np.float32)
    for axes in itertools.combinations_with_replacement(range(len(scores)), 3):
        orders = 6 // math.prod(map(math.factorial, np.bincount(axes)))
        weight = orders * direction[list(axes)].prod(axis=0)
        for fold, part in enumerate(parts):
            third = np.einsum("sv,sv,sv->v", *(scores[axis, fold::folds] for axis in axes))
            part += weight * smoothed(third)
    skewness, noise = parts.sum(axis=0), _CENTRED * folds * parts.var(axis=0, ddof=1)
    kept = np.maximum(1 - noise / np.maximum(skewness**2, 1e-30), 0)
    pooled = kept * skewness / smoothed(np.ones(len(blocks)))
    if not turning:
        return pooled
    wide = np.zeros(math.prod(shape), np.float32)
    # Halved, so that an even skew is judged by its average and not by its noisiest neighbour.
    wide[blocks] = pooled[0] / 2
    reach = 2 * np.round(POOLING_FWHMS[0] / 2 / (sizes * steps)).astype(int) + 1
    nearby = [
        extreme(wide.reshape(shape), tuple(reach)).ravel()[blocks]
        for extreme in (maximum_filter, minimum_filter)
    ]
    return np.vstack([pooled, *nearby])


def skew_factor(t: Array, skewness: Array) -> Array:
    """What Hall's transformation multiplies t by, given the `pooled_skewness`; at most 1."""
    bend = t * skewness / 3
    with np.errstate(divide="ignore", invalid="ignore"):
        factor = 1 + bend + bend**2 / 3 + skewness / (6 * t)
    return np.where(bend < 0, factor.clip(0, 1), 1).min(axis=0)
