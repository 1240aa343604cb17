"""Models of choices between offers, against reference fits and choosers that are simulated here."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from boldtrace.models.comparison import compare
from boldtrace.models.fitting import fit
from boldtrace.models.predictions import trial_quantities
from boldtrace.pipeline.errors import InputError


def test_own_fits_of_real_gambles_reach_the_reference_likelihoods(shared_data):
    folder = shared_data("narps-gambles")
    table = pd.read_csv(folder / "trials.tsv", sep="\t")
    reference = pd.read_csv(folder / "reference_logistic.tsv", sep="\t", index_col=0)
    logit, prospect = fit(table, "logit", "log_odds ~ gain + loss"), fit(table, "prospect")
    assert logit.dropped == {"omission": 194}
    # Prospect theory with a bias and no curvature is the same model, for weights of the right sign.
    for fitted, odd in ((logit, ["sub-013"]), (prospect, ["sub-013", "sub-056"])):
        ours = fitted.fits.set_index("participant_id")["log_likelihood"]
        assert_allclose(ours.drop(odd), reference["log_likelihood"].drop(odd), atol=0.01)
        flags = fitted.parameters.groupby("participant_id")["identified"].all()
        assert not flags[odd].any() and flags.mean() > 0.9
    aversion = prospect.estimates()["loss_aversion"].drop(["sub-013", "sub-056"])
    assert_allclose(aversion, reference["loss_aversion"][aversion.index], rtol=0.01)
    assert set(compare([logit, prospect])["data"]) == {1}


def assert_recovered(fitted, truth):
    rows = fitted.parameters
    assert (abs(rows["estimate"] - truth) < 3 * rows["standard_error"]).all(), rows


@pytest.fixture(scope="module")
def gambles():
    random = np.random.default_rng(0)
    win, percent = random.integers(5, 40, 3000), random.choice([10, 30, 50, 70, 90], 3000)
    loss = -random.integers(5, 25, 3000) * (np.arange(3000) % 3 > 0)
    sure = np.where(loss == 0, (win * percent / 100 * random.uniform(0.4, 1.3, 3000)).round(), 0)
    good, bad = (np.exp(-((-np.log(p)) ** 0.7)) for p in (percent / 100, 1 - percent / 100))
    value = good * win**0.8 - 2 * bad * (-loss) ** 0.8
    takes = 0.9 * (value - sure**0.8) + random.logistic(size=3000) > 0
    table = pd.DataFrame({"win": win, "loss": loss, "sure": sure, "percent": percent})
    return table.assign(response=np.where(takes, "risky", "safe"), true_value=value)


def test_prospect_theory_is_recovered_from_columns_of_other_names(gambles):
    attributes = {"gain": "win", "probability": "percent / 100"}
    fitted = fit(gambles, "prospect", "probability_weighting ~ 1", attributes=attributes)
    amount = fitted.parts[0].specification.model.coding["amount"]
    assert_recovered(fitted, [2, 0.8, 0.7, 0.9 * amount ** (0.8 - 1), 0])
    value = trial_quantities(fitted, gambles)["subjective_value"]
    assert np.corrcoef(value, gambles["true_value"])[0, 1] > 0.999


@pytest.mark.parametrize(
    ("attributes", "words"),
    [({}, "attributes.gain=NAME"), ({"gain": "win", "probability": "percent"}, "NAME / 100")],
)
def test_gambles_that_cannot_be_read_are_explained(gambles, attributes, words):
    with pytest.raises(InputError, match=words):
        fit(gambles, "prospect", attributes=attributes)


def test_the_response_that_takes_the_offer_is_never_guessed(gambles):
    keys = gambles.assign(response=np.where(gambles["response"] == "risky", "f", "j"))
    with pytest.raises(InputError, match="takes the gamble"):
        fit(keys, "prospect", attributes={"gain": "win"})
    slope = fit(keys, "logit", "log_odds ~ true_value", upper="f").estimates().iloc[0, 1]
    assert slope > 0


@pytest.mark.parametrize("form", ["hyperbolic", "exponential"])
def test_discount_rates_a_hundredfold_apart_are_recovered(form):
    random, rates = np.random.default_rng(0), np.array([0.001, 0.01, 0.1])
    delay, rate = random.choice([2, 7, 30, 90, 180], 1200), rates.repeat(400)
    later = (20 * np.exp(random.uniform(0, 1.5, 1200))).round()
    value = later / (1 + rate * delay) if form == "hyperbolic" else later * np.exp(-rate * delay)
    waits = 0.4 * (value - 20) + random.logistic(size=1200) > 0
    table = pd.DataFrame({"subject": np.arange(1200) // 400, "later_amount": later})
    table = table.assign(later_delay=delay, response=np.where(waits, "later", "sooner"))
    fitted = fit(table, f"discounting:form={form}", attributes={"sooner_amount": "20"})
    assert_recovered(fitted, np.column_stack([rates, np.full(3, 0.4)]).ravel())
