from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

from boldtrace.models.comparison import compare
from boldtrace.models.engine.posterior import pooling
from boldtrace.models.fitting import fit
from boldtrace.models.predictions import trial_quantities
from boldtrace.models.recovery import recover_parameters
from boldtrace.models.saved import read_fits, write_fits
from boldtrace.pipeline.errors import InputError

QUICK = {"pool": True, "effective_samples": 100}


@pytest.fixture(scope="module")
def patients(ratings):
    """Six patients who differ widely, and fourteen controls who are alike."""
    patient, mu = np.arange(20) < 6, np.r_[np.linspace(-0.5, 1.1, 6), np.linspace(1.7, 1.9, 14)]
    trials = ratings(subjects=20, size=200, mu=np.repeat(mu, 200), sigma=1)
    trials = trials.assign(rating=1 + (trials.rating > 3))
    trials = trials.assign(group=np.repeat(np.where(patient, "patient", "control"), 200))
    return trials, fit(trials, "evsd", "mu ~ group", label="groups", **QUICK)


@pytest.mark.slow
def test_pooling_lowers_the_error_and_keeps_intervals_honest(choices, plain):
    boundary = np.random.default_rng(0).normal(1.5, 0.08, 40)
    trials = choices(subjects=40, size=60, boundary=np.repeat(boundary, 60))
    alone, pooled = (
        fit(trials, "ddm", *plain, lapse=0, pool=pool).parameters.query("parameter == 'boundary'")
        for pool in (False, True)
    )
    assert np.std(pooled.estimate - boundary) < 0.8 * np.std(alone.estimate - boundary)
    assert ((pooled.ci_low < boundary) & (boundary < pooled.ci_high)).mean() >= 0.85


@pytest.mark.slow
def test_a_null_covariate_is_found_at_the_nominal_rate_and_a_real_one_often(ratings):
    def p_value(seed, slope):
        x = np.random.default_rng([seed, 1]).normal(size=800)
        trials = ratings(subjects=8, size=100, mu=1.2 + slope * x, sigma=1, seed=seed).assign(x=x)
        return fit(trials, "evsd", "mu ~ x", **QUICK).group.set_index("term").p["x"]

    assert sum(p_value(seed, 0) < 0.05 for seed in range(20)) <= 3
    assert sum(p_value(seed, 0.3) < 0.05 for seed in range(3)) == 3


def test_each_group_has_its_own_error_however_the_names_sort(patients):
    trials, fitted = patients
    difference = fitted.group.set_index("term").loc["group[T.patient]"]
    assert difference.ci_low < -1.5 < difference.ci_high < 0
    errors = []
    for name in ("a", "z"):
        own = fit(trials.replace({"patient": name}), "evsd", "mu ~ 0 + group", pool=True).group
        errors.append(own.set_index("term").standard_error[[f"group[{name}]", "group[control]"]])
    assert errors[0].to_numpy() == pytest.approx(errors[1].to_numpy(), rel=0.2)
    assert errors[0].iloc[0] > 2 * errors[0].iloc[1]


def test_leaving_people_out_prefers_a_real_group_effect(patients):
    trials, fitted = patients
    rows = compare([fit(trials, "evsd", **QUICK), fitted]).set_index("model")
    assert rows.elpd_difference["groups"] == 0
    # Without a mean of their own, the six patients need a wider spread, but save a parameter.
    variance = np.linspace(-0.5, 1.1, 6).var() + 0.035  # of the people, and of 200 trials
    expected = 6 / 2 * np.log(1 + 1.5**2 / variance) - 1
    assert rows.elpd_difference["evsd"] == pytest.approx(-expected, abs=1)
    assert rows.elpd_difference["evsd"] < -max(2 * rows.elpd_se["evsd"], 4)
    assert "aic" not in rows
    assert compare([fit(trials, "evsd"), fitted])["data"].tolist() == [1, 2]


def test_a_saved_posterior_gives_the_same_regressors_and_its_draws(patients, tmp_path):
    from scipy.io import netcdf_file

    trials, fitted = patients
    write_fits(tmp_path, [fitted])
    again = read_fits(tmp_path)[0]
    pd.testing.assert_frame_equal(trial_quantities(again, trials), trial_quantities(fitted, trials))
    with netcdf_file(tmp_path / "draws.nc", mmap=False) as file:
        assert file.variables["own"].dimensions == ("chain", "draw", "participant", "varying_term")
        means = file.variables["mean"][:].mean(axis=(0, 1))
    assert means == pytest.approx(fitted.group["mean"], abs=1e-4)


def test_a_shared_term_is_one_for_everyone_and_a_prior_is_heeded(ratings):
    trials = ratings(subjects=6, size=200).assign(x=np.random.default_rng(1).normal(size=1200))
    priors = {"sigma": {"mean": 2, "sd": 0.01}}
    fitted = fit(trials.round(), "uvsd", "mu ~ x", shared=["mu x", "sigma"], priors=priors, **QUICK)
    spreads = fitted.estimates().std()
    assert spreads["mu x"] < 1e-6 < spreads["mu"]
    assert fitted.estimates()["sigma"].mean() == pytest.approx(2, abs=0.05)


def observers(mu, criterion, size=300, **columns):
    """The expected counts of people with these values."""
    hits, alarms = (np.rint(size * ndtr(each)) for each in (mu - criterion, -criterion))
    people = pd.DataFrame({"participant_id": np.arange(len(mu)), **columns})
    return people.loc[people.index.repeat(4)].assign(
        stimulus=["old", "old", "new", "new"] * len(mu),
        response=["old", "new"] * 2 * len(mu),
        count=np.column_stack([hits, size - hits, alarms, size - alarms]).ravel(),
    )


@pytest.mark.parametrize("column", ["group", "age"])
def test_a_difference_in_one_parameter_does_not_show_in_another(column):
    random, second = np.random.default_rng(0), np.arange(24) >= 12
    mu = np.tile(random.normal(1.5, 0.45, 12), 2)
    criterion = mu / 2 + random.normal(0, 0.1, 24) + 0.4 * second
    table = observers(mu, criterion, group=np.where(second, "b", "a"), age=second + 0.2 * mu)
    fitted = fit(table, "evsd", f"mu ~ {column}", label="named", **QUICK)
    by_least_squares = np.polyfit(second + 0.2 * mu * (column == "age"), mu, 1)[0]
    assert fitted.group["mean"][1:].tolist() == pytest.approx(
        [by_least_squares, criterion.mean()], abs=0.06
    )
    # The criterion's difference, at t = 4, would be worth about 20.
    assert np.diff(compare([fit(table, "evsd", **QUICK), fitted]).elpd) < 1.5


@pytest.mark.parametrize("difference", [0, 0.6])
def test_leaving_one_out_credits_a_named_difference_and_not_unequal_spreads(difference):
    random, second = np.random.default_rng(0), np.arange(24) >= 12
    mu = np.tile(random.normal(1.5, 0.35, 12), 2) + difference * second
    criterion = 0.7 + random.normal(size=24) * np.where(second, 0.45, 0.05)
    table = observers(mu, criterion, size=1000, group=np.where(second, "b", "a"))
    fits = [
        fit(table, "evsd", formula, label=formula, **QUICK) for formula in ("mu ~ 1", "mu ~ group")
    ]
    # The log-likelihood ratio of a two-sample t test, less one for its parameter.
    expected = 12 * np.log(mu.var() / mu[second].var()) - 1
    assert np.diff(compare(fits).elpd) == pytest.approx(expected, abs=1.5)


def test_a_sensitivity_that_only_the_prior_bounds_is_not_given():
    table = observers(np.full(6, 20.0), np.full(6, 10.0), size=60)
    fitted = fit(table, "evsd", **QUICK)
    assert fitted.group["mean"].isna().all()
    assert "set_by_prior" in [note.code for note in fitted.notes]
    stated = {"mu": {"mean": 5, "sd": 1}, "criterion": {"mean": 2.5, "sd": 0.5}}
    assert 5 < fit(table, "evsd", priors=stated, **QUICK).group["mean"][0] < 7.5


def test_an_effect_that_one_group_alone_can_show_keeps_its_precision():
    mu, patient = np.random.default_rng(0).normal(1.5, 0.3, 16), np.arange(16) >= 8
    first = observers(mu, mu / 2, session="a", group=np.where(patient, "patient", "control"))
    second = observers(mu[:8] + 0.5, mu[:8] / 2, session="b", group="control")
    fitted = fit(pd.concat([first, second]), "evsd", "mu ~ session", "criterion ~ group", **QUICK)
    assert fitted.group["mean"][1] == pytest.approx(0.5, abs=0.05)
    assert fitted.group.standard_error[1] < 0.1


def test_a_slope_does_not_take_on_differences_between_people():
    usual = np.linspace(-3, 3, 20)
    table = pd.concat(
        observers(1.5 + 0.3 * usual, usual * 0 + 0.7, size=30, x=usual + step) for step in (-1, 1)
    )
    fitted = fit(table, "evsd", "mu ~ x", **QUICK)
    assert fitted.group["mean"][1] == pytest.approx(0, abs=0.03)
    # People's levels differ with their means of x, and the intercept is a mean over such people.
    assert fitted.group.spread[0] == pytest.approx(0.3 * usual.std(), rel=0.2)
    assert fitted.group.standard_error[0] == pytest.approx(0.3 * usual.std() / 20**0.5, rel=0.25)


def test_slopes_keep_their_spread_where_each_person_has_their_own_range():
    random = np.random.default_rng(0)
    usual, slope = random.uniform(200, 800, 14), random.normal(0.03, 0.01, 14)
    table = pd.concat(
        observers(1.5 + slope * step, usual * 0 + 0.7, x=usual + step) for step in (-20, 0, 20)
    )
    group = fit(table, "evsd", "mu ~ x", **QUICK).group
    assert group.spread[1] == pytest.approx(slope.std(), rel=0.35)
    assert group["mean"][1] == pytest.approx(slope.mean(), abs=0.002)


@pytest.mark.parametrize(("difference", "least", "most"), [(0, -3, 1.5), (-1, 8, 30)])
def test_a_group_is_not_credited_with_its_other_range_of_a_covariate(difference, least, most):
    second = np.arange(24) >= 12
    mu = np.tile(np.random.default_rng(0).normal(1.5, 0.25, 12), 2) + difference * second
    table = pd.concat(
        observers(mu + 0.5 * x, mu * 0 + 0.7, x=x, group=np.where(second, "b", "a"))
        for x in (2 * second - 1, 2 * second + 1)
    )
    fits = [fit(table, "evsd", each, label=each, **QUICK) for each in ("mu ~ x", "mu ~ x + group")]
    assert least < np.diff(compare(fits).elpd) < most


def test_the_default_prior_reaches_a_slow_tasks_times(choices, plain):
    trials = choices(subjects=6, size=100, boundary=3.5)
    trials["response_time"] += 2.15
    group = fit(trials, "ddm", *plain, lapse=0, **QUICK).group.set_index("parameter")
    assert group["mean"]["non_decision"] == pytest.approx(2.5, abs=0.1)


def test_someone_who_never_has_a_covariate_is_left_out():
    table = observers(np.full(4, 1.5), np.full(4, 0.7), iq=[np.nan, 90, 100, 120])
    fitted = fit(table, "evsd", "mu ~ scale(iq)", **QUICK)
    assert len(fitted.fits) == 3
    assert fitted.dropped == {"no value of scale(iq)": 600}


@pytest.mark.parametrize(
    "wrong",
    [
        {"shared": ["mu y"]},
        {"priors": {"sigam": {"sd": 1}}},
        {"priors": {"sigma": {"mean": -1}}},
        {"priors": {"lure_sigma": {"sd": 1}}, "parameters": ["lure_sigma = 1"]},
    ],
)
def test_pooling_settings_that_cannot_act_are_refused(ratings, wrong):
    with pytest.raises(InputError, match=f"behaviour.{next(iter(wrong))}"):
        fit(ratings(subjects=3), "uvsd", pool=True, **wrong)


def test_chains_that_have_not_converged_give_no_result(ratings, monkeypatch):
    for name, sweeps in {"_FEWEST_SWEEPS": 12, "_LEAST_LIMIT": 12, "_LONGEST_RUN": 0}.items():
        monkeypatch.setattr(pooling, name, sweeps)
    monkeypatch.setattr(pooling, "_FIRST_RUN", 0)
    fitted = fit(trials := ratings(subjects=3, size=40), "uvsd", pool=True)
    assert fitted.group[["mean", "ci_low", "p"]].isna().all(axis=None)
    assert (fitted.parameters.flag == "not converged").all()
    assert "pooling_not_converged" in [note.code for note in fitted.notes]
    assert trial_quantities(fitted, trials).notna().all(axis=None)
    with pytest.raises(InputError, match="did not converge"):
        recover_parameters(fitted, trials)


def test_pooling_does_not_hide_a_ridge(ratings):
    trials = ratings(subjects=10)
    fitted = fit(trials.assign(rating=1 + (trials.rating > 3)), "evsd", "sigma ~ 1", **QUICK)
    assert fitted.group.set_index("parameter")["mean"].isna().to_dict() == {
        "mu": True,
        "sigma": True,
        "criterion": False,
    }


def test_the_group_mean_stays_inside_the_limits(ratings):
    fitted = fit(ratings(subjects=10, sigma=0.6), "dpsd", **QUICK)
    row = fitted.group.set_index("parameter").loc["recollection"]
    assert 0 < row.ci_low < row["mean"] < 0.02
    assert np.isnan(row.p)


def test_too_few_subjects_are_fitted_alone_and_that_is_said(ratings):
    fitted = fit(ratings(subjects=2), "uvsd", pool=True)
    assert not fitted.pooled
    assert any("fitted alone" in note for note in fitted.notes)


def test_people_who_differ_in_bias_do_not_pull_sigma_towards_equal_variance():
    random, people = np.random.default_rng(0), np.repeat(np.arange(80), 60)
    old, noise = np.arange(len(people)) % 2 == 0, random.normal(size=len(people))
    mu, bias, width = random.normal([1.5, 0.7, 1], [0.4, 0.3, 0.2], (80, 3))[people].T
    place = (np.where(old, mu + 1.25 * noise, noise) - bias) / width
    rating = 1 + np.searchsorted([-1, -0.45, 0, 0.45, 1], place)
    trials = pd.DataFrame(
        {"participant_id": people, "stimulus": np.where(old, "old", "new"), "rating": rating}
    )
    row = fit(trials, "uvsd", **QUICK).group.set_index("parameter").loc["sigma"]
    assert 1.1 < row.ci_low < 1.25 < row.ci_high < 1.4


@pytest.mark.slow
def test_a_meaningless_label_on_a_few_trials_changes_nothing(choices):
    boundary = np.repeat(np.random.default_rng(0).normal(1.5, 0.25, 40), 80)
    trials = choices(subjects=40, size=80, drift=1.5, boundary=boundary)
    trials["kind"] = np.where(trials.index % 80 < 16, "rare", "common")
    formulas = "drift ~ 0 + stimulus_sign", "boundary ~ kind", "non_decision ~ kind"
    rows = fit(trials, "ddm", *formulas, **QUICK).group.query("term == 'kind[T.rare]'")
    assert len(rows) == 2 and (rows.p > 0.05).all()


def test_a_fit_that_an_earlier_version_pooled_opens_with_a_caution(tmp_path):
    (fitted,) = read_fits(Path(__file__).with_name("approximate_fit.json"))
    trials = pd.DataFrame({"participant_id": "a", "stimulus": ["old", "new"], "response": "old"})
    mu, criterion = fitted.estimates().loc["a"]
    chances = np.exp(-trial_quantities(fitted, trials)["surprise"])
    assert chances.tolist() == pytest.approx(ndtr([mu - criterion, -criterion]))
    write_fits(tmp_path, [fitted])
    assert [note.code for note in read_fits(tmp_path)[0].notes].count(
        "pooled_by_approximation"
    ) == 1
    with pytest.raises(InputError, match="without draws"):
        fitted.contrast("mu / 2")
