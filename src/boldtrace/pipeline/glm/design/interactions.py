"""Interactions with response time: how the gain from a slower response differs between trials.

If one condition is more intense, its lead grows with time on task, and slower people show a larger
difference for that reason alone. These terms measure that growth. They are centred so that every
other coefficient keeps the meaning that it has without them.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from ...arrays import Array
from .cells import Cells

# With fewer, the error of a slope has tails too heavy to carry an effect to another speed.
_FEWEST_TRIALS = 6


def _deviations(cells: Cells, values: Array) -> Array:
    """Each trial's value less its cell's mean; zero where it has none."""
    known = np.isfinite(values)
    deviations = np.where(known, values - cells.means(values, known), 0)
    return deviations * (abs(deviations) > 1e-9 * abs(values[known]).max(initial=0))


def _shares(squares: Array) -> Array:
    """Each cell's weight in the common slope, from its sum of squared deviations."""
    return squares / (squares.sum() or 1)


def _contrasted(shares: Array) -> list[int]:
    """The cells whose response times vary, but for the weightiest, which is their reference."""
    return [int(cell) for cell in np.flatnonzero(shares) if cell != shares.argmax()]


def cell_interactions(cells: Cells, seconds: Array) -> dict[int, Array]:
    """By cell, each trial's amplitude in the regressor of that cell's own slope."""
    slower = _deviations(cells, seconds)
    shares = _shares(np.bincount(cells.index, slower**2))
    return {cell: ((cells.index == cell) - shares[cell]) * slower for cell in _contrasted(shares)}


def covariate_interaction(cells: Cells, seconds: Array, values: Array) -> Array | None:
    """Each trial's amplitude in the product of response time and a covariate, if that adds any."""
    slower, higher = _deviations(cells, seconds), _deviations(cells, values)
    lower_order = np.column_stack([cells.membership, slower, higher])
    product = slower * higher
    rest = product - lower_order @ np.linalg.lstsq(lower_order, product)[0]
    is_enough = np.count_nonzero(product) >= _FEWEST_TRIALS
    return rest if is_enough and rest @ rest > 1e-6 * (product @ product) else None


class CellSlopes:
    """The slopes of a subject's cells, which `numbers` gives for each run's own cells.

    Each of the `contrasted` cells has a coefficient: its slope less that of the reference cell.
    """

    def __init__(
        self, runs: Sequence[tuple[Cells, Array]], numbers: Sequence[Sequence[int]]
    ) -> None:
        self._numbers, count = numbers, max(map(max, numbers)) + 1
        self._squares, self._counts = np.zeros((len(runs), count)), np.zeros(count)
        for squares, (cells, seconds), own in zip(self._squares, runs, numbers, strict=True):
            slower = _deviations(cells, seconds)
            squares[own] = np.bincount(cells.index, slower**2)
            self._counts[own] += np.bincount(cells.index, slower != 0)
        self._shares = _shares(self._squares.sum(axis=0))
        self.contrasted = _contrasted(self._shares)
        self._coefficients = np.eye(count)[:, self.contrasted]

    def of_run(self, run: int) -> tuple[Array, Mapping[int, Array]]:
        """A run's coefficients, as weights on the subject's.

        The first is what the run's common slope has more than the subject's. The others are those
        of its `cell_interactions`.
        """
        own = self._numbers[run]
        shares, rows = _shares(self._squares[run, own]), self._coefficients[own]
        common = shares @ rows - shares.sum() * self._shares @ self._coefficients
        return common, {cell: rows[cell] - rows[shares.argmax()] for cell in _contrasted(shares)}

    def beyond_common(self, cells: Array) -> Array:
        """[trial, coefficient]: the slope of trials in these cells, less the common slope."""
        excess = self._coefficients - self._shares @ self._coefficients
        return (excess * (self._counts >= _FEWEST_TRIALS)[:, None])[cells]
