"""Finding damaged volumes: blank, half-acquired or spiked ones.

One such volume can outweigh all the noise in a run. The same tests serve raw runs, once their
motion is known, and runs that another program has preprocessed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from scipy import ndimage, sparse

from ..arrays import Array
from ..imaging.filters import Edge, gaussian
from ..imaging.images import Volume
from ..notes import Note
from ..wording import name_some
from .gain import Gain
from .planes import Planes, response_room, rms

_POINTS, _WINDOW = 20_000, 5
# In real runs, a plane without a visible spike departs from its neighbours in time by up to about
# three times as much as usual. The second bound is a share of its brightness.
_TIMES_USUAL, _LEAST_DEPARTURE = 3.5, 0.03
# In real runs, a plane's mean changes against its neighbours' by up to 1.3% between volumes.
_LEAST_SLICE_GAIN = 0.015
# Gaussian noise exceeds this once in ten million steps; a run's planes take up to a million.
_TIMES_MEDIAN_STEP = 8
# A voxel has lost its signal, or has a wild one, when it is this many times off its median.
# One lost slice is about 3% of them.
_FAR_OFF, _MOST_FAR_OFF = 2.5, 0.02
_MOSTLY_SEEN = 0.75
# As a share of a plane's brightness. Only voxels in large veins respond by more.
_LARGEST_RESPONSE = 0.1


@dataclass(frozen=True)
class Damage:
    """Over time: which `volumes` are damaged, and the run's `gain`, which is 1 unless it jumps."""

    volumes: Array
    gain: Array


def watched_voxels(head: Volume) -> Array:
    """Indices [n, 3] of voxels spread through a mask, away from its edge, where motion shows."""
    deep = _deep(head, "constant")
    return _some(deep if deep.any() else head.data)


def outer_voxels(head: Volume) -> Array:
    """Indices [n, 3] of voxels that are deep in the head but at the edge of the field of view."""
    return _some(_deep(head, "nearest") & ~_deep(head, "constant"))


def find_damage(
    values: Array,
    voxels: Array,
    peaks: Array,
    displacement: Array,
    known: Array | None = None,
    slices: Planes | None = None,
) -> Damage:
    """Find a run's damaged volumes, beside those `known` to be so, and the jumps in its gain.

    `values` [time, n] are the aligned series of `voxels` [n, 3], and `peaks` each volume's largest
    absolute value. A volume is damaged if part of it is far off its usual brightness, or if its
    gain or any plane of it changes abruptly, by more than the framewise `displacement` (mm) or a
    haemodynamic response would explain. A resampled run's `slices` are not those of its grid.
    """
    damaged = np.zeros(len(values), bool) if known is None else known.copy()
    typical, planes, levels = _typical(values, damaged), Planes(voxels), np.ones(len(values))
    damaged |= np.array([_far_off(row, typical).mean() > _MOST_FAR_OFF for row in values])
    damaged |= peaks > _FAR_OFF * np.median(peaks)
    moved = np.nan_to_num(displacement).clip(0)
    if len(rows := np.flatnonzero(~damaged)) < _WINDOW:
        return Damage(damaged, levels)
    gain = Gain(values, rows, typical, planes)
    if np.ptp(levels := gain.levels()):
        values = values / levels[:, None].astype(np.float32)
        typical = _typical(values, damaged)
        gain = Gain(values, rows, typical, planes)
    damaged[rows] = _plane_faults(values, rows, planes.means, typical, moved)
    if (passing := _gain_faults(gain.passing[:, None], gain.least, rows, moved)).any():
        damaged[rows] |= passing & gain.reaches_every_plane()
    damaged[rows] |= _slice_faults(values, rows, slices or planes, typical, moved)
    return Damage(damaged, levels)


def find_lost_planes(values: Array, voxels: Array, typical: Array) -> Array:
    """Volumes in which most of a plane of `voxels` is far off its `typical` values [n].

    This alone is asked of `outer_voxels`, which are NaN while the head has moved them out of view.
    """
    planes = Planes(voxels).means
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


def _typical(values: Array, damaged: Array) -> Array:
    rows = np.flatnonzero(~damaged | damaged.all())
    return np.median(values[rows[:: -(-len(rows) // 100)]], axis=0)


def _plane_faults(
    values: Array, rows: Array, planes: sparse.csr_array, typical: Array, moved: Array
) -> Array:
    brightness = np.asarray(planes @ typical)

    @cache
    def room() -> Array:
        return np.minimum(response_room(values, rows, planes), _LARGEST_RESPONSE * brightness)

    return _faults(
        values, rows, planes, typical, _Limits(_LEAST_DEPARTURE * brightness, moved, room)
    )


def _slice_faults(
    values: Array, rows: Array, slices: Planes, typical: Array, moved: Array
) -> Array:
    """Unlike one slice's wrong gain, a response reaches the planes beside it too."""
    alone = slices.less_neighbours(slices.gains(values, rows, typical))
    noise = _TIMES_MEDIAN_STEP * np.median(abs(np.diff(alone, axis=0)), axis=0)
    return _gain_faults(alone, np.maximum(noise, _LEAST_SLICE_GAIN), rows, moved)


def _gain_faults(gains: Array, least: Array | float, rows: Array, moved: Array) -> Array:
    """`gains` [row, group] that many voxels share show far below the noise of any one of them."""
    series, none = np.zeros((len(moved), gains.shape[1])), np.zeros(gains.shape)
    series[rows] = gains
    each = sparse.csr_array(sparse.eye_array(gains.shape[1]))
    return _faults(series, rows, each, none[0], _Limits(none[0] + least, moved, lambda: none))


@dataclass(frozen=True)
class _Limits:
    """What explains a plane's change: its `least` [plane], mm `moved` [time], and a response.

    `room` gives the last, as [row, plane]. It is asked only where the others do not suffice.
    """

    least: Array
    moved: Array
    room: Callable[[], Array]

    def of(self, changes: Array, moved: Array) -> Array:
        """[row, plane]: the greatest of these changes that is not damage."""
        usual = _TIMES_USUAL * np.median(changes, axis=0)
        limits = np.maximum(usual, np.outer(1 + moved, self.least))
        return (
            np.hypot(limits, self.room()[-len(changes) :]) if (changes > limits).any() else limits
        )


def _faults(
    values: Array, rows: Array, planes: sparse.csr_array, typical: Array, limits: _Limits
) -> Array:
    brief = _brief_faults(values, rows, planes, limits)
    return brief | _lasting_faults(values, rows, planes, typical, limits)


def _brief_faults(values: Array, rows: Array, planes: sparse.csr_array, limits: _Limits) -> Array:
    """Which of `rows` have a plane that departs from the median of the five rows around it."""
    firsts = (np.arange(len(rows)) - _WINDOW // 2).clip(0, len(rows) - _WINDOW)
    medians = (_median_of_five(*values[rows[first : first + _WINDOW]]) for first in firsts)
    departures = rms(planes, (values[row] - one for row, one in zip(rows, medians, strict=True)))
    # Interpolation errs more as the head moves, until it has moved by about a voxel.
    return np.any(departures > limits.of(departures, limits.moved[rows].clip(0, 3)), axis=1)


def _lasting_faults(
    values: Array, rows: Array, planes: sparse.csr_array, typical: Array, explained: _Limits
) -> Array:
    """Which of `rows` lie in a stretch that a plane enters or leaves by a jump.

    Three like faults in a row are their own median, so only their ends show. Of the two sides of a
    jump, the damaged one is that which is far from the run's `typical` image. Drift makes no jump.
    """
    jumps = rms(planes, (values[after] - values[before] for before, after in pairwise(rows)))
    # A movement within a volume is shared between its displacement and its neighbours'.
    path = np.cumsum(np.pad(explained.moved, 1))
    limits = explained.of(jumps, path[rows[1:] + 2] - path[rows[:-1]])
    damaged = np.zeros(len(rows), bool)
    if not (jumps > limits).any():
        return damaged
    distances = rms(planes, (values[row] - typical for row in rows))
    for jump, plane in np.argwhere(jumps > limits):
        distance, sides = distances[:, plane], slice(jump, jump + 2)
        stretches = np.empty(len(rows), np.int32)
        ndimage.label(distance > max(limits[jump, plane], distance[sides].mean()), output=stretches)
        stretch = (stretches > 0) & (stretches == stretches[sides].max())
        if stretch.sum() > _WINDOW // 2:
            damaged |= stretch
    return damaged


def _deep(head: Volume, beyond: Edge) -> Array:
    return gaussian(head.data, 4 / head.voxel_sizes, beyond) > 0.9


def _some(mask: Array) -> Array:
    voxels = np.argwhere(mask)
    chosen = np.random.default_rng(0).choice(len(voxels), min(_POINTS, len(voxels)), replace=False)
    return voxels[np.sort(chosen)]


def _far_off(values: Array, typical: Array) -> Array:
    return ((values < typical / _FAR_OFF) | (values > typical * _FAR_OFF)) & (typical > 0)


def _median_of_five(one: Array, two: Array, three: Array, four: Array, five: Array) -> Array:
    """Many times as fast as `np.median`. The least and greatest of four cannot be the median."""
    low = np.maximum(np.minimum(one, two), np.minimum(three, four))
    high = np.minimum(np.maximum(one, two), np.maximum(three, four))
    return np.maximum(np.minimum(low, high), np.minimum(np.maximum(low, high), five))
