"""Races and go/no-go, against rtdists, reference fits, and walks that are simulated here."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import truncnorm

from boldtrace.models.fitting import fit
from boldtrace.models.registry import find_model
from boldtrace.models.settings import BehaviourSettings
from boldtrace.models.trial_table import coded_model, with_roles
from boldtrace.pipeline.errors import InputError


def density(model, points, **values):
    """Of each point's response and time, where the first of two accumulators is the right one."""
    table = with_roles(points[["response", "rt"]].assign(stimulus="shown"))
    settings = BehaviourSettings(correct={"shown": 1}, lapse=0)
    coded = coded_model(find_model(model), table, settings)
    data = (coded.code_design(table) | coded.code_outcomes(table)).columns
    values = {each.name: each.default for each in coded.parameters()} | values
    return coded.likelihood(
        {k: np.zeros(len(table)) + np.asarray(v) for k, v in values.items()}, data
    )


def test_the_lba_density_is_that_of_rtdists(shared_data):
    points = pd.read_csv(shared_data("reference-values") / "lba.tsv", sep="\t")
    p = points[points["positive_drifts"] == 1]
    rates = {"drift": p.v1, "error_drift": p.v2, "drift_sd": p.s1, "error_drift_sd": p.s2}
    ours = density("lba", p, threshold=p.b - p.A, start_range=p.A, non_decision=p.t0, **rates)
    assert len(p) > 40
    assert_allclose(ours, p.pdf, rtol=1e-7, atol=1e-11)


def test_the_racing_diffusion_density_is_that_of_scipy(shared_data):
    p = pd.read_csv(shared_data("reference-values") / "racing_wald.tsv", sep="\t")
    values = {"drift": p.v1, "error_drift": p.v2, "threshold": p.b1, "bias_2": p.b1 - p.b2}
    ours = density("racing-diffusion", p, non_decision=p.t0, **values)
    assert_allclose(ours, p.pdf, rtol=1e-7, atol=1e-11)


@pytest.mark.parametrize("error_drift", [1.0, -9.0])
def test_an_lba_without_a_start_range_is_a_race_of_reciprocal_normals(error_drift):
    p = pd.DataFrame({"response": [1, 2] * 4, "rt": np.repeat([0.5, 0.7, 1.5, 4], 2)})
    time = p.rt.to_numpy() - 0.3
    right, wrong = (truncnorm(-mean, np.inf, mean) for mean in (2.5, error_drift))
    rate = 0.7 / time
    both = right.pdf(rate) * wrong.cdf(rate), wrong.pdf(rate) * right.cdf(rate)
    for width in (0, 1e-7):
        ours = density("lba", p, error_drift=error_drift, start_range=width)
        assert_allclose(ours, np.where(p.response == 1, *both) * rate / time, rtol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["lba", "racing-diffusion"])
def test_own_fits_reach_the_reference_likelihoods(shared_data, model):
    folder = shared_data("forstmann-2008")
    table = pd.read_csv(folder / "trials.tsv", sep="\t")
    reference = pd.read_csv(folder / f"reference_{model.replace('-', '_')}.tsv", sep="\t")
    fitted = fit(table, model, "threshold ~ 0 + C(condition)", lapse=0)
    gain = fitted.fits["log_likelihood"].to_numpy() - reference["log_likelihood"].to_numpy()
    assert gain.min() > -0.01 and np.median(gain) < 0.01 and fitted.fits["converged"].all()
    assert (fitted.estimates().filter(like="threshold").to_numpy().argmin(axis=1) == 2).all()


def assert_recovered(fitted, truth):
    rows = fitted.parameters
    assert (abs(rows["estimate"] - truth) < 3 * rows["standard_error"]).all(), rows
    assert (rows["standard_error"] < 0.25).all(), rows


def test_a_ballistic_race_of_four_keys_with_a_deadline_is_recovered():
    random = np.random.default_rng(0)
    keys, shown = np.array(list("dfjk")), random.integers(4, size=3000)
    mean = np.where(shown[:, None] == np.arange(4), 2.6, 0.8)
    rates = truncnorm.rvs(-mean, np.inf, mean, random_state=random)
    times = 0.25 + (1.4 - random.uniform(0, 0.6, mean.shape)) / rates
    table = pd.DataFrame({"stimulus": keys[shown], "response": keys[times.argmin(axis=1)]})
    table["rt"] = times.min(axis=1)
    table.loc[table["rt"] > 0.85, ["response", "rt"]] = np.nan
    table.loc[0, ["response", "rt"]] = "space", 0.5
    fitted = fit(table, "lba", lapse=0, deadline=0.85)
    assert list(fitted.dropped.values()) == [1]
    assert_recovered(fitted, [2.6, 0.8, 0.8, 0.6, 0.25])


def test_without_a_right_response_each_has_its_own_drift():
    random = np.random.default_rng(0)
    times = 0.3 + random.wald(1.2 / np.array([1.0, 2.0, 3.0]), 1.2**2, (2000, 3))
    labels = np.array(["apple", "ice cream", "pear"])
    table = pd.DataFrame({"response": labels[times.argmin(axis=1)], "rt": times.min(axis=1)})
    fitted = fit(table, "racing-diffusion", lapse=0)
    assert "drift_ice_cream" in fitted.estimates()
    assert_recovered(fitted, [1, 2, 3, 1.2, 0.3])


@pytest.fixture(scope="module")
def go_no_go():
    """Random walks in steps of 1 ms, between bounds moved in by the mean overshoot."""
    random, step = np.random.default_rng(0), 0.001
    kind = np.array(["go", "go", "nogo"] * 1000)
    moves = random.normal(np.where(kind == "go", 2.0, -1.5) * step, step**0.5, (900, len(kind)))
    paths = 0.6 * 1.4 + moves.cumsum(axis=0)
    out = abs(paths - 0.7) > 0.7 - 0.5826 * step**0.5
    first = out.argmax(axis=0)
    pressed = out.any(axis=0) & (paths[first, np.arange(len(kind))] > 0.7)
    table = pd.DataFrame({"trial_type": kind, "response": np.where(pressed, "space", None)})
    rt = np.where(pressed, 0.3 + (first + 0.5) * step, np.nan)
    return table.assign(rt=rt, correct=1 * (pressed == (kind == "go")))


def test_go_no_go_is_recovered_however_withholding_is_written(go_no_go):
    fitted = fit(go_no_go, "ddm-go-no-go", lapse=0, deadline=1.2)
    assert fitted.fits["n_trials"].item() == len(go_no_go)
    assert_recovered(fitted, [2, -1.5, 1.4, 0.6, 0.3])
    for response, time in (("nogo", 1.2), ("nogo", 0), (None, 999)):
        coded = go_no_go.fillna({"rt": time} | ({"response": response} if response else {}))
        again = fit(coded, "ddm-go-no-go", lapse=0, deadline=1.2, starts=1)
        assert_allclose(again.fits["log_likelihood"], fitted.fits["log_likelihood"], atol=1e-3)


def test_go_no_go_refuses_two_timed_keys_and_unnamed_stimuli(go_no_go):
    two = go_no_go.assign(response=go_no_go["response"].where(go_no_go.index % 2 == 0, "b"))
    with pytest.raises(InputError, match="Use ddm for two keys"):
        fit(two, "ddm-go-no-go")
    with pytest.raises(InputError, match="which trials are go"):
        fit(go_no_go.drop(columns="trial_type"), "ddm-go-no-go")
