"""The checks of a study's events, and of the settings that name what is in them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial

import pandas as pd

from ....pipeline.bids.layout import Study
from ....pipeline.bids.trials import IGNORED, Trials
from ....pipeline.confound_names import MOTION_COLUMNS
from ....pipeline.errors import InputError, blaming
from ....pipeline.expressions import evaluate
from ....pipeline.glm.design.cells import trial_values
from ....pipeline.glm.design.nuisance import nuisance_columns
from ....pipeline.glm.model import Scan, TaskModel, check_names
from ....pipeline.tabular.values import as_label
from ....pipeline.wording import counted
from ...analysis import Analysis
from ..checks import Check, Checks, Inspection, UsableRuns, require
from .design_checks import check_designs
from .event_checks import check_against_scans, check_all_events, check_events
from .named_tests import factor_effect
from .rest import refuse_task_settings, rest_cautions
from .study_wide import MOST_LEVELS, found_levels
from .task_models import condition_model, regressor_contrasts

_SIGNALS = ["global_signal", "csf", "white_matter", "dvars", "std_dvars", "framewise_displacement"]
_NUMBERED = re.compile(r"([acw]_comp_cor_|cosine|motion_outlier|non_steady_state_outlier)\d\d+")


def _runs(inspection: Inspection) -> None:
    findings = inspection.findings
    for run in findings.study.runs:
        with findings.noting(run):
            check_events(run, inspection.analysis, findings)
    check_against_scans(findings)


def _settings(inspection: Inspection, usable: UsableRuns) -> Iterator[Check]:
    analysis, trials = inspection.analysis, usable.trials
    yield partial(_check_spelling, trials)
    yield partial(check_confound_names, usable.study, analysis, analysis.glm.confounds)
    if analysis.events.rest:
        yield partial(refuse_task_settings, analysis, usable.study.task)
        return
    if inspection.whole:
        yield partial(check_names, condition_model(analysis), usable.conditions)
        yield partial(_check_ignored, analysis, trials, usable.conditions)
        yield from (
            partial(_check_condition, name, analysis, trials) for name in analysis.conditions
        )
        yield from (partial(_check_trend, name, analysis, trials) for name in analysis.trends)
        yield partial(_check_regressor_contrasts, analysis, usable.conditions)
    yield from (partial(_check_factor, name, inspection, trials) for name in analysis.factors)


def _study(inspection: Inspection) -> None:
    if not inspection.findings.stops_study:
        check_designs(inspection.analysis, inspection.findings, inspection.whole)
    if inspection.analysis.events.rest:
        inspection.findings.cautions += rest_cautions(inspection.findings.study.task)
    else:
        check_all_events(inspection.analysis, inspection.findings)


def _summary(analysis: Analysis) -> dict[str, Iterable[str]]:
    contrasts = [
        f"{name} = {text if isinstance(text, str) else 'F test of ' + ', '.join(text)}"
        for name, text in analysis.contrasts.items()
    ]
    model = condition_model(analysis)
    effects = [factor_effect(model, name) for name in model.factor_effects]
    events = ["none, as at rest"] * analysis.events.rest
    return {"Events": events, "Contrasts": contrasts, "Factors": effects, "Trends": analysis.trends}


def _check_spelling(trials: Mapping[str, Trials]) -> None:
    first: dict[str, tuple[str, str]] = {}
    for run, one in trials.items():
        for name in (str(name) for name in one.conditions if name not in one.defined):
            other, place = first.setdefault(name.casefold(), (name, run))
            if other != name:
                cause = f"{place} has the trial type '{other}', and {run} has '{name}'."
                raise InputError(
                    cause, "Spell them alike, or join them with events.codes.trial_type."
                )


def _check_ignored(analysis: Analysis, trials: Mapping[str, Trials], conditions: set[str]) -> None:
    if not any(IGNORED in one.dropped for one in trials.values()):
        require("events.ignore", analysis.events.ignore, conditions)


def _check_condition(name: str, analysis: Analysis, trials: Mapping[str, Trials]) -> None:
    if not any(one.conditions[name].to_numpy().any() for one in trials.values()):
        cause = f'No trial meets conditions.{name}, "{analysis.conditions[name]}".'
        raise InputError(cause, "Check its values against the events, after any events.codes.")


def _check_trend(name: str, analysis: Analysis, trials: Mapping[str, Trials]) -> None:
    """A column that no run can give is a fault of the settings, not of each participant."""
    trend, faults = analysis.trends[name], []
    if not (column := trend.column):
        return
    for one in trials.values():
        try:
            if trend.levels:
                evaluate(column, one.table)
            else:
                trial_values(one.table, column)
            return
        except InputError as error:
            faults.append(error)
    raise InputError(f"trends.{name}: {faults[0].cause}", faults[0].remedy)


def _check_factor(name: str, inspection: Inspection, trials: Mapping[str, Trials]) -> None:
    factor = inspection.analysis.factors[name]
    if factor.levels and not inspection.whole:
        return
    found = found_levels(factor, list(trials.values()))
    with blaming(f"factors.{name}"):
        for one in list(trials.values())[: 0 if found else 1]:
            evaluate(factor.column, one.table)
    if not factor.levels:
        raise InputError(
            f"factors.{name}: '{factor.column}' has {counted(len(found), 'value')}.",
            f"A factor needs 2 to {MOST_LEVELS}, or a list of `levels`. For a continuous measure, "
            "use [trends] (a parametric modulator).",
        )
    require(f"factors.{name}.levels", map(as_label, factor.levels), found)


def _check_regressor_contrasts(analysis: Analysis, conditions: set[str]) -> None:
    """A contrast is of conditions, of trends or of a model's regressors, and must say which."""
    named = TaskModel(contrasts=regressor_contrasts(analysis)).named_conditions
    for name, parts in named.items():
        if both := sorted(set(parts) & conditions):
            cause = f"'{name}' names '{both[0]}', which is both a condition and a regressor."
            raise InputError(cause, "Rename one of them.")


def check_confound_names(study: Study, analysis: Analysis, wanted: tuple[str, ...]) -> None:
    """Against the columns that preprocessing will write, so that a slip costs no hours."""
    if not any(run.preprocessed for run in study.runs):
        names = [*MOTION_COLUMNS, *_SIGNALS, *dict.fromkeys(filter(_NUMBERED.fullmatch, wanted))]
        settings = analysis.glm.model_copy(update={"confounds": wanted})
        nuisance_columns(Scan(2, 1), settings, pd.DataFrame(dict.fromkeys(names, (0.0, 0.0))))


CHECKS = Checks(runs=_runs, settings=_settings, study=_study, summary=_summary)
