"""A subject's runs as one model, against planted effects and peers."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.linalg import block_diag

from benchmarks.simulated import design_data
from benchmarks.simulated.design_data import SCAN, events_of, responses
from benchmarks.simulated.statistics_data import real_run
from boldtrace.pipeline.bids.trials import trials_from_table
from boldtrace.pipeline.errors import InputError
from boldtrace.pipeline.glm.checks import check_design
from boldtrace.pipeline.glm.design.matrix import build_design
from boldtrace.pipeline.glm.estimates import combine_runs, effects_at_mean_speed
from boldtrace.pipeline.glm.fit import fit_run
from boldtrace.pipeline.glm.model import Scan, TaskModel, check_names
from boldtrace.pipeline.glm.settings import FactorSettings, GlmSettings, Trend

RANDOM = np.random.default_rng


def quiet(runs, amplitude, model, conditions={}):  # noqa: B006
    """One model of nearly noiseless runs, whose trials have `amplitude(events)` per second."""
    fits = {}
    for number, events in enumerate(runs):
        signal = responses(events["onset"], events["duration"]) @ np.asarray(amplitude(events))
        data = (100 + signal - signal.mean())[:, None] + RANDOM(number).normal(0, 1e-3, (200, 1))
        trials = trials_from_table(events, conditions=conditions)
        fits[str(number)] = fit_run(data, trials, SCAN, model)[0]
    return combine_runs(fits)


def values(effects):
    return {name: one.effect[0] for name, one in effects.estimates.items() if not one.is_f}


@pytest.fixture
def valued():
    """Two runs in which `value` is higher in `a`, and higher again in the second run."""
    random = RANDOM(0)
    runs = [events_of(["a", "b"], random) for _ in range(2)]
    for number, events in enumerate(runs):
        events["value"] = random.normal(size=60) + (events["trial_type"] == "a") + 2 * number
    return runs


def test_runs_equal_weighted_least_squares_on_their_joined_design():
    import statsmodels.api as sm

    random, model = RANDOM(0), TaskModel(GlmSettings(noise="white"), {"c": "a - c"})
    fits, task, own, data, weights = {}, [], [], [], []
    for kinds, noise in (("ab", 1), ("bc", 3), ("abc", 2)):
        events, series = events_of(list(kinds), random), random.normal(0, noise, (200, 1))
        fits[kinds], design = fit_run(series, trials_from_table(events), SCAN, model, None, False)
        each = responses(events["onset"], 1)
        task.append(np.transpose([each @ (events["trial_type"] == kind) for kind in "abc"]))
        own.append(design.matrix[:, design.n_task :])
        data.append(series[:, 0])
        weights.append(np.full(200, 1 / sm.OLS(series, design.matrix).fit().scale))
    matrix = np.hstack([np.vstack(task), block_diag(*own)])
    peer = sm.WLS(np.concatenate(data), matrix, np.concatenate(weights)).fit()
    expected = peer.t_test(np.r_[1, 0, -1, np.zeros(matrix.shape[1] - 3)])
    found = combine_runs(fits).estimates["c"]
    assert found.effect[0] == pytest.approx(expected.effect.item(), abs=0.01 * expected.sd.item())
    assert found.variance[0] == pytest.approx(expected.sd.item() ** 2, rel=0.03)


def test_conditions_blocked_by_run_show_a_difference_only_where_there_is_one():
    found = design_data.blocked_by_run(np.repeat([0, 0.5], 2000), RANDOM(0)).estimates["c"]
    assert 0.035 < np.mean(abs(found.z[:2000]) > 1.96) < 0.065
    assert found.effect[2000:].mean() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("spread", [0, 1])
def test_z_keeps_its_width_when_responses_vary_over_trials(spread):
    z = design_data.varying_trials(spread, np.zeros(3000), RANDOM(0)).estimates["c"].z
    assert z.std() == pytest.approx(1, abs=0.05)


def test_a_contrast_agrees_with_its_parts_whatever_their_durations():
    events = events_of(["a", "b"], RANDOM(0))
    events["duration"] = np.where(events["trial_type"] == "a", 2.0, 12.0)
    model = TaskModel(GlmSettings(reference_duration=1), {"a": "a", "b": "b", "c": "a - b"})
    found = values(quiet([events], lambda e: 0.3 + 0.2 * (e["trial_type"] == "a"), model))
    assert found == pytest.approx({"a": 0.5, "b": 0.3, "c": 0.2}, abs=0.005)


def test_a_slower_subject_has_the_same_effect_at_the_mean_response_time():
    random, subjects = RANDOM(0), {}
    for name, mean in (("fast", 0.6), ("slow", 1.0)):
        events = events_of(["a"], random).assign(response_time=random.normal(mean, 0.1, 60))
        signal = responses(events["onset"], events["response_time"]).sum(axis=1)
        runs = [(events, np.tile(signal[:, None], 3000))]
        subjects[name] = [design_data.fitted(runs, TaskModel(contrasts={"c": "a"}), random)]
    own, common = (
        [effects.estimates["c"].effect.mean() for (effects,) in found.values()]
        for found in (subjects, effects_at_mean_speed(subjects))
    )
    assert own == pytest.approx([0.6, 1.0], abs=0.05)
    assert common == pytest.approx([0.8, 0.8], abs=0.03)


@pytest.fixture(
    scope="module", params=[["abc", "abc"], ["a", "bc", "cb", "a"]], ids=["mixed", "blocked"]
)
def two_speeds(request):
    """Intensity is 1 in b, 1.5 in c and 2 in a, and rises by 0.2 for each unit of `value`."""
    random, subjects = RANDOM(0), {}
    contrasts = {"a": "a", "b": "b", "a-b": "a - b", "any": ["a - b", "c - b"]}
    model = TaskModel(contrasts=contrasts, trends={"value": Trend(column="value")})
    for name, mean in (("fast", 0.6), ("slow", 1.0)):
        runs = []
        for kinds in request.param:
            events = events_of(list(kinds), random)
            events["response_time"] = mean + 0.15 * stats.zscore(random.uniform(size=60))
            events["value"] = stats.zscore(random.normal(size=60))
            intensity = events["trial_type"].map({"a": 2, "b": 1, "c": 1.5}) + 0.2 * events["value"]
            signal = responses(events["onset"], events["response_time"]) @ intensity
            runs.append((events, np.tile(signal[:, None], 2000)))
        subjects[name] = [design_data.fitted(runs, model, random)]
    return subjects


def test_differences_and_trends_that_last_until_the_response_move_with_it_too(two_speeds):
    for (moved,) in effects_at_mean_speed(two_speeds).values():
        found = {name: moved.estimates[name].effect.mean() for name in ("a", "a-b", "value")}
        assert found == pytest.approx({"a": 1.6, "a-b": 0.8, "value": 0.16}, rel=0.06)
        rows = moved.estimates["any"].rows
        assert [row.effect.mean() for row in rows] == pytest.approx([0.8, 0.4], abs=0.04)
        assert rows[0].effect.var() == pytest.approx(rows[0].variance.mean(), rel=0.15)


@pytest.mark.parametrize("compared", [True, False])
def test_a_moved_contrast_agrees_with_its_parts(two_speeds, compared):
    for (moved,) in effects_at_mean_speed(two_speeds, compared).values():
        a, b, difference = (moved.estimates[name].effect for name in ("a", "b", "a-b"))
        np.testing.assert_allclose(a - b, difference, atol=1e-4)


def test_a_larger_cost_in_time_of_a_rare_and_intense_condition_is_no_difference_in_the_brain():
    random, subjects = RANDOM(0), {}
    for name, cost in (("control", 0.1), ("patient", 0.5)):
        events = events_of(list("abbb"), random)
        is_a = events["trial_type"] == "a"
        events["response_time"] = random.uniform(0.5, 1.1, 60) + cost * is_a
        signal = responses(events["onset"], events["response_time"]) @ (1 + is_a)
        runs = [(events, np.tile(signal[:, None], 5000))]
        subjects[name] = [design_data.fitted(runs, TaskModel(contrasts={"c": "a - b"}), random)]
    control, patient = (one.estimates["c"] for (one,) in effects_at_mean_speed(subjects).values())
    assert patient.effect.mean() == pytest.approx(control.effect.mean(), abs=0.04)
    assert patient.effect.var() == pytest.approx(patient.variance.mean(), rel=0.15)


def test_the_move_costs_the_mean_of_everyone_nothing(two_speeds):
    own, moved = (
        np.array([effects.estimates["a-b"].effect for (effects,) in found.values()])
        for found in (two_speeds, effects_at_mean_speed(two_speeds, compared=False))
    )
    np.testing.assert_allclose(moved.mean(axis=0), own.mean(axis=0), atol=1e-9)
    assert moved.mean(axis=1) == pytest.approx([0.8, 0.8], abs=0.04)


@pytest.mark.parametrize("centre", ["participant", "condition"])
def test_a_contrast_is_adjusted_for_a_trend_unless_it_is_centred_by_condition(valued, centre):
    trends = {"value": Trend(column="value", centre=centre)}
    found = quiet(
        valued, lambda e: 0.3 * e["value"], TaskModel(GlmSettings(), {"c": "a - b"}, trends)
    )
    means = pd.concat(valued).groupby("trial_type")["value"].mean()
    raw = 0.3 * (means["a"] - means["b"]) * (centre == "condition")
    assert values(found) == pytest.approx({"c": raw, "value": 0.3}, abs=0.005)


def test_a_trend_centred_by_run_is_blind_to_differences_between_runs(valued):
    model = TaskModel(trends={"value": Trend(column="value", centre="run")})
    found = quiet(valued, lambda e: 0.3 * (e["value"] - e["value"].mean()), model)
    assert values(found)["value"] == pytest.approx(0.3, abs=0.005)


def test_a_condition_that_no_test_names_changes_nothing(valued):
    model = TaskModel(contrasts={"c": "a - b"}, trends={"value": Trend(column="value")})
    plain, beside = (
        values(quiet(valued, lambda e: e["value"] ** 2 / 9, model, conditions))
        for conditions in ({}, {"high": "value > 2"})
    )
    assert plain == beside


def test_trends_are_contrasted_with_each_other_and_not_with_conditions(valued):
    trends = {f"in_{kind}": Trend(condition=kind, column="value") for kind in "ab"}
    model = TaskModel(contrasts={"slopes": "in_a - in_b"}, trends=trends)
    found = quiet(valued, lambda e: e["value"] * np.where(e["trial_type"] == "a", 0.3, 0.1), model)
    assert values(found)["slopes"] == pytest.approx(0.2, abs=0.005)
    with pytest.raises(InputError, match="units differ"):
        check_names(TaskModel(contrasts={"c": "in_a - b"}, trends=trends), "ab")


def test_factors_weigh_cells_equally_whatever_their_trials():
    random = RANDOM(0)
    runs = [
        events_of(kinds, random).assign(x=random.random(60) < 0.2) for kinds in (["a"], [*"abc"])
    ]
    means = {("a", 0): 0, ("a", 1): 1, ("b", 0): 1, ("b", 1): 1, ("c", 0): 0.5, ("c", 1): 3}
    factors = {
        "kind": FactorSettings(column="trial_type", levels=tuple("abc")),
        "x": FactorSettings(column="x", levels=(0, 1)),
    }
    found = quiet(
        runs,
        lambda e: [means[cell] for cell in zip(e["trial_type"], e["x"], strict=True)],
        TaskModel(factors=factors),
    )
    assert values(found) == pytest.approx({"x": 3.5 / 3}, abs=0.01)
    for name, expected in (("kind", [0.5, 0.75]), ("kind:x", [-1, 2.5])):
        rows = [row.effect[0] for row in found.estimates[name].rows]
        assert rows == pytest.approx(expected, abs=0.01)


def test_f_maps_of_factors_match_nilearn_on_a_real_run(shared_data):
    bold = next(shared_data("spm-face-rep").glob("sub-01/func/*_bold.nii.gz"))
    assert min(design_data.f_beside_nilearn(real_run(bold, 0, 1500)).values()) > 0.995


def test_a_finite_impulse_response_needs_one_repetition_time():
    trials = trials_from_table(events_of(["a", "b"], RANDOM(0)))
    model = TaskModel(GlmSettings(hrf="fir"), {"c": "a - b"})
    with pytest.raises(InputError, match="different repetition times"):
        check_design(*(build_design(trials, scan, model) for scan in (SCAN, Scan(400, 1.0))))
