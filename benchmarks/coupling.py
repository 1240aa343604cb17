"""gPPI and seed maps: their error rates, and their speed beside nilearn."""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy import stats
from simulated import coupling_data
from timing import measure, print_table

from boldtrace.pipeline.arrays import Array
from boldtrace.pipeline.inference.mixed import group_test
from boldtrace.rois.cleaning import RunSeries, plan_cleaning
from boldtrace.rois.coupling.seeds import Couplings
from boldtrace.rois.coupling.settings import PpiSettings, SeedMapSettings

PPI = Couplings({"c": PpiSettings(seed="seed", contrast="a - b")})
SEED_MAP = Couplings({"c": SeedMapSettings(seed="seed")})
SUBJECTS, POOL, TARGETS = 20, 400, 50
BETWEEN = 0.3  # the SD of the change in coupling over subjects


def _ours(couplings: Couplings, run: RunSeries, data: Array) -> Array:
    found = couplings.combine([couplings.fit(data, run, [])], [])["c"]
    return np.array([found.effect, found.variance])


def _usual_design(run: RunSeries) -> pd.DataFrame:
    """gPPI as nilearn's users build it: the seed's series times each condition's regressor."""
    from nilearn.glm.first_level import make_first_level_design_matrix

    assert run.trials is not None
    events = run.trials.table[["onset", "duration", "trial_type"]]
    design = make_first_level_design_matrix(run.scan.times, events, "spm", high_pass=1 / 128)
    seed = stats.zscore(run.table["seed"].to_numpy())
    terms = {f"ppi_{name}": seed * design[name] for name in events["trial_type"].unique()}
    return design.assign(seed=seed, **terms)


def _usual(run: RunSeries, data: Array) -> Array:
    from nilearn.glm import compute_contrast
    from nilearn.glm.first_level import run_glm

    design = _usual_design(run)
    weights = (design.columns == "ppi_a") * 1.0 - (design.columns == "ppi_b")
    found = compute_contrast(*run_glm(data, design.to_numpy()), weights)
    return np.array([found.effect_size(), found.effect_variance()])


def errors() -> None:
    """Each group of subjects gives a study for each target, so that there are 1,000."""
    random, rows = np.random.default_rng(0), []
    changes = np.repeat([0, 0.6], TARGETS)
    for name, task, coupling, peak in (
        ("events; no coupling", coupling_data.EVENTS, 0, 3.5),
        ("events; constant coupling", coupling_data.EVENTS, 0.5, 7),
        ("blocks; no coupling", coupling_data.BLOCKS, 0, 7),
        ("blocks; constant coupling", coupling_data.BLOCKS, 0.5, 3.5),
        ("trials of 1 and 5 s; constant coupling", coupling_data.UNLIKE, 0.5, 5),
        ("ten conditions; no coupling", coupling_data.CROWDED, 0, 7),
    ):
        people = random.normal(changes, BETWEEN, (POOL, len(changes)))
        runs = [coupling_data.subject(task, own, coupling, peak, random) for own in people]
        row: dict[str, str | float] = {"case": name}
        for method, fit in (("ours", lambda *one: _ours(PPI, *one)), ("usual", _usual)):
            found = np.reshape([fit(*one) for one in runs], (-1, SUBJECTS, 2, 2 * TARGETS))
            tests = [group_test(group[:, 0], group[:, 1]) for group in found]
            p, effect = (np.array([getattr(one, key) for one in tests]) for key in ("p", "effect"))
            row[f"{method}: false"] = 100 * np.mean(p[:, :TARGETS] < 0.05)
            row[f"{method}: power"] = 100 * np.mean(((p < 0.05) & (effect > 0))[:, TARGETS:])
            if method == "ours":
                row["effect of 0.6"] = effect[:, TARGETS:].mean()
        rows.append(row)
    print_table(f"Percent of 1,000 simulated studies of {SUBJECTS} subjects at p < .05", rows)


def speed() -> None:
    from nilearn.signal import clean

    random = np.random.default_rng(0)
    run, some = coupling_data.subject(coupling_data.EVENTS, np.zeros(500), 0.5, 5, random)
    data = np.tile(some.astype(np.float32), 400)
    data += random.standard_normal(data.shape, np.float32)

    def nilearn_seed_map() -> Array:
        confounds = plan_cleaning(run, SEED_MAP.settings, SEED_MAP.glm).columns
        options = {"detrend": False, "standardize": "zscore_sample", "confounds": confounds}
        seed, voxels = (clean(one, **options) for one in (run.table.to_numpy(), data))
        return np.arctanh(seed[:, 0] @ voxels / (len(data) - 1))

    rows = []
    for name, couplings, peer in (
        ("seed map", SEED_MAP, nilearn_seed_map),
        ("gPPI", PPI, lambda: _usual(run, data)),
    ):
        _ours(couplings, run, some)
        with warnings.catch_warnings(action="ignore"):
            ours, theirs = measure(lambda c=couplings: _ours(c, run, data)), measure(peer)
        rows.append(
            {"job": name, "CPU s": ours.cpu, "nilearn": theirs.cpu, "ratio": theirs.cpu / ours.cpu}
        )
    print_table(f"{data.shape[1]:,} voxels and {len(data)} volumes", rows)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("errors", "speed"):
        {"errors": errors, "speed": speed}[part]()
