"""The checks of a study's behavioural models and regressors."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

from ....models.registry import MODELS
from ....pipeline.bids.trials import Trials, join_trials
from ....pipeline.glm.design.cells import trial_values
from ....pipeline.glm.design.outcomes import find_outcomes, has_outcome_onsets
from ....pipeline.notes import Note
from ....rois.settings import split_hemispheres
from ...analysis import Analysis
from ...inputs.run_columns import RunColumns
from ..checks import Check, Checks, Inspection, UsableRuns, require
from .rivals import rival_models, uses_behaviour


def _settings(inspection: Inspection, usable: UsableRuns) -> Iterator[Check]:
    if inspection.whole:
        study = inspection.findings.study
        columns = RunColumns(study.runs, study.root / "participants.tsv")
        yield partial(
            _check_behaviour, inspection.analysis, usable.trials, columns, inspection.findings.note
        )


def _summary(analysis: Analysis) -> dict[str, Iterable[str]]:
    behaviour = analysis.behaviour
    models = [name for name in (behaviour.model, *behaviour.compare) if name]
    return {"Models": models, "Regressors": behaviour.regressors}


def _check_behaviour(
    analysis: Analysis,
    trials: Mapping[str, Trials],
    columns: RunColumns,
    note: Callable[[Note], object],
) -> None:
    if not uses_behaviour(analysis.behaviour):
        return
    from ....models.engine.planning import plan_fits
    from ....models.screening.trimming import with_time_limits
    from ...studies.brain_behaviour import without_regions

    table = columns.join(join_trials(list(trials.values())), analysis.behaviour).table
    behaviour = without_regions(analysis.behaviour, split_hemispheres(analysis.regions))
    behaviour, _ = with_time_limits(behaviour, analysis.events, table)
    labels = [*filter(None, [behaviour.model]), *rival_models(behaviour)]
    plans = plan_fits(table, labels, behaviour) if labels else []
    quantities = plans[0].regressor_names if behaviour.model else []
    require("behaviour.regressors", behaviour.regressors, [*quantities, *table])
    require("behaviour.compare", set(behaviour.compare) - set(labels), [*MODELS, *table])
    for name in (*behaviour.regressors, *behaviour.compare):
        if name not in (*quantities, *labels):
            trial_values(table, f"`{name}`")
    if behaviour.model:
        chosen = [one for one in plans[0].quantities if one.name in behaviour.regressors]
        if any(one.at_outcome or (one.beside and has_outcome_onsets(table)) for one in chosen):
            for run in trials.values():
                find_outcomes(run, analysis.glm)
    for label, plan in zip(labels, plans, strict=True):
        for reason, count in plan.dropped.items():
            note(
                Note.notice(
                    "trials_dropped",
                    f"The fit of {label} leaves out {count} of {len(table)} trials: {reason}.",
                    model=label,
                    count=count,
                    reason=reason,
                )
            )


CHECKS = Checks(settings=_settings, summary=_summary)
