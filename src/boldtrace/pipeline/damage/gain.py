"""The gain that all of a run's voxels share, and the jumps in it that last.

Drift terms do not absorb a step, and one of 2.5% is several times a task's effect.
"""

from functools import cached_property

import numpy as np
from scipy import ndimage

from ..arrays import Array
from ..notes import Note
from ..wording import name_some
from .planes import Planes, response_room

_EVERY, _NEAR, _WINDOW = 5, 3, 21
_LASTING = 11  # volumes, of which nine must keep to a level
# The median voxel's brightness changes by at most 0.5% between volumes of real runs.
_LEAST_STEP, _TIMES_USUAL = 0.01, 3.5


class Gain:
    """The brightness of the median voxel in `rows` of `values` [time, n], over its `typical`."""

    def __init__(self, values: Array, rows: Array, typical: Array, planes: Planes) -> None:
        self._values, self._rows, self._typical, self._planes = values, rows, typical, planes
        self._some = np.flatnonzero(typical > 0)[::_EVERY]
        self.series = np.ones(len(rows))
        if len(self._some):
            self.series = np.median(values[:, self._some] / typical[self._some], axis=1)[rows]
        #: [row]: the gain less its running median, which follows drift.
        self.passing = _less_running_median(self.series)
        # In a small slab the task may move most voxels, but it does so again and again.
        usual = float(np.quantile(abs(np.diff(self.passing)), 0.8))
        #: The least change between volumes that is not noise.
        self.least = max(_TIMES_USUAL * usual, _LEAST_STEP)

    @cached_property
    def _of_planes(self) -> Array:
        """[row, plane]: each plane's own gain."""
        return self._planes.gains(self._values, self._rows, self._typical)

    def reaches_every_plane(self) -> Array:
        """[row]: whether nearly every plane shares the `passing` change, unlike a response."""
        if not self._of_planes.size:
            return np.ones(len(self._rows), bool)
        shares = _less_running_median(self._of_planes) * np.sign(self.passing)[:, None]
        return np.quantile(shares, 0.05, axis=1) > abs(self.passing) / 4

    def levels(self) -> Array:
        """[time]: the gain as far as it is made of lasting jumps, with a median of 1."""
        logs, levels = np.log(self.series.clip(1e-3)), np.ones(len(self._values))
        # Across a volume, which may have been scanned partly before the jump and partly after.
        across = np.pad(logs[2:] - logs[:-2], 1)
        untried = abs(across) > self.least
        untried[: _LASTING // 2] = untried[-(_LASTING // 2) :] = False
        # Once one end of a plateau is undone, the other lasts, and must be undone too.
        while (row := self._next_jump(logs, across, untried)) is not None:
            untried[row - 1 : row + 2] = False
            before, after = np.median(logs[row - _NEAR : row]), np.median(logs[row + 1 :][:_NEAR])
            first = row + (abs(logs[row] - before) < abs(logs[row] - after))
            logs[first:] -= after - before
            levels[self._rows[first] :] *= np.exp(after - before)
        return levels / np.median(levels)

    def _next_jump(self, logs: Array, across: Array, untried: Array) -> int | None:
        """The row with the largest change across it that lasts, and is uniform and sudden."""
        for row in sorted(np.flatnonzero(untried).tolist(), key=lambda row: -abs(across[row])):
            size = across[row]
            earlier, later = logs[:row][-_LASTING:] / size, logs[row + 1 :][:_LASTING] / size
            lasts = np.quantile(later, 0.2) - np.quantile(earlier, 0.8) > 0.5
            if lasts and self._is_uniform(row, size) and self._is_sudden(row, across):
                return row
        return None

    def _is_sudden(self, row: int, across: Array) -> bool:
        """Whether each slice changes in one step, though a jump within a volume takes two.

        Another program's interpolation blurs that. So the run's only change of this size and sign
        counts too: a task's response would recur.
        """
        if (np.delete(across, np.arange(row - 2, row + 3)) / across[row]).max() < 0.5:
            return True
        rooms = response_room(self._of_planes, np.arange(len(across)), self._planes.by_axis)[row]
        return bool((abs(across[row]) > rooms).any())

    def _is_uniform(self, row: int, size: float) -> bool:
        """Whether the half of the voxels that change least change half as much as the others.

        White matter hardly shares a response. Other volumes choose the halves than measure them.
        """
        near = (
            self._values[self._rows[row - 2 : row + 3]][:, self._some] / self._typical[self._some]
        )
        choosing, measuring = (near[[4, 3]] - near[[0, 1]]) / size
        least, most = np.array_split(measuring[np.argsort(choosing)], 2)
        return bool(np.median(least) > np.median(most) / 2)


def _less_running_median(series: Array) -> Array:
    return series - ndimage.median_filter(series, _WINDOW, mode="mirror", axes=0)


def gain_note(levels: Array, remedy: str) -> Note:
    """The note on the jumps in `levels` [time]. `remedy` completes it with what was done."""
    firsts = np.flatnonzero(np.diff(levels)) + 1
    changes = levels[firsts] / levels[firsts - 1] - 1
    jumps = [f"{by:+.1%} at volume {at + 1}" for at, by in zip(firsts, changes, strict=True)]
    return Note.notice(
        "gain_jumps",
        f"The brightness of the whole image jumps (counting from 1: {name_some(jumps)}). {remedy}",
        indices=firsts,
        changes=changes,
    )
