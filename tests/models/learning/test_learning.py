"""Learning models against a learner that is simulated apart from them, and against real fits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import boldtrace as bt
from benchmarks.simulated.learners import learner
from boldtrace.models.fitting import fit
from boldtrace.models.predictions import simulate, simulate_fit, trial_quantities
from boldtrace.models.saved import read_fits, write_fits
from boldtrace.pipeline.errors import InputError

MODEL = "rescorla-wagner"
#: Something must be free, so `at_truth` sets the initial value afterwards.
TRUTH = ("learning_rate = 0.3", "inverse_temperature = 5", "initial_value ~ 1")


def people(count=2, seed=0, rate=0.3, **task):
    random = np.random.default_rng(seed)
    tables = [learner(random, rate, 5, **task).assign(subject=n) for n in range(count)]
    return pd.concat(tables, ignore_index=True)


def at_truth(table, model=MODEL, *statements):
    """The quantities at the learner's own parameters."""
    fitted = fit(table, model, *TRUTH, *statements)
    fitted.parts[0].estimates.coefficients[:] = 0.5
    return trial_quantities(fitted, table)


def assert_follows_the_learner(found, table):
    assert_allclose(np.exp(-found["surprise"]), table["true_chance"])
    assert_allclose(found["value"], table["true_value"])
    assert_allclose(found["prediction_error"], table["true_error"], atol=1e-12)


def test_three_options_two_rates_stickiness_blocks_and_misses():
    table = people(keys="fjk", down=0.1, stickiness=0.7, missing=0.1)
    statements = "negative_learning_rate = 0.1", "stickiness = 0.7"
    assert_follows_the_learner(at_truth(table, f"{MODEL}:rates=two", *statements), table)


def test_people_may_be_interleaved_and_onsets_order_a_run():
    table = people(missing=0.05).rename(columns={"block": "run"})
    table["onset"] = 5.0 * table["trial"]
    mixed = table.sample(frac=1, random_state=0).sort_values("run", kind="stable")
    assert_follows_the_learner(at_truth(mixed, f"{MODEL}:reset=run"), mixed)
    assert "values_carry_over" in [note.code for note in fit(mixed, MODEL).notes]


def test_rows_out_of_order_are_named():
    table = people()
    assert "trials_out_of_order" not in [note.code for note in fit(table, MODEL).notes]
    by_response = table.sort_values(["subject", "block", "response"])
    assert "trials_out_of_order" in [note.code for note in fit(by_response, MODEL).notes]


def test_a_trial_that_is_not_scored_still_teaches():
    table = people().assign(calls_for_response=lambda rows: rows["trial"] > 10)
    found, free = at_truth(table), table["calls_for_response"]
    assert_follows_the_learner(found[free], table[free])
    assert found["surprise"][~free].isna().all()
    assert_allclose(found["prediction_error"], table["true_error"], atol=1e-12)
    assert fit(table, MODEL).fits["n_trials"].tolist() == [100, 100]


def test_symbols_are_rivals_only_of_those_that_they_are_shown_with():
    table = people()
    symbols = table.assign(response=table["stimulus"] + table["response"])
    assert_follows_the_learner(at_truth(symbols), table)
    listed = symbols.assign(option_1=table["stimulus"] + "f", option_2=table["stimulus"] + "j")
    assert_follows_the_learner(at_truth(listed.drop(columns="stimulus")), table)


def test_a_rate_that_differs_between_interleaved_cues_has_the_optimum_and_errors_of_a_plain_loop():
    from statsmodels.tools.numdiff import approx_fprime, approx_hess

    table = people(1, rate={"A": 0.15, "B": 0.5}, blocks=4)
    trials = table[["block", "stimulus", "response", "outcome"]].to_numpy()

    def log_likelihood(point):
        worth, total = {}, 0
        for block, cue, key, paid in trials:
            own = worth.setdefault((block, cue), {"f": 0.5, "j": 0.5})
            total -= np.log1p(np.exp(point[2] * (sum(own.values()) - 2 * own[key])))
            own[key] += point["AB".index(cue)] * (paid - own[key])
        return total

    rows = fit(table, MODEL, "learning_rate ~ 0 + stimulus").parameters
    best = rows["estimate"].to_numpy()
    errors = np.sqrt(np.diag(np.linalg.inv(-approx_hess(best, log_likelihood))))
    assert_allclose(rows["standard_error"], errors, rtol=1e-3)
    assert abs(approx_fprime(best, log_likelihood) * errors).max() < 0.01


def test_the_unit_of_the_outcomes_changes_only_the_inverse_temperature():
    table = people()
    points = table.assign(outcome=100 * table["outcome"] - 50)
    assert_allclose(fit(points, MODEL).estimates() * [1, 100], fit(table, MODEL).estimates(), 1e-3)


@pytest.mark.parametrize("model", [MODEL, "rl-ddm"])
def test_simulated_learners_are_recovered_and_reopened(model, tmp_path):
    random = np.random.default_rng(0)
    better = np.arange(1200) // 20 % 2
    design = pd.DataFrame({"block": np.arange(1200) // 100})
    for place, key in enumerate(("left", "right")):
        design[f"payoff_{key}"] = 1 * (random.random(1200) < np.where(better == place, 0.8, 0.2))
    table = simulate(design, model, {"learning_rate": 0.4}, deadline=2)
    fitted = fit(table, model, deadline=2)
    rate = fitted.parameters.iloc[0]
    assert rate["ci_low"] < 0.4 < rate["ci_high"] < rate["ci_low"] + 0.2
    write_fits(tmp_path, [fitted])
    assert_allclose(
        trial_quantities(read_fits(tmp_path)[0], table), trial_quantities(fitted, table)
    )
    # Without the columns of payoffs, a replica is paid as real choices nearby were.
    replica = simulate_fit(fitted, table.drop(columns=["payoff_left", "payoff_right"]))
    assert abs(replica["outcome"].mean() - table["outcome"].mean()) < 0.08


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda t: t.rename(columns={"outcome": "reward"}), "perhaps 'reward'"),
        (lambda t: t.assign(outcome=np.where(t["outcome"], "win", "loss")), "events.codes.outcome"),
        (lambda t: t.assign(outcome=1), "nothing to learn"),
        (lambda t: t.assign(option_1="x", option_2="y"), "none of the options"),
    ],
)
def test_a_table_that_cannot_be_learnt_from_is_explained(change, words):
    with pytest.raises(InputError, match=words):
        fit(change(people(1)), MODEL)


@pytest.mark.parametrize(
    ("model", "file", "settings"), [(MODEL, "softmax", {}), ("rl-ddm", "rlddm", {"lapse": 0})]
)
def test_own_fits_reach_the_reference_likelihoods(shared_data, model, file, settings):
    folder = shared_data("hddm-pst")
    table = pd.read_csv(folder / "trials.tsv", sep="\t")
    reference = pd.read_csv(folder / f"reference_{file}.tsv", sep="\t").sort_values("subject")
    fits = fit(
        table.rename(columns={"pair": "stimulus", "feedback": "outcome"}), model, **settings
    ).fits
    gain = fits["log_likelihood"].to_numpy() - reference["log_likelihood"].to_numpy()
    assert gain.min() > -0.01 and np.median(gain) < 0.01 and fits["converged"].all()


@pytest.mark.parametrize(("stickiness", "is_missed"), [(0, False), (2, True)])
def test_checks_notice_stickiness_that_the_model_lacks(stickiness, is_missed):
    table = people(6, stickiness=stickiness)
    checks = bt.fit(table, MODEL, predictive_checks=True, label="plain").checks
    assert fit(table, MODEL, predictive_checks=True, label="plain").checks.equals(checks)
    stays = checks.query("participant_id == 'everyone' and statistic.str.contains('stays')")
    assert stays["misfit"].any() == is_missed and set(checks["model"]) == {"plain"}
    last = table.groupby(["subject", "block", "stimulus"])[["response", "outcome"]].shift()
    wins = stays.loc[stays["statistic"].str.endswith("win")]
    wanted = (table["response"] == last["response"])[last["outcome"] == 1].mean()
    assert np.average(wins["observed"], weights=wins["n"]) == pytest.approx(wanted)


def test_checks_pass_true_learners_whose_other_options_payoffs_are_unknown():
    fits = [fit(people(24, seed), MODEL, predictive_checks=True) for seed in range(3)]
    assert all("fit_adequate" in [note.code for note in each.notes] for each in fits)


def test_go_no_go_learners_are_not_said_to_make_no_errors():
    table = people()
    goes = table["response"] == "f"
    table = table.assign(
        response=np.where(goes, "go", "nogo"),
        response_time=np.where(goes, np.random.default_rng(0).uniform(0.3, 1, len(table)), np.nan),
        stimulus=table["stimulus"].map({"A": "go_to_win", "B": "nogo_to_win"}),
        correct=1 * (goes == (table["stimulus"] == "A")),
    )
    fitted = fit(table, MODEL)
    assert not fitted.dropped and "no_errors" not in [note.code for note in fitted.notes]
