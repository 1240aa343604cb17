"""The regressors that a subject's runs share, and each test as a weighted sum of them.

A run's design is built from that run alone. What it needs of the others, such as the value at which
a trend is centred, is a linear map from the subject's coefficients to the run's.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...arrays import Array
from ...errors import InputError
from ...notes import Note
from ..model import TaskModel
from ..settings import Trend
from .cells import Cells, varies, varies_within
from .estimability import independent_rows
from .factors import factor_rows
from .interactions import CellSlopes
from .regressors import Regressor
from .units import reference_duration, reference_peak

#: A regressor's identity across runs: its kind, and then its name or its cell's groups. That of an
#: interaction with response time is TIME, and then the other regressor's.
Key = tuple[str, ...]
CELL, SLOPE, DURATION, TIME = "cell", "slope", "duration", "time"
#: A slope at the outcome. Its column is scaled to the peak of an impulse.
AT_OUTCOME = "at outcome"
TIME_ON_TASK: Key = (TIME, "response_time")

_Sum = dict[Key, float]


@dataclass(frozen=True)
class Lengthening:
    """What a run gains per second by which its trials are slower.

    `common` is [time, column of response time], and `by_trial` is [time, trial].
    """

    common: Array
    by_trial: Array


@dataclass(frozen=True)
class RunTerms:
    """A run's part in the model of its subject. Arrays are over the trials of `cells`.

    `regressors` are those that runs share. For each trend over a column, `covariates` has the
    values, NaN outside its trials, and what they came to in the run's regressor. `seconds` are the
    response times. `lengthening` is None where response time is not shared.
    """

    model: TaskModel
    cells: Cells
    regressors: dict[Key, Regressor]
    covariates: dict[str, tuple[Array, Array]]
    seconds: Array
    lengthening: Lengthening | None

    @property
    def columns(self) -> Array:
        """The design's columns that are shared, in the order of `regressors`."""
        return np.array([i for one in self.regressors.values() for i in one.columns], int)


class _OmittedError(Exception):
    """Why these runs cannot give a test."""


class SharedTerms:
    """One subject's coefficients, their tests, and how each run's coefficients follow from them.

    `places` gives each regressor's coefficients, and `names` and `trial_counts` describe each.
    `maps` has a matrix [run's shared column, coefficient] for each run. `tests` holds weights
    [row, coefficient] that give peak percent signal change, and `omitted` says why the trials give
    no weights for the others. `duration` is the seconds of the trial whose peak is meant.
    """

    def __init__(self, runs: Sequence[RunTerms]) -> None:
        self.runs, self.model = runs, runs[0].model
        self.seconds = np.concatenate([run.seconds for run in runs])
        self.durations = np.concatenate([run.cells.durations for run in runs])
        self._run = np.repeat(np.arange(len(runs)), [len(run.seconds) for run in runs])
        numbers: dict[Key, int] = {}
        own = [[numbers.setdefault((CELL, *k), len(numbers)) for k in r.cells.keys] for r in runs]
        self._cells = list(numbers)
        self._cell = np.concatenate(
            [np.take(known, run.cells.index) for known, run in zip(own, runs, strict=True)]
        )
        self._conditions = self._joined([run.cells.conditions for run in runs])
        for name, cell in self.model.level_cells.items():
            self._conditions.setdefault(name, np.all([self._levels(k)[v] for k, v in cell], axis=0))
        self._regressors = {key: one for run in runs for key, one in run.regressors.items()}
        if any(
            len(one.columns) != len(self._regressors[key].columns)
            for run in runs
            for key, one in run.regressors.items()
        ):
            raise InputError(
                "With glm.hrf = 'fir', runs with different repetition times have different bins.",
                "Choose a response shape, or analyse such runs apart.",
            )
        centred = {name: self._centred(name) for name in runs[0].covariates}
        # A covariate with one value in each cell is read from the cells, and has no coefficient.
        self._covariates = {
            name: values for name, values in centred.items() if varies_within(values, self._cell)
        }
        for name, values in self._covariates.items():
            like = self._regressors[self._cells[0]]
            count = int(np.isfinite(values).sum())
            self._regressors[SLOPE, name] = Regressor(name, like.columns, like.readout, count)
        self._slopes = CellSlopes([(run.cells, _shared_seconds(run)) for run in runs], own)
        self._slope_keys = [(TIME, *self._cells[cell]) for cell in self._slopes.contrasted]
        self._regressors = {
            k: v
            for k, v in self._regressors.items()
            if k[:2] != (TIME, CELL) or k in self._slope_keys
        }
        for key in self._slope_keys:
            self._regressors.setdefault(key, Regressor("response_time", np.zeros(1), np.ones(1), 0))
        self.places, self.names, self.trial_counts = self._lay_out()
        self.maps = [self._map(index) for index in range(len(runs))]
        if (duration := self.model.settings.reference_duration) is None:
            kinds = np.array(["".join(key[1:2]) for key in self._cells])[self._cell]
            duration = reference_duration(kinds, self.durations, self.seconds)
        self.duration = duration
        self.tests: dict[str, Array] = {}
        self.omitted: dict[str, str] = {}
        for name in self.model.test_names:
            try:
                self.tests[name] = self._weights(self._rows(name), self.model.is_f(name))
            except _OmittedError as reason:
                self.omitted[name] = str(reason)

    def run_count(self, name: str) -> int:
        """How many runs have a regressor that the test weighs."""
        used = abs(self.tests[name]).sum(axis=0)
        return sum(bool((abs(matrix) @ used).any()) for matrix in self.maps)

    def interaction_gains(self, index: int) -> Array:
        """[trial, coefficient]: a run's trials' gain per second, beyond that which all share."""
        among = self._run == index
        gains = np.zeros((among.sum(), len(self.names)))
        gains[:, self._slope_places] = self._slopes.beyond_common(self._cell[among])
        for name, values in self._covariates.items():
            if (key := (TIME, SLOPE, name)) in self.places:
                gains[:, self.places[key]] = np.nan_to_num(values[among, None])
        return gains

    @property
    def _slope_places(self) -> Array:
        return np.array([self.places[key][0] for key in self._slope_keys], int)

    def notes(self) -> list[Note]:
        """The trends for which, against their settings, no contrast is adjusted."""
        return [
            Note.notice(
                "trend_is_conditions",
                f"'{name}' has one value in each condition, so no contrast is adjusted for it.",
                test=name,
            )
            for name in self.runs[0].covariates
            if name in self.tests and name not in self._covariates
            if self.model.trends[name].centre != "condition"
        ]

    def _joined(self, groups: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
        """Each run's groups of trials, over the trials of all runs."""
        absent = [np.zeros(len(run.seconds), bool) for run in self.runs]
        return {
            name: np.concatenate([g.get(name, no) for g, no in zip(groups, absent, strict=True)])
            for name in dict.fromkeys(name for own in groups for name in own)
        }

    def _values(self, name: str) -> Array:
        return np.concatenate([run.covariates[name][0] for run in self.runs])

    def _centred(self, name: str, centre: str | None = None) -> Array:
        within = {"participant": 0 * self._run, "run": self._run, "condition": self._cell}
        values = pd.Series(self._values(name))
        groups = within[centre or self.model.trends[name].centre]
        return (values - values.groupby(groups).transform("mean")).to_numpy()

    def _lay_out(self) -> tuple[dict[Key, Array], list[str], Array]:
        places, names, counts = {}, [], []
        for key, regressor in self._regressors.items():
            width = len(regressor.columns)
            places[key] = len(names) + np.arange(width)
            names += [regressor.name] * width
            own = sum(run.regressors[key].trials for run in self.runs if key in run.regressors)
            counts += [own or regressor.trials] * width
        return places, names, np.array(counts, float)

    def _map(self, index: int) -> Array:
        run, identity = self.runs[index], np.eye(len(self.names))
        blocks = {key: identity[self.places.get(key, [])] for key in run.regressors}
        if run.lengthening:
            common, by_cell = self._slopes.of_run(index)
            slopes = identity[self._slope_places]
            blocks[TIME_ON_TASK][0] += common @ slopes
            for cell, weights in by_cell.items():
                blocks[TIME, CELL, *run.cells.keys[cell]] = weights[None] @ slopes
        for name, values in self._covariates.items():
            # What the run's own centring leaves out is constant over a cell, and so is part of it.
            rest = np.nan_to_num(values[self._run == index]) - run.covariates[name][1]
            offsets = np.bincount(run.cells.index, rest) / np.bincount(run.cells.index)
            offsets[abs(offsets) < 1e-9 * np.nanmax(abs(values))] = 0
            for key, offset in zip(run.cells.keys, offsets, strict=True):
                blocks[CELL, *key] += offset * identity[self.places[SLOPE, name]]
        return np.vstack([identity[:0], *blocks.values()])

    def _rows(self, name: str) -> list[_Sum]:
        model = self.model
        if name in model.contrasts:
            rows = [
                _added([(weight, self._operand(part)) for part, weight in row.items()])
                for row in model.contrast_rows(name)
            ]
        elif name in model.factor_effects:
            rows = self._factor_rows(model.factor_effects[name])
        else:
            rows = [self._slope(name)]
        if not all(rows):
            raise _OmittedError("its conditions are the same trials")
        return rows

    def _operand(self, name: str) -> _Sum:
        if name in self.model.slope_names and name not in self._conditions:
            return self._slope(name)
        return self._mean(name, self._conditions.get(name))

    def _mean(self, name: str, trials: Array | None) -> _Sum:
        """The mean of these trials: each cell is weighed by its share of them."""
        if trials is None or not trials.any():
            raise _OmittedError(f"there is no trial of '{name}'")
        return self._over_cells(trials / trials.sum())

    def _over_cells(self, weights: Array) -> _Sum:
        totals = np.bincount(self._cell, weights)
        used = np.flatnonzero(abs(totals) > 1e-9 * abs(weights).max())
        return {self._cells[cell]: totals[cell] for cell in used}

    def _slope(self, name: str) -> _Sum:
        for key in ((SLOPE, name), (DURATION, name), (AT_OUTCOME, name)):
            if key in self.places:
                return {key: 1.0}
        if (trend := self.model.trends.get(name)) is None:
            raise _OmittedError(f"'{name}' does not vary over trials")
        if trend.column is None or trend.levels:
            return self._steps(name, trend)
        values = self._values(name)
        centred = np.nan_to_num(self._centred(name, "participant"))
        by_run = trend.centre == "run" and len(self.runs) > 1
        centred = np.nan_to_num(self._centred(name)) if by_run else centred
        if not varies(values[np.isfinite(values)]) or not self._over_cells(centred):
            raise _OmittedError(f"'{trend.column}' does not vary over its trials")
        return self._over_cells(centred / (centred @ centred))

    def _steps(self, name: str, trend: Trend) -> _Sum:
        groups = self._levels(name) if trend.levels else self._conditions
        levels = list(groups) if trend.levels else trend.conditions
        steps = np.arange(len(levels)) - (len(levels) - 1) / 2
        weights = zip(levels, steps / (steps @ steps), strict=True)
        return _added([(w, self._mean(level, groups.get(level))) for level, w in weights if w])

    def _levels(self, name: str) -> dict[str, Array]:
        return self._joined([run.cells.levels[name] for run in self.runs])

    def _factor_rows(self, tested: Sequence[str]) -> list[_Sum]:
        trials = {name: self._levels(name) for name in self.model.factors}

        def mean(cell: Sequence[str]) -> _Sum:
            pairs = list(zip(trials, cell, strict=True))
            among = np.all([trials[name][level] for name, level in pairs], axis=0)
            return self._mean("&".join(f"{name}={level}" for name, level in pairs), among)

        rows = factor_rows({name: list(own) for name, own in trials.items()}, tested)
        return [_added([(weight, mean(cell)) for cell, weight in row.items()]) for row in rows]

    def _weights(self, rows: list[_Sum], is_f: bool) -> Array:
        hrf, blocks = self.model.settings.hrf, []
        for row in rows:
            bins = max(len(self.places[key]) for key in row)
            block = np.zeros((bins if is_f else 1, len(self.names)))
            for key, weight in row.items():
                place = self.places[key]
                peak = reference_peak(
                    0.0 if key[0] in (DURATION, AT_OUTCOME) else self.duration, hrf
                )
                scale = weight if hrf == "fir" and key[0] != DURATION else weight * peak
                if is_f:
                    block[np.arange(len(place)), place] += scale
                else:
                    block[0, place] += scale * self._regressors[key].readout
            blocks.append(block)
        return independent_rows(np.vstack(blocks))


def _shared_seconds(run: RunTerms) -> Array:
    return run.seconds if run.lengthening else np.full(len(run.seconds), np.nan)


def _added(parts: Sequence[tuple[float, _Sum]]) -> _Sum:
    total: _Sum = {}
    for factor, part in parts:
        for key, weight in part.items():
            total[key] = total.get(key, 0) + factor * weight
    largest = max(abs(factor * weight) for factor, part in parts for weight in part.values())
    return {key: weight for key, weight in total.items() if abs(weight) > 1e-9 * largest}
