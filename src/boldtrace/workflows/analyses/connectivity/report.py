"""What the report says of the graph."""

from ....pipeline.notes import Note
from ....pipeline.wording import listed
from ....rois.connectivity.graph import Graph
from ....rois.connectivity.storage import read_graphs
from ...report import page
from ..results import Contribution, Results
from ..step_names import GRAPH_STEP
from .graph_section import graph_section, graph_summary
from .methods import graph_methods

_MOST_LISTED = 20
_NO_PROOF = Note.caution("arrow_is_no_proof", "An arrow is no proof of cause.")


def _report(results: Results) -> Contribution:
    if GRAPH_STEP not in results.finished:
        return Contribution()
    folder = results.folder
    graphs = read_graphs(folder.group, folder.prefix)
    section = graph_section(graphs, folder.group, folder.figures, folder.prefix)
    nodes = graphs[0].nodes
    among = listed(nodes) if len(nodes) <= _MOST_LISTED else f"{len(nodes)} regions"
    opening = f"We searched for a directed graph among {among}."
    return Contribution(
        answers=[_answer(results, graphs[0], section.anchor)],
        findings=[section],
        methods=[opening, graph_methods(graphs[0])],
    )


def _answer(results: Results, graph: Graph, anchor: str) -> page.Answer:
    text, doubts = graph_summary(graph)
    if results.comparison or results.analysis.group.tests:
        text += " The graph is of all participants and sessions together."
    has_arrows = bool(graph.edges["directed"].to_numpy().any())
    return page.Answer("Graph", anchor, text, doubts + [_NO_PROOF] * has_arrows, rank=2)


REPORT = _report
