import json

import nibabel as nib
import numpy as np
import pytest

from boldtrace.pipeline.bids.trials import trials_from_table
from boldtrace.pipeline.errors import InputError
from boldtrace.pipeline.glm.fit import run_designs
from boldtrace.pipeline.glm.maps import (
    combine_maps,
    fit_series,
    write_design,
    write_maps,
    write_single_trials,
)
from boldtrace.pipeline.glm.model import Scan, TaskModel
from boldtrace.pipeline.glm.statmap import read_map
from boldtrace.pipeline.glm.stored_fits import read_fit, write_fit
from boldtrace.pipeline.imaging.series import MaskedSeries

SCAN = Scan(200, 2.0, 0.9)
MODEL = TaskModel(contrasts={"a - b": "a - b", "rare": "rare - a", "any": ["a", "b"]})


@pytest.fixture
def series(events, planted):
    def make(missing_slice):
        mask = np.ones((4, 4, 4), bool)
        mask[missing_slice] = False
        signal = planted(events, np.where(events["trial_type"] == "a", 2.0, 1.0), SCAN)
        data = signal + np.random.default_rng(missing_slice).normal(size=(200, 48))
        return MaskedSeries(data.astype(np.float32), mask, np.diag([3.0, 3, 3, 1]))

    return make


def test_a_run_without_responses_or_a_condition_adds_what_it_has(events, series, tmp_path):
    second = events.assign(response_time=np.nan)
    second.loc[second.index[second["trial_type"] == "b"][:5], "trial_type"] = "rare"
    runs = {
        f"run-{run}": fit_series(series(run), trials_from_table(table), SCAN, MODEL)[0]
        for run, table in enumerate((events, second))
    }
    subject = combine_maps(runs)
    assert subject.effects.runs == {"a - b": 2, "any": 2, "rare": 2}
    assert "run-1: There are too few response times to adjust for them." in subject.effects.notes
    write_maps(subject, tmp_path, "sub-01")

    both, rare = (read_map(tmp_path, "sub-01", name) for name in ("a - b", "rare"))
    assert both.effect == pytest.approx(np.ones((4, 4, 4)), abs=0.1)
    assert both.variance[2:].mean() < 0.7 * both.variance[:2].mean()
    assert both.adjusted and not read_map(tmp_path, "sub-01", "a - b", unadjusted=True).adjusted
    assert np.isnan(rare.effect[1]).all() and np.nanmean(rare.effect) == pytest.approx(-1, abs=0.1)
    assert read_map(tmp_path, "sub-01", "any").is_f and read_map(tmp_path, "sub-01", "x") is None
    rows = read_map(tmp_path, "sub-01", "any").rows
    assert [row.effect.mean() for row in rows] == pytest.approx([2, 1], abs=0.05)
    sidecar = json.loads((tmp_path / "sub-01_contrast-aMinusB_stat-z_statmap.json").read_text())
    assert (sidecar["Contrast"], sidecar["Runs"]) == ("a - b", 2)


def test_a_stored_fit_gives_a_new_contrast_whatever_the_axes_of_its_design(
    events, series, tmp_path
):
    trials, run = trials_from_table(events), series(0)
    write_fit(
        file := tmp_path / "fit.npz", fit_series(run, trials, SCAN, MODEL.with_contrasts((), ()))[0]
    )
    designs = run_designs(trials, SCAN, MODEL, None)
    for design in designs:  # as another machine's SVD might
        vars(design)["shared_basis"] = -design.shared_basis[:, ::-1]
    stored, direct = read_fit(file, designs), fit_series(run, trials, SCAN, MODEL)[0]
    for name in ("a - b", "any"):
        np.testing.assert_allclose(stored.stat_map(name).z, direct.stat_map(name).z, rtol=1e-5)
    later = trials_from_table(events.assign(onset=events["onset"] + 1))
    with pytest.raises(InputError, match="another design"):
        read_fit(file, run_designs(later, SCAN, MODEL, None))


def test_the_design_records_its_start_time(events, series, tmp_path):
    _, design = fit_series(series(0), trials_from_table(events), SCAN, MODEL)
    write_design(tmp_path / "run_design.tsv", design)
    assert json.loads((tmp_path / "run_design.json").read_text())["StartTime"] == 0.9


def test_single_trial_maps_follow_the_trials(events, series, tmp_path):
    write_single_trials(series(0), trials_from_table(events), SCAN, MODEL, None, tmp_path, "run")
    maps = nib.load(tmp_path / "run_desc-singleTrials_stat-effect_statmap.nii.gz").get_fdata()
    expected = np.where(events["trial_type"] == "a", 2, 1)
    assert maps[1:].mean(axis=(0, 1, 2)) == pytest.approx(expected, abs=0.1)
