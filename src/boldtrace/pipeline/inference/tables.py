"""Tables of a map's clusters and peaks, with anatomical names."""

import numpy as np
import pandas as pd

from ..arrays import Array
from ..space.atlas import atlas_labels, label_at, label_names
from .clusters import Lattice

MOST_WEAK_CLUSTERS = 200
_PEAK_SEPARATION = 12.0  # mm
_NEAR = 6.0  # mm
_MOST_PEAKS = 12
_MOST_REGIONS = 8
_PEAK_COLUMNS = ["cluster", "x", "y", "z", "peak_z", "effect", "region"]
_CLUSTER_COLUMNS = [*_PEAK_COLUMNS[:-1], "size_mm3", "p_fwe", "significant", "region"]
_CLUSTER_COLUMNS += ["extent", "peak_region"]


def cluster_tables(
    z: Array,
    effect: Array,
    corrected_p: Array,
    affine: Array,
    threshold: float,
    alpha: float,
    space: str | None,
) -> tuple[pd.DataFrame, pd.DataFrame, list[Array]]:
    """The clusters, strongest first; the significant ones' peaks; and each one's flat indices.

    A cluster is a run of significant voxels, or else a run beyond `threshold` that has none; the
    `MOST_WEAK_CLUSTERS` strongest of those are listed. Its p value is the least of its voxels'.
    Its `region` is the grey structure in which most of it lies.
    """
    significant = corrected_p <= alpha
    strong = _components(significant, z)
    beyond = (abs(z) > threshold) & ~np.isnan(corrected_p)
    weak = [one for one in _components(beyond, z) if not significant.flat[one].any()]

    def rank(voxels: Array) -> tuple[float, float]:
        return corrected_p.flat[voxels].min(), -abs(z.flat[voxels]).sum()

    listed = sorted(strong, key=rank) + sorted(weak, key=rank)[:MOST_WEAK_CLUSTERS]
    labels = atlas_labels(z.shape, affine, space) if space and listed else None
    voxel_volume = abs(np.linalg.det(affine[:3, :3]))
    summits = _summits(z) if strong else significant
    clusters, peaks = [], []
    for number, voxels in enumerate(listed, 1):
        voxels = voxels[np.argsort(-abs(z.flat[voxels]), kind="stable")]
        is_strong = number <= len(strong)
        others = voxels[1:][summits.flat[voxels[1:]]] if is_strong else voxels[:0]
        grey = _grey_voxels(voxels, labels, affine)
        found = [
            (number, *xyz.round(1), z.flat[peak], effect.flat[peak], _name(xyz, space, grey))
            for peak, xyz in _separated(np.r_[voxels[0], others], z.shape, affine)
        ]
        peaks += found if is_strong else []
        *peak, at_peak = found[0]
        region = label_names()[int(np.bincount(grey[1]).argmax())] if len(grey[1]) else at_peak
        extent = np.nan if labels is None else _extent(labels.flat[voxels], voxel_volume)
        size = round(len(voxels) * voxel_volume)
        clusters.append((*peak, size, float(rank(voxels)[0]), is_strong, region, extent, at_peak))
    return (
        pd.DataFrame(clusters, columns=pd.Index(_CLUSTER_COLUMNS)).astype({"significant": bool}),
        pd.DataFrame(peaks, columns=pd.Index(_PEAK_COLUMNS)),
        listed,
    )


def _components(chosen: Array, z: Array) -> list[Array]:
    """The flat indices of each cluster of chosen voxels."""
    places = np.flatnonzero(chosen)
    if not len(places):
        return []
    roots = Lattice(chosen).roots(np.arange(len(places)), z[chosen])
    order = np.argsort(roots, kind="stable")
    return np.split(places[order], np.flatnonzero(np.diff(roots[order])) + 1)


def _summits(z: Array) -> Array:
    """The voxels that none of their 26 neighbours exceeds."""
    height = np.nan_to_num(abs(z))
    highest = np.pad(height, 1)
    for _ in range(3):
        highest = np.moveaxis(np.maximum.reduce([highest[:-2], highest[1:-1], highest[2:]]), 0, -1)
    return height == highest


def _separated(voxels: Array, shape: tuple[int, ...], affine: Array) -> list[tuple[int, Array]]:
    points = _positions(voxels, shape, affine)
    kept = []
    while len(voxels) and len(kept) < _MOST_PEAKS:
        kept.append((int(voxels[0]), points[0]))
        far = np.linalg.norm(points - points[0], axis=1) >= _PEAK_SEPARATION
        voxels, points = voxels[far], points[far]
    return kept


def is_grey(name: str) -> bool:
    """Whether an atlas label names tissue, and not a ventricle or an unlabelled place."""
    return "Ventricle" not in name and name != "unlabelled"


def _grey_voxels(voxels: Array, labels: Array | None, affine: Array) -> tuple[Array, Array]:
    """The positions and labels of those voxels that lie in a grey structure."""
    if labels is None:
        return np.empty((0, 3)), voxels[:0]
    voxels = voxels[
        np.isin(labels.flat[voxels], [k for k, v in label_names().items() if is_grey(v)])
    ]
    return _positions(voxels, labels.shape, affine), labels.flat[voxels]


def _positions(voxels: Array, shape: tuple[int, ...], affine: Array) -> Array:
    return np.transpose(np.unravel_index(voxels, shape)) @ affine[:3, :3].T + affine[:3, 3]


def _name(xyz: Array, space: str | None, grey: tuple[Array, Array]) -> str | float:
    """A peak's structure. Smoothing can move a peak into a ventricle, beside its grey matter."""
    if not space:
        return np.nan
    name, distances = label_at(xyz, space), np.linalg.norm(grey[0] - xyz, axis=1)
    if not is_grey(name) and distances.min(initial=np.inf) <= _NEAR:
        return f"near {label_names()[int(grey[1][distances.argmin()])]}"
    return name


def _extent(labels: Array, voxel_volume: float) -> str:
    """The structures that a cluster covers, largest share first."""
    counts, names = np.bincount(labels), label_names()
    covered = [label for label in np.argsort(-counts, kind="stable") if label and counts[label]]
    parts = [f"{names[one]} ({counts[one] * voxel_volume:.0f} mm3)" for one in covered]
    rest = [f"{len(parts) - _MOST_REGIONS} more"] if len(parts) > _MOST_REGIONS else []
    return "; ".join(parts[:_MOST_REGIONS] + rest) or "unlabelled"
