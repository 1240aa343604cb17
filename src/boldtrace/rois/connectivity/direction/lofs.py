"""The orientation rules of LOFS (Ramsey and colleagues 2011, 2014; Hyvarinen and Smith 2013)."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations

import numpy as np

from ....pipeline.arrays import Array
from ....pipeline.errors import InputError
from ..samples import Pair, Samples, standardise
from ..shapes import anderson_darling, log_cosh, two_sided
from ..spikes import without

MAX_NEIGHBOURS = 10  # R1 and R2 try every subset of a region's neighbours


class PairwiseRule:
    """R3 or RSkew in each subject, with a two-sided t test across them."""

    def __init__(self, rule: str, samples: Samples, spikes: Sequence[Array]) -> None:
        self.rule, self.samples, self.spikes = rule, samples, spikes
        self._measured: dict[Pair, Array] = {}

    def ways(self, pairs: Sequence[Pair], draw: Array, alpha: float) -> tuple[Array, Array]:
        """Whether each pair's x -> y is favoured in the subjects drawn, and whether p <= alpha."""
        if new := [pair for pair in pairs if pair not in self._measured]:
            values = [self._measure(s, *np.transpose(new)) for s in range(len(self.spikes))]
            self._measured.update(zip(new, np.transpose(values), strict=True))
        values = np.transpose([self._measured[pair] for pair in pairs])[draw]
        if self.rule == "rskew":
            xs, ys = np.transpose(pairs)
            values = values * np.sign(self.samples.correlations[:, xs, ys][draw].mean(axis=0))
        return values.mean(axis=0) > 0, two_sided(values) <= alpha

    def _measure(self, subject: int, xs: Array, ys: Array) -> Array:
        z, spikes = self.samples.series[subject], self.spikes[subject]
        # Both ends lose the same volumes, which keeps the coupling between them.
        either = spikes[xs] | spikes[ys]
        x, y = without(z[xs], either), without(z[ys], either)
        merit = _rskew if self.rule == "rskew" else _r3
        return merit(x, y) - merit(y, x)


def _rskew(sender: Array, receiver: Array) -> Array:
    return np.mean(log_cosh(sender) * (sender > 0) * receiver, axis=1)


def _r3(sender: Array, receiver: Array) -> Array:
    residual = standardise(receiver - np.mean(sender * receiver, axis=1, keepdims=True) * sender)
    # Square roots keep one subject with an outlier from outweighing the others.
    return np.sqrt(anderson_darling(sender)) + np.sqrt(anderson_darling(residual))


def neighbourhood_rule(rule: str, pairs: Sequence[Pair], joined: Array) -> Array:
    """R1 or R2 on [node, time]: for each pair, 1 for x -> y, -1 for y -> x, 0 for neither."""
    neighbours: dict[int, list[int]] = {}
    for x, y in pairs:
        neighbours.setdefault(x, []).append(y)
        neighbours.setdefault(y, []).append(x)
    if max(map(len, neighbours.values())) > MAX_NEIGHBOURS:
        raise InputError(
            f"The rule '{rule}' handles regions with at most {MAX_NEIGHBOURS} edges.",
            "Use another rule, fewer regions or a higher connectivity.penalty.",
        )
    gram = joined @ joined.T

    @cache
    def departures(node: int) -> dict[frozenset[int], float]:
        """Of the node's residual given each subset of its neighbours."""
        around, found = neighbours[node], {}
        for size in range(len(around) + 1):
            for given in map(list, combinations(around, size)):
                weights = np.linalg.lstsq(gram[given][:, given], gram[given, node])[0]
                residual = standardise(joined[node] - weights @ joined[given])
                found[frozenset(given)] = float(anderson_darling(residual))
        return found

    def merit(x: int, y: int) -> float:
        """Of x -> y; zero where the rule does not draw it."""
        of_x, of_y = departures(x), departures(y)
        if rule == "r1":
            return float(x in max(of_y, key=of_y.__getitem__))
        x_alone, x_given = np.transpose([(of_x[u], of_x[u | {y}]) for u in of_x if y not in u])
        y_alone, y_given = np.transpose([(of_y[v], of_y[v | {x}]) for v in of_y if x not in v])
        qualifies = (y_given >= x_given[:, None]) & (x_alone[:, None] >= y_alone)
        return float(((x_alone[:, None] + y_given) * qualifies).max())

    return np.sign([merit(x, y) - merit(y, x) for x, y in pairs])
