"""A graph in words, and its section of a report, with the page that inspects it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ....pipeline.notes import Note
from ....pipeline.outputs import write_text
from ....pipeline.wording import counted, name_some
from ....rois.connectivity.graph import Graph, known_values
from ...report import page
from ...report.references import reference_list
from .graph_drawing import edge_name, glass_brain, glass_brain_key, ring, ring_order, to_svg
from .methods import graph_methods

# A finding that a repeat would miss one time in five, the usual bar for power.
_STABLE = 0.8
_METHOD_NAMES = {
    "images": "IMaGES",
    "ges": "GES",
    "ges-lingam": "GES with LiNGAM",
    "direct-lingam": "DirectLiNGAM",
    "ica-lingam": "ICA-LiNGAM",
}


def graph_summary(graph: Graph, most_named: int = 8) -> tuple[str, list[Note]]:
    """A sentence that gives the result, and the reasons for caution."""
    edges, arrows = known_values(graph.edges), int(np.sum(graph.edges["directed"].to_numpy()))
    trials = f" on '{graph.settings.condition}' trials" if graph.settings.condition else ""
    found = counted(len(edges), "edge") if edges else "no edge"
    data = f"{len(graph.nodes)} regions in {counted(len(graph.participants), 'subject')}{trials}"
    sentence = f"Among {data}, {_title(graph)} finds {found}"
    if edges:
        sentence += f", {arrows or 'none'} with a direction"
    if 0 < len(edges) <= most_named:
        sentence += ": " + ", ".join(map(_named, edges))
    cautions = [*graph.cautions, *_unstable(edges)]
    if mixed := sum(edge.get("p_coefficient", 0) > 0.05 for edge in edges):
        cautions.append(
            Note.caution(
                "uncertain_coefficients",
                f"With a mean coefficient that may be zero: {counted(mixed, 'edge')}.",
                count=mixed,
            )
        )
    if graph.fit["rmsea"] > 0.1:
        cautions.append(
            Note.caution(
                "poor_fit",
                f"The graph leaves correlations unexplained (RMSEA {graph.fit['rmsea']:.2f}). "
                "There may be weak edges, loops or inputs that regions share.",
                rmsea=graph.fit["rmsea"],
            )
        )
    return f"{sentence}.", cautions


def _named(edge: dict[str, Any]) -> str:
    return edge_name(edge).replace(" <-> ", " ↔ ").replace(" -> ", " → ").replace(" -- ", " — ")


def _unstable(edges: Sequence[dict[str, Any]]) -> list[Note]:
    """Names each edge, or its arrow if it has one, that resamples often lose."""
    shares = {
        _named(edge): edge.get("stability_arrow" if edge["directed"] else "stability", 1)
        for edge in edges
    }
    shaky = [
        f"{name} ({shares[name]:.0%})"
        for name in sorted(shares, key=shares.__getitem__)
        if shares[name] < _STABLE
    ]
    text = f"Found in fewer than {_STABLE:.0%} of resamples: {name_some(shaky)}."
    return [Note.caution("unstable_edges", text, count=len(shaky))] if shaky else []


def edge_table(graph: Graph) -> pd.DataFrame:
    """The columns of `edges.tsv` that a reader wants first."""
    edges = graph.edges
    columns = {
        "edge": [edge_name(edge) for edge in known_values(edges)],
        "coefficient": edges["coefficient_mean"].round(2),
        "sd": edges["coefficient_sd"].round(2),
        "p_direction": _two_digits(edges["p_direction"]),
        **{name: edges[name].round(2) for name in ("p_both", "p_no_edge") if name in edges},
        "stability": edges["stability"].round(2),
        "stability_arrow": edges["stability_arrow"].round(2),
    }
    if "difference" in edges:
        columns[f"minus {graph.settings.versus}"] = edges["difference"].round(2)
        columns["p_holm"] = _two_digits(edges["p_difference_holm"])
    return pd.DataFrame(columns | {"direction": edges["reason"]})


def graph_section(
    graphs: Sequence[Graph], folder: Path, figures: Path, prefix: str = ""
) -> page.Section:
    """The first graph is the result, and the rest stand beside it. Saves `graph.svg`.

    `folder` holds the graphs' tables.
    """
    graph, order = graphs[0], ring_order(graphs[0])
    write_text(figures / f"{prefix}graph.svg", to_svg(graph))
    sentence, cautions = graph_summary(graph)
    viewer = page.render(
        "graph.html",
        data=json.dumps([_inspected(one) for one in graphs], allow_nan=False),
        panels=[{"title": _title(one), "ring": ring(one, order)} for one in graphs],
        resampled=any(one.resamples and len(one.edges) for one in graphs),
        brain=glass_brain(graph),
        brain_key=glass_brain_key(graph),
    )
    parts = [page.paragraph(sentence), page.cautions(cautions), viewer]
    parts.append(page.source(figures / f"{prefix}graph.svg"))
    if len(graph.edges):
        parts += [page.table(edge_table(graph), folder / f"{prefix}edges.tsv")]
    parts.append(
        page.paragraph(
            "p_direction is the probability that the listed arrow is false, p_both that the edge "
            "runs both ways, and p_no_edge that it is indirect. They hold as far as these regions "
            "behave like the simulated ones that they were learned from, so an arrow is no proof "
            "of cause. A region left out can join two others, and noise shrinks coefficients."
        )
    )
    for other in graphs[1:]:
        sentence, own = graph_summary(other)
        extra = page.cautions([caution for caution in own if caution not in cautions])
        body = page.join(page.paragraph(sentence), extra, page.table(edge_table(other)))
        parts.append(page.folded(f"The edges of {_title(other)}", body))
    fits = pd.DataFrame([{"method": _title(one)} | one.fit for one in graphs])
    parts.append(page.folded("Fit", page.table(fits)))
    parts.append(page.folded("Regions", page.table(graph.regions.dropna(axis=1, how="all"))))
    if graph.notes:
        parts.append(page.folded("Cleaning", page.join(*map(page.paragraph, graph.notes))))
    return page.Section("Connectivity", page.join(*parts))


def write_graph_report(graphs: Sequence[Graph], folder: Path) -> Path:
    paragraph = graph_methods(graphs[0])
    references = map(page.aside, reference_list(paragraph.keys))
    methods = page.Section("Methods", page.join(page.paragraph(paragraph.text), *references))
    page.write_page(
        folder / "report.html", "Directed graph", [graph_section(graphs, folder, folder), methods]
    )
    return folder / "report.html"


def _inspected(graph: Graph) -> dict[str, Any]:
    values = graph.coefficients["coefficient"].to_numpy().reshape(len(graph.participants), -1)
    edges = zip(known_values(graph.edges.round(4)), values.T.round(3).tolist(), strict=True)
    return {
        "method": _title(graph),
        "versus": graph.settings.versus,
        "participants": graph.participants,
        "edges": [edge | {"values": own} for edge, own in edges],
    }


def _title(graph: Graph) -> str:
    name, rule = _METHOD_NAMES[graph.method], graph.settings.rule
    return name if rule == "safe" else f"{name} ({rule})"


def _two_digits(values: Any) -> list[float]:
    return [float(f"{value:.2g}") for value in values]
