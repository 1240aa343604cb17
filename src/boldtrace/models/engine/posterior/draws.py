"""The draws of a pooled fit, and their summaries."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from ....pipeline.arrays import Array
from .diagnostics import effective_samples, r_hat

#: A fit has converged when the group's means and spreads pass both of these, and a subject's own
#: terms when they pass the looser R-hat: the largest of hundreds is above 1.05 by chance.
MOST_R_HAT, FEWEST_SAMPLES, MOST_OWN_R_HAT = 1.05, 100, 1.1

#: Of the subjects' own terms, a saved fit keeps this many draws.
SAVED_DRAWS = 100

#: A tail with fewer draws than this is extrapolated.
_FEWEST_IN_A_TAIL = 10


@dataclass(frozen=True)
class Posterior:
    """Draws of the terms, in the parameters' own units."""

    #: [chain, draw, term]: the means over the population.
    means: Array
    #: [chain, draw, group, term]: the SDs over people, and 0 for a term that does not vary.
    spreads: Array
    #: [chain, draw, subject, term]. A fit that was loaded has fewer of these draws.
    subjects: Array
    #: The size of each group that has spreads of its own, by name.
    groups: dict[str, int]
    #: By term: why its mean is unsound, or nothing.
    flags: Array

    def own_draws(self, count: int) -> Array:
        """[draw, subject, term]: so many draws, evenly spaced over the chains."""
        draws = self.subjects.reshape(-1, *self.subjects.shape[2:])
        return draws[np.linspace(0, len(draws) - 1, count).astype(int)]

    @property
    def spread(self) -> Array:
        """[chain, draw, term]: the SD within groups, over those in which the term varies."""
        weights = self.spreads.any(axis=(0, 1)) * np.array([*self.groups.values()])[:, None]
        return np.sqrt((self.spreads**2 * weights).sum(axis=2) / np.maximum(weights.sum(axis=0), 1))

    def mixing(self) -> tuple[Array, Array]:
        """By term: the worst R-hat and the fewest effective samples of its mean and spreads."""
        both = np.concatenate([self.means[:, :, None], self.spreads], axis=2)
        return np.fmax.reduce(r_hat(both)), np.fmin.reduce(effective_samples(both))


def summarise(draws: Array, freedom: int) -> dict[str, Array]:
    """The mean, SD, 95% interval and tail probability of each quantity in [chain, draw, quantity].

    `p` is twice the posterior's mass on the lesser side of 0. Where too few draws lie there, it is
    that of a t distribution with `freedom` degrees, and the draws' mean and SD.
    """
    flat = draws.reshape(-1, draws.shape[2]).astype(float)
    mean, sd = flat.mean(axis=0), flat.std(axis=0, ddof=1)
    low, high = np.quantile(flat, [0.025, 0.975], axis=0)
    tail = np.minimum((flat >= 0).sum(axis=0), (flat <= 0).sum(axis=0))
    with np.errstate(all="ignore"):
        t = mean / sd
    freedom = max(freedom, 3)
    far = stdtr(freedom, -abs(t) * np.sqrt(freedom / (freedom - 2)))
    far = np.minimum(far, _FEWEST_IN_A_TAIL / len(flat))
    p = np.minimum(2 * np.where(tail < _FEWEST_IN_A_TAIL, far, tail / len(flat)), 1)
    return {"mean": mean, "standard_error": sd, "ci_low": low, "ci_high": high, "t": t, "p": p}
