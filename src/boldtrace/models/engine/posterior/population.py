"""From draws of the latent means and covariances to the population's, in the parameters' units."""

import numpy as np

from ....pipeline.arrays import Array
from .hierarchy import Hierarchy


def population(hierarchy: Hierarchy, effects: Array, covariance: Array) -> tuple[Array, Array]:
    """Each term's mean over people [draw, term], and its SD [draw, group, term].

    They follow from `effects` [draw, effect] and the latent `covariance` [draw, group, varying,
    varying]. What nuisance effects explain within a group is part of its spread. Other people would
    have had other covariates, so it also adds to the means' error, by a wild bootstrap (Wu 1986).
    """
    (first, shares), sizes = hierarchy.kinds, hierarchy.group_sizes
    groups, named, counts = hierarchy.groups[first], hierarchy.named[first], shares * sizes.sum()
    moments = [_moments(hierarchy, subject, effects, covariance) for subject in first]
    means, variances = (np.stack(each, axis=1) for each in zip(*moments, strict=True))
    root = np.sqrt(shares)[:, None]
    regress = np.linalg.pinv((named * root[..., None]).reshape(-1, named.shape[2])).T

    def terms(by_kind: Array) -> Array:
        return (by_kind * root).reshape(len(effects), -1) @ regress

    within = np.eye(len(sizes))[groups].T * counts / sizes[:, None]
    rest = means - np.tensordot(terms(means), named, (1, 2))
    rest -= (within @ rest)[:, groups]
    variances += (hierarchy.to_terms[first] @ rest[..., None])[..., 0] ** 2
    noise = np.random.default_rng(0).standard_normal((*rest.shape[:2], 1)) / counts[:, None] ** 0.5
    spreads = np.sqrt(np.maximum(within @ variances, 0)) * hierarchy.varies
    return terms(means + noise * rest), spreads


def _moments(
    hierarchy: Hierarchy, subject: int, effects: Array, covariance: Array
) -> tuple[Array, Array]:
    """Of people like this one: the means [draw, latent] and the terms' variances [draw, term].

    Means are by Gauss-Hermite quadrature, and covariances by the first terms of Mehler's expansion.
    """
    to_anchors = hierarchy.to_anchors[subject]
    loading = to_anchors[:, : hierarchy.n_varying]
    by_anchor = loading @ covariance[:, hierarchy.groups[subject]] @ loading.T
    sd = np.sqrt(np.diagonal(by_anchor, axis1=1, axis2=2))
    nodes, weights = np.polynomial.hermite_e.hermegauss(16)
    hermite = np.array([nodes**0, nodes, (nodes**2 - 1) / 2**0.5, nodes * (nodes**2 - 3) / 6**0.5])
    centre = effects @ (to_anchors @ hierarchy.between[subject]).T
    values = hierarchy.limited(centre + nodes[:, None, None] * sd)
    series = np.tensordot(hermite * weights / weights.sum(), values, 1)
    correlation = by_anchor / (sd[:, :, None] * sd[:, None] + 1e-300)
    joint = sum(series[n][:, :, None] * series[n][:, None] * correlation**n for n in (1, 2, 3))
    to_terms = hierarchy.to_terms[subject] @ hierarchy.to_basis
    return series[0] @ hierarchy.to_basis.T, ((to_terms @ joint) * to_terms).sum(axis=2)
