"""The task's columns of a design: cells, trends, modulators, response time and other events."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...arrays import Array
from ..model import Scan
from ..settings import GlmSettings
from .cells import Cells, event_times, within_scan
from .hrf import Term, delay_bins, delay_tents, event_responses, peak_heights

_TERMS: tuple[Term, ...] = ("response", "derivative", "dispersion")
_HIGHER_TERMS: tuple[Term, ...] = ("second_derivative", "third_derivative")
# FEAT takes a derivative as the difference between neighbouring volumes.
_FEAT_SHAPES = ("fsl", "gamma")


@dataclass(frozen=True)
class Regressor:
    """Where one amplitude lies in the design, and how to read its effect.

    `columns` are those that runs share: the main one, or each bin of a finite impulse response.
    `readout` weighs them for a t test, and an F test has a row for each. It spans `trials` trials.
    """

    name: str
    columns: Array
    readout: Array
    trials: int


class TaskColumns:
    """Collects a run's task columns, each trial's response being computed once."""

    def __init__(self, cells: Cells, scan: Scan, settings: GlmSettings) -> None:
        self.cells, self.scan, self.settings = cells, scan, settings
        self.names: list[str] = []
        self.columns: list[Array] = []
        self.is_fir = settings.hrf == "fir"
        self.shape = "spm" if self.is_fir else settings.hrf.split(" + ")[0]
        self.terms = _TERMS[: settings.hrf.count("+") + 1]
        self.basis = self._basis(cells.onsets, cells.durations)
        self._outcome_basis: dict[str, Array] = {}

    def responses(self) -> Array:
        """Each trial's response, [time, trial], with the usual shape if the model assumes none."""
        if self.is_fir:
            return event_responses(self.cells.onsets, self.cells.durations, self.scan.times)
        return self.basis["response"]

    def add(self, name: str, amplitudes: Array) -> Regressor:
        """A regressor that scales each trial's response by its amplitude."""
        return self._regressor(name, self.basis, amplitudes)

    def place_outcomes(self, onsets: Array, durations: Array) -> Array:
        """Say when the trials' outcomes were shown, if at all. Returns those within the scan."""
        shown = within_scan(onsets, durations, self.scan)
        onsets = np.where(shown, onsets, self.cells.onsets)
        basis = self._basis(onsets, durations)
        if not self.is_fir:
            # An outcome and its cue are near in time, so a late response to one is like the other.
            basis |= {
                term: event_responses(onsets, durations, self.scan.times, self.shape, term)
                for term in _TERMS[len(self.terms) :]
            }
            typical = np.median(durations[shown]) if shown.any() else 0
            impulse, peak = peak_heights(np.array([0, typical]), self.shape)
            basis = {term: events * impulse / peak for term, events in basis.items()}
        self._outcome_basis = {term: events * shown for term, events in basis.items()}
        return shown

    def add_at_outcome(self, name: str, amplitudes: Array, any_shape: bool) -> Regressor:
        """As `add`, at the outcomes. With `any_shape` it has two derivatives, whatever the rest."""
        basis = {k: v for k, v in self._outcome_basis.items() if any_shape or k in self.basis}
        return self._regressor(name, basis, amplitudes)

    def _regressor(self, name: str, basis: dict[str, Array], amplitudes: Array) -> Regressor:
        columns = self._add_terms(name, basis, amplitudes)
        trials = int(np.count_nonzero(amplitudes))
        if self.is_fir:
            return Regressor(name, columns, self._fir_readout(), trials)
        return Regressor(name, columns[:1], np.ones(1), trials)

    def add_duration(self, name: str, seconds: Array, among: Array, tested: bool) -> Regressor:
        """What trials gain by lasting `seconds` instead of the mean of that, with derivatives.

        Whatever of a late response these columns miss passes for an effect of anything else that
        varies with `seconds`. So a duration that is only adjusted for gets three derivatives.
        """
        onsets, seconds, times = self.cells.onsets[among], seconds[among], self.scan.times
        # Both lengths in one call; a length of zero must add nothing, not an impulse.
        lengths = np.maximum(np.r_[seconds, np.full(len(seconds), seconds.mean())], 1e-6)
        signs = np.repeat([1.0, -1.0], len(seconds))
        first = len(self.columns)
        for term in self._duration_terms(tested):
            column = event_responses(np.tile(onsets, 2), lengths, times, self.shape, term) @ signs
            self._append(_named(name, term), column * (np.ptp(seconds) > 1e-9))
        columns = np.arange(first, first + 1 if tested else len(self.columns))
        return Regressor(name, columns, np.eye(len(columns))[0], len(seconds))

    def lengthening(self, seconds: Array, among: Array) -> Array:
        """What an untested duration's columns gain, per second by which all trials last longer."""
        ends = self.cells.onsets[among] + seconds[among].mean()
        gains = [
            event_responses(ends, np.zeros(len(ends)), self.scan.times, self.shape, term).sum(1)
            for term in self._duration_terms(tested=False)
        ]
        return np.transpose(gains)

    def endings(self, seconds: Array) -> Array:
        """[time, trial]: what each trial with a response time gains per second beyond the mean."""
        ends = self.cells.onsets + np.nanmean(seconds)
        gains = event_responses(ends, np.zeros(len(ends)), self.scan.times, self.shape)
        return gains * np.isfinite(seconds)

    def add_column(self, name: str, column: Array) -> Regressor:
        """A regressor of no interest, with no derivatives."""
        self._append(name, column)
        return Regressor(name, np.array([len(self.columns) - 1]), np.ones(1), 0)

    def add_derivatives(self, groups: dict[str, Array], higher: bool = False) -> None:
        """Temporal derivatives for each group of trials; the first unless cells have it exactly."""
        if self.is_fir or not groups:
            return
        first = _TERMS[1:2] * (len(self.terms) == 1 or self.shape in _FEAT_SHAPES)
        onsets, durations = self.cells.onsets, self.cells.durations
        for term in first + _HIGHER_TERMS * higher:
            slopes = event_responses(onsets, durations, self.scan.times, self.shape, term)
            for name, members in groups.items():
                self._append(f"{name}_trials_{term}", slopes @ members)

    def add_other_events(self, events: pd.DataFrame) -> None:
        """A regressor of no interest for each kind of event that is not a trial."""
        if events.empty:
            return
        onsets, durations = event_times(events, self.settings)
        kinds = np.array([str(kind) for kind in events["trial_type"]])
        within = within_scan(onsets, durations, self.scan)
        for kind in np.unique(kinds[within]):
            chosen = within & (kinds == kind)
            basis = self._basis(onsets[chosen], durations[chosen])
            self._add_terms(str(kind), basis, np.ones(chosen.sum()))

    def _duration_terms(self, tested: bool) -> tuple[Term, ...]:
        return _TERMS[: max(2, len(self.terms))] + (() if tested else _HIGHER_TERMS)

    def _basis(self, onsets: Array, durations: Array) -> dict[str, Array]:
        times, width = self.scan.times, self.scan.repetition_time
        if self.is_fir:
            count = int(np.ceil(self.settings.fir_length / width - 1e-9))
            delays = delay_tents if self.settings.fir_basis == "tents" else delay_bins
            bins = delays(onsets, times, width, count)
            return {f"delay_{index}": events for index, events in enumerate(bins)}
        basis: dict[str, Array] = {
            term: event_responses(onsets, durations, times, self.shape, term) for term in self.terms
        }
        if "derivative" in basis and self.shape in _FEAT_SHAPES:
            basis["derivative"] = np.gradient(basis["response"], axis=0)
        return basis

    def _add_terms(self, name: str, basis: dict[str, Array], amplitudes: Array) -> Array:
        first = len(self.columns)
        for term, events in basis.items():
            column = events @ amplitudes
            # As in SPM and FEAT, a derivative takes only what its own regressor leaves.
            for earlier in () if self.is_fir else self.columns[first:]:
                column -= earlier * (earlier @ column) / max(earlier @ earlier, 1e-300)
            self._append(_named(name, term), column)
        return np.arange(first, len(self.columns))

    def _fir_readout(self) -> Array:
        edges = np.arange(len(self.basis) + 1) * self.scan.repetition_time
        overlap = np.diff(np.clip(edges, *self.settings.fir_window))
        return overlap / overlap.sum()

    def _append(self, name: str, column: Array) -> None:
        self.names.append(name)
        self.columns.append(column)


def _named(name: str, term: str) -> str:
    return name if term == "response" else f"{name}_{term}"
