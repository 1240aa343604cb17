"""Seed correlation: of cleaned time series, or of single-trial responses (Rissman et al. 2004)."""

import numpy as np

from ...pipeline.arrays import Array
from ...pipeline.errors import AnalysisError
from ...pipeline.glm.settings import GlmSettings
from ..cleaning import RunSeries, condition_responses, plan_cleaning, removed_space
from ..connectivity.settings import ConnectivitySettings
from .estimates import RunCoupling
from .settings import SeedMapSettings

#: The contrast that `combine_couplings` takes for the mean of runs' correlations.
CORRELATION = {"all": 1.0}

_BLOCK = 2048  # features
_FEWEST = 4  # degrees of freedom; Fisher's z has no variance with fewer
_LARGEST = 0.9999  # a seed of one voxel correlates fully with that voxel


def correlate_seed(
    data: Array,
    run: RunSeries,
    asked: SeedMapSettings,
    settings: ConnectivitySettings,
    glm: GlmSettings,
) -> RunCoupling:
    """Fisher's z of each feature of `data` [time, feature] with the seed, a column of `run`."""
    cleaning = plan_cleaning(run, settings, glm)
    kept, seed = cleaning.kept, run.table[[asked.seed]].to_numpy(float)
    basis = removed_space(cleaning.columns[kept]).astype(np.float32)
    dof = len(basis) - basis.shape[1]

    def cleaned(block: Array) -> Array:
        values = block[kept]
        values = (values - values[len(values) // 2]).astype(np.float32, copy=False)
        return values - basis @ (basis.T @ values)

    firsts, seed = range(0, data.shape[1], _BLOCK), cleaned(seed)
    if asked.condition is None:
        found = [_moments(seed[:, 0], cleaned(data[:, first : first + _BLOCK])) for first in firsts]
    else:
        values = np.zeros((len(data), 1 + data.shape[1]), np.float32)
        values[kept, :1] = seed
        for first in firsts:
            values[kept, 1 + first : 1 + first + _BLOCK] = cleaned(data[:, first : first + _BLOCK])
        responses, _, dof = condition_responses(values, run, asked.condition, settings, glm)
        found = [_moments(responses[:, 0], responses[:, 1:])]
    if dof < _FEWEST:
        raise AnalysisError(f"It has too few trials of '{asked.condition}' for a correlation.")
    correlations, overlap = np.hstack(found)
    # Bartlett's (1935) variance for two series of the first order. Runs weigh by their length.
    variances, root = (1 + overlap) / (1 - overlap), np.sqrt(dof - 2)
    scores = root * fisher_z(correlations)
    trials = dict.fromkeys(CORRELATION, np.ones(1))
    return RunCoupling(((),), trials, np.array([[root]]), scores[None], variances, dof)


def fisher_z(correlations: Array) -> Array:
    """Fisher's transform, kept finite."""
    return np.arctanh(correlations.clip(-_LARGEST, _LARGEST))


def _moments(seed: Array, values: Array) -> Array:
    """[2, feature]: the correlation with the seed, and the product of the two autocorrelations."""
    squares = np.einsum("tf,tf->f", values, values)
    with np.errstate(divide="ignore", invalid="ignore"):
        lagged = np.einsum("tf,tf->f", values[1:], values[:-1]) / squares
        overlap = lagged * (seed[1:] @ seed[:-1]) / (seed @ seed)
        return np.array([seed @ values / np.sqrt(squares * (seed @ seed)), overlap])
