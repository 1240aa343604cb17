import numpy as np
import pandas as pd
import pytest

from boldtrace.models.predictions import simulate
from boldtrace.models.settings import BehaviourSettings
from boldtrace.pipeline.bids.trials import trials_from_table
from boldtrace.pipeline.errors import InputError
from boldtrace.pipeline.glm.model import TaskModel
from boldtrace.workflows.studies.brain_behaviour import (
    link_trials,
    trial_responses,
    without_regions,
)


def behaviour(*formulas):
    return BehaviourSettings(model="dual-system", parameters=formulas, deadline=3, starts=1)


@pytest.fixture(scope="module")
def responses(simulate_runs):
    return trial_responses(simulate_runs(drift_sd=1.0), TaskModel())


@pytest.mark.parametrize("region", ["timer", "strings"])
def test_a_response_that_grows_with_duration_gives_no_link(responses, region):
    trials, values = responses
    assert values[region].corr(trials.table.response_time) > 0.3
    tests = link_trials(trials, values, behaviour(f"serial_drift ~ {region}")).tests
    assert tests.p.min() > 0.05


def test_a_response_that_follows_the_drift_is_linked_to_it(responses):
    tests = link_trials(*responses, behaviour("serial_drift ~ drift + silent")).tests
    tests = tests.query("beside == 'response time'").set_index("term")
    assert list(tests.index) == ["drift", "silent"]
    assert tests["mean"]["drift"] > 0
    assert tests.p_holm["drift"] < 0.001 and tests.p_holm["silent"] > 0.05


def test_a_region_with_the_name_of_a_column_is_refused(responses):
    trials, values = responses
    values = values.rename(columns={"timer": "displacement"})
    with pytest.raises(InputError, match="both a region and a column"):
        link_trials(trials, values, behaviour("serial_drift ~ displacement"))


@pytest.mark.parametrize(
    ("formula", "left"),
    [
        ("drift ~ caudate", ()),
        ("drift = 1", ("drift = 1",)),
        ("drift ~ caudate_size", ("drift ~ caudate_size",)),
        ("drift ~ stimulus * caudate", ("drift ~ 1 + `stimulus`",)),
        ("drift ~ 0 + C(`a b`) + scale(caudate):lag", ("drift ~ 0 + C(`a b`)",)),
    ],
)
def test_the_fit_that_feeds_regressors_sees_no_region(formula, left):
    assert without_regions(behaviour(formula), ["caudate"]).parameters == left


def test_errors_account_for_the_link_of_a_region_that_only_reacts_to_them():
    random, people = np.random.default_rng(0), np.repeat(np.arange(12), 120)
    old = np.arange(len(people)) % 2 == 0
    kind = np.where(old, "old", "new")
    design = pd.DataFrame({"participant_id": people, "stimulus": kind, "trial_type": kind})
    plain = {"drift_sd": 0, "start_range": 0, "non_decision_range": 0}
    table = simulate(design, "ddm", {"drift": np.where(old, 1, -1), **plain})
    trials = trials_from_table(table.assign(run=1, duration=1))
    wrong = (table.response != table.stimulus).to_numpy()
    values = pd.DataFrame({"errors": 0.6 * wrong, "silent": 0}) + random.normal(size=(len(old), 2))
    statements = ("drift ~ errors + silent", *(f"{name} = 0" for name in plain))
    settings = BehaviourSettings(model="ddm", upper="correct", starts=1, parameters=statements)
    links = link_trials(trials, values, settings)
    rows = links.tests.query("beside == 'response time'").set_index("term")
    assert rows.p["errors"] < 0.01
    assert rows.error_contrast["errors"] == pytest.approx(0.6, abs=0.2)
    assert rows.errors_account.to_dict() == {"errors": True, "silent": False}
    assert [n.values["region"] for n in links.notes if n.level == "caution"] == ["errors"]
