"""Rank-normalised split R-hat and the bulk effective sample size (Vehtari and colleagues, 2021)."""

import numpy as np
import pandas as pd
from scipy.fft import irfft, next_fast_len, rfft
from scipy.special import ndtri

from ....pipeline.arrays import Array


def r_hat(draws: Array) -> Array:
    """The larger of the R-hats of the draws [chain, draw, ...] and of their distances from the
    median. It is NaN for what never changes."""
    folded = abs(draws - np.median(draws, axis=(0, 1)))
    ratios = []
    for each in map(_normal_scores, (draws, folded)):
        within, total = _variances(each)
        with np.errstate(all="ignore"):
            ratios.append(np.sqrt(total / within))
    return np.where(np.ptp(draws, axis=(0, 1)) > 0, np.fmax(*ratios), np.nan)


def effective_samples(draws: Array) -> Array:
    """How many independent draws these [chain, draw, ...] are worth; NaN for what never changes."""
    scores = _normal_scores(draws)
    (chains, length), (within, total) = scores.shape[:2], _variances(scores)
    size = next_fast_len(2 * length, real=True)
    power = abs(np.asarray(rfft(scores - scores.mean(axis=1, keepdims=True), size, axis=1))) ** 2
    covariance = np.asarray(irfft(power.mean(axis=0), size, axis=0))[: length // 2 * 2] / length
    with np.errstate(all="ignore"):
        correlation = 1 - (within - covariance) / total
    correlation[0] = 1
    # Geyer's initial monotone sequence.
    pairs = np.maximum(np.minimum.accumulate(correlation[::2] + correlation[1::2]), 0)
    time = np.maximum(2 * pairs.sum(axis=0) - 1, 1 / np.log10(chains * length))
    return np.where(np.ptp(draws, axis=(0, 1)) > 0, chains * length / time, np.nan)


def _normal_scores(draws: Array) -> Array:
    """Each chain is cut in two, and the draws' ranks become normal quantiles."""
    half = draws.shape[1] // 2
    halves = np.concatenate([draws[:, :half], draws[:, -half:]])
    ranks = pd.DataFrame(halves.reshape(len(halves) * half, -1)).rank().to_numpy()
    return ndtri((ranks - 3 / 8) / (len(ranks) + 1 / 4)).reshape(halves.shape)


def _variances(scores: Array) -> tuple[Array, Array]:
    within = scores.var(axis=1, ddof=1).mean(axis=0)
    return within, within * (1 - 1 / scores.shape[1]) + scores.mean(axis=1).var(axis=0, ddof=1)
