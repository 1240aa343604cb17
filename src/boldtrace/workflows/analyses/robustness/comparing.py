"""The action that follows each finding through the variants, and without each participant."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar

import pandas as pd

from ....pipeline import output_names
from ....pipeline.errors import BoldtraceError
from ....pipeline.inference.design import split_scan
from ....pipeline.inference.factorial.formula_design import NamedModel
from ....pipeline.inference.findings.conjunction import conjoin_maps
from ....pipeline.inference.maps import GroupMap, analyse_group
from ....pipeline.inference.settings import DEFAULT_MODEL
from ....pipeline.tables import read_table, write_table
from ....rois.connectivity.graph import Graph
from ....rois.connectivity.storage import read_graphs
from ....rois.connectivity.study import analyse_connectivity
from ...analysis import Analysis
from ...destination.output_folder import OutputFolder
from ...stages.step import Context
from ..behaviour.stored_regressors import current_catalogue
from ..cohort import Cohort, Reading, group_step_name
from ..group import edges
from ..group.map_files import stored_map
from ..group.questions import Question
from ..group.row_bases import Basis
from ..group.subject_maps import tested_maps
from ..regions.effects import RegionEffects, RegionModels
from ..regions.stored_series import cohort_series
from ..regions.testing import answer
from ..step_names import EDGE_TESTS_STEP, GRAPH_STEP, TESTS_STEP
from . import findings
from .findings import Row

Result = TypeVar("Result")

MAIN, WITHOUT = "main", "without "
_PERMUTATIONS = 1000  # for each participant left out: p near .05 is then good to .007
_FEWEST = 3  # participants, so that two are left


@dataclass(frozen=True)
class FollowedMap:
    """A group map, with the basis of each of its `parts`. Only a conjunction has several."""

    name: str
    step: str
    question: Question
    parts: Mapping[str, Basis | None]


@dataclass(frozen=True)
class _Stored:
    """The group results of one analysis. Those of a step that has not finished are None."""

    folder: OutputFolder
    scope: str
    finished: frozenset[str]

    def group_map(self, one: FollowedMap) -> GroupMap | None:
        is_current = self._has(one.step)
        return stored_map(self.folder, one.name, None, one.question.name) if is_current else None

    def tests(self, step: str, name: str, question: Question) -> pd.DataFrame | None:
        """One group test's rows in the table of regions or of edges."""
        table = read_table(self.folder.group_file(name)) if self._has(step) else None
        return None if table is None else table.loc[table["model"].astype(str) == question.label]

    def graph(self) -> Graph | None:
        folder = self.folder
        return read_graphs(folder.group, folder.prefix)[0] if self._has(GRAPH_STEP) else None

    def _has(self, step: str) -> bool:
        return self.scope + group_step_name(self.folder, step) in self.finished


def compare(
    context: Context,
    cohort: Cohort,
    analysis: Analysis,
    asked: Sequence[Question],
    maps: Sequence[FollowedMap],
    models: RegionModels,
    variants: Sequence[str],
) -> None:
    cohort, folder = cohort.after(context), cohort.folder
    stored = {MAIN: _Stored(folder, "", context.finished)} | {
        name: _Stored(folder.of_variant(name), f"{folder.variant_scope(name)}/", context.finished)
        for name in variants
    }
    rows = [row for one in maps for row in _clusters(one, stored, cohort, analysis.seed, context)]
    effects = cache(partial(RegionEffects, context, cohort, models))
    rows += [row for question in asked for row in _regions(question, stored, effects)]
    rows += _edges(stored, cohort, models.reading, analysis, context)
    for question in asked[1:]:
        rows += _edge_tests(question, stored, cohort, models.reading, analysis, context)
    result = pd.DataFrame(rows).reindex(columns=findings.COLUMNS).astype({"n": "Int64"})
    write_table(folder.group_file(output_names.ROBUSTNESS), result)


def _clusters(
    followed: FollowedMap,
    stored: Mapping[str, _Stored],
    cohort: Cohort,
    seed: int,
    context: Context,
) -> Iterator[Row]:
    main, question = stored[MAIN].group_map(followed), followed.question
    if main is None or not (clusters := findings.significant_clusters(main)):
        return
    maps = {part: tested_maps(cohort, part, question, own) for part, own in followed.parts.items()}
    count = min(question.settings.permutations, _PERMUTATIONS)
    settings = question.settings.model_copy(update={"permutations": count, "small_volumes": ()})
    others = question.participants(), cohort.folder.space, seed, context.threads
    model = question.model(cohort)

    def test(left_out: str) -> GroupMap:
        found = {
            part: analyse_group(_without(own, left_out), settings, *others, model=model)
            for part, own in maps.items()
        }
        return conjoin_maps(found, settings) if len(found) > 1 else found[followed.name]

    readers = {key: partial(one.group_map, followed) for key, one in stored.items()}
    keys = {"kind": "cluster", "test": followed.name, "model": question.label}
    for variant, other in _each(readers, main.participant_ids, test):
        for finding, (sign, points) in clusters.items():
            row = findings.cluster_row(sign, points, other)
            yield {"variant": variant, "finding": finding} | keys | row


def _regions(
    question: Question, stored: Mapping[str, _Stored], fitted: Callable[[], RegionEffects]
) -> Iterator[Row]:
    source, alpha = (TESTS_STEP, output_names.REGION_TESTS, question), question.settings.alpha
    if (main := stored[MAIN].tests(*source)) is None or not len(main):
        return
    main = findings.default_rows(main)
    significant: Any = findings.plain(main.loc[main["p_holm"] <= alpha]).to_dict("records")
    if not significant:
        return
    effects = fitted()
    subjects = effects.of(question)

    def test(left_out: str) -> pd.DataFrame:
        return answer(question, effects, _without(subjects, left_out)).tests

    readers = {key: partial(one.tests, *source) for key, one in stored.items()}
    for variant, other in _each(readers, _people(subjects, question.model(effects.cohort)), test):
        own = None if other is None else findings.default_rows(other)
        for row in significant:
            keys = {"kind": "region", "test": row["contrast"], "finding": row["region"]}
            found = findings.tested_row(row, own, ("contrast", "region"), alpha)
            yield {"variant": variant, "model": question.label} | keys | found


def _edge_tests(
    question: Question,
    stored: Mapping[str, _Stored],
    cohort: Cohort,
    reading: Reading,
    analysis: Analysis,
    context: Context,
) -> Iterator[Row]:
    """Without a participant, the graph stays as it is."""
    source, alpha = (EDGE_TESTS_STEP, output_names.EDGE_TESTS, question), question.settings.alpha
    main, graph, model = stored[MAIN].tests(*source), stored[MAIN].graph(), question.model(cohort)
    if main is None or graph is None or model is None:
        return
    if not (significant := list(findings.edge_names(main.loc[main["p_holm"] <= alpha]))):
        return
    values, covariances = edges.coefficients(
        context, graph, cohort, reading, analysis.glm, question
    )

    def test(left_out: str) -> pd.DataFrame:
        return edges.edge_tests(graph, _without(values, left_out), covariances, model, alpha)

    readers = {key: partial(one.tests, *source) for key, one in stored.items()}
    keys = {"kind": "edge test", "test": "graph", "model": question.label}
    for variant, other in _each(readers, _people(values, model), test):
        for finding, row in significant:
            found = findings.tested_row(row, other, ("source", "target"), alpha)
            yield {"variant": variant, "finding": finding} | keys | found


def _edges(
    stored: Mapping[str, _Stored],
    cohort: Cohort,
    reading: Reading,
    analysis: Analysis,
    context: Context,
) -> Iterator[Row]:
    if (main := stored[MAIN].graph()) is None or not len(main.edges):
        return
    series = cohort_series(cohort, reading, current_catalogue(context, cohort.folder).tested)
    settings = main.settings.model_copy(update={"resamples": 0, "compare": ()})

    def search(left_out: str) -> Graph:
        own = _without(series, left_out)
        return analyse_connectivity(own, settings, analysis.glm, analysis.seed, context.threads)[0]

    for variant, other in _each({key: one.graph for key, one in stored.items()}, series, search):
        for finding, edge in findings.edge_names(main.edges):
            keys = {"variant": variant, "kind": "edge", "test": "graph", "finding": finding}
            yield keys | {"model": DEFAULT_MODEL} | findings.edge_row(edge, other)


def _each(
    readers: Mapping[str, Callable[[], Result | None]],
    subjects: Collection[str],
    analyse: Callable[[str], Result],
) -> Iterator[tuple[str, Result | None]]:
    """The stored results, and then those of the main analysis without each of its `subjects`."""
    yield from ((variant, read()) for variant, read in readers.items())
    for name in subjects if len(subjects) >= _FEWEST else ():
        try:
            result = analyse(name)
        except BoldtraceError:  # as when a group is left with one member
            result = None
        yield WITHOUT + name, result


def _without(scans: Mapping[str, Result], participant_id: str) -> dict[str, Result]:
    return {scan: one for scan, one in scans.items() if split_scan(scan)[0] != participant_id}


def _people(scans: Collection[str], model: NamedModel | None) -> Collection[str]:
    return model.design(scans).people if model else scans
