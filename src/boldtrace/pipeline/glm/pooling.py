"""Generalised least squares over a subject's runs, from what is kept of each run.

Each feature's runs are weighed by their own precision, as if the runs had been fitted end to end
with each one's noise. The variance allows for those weights being estimates (Meier 1953).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array
from ..compute.solving import solve_symmetric
from ..compute.threads import parallel_map
from .design.joint import JointDesign
from .design.matrix import Design
from .noise.autoregression import NoiseModel
from .noise.trial_variation import TrialSpace, settled_ratios

_VALUES_AT_ONCE = 2**18


@dataclass(frozen=True)
class RunCoefficients:
    """All that a subject's model needs of one run, along its design's `shared_basis`.

    `coefficients` is [feature, direction]. `variances` are the noise's, NaN where the run lacks
    the feature. For unit noise, a feature's information is the matrix in `offsets` of its `kinds`,
    plus `products` weighed by the products of its `filters`' taps. `ratios` are each feature's
    variance along the `trials`, over that which its noise model expects.
    """

    design: Design
    noise: NoiseModel
    trials: TrialSpace | None
    offsets: Array
    products: Array
    coefficients: Array
    variances: Array
    kinds: Array
    filters: Array
    ratios: Array

    def widened(self, covered: Array) -> "RunCoefficients":
        """Over more features, of which this run has those that are `covered`."""
        wide = {}
        for name in ("coefficients", "variances", "kinds", "filters", "ratios"):
            values = getattr(self, name)
            wide[name] = np.zeros((len(covered), *values.shape[1:]), values.dtype)
            wide[name][covered] = values
        wide["variances"][~covered] = np.nan
        return replace(self, **wide)

    def information(self, features: Array) -> Array:
        """These features' inverse covariance under unit noise, [feature, direction, same]."""
        first, second = np.triu_indices(self.noise.order + 1)
        taps = self.filters[features]
        matrices = np.tensordot(taps[:, first] * taps[:, second], self.products, 1)
        matrices += self.offsets[self.kinds[features]]
        return matrices


@dataclass(frozen=True)
class Pooled:
    """One test for each feature. The rows of `effects` are independent, each with `variance`.

    `rows` [2, row, feature] are the rows' effects as they were written, and their variances.
    `slopes` [5, row, feature] has the values of their `SpeedSlope`.
    """

    effects: Array
    variance: Array
    dof: Array
    rows: Array
    slopes: Array | None


def pool_runs(
    joint: JointDesign, runs: Sequence[RunCoefficients], threads: int
) -> dict[str, Pooled]:
    """Each of the joint design's tests. A feature is NaN if its runs cannot give the test."""
    present = np.array([np.isfinite(run.variances) for run in runs])
    count, results = present.shape[1], {}
    for name, weights in joint.tests.items():
        sizes = (len(weights), count), count, count
        effects, variance, dof = (np.full(size, np.nan) for size in sizes)
        slopes = np.array([effects] * 5) if name in joint.slopes else None
        results[name] = Pooled(effects, variance, dof, np.array([effects] * 2), slopes)
    if not results:
        return {}
    dofs = present * np.array([[run.trials.dof if run.trials else 0.0] for run in runs])
    ratios = (dofs * [run.ratios for run in runs]).sum(axis=0) / np.maximum(dofs.sum(0), 1e-300)
    variation = np.array(settled_ratios(ratios, dofs.sum(axis=0)))
    for chosen, features in coverages(present):
        solver = _Solver(joint, runs, chosen)
        pieces = -(-len(features) * len(joint.terms.names) ** 2 // _VALUES_AT_ONCE)
        parallel_map(
            lambda part, solver=solver: solver.solve(part, variation[:, part], results),
            np.array_split(features, min(pieces, len(features))) if solver.tests else [],
            threads,
        )
    return results


def coverages(present: Array) -> Iterator[tuple[Array, Array]]:
    """Each set of runs that some features have, and those features."""
    order = np.lexsort(present)
    changes = np.flatnonzero((present[:, order[1:]] != present[:, order[:-1]]).any(axis=0))
    for features in np.split(order, changes + 1):
        if (chosen := present[:, features[0]]).any():
            yield chosen, features


class _Solver:
    """Solves for features that have the same runs, in an orthonormal basis of what those give."""

    def __init__(self, joint: JointDesign, runs: Sequence[RunCoefficients], chosen: Array) -> None:
        self.runs = [run for run, is_in in zip(runs, chosen, strict=True) if is_in]
        span = joint.span(chosen)
        ends = np.cumsum([run.coefficients.shape[1] for run in self.runs])
        self.loadings = np.split(span.basis.astype(np.float32), ends[:-1])
        self.tests: dict[str, Array] = {}
        self.dofs: dict[str, Array] = {}
        self.exposures: dict[str, Array] = {}
        for name, weights in joint.tests.items():
            if len(span.confounded(weights)):
                continue
            rows = weights @ span.inverse
            pairs = [(run, own @ rows.T) for run, own in zip(self.runs, self.loadings, strict=True)]
            self.dofs[name] = np.array([[_dof(run, own)] for run, own in pairs])
            self.exposures[name] = np.array(
                [run.trials.share(own) if run.trials else 0.0 for run, own in pairs]
            )
            slope = [joint.slopes[name] @ span.inverse] if name in joint.slopes else []
            self.tests[name] = np.vstack([rows, *slope])

    def solve(self, features: Array, variation: Array, results: dict[str, Pooled]) -> None:
        """Fill in these features of `results`. `variation` is from `settled_ratios`."""
        informations = [run.information(features) for run in self.runs]
        # Single precision halves the time, and is safe in an orthonormal basis and in this unit.
        unit = np.min([run.variances[features] for run in self.runs], axis=0)
        total, score = 0, 0
        for run, loadings, own in zip(self.runs, self.loadings, informations, strict=True):
            own *= (unit / run.variances[features])[:, None, None]
            total += _times(_times(own, loadings).swapaxes(1, 2), loadings)
            score += np.einsum("fij,fj->fi", own, run.coefficients[features]) @ loadings
        weights = np.vstack(list(self.tests.values()))
        solved = solve_symmetric(np.asarray(total), weights)
        ends = np.cumsum([len(rows) for rows in self.tests.values()])
        for (name, rows), readouts in zip(
            self.tests.items(), np.split(solved, ends[:-1], axis=1), strict=True
        ):
            result = results[name]
            covariance, count = _times(readouts, rows.T), len(result.effects)
            written, variances = (
                np.einsum("frp,fp->rf", readouts, score),
                np.einsum("frr->rf", covariance),
            )
            effects, readouts = written[:count], readouts[:, :count]
            if count > 1:
                roots = np.linalg.cholesky(covariance[:, :count, :count] / covariance[:, :1, :1])
                readouts = np.linalg.solve(roots, readouts)
                effects = np.einsum("frp,fp->rf", readouts, score)
            shares = self._shares(readouts, informations)
            factor, result.dof[features] = self._uncertainty(name, shares, *variation)
            scale = factor * unit
            result.effects[:, features], result.variance[features] = effects, variances[0] * scale
            result.rows[:, :, features] = written[:count], variances[:count] * scale
            if result.slopes is not None:
                change, own = slice(count, 2 * count), slice(2 * count, None)
                result.slopes[:, :, features] = (
                    written[change],
                    np.einsum("frr->rf", covariance[:, own, change]) * scale,
                    variances[change] * scale,
                    written[own] - written[:count],
                    (variances[own] - variances[:count]) * scale,
                )

    def _shares(self, readouts: Array, informations: list[Array]) -> Array:
        """Each run's share of the variance, [run, feature]."""
        parts = []
        for loadings, information in zip(self.loadings, informations, strict=True):
            own = _times(readouts.astype(np.float32), loadings.T)
            parts.append(np.einsum("fri,fri->f", own @ information, own))
        return np.array(parts) / np.sum(parts, axis=0)

    def _uncertainty(
        self, name: str, shares: Array, ratios: Array, doubts: Array
    ) -> tuple[Array, Array]:
        """What multiplies the variance, and its degrees of freedom (Satterthwaite 1946)."""
        dofs, exposure = self.dofs[name], self.exposures[name] @ shares
        weighing = 1 + 4 * (shares * (1 - shares) / dofs).sum(axis=0)
        trials = 1 + exposure * (ratios - 1)
        spread = (shares**2 / dofs).sum(axis=0) + doubts / 2 * (exposure * ratios / trials) ** 2
        return weighing * trials, 1 / spread


def _dof(run: RunCoefficients, weights: Array) -> float:
    if not weights.any():
        return run.design.dof
    return run.noise.effective_dof(run.design.dof, run.design.shared_basis @ weights)


def _times(stack: Array, matrix: Array) -> Array:
    """`stack @ matrix` as one product, and not one for each feature."""
    return np.tensordot(stack, matrix, 1)
