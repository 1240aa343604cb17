"""What the report says of the graph."""

from markupsafe import Markup

from ....pipeline.wording import listed
from ....rois.connectivity.graph import Graph
from ....rois.connectivity.storage import read_graphs
from ...report import page
from ..results import Contribution, Results
from ..step_names import GRAPH_STEP
from .graph_section import graph_section, graph_summary
from .methods import graph_methods

_ANCHOR = "graph"


def _report(results: Results) -> Contribution:
    if GRAPH_STEP not in results.finished:
        return Contribution()
    folder = results.folder
    graphs = read_graphs(folder.group, folder.prefix)
    section = graph_section(graphs, folder.figures, folder.prefix)
    anchor = Markup('<span id="{}"></span>').format(_ANCHOR)
    opening = f"We searched for a directed graph among {listed(graphs[0].nodes)}."
    return Contribution(
        cards=[_card(results, graphs[0])],
        findings=[page.Section(section.title, anchor + section.body)],
        methods=[opening, graph_methods(graphs[0])],
    )


def _card(results: Results, graph: Graph) -> Markup:
    sentence, reasons = graph_summary(graph)
    scope = "An arrow rests on a model learned from simulations; it is no proof of cause."
    if results.comparison:
        scope += " The graph is of all participants and sessions together."
    body = page.join(page.aside(scope), page.paragraph(sentence), page.cautions(reasons))
    figure = results.folder.figures / f"{results.folder.prefix}graph.svg"
    return page.card("Connectivity", f"#{_ANCHOR}", body, figure)


REPORT = _report
