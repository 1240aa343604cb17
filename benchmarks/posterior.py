"""Pooled fits: their coverage on simulated studies, and their results and speed on public data.

python benchmarks/posterior.py [public] [STUDY[=COUNT] ...]
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from simulated.people import STUDIES
from timing import DATA, measure, print_table

from boldtrace.models.fitting import fit
from boldtrace.models.results import term_names

SIMPLE = ("drift_sd = 0", "start_range = 0", "non_decision_range = 0", "start = 0.5")


def fit_study(name: str, seed: int) -> pd.DataFrame:
    """The group's table of one simulated study, by term, with the fit's CPU `seconds`."""
    study = STUDIES[name]
    trials = study.simulate(np.random.default_rng([2, seed]))
    settings = {"pool": True, "effective_samples": 100, "seed": seed, **study.settings}
    timing = measure(partial(fit, trials, study.model, **settings))
    return timing.result.group.set_index(term_names(timing.result.group)).assign(seconds=timing.cpu)


def coverage(name: str, groups: list[pd.DataFrame]) -> None:
    """A fit that gives no interval counts as one that misses."""
    study, found, rows = STUDIES[name], pd.concat(groups), []
    for term, true in study.truth().items():
        own = found.loc[[term]]
        covers = 100 * ((own.ci_low <= true) & (true <= own.ci_high)).mean()
        bias = (own["mean"].mean() - true) / own.standard_error.mean()
        rows.append(
            {"term": term, "true": true, "mean": own["mean"].mean(), "covers %": covers}
            | {"bias / SD": bias, "no result": int(own["mean"].isna().sum())}
        )
    average = np.mean([row["covers %"] for row in rows])
    title = f"{name}: {len(groups)} simulated studies, {found.seconds.mean():.1f} CPU s each"
    print_table(f"{title}, covering in {average:.1f}%", rows)


def public() -> None:
    trials = pd.read_csv(DATA / "cavanagh-theta/trials.tsv", sep="\t")
    trials = trials.rename(columns={"subject": "participant_id", "rt": "response_time"})
    settings = {"pool": True, "lapse": 0.05, "lapse_window": 10, "upper": 1}
    simple = partial(fit, trials, "ddm", "drift ~ 0 + stim", *SIMPLE, **settings)
    simple(effective_samples=100)
    cases = {
        "cavanagh-theta, 100 effective samples": partial(simple, effective_samples=100),
        "cavanagh-theta": simple,
        "cavanagh-theta with theta": partial(simple, "boundary ~ theta * conflict * dbs"),
    }
    for title, case in cases.items():
        timing = measure(case)
        columns = ["parameter", "term", "mean", "standard_error", "p", "r_hat", "ess"]
        print_table(
            f"{title}: {timing.cpu:.1f} CPU s", timing.result.group[columns].to_dict("records")
        )


if __name__ == "__main__":
    for word in sys.argv[1:] or ["public", *STUDIES]:
        name, _, count = word.partition("=")
        if name == "public":
            public()
        else:
            coverage(name, [fit_study(name, seed) for seed in range(int(count or 100))])
