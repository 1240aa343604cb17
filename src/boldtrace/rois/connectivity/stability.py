"""How often each edge and direction comes back when subjects, or blocks of time, are resampled."""

from collections.abc import Callable

import numpy as np

from ...pipeline.arrays import Array
from .structure import Finder, Structure

USUAL_RESAMPLES, _FEWEST_RESAMPLES = 200, 20
_BUDGET = 10  # seconds for all the resamples
_LONGEST = 10  # seconds for one resample, beyond which there are none unless asked for


def default_resamples(finder: Finder, structure: Structure) -> int:
    """200, or about ten seconds' worth. Size decides, as a clock would make results vary."""
    settings, (subjects, nodes, _) = finder.settings, finder.samples.correlations.shape
    volumes = sum(z.shape[1] for z in finder.samples.series)
    edges = len(structure.pairs)
    seconds = 1e-3 + edges * (2e-4 + 3e-8 * subjects * nodes + 1e-6 * edges)
    if settings.method.endswith("lingam"):
        seconds += 3 + 5e-8 * volumes * nodes**3
    elif settings.method == "images" and settings.rule in ("r1", "r2"):
        seconds += 1e-6 * volumes * edges
    if seconds > _LONGEST:
        return 0
    return max(_FEWEST_RESAMPLES, min(int(_BUDGET / seconds) // 10 * 10, USUAL_RESAMPLES))


def resample(
    finder: Finder, resamples: int, seed: int, progress: Callable[[int, int], None] | None = None
) -> tuple[Array, Array]:
    """Two [source, target] shares: as the likelier way of an edge, and as an arrow."""
    rng = np.random.default_rng(seed)
    likelier, arrow = (np.zeros_like(finder.samples.correlations[0]) for _ in range(2))
    for done in range(resamples):
        structure = finder.find(finder.draw(rng))
        sources, targets = np.array(structure.arrows(), int).reshape(-1, 2).T
        directions = structure.directions
        likelier[sources, targets] += 1
        arrow[sources, targets] += directions.directed
        arrow[targets, sources] += directions.directed & directions.two_way
        if progress:
            progress(done + 1, resamples)
    return likelier / resamples, arrow / resamples
