"""The action that fits the behavioural models and stores their regressors."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from ....models.regressors.bids_events import write_events
from ....models.regressors.quantities import Regressors
from ....models.saved import write_fits
from ....pipeline import output_names
from ....pipeline.bids.layout import Participant, Study
from ....pipeline.bids.trials import join_trials
from ....pipeline.glm.contrasts import contrast_label
from ....pipeline.glm.design.outcomes import OUTCOME
from ....pipeline.notes import with_notes
from ....pipeline.tables import write_table
from ...analysis import Analysis
from ...inputs.run_columns import RunColumns
from ...stages.step import Context
from ...studies.brain_behaviour import without_regions
from ..cohort import Cohort, Reading
from .rivals import rival_models
from .stored_regressors import Catalogue, write_catalogue, write_values
from .study_events import StudyEvents


def fit(
    context: Context, cohort: Cohort, analysis: Analysis, regions: list[str], people: Path
) -> None:
    cohort, folder = cohort.after(context), cohort.folder
    # A fit informed by the brain never feeds regressors.
    behaviour = without_regions(analysis.behaviour, regions)
    if behaviour.predictive_checks is None:  # the report says whether the model fits
        behaviour = behaviour.model_copy(update={"predictive_checks": True})
    events = _events(
        cohort, analysis.model_copy(update={"behaviour": behaviour, "regions": {}}), people
    )
    rivals = rival_models(behaviour)
    labels = [behaviour.model, *rivals] if behaviour.model else rivals
    fits = events.fit(labels, analysis.seed, context.threads) if labels else []
    if fits:
        noted = [with_notes(one, cohort.notes) for one in fits]
        write_fits(folder.group, noted, folder.prefix)
    own_fit = fits[0] if behaviour.model else None
    own = events.regressors(own_fit, behaviour.regressors)
    others = [events.regressors(one, ()) for one in fits[len(fits) - len(rivals) :]]
    columns = events.regressors(None, [name for name in behaviour.compare if name not in rivals])
    for regressors in [own] * bool(behaviour.model or behaviour.regressors) + others:
        by_run = events.by_run(regressors)
        for run in cohort.all_runs:
            write_events(folder.root, run, events.runs[run.name], by_run[run.name])
    label = own.label if own_fit else ", ".join(behaviour.regressors)
    tested = list(own.chosen) if behaviour.regressors else []
    catalogue, values = _catalogue(label, own, tested, others, columns)
    for run in cohort.all_runs:
        rows = values.loc[events.joined.table["run"] == run.name].reset_index(drop=True)
        write_values(folder, run, events.runs[run.name], rows)
    if behaviour.regressors:
        diagnostics = events.diagnose(own_fit, own)
        summary = diagnostics.summary
        summary = summary.loc[summary["regressor"].isin(tested)]
        write_table(folder.group_file(output_names.REGRESSOR_DIAGNOSTICS), summary)
        cautions = {name: diagnostics.cautions[name] for name in tested}
        catalogue = replace(catalogue, cautions=cautions)
    write_catalogue(folder, catalogue)


def _events(cohort: Cohort, analysis: Analysis, people: Path) -> StudyEvents:
    reading = Reading(analysis.events, analysis.conditions)
    runs = {run.name: reading.trials(run) for run in cohort.all_runs}
    participants = tuple(Participant(name, (), own) for name, own in cohort.runs.items())
    study = Study(cohort.folder.root, cohort.folder.task, participants)
    joined = join_trials(list(runs.values()))
    joined = RunColumns(cohort.all_runs, people).join(joined, analysis.behaviour)
    return StudyEvents(study, analysis, runs, joined)


def _catalogue(
    label: str, own: Regressors, tested: list[str], rivals: list[Regressors], columns: Regressors
) -> tuple[Catalogue, pd.DataFrame]:
    """Every account's regressors side by side. A rival model's carry its name."""
    values = {name: own.values[name] for name in tested}
    values |= {name: columns.values[name] for name in columns.chosen}
    late = [name for name in own.at_outcome if name in tested]
    # Every design has what a choice paid, so that no model is credited for it.
    credited = [name for name in tested if name != OUTCOME or name not in late]
    accounts = {label: credited} if credited else {}
    accounts |= {name: [name] for name in columns.chosen}
    chosen = [quantity for quantity in own.quantities if quantity.name in tested]
    backed_by = {one.name: one.backed_by for one in chosen if one.backed_by in tested}
    for rival in rivals:
        names = [quantity.name for quantity in rival.quantities if not quantity.is_duration]
        names = [name for name in names if name != OUTCOME]
        accounts[rival.label] = [f"{contrast_label(rival.label)}_{name}" for name in names]
        late += [f"{contrast_label(rival.label)}_{name}" for name in rival.at_outcome]
        values |= dict(zip(accounts[rival.label], (rival.values[n] for n in names), strict=True))
        backed = (one.name for one in rival.quantities if one.backed_by == OUTCOME)
        backed_by |= {f"{contrast_label(rival.label)}_{name}": OUTCOME for name in backed}
    catalogue = Catalogue(
        tested,
        durations=[quantity.name for quantity in chosen if quantity.is_duration],
        at_outcome=late,
        backed_by=backed_by,
        accounts=accounts,
        meanings={quantity.name: quantity.meaning for quantity in chosen},
        scales={name: own.scales[name] for name in tested if name in own.scales},
        notes=list(own.notes),
    )
    return catalogue, pd.DataFrame(values, index=own.values.index)
