from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import log_softmax

from boldtrace.rois.connectivity.direction import network
from boldtrace.rois.connectivity.direction.moments import PairMoments
from boldtrace.rois.connectivity.methods import find_graph
from boldtrace.rois.connectivity.samples import make_samples
from boldtrace.rois.connectivity.settings import ConnectivitySettings
from boldtrace.workflows.simulation.networks.recipes import FAMILIES, draw_recipe
from boldtrace.workflows.simulation.networks.studies import simulate_study
from tools import train_directions


def test_moments_are_those_of_the_regression_residual():
    rng = np.random.default_rng(0)
    x, z, own = rng.exponential(size=(3, 500))
    y = own - 0.6 * x + z
    samples = make_samples([np.c_[x, y, z]])
    measured = PairMoments(samples, [np.zeros((3, 500), bool)]).of(0, 1, [2])[0]

    def left(values, given):
        return stats.zscore(values - np.polyval(np.polyfit(given, values, 1), given))

    for sender, (u, v) in enumerate([(x, y), (y, x)]):
        u, e = stats.zscore(u), -left(v, u)
        expected = np.mean([u * u * e, u * e * e, u**3], axis=1)
        np.testing.assert_allclose(measured[sender, 6:9], expected, atol=1e-4)
    partial = np.mean(left(x, z) * left(y, z))
    assert measured[0, 4 * 13 + 12] == pytest.approx(-partial, abs=0.01)


@pytest.mark.parametrize("delay", [1.4, -1.4])
def test_a_delay_is_taken_out_and_only_its_size_is_read(delay):
    rng, times = np.random.default_rng(0), np.arange(2000)
    rates, phases = rng.uniform(0, 1, (50, 1)), rng.uniform(0, 7, (50, 1))
    x, y = (np.sin(rates * (times - late) + phases).sum(axis=0) for late in (0, delay))
    samples = make_samples([np.c_[x, y]])
    measured = PairMoments(samples, [np.zeros((2, 2000), bool)]).of(0, 1, [])[0]
    assert measured[0, 12] < 0.8 and measured[0, 6 * 13 + 12] > 0.99
    assert measured[:, 7 * 13 + 4] == pytest.approx([1.4, 1.4], abs=0.05)


def test_training_follows_the_gradient_of_the_cross_entropy():
    rng = np.random.default_rng(0)
    wiring = network.Wiring.of(np.array([[0, 1], [1, 2], [1, 3], [4, 5]]), np.array([0, 0, 0, 1]))
    shapes = [(6, 4), *[(21, 4)] * network.ROUNDS, (5, 3)]
    layers = [rng.normal(0, 0.4, shape) for shape in shapes]
    rows, classes = rng.normal(size=(8, 5)), np.arange(4)

    def loss(moved):
        return -log_softmax(network.forward(moved, rows, wiring)[0], axis=1).diagonal().mean()

    for k, gradient in enumerate(train_directions.gradients(layers, rows, wiring, classes)):
        step = rng.normal(0, 1e-7, shapes[k])
        moved = [layer + step if n == k else layer for n, layer in enumerate(layers)]
        assert loss(moved) - loss(layers) == pytest.approx((gradient * step).sum(), rel=1e-3)


def fresh_arrows(names, studies, **changes):
    """Each way round of each edge found: its probability, and whether it or its reverse is true."""
    rows = []
    for name in names:
        for rng in np.random.default_rng(99).spawn(studies):
            study = simulate_study(replace(draw_recipe(FAMILIES[name], rng, 10), **changes), rng)
            series = {f"{k}": pd.DataFrame(one.T) for k, one in enumerate(study.series)}
            for edge in find_graph(series, ConnectivitySettings(resamples=0)).edges.itertuples():
                x, y = int(edge.source), int(edge.target)
                rows.append((edge.p_forward + edge.p_both, study.arrows[x, y], study.arrows[y, x]))
                rows.append((edge.p_backward + edge.p_both, study.arrows[y, x], study.arrows[x, y]))
    return pd.DataFrame(rows, columns=["p", "true", "reverse"]).dropna()


def test_the_shipped_weights_fit_the_features():
    arrows = fresh_arrows(["balloon, bursts", "linear, skewed"], 25, regions=6)
    drawn = arrows[arrows.p >= 0.95]
    assert len(drawn) > 0.4 * arrows.true.sum()
    assert drawn.true.mean() >= 0.95


@pytest.mark.slow
@pytest.mark.parametrize("name", FAMILIES)
def test_probabilities_are_calibrated_on_fresh_studies(name):
    arrows = fresh_arrows([name], 200)
    gaps = (arrows.p - arrows.true).groupby((5 * arrows.p).astype(int)).sum()
    assert gaps.abs().sum() / len(arrows) <= 0.05
    drawn = arrows[arrows.p >= 0.95]
    reversals = int((drawn.reverse & ~drawn.true).sum())
    assert stats.binom.sf(reversals - 1, len(drawn), 0.01) > 0.01
