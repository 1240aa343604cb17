from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from nilearn.signal import clean
from scipy import stats

from benchmarks.simulated import coupling_data
from benchmarks.simulated.design_data import SCAN, events_of, responses
from boldtrace.pipeline.bids.trials import trials_from_table
from boldtrace.pipeline.glm.design.hrf import event_responses
from boldtrace.rois.cleaning import RunSeries
from boldtrace.rois.coupling.deconvolution import deconvolve
from boldtrace.rois.coupling.seeds import Couplings
from boldtrace.rois.coupling.settings import PpiSettings, SeedMapSettings

RANDOM = np.random.default_rng
PPI = Couplings({"c": PpiSettings(seed="seed", contrast="a - b")})
SEED_MAP = Couplings({"c": SeedMapSettings(seed="seed")})


def estimate(couplings, *runs):
    return couplings.combine([couplings.fit(data, run, []) for run, data in runs], [])["c"]


def test_deconvolution_puts_activity_back_at_its_own_time():
    random, starts = RANDOM(0), np.arange(0, 400, 0.5)
    neural = np.convolve(random.normal(size=800), np.hanning(16), "same")
    bold = event_responses(starts, 0.5, SCAN.times) @ neural
    found = deconvolve(bold + random.normal(0, 0.2, 200), np.full((200, 1), 200**-0.5), SCAN)
    activity = np.interp(starts, found.edges[:-1], found.values)
    assert np.corrcoef(activity, neural)[0, 1] > 0.85
    assert np.corrcoef(np.interp(starts, SCAN.times, bold), neural)[0, 1] < 0.4


@pytest.mark.parametrize("task", [coupling_data.BLOCKS, coupling_data.EVENTS])
def test_gppi_finds_a_change_in_coupling_and_not_a_shared_response_of_another_shape(task):
    random, changes = RANDOM(0), np.repeat([0, 0.8], 100)
    runs = [coupling_data.subject(task, changes, 0.5, 4, random) for _ in range(16)]
    t = stats.ttest_1samp([estimate(PPI, one).effect for one in runs], 0).statistic
    assert np.mean(abs(t[:100]) > 2.13) <= 0.1 and np.mean(t[100:] > 2.13) > 0.7


def test_gppi_has_the_unit_of_a_slope_and_joins_runs_that_hold_one_condition_each():
    random, starts, runs = RANDOM(0), np.arange(0, 400, 0.5), []
    shapes, onsets = event_responses(starts, 0.5, SCAN.times), np.arange(10, 380, 50)
    for kind, gain in (("a", 0.7), ("b", 0.2)) * 3:
        events = pd.DataFrame(
            {"onset": onsets + random.integers(9, size=8), "duration": 20, "trial_type": kind}
        )
        during = np.any([(starts >= one) & (starts < one + 20) for one in events["onset"]], axis=0)
        neural = random.normal(0, 3, 800)
        seed, target = (
            shapes @ one + random.normal(0, 0.05, 200)
            for one in (neural, neural * (1 + gain * during))
        )
        run = RunSeries("", pd.DataFrame({"seed": 500 + 5 * seed}), 2, 0, trials_from_table(events))
        runs.append((run, 2000 + 20 * target[:, None]))
    assert estimate(PPI, *runs).effect[0] == pytest.approx(0.5, abs=0.08)


def test_a_seed_map_is_nilearns_correlation_after_the_same_cleaning():
    random = RANDOM(0)
    confounds = pd.DataFrame(random.normal(size=(200, 2)), columns=["one", "two"])
    seed = random.normal(size=(200, 1))
    data = 900 + seed * np.linspace(-1, 1, 30) + random.normal(size=(200, 30))
    data, seed = (one + 3 * confounds[["one"]].to_numpy() for one in (data, 50 + seed))
    settings = SEED_MAP.settings.model_copy(update={"confounds": ("one", "two"), "high_pass": 0})
    run = RunSeries("", pd.DataFrame({"seed": seed[:, 0]}), 2, confounds=confounds)
    options = {"detrend": False, "standardize": "zscore_sample", "confounds": confounds}
    options["standardize_confounds"] = True
    expected = np.arctanh(clean(seed, **options)[:, 0] @ clean(data, **options) / 199)
    found = estimate(replace(SEED_MAP, settings=settings), (run, data))
    np.testing.assert_allclose(found.effect, expected, atol=1e-4)
    np.testing.assert_allclose(found.variance, 1 / 195, rtol=0.1)


def test_a_beta_series_correlates_only_in_the_condition_whose_responses_vary_together():
    random = RANDOM(0)
    events = events_of(["a", "b"], random)
    each, is_a = responses(events["onset"].to_numpy(), 1), (events["trial_type"] == "a").to_numpy()
    seed, own = random.normal(size=(60, 1)), random.normal(size=(60, 200))
    amplitudes = 1 + np.hstack([seed, np.where(is_a[:, None], 0.8 * seed + 0.6 * own, own)])
    data = 100 + each @ amplitudes + random.normal(0, 0.1, (200, 201))
    run = RunSeries("", pd.DataFrame({"seed": data[:, 0]}), 2, 0, trials_from_table(events))
    a, b = (
        estimate(Couplings({"c": SeedMapSettings(seed="seed", condition=kind)}), (run, data[:, 1:]))
        for kind in "ab"
    )
    assert np.tanh(a.effect).mean() > 0.6 and abs(np.tanh(b.effect).mean()) < 0.2


@pytest.mark.parametrize("couplings", [PPI, SEED_MAP])
def test_a_missing_seed_costs_its_run_and_a_missing_or_flat_feature_only_itself(couplings):
    run, data = coupling_data.subject(coupling_data.BLOCKS, np.zeros(3), 0.5, 5, RANDOM(0))
    spoilt, notes = np.column_stack([data, np.full((240, 2), [np.nan, 700])]), []
    lacking = couplings.fit(spoilt, replace(run, table=run.table * np.nan), notes)
    found = couplings.combine([couplings.fit(spoilt, run, notes), lacking], notes)["c"]
    assert [note.code for note in notes] == ["test_omitted"]
    np.testing.assert_allclose(found.effect[:3], estimate(couplings, (run, data)).effect, atol=1e-3)
    assert np.isnan(found.effect[3:]).all()


@pytest.mark.parametrize(("kinds", "shortest", "longest"), [("ab", 10, 30), ("abcdef", 16, 16)])
def test_a_shared_response_that_grows_within_blocks_is_no_coupling(kinds, shortest, longest):
    random, starts = RANDOM(0), np.arange(0, 400, 0.25)
    durations = random.uniform(shortest, longest, 12)
    onsets = np.cumsum(durations + random.uniform(8, 12, 12)) - durations
    types = np.resize(list(kinds), 12)
    elapsed = (starts[:, None] - onsets) / durations
    neural = np.where((elapsed >= 0) & (elapsed < 1), 2 * elapsed, 0) @ (0.5 + (types == "a"))
    evoked = event_responses(starts, 0.25, SCAN.times) @ neural
    data = 100 + evoked[:, None] + random.normal(0, 0.3, (200, 400))
    events = pd.DataFrame({"onset": onsets, "duration": durations, "trial_type": types})
    found = []
    for seed in data.T[:12]:
        run = RunSeries("", pd.DataFrame({"seed": seed}), 2, 0, trials_from_table(events))
        found.append(estimate(SEED_MAP, (run, data[:, 12:])).effect.mean())
    assert abs(np.mean(found)) < 0.02


def test_a_network_whose_coupling_changes_leaves_the_rest_of_the_brain_at_zero():
    random, found = RANDOM(0), []
    for _ in range(6):
        run, data = coupling_data.subject(coupling_data.BLOCKS, np.repeat([1, 0], 50), 0, 5, random)
        confounds = pd.DataFrame({"global_signal": data.mean(axis=1)})
        plain = replace(PPI, glm=PPI.glm.model_copy(update={"confounds": ()}))
        found.append(estimate(plain, (replace(run, confounds=confounds), data)).effect)
    coupled, rest = np.reshape(np.mean(found, axis=0), (2, 50)).mean(axis=1)
    assert coupled > 0.5 and abs(rest) < 0.06
