"""CPDAGs: the graphs that stand for Markov equivalence classes. A set of nodes is a bit mask."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache


@lru_cache(maxsize=1 << 16)
def members(nodes: int) -> tuple[int, ...]:
    """The nodes in a bit mask, in ascending order."""
    found = []
    while nodes:
        lowest = nodes & -nodes
        found.append(lowest.bit_length() - 1)
        nodes ^= lowest
    return tuple(found)


@dataclass
class Cpdag:
    """A partially directed graph; a CPDAG once it is `completed`.

    Each node has three bit masks: the nodes adjacent to it, its parents and its children.
    """

    adjacent: list[int]
    parents: list[int]
    children: list[int]

    @classmethod
    def empty(cls, size: int) -> "Cpdag":
        """A graph of `size` nodes without edges."""
        return cls([0] * size, [0] * size, [0] * size)

    def copy(self) -> "Cpdag":
        return Cpdag(self.adjacent.copy(), self.parents.copy(), self.children.copy())

    def neighbours(self, node: int) -> int:
        """The nodes joined to `node` by an undirected edge."""
        return self.adjacent[node] & ~(self.parents[node] | self.children[node])

    def pairs(self) -> list[tuple[int, int]]:
        """Every edge, as (x, y) with x < y."""
        return [(x, y) for x, around in enumerate(self.adjacent) for y in members(around) if x < y]

    def has_arrow(self, source: int, target: int) -> bool:
        """Whether the graph has the edge source -> target."""
        return bool(self.parents[target] >> source & 1)

    def join(self, x: int, y: int) -> None:
        """Add an undirected edge."""
        self.adjacent[x] |= 1 << y
        self.adjacent[y] |= 1 << x

    def point(self, source: int, target: int) -> None:
        """Direct an edge that is there already."""
        self.parents[target] |= 1 << source
        self.children[source] |= 1 << target

    def cut(self, x: int, y: int) -> None:
        """Remove an edge, directed or not."""
        for sets in (self.adjacent, self.parents, self.children):
            sets[x] &= ~(1 << y)
            sets[y] &= ~(1 << x)

    def cliques(self, among: int, chosen: int = 0) -> Iterator[int]:
        """Every fully connected subset of `among`, the empty one too."""
        yield chosen
        for node in members(among):
            among ^= 1 << node
            yield from self.cliques(among & self.adjacent[node], chosen | 1 << node)

    def path(self, start: int, goal: int, avoiding: int = 0) -> list[int]:
        """The nodes of a path that never goes against an arrow; empty if there is none."""
        seen, fronts = avoiding, [1 << start]
        while not fronts[-1] >> goal & 1:
            seen |= fronts[-1]
            onward = 0
            for node in members(fronts[-1]):
                onward |= self.adjacent[node] & ~self.parents[node]
            if not onward & ~seen:
                return []
            fronts.append(onward & ~seen)
        nodes = [goal]
        for front in fronts[-2::-1]:
            before = front & self.adjacent[nodes[-1]] & ~self.children[nodes[-1]]
            nodes.append(before.bit_length() - 1)
        return nodes[::-1]

    def completed(self, changed: int = -1) -> "Cpdag":
        """The class of graphs with these edges and colliders, with the arrows that all share.

        If this was a CPDAG until the edge between the nodes `changed` was inserted or deleted, only
        what lies downstream is done again: whether an arrow is compelled depends on the ancestors
        of its head alone (Chickering 1995).
        """
        cpdag, adjacent = self.copy(), self.adjacent
        nodes = self._downstream(changed & (1 << len(adjacent)) - 1)
        for node in nodes:
            parents = self.parents[node]
            for parent in members(parents):
                if parents & ~adjacent[parent] == 1 << parent:
                    cpdag.parents[node] ^= 1 << parent
                    cpdag.children[parent] ^= 1 << node
        cpdag._propagate([node for node in nodes if cpdag.neighbours(node)])
        return cpdag

    def _downstream(self, seen: int) -> list[int]:
        """These nodes, and all that they reach without going against an arrow."""
        nodes = list(members(seen))
        for node in nodes:
            if onward := self.adjacent[node] & ~(self.parents[node] | seen):
                seen |= onward
                nodes += members(onward)
        return nodes

    def without_arrows(self, forbidden: Sequence[int]) -> "Cpdag | None":
        """The part of this class with no arrow into y from `forbidden[y]`; None if it is empty."""
        cpdag = self.copy()
        for target, sources in enumerate(forbidden):
            for source in members(sources & self.adjacent[target]):
                if cpdag.has_arrow(source, target):
                    return None
                cpdag._choose(target, source)
        return cpdag

    def extension(self) -> "Cpdag":
        """One fully directed member of the class."""
        cpdag = self.copy()
        for x, y in self.pairs():
            if not cpdag.has_arrow(y, x):
                cpdag._choose(x, y)
        return cpdag

    def _choose(self, source: int, target: int) -> None:
        if not self.has_arrow(source, target):
            self.point(source, target)
            self._propagate([source, target])

    def _propagate(self, changed: list[int]) -> None:
        """Add the arrows without which there would be a cycle or a new collider (Meek 1995)."""
        while changed:
            node = changed.pop()
            for near in members(self.neighbours(node)):
                # The fourth rule can reach an edge one step away from the new arrow.
                edges = [(node, near), (near, node)]
                edges += [(near, y) for y in members(self.children[node] & self.adjacent[near])]
                for x, y in edges:
                    if self.neighbours(x) >> y & 1 and self._is_compelled(x, y):
                        self.point(x, y)
                        changed += (x, y)

    def _is_compelled(self, x: int, y: int) -> bool:
        if self.parents[x] & ~self.adjacent[y] or self.children[x] & self.parents[y]:
            return True
        around = self.neighbours(x)
        for parent in members(self.parents[y] & self.adjacent[x]):
            apart = around & ~self.adjacent[parent] & ~(1 << parent)
            if around >> parent & 1 and apart & self.parents[y]:
                return True
            if around & self.parents[parent] & ~self.adjacent[y]:
                return True
        return False
