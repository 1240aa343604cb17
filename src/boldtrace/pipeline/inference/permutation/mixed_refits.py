"""The mixed-effects model, fitted again for each permutation.

A mean is tested by sign flips. A group difference or slope is tested by shuffles and by sign
flips, and takes the larger p: shuffles alone are liberal when the spread goes with the tested
column, and flips alone when errors are skewed.

The score is the nominal z: the model's own t, at the residual degrees of freedom or Welch's. The
permutations calibrate it. The more cautious z of `group_test` would seldom reach the cluster
threshold in a small group, and so lose power.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from ...arrays import Array
from ...glm.scores import t_to_z
from ..cluster_kernels import TABLE_KNEE, TABLE_POINTS, look_up_z
from ..design import GroupDesign
from ..method import SchemeName
from ..mixed import as_sample, without_subject
from .schemes import PermutationScheme, shuffles, sign_flips, tested_column
from .screening import Screen
from .skew import pooled_skewness, skew_factor

_BLOCK = 8192  # voxels


class MixedRefits:
    """The nominal z of `effects` [subject, voxel]. A permutation skips those well below `floor`."""

    def __init__(
        self,
        effects: Array,
        variances: Array | None,
        design: GroupDesign,
        floor: float,
        mask: Array,
        voxel_size: ArrayLike,
    ) -> None:
        self.design = design
        subjects, columns = design.matrix.shape
        if columns > 1:
            effects = effects.astype(np.result_type(effects, np.float32))
            for first in range(0, effects.shape[1], _BLOCK):
                part = np.s_[:, first : first + _BLOCK]
                own = None if variances is None else variances[part]
                effects[part] = _without_covariates(effects[part], own, design)
        self.table = np.array([_z_row(max(dof, 1)) for dof in range(subjects + 1)])
        self.screen = Screen(as_sample(effects, variances, np.float32), design, floor)
        self.matrix = np.column_stack([self.screen.covariates, tested_column(design)])
        direction = np.ones((1, self.screen.count))
        # Any other test must pass its shuffles too, and they keep the skew wherever it turns.
        self.skewness = pooled_skewness(
            self._scores(), direction, mask, voxel_size, design.tests_mean
        )

    def schemes(self, most: int, seed: int) -> dict[SchemeName, PermutationScheme]:
        design, schemes = self.design, dict[SchemeName, PermutationScheme]()
        if not design.tests_mean:
            schemes["permutations"] = shuffles(design, most, seed)
        # The signs of one or two subjects say nothing of their group's spread.
        if design.tests_mean or design.tests_slope or design.groups is not None:
            name = "sign flips" if design.tests_mean else "wild bootstrap"
            schemes[name] = sign_flips(design, most, seed)
        return schemes

    def permuted(self, scheme: PermutationScheme, rows: slice) -> Iterator[tuple[Array, Array]]:
        """For each of these permutations, the voxels that may reach the floor, and their z."""
        candidates = self.screen.candidates(scheme.columns[rows], scheme.signs[rows])
        for row, voxels in enumerate(candidates, rows.start):
            matrix = np.column_stack([self.screen.covariates, scheme.columns[row]])
            matrix *= scheme.signs[row, :, None]
            yield voxels, self._z(self.screen.sample.fit(matrix, voxels, scheme.groups[row]))

    def observed(self, voxels: Array, without: int | None, allow_for_skew: bool) -> Array:
        """The z of these voxels, perhaps `without` one subject."""
        matrix = self.matrix if without is None else without_subject(self.matrix, without)
        fit = self.screen.sample.fit(matrix, voxels, self.design.groups)
        if allow_for_skew:
            fit[0] *= skew_factor(fit[0] / np.sqrt(fit[1]), self.skewness[:, voxels])
        return self._z(fit)

    def _scores(self) -> Array:
        """Each subject's part in the effect's error, as `pooled_skewness` takes it."""
        sample, matrix = self.screen.sample, self.matrix
        products = (matrix[:, :, None] * matrix[:, None]).reshape(len(matrix), -1)
        scores = np.empty((1, *sample.effects.T.shape), np.float32)
        for first in range(0, self.screen.count, _BLOCK):
            part = slice(first, first + _BLOCK)
            between = sample.fit(matrix, np.arange(self.screen.count)[part])[2]
            weights = 1 / (sample.variances[part] + np.nan_to_num(between)[:, None])
            weights /= weights.max(axis=1, keepdims=True)
            gram = (weights @ products).reshape(len(weights), *matrix.shape[1:] * 2)
            inverse = np.linalg.inv(gram + 1e-9 * np.eye(matrix.shape[1]))
            effects = sample.effects[part]
            residuals = effects - np.matvec(inverse, weights * effects @ matrix) @ matrix.T
            own = inverse[:, -1] @ matrix.T * weights * residuals
            scores[0, :, part] = own.T / np.maximum(np.linalg.norm(own, axis=1), 1e-30)
        return scores

    def _z(self, fit: Array) -> Array:
        z = np.empty(fit.shape[1], np.float32)
        look_up_z(fit, self.table, z)
        return z


@cache
def _z_row(dof: int) -> Array:
    points = np.arange(TABLE_POINTS) / TABLE_POINTS
    return t_to_z(TABLE_KNEE * points / (1 - points), dof).astype(np.float32)


def _without_covariates(effects: Array, variances: Array | None, design: GroupDesign) -> Array:
    """What the untested columns leave, with subjects weighted as in the full model.

    Subjects who sway a difference or slope count for less. Otherwise part of their error would pass
    into everyone's residuals, and flips would understate it where those subjects vary most.
    """
    sample, matrix = as_sample(effects, variances), design.matrix
    between = sample.fit(matrix, np.arange(len(sample.scale)))[2]
    weights = 1 / (sample.variances + np.nan_to_num(between)[:, None])
    if not design.tests_mean:
        weights /= 1 + len(matrix) * design.shares
    weights /= weights.max(axis=1, keepdims=True)
    basis = np.linalg.qr(matrix[:, :-1])[0]
    gram = np.tensordot(weights, basis[:, :, None] * basis[:, None, :], 1)
    gram += 1e-12 * np.eye(basis.shape[1])
    fitted = np.linalg.solve(gram, ((weights * sample.effects) @ basis)[..., None])[..., 0]
    return effects - basis @ fitted.T * sample.scale
