"""F tests and repeated measures under sign flips of whole people.

The residuals under the null hypothesis are flipped, all of a person's scans together (the wild
bootstrap). So each person keeps their variance, and their scans keep their correlation. The null
model weighs each group by its variance over the whole map, or a noisy group's errors would pass
into everyone's residuals. The score is a nominal z, from the map's median degrees of freedom; the
flips calibrate it.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import block_diag

from ...arrays import Array
from ...glm.scores import f_to_z, t_to_z
from ..cluster_kernels import TABLE_KNEE, TABLE_POINTS
from ..design import GroupDesign
from ..factorial.anova import Anova, PersonLayout
from ..method import SchemeName
from .schemes import PermutationScheme, person_flips
from .skew import pooled_skewness, skew_factor

_BLOCK = 1024  # voxels at a time, to stay in the processor's cache
_SAMPLED = 4096  # voxels, for the groups' variances


class AnovaRefits:
    """The nominal z of `effects` [row, (component,) voxel]. A flip skips those below `floor`."""

    def __init__(
        self, effects: Array, design: GroupDesign, floor: float, mask: Array, voxel_size: ArrayLike
    ) -> None:
        self.components = effects.shape[1] if effects.ndim == 3 else 1
        self.layout = PersonLayout(design, self.components)
        self.model, count = self.layout.model(), effects.shape[-1]
        people, slots, _ = self.layout.matrix.shape
        self.parts = [slice(first, first + _BLOCK) for first in range(0, count, _BLOCK)]
        # [voxel, person, slot], so that scattered voxels are quick to gather.
        self.residuals = np.empty((count, people, slots), np.float32)
        scores = np.empty((self.model.tested, people, count), np.float32)
        direction, dofs = np.empty((self.model.tested, count)), np.empty((2, count))
        self.weights = _weights(self.layout, effects[..., :: 1 + count // _SAMPLED])
        for part in self.parts:
            own = _null_residuals(self.model, self.weights, *self.layout.values(effects[..., part]))
            self.residuals[part] = own.transpose(2, 0, 1)
            estimate, errors = self.model.parts(own)
            dofs[:, part] = self.model.dofs(errors)
            direction[:, part] = estimate / _length(estimate, 0)
            scores[:, :, part] = errors.swapaxes(0, 1) / _length(errors, (0, 1))
        scores *= np.sqrt(self.model.tested, dtype=np.float32)
        # In an F test each voxel has its own direction, so a neighbour's sign says nothing.
        self.skewness = pooled_skewness(scores, direction, mask, voxel_size, len(scores) == 1)
        known = np.isfinite(dofs).all(axis=0)
        rows, dof = np.median(dofs[:, known], axis=1) if known.any() else (1, 1)
        points = np.arange(TABLE_POINTS) / TABLE_POINTS
        roots = TABLE_KNEE * points / (1 - points)
        z = f_to_z(roots**2, rows, dof) if self.model.tested > 1 else t_to_z(roots, dof)
        self.table = np.maximum(z, 0).astype(np.float32)
        self.least = roots[max(np.searchsorted(self.table, floor) - 1, 0)] ** 2 * (floor > 0)
        # Every component has the same design, so the forms of one serve them all.
        self.forms = _bounding_forms(PersonLayout(design).model(), self.least).astype(np.float32)

    def schemes(self, most: int, seed: int) -> dict[SchemeName, PermutationScheme]:
        return {"wild bootstrap": person_flips(self.residuals.shape[1], most, seed)}

    def permuted(self, scheme: PermutationScheme, rows: slice) -> Iterator[tuple[Array, Array]]:
        """For each of these flips, the voxels that may reach the floor, and their z."""
        signs = scheme.signs[rows].astype(np.float32)
        for own, voxels in zip(signs, self._candidates(signs), strict=True):
            z = np.empty(len(voxels), np.float32)
            for first in range(0, len(voxels), _BLOCK):
                values = self._values(voxels[first : first + _BLOCK]) * own[:, None, None]
                z[first : first + _BLOCK] = self._z(self._t(self.model, values))
            yield voxels, z

    def observed(self, voxels: Array, without: int | None, allow_for_skew: bool) -> Array:
        """The z of these voxels, perhaps `without` one person."""
        present = np.arange(self.residuals.shape[1]) != without
        z, model = np.zeros(len(voxels), np.float32), self.layout.model(present)
        for first in range(0, len(voxels) * model.is_possible, _BLOCK):
            own = voxels[first : first + _BLOCK]
            t = self._t(model, self._values(own) * present[:, None, None])
            if allow_for_skew:  # of t along the direction of the estimate
                t *= skew_factor(abs(t) * np.sqrt(model.tested), self.skewness[:, own])
            z[first : first + _BLOCK] = self._z(t)
        return z

    def _values(self, voxels: Array) -> Array:
        return np.ascontiguousarray(self.residuals[voxels].transpose(1, 2, 0))

    def _t(self, model: Anova, values: Array) -> Array:
        """The root of F, with the sign of a single column's effect."""
        estimate, errors = model.parts(values)
        size = estimate[0] * np.sign(model.length) if model.tested == 1 else _length(estimate, 0)
        spread = _length(errors, (0, 1))
        return np.where(spread > 1e-5, size / spread, 0)  # as residuals have a length of 1

    def _z(self, t: Array) -> Array:
        position = np.minimum(abs(t) / (abs(t) + TABLE_KNEE) * TABLE_POINTS, TABLE_POINTS - 1.001)
        below = position.astype(np.int32)
        low, high = self.table[below], self.table[below + 1]
        return np.sign(t) * (low + (position - below) * (high - low))

    def _candidates(self, signs: Array) -> list[Array]:
        count, people, slots = self.residuals.shape
        if not self.least:
            return [np.arange(count)] * len(signs)
        scans = people * slots // self.components
        forms = (self.forms[:, None] * signs[:, :, None]).reshape(-1, scans)
        loads, least = self.model.loads.astype(np.float32), np.float32(0.999 * self.least)
        passed = np.empty((len(signs), count), bool)
        for part in self.parts:
            own = np.ascontiguousarray(self.residuals[part].transpose(1, 2, 0))
            limit = least * _length(loads @ own, (0, 1)) ** 2
            products = forms @ own.reshape(scans, -1)
            products = products.reshape(-1, len(signs), self.components, own.shape[2])
            np.greater(np.einsum("fpcv,fpcv->pv", products, products), limit, out=passed[:, part])
        return [np.flatnonzero(row) for row in passed]


def _weights(layout: PersonLayout, effects: Array) -> Array:
    """For each person, the inverse of their group's share in the residual variance."""
    model, (values, present) = layout.model(), layout.values(effects)
    residuals = _null_residuals(model, np.ones(len(values)), values, present)
    residuals -= model.basis @ np.tensordot(model.basis, residuals, ((0, 1), (0, 1)))
    squares = ((residuals / _length(residuals, (0, 1))) ** 2).sum(axis=(1, 2))
    free = layout.slots - (model.basis**2).sum(axis=(1, 2))
    spreads = np.bincount(layout.cells, squares) / np.maximum(np.bincount(layout.cells, free), 1)
    return 1 / np.maximum(spreads / max(spreads.max(), 1e-30), 1e-4)[layout.cells]


def _null_residuals(model: Anova, weights: Array, values: Array, present: Array) -> Array:
    """What the untested columns leave, at a length of 1. Those not `present` have zeros."""
    basis = model.basis[:, :, : -model.tested]
    weighted = basis * weights[:, None, None]
    products, squares = np.tensordot(values, weighted, ((0, 1), (0, 1))), basis.mT @ weighted
    fitted = products @ np.linalg.inv(squares.sum(axis=0))
    if len(partial := np.flatnonzero(~present.all(axis=0))):
        gram = np.tensordot(present[:, partial].T, squares, 1) + 1e-10 * np.eye(basis.shape[2])
        fitted[partial] = np.linalg.solve(gram, products[partial, :, None])[..., 0]
    residuals = (values - basis @ fitted.T) * present[:, None]
    size = _length(residuals, (0, 1))
    return residuals * (size > 1e-12 * _length(values, (0, 1))) / size


def _bounding_forms(model: Anova, f: float) -> Array:
    """A few linear forms [form, person, slot] by which most voxels are known to lie below `f`.

    F exceeds f where a quadratic form of the data exceeds f times the sum of the people's squared
    parts, taken before the fit. No flip changes that sum, and the form's positive part bounds it.
    """
    basis = model.basis.reshape(-1, model.basis.shape[2])
    own, free = basis[:, -model.tested :], np.eye(len(basis)) - basis @ basis.T
    weights = np.asarray(block_diag(*model.loads.mT @ model.loads))
    sizes, axes = np.linalg.eigh(own @ own.T + f * (weights - free @ weights @ free))
    kept = sizes > 1e-9
    return (axes[:, kept] * np.sqrt(sizes[kept])).T.reshape(-1, *model.basis.shape[:2])


def _length(values: Array, axes: int | tuple[int, ...]) -> Array:
    return np.maximum(np.sqrt((values * values).sum(axis=axes)), 1e-30)
