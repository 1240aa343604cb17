"""Every method's edges and directions, for the subjects as they are or for a resample of them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...pipeline.arrays import Array
from .direction.features import edge_features
from .direction.lingam import fit_lingam, supported_pairs
from .direction.lofs import PairwiseRule, neighbourhood_rule
from .direction.moments import PairMoments
from .direction.network import load_model
from .direction.orientation import WEAK, Directions, orient
from .samples import MIN_UNITS, Pair, Samples, cut_into_blocks
from .search.cancelling import CancelledPairs
from .search.cpdag import Cpdag
from .search.ges import PENALTY, search
from .search.knowledge import Knowledge
from .search.near_misses import may_join, near_misses
from .search.scores import Likelihoods
from .settings import ConnectivitySettings
from .spikes import find_spikes

SET_BY_USER = "set in the analysis"
_MOST_DOUBT = 0.05  # that a near miss is a direct edge; not `alpha`, which moves arrows alone


@dataclass(frozen=True)
class Skeleton:
    """The edges that a method finds, with what its search says of their directions."""

    pairs: list[Pair]
    near: list[Pair]  # the default search's near misses
    uncorrelated: frozenset[Pair]  # the pairs that third moments show and the search does not
    cpdag: Cpdag
    rank: Array | None  # each node's place in LiNGAM's causal order


@dataclass(frozen=True)
class Structure:
    pairs: list[Pair]
    directions: Directions
    uncorrelated: frozenset[Pair]

    def arrows(self) -> list[Pair]:
        """Each edge, the likelier way round."""
        ways = zip(self.pairs, self.directions.forward, strict=True)
        return [(x, y) if forward else (y, x) for (x, y), forward in ways]


class Finder:
    """Tests and resamples work on units: subjects, or with too few of them, blocks of time."""

    def __init__(
        self, samples: Samples, settings: ConnectivitySettings, knowledge: Knowledge, seed: int
    ) -> None:
        self.samples, self.settings, self.knowledge, self.seed = samples, settings, knowledge, seed
        self.likelihoods = Likelihoods(samples.correlations, samples.sizes)
        self.units, self.owners = samples, None
        if len(samples.sizes) < MIN_UNITS and (blocks := cut_into_blocks(samples)):
            self.units, self.owners = blocks
        self.count = len(self.units.sizes)
        self.testable = self.count >= MIN_UNITS

    def draw(self, rng: np.random.Generator) -> Array:
        """Subjects with replacement, or each subject's blocks with replacement."""
        if self.owners is None:
            return rng.integers(self.count, size=self.count)
        first, last = (
            np.searchsorted(self.owners, self.owners, side) for side in ("left", "right")
        )
        return rng.integers(first, last)

    def find(self, draw: Array | None = None) -> Structure:
        """The edges and their directions, for all units or for the resample that `draw` lists."""
        skeleton, units = self.skeleton(draw), np.arange(self.count) if draw is None else draw
        pairs, directions = self._judge(skeleton, units)
        if pairs:
            directions = self._by_method(replace(skeleton, pairs=pairs), directions, units)
        ways = np.array([self.knowledge.fixed_way(*pair) for pair in pairs], int)
        return Structure(pairs, directions.overruled(ways, SET_BY_USER), skeleton.uncorrelated)

    def skeleton(self, draw: Array | None = None) -> Skeleton:
        """The edges alone."""
        method, penalty, knowledge = self.settings.method, self.settings.penalty, self.knowledge
        likelihoods, counts = self._weighted(draw)
        draw = np.arange(self.count) if draw is None else draw
        uncorrelated, rank = frozenset[Pair](), None
        if method in ("direct-lingam", "ica-lingam"):
            rank, weights = self._lingam(draw)
            cpdag = Cpdag.empty(len(rank))
            pairs = supported_pairs(weights, likelihoods, counts, penalty or PENALTY)
        else:
            cpdag = search(likelihoods, knowledge, penalty, counts)
            pairs = cpdag.pairs()
        if method == "ges-lingam" and pairs:
            rank, _ = self._lingam(draw)
        if method == "images" and penalty is None and self.testable:
            uncorrelated = self._cancelled.find(cpdag, draw)
        pairs, near = knowledge.amend([*pairs, *uncorrelated]), []
        if method.startswith(("images", "ges")) and penalty is None and self.testable and pairs:
            near = sorted({*knowledge.amend(near_misses(likelihoods, counts, cpdag))} - {*pairs})
        return Skeleton(pairs, near, uncorrelated, cpdag, rank)

    def features(self, skeleton: Skeleton, draw: Array) -> Array:
        """What the model sees of the edges and then the near misses, as [pair, sender, feature]."""
        pairs, near = skeleton.pairs + skeleton.near, len(skeleton.near)
        return edge_features(pairs, near, self._moments, draw, blocks=self.owners is not None)

    @cached_property
    def _cancelled(self) -> CancelledPairs:
        return CancelledPairs(self.units)

    @cached_property
    def _spikes(self) -> list[Array]:
        return find_spikes(self.units.series)

    @cached_property
    def _moments(self) -> PairMoments:
        return PairMoments(self.units, self._spikes)

    @cached_property
    def _pairwise(self) -> PairwiseRule:
        return PairwiseRule(self.settings.rule, self.units, self._spikes)

    def _judge(self, skeleton: Skeleton, draw: Array) -> tuple[list[Pair], Directions]:
        """The model's directions. For `images`, a near miss that is surely an edge becomes one."""
        if not (skeleton.pairs and self.testable):
            member = skeleton.cpdag.extension()
            forward = np.array([not member.has_arrow(y, x) for x, y in skeleton.pairs], bool)
            return skeleton.pairs, Directions.untested(forward)
        pairs = skeleton.pairs + skeleton.near
        directions = orient(pairs, self.features(skeleton, draw), load_model(), self.settings.alpha)
        kept = (directions.probabilities[:, -1] <= _MOST_DOUBT) & (self.settings.method == "images")
        kept[len(skeleton.pairs) :] &= may_join(skeleton.near, skeleton.pairs, self.knowledge)
        kept[: len(skeleton.pairs)] = True
        order = sorted(np.flatnonzero(kept).tolist(), key=pairs.__getitem__)
        return [pairs[k] for k in order], directions.of(order)

    def _by_method(self, skeleton: Skeleton, directions: Directions, draw: Array) -> Directions:
        method, rule, alpha = self.settings.method, self.settings.rule, self.settings.alpha
        pairs, cpdag, rank = skeleton.pairs, skeleton.cpdag, skeleton.rank
        if rank is not None:
            ways = np.sign([rank[y] - rank[x] for x, y in pairs])
            return directions.overruled(ways, "LiNGAM's causal order")
        if method == "ges":
            ways = np.array([cpdag.has_arrow(x, y) - cpdag.has_arrow(y, x) for x, y in pairs])
            return directions.overruled(ways, "the search's own arrow", "both ways fit alike")
        name = rule.upper()
        if rule in ("r1", "r2"):
            ways = neighbourhood_rule(rule, pairs, self._joined(draw))
            return directions.overruled(ways, f"supported by {name}", f"{name} picks no one way")
        if rule != "safe" and self.testable:
            forward, passes = self._pairwise.ways(pairs, draw, alpha)
            ways = np.where(forward, 1, -1) * passes
            return replace(directions, forward=forward).overruled(
                ways, f"supported by {name}", WEAK
            )
        return directions

    def _weighted(self, draw: Array | None) -> tuple[Likelihoods, Array]:
        """The subjects' likelihoods, and how often each subject counts."""
        subjects = len(self.samples.sizes)
        if draw is None:
            return self.likelihoods, np.ones(subjects)
        if self.owners is None:
            return self.likelihoods, np.bincount(draw, minlength=subjects)
        drawn = self.units.correlations[draw]
        correlations = np.array([drawn[self.owners == s].mean(axis=0) for s in range(subjects)])
        return Likelihoods(correlations, self.samples.sizes), np.ones(subjects)

    def _lingam(self, draw: Array) -> tuple[Array, Array]:
        ica = self.settings.method == "ica-lingam"
        return fit_lingam(self._joined(draw), ica, self.knowledge, self.seed)

    def _joined(self, draw: Array) -> Array:
        return np.hstack([self.units.series[unit] for unit in draw])
