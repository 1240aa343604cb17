"""Dividing a head into brain and not brain along the darkest layer between them."""

from typing import Any

import numpy as np

from ...arrays import Array
from ...compute.kernels import kernel

_LEVELS = 256


def watershed(values: Array, inner: Array, outer: Array) -> Array:
    """Which voxels the `inner` marker reaches before the `outer`, as both grow from bright to dark.

    `values` [x, y, z] are cut off at 0 and 1, and NaN is dark. The flooding is Meyer's (1994);
    Ségonne and colleagues (2004) use it so to find the brain.
    """
    levels = (np.nan_to_num(values).clip(0, 1) * (_LEVELS - 1)).astype(np.uint8)
    labels = np.pad(np.where(inner, 1, 2 * outer).astype(np.uint8), 1, constant_values=3)
    _, ny, nz = labels.shape
    _flood(np.pad(levels, 1).ravel(), labels.ravel(), np.array([1, -1, nz, -nz, ny * nz, -ny * nz]))
    return labels[1:-1, 1:-1, 1:-1] == 1


@kernel
def _flood(levels: Array, labels: Array, steps: Array) -> None:
    """Give each voxel labelled 0 the label 1 or 2. The queue is a linked list for each level."""
    first, last = np.full(_LEVELS, -1, np.int64), np.full(_LEVELS, -1, np.int64)
    following = np.full(len(labels), -1, np.int32)
    for voxel in range(len(labels)):
        if labels[voxel] == 1 or labels[voxel] == 2:
            for step in steps:  # only a marker's surface can grow
                if labels[voxel + step] == 0:
                    _enqueue(voxel, np.int64(levels[voxel]), first, last, following)
                    break
    for level in range(_LEVELS - 1, -1, -1):
        voxel = first[level]
        while voxel >= 0:
            for step in steps:
                near = voxel + step
                if labels[near] == 0:
                    labels[near] = labels[voxel]
                    _enqueue(near, min(np.int64(levels[near]), level), first, last, following)
            voxel = following[voxel]


@kernel
def _enqueue(voxel: int, level: Any, first: Array, last: Array, following: Array) -> None:
    if last[level] < 0:
        first[level] = voxel
    else:
        following[last[level]] = voxel
    last[level] = voxel
