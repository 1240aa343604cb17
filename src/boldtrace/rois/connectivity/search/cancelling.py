"""Edges that correlations miss.

Couplings of opposite sign cancel in the correlation, so the search cannot see them. They remain in
the third moments, which FASK uses in the same way (Sanchez-Romero and colleagues 2019).
"""

import numpy as np

from ....pipeline.arrays import Array
from ..samples import Pair, Samples, standardise
from ..shapes import log_cosh, two_sided
from .cpdag import Cpdag, members

_CLEAR = 0.2  # as a correlation
_TIMES_LINEAR = 1.5


class CancelledPairs:
    def __init__(self, samples: Samples) -> None:
        self.samples = samples
        self._coskews = np.array([_coskews(z) for z in samples.series])
        self._remaining: dict[tuple[int, int, int, int], Array] = {}

    def find(self, cpdag: Cpdag, draw: Array) -> frozenset[Pair]:
        """The pairs apart in `cpdag` that depend on each other far more than they correlate."""
        share = np.bincount(draw, minlength=len(self._coskews)) / len(draw)
        mean = abs(np.tensordot(share, self._coskews, 1))
        xs, ys = np.nonzero(mean > _CLEAR)
        linear = np.sqrt(share @ self.samples.correlations[:, xs, ys] ** 2)
        p = two_sided(self._coskews[:, xs, ys][draw])
        clear = (mean[xs, ys] > _TIMES_LINEAR * linear) & (p < 0.05 / mean.size)
        return frozenset(
            (min(x, y), max(x, y))
            for x, y in np.c_[xs, ys][clear].tolist()
            if not cpdag.adjacent[x] >> y & 1
            and abs(share @ self._given_neighbours(x, y, cpdag)) > _CLEAR / 2
        )

    def _given_neighbours(self, x: int, y: int, cpdag: Cpdag) -> Array:
        """The ends of a chain share third moments too, but not once its middle is regressed out."""
        key = x, y, cpdag.adjacent[x], cpdag.adjacent[y]
        if key not in self._remaining:
            residuals = (
                np.array([_residual(z, node, cpdag.adjacent[node]) for node in (x, y)])
                for z in self.samples.series
            )
            self._remaining[key] = np.array([_coskews(pair)[0, 1] for pair in residuals])
        return self._remaining[key]


def _coskews(z: Array) -> Array:
    """[x, y]: the partial correlation of ln cosh(x) and y, given x."""
    even, length = log_cosh(z), z.shape[1]
    curve = standardise(even - np.vecdot(even, z)[:, None] / length * z)
    return curve @ z.T / length / np.sqrt(np.maximum(1 - (z @ z.T / length) ** 2, 1e-6))


def _residual(z: Array, node: int, given: int) -> Array:
    others = z[list(members(given))]
    return standardise(z[node] - np.linalg.lstsq(others.T, z[node])[0] @ others)
