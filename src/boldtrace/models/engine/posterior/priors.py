"""The priors of a pooled fit, in the latent units of its hierarchy.

Means are normal, and fade out at a parameter's limits. Each covariance has the prior of Huang and
Wand (2013): half-t SDs, and correlations with a density proportional to sqrt(1 - r²).
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit

from ....pipeline.arrays import Array
from ...settings import ParameterPrior
from ..coordinates import Coordinates
from ..specification import Specification
from .hierarchy import Hierarchy

#: The half-t's degrees of freedom. 3 is the fewest that give an SD a finite variance.
FREEDOM = 3
#: The SD of a mean and the scale of a spread, in typical differences between people.
_MEAN_SD, _SPREAD = 10.0, 1.0
#: In posterior SDs. A vague prior may move a mean this far from where the data alone would put it.
_MOST_SWAY = 0.5


def stated_priors(
    specification: Specification,
    box: Coordinates,
    given: Mapping[str, ParameterPrior],
    typical: Array,
) -> pd.DataFrame:
    """The `mean`, `sd` and `spread` of each free parameter's prior, in its own units.

    For an ordered criterion other than the first, they are those of its gap to the one before.
    A `vague` prior is wide enough to reach well past the `typical` value of people's rough fits.
    """
    rows, gaps = [], box.is_gap[specification.owner_edges[:-1]]
    for place, parameter in enumerate(specification.free):
        mean = parameter.default - gaps[place] * specification.free[place - 1].default
        wide = max(_MEAN_SD * parameter.scale, float(f"{2 * abs(typical[place] - mean):.2g}"))
        own = given.get(parameter.name) or given.get(parameter.ordered_group or "")
        rows.append(
            {"parameter": parameter.name, "of": "gap" if gaps[place] else "value"}
            | {
                "mean": mean,
                "sd": parameter.prior_sd or wide,
                "vague": not (parameter.prior_sd or (own and own.sd)),
                "spread": parameter.prior_spread or _SPREAD * parameter.scale,
                "rising": parameter.prior_rises,
            }
            | (own.model_dump(exclude_none=True) if own else {})
        )
    return pd.DataFrame(rows)


@dataclass(frozen=True)
class Quadratic:
    """The log density pull . x - x . precision x / 2. Both may have leading axes."""

    pull: Array
    precision: Array

    def __call__(self, points: Array) -> Array:
        return (points * (self.pull + self.gradient(points))).sum(axis=-1) / 2

    def gradient(self, points: Array) -> Array:
        return self.pull - (self.precision @ points[..., None])[..., 0]


@dataclass(frozen=True)
class MeanPrior:
    """The prior of the effects: a `normal`, times the slope of the softplus at the anchors.

    That factor makes it flat up to a limit in the parameter's own units. Without it, all the
    normal's mass beyond the limit would pile up there. A `rising` prior is also multiplied by the
    distance from the lower limit.
    """

    normal: Quadratic
    #: [wall, effect], with each wall's place, its direction and its weight.
    walls: Array
    offsets: Array
    weights: Array
    #: Whether the prior rises with the distance from each wall.
    rising: Array

    @classmethod
    def of(cls, hierarchy: Hierarchy, mean: Array, sd: Array, rising: Array) -> "MeanPrior":
        """The arrays are by anchor. Every subject counts alike, whatever the coding."""
        first, shares = hierarchy.kinds
        between, to_latent = hierarchy.between[first], np.linalg.inv(hierarchy.anchors)
        latent_sd = sd[abs(hierarchy.anchors).argmax(axis=0)]
        weighted = between.transpose(0, 2, 1) * shares[:, None, None] / latent_sd**2
        normal = Quadratic(
            weighted.sum(axis=0) @ to_latent @ mean, (weighted @ between).sum(axis=0)
        )
        walls = (hierarchy.to_anchors[first] @ between).reshape(-1, between.shape[2])
        return cls(
            normal,
            np.vstack([walls, -walls]),
            np.r_[np.tile(-hierarchy.low, len(first)), np.tile(hierarchy.high, len(first))],
            np.tile(np.repeat(shares, len(mean)), 2),
            np.r_[np.tile(rising, len(first)), np.zeros(len(walls), bool)],
        )

    def fading(self, effects: Array) -> Array:
        """The log of the factor beside the normal."""
        places = effects @ self.walls.T + self.offsets
        return (log_expit(places) + self.rising * np.log(_softplus(places))) @ self.weights

    def near(self, effects: Array) -> Quadratic:
        """A quadratic with the mean slope and curvature of `fading` at these [draw, effect]."""
        inside = expit(places := effects @ self.walls.T + self.offsets)
        rise = self.rising * inside / _softplus(places)
        bends = inside * (1 - inside) + rise * (rise + inside - 1)
        bend = (self.walls.T * bends.mean(axis=0) * self.weights) @ self.walls
        slope = ((1 - inside + rise).mean(axis=0) * self.weights) @ self.walls
        return Quadratic(slope + bend @ effects.mean(axis=0), bend)


@dataclass(frozen=True)
class CovariancePrior:
    """The prior of a precision matrix F F', with F lower triangular.

    Its free coordinates are a matrix too: minus the log of F's diagonal on the diagonal, and
    below it each row of F over its diagonal entry.
    """

    #: The scale of each SD's half-t.
    spread: Array

    @cached_property
    def identity(self) -> Array:
        return np.eye(len(self.spread))

    @cached_property
    def below(self) -> Array:
        return np.tri(len(self.spread), k=-1)

    def root(self, free: Array) -> Array:
        return (free * self.below + self.identity) * np.exp(-_diagonal(free))[..., None]

    def free(self, root: Array) -> Array:
        diagonal = _diagonal(root)[..., None]
        return root / diagonal * self.below - np.log(diagonal) * self.identity

    def posterior(self, root: Array, scatter: Array, sizes: Array) -> tuple[Array, Array]:
        """The log prior of the free coordinates plus the log normalisers of `sizes` subjects.

        Also its gradient, with that of -trace(F F' scatter) / 2 added.
        """
        diagonal, count = _diagonal(root), len(self.spread)
        power = (FREEDOM + count - 1 + sizes)[:, None]
        rate = FREEDOM * (root**2).sum(axis=-1) + self.spread**-2.0
        value = power * np.log(diagonal) - (FREEDOM + count) / 2 * np.log(rate)
        by_root = -scatter @ root - ((FREEDOM + count) * FREEDOM / rate)[..., None] * root
        by_log = -power - (by_root * root).sum(axis=-1)
        gradient = by_root * diagonal[..., None] * self.below + by_log[..., None] * self.identity
        return value.sum(axis=(-1, -2)), gradient

    def draw(self, root: Array, scatter: Array, sizes: Array, random: np.random.Generator) -> Array:
        """The Gibbs update of F, given the subjects' `scatter` about their means."""
        count = len(self.spread)
        rate = FREEDOM * (root**2).sum(axis=-1) + self.spread**-2.0
        mixing = random.standard_gamma((FREEDOM + count) / 2, rate.shape) / rate
        scale = np.linalg.inv(scatter + 2 * FREEDOM * mixing[..., None] * self.identity)
        freedom = (FREEDOM + count - 1 + sizes)[:, None] - np.arange(count)
        chi = np.sqrt(random.chisquare(freedom, rate.shape))
        bartlett = random.standard_normal(root.shape) * self.below + chi[..., None] * self.identity
        return np.linalg.cholesky(scale) @ bartlett


Priors = tuple[MeanPrior, CovariancePrior]


def latent_priors(hierarchy: Hierarchy, stated: pd.DataFrame, scale: Array) -> Priors:
    """The priors of `stated_priors`, counted in each parameter's `scale`."""
    mean, sd, spread = (stated[["mean", "sd", "spread"]].to_numpy().T / scale)[:, hierarchy.owners]
    varying = abs(hierarchy.anchors).argmax(axis=0)[: hierarchy.n_varying]
    rising = stated["rising"].to_numpy()[hierarchy.owners]
    return MeanPrior.of(hierarchy, mean, sd, rising), CovariancePrior(spread[varying])


def set_by_vague_priors(
    hierarchy: Hierarchy, stated: pd.DataFrame, scale: Array, effects: Array, means: Array
) -> Array:
    """The terms that a prior holds in place though it was only meant to be vague.

    A posterior mean changes with the power of the prior at the rate of its covariance with the log
    prior (Kallioinen and colleagues 2024). `effects` and `means` are [draw, ...].
    """
    vague = stated.assign(sd=stated["sd"].where(stated["vague"], np.inf))
    logs, away = latent_priors(hierarchy, vague, scale)[0].normal(effects), means - means.mean(0)
    return abs((logs - logs.mean()) @ away) / len(logs) > _MOST_SWAY * away.std(axis=0)


def _softplus(values: Array) -> Array:
    return np.logaddexp(1e-300, values)


def _diagonal(matrices: Array) -> Array:
    return matrices.diagonal(axis1=-2, axis2=-1)
