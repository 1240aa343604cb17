"""Separable filters as one small matrix for each axis.

A product of matrices is a chain of filters, and applying it costs no more than applying one.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

import numpy as np

from ..arrays import Array
from .images import Volume

FWHM_PER_SIGMA = math.sqrt(8 * math.log(2))

Edge = Literal["nearest", "constant", "mirror"]


def separable(data: Array, matrices: Sequence[Array]) -> Array:
    """Apply a [new, old] matrix along each of the last three axes. The result is float32."""
    along_x, along_y, along_z = (np.asarray(matrix, np.float32) for matrix in matrices)
    *leading, x, y, z = data.shape
    result = along_x @ np.ascontiguousarray(data, np.float32).reshape(-1, x, y * z)
    result = along_y @ result.reshape(-1, y, z)
    result = result.reshape(-1, z) @ along_z.T
    return result.reshape(*leading, len(along_x), len(along_y), len(along_z))


def gaussian(data: Array, sigma: float | Sequence[float] | Array, mode: Edge = "nearest") -> Array:
    """Blur the last three axes. `sigma` is in voxels: one value, or one for each axis."""
    axes = zip(data.shape[-3:], np.broadcast_to(sigma, 3), strict=True)
    return separable(data, [gaussian_matrix(size, float(width), mode) for size, width in axes])


@lru_cache(maxsize=256)
def gaussian_matrix(size: int, sigma: float, mode: Edge = "nearest") -> Array:
    return convolution_matrix(size, gaussian_weights(sigma), mode)


def gaussian_weights(sigma: float) -> Array:
    """A Gaussian cut at four `sigma` (voxels), as in scipy.ndimage."""
    radius = int(4 * sigma + 0.5)
    offsets = np.arange(-radius, radius + 1)
    weights = np.exp(-0.5 * (offsets / sigma) ** 2) if radius else np.ones(1)
    return weights / weights.sum()


def convolution_matrix(size: int, weights: Array, mode: Edge) -> Array:
    """A read-only matrix whose rows are `weights`, of odd length, centred on each voxel."""
    rows = np.arange(size)[:, None]
    columns = rows + np.arange(len(weights)) - len(weights) // 2
    if mode == "mirror":
        columns = mirrored(columns, size)
    elif mode == "constant":
        weights = weights * ((columns >= 0) & (columns < size))
    matrix = np.zeros((size, size), np.float32)
    np.add.at(matrix, (rows, columns.clip(0, size - 1)), np.broadcast_to(weights, columns.shape))
    matrix.flags.writeable = False
    return matrix


def mirrored(indices: Array, size: int) -> Array:
    """Fold indices back into range, about the centres of the first and last samples."""
    period = max(2 * size - 2, 1)
    return np.minimum(indices % period, -indices % period)


def resize_matrix(size: int, positions: Array) -> Array:
    """Linear interpolation at `positions`, in voxels; the edge repeats."""
    distances = np.abs(np.clip(positions, 0, size - 1)[:, None] - np.arange(size))
    return np.maximum(1 - distances, 0).astype(np.float32)


def downsample(volume: Volume, millimetres: float) -> Volume:
    """Coarsen each axis that is finer than `millimetres`, blurring first against aliasing."""
    matrices, affine = downsampling(volume, millimetres)
    return Volume(separable(volume.data, matrices), affine)


def downsampling(volume: Volume, millimetres: float) -> tuple[list[Array], Array]:
    """The matrices of `downsample`, and the affine of its result."""
    matrices, new_to_old = [], np.eye(4)
    for axis, (size, spacing) in enumerate(
        zip(volume.data.shape[-3:], volume.voxel_sizes, strict=True)
    ):
        factor = max(millimetres / float(spacing), 1.0)
        count = max(round(size / factor), 1)
        first = (size - 1 - factor * (count - 1)) / 2
        blur = gaussian_matrix(size, math.sqrt(factor**2 - 1) / FWHM_PER_SIGMA)
        matrices.append(resize_matrix(size, first + factor * np.arange(count)) @ blur)
        new_to_old[axis, [axis, 3]] = factor, first
    return matrices, volume.affine @ new_to_old
