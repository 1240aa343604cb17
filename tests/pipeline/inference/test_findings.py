import numpy as np
import pytest
from scipy import stats

from boldtrace.pipeline.glm.estimates import Effects, Estimate
from boldtrace.pipeline.glm.statmap import StatMap
from boldtrace.pipeline.inference.findings.agreement import mark_maps
from boldtrace.pipeline.inference.maps import analyse_group
from boldtrace.pipeline.inference.regions import region_tables
from boldtrace.pipeline.inference.settings import GroupSettings
from boldtrace.workflows.analyses.group.map_section import map_summary

IDS = [f"sub-{index:02d}" for index in range(14)]
# The effect with and without the adjustment for response time.
KINDS = {"both": (1, 1), "reversed": (1, -1), "adjusted only": (-1, 0), "unadjusted only": (0, 1)}


def as_maps(effects):
    return {
        name: StatMap(one, None, None, np.eye(4)) for name, one in zip(IDS, effects, strict=True)
    }


def test_clusters_are_marked_by_what_the_adjustment_does_to_them():
    noise, found = np.random.default_rng(0).normal(size=(14, 16, 5, 5)), []
    for side in (0, 1):
        planted = np.zeros(noise.shape[1:])
        for place, effects in enumerate(KINDS.values()):
            planted[4 * place : 4 * place + 2, 1:4, 1:4] = 4 * effects[side]
        settings = GroupSettings(permutations=200)
        found.append(analyse_group(as_maps(noise + planted), settings, space=None))
    adjusted, unadjusted = mark_maps(*found)
    for result, absent in ((adjusted, "unadjusted only"), (unadjusted, "adjusted only")):
        marks = result.clusters.query("significant").sort_values("x")["response_time"]
        assert list(marks) == [kind for kind in KINDS if kind != absent]
    summary = map_summary("c", adjusted, unadjusted)
    assert "1 positive cluster" in summary and "negative" not in summary


def test_region_tests_are_marked_by_what_the_adjustment_does_to_them():
    noise = np.random.default_rng(0).normal(size=(14, 5))
    planted, ones = 4 * np.array([*KINDS.values(), (0, 0)]).T, np.ones(5)
    subjects = {
        name: Effects(*({"c": Estimate(own + side, ones, 99 * ones)} for side in planted))
        for name, own in zip(IDS, noise - noise.mean(axis=0), strict=True)
    }
    tests = region_tables(subjects, list("abcde")).tests
    assert list(tests["response_time"].fillna("")) == [*KINDS, ""] * 2


def test_a_region_test_names_those_without_whom_it_is_not_significant():
    effects = np.random.default_rng(1).normal(size=14)
    effects += 2.3 * stats.sem(effects) - effects.mean()
    expected = [
        name
        for index, name in enumerate(IDS)
        if stats.ttest_1samp(np.delete(effects, index), 0).pvalue > 0.05
    ]
    subjects = {
        name: Effects({"c": Estimate(np.array([own]), np.ones(1), np.full(1, 99))})
        for name, own in zip(IDS, effects, strict=True)
    }
    tests = region_tables(subjects, ["a"], GroupSettings(model="ols")).tests
    assert 0 < len(expected) < 14 and tests["hangs_on"][0] == ", ".join(expected)
    one_voxel = as_maps(effects.reshape(-1, 1, 1, 1))
    clusters = analyse_group(one_voxel, GroupSettings(inference="fdr"), space=None).clusters
    assert clusters["hangs_on"][0] == ", ".join(expected)
    notes = region_tables(subjects, ["a"], GroupSettings(model="ols")).notes
    assert [(note.code, note.values["count"]) for note in notes] == [("borderline", len(expected))]


@pytest.mark.parametrize("inference", ["cluster", "voxel", "tfce"])
def test_a_cluster_that_needs_one_very_precise_subject_names_that_subject(inference):
    spreads = np.r_[np.ones(13), 0.1][:, None, None, None] * np.ones((10, 5, 5))
    effects = np.random.default_rng(0).normal(size=spreads.shape) * spreads
    effects[:, :3, :3, :3] += 4
    # The others give z = 2 here, and agree with the precise subject.
    effects[:, 6:9, :3, :3] = 0.55 + 0.05 * effects[:, 6:9, :3, :3]
    maps = {
        name: StatMap(own, spread**2, None, np.eye(4))
        for name, own, spread in zip(IDS, effects, spreads, strict=True)
    }
    result = analyse_group(maps, GroupSettings(inference=inference, permutations=200), space=None)
    found = result.clusters.query("significant").sort_values("x")
    assert list(found["hangs_on"].fillna("")) == ["", "sub-13"]
    assert [note.values["participants"] for note in result.notes] == [["sub-13"]]
