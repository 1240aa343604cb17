"""Which responses are options, for whom, and whose values they share."""

import numpy as np
import pandas as pd
import pytest

import boldtrace as bt
from boldtrace.models.fitting import fit
from tests.models.learning.test_learning import (
    MODEL,
    assert_follows_the_learner,
    at_truth,
    people,
)


@pytest.mark.parametrize("code", [0, -1, "none", "miss", "No response", "too_slow"])
@pytest.mark.parametrize("paid", [np.nan, 0, -999])
def test_a_code_for_a_miss_is_no_option(code, paid):
    table = people(missing=0.1)
    missed = table["response"].isna()
    coded = table.assign(response=table["response"].map({"f": 1, "j": 2}).astype(object))
    coded.loc[missed, ["response", "outcome"]] = code, paid
    assert_follows_the_learner(at_truth(coded), table)
    assert fit(coded, MODEL).dropped == {"omission": missed.sum()}


def test_an_option_that_is_called_0_stays():
    table = people(keys="012")
    assert_follows_the_learner(at_truth(table), table)


@pytest.mark.parametrize("count", [1, 4])
def test_a_stray_key_is_nobodys_option(count):
    table = people(count, missing=0.05)
    slipped = table.copy()
    slipped.loc[table.index[table["response"].isna()][:2], ["response", "outcome"]] = "k", 0
    assert_follows_the_learner(at_truth(slipped), table)
    assert fit(slipped, MODEL).dropped["a response that is none of the options"] == 2


def test_each_person_has_their_own_options():
    sets = ["fj", "fj", "fj", "dk", "jk", "fjk"]
    table = pd.concat(
        [people(1, n, keys=keys, missing=0.05).assign(subject=n) for n, keys in enumerate(sets)],
        ignore_index=True,
    )
    slipped = table.copy()
    slipped.loc[table["response"].isna().idxmax(), ["response", "outcome"]] = "d", 0
    assert_follows_the_learner(at_truth(slipped), table)
    assert fit(slipped, MODEL).dropped["an option that was not on offer"] == 1


def test_whoever_keeps_to_one_key_still_had_the_other():
    table = people(3)
    table.loc[table["subject"] == 0, "response"] = "f"
    assert np.exp(-at_truth(table)["surprise"][0]) == pytest.approx(0.5)
    table.loc[5, "response"] = "j"
    assert not fit(table, MODEL).dropped


@pytest.fixture(scope="module")
def pairs():
    """A simulated learner who meets three symbols in changing pairs."""
    random, worth, rows = np.random.default_rng(0), dict.fromkeys("abc", 0.5), []
    for _ in range(120):
        shown = random.permutation(list("abc"))[:2].tolist()
        pulls = np.exp([5 * worth[symbol] for symbol in shown])
        key = shown[place := random.choice(2, p=pulls / pulls.sum())]
        paid = float(random.random() < {"a": 0.8, "b": 0.5, "c": 0.2}[key])
        rows.append((*shown, key, paid, pulls[place] / pulls.sum(), worth[key], paid - worth[key]))
        worth[key] += 0.3 * (paid - worth[key])
    names = "option_1 option_2 response outcome true_chance true_value true_error"
    return pd.DataFrame(rows, columns=names.split())


@pytest.mark.parametrize("spell", [list, sorted])
def test_a_value_passes_between_pairs_that_the_stimulus_names(pairs, spell):
    names = ["".join(spell(pair)) for pair in pairs["option_1"] + pairs["option_2"]]
    assert_follows_the_learner(at_truth(pairs.assign(stimulus=names)), pairs)


def test_listed_options_have_a_value_under_each_true_cue(pairs):
    keys = people().assign(option_1="f", option_2="j")
    assert_follows_the_learner(at_truth(keys), keys)
    framed = pairs.assign(stimulus=["red", "blue"] * 60)
    assert "values_by_stimulus" in [note.code for note in fit(framed, MODEL).notes]
    shared = bt.fit(framed, MODEL, columns=["stimulus=1"])
    pd.testing.assert_frame_equal(shared.estimates(), fit(pairs, MODEL).estimates())
