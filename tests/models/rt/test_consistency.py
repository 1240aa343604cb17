"""Each model's density, CDF, survival, simulator and quantities must tell one story."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from boldtrace.models.model import take
from tests.models.rt.cases import CASES, CDPA, COLLAPSING, DDM, DUAL, RTCON, rows, simulated

every_case = pytest.mark.parametrize(("model", "given"), CASES.values(), ids=CASES)


def total(model, given):
    outcomes = np.arange(len(model.outcomes()))
    return model.cumulative(*rows(model, given, outcomes, np.inf)).sum()


@every_case
def test_probabilities_sum_to_one(model, given):
    assert total(model, given) == pytest.approx(1, abs=2e-4 if model is RTCON else 1e-5)


@every_case
def test_cdf_matches_the_simulator(model, given):
    n_trials = 60_000
    _, data, _ = simulated(model, given, n_trials)
    times = np.quantile(data["response_time"], np.linspace(0.01, 0.99, 25))
    for outcome in range(len(model.outcomes())):
        own = np.sort(data["response_time"][data["outcome"] == outcome])
        expected = model.cumulative(*rows(model, given, outcome, times))
        error = np.sqrt((expected * (1 - expected) + 1 / n_trials) / n_trials)
        assert np.abs((np.searchsorted(own, times) / n_trials - expected) / error).max() < 4


@every_case
def test_density_is_the_slope_of_the_cdf_and_survival_its_rest(model, given):
    times, step, answered = np.linspace(0.33, 2, 40), 1e-5, 0
    for outcome in range(len(model.outcomes())):
        before, after = (
            model.cumulative(*rows(model, given, outcome, times + shift)) for shift in (-step, step)
        )
        density = model.density(*rows(model, given, outcome, times))
        assert_allclose((after - before) / (2 * step), density, rtol=1e-3, atol=1e-4)
        answered += (before + after) / 2
    assert_allclose(model.survival(*rows(model, given, -1, times)), 1 - answered, atol=2e-4)


@every_case
@pytest.mark.parametrize("outcomes", [[-1], [0, -1], [0, -1] * 30, [0, 1, -1] * 30])
def test_misses_among_answers_have_the_chance_that_they_have_alone(model, given, outcomes):
    outcome = np.array(outcomes)
    times, missed = np.linspace(2.5, 0.2, len(outcome)), outcome == -1
    density = model.density(*rows(model, given, np.maximum(outcome, 0), times))
    expected = np.where(missed, model.survival(*rows(model, given, -1, times)), density)
    found = model.density_or_survival(*rows(model, given, outcome, times))
    assert_allclose(found, expected, rtol=1e-5, atol=1e-5)


@every_case
def test_quantities_are_calibrated_against_the_simulated_truth(model, given):
    values, data, truth = simulated(model, given, 20_000)
    quantities = model.trialwise(values, data)
    assert set(quantities) == {quantity.name for quantity in model.quantities()}
    assert all(np.isfinite(column).all() for column in quantities.values())
    truth = {**truth, "expected_rt": truth["response_time"]}
    # The absolute value of a mean is not the mean of the absolute value.
    for name in set(quantities) & set(truth) - {"absolute_drift"}:
        miss = truth[name] - quantities[name]
        for weight in (1, quantities[name] - quantities[name].mean()):
            assert abs(np.mean(miss * weight)) < 4 * np.std(miss * weight) / 20_000**0.5 + 1e-5, (
                name
            )


@every_case
def test_quantities_rest_on_parameters_that_exist(model, given):
    names = {parameter.name for parameter in model.parameters()}
    assert all(set(quantity.depends_on) <= names for quantity in model.quantities())


def random_values(model, random, n_rows, reach):
    """Defaults moved by up to `reach` of each parameter's scale, and kept within its limits."""
    given = {
        each.name: np.clip(
            each.default + each.scale * random.uniform(-reach, reach, n_rows), each.low, each.high
        )
        for each in model.process_parameters()
    }
    design = {"matching_letters": np.ones(n_rows), "string_displacement": np.full(n_rows, 2.0)}
    return dict(model.feasible(given)) | design


each_model = pytest.mark.parametrize(
    "model", [DDM, COLLAPSING, CDPA, DUAL, RTCON], ids=lambda model: model.name
)


@pytest.mark.parametrize("model", [DDM, COLLAPSING, CDPA], ids=lambda model: model.name)
def test_probabilities_sum_to_one_far_from_the_defaults(model):
    given = random_values(model, np.random.default_rng(1), 60, reach=10)
    for row in range(60):
        assert total(model, take(given, [row])) == pytest.approx(1, abs=2e-4), take(given, row)


@each_model
def test_no_negative_density_overflow_or_warning_at_any_limit(model):
    random, n_rows = np.random.default_rng(2), 150
    given = random_values(model, random, n_rows, reach=1)
    for each in model.process_parameters():
        limit = random.choice([each.low, each.high], n_rows)
        given[each.name] = np.where(random.random(n_rows) < 0.3, limit, given[each.name])
    outcome = random.integers(len(model.outcomes()), size=n_rows)
    trials = rows(model, dict(model.feasible(given)), outcome, random.lognormal(0, 1.2, n_rows))
    with np.errstate(all="raise", under="ignore"):
        for function in (model.density, model.cumulative):
            assert np.isfinite(result := function(*trials)).all() and (result >= 0).all()


@each_model
def test_a_row_does_not_depend_on_its_neighbours(model):
    random = np.random.default_rng(3)
    given = take(random_values(model, random, 3, reach=2), np.arange(3).repeat(40))
    values, data = rows(model, given, random.integers(2, size=120), random.uniform(0.2, 3, 120))
    order = random.permutation(120)
    for function in (model.density, model.cumulative):
        shuffled = function(take(values, order), take(data, order))
        assert_allclose(shuffled, function(values, data)[order], rtol=1e-5, atol=1e-5)
