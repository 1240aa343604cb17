"""A bad run costs that run, and is named with its cause."""

import json
import re

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from boldtrace.pipeline.bids.layout import Run
from boldtrace.pipeline.tables import read_table
from boldtrace.workflows.analyses.left_out import judge_motion
from boldtrace.workflows.analysis import Analysis
from boldtrace.workflows.checking import check_study
from boldtrace.workflows.request import Request
from boldtrace.workflows.running import run_study
from tests.workflows.studies_on_disk import SETTINGS, SPACE, SmallStudy, copy_example

WHOLE = f"""{SETTINGS}
[behaviour]
model = "ddm"
upper = "b"
regressors = ["surprise"]
[regions]
active = {{ sphere = [-3, -3, 12], radius = 5 }}
quiet = {{ sphere = [9, 9, 24], radius = 4 }}
[connectivity]
resamples = 0
"""
CAUSES = {
    "sub-1_task-x_run-2": ("input", "truncated"),
    "sub-1_task-x_run-3": ("motion", "displacement is 0.6 mm"),
    "sub-2_task-x_run-1": ("input", "blank"),
    "sub-2_task-x_run-3": ("censored", "25 of its 100 volumes are censored"),
    "sub-3_task-x_run-1": ("input", "aborted"),
    "sub-3_task-x_run-2": ("model", "blank"),
    "sub-4_task-x_run-2": ("input", "No events file"),
    "sub-4_task-x_run-3": ("preprocessing", "cannot be read"),
}


def cut(file, keep):
    file.write_bytes(file.read_bytes()[:keep])


def damaged_study(folder):
    study = SmallStudy(folder, 4, 3, WHOLE)
    cut(study.file(1, 2, "bold"), 9000)
    study.change(1, 3, "confounds", lambda table: table.assign(framewise_displacement=0.6))
    study.save(study.file(2, 1, "bold"), study.data(2, 1) * 0)
    jerks = np.tile([1.0, 0.1, 0.1, 0.1], 25)
    study.change(2, 3, "confounds", lambda table: table.assign(framewise_displacement=jerks))
    study.add(3, 1, volumes=20)
    study.save(study.file(3, 2, "bold"), study.data(3, 2) * 0 + 1000)
    study.file(4, 2, "events").unlink()
    content = bytearray(study.file(4, 3, "bold").read_bytes())
    content[-9000:-8000] = bytes(1000)  # damage that only reading it through can find
    study.file(4, 3, "bold").write_bytes(content)
    study.add(4, 1, noise=30)
    return study


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    study = damaged_study(tmp_path_factory.mktemp("damaged"))
    return study, run_study(study.request(), study.out)


def test_each_bad_run_is_listed_with_its_cause_and_everyone_goes_on(analysed):
    study, summary = analysed
    runs = read_table(study.out / "group/task-x_runs.tsv").set_index("run")
    report = summary.report.read_text()
    assert set(runs.index[~runs["included"]]) == set(CAUSES)
    for run, (cause, words) in CAUSES.items():
        assert (runs.loc[run, "cause"], words in runs.loc[run, "reason"]) == (cause, True)
        assert f"{run} is left out." in report
        assert any(run in failure for failure in summary.failures) == (
            cause not in ("motion", "censored")
        )
    assert len(summary.failures) == 6
    assert read_table(study.out / "group/task-x_participants.tsv")["included"].all()
    own = read_table(study.out / "sub-1/func/sub-1_task-x_runs.tsv")
    assert own["included"].tolist() == [True, False, False]
    assert (
        "leave out 8 runs of those included" in (study.out / "group/task-x_methods.txt").read_text()
    )


def test_the_planted_effect_and_the_trials_of_the_good_runs_alone_are_found(analysed):
    study, _ = analysed
    regions = read_table(study.out / "group/task-x_regions.tsv")
    (effect,) = regions.query("contrast == 'up' and region == 'active' and adjusted")["effect"]
    assert effect == pytest.approx(2, abs=0.3)
    assert read_table(study.out / "group/task-x_fits.tsv")["n_trials"].tolist() == [24] * 4


def test_a_participant_with_three_times_the_noise_is_named(analysed):
    study, summary = analysed
    quality = read_table(study.out / "group/task-x_quality.tsv")
    assert quality["residual_tsnr"].tolist() == pytest.approx([1000 / 30, 100, 100, 100], rel=0.03)
    named = re.findall(r"The signal of (.*?) is far worse than", summary.report.read_text())
    assert set(named) == {"sub-4"}


def test_check_names_all_that_can_be_known_before_the_glm(analysed, boldtrace):
    status, output, _ = boldtrace(*analysed[0].words("check"))
    assert status == 2
    for run, (cause, words) in CAUSES.items():
        named = any(run in line and words in line for line in output.splitlines())
        assert named == (cause not in ("preprocessing", "model"))


@pytest.mark.slow
def test_every_number_equals_that_of_excluding_those_runs_and_that_of_separate_jobs(
    analysed, tmp_path
):
    def numbers(study):
        found = study.contents("**/*_statmap.nii.gz") | study.contents("group/*.tsv")
        return {name: content for name, content in found.items() if "_runs" not in name.name}

    study = damaged_study(tmp_path / "excluded")
    summary = run_study(study.request(f"participants.exclude={list(CAUSES)}"), study.out)
    assert (summary.failures, numbers(study) == numbers(analysed[0])) == ((), True)
    study = damaged_study(tmp_path / "jobs")
    for label in "1234":
        run_study(study.request(participant_labels=[label]), study.out, "participant")
    summary = run_study(study.request(), study.out, "group")
    assert {one.run for one in summary.left_out} == set(CAUSES)
    assert numbers(study) == numbers(analysed[0])


@pytest.mark.slow
def test_a_mended_run_comes_back_and_a_newly_broken_one_leaves_nothing_behind(analysed, tmp_path):
    study = analysed[0].copy(tmp_path)
    study.add(4, 3)
    study.add(2, 1)
    cut(study.file(2, 2, "bold"), 9000)
    run_study(study.request(), study.out)
    assert read_table(study.out / "group/task-x_fits.tsv")["n_trials"].tolist() == [24, 24, 24, 48]
    sidecar = study.out / f"sub-4/func/sub-4_task-x_{SPACE}_contrast-up_stat-z_statmap.json"
    assert json.loads(sidecar.read_text())["Runs"] == 2
    assert not list(study.out.rglob("sub-2_task-x_run-2*"))


@pytest.mark.slow
def test_a_run_whose_preprocessing_fails_costs_that_run_in_separate_jobs(tmp_path):
    bids = copy_example(tmp_path, 1)
    for source in list(bids.glob("sub-01/func/*")):
        first = source.rename(
            source.with_name(source.name.replace("different_", "different_run-1_"))
        )
        (second := first.with_name(first.name.replace("run-1", "run-2"))).write_bytes(
            first.read_bytes()
        )
        if second.suffix == ".gz":
            image = nib.load(second)
            nib.Nifti1Image(np.ones(image.shape, np.int16), image.affine).to_filename(second)
    request = Request(bids, changes=["behaviour={}", "regions={}", "connectivity={}"])
    run_study(request, tmp_path / "out", "participant")
    summary = run_study(request, tmp_path / "out", "group")
    ((lost,), (failure,)) = summary.left_out, summary.failures
    assert (lost.run[-5:], lost.cause, "blank" in lost.reason) == ("run-2", "preprocessing", True)
    assert "run-2, preprocessing" in failure
    assert "1 participant, 1 run" in summary.report.read_text()


def findings_of(study, *changes):
    return check_study(*study.request(*changes).resolve())


@pytest.mark.parametrize(
    ("changes", "lost"),
    [
        ((), ["run-2", "run-3"]),
        (("participants.max_displacement=0", "participants.max_censored=0"), []),
        (("participants.max_displacement=0.51", "glm.censor_displacement=2"), []),
        (("participants.max_censored=0.19",), ["run-1", "run-2", "run-3"]),
    ],
)
def test_the_motion_rules_are_on_by_default_and_count_what_the_glm_censors(tmp_path, changes, lost):
    study, volumes = SmallStudy(tmp_path, 1, 3), np.arange(100)
    for run, moved in enumerate([volumes >= 81, 0.505, volumes >= 80], 1):
        columns = {
            "framewise_displacement": moved * 1.0,
            "non_steady_state_outlier00": 1 * (volumes == 0),
        }
        study.change(1, run, "confounds", lambda table, columns=columns: table.assign(**columns))
    findings = findings_of(study, *changes)
    assert ([one.run[-5:] for one in findings.left_out()], findings.problems) == (lost, [])


@pytest.mark.parametrize("same_events", [True, False])
@pytest.mark.parametrize("kind", ["bold", "raw"])
def test_a_scan_under_two_names_counts_once_or_not_at_all(tmp_path, same_events, kind):
    study = SmallStudy(tmp_path, 3, 2)
    for sub, run in ((1, 2), (3, 1)):
        study.save(
            study.file(sub, run, kind), study.data(2, 2) if kind == "raw" else study.data(1, 2)
        )
    if same_events:
        study.file(3, 1, "events").write_bytes(study.file(1, 2, "events").read_bytes())
    copies = findings_of(study).copies
    assert [one.participant_id for one in copies] == ["sub-1", "sub-3"][same_events:]
    assert "sub-1_task-x_run-2, sub-3_task-x_run-1 are duplicates" in copies[0].reason


def test_a_damaged_t1w_costs_that_image_if_there_is_another(tmp_path):
    bids = copy_example(tmp_path, 1)
    (good,) = bids.glob("sub-01/anat/*")
    good.with_name("sub-01_run-2_T1w.nii.gz").write_bytes(good.read_bytes()[:5000])
    findings = check_study(*Request(bids).resolve())
    assert (findings.problems, findings.usable()[0].t1w) == ([], (good,))
    assert any(
        "run-2_T1w.nii.gz: The file is truncated" in line for line in findings.warning_lines()
    )


@pytest.mark.parametrize(("start", "is_used"), [(0, False), (8, True), (9, True), (4, False)])
def test_a_run_cut_after_preprocessing_is_used_only_if_its_sidecar_says_so(
    tmp_path, start, is_used
):
    study = SmallStudy(tmp_path, 1, 1)
    study.save(study.file(1, 1, "raw"), data := study.data(1, 1))
    study.save(study.file(1, 1, "bold"), data[..., 4:])
    study.change(1, 1, "confounds", lambda table: table[4:])
    study.file(1, 1, "sidecar").write_text(json.dumps({"StartTime": start}))
    lines = findings_of(study).problem_lines()
    assert ["96 volumes, and the raw run 100" in line for line in lines] == [True] * (not is_used)


@pytest.mark.parametrize(
    ("first", "last", "is_used"), [(65, 99, True), (64, 98, False), (40, 99, False)]
)
def test_a_run_that_ends_in_blank_volumes_is_judged_as_a_shorter_one(first, last, is_used):
    damaged = pd.DataFrame({"damaged_volume": np.isin(range(100), range(first, last + 1)) * 1})
    run, analysis = Run("sub-1_task-x", "sub-1", None, "x", None, None), Analysis()
    assert (judge_motion(run, damaged, analysis.participants, analysis.glm) is None) == is_used
