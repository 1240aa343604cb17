"""The small volumes that are regions of the user's own, and not structures of the atlas."""

from collections.abc import Mapping

import numpy as np

from ....pipeline.arrays import Array
from ....pipeline.errors import InputError
from ....pipeline.glm.statmap import StatMap
from ....pipeline.notes import Note
from ....pipeline.space.groups import check_group
from ....rois.settings import RegionSettings, split_hemispheres
from ...analysis import Analysis
from ..findings import Findings


def own_volumes(analysis: Analysis) -> dict[str, RegionSettings]:
    """A name that the atlas has too means the atlas's structure."""
    regions = analysis.regions | split_hemispheres(analysis.regions)
    names = [name for name in analysis.group.small_volumes if name in regions]
    return {name: regions[name] for name in names if not _is_structure(name)}


def check_small_volume(name: str, analysis: Analysis, findings: Findings) -> None:
    if region := own_volumes(analysis).get(name):
        if region.within or region.is_personal:
            raise InputError(
                f"The small volume '{name}' has different voxels for each participant.",
                "Use a region without `within`, and with one mask for everyone.",
            )
        return
    check_group(name)
    if (region := analysis.regions.get(name)) and region != RegionSettings(atlas=name):
        text = (
            f"The small volume '{name}' is the atlas's whole structure, and not regions.{name}. "
            "To search that region, give it a name that the atlas does not have."
        )
        findings.note(Note.notice("small_volume_of_atlas", text, region=name))


def outlines(regions: Mapping[str, RegionSettings], like: StatMap, space: str) -> dict[str, Array]:
    """Each region whole, on the map's grid: no gap is left beside its neighbours."""
    from ....rois.regions import define_regions

    grid, masks = (like.effect.shape[:3], like.affine, space), {}
    for name, region in regions.items():
        parts = define_regions({name: region.model_copy(update={"gap": 0})}, *grid)
        masks[name] = np.any([part.mask for part in parts], axis=0)
    return masks


def _is_structure(name: str) -> bool:
    try:
        check_group(name)
    except InputError:
        return False
    return True
