from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from boldtrace.pipeline.bids.trials import trials_from_table
from boldtrace.pipeline.errors import AnalysisError, InputError
from boldtrace.pipeline.glm.design.hrf import event_responses
from boldtrace.pipeline.inference.design import GroupDesign
from boldtrace.rois.cleaning import RunSeries, clean_run
from boldtrace.rois.connectivity.differences import compare_conditions
from boldtrace.rois.connectivity.methods import find_graph
from boldtrace.rois.connectivity.settings import ConnectivitySettings
from boldtrace.rois.connectivity.study import analyse_connectivity, part_coefficients
from boldtrace.rois.connectivity.variance_guard import p_in_design
from boldtrace.workflows.simulation import network

TIMES = 2.0 * np.arange(500)


def analyse(runs, **changes):
    return analyse_connectivity(runs, ConnectivitySettings(resamples=0, **changes))[0]


def task_runs(amplitudes, subjects=8, shape="glover"):
    """`amplitudes(rng, events)` gives each region's response to each trial."""
    rng, runs = np.random.default_rng(0), {}
    for subject in map(str, range(subjects)):
        onsets = 8 * np.arange(120) + rng.uniform(0, 2, 120)
        kinds = rng.permutation(["same", "different"] * 60)
        events = pd.DataFrame({"onset": onsets, "duration": 1.0, "trial_type": kinds})
        events = events.assign(response_time=rng.uniform(0.5, 2, 120), steps=rng.normal(size=120))
        responses = 4 * event_responses(onsets + 0.5, np.ones(120), TIMES, shape)
        table = pd.DataFrame(
            {name: responses @ np.asarray(a) for name, a in amplitudes(rng, events).items()}
        )
        table += 100 + rng.normal(0, 0.3, table.shape)
        runs[subject] = [
            RunSeries(subject, table, 2.0, 0, trials_from_table(events), None, events[["steps"]])
        ]
    return runs


@pytest.mark.parametrize(
    "drive",
    [lambda e: 1 + (e.trial_type == "same"), lambda e: e.response_time, lambda e: e.steps / 2],
    ids=["conditions", "response time", "the model's regressor"],
)
def test_what_drives_two_regions_at_once_makes_no_edge(drive):
    runs = task_runs(lambda _, events: {"a": drive(events), "b": drive(events)})
    assert analyse(runs).edges.empty
    assert analyse(runs, condition="different").edges.empty
    assert len(analyse(runs, remove_task=False).edges) == 1


def test_the_task_can_be_an_input():
    runs = task_runs(lambda _, e: {"a": e.trial_type == "same", "b": np.zeros(len(e))}, shape="spm")
    for name in ("task", "same"):
        edges = analyse(runs, exogenous=[name]).edges
        assert edges[["source", "target", "directed"]].to_numpy().tolist() == [[name, "a", True]]


def test_an_edge_of_one_condition_differs_and_a_sender_that_varies_more_does_not():
    def amplitudes(rng, events):
        different = (events.trial_type == "different").to_numpy()
        a, b, c, d = rng.exponential(size=(4, len(events)))
        c *= 1 + different
        return {"a": a, "b": b + 0.8 * a * different, "c": c, "d": d + 0.6 * c}

    runs = task_runs(amplitudes, subjects=12)
    edges = analyse(runs, condition="different", versus="same").edges.set_index(
        ["source", "target"]
    )
    assert list(edges.index) == [("a", "b"), ("c", "d")]
    assert edges.difference["a", "b"] == pytest.approx(0.8 / np.hypot(1, 0.8), abs=0.15)
    assert edges.p_difference_holm["a", "b"] < 0.001
    assert edges.p_difference["c", "d"] > 0.05
    assert len(analyse(runs, condition="same").edges) == 1
    with pytest.raises(InputError, match="Did you mean 'different'"):
        analyse(runs, condition="diferent")


@pytest.mark.parametrize("one_way", [True, False])
def test_noise_and_a_change_of_variance_are_no_change_of_coupling(one_way):
    rng = np.random.default_rng(0)

    def condition(spread, weight, noise=0.8):
        a = spread * rng.normal(size=(20, 40))
        values = np.stack([a, weight * a], axis=-1) + rng.normal(0, noise, (20, 40, 2))
        return {f"{k:02}": pd.DataFrame(one, columns=["a", "b"]) for k, one in enumerate(values)}

    graph = find_graph(condition(1, 0.7), ConnectivitySettings(resamples=0, require=["a -> b"]))
    graph = replace(graph, edges=graph.edges.assign(directed=one_way))

    def rate(*first):
        tested = (
            compare_conditions(graph, condition(*first), condition(1, 0.7)) for _ in range(40)
        )
        return np.mean([one.edges.p_difference[0] <= 0.05 for one in tested])

    assert rate(1.6, 0.7) <= 0.1
    assert rate(1, 0.7, 0.4) <= 0.1
    assert rate(1, 0.2) >= 0.8


def two_runs(spread, weight):
    """a sends to b. The first run is all 'same', and the second, which has these values, is not."""
    rng, runs = np.random.default_rng(0), {}
    for subject in map(str, range(12)):
        for kind, (sd, w) in {"same": (1, 0.6), "different": (spread, weight)}.items():
            events = pd.DataFrame({"onset": 8.0 * np.arange(120), "duration": 1.0})
            a = sd * rng.normal(size=120)
            values = np.c_[a, w * a + rng.normal(size=120)]
            values = 4 * event_responses(events.onset + 0.5, np.ones(120), TIMES) @ values
            table = pd.DataFrame(values + rng.normal(100, 0.3, values.shape), columns=["a", "b"])
            trials = trials_from_table(events.assign(trial_type=kind))
            run = RunSeries(f"{subject} {kind}", table, 2.0, 0, trials)
            runs.setdefault(subject, []).append(run)
    return runs


@pytest.mark.parametrize("require", [[], ["a -> b"]])
@pytest.mark.parametrize(("spread", "weight"), [(2, 0.6), (1, 1.2)])
def test_runs_and_sessions_differ_in_coupling_only_if_the_weight_does(spread, weight, require):
    runs = two_runs(spread, weight)
    graph = analyse(runs, condition="different", versus="same", require=require)
    assert (graph.edges.p_difference[0] <= 0.05) == (weight != 0.6)
    assert "run_not_cleaned" not in [note.code for note in graph.cautions]

    graph, names = analyse(runs, require=require), [r.name for own in runs.values() for r in own]
    parts = part_coefficients(graph, runs, dict(zip(names, names, strict=True)))
    values, covariances = (np.array([each[name] for name in names]) for each in parts)
    people, sessions = zip(*map(str.split, names), strict=True)
    matrix = np.c_[np.eye(12).repeat(2, axis=0), np.tile([-0.5, 0.5], 12)]
    design = GroupDesign(people, matrix, (*runs, "change"), "", sessions=sessions, within=True)
    assert (p_in_design(covariances, values, graph.one_way, design) <= 0.05) == (weight != 0.6)


def test_drift_confounds_and_censored_volumes_are_removed():
    rng = np.random.default_rng(0)
    own, motion = rng.normal(size=(500, 2)), rng.normal(size=500)
    shared = 3 * motion + 20 * np.cos(TIMES / 150) + 100 * (np.arange(500) == 77)
    confounds = pd.DataFrame(
        {"trans_x": motion, "framewise_displacement": 2.0 * (np.arange(500) == 77)}
    )
    run = RunSeries("", pd.DataFrame(own + shared[:, None]), 2.0, confounds=confounds)
    cleaned = clean_run(run, ConnectivitySettings(confounds=["trans_x"])).table
    assert np.corrcoef(cleaned[0], np.delete(own[:, 0], 77))[0, 1] > 0.95


def test_an_empty_region_leaves_out_its_subject_or_if_often_empty_itself(linear_study):
    runs = {name: [RunSeries(name, table)] for name, table in linear_study().items()}
    runs["sub-01"][0].table["a"] = np.nan
    graph = analyse(runs)
    assert "a" in graph.nodes and "sub-01" not in graph.participants
    assert "Left out sub-01" in graph.cautions[0]
    runs["sub-02"][0].table["a"] = 0.0
    graph = analyse(runs)
    assert "a" not in graph.nodes and len(graph.participants) == 8
    assert "Left out the region 'a'" in graph.cautions[0]
    with pytest.raises(AnalysisError, match="two or more regions"):
        analyse(runs, regions=["a", "b"])


def test_runs_with_different_baselines_make_no_edge(linear_study):
    tables = list(linear_study(arrows={}).values())
    runs = {
        f"{k}": [RunSeries("one name for all", tables[2 * k + r] + 50 * r) for r in (0, 1)]
        for k in range(4)
    }
    assert analyse(runs).edges.empty


def test_an_edge_between_touching_regions_is_cautioned(linear_study):
    runs = {name: [RunSeries(name, table)] for name, table in linear_study().items()}
    touching = {frozenset("bd"), frozenset("ae")}
    (graph,) = analyse_connectivity(runs, ConnectivitySettings(resamples=0), touching=touching)
    assert "(d and b)" in graph.cautions[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "least_exact"),
    [
        ({}, 8),
        ({"inputs": "negated", "bursts": False}, 8),
        ({"inputs": "gaussian", "bursts": False}, 0),
    ],
    ids=str,
)
def test_the_four_regions_are_recovered_and_never_reversed(changes, least_exact):
    exact = 0
    for seed in range(100, 110):
        runs = {
            f"{k}": [RunSeries(f"{k}", run.series, 2.0, 0, trials_from_table(run.events))]
            for k, run in enumerate(network.simulate_network(network.Network(**changes), seed))
        }
        edges = analyse(runs).edges
        arrows = {(edge.source, edge.target) for edge in edges.itertuples() if edge.directed}
        assert len(edges) == 4 and arrows <= set(network.EDGES)
        exact += len(arrows) == 4
    assert exact >= least_exact


def test_spikes_do_not_reach_the_single_trials():
    def amplitudes(rng, events):
        a, b = rng.normal(size=(2, len(events)))
        return {"a": a, "b": b + 0.8 * a}

    runs, rng = task_runs(amplitudes, subjects=12), np.random.default_rng(1)
    clean = analyse(runs, condition="different").edges
    for (run,) in runs.values():
        run.table["a"] -= 8 * (rng.random(len(run.table)) < 0.02)
    edges = analyse(runs, condition="different").edges
    assert edges.directed.tolist() == [False]
    assert edges.coefficient_mean[0] == pytest.approx(clean.coefficient_mean[0], abs=0.05)


def test_a_graph_needs_a_region_that_is_no_input(linear_study):
    runs = {name: [RunSeries(name, table, 2.0)] for name, table in linear_study().items()}
    with pytest.raises(InputError, match="Every region is in connectivity"):
        analyse(runs, regions=["a", "b"], exogenous=["a", "b"])
