"""Measures of how a series departs from a Gaussian, and their test across subjects."""

import numpy as np
from scipy.special import ndtr, stdtr

from ...pipeline.arrays import Array


def anderson_darling(z: Array) -> Array:
    """The departure from a Gaussian of standardised values, along the last axis."""
    count = z.shape[-1]
    below = np.clip(ndtr(np.sort(z)), 1e-12, 1 - 1e-12)
    weights = np.arange(1.0, 2 * count, 2)
    return -count - (np.log(below) @ weights + np.log1p(-below) @ weights[::-1]) / count


def log_cosh(z: Array) -> Array:
    """log(cosh(z)), without overflow."""
    return abs(z) + np.log1p(np.exp(-2 * abs(z))) - np.log(2)


def two_sided(values: Array) -> Array:
    """The p of a one-sample t test over the first axis; 1 where the values do not vary."""
    error = values.std(axis=0, ddof=1) / len(values) ** 0.5
    t = values.mean(axis=0) / np.where(error > 1e-12, error, np.inf)
    return 2 * stdtr(len(values) - 1, -abs(t))
