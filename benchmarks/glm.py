"""The first level: python benchmarks/glm.py [agreement|errors|designs|published|speed]"""

import json
import subprocess
import sys
import tempfile
import tomllib
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from simulated import design_data
from simulated.statistics_data import (
    RealRun,
    feat_correlations,
    made_up_trials,
    nilearn_z,
    real_run,
    simulated_noise,
    time_on_task_p,
)
from timing import DATA, measure, print_table

import boldtrace
from boldtrace.pipeline.bids.trials import trials_from_table
from boldtrace.pipeline.glm.design.matrix import build_design
from boldtrace.pipeline.glm.fit import fit_design
from boldtrace.pipeline.glm.maps import fit_image
from boldtrace.pipeline.glm.model import Scan, TaskModel
from boldtrace.pipeline.glm.settings import GlmSettings, Trend
from boldtrace.pipeline.glm.single_trials import single_trial_responses
from boldtrace.pipeline.imaging.images import Volume, write_volume
from boldtrace.pipeline.imaging.series import MaskedSeries, read_series, write_series
from boldtrace.pipeline.inference.mixed import group_test
from boldtrace.pipeline.space.template import TEMPLATE_GRID, template_mask

HAXBY = DATA / "haxby2001-small/sub-01/func"
FACES = DATA / "spm-face-rep/sub-01/func/sub-01_task-facerep_bold.nii.gz"
LOCALIZER = DATA / "studyforrest-localizer/sub-02/func/sub-02_task-localizer_bold.nii.gz"
DESIGNS = 200
SCAN = Scan(504, 2.0)


def agreement() -> None:
    rows = []
    for name, files, contrast in (
        ("haxby2001-small, each of 24 files", sorted(HAXBY.glob("*bold.nii.gz")), "house - face"),
        ("spm-face-rep", [FACES], "N1 + N2 + F1 + F2"),
    ):
        found = []
        for run in map(real_run, files):
            model = TaskModel(contrasts={"c": contrast})
            design = build_design(trials_from_table(run.events), run.scan, model)
            ours = fit_design(run.data, design, "ar1")["c"].z
            found.append(np.corrcoef(ours, nilearn_z(run.data, design)["c"])[0, 1])
        rows.append({"data": name, "lowest r": f"{min(found):.5f}"})
    lowest = min(design_data.f_beside_nilearn(real_run(FACES)).values())
    rows.append({"data": "spm-face-rep, F tests of 4 x 3 cells", "lowest r": f"{lowest:.5f}"})
    print_table("z maps beside nilearn's, both AR(1)", rows)
    feat = feat_correlations(DATA / "fsl-feat-design")
    rows = [{"design": name, "lowest r": f"{min(r):.4f}"} for name, r in feat.items()]
    print_table("Design columns beside FEAT's", rows)


def errors() -> None:
    random = np.random.default_rng(1)
    sets = {
        f"{path.parents[2].name}, {fwhm} mm": [real_run(path, fwhm, 1000)]
        for path in (FACES, LOCALIZER)
        for fwhm in (0, 6)
    }
    for kind in ("oneslice", "coarse"):
        files = sorted(HAXBY.glob(f"*{kind}*bold.nii.gz"))
        sets[f"haxby2001-small {kind}, 12 runs"] = [real_run(path) for path in files]
    for scan in (Scan(600, 0.7), Scan(140, 3.0)):
        noise = RealRun(simulated_noise(scan, 500, random), scan, pd.DataFrame())
        sets[f"simulated, TR {scan.repetition_time:g} s"] = [noise]
    rows = [{"data": name} | _false_positives(runs, random) for name, runs in sets.items()]
    print_table(f"Percent of voxels that are false positives, over {DESIGNS} designs", rows)

    lateness = np.array([-1, -0.5, 0, 0.5, 1])
    studies = [time_on_task_p(random, lateness) for _ in range(1000)]
    rows = [
        {"seconds late": float(late)}
        | {kind: 100 * np.mean([p[kind][i] < 0.05 for p in studies]) for kind in studies[0]}
        for i, late in enumerate(lateness)
    ]
    print_table("Percent of 1,000 studies in which time on task passes for a condition", rows)


def _false_positives(runs: list[RealRun], random: np.random.Generator) -> dict[str, str]:
    model = TaskModel(contrasts={"baseline": "a", "difference": "a - b"})
    ours, theirs = [], []
    for run in runs:
        trials = (made_up_trials(run.scan, random) for _ in range(DESIGNS))
        built = [build_design(one, run.scan, model) for one in trials]
        z = [[one.z for one in fit_design(run.data, design).values()] for design in built]
        ours.append(_rates(np.array(z)))
        shared = built[: -(-DESIGNS // len(runs))]  # nilearn's share is spread over the runs
        theirs.append(_rates(np.array([list(nilearn_z(run.data, d).values()) for d in shared])))
    row = {}
    for tool, rates in (("", np.array(ours)), ("nilearn ", np.array(theirs))):
        for level, values in zip(("p < .05", "p < .001"), rates.T, strict=True):
            spread = f" ({values.min():.2f} to {values.max():.2f})" * (len(runs) > 1 and not tool)
            row[tool + level] = f"{values.mean():.2f}{spread}"
    return row


def _rates(z: np.ndarray) -> list[float]:
    return [100 * float(np.mean(abs(z[np.isfinite(z)]) > cut)) for cut in (1.96, 3.2905)]


def designs() -> None:
    """Of each 2,000 studies, the first half have no effect and the second half have one."""
    random, planted = np.random.default_rng(11), np.repeat([0.0, 1.0], 1000)

    def row(case: str, p: np.ndarray, effect: np.ndarray) -> dict[str, str | float]:
        return {
            "case": case,
            "false positives": 100 * np.mean(p[:1000] <= 0.05),
            "power": 100 * np.mean((p[1000:] <= 0.05) & (effect[1000:] > 0)),
            "null effect": f"{effect[:1000].mean():.3f}",
            "planted effect": f"{effect[1000:].mean():.3f}",
        }

    rows = []
    for case, patient, contrast, paced, excess in (
        ("patients' times vary more; trials end at the response", (0.5, 0.22), "a - b", True, 0.6),
        ("patients are slower; trials end at the response", (0.7, 0.17), "a", True, 0.6),
        ("patients are slower; trials last 1 s", (0.7, 0.17), "a", False, 0),
        ("the same, but a is 60% more intense than b", (0.7, 0.17), "a", False, 0.6),
        ("the same, and the contrast is a - b", (0.7, 0.17), "a - b", False, 0.6),
    ):
        excesses = excess + 0 * planted, excess + 0.3 * planted
        controls, patients = design_data.two_groups(patient, contrast, paced, excesses, random)
        p = stats.ttest_ind(patients, controls, equal_var=False).pvalue
        rows.append(row(case, p, patients.mean(axis=0) - controls.mean(axis=0)))
    subjects = {
        f"a covariate explains the contrast; {name}": partial(
            design_data.with_covariate, trend, random=random
        )
        for name, trend in (
            ("default", Trend(column="value")),
            ("centred by condition", Trend(column="value", centre="condition")),
        )
    }
    subjects["blocked by run"] = partial(design_data.blocked_by_run, random=random)
    subjects["trials vary by 1%"] = partial(design_data.varying_trials, 1, random=random)
    for case, subject in subjects.items():
        found = group_test(*design_data.group_of(subject, 0.15 * planted, random))
        rows.append(row(case, found.p, found.effect))
    alone = design_data.blocked_by_run(0.4 * planted, random).estimates["c"]
    rows.append(row("blocked by run, one subject", 2 * stats.norm.sf(abs(alone.z)), alone.effect))
    print_table("Percent of 1,000 simulated studies with an effect at p < .05", rows)

    rows = []
    for spread in (0, 0.25, 0.5, 1):
        for kind, features, count in (("voxels", 2000, 10), ("regions", 20, 200)):
            own = np.repeat([0, 0.4], features // 2)
            fits = (design_data.varying_trials(spread, own, random) for _ in range(count))
            null, real = np.hsplit(np.array([one.estimates["c"].z for one in fits]), 2)
            rates = dict(zip(("p < .05", "p < .001"), _rates(null), strict=True))
            rows.append(
                {"trials' SD": f"{spread:g}", "features": kind, "SD of z": f"{null.std():.2f}"}
                | {level: f"{rate:.2f}" for level, rate in rates.items()}
                | {"power": 100 * np.mean(real > 1.96)}
            )
    print_table("One simulated subject whose response varies from trial to trial", rows)


def published() -> None:
    """Bang and Fleming's (2018) regions, whose real series lie in made-up images."""
    study = DATA / "bang-fleming-2018"
    mask = str(study / "code/space-MNI152NLin6Asym_dseg.nii.gz")
    regions = {"V5": {"mask": mask, "label": 1}, "pgACC": {"mask": mask, "label": 4}}
    tutorial = (Path(__file__).parents[1] / "docs/tutorial.md").read_text()
    analysis = tomllib.loads(tutorial.split("```toml")[1].split("```")[0])
    tables = []
    for noise in ("white", "auto"):
        with tempfile.TemporaryDirectory() as out:
            boldtrace.run(
                study,
                out,
                analysis=analysis | {"regions": regions},
                derivatives=study / "derivatives/painted",
                changes={"glm.noise": noise},
            )
            tests = pd.read_csv(Path(out, "group/task-dots_regions.tsv"), sep="\t")
        tables.append(tests.assign(noise=noise))
    ours = pd.concat(tables)
    theirs = pd.read_csv(study / "code/published_contrasts.tsv", sep="\t")
    theirs = theirs.rename(columns={"interaction": "coherence:distance"}).set_index("region")
    rows = [
        {
            "noise": one.noise,
            "region": one.region,
            "effect": one.contrast,
            "t": one.effect / one.standard_error,
            "authors' t": stats.ttest_1samp(theirs.loc[one.region, one.contrast], 0).statistic,
        }
        for one in ours.itertuples()
    ]
    print_table("Group t values beside the authors'", rows)


def speed() -> None:
    with tempfile.TemporaryDirectory() as folder:
        mask, random = template_mask(), np.random.default_rng(0)
        data = random.standard_normal((SCAN.n_volumes, mask.sum()), np.float32)
        memory = random.uniform(0, 0.5, data.shape[1]).astype(np.float32)
        for volume in range(1, len(data)):
            data[volume] += memory * data[volume - 1]
        series = MaskedSeries(1000 + 10 * data, mask, TEMPLATE_GRID.affine)
        write_series(Path(folder, "bold.nii.gz"), series, SCAN.repetition_time)
        write_volume(Path(folder, "mask.nii.gz"), Volume(mask, series.affine))
        del data, series
        found = {}
        for job in ("nilearn", "ar1", "auto", "trials"):
            command = [sys.executable, __file__, "job", job, folder]
            found[job] = json.loads(subprocess.check_output(command))
    peer = found["nilearn"]
    rows = [
        {
            "work": work,
            "CPU s": found[job]["cpu"],
            "nilearn, CPU s": peer["cpu"] * models,
            "ratio": peer["cpu"] * models / found[job]["cpu"],
            "GB": found[job]["memory"],
            "nilearn, GB": peer["memory"],
        }
        for work, job, models in (
            ("file to z map, AR(1)", "ar1", 1),
            ("file to z map, default noise model", "auto", 1),
            ("168 single trials (nilearn: one model x 168)", "trials", 168),
        )
    ]
    print_table("A simulated run of 504 volumes at 2 mm, float32 .nii.gz", rows)


def job(name: str, folder: str) -> None:
    """One timed piece of work, in a process of its own so that its peak memory is its own."""
    bold, mask = Path(folder, "bold.nii.gz"), Path(folder, "mask.nii.gz")
    random = np.random.default_rng(0)
    kinds = random.permutation(["a", "b"] * 84)
    events = pd.DataFrame({"onset": 6.0 * np.arange(168), "duration": 1.0, "trial_type": kinds})
    names = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]
    motion = pd.DataFrame(random.normal(size=(504, 6)).cumsum(axis=0), columns=names)
    trials, noise = trials_from_table(events), "ar1" if name == "ar1" else "auto"
    model = TaskModel(GlmSettings(noise=noise, smoothing=0), {"c": "a - b"})
    respond = partial(
        single_trial_responses, trials=trials, scan=SCAN, model=model, confounds=motion
    )
    if name == "nilearn":
        from nilearn.glm.first_level import FirstLevelModel

        warnings.simplefilter("ignore")
        peer = FirstLevelModel(t_r=2, hrf_model="spm", high_pass=1 / 128, mask_img=str(mask))
        cpu = measure(lambda: peer.fit(str(bold), events, motion).compute_contrast("a - b")).cpu
    else:
        fit_design(random.normal(100, 1, (504, 2)), build_design(trials, SCAN, model))  # compile
        if name == "trials":
            cpu = measure(lambda: respond(read_series(bold, mask).data)).cpu
        else:
            fit = partial(fit_image, bold, mask, trials, SCAN, model, motion)
            cpu = measure(lambda: fit()[0].stat_map("c").z).cpu
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    print(json.dumps({"cpu": cpu, "memory": int(peak) / 1e6}))


if __name__ == "__main__":
    parts = {
        "agreement": agreement,
        "errors": errors,
        "designs": designs,
        "published": published,
        "speed": speed,
    }
    if sys.argv[1:2] == ["job"]:
        job(*sys.argv[2:])
    else:
        for part in sys.argv[1:] or parts:
            parts[part]()
