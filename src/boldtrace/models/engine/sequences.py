"""Slopes for a model whose trials depend on earlier ones.

There a row depends on the parameters of other cells too, so the chain rule through its own cell
would miss them. Each coordinate is differenced instead, for all units at once.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from ...pipeline.arrays import Array
from .coordinates import Coordinates

#: From points [unit, coordinate] to what is maximised, by row.
ByRow = Callable[[Array], Array]


def row_scores(by_row: ByRow, points: Array, box: Coordinates, unit: Array, step: float) -> Array:
    """[row, coordinate]: each row's slope. `unit` is each row's unit."""
    middle, steps = by_row(points), np.where(points + step > box.high, -step, step)
    moves = steps * np.eye(points.shape[1])[:, None]
    return np.column_stack([by_row(points + move) - middle for move in moves]) / steps[unit]


def bends(by_unit: ByRow, points: Array, box: Coordinates, step: float) -> Array:
    """[unit, coordinate, coordinate]: second derivatives, by central differences in the box."""
    centre, moves = np.clip(points, box.low + step, box.high - step), step * np.eye(len(box.low))
    middle, found = by_unit(centre), np.empty((*points.shape, len(moves)))

    def height(move: Array) -> Array:
        return by_unit(centre + move) + by_unit(centre - move) - 2 * middle

    for place, move in enumerate(moves):
        found[:, place, place] = height(move)
    for a, b in combinations(range(len(moves)), 2):
        both = height(moves[a] + moves[b])
        found[:, a, b] = found[:, b, a] = (both - found[:, a, a] - found[:, b, b]) / 2
    return np.where(np.isfinite(found), found, 0) / step**2
