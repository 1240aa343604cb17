import json

import pandas as pd
import pytest

from boldtrace.models.saved import read_fits


def read(file):
    return pd.read_csv(file, sep="\t")


def test_fit_takes_a_labs_table_and_accounts_for_every_trial(boldtrace, choices, tmp_path):
    trials = choices(subjects=3, size=200, deadline=1.5)
    lab = {"subject": trials.participant_id, "item": trials.stimulus, "response": trials.response}
    pd.DataFrame(lab).assign(ms=trials.response_time * 1000).to_csv(tmp_path / "t.csv", index=False)
    status, printed, _ = boldtrace(
        *("fit", tmp_path / "t.csv", "--model", "ddm", "-o", tmp_path, "--pool"),
        *("--column", "response_time=ms / 1000", "--column", "stimulus=item"),
        *("--set", "events.deadline=1.5", "--set", "events.keep=response_time > 0.42"),
        *("--param", "start_range = 0", "--convention", "hddm"),
        *("--set", "behaviour.effective_samples=100"),
    )
    fast = (trials.response_time <= 0.42).sum()
    assert status == 0
    assert "2% of trials are taken to be lapses" in printed
    assert list(read(tmp_path / "dropped.tsv").n_trials) == [fast]
    assert read(tmp_path / "fits.tsv").n_trials.sum() == 600 - fast
    assert read(tmp_path / "converted.tsv").query(
        "measure == 'a'"
    ).estimate.mean() == pytest.approx(1.5, rel=0.15)
    assert read_fits(tmp_path)[0].pooled
    assert "Data against model" in (tmp_path / "report.html").read_text()


def test_fit_compares_and_recovers_and_leaves_no_stale_table(boldtrace, ratings, tmp_path):
    ratings(subjects=4, sigma=1.8).to_csv(tmp_path / "t.tsv", sep="\t", index=False)
    words = "fit", tmp_path / "t.tsv", "-o", tmp_path, "--model", "uvsd"
    assert boldtrace(*words, "--model", "evsd", "--recover", 2)[0] == 0
    assert list(read(tmp_path / "comparison.tsv").wins_bic) == [4, 0]
    assert read(tmp_path / "recovery.tsv").uvsd[0] == 1
    assert boldtrace(*words)[0] == 0
    assert not {"comparison.tsv", "recovery.tsv"} & {file.name for file in tmp_path.iterdir()}


@pytest.mark.parametrize(
    ("name", "words", "message"),
    [
        ("t.tsv", [], "No model is named"),
        ("t.tsv", ["--model", "ddm"], "t.tsv: There is no column"),
        ("t.tsv", ["--model", "uvsd", "--pool", "--bootstrap", 9], "own fits"),
        ("fits.tsv", ["--model", "uvsd"], "would replace this input"),
        ("t.tsv", ["--model", "uvsd", "--set", "group.test=group"], "does not use"),
        ("t.tsv", ["--model", "uvsd", "--set", "behaviour.lapse=0.1"], "no effect"),
        ("t.tsv", ["--model", "uvsd", "--task", "x"], "BIDS"),
    ],
)
def test_fit_refuses_before_it_writes(boldtrace, ratings, tmp_path, name, words, message):
    ratings().to_csv(tmp_path / name, sep="\t", index=False)
    status, _, errors = boldtrace("fit", tmp_path / name, "-o", tmp_path, *words)
    assert (status, message in errors) == (2, True)
    assert [file.name for file in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(
    ("command", "file"), [(["fit", "--model", "evsd"], "parameters.tsv"), (["roc"], "rocs.tsv")]
)
def test_only_the_commands_own_results_are_replaced(boldtrace, ratings, tmp_path, command, file):
    ratings(subjects=3, size=60).to_csv(tmp_path / "t.csv", index=False)
    words = command[0], tmp_path / "t.csv", *command[1:], "--bootstrap", 2, "-o", tmp_path
    (tmp_path / file).write_text("mine")
    assert (boldtrace(*words)[0], (tmp_path / file).read_text()) == (2, "mine")
    assert boldtrace(*words, "--overwrite")[0] == boldtrace(*words)[0] == 0
    assert "3 participants" in boldtrace(*words, "--participant-label", 1)[2]


def test_a_bids_study_goes_on_without_an_empty_run_and_uses_its_levels(
    boldtrace, choices, tmp_path
):
    trials = choices(size=90).assign(onset=range(0, 450, 5), duration=1, site=[1, 2, 3] * 30)
    (func := tmp_path / "bids" / "sub-1" / "func").mkdir(parents=True)
    trials.to_csv(func / "sub-1_task-x_run-1_events.tsv", sep="\t", index=False)
    (func / "sub-1_task-x_run-2_events.tsv").write_text("")
    levels = {"site": {"Levels": {"1": "north", "2": "east", "3": "west"}}}
    (tmp_path / "bids" / "task-x_events.json").write_text(json.dumps(levels))
    words = tmp_path / "bids", "--model", "ddm", "--param", "boundary ~ site"
    assert "run-2 is left out" in boldtrace("fit", *words, "-o", tmp_path / "fit")[1]
    terms = read(tmp_path / "fit" / "parameters.tsv").query("parameter == 'boundary'").term
    assert list(terms) == ["Intercept", "site[T.2]", "site[T.3]"]
    for kind in "fsl", "bids":
        assert boldtrace("regressors", *words, "--format", kind, "-o", tmp_path / "out")[0] == 0
    assert list(tmp_path.glob("out/fsl/*/*.txt")) and list(tmp_path.glob("out/sub-1/*/*.tsv"))
