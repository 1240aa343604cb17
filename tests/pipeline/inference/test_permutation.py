import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage, stats

from benchmarks.simulated.group_data import (
    family_wise_error,
    null_group,
    skewed_maps,
    slope,
    two_groups,
)
from benchmarks.simulated.statistics_data import smooth_null_maps
from boldtrace.pipeline.glm.scores import t_to_z
from boldtrace.pipeline.inference.clusters import Lattice
from boldtrace.pipeline.inference.design import group_design, mean_design
from boldtrace.pipeline.inference.mixed import as_sample, group_test
from boldtrace.pipeline.inference.permutation import mixed_refits
from boldtrace.pipeline.inference.permutation.max_statistic import permutation_test
from boldtrace.pipeline.inference.permutation.schemes import shuffles, sign_flips
from boldtrace.pipeline.inference.permutation.screening import Screen
from boldtrace.pipeline.inference.permutation.skew import pooled_skewness, skew_factor
from boldtrace.pipeline.inference.settings import GroupSettings

MASK = np.ones((10, 11, 12), bool)
MASK[4:6, :3] = False


def by_labelling(z, threshold, measure):
    """Each voxel's cluster, measured by scipy."""
    volume, scores = np.zeros(MASK.shape), np.zeros(MASK.shape)
    volume[MASK] = z
    for side in (volume, -volume):
        labels, _ = ndimage.label(side > threshold)
        scores += (labels > 0) * np.bincount(labels.ravel(), measure(side).ravel())[labels]
    return scores[MASK]


def masses(z):
    return by_labelling(z, 2.3, lambda side: side - 2.3)


def corrected(scores):
    largest = np.max(scores, axis=1)
    return (largest[:, None] >= scores[0] * (1 - 1e-9)).mean(axis=0)


@pytest.fixture
def no_skew(monkeypatch):
    monkeypatch.setattr(mixed_refits, "pooled_skewness", lambda *_: np.zeros((1, MASK.sum())))


def subjects(count):
    random = np.random.default_rng(0)
    effects = smooth_null_maps(count, MASK, random).astype(float)
    effects[:, :200] += 1
    effects[0, 100:300] = np.nan
    return effects, np.exp(random.normal(-0.7, 0.7, (count, 1))) * np.ones_like(effects)


@pytest.mark.parametrize("inference", ["cluster", "voxel"])
@pytest.mark.parametrize("mixed", [False, True])
def test_sign_flips_equal_refitting_every_flip(inference, mixed, no_skew):
    effects, variances = subjects(7)
    variances, statistic = variances if mixed else None, masses if inference == "cluster" else abs
    flips = np.array(list(itertools.product([1, -1], repeat=7)))[:, :, None]
    fits = [group_test(effects * signs, variances) for signs in flips]
    expected = corrected([statistic(t_to_z(fit.t, fit.n - 1)) for fit in fits])
    settings = GroupSettings(inference=inference, cluster_threshold=2.3)
    found = permutation_test(effects, variances, mean_design(7), MASK, settings)
    assert found.exhaustive and expected.min() < 0.2
    # Statistics within a rounding error of each other count as ties, which can only raise p.
    assert (found.p >= expected).all() and np.mean(found.p == expected) > 0.99


def test_two_groups_take_the_larger_p_of_every_relabelling_and_every_flip(no_skew):
    effects = smooth_null_maps(8, MASK, np.random.default_rng(1)).astype(float) + 5
    effects[:4, :200] += 2
    settings = GroupSettings(test="group", cluster_threshold=2.3)
    people = pd.DataFrame({"group": list("aaaabbbb")}, index=list("01234567"))

    def welch(values, first):
        t = stats.ttest_ind(values[list(first)], np.delete(values, first, 0), equal_var=False)
        return masses(np.sign(t.statistic) * stats.norm.isf(t.pvalue / 2))

    scores = [welch(effects, first) for first in itertools.combinations(range(8), 4)]
    flips = np.array(list(itertools.product([1, -1], repeat=8)))[:128, :, None]
    flipped = [welch((effects - effects.mean(axis=0)) * signs, range(4)) for signs in flips]
    design = group_design(people.index, people, settings)
    found = permutation_test(effects, None, design, MASK, settings)
    assert (found.count, found.exhaustive) == (70, True)
    expected = np.maximum(corrected(scores), corrected(flipped))
    assert np.mean(abs(found.p - expected) < 0.02) > 0.995 and found.p.min() < 0.05


@pytest.mark.parametrize(
    ("study", "test", "spread", "most"),
    [
        (two_groups((5, 5)), "mean", 1, 0.2),
        (two_groups((15, 15)), "mean", 0.5, 0.2),
        (two_groups((30, 30), (0.3, 0.3)), "mean", 1.5, 0.2),
        (two_groups((8, 24), (4, 4)), "x", 1, 0.2),
        (two_groups((16, 16)), "x", 1, 0.2),
        (slope(24, "normal", False), "x", 1, 0.25),
        (slope(24, "lognormal", True), "x", 1, 0.8),
    ],
)
def test_the_screen_passes_the_voxels_beyond_the_threshold(study, test, spread, most):
    random = np.random.default_rng(0)
    tested, between = study(random)
    people = pd.DataFrame({"x": tested}, [*map(chr, range(len(tested)))])
    design = group_design(people.index, people, GroupSettings(test=test))
    within = np.exp(random.normal(0, spread, (len(tested), 20_000)))
    effects = random.normal(size=within.shape) * np.sqrt(within + between[:, None])
    sample, flips, kept = as_sample(effects, within, np.float32), sign_flips(design, 16, 0), []
    candidates = Screen(sample, design, 3.1).candidates(flips.columns, flips.signs)
    for column, signs, passed in zip(flips.columns, flips.signs, candidates, strict=True):
        matrix = np.column_stack([design.matrix[:, :-1], column]) * signs[:, None]
        effect, variance, _, dof = sample.fit(matrix, np.arange(20_000), design.groups)
        beyond = abs(t_to_z(effect / np.sqrt(variance), dof)) > 3.1
        kept += list(np.isin(np.flatnonzero(beyond), passed))
        assert len(passed) < most * 20_000
    assert len(kept) > 50 and np.mean(kept) > 0.985


def test_every_order_of_a_covariate_is_listed_once_with_the_true_one_first():
    people = pd.DataFrame({"dose": [3, 1, 2, 1, 5]}, index=list("abcde"))
    design = group_design(people.index, people, GroupSettings(test="dose"))
    scheme = shuffles(design, 100, 0)
    columns = scheme.columns
    assert scheme.exhaustive and len(columns) == len(np.unique(columns, axis=0)) == 60
    assert np.corrcoef(columns[0], people["dose"])[0, 1] == pytest.approx(1)


def test_the_allowance_for_skew_gives_t_the_lower_tail_that_it_has_for_normal_errors():
    sample = np.random.default_rng(0).gamma(9, size=(100_000, 30)) - 9
    t, skewness = stats.ttest_1samp(sample, 0, axis=1).statistic, 2 / 3 / np.sqrt(30)
    low, nominal = np.quantile(t, 0.002), stats.t.ppf(0.002, 29)
    assert low < nominal - 0.3
    assert low * skew_factor(low, skewness) == pytest.approx(nominal, abs=0.2)
    assert skew_factor(-low, skewness) == 1


@pytest.mark.slow
def test_the_family_wise_error_holds_when_effects_are_skewed():
    study, settings = two_groups((10, 10), (4, 4)), GroupSettings(permutations=100)
    assert family_wise_error(skewed_maps(smooth_null_maps, 0.35), study, settings, 500, 12, 0) < 7.5


def test_where_the_skew_turns_both_signs_are_allowed_for():
    mask = np.ones((12,) * 3, bool)
    effects = skewed_maps(smooth_null_maps, 0.35, turned=True)(200, mask, np.random.default_rng(0))
    scores = effects / np.linalg.norm(effects, axis=0)
    candidates = pooled_skewness(scores[None], np.ones((1, mask.sum())), mask, 3, turning=True)
    border, true = candidates.reshape(-1, *mask.shape)[:, 5:7], 1.1 / np.sqrt(200)
    assert np.median(border.max(axis=0)) > true / 3 and np.median(border.min(axis=0)) < -true / 3


def test_tfce_equals_its_integral():
    z = 1.5 * smooth_null_maps(1, MASK, np.random.default_rng(0))[0]
    heights = np.arange(0.0025, abs(z).max(), 0.005)
    expected = sum(np.sqrt(by_labelling(z, h, np.ones_like)) * h * h * 0.005 for h in heights)
    assert Lattice(MASK).enhanced(z) == pytest.approx(expected, rel=0.02, abs=0.02)


def test_a_p_value_that_equals_alpha_is_not_rounded_above_it():
    settings = GroupSettings(inference="voxel", permutations=20)
    assert (
        permutation_test(subjects(14)[0] + 3, None, mean_design(14), MASK, settings).p.min() == 0.05
    )


@pytest.mark.parametrize("test", ["mean", "group", "age"])
def test_threads_do_not_change_the_result(test):
    settings = GroupSettings(test=test, permutations=600)
    people = pd.DataFrame({"group": [0, 1] * 7, "age": range(14)}, [*map(chr, range(14))])
    design = group_design(people.index, people, settings)
    one, two = (
        permutation_test(*subjects(14), design, MASK, settings, 3, threads).p for threads in (1, 2)
    )
    np.testing.assert_array_equal(one, two)


@pytest.mark.slow
@pytest.mark.parametrize("test", ["mean", "group"])
def test_the_family_wise_error_holds_beside_strong_covariates(test):
    random, found, names = np.random.default_rng(0), [], ("age", "motion", "score")
    settings = GroupSettings(test=test, covariates=names, permutations=40, cluster_threshold=2.0)
    for seed in range(400):
        values = random.normal(size=(12, 3)) + np.resize([0, 1], 12)[:, None]
        people = pd.DataFrame(values, list("abcdefghijkl"), names).assign(group=list("ab" * 6))
        variances = np.exp(random.normal(size=(12, 1))) * np.ones(MASK.sum())
        effects = smooth_null_maps(12, MASK, random) * np.sqrt(variances + 0.5)
        effects += (values - values.mean(axis=0)).sum(axis=1, keepdims=True)
        design = group_design(people.index, people, settings)
        found.append(permutation_test(effects, variances, design, MASK, settings, seed).p.min())
    assert 0.02 < np.mean(np.array(found) <= 0.05) < 0.08


def test_a_small_group_with_unequal_variances_keeps_its_power():
    random, found, settings = np.random.default_rng(0), [], GroupSettings(permutations=60)
    for seed in range(60):
        effects, variances = null_group(smooth_null_maps, 10, MASK, 1, random, 0.1)
        effects[:, :250] += 2.8 / np.sqrt((1 / (variances.mean(axis=1) + 0.1)).sum())
        found.append(
            permutation_test(effects, variances, mean_design(10), MASK, settings, seed).p.min()
        )
    assert np.mean(np.array(found) <= 0.05) > 0.6


@pytest.mark.slow
@pytest.mark.parametrize("study", [two_groups((8, 24), (4, 0.5)), slope(24, "lognormal", True)])
def test_the_family_wise_error_holds_when_the_few_who_count_most_vary_most(study):
    settings = GroupSettings(test="x", permutations=60)
    assert 2 < family_wise_error(smooth_null_maps, study, settings, 700, 12) < 6.5
