"""Tests of a change in coupling that a change of variance cannot pass.

Noise shrinks a coefficient, and less so where the sender varies more or is measured better.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ...pipeline.arrays import Array
from ...pipeline.inference.design import GroupDesign
from ...pipeline.inference.factorial.anova import AnovaEstimate
from ...pipeline.inference.factorial.features import estimate_features
from ...pipeline.inference.mixed import GroupEstimate, group_test

_Test = Callable[[Array], GroupEstimate | AnovaEstimate]

# The least share of a region's variance from trial to trial that is taken to be signal. Without a
# floor, a weak edge could have any slope at all, and no difference in it could ever be found.
_LEAST_RELIABILITY = 1 / 3


def p_of_pairs(first: Array, second: Array, signs: Array, one_way: Array) -> Array:
    """By edge, the p of a change with these `signs` from each subject's `second` to their `first`.

    Both are covariances [subject, edge, end, end] in one unit, with the sender first.
    """
    usual = (first + second).mean(axis=0) / 2
    return _p(first - second, usual, signs, one_way, group_test, np.ones(len(first)))


def p_in_design(
    covariances: Array, coefficients: Array, one_way: Array, design: GroupDesign
) -> Array:
    """The same for a design's scans. Of several tested columns, the best counts, by Bonferroni."""
    width, found = design.matrix.shape[1], []
    for column in range(width - design.tested, width):
        order = [*np.delete(np.arange(width), column), column]
        own = replace(design, matrix=design.matrix[:, order], tested=1)
        test = partial(estimate_features, variances=None, design=own)
        signs, usual = np.sign(test(coefficients).effect), covariances.mean(axis=0)
        found.append(_p(covariances, usual, signs, one_way, test, own.matrix[:, -1]))
    return np.minimum(design.tested * np.min(found, axis=0), 1)


def _p(
    values: Array, usual: Array, signs: Array, one_way: Array, test: _Test, unit: Array
) -> Array:
    """`test` estimates a change from values [scan, edge], and finds a change of 1 in `unit`."""
    of_slopes = _p_of_slopes(values, usual, signs, test)
    return np.where(one_way, of_slopes, _p_of_determinant(values, test, unit))


def _p_of_slopes(values: Array, usual: Array, signs: Array, test: _Test) -> Array:
    """The largest p of a change in slope with these signs, over the noise that the data allow.

    With one true slope, the covariance changes by that slope times the change in the sender's
    signal. At one extreme its variance changes by noise alone. At the other it changes by signal
    alone, and the slope is that of the reverse regression, its upper bound (Frisch 1934).
    """
    slope = usual[:, 0, 1] / usual[:, 0, 0]
    least = np.maximum(slope * usual[:, 0, 1] / usual[:, 1, 1], _LEAST_RELIABILITY)
    tests = [test(values[..., 0, 1] - b * values[..., 0, 0]) for b in (0, slope / least)]
    return np.max([np.where(np.sign(one.effect) == signs, one.p, 1) for one in tests], axis=0)


def _p_of_determinant(values: Array, test: _Test, unit: Array) -> Array:
    """The p of a change in the covariances whose determinant is negative.

    Whichever end sends, inputs or noise that vary more add a covariance matrix, and its determinant
    cannot be negative. The change's determinant is tested by the delta method.
    """
    entries = values[..., 0, 0], values[..., 1, 1], values[..., 0, 1]
    of_x, of_y, shared = (test(entry).effect for entry in entries)
    tangent = of_y * entries[0] + of_x * entries[1] - 2 * shared * entries[2]
    found = test(tangent - np.outer(unit, of_x * of_y - shared**2))
    return np.where(found.effect < 0, found.p, 1)
