"""A run inside a mask, as an array of time by voxel."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from nibabel.affines import voxel_sizes

from ..arrays import Array
from ..damage.bridging import bridge
from ..errors import InputError
from .filters import FWHM_PER_SIGMA
from .headers import read_header
from .images import Volume, read_frames, read_volume, write_frames
from .smoothing import smooth_rows


@dataclass(frozen=True)
class MaskedSeries:
    """A run's voxels within a mask.

    `data` is float32 [time, voxel], with the voxels in the order of `array[mask]`.
    """

    data: Array
    mask: Array
    affine: Array

    def volume(self, values: Array, fill: float = 0) -> Volume:
        """One value for each voxel, put back on the grid."""
        data = np.full(self.mask.shape, fill, values.dtype)
        data[self.mask] = values
        return Volume(data, self.affine)


def read_series(
    bold: Path, mask: Path | Volume, fwhm: float = 0, threads: int = 1, damaged: Sequence[int] = ()
) -> MaskedSeries:
    """Read a run inside a mask on the same grid, and smooth it without a second copy.

    The `damaged` volumes are replaced by a line between their neighbours. Voxels that are NaN or
    infinite in any other volume leave the mask.
    """
    header = read_header(bold)
    region = mask if isinstance(mask, Volume) else read_volume(mask)
    if region.data.shape != header.shape or not np.allclose(
        region.affine, header.affine, atol=0.01
    ):
        raise InputError(
            "The run and its mask are on different grids.",
            "Use the mask of the same space and resolution.",
            bold,
        )
    within = region.data > 0
    stored_order = stored_indices(within)
    data = np.empty((header.volumes, len(stored_order)), np.float32)
    finite = np.ones(len(stored_order), bool)
    for index, row in enumerate(read_frames(header, stored_order)):
        data[index] = row
        if header.dtype.kind == "f" and index not in damaged:
            finite &= np.isfinite(row)
    if not finite.any():
        raise InputError(
            "No voxel in the mask has a finite value in every volume.",
            "Check the mask, and look for a volume of NaNs.",
            bold,
        )
    if not finite.all():
        within[within] = finite
        data = _keep_columns(data, finite)
    bridge(data, damaged)
    series = MaskedSeries(data, within, header.affine)
    smooth_in_place(series, fwhm, threads)
    return series


def write_series(
    path: Path, series: MaskedSeries, repetition_time: float, threads: int = 1
) -> None:
    """Write a run in the template's space as float32, zero outside its mask."""
    write_frames(
        path,
        lambda index: series.volume(series.data[index]).data,
        len(series.data),
        series.affine,
        repetition_time,
        threads=threads,
        space="mni",
    )


def smooth(series: MaskedSeries, fwhm: float, threads: int = 1) -> MaskedSeries:
    """Gaussian smoothing (mm) among the mask's voxels alone, so that its edge is not darkened."""
    if fwhm <= 0:
        return series
    smoothed = MaskedSeries(series.data.astype(np.float32, order="C"), series.mask, series.affine)
    smooth_in_place(smoothed, fwhm, threads)
    return smoothed


def smooth_in_place(series: MaskedSeries, fwhm: float, threads: int = 1) -> None:
    """As `smooth`, without a second copy of the run."""
    if fwhm > 0:
        sigmas = fwhm / FWHM_PER_SIGMA / voxel_sizes(series.affine)
        smooth_rows(series.data, series.mask, sigmas, threads)


def stored_indices(mask: Array) -> Array:
    """Where each voxel of `array[mask]` lies in a volume as NIfTI stores it, x fastest."""
    return np.ravel_multi_index(np.nonzero(mask), mask.shape, order="F")


def _keep_columns(data: Array, keep: Array) -> Array:
    """`data[:, keep]` in the memory of `data`."""
    kept = data.reshape(-1)[: len(data) * keep.sum()].reshape(len(data), -1)
    for row, target in zip(data, kept, strict=True):
        target[:] = row[keep]
    return kept
