"""Whether each edge's coefficient differs between two conditions."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from ...pipeline.arrays import Array
from ...pipeline.inference.corrections import holm
from ...pipeline.inference.mixed import group_test
from ...pipeline.notes import Note
from .coefficients import edge_coefficients, pair_covariances
from .graph import Graph
from .inputs import values_of
from .variance_guard import p_of_pairs

Tables = Mapping[str, pd.DataFrame]


def compare_conditions(
    graph: Graph, found_in: Tables, versus: Tables, unscaled: tuple[Tables, Tables] | None = None
) -> Graph:
    """Fit `graph` to the condition `versus` too, and test each edge's change across subjects.

    Both conditions keep the scale of the first. Standardising each apart would turn a sender that
    merely varies more into a stronger arrow. So would noise, so a difference must also pass a test
    that a change of variance cannot. Where each run has a scale of its own, that test needs the
    same series `unscaled`.
    """
    shared = [name for name in graph.participants if name in versus]
    if len(shared) < 2 or graph.edges.empty:
        note = Note.caution(
            "conditions_not_compared",
            "The conditions were not compared: that needs an edge, and two subjects with both.",
        )
        return replace(graph, cautions=(*graph.cautions, note))
    first, second = (_covariances(tables, shared, graph.nodes) for tables in (found_in, versus))
    scale = np.sqrt(np.diagonal(first, axis1=1, axis2=2))
    places = {name: place for place, name in enumerate(graph.nodes)}
    arrows = [(places[x], places[y]) for x, y in graph.edges[["source", "target"]].to_numpy()]
    own, other = (
        edge_coefficients(one / scale[:, :, None] / scale[:, None], arrows, graph.one_way)[0]
        for one in (first, second)
    )
    # Not rescaled: dividing by one condition's own estimates would bias the change in variance.
    ours, theirs = (
        pair_covariances(_covariances(tables, shared, graph.nodes), arrows, graph.one_way)
        for tables in unscaled or (found_in, versus)
    )
    test = group_test(own - other)
    p = np.maximum(test.p, p_of_pairs(ours, theirs, np.sign(test.effect), graph.one_way))
    edges = graph.edges.assign(
        versus_mean=other.mean(axis=0),
        difference=test.effect,
        difference_se=np.sqrt(test.variance),
        p_difference=p,
        p_difference_holm=holm(p),
    )
    values = np.full((len(graph.participants), len(edges)), np.nan)
    values[np.isin(graph.participants, shared)] = other
    return replace(
        graph, edges=edges, coefficients=graph.coefficients.assign(versus=values.ravel())
    )


def _covariances(tables: Tables, names: list[str], nodes: tuple[str, ...]) -> Array:
    return np.array([np.cov(values_of(name, tables[name], nodes).T) for name in names])
