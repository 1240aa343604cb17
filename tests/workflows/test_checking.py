import json
import re
import tarfile
import tomllib

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from boldtrace.pipeline.tables import read_table, write_table
from boldtrace.workflows.settings_file import load_analysis
from tests.workflows.studies_on_disk import EXAMPLE, copy_example

KNOWN = {
    "ds001": (16, 48, ""),
    "ds005": (16, 48, ""),
    "ds051": (13, 102, ""),
    "ds114": (10, 100, ""),
    "ds210": (15, 225, "multi-echo"),
    "7t_trt": (22, 132, "Events: none"),
    "ds000117": (16, 144, ""),
    "eyetracking_fmri": (1, 2, ""),
    "volume_timing": (1, 6, "VolumeTiming"),
    "synthetic": (5, 30, ""),
    "ds000001-fmriprep": (4, 24, "--derivatives"),
}


@pytest.mark.parametrize("name", KNOWN)
def test_known_counts_of_the_bids_examples(name, shared_data, tmp_path, boldtrace):
    with tarfile.open(shared_data("bids-examples") / f"{name}.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    participants, bold_files, unsupported = KNOWN[name]
    status, output, errors = boldtrace("check", tmp_path / name)
    assert re.search(f": {participants} participants?, {bold_files} BOLD files", output)
    assert unsupported in output
    assert (status, errors) == (2, "")  # their images are empty


def change_events(bids, label, change):
    (file,) = bids.glob(f"sub-{label}/func/*_events.tsv")
    write_table(file, change(read_table(file)))
    return file.name


def test_every_problem_is_listed_at_once_and_run_stops_on_the_same(tmp_path, boldtrace):
    bids = copy_example(tmp_path)
    late = change_events(bids, "01", lambda table: table.assign(onset=table["onset"] + 500))
    gap = change_events(
        bids, "02", lambda table: table.assign(duration=table["response_time"].shift())
    )
    next(bids.glob("sub-03/anat/*T1w.nii.gz")).unlink()
    (bids / "sub-04/func/sub-04_task-samedifferent_bold.json").write_text(
        json.dumps({"RepetitionTime": 2000})
    )
    typos = ["--set", "contrasts.x=diferent - same", "--set", "regions.y={atlas='caudat'}"]
    for command in (["check", bids], ["run", bids, tmp_path / "out"]):
        status, *texts = boldtrace(*command, *typos)
        assert status == 2
        for expected in (
            f"{late}: 36 of 36 onsets lie past the scan's end",
            f"{gap}: Line 2 has no duration",
            "sub-03: It has no T1w",
            "RepetitionTime is 2000, which looks like milliseconds",
            "Did you mean 'different'",
            "Did you mean 'caudate'",
        ):
            assert expected in "".join(texts)
    assert not (tmp_path / "out").exists()


def test_a_few_onsets_past_the_end_are_noted(tmp_path, boldtrace):
    bids = copy_example(tmp_path)
    change_events(bids, "01", lambda table: table.assign(onset=table["onset"] + 60))
    status, output, _ = boldtrace("check", bids)
    assert status == 0
    assert re.search(r"sub-01_task-samedifferent: \d+ onsets lie past the scan's end", output)


def test_init_writes_the_studys_analysis_and_never_overwrites(tmp_path, boldtrace):
    file = tmp_path / "analysis.toml"
    assert boldtrace("init", EXAMPLE, "-o", file)[0] == 0
    drafted, published = load_analysis(file), load_analysis(EXAMPLE / "code/analysis.toml")
    for section in ("contrasts", "trends", "glm"):
        assert getattr(drafted, section) == getattr(published, section)
    assert drafted.behaviour == published.behaviour.model_copy(update={"effective_samples": 400})
    status, _, errors = boldtrace("init", EXAMPLE, "-o", file)
    assert (status, "exists already" in errors) == (2, True)


def test_init_quotes_conditions_with_spaces(shared_data, tmp_path, boldtrace):
    bids = shared_data("openneuro-ds003789-events")
    file = tmp_path / "analysis.toml"
    assert boldtrace("init", bids, "--task", "retrieval", "-o", file)[0] == 0
    contrasts = tomllib.loads(file.read_text())["contrasts"]
    assert contrasts["foilNewVsOthers"].startswith("`foil new` - (`lure new` + ")


def test_a_drafted_contrast_does_not_lose_runs_to_a_rare_condition(tmp_path, boldtrace):
    bids = copy_example(tmp_path, 2)
    names = {"same": "face", "different": "bigHouse"}
    change_events(bids, "02", lambda table: table.replace({"trial_type": names}))
    change_events(bids, "01", lambda table: table.assign(trial_type=[*names.values(), "slip"] * 12))
    boldtrace("init", bids, "-o", file := tmp_path / "analysis.toml")
    assert load_analysis(file).contrasts == {
        "bigHouseVsFace": "bigHouse - face",
        "slipVsBaseline": "slip",
        "usualVsBaseline": "(bigHouse + face) / 2",
    }


def test_init_asks_for_a_deadline_and_check_counts_the_misses_lost_without_one(tmp_path, boldtrace):
    def miss_three(table):
        table.loc[:2, ["response", "response_time"]] = np.nan
        return table

    bids, file = copy_example(tmp_path, 1), tmp_path / "analysis.toml"
    change_events(bids, "01", miss_three)
    assert "events.deadline" in boldtrace("init", bids, "-o", file)[1]
    assert "3 of 36 trials had no response" in file.read_text()
    assert load_analysis(file).events.deadline is None
    file.write_text(file.read_text().replace("# deadline = ?", "deadline = 3"))
    status, output, _ = boldtrace("check", bids, "--analysis", file)
    assert (status, "leaves out" in output) == (0, False)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("glm.confounds=['motion24', 'a_comp_cor_01', 'cfs']", "no column 'cfs'"),
        ("conditions.slip=response == 'sme'", "No trial meets conditions.slip"),
        ("trends.far={column='displacment'}", "trends.far: .*Did you mean 'displacement'"),
        ("events.ignore=['smae']", "events.ignore names 'smae'"),
        ("behaviour.regressors=['test_string']", "holds text"),
    ],
)
def test_a_slip_in_the_settings_stops_the_study_before_any_work(
    change, message, tmp_path, boldtrace
):
    status, _, errors = boldtrace("run", EXAMPLE, tmp_path / "out", "--set", change)
    assert (status, (tmp_path / "out").exists()) == (2, False)
    assert re.search(message, errors)


def test_a_contrast_between_conditions_that_nobody_has_both_of_is_a_problem(tmp_path, boldtrace):
    bids = copy_example(tmp_path, 2)
    for label, name in (("01", "same"), ("02", "different")):
        change_events(bids, label, lambda table, name=name: table.assign(trial_type=name))
    status, output, _ = boldtrace("check", bids, "--set", "behaviour={}")
    assert (status, "'differentVsSame' cannot be estimated for anyone" in output) == (2, True)


def fake_fmriprep(folder, label, size=3, mask_size=3, rows=108):
    (place := folder / f"sub-{label}/func").mkdir(parents=True)
    run = f"sub-{label}_task-samedifferent"
    for name, shape, voxel in (("preproc_bold", (108,), size), ("brain_mask", (), mask_size)):
        image = nib.Nifti1Image(np.ones((4, 4, 4, *shape), "u1"), np.diag([voxel] * 3 + [1]))
        image.to_filename(place / f"{run}_space-MNI152NLin2009cAsym_res-3_desc-{name}.nii.gz")
    names = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]
    motion = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 6)), columns=names)
    write_table(place / f"{run}_desc-confounds_timeseries.tsv", motion)


def test_fmripreps_grids_masks_and_confounds_are_checked(tmp_path, boldtrace):
    faults = {
        "01": {},
        "02": {"size": 2, "mask_size": 2},
        "03": {"mask_size": 2},
        "04": {"rows": 99},
    }
    for label, fault in faults.items():
        fake_fmriprep(tmp_path / "fmriprep", label, **fault)
    (filters := tmp_path / "filters.json").write_text('{"bold": {"res": "3"}}')
    status, output, _ = boldtrace("check", EXAMPLE, "-d", tmp_path, "--bids-filter-file", filters)
    problems = output.partition("Problems:")[2]
    assert (status, problems.count("\n- ")) == (2, 3)
    assert re.search(r"sub-02.*bold.nii.gz: It is on another grid", problems)
    assert re.search(r"sub-03.*mask.nii.gz: It is not on its run's grid", problems)
    assert re.search(r"sub-04.*timeseries.tsv: .* 99 rows for 108 volumes", problems)


@pytest.mark.parametrize(("resolution", "refused"), [(2, False), (1, True)])
def test_an_output_past_the_limit_is_refused_before_it_is_made(
    tmp_path, boldtrace, resolution, refused
):
    bids = copy_example(tmp_path, participants=1)
    image = nib.Nifti1Image(np.ones((4, 4, 4, 5000), np.int16), np.diag([3, 3, 3, 1]))
    image.header.set_zooms((3, 3, 3, 2))
    image.to_filename(next(bids.rglob("*_bold.nii.gz")))
    changes = (
        "--set",
        f"preprocess.resolution={resolution}",
        "--set",
        "preprocess.slice_timing=false",
    )
    status, output, _ = boldtrace("check", bids, *changes)
    assert (status, "past the limit" in output) == (2 * refused, refused)


@pytest.mark.parametrize("mask", ["CSF", "combined"])
def test_components_of_another_mask_than_the_combined_one_are_noted(tmp_path, boldtrace, mask):
    bids, func = copy_example(tmp_path, 1), tmp_path / "fmriprep/sub-01/func"
    func.mkdir(parents=True)
    run, noise = f"{func}/sub-01_task-samedifferent", np.random.default_rng(0).random(108)
    for name, shape in (("preproc_bold", (20, 20, 20, 108)), ("brain_mask", (20, 20, 20))):
        image = nib.Nifti1Image(np.ones(shape, np.uint8), np.diag([8, 8, 8, 1]))
        image.to_filename(f"{run}_space-MNI152NLin6Asym_desc-{name}.nii.gz")
    table = func / "sub-01_task-samedifferent_desc-confounds_timeseries.tsv"
    write_table(table, pd.DataFrame({"a_comp_cor_00": noise}))
    table.with_suffix(".json").write_text(json.dumps({"a_comp_cor_00": {"Mask": mask}}))
    _, output, _ = boldtrace("check", bids, "-d", tmp_path, "--set", "glm.confounds=['a_comp*']")
    assert "Design, as medians over participants, from 1 of 1 runs" in output
    assert ("some of the CSF mask" in output) == (mask == "CSF")
