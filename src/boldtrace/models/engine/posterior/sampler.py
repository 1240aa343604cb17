"""Markov chains for a hierarchy, which need the likelihood's values and not its gradients.

Given the group's terms the subjects are independent, so one call updates them all. The group's
terms are then updated twice. A Gibbs step holds the subjects still, and mixes well where each has
many trials. A second step carries the subjects along, holding their places in the guide's
conditional distribution, and mixes well where each has few. This is the interweaving of Yu and
Meng (2011), with the partial non-centring of Papaspiliopoulos, Roberts and Sköld (2007).
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import null_space

from ....pipeline.arrays import Array
from ..formulas import independent_columns
from ..progress import Progress
from .guide import Conditional, fit_guide
from .hierarchy import Hierarchy
from .likelihood import Likelihood
from .priors import Priors, Quadratic
from .ridges import LogShape
from .valley import Valley

CHAINS = 4

#: The sweeps of each stage of the warm-up, after each of which the guide is fitted again.
_STAGES = (4, 8, 12, 24, 32, 48)
_SLOPES_IN_A_STAGE = 8
_SETTLING = 24
_SUBJECT_STEPS, _RIDGE_STEPS, _VALLEY_STEPS = 3, 2, 2
_MOST_WALKS = 3
_LEAPS = 8
#: The acceptance rates that the steps are tuned to.
_WALK_RATE, _SHARED_RATE, _LEAP_RATE = 0.3, 0.5, 0.6


@dataclass
class _StepSize:
    """A step size that is tuned by Robbins and Monro's rule."""

    size: Array
    aim: float
    most: float = 2.0
    count: int = 0

    def tune(self, log_ratio: Array) -> None:
        self.count += 1
        rate = np.exp(np.fmin(np.nan_to_num(log_ratio, nan=-np.inf), 0)).mean(axis=0)
        change = np.exp((rate - self.aim) / self.count**0.5)
        self.size = np.clip(self.size * change, 1e-3, self.most)


class Sampler:
    """The state is `latent` [chain, subject, latent], `effects` and the precisions' `root`."""

    def __init__(
        self,
        likelihood: Likelihood,
        priors: Priors,
        start: Array,
        random: np.random.Generator,
    ) -> None:
        self.likelihood, self.random = likelihood, random
        self.target: Callable[[Array], Array] = likelihood
        self._set_out(likelihood.hierarchy, priors, start)
        self._learn([(self.latent, *likelihood.slopes(self.latent))], self.effects)

    def _set_out(self, hierarchy: Hierarchy, priors: Priors, start: Array) -> None:
        self.hierarchy, self.size, random = hierarchy, hierarchy.n_varying, self.random
        self.mean_prior, self.covariance_prior = priors
        stacked = hierarchy.between.reshape(-1, hierarchy.between.shape[2])
        self.effects = np.tile(np.linalg.lstsq(stacked, start.ravel())[0], (CHAINS, 1))
        self.latent = hierarchy.means(self.effects)
        self.latent[..., : self.size] = start[:, : self.size]
        self.values = self.target(self.latent)
        # The chains set out with spreads from a third to three times the typical one.
        sd = np.exp(random.uniform(-1, 1, (CHAINS, len(hierarchy.group_sizes), self.size, 1)))
        self.root = np.eye(self.size) / sd
        shared = hierarchy.between[hierarchy.kinds[0], self.size :].reshape(-1, stacked.shape[1])
        shared = shared[shared.any(axis=1)]
        self.shared = shared[independent_columns(shared.T)] if len(shared) else shared
        self.shared_steps = [_StepSize(np.array(3.0), _SHARED_RATE, 20) for _ in self.shared]
        #: The directions of the effects that leave the shared values alone.
        self.unshared = null_space(shared) if len(shared) else np.eye(stacked.shape[1])
        self.members = np.eye(len(hierarchy.group_sizes))[hierarchy.groups].T
        self.free_scale = np.tri(self.size) / np.sqrt(2 * hierarchy.group_sizes)[:, None, None]
        self.subject_step = _StepSize(np.full(len(start), 0.7), _WALK_RATE)
        self.mean_step = _StepSize(np.array(0.5), _WALK_RATE)
        self.leap = _StepSize(np.array(0.3), _LEAP_RATE)
        #: Once this is set, most of the subjects' steps are proposed by it.
        self.shape: LogShape | None = None
        self.valley: Valley | None = None
        self.tuning = True

    def warm_up(self, progress: Progress) -> None:
        """Tune the guide and the steps. They then stay fixed, as a Markov chain requires."""
        before = []
        for sweeps, stage in zip(_STAGES, progress.split(*_STAGES), strict=True):
            slopes, effects, free = [], [], []
            for sweep in range(1, sweeps + 1):
                self.sweep()
                effects.append(self.effects)
                free.append(self.covariance_prior.free(self.root))
                if sweep % max(sweeps // _SLOPES_IN_A_STAGE, 2) == 0:
                    slopes.append((self.latent, *self.likelihood.slopes(self.latent)))
            self._learn(before + slopes, np.concatenate(effects))
            before = slopes if sweeps > _STAGES[2] else []
            weight = sweeps / (sweeps + 10)
            variance = np.concatenate(free).var(axis=0)
            self.free_scale = np.sqrt(weight * variance + (1 - weight) * self.free_scale**2)
            for step in (self.subject_step, self.mean_step, self.leap, *self.shared_steps):
                step.count //= 4
            stage.reach(1)
        for _ in range(_SETTLING):
            self.sweep()
        self.tuning = False

    def sweep(self) -> None:
        """Update everything once."""
        with np.errstate(all="ignore"):
            if self.size:
                self._move_covariances()
            given = self.conditional(self.root, self.effects)
            self._move_means(given)
            if self.size:
                self._move_subjects(self.conditional(self.root, self.effects))
                if self.shape:
                    self._follow_ridges(self.shape)
                if self.valley:
                    self._follow_valley(self.valley)
                self._draw_group()

    def without(self, subject: int) -> Self:
        """A copy for which this subject has no data, and the others' likelihoods are the guide."""
        others, kept = copy(self), (np.arange(len(self.guide.pull)) != subject)[:, None]
        others._follow(Quadratic(self.guide.pull * kept, self.guide.precision * kept[..., None]))
        others.target, others.values = others.guide, others.guide(self.latent)
        others.shared, others.shape, others.valley = self.shared[:0], None, None
        return others

    def under(self, hierarchy: Hierarchy, priors: Priors) -> Self:
        """A tuned copy for other means and groups, in which the likelihoods are the guide."""
        other = copy(self)
        other.target = self.guide
        other._set_out(hierarchy, priors, self.latent.mean(axis=0))
        other.shared, other.fading = other.shared[:0], other.mean_prior.near(other.effects)
        other._follow(self.guide)
        for _ in range(_SETTLING):
            other.sweep()
        other.tuning = False
        return other

    def conditional(self, root: Array, effects: Array) -> Conditional:
        """The guide's distribution of the subjects, given the group's terms."""
        slope = self.guide.gradient(self.hierarchy.means(effects))[..., : self.size]
        return Conditional.of(root @ root.mT, self.hierarchy.groups, self.curvature, slope)

    def placed(self, effects: Array, deviations: Array) -> Array:
        """The latent values at these deviations from the group's means."""
        latent = self.hierarchy.means(effects)
        latent[..., : self.size] += deviations
        return latent

    def _deviations(self) -> Array:
        return (self.latent - self.hierarchy.means(self.effects))[..., : self.size]

    def _learn(self, slopes: list[tuple[Array, Array, Array]], effects: Array) -> None:
        self.fading = self.mean_prior.near(effects)
        self._follow(fit_guide(*(np.concatenate(each) for each in zip(*slopes, strict=True))))

    def _follow(self, guide: Quadratic) -> None:
        self.guide = guide
        self.curvature = np.ascontiguousarray(self.guide.precision[:, : self.size, : self.size])
        between, normal = self.hierarchy.between, self.mean_prior.normal
        self.coupling = self.guide.precision @ between
        #: The guide's log density of the effects if no subject deviated from the means.
        self.rigid = Quadratic(
            np.einsum("sl,sle->e", self.guide.pull, between) + normal.pull + self.fading.pull,
            (between.mT @ self.coupling).sum(axis=0) + normal.precision + self.fading.precision,
        )

    def _accepts(self, log_ratio: Array, step: _StepSize | None = None) -> Array:
        if self.tuning and step:
            step.tune(log_ratio)
        return -self.random.standard_exponential(log_ratio.shape) < log_ratio

    def _propose(self, noise: Array, step: _StepSize) -> tuple[Array, Array]:
        """A Crank-Nicolson step that keeps a t distribution, and the log ratio to a normal's.

        The t's tails let a chain leave places that the guide thinks rare. At a step of 1 the
        proposal is independent of the present point.
        """
        count, squares = noise.shape[-1], (noise**2).sum(axis=-1)
        freedom = count + 5
        size = np.minimum(step.size * np.exp(self.random.uniform(-2, 0.7, squares.shape)), 1)
        spread = np.sqrt((freedom + squares) / self.random.chisquare(freedom + count, size.shape))
        new = np.sqrt(1 - size**2)[..., None] * noise
        new += (size * spread)[..., None] * self.random.standard_normal(noise.shape)
        after = (new**2).sum(axis=-1)
        tails = (freedom + count) * np.log((freedom + after) / (freedom + squares))
        return new, (tails + squares - after) / 2

    def _move_subjects(self, given: Conditional) -> None:
        noise, guided = given.noise(self._deviations()), self.guide(self.latent)
        for _ in range(_SUBJECT_STEPS - _RIDGE_STEPS * bool(self.shape)):
            new, log_ratio = self._propose(noise, self.subject_step)
            latent = self.placed(self.effects, given.deviations(new))
            values, expected = self.target(latent), self.guide(latent)
            log_ratio += (values - self.values) - (expected - guided)
            taken = self._accepts(log_ratio, self.subject_step)
            noise, self.latent = _where(taken, new, noise), _where(taken, latent, self.latent)
            guided, self.values = (
                _where(taken, expected, guided),
                _where(taken, values, self.values),
            )

    def _group_density(self, deviations: Array) -> Array:
        """[chain, subject]: the log density of deviations from the means, but for a constant."""
        roots = self.root[:, self.hierarchy.groups].mT
        return -((roots @ deviations[..., None]) ** 2).sum(axis=(2, 3)) / 2

    def _follow_ridges(self, shape: LogShape) -> None:
        means = self.hierarchy.means(self.effects)[..., : self.size]

        def at(noise: Array) -> tuple[Array, Array]:
            """The latent values, and the log of the group's density over the shape's."""
            varying, density = shape.values(noise)
            prior = self._group_density(varying - means)
            return np.concatenate([varying, self.latent[..., self.size :]], axis=2), prior - density

        noise = shape.noise(self.latent)
        weight = at(noise)[1]
        for _ in range(_RIDGE_STEPS):
            new, log_ratio = self._propose(noise, _StepSize(np.array(1.0), _WALK_RATE))
            latent, after = at(new)
            values = self.target(latent)
            taken = self._accepts(log_ratio + (values - self.values) + (after - weight))
            noise, self.latent = _where(taken, new, noise), _where(taken, latent, self.latent)
            weight, self.values = _where(taken, after, weight), _where(taken, values, self.values)

    def _follow_valley(self, valley: Valley) -> None:
        prior = self.mean_prior

        def density(effects: Array, latent: Array, values: Array) -> Array:
            away = (latent - self.hierarchy.means(effects))[..., : self.size]
            return (
                (values + self._group_density(away)).sum(axis=1)
                + prior.normal(effects)
                + prior.fading(effects)
            )

        for _ in range(_VALLEY_STEPS):
            steps = self.random.normal(0, np.exp(self.random.uniform(-1, 0.5, CHAINS)))
            effects, latent = valley.moved(self.effects, self.latent, steps)
            old = self.effects, self.latent, self.values
            new = effects, latent, self.target(latent)
            taken = self._accepts(density(*new) - density(*old))
            self.effects, self.latent, self.values = (
                _where(taken, *pair) for pair in zip(new, old, strict=True)
            )

    def _carry(self, latent: Array, log_ratio: Array, step: _StepSize) -> Array:
        """Accept or refuse a move of all of a chain's subjects, by what the guide misses."""
        values = self.target(latent)
        missed = (values - self.values) - (self.guide(latent) - self.guide(self.latent))
        taken = self._accepts(log_ratio + missed.sum(axis=1), step)
        self.latent = _where(taken, latent, self.latent)
        self.values = _where(taken, values, self.values)
        return taken

    def _move_means(self, given: Conditional) -> None:
        """Steps in the guide's normal distribution of the effects, with the subjects summed out.

        A shared term near a limit is far from normal, so each also takes a random walk of its own.
        """
        count = self.effects.shape[1]
        coupling = given.inverse @ self.coupling[:, : self.size]
        flat = coupling.reshape(CHAINS, -1, count)
        slope = self.rigid.gradient(self.effects)[..., None]
        slope -= flat.mT @ given.centre.reshape(CHAINS, -1, 1)
        inverse = np.linalg.inv(np.linalg.cholesky(self.rigid.precision - flat.mT @ flat))

        def attempt(noise: Array, new: Array, log_ratio: Array, step: _StepSize) -> Array:
            shift = inverse.mT @ (new - noise)[..., None]
            effects = self.effects + shift[..., 0]
            moved = (coupling @ shift[:, None]).mT @ given.inverse
            latent = self.placed(effects, self._deviations() - moved[..., 0, :])
            log_ratio += self._fading_missed(effects) - self._fading_missed(self.effects)
            taken = self._carry(latent, log_ratio, step)
            self.effects = _where(taken, effects, self.effects)
            return _where(taken, new, noise)

        noise = -(inverse @ slope)[..., 0]
        noise = attempt(noise, *self._propose(noise, self.mean_step), self.mean_step)
        for place in self.random.permutation(len(self.shared))[:_MOST_WALKS]:
            step, direction = self.shared_steps[place], inverse @ self.shared[place]
            # The short steps lead out of the tails, where the guide is at its worst.
            length = self.random.choice([-1, 1], CHAINS) * np.exp(
                self.random.uniform(-2, 0.5, CHAINS)
            )
            length *= step.size / np.linalg.norm(direction, axis=1)
            new = noise + length[:, None] * direction
            noise = attempt(noise, new, (noise**2 - new**2).sum(axis=1) / 2, step)

    def _fading_missed(self, effects: Array) -> Array:
        return self.mean_prior.fading(effects) - self.fading(effects)

    def _move_covariances(self) -> None:
        """A Hamiltonian step whose forces are the guide's, with the subjects summed out."""
        prior, hierarchy = self.covariance_prior, self.hierarchy
        slope = self.guide.gradient(hierarchy.means(self.effects))[..., : self.size]

        def at(root: Array) -> tuple[Conditional, Array, Array]:
            given = Conditional.of(root @ root.mT, hierarchy.groups, self.curvature, slope)
            value, gradient = prior.posterior(root, given.scatter, hierarchy.group_sizes)
            return given, value + given.evidence.sum(axis=1), gradient

        given, before, force = at(root := self.root)
        noise, free, after = given.noise(self._deviations()), prior.free(root), before
        # The occasional short step gets through where a spread near 0 makes the way narrow.
        jitter = np.exp(self.random.uniform(-1.2, 0.5, (CHAINS, 1, 1, 1)))
        step = self.leap.size * jitter * self.free_scale
        momentum = self.random.standard_normal(free.shape) * (self.free_scale > 0)
        before = before - (momentum**2).sum(axis=(1, 2, 3)) / 2
        for _ in range(_LEAPS):
            momentum += step / 2 * force
            free += step * momentum
            given, after, force = at(root := prior.root(free))
            momentum += step / 2 * force
        log_ratio = after - (momentum**2).sum(axis=(1, 2, 3)) / 2 - before
        latent = self.placed(self.effects, given.deviations(noise))
        self.root = _where(self._carry(latent, log_ratio, self.leap), root, self.root)

    def _draw_group(self) -> None:
        """Gibbs steps for the covariances and the means, with the subjects held still."""
        hierarchy, deviations, normal = self.hierarchy, self._deviations(), self.mean_prior.normal
        scatter = (deviations.mT[:, None] * self.members[:, None]) @ deviations[:, None]
        self.root = self.covariance_prior.draw(
            self.root, scatter, hierarchy.group_sizes, self.random
        )
        roots, count = self.root[:, hierarchy.groups].mT, self.unshared.shape[1]
        design = roots @ (hierarchy.between[:, : self.size] @ self.unshared)
        design = design.reshape(CHAINS, -1, count)
        slope = (normal.gradient(self.effects) + self.fading.gradient(self.effects)) @ self.unshared
        slope = slope[..., None] + design.mT @ (roots @ deviations[..., None]).reshape(
            CHAINS, -1, 1
        )
        own = self.unshared.T @ (normal.precision + self.fading.precision) @ self.unshared
        inverse = np.linalg.inv(np.linalg.cholesky(design.mT @ design + own))
        shift = inverse.mT @ (inverse @ slope + self.random.standard_normal(slope.shape))
        effects = self.effects + shift[..., 0] @ self.unshared.T
        taken = self._accepts(self._fading_missed(effects) - self._fading_missed(self.effects))
        self.effects = _where(taken, effects, self.effects)


def _where(taken: Array, new: Array, old: Array) -> Array:
    return np.where(taken.reshape(taken.shape + (1,) * (new.ndim - taken.ndim)), new, old)
