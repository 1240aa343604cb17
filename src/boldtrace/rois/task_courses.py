"""Mean responses to trials whose activity rises, adapts or rebounds while they last.

A finite impulse response misses these where durations vary, and a short run has no room for one.
"""

import numpy as np

from ..pipeline.arrays import Array
from ..pipeline.glm.design.cells import Cells
from ..pipeline.glm.design.estimability import column_space
from ..pipeline.glm.design.hrf import event_responses
from ..pipeline.glm.model import Scan

_PARTS = 12  # of a trial, within each of which activity is constant
_ADAPTATION = (2.0, 6.0)  # s; time constants
# A share of the response this small gives two regions a correlation under .01, even where the
# response is twice as large as their own fluctuations.
_NEGLIGIBLE = 0.04


def course_columns(cells: Cells, members: Array, scan: Scan, known: Array) -> list[Array]:
    """What such responses add to `known` [time, column], for each of `members` [kind, trial]."""
    middles, durations = (np.arange(_PARTS)[:, None] + 0.5) / _PARTS, cells.durations
    courses = [np.cos(np.pi * order * middles) + 0 * durations for order in range(4)]
    courses += [2 * np.exp(-middles * durations / seconds) for seconds in _ADAPTATION]
    starts = cells.onsets + durations * np.arange(_PARTS)[:, None] / _PARTS
    # Parts of no duration are impulses, which must add up to one.
    amplitudes = np.array(courses) / np.where(durations > 0, 1, _PARTS)
    family = np.zeros((2, len(courses), len(members), scan.n_volumes))
    for own, term in zip(family, ("response", "derivative"), strict=True):
        for onsets, heights in zip(starts, amplitudes.swapaxes(0, 1), strict=True):
            parts = event_responses(onsets, durations / _PARTS, scan.times, term=term)
            own += (heights[:, None] * members) @ parts.T
    basis, columns = column_space(known).basis, []
    for own in family.reshape(-1, *family.shape[2:]).transpose(1, 2, 0):
        directions, sizes, _ = np.linalg.svd(own - basis @ (basis.T @ own), full_matrices=False)
        columns += list(directions.T[sizes > _NEGLIGIBLE * np.linalg.norm(own[:, 0])])
    return columns
