"""The default directions: an arrow where the model is sure of it, and a reason where it is not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ....pipeline.arrays import Array
from ..samples import Pair
from .network import CLASSES, DirectionModel, Wiring

INDIRECT_ABOVE = 0.5  # the probability of no direct edge at which an edge is marked

ONE_WAY = "one way is sure"
MAYBE_BACK = "one way is sure, and the reverse is likely too"
BOTH_WAYS = "both ways are sure"
MAYBE_BOTH = "both ways are likeliest, but neither is sure"
INDIRECT = "probably no direct edge"
MAYBE_INDIRECT = "the edge may be indirect"
WEAK = "too little evidence"
UNFAMILIAR = "the series are unlike those that the model learned from"
TOO_SHORT = "too few volumes for a test"


@dataclass(frozen=True)
class Directions:
    """For each pair (x, y): whether it is listed as x -> y, is an arrow, and runs both ways.

    `probabilities` is [pair, class]: x -> y alone, y -> x alone, both, and no direct edge. They
    are NaN where the model cannot judge.
    """

    forward: Array
    directed: Array
    two_way: Array
    probabilities: Array
    reasons: Array

    @classmethod
    def untested(cls, forward: Array) -> "Directions":
        """No arrow and no probability, for series that are too short."""
        none, unknown = np.zeros(len(forward), bool), np.full((len(forward), len(CLASSES)), np.nan)
        return cls(forward, none, none, unknown, np.full(len(forward), TOO_SHORT, object))

    def of(self, places: list[int]) -> "Directions":
        """Those of the pairs at these places."""
        return Directions(*(values[places] for values in vars(self).values()))

    def listed_probabilities(self) -> Array:
        """[pair, class], with the way that the edge is listed first."""
        turned = self.probabilities[:, [1, 0, 2, 3]]
        return np.where(self.forward[:, None], self.probabilities, turned)

    def doubts(self) -> Array:
        """The probability that the listed arrow is false; of two arrows, the less sure one."""
        ahead, back, _, no_edge = self.listed_probabilities().T
        return no_edge + np.where(self.two_way, np.maximum(ahead, back), back)

    def overruled(self, ways: Array, why: str, otherwise: str = "") -> "Directions":
        """Arrows where `ways` is 1 or -1. The rest stay, or are undirected given `otherwise`."""
        decided = ways != 0
        kept = ~decided & (not otherwise)
        return replace(
            self,
            forward=np.where(decided, ways > 0, self.forward),
            directed=decided | self.directed & kept,
            two_way=self.two_way & kept,
            reasons=np.where(kept, self.reasons, np.where(decided, why, otherwise)),
        )


def orient(
    pairs: Sequence[Pair], features: Array, model: DirectionModel, alpha: float
) -> Directions:
    """Draw each arrow whose probability of being false is at most `alpha`."""
    wiring = Wiring.of(np.array(pairs), np.zeros(len(pairs), int))
    probabilities = model.probabilities(features, wiring)
    forward = probabilities[:, 0] >= probabilities[:, 1]
    unfamiliar = model.unfamiliar(features)
    # Edges inform each other, so where most are unfamiliar the rest cannot be judged either.
    probabilities[unfamiliar | (unfamiliar.mean() > 0.5)] = np.nan
    one_way, both, no_edge = probabilities[:, :2], probabilities[:, 2], probabilities[:, 3]
    directed = no_edge + one_way.min(axis=1) <= alpha
    both_sure = no_edge + one_way.max(axis=1) <= alpha
    both_likeliest = both >= probabilities.max(axis=1)
    cases = {
        UNFAMILIAR: np.isnan(both),
        BOTH_WAYS: both_sure,
        MAYBE_BACK: directed & both_likeliest,
        ONE_WAY: directed,
        INDIRECT: no_edge > INDIRECT_ABOVE,
        MAYBE_BOTH: both_likeliest,
        MAYBE_INDIRECT: no_edge > one_way.min(axis=1),
    }
    reasons = np.select(list(cases.values()), list(cases), WEAK).astype(object)
    two_way = both_sure | both_likeliest & ~directed
    return Directions(forward, directed, two_way, probabilities, reasons)
