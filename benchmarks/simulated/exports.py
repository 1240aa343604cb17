"""Effects of 1, planted from the events alone, come back from each package's use of its files.

AFNI is the real program. SPM's and FEAT's designs are built here, by the rules of their sources.
"""

import json
import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from scipy.io import loadmat

import boldtrace
from boldtrace.pipeline.glm.contrasts import contrast_label
from boldtrace.pipeline.outputs import write_json
from boldtrace.pipeline.tables import read_table, write_table

from .learners import learner

TR, VOLUMES = 2.0, 640
TIMES = TR * np.arange(VOLUMES)
QUANTITIES = ("value", "outcome", "prediction_error", "response_time")
EFFECTS = ("A", "B", "A_outcome", "B_outcome", *QUANTITIES)
#: Seconds that the trials of cues A and B last.
DURATIONS = {
    "boxes": ([3], [3]),
    "overlapping": ([14], [14]),
    "impulses": ([0], [0]),
    "impulses beside seconds": ([0], [1]),
    "impulses among boxes": ([0, 3], [0, 2, 4]),
}


def export(root: Path, design: str) -> tuple[Path, pd.DataFrame]:
    """The folder of exports for one of `DURATIONS`, and the exported events."""
    random = np.random.default_rng(0)
    table = learner(random, 0.3, 4, blocks=1, trials=120, missing=0.03)
    lengths = dict(zip("AB", DURATIONS[design], strict=True))
    table["onset"] = random.uniform(8, 12, 120).cumsum().round(3)
    table["duration"] = [random.choice(lengths[cue]) for cue in table["stimulus"]]
    table["trial_type"] = table["stimulus"]
    answered = table["response"].notna()
    table["response_time"] = pd.Series(0.4 + random.gamma(3, 0.2, 120)).round(3).where(answered)
    table["outcome_onset"] = (table["onset"] + random.uniform(3, 6, 120)).round(3).where(answered)
    write_table(root / "bids/sub-01/func/sub-01_task-learn_events.tsv", table)
    write_json(root / "bids/task-learn_bold.json", {"RepetitionTime": TR})
    changes = {"behaviour.regressors": ["prediction_error"]}
    boldtrace.regressors(root / "bids", "rescorla-wagner", out=root / "out", changes=changes)
    return root / "out", read_table(next(root.glob("out/sub-01/func/*.tsv")))


def spm_shape(seconds: np.ndarray, kind: str = "cdf") -> np.ndarray:
    curve = getattr(stats.gamma, kind)
    return (curve(seconds, 6) - curve(seconds, 16) / 6) / (5 / 6)


def block_shape(seconds: np.ndarray, kind: str = "cdf") -> np.ndarray:
    return getattr(stats.gamma, kind)(seconds, 5)


def planted(events: pd.DataFrame, shape: Callable[..., np.ndarray]) -> dict[str, np.ndarray]:
    """Each effect's signal. An impulse has the area of an event of one second."""

    def responses(onsets: ArrayLike, durations: ArrayLike) -> np.ndarray:
        since, durations = TIMES[:, None] - np.asarray(onsets), np.asarray(durations)
        boxes = shape(since) - shape(since - durations)
        return np.nan_to_num(np.where(durations > 0, boxes, shape(since, "pdf")))

    onsets, seconds = events["onset"], events["response_time"]
    cues = responses(onsets, events["duration"])
    outcomes = responses(events["outcome_onset"], 0)
    longer = responses(onsets, seconds.fillna(seconds.mean())) - responses(onsets, seconds.mean())
    signals = {cue: cues @ (events["stimulus"] == cue).to_numpy() for cue in "AB"}
    signals |= {
        "value": cues @ events["value"].fillna(0).to_numpy(),
        "response_time": longer.sum(1),
    }
    for name in ("outcome", "prediction_error"):
        signals[name] = outcomes @ events[name].fillna(0).to_numpy()
    return signals | {"shown": outcomes.sum(axis=1)}


def betas(columns: dict[str, np.ndarray], signal: ArrayLike) -> dict[str, float]:
    design = pd.DataFrame(columns).assign(constant=1)
    return dict(zip(design, np.linalg.lstsq(design, signal, rcond=1e-9)[0], strict=True))


def find_3ddeconvolve() -> str | None:
    """On the PATH, or among the benchmarks' peers."""
    peers = Path(os.environ.get("BOLDTRACE_PEERS", Path(__file__).parents[1] / ".peers"))
    places = os.pathsep.join([os.environ["PATH"], str(peers.absolute() / "afni" / "bin")])
    return shutil.which("3dDeconvolve", path=places)


def afni_effects(folder: Path, events: pd.DataFrame, program: str) -> dict[str, float]:
    """From the options that the export lists, with all effects in one signal."""
    work = Path(shutil.copytree(folder / "afni" / "sub-01", folder.parent / "afni"))
    signal = 100 + sum(planted(events, block_shape).values())
    image = nib.Nifti1Image(np.tile(signal, (2, 2, 2, 1)).astype(np.float32), np.eye(4))
    image.header.set_zooms((1, 1, 1, TR))
    image.to_filename(work / "signal.nii")
    options = json.loads(next(work.glob("*_timing.json")).read_text())["3dDeconvolve"]
    command = [program, "-input", "signal.nii", "-polort", "0", *options]
    subprocess.run([*command, "-cbucket", "betas.nii"], cwd=work, check=True, capture_output=True)
    labels = [options[place + 2] for place, word in enumerate(options) if word == "-stim_label"]
    found = dict(
        zip(labels, nib.load(work / "betas.nii").get_fdata()[0, 0, 0].ravel()[1:], strict=True)
    )
    assert "surprise" not in labels and any(work.glob("*_surprise.1D"))
    return {name: found[contrast_label(name)] for name in EFFECTS}


def spm_design(file: Path, derivatives: bool, bins: int = 16) -> dict[str, np.ndarray]:
    """As spm_get_ons and spm_fMRI_design, sampled at each volume's start."""
    step, content, columns = TR / bins, loadmat(file), {}
    seconds = step * np.arange(round(32 / step))
    shapes = {"": spm_shape(seconds, "pdf")}
    if derivatives:
        shapes["'"] = shapes[""] - spm_shape(seconds - 1, "pdf")
        shapes["'"] -= shapes[""] * (shapes[""] @ shapes["'"]) / (shapes[""] @ shapes[""])
    assert not any(flag.item() for flag in content["orth"][0])
    keys = "names", "onsets", "durations", "pmod"
    for name, onsets, durations, pmod in zip(*(content[key][0] for key in keys), strict=True):
        # A condition's own column is always there, beside those of its modulators.
        heights = {name.item(): np.ones(onsets.size)}
        for modulator, values in zip(pmod["name"].ravel(), pmod["param"].ravel(), strict=True):
            heights[modulator.item()] = values.ravel()
        first = np.round(onsets.ravel() / step).astype(int)
        after = first + np.round(durations.ravel() / step).astype(int) + 1
        for label, own in heights.items():
            own = own if durations.any() else own / step
            size = VOLUMES * bins
            stimulus = np.cumsum(np.bincount(first, own, size) - np.bincount(after, own, size))
            for mark, shape in shapes.items():
                columns[label + mark] = np.convolve(stimulus, shape * step)[:size:bins]
    return columns


def spm_effects(folder: Path, events: pd.DataFrame, derivatives: bool) -> dict[str, float]:
    """With all effects in one signal. A carrier leaves only differences between conditions."""
    signals = planted(events, spm_shape)
    design = spm_design(next(folder.glob("spm/*/*.mat")), derivatives)
    found = betas(design, sum(signals.values()) + signals["A"])
    return {name: found[name] for name in QUANTITIES} | {"A - B": found["A"] - found["B"]}


def feat_effects(folder: Path, events: pd.DataFrame) -> dict[str, float]:
    """On FEAT's grid of 50 ms, where a box replaces any earlier one that it overlaps."""
    grid, design = np.arange(0, TR * VOLUMES, 0.05), {}
    for file in folder.glob("fsl/*/*.txt"):
        stimulus = np.zeros(len(grid))
        for onset, duration, height in np.loadtxt(file, ndmin=2):
            stimulus[round(onset / 0.05) : round((onset + duration) / 0.05)] = height
        response = np.convolve(stimulus, 0.05 * spm_shape(grid[:640], "pdf"))
        design[file.stem.rpartition("_")[2]] = response[: len(grid) : 40]
    chosen = {name: design[contrast_label(name)] for name in EFFECTS}
    found = betas(chosen, sum(planted(events, spm_shape).values()))
    return {name: found[name] for name in EFFECTS}
