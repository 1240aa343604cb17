"""The sampler against posteriors that are known without it."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter

from boldtrace.models.engine.posterior.diagnostics import effective_samples, r_hat
from boldtrace.models.engine.posterior.hierarchy import Hierarchy
from boldtrace.models.engine.posterior.priors import CovariancePrior, MeanPrior
from boldtrace.models.engine.posterior.ridges import LogShape
from boldtrace.models.engine.posterior.sampler import Sampler
from boldtrace.models.engine.posterior.valley import Valley
from boldtrace.models.engine.progress import SILENT
from boldtrace.models.fitting import fit

HITS, FALSE_ALARMS, TRIALS = np.array([12, 11, 7, 9, 4, 10]), np.array([2, 4, 3, 1, 3, 5]), 12


def test_means_spreads_and_leaving_out_match_quadrature():
    counts = np.column_stack([HITS, TRIALS - HITS, FALSE_ALARMS, TRIALS - FALSE_ALARMS])
    table = pd.DataFrame(
        {
            "participant_id": np.repeat(np.arange(6), 4),
            "stimulus": ["old", "old", "new", "new"] * 6,
            "response": ["old", "new"] * 12,
            "count": counts.ravel(),
        }
    )
    priors = {"mu": {"mean": 1, "sd": 1, "spread": 0.5}, "criterion": {"mean": 0, "sd": 1}}
    fitted = fit(
        table, "evsd", pool=True, shared=["criterion"], priors=priors, effective_samples=2000
    )

    grids = np.linspace(-1.5, 4, 56), np.linspace(0.02, 3.98, 100), np.linspace(-0.2, 1.6, 37)
    mean, sd, criterion = np.meshgrid(*grids, indexing="ij", sparse=True)
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    hit = stats.norm.cdf(mean - criterion + sd * nodes[:, None, None, None])
    alarm = stats.norm.cdf(-criterion)
    own = np.array(
        [
            np.tensordot(weights / weights.sum(), hit**a * (1 - hit) ** b, 1)
            * (alarm**c * (1 - alarm) ** d)
            for a, b, c, d in counts
        ]
    )
    prior = stats.norm.pdf(mean, 1) * stats.t.pdf(sd / 0.5, 3) * stats.norm.pdf(criterion)
    mass = prior * own.prod(axis=0)
    mass /= mass.sum()
    for row, values in zip(fitted.group.itertuples(), (mean, criterion), strict=True):
        centre = (mass * values).sum()
        error = np.sqrt((mass * (values - centre) ** 2).sum())
        assert row.mean == pytest.approx(centre, abs=0.08 * error)
        assert row.standard_error == pytest.approx(error, rel=0.07)
    median = np.interp(0.5, mass.sum(axis=(0, 2)).cumsum(), grids[1] + 0.02)
    assert fitted.group.spread[0] == pytest.approx(median, rel=0.07)
    elpd = -np.log((mass / np.maximum(own, 1e-300)).sum(axis=(1, 2, 3)))
    assert fitted.fits.elpd.to_numpy() == pytest.approx(elpd, abs=0.2)


@pytest.mark.parametrize("ridges", [False, True])
def test_without_data_a_misleading_guide_still_gives_the_prior(ridges):
    """Three varying values and a shared one, whose lower limit is 0."""
    eye, low = np.eye(4), np.array([-99, -99, -99, 0.0])
    own = np.tile(eye, (3, 1, 1))
    hierarchy = Hierarchy(
        own, 3, np.zeros(3, int), ["all"], eye, low, low + 999, eye[0], eye, own, own
    )

    class NoData(SimpleNamespace):
        def __call__(self, latent):
            return np.zeros(latent.shape[:2])

        def slopes(self, latent):
            information = np.broadcast_to(0.02 * (eye + 1), (*latent.shape, 4))
            return 0.1 - 0.02 * latent, information

    rising = np.array([False, False, False, ridges])
    priors = (
        MeanPrior.of(hierarchy, np.zeros(4), np.full(4, 2.0), rising),
        CovariancePrior(np.ones(3)),
    )
    random = np.random.default_rng(0)
    sampler, draws = Sampler(NoData(hierarchy=hierarchy), priors, np.ones((3, 4)), random), []
    sampler.warm_up(SILENT)
    if ridges:  # a misleading shape too, which bends among the draws
        near = replace(hierarchy, low=np.full(4, -3.0))
        sampler.shape = LogShape.of(near, random.normal(1, 3, (50, 3, 4)))
        effects = random.normal(size=(12, 4))
        latent = hierarchy.means(effects) + random.normal(size=(12, 3, 4)) * [1, 1, 1, 0]
        sampler.valley = Valley.of(effects, latent)
    for _ in range(1500):
        sampler.sweep()
        draws.append((sampler.effects, np.linalg.inv(sampler.root @ sampler.root.mT)[:, 0]))
    effects, covariance = (np.concatenate(each) for each in zip(*draws, strict=True))
    sd = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
    places = [2 * stats.t.cdf(each, 3) - 1 for each in sd.T]
    places += [stats.beta.cdf((covariance[:, 0, 2] / sd[:, 0] / sd[:, 2] + 1) / 2, 1.5, 1.5)]
    places += [stats.norm.cdf(effects[:, 0] / 2)]
    grid = np.linspace(-10, 10, 2001)
    faded = stats.norm.pdf(grid / 2) * stats.logistic.cdf(grid)
    faded = (faded * np.log1p(np.exp(grid)) ** ridges).cumsum()
    places += [np.interp(effects[:, 3], grid, faded / faded[-1])]
    assert max(stats.kstest(each, "uniform").statistic for each in places) < 0.04


def test_effective_samples_and_r_hat_of_known_chains():
    noise = np.random.default_rng(0).normal(size=(4, 5000, 1))
    assert effective_samples(lfilter([1], [1, -0.8], noise, axis=1)) == pytest.approx(
        20_000 * 0.2 / 1.8, rel=0.15
    )
    odd_one = np.array([0, 0, 0, 1])[:, None, None]
    assert r_hat(noise) < 1.005
    assert r_hat(noise + odd_one) > 1.05
    assert r_hat(noise * (1 + 2 * odd_one)) > 1.05
