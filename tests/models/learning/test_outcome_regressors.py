"""Regressors at the outcome: in the design, in exports, and through `run` on simulated images."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import boldtrace as bt
from boldtrace.models.registry import MODELS
from boldtrace.models.regressors.diagnostics import model_design
from boldtrace.models.regressors.timing import run_timings
from boldtrace.pipeline.bids.trials import trials_from_table
from boldtrace.pipeline.errors import InputError
from boldtrace.pipeline.glm.design.hrf import event_responses, peak_heights
from boldtrace.pipeline.glm.model import TaskModel
from boldtrace.pipeline.glm.statmap import StatMap
from boldtrace.pipeline.inference.maps import analyse_group
from boldtrace.pipeline.tables import read_table, write_table
from boldtrace.rois.cleaning import RunSeries
from boldtrace.workflows.model_regressors import read_events
from boldtrace.workflows.settings_file import change_analysis
from boldtrace.workflows.simulation import learning, neural
from boldtrace.workflows.studies.model_comparison import compare_models
from tests.models.learning.own_delta import __file__ as delta_file

RUN, ERROR = "sub-01_task-a", "prediction_error"


@pytest.fixture(scope="module")
def trials():
    table = learning.simulate_learner(100, False, np.random.default_rng(0))[1]
    return table.filter(learning.EVENT_COLUMNS)


def regressors_of(folder, table, chosen, *changes):
    write_table(folder / f"sub-01/func/{RUN}_events.tsv", table)
    events = read_events(folder, change_analysis({}, changes))
    found = events.regressors(events.fit(["rescorla-wagner"], 0)[0], chosen)
    return events.runs[RUN], events.by_run(found)[RUN], events.task_model


def test_a_response_to_the_outcome_alone_is_no_prediction_error(trials, tmp_path):
    own, regressors, model = regressors_of(tmp_path, trials, ["prediction_error"])
    assert set(regressors.chosen) == {"prediction_error", "outcome", "value"}
    design, shown = model_design(own, regressors, model, 2.0), trials["outcome"].notna()
    times = trials.loc[shown, "outcome_onset"], trials.loc[shown, "outcome_duration"]
    unit = event_responses(*times, design.scan.times) / peak_heights(np.ones(1), "spm")

    def effect(amplitudes):
        betas = np.linalg.lstsq(design.matrix, unit @ amplitudes[shown], rcond=None)[0]
        return (design.tests["prediction_error"] @ betas).item()

    assert effect(regressors.values["prediction_error"]) == pytest.approx(1, abs=1e-6)
    assert effect(trials["outcome"]) == pytest.approx(0, abs=1e-6)


def test_outcomes_in_rows_of_their_own_give_the_same_design(trials, tmp_path):
    late = trials.filter(like="outcome").dropna().assign(trial_type="feedback")
    late = late.rename(columns=lambda name: name.removeprefix("outcome_"))
    rows = pd.concat([trials.drop(columns=trials.filter(like="outcome").columns), late])
    rows = rows.rename(columns={"outcome": "points"}).sort_values("onset")
    changes = (
        "events.trial=choice",
        'events.attach.outcome={row="feedback", column="points"}',
        'events.attach.outcome_onset={row="feedback", column="onset"}',
    )
    one = regressors_of(tmp_path / "one", trials, ["prediction_error"])
    two = regressors_of(tmp_path / "two", rows, ["prediction_error"], *changes)
    assert_allclose(model_design(*two, 2.0).matrix, model_design(*one, 2.0).matrix, atol=1e-9)
    assert [t.name for t in run_timings(*two)] == [t.name for t in run_timings(*one)]


def test_a_prediction_error_is_never_put_at_the_cue(trials, tmp_path):
    untimed = trials.drop(columns="outcome_onset")
    with pytest.raises(InputError, match="no column 'outcome_onset'"):
        regressors_of(tmp_path, untimed, ["prediction_error"])
    found = regressors_of(tmp_path, untimed, None)[1]
    assert "prediction_error" not in found.values and "value" in found.chosen
    assert "no_outcome_onsets" in [note.code for note in found.notes]
    with pytest.raises(InputError, match=r"onset \+ NAME"):
        regressors_of(tmp_path, trials.assign(outcome_onset=3.0), ["prediction_error"])
    every = regressors_of(tmp_path, untimed, None, "events.columns.outcome_onset=onset + 4")[1]
    assert {"value", "outcome", "prediction_error"} <= set(every.chosen)


def test_a_parameter_that_varies_by_trial_is_a_regressor(trials, tmp_path):
    formula = 'behaviour.parameters=["inverse_temperature ~ center(onset)"]'
    _, found, _ = regressors_of(tmp_path, trials, ["inverse_temperature"], formula)
    assert abs(found.values["inverse_temperature"].corr(trials["onset"])) == pytest.approx(1)


@pytest.mark.slow
def test_a_late_response_to_the_cues_value_is_no_prediction_error_in_an_account():
    random, runs = np.random.default_rng(0), {}
    for name in "abcdefghij":
        table, signal = learning.simulate_learner(60, False, random, (2.5, 2.5))[1:]
        series = neural.sample(signal, 2.0 * np.arange(274) - 1.5)
        series = pd.DataFrame(100 + series + random.normal(0, 0.05, series.shape))
        series.columns = [region.name for region in learning.PLANTED]
        own = trials_from_table(table.filter(learning.EVENT_COLUMNS))
        own, values = replace(own, at_outcome=(ERROR,)), table[["value", ERROR]]
        runs[name] = [RunSeries(name, series, 2.0, trials=own, modulators=values)]

    def found(backed_by):
        accounts = {"delta": ["value", ERROR]}
        tests = compare_models(runs, TaskModel(), accounts, backed_by=backed_by).coefficients
        assert set(tests["quantity"]) == {"value", ERROR}
        return set(tests.loc[(tests["quantity"] == ERROR) & (tests["p_holm"] < 0.05), "region"])

    assert "ventromedial" in found({})
    assert found({ERROR: "outcome"}) == {"striatum"}


def test_a_map_is_significant_only_where_its_backing_is_with_the_same_sign():
    random = np.random.default_rng(0)

    def maps(*means):
        planted = np.repeat(means, 4)[:, None, None] + random.normal(0, 0.3, (10, 12, 4, 4))
        return {str(n): StatMap(own, None, None, np.eye(4)) for n, own in enumerate(planted)}

    backing = analyse_group(maps(3, -3, 0), space=None)
    found = analyse_group(maps(3, 3, 3), space=None, backing=backing).thresholded
    assert found[:4].all() and not found[4:].any()


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("learning")
    return bt.simulate(
        root / "bids", task="learning", size="tiny", subjects=8, seed=1
    ), root / "out"


def region_tests(out):
    tests = read_table(next(out.glob("group/*_regions.tsv")))
    return (
        tests[tests["contrast"] == "prediction_error"].drop_duplicates("region").set_index("region")
    )


@pytest.mark.slow
def test_run_finds_the_prediction_error_in_the_striatum_alone(study):
    bt.run(*study, changes={"behaviour.regressors": ["prediction_error"]})
    tests, out = region_tests(study[1]), study[1]
    assert tests.index[tests["p_holm"] < 0.05].tolist() == ["striatum"]
    assert tests.loc["striatum", "z"] > 0
    clusters = read_table(next(out.glob("group/*_contrast-predictionError_clusters.tsv")))
    assert not clusters["extent"].str.contains("Precun").any()
    credited = read_table(next(out.glob("group/*_accounts.tsv"))).query(
        "added == 'rescorla-wagner'"
    )
    assert not credited.loc[credited["region"] == "precuneus", "adds"].any()


@pytest.mark.slow
def test_a_users_model_runs_in_worker_processes_and_again_after_an_edit(study, tmp_path, boldtrace):
    file = tmp_path / "mine.py"
    file.write_text(Path(delta_file).read_text())
    settings = "behaviour.model=own-delta", 'behaviour.regressors=["prediction_error"]'
    words = ["run", study[0].path, study[1], "--nprocs", 2, "--model-file", file]
    words += [word for setting in settings for word in ("--set", setting)]
    try:
        assert boldtrace(*words)[0] == 0
        assert region_tests(study[1])["z"].idxmax() == "striatum"
        before = read_table(next(study[1].glob("group/*_fits.tsv")))["log_likelihood"]
        file.write_text(file.read_text().replace("0.5)", "0.1)"))
        assert boldtrace(*words)[0] == 0
        assert (
            read_table(next(study[1].glob("group/*_fits.tsv")))["log_likelihood"] != before
        ).all()
    finally:
        MODELS.pop("own-delta", None)


@pytest.mark.parametrize("chosen", [[ERROR], None])
def test_an_own_models_error_is_exported_beside_the_outcome(trials, tmp_path, chosen):
    write_table(tmp_path / f"sub-01/func/{RUN}_events.tsv", trials)
    try:
        found = bt.regressors(tmp_path, "own-delta", model_file=delta_file, regressors=chosen)
    finally:
        MODELS.pop("own-delta", None)
    events = found.events()[RUN]
    own, shown = events.loc[events["trial_type"] == "outcome"], trials.dropna(subset="outcome")
    assert ERROR in set(events["trial_type"])
    assert_allclose(own["onset"], shown["outcome_onset"], atol=1e-3)
    assert np.corrcoef(own["modulation"], shown["outcome"])[0, 1] == pytest.approx(1)


@pytest.mark.parametrize("saved", [False, True])
def test_the_chosen_regressors_hold_for_another_model(trials, tmp_path, saved):
    write_table(tmp_path / f"sub-01/func/{RUN}_events.tsv", trials)
    other = "rescorla-wagner:rates=two"
    given = {"fit": bt.fit(tmp_path, other)} if saved else {"model": other}
    analysis = {"behaviour": {"model": "rl-ddm", "regressors": ["surprise", "decision_time"]}}
    found = bt.regressors(tmp_path, analysis=analysis, **given)
    assert set(found.events()[RUN]["trial_type"]) & {"surprise", "value", ERROR} == {"surprise"}
    lacking = [note.values for note in found.notes if note.code == "regressors_lacking"]
    assert [values["regressors"] for values in lacking] == [["decision_time"]]


def test_a_slow_learners_prediction_error_is_exported_by_default(trials, tmp_path):
    slow = 'behaviour.parameters=["learning_rate = 0.02"]'
    assert {"outcome", ERROR} <= set(regressors_of(tmp_path, trials, None, slow)[1].chosen)
