"""An offline three-plane viewer. The anatomy is stored once on a page, and a map as bytes."""

import base64
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from markupsafe import Markup
from nibabel.affines import from_matvec

from ...pipeline.arrays import Array
from ...pipeline.imaging.geometry import bounding_box
from ...pipeline.inference.maps import GroupMap
from ...pipeline.space.atlas import atlas_labels, label_names
from ...pipeline.space.template import SPACES, TEMPLATE_GRID, template_brain
from .map_figure import MAP_COLOURS, colour_limit, map_bounds, strongest_peak
from .page import render

_LISTED_CLUSTERS = 30


def viewer_assets() -> Markup:
    """The script, style, template and atlas that all viewers on a page share."""
    affine = TEMPLATE_GRID.affine
    anatomy = {
        "brain": _packed(np.clip(np.rint(template_brain() * 57), 0, 63) * 4, affine),
        "atlases": {one: _packed(atlas_labels(*TEMPLATE_GRID, one), affine) for one in SPACES},
        "names": label_names(),
        "colours": MAP_COLOURS,
    }
    return render("map_viewer_assets.html", anatomy=anatomy)


def viewer(result: GroupMap, title: str, compared: Sequence[GroupMap] = ()) -> Markup:
    """A folded viewer, which unpacks its map when first opened. `compared` maps share a scale."""
    step = max(0.1, float(np.ceil(np.nanmax(abs(result.shown_z)) / 12.7)) / 10)
    levels = np.nan_to_num(np.rint(result.shown_z / step) + 128)  # zero marks an untested voxel
    clusters = result.clusters.head(_LISTED_CLUSTERS)
    content = {
        "z": _packed(levels, result.affine),
        "significant": _packed(result.thresholded != 0, result.affine),
        "step": step,
        "limit": colour_limit(compared or [result]),
        "space": result.space,
        "bounds": map_bounds(result).tolist(),
        "start": strongest_peak(result).tolist(),
    }
    shown = {"title": title, "colours": MAP_COLOURS, "is_f": result.is_f}
    return render("map_viewer.html", content=content, clusters=clusters.to_dict("records"), **shown)


def _packed(volume: Array, affine: Array) -> dict[str, Any]:
    """The non-zero part of a volume as deflated bytes, with the matrix from mm to its voxels."""
    box = bounding_box(volume != 0) if volume.any() else (slice(0, 1),) * 3
    cropped = volume[box].astype(np.uint8)
    shifted = affine @ from_matvec(np.eye(3), [side.start for side in box])
    return {
        "shape": cropped.shape,
        "inverse": np.linalg.inv(shifted)[:3].tolist(),
        "bytes": base64.b64encode(zlib.compress(cropped.tobytes())).decode(),
    }
