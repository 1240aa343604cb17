"""`boldtrace.region_masker`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from nibabel.nifti1 import Nifti1Image

from ...pipeline.arrays import Array
from ...pipeline.errors import InputError
from ...pipeline.imaging.images import read_volume
from ...pipeline.space.template import SPACE, check_space
from ...rois.regions import Region, define_regions
from ..inputs.in_memory import saved_inputs
from ..inputs.stated_settings import state_settings
from .calling import AnyPath, public

if TYPE_CHECKING:
    from nilearn.maskers import NiftiLabelsMasker


@public
def region_masker(
    regions: Mapping[str, Mapping[str, Any]],
    mask: AnyPath | Nifti1Image,
    *,
    csf: AnyPath | Nifti1Image | None = None,
    space: str = SPACE,
) -> "NiftiLabelsMasker":  # pyright: ignore[reportGeneralTypeIssues]
    """A fitted nilearn masker that averages the same voxels as boldtrace's regions do.

    Parameters
    ----------
    regions : dict
        As the `[regions]` section of `analysis.toml`. An atlas region keeps its gap from the other
        regions that are given here.
    mask : path or image
        The brain mask of the images to be read, which also gives their grid.
    csf : path or image, optional
        The person's probability map of CSF, which atlas regions leave out. `run` always does so
        where it has such a map.
    space : str
        The template that the images are in.

    Returns
    -------
    NiftiLabelsMasker
        Its labels are 1, 2, ... in the order of `regions`, under their names. It does not clean
        the series.

    Raises
    ------
    InputError
        For what a labels masker cannot do: regions that overlap, that are cut by `within`, that
        ask for an eigenvariate, or too little of which lies in the mask.

    Examples
    --------
    >>> import boldtrace
    >>> from pathlib import Path
    >>> (bold,) = Path("results/sub-01/func").glob("*_desc-preproc_bold.nii.gz")
    >>> (mask,) = Path("results/sub-01/func").glob("*_desc-brain_mask.nii.gz")
    >>> regions = {"caudate": {"atlas": "caudate"}, "visual": {"sphere": [0, -80, 4]}}
    >>> boldtrace.region_masker(regions, mask).transform(bold).shape[1]
    2
    """
    from nilearn.maskers import NiftiLabelsMasker

    check_space(space)
    stated = state_settings({"regions": regions}).resolve("region_masker").regions
    if not stated:
        raise InputError("No region is given.", 'Name one, as in {"a": {"atlas": "caudate"}}.')
    for name in (name for name, one in stated.items() if one.within or one.summary != "mean"):
        cause = f"A masker gives plain means, and '{name}' sets `within` or `summary`."
        raise InputError(cause, "Leave that out, or read the series that `run` writes.")
    with saved_inputs() as inputs:
        files = inputs.file(mask, "mask", "image"), inputs.file(csf, "csf", "image")
        brain, fluid = (file and read_volume(file) for file in files)
    if brain is None:
        raise InputError("`mask` is None.", "Give the brain mask of the images.")
    defined = define_regions(stated, brain.data.shape, brain.affine, space, csf=fluid)
    labels = Nifti1Image(_labels(defined, brain.data > 0), brain.affine)
    names = ["Background", *(region.name for region in defined)]
    return NiftiLabelsMasker(labels, labels=names, standardize=None).fit()


def _labels(regions: list[Region], brain: Array) -> Array:
    labels = np.zeros(brain.shape, np.int32)
    for number, region in enumerate(regions, 1):
        own = region.mask & brain
        if not own.any() or own.sum() < region.min_coverage * region.mask.sum():
            cause = f"Only {own.sum()} of the {region.mask.sum()} voxels of '{region.name}'"
            raise InputError(f"{cause} are in the mask.", "Leave it out, or lower min_coverage.")
        if taken := labels[own].max():
            cause = f"'{regions[taken - 1].name}' and '{region.name}' share voxels."
            raise InputError(cause, "A voxel has one label, so make a masker for each.")
        labels[own] = number
    return labels
