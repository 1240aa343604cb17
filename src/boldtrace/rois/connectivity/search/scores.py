"""The Gaussian likelihood scores of the graph search, for each subject.

Adding a parent x to a node y raises twice the log likelihood by -n log(1 - r²). Here r is the
partial correlation of x and y given y's other parents, and n is the effective number of volumes.

The gains are winsorised: the tenth of the subjects who gain most, and at least one, count for no
more than the next. Otherwise one subject's artefact could put an edge in everyone's graph.
"""

from collections.abc import Callable

import numpy as np

from ....pipeline.arrays import Array
from ..samples import MIN_UNITS
from .cpdag import members

_CACHE_BYTES = 300e6  # holds the searches of 400 regions and 20 subjects
_TINY = 1e-10


class Likelihoods:
    """Changes in twice the log likelihood as a node gains or loses a parent.

    `correlations` is [subject, node, node], and `sizes` has each subject's effective number of
    volumes. A set of parents is a bit mask. Results are cached, and resamples share the cache.
    """

    def __init__(self, correlations: Array, sizes: Array) -> None:
        self.correlations, self.sizes = correlations, sizes
        self._room = _CACHE_BYTES // (correlations[:, 0].nbytes + 300)
        subjects = len(sizes)
        self._capped = max(1, subjects // 10) if subjects >= MIN_UNITS else 0
        self._known: dict[tuple[str, int, int], Array] = {}

    def gains(self, y: int, parents: int) -> Array:
        """The gain [subject, x] from adding each node x to these parents of y."""
        return self._cached(self._gains, y, parents)

    def losses(self, y: int, parents: int) -> Array:
        """The loss [subject, parent] from removing each of these parents of y."""
        return self._cached(self._losses, y, parents)

    def pooling(self, counts: Array | None) -> Array:
        """The subjects' weights that give their mean gain in units of the BIC's penalty."""
        counts = np.ones(len(self.sizes)) if counts is None else counts
        return counts / (counts @ np.log(self.sizes))

    def _cached(self, compute: Callable[[int, list[int]], Array], y: int, parents: int) -> Array:
        if (values := self._known.get(key := (compute.__name__, y, parents))) is None:
            shared = compute(y, list(members(parents)))  # squared partial correlations
            values = -self.sizes[:, None] * np.log(np.maximum(1 - shared, _TINY))
            values = np.minimum(values, np.sort(values, axis=0)[-1 - self._capped])
            if len(self._known) >= self._room:
                self._known.clear()
            self._known[key] = values
        return values

    def _gains(self, y: int, given: list[int]) -> Array:
        if not given:
            return self.correlations[:, y] ** 2
        rows = self.correlations[:, given]
        root = np.linalg.cholesky(rows[:, :, given] + _TINY * np.eye(len(given)))
        explained = np.linalg.inv(root) @ rows
        covariance = self.correlations[:, y] - (explained[:, None, :, y] @ explained)[:, 0]
        variance = np.maximum(1 - np.einsum("skx,skx->sx", explained, explained), 1e-7)
        return covariance * covariance / (variance * variance[:, y, None])

    def _losses(self, y: int, given: list[int]) -> Array:
        nodes = np.array([y, *given])
        block = self.correlations[:, nodes[:, None], nodes]
        precision = np.linalg.inv(block + _TINY * np.eye(len(nodes)))
        diagonal = np.diagonal(precision, axis1=1, axis2=2)
        return precision[:, 0, 1:] ** 2 / (diagonal[:, :1] * diagonal[:, 1:])
