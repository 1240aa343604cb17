"""Effects of 1, planted from the events alone, come back from each package's use of its files.

AFNI is the real program. SPM's and FEAT's designs are built here, by the rules of their sources.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.io import loadmat

import boldtrace
from benchmarks.simulated.learners import learner
from boldtrace.pipeline.glm.contrasts import contrast_label
from boldtrace.pipeline.outputs import write_json
from boldtrace.pipeline.tables import read_table, write_table

TR, VOLUMES = 2.0, 640
TIMES = TR * np.arange(VOLUMES)
QUANTITIES = ("value", "outcome", "prediction_error", "response_time")
#: Seconds that the trials of cues A and B last.
DURATIONS = {
    "boxes": ([3], [3]),
    "overlapping": ([14], [14]),
    "impulses": ([0], [0]),
    "impulses beside seconds": ([0], [1]),
    "impulses among boxes": ([0, 3], [0, 2, 4]),
}


@pytest.fixture(scope="module", params=DURATIONS)
def exported(request, tmp_path_factory):
    """The folder of exports, and the exported events."""
    root, random = tmp_path_factory.mktemp("learning"), np.random.default_rng(0)
    table = learner(random, 0.3, 4, blocks=1, trials=120, missing=0.03)
    lengths = dict(zip("AB", DURATIONS[request.param], strict=True))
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


def spm_shape(seconds, kind="cdf"):
    curve = getattr(stats.gamma, kind)
    return (curve(seconds, 6) - curve(seconds, 16) / 6) / (5 / 6)


def block_shape(seconds, kind="cdf"):
    return getattr(stats.gamma, kind)(seconds, 5)


def planted(events, shape):
    """Each effect's signal. An impulse has the area of an event of one second."""

    def responses(onsets, durations):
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


def betas(design, signal):
    design = pd.DataFrame(design).assign(constant=1)
    return dict(zip(design, np.linalg.lstsq(design, signal, rcond=1e-9)[0], strict=True))


def test_3ddeconvolve_finds_each_effect(exported, tmp_path):
    peers = Path(os.environ.get("BOLDTRACE_PEERS", "benchmarks/.peers")).absolute()
    places = os.pathsep.join([os.environ["PATH"], str(peers / "afni" / "bin")])
    if (program := shutil.which("3dDeconvolve", path=places)) is None:
        pytest.skip("AFNI's 3dDeconvolve is neither on the PATH nor under BOLDTRACE_PEERS")
    folder, events = exported
    shutil.copytree(folder / "afni" / "sub-01", tmp_path, dirs_exist_ok=True)
    signal = 100 + sum(planted(events, block_shape).values())
    image = nib.Nifti1Image(np.tile(signal, (2, 2, 2, 1)).astype(np.float32), np.eye(4))
    image.header.set_zooms((1, 1, 1, TR))
    image.to_filename(tmp_path / "signal.nii")
    options = json.loads(next(tmp_path.glob("*_timing.json")).read_text())["3dDeconvolve"]
    command = [program, "-input", "signal.nii", "-polort", "0", *options]
    subprocess.run(
        [*command, "-cbucket", "betas.nii"], cwd=tmp_path, check=True, capture_output=True
    )
    labels = [options[place + 2] for place, word in enumerate(options) if word == "-stim_label"]
    found = dict(
        zip(labels, nib.load(tmp_path / "betas.nii").get_fdata()[0, 0, 0].ravel()[1:], strict=True)
    )
    assert "surprise" not in labels and any(tmp_path.glob("*_surprise.1D"))
    for name in ("A", "B", "A_outcome", *QUANTITIES):
        assert found[contrast_label(name)] == pytest.approx(1, abs=0.05), name


def spm_design(file, derivatives, bins=16):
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


@pytest.mark.parametrize("derivatives", [False, True])
def test_a_design_by_spms_rules_finds_each_effect(exported, derivatives):
    folder, events = exported
    signals, file = planted(events, spm_shape), next(folder.glob("spm/*/*.mat"))
    design = spm_design(file, derivatives)
    for quantity in QUANTITIES:
        found = betas(design, signals[quantity])[quantity]
        assert found == pytest.approx(1, abs=0.05), quantity
    together = betas(design, sum(signals.values()))
    assert together["response_time"] == pytest.approx(1, abs=0.05)
    assert together["A"] - together["B"] == pytest.approx(0, abs=0.05)


def test_a_design_by_feats_rules_finds_each_effect(exported):
    folder, events = exported
    grid, design = np.arange(0, TR * VOLUMES, 0.05), {}
    for file in folder.glob("fsl/*/*.txt"):
        stimulus = np.zeros(len(grid))
        for onset, duration, height in np.loadtxt(file, ndmin=2):
            stimulus[round(onset / 0.05) : round((onset + duration) / 0.05)] = height
        response = np.convolve(stimulus, 0.05 * spm_shape(grid[:640], "pdf"))
        design[file.stem.rpartition("_")[2]] = response[: len(grid) : 40]
    wanted = ["A", "B", "A_outcome", "B_outcome", *QUANTITIES]
    chosen = {name: design[contrast_label(name)] for name in wanted}
    found = betas(chosen, sum(planted(events, spm_shape).values()))
    for name in wanted:
        assert found[name] == pytest.approx(1, abs=0.05), name
