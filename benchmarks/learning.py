"""Learning, choice and race models: reference fits, false prediction errors, and exports."""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from simulated import exports
from timing import DATA, HERE, measure, print_table

from boldtrace.models.fitting import fit
from boldtrace.models.regressors.quantities import find_regressors
from boldtrace.pipeline.bids.trials import trials_from_table
from boldtrace.pipeline.glm.design.matrix import build_design
from boldtrace.pipeline.glm.estimates import Effects
from boldtrace.pipeline.glm.fit import fit_design
from boldtrace.pipeline.glm.model import Scan, TaskModel
from boldtrace.pipeline.inference.regions import region_tables
from boldtrace.workflows.simulation import learning, neural

LEARNT = {"pair": "stimulus", "feedback": "outcome", "reward": "outcome"}
BY_CUE = "threshold ~ 0 + C(condition)"
RLWM = {"model_file": str(HERE.parent / "docs" / "examples" / "rlwm.py")}
#: The data set, its file of reference fits, the model, its formulas and its settings.
REFERENCES = (
    ("hddm-pst", "softmax", "rescorla-wagner", (), {}),
    ("hddm-pst", "rlddm", "rl-ddm", (), {"lapse": 0}),
    ("forstmann-2008", "lba", "lba", (BY_CUE,), {"lapse": 0}),
    ("forstmann-2008", "racing_diffusion", "racing-diffusion", (BY_CUE,), {"lapse": 0}),
    ("narps-gambles", "logistic", "logit", ("log_odds ~ gain + loss",), {}),
    ("collins-2014-rlwm", "rlwm", "rlwm", (), RLWM),
)
STUDIES, PEOPLE, TRIALS, TR = 60, 16, 96, 2.0
ERROR, REGIONS = "prediction_error", [region.name for region in learning.PLANTED]
NOISE = 0.3  # percent, in a region's mean
#: Seconds from a cue to its outcome, and by which every response is late.
DESIGNS = {
    "jittered by 3 s": ((2.5, 5.5), 0.0),
    "jittered by 3 s, responses 1 s late": ((2.5, 5.5), 1.0),
    "fixed at 2.5 s": ((2.5, 2.5), 0.0),
    "fixed at 2.5 s, responses 1 s late": ((2.5, 2.5), 1.0),
    "fixed at 2.5 s, responses 1 s early": ((2.5, 2.5), -1.0),
}


def reference_fits() -> list[dict[str, object]]:
    rows = []
    for name, file, model, formulas, settings in REFERENCES:
        table = pd.read_csv(DATA / name / "trials.tsv", sep="\t").rename(columns=LEARNT)
        table = table.query("rt > 0.15") if model == "rlwm" else table
        theirs = pd.read_csv(
            DATA / name / f"reference_{file}.tsv", sep="\t", index_col=0, dtype=str
        )
        fit(table[: len(table) // len(theirs)], model, *formulas, **settings)  # compiles
        timed = measure(lambda: fit(table, model, *formulas, **settings))  # noqa: B023
        ours = timed.result.fits.set_index("participant_id")["log_likelihood"]
        gain = ours - theirs["log_likelihood"].astype(float)
        row = {"data": name, "model": model, "ours": f"{ours.sum():.2f}"}
        row["reference"] = f"{(ours - gain).sum():.2f}"
        reached = f"{(gain > -0.01).sum()} of {len(ours)}"
        rows.append(row | {"people within 0.01 or better": reached, "CPU s": timed.cpu})
    return rows


def one_study(random: np.random.Generator, waits: tuple[float, float], late: float) -> np.ndarray:
    """[with the defaults / with the prediction error alone, region]: p of a prediction error."""
    people = [learning.simulate_learner(TRIALS, False, random, waits)[1:] for _ in range(PEOPLE)]
    tables = [own.filter(learning.EVENT_COLUMNS) for own, _ in people]
    table = pd.concat(
        [own.assign(participant_id=str(n), run=str(n)) for n, own in enumerate(tables)]
    )
    table = table.reset_index(drop=True)
    found = find_regressors(fit(table, "rescorla-wagner"), table, ["prediction_error"])
    scan = Scan(int(learning.SPACING * (TRIALS + 1) / TR), TR)
    whole, alone = {}, {}
    for number, (own, (_, signal)) in enumerate(zip(tables, people, strict=True)):
        series = neural.sample(signal, scan.times - late)
        series = 100 + series + NOISE * neural.measurement_noise(random, *series.shape)
        rows = table.index[table["run"] == str(number)]
        trials = found.select(rows).attach(trials_from_table(own))
        bare = replace(trials, table=trials.table.drop(columns="outcome"))
        for effects, given, names in ((whole, trials, found.chosen), (alone, bare, [ERROR])):
            model = TaskModel(modulators=names)
            design = build_design(given, scan, model)
            effects[str(number)] = Effects(fit_design(series, design, model.settings.noise))
    tests = (
        region_tables(whole, REGIONS, backed_by={ERROR: "outcome"}).tests,
        region_tables(alone, REGIONS).tests,
    )
    return np.array([own.loc[own["contrast"] == ERROR, "p"] for own in tests])


def false_prediction_errors() -> list[dict[str, object]]:
    rows = []
    for name, design in DESIGNS.items():
        random = np.random.default_rng(0)
        shares = np.mean([one_study(random, *design) < 0.05 for _ in range(STUDIES)], axis=0)
        row = {"outcome": name} | dict(zip(REGIONS, shares[0], strict=True))
        rows.append(
            row | {"precuneus, were the error alone": shares[1, REGIONS.index("precuneus")]}
        )
    return rows


def exported_effects() -> list[dict[str, object]]:
    program, rows = exports.find_3ddeconvolve(), []
    if program is None:
        sys.exit("3dDeconvolve is missing: run benchmarks/peers/preprocess_peers.sh.")
    for design in exports.DURATIONS:
        with TemporaryDirectory() as root:
            files = exports.export(Path(root), design)
            found = {
                "3dDeconvolve": exports.afni_effects(*files, program),
                "SPM's rules": exports.spm_effects(*files, False),
                "with derivatives": exports.spm_effects(*files, True),
                "FEAT's rules": exports.feat_effects(*files),
            }
        spans = {k: f"{min(v.values()):.3f} to {max(v.values()):.3f}" for k, v in found.items()}
        rows.append({"trials": design} | spans)
    return rows


PARTS = {
    "fits": ("Own fits beside reference fits", reference_fits),
    "errors": ("Share of simulated studies with a prediction error", false_prediction_errors),
    "exports": ("Effects that come back from exports, for a planted 1", exported_effects),
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        title, rows = PARTS[part]
        print_table(title, rows())
