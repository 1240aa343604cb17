"""A pooled fit: sampling the hierarchical posterior until it has converged."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ....pipeline.arrays import Array
from ...rt.responses import MISSED
from ...settings import BehaviourSettings
from ..batch import FitProblem
from ..optimiser import Optima
from ..planning import ByLevel
from ..progress import Progress
from ..specification import CellTrials
from ..uncertainty import NO_DATA, NOT_CONVERGED, NOT_IDENTIFIED, Estimates, inverse, widest_errors
from .diagnostics import effective_samples, r_hat
from .draws import FEWEST_SAMPLES, MOST_OWN_R_HAT, MOST_R_HAT, Posterior
from .hierarchy import Hierarchy, build_hierarchy
from .leave_one_out import predictive_densities
from .likelihood import IMPOSSIBLE, Likelihood
from .population import population
from .priors import latent_priors, set_by_vague_priors, stated_priors
from .ridges import LogShape
from .sampler import CHAINS, Sampler
from .valley import Valley

#: Each chain's first run, and its longest, in sweeps for each effective sample that is wanted.
_FIRST_RUN, _LONGEST_RUN = 0.4, 10
_FEWEST_SWEEPS, _LEAST_LIMIT = 100, 4000
#: Chains that are on course to converge may run to this many times their limit.
_OVERTIME = 3
#: Chains that have not converged by then get proposals from their own draws, along ridges.
_SLOW = 150
#: Chains are thinned to keep at most this many draws each, or the effective samples if more.
_MOST_KEPT = 600


@dataclass(frozen=True)
class Sampled:
    """The posterior, and each subject's share of it. `found` holds their posterior means."""

    posterior: Posterior
    found: Optima
    estimates: Estimates
    #: Each subject's log predictive density, given the others.
    elpd: Array
    priors: pd.DataFrame
    hierarchy: Hierarchy


def pool(
    level: ByLevel,
    problem: FitProblem,
    starts: Array,
    settings: BehaviourSettings,
    seed: int,
    threads: int,
    progress: Progress,
) -> Sampled:
    """Sample the posterior. Unit n of `problem` is subject n."""
    specification, box = level.specification, problem.coordinates
    searching, warming, sampling, leaving_out = progress.split(1, 3, 5, 1)
    hierarchy = build_hierarchy(specification, level.trials, level.table, box, level.shared)
    likelihood = Likelihood(problem, hierarchy, CHAINS, threads)
    absent = _hardly_answered(level.trials)
    start, possible = likelihood.search(starts, absent, searching)
    scale = specification.ranges[2]
    stated = stated_priors(specification, box, settings.priors, scale * _typical(hierarchy, start))
    priors = partial(latent_priors, stated=stated, scale=scale)
    sampler = Sampler(likelihood, priors(hierarchy), start, np.random.default_rng(seed))
    sampler.warm_up(warming)
    loose = _not_identified(sampler)
    posterior, mixed, history = _sample(sampler, loose, settings.effective_samples, sampling)
    effects, means = np.concatenate(history[0]), np.concatenate(posterior.means.swapaxes(0, 1))
    swayed = set_by_vague_priors(hierarchy, stated, scale, effects, means)
    swayed &= posterior.flags == ""
    posterior = replace(posterior, flags=np.where(swayed, NOT_IDENTIFIED, posterior.flags))
    draws = posterior.subjects.reshape(-1, *posterior.subjects.shape[2:]).astype(float)
    mean = draws.mean(axis=0)
    away = (draws - mean).transpose(1, 2, 0)
    points = np.linalg.solve(box.jacobian, mean[..., None])[..., 0]
    found = Optima(points, np.where(possible, 0, -np.inf), mixed & possible)
    flags = np.tile(posterior.flags, (len(mean), 1))
    flags[absent] = NO_DATA
    elpd = np.full(len(mean), np.nan)
    if mixed.any():
        elpd = predictive_densities(sampler, *history, priors)
    leaving_out.reach(1)
    estimates = Estimates(mean, away @ away.mT / (len(draws) - 1), flags)
    return Sampled(posterior, found, estimates, elpd, stated, hierarchy)


def _typical(hierarchy: Hierarchy, latent: Array) -> Array:
    """Each parameter's usual value over people, in scales, at their own means of any covariates."""
    usual = np.median(hierarchy.limited(latent @ hierarchy.anchors.T), axis=0)
    return np.bincount(hierarchy.owners, usual) / np.bincount(hierarchy.owners)


def _hardly_answered(trials: CellTrials) -> Array:
    """Those who answered under a quarter of the usual share of their trials.

    Their misses show a broken key or a doze. As slow decisions they would swamp the spreads.
    """
    subject, answered = trials.data["subject"], trials.data["outcome"] != MISSED
    shares = np.bincount(subject, answered) / np.bincount(subject)
    return shares < np.median(shares) / 4


def _sample(
    sampler: Sampler, loose: Array, wanted: int, progress: Progress
) -> tuple[Posterior, Array, tuple[Array, Array]]:
    """The posterior, which subjects' chains have mixed, and the draws of effects and roots.

    The chains run on until all but the `loose` terms have converged, or to their limit.
    """
    kept, stride, sweeps = [], 1, 0
    goal = max(round(_FIRST_RUN * wanted), _FEWEST_SWEEPS)
    limit = max(_LONGEST_RUN * wanted, _LEAST_LIMIT)
    last = _OVERTIME * limit
    while True:
        while sweeps < goal:
            sampler.sweep()
            if (sweeps := sweeps + 1) % stride == 0:
                kept.append((sampler.effects, sampler.root, sampler.latent))
            if len(kept) == 2 * (max(_MOST_KEPT, wanted) // 2):
                kept, stride = kept[1::2], 2 * stride
            if sweeps % 20 == 0:
                # The length is not known beforehand.
                progress.reach(sweeps / (sweeps + wanted))
        effects, roots, latent = (np.array(each) for each in zip(*kept, strict=True))
        posterior = _posterior(sampler, effects, roots, latent, loose)
        worst, fewest = (each[~loose] for each in posterior.mixing())
        converged = (worst <= MOST_R_HAT).all() and (fewest >= FEWEST_SAMPLES).all()
        mixed: Any = np.zeros(latent.shape[2], bool)
        if converged:
            mixed = ~(r_hat(posterior.subjects)[:, ~loose] > MOST_OWN_R_HAT).any(axis=1)
            mixed &= (sampler.values > IMPOSSIBLE).all(axis=0)
        share = effective_samples(posterior.means)[~loose].min(initial=wanted) / wanted
        if share >= 1 and mixed[sampler.likelihood.usable].all():
            break
        if sweeps >= limit:
            if converged or sweeps >= last or not fewest.min() * last / sweeps >= FEWEST_SAMPLES:
                break
            limit = min(round(1.5 * sweeps), last)
        if sampler.size and not converged and sweeps >= _SLOW:
            sampler.shape = LogShape.of(sampler.hierarchy, np.concatenate(latent))
            sampler.valley = Valley.of(np.concatenate(effects), np.concatenate(latent))
        goal = min(round(sweeps * np.clip(1.1 / np.nan_to_num(share, nan=0.1), 1.4, 3)), limit)
    if not converged:
        posterior = replace(posterior, flags=np.full(len(loose), NOT_CONVERGED, object))
    return posterior, mixed, (effects, roots)


def _posterior(
    sampler: Sampler, effects: Array, roots: Array, latent: Array, loose: Array
) -> Posterior:
    """From the states [draw, chain, ...] to the parameters' own units."""
    hierarchy, shape = sampler.hierarchy, effects.shape[:2]
    covariance = np.linalg.inv(roots @ roots.mT).reshape(shape[0] * shape[1], *roots.shape[2:])
    means, spreads = population(hierarchy, effects.reshape(len(covariance), -1), covariance)
    means, spreads = means.reshape(*shape, -1), spreads.reshape(*shape, *spreads.shape[1:])
    draws = means, spreads, hierarchy.coefficients(latent, means)
    groups = dict(zip(hierarchy.group_names, hierarchy.group_sizes.tolist(), strict=True))
    return Posterior(
        *(np.ascontiguousarray(each.swapaxes(0, 1), np.float32) for each in draws),
        groups=groups,
        flags=np.where(loose, NOT_IDENTIFIED, "").astype(object),
    )


def _not_identified(sampler: Sampler) -> Array:
    """The terms whose means the data leave open, so that their posterior is only the prior's.

    Ridges are sought with everyone at the group's means. At their own values, subjects' ridges
    point different ways by chance, and would seem to pin each other down.
    """
    hierarchy, likelihood = sampler.hierarchy, sampler.likelihood
    problem, box = likelihood.problem, likelihood.problem.coordinates
    with np.errstate(all="ignore"):
        middle = likelihood.points(hierarchy.means(sampler.effects.mean(axis=0)))
        own = likelihood.points(sampler.latent[0])
        middle = np.where(np.isfinite(problem.value(middle))[:, None], middle, own)
        information = np.nan_to_num(problem.slopes(middle)[1], posinf=0, neginf=0)
    widest = np.median(widest_errors(problem), axis=0)
    to_points = np.linalg.inv(box.jacobian) * widest
    information = (to_points.mT @ information @ to_points)[likelihood.usable].sum(axis=0)
    return np.diag(inverse(information)) > 1
