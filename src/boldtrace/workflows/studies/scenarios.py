"""What a power analysis simulates: the same/different study, or a user's own events."""

import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator

from ...pipeline.bids.layout import Run
from ...pipeline.bids.trials import EXCLUDED, Trials, read_trials, trials_from_table
from ...pipeline.errors import InputError
from ...pipeline.expressions import names_in
from ...pipeline.glm.model import TaskModel, check_names
from ..analysis import Analysis
from ..inputs.drafting import draft_analysis
from ..settings_file import change_analysis
from ..simulation.behaviour import EVENT_COLUMNS, subject_parameters
from ..simulation.description import ANALYSIS
from ..simulation.network import REGIONS
from ..simulation.planted import PLANTED, PlantedRegion
from ..simulation.task import TEST_DURATION, make_trials
from .findings import IN_MAPS, IN_REGIONS, Finding
from .region_study import answered
from .settings import PowerSettings

_STRING_MEASURES = ["left_matching_sequence", "displacement"]
_MOST_CONTRASTS = 50


@dataclass(frozen=True)
class Scenario:
    #: From a subject's name and random stream to that subject's trials.
    trials: Callable[[str, Generator], Trials]
    analysis: Analysis
    regions: tuple[PlantedRegion, ...]
    findings: Mapping[str, Finding]
    #: The rule for trimming simulated answers. A user's own events were trimmed when read.
    keep: str | None = None

    def analysed(self, trials: Trials) -> Trials:
        """The trials that `keep` leaves. The rest took place, and are modelled apart."""
        if self.keep is None:
            return trials
        rows = trials_from_table(trials.table, self.analysis.events).table["row"].tolist()
        others = trials.table.drop(index=rows).filter(["onset", "duration"])
        table, conditions = (
            part.loc[rows].reset_index(drop=True) for part in (trials.table, trials.conditions)
        )
        others = others.assign(trial_type=EXCLUDED)
        return replace(trials, table=table, conditions=conditions, others=others)


def read_planned_events(file: Path, analysis: Analysis) -> Trials:
    """One run's events, which need belong to no data set."""
    run = Run("planned", "planned", None, "planned", None, file, {})
    return read_trials(run, analysis.events, analysis.conditions)


def is_same_different(events: Trials) -> bool:
    """Whether these are events of the simulated study's task, whose own tests are then planted."""
    has_strings = set(_STRING_MEASURES) <= set(events.table)
    return has_strings and set(events.conditions) == {"same", "different"}


def trims_simulation(keep: str) -> bool:
    """A rule over columns that the simulated events lack is of another data set."""
    return set(names_in(keep)) <= set(EVENT_COLUMNS)


def choose_scenario(
    settings: PowerSettings, events: Trials | None = None, analysis: Analysis | None = None
) -> Scenario:
    """The study's, unless `events` are of another task. `analysis` gives the GLM's settings."""
    analysis = analysis or Analysis()
    if events is None:
        design = settings.trials, settings.spacing, settings.jitter
        scenario = _same_different(lambda random: make_trials(random, *design), analysis)
        return _with_trim(scenario, analysis.events.keep)
    table = events.table
    if not is_same_different(events):
        return _any_task(events, analysis)
    same = events.conditions["same"].to_numpy()
    kinds = np.where(same, "same", "different")
    task = table.filter(["onset", *_STRING_MEASURES]).assign(
        duration=TEST_DURATION, trial_type=kinds, stimulus=kinds
    )
    task.loc[same, _STRING_MEASURES] = 4, 0
    if task.isna().to_numpy().any():
        raise InputError(
            "A trial of the type 'different' has no strings.", "Fill them in, or remove the row."
        )
    return _same_different(lambda _: task, analysis)


def _same_different(task: Callable[[Generator], pd.DataFrame], given: Analysis) -> Scenario:
    study = change_analysis(tomllib.loads(ANALYSIS))
    changes = {name: getattr(given.glm, name) for name in given.glm.model_fields_set}
    findings = {finding.description: finding for finding in (*IN_MAPS, *IN_REGIONS)}
    needed = {*REGIONS, *(finding.region for finding in findings.values())}
    return Scenario(
        lambda name, random: answered(name, task(random), subject_parameters(random), random),
        study.model_copy(
            update={"glm": study.glm.model_copy(update=changes), "connectivity": given.connectivity}
        ),
        tuple(region for region in PLANTED if region.name in needed),
        findings,
    )


def _with_trim(scenario: Scenario, keep: str | None) -> Scenario:
    if keep is None or not trims_simulation(keep):
        return scenario
    events = scenario.analysis.events.model_copy(update={"keep": keep})
    analysis = scenario.analysis.model_copy(update={"events": events})
    return replace(scenario, analysis=analysis, keep=keep)


def _any_task(events: Trials, analysis: Analysis) -> Scenario:
    """Each t contrast is planted, at 1%, in a region of its own. No behaviour is simulated."""
    contrasts = analysis.contrasts or tomllib.loads(draft_analysis("x", [events]).text)["contrasts"]
    contrasts = {name: text for name, text in contrasts.items() if isinstance(text, str)}
    if len(contrasts) > _MOST_CONTRASTS:
        raise InputError(
            f"There are over {_MOST_CONTRASTS} contrasts.", "Name fewer in --analysis."
        )
    model = TaskModel(contrasts=contrasts)
    check_names(model, events.conditions)
    regions = [PlantedRegion(name, (), {"trial": 0.4}, fluctuation=1) for name in REGIONS]
    findings, amplitudes = {}, {}
    for number, name in enumerate(contrasts):
        (weights,), key = model.contrast_rows(name), f"planted_{number}"
        members, row = events.conditions[list(weights)].to_numpy(float), [*weights.values()]
        # The contrast of the trials' amplitudes is 1, even where its conditions overlap.
        shares = (members / np.maximum(members.sum(axis=0), 1)) @ row
        amplitudes[key] = shares / max(shares @ shares, 1e-12)
        regions.append(PlantedRegion(key, (), {key: 1.0}))
        findings[name] = Finding(name, 1, key)
    table = events.table.assign(**amplitudes)
    unmodelled = analysis.behaviour.model_copy(update={"model": None})
    return Scenario(
        lambda name, _: replace(events, table=table.assign(participant_id=name, run=name)),
        analysis.model_copy(update={"contrasts": contrasts, "trends": {}, "behaviour": unmodelled}),
        tuple(regions),
        findings,
    )
