"""Regions as masks on a grid: from the atlas, a user's image, a sphere or a functional map."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from nibabel.affines import apply_affine, voxel_sizes
from scipy.ndimage import distance_transform_edt, map_coordinates

from ..pipeline.arrays import Array
from ..pipeline.errors import InputError
from ..pipeline.imaging.images import Volume, read_volume
from ..pipeline.notes import Note
from ..pipeline.space.groups import group_mask
from ..pipeline.space.template import SPACE, brain_mask
from .parcels import whole_labels
from .settings import OWN_SPACE, RegionSettings, split_hemispheres

if TYPE_CHECKING:
    from ..pipeline.preprocess.anatomy.registration.warp import Warp

_FEWEST_ACTIVE_MM3 = 200.0
_ATLAS_GAP = 4.0  # mm
_MOST_DROPPED = 0.8
# Under a half, since the ventricle's lining and its choroid plexus are classed as grey matter.
_MOST_FLUID = 0.4


@dataclass(frozen=True)
class Region:
    """A named region, as a boolean mask on a grid.

    `centre` is in mm; a bilateral region has that of its left half.

    `notes` say where the mask is not what the settings asked for.
    """

    name: str
    mask: Array
    centre: tuple[float, ...]
    summary: str = "mean"
    min_coverage: float = 0.5
    notes: tuple[Note, ...] = ()


def define_regions(
    regions: Mapping[str, RegionSettings],
    shape: tuple[int, ...],
    affine: Array,
    space: str = SPACE,
    z_maps: Mapping[str, Array] = {},
    csf: Volume | None = None,
    warp: "Warp | None" = None,
) -> list[Region]:
    """Masks on this grid of `space`.

    `z_maps` has a z map on the grid for each region's `selector`. It is of other subjects or of
    another task: a region chosen with the data that are tested would bias every later test.
    `csf` is the person's own probability of fluid, on any grid of `space`. Atlas regions leave out
    the voxels that hold much fluid, since no warp shrinks an old brain's ventricles all the way.
    `warp` is the person's own, and carries their masks from T1w space.
    """
    points = apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1))
    regions, defined = split_hemispheres(regions), []
    masks = _UserImages(points, affine, space, warp)
    for name, region in regions.items():
        mask = (
            masks.of(region, region.mask)
            if region.mask
            else _outline(region, points, affine, space)
        )
        if csf is not None and region.atlas is not None:
            mask = _without_fluid(mask, csf, points, affine, space)
        if region.hemisphere != "joined":  # the midline belongs to neither
            mask = mask & (points[..., 0] * (1 if region.hemisphere == "right" else -1) > 1e-3)
        notes = ()
        if not mask.any():
            notes = (Note.caution("region_off_grid", "It has no voxel on this grid."),)
        elif region.selector:
            mask, notes = _active(mask, region, z_maps.get(region.selector), affine)
        centre = _centre(points[mask])
        defined.append(Region(name, mask, centre, region.summary, region.min_coverage, notes))
    gaps = [
        _ATLAS_GAP * bool(one.atlas) if one.gap is None else one.gap for one in regions.values()
    ]
    return [_set_apart(one, gap, defined, affine) for one, gap in zip(defined, gaps, strict=True)]


@dataclass(frozen=True)
class _Image:
    """A user's image, and the values besides 0 that it holds."""

    path: Path
    volume: Volume
    values: Array

    @classmethod
    def read(cls, path: Path) -> "_Image":
        volume = read_volume(path)
        return cls(path, volume, np.unique(volume.data[volume.data != 0]))

    def check(self, region: RegionSettings) -> None:
        if region.label is None and not region.each and len(self.values) != 1:
            raise InputError(
                f"The mask holds {len(self.values)} values besides 0, and should hold one.",
                "Choose some with `label`, take them all with `each = true`, or threshold it first "
                "if it is a probability map.",
                self.path,
            )
        if region.label is not None:
            whole = whole_labels(self.values, self.path)
            for absent in np.setdiff1d(region.label, whole):
                listed = ", ".join(map(str, whole[:20])) or "none"
                raise InputError(
                    f"No voxel has the label {absent}.", f"It has {listed}.", self.path
                )


def check_mask(region: RegionSettings, path: Path, space: str) -> None:
    """Refuse a user's image that is in another space, or does not hold the region."""
    _check_space(region, space)
    _Image.read(path).check(region)


def _check_space(region: RegionSettings, space: str) -> None:
    if (declared := region.mask_space or space) != space:
        raise InputError(
            f"The mask is in {declared}, and the data are in {space}.",
            f"Warp it to {space}. Resampling alone would put it in the wrong place.",
            region.mask,
        )


class _UserImages:
    """Users' images on one grid. Each is resampled once, however many regions it holds."""

    def __init__(self, points: Array, affine: Array, space: str, warp: "Warp | None") -> None:
        self.points, self.affine, self.space, self.warp = points, affine, space, warp
        self._known: dict[tuple[Path, bool], tuple[_Image, Array]] = {}

    def of(self, region: RegionSettings, path: Path) -> Array:
        """By nearest neighbour. A region that falls between voxels takes those that it is in."""
        warp = self.warp if region.mask_space == OWN_SPACE else None
        _check_space(region, OWN_SPACE if warp else self.space)
        if (key := (path, warp is None)) not in self._known:
            image = _Image.read(path)
            self._known[key] = image, self._resampled(image.volume, warp)
        image, values = self._known[key]
        image.check(region)
        if not (mask := _chosen(values, region)).any():
            source = image.volume
            places = apply_affine(source.affine, np.argwhere(_chosen(source.data, region)))
            places = warp.to_template(places) if warp else places
            voxels = apply_affine(np.linalg.inv(self.affine), places).round().astype(int)
            mask[*voxels[((voxels >= 0) & (voxels < mask.shape)).all(axis=1)].T] = True
        return mask

    def _resampled(self, source: Volume, warp: "Warp | None") -> Array:
        points = self.points
        points = warp.to_t1w(points.reshape(-1, 3)).reshape(points.shape) if warp else points
        voxels = np.floor(apply_affine(np.linalg.inv(source.affine), points) + 0.5).astype(int)
        inside = ((voxels >= 0) & (voxels < source.data.shape)).all(axis=-1)
        values = np.zeros(points.shape[:3], source.data.dtype)
        values[inside] = source.data[*voxels[inside].T]
        return values


def _chosen(values: Array, region: RegionSettings) -> Array:
    return values != 0 if region.label is None else np.isin(values.round(), region.label)


def _without_fluid(mask: Array, csf: Volume, points: Array, affine: Array, space: str) -> Array:
    fluid = np.zeros_like(mask)
    voxels = apply_affine(np.linalg.inv(csf.affine), points[mask])
    fluid[mask] = np.asarray(map_coordinates(csf.data, voxels.T, order=1)) > _MOST_FLUID
    # A region that names the ventricles, as a control, wants their fluid.
    return mask & (~fluid | group_mask("lateral ventricle", mask.shape, affine, space))


def _centre(points: Array) -> tuple[float, ...]:
    """Of the left half, where there are two: the mean of both may lie in neither."""
    if not len(points):
        return (np.nan,) * 3
    left = points[:, 0] < 0
    return tuple(points[left if 0.2 < left.mean() < 0.8 else slice(None)].mean(axis=0).tolist())


def _set_apart(region: Region, gap: float, regions: list[Region], affine: Array) -> Region:
    """Voxels at a border hold both regions' signals, which would pass for an edge between them.

    A region that overlaps this one is taken for another version of it, and not for a neighbour.
    """
    if not gap or not region.mask.any():
        return region
    sizes, inside = voxel_sizes(affine), np.argwhere(region.mask)
    reach = np.ceil(gap / sizes).astype(int)
    box = tuple(map(slice, np.maximum(inside.min(0) - reach, 0), inside.max(0) + reach + 1))
    own = region.mask[box]
    others = np.any([one.mask[box] & ~(one.mask[box] & own).any() for one in regions], axis=0)
    if not others.any():
        return region
    mask = region.mask.copy()
    mask[box] &= np.asarray(distance_transform_edt(~others, sizes)) > gap + 1e-3
    if not (near := 1 - mask.sum() / len(inside)):
        return region
    if near > _MOST_DROPPED:
        text = f"It is too small to keep {gap:g} mm from its neighbours."
        mask, note = region.mask, Note.notice("region_gap_not_kept", text, gap_mm=gap)
    else:
        note = Note.info(
            "region_trimmed",
            f"The {near:.0%} of it within {gap:g} mm of another region was dropped.",
            share=near,
            gap_mm=gap,
        )
    return replace(region, mask=mask, notes=(*region.notes, note))


def _outline(region: RegionSettings, points: Array, affine: Array, space: str) -> Array:
    shape = points.shape[:3]
    if region.atlas is not None:
        names = (region.atlas,) if isinstance(region.atlas, str) else region.atlas
        return np.any([group_mask(name, shape, affine, space) for name in names], axis=0)
    if region.sphere is not None:
        distance = np.linalg.norm(points - region.sphere, axis=-1)
        nearest = min(distance.min(), np.linalg.norm(voxel_sizes(affine)) / 2)
        return distance <= max(region.radius, nearest) + 1e-6
    return brain_mask(shape, affine)


def _active(
    mask: Array, region: RegionSettings, z: Array | None, affine: Array
) -> tuple[Array, tuple[Note, ...]]:
    if z is None:
        who = "This subject has no" if region.localizer else "No other subject has a"
        cause = f"{who} map of '{region.selector}'"
    else:
        active = mask & (z < region.threshold if region.threshold < 0 else z > region.threshold)
        volume = abs(np.linalg.det(affine[:3, :3]))
        if active.sum() >= min(_FEWEST_ACTIVE_MM3 / volume, mask.sum() / 2):
            return active, ()
        whose = "this subject's" if region.localizer else "the others'"
        cause = f"Too little of it passes z = {region.threshold:g} in {whose} '{region.selector}'"
    if region.atlas is None and region.mask is None and region.sphere is None:
        note = Note.caution("region_empty", f"{cause}, so it is empty.", test=region.within)
        return np.zeros_like(mask), (note,)
    note = Note.caution("region_whole", f"{cause}, so all of it was used.", test=region.within)
    return mask, (note,)
