"""Whole runs on simulated studies: python benchmarks/workflow.py [PART ...]"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from timing import nothing, print_table

from boldtrace.pipeline.imaging.images import read_volume, write_frames
from boldtrace.pipeline.imaging.interpolation import resample
from boldtrace.pipeline.tables import read_table, write_table
from boldtrace.workflows.stages.records import Records
from boldtrace.workflows.stages.scheduling import Resources, run_steps
from boldtrace.workflows.stages.step import Step, call
from boldtrace.workflows.studies.scoring import RIGHT, score_study

BOLDTRACE = Path(sys.executable).with_name("boldtrace")
EXAMPLE = Path(__file__).parents[1] / "bids_example"
TASK = "task-samedifferent"


def command(*words: object, status: int = 0) -> dict[str, float]:
    """Seconds, and the peak of the summed memory of the command and its workers."""
    started, peak = time.perf_counter(), 0
    errors = tempfile.TemporaryFile()  # noqa: SIM115
    job = subprocess.Popen(
        [BOLDTRACE, *map(str, words)],
        stdout=subprocess.DEVNULL,
        stderr=errors,
        start_new_session=True,
    )
    while not (ended := os.wait4(job.pid, os.WNOHANG))[0]:
        sizes = subprocess.run(["ps", "-o", "rss=", "-s", str(job.pid)], capture_output=True).stdout
        peak = max(peak, sum(map(int, sizes.split())))
        time.sleep(0.25)
    job.returncode, usage = os.waitstatus_to_exitcode(ended[1]), ended[2]
    if job.returncode != status:
        errors.seek(0)
        raise RuntimeError(f"boldtrace {words} failed:\n{errors.read().decode()[-2000:]}")
    wall, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    return {"wall s": wall, "CPU s": cpu, "peak GB": peak / 2**20}


def megabytes(path: Path) -> float:
    return sum(file.stat().st_size for file in (path, *path.rglob("*"))) / 1e6


def demo(scratch: Path) -> None:
    rows, scores = [], []
    for seed in range(101, 106):
        rows.append({"seed": seed} | command("demo", out := scratch / "demo", "--seed", seed))
        rows[-1]["disk MB"] = megabytes(out)
        scores.append(score_study(out / "bids", out / "results"))
        shutil.rmtree(out)
    print_table("The demo", rows)
    findings = pd.concat(scores).groupby(["where", "finding", "planted"], sort=False)["result"]
    tally = findings.agg(
        right=lambda results: results.isin(RIGHT).sum(),
        otherwise=lambda results: ", ".join(results[~results.isin(RIGHT)]),
    )
    print_table("Findings over those five seeds", tally.reset_index().to_dict("records"))


def null(scratch: Path) -> None:
    rows = []
    for seed in range(201, 206):
        command("demo", out := scratch / "null", "--null", "--seed", seed)
        group = out / "results" / "group"
        files = [file for file in group.glob("*_clusters.tsv") if "_desc-" not in file.name]
        found = sum(bool((read_table(file)["p_fwe"] <= 0.05).any()) for file in files)
        edges = len(read_table(group / f"{TASK}_edges.tsv"))
        rows.append({"seed": seed, "maps": len(files), "with a cluster": found, "edges": edges})
        shutil.rmtree(out)
    print_table("Null studies", rows)


def study(scratch: Path) -> None:
    bids, out = scratch / "bids", scratch / "out"
    rows = [
        {"work": "simulate the full-size study"} | command("simulate", bids),
        {"work": "run it"} | command("run", bids, out),
        {"work": "run it again, unchanged"} | command("run", bids, out),
    ]
    steps, count = [], 100
    for number in range(5 * count):
        earlier = (steps[-1].name,) if number % 5 else ()
        steps.append(Step(f"step{number}", f"step {number}", call(nothing), needs=earlier))
    started = time.perf_counter()
    run_steps(steps, {}, Records(scratch / "empty"), scratch, Resources())
    each = (time.perf_counter() - started) / count
    rows.append({"work": "schedule a subject's five steps, doing nothing", "wall s": each})
    print_table("The full-size study", rows)
    scores = score_study(bids, out)
    print(f"\n{scores['result'].isin(RIGHT).sum()} of {len(scores)} findings agree with the truth.")
    print(scores[~scores["result"].isin(RIGHT)].to_string(index=False))


def _run_within_8g(name: str, bids: Path, *options: str) -> dict[str, object]:
    out = bids.with_name("out")
    row = {"study": name} | command("run", bids, out, "--mem", "8G", *options)
    row["report MB"] = megabytes(out / "report.html")
    for folder in (bids, out):
        shutil.rmtree(folder)
    return row


def subjects(scratch: Path) -> None:
    rows = []
    for count in (10, 100):
        command("simulate", bids := scratch / "bids", "--size", "tiny", "--subjects", count)
        rows.append(_run_within_8g(f"{count} subjects, small scans", bids))
    print_table("Ten times the subjects", rows)


def volumes(scratch: Path) -> None:
    rows = []
    for shape, voxel, count, interval in (
        ((64, 64, 33), 3.0, 500, 2.0),
        ((64, 64, 33), 3.0, 5000, 2.0),
        ((104, 104, 72), 2.0, 1200, 0.72),
    ):
        bids = _one_long_run(scratch / "bids", shape, voxel, count, interval)
        name = f"one run of {' x '.join(map(str, shape))} x {count:,}, to 2 mm"
        rows.append(_run_within_8g(name, bids, "--set", "preprocess.resolution=2"))
    print_table("Long and large runs", rows)


def _one_long_run(
    bids: Path, shape: tuple[int, ...], voxel: float, volumes: int, interval: float
) -> Path:
    """The example's first subject, with a still head and white noise on another grid."""
    shutil.copytree(EXAMPLE, bids, ignore=shutil.ignore_patterns("sub-0[2-9]"))
    image = bids / f"sub-01/func/sub-01_{TASK}_bold.nii.gz"
    nib.save(nib.load(image).slicer[..., 5], frame := bids.parent / "frame.nii")
    source = read_volume(frame)
    centre = nib.affines.apply_affine(source.affine, (np.array(source.data.shape) - 1) / 2)
    affine = nib.affines.from_matvec(voxel * np.eye(3), centre - voxel * (np.array(shape) - 1) / 2)
    head = resample(source, shape, affine, order=3).data

    def noisy(index: int) -> np.ndarray:
        noise = np.random.default_rng(index).standard_normal(shape, np.float32)
        return (head + 0.01 * head.max() * noise).astype(np.int16)

    write_frames(image, noisy, volumes, affine, interval, 1, threads=2)
    times = (np.arange(shape[2]) % 9 * interval / 9).tolist()
    sidecar = {"RepetitionTime": interval, "SliceTiming": times}
    image.with_name(f"sub-01_{TASK}_bold.json").write_text(json.dumps(sidecar))
    events = read_table(file := image.with_name(f"sub-01_{TASK}_events.tsv"))
    onsets = np.arange(6, volumes * interval - 12, 6)
    write_table(file, events.iloc[np.arange(len(onsets)) % len(events)].assign(onset=onsets))
    return bids


def variants(scratch: Path) -> None:
    bids, out = scratch / "demo/bids", scratch / "results"
    rows = [{"work": "demo"} | command("demo", scratch / "demo")]
    rows.append({"work": "its `run` alone"} | command("run", bids, out))
    rows.append({"work": "five variants more"} | command("run", bids, out, "--robustness"))
    print_table("Variants", rows)


def check(scratch: Path) -> None:
    bids = shutil.copytree(EXAMPLE, scratch / "bids", ignore=shutil.ignore_patterns("sub-*"))
    for number in range(1000):
        for source in (EXAMPLE / "sub-01").rglob("*.*"):
            name = str(source.relative_to(EXAMPLE)).replace("sub-01", f"sub-{number:04d}")
            runs = [name.replace(TASK, f"{TASK}_run-{run}") for run in (1, 2)]
            for link in set(runs):
                (bids / link).parent.mkdir(parents=True, exist_ok=True)
                (bids / link).symlink_to(source)
    timing = command("check", bids, status=2)  # every run is a duplicate
    print_table("check", [{"study": "1,000 subjects, 2,000 runs"} | timing])


PARTS: dict[str, Callable[[Path], None]] = {
    part.__name__: part for part in (demo, null, variants, study, subjects, volumes, check)
}

if __name__ == "__main__":
    for chosen in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[chosen](Path(folder))
