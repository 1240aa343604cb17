"""The linear ballistic accumulator (Brown and Heathcote 2008), with drifts truncated at 0.

An accumulator starts at a uniform point up to `start_range`, and must pass that by `threshold`.
These are often written A and B, with b = A + B.
"""

import math

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from ....pipeline.arrays import Array
from ....pipeline.compute.kernels import inline_kernel, vector_kernel
from ...model import Columns, Parameter
from ..solvers.special import ROOT_TWO_PI, exp, scaled_tail
from .race_model import RaceModel

#: Where the start range spans less than this many SDs, the closed form loses digits.
_NARROW = 1e-3

# fmt: off
_PARAMETERS = (
    Parameter("start_range", 0, 15, 0.5, "width of the uniform start", scale=0.2, shared=True,
              prior_rises=True),
    Parameter("drift_sd", 0.1, 5, 1, "SD of the right accumulator's rate across trials", None, 0.2),
    Parameter("error_drift_sd", 0.1, 5, 1, "the same for the others; it sets the scale", None, 0.2),
)
# fmt: on


class BallisticAccumulator(RaceModel):
    name = "lba"
    threshold = Parameter(
        "threshold", 0.01, 15, 0.7, "distance from the highest start to the threshold", scale=0.2
    )

    def racer_parameters(self) -> tuple[Parameter, ...]:
        return _PARAMETERS

    def racer(self, values: Columns, is_right: Array) -> Columns:
        spread = np.where(is_right, values["drift_sd"], values["error_drift_sd"])
        return {"start_range": values["start_range"], "drift_sd": spread}

    def finishing(self, racer: Columns, time: Array) -> tuple[Array, Array]:
        threshold, width = racer["threshold"], racer["start_range"]
        return _finishing(threshold, width, racer["drift"], racer["drift_sd"], time)

    def earliest(self, racer: Columns) -> Array:
        return racer["threshold"] / (np.maximum(racer["drift"], 0) + 9 * racer["drift_sd"])

    def run(self, racer: Columns, random: np.random.Generator) -> Array:
        mean, spread = racer["drift"], racer["drift_sd"]
        start, share = random.random((2, len(mean)))
        drift = mean - spread * ndtri_exp(log_ndtr(mean / spread) + np.log1p(-share))
        with np.errstate(divide="ignore"):
            return (racer["threshold"] + start * racer["start_range"]) / np.maximum(drift, 0)


@inline_kernel
def _normal(x: float, floor: float) -> tuple[float, float]:
    """The standard normal's density and upper tail at `x`, both times exp(floor² / 2)."""
    bell = exp((floor * floor - x * x) / 2)
    tail = bell * scaled_tail(x)
    return bell / ROOT_TWO_PI, tail if x >= 0 else 1 - tail


@vector_kernel
def _finishing(
    threshold: Array, start_range: Array, drift: Array, drift_sd: Array, time: Array
) -> tuple[Array, Array]:
    density, survival = np.empty(len(time)), np.empty(len(time))
    for row in range(len(time)):
        reach, zero = time[row] * drift_sd[row], -drift[row] / drift_sd[row]
        # In SDs: the rates that arrive just now from the highest start, and from the lowest.
        width = start_range[row] / reach
        middle, is_narrow = threshold[row] / reach + zero + width / 2, width < _NARROW
        half = width / math.sqrt(12) if is_narrow else width / 2
        slow, fast = middle - half, middle + half
        # A rate is seldom above 0 if its mean is far below, so all is scaled before it underflows.
        floor = max(zero, 0.0)
        (slow_bell, slow_tail), (fast_bell, fast_tail) = _normal(slow, floor), _normal(fast, floor)
        positive = _normal(zero, floor)[1]
        if is_narrow:
            rate = ((slow - zero) * slow_bell + (fast - zero) * fast_bell) / 2
            arrived = (slow_tail + fast_tail) / 2
        else:
            rate = (slow_bell - fast_bell - zero * (slow_tail - fast_tail)) / width
            arrived = (slow_bell - slow * slow_tail - fast_bell + fast * fast_tail) / width
        density[row] = max(rate, 0.0) / (time[row] * positive)
        survival[row] = min(max(1 - arrived / positive, 0.0), 1.0)
    return density, survival
