"""Which responses are options, for whom, and whose values they share."""

import numpy as np
import pandas as pd
import pytest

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
    assert fit(coded, MODEL).dropped == {"missed": missed.sum()}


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
