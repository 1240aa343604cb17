"""The planes of a run's watched voxels, and how they change from volume to volume."""

from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import ndimage, sparse

from ..arrays import Array

_FEWEST_IN_A_PLANE = 100  # In a smaller one, a single artery's pulse looks like a spike.
_AROUND = 7  # planes. Realignment spreads one slice over two, which must stay a minority.
# Half a step moves the ends of a slice through the brain by less than its usual thickness.
_TILT_STEP, _THICKNESS = 4, 3.0  # degrees, mm
_MOST_TILT = 48  # degrees. Protocols for the orbital cortex and the hippocampus use 30 to 45.
# The canonical response to a brief event, sampled every 3 s, has no step that is over 3.5 times
# the steps which flank its steepest fall. Faster sampling and longer events give less.
_STEP_OVER_FLANKS = 3.5


class Planes:
    """The large planes of n voxels. `places` [n, axis] numbers each one's plane across each axis.

    A voxel's indices are its places across the three axes of its grid.
    """

    def __init__(self, places: Array) -> None:
        firsts = np.cumsum([0, *places.max(axis=0, initial=0)[:-1] + 1])
        planes = (places + firsts).ravel()
        counts = np.bincount(planes, minlength=1)
        entries = 1 / counts[planes], (planes, np.arange(len(places)).repeat(len(firsts)))
        large = np.flatnonzero(counts >= _FEWEST_IN_A_PLANE)
        #: [plane, n]: the matrix that averages over each plane.
        self.means = sparse.csr_array(entries, (len(counts), len(places)))[large]
        axes = np.searchsorted(firsts, large, side="right")
        self._stacks = np.unique(axes)[:, None] == axes

    @cached_property
    def by_axis(self) -> sparse.csr_array:
        """[axis, plane]: the matrix that averages over the planes across each axis that has any."""
        return sparse.csr_array(self._stacks / self._stacks.sum(axis=1, keepdims=True))

    def gains(self, values: Array, rows: Array, typical: Array) -> Array:
        """[row, plane]: the mean of `rows` of `values` [time, n], over that of `typical` [n]."""
        return np.array([self.means @ values[row] for row in rows]) / (self.means @ typical + 1e-30)

    def less_neighbours(self, series: Array) -> Array:
        """`series` [time, plane] less the median of the parallel planes around each."""
        own = series.copy()
        for stack in self._stacks:
            own[:, stack] -= ndimage.median_filter(
                series[:, stack], _AROUND, mode="nearest", axes=1
            )
        return own


def possible_slices(points: Array) -> Planes:
    """The planes in which `points` [n, 3], in mm of a resampled head, may have been acquired.

    Slices are tilted about the left-right axis to follow the brain or to avoid the sinuses.
    """
    tilts = np.radians(np.arange(-_MOST_TILT, _MOST_TILT + 1, _TILT_STEP))
    heights = np.column_stack([points[:, 0], points[:, 1:] @ [np.sin(tilts), np.cos(tilts)]])
    return Planes(((heights - heights.min(axis=0)) // _THICKNESS).astype(int))


def rms(means: sparse.csr_array, differences: Iterable[Array]) -> Array:
    """[time, group]: the root mean square of each difference [n], by `means` [group, n]."""
    return np.sqrt([means @ np.square(difference, dtype=float) for difference in differences])


def response_room(values: Array, rows: Array, means: sparse.csr_array) -> Array:
    """[row, group]: how large a change near each of `rows` may be a haemodynamic response.

    A fault is there or not, so the steps beside its own are unrelated to it. A response takes
    seconds: the same voxels go on changing the same way in the step before or after. At a long
    repetition time only its fall does so, which therefore vouches for the volumes around it.
    """

    def steps() -> Iterable[Array]:
        return (values[after] - values[before] for before, after in pairwise(rows))

    sizes = rms(means, steps())
    shared = np.array([means @ (one * other) for one, other in pairwise(steps())])
    # Two steps share a volume, whose noise opposes them.
    shared -= np.minimum(np.median(shared, axis=0), 0)
    # The smaller step's part along the larger.
    along = shared.clip(0) / (np.maximum(sizes[:-1], sizes[1:]) + 1e-30)
    along = np.pad(along, ((1, 2), (0, 0)))
    flanks = ndimage.maximum_filter1d(along[:-1] + along[1:], 5, axis=0)
    # The run may end before a response falls. Its earlier responses then vouch for it.
    flanks[-3:] = np.maximum(flanks[-3:], np.quantile(flanks, 0.8, axis=0))
    return _STEP_OVER_FLANKS * flanks
