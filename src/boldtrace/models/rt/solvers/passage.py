"""From the density of a decision time to that of a response time, its CDF and its mean.

A model supplies a `Passage`. The non-decision time, fixed or uniform, is added here.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from ....pipeline.arrays import Array
from ...model import Columns, Parameter, Quantity, run_edges, take
from ..response_time_model import ResponseTimeModel
from ..responses import MISSED, censor_times
from . import quadrature

#: A process that has not answered in this many seconds is taken never to answer.
NEVER = 1e6
# A table pays for itself with this many trials. It loses digits on less mass, or a narrower window.
_FEWEST_TRIALS, _LEAST_MASS, _NARROWEST = 24, 1e-6, 2e-3
_CELLS_AT_ONCE = 2048


@dataclass(frozen=True)
class Passage:
    """The decision process in several cells, each with its own parameters. Times are seconds."""

    #: By cell: the density is about exp(-40) of its peak at `onset`, and spent by `horizon`.
    onset: Array
    horizon: Array
    #: From a cell [block], an outcome [block] and times [block, node] to the joint densities.
    density: Callable[[Array, Array, Array], Array]


def onset_time(distance: Array, speed: Array, exponent: float = 40) -> Array:
    """When a unit Wiener process closing at `speed` first has exp(-exponent) chance to arrive."""
    depth = 2 * exponent
    return (2 * distance / (depth**0.5 + np.sqrt(depth + 4 * speed * distance))) ** 2


@dataclass(frozen=True)
class _Rows:
    cell: Array
    outcome: Array
    #: The longest decision time that fits the response time, and the non-decision range.
    end: Array
    width: Array

    def __getitem__(self, rows: Array) -> "_Rows":
        return _Rows(self.cell[rows], self.outcome[rows], self.end[rows], self.width[rows])


class _Table:
    """A running integral of the density of each row's cell and outcome."""

    def __init__(self, passage: Passage, *served: _Rows) -> None:
        n_outcomes = self.n_outcomes = max(int(rows.outcome.max()) for rows in served) + 1
        group = np.concatenate([self._group(rows) for rows in served])
        end = np.concatenate([rows.end for rows in served])
        onset, horizon = passage.onset.repeat(n_outcomes), passage.horizon.repeat(n_outcomes)
        owner, times, *self.layout = quadrature.table_nodes(group, end, onset, horizon)
        density = passage.density(owner // n_outcomes, owner % n_outcomes, times)
        self.panels, self.level = quadrature.polynomials(density), np.zeros(len(onset))
        self.integrate()

    def integrate(self) -> None:
        self.slope, self.level = self.level, quadrature.integrate(self.panels, *self.layout)

    def __call__(self, rows: _Rows, times: Array) -> Array:
        first, offset = self.layout
        return quadrature.look_up(
            self.panels, first, offset, self.level, self.slope, self._group(rows), times
        )

    def over_window(self, rows: _Rows, end: Array) -> Array:
        return self(rows, end) - self(rows, end - rows.width)

    def _group(self, rows: _Rows) -> Array:
        return rows.cell * self.n_outcomes + rows.outcome


def _window_mean(passage: Passage, rows: _Rows, power: int = 0) -> Array:
    """The density, times the decision time to this power, averaged over each row's window."""
    owner, times, weights = quadrature.window_nodes(rows.end, rows.width, passage.onset[rows.cell])
    density = passage.density(rows.cell[owner], rows.outcome[owner], times)
    blocks = np.vecdot(density, weights * times if power else weights)
    return np.bincount(owner, blocks, len(rows.end)).astype(float, copy=False)


def _worth_a_table(passage: Passage, rows: _Rows) -> bool:
    return bool(rows.width.any()) and len(rows.cell) >= _FEWEST_TRIALS * len(passage.onset)


def _density(passage: Passage, rows: _Rows, table: _Table | None = None) -> Array:
    if not rows.width.any():
        times = np.maximum(rows.end, 1e-12)[:, None]
        return passage.density(rows.cell, rows.outcome, times)[:, 0] * (rows.end > 0)
    if not _worth_a_table(passage, rows):
        return _window_mean(passage, rows)
    mass = (table or _Table(passage, rows)).over_window(rows, rows.end)
    density = mass / np.maximum(rows.width, _NARROWEST)
    if len(unsure := np.flatnonzero((mass < _LEAST_MASS) | (rows.width < _NARROWEST))):
        density[unsure] = _window_mean(passage, rows[unsure])
    return density


def _cumulative(passage: Passage, rows: _Rows, table: _Table | None = None) -> Array:
    """This integrates the table again, so it must be the table's last use."""
    table = table or _Table(passage, rows)
    end = np.minimum(rows.end, 2 * passage.horizon[rows.cell] + rows.width)
    chance = table(rows, end - rows.width / 2)
    if (wide := rows.width > 1e-5).any():
        table.integrate()
        np.divide(table.over_window(rows, end), rows.width, out=chance, where=wide)
    return np.clip(chance, 0, 1)


def _density_or_survival(decisions: range, passage: Passage, rows: _Rows) -> Array:
    if not len(missed := np.flatnonzero(is_missed := rows.outcome == MISSED)):
        return _density(passage, rows)
    each = replace(rows[missed.repeat(len(decisions))], outcome=np.tile(decisions, len(missed)))
    # A miss stays among the answers, as one with no time to decide, to save copying the rest.
    rows = replace(rows, outcome=rows.outcome * ~is_missed, end=rows.end * ~is_missed)
    table = _Table(passage, rows, each) if _worth_a_table(passage, rows) else None
    found = _density(passage, rows, table)
    answered = _cumulative(passage, each, table).reshape(len(missed), -1).sum(axis=1)
    found[missed] = np.maximum(1 - answered, 0)
    return found


def _decision_time(passage: Passage, rows: _Rows) -> Array:
    mass, moment = _window_mean(passage, rows), _window_mean(passage, rows, 1)
    middle = np.maximum(rows.end - rows.width / 2, 0)
    return np.divide(moment, mass, out=middle, where=mass > 0)


def _mass_and_moment(passage: Passage, rows: _Rows) -> Array:
    """[row, 2]: the chance of a decision by `end`, and the integral of time times density."""
    table = _Table(passage, rows)
    end = np.minimum(rows.end, passage.horizon[rows.cell])
    mass = table(rows, end)
    table.integrate()
    return np.column_stack([mass, end * mass - table(rows, end)])


class PassageModel(ResponseTimeModel):
    """A response time that is a decision time plus an independent non-decision time."""

    @abstractmethod
    def process(self, values: Columns, data: Columns) -> Columns:
        """Every column on which the decision time depends. Rows equal in all share a cell."""

    @abstractmethod
    def passage(self, cells: Columns, longest: float) -> Passage:
        """The process for the distinct rows of `process`, up to `longest` seconds."""

    @abstractmethod
    def decide(self, process: Columns, random: np.random.Generator) -> Columns:
        """A simulated `outcome` and `decision_time`, and any quantity that the trial hides."""

    def density(self, values: Columns, data: Columns) -> Array:
        return self._evaluate(_density, values, data)

    def cumulative(self, values: Columns, data: Columns) -> Array:
        return self._evaluate(_cumulative, values, data)

    def simulate(self, values: Columns, data: Columns, random: np.random.Generator) -> Columns:
        """The outcome and its time, and under their own names the true trial-wise quantities."""
        decided = self.decide(self.process(values, data), random)
        time = decided["decision_time"] + values["non_decision"]
        jitter = values.get("non_decision_range", 0) * random.uniform(-0.5, 0.5, len(time))
        return {**decided, "response_time": time + jitter}

    def feasible(self, values: Columns) -> Columns:
        if "non_decision_range" not in values:
            return values
        widest = np.minimum(values["non_decision_range"], 2 * values["non_decision"])
        return {**values, "non_decision_range": widest}

    def quantities(self) -> tuple[Quantity, ...]:
        meaning = "seconds spent deciding, given the response and its time"
        return (
            Quantity("decision_time", meaning, ("non_decision",), is_duration=True),
            Quantity("expected_rt", "mean response time to this stimulus, in seconds"),
        )

    def trialwise(self, values: Columns, data: Columns) -> Columns:
        return {
            "decision_time": self.decision_time(values, data),
            "expected_rt": self.mean_response_time(values, data),
        }

    def decision_time(self, values: Columns, data: Columns) -> Array:
        """Its mean given the response; 0 for a response that is too fast to be a decision."""
        return self._evaluate(_decision_time, values, data)

    def mean_response_time(self, values: Columns, data: Columns) -> Array:
        """The mean over the responses, among those given by the deadline. Lapses are left out."""
        n_rows = len(values["non_decision"])
        limit = np.minimum(censor_times(data, self.coding, n_rows), NEVER)
        unjittered = {**values, "non_decision_range": np.zeros(n_rows)}
        parts = [
            self._evaluate(
                _mass_and_moment,
                unjittered,
                {**data, "outcome": np.full(n_rows, outcome), "response_time": limit},
                either_bound=True,
            )
            for outcome in self.decisions()
        ]
        mass, moment = np.sum(parts, axis=0).T
        mean = np.divide(moment, mass, out=np.full(n_rows, np.nan), where=mass > 0)
        return values["non_decision"] + mean

    def expected_draw(self, values: Columns, data: Columns, name: str, spread: Array) -> Array:
        """The mean, given the response, of a trial's own normal draw about `values[name]`.

        By Tweedie's formula this is the prior mean plus the variance times the score.
        """
        step = 1e-4
        below, above = (
            self.density({**values, name: values[name] + shift}, data) for shift in (-step, step)
        )
        total = above + below
        score = np.divide(above - below, step * total, out=np.zeros(len(total)), where=total > 0)
        return values[name] + spread**2 * score

    def decisions(self) -> range:
        """The outcomes of `choice_passage` that have a response time."""
        return range(2)

    def choice_passage(self, cells: Columns, longest: float) -> Passage:
        """`passage` with only the two responses as outcomes, for a model that has more."""
        return self.passage(cells, longest)

    def _from_one_table(self, values: Columns, data: Columns) -> Array:
        """`density_or_survival` in one pass, for a model whose `passage` gives both."""
        return self._evaluate(partial(_density_or_survival, self.decisions()), values, data)

    def _evaluate(
        self,
        function: Callable[[Passage, _Rows], Array],
        values: Columns,
        data: Columns,
        either_bound: bool = False,
    ) -> Array:
        process, outcome = self.process(values, data), data["outcome"].astype(np.int64, copy=False)
        width = values.get("non_decision_range", np.zeros(len(outcome)))
        end = np.minimum(data["response_time"], NEVER) - values["non_decision"] + width / 2
        edges, parts = run_edges(*process.values()), []
        build = self.choice_passage if either_bound else self.passage
        for first, after in pairwise([*range(0, len(edges) - 1, _CELLS_AT_ONCE), len(edges) - 1]):
            own = edges[first : after + 1]
            some = slice(own[0], own[-1])
            cell = np.arange(after - first).repeat(own[1:] - own[:-1])
            passage = build(take(process, own[:-1]), end[some].max())
            parts.append(function(passage, _Rows(cell, outcome[some], end[some], width[some])))
        return np.concatenate(parts) if parts else np.empty(0)


NON_DECISION = Parameter(
    "non_decision", 0, 10, 0.3, "mean time outside the decision (s)", scale=0.05, cheap=True
)
NON_DECISION_RANGE = Parameter(
    "non_decision_range", 0, 5, 0.1, "width of the uniform non-decision time (s)", scale=0.05,
    cheap=True, shared=True,
)  # fmt: skip
