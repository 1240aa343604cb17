"""What each subject's series say about an edge, with either end taken as the sender.

If x drives y, then x and the residual of y on x are independent. Most measures here are moments
that would then be zero (after Hyvärinen and Smith 2013). None asks which series leads, since
regions' haemodynamic delays differ by more than their neural ones.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import convolve1d
from scipy.special import ndtri

from ....pipeline.arrays import Array
from ....pipeline.compute.kernels import kernel, vector_kernel
from ..samples import Samples, standardise

_VERSIONS, _MOMENTS, _OTHERS = 7, 13, 13
MEASURES = _VERSIONS * _MOMENTS + _OTHERS
_TINY = 1e-9
_LONGEST_DELAY = 3  # in volumes


class PairMoments:
    """Measures an edge when it is first asked for, so that resamples cost little."""

    def __init__(self, samples: Samples, spikes: Sequence[Array]) -> None:
        self.samples = samples
        self._series, self._spikes = np.hstack(samples.series), np.hstack(spikes)
        self._ranked = np.hstack([_normal_scores(z) for z in samples.series])
        smooth = [standardise(convolve1d(z, [1.0, 2.0, 1.0])) for z in samples.series]
        self._smooth = np.hstack(smooth)
        self._smooth_correlations = np.array([z @ z.T / z.shape[1] for z in smooth])
        lengths = np.array([z.shape[1] for z in samples.series])
        self._starts = np.r_[0, np.cumsum(lengths)]
        self._memories = np.ceil(lengths / samples.sizes).astype(np.int64)
        self._signs = np.where(samples.correlations.mean(axis=0) < 0, -1.0, 1.0)
        self._known: dict[tuple[int, ...], Array] = {}

    def of(self, x: int, y: int, given: Sequence[int]) -> Array:
        """Measures [subject, sender, measure], with x first. `given` are the pair's neighbours."""
        if (key := (x, y, *given)) not in self._known:
            self._known[key] = _measure(
                self._series,
                self._ranked,
                self._smooth,
                self._spikes,
                self._starts,
                self._memories,
                self.samples.correlations,
                self._smooth_correlations,
                np.array(key),
                self._signs[x, y],
            )
        return self._known[key]


def _normal_scores(z: Array) -> Array:
    """Each series made Gaussian by its ranks, which undoes a response that saturates."""
    scores = np.empty_like(z)
    quantiles = ndtri((np.arange(z.shape[1]) + 0.5) / z.shape[1])
    np.put_along_axis(scores, np.argsort(z), quantiles[None], axis=1)
    return scores


@kernel
def _measure(
    series: Array,
    ranked: Array,
    smooth: Array,
    spikes: Array,
    starts: Array,
    memories: Array,
    correlations: Array,
    smooth_correlations: Array,
    nodes: Array,
    sign: float,
) -> Array:
    """The pair `nodes[:2]`, in seven versions of its series, of which the last five lack spikes.

    They are: as given, Gaussianised, plain, prewhitened, given the rest of `nodes`, smoothed and
    given the rest, and smoothed with the delay between the two taken out.
    """
    found = np.zeros((len(memories), 2, MEASURES), np.float32)
    x, y = nodes[0], nodes[1]
    delays = _delays(smooth[x], smooth[y], starts, sign)
    for subject in range(len(memories)):
        first, last = starts[subject], starts[subject + 1]
        out, length = found[subject], last - first
        a, b = series[x, first:last], series[y, first:last]
        lag_a, lag_b = _lagged(a, a, 1), _lagged(b, b, 1)
        memory = (lag_a + lag_b) / 2
        versions = np.empty((2 * _VERSIONS, length), np.float32)
        for t in range(length):
            versions[0, t], versions[1, t] = a[t], b[t]
            versions[2, t], versions[3, t] = ranked[x, first + t], ranked[y, first + t]
        left = _residuals(series, first, last, correlations[subject], nodes)
        smooth_left = _residuals(smooth, first, last, smooth_correlations[subject], nodes)
        # Each end moves half way, so that interpolation smooths both alike.
        moved_a = _advanced(smooth[x, first:last], delays[subject] / 2)
        moved_b = _advanced(smooth[y, first:last], -delays[subject] / 2)
        # Both ends lose the same volumes, which keeps the coupling between them.
        calm = 0
        for t in range(1, length):
            if not (spikes[x, first + t] or spikes[y, first + t]):
                versions[4, calm], versions[5, calm] = a[t], b[t]
                versions[6, calm] = a[t] - memory * a[t - 1]
                versions[7, calm] = b[t] - memory * b[t - 1]
                versions[8, calm], versions[9, calm] = left[0, t], left[1, t]
                versions[10, calm], versions[11, calm] = smooth_left[0, t], smooth_left[1, t]
                versions[12, calm], versions[13, calm] = moved_a[t], moved_b[t]
                calm += 1
        for version in range(_VERSIONS):
            count = length if version < 2 else calm
            u, v = versions[2 * version, :count], versions[2 * version + 1, :count]
            _standardise(u)
            _standardise(v)
            _moments(u, v, sign, out[0, version * _MOMENTS :])
            _moments(v, u, sign, out[1, version * _MOMENTS :])
        for end in range(2):
            own, others = (a, b)[end], out[end, _VERSIONS * _MOMENTS :]
            others[0], others[1] = (lag_a, lag_b)[end], _lagged(own, own, 2)
            others[2] = np.sqrt(spikes[nodes[end], first:last].sum() / length)
            others[3] = sign * (_lagged(a, b, 1) + _lagged(b, a, 1)) / 2
            others[4] = abs(delays[subject])
            u, v = versions[4 + end, :calm], versions[5 - end, :calm]
            _unsteadiness(u, v, memories[subject], others[5:])
    return found


@kernel
def _delays(a: Array, b: Array, starts: Array, sign: float) -> Array:
    """By how many volumes `a` follows `b` in each subject: where their cross-correlation peaks.

    A subject's own is noisy, so the group's is added to it.
    """
    crossed = np.empty((len(starts) - 1, 2 * _LONGEST_DELAY + 1))
    for subject in range(len(crossed)):
        u, v = a[starts[subject] : starts[subject + 1]], b[starts[subject] : starts[subject + 1]]
        for lag in range(_LONGEST_DELAY + 1):
            crossed[subject, _LONGEST_DELAY + lag] = sign * _lagged(u, v, lag)
            crossed[subject, _LONGEST_DELAY - lag] = sign * _lagged(v, u, lag)
    group, delays = crossed.sum(axis=0) / len(crossed), np.empty(len(crossed))
    for subject in range(len(crossed)):
        curve = crossed[subject] + group
        peak = curve.argmax()
        delays[subject] = peak - _LONGEST_DELAY
        if 0 < peak < len(curve) - 1:  # the top of a parabola through three points
            before, after = curve[peak] - curve[peak - 1], curve[peak] - curve[peak + 1]
            delays[subject] += (before - after) / (2 * (before + after) + _TINY)
    return delays


@kernel
def _advanced(values: Array, by: float) -> Array:
    """values[t + by], by linear interpolation. The ends are held."""
    whole, last = int(np.floor(by)), len(values) - 1
    part, moved = by - whole, np.empty_like(values)
    for t in range(len(values)):
        before, after = min(max(t + whole, 0), last), min(max(t + whole + 1, 0), last)
        moved[t] = (1 - part) * values[before] + part * values[after]
    return moved


@vector_kernel
def _residuals(series: Array, first: int, last: int, correlations: Array, nodes: Array) -> Array:
    """[end, time] of the first two nodes given the rest, in one subject's volumes."""
    weights, left = _regress(correlations, nodes), np.empty((2, last - first))
    for end in range(2):
        row, own = left[end], series[nodes[end], first:last]
        for t in range(len(row)):
            row[t] = own[t]
        for k in range(len(weights)):
            weight, other = weights[k, end], series[nodes[k + 2], first:last]
            for t in range(len(row)):
                row[t] -= weight * other[t]
    return left


@kernel
def _regress(correlations: Array, nodes: Array) -> Array:
    """Weights [given, end] of the first two nodes on the rest, by Gauss-Jordan elimination."""
    count = len(nodes) - 2
    rows = np.empty((count, count + 2))
    for i in range(count):
        for j in range(count + 2):
            rows[i, j] = correlations[nodes[i + 2], nodes[j]] + 1e-6 * (j == i + 2)
    for i in range(count):
        for k in range(count):
            factor = 0.0 if k == i else rows[k, i + 2] / rows[i, i + 2]
            for j in range(count + 2):
                rows[k, j] -= factor * rows[i, j]
    for i in range(count):
        rows[i, 0] /= rows[i, i + 2]
        rows[i, 1] /= rows[i, i + 2]
    return rows[:, :2]


@vector_kernel
def _standardise(values: Array) -> None:
    total = np.float32(0)
    for t in range(len(values)):
        total += values[t]
    mean = total / np.float32(len(values))
    for t in range(len(values)):
        values[t] -= mean
    scale = np.float32(1 / np.sqrt(_lagged(values, values, 0) + _TINY))
    for t in range(len(values)):
        values[t] *= scale


@vector_kernel
def _lagged(a: Array, b: Array, lag: int) -> float:
    """The mean of a[t + lag] * b[t]."""
    total, later = a.dtype.type(0), a[lag:]
    for t in range(len(later)):
        total += later[t] * b[t]
    return total / max(len(later), 1)


@vector_kernel
def _moments(sender: Array, receiver: Array, sign: float, out: Array) -> None:
    """Moments of a standardised sender u and the residual e, which takes the edge's `sign`.

    A series' size is sqrt(1 + u²), and u over its size is bounded: like ln cosh and tanh, these
    keep a few volumes from deciding a moment.
    """
    one, count = np.float32(1), len(sender)
    r = np.float32(_lagged(sender, receiver, 0))
    scale = np.float32(sign / np.sqrt(max(1 - r * r, 1e-6)))
    size_u = size_e = skew_u = skew_e = ue = eu = both = np.float32(0)
    odd_ue = odd_eu = uue = uee = uuu = np.float32(0)
    for t in range(count):
        u = sender[t]
        e = (receiver[t] - r * u) * scale
        of_u, of_e = np.sqrt(one + u * u), np.sqrt(one + e * e)
        size_u += of_u
        size_e += of_e
        skew_u += of_u * u
        skew_e += of_e * e
        ue += of_u * e
        eu += of_e * u
        both += of_u * of_e
        odd_ue += u / of_u * e
        odd_eu += e / of_e * u
        uue += u * u * e
        uee += u * e * e
        uuu += u * u * u
    gaussian = 1.3545 * count  # the mean size of a Gaussian
    sums = (skew_u, skew_e, ue, eu, odd_ue, odd_eu, uue, uee, uuu)
    for k in range(len(sums)):
        out[k] = sums[k] / count
    out[9], out[10] = (size_u - gaussian) / count, (size_e - gaussian) / count
    out[11] = (both - size_u * size_e / count) / count
    out[12] = sign * r


@vector_kernel
def _unsteadiness(sender: Array, receiver: Array, memory: int, out: Array) -> None:
    """Slow changes in the coupling and in the variances, at two multiples of the series' memory.

    A coefficient that wanders makes the product of sender and residual wander with it. What steady
    Gaussian series would show follows from Isserlis's theorem, and is taken off.
    """
    r = np.float32(_lagged(sender, receiver, 0))
    residual, product = np.empty_like(sender), np.empty_like(sender)
    of_u, of_e = np.empty_like(sender), np.empty_like(sender)
    for t in range(len(sender)):
        residual[t] = receiver[t] - r * sender[t]
    _standardise(residual)
    for t in range(len(sender)):
        product[t], of_u[t], of_e[t] = sender[t] * residual[t], abs(sender[t]), abs(residual[t])
    for values in (product, of_u, of_e):
        _standardise(values)
    for k in range(2):
        lag = min(memory * (1 + 2 * k), len(sender) // 2)
        uu, ee = _lagged(sender, sender, lag), _lagged(residual, residual, lag)
        crossed = _lagged(sender, residual, lag) * _lagged(residual, sender, lag)
        out[4 * k] = _lagged(product, product, lag) - uu * ee - crossed
        out[4 * k + 1] = _lagged(of_u, of_u, lag) - uu * uu
        out[4 * k + 2] = _lagged(of_e, of_e, lag) - ee * ee
        out[4 * k + 3] = (_lagged(of_u, of_e, lag) + _lagged(of_e, of_u, lag)) / 2
