"""Pairs that narrowly fail the search, which the direction model then judges.

The search's threshold does not fall with more subjects, and it is doubled within a triangle. So it
misses weak edges that every subject has, and the moments can tell some of those from artefacts.
"""

from collections import defaultdict

import numpy as np

from ....pipeline.arrays import Array
from ..samples import Pair
from .cpdag import Cpdag
from .ges import PENALTY
from .knowledge import Knowledge
from .scores import Likelihoods

_LEAST_GAIN = PENALTY / 2  # below this, under a fifth of simulated pairs have an edge


def near_misses(likelihoods: Likelihoods, counts: Array, cpdag: Cpdag) -> list[Pair]:
    """Each node's best partner outside the graph, if it gains enough given either end's parents."""
    pooling, parents = likelihoods.pooling(counts), cpdag.extension().parents
    gains = np.array([pooling @ likelihoods.gains(y, own) for y, own in enumerate(parents)])
    gains = np.minimum(gains, gains.T)
    np.fill_diagonal(gains, 0)
    for x, y in cpdag.pairs():
        gains[x, y] = gains[y, x] = 0
    best = enumerate(gains.argmax(axis=1).tolist())
    return sorted({(min(x, y), max(x, y)) for x, y in best if gains[x, y] > _LEAST_GAIN})


def may_join(near: list[Pair], edges: list[Pair], knowledge: Knowledge) -> Array:
    """Whether each near miss can become an edge.

    Not if its ends share a neighbour: noise in that region leaves a trace that the moments cannot
    tell from a weak edge. Nor if one way is ruled out, since the evidence may be for that way.
    """
    neighbours = defaultdict[int, set[int]](set)
    for x, y in edges:
        neighbours[x].add(y)
        neighbours[y].add(x)
    return np.array(
        [
            neighbours[x].isdisjoint(neighbours[y]) and not knowledge.fixed_way(x, y)
            for x, y in near
        ],
        bool,
    )
