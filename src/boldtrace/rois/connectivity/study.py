"""From subjects' uncleaned runs to their graphs."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ...pipeline.arrays import Array
from ...pipeline.compute.threads import parallel_map
from ...pipeline.errors import AnalysisError, InputError, blaming, suggest
from ...pipeline.glm.settings import GlmSettings
from ...pipeline.notes import Note
from ...pipeline.wording import listed, name_some
from ..cleaning import CleanedRun, RunSeries, clean_run, clean_trials, with_inputs
from .coefficients import edge_coefficients, pair_covariances
from .differences import Tables, compare_conditions
from .graph import Graph
from .inputs import MIN_VOLUMES, chosen_columns, refuse_gaps, values_of
from .methods import find_graph
from .settings import ConnectivitySettings

Runs = Mapping[str, Sequence[RunSeries]]

_MOST_MISSING = 0.2
_DEFAULTS, _GLM = ConnectivitySettings(), GlmSettings()


def analyse_connectivity(
    runs: Runs,
    settings: ConnectivitySettings = _DEFAULTS,
    glm: GlmSettings = _GLM,
    seed: int = 0,
    threads: int = 1,
    centres: Mapping[str, Sequence[float]] | None = None,
    progress: Callable[[int, int], None] | None = None,
    touching: Collection[frozenset[str]] = (),
) -> list[Graph]:
    """Clean each participant's runs, and find the graph of `method` and of each in `compare`.

    `centres` places regions, in mm, and `touching` has the pairs that share a border. A region that
    is missing from over a fifth of the participants is left out; otherwise the runs that lack
    it are.
    """
    runs, cautions = complete_runs(runs, settings)
    notes: dict[Note, list[str]] = defaultdict(list)
    by_condition: list[dict[str, CleanedRun]] = []

    def cleaned(condition: str | None) -> tuple[dict[str, pd.DataFrame], dict[str, float]]:
        serving = {
            n: [r for r in own if _serves(r, condition, settings)] for n, own in runs.items()
        }
        done, failures = clean_runs(serving, condition, settings, glm, threads)
        by_condition.append(done)
        cautions.extend(failures)
        for name, run in done.items():
            for note in run.notes:
                notes[note].append(name)
        cautions.extend(caution for caution in _scrubbing(done) if caution not in cautions)
        tables, dofs = {}, {}
        for name, own in runs.items():
            parts = [done[run.name] for run in own if run.name in done]
            if (count := sum(len(part.table) for part in parts)) < MIN_VOLUMES:
                what = f"trials of '{condition}'" if condition else "volumes"
                cautions.append(
                    Note.caution(
                        "series_too_short",
                        f"Left out {name}: {count} {what}, and {MIN_VOLUMES} are needed.",
                        participant_id=name,
                        count=count,
                        needed=MIN_VOLUMES,
                    )
                )
            else:
                tables[name] = pd.concat([part.table for part in parts], ignore_index=True)
                dofs[name] = sum(part.dof for part in parts)
        return tables, dofs

    series, dofs = cleaned(settings.condition)
    if not series:
        raise AnalysisError(f"No participant has enough data for a graph. {' '.join(cautions[:2])}")
    versus = cleaned(settings.versus)[0] if settings.versus else None
    total = sum(map(len, runs.values()))
    said = tuple(_with_runs(note, names, total) for note, names in notes.items())
    graphs = []
    for method in dict.fromkeys((settings.method, *settings.compare)):
        rule = settings.rule if method == "images" else "safe"
        own = settings.model_copy(update={"method": method, "rule": rule, "compare": ()})
        graph = find_graph(series, own.model_copy(update={"regions": ()}), seed, dofs, progress)
        if versus is not None:
            graph = compare_conditions(graph, series, versus, _unscaled(runs, *by_condition))
        regions = graph.regions.copy()
        regions[["x", "y", "z"]] = [(centres or {}).get(n, [np.nan] * 3) for n in graph.nodes]
        found = replace(graph, settings=own, regions=regions, notes=said)
        graphs.append(
            replace(found, cautions=(*cautions, *graph.cautions, *_leaks(graph, touching)))
        )
    return graphs


def complete_runs(runs: Runs, settings: ConnectivitySettings) -> tuple[Runs, list[Note]]:
    """The runs with the same regions and inputs in each, and cautions on what that cost."""
    _check_conditions(runs, settings)
    runs = _named_apart(runs)
    runs = {name: [with_inputs(run, settings) for run in own] for name, own in runs.items()}
    return _complete(runs, settings)


def clean_runs(
    runs: Runs,
    condition: str | None,
    settings: ConnectivitySettings,
    glm: GlmSettings,
    threads: int = 1,
) -> tuple[dict[str, CleanedRun], list[Note]]:
    """By name, each run that can be cleaned; and a caution for each that cannot."""
    every = [run for own in runs.values() for run in own]
    outcomes = parallel_map(lambda run: _clean(run, condition, settings, glm), every, threads)
    done, cautions = {}, []
    for run, outcome in zip(every, outcomes, strict=True):
        if isinstance(outcome, CleanedRun):
            done[run.name] = outcome
        else:
            text, reason = f"Left out {run.name}: {outcome.cause}", outcome.cause
            cautions.append(Note.caution("run_not_cleaned", text, run=run.name, reason=reason))
    return done, cautions


def part_coefficients(
    graph: Graph, runs: Runs, parts: Mapping[str, str], glm: GlmSettings = _GLM
) -> tuple[dict[str, Array], dict[str, Array]]:
    """The coefficients of `graph`'s edges in each part of the data, such as a person's session.

    `parts` has the part of each run, by name. The second result has the edges' covariances, with
    one unit for all of a person's parts. A part with too few volumes is left out.
    """
    settings, found, covariances = graph.settings, {}, {}
    runs = {name: [with_inputs(run, settings) for run in own] for name, own in runs.items()}
    places = {name: place for place, name in enumerate(graph.nodes)}
    arrows = [(places[x], places[y]) for x, y in graph.edges[["source", "target"]].to_numpy()]
    for name, own in _complete(runs, settings)[0].items():
        by_part: dict[str, list[CleanedRun]] = defaultdict(list)
        for run in own if name in graph.participants else ():
            if isinstance(cleaned := _clean(run, settings.condition, settings, glm), CleanedRun):
                by_part[parts[run.name]].append(cleaned)
        kept = {p: r for p, r in by_part.items() if sum(len(e.table) for e in r) >= MIN_VOLUMES}
        if kept:
            scaled = [pd.concat([run.table for run in part]) for part in kept.values()]
            first, second = (
                np.array([np.cov(values_of(name, table, graph.nodes).T) for table in tables])
                for tables in (scaled, _in_one_unit(list(kept.values())))
            )
            found |= zip(kept, edge_coefficients(first, arrows, graph.one_way)[0], strict=True)
            covariances |= zip(kept, pair_covariances(second, arrows, graph.one_way), strict=True)
    return found, covariances


def _serves(run: RunSeries, condition: str | None, settings: ConnectivitySettings) -> bool:
    """False for a run that has the other of two compared conditions alone, which is no fault."""
    held = {settings.condition, settings.versus}.intersection(
        run.trials.conditions if run.trials else ()
    )
    return condition is None or not held or condition in held


def _in_one_unit(parts: Sequence[Sequence[CleanedRun]]) -> list[pd.DataFrame]:
    """Each part's runs joined, with the mean of all their scales in place of each run's own."""
    unit = np.mean([run.scale for part in parts for run in part], axis=0)
    return [pd.concat([run.table * (run.scale / unit) for run in part]) for part in parts]


def _unscaled(runs: Runs, *conditions: Mapping[str, CleanedRun]) -> tuple[Tables, Tables]:
    """Two conditions' series of each participant who has both, in one unit."""
    first, second = {}, {}
    for name, own in runs.items():
        if all(parts := [[done[r.name] for r in own if r.name in done] for done in conditions]):
            first[name], second[name] = _in_one_unit(parts)
    return first, second


def _leaks(graph: Graph, touching: Collection[frozenset[str]]) -> list[Note]:
    ends = graph.edges[["source", "target"]].to_numpy()
    touch = [(x, y) for x, y in ends if frozenset((x, y)) in touching]
    pairs = [f"{x} and {y}" for x, y in touch]
    if not pairs:
        return []
    named = "; ".join(pairs[:5]) + (f"; {len(pairs) - 5} more pairs" if len(pairs) > 5 else "")
    return [
        Note.caution(
            "regions_touch",
            f"Regions that touch share signal, which adds to the edge between them ({named}). "
            "To check, give them a `gap` in [regions].",
            pairs=touch,
        )
    ]


def _check_conditions(runs: Runs, settings: ConnectivitySettings) -> None:
    trials = [run.trials for own in runs.values() for run in own if run.trials]
    known = {str(name) for one in trials for name in one.conditions}
    for key, name in (("condition", settings.condition), ("versus", settings.versus)):
        if name is not None and name not in known:
            remedy = suggest(name, known) if trials else "Give the runs' events."
            raise InputError(f"connectivity.{key} names '{name}', which no run has.", remedy)


def _complete(runs: Runs, settings: ConnectivitySettings) -> tuple[Runs, list[Note]]:
    """The runs, cut down to regions that all of them have."""
    tables = {run.name: run.table for own in runs.values() for run in own}
    columns = chosen_columns(tables, settings.regions and settings.regions + settings.exogenous)
    values = {name: values_of(name, table, columns) for name, table in tables.items()}
    measured = ~np.isin(columns, settings.exogenous)
    if len(columns) and not measured.any():
        remedy = "List only inputs there, such as a stimulus, and not the regions that they drive."
        raise InputError("Every region is in connectivity.exogenous.", remedy)
    # A volume that no region has is censored, and one of zeros does not make a region vary.
    present = {name: np.nan_to_num(v[:, measured]).any(axis=1) for name, v in values.items()}
    empty = {name: _is_constant(v[present[name]]) for name, v in values.items()}
    lacking = np.sum([np.all([empty[run.name] for run in own], 0) for own in runs.values()], 0)
    kept = lacking <= _MOST_MISSING * len(runs)
    cautions = [
        Note.caution(
            "region_left_out",
            f"Left out the region '{columns[index]}', which is empty in {lacking[index]} of "
            f"{len(runs)} participants. The regions that it drives may then seem to be directly "
            f"connected.",
            region=columns[index],
            count=lacking[index],
        )
        for index in np.flatnonzero(~kept)
    ]
    names = [column for column, keep in zip(columns, kept, strict=True) if keep]
    if len(names) < 2:
        kind = AnalysisError if cautions else InputError
        raise kind("A graph needs two or more regions.", " ".join(cautions[:3]))
    complete: dict[str, list[RunSeries]] = defaultdict(list)
    for participant, own in runs.items():
        for run in own:
            if (absent := np.flatnonzero(empty[run.name] & kept)).size:
                cautions.append(
                    Note.caution(
                        "run_lacks_region",
                        f"Left out {run.name}, in which '{columns[absent[0]]}' is empty.",
                        run=run.name,
                        region=columns[absent[0]],
                    )
                )
                continue
            held = np.where(np.c_[present[run.name]], values[run.name], 0)
            refuse_gaps(run.name, held[:, kept], names)
            table = pd.DataFrame(values[run.name][:, kept], columns=pd.Index(names))
            complete[participant].append(replace(run, table=table))
    return complete, cautions


def _is_constant(values: Array) -> Array:
    return np.isnan(values).all(axis=0) | (values == values[:1]).all(axis=0)


def _scrubbing(cleaned: Mapping[str, CleanedRun]) -> list[Note]:
    counts = sum((Counter(run.scrubbed) for run in cleaned.values()), Counter())
    marks = listed([f"{reason} ({count:,})" for reason, count in counts.items()])
    runs = [name for name, run in cleaned.items() if run.scrubbed]
    text = f"Censored as scrubbed volumes: {marks}, in {name_some(runs)}."
    return [Note.notice("volumes_scrubbed", text, counts=counts, runs=runs)] if counts else []


def _clean(
    run: RunSeries, condition: str | None, settings: ConnectivitySettings, glm: GlmSettings
) -> CleanedRun | AnalysisError:
    try:
        with blaming(run.name):
            if condition is None:
                return clean_run(run, settings, glm)
            return clean_trials(run, condition, settings, glm)
    except AnalysisError as error:
        return error


def _named_apart(runs: Runs) -> Runs:
    """Sorted. Runs are told apart by name, so those that share one gain their participant's."""
    names = Counter(run.name for own in runs.values() for run in own)
    return {
        participant: [
            replace(run, name=f"{participant} {run.name} ({number})")
            if names[run.name] > 1
            else run
            for number, run in enumerate(runs[participant], 1)
        ]
        for participant in sorted(runs)
        if runs[participant]
    }


def _with_runs(note: Note, names: list[str], total: int) -> Note:
    names = list(dict.fromkeys(names))
    return note if len(names) == total else note.at(", ".join(names), runs=names)
