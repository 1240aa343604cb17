"""A subject's runs as one design: the task's regressors are shared, and all else is by run."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Array
from ..speed import Speed
from .estimability import ColumnSpace, column_space
from .matrix import Design
from .shared import TIME_ON_TASK, SharedTerms


class JointDesign:
    """What a subject's runs say about the coefficients that they share.

    `loadings` has a matrix [direction, coefficient] for each run, whose directions are those of
    `Design.shared_basis`. `tests` holds the weights [row, coefficient] of the tests that can be
    estimated, and `omitted` says why the others cannot. Effects are at the response time of
    `speed`. `slopes` has weights for each row's change per second of it, and then for each row with
    every cell brought to that speed along its own slope.
    """

    def __init__(self, designs: Sequence[Design]) -> None:
        self.designs = designs
        self.terms = terms = SharedTerms([design.terms for design in designs])
        self.loadings = [
            design.shared_loadings @ matrix
            for design, matrix in zip(designs, terms.maps, strict=True)
        ]
        self.speed: Speed | None = None
        gains = self._align_speeds() if TIME_ON_TASK in terms.places else None
        self.tests: dict[str, Array] = {}
        self.omitted = dict(terms.omitted)
        self.slopes: dict[str, Array] = {}
        self.whole = span = self.span(np.ones(len(designs), bool))
        for name, weights in terms.tests.items():
            if reason := span.why_not(weights, terms.names):
                self.omitted[name] = reason
                continue
            self.tests[name] = weights
            if gains is not None:
                change, shift = weights @ span.inverse @ span.basis.T @ gains
                self.slopes[name] = np.vstack([change, weights + shift])

    def span(self, runs: Array) -> ColumnSpace:
        """The space of the loadings of the chosen `runs`, stacked in their order."""
        return column_space(np.vstack([self.loadings[run] for run in np.flatnonzero(runs)]))

    def _align_speeds(self) -> Array:
        """Move each run from its own mean response time to the subject's.

        Returns what the stacked loadings gain per second by which all trials are slower, and what
        they gain from each cell's own slope between its mean response time and the subject's.
        """
        terms, place = self.terms, self.terms.places[TIME_ON_TASK]
        timed = np.isfinite(terms.seconds)
        seconds, durations = terms.seconds[timed], terms.durations[timed]
        growth = np.cov(durations, seconds)[0, 1] / seconds.var(ddof=1)
        stretch = float(np.clip(growth, 0, 1) / durations.mean()) if durations.any() else 0.0
        self.speed, gains = Speed(float(seconds.mean()), stretch), []
        for index, (design, loadings) in enumerate(zip(self.designs, self.loadings, strict=True)):
            gains.append([gain := np.zeros_like(loadings), shift := np.zeros_like(loadings)])
            if lengthening := design.terms.lengthening:
                gain[:, place] = design.shared_basis.T @ lengthening.common
                loadings += (np.nanmean(design.terms.seconds) - self.speed.seconds) * gain
                by_trial = design.shared_basis.T @ lengthening.by_trial
                own, excess = design.terms.seconds, terms.interaction_gains(index)
                faster = self.speed.seconds - design.terms.cells.means(own, np.isfinite(own))
                gain += by_trial @ excess
                shift += by_trial * faster @ excess
        return np.concatenate(gains, axis=1)
