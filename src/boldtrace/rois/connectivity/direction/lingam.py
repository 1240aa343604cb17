"""causal-learn's LiNGAM on subjects' standardised series, joined end to end."""

import warnings

import numpy as np

from ....pipeline.arrays import Array
from ....pipeline.errors import InputError
from ..samples import Pair
from ..search.cpdag import members
from ..search.knowledge import Knowledge
from ..search.scores import Likelihoods

MAX_NODES = 100  # DirectLiNGAM's time grows with the cube of this


def fit_lingam(joined: Array, ica: bool, knowledge: Knowledge, seed: int) -> tuple[Array, Array]:
    """Fit DirectLiNGAM, or with `ica` ICA-LiNGAM, to series [node, time].

    Returns each node's rank in the causal order, and the weights [sender, receiver].
    """
    nodes, length = joined.shape
    if nodes > MAX_NODES or length <= nodes + 1:
        raise InputError(
            f"LiNGAM takes up to {MAX_NODES} regions and needs more volumes than regions; "
            f"there are {nodes} regions and {length} volumes.",
            "Choose fewer regions with connectivity.regions, or use the method 'images' (IMaGES).",
        )
    prior = np.full((nodes, nodes), -1)
    prior[list(knowledge.exogenous)] = 0  # here, as in its weights, the row is the receiver
    with warnings.catch_warnings(action="ignore"):
        from causallearn.search.FCMBased import lingam

        if ica:
            model = lingam.ICALiNGAM(random_state=seed)
        else:
            model = lingam.DirectLiNGAM(prior_knowledge=prior if knowledge.exogenous else None)
        model.fit(joined.T)
    return np.argsort(np.asarray(model.causal_order_)), np.asarray(model.adjacency_matrix_).T


def supported_pairs(
    weights: Array, likelihoods: Likelihoods, counts: Array, penalty: float
) -> list[Pair]:
    """The edges that earn their penalty. LiNGAM's own pruning takes all volumes as independent."""
    pooling = likelihoods.pooling(counts)
    pairs = []
    for y, column in enumerate(weights.T):
        parents = sum(1 << x for x in np.flatnonzero(column).tolist())
        while parents:
            losses = pooling @ likelihoods.losses(y, parents)
            if losses.min() >= penalty:
                break
            parents ^= 1 << members(parents)[losses.argmin()]
        pairs += [(min(x, y), max(x, y)) for x in members(parents)]
    return pairs
