"""Removing what drives several regions at once: drift, confounds and the task.

Everything goes in one regression. Nothing is low-pass filtered or prewhitened, as both distort
the shapes from which directions are read.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ..pipeline.arrays import Array
from ..pipeline.bids.trials import Trials
from ..pipeline.errors import AnalysisError, InputError
from ..pipeline.glm.design.cells import Cells, sort_into_cells
from ..pipeline.glm.design.estimability import column_space
from ..pipeline.glm.design.hrf import delay_bins, event_responses
from ..pipeline.glm.design.matrix import MIN_DOF, build_design, response_times
from ..pipeline.glm.design.nuisance import nuisance_columns
from ..pipeline.glm.model import Scan, TaskModel
from ..pipeline.glm.settings import GlmSettings
from ..pipeline.notes import Note
from .connectivity.settings import ConnectivitySettings
from .connectivity.spikes import flatten_spikes
from .scrubbing import find_scrubbed
from .task_courses import course_columns

ALL_TRIALS = "task"
_RESPONSE_SECONDS = 20.0
_SHAPE = "spm + derivative + dispersion"
_MOST_FOR_TASK = 1 / 3  # of the volumes; beyond it responses take that shape alone
# The first of these that a run has is removed by default. On real noise, only the global signal
# left uncoupled regions uncorrelated (benchmarks/region_cleaning.py).
_PHYSIOLOGY = (("global_signal",), ("white_matter", "csf"))
_DEFAULTS, _GLM = ConnectivitySettings(), GlmSettings()


@dataclass(frozen=True)
class RunSeries:
    """One run's uncleaned series: a column for each region, all NaN where it is empty.

    A volume that is NaN in every region, or was scrubbed in another usual way, is censored.
    Volume n is at `start_time + n * repetition_time` seconds. `confounds` is the run's whole table.
    `modulators` has a model's trial-wise quantities, in the rows of `trials.table`.
    """

    name: str
    table: pd.DataFrame
    repetition_time: float | None = None
    start_time: float = 0.0
    trials: Trials | None = None
    confounds: pd.DataFrame | None = None
    modulators: pd.DataFrame | None = None

    @property
    def scan(self) -> Scan:
        if self.repetition_time is None:
            raise InputError("Events need the repetition time.", "Give it with --tr.", self.name)
        return Scan(len(self.table), self.repetition_time, self.start_time)


@dataclass(frozen=True)
class CleanedRun:
    """Residuals on a unit scale, and their degrees of freedom.

    `scale` has each region's unit, in that of the uncleaned series.
    `scrubbed` counts the volumes that came with each kind of mark, and were censored for it.
    """

    table: pd.DataFrame
    scale: Array
    dof: int
    notes: tuple[Note, ...]
    scrubbed: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Cleaning:
    """What is regressed out of a run, as `columns` [time, column], and the volumes `kept`."""

    columns: Array
    kept: Array
    notes: tuple[Note, ...]


def with_inputs(run: RunSeries, settings: ConnectivitySettings) -> RunSeries:
    """The run with a column for each exogenous condition, or `task`, that it does not have yet."""
    wanted = [name for name in settings.exogenous if name not in run.table]
    if run.trials is None or not wanted:
        return run
    if settings.condition is not None:
        raise InputError(
            f"The input '{wanted[0]}' is the same on every trial of '{settings.condition}'.",
            "Set either connectivity.condition or connectivity.exogenous.",
        )
    cells = sort_into_cells(run.trials, run.scan, TaskModel())
    responses = event_responses(cells.onsets, cells.durations, run.scan.times)
    members = {ALL_TRIALS: np.ones(len(cells.onsets))} | cells.conditions
    inputs = {name: responses @ members[name] for name in wanted if name in members}
    return replace(run, table=run.table.assign(**inputs))


def clean_run(
    run: RunSeries, settings: ConnectivitySettings = _DEFAULTS, glm: GlmSettings = _GLM
) -> CleanedRun:
    """The run's series without its censored volumes. The task stays where it is a named input."""
    counts = _scrubbed(run, settings)[1]
    residuals, kept, dof, notes = _clean_volumes(run, settings, glm)
    scale = residuals[kept].std(axis=0)
    table = pd.DataFrame(residuals[kept] / scale, columns=run.table.columns)
    return CleanedRun(table, scale, dof, tuple(notes), counts)


def clean_trials(
    run: RunSeries,
    condition: str,
    settings: ConnectivitySettings = _DEFAULTS,
    glm: GlmSettings = _GLM,
) -> CleanedRun:
    """The single-trial responses of one condition, less what response time and the model explain.

    They are in units of the run's SD over all trials, so that conditions share one scale.
    """
    # Cleaning first keeps the mean responses to a trial's neighbours out of its estimate.
    counts = _scrubbed(run, settings)[1]
    values, _, _, notes = _clean_volumes(run, settings, glm)
    values = flatten_spikes(values.T).T
    scaled, scale, dof = condition_responses(values, run, condition, settings, glm)
    notes.append(
        Note.info(
            "single_trial_series",
            f"The series are single-trial responses to '{condition}', after spikes were removed.",
            condition=condition,
        )
    )
    table = pd.DataFrame(scaled, columns=run.table.columns)
    return CleanedRun(table, scale, dof, tuple(notes), counts)


def condition_responses(
    values: Array, run: RunSeries, condition: str, settings: ConnectivitySettings, glm: GlmSettings
) -> tuple[Array, Array, int]:
    """What `clean_trials` gives, [trial, feature], of any cleaned `values` [time, feature].

    The other results are each feature's unit, and the degrees of freedom.
    """
    from ..pipeline.glm.single_trials import single_trial_responses

    trials, scrubbed = run.trials, _scrubbed(run, settings)[0]
    if trials is None or condition not in trials.conditions:
        raise AnalysisError(f"It has no trial of '{condition}'.")
    glm, confounds = _nuisance_settings(run, settings, glm), run.confounds
    if scrubbed.any():  # a confound for each censors it
        volumes = np.arange(len(scrubbed))
        spikes = pd.DataFrame({f"scrubbed_{n}": 1.0 * (volumes == n) for n in volumes[scrubbed]})
        named = (*(() if confounds is None else glm.confounds), *spikes.columns)
        glm = glm.model_copy(update={"confounds": named})
        spikes.attrs = {} if confounds is None else confounds.attrs
        confounds = spikes if confounds is None else pd.concat([confounds, spikes], axis=1)
    responses = single_trial_responses(values, trials, run.scan, TaskModel(glm), confounds, False)
    estimated = np.isfinite(responses).any(axis=1)
    rows = trials.conditions[condition].to_numpy(bool) & estimated
    if not rows.any():
        raise AnalysisError(f"No trial of '{condition}' can be estimated in it.")
    columns = [np.ones(len(rows)), *(_trial_columns(run, trials) if settings.remove_task else ())]
    residuals, dof = _residuals(responses[rows].astype(float), np.transpose(columns)[rows], 1)
    scale = responses[estimated].std(axis=0)
    return residuals / scale, scale, dof


def _scrubbed(run: RunSeries, settings: ConnectivitySettings) -> tuple[Array, dict[str, int]]:
    """Whether each volume came scrubbed, and how many by each kind of mark."""
    regions = run.table.drop(columns=list(settings.exogenous), errors="ignore")
    marks = find_scrubbed(regions.to_numpy(float))
    scrubbed = np.any([*marks.values(), np.zeros(len(regions), bool)], axis=0)
    return scrubbed, {reason: int(rows.sum()) for reason, rows in marks.items()}


def plan_cleaning(run: RunSeries, settings: ConnectivitySettings, glm: GlmSettings) -> Cleaning:
    """The drifts, confounds and task of a run, which serve its regions and its voxels alike."""
    glm = _nuisance_settings(run, settings, glm)
    scan = run.scan if run.repetition_time else Scan(len(run.table), 1)
    if not run.repetition_time:
        glm = glm.model_copy(update={"high_pass": 0})
    nuisance = nuisance_columns(scan, glm, run.confounds)
    columns, notes = list(nuisance.columns.values()), list(nuisance.notes)
    if run.confounds is not None and glm.confounds:
        notes.append(
            Note.info(
                "removed_confounds",
                f"Regressed out confounds ({', '.join(glm.confounds)}).",
                confounds=glm.confounds,
            )
        )
    if glm.high_pass:
        notes.append(
            Note.info(
                "removed_drifts",
                f"Regressed out drifts slower than {glm.high_pass:g} s.",
                seconds=glm.high_pass,
            )
        )
    elif settings.high_pass:
        columns.append(np.linspace(-1, 1, scan.n_volumes))
        notes.append(
            Note.info(
                "removed_linear_drift",
                "Regressed out a linear drift (the repetition time is unknown).",
            )
        )
    if run.trials is not None and not len(run.trials.table):
        notes.append(Note.info("no_events", "There were no events, so no task was removed."))
    elif run.trials is None or not settings.remove_task:
        notes.append(
            Note.notice(
                "task_not_removed",
                "No task was removed: regions that respond to the same events may seem joined.",
            )
        )
    else:
        columns += _task_columns(run, run.trials, settings, glm, notes)
    kept = ~nuisance.censored & ~_scrubbed(run, settings)[0]
    return Cleaning(np.transpose(columns), kept, tuple(notes))


def _clean_volumes(
    run: RunSeries, settings: ConnectivitySettings, glm: GlmSettings
) -> tuple[Array, Array, int, list[Note]]:
    """Residuals (zero where censored), the volumes kept, degrees of freedom, and notes."""
    cleaning = plan_cleaning(run, settings, glm)
    kept = cleaning.kept
    values = run.table.to_numpy(float)[kept]
    residuals = np.zeros(run.table.shape)
    residuals[kept], dof = _residuals(values, cleaning.columns[kept], MIN_DOF)
    for name in run.table.columns[residuals.std(axis=0) <= 1e-6 * values.std(axis=0)]:
        raise InputError(
            f"Nothing is left of '{name}' once drift, confounds and the task are removed.",
            "If it is a regressor and not a region, leave it out with connectivity.regions.",
        )
    return residuals, kept, dof, list(cleaning.notes)


def chosen_confounds(
    table: pd.DataFrame | None,
    settings: ConnectivitySettings,
    glm: GlmSettings,
    global_signal: bool = True,
) -> tuple[str, ...]:
    """The confounds to remove from a run with this table, written as in `[glm]`.

    Without `global_signal`, the default takes white matter and CSF in its place.
    """
    if settings.confounds is not None:
        return settings.confounds
    present = [] if table is None else table.columns
    held = (
        names
        for names in _PHYSIOLOGY[not global_signal :]
        if all(name in present for name in names)
    )
    return tuple(dict.fromkeys([*glm.confounds, *next(held, ())]))


def _nuisance_settings(
    run: RunSeries, settings: ConnectivitySettings, glm: GlmSettings
) -> GlmSettings:
    confounds = chosen_confounds(run.confounds, settings, glm)
    changes = {"high_pass": settings.high_pass, "confounds": confounds, "errors": "keep"}
    return glm.model_copy(update=changes)


def _task_columns(
    run: RunSeries,
    trials: Trials,
    settings: ConnectivitySettings,
    glm: GlmSettings,
    notes: list[Note],
) -> list[Array]:
    """Each kind of trial's mean response, of any shape, and the trial-wise regressors."""
    scan = run.scan
    inputs = [name for name in settings.exogenous if name in (ALL_TRIALS, *trials.conditions)]
    cells = sort_into_cells(trials, scan, TaskModel(glm))
    removed = np.ones(len(cells.names), bool)
    for name in inputs:
        removed[cells.index[cells.conditions.get(name, slice(None))]] = False
        notes.append(
            Note.info("input_kept", f"The mean response to the input '{name}' was kept.", name=name)
        )
    quantities = list((varying := _quantities(run, trials)).values())
    named = {f"quantity{number}": values for number, values in enumerate(quantities)}
    shaped = glm.model_copy(update={"hrf": _SHAPE, "adjust_response_time": True})
    late = [f"quantity{n}" for n, name in enumerate(varying) if name in trials.at_outcome]
    trials = replace(trials, table=trials.table.assign(**named), at_outcome=tuple(late))
    design = build_design(trials, scan, TaskModel(shaped, modulators=tuple(named)))
    # The design starts with each kind of trial's own three columns.
    kept = np.flatnonzero(np.repeat(~removed, 3))
    columns = list(np.delete(design.matrix[:, : design.n_task], kept, axis=1).T)

    delays = response_delays(cells, scan)
    room = int(_MOST_FOR_TASK * scan.n_volumes / len(delays))
    amplitudes = list(cells.membership.T[removed])
    if free_shape := len(amplitudes) <= room:
        amplitudes += [np.nan_to_num(v - np.nanmean(v))[cells.rows] for v in quantities]
    if free_shape and amplitudes[:room]:
        for delay in delays:
            columns += list(np.array(amplitudes[:room]) @ delay.T)
    if removed.any():
        columns += course_columns(cells, cells.membership.T[removed], scan, np.transpose(columns))
        shape = "a finite impulse response" if free_shape else "canonical, with two derivatives"
        notes.append(
            Note.info(
                "removed_task",
                f"Regressed out each condition's mean response ({shape}).",
                free_shape=free_shape,
            )
        )
    if design.adjusted:
        notes.append(Note.info("removed_response_time", "Regressed out response time."))
    if run.modulators is not None:
        listed = ", ".join(map(str, run.modulators.columns))
        notes.append(
            Note.info(
                "removed_regressors",
                f"Regressed out trial-wise regressors ({listed}).",
                regressors=list(map(str, run.modulators.columns)),
            )
        )
    return columns


def response_delays(cells: Cells, scan: Scan) -> list[Array]:
    """A basis for a response of any shape: for each delay, [time, trial] of zeros and ones."""
    width = max(scan.repetition_time, 1.0)
    lags = int((_RESPONSE_SECONDS + np.median(cells.durations)) / width) + 1
    return delay_bins(cells.onsets, scan.times, width, lags)


def _quantities(run: RunSeries, trials: Trials) -> dict[str, Array]:
    """Response time and the model's quantities, where they vary."""
    quantities = {"": response_times(trials)}
    if run.modulators is not None:
        quantities |= {str(name): own.to_numpy(float) for name, own in run.modulators.items()}
    return {name: own for name, own in quantities.items() if len(set(own[~np.isnan(own)])) > 1}


def _trial_columns(run: RunSeries, trials: Trials) -> list[Array]:
    quantities = [*_quantities(run, trials).values(), trials.table["duration"].to_numpy(float)]
    return [*trials.conditions.to_numpy(float).T, *np.nan_to_num(quantities), *np.isnan(quantities)]


def _residuals(values: Array, design: Array, least_dof: int) -> tuple[Array, int]:
    basis, centred = removed_space(design, least_dof), values - values.mean(axis=0)
    return centred - basis @ (basis.T @ centred), len(basis) - basis.shape[1]


def removed_space(design: Array, least_dof: int = MIN_DOF) -> Array:
    """An orthonormal basis of a design [value, column], which must leave `least_dof`."""
    basis = column_space(design).basis if len(design) else design
    if (dof := len(design) - basis.shape[1]) < least_dof:
        raise AnalysisError(
            f"Cleaning leaves {max(dof, 0)} degrees of freedom in {len(design)} values."
        )
    return basis
