"""Slices of a statistical map, with what falls short of significance faded and not hidden."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from nibabel.affines import apply_affine

from ...pipeline.arrays import Array
from ...pipeline.imaging.interpolation import sample_linear, sample_nearest
from ...pipeline.inference.maps import GroupMap
from ...pipeline.space.template import TEMPLATE_GRID, template_brain
from .figures import drawing

# From the largest negative z to the largest positive: blue against orange suits all colour vision.
MAP_COLOURS = ("#9be7ff", "#1565d8", "#808080", "#d8400f", "#ffe14d")
_AXIAL_SLICES = 6
_BRAIN = np.array([[-76, -110, -64], [76, 76, 84]], float)
_FAINT_BELOW = 4.0  # |z|


def draw_map(result: GroupMap, file: Path, title: str, compared: Sequence[GroupMap] = ()) -> None:
    """The sagittal and coronal slices that show most, and axial ones through the peaks.

    Maps that are `compared`, this one among them, all get the same slices and scale.
    """
    bounds, compared = map_bounds(result), compared or [result]
    cuts = [(axis, _fullest_slice(compared, axis)) for axis in (0, 1)]
    cuts += [(2, level) for level in _axial_levels(compared, bounds)]
    limit = colour_limit(compared)
    colours = ScalarMappable(
        Normalize(-limit, limit), LinearSegmentedColormap.from_list("z", MAP_COLOURS)
    )
    volumes = np.nan_to_num(result.shown_z).astype(np.float32), result.thresholded != 0
    background = _background(result)
    with drawing(file, 7.2, 4.1, dpi=200) as figure:
        panels = figure.subplots(2, 4).ravel()
        for axes, (axis, position) in zip(panels, cuts, strict=True):
            points = _plane(bounds, axis, position)
            grey = _sampled(*background, points)
            z = sample_nearest(volumes[0], points.reshape(-1, 3), np.linalg.inv(result.affine))
            chosen = sample_nearest(volumes[1], points.reshape(-1, 3), np.linalg.inv(result.affine))
            _draw_slice(axes, grey, z.reshape(grey.shape), chosen.reshape(grey.shape), colours)
            axes.set_title(f"{'xyz'[axis]} = {round(position)} mm", fontsize=8, pad=1)
            for place, side in zip((0.03, 0.97), "LR" if axis else "PA", strict=True):
                axes.text(place, 0.93, side, transform=axes.transAxes, ha="center", fontsize=7)
        figure.colorbar(colours, ax=list(panels), shrink=0.6, pad=0.02, label="z", panchor=False)
        figure.suptitle(title, wrap=True)


def map_bounds(result: GroupMap) -> Array:
    """The lowest and highest corner of what is shown, in mm."""
    if result.space:
        return _BRAIN
    points = apply_affine(result.affine, np.argwhere(np.isfinite(result.z)))
    return np.array([points.min(axis=0) - 6, points.max(axis=0) + 6])


def strongest_peak(result: GroupMap) -> Array:
    if len(result.clusters):
        return np.asarray(result.clusters[["x", "y", "z"]], float)[0]
    highest = np.unravel_index(np.nanargmax(abs(result.shown_z)), result.z.shape)
    return apply_affine(result.affine, highest)


def colour_limit(compared: Sequence[GroupMap]) -> float:
    return float(np.clip(np.ceil(max(np.nanmax(abs(one.shown_z)) for one in compared)), 5, 12))


def _fullest_slice(compared: Sequence[GroupMap], axis: int) -> float:
    result, z = compared[0], np.max([abs(one.thresholded) for one in compared], axis=0)
    if not z.any():
        return float(strongest_peak(result)[axis])
    positions = apply_affine(result.affine, np.argwhere(z))[:, axis].round(1)
    slices, index = np.unique(positions, return_inverse=True)
    return float(slices[np.bincount(index, z[z != 0] ** 2).argmax()])


def _axial_levels(compared: Sequence[GroupMap], bounds: Array) -> list[float]:
    """Each significant cluster's main peak first, then lesser peaks, then an even spread."""
    depth = np.concatenate([one.peaks.groupby("cluster").cumcount() for one in compared])
    heights = np.concatenate([np.asarray(one.peaks["z"], float) for one in compared])
    wanted = heights[np.argsort(depth, kind="stable")]
    low, high = bounds[:, 2]
    spread = low + (high - low) * np.array([0.5, 0.3, 0.7, 0.4, 0.6, 0.8, 0.2])
    levels: list[float] = []
    for level in (*wanted, *spread):
        if all(abs(level - other) >= (high - low) / 24 for other in levels):
            levels.append(float(level))
    return sorted([*levels, *spread][:_AXIAL_SLICES])


def _background(result: GroupMap) -> tuple[Array, Array]:
    if result.space:
        return template_brain(), TEMPLATE_GRID.affine
    return np.isfinite(result.z) * np.float32(0.75), result.affine


def _plane(bounds: Array, axis: int, position: float) -> Array:
    """World points [row, column, 3] of a slice."""
    step = np.ptp(bounds, axis=0).max() / 280
    lines = [np.arange(low, high, step) for low, high in bounds.T]
    lines[axis] = np.array([position])
    return np.stack(np.meshgrid(*lines, indexing="ij"), -1).squeeze(axis).transpose(1, 0, 2)


def _sampled(volume: Array, affine: Array, points: Array) -> Array:
    values = sample_linear(volume, points.reshape(-1, 3), np.linalg.inv(affine), fill=0)
    return values.reshape(points.shape[:2])


def _draw_slice(axes: Axes, grey: Array, z: Array, chosen: Array, colours: ScalarMappable) -> None:
    # White outside the brain, so that the figure prints well.
    brain = np.clip(grey / 0.25, 0, 1)
    shade = (brain * np.clip(grey * 0.9, 0.25, 1) + 1 - brain)[..., None]
    opacity = np.where(chosen, 1, 0.5 * np.minimum(abs(z) / _FAINT_BELOW, 1) ** 2)[..., None]
    image = shade * (1 - opacity) + np.asarray(colours.to_rgba(z))[..., :3] * opacity
    around = np.pad(chosen, 1)
    near = around[:-2, 1:-1] | around[2:, 1:-1] | around[1:-1, :-2] | around[1:-1, 2:]
    image[near & ~chosen] = 0
    axes.imshow(np.clip(image, 0, 1), origin="lower", interpolation="bilinear")
    axes.set_axis_off()
    axes.set_anchor("N")
