"""Formulas that take the group from participants.tsv, and the session from the file names."""

import json

import numpy as np
import pytest

import boldtrace


@pytest.fixture
def study(ratings, tmp_path):
    """Patients, whose code is 2, remember less. Everyone gains 0.5 in the second session."""
    patient, later = np.repeat(np.arange(8) >= 4, 400), np.arange(3200) % 400 >= 200
    trials = ratings(subjects=8, size=400, mu=1.6 - patient + 0.5 * later, sigma=1)
    trials = trials.assign(onset=np.arange(3200) % 200 * 3.0, duration=1, trial_type="test")
    for (person, session), own in trials.groupby(["participant_id", 1 + later]):
        (folder := tmp_path / person / f"ses-{session}" / "func").mkdir(parents=True)
        file = folder / f"{person}_ses-{session}_task-x_events.tsv"
        own.drop(columns="participant_id").to_csv(file, sep="\t", index=False)
    rows = "".join(f"sub-{n + 1}\t{1 + (n >= 4)}\tnonsense\n" for n in range(8))
    (tmp_path / "participants.tsv").write_text(f"participant_id\tgroup\tresponse\n{rows}")
    levels = {"group": {"Levels": {"1": "control", "2": "patient"}}}
    (tmp_path / "participants.json").write_text(json.dumps(levels))
    (tmp_path / "dataset_description.json").write_text('{"Name": "x", "BIDSVersion": "1.9.0"}')
    return tmp_path


def test_group_and_session_are_terms_and_a_saved_fit_finds_them_again(study):
    settings = {"pool": True, "effective_samples": 100, "reference": {"group": 2}}
    fitted = boldtrace.fit(study, "evsd", "mu ~ group + session", **settings)
    rows = fitted.group.set_index("term")
    assert rows.ci_low["group[T.1]"] < 1 < rows.ci_high["group[T.1]"]
    assert 0 < rows.ci_low["session[T.2]"] < 0.5 < rows.ci_high["session[T.2]"]
    assert "fit_adequate" in [note.code for note in fitted.notes]
    assert boldtrace.regressors(study, fit=fitted) is not None
