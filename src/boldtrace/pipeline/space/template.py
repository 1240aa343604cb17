"""The template, MNI152NLin6Asym, and the grids of outputs."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from nibabel.affines import from_matvec
from nibabel.nifti1 import Nifti1Image

from ..arrays import Array
from ..errors import InputError

SPACE = "MNI152NLin6Asym"
SPACES = (SPACE, "MNI152NLin2009cAsym")
TISSUES = ("CSF", "GM", "WM")
DATA = Path(__file__).with_name("data")

_CORNER = np.array([-90.0, -126.0, -72.0])
_EXTENT = np.array([180.0, 216.0, 180.0])


class Grid(NamedTuple):
    """A grid's shape in voxels, and the 4 x 4 matrix from its indices to RAS millimetres."""

    shape: tuple[int, ...]
    affine: Array


def output_grid(resolution: float = 2) -> Grid:
    """The template's field of view in RAS order, with voxels of `resolution` mm."""
    shape = tuple(int(extent / resolution + 1e-6) + 1 for extent in _EXTENT)
    return Grid(shape, from_matvec(np.eye(3) * resolution, _CORNER))


TEMPLATE_GRID = output_grid(2)


def check_space(space: str) -> None:
    """Raise `InputError` unless an atlas is bundled for this template space."""
    if space not in SPACES:
        raise InputError(
            f"There is no atlas for the space '{space}'.",
            f"Use images in {' or '.join(SPACES)}.",
        )


def template_head() -> Array:
    """The T1-weighted head on `TEMPLATE_GRID`, scaled so that white matter is about 1."""
    return bundled(f"tpl-{SPACE}_res-02_T1w")[0]


def template_mask() -> Array:
    """The brain on `TEMPLATE_GRID`, with its ventricles."""
    return bundled(f"tpl-{SPACE}_res-02_desc-brain_mask")[0] > 0


def template_brain() -> Array:
    """The template's T1-weighted image on `TEMPLATE_GRID`, zero outside the brain."""
    return template_head() * template_mask()


def tissue_priors() -> Array:
    """[tissue, x, y, z] probabilities on `TEMPLATE_GRID`, in the order of `TISSUES`."""
    return np.moveaxis(bundled(f"tpl-{SPACE}_res-02_probseg")[0], -1, 0)


def brain_mask(shape: tuple[int, ...], affine: Array) -> Array:
    """The template's brain on any grid of its space."""
    return look_up(*bundled(f"tpl-{SPACE}_res-01_desc-brain_mask"), Grid(shape, affine)) > 0


@cache
def bundled(name: str) -> tuple[Array, Array]:
    """The read-only voxels and affine of an image in the package."""
    image = Nifti1Image.from_filename(DATA / f"{name}.nii.gz")
    data = np.asarray(image.dataobj)
    data = np.ascontiguousarray(data, np.float32 if data.dtype.kind == "f" else None)
    data.flags.writeable = False
    return data, np.asarray(image.affine)


def look_up(labels: Array, affine: Array, grid: Grid) -> Array:
    """The label at the centre of each voxel of `grid`; 0 beyond the labelled image."""
    matrix, axes = np.linalg.inv(affine) @ grid.affine, np.indices(grid.shape[:3], sparse=True)
    nearest, inside = [], np.True_
    for row, size in zip(matrix, labels.shape, strict=False):
        # Skipping zeros keeps the indices of an unturned grid one-dimensional. The nudge sends
        # every centre that lies between two voxels the same way.
        place = sum((row[n] * axes[n] for n in range(3) if row[n]), row[3] + 1e-3)
        nearest.append((index := np.rint(place).astype(int)).clip(0, size - 1))
        inside = inside & (index >= 0) & (index < size)
    return labels[tuple(nearest)] * inside
