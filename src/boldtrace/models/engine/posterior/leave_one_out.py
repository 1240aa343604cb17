"""How well the other subjects' posterior predicts each subject's data.

The subject's own terms are integrated out, so a model gains from a difference between groups as
well as from one between conditions. Leaving out single trials would show only the second.
"""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.special import gammaln, logsumexp

from ....pipeline.arrays import Array
from .hierarchy import Hierarchy
from .priors import Priors
from .sampler import Sampler

#: Importance weights are trusted while their effective number is this share of the draws.
_EVEN_ENOUGH = 0.25
_BURN_IN, _SWEEPS, _SWEEPS_UNDER = 8, 48, 150
_CALLS, _FREEDOM = 100, 10


def predictive_densities(
    sampler: Sampler, effects: Array, roots: Array, priors: Callable[[Hierarchy], Priors]
) -> Array:
    """Each subject's log predictive density, credited only with what the formulas name.

    A formula that sorts people also brings nuisance effects and a covariance for each group, which
    a rival lacks. What those gain alone is taken off, as if the rival had them too.
    """
    hierarchy, densities = sampler.hierarchy, _left_out(sampler, effects, roots)
    if hierarchy.between.shape == hierarchy.named.shape and len(hierarchy.group_names) == 1:
        return densities

    def under(other: Hierarchy) -> Array:
        chains = sampler.under(other, priors(other))
        return _left_out(chains, *map(np.array, zip(*_run(chains, _SWEEPS_UNDER), strict=True)))

    unnamed = under(hierarchy.without_named_differences())
    return densities - unnamed + under(hierarchy.without_differences())


def _run(sampler: Sampler, sweeps: int) -> list[tuple[Array, Array]]:
    draws = []
    for _ in range(sweeps):
        sampler.sweep()
        draws.append((sampler.effects, sampler.root))
    return draws


def _left_out(sampler: Sampler, effects: Array, roots: Array) -> Array:
    """Each subject's log predictive density, from the group's draws [draw, chain, ...].

    Under the guide it is a harmonic mean over the draws. For a subject who sways the group too
    much for that, the group is sampled again without them, and the two samples are bridged (Meng
    and Wong 1996). The true likelihood's ratio to the guide then corrects both.
    """
    with np.errstate(all="ignore"):
        evidence = _evidence(sampler, zip(effects, roots, strict=True))
        densities = -_log_mean(-evidence)
        evenness = np.exp(-2 * densities - _log_mean(-2 * evidence))
        for subject in np.flatnonzero(evenness < _EVEN_ENOUGH).tolist():
            apart = _run(sampler.without(subject), _BURN_IN + _SWEEPS)
            without = _evidence(sampler, apart[_BURN_IN:])[:, subject]
            densities[subject] = _log_mean(without / 2) - _log_mean(-evidence[:, subject] / 2)
        chosen = np.linspace(0, len(effects) - 1, _CALLS).astype(int)
        ratios = np.concatenate([_log_ratios(sampler, effects[n], roots[n]) for n in chosen])
    return np.where(sampler.likelihood.usable, densities + _log_mean(ratios), np.nan)


def _log_mean(logs: Array) -> Array:
    return np.asarray(logsumexp(logs, axis=0)) - np.log(len(logs))


def _evidence(sampler: Sampler, draws: Iterable[tuple[Array, Array]]) -> Array:
    """[draw, subject]: the log of the guide's mean over the group's distribution."""
    hierarchy, logs = sampler.hierarchy, []
    for effects, root in draws:
        normaliser = np.log(root.diagonal(axis1=2, axis2=3)).sum(axis=2)[:, hierarchy.groups]
        at_means = sampler.guide(hierarchy.means(effects))
        logs.append(at_means + sampler.conditional(root, effects).evidence + normaliser)
    return np.concatenate(logs)


def _log_ratios(sampler: Sampler, effects: Array, root: Array) -> Array:
    """[chain, subject]: importance samples of the likelihood over the guide, with a t's tails."""
    given, size, random = sampler.conditional(root, effects), sampler.size, sampler.random
    noise = random.standard_normal(given.centre.shape)
    noise /= np.sqrt(random.chisquare(_FREEDOM, (*noise.shape[:2], 1)) / _FREEDOM)
    latent, squares = sampler.placed(effects, given.deviations(noise)), (noise**2).sum(axis=2)
    proposal = gammaln((_FREEDOM + size) / 2) - gammaln(_FREEDOM / 2)
    proposal -= size / 2 * np.log(_FREEDOM / 2)
    proposal = proposal - (_FREEDOM + size) / 2 * np.log1p(squares / _FREEDOM)
    return sampler.likelihood(latent) - sampler.guide(latent) - squares / 2 - proposal
