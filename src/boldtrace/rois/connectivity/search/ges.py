"""Greedy equivalence search (Chickering 2002) for one graph that all subjects share.

The score is that of IMaGES (Ramsey and colleagues 2010): the mean of the subjects' BICs.
"""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, count, pairwise
from operator import ne

from ....pipeline.arrays import Array
from ....pipeline.errors import InputError
from .cpdag import Cpdag, members
from .knowledge import Knowledge
from .scores import Likelihoods

PENALTY, TRIANGLE_PENALTY = 1.0, 2.0
MAX_PARENTS = 30
_REQUIRED = 1e9  # added to the gain of a required edge, so that it comes first
_ANY_CHANGE = (-1, -1)

Move = tuple[float, int, int, int]  # minus the gain, x, y, the neighbours of y that become parents


def search(
    likelihoods: Likelihoods,
    knowledge: Knowledge,
    penalty: float | None = None,
    counts: Array | None = None,
) -> Cpdag:
    """The best class of graphs. `counts` is how often each subject is drawn.

    Unless `penalty` is given, an edge of a triangle must earn more than others: noise in the
    measurement of a chain's middle region leaves its ends correlated, which closes the chain.
    """
    climber = _Climber(likelihoods, knowledge, counts)
    usual = penalty or PENALTY
    cpdag = climber.prune(climber.grow(usual), usual, penalty or TRIANGLE_PENALTY)
    known = cpdag.without_arrows(knowledge.forbidden)
    if known and not any(map(_lacks, cpdag.adjacent, knowledge.required)):
        return known
    raise InputError(
        "No graph without a cycle has all the edges of connectivity.require.",
        "Require fewer edges, or write one of a cycle's edges without a direction: 'a -- b'.",
    )


def _lacks(have: int, need: int) -> bool:
    return bool(need & ~have)


class _Queue:
    """Insertions, best first. One that would close a cycle waits for an arrow that breaks it."""

    def __init__(self, size: int) -> None:
        self.heap: list[tuple[Move, int]] = []
        self.versions, self.room = [0] * size, 1000
        self.held: set[tuple[Move, int]] = set()
        self.waiting: dict[tuple[int, int], list[tuple[Move, int]]] = {}

    def __iter__(self) -> Iterator[Move]:
        while self.heap:
            move, version = heapq.heappop(self.heap)
            if version == self.versions[move[2]]:
                yield move

    def renew(self, y: int, moves: Iterable[Move]) -> None:
        self.versions[y] += 1
        if len(self.heap) > self.room:  # dropping stale moves at once is far quicker than popping
            self.heap[:] = [one for one in self.heap if one[1] == self.versions[one[0][2]]]
            heapq.heapify(self.heap)
            self.room = max(1000, 3 * len(self.heap) // 2)
        for move in moves:
            heapq.heappush(self.heap, (move, self.versions[y]))

    def hold(self, move: Move, until: Iterable[tuple[int, int]]) -> None:
        self.held.add(entry := (move, self.versions[move[2]]))
        for arrow in until:
            self.waiting.setdefault(arrow, []).append(entry)

    def release(self, arrows: Iterable[tuple[int, int]]) -> None:
        for arrow in arrows:
            for entry in self.held.intersection(self.waiting.pop(arrow, ())):
                self.held.remove(entry)
                heapq.heappush(self.heap, entry)


class _Climber:
    def __init__(
        self, likelihoods: Likelihoods, knowledge: Knowledge, counts: Array | None
    ) -> None:
        self.likelihoods, self.knowledge = likelihoods, knowledge
        self.size = likelihoods.correlations.shape[1]
        self.weights = likelihoods.pooling(counts)
        # With nearly as many parents as independent volumes, any further one fits perfectly.
        self.most_parents = min(MAX_PARENTS, likelihoods.sizes.min() // 3)
        self.constrained = any(knowledge.forbidden)
        self.pooled: dict[tuple[int, int], Array] = {}

    def gains(self, y: int, parents: int) -> Array:
        if (gains := self.pooled.get((y, parents))) is None:
            gains = self.pooled[y, parents] = self.weights @ self.likelihoods.gains(y, parents)
            if required := self.knowledge.required[y]:
                gains[list(members(required))] += _REQUIRED
        return gains

    def grow(self, penalty: float) -> Cpdag:
        """The forward phase: insert the best edge until none earns its penalty."""
        cpdag = Cpdag.empty(self.size)
        queue = _Queue(self.size)
        stale: Sequence[int] = range(self.size)
        while True:
            for y in stale:
                queue.renew(y, self._insertions(cpdag, y, penalty))
            for move in queue:
                _, x, y, chosen = move
                if cpdag.adjacent[x] & (1 << y | cpdag.neighbours(y) & ~chosen):
                    continue
                if path := cpdag.path(y, x, avoiding=chosen):
                    queue.hold(move, until=[(b, a) for a, b in pairwise(path)])
                elif grown := self._insert(cpdag, x, y, chosen):
                    break
                else:
                    queue.hold(move, until=[_ANY_CHANGE])
            else:
                return cpdag
            stale, cpdag = _affected(cpdag, grown, x, y), grown
            queue.release(
                [_ANY_CHANGE, *((a, b) for b in stale for a in members(grown.parents[b]))]
            )

    def _insertions(self, cpdag: Cpdag, y: int, least: float) -> Iterator[Move]:
        neighbours = cpdag.neighbours(y)
        others = (1 << self.size) - 1 & ~(cpdag.adjacent[y] | 1 << y | self.knowledge.forbidden[y])
        for chosen in cpdag.cliques(neighbours) if others else ():
            allowed, parents = others, cpdag.parents[y] | chosen
            for left_out in members(neighbours & ~chosen):
                allowed &= ~cpdag.adjacent[left_out]
            if allowed and parents.bit_count() < self.most_parents:
                gains = self.gains(y, parents)
                for x in (gains > least).nonzero()[0].tolist():
                    if allowed >> x & 1:
                        yield -gains.item(x), x, y, chosen

    def _insert(self, cpdag: Cpdag, x: int, y: int, chosen: int) -> Cpdag | None:
        grown = cpdag.copy()
        grown.join(x, y)
        for parent in members(1 << x | chosen & ~cpdag.adjacent[x]):
            grown.point(parent, y)
        return self._admitted(grown, x, y)

    def prune(self, cpdag: Cpdag, penalty: float, in_triangle: float) -> Cpdag:
        """The backward phase: delete the worst edge until all earn their penalty."""
        moves: list[list[Move]] = [[] for _ in range(self.size)]
        stale: Sequence[int] = range(self.size)
        while True:
            for y in stale:
                moves[y] = list(self._deletions(cpdag, y, penalty, in_triangle))
            for _, x, y, kept in sorted(move for of_node in moves for move in of_node):
                if pruned := self._delete(cpdag, x, y, kept):
                    stale = _affected(cpdag, pruned, x, y)
                    cpdag = pruned
                    break
            else:
                return cpdag

    def _deletions(
        self, cpdag: Cpdag, y: int, penalty: float, in_triangle: float
    ) -> Iterator[Move]:
        neighbours = cpdag.neighbours(y)
        for clique in cpdag.cliques(neighbours):
            parents = cpdag.parents[y] | clique
            losses = self.weights @ self.likelihoods.losses(y, parents)
            for x, loss in zip(members(parents), losses.tolist(), strict=True):
                needed = in_triangle if cpdag.adjacent[x] & cpdag.adjacent[y] else penalty
                kept = clique & ~(1 << x)
                allowed = not (kept & ~cpdag.adjacent[x] or self.knowledge.required[y] >> x & 1)
                if loss < needed and allowed:
                    yield loss, x, y, kept

    def _delete(self, cpdag: Cpdag, x: int, y: int, kept: int) -> Cpdag | None:
        pruned = cpdag.copy()
        pruned.cut(x, y)
        for collider in members(cpdag.neighbours(y) & cpdag.adjacent[x] & ~kept):
            pruned.point(y, collider)
            if cpdag.neighbours(x) >> collider & 1:
                pruned.point(x, collider)
        return self._admitted(pruned, x, y)

    def _admitted(self, cpdag: Cpdag, x: int, y: int) -> Cpdag | None:
        """The class after a move between x and y, if some graph in it has no forbidden arrow."""
        cpdag = cpdag.completed(1 << x | 1 << y)
        if self.constrained and cpdag.without_arrows(self.knowledge.forbidden) is None:
            return None
        return cpdag


def _affected(before: Cpdag, after: Cpdag, x: int, y: int) -> list[int]:
    """The nodes whose moves change when the edge between x and y does."""
    nodes = {x, y, *members(after.adjacent[x] & after.adjacent[y])}
    for old, new in ((before.parents, after.parents), (before.children, after.children)):
        nodes.update(compress(count(), map(ne, old, new)))
    return sorted(nodes)
