"""Exported timing files, read by other software, give the columns of our own design."""

import json

import numpy as np
import pytest
from scipy import stats
from scipy.signal import fftconvolve

from boldtrace.models.regressors.diagnostics import model_design
from boldtrace.models.regressors.export import write_regressors
from boldtrace.pipeline.glm.contrasts import contrast_label
from boldtrace.pipeline.tables import read_table
from boldtrace.workflows.model_regressors import nilearn_events, read_events
from boldtrace.workflows.settings_file import load_analysis

CHOSEN = ["drift", "decision_time"]


@pytest.fixture(scope="module")
def exported(memory_study, tmp_path_factory):
    events = read_events(memory_study, load_analysis(memory_study / "code" / "analysis.toml"))
    fitted = events.fit(["ddm"], 0)[0]
    regressors, folder = (
        events.by_run(events.regressors(fitted, CHOSEN)),
        tmp_path_factory.mktemp("out"),
    )
    write_regressors(folder, events.study, events.runs, regressors, events.task_model)
    return folder, events, regressors, fitted


def our_columns(exported, run):
    """The task's columns without derivatives, under the names that the exports use."""
    _, events, regressors, _ = exported
    design = model_design(events.runs[run], regressors[run], events.task_model, 2.0)
    columns = design.table().iloc[:, : design.n_task]
    columns = columns.rename(columns=lambda name: "no_value" if name.endswith("_missing") else name)
    columns = columns.loc[:, ~columns.columns.str.endswith("_derivative")]
    # Our design may set the same trials apart once for each quantity; the exports do it once.
    columns = columns.T.drop_duplicates().T
    return columns, design.scan.times


def convolved(onsets, durations, heights, times):
    """With SPM's response, on a grid of 5 ms."""
    grid = np.arange(0, times[-1] + 1, 0.005)
    boxes = np.zeros(len(grid))
    for onset, duration, height in zip(onsets, durations, heights, strict=True):
        boxes[round(onset / 0.005) : round((onset + duration) / 0.005)] += height
    response = stats.gamma.pdf(grid[:6400], 6) - stats.gamma.pdf(grid[:6400], 16) / 6
    return np.interp(times, grid, fftconvolve(boxes, response)[: len(grid)])


def assert_same(theirs, ours):
    assert set(theirs) == set(ours)
    for name in ours:
        assert np.corrcoef(theirs[name], ours[name])[0, 1] > 0.999, name


def without_unchosen(columns):
    return columns.drop(columns=["expected_rt", "absolute_drift", "evidence_area", "surprise"])


def test_nipype_reads_the_fsl_files(exported):
    from nipype.algorithms.modelgen import gen_info

    for run in exported[1].runs:
        ours, times = our_columns(exported, run)
        info = gen_info([sorted(map(str, exported[0].glob(f"fsl/*/{run}_*.txt")))])[0]
        events = zip(info.conditions, info.onsets, info.durations, info.amplitudes, strict=True)
        theirs = {
            name.rpartition("_")[2]: convolved(*boxes, times)
            for name, *boxes in events
            if any(boxes[2])
        }
        assert_same(theirs, ours.rename(columns=contrast_label))


@pytest.mark.filterwarnings("ignore:.*(modulation|singular).*")
@pytest.mark.slow
def test_nilearn_builds_the_same_design_from_one_call(exported, memory_study):
    from nilearn.glm.first_level import make_first_level_design_matrix

    for run, events in nilearn_events(memory_study, exported[3], CHOSEN).items():
        ours, times = our_columns(exported, run)
        theirs = make_first_level_design_matrix(
            times, events, "spm", drift_model=None, oversampling=400
        )
        assert_same(theirs.drop(columns="constant"), without_unchosen(ours))


def test_every_bids_column_is_explained_and_a_miss_has_no_value(exported):
    for path in exported[0].glob("sub-*/func/*_events.tsv"):
        table, sidecar = read_table(path), json.loads(path.with_suffix(".json").read_text())
        assert set(table) == set(sidecar) and list(table)[:2] == ["onset", "duration"]
        assert table["drift"].isna().equals(table["response_time"].isna())
