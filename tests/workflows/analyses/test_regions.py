"""Regions for a paper: localizers, small volumes, cell means, time courses and decoding."""

import itertools
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy.stats import gamma

from boldtrace.pipeline.errors import InputError
from boldtrace.pipeline.tables import read_table, write_table
from boldtrace.workflows.request import Request
from boldtrace.workflows.running import run_study
from tests.workflows.studies_on_disk import CUBE, SETTINGS, SmallStudy, copy_example

LOCALIZED = 'regions.patch = { within = "up", localizer = "loc", threshold = 5 }'


def test_a_localizer_must_be_another_task_that_has_been_run(tmp_path):
    study = SmallStudy(tmp_path, participants=2, runs=1)
    with pytest.raises(InputError, match="First run the task loc"):
        run_study(study.request(LOCALIZED), study.out)
    with pytest.raises(InputError, match="is the task that is analysed"):
        run_study(study.request(LOCALIZED.replace('"loc"', '"task-x"')), study.out)


@pytest.mark.slow
def test_a_localizer_gives_each_person_their_own_voxels(tmp_path):
    study = SmallStudy(tmp_path, 3, runs=2, settings=SETTINGS + "[glm]\nsmoothing = 0\n")
    shutil.copy(study.raw / "task-x_bold.json", study.raw / "task-loc_bold.json")
    for sub in (1, 2, 3):
        for run in (1, 2):
            data = np.roll(study.data(sub, run), sub - 1, axis=0)
            study.save(study.file(sub, run, "bold"), data)
    for file in list(study.root.rglob("*run-2*")):
        file.rename(file.with_name(file.name.replace("task-x", "task-loc")))
    assert not run_study(study.request("task='loc'"), study.out).failures
    assert not run_study(study.request(LOCALIZED), study.out).failures
    for sub in (1, 2, 3):
        file = study.out / f"sub-{sub}/func/sub-{sub}_task-x_run-1_desc-regions_timeseries.tsv"
        (z,) = file.parent.glob("*task-loc*contrast-up_stat-z_statmap.nii.gz")
        chosen = nib.load(z).get_fdata() > 5
        assert np.roll(chosen, 1 - sub, axis=0)[CUBE].sum() == chosen.sum() > 10
        own = study.data(sub, 1)[chosen].mean(axis=0)
        assert read_table(file)["patch"].to_numpy() == pytest.approx(own, abs=0.01)


@pytest.mark.slow
def test_single_trials_in_t1w_space_are_unsmoothed_and_follow_those_in_the_template(tmp_path):
    bids, out = copy_example(tmp_path, participants=1), tmp_path / "out"
    changes = ("preprocess.t1w_space=true", "glm.single_trials=true")
    assert not run_study(Request(bids, changes=changes), out, level="participant").failures
    (own,) = out.rglob("*space-T1w_desc-singleTrials*.nii.gz")
    (standard,) = out.rglob("*space-MNI*_desc-singleTrials*.nii.gz")
    trials = read_table(own.with_suffix("").with_suffix(".tsv"))
    own, standard = nib.load(own).get_fdata(), nib.load(standard).get_fdata()
    assert own.shape[3] == standard.shape[3] == len(trials)

    def neighbours(maps):
        both = maps[1:].any(axis=3) & maps[:-1].any(axis=3)
        return np.corrcoef(maps[1:][both].ravel(), maps[:-1][both].ravel())[0, 1]

    assert neighbours(own) < neighbours(standard) - 0.05
    course, other = (maps[maps.any(axis=3)].mean(axis=0) for maps in (own, standard))
    assert np.corrcoef(course, other)[0, 1] > 0.9


def test_a_small_volume_must_be_the_same_for_everyone(tmp_path):
    study = SmallStudy(tmp_path, participants=2, runs=1)
    changes = ("regions.own.within='up'", "group.small_volumes=['own']")
    with pytest.raises(InputError, match="different voxels for each participant"):
        run_study(study.request(*changes), study.out)


@pytest.mark.slow
def test_cell_means_time_courses_and_a_small_volume_show_the_planted_response(tmp_path):
    more = """test = "arm"
small_volumes = ["active"]
[regions]
active = { sphere = [-3, -3, 12], radius = 4 }
[factors]
kind = "trial_type"
half = "'early' if onset < 93 else 'late'"
"""
    study = SmallStudy(tmp_path, participants=10, runs=2, settings=SETTINGS + more)
    arms = {"participant_id": [f"sub-{n}" for n in range(1, 11)], "arm": ["half", "whole"] * 5}
    write_table(study.raw / "participants.tsv", pd.DataFrame(arms))
    for sub, run in itertools.product((1, 3, 5, 7, 9), (1, 2)):
        study.save(study.file(sub, run, "bold"), study.data(sub, run) / 2 + 500)
    assert not run_study(study.request(), study.out).failures

    def table(name):
        return read_table(study.out / f"group/task-x_{name}.tsv")

    means = table("region_means").query("by == 'arm'").set_index(["group", "cell"])
    assert set(means["n"]) == {5}
    for arm, planted in (("half", 1), ("whole", 2)):
        own = means.loc[arm, "mean"]
        assert list(own[["a", "kind=a&half=late"]]) == pytest.approx([planted] * 2, abs=0.2)
        assert own["b"] == pytest.approx(0, abs=0.2)
    cells = table("region_cells").pivot(index="participant_id", columns="cell", values="effect")
    tested = table("region_effects").query("contrast == 'up' and adjusted")
    difference = (cells["a"] - cells["b"])[tested["participant_id"]]
    assert list(difference) == pytest.approx(list(tested["effect"]), abs=0.01)

    course = table("region_time_courses").query("group == 'whole'")
    course = course[course["cell"].str.startswith("kind=a")]
    course = course.groupby("time", as_index=False)["mean"].mean()
    lags = course["time"].to_numpy() - 0.5
    planted = 2 / 0.175 * (gamma.pdf(lags, 6) - gamma.pdf(lags, 16) / 6)
    assert list(course["time"][:3]) == [1, 3, 5]
    assert course["mean"].to_numpy() == pytest.approx(planted, abs=0.4)

    small = table("contrast-up_desc-smallVolume_clusters")
    assert list(small["search_region"]) == ["active"]
    assert list(small["size_mm3"]) == [7 * 27]
    assert "Cell means and time courses" in (study.out / "report.html").read_text()
