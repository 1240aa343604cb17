"""The coordinates in which a fit is searched, chosen so that limits are a box.

A formula's coefficients have no limits of their own: the parameter has, in every cell. So the
search moves the parameter's values in as many anchor cells as there are terms. The anchors are the
conditions of a full factorial, or the extremes of a covariate, so the box is then exact. Members
of an ordered group are searched as gaps, which stay at or above 0.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ...pipeline.arrays import Array
from ..model import run_edges
from .specification import CellTrials, Specification


@dataclass(frozen=True)
class Coordinates:
    """The linear maps from the points of the search to a fit's coefficients.

    For points x: anchor values = `stacking` @ x, and coefficients = `solving` @ those.

    `solving` is [subject, coefficient, anchor]; `design` [cell, anchor] takes anchor values to the
    cells. A unit of x is the parameter's `scale`.
    """

    solving: Array
    stacking: Array
    design: Array
    low: Array
    high: Array
    is_gap: Array

    @property
    def jacobian(self) -> Array:
        """[subject, coefficient, coordinate]."""
        return self.solving @ self.stacking


def choose_coordinates(specification: Specification, trials: CellTrials) -> Coordinates:
    """Choose each subject's anchor cells, and so the box in which the fit is searched."""
    owners, bounds = specification.owners, specification.owner_edges
    size, edges = len(owners), run_edges(trials.subjects)
    solving = np.zeros((len(trials.participants), size, size))
    design = np.empty_like(trials.design)
    low, high, scale = specification.ranges[:, owners]
    stacking, is_gap = np.eye(size), np.zeros(size, bool)
    for place, parameter in enumerate(specification.free):
        own = slice(bounds[place], bounds[place + 1])
        matrix = trials.design[:, own]
        solving[:, own, own] = np.linalg.inv(_anchors(matrix, edges))
        for first, last, inverse in _spans(edges, solving[:, own, own]):
            design[first:last, own] = (matrix[first:last] @ inverse).round(12)
        before = specification.free[place - 1]
        if (
            place
            and parameter.ordered_group is not None
            and (before.ordered_group, before.acts_on)
            == (parameter.ordered_group, parameter.acts_on)
            and specification.formulas[before.name] == specification.formulas[parameter.name]
        ):
            stacking[own] += stacking[bounds[place - 1] : bounds[place]]
            is_gap[own] = True
    low, high = np.where(is_gap, 0, low), np.where(is_gap, high - low, high)
    return Coordinates(solving, stacking * scale, design, low / scale, high / scale, is_gap)


def _spans(edges: Array, inverses: Array) -> list[tuple[int, int, Array]]:
    """Stretches of cells whose subjects share their anchors."""
    changes = np.flatnonzero(np.r_[True, (inverses[1:] != inverses[:-1]).any(axis=(1, 2)), True])
    return [(edges[a], edges[b], inverses[a]) for a, b in pairwise(changes)]


def _anchors(matrix: Array, edges: Array) -> Array:
    """[subject, anchor, term]: each subject's own extreme rows, made up from the others' rows."""
    n_terms = matrix.shape[1]
    if n_terms == 1 and np.isin(matrix, (0, 1)).all():
        return np.ones((1, 1, 1))
    distinct = np.unique(matrix[matrix.any(axis=1)], axis=0)[::-1]
    if len(distinct) == n_terms:
        return distinct[None]
    whitening = np.linalg.inv(np.linalg.qr(distinct, mode="r"))
    shared = distinct[extreme_rows(distinct @ whitening)]
    anchors = []
    for first, last in pairwise(edges):
        own = np.unique(matrix[first:last], axis=0)[::-1]
        chosen = extreme_rows(np.vstack([own, 1e-6 * shared]) @ whitening)
        anchors.append(np.vstack([own, shared])[chosen])
    return np.array(anchors)


def extreme_rows(rows: Array) -> Array:
    """Rows that span the most volume, picked one by one."""
    rest, chosen = rows.copy(), []
    for _ in range(rows.shape[1]):
        lengths = np.linalg.norm(rest, axis=1)
        chosen.append(best := np.argmax(lengths >= lengths.max() * (1 - 1e-9)))
        direction = rest[best] / lengths[best]
        rest -= np.outer(rest @ direction, direction)
    return np.sort(chosen)
