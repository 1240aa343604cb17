"""The numbers from which the direction model judges each edge of a graph.

Changing any of them, or the search that finds the edges, needs `tools/train_directions.py` again.
"""

from collections.abc import Sequence

import numpy as np

from ....pipeline.arrays import Array
from ....pipeline.compute.kernels import kernel
from ..samples import Pair
from .moments import PairMoments

# The largest studies that the model was trained on. A larger one is judged as if it were this
# large, which understates its evidence.
_MOST_UNITS, _MOST_NODES, _MOST_VOLUMES = 40, 24, 2000
_MOST_GIVEN = 8
_AROUND = 19


def edge_features(
    pairs: Sequence[Pair], near: int, moments: PairMoments, draw: Array, blocks: bool = False
) -> Array:
    """Features [edge, sender, feature] of a graph's edges, with the pair's first node first.

    `draw` lists the units, which are subjects or, with `blocks`, stretches of time. The last
    `near` pairs are near misses of the search.
    """
    samples, ends = moments.samples, np.array(pairs)
    share = np.bincount(draw, minlength=len(samples.sizes)) / len(draw)
    correlations = np.tensordot(share, samples.correlations, 1)
    adjacent = np.zeros(correlations.shape, bool)
    adjacent[ends[:, 0], ends[:, 1]] = adjacent[ends[:, 1], ends[:, 0]] = True
    # Of many neighbours, those that correlate most with either end.
    closeness = abs(correlations[ends]).max(axis=1) * adjacent[ends].any(axis=1)
    np.put_along_axis(closeness, ends, 0, axis=1)
    measured = []
    for (x, y), row in zip(pairs, closeness, strict=True):
        given = row.nonzero()[0]
        if len(given) > _MOST_GIVEN:
            given = np.sort(given[np.argsort(-row[given])[:_MOST_GIVEN]])
        measured.append(moments.of(x, y, given.tolist()))
    values = np.stack(measured, axis=1)[draw]  # [unit, edge, sender, measure]

    units = min(len(draw), _MOST_UNITS)
    means = values.mean(axis=0)
    lengths = np.array([z.shape[1] for z in samples.series])
    sizes = [units, len(adjacent), share @ samples.sizes, share @ lengths]
    sizes = np.log(np.minimum(sizes, [_MOST_UNITS, _MOST_NODES, _MOST_VOLUMES, _MOST_VOLUMES]))
    between = correlations[np.triu_indices(len(adjacent), 1)]
    study = [*sizes, blocks, between.mean(), np.sort(between)[len(between) // 5]]
    parts = [
        means,
        means - means[:, ::-1],
        _squashed_t(values, units),
        _squashed_t(values - values[:, :, ::-1], units),
        _surroundings(correlations, adjacent, ends),
        np.repeat(np.arange(len(ends)) >= len(ends) - near, 2).reshape(-1, 2, 1),
        np.broadcast_to(study, (len(ends), 2, len(study))),
    ]
    return np.concatenate(parts, axis=2, dtype=np.float32)


def _squashed_t(values: Array, units: int) -> Array:
    """The t over units, on a scale that is logarithmic far from 0."""
    error = values.std(axis=0, ddof=1) / units**0.5
    return np.arcsinh(np.clip(values.mean(axis=0) / (error + 1e-4), -100, 100) / 2)


@kernel
def _surroundings(r: Array, adjacent: Array, ends: Array) -> Array:
    """How the sender x correlates with the neighbours z of the receiver y, and with other nodes.

    In a collider x -> y <- z, x and z are uncorrelated; in a chain they are once y is held fixed.
    """
    found = np.zeros((len(ends), 2, _AROUND))
    for edge in range(len(ends)):
        for way in range(2):
            x, y, out = ends[edge, way], ends[edge, 1 - way], found[edge, way]
            beyond = shared = apart = 0
            weakest = abs(r[x, y])
            for z in range(len(r)):
                if z in (x, y):
                    continue
                left_x, left_y = 1 - r[x, z] ** 2 + 1e-6, 1 - r[y, z] ** 2 + 1e-6
                given_z = (r[x, y] - r[x, z] * r[y, z]) / np.sqrt(left_x * left_y)
                weakest = min(weakest, given_z * np.sign(r[x, y]))
                if not adjacent[x, z] and not adjacent[y, z]:
                    apart += 1
                    out[0] += r[x, z]
                    out[1] += abs(r[x, z])
                elif adjacent[x, z] and adjacent[y, z]:
                    shared += 1
                    out[2] = max(out[2], abs(r[x, z]))
                    out[3] = max(out[3], abs(r[x, z] * r[y, z]))
                elif adjacent[y, z]:
                    path = r[x, y] * r[y, z]
                    plain = r[x, z] * np.sign(path)
                    given_y = (plain - abs(path)) / np.sqrt((1 - r[x, y] ** 2 + 1e-6) * left_y)
                    passed = plain * abs(path) / (path * path + 1e-3)
                    values = (plain, given_y, min(max(passed, -1.0), 2.0))
                    for k in range(3):
                        out[4 + k] = min(out[4 + k], values[k]) if beyond else values[k]
                        out[7 + k] = max(out[7 + k], values[k]) if beyond else values[k]
                        out[10 + k] += values[k]
                    beyond += 1
            for k in range(2):
                out[k] /= max(apart, 1)
            for k in range(10, 13):
                out[k] /= max(beyond, 1)
            out[13], out[14], out[15] = np.log1p(beyond), np.log1p(shared), beyond == 0
            out[16], out[17], out[18] = apart == 0, weakest, np.sign(r[x, y])
    return found
