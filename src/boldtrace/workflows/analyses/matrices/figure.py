"""Matrices side by side, as coloured squares."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ....pipeline.arrays import Array
from ...report.figures import drawing

MOST_LABELS = 34  # regions along an axis


def draw_matrices(
    file: Path,
    regions: Sequence[str],
    panels: Mapping[str, Array],
    marked: Mapping[str, Array],
    unit: str,
) -> None:
    """`panels` and the boolean `marked` are [region, region], by title.

    Above the diagonal, only the marked pairs are coloured.
    """
    count, step = len(regions), -(-len(regions) // MOST_LABELS)
    side, size = min(1.6 + 0.2 * count, 4.6), 9 if count <= 12 else 6
    names = 0.0075 * size * max(map(len, regions))
    with drawing(file, len(panels) * (side + 0.9) + names, side + names + 0.4, dpi=200) as figure:
        grid = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
        for axes, (title, values) in zip(grid, panels.items(), strict=True):
            shown = np.where(np.tri(count, k=-1, dtype=bool) | marked[title], values, np.nan)
            limit = np.nanmax(abs(shown), initial=0.01)
            image = axes.imshow(shown, "RdBu_r", vmin=-limit, vmax=limit, interpolation="nearest")
            axes.plot([-0.5, count - 0.5], [-0.5, count - 0.5], color="0.6", linewidth=0.6)
            axes.set_xticks(range(0, count, step), regions[::step], rotation=90, fontsize=size)
            axes.set_yticks(range(0, count, step), regions[::step], fontsize=size)
            axes.set_title(title)
            figure.colorbar(image, label=unit, shrink=0.8)
