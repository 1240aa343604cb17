import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from boldtrace.pipeline.confound_names import MOTION_COLUMNS
from boldtrace.rois.cleaning import RunSeries
from boldtrace.rois.connectivity.methods import find_graph
from boldtrace.rois.connectivity.samples import standardise
from boldtrace.rois.connectivity.settings import ConnectivitySettings
from boldtrace.rois.connectivity.spikes import find_spikes, without
from boldtrace.rois.connectivity.study import analyse_connectivity

QUICK = ConnectivitySettings(resamples=0)


def smooth(values):
    return standardise(lfilter([1, 2, 1], [1, -0.5], values))


def gaussian(rng, length):
    return smooth(rng.normal(size=length))


def skewed(rng, length):
    return smooth(rng.gamma(0.3, size=length))


def spoiled(series, artefact, degrees):
    rng = np.random.default_rng(1)
    return {
        name: table + np.outer(artefact(rng, len(table)), pd.Series(degrees)[table.columns])
        for name, table in series.items()
    }


def spikes(rng, length):
    return -8.0 * (rng.random(length) < 0.02)


def arrows(graph):
    return {(edge.source, edge.target) for edge in graph.edges.itertuples() if edge.directed}


@pytest.mark.parametrize("others", [0, 0.3])
def test_spikes_in_a_sender_do_not_make_it_a_receiver(others, linear_study, planted):
    degrees = dict.fromkeys("abce", others) | {"d": 1}
    for inputs, least in ((gaussian, 0), (skewed, 4)):
        series = spoiled(linear_study(subjects=12, inputs=inputs), spikes, degrees)
        drawn = arrows(find_graph(series, QUICK))
        assert drawn <= planted and len(drawn) >= least


def test_an_edge_that_shared_spikes_make_is_marked_and_has_no_arrow(linear_study):
    series = linear_study(arrows={("a", "b"): 0.6}, inputs=skewed, order="abc")
    graph = find_graph(spoiled(series, spikes, {"a": 0, "b": 0.7, "c": 1}), QUICK)
    edges = {frozenset(edge[1:3]): edge for edge in graph.edges.itertuples()}
    assert edges[frozenset("bc")].p_no_edge > 0.5
    assert arrows(graph) == {("a", "b")}
    assert "indirect_edges" in [caution.code for caution in graph.cautions]


def test_a_skewed_global_signal_draws_no_false_arrow(linear_study, planted):
    degrees = {"d": 1, "b": 0.6, "a": 1, "c": 0.7, "e": 0.5}
    series = spoiled(linear_study(subjects=12, inputs=gaussian), skewed, degrees)
    assert arrows(find_graph(series, QUICK)) <= planted


@pytest.mark.parametrize("columns", [["global_signal"], ["white_matter", "csf"]], ids=str)
def test_shared_physiology_is_removed_by_default(columns, linear_study):
    rng, runs = np.random.default_rng(0), {}
    for name, table in linear_study(arrows={("d", "b"): 0.6}, inputs=skewed).items():
        shared = gaussian(rng, len(table))
        confounds = pd.DataFrame(rng.normal(size=(len(table), 6)), columns=list(MOTION_COLUMNS))
        confounds[columns] = shared[:, None] + rng.normal(0, 0.3, (len(table), len(columns)))
        runs[name] = [RunSeries(name, table.add(0.8 * shared, axis=0), 2.0, confounds=confounds)]
    (graph,) = analyse_connectivity(runs, QUICK)
    assert len(graph.edges) == 1 and arrows(graph) == {("d", "b")}
    (kept,) = analyse_connectivity(runs, QUICK.model_copy(update={"confounds": ("motion",)}))
    assert len(kept.edges) > 3


@pytest.mark.parametrize(("subjects", "aberrant"), [(3, 1), (10, 1), (20, 2)])
def test_an_aberrant_subject_makes_no_edge(subjects, aberrant, linear_study):
    series = linear_study(arrows={}, subjects=subjects, inputs=gaussian)
    few = dict(list(series.items())[:aberrant])
    series |= spoiled(few, gaussian, dict.fromkeys("abcde", 2))
    assert find_graph(series, QUICK).edges.empty


def test_only_the_spike_and_its_neighbours_are_left_out():
    z = np.sin(np.arange(200) / 3 + np.c_[[0, 1]])
    z[0, 50] += 5
    (found,) = find_spikes([standardise(z)])
    assert np.argwhere(found).tolist() == [[0, 49], [0, 50], [0, 51]]
    assert abs(without(z, found)).max() < 1.5


def test_variance_that_regions_share_is_not_taken_for_varying_coupling(linear_study, planted):
    series = linear_study(subjects=12, length=500, inputs=lambda rng, n: rng.gamma(8, size=n) - 8)
    with_trials = np.resize([0.6, 1.4, 1.0], (500, 1))
    graph = find_graph({name: table * with_trials for name, table in series.items()}, QUICK)
    assert len(arrows(graph)) >= 3
    assert arrows(graph) <= planted
