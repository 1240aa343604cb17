"""The field that makes two images of opposite phase-encoding polarity agree.

The model is that of Andersson, Skare and Ashburner (2003): each image is displaced along its own
direction and brightened where it was stretched. The field is a cubic B-spline, fitted coarse to
fine, with the head's movement between the two images estimated on the way. As in FSL's topup, the
field is the stiffer the more the images still differ: it must not bend to explain their contrast.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from ....arrays import Array
from ....imaging.filters import downsample, separable
from ....imaging.geometry import bounding_box, crop, grid_points, move
from ....imaging.images import Volume
from ....imaging.interpolation import inside, resample, sample_spline, spline_coefficients
from ..motion import Aligner
from ..raw import foreground
from .field import REVERSED_POLARITY, Field

# Voxel size, blur and knot spacing in mm, and iterations.
_LEVELS = ((6, 6, 24, 30), (5, 3, 14, 30), (4, 2, 9, 30), (2.5, 1, 6, 30))
# The stiffness holds up to this median squared difference, which real spin-echo pairs retain.
# A spin-echo image and a gradient-echo run are left with ten times as much.
_STIFFNESS, _LEAST_MISFIT = 0.01, 0.001


@dataclass(frozen=True)
class _Side:
    """An image; its shift (mm) for one unit of the field; the matrix from the first's world."""

    image: Volume
    shift: Array
    matrix: Array


def field_from_pair(
    first: Volume, first_shift: Array, second: Volume, second_shift: Array
) -> Field:
    """The field on the first image's grid. Each shift is its image's displacement (mm) at 1 Hz."""
    # The unknown is the first image's displacement in mm, whatever the readout time.
    unit = float(np.linalg.norm(first_shift))
    sides = [
        _Side(_scaled(first), first_shift / unit, np.eye(4)),
        _Side(_scaled(second), second_shift / unit, np.eye(4)),
    ]
    head = crop(first, bounding_box(foreground(first), int(15 / first.voxel_sizes.min())))
    field = Volume(np.zeros_like(head.data), head.affine)
    stiffness = _STIFFNESS
    for size, blur, spacing, iterations in _LEVELS:
        level = _Disagreement(downsample(head, size), sides, blur, spacing)
        start = level.knots_for(field)
        found = minimize(
            level.cost,
            start.ravel().astype(float),
            args=(stiffness,),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": iterations, "maxcor": 6, "ftol": 1e-5, "gtol": 0},
        )
        field = Volume(separable(found.x.reshape(start.shape), level.basis), level.grid.affine)
        one, other = level.corrected(found.x)
        misfit = float(np.median(np.square(one - other)[one + other > np.mean(one + other)]))
        stiffness = _STIFFNESS * max(1, misfit / _LEAST_MISFIT)
        movement = Aligner(Volume(one, field.affine)).align(other, np.eye(4))
        image, matrix = sides[1].image, sides[1].matrix
        rescaled = Volume(image.data * (one.sum() / other.sum()), image.affine)
        moved = matrix if movement is None else matrix @ movement
        sides[1] = replace(sides[1], image=rescaled, matrix=moved)
    final = _Disagreement(head, sides, blur=0, spacing=_LEVELS[-1][2])
    knots = final.knots_for(field)
    return Field(
        Volume(separable(knots, final.basis) / unit, head.affine),
        Volume(np.mean(final.corrected(knots), axis=0), head.affine),
        REVERSED_POLARITY,
    )


def _scaled(image: Volume) -> Volume:
    return Volume(image.data / image.data[foreground(image)].mean(), image.affine)


class _Disagreement:
    """The disagreement of the corrected images on one grid, as a function of the knots."""

    def __init__(self, grid: Volume, sides: list[_Side], blur: float, spacing: float) -> None:
        self.grid, shape, sizes = grid, grid.data.shape, grid.voxel_sizes
        splines = [_basis(n, size, spacing) for n, size in zip(shape, sizes, strict=True)]
        self.spacing, self.basis = spacing, [values for values, _ in splines]
        along = np.linalg.solve(grid.affine[:3, :3], sides[0].shift) * sizes
        axis = int(np.abs(along).argmax())
        self.slope_basis = [spline[index == axis] for index, spline in enumerate(splines)]
        self.knot_shape = tuple(values.shape[1] for values in self.basis)
        self.coefficients, self.points, self.steps, self.rates = [], [], [], []
        self.seen = np.ones(shape, bool)
        for side in sides:
            image, to_voxels = side.image, np.linalg.inv(side.image.affine)
            points = move(to_voxels @ side.matrix @ grid.affine, grid_points(shape, np.eye(4)))
            self.seen &= inside(image.data.shape, points).reshape(shape)
            self.coefficients.append(spline_coefficients(image.data, blur / image.voxel_sizes))
            self.points.append(points)
            self.steps.append((to_voxels[:3, :3] @ side.shift).astype(np.float32))
            self.rates.append(float(np.sign(along[axis]) * side.shift @ sides[0].shift))

    def knots_for(self, field: Volume) -> Array:
        values = resample(field, self.grid.data.shape, self.grid.affine, order=3, fill=None).data
        return separable(values, [np.linalg.pinv(basis, rcond=0.02) for basis in self.basis])

    def corrected(self, knots: Array) -> list[Array]:
        return [values * stretch * self.seen for values, _, stretch in self._undistort(knots)]

    def cost(self, flat: Array, stiffness: float) -> tuple[float, Array]:
        """Squared difference plus the field's squared gradient, and its derivative."""
        (one, one_slope, one_stretch), (two, two_slope, two_stretch) = self._undistort(flat)
        difference = (one * one_stretch - two * two_stretch) * self.seen
        by_field = difference * (one_slope * one_stretch - two_slope * two_stretch)
        by_slope = difference * (one * self.rates[0] - two * self.rates[1])
        gradient = separable(by_field, [basis.T for basis in self.basis]).astype(float)
        gradient += separable(by_slope, [basis.T for basis in self.slope_basis])
        cost = 0.5 * float(np.square(difference).sum(dtype=float))
        knots = flat.reshape(self.knot_shape)
        stiffness *= self.spacing / self.grid.voxel_sizes.prod()
        for axis in range(3):
            steps = np.diff(knots, axis=axis)
            cost += 0.5 * stiffness * np.square(steps).sum()
            gradient -= stiffness * np.diff(steps, axis=axis, prepend=0, append=0)
        return cost, gradient.ravel()

    def _undistort(self, flat: Array) -> list[tuple[Array, Array, Array]]:
        """Each image's displaced values, their derivative by the field, and the stretch."""
        knots = flat.reshape(self.knot_shape)
        field, slope = separable(knots, self.basis), separable(knots, self.slope_basis)
        results = []
        for coefficients, points, step, rate in zip(
            self.coefficients, self.points, self.steps, self.rates, strict=True
        ):
            displaced, nudge = points + field.reshape(-1, 1) @ step[None], np.eye(4)
            nudge[:3, 3] = 0.02 * step
            values = sample_spline(coefficients, displaced).reshape(field.shape)
            ahead = sample_spline(coefficients, displaced, nudge).reshape(field.shape)
            results.append((values, (ahead - values) / 0.02, 1 + rate * slope))
        return results


def _basis(count: int, size: float, spacing: float) -> tuple[Array, Array]:
    """Cubic B-splines [voxel, knot] every `spacing` mm along an axis, and their slopes per mm."""
    positions = (np.arange(count) - (count - 1) / 2) * size / spacing
    reach = int(np.ceil(positions[-1])) + 1
    offsets = positions[:, None] - np.arange(-reach, reach + 1)
    outer, inner = (np.maximum(width - np.abs(offsets), 0) for width in (2, 1))
    values = (outer**3 - 4 * inner**3) / 6
    slopes = -np.sign(offsets) * (outer**2 - 4 * inner**2) / (2 * spacing)
    return values.astype(np.float32), slopes.astype(np.float32)
