"""What is said of a design agrees with what is computed."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import boldtrace
from boldtrace.pipeline.bids.trials import trials_from_table
from boldtrace.pipeline.glm.design.cells import sort_into_cells
from boldtrace.pipeline.glm.model import Scan, TaskModel
from boldtrace.pipeline.glm.settings import FactorSettings, Trend
from boldtrace.workflows.analyses.first_level.named_tests import centring


def test_a_trend_within_one_condition_is_not_said_to_adjust_contrasts():
    assert "unadjusted" in centring(Trend(condition="old", column="value"))
    assert "only those among a and b" in centring(Trend(condition=("a", "b"), column="value"))


@pytest.mark.parametrize(("levels", "counts"), [(("neg", "pos"), [2, 2]), (("Pos", "pos"), [1, 1])])
def test_levels_ignore_case_unless_it_parts_them(levels, counts):
    events = {"onset": [0, 9, 18, 27], "duration": 1, "trial_type": "a"}
    trials = trials_from_table(pd.DataFrame(events | {"v": ["pos", "Pos", "neg", "NEG"]}))
    model = TaskModel(factors={"v": FactorSettings(column="v", levels=levels)})
    cells = sort_into_cells(trials, Scan(40, 2), model)
    assert [own.sum() for own in cells.levels["v"].values()] == counts


def test_people_who_return_for_more_sessions_do_not_count_more():
    random, maps, means = np.random.default_rng(0), {}, []
    for number in range(16):
        scans = random.normal(number % 2 * number / 4, 0.3, (1 + 2 * (number % 2), 4, 4, 4))
        means.append(scans[:, 2, 2, 2].mean())
        for session, scan in enumerate(scans, 1):
            maps[f"sub-{number:02d}_ses-{session}"] = nib.Nifti1Image(scan, np.eye(4))
    people = [f"sub-{number:02d}" for number in range(16)]
    table = pd.DataFrame({"participant_id": people, "arm": ["a"] * 8 + ["b"] * 8})
    every = {"where": "session != '4'"}
    tests = {"arm": {"formula": "arm", "term": "arm"} | every, "mean": every}
    found = boldtrace.group(maps, participants=table, tests=tests, permutations=20).tests
    effects = [found[name].effect.get_fdata()[2, 2, 2] for name in tests]
    expected = [np.mean(means[8:]) - np.mean(means[:8]), np.mean(means)]
    assert effects == pytest.approx(expected, abs=1e-4)
