"""How often a study of each size finds each planted effect, edge and parameter.

A pool of subjects is simulated without images and put through the real first level once. Groups
of each size are then drawn from the pool and put through the real group level.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator

from ...models.predictions import trial_quantities
from ...models.rt.dual_system import STUDY_VALUES
from ...pipeline.arrays import Array
from ...pipeline.bids.trials import Trials
from ...pipeline.errors import InputError
from ...pipeline.glm.design.matrix import build_design
from ...pipeline.glm.estimates import Estimate
from ...pipeline.glm.fit import fit_design, fit_run
from ...pipeline.glm.model import TaskModel
from ...pipeline.inference.mixed import group_test
from ...rois.cleaning import CleanedRun, clean_run
from ...rois.connectivity.methods import find_graph
from ..analysis import Analysis
from ..behaviour_fits import fit_behaviour
from ..simulation.network import EDGES, REGIONS
from ..simulation.planted import region_signals
from ..stages.plugins.workers import process_map
from .region_study import measured, run_seconds
from .scenarios import Scenario, choose_scenario
from .settings import PowerSettings

GROUPS = 100  # drawn for each size
#: A parameter is recovered if the median of the subjects' own fits is this near the truth.
TOLERANCE = 0.2

_BATCH = 50
_MOST_VOLUMES = 20_000
_Row = tuple[str, str, bool]


@dataclass(frozen=True)
class _Subject:
    effects: Array  # [finding, effect / variance]
    cleaned: CleanedRun
    parameters: Array


def estimate_power(
    settings: PowerSettings,
    events: Trials | None = None,
    analysis: Analysis | None = None,
    threads: int = 1,
    progress: Callable[[int, int], None] | None = None,
) -> pd.DataFrame:
    """The share of groups that report each thing, in a column `n=N` for each size.

    `events` are one run's, and replace the trial count, spacing and jitter. For a row that is not
    `planted`, the share is that of false reports.
    """
    scenario = choose_scenario(settings, events, analysis)
    drawing, *streams = np.random.default_rng(settings.seed).spawn(settings.pool + 1)
    report, total = progress or (lambda *_: None), settings.pool + GROUPS * len(settings.subjects)
    pool: list[_Subject] = []
    batches = [streams[first : first + _BATCH] for first in range(0, settings.pool, _BATCH)]
    drawn = [
        np.array([drawing.choice(settings.pool, size, replace=False) for _ in range(GROUPS)])
        for size in settings.subjects
    ]
    columns = {}
    with process_map(min(threads, len(batches)), __name__) as spread:
        for batch in spread(partial(_first_level, scenario, settings), batches):
            pool += batch
            report(len(pool), total)
        for groups, found in zip(
            drawn, spread(partial(_found, pool, scenario, settings.alpha), drawn), strict=True
        ):
            columns[f"n={groups.shape[1]}"] = found
            report(len(pool) + GROUPS * len(columns), total)
    table = pd.DataFrame(columns).rename_axis(["kind", "finding", "planted"]).reset_index()
    return table.assign(
        planted=table["planted"] & ((table["kind"] != "effect") | bool(settings.effect))
    )


def explain_power(settings: PowerSettings) -> str:
    """How to read the table. Groups that share a pool vary no more than disjoint ones would."""
    error = 0.5 * np.sqrt(max(settings.subjects) / settings.pool + 1 / GROUPS)
    return (
        f"Shares of {GROUPS} groups drawn from {settings.pool} simulated subjects; their standard "
        f"error is at most {error:.2f}.\nEffects are tested by region at p <= {settings.alpha:g}. "
        f"A parameter counts as recovered if the median fit is within {TOLERANCE:.0%} of the truth."
    )


def _first_level(
    scenario: Scenario, settings: PowerSettings, streams: list[Generator]
) -> list[_Subject]:
    analysis, names = scenario.analysis, [f"{number:03}" for number in range(len(streams))]
    trials = [scenario.trials(name, random) for name, random in zip(names, streams, strict=True)]
    if run_seconds(trials[0]) / settings.tr > _MOST_VOLUMES:
        remedy = "Use fewer trials or a longer repetition time; onsets must be in seconds."
        raise InputError(f"The run would have over {_MOST_VOLUMES:,} volumes.", remedy)
    quantities, parameters = [None] * len(names), np.empty((len(names), 0))
    if analysis.behaviour.model:
        table = pd.concat([scenario.analysed(own).table for own in trials], ignore_index=True)
        fitted = fit_behaviour(table, [analysis.behaviour.model], analysis, 1)[0]
        wanted = trial_quantities(fitted, table).filter(analysis.behaviour.regressors)
        quantities = [own.reset_index(drop=True) for _, own in wanted.groupby(table["run"])]
        parameters = fitted.estimates().reindex(index=names, columns=list(STUDY_VALUES)).to_numpy()
    return [
        _Subject(*_analyse(scenario, settings, own, wanted, random), estimates)
        for own, wanted, random, estimates in zip(
            trials, quantities, streams, parameters, strict=True
        )
    ]


def _analyse(
    scenario: Scenario,
    settings: PowerSettings,
    trials: Trials,
    quantities: pd.DataFrame | None,
    random: Generator,
) -> tuple[Array, CleanedRun]:
    analysis, regions = scenario.analysis, [region.name for region in scenario.regions]
    seconds = run_seconds(trials)
    signal = region_signals(trials.table, seconds, random, scenario.regions, settings.effect)
    run = measured(trials, signal, regions, settings.noise, random, settings.tr)
    trials = scenario.analysed(trials)
    data, glm = run.table.to_numpy(), analysis.glm
    model = TaskModel(glm, analysis.contrasts, analysis.trends, correct=analysis.behaviour.correct)
    effects, _ = fit_run(data, trials, run.scan, model)
    default: dict[str, Estimate] = dict(effects.estimates)
    if quantities is not None:
        # The fitted quantities take the place of the true ones.
        fitted = replace(trials, table=trials.table.assign(**quantities.to_dict("series")))
        design = build_design(fitted, run.scan, TaskModel(glm, modulators=tuple(quantities)))
        default |= fit_design(data, design, glm.noise)
    values = np.full((len(scenario.findings), 2), np.nan)
    for row, finding in zip(values, scenario.findings.values(), strict=True):
        if one := (default if finding.adjusted else default | effects.unadjusted).get(finding.test):
            place = regions.index(finding.region)
            row[:] = one.effect[place], one.variance[place]
    network = replace(run, table=run.table.filter(REGIONS), trials=trials, modulators=quantities)
    return values, clean_run(network, analysis.connectivity, glm)


def _found(
    pool: list[_Subject], scenario: Scenario, alpha: float, groups: Array
) -> dict[_Row, float]:
    return {
        **_effects_found(pool, groups, scenario, alpha),
        **_edges_found(pool, groups, scenario),
        **_parameters_found(pool, groups),
    }


def _effects_found(
    pool: list[_Subject], groups: Array, scenario: Scenario, alpha: float
) -> dict[_Row, float]:
    effects, variances = np.moveaxis(np.array([one.effects for one in pool])[groups.T], -1, 0)
    test = group_test(effects, variances)
    significant = (test.p <= alpha).reshape(len(groups), -1)
    signs, found = np.sign(test.effect).reshape(len(groups), -1), {}
    for index, (name, finding) in enumerate(scenario.findings.items()):
        right_way = (signs[:, index] == finding.sign) | (not finding.planted)
        found["effect", name, finding.planted] = (significant[:, index] & right_way).mean()
    return found


def _edges_found(pool: list[_Subject], groups: Array, scenario: Scenario) -> dict[_Row, float]:
    changes = {"resamples": 0, "regions": ()}
    settings, outcomes = scenario.analysis.connectivity.model_copy(update=changes), []
    for group in groups:
        series = {str(index): pool[index].cleaned.table for index in group}
        dofs = {str(index): pool[index].cleaned.dof for index in group}
        edges = find_graph(series, settings, dofs=dofs).edges
        joined = set(map(frozenset, zip(edges["source"], edges["target"], strict=True)))
        drawn = edges.loc[edges["directed"].astype(bool)]
        arrows = set(zip(drawn["source"], drawn["target"], strict=True))
        outcomes.append(
            {("edge", " - ".join(edge), True): frozenset(edge) in joined for edge in EDGES}
            | {("edge", "any other", False): bool(joined - set(map(frozenset, EDGES)))}
            | {("arrow", " -> ".join(edge), True): edge in arrows for edge in EDGES}
            | {("arrow", "any reversed", False): any(edge[::-1] in arrows for edge in EDGES)}
        )
    return {row: float(np.mean([one[row] for one in outcomes])) for row in outcomes[0]}


def _parameters_found(pool: list[_Subject], groups: Array) -> dict[_Row, float]:
    estimates = np.array([one.parameters for one in pool])
    if not estimates.size:
        return {}
    errors = np.nanmedian(estimates[groups], axis=1) / list(STUDY_VALUES.values()) - 1
    shares = (abs(errors) <= TOLERANCE).mean(axis=0)
    return {("parameter", name, True): s for name, s in zip(STUDY_VALUES, shares, strict=True)}
