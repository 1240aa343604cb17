"""What is kept of a run's coupling with a seed, and its combination over a subject's runs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...pipeline.arrays import Array
from ...pipeline.errors import AnalysisError
from ...pipeline.glm.design.estimability import column_space
from ...pipeline.glm.estimates import Estimate
from ...pipeline.glm.pooling import coverages

#: A kind of trial, by the conditions that it belongs to.
Cell = tuple[str, ...]


@dataclass(frozen=True)
class RunCoupling:
    """A run's evidence on the coupling in each of its `cells`.

    `scores` [direction, feature] measure `loadings` [direction, cell] times those couplings, with
    independent errors of `variances` [feature], which are NaN where the run lacks the feature.
    `trials` counts each condition's trials in each cell.
    """

    cells: tuple[Cell, ...]
    trials: Mapping[str, Array]
    loadings: Array
    scores: Array
    variances: Array
    dof: float

    def widened(self, covered: Array) -> "RunCoupling":
        """Over more features, of which this run has those that are `covered`."""
        scores = np.zeros((len(self.scores), len(covered)), np.float32)
        variances = np.full(len(covered), np.nan, np.float32)
        scores[:, covered], variances[covered] = self.scores, self.variances
        return replace(self, scores=scores, variances=variances)


def combine_couplings(runs: Sequence[RunCoupling], contrast: Mapping[str, float]) -> Estimate:
    """A contrast of conditions, by least squares over the runs. A condition may fill a run.

    Raises AnalysisError if the runs cannot give it.
    """
    cells = list(dict.fromkeys(cell for run in runs for cell in run.cells))
    places = [np.eye(len(cells))[[cells.index(cell) for cell in run.cells]] for run in runs]
    weights = np.zeros((1, len(cells)))
    for condition, weight in contrast.items():
        counts = Counter[Cell]()
        for run in (run for run in runs if condition in run.trials):
            counts.update(dict(zip(run.cells, run.trials[condition].tolist(), strict=True)))
        if not counts.total():
            raise AnalysisError(f"There is no trial of '{condition}'.")
        weights += weight * np.array([counts[cell] for cell in cells]) / counts.total()
    present = np.array([np.isfinite(run.variances) for run in runs])
    effect, variance, dof = np.full((3, present.shape[1]), np.nan)
    for chosen, features in coverages(present):
        own = [(runs[index], places[index]) for index in np.flatnonzero(chosen).tolist()]
        span = column_space(np.vstack([run.loadings @ place for run, place in own]))
        if not weights.any() or len(span.confounded(weights)):
            continue
        (readout,) = weights @ span.inverse @ span.basis.T
        parts = np.split(readout, np.cumsum([len(run.scores) for run, _ in own])[:-1])
        pairs = [(run, part) for (run, _), part in zip(own, parts, strict=True)]
        effect[features] = sum(part @ run.scores[:, features] for run, part in pairs)
        variance[features] = sum(part @ part * run.variances[features] for run, part in pairs)
        dof[features] = sum(run.dof for run, _ in pairs)
    if np.isnan(effect).all():
        raise AnalysisError("Its conditions cannot be told apart in the runs that have the seed.")
    return Estimate(effect, variance, dof)
