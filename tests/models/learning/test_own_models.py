"""A user's own learning model, from its file."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import boldtrace as bt
from benchmarks.simulated.learners import learner
from boldtrace.models import model_files
from boldtrace.models.engine.planning import plan_fits
from boldtrace.models.fitting import fit
from boldtrace.models.predictions import trial_quantities
from boldtrace.models.registry import MODELS
from boldtrace.models.saved import read_fits
from boldtrace.models.settings import BehaviourSettings
from boldtrace.pipeline.errors import InputError
from boldtrace.pipeline.tables import write_table
from tests.models.learning.own_delta import __file__ as delta_file

EXAMPLE = Path(__file__).parents[3] / "docs" / "examples" / "rlwm.py"


@pytest.fixture(autouse=True)
def forget(tmp_path, monkeypatch):
    """Each test starts as on a new machine. Calling this is like starting a new process."""
    monkeypatch.setattr(model_files, "cache_folder", lambda: tmp_path)

    def models():
        for name in ("rlwm", "own-delta"):
            MODELS.pop(name, None)

    yield models
    models()


@pytest.fixture
def study(tmp_path):
    random = np.random.default_rng(0)
    for person in ("01", "02"):
        table = learner(random, 0.3, 5, missing=0.05).assign(onset=8.0 * np.arange(120), duration=1)
        table["outcome_onset"] = table["onset"] + 4
        write_table(tmp_path / f"bids/sub-{person}/func/sub-{person}_task-a_events.tsv", table)
    (tmp_path / "bids/code").mkdir()
    return tmp_path / "bids", Path(shutil.copy(delta_file, tmp_path / "bids/code/mine.py"))


def test_the_authors_model_gives_her_log_likelihoods(shared_data):
    folder = shared_data("collins-2014-rlwm")
    table = pd.read_csv(folder / "trials.tsv", sep="\t").query("rt > 0.15")
    hers = pd.read_csv(folder / "reference_rlwm.tsv", sep="\t", index_col="subject")
    settings = BehaviourSettings(model_file=str(EXAMPLE))
    level = plan_fits(table.rename(columns={"reward": "outcome"}), ["rlwm"], settings)[0].levels[0]
    model, data = level.specification.model, level.trials.data
    hers = hers.loc[list(map(int, level.trials.participants))]
    values = {each.name: hers[each.name].to_numpy()[data["subject"]] for each in model.parameters()}
    ours = np.bincount(data["subject"], np.log(model.likelihood(values, data)))
    assert len(ours) == 85 and len(EXAMPLE.read_text().splitlines()) < 50
    assert_allclose(ours, hers["log_likelihood"], atol=1e-3)


def test_a_delta_rule_written_step_by_step_is_the_built_in_one():
    table = learner(np.random.default_rng(0), 0.3, 5, keys="fjk", blocks=3, missing=0.1)[:-20]
    assert bt.register_model(delta_file) == ["own-delta"]
    own, built_in = (fit(table, name) for name in ("own-delta", "rescorla-wagner"))
    assert_allclose(own.estimates(), built_in.estimates(), rtol=1e-3)
    errors = [trial_quantities(each, table)["prediction_error"] for each in (own, built_in)]
    assert_allclose(*errors, atol=1e-3)


def test_a_saved_fit_finds_its_file_again_and_notices_an_edit(study, boldtrace, tmp_path, forget):
    (bids, file), out = study, tmp_path / "fit"
    assert boldtrace("fit", bids, "--model-file", file, "--model", "own-delta", "-o", out)[0] == 0
    forget()
    assert boldtrace("regressors", bids, "--fit", out, "-o", tmp_path / "regressors")[0] == 0
    assert any(tmp_path.glob("regressors/fsl/sub-01/*_predictionError.txt"))
    forget()
    assert "model_file_changed" not in [note.code for note in read_fits(out)[0].notes]
    forget()
    file.write_text(file.read_text().replace("0.5)", "0.4)"))
    assert "model_file_changed" in [note.code for note in read_fits(out)[0].notes]


def test_a_file_that_the_user_never_named_is_not_run(study, boldtrace, tmp_path, forget):
    (bids, file), out = study, tmp_path / "fit"
    file.write_text(file.read_text() + "\nopen(__file__ + '.ran', 'w').close()\n")
    settings = bids / "code/analysis.toml"
    settings.write_text('[behaviour]\nmodel = "own-delta"\nmodel_file = "mine.py"\n')
    status, _, errors = boldtrace("fit", bids, "-o", out)
    assert status and "--model-file" in errors and not Path(f"{file}.ran").exists()
    assert boldtrace("fit", bids, "--analysis", settings, "-o", out)[0] == 0
    assert boldtrace("fit", bids, "-o", out)[0] == 0
    forget()
    shutil.rmtree(tmp_path / "model-files")
    with pytest.raises(InputError, match="named by a saved fit"):
        read_fits(out)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("import numpy", "import nompy", r"line \d+\): ModuleNotFoundError"),
        ('trial["reward"]', 'trial["money"]', r"failed \(line \d+\): KeyError: 'money'"),
        ('name = "own-delta"', "", "defines no model"),
        ('"own-delta"', '"ddm"', "one of boldtrace's"),
        ("def begin", "def start_off", "lacks begin"),
    ],
)
def test_a_fault_in_the_file_is_named_without_a_traceback(study, old, new, words):
    bids, file = study
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(InputError, match=words):
        bt.fit(bids, "own-delta", model_file=file)
