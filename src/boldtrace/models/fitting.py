"""Fit any model to a table of trials.

fitted = fit(trials, "ddm", "drift ~ stimulus", "start_range = 0", pool=True)
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..pipeline.arrays import Array
from ..pipeline.errors import InputError
from ..pipeline.notes import Note
from .comparison import CRITERIA, fingerprints
from .contrasts import contrast_table
from .engine.batch import FitProblem
from .engine.bootstrap import resample_fits
from .engine.coordinates import choose_coordinates
from .engine.derived import derived_table
from .engine.objectives import choose_objective
from .engine.optimiser import Optima, impossible_data, maximise
from .engine.planning import ByLevel, FitPlan, plan_fits
from .engine.posterior.hierarchy import FEWEST_SUBJECTS
from .engine.posterior.notes import describe_pooling
from .engine.posterior.pooling import pool
from .engine.progress import Progress
from .engine.simpler_fits import best_of, fit_simpler, widen
from .engine.starts import choose_starts
from .engine.uncertainty import NOT_CONVERGED, Estimates, measure_information, own_estimates
from .model import Columns
from .notes import describe_fit
from .predictive_checks import with_checks
from .results import TABLES, Fit, Part
from .rt.conventions import CONVERTIBLE, convert
from .settings import BehaviourSettings, changed
from .summaries import fits_table, group_table, parameters_table

_DRAWS_FOR_INTERVALS = 1000


@dataclass(frozen=True)
class _Piece:
    part: Part
    tables: dict[str, pd.DataFrame]
    notes: list[Note]
    pooled: bool


def fit(
    table: pd.DataFrame,
    model: str | None = None,
    *parameters: str,
    settings: BehaviourSettings | None = None,
    label: str | None = None,
    seed: int = 0,
    threads: int = 1,
    progress: Callable[[int, int], None] | None = None,
    **changes: Any,
) -> Fit:
    """Fit `model` to every participant of `table`, whose columns are named for their roles.

    `table` has a row for each trial, with response times in seconds, or a row for each count of a
    rating. `parameters` are formulas and fixed values, such as "drift ~ difficulty", and `changes`
    are any of `BehaviourSettings`. `label` names the fit in tables, where two fits of one model are
    to be compared. `progress` is called with the work done and the work in all.
    """
    settings = changed(settings, **changes)
    settings = changed(settings, parameters=(*settings.parameters, *parameters))
    if (model := model or settings.model) is None:
        raise InputError("No model is named.", "Name one with --model, or as behaviour.model.")
    fitted = fit_models(table, [model], settings, seed, threads, [label or model], progress)[0]
    if settings.predictive_checks and fitted.any_converged:
        return with_checks(fitted, table, seed=seed)
    return fitted


def fit_models(
    table: pd.DataFrame,
    models: Sequence[str],
    settings: BehaviourSettings | None = None,
    seed: int = 0,
    threads: int = 1,
    labels: Sequence[str] | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> list[Fit]:
    """Fit several models to one table, as `fit` does, and return the fits in the same order.

    A formula in `settings` applies to the models that have its parameter, and at least one must.
    """
    plans = plan_fits(table, models, settings or BehaviourSettings())
    fits, by_model = [], Progress(progress).split(*(1 for _ in plans))
    for label, plan, stretch in zip(labels or models, plans, by_model, strict=True):
        by_level = stretch.split(*(len(level.table) for level in plan.levels))
        pieces = [
            _fit_part(level, plan.settings, seed, threads, own)
            for level, own in zip(plan.levels, by_level, strict=True)
        ]
        fits.append(_join(label, plan, pieces))
    return fits


def _fit_part(
    level: ByLevel, settings: BehaviourSettings, seed: int, threads: int, progress: Progress
) -> _Piece:
    specification, trials, table = level.specification, level.trials, level.table
    model = specification.model
    objective, box = choose_objective(model, settings), choose_coordinates(specification, trials)
    by_trial = FitProblem.of_trials(specification, objective, box, trials)
    problem = by_trial.gathered()
    starts = choose_starts(by_trial, settings.starts or model.starts, seed)
    fitting, resampling = progress.split(5, settings.bootstrap)
    if settings.pool and len(problem) >= FEWEST_SUBJECTS:
        pooled = pool(level, problem, starts, settings, seed, threads, fitting)
        found, estimates = pooled.found, pooled.estimates
    else:
        (found, estimates), pooled = _fit_alone(problem, starts, threads, fitting), None
    impossible = np.isinf(found.values)
    fits = fits_table(problem, found, trials.participants)
    if pooled:
        # Counting parameters makes no sense where they are drawn towards each other.
        fits = fits.assign(**dict.fromkeys(CRITERIA, np.nan), elpd=pooled.elpd)
    estimates = replace(
        estimates,
        coefficients=np.where(impossible[:, None], np.nan, estimates.coefficients),
        flags=np.where(fits[["converged"]].to_numpy(), estimates.flags, NOT_CONVERGED),
    )
    marks, posterior = fingerprints(by_trial, problem), pooled and pooled.posterior
    part = Part(level.labels, specification, trials.participants, estimates, marks, posterior)
    resamples = posterior and posterior.own_draws(_DRAWS_FOR_INTERVALS)
    if settings.bootstrap:
        resamples = resample_fits(by_trial, found, settings.bootstrap, seed, threads, resampling)

    def converted(values: Columns, _: Columns) -> Columns:
        wanted = settings.convention != "boldtrace" and model.name in CONVERTIBLE
        return convert(values, settings.convention) if wanted else {}

    tables = {
        "fits": fits,
        "parameters": parameters_table(part, resamples),
        "group": group_table(part),
        "contrasts": contrast_table(settings.contrasts, specification, estimates, posterior),
        "measures": derived_table(model.measures, part, trials, table, resamples),
        "converted": derived_table(converted, part, trials, table, resamples),
    }
    notes = describe_fit(part, by_trial, found, resamples, settings, table)
    notes += describe_pooling(part, pooled, settings)
    progress.reach(1)
    return _Piece(part, tables, notes, pooled is not None)


def _fit_alone(
    problem: FitProblem, starts: Array, threads: int, progress: Progress
) -> tuple[Optima, Estimates]:
    searching, checking, _ = progress.split(7, 2, 1)
    found = maximise(problem, starts, threads, progress=searching)
    if np.isinf(found.values).all():
        raise impossible_data(problem)
    simpler = fit_simpler(problem, found, starts[:, 0], threads, checking)
    found = best_of(problem, found, simpler, threads)
    information = measure_information(problem, found.points, threads)
    return found, widen(own_estimates(problem, found.points, information), found, simpler)


def _join(label: str, plan: FitPlan, pieces: Sequence[_Piece]) -> Fit:
    tables = {}
    for name in TABLES:
        filled = [piece for piece in pieces if not piece.tables[name].empty]
        for piece in filled:
            rows = piece.tables[name]
            place = int("participant_id" in rows)
            for column, value in reversed({"model": label, **piece.part.level}.items()):
                if column not in rows:
                    rows.insert(place, column, value)
        stacked = [piece.tables[name] for piece in filled] or [pd.DataFrame()]
        tables[name] = pd.concat(stacked, ignore_index=True)
    notes = list(plan.notes)
    for piece in pieces:
        where = ", ".join(f"{name} = {value}" for name, value in piece.part.level.items())
        shared = [all(note in other.notes for other in pieces) for note in piece.notes]
        notes += [
            n if same else n.at(where, by=piece.part.level)
            for n, same in zip(piece.notes, shared, strict=True)
        ]
    return Fit(
        label=label,
        settings=plan.settings,
        parts=tuple(piece.part for piece in pieces),
        pooled=any(piece.pooled for piece in pieces),
        dropped=plan.dropped,
        notes=tuple(dict.fromkeys(notes)),
        participants=plan.participants,
        **tables,
    )
