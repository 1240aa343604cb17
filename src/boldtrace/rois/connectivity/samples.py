"""Subjects' series as the methods see them: standardised, with their effective lengths."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isqrt

import numpy as np

from ...pipeline.arrays import Array

Pair = tuple[int, int]

MIN_UNITS = 3
_MOST_BLOCKS = 10
_SHORTEST_BLOCK = 20  # in volumes; 30 s or more at usual repetition times
_LEAST_WORTH = 10  # the independent volumes that a series or a block counts for


@dataclass(frozen=True)
class Samples:
    """Each subject's standardised series [node, time], correlations and effective length."""

    series: tuple[Array, ...]  # for each subject, [node, time] with mean 0 and variance 1
    correlations: Array  # [subject, node, node]
    sizes: Array  # [subject]: how many independent volumes each series is worth


def make_samples(tables: Sequence[Array], dofs: Sequence[float] | None = None) -> Samples:
    """Standardise the subjects' series, and find their effective lengths.

    `tables` has each subject's [time, node] array, and `dofs` the degrees of freedom that cleaning
    left.
    """
    series = [standardise(np.array(table.T, float, order="C")) for table in tables]
    sizes = np.array([effective_size(z) for z in series])
    return _samples(series, sizes if dofs is None else np.minimum(sizes, dofs))


def cut_into_blocks(samples: Samples) -> tuple[Samples, Array] | None:
    """Stretches of time to stand in for subjects, and the subject of each. None if too short."""
    series, sizes, owners = [], [], []
    for subject, (z, size) in enumerate(zip(samples.series, samples.sizes, strict=True)):
        count = int(min(_MOST_BLOCKS, z.shape[1] / _SHORTEST_BLOCK, size / _LEAST_WORTH))
        if count < MIN_UNITS:
            return None
        series += [standardise(block) for block in np.array_split(z, count, axis=1)]
        sizes += [size / count] * count
        owners += [subject] * count
    return _samples(series, np.array(sizes)), np.array(owners)


def standardise(values: Array) -> Array:
    """Along the last axis. What does not vary becomes zero."""
    centred = values - values.mean(axis=-1, keepdims=True)
    variance = np.vecdot(centred, centred)[..., None] / values.shape[-1]
    return centred / np.sqrt(np.maximum(variance, 1e-300))


def effective_size(z: Array) -> float:
    """Bartlett's formula for the correlation of two autocorrelated series, averaged over pairs."""
    nodes, length = z.shape
    lags = range(1, isqrt(length) + 1)
    auto = np.array([np.vecdot(z[:, lag:], z[:, :-lag]) for lag in lags]) / length
    products = (auto.sum(axis=1) ** 2 - (auto * auto).sum(axis=1)) / (nodes * (nodes - 1))
    return max(length / max(1.0, 1 + 2 * float(products.sum())), min(length, _LEAST_WORTH))


def _samples(series: Sequence[Array], sizes: Array) -> Samples:
    correlations = np.array([z @ z.T / z.shape[1] for z in series])
    nodes = np.arange(correlations.shape[1])
    correlations[:, nodes, nodes] = 1
    return Samples(tuple(series), correlations, sizes)
