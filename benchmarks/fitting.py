"""The fitting engine on simulated data with known truth, and its whole commands.

python benchmarks/fitting.py [starns] [coverage] [commands]
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from timing import DATA, measure, print_table

from boldtrace.models.fitting import fit
from boldtrace.models.predictions import parameter_values, simulate

ITEMS, BIASES = "instruction:frequency:C(presentations)", "instruction:C(target_proportion)"
UNEQUAL = (
    f"drift ~ 0 + {ITEMS} + {BIASES}",
    f"drift_sd ~ 0 + {ITEMS}",
    f"boundary ~ 0 + {BIASES}",
    f"start ~ 0 + {BIASES}",
    "non_decision ~ 0 + instruction",
    "non_decision_range ~ 0 + instruction",
    "lapse ~ 1",
)
EQUAL = (*UNEQUAL, "drift_sd ~ 0 + instruction:frequency")


def starns_trials(per_condition: int = 800) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Trials simulated at the published values, and each trial's true parameters."""
    paper = pd.read_csv(DATA / "papers/starns2012_diffusion_parameters.tsv", sep="\t")
    paper = paper.loc[paper.index.repeat(per_condition)].reset_index(drop=True)
    truth = pd.DataFrame(
        {
            "drift": 10 * (paper.drift_mean - paper.drift_criterion),
            "drift_sd": 10 * paper.eta,
            "boundary": 10 * (paper.a_old - paper.a_new),
            "start": -paper.a_new / (paper.a_old - paper.a_new),
            "start_range": 10 * paper.sz,
            "non_decision": paper.ter,
            "non_decision_range": paper.st,
        }
    )
    design = paper.iloc[:, :4].assign(stimulus=np.where(paper.presentations > 0, "old", "new"))
    return simulate(design, "ddm", dict(truth), seed=1, lapse=1e-4), truth


def starns() -> None:
    (trials, truth), rows = starns_trials(), []
    for method in ("likelihood", "chi-square"):
        for name, formulas in (("unequal", UNEQUAL), ("equal", EQUAL)):
            timing = measure(lambda f=formulas, m=method: fit(trials, "ddm", *f, method=m))
            found, result = parameter_values(timing.result, trials), timing.result.fits.iloc[0]
            shown = ["n_parameters", "converged", "log_likelihood", "chi_square", "aic", "bic"]
            errors = ((found - truth) ** 2).mean().dropna() ** 0.5
            rows.append(
                {"method": method, "variance": name, **result.filter(shown), "CPU s": timing.cpu}
                | {f"RMSE {key}": errors[key] for key in truth if name == "unequal"}
            )
    print_table(f"Starns's design: {len(trials):,} simulated trials", rows)


def coverage() -> None:
    for seed in (2, 10):
        coverage_once(seed)


def coverage_once(seed: int, subjects: int = 200, size: int = 500) -> None:
    random, rows = np.random.default_rng(seed), []
    design = pd.DataFrame(
        {
            "participant_id": np.repeat(np.arange(subjects), size),
            "stimulus": np.tile(["old", "new"], subjects * size // 2),
        }
    )
    ranges = {
        "drift": (0.8, 2.5),
        "boundary": (1.0, 2.0),
        "start": (0.4, 0.6),
        "non_decision": (0.3, 0.5),
    }
    variable = {"drift_sd": 0.8, "start_range": 0.25, "non_decision_range": 0.12}
    plain = dict.fromkeys(variable, 0.0)
    truth = pd.DataFrame({name: random.uniform(*ends, subjects) for name, ends in ranges.items()})
    values = {name: np.repeat(column.to_numpy(), size) for name, column in truth.items()}
    values["drift"] = values["drift"] * np.where(design.stimulus == "old", 1, -1)
    cases = {
        "none, fixed at 0": (plain, [f"{name} = 0" for name in plain]),
        "present, free": (variable, []),
        "none, free": (plain, []),
    }
    for case, (variability, fixed) in cases.items():
        trials = simulate(design, "ddm", values | variability, seed=seed + 1, lapse_window=4)
        fitted = fit(trials, "ddm", "drift ~ 0 + stimulus_sign", *fixed, lapse_window=4)
        row = {"variabilities": case, "converged": f"{fitted.fits.converged.mean():.1%}"}
        for name in ranges:
            own = fitted.parameters.query("parameter == @name").reset_index()
            covered = truth[name].between(own.ci_low, own.ci_high)[own.identified]
            row[name] = f"{covered.mean():.1%} ({1 - own.identified.mean():.1%})"
        rows.append(row)
    print_table(f"Coverage (and share flagged): {subjects} simulated subjects of {size}", rows)


def commands() -> None:
    rows = []
    with TemporaryDirectory() as name:
        folder = Path(name)
        starns_trials()[0].to_csv(folder / "starns.tsv", sep="\t", index=False)
        starns = [folder / "starns.tsv", *(word for each in UNEQUAL for word in ("--param", each))]
        for work, words in {
            "Starns's 66 parameters, likelihood": starns,
            "Starns's 66 parameters, chi-square": [*starns, "--set", "behaviour.method=chi-square"],
        }.items():
            line = ["boldtrace", "fit", *words, "--model", "ddm", "-o", folder / "out"]
            timing = measure(
                lambda line=line: subprocess.run(line, check=True, capture_output=True)
            )
            rows.append({"boldtrace fit": work, "wall s": timing.wall, "CPU s": timing.cpu})
    print_table("Whole commands, with their reports", rows)


if __name__ == "__main__":
    for part in (starns, coverage, commands):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
