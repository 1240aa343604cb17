"""Pooled fits: their coverage on simulated studies, and their results and speed on public data.

python benchmarks/posterior.py [theta] [hssm] [hddm] [library] [STUDY[=COUNT] ...]
"""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit, ndtr
from simulated.people import STUDIES
from timing import DATA, HERE, PEER_ENVIRONMENT, PEERS, Timing, measure, print_table

from boldtrace.models.fitting import fit
from boldtrace.models.results import term_names
from boldtrace.models.saved import write_fits

SIMPLE = ("drift_sd = 0", "start_range = 0", "non_decision_range = 0", "start = 0.5")
THETA = DATA / "cavanagh-theta/trials.tsv"
#: Means and SDs, as printed in HDDM's tutorial (demo_RLHDDMtutorial.rst). Rates are logits.
HDDM = {
    "rl-ddm": {
        "boundary": (1.751, 0.084),
        "drift_scale": (4.16, 0.80),
        "non_decision": (0.435, 0.045),
        "learning_rate": (-2.48, 0.39),
    },
    "rl-ddm:rates=two": {
        "boundary": (1.826, 0.078),
        "drift_scale": (3.66, 0.43),
        "non_decision": (0.429, 0.044),
        "learning_rate": (-0.90, 0.34),
        "negative_learning_rate": (-4.78, 0.90),
    },
    "rescorla-wagner": {"inverse_temperature": (5.14, 0.84), "learning_rate": (-2.13, 0.29)},
}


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


def peer(job: str, file: Path) -> pd.DataFrame:
    command = [PEERS / "hssm/bin/python", HERE / "peers/posterior_peer.py", job, file]
    printed = subprocess.check_output(command, env=PEER_ENVIRONMENT, text=True)
    return pd.DataFrame(json.loads(printed.splitlines()[-1]))


def theta_fit(*formulas: str, **settings: Any) -> Timing:
    trials = pd.read_csv(THETA, sep="\t")
    settings |= {"pool": True, "lapse": 0.05, "lapse_window": 10, "upper": 1}
    return measure(partial(fit, trials, "ddm", "drift ~ 0 + stim", *SIMPLE, *formulas, **settings))


def theta() -> None:
    theta_fit(effective_samples=100)  # compiles
    cases = {
        "cavanagh-theta, 100 effective samples": partial(theta_fit, effective_samples=100),
        "cavanagh-theta": theta_fit,
        "cavanagh-theta with theta": partial(theta_fit, "boundary ~ theta * conflict * dbs"),
    }
    for title, case in cases.items():
        timing = case()
        columns = ["parameter", "term", "mean", "standard_error", "p", "r_hat", "ess"]
        print_table(
            f"{title}: {timing.cpu:.1f} CPU s", timing.result.group[columns].to_dict("records")
        )


def hssm() -> None:
    theta_fit(effective_samples=100)  # compiles
    ours, theirs = theta_fit(), peer("hssm", THETA).iloc[0]
    runs = {
        "boldtrace, whole fit": (ours.cpu, ours.result.group["ess"].min()),
        "HSSM, whole fit": (theirs["seconds"], theirs["ess"]),
        "HSSM, without compiling or tuning": (theirs["drawing"], theirs["ess"]),
    }
    rows = [
        {"run": name, "CPU s": seconds, "fewest ess": ess, "CPU s for 100": 100 * seconds / ess}
        for name, (seconds, ess) in runs.items()
    ]
    print_table("cavanagh-theta, beside HSSM", rows)


def hddm() -> None:
    """HDDM's rates are the means of logits, so ours are given as the mean of people's logits."""
    trials = pd.read_csv(DATA / "hddm-pst/trials.tsv", sep="\t")
    trials = trials.rename(columns={"pair": "stimulus", "feedback": "outcome"})
    rows = []
    for model, printed in HDDM.items():
        timing = measure(partial(fit, trials, model, pool=True))
        (part,) = timing.result.parts
        for term, (mean, sd) in printed.items():
            place = part.specification.term_names.index(term)
            draws = part.posterior.means[..., place]
            if term.endswith("rate"):
                draws = logit(part.posterior.subjects[..., place].clip(1e-12)).mean(axis=2)
            rows.append(
                {"model": model, "term": term, "ours": float(draws.mean()), "HDDM": mean}
                | {"its SD": sd, "difference / SD": float(draws.mean() - mean) / sd}
                | timing.result.group.loc[place, ["r_hat", "ess"]].to_dict()
                | {"CPU s": timing.cpu}
            )
    print_table("hddm-pst, beside HDDM's printed posterior", rows)


def library() -> None:
    """The same posterior by NumPyro's NUTS, and our saved draws as ArviZ reads them."""
    random = np.random.default_rng(0)
    mu, criterion = random.multivariate_normal([1.3, 0.7], [[0.3, 0.14], [0.14, 0.12]], 12).T
    hits, alarms = random.binomial(20, ndtr([mu - criterion, -criterion]))
    table = pd.DataFrame(
        {
            "participant_id": np.repeat(list("abcdefghijkl"), 4),
            "stimulus": ["old", "old", "new", "new"] * 12,
            "response": ["old", "new"] * 24,
            "count": np.column_stack([hits, 20 - hits, alarms, 20 - alarms]).ravel(),
        }
    )
    priors = {name: {"mean": 0, "sd": 2, "spread": 0.5} for name in ("mu", "criterion")}
    fitted = fit(table, "evsd", pool=True, priors=priors, effective_samples=4000)
    with TemporaryDirectory() as name:
        write_fits(folder := Path(name), [fitted])
        counts = pd.DataFrame({"hits": hits, "alarms": alarms, "trials": 20})
        counts.to_csv(folder / "counts.tsv", sep="\t")
        ours, theirs = peer("arviz", folder / "draws.nc"), peer("numpyro", folder / "counts.tsv")
    rows = pd.DataFrame({"quantity": ours["name"], "ours": ours["mean"], "NumPyro": theirs["mean"]})
    rows["difference / SD"] = (ours["mean"] - theirs["mean"]) / theirs["sd"]
    rows["ratio of SDs"] = ours["sd"] / theirs["sd"]
    print_table("The posterior, beside NumPyro's", rows.to_dict("records"))
    worst = ours[:4].groupby(np.arange(4) % 2).agg({"r_hat": "max", "ess_bulk": "min"})
    both = fitted.group[["parameter", "r_hat", "ess"]].join(worst.add_prefix("ArviZ's "))
    print_table("Diagnostics, beside ArviZ's", both.astype(str).to_dict("records"))


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (theta, hssm, hddm, library)}
    for word in sys.argv[1:] or [*jobs, *STUDIES]:
        name, _, count = word.partition("=")
        if name in jobs:
            jobs[name]()
        else:
            coverage(name, [fit_study(name, seed) for seed in range(int(count or 100))])
