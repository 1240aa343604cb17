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

# The least share of a region's variance from trial to trial that is taken to be signal. Without a
# floor, a weak edge could have any slope at all, and no difference in it could ever be found.
_LEAST_RELIABILITY = 1 / 3


def compare_conditions(
    graph: Graph, found_in: Mapping[str, pd.DataFrame], versus: Mapping[str, pd.DataFrame]
) -> Graph:
    """Fit `graph` to the condition `versus` too, and test each edge's change across subjects.

    Both conditions keep the scale of the first. Standardising each apart would turn a sender that
    merely varies more into a stronger arrow. So would noise, which `_p_despite_noise` allows for.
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
    first, second = (one / scale[:, :, None] / scale[:, None] for one in (first, second))
    own, other = (edge_coefficients(one, arrows, graph.one_way)[0] for one in (first, second))
    blocks = (pair_covariances(one, arrows, graph.one_way) for one in (first, second))
    test = group_test(own - other)
    p = np.maximum(test.p, _p_despite_noise(*blocks, np.sign(test.effect), graph.one_way))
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


def _p_despite_noise(first: Array, second: Array, signs: Array, one_way: Array) -> Array:
    """The largest p of a change in slope with these signs, over the noise that the data allow.

    `first` and `second` are covariances [subject, edge, end, end]. Noise in the sender shrinks a
    slope, and less so where the sender varies more. But with one true slope and the same noise in
    both conditions, the change in covariance is that slope times the change in the sender's
    variance. The slope lies between those of the regression and of the reverse regression (Frisch
    1934), so both are tested. An edge that is no single arrow must pass with either end as sender.
    """
    change, usual = first - second, (first + second).mean(axis=0) / 2
    covariance = usual[:, 0, 1]
    least = np.maximum(covariance**2 / (usual[:, 0, 0] * usual[:, 1, 1]), _LEAST_RELIABILITY)
    p = np.zeros(len(signs))
    for sender, applies in enumerate((np.ones_like(one_way), ~one_way)):
        for reliability in (1, least):
            slope = covariance / (reliability * usual[:, sender, sender])
            test = group_test(change[..., 0, 1] - slope * change[..., sender, sender])
            p = np.maximum(p, applies * np.where(np.sign(test.effect) == signs, test.p, 1))
    return p


def _covariances(
    tables: Mapping[str, pd.DataFrame], names: list[str], nodes: tuple[str, ...]
) -> Array:
    return np.array([np.cov(values_of(name, tables[name], nodes).T) for name in names])
