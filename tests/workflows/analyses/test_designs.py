"""Designs that are written in analysis.toml alone, through `check` and `run`."""

import re
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from boldtrace.pipeline.bids.discovery import find_events
from boldtrace.pipeline.bids.settings import EventSettings
from boldtrace.pipeline.bids.trials import read_trials, trials_from_table
from boldtrace.pipeline.errors import InputError
from boldtrace.pipeline.glm.design.joint import JointDesign
from boldtrace.pipeline.glm.design.matrix import build_design
from boldtrace.pipeline.glm.model import Scan, TaskModel
from boldtrace.pipeline.glm.settings import FactorSettings
from boldtrace.pipeline.outputs import write_text
from boldtrace.pipeline.tables import read_table
from boldtrace.workflows.analyses.first_level.task_models import condition_model
from boldtrace.workflows.running import run_study
from boldtrace.workflows.settings_file import load_analysis
from tests.workflows.studies_on_disk import SETTINGS, SmallStudy, assert_same_numbers

EXAMPLES = Path(__file__).parents[3] / "docs/examples"
WORDS = pd.DataFrame({"onset": [9, 1, 5], "duration": 1, "word": ["Cat", "dog", "eel"]})


def joined(tmp_path, text, **more):
    write_text(file := tmp_path / "norms.tsv", text)
    join = {"table": str(file), "on": ["word"], "columns": {"size": "length * 2"}} | more
    return trials_from_table(WORDS, EventSettings(join=[join]))


def test_a_join_matches_rows_by_value_and_counts_those_without_a_match(tmp_path):
    trials = joined(tmp_path, "word\tlength\ndog\t2\ncat\t1\ncat\t1\n")
    np.testing.assert_array_equal(trials.table["size"], [2, 4, np.nan])
    assert [note.code for note in trials.notes] == ["rows_not_joined"]


@pytest.mark.parametrize(
    ("text", "more", "message"),
    [
        ("word\tlength\ncat\t1\ncat\t2\n", {}, "Line 3 and an earlier one differ for 'cat'"),
        ("item\tlength\ncat\t1\n", {}, "names no column: 'word'"),
        ("word\tlength\ncat\t1\n", {"columns": {"word": "length"}}, "would replace"),
        ("", {"table": "absent.tsv"}, "absent.tsv"),
    ],
)
def test_a_join_that_is_ambiguous_or_impossible_is_refused(tmp_path, text, more, message):
    with pytest.raises(InputError, match=message):
        joined(tmp_path, text, **more)


def test_the_previous_trial_is_the_persons_own_by_onset_whether_kept_or_not():
    table = pd.concat([WORDS.assign(participant_id=name) for name in "xy"])
    settings = EventSettings(previous={"before": "word"}, keep="word != 'eel'")
    found = trials_from_table(table, settings).table["before"]
    assert list(found.fillna("")) == ["eel", "", "eel", ""]


def test_a_join_names_the_participant_who_lacks_the_other_task(tmp_path):
    study = SmallStudy(tmp_path, 1, 1)
    (run,) = find_events(study.raw, "x").runs
    join = {"table": "task-later", "on": ["trial_type"], "columns": {"then": "response"}}
    with pytest.raises(InputError, match="no events of task-later for sub-1"):
        read_trials(run, EventSettings(join=[join]), {})


def test_trials_outside_a_factors_levels_are_counted():
    table = pd.DataFrame({"onset": np.arange(12) * 9, "duration": 1, "load": [1, 2, 3] * 4})
    model = TaskModel(factors={"load": FactorSettings(column="load", levels=(1, 2))})
    (note,) = build_design(trials_from_table(table), Scan(60, 2), model).notes
    assert (note.code, note.values["count"]) == ("trials_outside_factor", 4)


def test_outliers_are_judged_within_each_person_and_misses_stay():
    seconds = np.array([0.4, 0.5, 0.6, 0.5, 1.5, np.nan])
    table = pd.DataFrame(
        {"participant_id": np.repeat(["x", "y"], 6), "response": ([*"ababa", None] * 2)}
    )
    table["response_time"] = np.r_[seconds, 3 * seconds]
    settings = EventSettings(z_scores={"z": "log(response_time)"}, keep="abs(z) < 1.5")
    found = trials_from_table(table, settings).table["z"]
    expected = np.delete(stats.zscore(np.log(seconds), ddof=1, nan_policy="omit"), 4)
    np.testing.assert_allclose(found, np.tile(expected, 2))


def test_subsequent_memory_in_ds003789_uses_every_trial(shared_data):
    root = shared_data("openneuro-ds003789-events")
    analysis = load_analysis(EXAMPLES / "ds003789-encoding.toml")
    for person in find_events(root, "encoding", []).participants[::8]:
        study, test = (
            pd.concat(map(read_table, root.glob(f"{person.participant_id}/func/*{task}*.tsv")))
            for task in ("encoding", "retrieval")
        )
        sure = test.loc[test["response"] == "sure old", "stim_id"]
        answered = test.loc[test["response"].notna(), "stim_id"]
        words = study.loc[study["stim_type"] == "encoding", "stim_id"]
        runs = [read_trials(run, analysis.events, analysis.conditions) for run in person.runs]
        joint = JointDesign(
            [build_design(r, Scan(160, 2), condition_model(analysis)) for r in runs]
        )
        (weights,), counts = joint.tests["memory"], joint.terms.trial_counts
        assert counts[weights > 0].sum() == words.isin(sure).sum()
        assert counts[weights != 0].sum() == words.isin(answered).sum()


@pytest.mark.slow
def test_new_contrasts_read_no_run_and_equal_those_of_a_fresh_analysis(tmp_path):
    settings = f"""{SETTINGS}
    [behaviour]
    model = "ddm"
    upper = "b"
    regressors = ["surprise", "evidence_area"]
    [regions]
    top = {{ sphere = [-3, -3, 12], radius = 9, within = "up" }}
    """
    study, reads_runs = SmallStudy(tmp_path, 4, 1, settings), re.compile(r"/(glm|sub-\d)$").search
    assert len(list(filter(reads_runs, run_study(study.request(), study.out).computed))) == 8
    more = ["contrasts.both=['a', 'b']", "contrasts.rivals='surprise - evidence_area'"]
    request = study.request(*more, "group.alpha=0.01")
    summary = run_study(request, study.out)
    assert (list(summary.failures), list(filter(reads_runs, summary.computed))) == ([], [])
    assert list(study.out.glob("group/*contrast-rivals_stat-z_statmap.nii.gz"))
    run_study(request, tmp_path / "fresh")
    assert_same_numbers(study.out, tmp_path / "fresh")


def test_a_job_for_one_participant_has_the_studys_unit_and_levels(tmp_path):
    study = SmallStudy(tmp_path, 3, 1, 'task = "x"\n[factors]\nkind = "trial_type"\n')
    study.change(1, 1, "events", lambda table: table.assign(duration=3, trial_type="c"))
    _, analysis = study.request(participant_labels=["1"]).resolve()
    assert analysis == study.request().resolve()[1]
    assert (analysis.glm.reference_duration, analysis.factors["kind"].levels) == (1, (*"abc",))


@pytest.mark.slow
def test_factors_from_a_joined_file_find_the_planted_effect(tmp_path):
    settings = """task = "x"
    [[events.join]]
    table = "kinds.tsv"
    on = ["trial_type"]
    columns = { active = "active" }
    [factors]
    active = "active"
    third = "row % 3"
    [group]
    permutations = 50
    """
    study = SmallStudy(tmp_path, 3, 2, settings)
    write_text(study.raw / "code/kinds.tsv", "trial_type\tactive\na\t1\nb\t0\n")
    assert not run_study(study.request(), study.out).failures
    for name, expected in (("active", 2), ("activeThird", 0)):
        (file,) = study.out.glob(f"sub-1/**/*contrast-{name}_stat-effect_statmap.nii.gz")
        assert nib.load(file).get_fdata()[4, 4, 4].mean() == pytest.approx(expected, abs=0.3)
    assert nib.load(file).shape == (10, 10, 10, 2)
    assert "main effect of active (1 minus 0)" in (study.out / "report.html").read_text()
