"""A seed's neural activity, from its BOLD series (Gitelman et al. 2003).

Activity is taken to be white, and its size against the noise is found by restricted maximum
likelihood. The estimate is the posterior mean.
"""

from dataclasses import dataclass

import numpy as np

from ...pipeline.arrays import Array
from ...pipeline.glm.design.hrf import LENGTH, event_responses
from ...pipeline.glm.model import Scan

_STEP = 0.5  # s; the haemodynamic response passes nothing that is this fast
_SIGNAL_TO_NOISE = np.geomspace(0.1, 300, 60)  # in variance


@dataclass(frozen=True)
class Activity:
    """Neural `values` in steps between `edges` (s), and the `responses` [time, step] to each."""

    edges: Array
    values: Array
    responses: Array

    def during(self, onsets: Array, durations: Array) -> Array:
        """The BOLD series that the activity during these events gives, however they overlap.

        An event of no duration counts as one second, as in the GLM.
        """
        lengths = np.where(durations > 0, durations, 1.0)
        elapsed = np.clip(self.edges[:, None] - onsets, 0, lengths).sum(axis=1)
        return self.responses @ (self.values * np.diff(elapsed) / _STEP)


def deconvolve(series: Array, removed: Array, scan: Scan, shape: str = "spm") -> Activity:
    """The activity behind what is left of `series` beside the orthonormal `removed` [time, rank].

    Drift, confounds, censored volumes and the mean response to the task belong in `removed`.
    """
    edges = np.arange(scan.times[0] - LENGTH / 2, scan.times[-1] + _STEP, _STEP)
    responses = event_responses(edges[:-1], np.array(_STEP), scan.times, shape)
    seen = responses - removed @ (removed.T @ responses)
    powers, axes = np.linalg.eigh(seen @ seen.T)
    parts = axes.T @ (series - removed @ (removed.T @ series))
    ratios = _SIGNAL_TO_NOISE / np.square(responses).sum(axis=1).mean()
    variances = 1 + np.outer(ratios, powers.clip(0))
    dof = len(series) - removed.shape[1]
    deviance = np.log(variances).sum(axis=1) + dof * np.log((parts**2 / variances).sum(axis=1))
    best = deviance.argmin()
    return Activity(edges, ratios[best] * seen.T @ (axes @ (parts / variances[best])), responses)
