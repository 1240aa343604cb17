"""The structural equations of a graph, fitted to each subject by least squares."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from ...pipeline.arrays import Array
from .samples import Pair, Samples


def edge_coefficients(
    covariances: Array, arrows: Sequence[Pair], one_way: Array
) -> tuple[Array, Array]:
    """Coefficients [subject, edge], and their variances times the effective number of volumes.

    An arrow has its regression weight beside the receiver's other senders. Any other edge has
    the partial correlation given the other senders of both ends, whichever way it is listed.
    """
    blocks = pair_covariances(covariances, arrows, one_way)
    of_x, of_y = blocks[..., 0, 0], blocks[..., 1, 1]
    partial = blocks[..., 0, 1] / np.sqrt(of_x * of_y)
    values = np.where(one_way, blocks[..., 0, 1] / of_x, partial)
    return values, (1 - partial**2) * np.where(one_way, of_y / of_x, 1 - partial**2)


def pair_covariances(covariances: Array, arrows: Sequence[Pair], one_way: Array) -> Array:
    """Covariances [subject, edge, end, end] of each edge's ends, given the other senders."""
    senders = _senders(arrows, covariances.shape[1])
    precisions = np.zeros((len(covariances), len(arrows), 2, 2))
    for index, (x, y) in enumerate(arrows):
        given = senders[y] if one_way[index] else senders[x] | senders[y]
        nodes = [x, y, *sorted(given - {x, y})]
        precisions[:, index] = _inverse(covariances[:, *np.ix_(nodes, nodes)])[:, :2, :2]
    return _inverse(precisions)


def graph_fit(
    samples: Samples, arrows: Sequence[Pair], exogenous: Sequence[int]
) -> dict[str, float]:
    """How well the graph, each edge taken its likelier way, implies the subjects' correlations."""
    subjects, nodes, _ = samples.correlations.shape
    remainder = np.tile(np.eye(nodes), (subjects, 1, 1))  # series @ remainder = residuals
    for y, senders in enumerate(map(sorted, _senders(arrows, nodes))):
        if senders:
            rows = samples.correlations[:, senders]
            remainder[:, senders, y] = -np.matvec(_inverse(rows[:, :, senders]), rows[:, :, y])
    free = np.eye(nodes, dtype=bool)
    free[np.ix_(exogenous, exogenous)] = True  # inputs may be correlated
    misfits, errors = [], []
    for observed, own in zip(samples.correlations, remainder, strict=True):
        mixing = _inverse(own)
        implied = mixing.T @ (own.T @ observed @ own * free) @ mixing
        ratio = _inverse(implied) @ observed
        misfits.append(np.trace(ratio) - np.linalg.slogdet(ratio)[1] - nodes)
        errors.append(np.mean((observed - implied)[np.triu_indices(nodes, 1)] ** 2))
    dof = subjects * (int(np.count_nonzero(~free)) // 2 - len(arrows))
    chi_square = max(float((samples.sizes - 1) @ misfits), 0.0)
    if samples.sizes.min() <= nodes:  # the correlations are singular, or as good as
        chi_square = np.nan
    return {
        "chi_square": chi_square,
        "dof": dof,
        "p": float(chdtrc(dof, chi_square)) if dof else np.nan,
        "rmsea": float(np.sqrt(np.maximum(chi_square / dof - 1, 0) / np.mean(samples.sizes - 1)))
        if dof
        else np.nan,
        "srmr": float(np.sqrt(np.mean(errors))),
        "effective_volumes": float(samples.sizes.mean()),
    }


def _senders(arrows: Sequence[Pair], nodes: int) -> list[set[int]]:
    senders: list[set[int]] = [set() for _ in range(nodes)]
    for source, target in arrows:
        senders[target].add(source)
    return senders


def _inverse(matrices: Array) -> Array:
    return np.linalg.inv(matrices + 1e-10 * np.eye(matrices.shape[-1]))
