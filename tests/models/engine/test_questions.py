"""Contrasts, reference levels, ties, predictive checks and parameter recovery."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

from boldtrace.models.fitting import fit
from boldtrace.models.predictive_checks import EVERYONE, RIGHT, with_checks
from boldtrace.models.recovery import recover_parameters
from boldtrace.models.saved import read_fits, write_fits
from boldtrace.pipeline.errors import InputError

GAIN = "mu[short] - `mu list[long]`"


@pytest.fixture(scope="module")
def lists(ratings):
    short = np.arange(8 * 400) % 4 < 2
    mu = np.repeat(np.linspace(0.6, 1.4, 8), 400) * np.where(short, 1.5, 1)
    return ratings(subjects=8, size=400, mu=mu).assign(list=np.where(short, "short", "long"))


def test_a_difference_of_own_fits_is_the_paired_t_test(lists):
    fitted = fit(lists, "uvsd", "mu ~ 0 + list", contrasts={"gain": GAIN})
    own, row = fitted.estimates(), fitted.contrasts.iloc[0]
    peer = ttest_rel(own["mu list[short]"], own["mu list[long]"])
    assert (row.p, row.ci_low) == pytest.approx((peer.pvalue, peer.confidence_interval().low))


def test_one_persons_contrast_is_the_term_of_the_other_coding(lists):
    one = lists.query("participant_id == 'sub-1'")
    row = fit(one, "uvsd", "mu ~ 0 + list").contrast(GAIN).iloc[0]
    term = fit(one, "uvsd", "mu ~ list", reference={"list": "short"}).parameters.iloc[1]
    assert term.term == "list[T.long]"
    assert (row.estimate, row.standard_error) == pytest.approx(
        (-term.estimate, term.standard_error), rel=1e-2
    )


def test_a_pooled_ratio_covers_the_truth_and_is_saved(lists, tmp_path):
    ratio = "mu[list[short]] / mu[long]"
    settings = {"contrasts": {"ratio": ratio}, "pool": True, "effective_samples": 100}
    write_fits(tmp_path, [fit(lists, "uvsd", "mu ~ 0 + list", **settings)])
    row = pd.read_csv(tmp_path / "contrasts.tsv", sep="\t").iloc[0]
    assert 1 < row.ci_low < 1.5 < row.ci_high < 2.2
    assert read_fits(tmp_path)[0].contrast(ratio).ci_low[0] == pytest.approx(row.ci_low, rel=1e-4)


def test_a_tie_is_the_fit_with_that_constraint(ratings, tmp_path):
    trials = ratings(mu=1.3, sigma=1.3)
    write_fits(tmp_path, [fit(trials, "uvsd", "sigma = mu")])
    tied = read_fits(tmp_path)[0]
    mu, best = tied.estimates()["mu"].item(), tied.fits.log_likelihood[0]
    held = [
        fit(trials, "uvsd", f"mu = {at}", f"sigma = {at}").fits.log_likelihood[0]
        for at in (mu - 0.02, mu, mu + 0.02)
    ]
    assert held[1] == pytest.approx(best, abs=1e-4) and max(held[0], held[2]) < best
    assert tied.fits.n_parameters[0] == 6


@pytest.mark.parametrize(
    ("statement", "settings", "words"),
    [
        ("sigma = list", {}, "not a number or a parameter"),
        ("sigma = sigma", {}, "itself tied"),
        ("lure_sigma = sigma", {}, "different trials"),
        ("mu ~ list", {"reference": {"list": "brief"}}, "no level"),
        ("mu ~ 1", {"reference": {"list": "short"}}, "in no formula"),
        ("mu ~ list", {"contrasts": {"gain": GAIN}}, "no term"),
    ],
)
def test_a_question_that_cannot_be_put_is_refused(lists, statement, settings, words):
    with pytest.raises(InputError, match=words):
        fit(lists, "uvsd", statement, **settings)


def test_checks_pass_the_true_model_and_fail_one_with_equal_variance(ratings):
    trials = ratings(subjects=6, size=600, sigma=1.6)
    right, wrong = (with_checks(fit(trials, model), trials) for model in ("uvsd", "evsd"))
    assert right.notes[-1].code == "fit_adequate"
    assert "fit_misses" in [note.code for note in wrong.notes]
    row = right.checks.query("participant_id == @EVERYONE and condition == 'stimulus old'").iloc[0]
    assert row.observed == pytest.approx((trials.query("stimulus == 'old'").rating == 1).mean())
    assert row.band_low < row.observed < row.band_high


def test_checks_name_the_person_whose_errors_are_too_slow(choices, plain):
    trials = choices(subjects=4, size=300, drift=0.7)
    errors = (trials.response != trials.stimulus) & (trials.participant_id == "sub-3")
    trials.loc[errors, "response_time"] += 0.6
    checked = with_checks(fit(trials, "ddm", *plain, lapse=0), trials)
    assert checked.notes[-1].values["participants"] == ["sub-3"]
    row = checked.checks.query("statistic == 'response time of old, 50% point'").iloc[0]
    assert row.participant_id == EVERYONE
    seen = trials.query("response == 'old' and stimulus == 'new'").response_time
    assert row.observed == pytest.approx(seen.median())


def test_checks_fail_a_model_that_gives_chance_for_people_who_are_right(choices, plain):
    trials = choices(subjects=3, size=200, drift=2)
    trials = trials.assign(accuracy=1 * (trials.response == trials.pop("stimulus")))
    checked = with_checks(fit(trials, "ddm", "drift ~ 1", *plain), trials)
    row = checked.checks.query("statistic == @RIGHT").iloc[0]
    assert row.observed == pytest.approx(trials.accuracy.mean()) and row.observed > 0.9
    assert row.misfit and row.predicted == pytest.approx(0.5, abs=0.03)
    assert RIGHT in next(note for note in checked.notes if note.code == "fit_misses")


def test_recovery_tells_a_term_that_people_differ_in(ratings):
    trials = ratings(subjects=20, size=600, mu=np.repeat(np.linspace(0.5, 2, 20), 600))
    fitted = fit(trials, "uvsd")
    rows = recover_parameters(fitted, trials, 5).set_index("parameter")
    assert rows.correlation["mu"] > 0.9 > rows.correlation["sigma"]
    typical = fitted.parameters.groupby("parameter").standard_error.mean()
    assert rows.rmse["mu"] == pytest.approx(typical["mu"], rel=0.25)
    assert 0.9 < rows.coverage.mean() < 0.99


def test_a_variability_of_zero_gets_no_caution(choices):
    fitted = fit(choices(subjects=4, size=200), "ddm", "start_range = 0", "non_decision_range = 0")
    assert "variability_zero" in [note.code for note in fitted.notes]
    assert not [note for note in fitted.notes if note.level == "caution"]
