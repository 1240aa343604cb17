"""The base of models of a choice and its time. It adds lapses and missed responses to each."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ...pipeline.arrays import Array
from ..model import Coded, Columns, Model, Parameter, run_edges, take
from ..settings import BehaviourSettings
from . import responses
from .responses import MISSED

#: A floor on the chance of being kept, below which a solver's error would pass for a good fit.
_LEAST_KEPT = 1e-3
_MOST_REDRAWS = 200


class ResponseTimeModel(Model):
    """Times are in seconds from the stimulus. Outcome 0 is the lower response and 1 the upper.

    A lapse is a guess at a time uniform from 0 to `lapse_window`. A missed response has the
    outcome `MISSED`, and the time at which it is censored. Where trials were trimmed by their
    time, all is conditional on being kept. Subclasses see none of this.
    """

    roles = ("response", "response_time")
    #: The model's own names for the lower and the upper response, if it has any.
    answers: ClassVar[tuple[str, str] | None] = None

    @abstractmethod
    def process_parameters(self) -> tuple[Parameter, ...]:
        """The parameters of the decision and non-decision time. `lapse` is added to them."""

    @abstractmethod
    def density(self, values: Columns, data: Columns) -> Array:
        """The joint density of each row's `outcome` and `response_time`."""

    @abstractmethod
    def cumulative(self, values: Columns, data: Columns) -> Array:
        """The chance of each row's `outcome` by its `response_time`, which may be infinite."""

    @abstractmethod
    def simulate(self, values: Columns, data: Columns, random: np.random.Generator) -> Columns:
        """`outcome` and `response_time`, with no deadline; the time is infinite for no answer."""

    def survival(self, values: Columns, data: Columns) -> Array:
        """The chance of no response by each row's `response_time`."""
        n_rows, n_outcomes = len(data["response_time"]), len(self.outcomes())
        rows = np.repeat(np.arange(n_rows), n_outcomes)
        each = take(data, rows) | {"outcome": np.tile(np.arange(n_outcomes), n_rows)}
        answered = self.cumulative(take(values, rows), each).reshape(n_rows, n_outcomes)
        return np.maximum(1 - answered.sum(axis=1), 0)

    def density_or_survival(self, values: Columns, data: Columns) -> Array:
        """The `density` of each answered row, and the `survival` of each missed one."""
        if not (missed := data["outcome"] == MISSED).any():
            return self.density(values, data)
        found = np.empty(len(missed))
        for rows, function in ((missed, self.survival), (~missed, self.density)):
            if len(rows := np.flatnonzero(rows)):
                found[rows] = function(take(values, rows), take(data, rows))
        return found

    def outcomes(self) -> tuple[str, ...]:
        """The label of each outcome."""
        return self.coding["lower"], self.coding["upper"]

    def lapse_shares(self) -> Array:
        """How guesses fall among the outcomes."""
        return np.full(len(self.outcomes()), 1 / len(self.outcomes()))

    def parameters(self) -> tuple[Parameter, ...]:
        rate, meaning = self.coding["lapse"], "share of trials that are guesses at a random time"
        lapse = Parameter("lapse", 0, 0.5, rate, meaning, formula=None, scale=0.02, cheap=True)
        return (*self.process_parameters(), lapse)

    @classmethod
    def reshape(cls, table: pd.DataFrame) -> pd.DataFrame:
        if "stimulus" in table or "trial_type" not in table:
            return table
        return table.assign(stimulus=table["trial_type"])

    def learn_coding(self, table: pd.DataFrame, settings: BehaviourSettings) -> dict[str, Any]:
        return responses.learn_coding(table, settings, self.answers)

    def code_design(self, table: pd.DataFrame) -> Coded:
        return responses.code_design(table, self.coding)

    def code_outcomes(self, table: pd.DataFrame) -> Coded:
        return responses.code_outcomes(table, self.coding)

    def decode_outcomes(self, outcomes: Columns) -> dict[str, Array]:
        return responses.decode_outcomes(outcomes, self.coding)

    def likelihood(self, values: Columns, data: Columns) -> Array:
        likelihood = self._with_lapses(values, data)
        if not self.coding.get("truncated"):
            return likelihood
        return likelihood / self._chance_kept(values, data)

    def chance_of_lapse(self, values: Columns, data: Columns) -> Array:
        """The chance that each trial was a guess, given its outcome and time."""
        guess = self._with_lapses({**values, "lapse": np.ones(len(values["lapse"]))}, data)
        return values["lapse"] * guess / self._with_lapses(values, data)

    def predicted_cumulative(self, values: Columns, data: Columns) -> Array:
        """`cumulative` with the lapses mixed in and any trim applied: what the data should show."""
        if not self.coding.get("truncated"):
            return self._cumulative_with_lapses(values, data)
        fastest, slowest = self._kept_times()
        times = np.clip(data["response_time"], fastest, slowest)
        below = self._cumulative_with_lapses(values, {**data, "response_time": times})
        if fastest:
            first = {**data, "response_time": np.full(len(times), fastest)}
            below = np.maximum(below - self._cumulative_with_lapses(values, first), 0)
        return below / self._chance_kept(values, data)

    def draw(self, values: Columns, data: Columns, random: np.random.Generator) -> Columns:
        drawn, (fastest, slowest) = self._draw_once(values, data, random), self._kept_times()
        time = drawn["response_time"]
        for _ in range(_MOST_REDRAWS if self.coding.get("truncated") else 0):
            if not (lost := (time < fastest) | (np.isfinite(slowest) & (time >= slowest))).any():
                break
            again = self._draw_once(take(values, lost), take(data, lost), random)
            for name, column in drawn.items():
                column[lost] = again[name]
        return drawn

    def _kept_times(self) -> tuple[float, float]:
        return self.coding.get("fastest") or 0.0, self.coding.get("slowest") or np.inf

    def _chance_kept(self, values: Columns, data: Columns) -> Array:
        design = [c for name, c in data.items() if name not in ("outcome", "response_time")]
        edges = run_edges(*values.values(), *design)
        values, data = take(values, edges[:-1]), take(data, edges[:-1])

        def later_than(time: float) -> Array | float:
            if time in (0, np.inf):
                return float(time == 0)
            process = self.survival(values, data | {"response_time": np.full(len(edges) - 1, time)})
            guess = np.maximum(1 - time / data["lapse_window"], 0)
            return process + values["lapse"] * (guess - process)

        early, late = map(later_than, self._kept_times())
        return np.repeat(np.maximum(early - late, _LEAST_KEPT), np.diff(edges))

    def _with_lapses(self, values: Columns, data: Columns) -> Array:
        outcome, window = data["outcome"], data["lapse_window"]
        missed = outcome == MISSED
        guess = self.lapse_shares()[outcome] * (data["response_time"] <= window) / window
        guess[missed] = np.maximum(1 - data["response_time"][missed] / window[missed], 0)
        process = self.density_or_survival(values, data)
        return process + values["lapse"] * (guess - process)

    def _cumulative_with_lapses(self, values: Columns, data: Columns) -> Array:
        elapsed = np.minimum(data["response_time"] / data["lapse_window"], 1)
        process = self.cumulative(values, data)
        guess = self.lapse_shares()[data["outcome"]] * elapsed
        return process + values["lapse"] * (guess - process)

    def _draw_once(self, values: Columns, data: Columns, random: np.random.Generator) -> Columns:
        process, shares = self.simulate(values, data, random), self.lapse_shares()
        window = data["lapse_window"]
        lapsed = random.random(len(window)) < values["lapse"]
        guess = random.choice(len(shares), len(window), p=shares)
        outcome = np.where(lapsed, guess, process["outcome"])
        time = np.where(lapsed, random.uniform(0, window), process["response_time"])
        deadline = responses.censor_times(data, self.coding, len(time))
        return {
            "outcome": np.where(time >= deadline, MISSED, outcome),
            "response_time": np.minimum(time, deadline),
        }
