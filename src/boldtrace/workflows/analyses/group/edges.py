"""The action that puts the named group tests to the coefficients of the graph's edges."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ....pipeline import output_names
from ....pipeline.arrays import Array
from ....pipeline.errors import BoldtraceError
from ....pipeline.glm.settings import GlmSettings
from ....pipeline.inference.corrections import holm
from ....pipeline.inference.factorial.formula_design import NamedModel
from ....pipeline.inference.regions import TEST_COLUMNS, feature_tests
from ....pipeline.notes import Note, store_notes
from ....pipeline.outputs import write_json
from ....pipeline.tables import write_table
from ....rois.connectivity.graph import Graph
from ....rois.connectivity.storage import read_graphs
from ....rois.connectivity.study import part_coefficients
from ....rois.connectivity.variance_guard import p_in_design
from ...stages.step import Context
from ..behaviour.stored_regressors import current_catalogue
from ..cohort import Cohort, Reading
from ..regions.stored_series import cohort_series
from .questions import Question

_COLUMNS = ["model", "source", "target", "directed", *TEST_COLUMNS, "hangs_on"]


def tests(
    context: Context, cohort: Cohort, reading: Reading, glm: GlmSettings, asked: Sequence[Question]
) -> None:
    cohort, folder = cohort.after(context), cohort.folder
    graph, tables, notes = read_graphs(folder.group, folder.prefix)[0], [], []
    for question in asked if len(graph.edges) else ():
        model = question.model(cohort)
        assert model is not None
        values, covariances = coefficients(context, graph, cohort, reading, glm, question)
        try:
            tables.append(edge_tests(graph, values, covariances, model, question.settings.alpha))
        except BoldtraceError as error:
            text = f"The edges have no test. {error.cause}"
            notes.append(Note.caution("no_edge_test", text, model=model.name, reason=error.cause))
    table = pd.concat(tables) if tables else pd.DataFrame()
    write_table(folder.group_file(output_names.EDGE_TESTS), table.reindex(columns=_COLUMNS))
    write_json(folder.group_file(output_names.EDGE_TESTS_SIDECAR), store_notes(notes))


def coefficients(
    context: Context,
    graph: Graph,
    cohort: Cohort,
    reading: Reading,
    glm: GlmSettings,
    question: Question,
) -> tuple[dict[str, Array], dict[str, Array]]:
    """By scan, the coefficient of each of the graph's edges and, for sessions, its covariances."""
    if not question.by_session:
        values = graph.coefficients["coefficient"].to_numpy().reshape(len(graph.participants), -1)
        return dict(zip(graph.participants, values, strict=True)), {}
    series = cohort_series(cohort, reading, current_catalogue(context, cohort.folder).tested)
    scans = {run.name: scan for scan, own in question.scans(cohort.runs).items() for run in own}
    return part_coefficients(graph, series, scans, glm)


def edge_tests(
    graph: Graph,
    values: Mapping[str, Array],
    covariances: Mapping[str, Array],
    model: NamedModel,
    alpha: float,
) -> pd.DataFrame:
    """A row for each edge. `p_holm` corrects over the edges.

    A change within people must also pass a test that a change of variance cannot.
    """
    design = model.design(values)
    effects = np.array([values[scan] for scan in design.scans])
    found = feature_tests(effects, None, design, alpha)
    if design.within:
        blocks = np.array([covariances[scan] for scan in design.scans])
        p = np.maximum(found["p"], p_in_design(blocks, effects, graph.one_way, design))
        z = -ndtri(p.clip(max=0.5)) if "f" in found else -ndtri(p / 2) * np.sign(found["z"])
        found |= {"z": z + 0.0, "p": p, "p_holm": holm(p)}  # adding 0 turns -0 into 0
        found["hangs_on"] = np.where(found["p_holm"] <= alpha, found["hangs_on"], np.nan)
    return graph.edges.loc[:, ["source", "target", "directed"]].assign(model=model.name, **found)
