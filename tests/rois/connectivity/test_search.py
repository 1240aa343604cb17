from itertools import permutations

import numpy as np
import pytest
from scipy.signal import lfilter

from boldtrace.rois.connectivity.samples import make_samples
from boldtrace.rois.connectivity.search.cpdag import Cpdag
from boldtrace.rois.connectivity.search.ges import search
from boldtrace.rois.connectivity.search.knowledge import Knowledge
from boldtrace.rois.connectivity.search.scores import Likelihoods


def unconstrained(nodes):
    return Knowledge((0,) * nodes, (0,) * nodes)


def dag(nodes, arrows):
    cpdag = Cpdag.empty(nodes)
    for x, y in arrows:
        cpdag.join(x, y)
        cpdag.point(x, y)
    return cpdag


def arrows_of(cpdag):
    return {(x, y) for x, y in permutations(range(len(cpdag.parents)), 2) if cpdag.has_arrow(x, y)}


@pytest.mark.parametrize("seed", range(30))
def test_one_subject_gives_causal_learns_graph(seed):
    from causallearn.search.ScoreBased.GES import ges

    rng = np.random.default_rng(seed)
    nodes, penalty = rng.integers(5, 11), [1, 2][seed % 2]
    weights = rng.uniform(0.3, 0.9, (nodes, nodes)) * rng.choice([-1, 1], (nodes, nodes))
    weights = np.triu(weights * (rng.random(weights.shape) < 0.35), 1)
    data = rng.permutation(
        rng.normal(size=(500, nodes)) @ np.linalg.inv(np.eye(nodes) - weights), 1
    )
    likelihoods = Likelihoods(np.corrcoef(data.T)[None], np.array([500.0]))
    ours = search(likelihoods, unconstrained(nodes), penalty)
    marks = ges(data, lambda_value=penalty / 2)["G"].graph
    assert set(ours.pairs()) == set(map(tuple, np.argwhere(np.triu(marks != 0))))
    assert arrows_of(ours) == set(map(tuple, np.argwhere((marks == -1) & (marks.T == 1))))


@pytest.mark.parametrize("seed", range(60))
def test_arrows_are_those_that_every_allowed_member_of_the_class_shares(seed):
    rng = np.random.default_rng(seed)
    order = rng.permutation(6).tolist()
    true = [(order[i], order[j]) for i in range(6) for j in range(i + 1, 6) if rng.random() < 0.6]
    known = {arrow for arrow in true if rng.random() < 0.15}
    joined = set(map(frozenset, true))

    def colliders(arrows):
        return {
            (x, y, z)
            for x, y in arrows
            for z, w in arrows
            if y == w and x < z and {x, z} not in joined
        }

    graphs = {
        frozenset((x, y) if rank[x] < rank[y] else (y, x) for x, y in true)
        for rank in permutations(range(6))
    }
    members = [graph for graph in graphs if known <= graph and colliders(graph) == colliders(true)]
    forbidden = [sum(1 << y for x, y in known if x == node) for node in range(6)]
    cpdag = dag(6, true).completed().without_arrows(forbidden)
    assert arrows_of(cpdag) == frozenset.intersection(*members)
    assert arrows_of(cpdag.extension()) in members


@pytest.mark.parametrize("seed", range(10))
def test_completing_only_downstream_of_a_move_gives_the_same_class(seed, monkeypatch):
    rng, completed, moves = np.random.default_rng(seed), Cpdag.completed, []
    weights = np.triu(rng.uniform(0.3, 0.9, (25, 25)) * (rng.random((25, 25)) < 0.13), 1)
    data = rng.normal(size=(300, 25)) @ np.linalg.inv(np.eye(25) - weights)

    def compared(cpdag, changed):
        moves.append(completed(cpdag, changed) == completed(cpdag))
        return completed(cpdag)

    monkeypatch.setattr(Cpdag, "completed", compared)
    search(Likelihoods(np.corrcoef(data.T)[None], np.array([300.0])), unconstrained(25))
    assert len(moves) > 20 and all(moves)


def test_autocorrelation_invents_no_edges():
    rng = np.random.default_rng(0)
    samples = make_samples(
        [lfilter([1], [1, -0.9], rng.normal(size=(300, 12)), 0) for _ in range(10)]
    )
    assert samples.sizes.mean() == pytest.approx(300 * 0.19 / 1.81, rel=0.4)
    assert not search(Likelihoods(samples.correlations, samples.sizes), unconstrained(12)).pairs()


def test_only_an_edge_of_a_triangle_pays_the_higher_penalty():
    # 0 - 1 - 2 is a chain closed by noise in 1; 3 - 4 is as weak as what closes it.
    correlations = np.eye(5)
    correlations[[0, 1, 0, 3], [1, 2, 2, 4]] = 0.6, 0.6, 0.36 + 0.64 * 0.19, 0.19
    likelihoods = Likelihoods(np.maximum(correlations, correlations.T)[None], np.array([200.0]))
    assert search(likelihoods, unconstrained(5)).pairs() == [(0, 1), (1, 2), (3, 4)]
    assert (0, 2) in search(likelihoods, unconstrained(5), penalty=1).pairs()
