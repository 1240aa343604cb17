"""Runs without events, parcellations and matrices, from the command line to the report."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from boldtrace.pipeline.confound_names import MOTION_COLUMNS
from boldtrace.pipeline.outputs import write_json, write_text
from boldtrace.pipeline.tables import read_table, write_table
from tests.workflows.report.test_pages import answers
from tests.workflows.studies_on_disk import SPACE, SmallStudy

NAMES = ["first", "middle", "last", "apart"]
SETTINGS = """task = "rest"
[glm]
smoothing = 0
[group]
permutations = 64
[group.tests.change]
formula = "arm * session"
term = "arm:session"
[regions]
parcels = { mask = "atlas_dseg.nii.gz", each = true }
[seed_maps.seeded]
seed = "first"
"""
LABELS = np.broadcast_to(np.array([1, 1, 0, 2, 2, 0, 3, 0, 7, 7])[:, None, None], (10, 10, 10))


def add_rest(study, people, sessions=("pre", "post"), task="rest"):
    """The chain first -> middle -> last. `apart` follows `first` in arm y's second session."""
    write_json(study.raw / f"task-{task}_bold.json", {"RepetitionTime": 2})
    write_json(study.raw / "dataset_description.json", {"Name": "Small"})
    study.save(study.raw / "code/atlas_dseg.nii.gz", LABELS)
    names = pd.DataFrame({"index": [1, 2, 3, 7], "name": NAMES})
    write_table(study.raw / "code/atlas_dseg.tsv", names)
    rows = "".join(f"sub-{one}\t{'xy'[one % 2]}\n" for one in range(1, people + 1))
    write_text(study.raw / "participants.tsv", f"participant_id\tarm\n{rows}")
    random = np.random.default_rng(0)
    for person, session in ((p, s) for p in range(1, people + 1) for s in sessions):
        parts = [f"sub-{person}", *([f"ses-{session}"] if session else [])]
        stem = "/".join([*parts, "func", "_".join([*parts, f"task-{task}"])])
        first, middle, last, apart = random.gamma(1, 10, (4, 200))
        middle += 0.75 * first
        last += 0.6 * middle
        apart += first * (person % 2 and session == "post")
        data = random.normal(1000, 3, (10, 10, 10, 200))
        for label, series in zip(names["index"], (first, middle, last, apart), strict=True):
            data[label == LABELS] += series
        study.save(study.raw / f"{stem}_bold.nii.gz", data[:2, :2, :2])
        study.save(study.derived / f"{stem}_{SPACE}_desc-preproc_bold.nii.gz", data)
        study.save(study.derived / f"{stem}_{SPACE}_desc-brain_mask.nii.gz", LABELS >= 0)
        write_json(study.derived / f"{stem}_{SPACE}_desc-preproc_bold.json", {"StartTime": 0})
        motion = pd.DataFrame(random.normal(0, 0.01, (200, 6)), columns=MOTION_COLUMNS)
        confounds = motion.assign(framewise_displacement=0.1)
        write_table(study.derived / f"{stem}_desc-confounds_timeseries.tsv", confounds)
    return study


@pytest.mark.slow
def test_a_study_of_rest_gives_series_a_graph_matrices_and_seed_maps(
    tmp_path, boldtrace, open_page
):
    study = add_rest(SmallStudy(tmp_path), 8)
    write_text(study.raw / "code/analysis.toml", SETTINGS)
    status, output, errors = boldtrace(*study.words("run"))
    assert status == 0, output + errors
    group = study.out / "group"
    series = study.out / "sub-1/ses-pre/func/sub-1_ses-pre_task-rest_desc-regions_timeseries.tsv"
    assert list(read_table(series)) == NAMES
    edges = read_table(group / "task-rest_edges.tsv")
    arrows = set(map(tuple, edges.loc[edges["directed"], ["source", "target"]].to_numpy()))
    assert arrows >= {("first", "middle"), ("middle", "last")}

    # The chain's weights give correlations of 0.6, 0.6 and 0.36.
    plain = read_table(group / "task-rest_desc-correlation_relmat.tsv").set_index("region")
    partial = read_table(group / "task-rest_desc-partial_relmat.tsv").set_index("region")
    assert plain.loc["first", NAMES[:3]].tolist() == pytest.approx([1, 0.6, 0.36], abs=0.05)
    assert partial.loc["first", "last"] == pytest.approx(0, abs=0.05)
    own = study.out / "sub-1/ses-post/func/sub-1_ses-post_task-rest_desc-correlation_relmat.tsv"
    assert read_table(own)["apart"][0] == pytest.approx(0.5**0.5, abs=0.1)
    tests = read_table(group / "task-rest_matrix_tests.tsv").query("model == 'change'")
    found = tests.query("kind == 'partial' and p_holm <= 0.05")
    assert found[["region", "other"]].to_numpy().tolist() == [["first", "apart"]]
    assert found["effect"].item() == pytest.approx(-np.arctanh(0.625), abs=0.15)  # pre minus post

    (file,) = group.glob("*contrast-seeded_stat-effect_statmap.nii.gz")
    assert nib.load(file).get_fdata()[LABELS == 2].mean() == pytest.approx(0.66, abs=0.06)
    page = open_page(study.out / "report.html")
    said, methods = answers(page), page.locator("#section-methods").inner_text()
    assert "Events were convolved" not in methods and "partial correlation" in methods
    assert "first → middle" in said["Graph"] and "Behavioural model" not in said
    means = read_table(group / "task-rest_matrix_tests.tsv").query("model == 'default'")
    count = len(means.query("kind == 'correlation' and p_holm <= 0.05"))
    assert f"differs from zero in {count}," in said["Matrices"]


@pytest.mark.slow
def test_rest_beside_a_task_has_settings_of_its_own(tmp_path, boldtrace):
    study = add_rest(SmallStudy(tmp_path, 3, 1), 3, [None])
    status, output, _ = boldtrace(*study.words("check", "--task", "rest"))
    assert status == 2 and "contrasts would need" in output and "--analysis rest.toml" in output
    drafted = study.raw / "code/rest.toml"
    assert boldtrace(*study.words("init", "--task", "rest", "-o", drafted))[0] == 0
    status, output, _ = boldtrace(*study.words("check", "--analysis", drafted))
    assert status == 0 and "Events: none" in output and "No problem found" in output
    write_text(drafted, 'task = "rest"\n[regions]\nall = {mask = "atlas_dseg.nii.gz", each = true}')
    assert boldtrace(*study.words("run"))[0] == 0
    assert boldtrace(*study.words("run", "--analysis", drafted))[0] == 0
    assert list(study.out.glob("group/task-x_*contrast-up_stat-z_statmap.nii.gz"))
    assert len(read_table(study.out / "group/task-rest_matrix_tests.tsv")) == 12


def test_lost_events_of_a_task_are_not_taken_for_rest(tmp_path, boldtrace):
    study = add_rest(SmallStudy(tmp_path), 2, [None], "movie")
    write_text(study.raw / "sub-1/func/sub-1_task-movie_events.tsv", "onset\tduration\n")
    status, output, _ = boldtrace(*study.words("check"))
    assert status == 0 and "analysed as rest" in output
    write_text(study.raw / "code/analysis.toml", '[contrasts]\nup = "a - b"')
    assert "No events file" in boldtrace(*study.words("check"))[1]
    (study.raw / "code/analysis.toml").write_text("")
    write_text(study.raw / "sub-1/func/sub-1_task-movie_events.tsv", "onset\tduration\n9\t1\n")
    assert "No events file" in boldtrace(*study.words("check", "--participant-label", "2"))[1]
