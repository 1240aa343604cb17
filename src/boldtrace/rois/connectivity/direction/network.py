"""The neural network that turns the features of a graph's edges into their probabilities.

Each edge is read both ways round by the same weights, so the order of the regions cannot matter.
Two rounds of message passing (Gilmer and colleagues 2017) let an edge see its reverse, the other
edges at each of its ends, and the whole graph: those show what kind of data these are.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse

from ....pipeline.arrays import Array

CLASSES = ("forward", "backward", "both", "no_edge")
WEIGHTS_FILE = Path(__file__).with_name("weights.npz")
ROUNDS = 2
_FARTHEST = 6.0  # in SDs of a feature


@dataclass(frozen=True)
class Wiring:
    """Which rows see which. Rows 2k and 2k + 1 are edge k, with either end as the sender."""

    senders: Array  # [row]
    graphs: Array  # [row]
    reverse: Array  # [row]
    to_nodes: sparse.csr_array  # [node, row]: sums the rows that a node sends
    to_graphs: sparse.csr_array  # [graph, row]
    others: Array  # [row, 1]: how many other edges the sender has, but at least 1
    sizes: Array  # [row, 1]: how many rows its graph has

    @classmethod
    def of(cls, ends: Array, graphs: Array) -> "Wiring":
        """From the nodes [edge, end] and the graph [edge]. Graphs share no node."""
        senders, graphs, rows = ends.ravel(), np.repeat(graphs, 2), np.arange(ends.size)
        ones = np.ones(len(rows), np.float32)
        to_nodes, to_graphs = (sparse.csr_array((ones, (of, rows))) for of in (senders, graphs))
        others = np.maximum((to_nodes @ ones)[senders, None] - 1, 1)
        sizes = (to_graphs @ ones)[graphs, None]
        return cls(senders, graphs, rows ^ 1, to_nodes, to_graphs, others, sizes)

    def beside(self, values: Array) -> Array:
        """The mean over the sender's other edges. The map is symmetric, as is `overall`."""
        return ((self.to_nodes @ values)[self.senders] - values) / self.others

    def overall(self, values: Array) -> Array:
        """The mean over the graph."""
        return (self.to_graphs @ values)[self.graphs] / self.sizes

    def gather(self, values: Array) -> Array:
        """Each row beside its reverse, the edges at its sender and its receiver, and its graph."""
        beside = self.beside(values)
        seen = values, values[self.reverse], beside, beside[self.reverse], self.overall(values)
        return np.hstack(seen)


def forward(layers: list[Array], inputs: Array, wiring: Wiring) -> tuple[Array, list[Array]]:
    """Logits [edge, class], and the input of each layer. A layer's last row is its bias."""
    taken = [inputs]
    hidden = np.maximum(inputs @ layers[0][:-1] + layers[0][-1], 0)
    for layer in layers[1:-1]:
        taken.append(wiring.gather(hidden))
        hidden = hidden + np.maximum(taken[-1] @ layer[:-1] + layer[-1], 0)
    taken.append(hidden)
    # Each way round scores its own arrow, and has half a say in the two symmetric classes.
    scores = (hidden @ layers[-1][:-1] + layers[-1][-1]).reshape(-1, 2, 3)
    return np.hstack([scores[:, :, 0], scores[:, :, 1:].sum(axis=1)]), taken


@dataclass(frozen=True)
class DirectionModel:
    """An ensemble of networks, with the spread of the features that they were trained on."""

    centre: Array  # [feature]
    scale: Array  # [feature]
    members: list[list[Array]]
    temperature: float  # divides the logits; fitted to studies that training did not see
    whitening: Array  # [feature, component]: gives the Mahalanobis distance
    farthest: float  # the distance beyond which an edge is unlike the training set
    ranges: Array  # [2, feature]: the least and the most that count as like it

    def standardised(self, features: Array) -> Array:
        """Rows [2 * edge, feature] from features [edge, sender, feature]."""
        rows = (features.reshape(-1, len(self.centre)) - self.centre) / self.scale
        # Heavy tails are drawn in, so that one extreme feature cannot outvote the rest.
        return _FARTHEST * np.tanh(rows / _FARTHEST)

    def logits(self, features: Array, wiring: Wiring) -> Array:
        """[edge, class], as the mean over the members."""
        rows = self.standardised(features)
        return np.mean([forward(one, rows, wiring)[0] for one in self.members], axis=0, dtype=float)

    def probabilities(self, features: Array, wiring: Wiring) -> Array:
        """[edge, class], in the order of `CLASSES`."""
        logits = self.logits(features, wiring) / self.temperature
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def distances(self, features: Array) -> Array:
        """How far each edge is from those of the training set, whose mean square is about 1."""
        components = self.standardised(features) @ self.whitening
        return np.sqrt((components**2).reshape(len(features), -1).mean(axis=1))

    def unfamiliar(self, features: Array) -> Array:
        """Whether each edge is unlike the training set, in one feature or in their combination."""
        within = ((self.ranges[0] <= features) & (features <= self.ranges[1])).all(axis=(1, 2))
        return ~(within & (self.distances(features) <= self.farthest))

    def save(self, file: Path) -> None:
        layers = {
            f"layer{k}": np.array(one, np.float16)
            for k, one in enumerate(zip(*self.members, strict=True))
        }
        rest = {name: np.float32(value) for name, value in vars(self).items() if name != "members"}
        np.savez_compressed(file, allow_pickle=False, **layers, **rest)


@cache
def load_model(file: Path = WEIGHTS_FILE) -> DirectionModel:
    """The model that `tools/train_directions.py` wrote."""
    with np.load(file) as stored:
        layers = [stored[f"layer{k}"].astype(np.float32) for k in range(ROUNDS + 2)]
        return DirectionModel(
            centre=stored["centre"],
            scale=stored["scale"],
            members=[list(member) for member in zip(*layers, strict=True)],
            temperature=float(stored["temperature"]),
            whitening=stored["whitening"],
            farthest=float(stored["farthest"]),
            ranges=stored["ranges"],
        )
