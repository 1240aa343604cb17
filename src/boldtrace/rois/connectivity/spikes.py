"""Spikes: volumes that jump away from both neighbours, as BOLD cannot.

Head motion and the scanner make them. Where the signals are nearly Gaussian, spikes supply all the
skew, and the region with the larger ones looks like a receiver in every subject.
"""

from collections.abc import Sequence

import numpy as np

from ...pipeline.arrays import Array
from .samples import standardise

_SPIKE = 4.0  # in robust SDs of the series' own jumps
_SMALL_SPIKE = 3.0  # a region that has large spikes has smaller ones too
_SD_PER_MEDIAN = 1.4826
_LEAST_JUMP = 0.5  # in SDs of the series: a regressor without noise has a median jump near zero
_FEW = 0.002  # of the volumes; a Gaussian has a thirtieth of that
_MOST = 0.2  # of the volumes; more are the nature of the series
_SHARING = 0.1  # of the regions


def find_spikes(series: Sequence[Array]) -> list[Array]:
    """Boolean like each subject's standardised [node, time]. A shared spike marks every node."""
    jumps = [_jumps(z) for z in series]
    spiky = (np.hstack(jumps) > _SPIKE).mean(axis=1, keepdims=True) > _FEW
    found = []
    for own in jumps:
        spikes = own > np.where(spiky, _SMALL_SPIKE, _SPIKE)
        spikes &= spikes.mean(axis=1, keepdims=True) <= _MOST
        shared = spikes.sum(axis=0) > max(1, _SHARING * len(spikes))
        found.append(spikes | shared if shared.mean() <= _MOST else spikes)
    return found


def without(z: Array, spikes: Array) -> Array:
    """Standardised rows less their spikes. Each starts over at its end, to keep its length."""
    z = z.copy()
    for row in np.flatnonzero(spikes.any(axis=1)):
        z[row] = standardise(np.resize(z[row, ~spikes[row]], z.shape[1]))
    return z


def flatten_spikes(values: Array) -> Array:
    """[node, time] with each spike replaced by the median of itself and its neighbours."""
    (spikes,) = find_spikes([standardise(values)])
    return np.where(spikes, np.median([values, *_neighbours(values)], axis=0), values)


def _neighbours(values: Array) -> tuple[Array, Array]:
    padded = np.pad(values, ((0, 0), (1, 1)), "reflect")
    return padded[:, :-2], padded[:, 2:]


def _jumps(z: Array) -> Array:
    """Each volume's distance from the mean of its neighbours, in robust SDs."""
    jumps = abs(z - np.mean(_neighbours(z), axis=0))
    jumps[:, [0, -1]] *= 0.7  # with one neighbour, a jump is larger by chance
    usual = _SD_PER_MEDIAN * np.median(jumps, axis=1, keepdims=True)
    return jumps / np.maximum(usual, _LEAST_JUMP / _SPIKE)
