"""The planes of a run's watched voxels, and how they change from volume to volume."""

from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import ndimage, sparse

from ..arrays import Array

_FEWEST_IN_A_PLANE = 100  # In a smaller one, a single artery's pulse looks like a spike.
# The canonical response to a brief event, sampled every 3 s, has no step that is over 3.5 times
# the steps which flank its steepest fall. Faster sampling and longer events give less.
_STEP_OVER_FLANKS = 3.5


class Planes:
    """The large planes of `voxels` [n, 3], across any of the three axes."""

    def __init__(self, voxels: Array) -> None:
        firsts = np.cumsum([0, *voxels.max(axis=0, initial=0)[:2] + 1])
        planes = (voxels + firsts).ravel()
        counts = np.bincount(planes, minlength=1)
        entries = 1 / counts[planes], (planes, np.arange(len(voxels)).repeat(3))
        self._large = np.flatnonzero(counts >= _FEWEST_IN_A_PLANE)
        self._firsts = firsts
        #: [plane, n]: the matrix that averages over each plane.
        self.means = sparse.csr_array(entries, (len(counts), len(voxels)))[self._large]

    @cached_property
    def by_axis(self) -> sparse.csr_array:
        """[axis, plane]: the matrix that averages over the planes across each axis that has any."""
        axes = np.searchsorted(self._firsts, self._large, side="right")
        members = np.unique(axes)[:, None] == axes
        return sparse.csr_array(members / members.sum(axis=1, keepdims=True))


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
