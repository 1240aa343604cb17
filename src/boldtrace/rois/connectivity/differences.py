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
    merely varies more into a stronger arrow. So would noise, so a difference must also pass a test
    that a change of variance cannot.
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
    ours, theirs = (pair_covariances(one, arrows, graph.one_way) for one in (first, second))
    test = group_test(own - other)
    of_slopes = _p_of_slopes(ours, theirs, np.sign(test.effect))
    p = np.maximum(test.p, np.where(graph.one_way, of_slopes, _p_beyond_variances(ours - theirs)))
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


def _p_of_slopes(first: Array, second: Array, signs: Array) -> Array:
    """The largest p of a change in slope with these signs, over the noise that the data allow.

    `first` and `second` are covariances [subject, edge, end, end], the sender first. Noise shrinks
    a slope, and less so where the sender varies more. But with one true slope and the same noise in
    both conditions, the change in covariance is that slope times the change in the sender's
    variance. The slope lies between those of the regression and of the reverse regression (Frisch
    1934), so both are tested.
    """
    change, usual = first - second, (first + second).mean(axis=0) / 2
    slope = usual[:, 0, 1] / usual[:, 0, 0]
    least = np.maximum(slope * usual[:, 0, 1] / usual[:, 1, 1], _LEAST_RELIABILITY)
    tests = [group_test(change[..., 0, 1] - b * change[..., 0, 0]) for b in (slope, slope / least)]
    return np.max([np.where(np.sign(one.effect) == signs, one.p, 1) for one in tests], axis=0)


def _p_beyond_variances(change: Array) -> Array:
    """The p of a change in covariances [subject, edge, end, end] whose determinant is negative.

    Whichever end sends, inputs or noise that vary more add a covariance matrix, and its determinant
    cannot be negative. The mean's determinant is tested by the delta method.
    """
    mean = change.mean(axis=0)
    variances = mean[:, 0, 0] * change[..., 1, 1] + mean[:, 1, 1] * change[..., 0, 0]
    tangent = variances - 2 * mean[:, 0, 1] * change[..., 0, 1] - np.linalg.det(mean)
    test = group_test(tangent)
    return np.where(test.effect < 0, test.p, 1)


def _covariances(
    tables: Mapping[str, pd.DataFrame], names: list[str], nodes: tuple[str, ...]
) -> Array:
    return np.array([np.cov(values_of(name, tables[name], nodes).T) for name in names])
