"""Outcomes that are skewed, or that hold a code, with simulated learners."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import boldtrace as bt
from boldtrace.pipeline.errors import InputError
from tests.models.learning.test_learning import MODEL, people

#: What the better or the worse option pays, and the learners' inverse temperature.
TASKS = {
    "jackpots": (
        lambda r, best: (r.random() < 0.2 + 0.6 * best) * (1 + 49 * (r.random() < 0.02)),
        5,
    ),
    "lognormal": (lambda r, best: r.lognormal(1.5 + best), 0.4),
    "rare wins": (lambda r, best: 100 * (r.random() < 0.03 + 0.2 * best), 0.15),
}


def skewed(task):
    (pay, weight), random, rows = TASKS[task], np.random.default_rng(0), []
    for subject, block in np.ndindex(16, 4):
        worth = [0.0, 0.0]
        for trial in range(40):
            key = int(random.random() < expit(weight * (worth[1] - worth[0])))
            paid = float(pay(random, key == (block + trial // 20) % 2))
            worth[key] += 0.3 * (paid - worth[key])
            rows.append((subject, block, "fj"[key], paid))
    return pd.DataFrame(rows, columns=["subject", "block", "response", "outcome"])


@pytest.mark.parametrize("task", TASKS)
def test_learning_rates_are_recovered_from_skewed_outcomes(task):
    found = bt.fit(skewed(task), MODEL).estimates().median()
    assert found["learning_rate"] == pytest.approx(0.3, abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
def test_a_pooled_fit_recovers_every_parameter_from_skewed_outcomes(task):
    group = bt.fit(skewed(task), MODEL, pool=True).group
    assert (abs(group["mean"] - [0.3, 0, TASKS[task][1]]) < 3 * group["standard_error"]).all()


@pytest.mark.parametrize("model", [MODEL, "rl-ddm"])
def test_a_code_among_the_outcomes_is_refused_and_the_remedy_works(model):
    table = people(1).assign(response_time=np.random.default_rng(0).uniform(0.5, 1.5, 120))
    silent = table["trial"] % 20 == 0
    coded = table.assign(outcome=table["outcome"].mask(silent, -999))
    with pytest.raises(InputError, match='"-999" = "n/a"'):
        bt.fit(coded, model)
    found = bt.fit(coded, model, changes=['events.codes.outcome={ "-999" = "n/a" }'])
    wanted = bt.fit(table.assign(outcome=table["outcome"].mask(silent)), model)
    pd.testing.assert_frame_equal(found.estimates(), wanted.estimates())
