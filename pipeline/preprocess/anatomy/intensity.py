"""The bias field and the tissues' intensities, fitted together by expectation-maximisation.

After Van Leemput and colleagues (1999), with the template's tissue priors and a cosine basis.
Classes of mixed voxels keep the field from explaining away the darkness of the folded cortex.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ...arrays import Array
from ...errors import AnalysisError
from ...filters import separable
from ...geometry import mask_points, move
from ...images import Volume
from ...interpolation import sample_linear
from ...space.template import TEMPLATE_GRID, template_head, template_mask, tissue_priors
from ..sharing import in_slabs
from .warp import Warp

_POINTS = 16000
_COSINES = 5
_STIFFNESS = 1e-4
# The density of voxels that belong to no class, such as vessels, per white-matter intensity.
_OUTLIER_DENSITY = 0.01
# Each class is half of one tissue and half of another: pure CSF, CSF with grey matter, and so on.
_HALVES = np.array([(0, 0), (0, 1), (1, 1), (1, 2), (2, 2)])
_FRACTIONS = np.eye(3)[_HALVES].mean(axis=1)


@dataclass(frozen=True)
class Mixture:
    """The means of CSF, grey and white matter, where the last is 1, and the SD about them."""

    means: Array
    spread: float

    def likelihoods(self, values: Array) -> Array:
        """[class, voxel] densities."""
        scores = (values - self.means[:, None].astype(np.float32)) / np.float32(self.spread)
        return np.exp(-0.5 * np.minimum(scores**2, 100)) / np.float32(self.spread * 2.5066)


def correct_bias(scan: Volume, warp: Warp, threads: int = 1) -> tuple[Volume, Mixture]:
    """Divide a scan by its smooth gain, so that white matter is 1 everywhere."""
    points, priors, expected = template_sample()
    voxels = move(np.linalg.inv(scan.affine), warp.to_t1w(points))
    values = sample_linear(scan.data, voxels, fill=np.nan)
    usable = values > 0
    if usable.mean() < 0.3:
        raise AnalysisError("Too little of a brain lies within the image.")
    values, priors, expected = values[usable], priors[:, usable], expected[usable]
    x, y, z = (
        _cosines(size, at) for size, at in zip(scan.data.shape, voxels[usable].T, strict=True)
    )
    basis = (x[:, :, None, None] * y[:, None, :, None] * z[:, None, None]).reshape(len(values), -1)

    logs = np.log(values)
    weights = priors[1:].sum(axis=0) ** 4 * (values > 0.3 * np.median(values))
    coefficients = _smooth_fit(basis, logs - np.log(expected), weights, 30 * _STIFFNESS, threads)
    corrected = np.exp(logs - basis @ coefficients)
    means = (priors**4) @ corrected / (priors**4).sum(axis=1)
    priors = priors[_HALVES].prod(axis=1)
    shares, abundance, spread = priors, np.ones((len(priors), 1), np.float32), 0.0
    for iteration in range(24):
        classes = _FRACTIONS @ means
        variance = (shares * (corrected - classes[:, None]) ** 2).sum() / shares.sum()
        spread = max(float(np.sqrt(variance) / means[2]), 0.02)
        chances = priors * abundance / (priors * abundance).sum(axis=0)
        shares = chances * Mixture(classes / means[2], spread).likelihoods(corrected / means[2])
        shares /= shares.sum(axis=0) + _OUTLIER_DENSITY
        totals = shares.sum(axis=1) + 1e-3
        # Coarse voxels are mixed more often than fine ones.
        abundance *= (totals / chances.sum(axis=1))[:, None]
        if iteration % 4 == 2:
            # CSF is too dark, and too mixed with bone, to say anything about gain.
            levels = (classes[2:] / means[2]).clip(0.01)
            precision = shares[2:] * levels[:, None] ** 2
            weights = precision.sum(axis=0) + 1e-9
            targets = logs - np.log(levels) @ precision / weights
            coefficients = _smooth_fit(basis, targets, weights, _STIFFNESS, threads)
            corrected = np.exp(logs - basis @ coefficients)
        means = np.linalg.solve(
            _FRACTIONS.T * totals @ _FRACTIONS, _FRACTIONS.T @ shares @ corrected
        )

    # Three classes must also span the mixed voxels between them.
    mixture = Mixture(means / means[2], float(np.hypot(spread, (1 - means[1] / means[2]) / 4)))
    return _divided(scan, coefficients.reshape((_COSINES,) * 3), threads), mixture


def _divided(scan: Volume, log_gain: Array, threads: int) -> Volume:
    """A scan over the gain whose logarithm has these cosine coefficients."""
    x, y, z = (_cosines(size, np.arange(size)) for size in scan.data.shape)
    corrected = np.empty(scan.data.shape, np.float32)

    def divide(slab: slice) -> None:
        factor = np.exp(separable(-log_gain, (x[slab], y, z)))
        np.multiply(scan.data[slab], factor, out=corrected[slab])

    in_slabs(divide, len(x), threads)
    return Volume(corrected, scan.affine)


@cache
def template_sample() -> tuple[Array, Array, Array]:
    """Points of the template's brain, with their tissue priors and brightness."""
    mask = template_mask()
    chosen = np.sort(np.random.default_rng(0).choice(mask.sum(), _POINTS, replace=False))
    priors = tissue_priors()[:, mask][:, chosen] + np.float32(0.02)
    expected = template_head()[mask][chosen].clip(0.1)
    return mask_points(mask, TEMPLATE_GRID.affine)[chosen], priors / priors.sum(axis=0), expected


def _cosines(size: int, positions: Array) -> Array:
    return np.cos(np.pi * np.outer((positions + 0.5) / size, np.arange(_COSINES))).astype("f4")


def _smooth_fit(
    basis: Array, targets: Array, weights: Array, stiffness: float, threads: int
) -> Array:
    """Weighted least squares with a penalty on bending."""
    shares = (weights / max(weights.sum(), 1e-9)).astype(np.float32)

    def normal_terms(points: slice) -> Array:
        weighted = basis[points].T * shares[points]
        moments = weighted @ targets[points].astype(np.float32)
        return np.column_stack([weighted @ basis[points], moments])

    terms = np.sum(in_slabs(normal_terms, len(basis), threads), axis=0)
    bending = (np.indices((_COSINES,) * 3) ** 2).sum(axis=0).ravel() ** 2
    gram = terms[:, :-1] + np.diag(stiffness * bending + 1e-9)
    return np.linalg.solve(gram, terms[:, -1]).astype(np.float32)
