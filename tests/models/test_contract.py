"""What every model owes the engine, and that a model which breaks it is refused."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from boldtrace.models.choice.logit import Logit
from boldtrace.models.engine.contract import check_contract
from boldtrace.models.engine.planning import plan_fits
from boldtrace.models.fitting import fit
from boldtrace.models.learning.rescorla_wagner import RescorlaWagner
from boldtrace.models.model import take
from boldtrace.models.registry import MODELS, find_model, load_models
from boldtrace.models.settings import BehaviourSettings
from boldtrace.pipeline.errors import InputError

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "rlwm.py"
EVERY = [name for name, entry in MODELS.items() if isinstance(entry, str)]


def trials(model, count=240):
    """Random answers of three people, with every column that any model reads."""
    random = np.random.default_rng(0)
    kind = find_model(model)
    labels = getattr(kind, "answers", None) or ("new", "old")
    table = pd.DataFrame({"subject": np.arange(count) % 3, "block": np.arange(count) // 60})
    for name in ("stimulus", "response"):
        table[name] = random.choice(labels, count)
    table["rt"] = 0.5 + random.gamma(2, 0.25, count)
    if kind.rated:
        table["confidence"] = random.integers(1, 4, count)
    if model in ("rk-strength", "streak", "cdp", "cdpa"):
        judged = random.choice(["remember", "know"], count)
        table["remember_know"] = np.where(table["response"] == "old", judged, None)
    if model == "dual-system":
        table["study_string"] = "BCDF"
        rearranged = random.choice(["BCFD", "CBDF", "FDCB"], count)
        table["test_string"] = np.where(table["stimulus"] == "same", "BCDF", rearranged)
    if model == "ddm-go-no-go":
        table.loc[table["response"] == labels[0], ["response", "rt"]] = np.nan
    for name in ("gain", "loss", "sooner_amount", "later_amount", "later_delay", "set_size"):
        table[name] = random.integers(2, 7, count)
    table["list_length"], table["category_length"] = 24, table["set_size"]
    return table.assign(outcome=random.integers(2, size=count))


@pytest.fixture(params=[*EVERY, "rlwm"])
def planned(request, monkeypatch):
    monkeypatch.setitem(MODELS, "rlwm", Logit)  # so that the example is forgotten afterwards
    load_models(EXAMPLE)
    settings = BehaviourSettings(deadline=3)
    level = plan_fits(trials(request.param), [request.param], settings)[0].levels[0]
    return level.specification.model, level.trials


def test_every_model_keeps_the_contract(planned):
    check_contract(*planned)


@pytest.mark.slow
def test_every_simulator_agrees_with_its_likelihood(planned):
    """Where answers follow the likelihood, its slope in each parameter has a mean of 0."""
    model, cells = planned
    data = take(cells.data, np.tile(np.arange(len(cells.positions)), 30))
    rows = len(data["subject"])
    guesses = {p.name: p.default + 0.1 * p.scale * (p.default == p.low) for p in model.parameters()}
    values = model.feasible({name: np.full(rows, float(x)) for name, x in guesses.items()})
    data = {**data, **model.draw(values, data, np.random.default_rng(0))}
    for each in (each for each in model.parameters() if each.formula):
        ends = ({**values, each.name: values[each.name] + x * each.scale} for x in (1e-4, -1e-4))
        above, below = (np.log(model.likelihood(end, data)) for end in ends)
        slopes = above - below
        assert abs(slopes.mean()) <= 4 * slopes.std() / rows**0.5 + 1e-8, each.name


class Lagged(Logit):
    def likelihood(self, values, data):
        repeats = data["outcome"] == np.roll(data["outcome"], 1)
        return super().likelihood(values, data) * np.where(repeats, 1.1, 0.9)


class Centred(Logit):
    def log_odds(self, values, data):
        return values["log_odds"] + data["outcome"].mean()


class Overwriting(Logit):
    def log_odds(self, values, data):
        values["log_odds"] += 1
        return values["log_odds"]


class Foreseeing(RescorlaWagner):
    def probabilities(self, values, data):
        ahead = {**data, "reward": np.r_[data["reward"][9:], data["reward"][:9]]}
        return super().probabilities(values, ahead)


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        (Lagged, "depends on the order of the trials.*LearningModel"),
        (Centred, "depends on other trials"),
        (Overwriting, "changes its input 'log_odds'"),
        (Foreseeing, "depends on (other participants|later trials)"),
    ],
)
def test_a_users_model_that_breaks_it_is_refused_before_any_fit(kind, words, monkeypatch):
    monkeypatch.setitem(MODELS, "mine", kind)
    with pytest.raises(InputError, match=f"(?s){words}"):
        fit(trials("logit"), "mine")
