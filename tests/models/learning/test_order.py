"""However a study is stored, a learning model meets the trials as the simulated learner did."""

import numpy as np
import pandas as pd
import pytest

import boldtrace as bt
from benchmarks.simulated.learners import learner
from boldtrace.pipeline.errors import InputError
from boldtrace.pipeline.tables import write_table

MODEL = "rescorla-wagner"
FIXED = "learning_rate = 0.3", "inverse_temperature ~ 1"


@pytest.fixture(scope="module")
def runs():
    """Four runs of one unbroken course of learning, each on its own jittered clock."""
    random = np.random.default_rng(0)
    table = learner(random, 0.3, 5, blocks=1, trials=160)[["stimulus", "response", "outcome"]]
    return [
        table[40 * n : 40 * n + 40].assign(onset=random.uniform(4, 8, 40).cumsum(), duration=1)
        for n in range(4)
    ]


def height(data, model=MODEL):
    return bt.fit(data, model, *FIXED).fits["log_likelihood"].item()


@pytest.fixture(scope="module")
def truth(runs):
    found = height(pd.concat(runs).drop(columns="onset"))
    assert abs(height(pd.concat(runs[::-1]).drop(columns="onset")) - found) > 0.5
    return pytest.approx(found, abs=1e-6)


def labelled(runs, **labels):
    return pd.concat(
        run.assign(**{name: own[n] for name, own in labels.items()}) for n, run in enumerate(runs)
    )


def shuffled(table):
    return table.sample(frac=1, random_state=0)


def one_clock(table):
    return table.assign(onset=5.0 * np.arange(len(table)))


NUMBERED, TWICE = ["run1", "run2", "run10", "run11"], [1, 2, 1, 2]
TABLES = {
    "sorted as text": lambda r: labelled(r, run=NUMBERED).sort_values("run", kind="stable"),
    "shuffled": lambda r: shuffled(labelled(r, run=NUMBERED)),
    "shuffled, capitals": lambda r: shuffled(labelled(r, Run=NUMBERED)),
    "shuffled, no runs": lambda r: shuffled(one_clock(pd.concat(r))),
    "shuffled days": lambda r: shuffled(labelled(r, run=TWICE, session=["pre"] * 2 + ["post"] * 2)),
    "by cue": lambda r: one_clock(labelled(r, run=NUMBERED)).sort_values("stimulus", kind="stable"),
    "unnamed runs": pd.concat,
    "words": lambda r: labelled(r, run=["practice", "main", "more", "last"]),
    "restart": lambda r: labelled(r, run=TWICE),
    "restart, no onsets": lambda r: labelled(r, run=TWICE).drop(columns="onset"),
    "restart, one clock": lambda r: one_clock(labelled(r, run=TWICE)),
    "times": lambda r: shuffled(
        labelled(r, run=[4, 3, 2, 1], acq_time=[f"2024-01-0{day}" for day in "1234"])
    ),
}


@pytest.mark.parametrize("kind", TABLES)
def test_a_tables_trials_are_put_in_order(runs, truth, kind):
    assert height(TABLES[kind](runs)) == truth


@pytest.mark.parametrize(
    "spoil",
    [
        lambda r: shuffled(labelled(r, run=TWICE)),
        lambda r: shuffled(labelled(r, run=NUMBERED)).drop(columns="onset"),
        lambda r: shuffled(labelled(r, run=list("abcd"))),
        lambda r: shuffled(pd.concat(r)),
        lambda r: labelled(r, run=TWICE).sort_values("run", kind="stable"),
    ],
)
def test_a_table_whose_order_is_lost_is_refused(runs, spoil):
    with pytest.raises(InputError, match="needs the order"):
        height(spoil(runs))


def test_files_go_by_their_numbers_and_never_by_the_alphabet(runs, truth, tmp_path):
    for folder, names in {"numbers": NUMBERED, "words": ["one", "two", "three", "four"]}.items():
        for run, name in zip(runs, names, strict=True):
            write_table(tmp_path / folder / f"sub-01_{name}.tsv", run)
    assert height(tmp_path / "numbers") == truth
    with pytest.raises(InputError, match="which order the files"):
        height(tmp_path / "words")


def write_study(root, runs, names):
    files = []
    for run, name in zip(runs, names, strict=True):
        session = name.partition("_")[0] if name.startswith("ses-") else ""
        files.append(f"func/sub-01_{name}_bold.nii.gz")
        write_table(root / "sub-01" / session / f"func/sub-01_{name}_events.tsv", run)
    return files


def test_bids_runs_go_by_time_then_by_number(runs, truth, tmp_path):
    ways = ["PA", "AP", "PA", "AP"]
    write_study(tmp_path / "a", runs, [f"task-a_dir-{ways[n]}_run-{n + 8}" for n in range(4)])
    assert height(tmp_path / "a") == truth
    root = tmp_path / "b"
    files = write_study(root, runs, [f"task-a_dir-{ways[n]}_run-{n // 2 + 1}" for n in range(4)])
    with pytest.raises(InputError, match=r"scans\.tsv"):
        height(root)
    assert height(root, f"{MODEL}:reset=run") < 0
    times = [f"1925-01-01T10:{minute}0:00" for minute in range(4)]
    scans = pd.DataFrame({"filename": files, "acq_time": times})
    write_table(root / "sub-01/sub-01_scans.tsv", scans)
    assert height(root) == truth


def test_bids_sessions_go_by_time_or_as_pre_and_post(runs, truth, tmp_path):
    for days in (["pre", "post"], ["placebo", "drug"]):
        names = [f"ses-{days[n // 2]}_task-a_run-{TWICE[n]}" for n in range(4)]
        write_study(tmp_path / days[0], runs, names)
    assert height(tmp_path / "pre") == truth
    with pytest.raises(InputError, match="reset=session"):
        height(root := tmp_path / "placebo")
    assert height(root, f"{MODEL}:reset=session") < 0
    days = {"session_id": ["ses-drug", "ses-placebo"], "acq_time": ["2024-02-01", "2024-01-09"]}
    write_table(root / "sub-01/sub-01_sessions.tsv", pd.DataFrame(days))
    assert height(root) == truth


@pytest.mark.parametrize("reset", ["run", "session"])
def test_starting_afresh_needs_its_column(runs, reset):
    table = labelled(runs, day=[1, 1, 2, 2], subject=[1, 2, 1, 2]).drop(columns="onset")
    with pytest.raises(InputError, match=f"--column {reset}=NAME"):
        bt.fit(table, f"{MODEL}:reset={reset}")
    notes = bt.fit(table, f"{MODEL}:reset={reset}", columns={reset: "day"}).notes
    assert "Each participant learns in 2 blocks, and starts afresh in each." in notes
