"""The one design builder: trials, confounds and a model become a matrix and its tests."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ...arrays import Array
from ...bids.events.answers import Answers
from ...bids.trials import Trials
from ...errors import AnalysisError, InputError
from ...notes import Note
from ...tabular.values import find_column
from ..contrasts import contrast_labels
from ..model import Scan, TaskModel
from ..settings import Trend
from .cells import Cells, sort_into_cells, trial_values, varies, varies_within
from .estimability import DEPENDENT, ColumnSpace, column_space
from .interactions import cell_interactions, covariate_interaction
from .nuisance import nuisance_columns
from .outcomes import OUTCOME, find_outcomes
from .regressors import Regressor, TaskColumns
from .shared import (
    AT_OUTCOME,
    CELL,
    DURATION,
    SLOPE,
    TIME,
    TIME_ON_TASK,
    Key,
    Lengthening,
    RunTerms,
    SharedTerms,
)

MIN_DOF = 10
MAX_COLUMNS = 3000


@dataclass(frozen=True)
class Design:
    """A run's design matrix, with its tests.

    `matrix` is [time, column]: `n_task` task columns, confounds, and `n_drift` drifts.

    `tests` holds weights [row, column] that give peak percent signal change; `f_tests` names those
    that are F tests. `omitted` says why this run alone cannot give the others. `adjusted` says
    whether response time is modelled. `terms` is the run's part in the model of its subject, and
    `responses` [time, trial] has each trial's own response.
    """

    matrix: Array
    columns: tuple[str, ...]
    n_task: int
    n_drift: int
    tests: dict[str, Array]
    f_tests: frozenset[str]
    omitted: dict[str, str]
    notes: tuple[Note, ...]
    adjusted: bool
    scan: Scan
    censored: Array
    span: ColumnSpace
    terms: RunTerms
    responses: Array

    @property
    def dof(self) -> int:
        return len(self.matrix) - self.span.basis.shape[1]

    @cached_property
    def shared_basis(self) -> Array:
        """[time, direction], orthonormal: what the shared columns add to the run's own."""
        return self.span.basis @ column_space(self._shared_part).basis

    @cached_property
    def shared_loadings(self) -> Array:
        """The shared columns along `shared_basis`, [direction, column]."""
        return self.shared_basis.T @ self.span.basis @ self._shared_part

    @cached_property
    def _shared_part(self) -> Array:
        columns, shared = self.span.basis.T @ self.matrix, self.terms.columns
        own = column_space(np.delete(columns, shared, axis=1)).basis
        part = columns[:, shared] - own @ (own.T @ columns[:, shared])
        return part * (np.linalg.norm(part, axis=0) > DEPENDENT * self.span.norms[shared])

    def table(self) -> pd.DataFrame:
        """The matrix as a table, with a row for each volume and the columns' names."""
        return pd.DataFrame(self.matrix, columns=pd.Index(self.columns))


def build_design(
    trials: Trials, scan: Scan, model: TaskModel, confounds: pd.DataFrame | None = None
) -> Design:
    """The design of one run. A test that the run alone cannot give is omitted, with the reason."""
    contrast_labels(model.test_names)
    builder = _Builder(trials, scan, model)
    nuisance = nuisance_columns(scan, model.settings, confounds)
    task = builder.task
    columns = _distinct([*task.names, *nuisance.columns])
    matrix = np.array([*task.columns, *nuisance.columns.values()]).T
    span = column_space(matrix)
    if (dof := scan.n_volumes - span.basis.shape[1]) < MIN_DOF:
        raise AnalysisError(
            f"The run is too short for its model: {len(columns)} regressors, "
            f"{nuisance.censored.sum()} of them for censored volumes, leave {dof} degrees of "
            f"freedom in {scan.n_volumes} volumes; {MIN_DOF} are needed.",
            "Use fewer conditions or confounds, censor less, or leave the run out.",
        )
    terms = builder.terms
    alone = SharedTerms([terms])
    tests, omitted = {}, alone.omitted
    for name, shared in alone.tests.items():
        weights = np.zeros((len(shared), len(columns)))
        weights[:, terms.columns] = shared
        if reason := span.why_not(weights, columns):
            omitted[name] = reason
        else:
            tests[name] = weights
    notes = [*builder.cells.notes, *builder.notes, *nuisance.notes]
    return Design(
        matrix=matrix,
        columns=columns,
        n_task=len(task.columns),
        n_drift=nuisance.n_drift,
        tests=tests,
        f_tests=frozenset(filter(model.is_f, model.test_names)),
        omitted=omitted,
        notes=tuple(notes),
        adjusted=builder.adjusted,
        scan=scan,
        censored=nuisance.censored,
        span=span,
        terms=terms,
        responses=task.responses(),
    )


def response_times(trials: Trials) -> Array:
    """Each trial's response time in seconds; NaN where it has none, or none before the deadline."""
    return trials.answers().seconds


def missed_trials(cells: Cells, answers: Answers) -> Array:
    """The misses that the adjustment models apart. A cell of misses alone is apart already."""
    timed = ~np.isnan(answers.seconds[cells.rows])
    return answers.missed[cells.rows] & (cells.means(timed, np.ones_like(timed)) > 0)


class _Builder:
    """Adds the model's regressors, and keeps those that the subject's runs share."""

    def __init__(self, trials: Trials, scan: Scan, model: TaskModel) -> None:
        self.table, self.answers = trials.table, trials.answers(model.correct)
        self.cells = cells = sort_into_cells(trials, scan, model, self.answers)
        self.shared: dict[Key, Regressor] = {}
        self.covariates: dict[str, tuple[Array, Array]] = {}
        self.lengthening: Lengthening | None = None
        self.notes: list[Note] = []
        seconds = self.answers.seconds[cells.rows]
        timed = ~np.isnan(seconds)
        has_times = bool(timed.sum() > 2 and np.ptp(seconds[timed]) > 1e-6)
        self.task = TaskColumns(cells, scan, model.settings)
        if len(cells.names) * len(self.task.basis) > MAX_COLUMNS:
            raise InputError(
                f"The run's {len(cells.names):,} kinds of trial need over {MAX_COLUMNS:,} columns.",
                "Check that trial_type holds conditions and not items.",
            )
        for key, name, member in zip(cells.keys, cells.names, cells.membership.T, strict=True):
            regressor = self.task.add(name, member)
            if model.tests_conditions:
                self.shared[CELL, *key] = regressor
        for name, trend in model.trends.items():
            if trend.is_covariate:
                self.covariate(name, trend)
        for name in (*model.modulators, *model.durations):
            if name not in trials.at_outcome:
                self.modulator(name, is_duration=name in model.durations)
        others = self.outcomes(trials, model) if trials.at_outcome else trials.others
        self.adjusted = has_times and model.settings.adjust_response_time
        if self.adjusted:
            self.time_on_task(seconds, model)
        self.late_responses(model, timed)
        self.task.add_other_events(others)
        self.terms = RunTerms(model, cells, self.shared, self.covariates, seconds, self.lengthening)

    def covariate(self, name: str, trend: Trend) -> None:
        cells, members = self.cells, self.cells.members(trend.conditions)
        values = np.where(members, trial_values(self.table, str(trend.column))[cells.rows], np.nan)
        known, centred = ~np.isnan(values), np.zeros(len(values))
        if varies_within(values, cells.index):
            by_cell = trend.centre == "condition"
            centre = cells.means(values, known) if by_cell else values[known].mean()
            centred = np.where(known, values - centre, 0)
            self.shared[SLOPE, name] = self.task.add(name, centred)
        self.covariates[name] = values, centred
        self.set_apart(name, members & ~known, centred=True)

    def modulator(self, name: str, is_duration: bool) -> None:
        values = trial_values(self.table, name)[self.cells.rows]
        known = ~np.isnan(values)
        if not varies(values[known]):
            return
        if is_duration:
            self.shared[DURATION, name] = self.task.add_duration(name, values, known, tested=True)
        else:
            centred = np.where(known, values - values[known].mean(), 0)
            self.shared[SLOPE, name] = self.task.add(name, centred)
        self.set_apart(name, ~known, centred=False)

    def outcomes(self, trials: Trials, model: TaskModel) -> pd.DataFrame:
        """Each cell's outcomes, and the regressors at them. Returns the other events."""
        cells, task, found = self.cells, self.task, find_outcomes(trials, model.settings)
        shown = task.place_outcomes(found.onsets[cells.rows], found.durations[cells.rows])
        for name, member in zip(cells.names, cells.membership.T, strict=True):
            if member[shown].any():
                task.add_at_outcome(f"{name}_{OUTCOME}", member, any_shape=True)
        tested = [name for name in model.modulators if name in trials.at_outcome]
        paid, reward = find_column(self.table.columns, OUTCOME), None
        for name in dict.fromkeys([*filter(None, [paid]), *tested]):
            values = trial_values(self.table, f"`{name}`")[cells.rows]
            if not varies(values[known := shown & ~np.isnan(values)]):
                continue
            centred = np.where(known, values - values[known].mean(), 0)
            if name == paid:
                reward = centred
            elif reward is not None:
                # This changes no effect but the outcome's, which is then the whole response to it.
                centred -= reward * (reward @ centred) / (reward @ reward)
            regressor = task.add_at_outcome(name, centred, any_shape=name == paid)
            if name in tested:
                self.shared[AT_OUTCOME, name] = regressor
            if (lacking := shown & ~known).any():
                task.add_at_outcome(f"{name}_missing", lacking.astype(float), any_shape=False)
        return found.others

    def set_apart(self, name: str, unknown: Array, centred: bool) -> None:
        """Let trials without a value differ from their cell, so that they bias no slope.

        If `centred`, they still count towards their cell's mean.
        """
        excess = unknown - self.cells.means(unknown, np.ones_like(unknown))
        if excess.any():
            self.task.add(f"{name}_missing", excess if centred else unknown.astype(float))
            self.notes.append(
                Note.info(
                    "values_missing",
                    f"'{name}' has no value on {unknown.sum()} trials, modelled apart.",
                    regressor=name,
                    count=unknown.sum(),
                )
            )

    def late_responses(self, model: TaskModel, timed: Array) -> None:
        """Derivatives that keep an early or late response out of the columns of a duration.

        Conditions differ in duration, so those columns would take up one condition's late response,
        and a modulator that varies with the duration would make up the difference.
        """
        cells, higher = self.cells, bool(model.durations) or model.derivatives_by_condition
        members = zip(cells.names, cells.membership.T, strict=True)
        groups = {name: own for name, own in members if own.sum() > 1}
        if groups and (higher or (self.adjusted and model.modulators)):
            self.task.add_derivatives(groups, higher)
        elif self.adjusted:
            self.task.add_derivatives({"all": cells.means(timed, np.ones_like(timed)) > 0})

    def time_on_task(self, seconds: Array, model: TaskModel) -> None:
        cells, timed = self.cells, ~np.isnan(seconds)
        if model.response_time_by_condition:
            for index, name in enumerate(cells.names):
                if varies(seconds[among := timed & (cells.index == index)]):
                    self.task.add_duration(f"response_time_{name}", seconds, among, tested=False)
        else:
            regressor = self.task.add_duration("response_time", seconds, timed, tested=False)
            if model.tests_conditions:
                self.shared[TIME_ON_TASK] = regressor
                self.interactions(seconds)
        missed = missed_trials(cells, self.answers)
        if missed.any():
            self.task.add("no_response", missed.astype(float))
            self.notes.append(
                Note.info(
                    "misses_apart",
                    f"Modelled {missed.sum()} trials with no response apart.",
                    count=missed.sum(),
                )
            )
        if unanswered := int((~timed & ~missed & cells.counted).sum()):
            self.notes.append(
                Note.info(
                    "untimed_trials",
                    f"{unanswered} other trials without a response time are modelled at the mean "
                    "response time.",
                    count=unanswered,
                )
            )

    def interactions(self, seconds: Array) -> None:
        cells, task = self.cells, self.task
        endings = task.endings(seconds)
        self.lengthening = Lengthening(task.lengthening(seconds, ~np.isnan(seconds)), endings)
        products = {
            (CELL, *cells.keys[cell]): amplitudes
            for cell, amplitudes in cell_interactions(cells, seconds).items()
        }
        for name, (values, _) in self.covariates.items():
            amplitudes = covariate_interaction(cells, seconds, values)
            if amplitudes is not None and (SLOPE, name) in self.shared:
                products[SLOPE, name] = amplitudes
        for key, amplitudes in products.items():
            name = f"response_time_by_{self.shared[key].name}"
            self.shared[TIME, *key] = task.add_column(name, endings @ amplitudes)


def _distinct(names: list[str]) -> tuple[str, ...]:
    """A condition may have the name of a confound; later namesakes get a number."""
    seen = Counter[str]()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return tuple(distinct)
