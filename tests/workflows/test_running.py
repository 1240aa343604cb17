"""Whole runs of the simulated example study."""

import json
import os
import re
import shutil
import subprocess

import nibabel as nib
import numpy as np
import pytest

from boldtrace.pipeline.errors import InputError
from boldtrace.pipeline.tables import read_table
from boldtrace.workflows.request import Request
from boldtrace.workflows.running import run_study
from tests.workflows.studies_on_disk import COMMAND, EXAMPLE, assert_same_numbers, copy_example

TASK, SPACE = "task-samedifferent", "space-MNI152NLin6Asym"
WATCH_SOCKETS = """
import os, sys
def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        open(os.environ["SOCKET_LOG"], "a").write(f"{event} {arguments}\\n")
open(os.environ["SOCKET_LOG"], "a").write("watching\\n")
sys.addaudithook(watch)
"""


def contents(folder):
    return {
        file: (file.stat().st_mtime_ns, file.read_bytes())
        for file in folder.rglob("*")
        if file.is_file()
    }


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    (folder / "sitecustomize.py").write_text(WATCH_SOCKETS)
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    watched = os.environ | {"PYTHONPATH": path, "SOCKET_LOG": str(folder / "sockets")}
    before = contents(EXAMPLE)
    command = [*COMMAND, "run", EXAMPLE, folder / "out", "--nprocs", "2"]
    done = subprocess.run(command, env=watched, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return folder, done, before


@pytest.fixture
def results(first_run):
    return first_run[0] / "out"


@pytest.fixture
def moved(results, tmp_path):
    """A copy of the study and its results, to change."""
    return copy_example(tmp_path), shutil.copytree(results, tmp_path / "out")


def redone(summary):
    return {name.replace(f"/{TASK}", "") for name in summary.computed}


def test_a_run_opens_no_connection_changes_no_input_and_prints_no_warning(first_run):
    folder, done, before = first_run
    lines = (folder / "sockets").read_text().splitlines()
    assert set(lines) == {"watching"}
    assert len(lines) >= 3  # the command and its workers
    assert contents(EXAMPLE) == before
    assert "Warning" not in done.stderr
    assert done.stdout.splitlines()[-1] == f"Report: {folder / 'out' / 'report.html'}"


def test_the_documented_files_exist(results):
    own = f"sub-01/func/sub-01_{TASK}"
    names = [
        "code/analysis.toml",
        "sub-01.html",
        f"sub-01/anat/sub-01_{SPACE}_desc-preproc_T1w.nii.gz",
        *(f"{own}_{SPACE}_desc-{kind}.nii.gz" for kind in ("preproc_bold", "brain_mask")),
        *(f"{own}_desc-{kind}_timeseries.tsv" for kind in ("confounds", "regions")),
        f"{own}_design.tsv",
        f"{own}_desc-dualSystem_events.tsv",
        f"{own}_{SPACE}_contrast-lms_desc-unadjusted_stat-variance_statmap.nii.gz",
        f"group/{TASK}_{SPACE}_contrast-serialSteps_stat-p_statmap.nii.gz",
        f"group/{TASK}_contrast-differentVsSame_clusters.tsv",
        *(f"group/{TASK}_{table}.tsv" for table in ("regions", "edges", "fits", "parameters")),
    ]
    assert [name for name in names if not (results / name).exists()] == []
    assert json.loads((results / "dataset_description.json").read_text())["FormatVersion"] == 1


def test_design_sidecar_and_methods_agree_on_the_slice_time_reference(results):
    own = results / f"sub-01/func/sub-01_{TASK}"
    (sidecar,) = EXAMPLE.rglob("*_bold.json")
    times = json.loads(sidecar.read_text())["SliceTiming"]
    for name in (f"{SPACE}_desc-preproc_bold", "design"):
        stated = json.loads(own.with_name(f"{own.name}_{name}.json").read_text())["StartTime"]
        assert stated == pytest.approx((min(times) + max(times)) / 2, abs=1e-3)
    assert "Slice timing was corrected," in (results / f"group/{TASK}_methods.txt").read_text()


def test_every_work_cited_in_the_methods_has_its_bibtex(results):
    text = (results / f"group/{TASK}_methods.txt").read_text().split("\n\nChickering")[0]
    bibtex = (results / f"group/{TASK}_methods.bib").read_text()
    cited = set(re.findall(r"([A-ZÄ]\w+)(?: et al\.| and \w+)? \(?((?:19|20)\d\d)\)", text))
    assert len(cited) == bibtex.count("@") > 10


def test_the_report_and_a_subjects_page_open_offline(results, open_page):
    page = open_page(results / "report.html")
    assert page.locator("h2").first.inner_text() == "Answers"
    page.get_by_text(" in three planes").first.click()
    page.locator("canvas").first.wait_for()
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert "sub-01" in open_page(results / "sub-01.html").title()


def test_pybids_indexes_the_output_and_nilearn_loads_it(moved):
    from bids import BIDSLayout
    from nilearn.glm.first_level import first_level_from_bids

    bids, out = moved
    layout = BIDSLayout(bids, derivatives=out)
    assert len(layout.get(desc="preproc", suffix="bold", extension=".nii.gz")) == 4
    models, images, events, confounds = first_level_from_bids(
        bids,
        "samedifferent",
        "MNI152NLin6Asym",
        img_filters=[("desc", "preproc")],
        derivatives_folder=str(out),
        slice_time_ref=None,
    )
    assert (len(models), models[0].t_r, len(events[0][0])) == (4, 2, 36)
    assert 0.4 < models[0].slice_time_ref < 0.5
    assert nib.load(images[0][0]).shape[3] == len(confounds[0][0])


def test_a_moved_study_needs_no_work_and_the_settings_as_run_repeat_it(moved):
    bids, out = moved
    assert run_study(bids, out).computed == ()
    assert run_study(Request(bids, out / "code/analysis.toml"), out, "group").computed == ()


def test_a_changed_setting_redoes_only_what_depends_on_it(moved):
    bids, out = moved
    summary = run_study(Request(bids, changes=["connectivity.resamples=10"]), out)
    assert redone(summary) == {"group/graph", "group/link", "group/report"}


@pytest.mark.slow
def test_a_removed_trend_takes_its_files_with_it(moved):
    bids, out = moved
    summary = run_study(Request(bids, changes=["trends={}"]), out)
    assert not summary.failures
    assert not [name for name in redone(summary) if "anatomy" in name or "quality" in name]
    assert not list(out.rglob("*contrast-lms*"))


@pytest.mark.slow
def test_one_bad_subject_is_left_out_of_every_result_and_named(moved, boldtrace):
    bids, out = moved
    image = bids / f"sub-02/func/sub-02_{TASK}_bold.nii.gz"
    image.write_bytes(image.read_bytes()[:200_000])
    status, _, errors = boldtrace("run", bids, out)
    assert status == 1
    assert image.name in errors
    assert "Traceback" not in errors
    table = read_table(out / f"group/{TASK}_participants.tsv")
    assert table["included"].tolist() == [True, False, True, True]
    sidecars = ("regions", "graph", "fit", "link", f"{SPACE}_contrast-lms_stat-z_statmap")
    for file in [out / "report.html", *(out / f"group/{TASK}_{name}.json" for name in sidecars)]:
        assert "sub-02 is missing" in file.read_text()
    for name in ("fits", "region_effects", "edge_coefficients", "contrast-lms_design"):
        assert "sub-02" not in set(read_table(out / f"group/{TASK}_{name}.tsv")["participant_id"])


@pytest.mark.slow
def test_jobs_side_by_side_and_then_group_give_the_same_numbers_whatever_the_cores(
    results, tmp_path
):
    command, work = [*COMMAND, "run", EXAMPLE, tmp_path / "out"], tmp_path / "work"
    jobs = [
        subprocess.Popen(
            [*command, "participant", "-w", work, "--nprocs", cores, "--participant-label", *labels]
        )
        for cores, labels in (("1", ["01", "sub-02", "03"]), ("3", ["04"]))
    ]
    assert [job.wait() for job in jobs] == [0, 0]
    shutil.rmtree(work)
    subprocess.run([*command, "group", "--nprocs", "8"], check=True)
    assert_same_numbers(tmp_path / "out", results)


@pytest.mark.slow
def test_starting_from_preprocessed_files_gives_the_same_maps(moved, tmp_path, boldtrace):
    bids, derivatives = moved
    for image in bids.rglob("*.nii.gz"):
        image.unlink()
    assert boldtrace("run", bids, tmp_path / "second", "--derivatives", derivatives)[0] == 0
    name = f"group/{TASK}_{SPACE}_contrast-serialSteps_stat-z_statmap.nii.gz"
    first, second = (nib.load(out / name).get_fdata() for out in (derivatives, tmp_path / "second"))
    np.testing.assert_array_equal(first, second)


@pytest.mark.slow
def test_names_stay_text_in_the_report(moved, open_page):
    bids, out = moved
    name = "<img src=x onerror=alert(1)>$a$"
    regions = (
        f'regions={{ "{name}" = {{ atlas = "caudate" }}, "=b" = {{ atlas = "angular gyrus" }} }}'
    )
    changes = [regions, "connectivity={}", f'contrasts={{ "{name}" = "different - same" }}']
    assert not run_study(Request(bids, changes=changes), out).failures
    page = open_page(out / "report.html")
    assert page.locator("img[src=x]").count() == 0
    assert page.locator("h3").first.inner_text() == name


def test_results_never_go_among_the_inputs_or_over_another_programs(tmp_path):
    with pytest.raises(InputError, match="within the input"):
        run_study(EXAMPLE, EXAMPLE / "results")
    (tmp_path / "dataset_description.json").write_text('{"Name": "fMRIPrep"}')
    with pytest.raises(InputError, match="did not write"):
        run_study(EXAMPLE, tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["dataset_description.json"]


def test_a_failed_anatomy_leaves_a_page_that_says_why(tmp_path):
    bids = copy_example(tmp_path, participants=1)
    (t1w,) = bids.glob("sub-01/anat/*_T1w.nii.gz")
    image = nib.load(t1w)
    nib.save(nib.Nifti1Image(np.zeros(image.shape, np.int16), image.affine), t1w)
    (failure,) = run_study(bids, tmp_path / "out", until="preprocess").failures
    assert "The image is blank" in failure
    assert (tmp_path / "out/sub-01.html").read_text().count("The image is blank") == 1


def test_with_nobody_left_the_report_says_why(tmp_path):
    summary = run_study(EXAMPLE, tmp_path, "group")
    assert len(summary.failures) == 5  # one for each participant, and one for the group
    assert summary.report.read_text().count("it has not been run") == 4
