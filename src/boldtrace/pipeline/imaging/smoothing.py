"""Gaussian smoothing among a mask's voxels alone, so that its edge is not darkened."""

import numpy as np

from ..arrays import Array
from ..compute.kernels import vector_kernel
from ..compute.threads import parallel_map
from .filters import gaussian_weights
from .geometry import bounding_box

_VOLUMES_AT_ONCE = 32


def smooth_rows(data: Array, mask: Array, sigmas: Array, threads: int = 1) -> None:
    """Smooth float32 [time, voxel] in place. Voxels are as in `array[mask]`; sigmas in voxels."""
    halves = [weights[len(weights) // 2 :] for weights in map(gaussian_weights, sigmas)]
    taps = tuple(half.astype(np.float32) for half in halves)
    padded = np.pad(mask[bounding_box(mask)], [(len(half) - 1, len(half)) for half in halves])
    starts, ends = np.flatnonzero(np.diff(padded.ravel(), prepend=False)).reshape(-1, 2).T
    # Each unbroken line of the mask: where it starts and ends in a frame, and starts in a row.
    lines = np.column_stack([starts, ends, np.cumsum(ends - starts) - (ends - starts)])
    planes = np.flatnonzero(np.diff(starts // padded[0].size, prepend=-1, append=-1))
    weights = np.ones((1, data.shape[1]), np.float32)
    _smooth(weights, weights[0].copy(), lines, planes, padded.shape, *taps)
    scale = 1 / weights[0]
    parallel_map(
        lambda rows: _smooth(rows, scale, lines, planes, padded.shape, *taps),
        np.split(data, range(_VOLUMES_AT_ONCE, len(data), _VOLUMES_AT_ONCE)),
        threads,
    )


@vector_kernel
def _smooth(
    rows: Array,
    scale: Array,
    lines: Array,
    planes: Array,
    shape: tuple[int, ...],
    along_x: Array,
    along_y: Array,
    along_z: Array,
) -> None:
    """A plane at a time, which stays in the processor's cache, and only where the mask is."""
    width, area = shape[2], shape[1] * shape[2]
    frame = np.zeros(shape[0] * area, np.float32)
    once, twice = np.zeros(area, np.float32), np.zeros(area, np.float32)
    for time in range(len(rows)):
        row = rows[time]
        for line in range(len(lines)):
            target, source = frame[lines[line, 0] : lines[line, 1]], row[lines[line, 2] :]
            for voxel in range(len(target)):
                target[voxel] = source[voxel]
        for plane in range(len(planes) - 1):
            own = lines[planes[plane] : planes[plane + 1]]
            corner = own[0, 0] // area * area
            first, last = own[0, 0] - corner, own[-1, 1] - corner
            near = len(along_z) - 1
            far = near + (len(along_y) - 1) * width
            _blur(frame, corner + first - far, area, along_x, once[first - far : last + far])
            _blur(once, first - near, width, along_y, twice[first - near : last + near])
            _blur(twice, first, 1, along_z, once[first:last])
            for line in range(len(own)):
                source = once[own[line, 0] - corner : own[line, 1] - corner]
                target, factor = row[own[line, 2] :], scale[own[line, 2] :]
                for voxel in range(len(source)):
                    target[voxel] = source[voxel] * factor[voxel]


@vector_kernel
def _blur(source: Array, start: int, stride: int, taps: Array, result: Array) -> None:
    """A symmetric filter from `source[start]` on. `taps` are its centre and then one side."""
    centre, weight = source[start:], taps[0]
    for voxel in range(len(result)):
        result[voxel] = weight * centre[voxel]
    for tap in range(1, len(taps)):
        before, after = source[start - tap * stride :], source[start + tap * stride :]
        weight = taps[tap]
        for voxel in range(len(result)):
            result[voxel] += weight * (before[voxel] + after[voxel])
