"""Proposals for subjects whose likelihood is a curved ridge, which no quadratic can follow.

Two parameters often trade off as a product, as a learning rate does with the weight of the values.
In logarithms such a ridge is straight. Like the guide, this only proposes.
"""

from dataclasses import dataclass

import numpy as np

from ....pipeline.arrays import Array
from .hierarchy import Hierarchy


@dataclass(frozen=True)
class LogShape:
    """A normal distribution of each subject's varying values, with levels as logarithms."""

    #: By varying latent value: the lower limit of a parameter's level, and NaN for a difference.
    floor: Array
    #: [subject, varying], and the covariance's root with its inverse.
    centre: Array
    root: Array
    inverse: Array

    @classmethod
    def of(cls, hierarchy: Hierarchy, latent: Array) -> "LogShape":
        """From draws of the `latent` values [draw, subject, latent]."""
        loading = hierarchy.anchors[:, : hierarchy.n_varying]
        is_level = (np.isclose(loading, 0) | np.isclose(loading, 1)).all(axis=0)
        floor = np.where(is_level, hierarchy.low[loading.argmax(axis=0)], np.nan)
        logs = _logs(latent[..., : len(floor)], floor)
        away = (logs - logs.mean(axis=0)).transpose(1, 2, 0)
        root = np.linalg.cholesky(away @ away.mT / len(logs) + 1e-12 * np.eye(len(floor)))
        return cls(floor, logs.mean(axis=0), root, np.linalg.inv(root))

    def noise(self, latent: Array) -> Array:
        """Standard normal values [chain, subject, varying], if the shape were exact."""
        away = _logs(latent[..., : len(self.floor)], self.floor) - self.centre
        return (self.inverse @ away[..., None])[..., 0]

    def values(self, noise: Array) -> tuple[Array, Array]:
        """The inverse of `noise`, and the log density of those values but for a constant."""
        logs = self.centre + (self.root @ noise[..., None])[..., 0]
        above, plain = np.exp(logs), np.isnan(self.floor)
        slope = np.log(-np.expm1(-above))
        density = np.where(plain, 0, slope - logs) - noise**2 / 2
        return np.where(plain, logs, self.floor + above + slope), density.sum(axis=-1)


def _logs(values: Array, floor: Array) -> Array:
    above = np.logaddexp(0, values - np.nan_to_num(floor))
    return np.where(np.isnan(floor), values, np.log(np.maximum(above, 1e-300)))
