"""A quadratic stand-in for each subject's log-likelihood, from which the sampler proposes.

Under it the subjects integrate out in closed form. It only guides: every proposal is accepted or
refused by the true likelihood, so a poor guide costs time and never accuracy.
"""

import math
from dataclasses import dataclass

import numpy as np

from ....pipeline.arrays import Array
from ....pipeline.compute.kernels import vector_kernel
from .priors import Quadratic

#: The expected information counts as this many points in the regression of gradients.
_TRUST = 10.0
#: In scales. A slope without curvature would rise for ever, and chains on the guide would follow.
_FARTHEST_PEAK = 4.0


def fit_guide(points: Array, gradients: Array, information: Array) -> Quadratic:
    """The quadratic whose gradients are nearest to these, by subject.

    `points` and `gradients` are [sample, subject, latent], and NaN where they failed. The
    curvature is drawn towards the mean expected `information` [sample, subject, latent, latent].
    """
    usable = np.isfinite(gradients.sum(axis=2) + information.sum(axis=(2, 3)))
    weights = usable / np.maximum(usable.sum(axis=0), 1)

    def mean(values: Array) -> Array:
        return np.einsum("ns,ns...->s...", weights, np.nan_to_num(values, posinf=0, neginf=0))

    centre, slope, expected = mean(points), mean(gradients), mean(information)
    metric = np.linalg.cholesky(expected + np.eye(points.shape[2]) * (1 + 1e-12 * expected))
    away = np.where(usable[..., None], points - centre, 0).transpose(1, 2, 0)
    misses = np.where(usable[..., None], gradients - slope, 0).transpose(1, 2, 0) + expected @ away
    away, misses = metric.mT @ away, np.linalg.solve(metric, misses)
    # The symmetric least-squares correction solves a Lyapunov equation.
    spectrum, axes = np.linalg.eigh(away @ away.mT)
    cross = axes.mT @ misses @ away.mT @ axes
    change = -(cross + cross.mT) / (spectrum[:, None] + spectrum[:, :, None] + 2 * _TRUST)
    axes = metric @ axes
    spectrum, axes = np.linalg.eigh(expected + axes @ change @ axes.mT)
    spectrum = np.maximum(spectrum, abs(slope[:, None] @ axes)[:, 0] / _FARTHEST_PEAK)
    precision = (axes * spectrum[:, None]) @ axes.mT
    return Quadratic(slope + (precision @ centre[..., None])[..., 0], precision)


@dataclass(frozen=True)
class Conditional:
    """The guide's normal distribution of each subject's deviation from the group's means.

    With precision R R', a deviation is `inverse`' (`centre` + noise), for standard normal noise.
    """

    #: R and its inverse, [chain, subject, varying, varying].
    root: Array
    inverse: Array
    centre: Array
    #: The log of the integral over the deviation, but for the group's normaliser.
    evidence: Array
    #: [chain, group, varying, varying]: the expected scatter of the deviations.
    scatter: Array

    @classmethod
    def of(cls, precision: Array, groups: Array, curvature: Array, slope: Array) -> "Conditional":
        """From the groups' `precision`, and the guide's `curvature` and `slope` at their means."""
        return cls(*_condition(precision, groups, curvature, np.ascontiguousarray(slope)))

    def noise(self, deviations: Array) -> Array:
        return (deviations[..., None, :] @ self.root)[..., 0, :] - self.centre

    def deviations(self, noise: Array) -> Array:
        return ((self.centre + noise)[..., None, :] @ self.inverse)[..., 0, :]


@vector_kernel
def _condition(
    precision: Array, groups: Array, curvature: Array, slope: Array
) -> tuple[Array, Array, Array, Array, Array]:
    # LAPACK's calls cost several times the arithmetic of matrices this small.
    n_chains, n_subjects, size = slope.shape
    roots = np.zeros((n_chains, n_subjects, size, size))
    inverses, centres = np.zeros(roots.shape), np.zeros(slope.shape)
    evidence, scatters = np.zeros((n_chains, n_subjects)), np.zeros(precision.shape)
    mean = np.zeros(size)
    for c in range(n_chains):
        for s in range(n_subjects):
            g, determinant = groups[s], 1.0
            for i in range(size):
                mean[i] = 0.0
                for j in range(i + 1):
                    rest = precision[c, g, i, j] + curvature[s, i, j]
                    for k in range(j):
                        rest -= roots[c, s, i, k] * roots[c, s, j, k]
                    roots[c, s, i, j] = rest * inverses[c, s, j, j] if j < i else math.sqrt(rest)
                per_root = inverses[c, s, i, i] = 1 / roots[c, s, i, i]
                for k in range(i):
                    factor = roots[c, s, i, k] * per_root
                    for j in range(k + 1):
                        inverses[c, s, i, j] -= factor * inverses[c, s, k, j]
                centre = 0.0
                for j in range(i + 1):
                    centre += inverses[c, s, i, j] * slope[c, s, j]
                for j in range(i + 1):
                    mean[j] += inverses[c, s, i, j] * centre
                centres[c, s, i] = centre
                evidence[c, s] += centre * centre / 2
                determinant *= per_root
                if i % 16 == 15 or i == size - 1:
                    evidence[c, s] += math.log(determinant)
                    determinant = 1.0
            for i in range(size):
                for j in range(i + 1):
                    total = mean[i] * mean[j]
                    for k in range(i, size):
                        total += inverses[c, s, k, i] * inverses[c, s, k, j]
                    scatters[c, g, i, j] += total
                    scatters[c, g, j, i] = scatters[c, g, i, j]
    return roots, inverses, centres, evidence, scatters
