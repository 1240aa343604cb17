"""Finding damaged volumes: blank, half-acquired or spiked ones.

One such volume can outweigh all the noise in a run. The same tests serve raw runs, once their
motion is known, and runs that another program has preprocessed.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from scipy import ndimage, sparse

from ..arrays import Array
from ..imaging.filters import Edge, gaussian
from ..imaging.images import Volume
from ..notes import Note
from ..wording import name_some

_POINTS, _EVERY_FOR_GAIN = 20_000, 5
_FEWEST_IN_A_PLANE = 100  # In a smaller one, a single artery's pulse looks like a spike.
_WINDOW, _GAIN_WINDOW = 5, 21
# In real runs, a plane without a visible spike departs from its neighbours in time by up to about
# three times as much as usual. The second bound is a share of its brightness.
_TIMES_USUAL, _LEAST_DEPARTURE = 3.5, 0.03
# A voxel has lost its signal, or has a wild one, when it is this many times off its median.
# One lost slice is about 3% of them.
_FAR_OFF, _MOST_FAR_OFF = 2.5, 0.02
_MOSTLY_SEEN = 0.75
# The median voxel's brightness changes by at most 0.5% between volumes of real runs.
_LEAST_GAIN_STEP = 0.01


def watched_voxels(head: Volume) -> Array:
    """Indices [n, 3] of voxels spread through a mask, away from its edge, where motion shows."""
    deep = _deep(head, "constant")
    return _some(deep if deep.any() else head.data)


def outer_voxels(head: Volume) -> Array:
    """Indices [n, 3] of voxels that are deep in the head but at the edge of the field of view."""
    return _some(_deep(head, "nearest") & ~_deep(head, "constant"))


def find_damaged(values: Array, voxels: Array, peaks: Array, displacement: Array) -> Array:
    """Which volumes are damaged, as booleans over time.

    `values` [time, n] are the aligned series of `voxels` [n, 3], and `peaks` each volume's largest
    absolute value. A volume is damaged if part of it is far off its usual brightness, or if its
    gain or any plane of it changes abruptly, by more than the framewise `displacement` (mm) would
    explain.
    """
    typical, planes = np.median(values[:: -(-len(values) // 100)], axis=0), _plane_means(voxels)
    damaged = np.array([_far_off(row, typical).mean() > _MOST_FAR_OFF for row in values])
    damaged |= peaks > _FAR_OFF * np.median(peaks)
    moved = np.nan_to_num(displacement).clip(0)
    if len(rows := np.flatnonzero(~damaged)) >= _WINDOW:
        least = _LEAST_DEPARTURE * np.asarray(planes @ typical)
        damaged[rows] = _faults(values, rows, planes, typical, least, moved)
        damaged[rows] |= _gain_faults(values, rows, typical, moved)
    return damaged


def find_lost_planes(values: Array, voxels: Array, typical: Array) -> Array:
    """Volumes in which most of a plane of `voxels` is far off its `typical` values [n].

    This alone is asked of `outer_voxels`, which are NaN while the head has moved them out of view.
    """
    planes = _plane_means(voxels)
    return np.array([(planes @ _far_off(row, typical) > 0.5).any() for row in values])


def find_out_of_view(seen: Array) -> Array:
    """Volumes that lack a part of the head which most others show. `seen` is [time, n].

    The head, or the image, has then jumped out of the field of view and back. Where it stays out
    for longer, the voxels are given up and not the volumes.
    """
    return (~seen & (seen.mean(axis=0) >= _MOSTLY_SEEN)).mean(axis=1) > _MOST_FAR_OFF


def damage_note(damaged: Sequence[int], count: int) -> Note:
    """The note that lists a run's damaged volumes. `damaged` counts from 0, of `count` volumes."""
    listed = name_some([str(index + 1) for index in damaged])
    return Note.notice(
        "volumes_damaged",
        f"{len(damaged)} of {count} volumes are blank, half-acquired or spiked, and are censored "
        f"(counting from 1: {listed}).",
        indices=list(damaged),
        volumes=count,
    )


def _faults(
    values: Array, rows: Array, planes: sparse.csr_array, typical: Array, least: Array, moved: Array
) -> Array:
    brief = _brief_faults(values, rows, planes, least, moved)
    return brief | _lasting_faults(values, rows, planes, typical, least, moved)


def _gain_faults(values: Array, rows: Array, typical: Array, moved: Array) -> Array:
    """A gain that all voxels share shows far below the noise of any one of them.

    A running median follows drift, and a step that stays, so only passing changes are left.
    """
    if not len(some := np.flatnonzero(typical > 0)[::_EVERY_FOR_GAIN]):
        return np.zeros(len(rows), bool)
    gains = np.median(values[:, some] / typical[some], axis=1, keepdims=True)
    gains[rows] -= ndimage.median_filter(gains[rows], (_GAIN_WINDOW, 1), mode="mirror")
    # In a small slab the task may move most voxels, but it does so again and again.
    usual = np.quantile(abs(np.diff(gains[rows], axis=0)), 0.8, axis=0)
    whole, least = sparse.csr_array([[1.0]]), np.maximum(_TIMES_USUAL * usual, _LEAST_GAIN_STEP)
    return _faults(gains, rows, whole, np.zeros(1), least, moved)


def _brief_faults(
    values: Array, rows: Array, planes: sparse.csr_array, least: Array, moved: Array
) -> Array:
    """Which of `rows` have a plane that departs from the median of the five rows around it."""
    firsts = (np.arange(len(rows)) - _WINDOW // 2).clip(0, len(rows) - _WINDOW)
    medians = (_median_of_five(*values[rows[first : first + _WINDOW]]) for first in firsts)
    departures = _rms(planes, (values[row] - one for row, one in zip(rows, medians, strict=True)))
    # Interpolation errs more as the head moves, until it has moved by about a voxel.
    return np.any(departures > _limits(departures, least, moved[rows].clip(0, 3)), axis=1)


def _lasting_faults(
    values: Array, rows: Array, planes: sparse.csr_array, typical: Array, least: Array, moved: Array
) -> Array:
    """Which of `rows` lie in a stretch that a plane enters or leaves by a jump.

    Three like faults in a row are their own median, so only their ends show. Of the two sides of a
    jump, the damaged one is that which is far from the run's `typical` image. Drift and activation
    make no jump.
    """
    jumps = _rms(planes, (values[after] - values[before] for before, after in pairwise(rows)))
    # A movement within a volume is shared between its displacement and its neighbours'.
    path = np.cumsum(np.pad(moved, 1))
    limits = _limits(jumps, least, path[rows[1:] + 2] - path[rows[:-1]])
    damaged = np.zeros(len(rows), bool)
    if not (jumps > limits).any():
        return damaged
    distances = _rms(planes, (values[row] - typical for row in rows))
    for jump, plane in np.argwhere(jumps > limits):
        distance, sides = distances[:, plane], slice(jump, jump + 2)
        stretches = np.empty(len(rows), np.int32)
        ndimage.label(distance > max(limits[jump, plane], distance[sides].mean()), output=stretches)
        stretch = (stretches > 0) & (stretches == stretches[sides].max())
        if stretch.sum() > _WINDOW // 2:
            damaged |= stretch
    return damaged


def _limits(changes: Array, least: Array, moved: Array) -> Array:
    """[time, plane]: the greatest of these changes that noise, or `moved` mm, would explain."""
    return np.maximum(_TIMES_USUAL * np.median(changes, axis=0), np.outer(1 + moved, least))


def _deep(head: Volume, beyond: Edge) -> Array:
    return gaussian(head.data, 4 / head.voxel_sizes, beyond) > 0.9


def _some(mask: Array) -> Array:
    voxels = np.argwhere(mask)
    chosen = np.random.default_rng(0).choice(len(voxels), min(_POINTS, len(voxels)), replace=False)
    return voxels[np.sort(chosen)]


def _far_off(values: Array, typical: Array) -> Array:
    return ((values < typical / _FAR_OFF) | (values > typical * _FAR_OFF)) & (typical > 0)


def _plane_means(voxels: Array) -> sparse.csr_array:
    """[plane, n]: the matrix that averages over each large plane, across any of the three axes."""
    planes = (voxels + np.cumsum([0, *voxels.max(axis=0, initial=0)[:2] + 1])).ravel()
    counts = np.bincount(planes, minlength=1)
    entries = 1 / counts[planes], (planes, np.arange(len(voxels)).repeat(3))
    return sparse.csr_array(entries, (len(counts), len(voxels)))[counts >= _FEWEST_IN_A_PLANE]


def _rms(planes: sparse.csr_array, differences: Iterable[Array]) -> Array:
    return np.sqrt([planes @ np.square(difference, dtype=float) for difference in differences])


def _median_of_five(one: Array, two: Array, three: Array, four: Array, five: Array) -> Array:
    """Many times as fast as `np.median`. The least and greatest of four cannot be the median."""
    low = np.maximum(np.minimum(one, two), np.minimum(three, four))
    high = np.minimum(np.maximum(one, two), np.maximum(three, four))
    return np.maximum(np.minimum(low, high), np.minimum(np.maximum(low, high), five))
