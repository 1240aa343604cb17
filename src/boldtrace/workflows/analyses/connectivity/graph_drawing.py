"""A graph as SVG: on a ring, and on a glass brain. The report's script finds edges by number."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from markupsafe import Markup

from ....pipeline.arrays import Array
from ....rois.connectivity.direction.orientation import INDIRECT_ABOVE
from ....rois.connectivity.export import printable
from ....rois.connectivity.graph import Graph, known_values
from ...report.page import render

_POSITIVE, _NEGATIVE = "#D55E00", "#0072B2"
_FEW_NODES = 12  # up to this, labels lie flat and edges show their coefficients
_LONGEST_LABEL = 32
_LETTER = 7.4  # the width of a label's letter, in the drawing's units
# The axes across and up, where the view's origin lies, and the marks at its two sides.
_VIEWS = ((1, 2, (115, 105), "PA"), (0, 2, (290, 105), "LR"), (0, 1, (465, 85), "LR"))


def to_svg(graph: Graph) -> str:
    return f"{ring(graph, ring_order(graph))}\n"


def ring_order(graph: Graph) -> list[str]:
    """Follow the strongest edges, so that joined regions lie side by side."""
    around: dict[str, list[str]] = {node: [] for node in graph.nodes}
    for edge in sorted(known_values(graph.edges), key=lambda edge: abs(edge["coefficient_mean"])):
        around[edge["source"]].append(edge["target"])
        around[edge["target"]].append(edge["source"])
    order: dict[str, None] = {}
    waiting = list(graph.nodes[::-1])
    while waiting:
        if (node := waiting.pop()) not in order:
            order[node] = None
            waiting += around[node]
    return list(order)


def ring(graph: Graph, order: Sequence[str]) -> Markup:
    few = len(order) <= _FEW_NODES
    radius = max(125.0, 4.0 * len(order))
    angles = 2 * np.pi * (np.arange(len(order)) + 0.5) / len(order) - np.pi
    if len(order) == 2:
        angles = np.array([np.pi, 0])
    outward = np.c_[np.cos(angles), np.sin(angles)]
    labels, reach = [], np.full(2, radius + 24)
    for node, unit, angle in zip(order, outward, np.degrees(angles), strict=True):
        text, left = _shortened(node), unit[0] < -1e-6
        x, y = start = unit * (radius + 14)
        along = np.array([1, 0]) if few else abs(unit)
        reach = np.maximum(reach, abs(start) + along * _LETTER * len(text) + 12)
        turn = 0 if few else angle + 180 * left
        labels.append(
            {"text": text, "x": x, "y": y, "turn": turn, "anchor": "end" if left else "start"}
        )
    places = dict(zip(order, outward * radius, strict=True))
    reach[0] = max(reach[0], 215)
    return render(
        "graph_drawing.html",
        box=(-reach[0], -reach[1], 2 * reach[0], 2 * reach[1] + 40),
        outlines=[],
        edges=_edges(
            graph, places, 7 if few else 4, 1 if few else 0.6, inward=0.25 * (not few), numbered=few
        ),
        nodes=_nodes(places, 7 if few else 4),
        labels=labels,
        font=13,
        key=reach[1] + 14,
    )


def glass_brain(graph: Graph) -> Markup | None:
    """Three projections of the regions whose centres are known."""
    centres = _centres(graph)
    if len(centres) < 2:
        return None
    edges, nodes, labels, outlines = [], [], [], []
    numbers = {name: str(number) for number, name in enumerate(centres, 1)}
    for across, up, origin, sides in _VIEWS:
        places = {name: origin + xyz[[across, up]] * (1, -1) for name, xyz in centres.items()}
        edges += _edges(graph, places, 2.6, 0.45, aside=0.12)
        nodes += _nodes(places, 2.6)
        outlines += [_path(origin + line * (1, -1)) for line in _outlines(across, up)]
        marks = [(sides[0], origin[0] - 65 - 30 * across, 20), (sides[1], origin[0] + 65, 20)]
        if len(centres) <= _FEW_NODES:
            # Each on its own hemisphere's side, as left and right coincide in the first view.
            marks += [
                (numbers[n], x + np.copysign(7, centres[n][0]), y - 5)
                for n, (x, y) in places.items()
            ]
        labels += [{"text": t, "x": x, "y": y, "turn": 0, "anchor": "middle"} for t, x, y in marks]
    return render(
        "graph_drawing.html",
        box=(0, 0, 550, 200),
        outlines=outlines,
        edges=edges,
        nodes=nodes,
        labels=labels,
        font=7.5,
        key=None,
    )


def glass_brain_key(graph: Graph) -> str:
    numbered = [f"{number} {name}" for number, name in enumerate(_centres(graph), 1)]
    return ", ".join(numbered) if len(numbered) <= _FEW_NODES else ""


def edge_name(edge: Mapping[str, Any]) -> str:
    sign = "--" if not edge["directed"] else "<->" if edge.get("two_way") else "->"
    return printable(f"{edge['source']} {sign} {edge['target']}")


def _centres(graph: Graph) -> dict[str, Array]:
    rows = (row for row in known_values(graph.regions) if row.keys() >= set("xyz"))
    return {row["region"]: np.array([row[axis] for axis in "xyz"]) for row in rows}


def _edges(
    graph: Graph,
    places: Mapping[str, Array],
    gap: float,
    scale: float,
    inward: float = 0,
    aside: float = 0,
    numbered: bool = False,
) -> list[dict[str, Any]]:
    drawn = []
    for index, edge in enumerate(known_values(graph.edges)):
        if edge["source"] not in places or edge["target"] not in places:
            continue
        start, end, weight = (
            places[edge["source"]],
            places[edge["target"]],
            edge["coefficient_mean"],
        )
        middle = (start + end) / 2
        control = middle * (1 - inward) + aside * _left_of(end - start)
        width = scale * (1 + 5 * min(abs(weight), 1))
        ends, heads = [start, end], []
        for side, pointed in enumerate(
            (edge["directed"] and edge.get("two_way"), edge["directed"])
        ):
            heading, head = _unit(ends[side] - control), scale * 8 + 1.5 * width
            ends[side] = tip = ends[side] - heading * (gap + scale)
            if pointed:
                ends[side] = tip - heading * head * 0.9
                wings = tip - heading * head + np.outer([0.42, -0.42], _left_of(heading)) * head
                heads.append(_path(np.vstack([tip, wings])))
        drawn.append(
            {
                "index": index,
                "title": f"{edge_name(edge)}: {weight:.2f}",
                "path": "M{:.1f},{:.1f} Q{:.1f},{:.1f} {:.1f},{:.1f}".format(
                    *ends[0], *control, *ends[1]
                ),
                "heads": heads,
                "indirect": edge.get("p_no_edge", 0) > INDIRECT_ABOVE,
                "width": width,
                "colour": _NEGATIVE if weight < 0 else _POSITIVE,
                "number": (f"{weight:.2f}", *(0.62 * start + 0.38 * end)) if numbered else None,
            }
        )
    return drawn


def _nodes(places: Mapping[str, Array], radius: float) -> list[dict[str, Any]]:
    return [
        {"name": printable(n), "x": x, "y": y, "radius": radius} for n, (x, y) in places.items()
    ]


@cache
def _outlines(across: int, up: int) -> list[Array]:
    """The template brain's silhouette, and its white matter in one central slice, in mm."""
    from contourpy import contour_generator

    from ....pipeline.space.template import TEMPLATE_GRID, template_mask, tissue_priors

    shape, affine = TEMPLATE_GRID
    depth = 3 - across - up
    x, y = (affine[axis, 3] + affine[axis, axis] * np.arange(shape[axis]) for axis in (across, up))
    white = tissue_priors()[2].take(int(shape[depth] * (0.36, 0.5, 0.45)[depth]), depth)
    lines = []
    for image, level in ((template_mask().sum(axis=depth), 2.5), (white, 0.5)):
        closed = np.pad(image[1:-1, 1:-1], 1).T
        lines += [np.asarray(line) for line in contour_generator(x, y, closed).lines(level)]
    return [line for line in lines if len(line) > 30]


def _path(points: Array) -> str:
    return "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in points) + "Z"


def _unit(vector: Array) -> Array:
    return vector / max(float(np.hypot(*vector)), 1e-9)


def _left_of(vector: Array) -> Array:
    return np.array([vector[1], -vector[0]])


def _shortened(name: str) -> str:
    name = printable(name)
    return name if len(name) <= _LONGEST_LABEL else f"{name[: _LONGEST_LABEL - 11]}…{name[-10:]}"
