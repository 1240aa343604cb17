"""Effects that no formula names, which keep the named ones from standing in for them.

Terms are correlated over people. If groups differ in one parameter and only another may show it,
that correlation passes the difference on. So what sorts people in any formula may move every
varying value, as in a multivariate regression. Likewise a slope would absorb differences between
people whose mean of its covariate differs, unless that mean may move their level (Mundlak 1978).
"""

import numpy as np

from ....pipeline.arrays import Array
from ..formulas import independent_columns

#: With less of a covariate's variance between people, they carry under a twentieth of its slope.
_LEAST_BETWEEN = 0.05


def own_means(cells: Array, subjects: Array, trials: Array, count: int) -> Array:
    """[subject, latent]: people's means of the covariates in which they differ, and otherwise 0.

    `cells` [cell, latent] is a parameter's design in its basis, whose first member is the level if
    it has one. `subjects` and `trials` give each cell's person and weight.
    """
    if not np.allclose(cells[:, 0], 1):
        return np.zeros((count, cells.shape[1]))
    away = cells - np.average(cells, axis=0, weights=trials)
    means, totals = np.zeros((count, away.shape[1])), np.bincount(subjects, trials, count)
    np.add.at(means, subjects, away * trials[:, None])
    means /= np.maximum(totals, 1e-30)[:, None]
    return means * (totals @ means**2 > _LEAST_BETWEEN * trials @ away**2 + 1e-12)


def own_centring(means: Array) -> Array:
    """[subject, latent, latent]: to the level at a person's own `means` of the covariates.

    People vary in this level. If they varied in that at the sample's mean, which lies far from
    some of them, like behaviour in their own ranges would seem to show that they share a slope.
    """
    centring = np.tile(np.eye(means.shape[1]), (len(means), 1, 1))
    centring[:, 0] += means
    return centring


def nuisance_effects(
    between: Array, offered: list[Array], design: Array, cells: Array, subjects: Array
) -> Array:
    """[subject, latent, effect]: one parameter's further effects.

    `offered` has columns [subject, n] for each varying latent value. Those are taken that the
    data can tell from the named terms, whose matrices are `between` [subject, latent, term] and
    `design` [cell, term]. Each is orthogonal to these over people, so their means are the sample's.
    """
    count, size = between.shape[:2]
    found, by_cell = [], []
    for latent, columns in enumerate(offered):
        named = np.column_stack([np.ones(count), between[:, latent]])
        for column in _beyond(named, columns).T * np.sqrt(count):
            if abs(own := cells[:, latent] * column[subjects]).max() > 1e-9:
                found.append(np.outer(column, np.arange(size) == latent))
                by_cell.append(own)
    if not found:
        return np.zeros((count, size, 0))
    told = independent_columns(np.column_stack([design[:, design.any(axis=0)], *by_cell]))
    return np.stack(found, axis=2)[..., told[-len(found) :]]


def _beyond(named: Array, columns: Array) -> Array:
    """An orthonormal basis of what `columns` add to `named`."""
    named, columns = (each[:, each.any(axis=0)] for each in (named, columns))
    both = np.hstack([named, columns])
    new = independent_columns(both)
    return np.linalg.qr(both[:, new])[0][:, new[: named.shape[1]].sum() :]
