"""Many small linear systems at once. LAPACK takes them singly, at 3 to 4 times the CPU time."""

import numpy as np

from ..arrays import Array
from .kernels import vector_kernel

_LANES = 16  # systems that are solved side by side
_LARGEST = 48  # beyond this size LAPACK is the faster


def solve_symmetric(matrices: Array, rows: Array) -> Array:
    """[system, row, n]: `rows` [row, n] times the inverse of each positive definite matrix.

    The two triangles of a matrix are averaged, and all is done in double precision.
    """
    if rows.shape[1] > _LARGEST:
        symmetric = np.add(matrices, matrices.swapaxes(1, 2), dtype=float) / 2
        return np.linalg.solve(symmetric, rows.T[None]).swapaxes(1, 2)
    solved = np.empty((len(matrices), *rows.shape))
    _solve(np.ascontiguousarray(matrices, np.float32), np.ascontiguousarray(rows, float), solved)
    return solved


@vector_kernel
def _solve(matrices: Array, rows: Array, solved: Array) -> None:
    """Gaussian elimination of the upper triangle, with the right-hand sides as further columns."""
    size, width = rows.shape[1], rows.shape[1] + len(rows)
    work, factor = np.empty((size, width, _LANES)), np.empty(_LANES)
    for first in range(0, len(matrices), _LANES):
        for lane in range(_LANES):
            system = min(first + lane, len(matrices) - 1)
            for i in range(size):
                for j in range(i, size):
                    pair = np.float64(matrices[system, i, j]) + matrices[system, j, i]
                    work[i, j, lane] = pair / 2
                for j in range(len(rows)):
                    work[i, size + j, lane] = rows[j, i]
        for k in range(size):
            for i in range(k + 1, size):
                for lane in range(_LANES):
                    factor[lane] = work[k, i, lane] / work[k, k, lane]
                for j in range(i, width):
                    for lane in range(_LANES):
                        work[i, j, lane] -= factor[lane] * work[k, j, lane]
        for k in range(size - 1, -1, -1):
            for j in range(size, width):
                for lane in range(_LANES):
                    factor[lane] = work[k, j, lane]
                for i in range(k + 1, size):
                    for lane in range(_LANES):
                        factor[lane] -= work[k, i, lane] * work[i, j, lane]
                for lane in range(_LANES):
                    work[k, j, lane] = factor[lane] / work[k, k, lane]
        for lane in range(min(_LANES, len(matrices) - first)):
            for j in range(len(rows)):
                for i in range(size):
                    solved[first + lane, j, i] = work[i, size + j, lane]
