"""Fitting behavioural models as an analysis describes them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from ..models.engine.formulas import as_categories
from ..models.fitting import fit_models
from ..models.results import Fit
from ..models.rt.response_time_model import ResponseTimeModel
from ..models.screening.trimming import with_time_limits
from ..models.settings import changed
from ..pipeline.notes import Note, with_notes
from ..pipeline.tabular.values import as_label
from .analysis import Analysis


def fit_behaviour(
    table: pd.DataFrame,
    labels: Sequence[str],
    analysis: Analysis,
    threads: int = 1,
    progress: Callable[[int, int], None] | None = None,
    levels: Mapping[str, Mapping[str, str]] = {},
    names: Sequence[str] | None = None,
) -> list[Fit]:
    """With the deadline and trims of `[events]`, and without terms that name regions.

    A column of numbers whose codes have `levels` in the events' sidecar is one of categories.
    `names` are what the fits are called, if not by their models.
    """
    settings, timing_notes = with_time_limits(analysis.behaviour, analysis.events, table)
    notes: list[Note] = []
    if analysis.regions and settings.parameters:
        from ..rois.settings import split_hemispheres
        from .studies.brain_behaviour import without_regions

        settings = without_regions(settings, split_hemispheres(analysis.regions))
        if settings.parameters != analysis.behaviour.parameters:
            notes.append(
                Note.info(
                    "region_terms_apart",
                    "Terms that name regions are left out here; `run` fits them apart.",
                )
            )
    coded = {name for name in levels if name in table and _are_codes(table[name], levels[name])}
    statements = tuple(as_categories(statement, coded) for statement in settings.parameters)
    for written in (each for each in statements if each not in settings.parameters):
        notes.append(
            Note.notice(
                "levels_as_categories",
                f"The events' sidecar lists Levels, so the formula is read as '{written}'. For a "
                "slope, write center(NAME).",
                formula=written,
            )
        )
    settings = changed(settings, parameters=statements)
    fits = fit_models(table, labels, settings, analysis.seed, threads, names, progress)
    fits = [_checked(fit, table, analysis.seed) for fit in fits]
    timed = [isinstance(fit.parts[0].specification.model, ResponseTimeModel) for fit in fits]
    if analysis.events.keep is not None:
        fits = [_without_excluded(fit, analysis.events.keep) for fit in fits]
    return [
        with_notes(fit, notes + timing_notes * is_timed)
        for fit, is_timed in zip(fits, timed, strict=True)
    ]


def _without_excluded(fit: Fit, keep: str) -> Fit:
    if not fit.parts[0].specification.model.sequential:
        return fit
    text = (
        "The model learns nothing from trials that fail events.keep. If their outcomes were seen, "
        "leave them out with events.calls_for_response instead. Their outcomes then update the "
        "values, but their choices are not fitted."
    )
    return with_notes(fit, [Note.caution("excluded_trials_teach_nothing", text, keep=keep)])


def _checked(fit: Fit, table: pd.DataFrame, seed: int) -> Fit:
    """A fit that did not converge gets no verdict."""
    wanted = (
        fit.sampled if fit.settings.predictive_checks is None else fit.settings.predictive_checks
    )
    if not (wanted and fit.any_converged):
        return fit
    from ..models.predictive_checks import with_checks

    return with_checks(fit, table, seed=seed)


def _are_codes(column: Any, levels: Mapping[str, str]) -> bool:
    """Not 0 and 1, or -1 and 1: their slope is already the difference between two categories."""
    used = set(map(as_label, column.dropna().unique()))
    is_indicator = used in ({"0", "1"}, {"-1", "1"})
    return column.dtype.kind in "iuf" and used <= levels.keys() and not is_indicator
