"""Tables of series as other tools save and scrub them give what a clean table gives."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from scipy.signal import butter, filtfilt

from boldtrace.pipeline.errors import InputError
from boldtrace.rois.cleaning import clean_run, clean_trials
from boldtrace.rois.connectivity.settings import ConnectivitySettings
from boldtrace.rois.connectivity.study import analyse_connectivity
from boldtrace.rois.scrubbing import find_scrubbed
from boldtrace.rois.tables import Layout
from boldtrace.workflows.analysis import Analysis
from boldtrace.workflows.inputs.series import SeriesFiles, read_runs

RANDOM = np.random.default_rng(0)
CLEAN = pd.DataFrame(RANDOM.normal(1000, 5, (200, 4)).round(3), columns=list("abcd"))
BAD = CLEAN.index.isin([7, 30, 31, 32, 90, 150, 151])
SPOILED = CLEAN.add(80.0 * BAD, axis=0)
BLANKED = CLEAN[~BAD].reindex(CLEAN.index)
MOTION = pd.DataFrame(RANDOM.normal(size=(200, 6)))
EVENTS = pd.DataFrame({"onset": np.arange(6, 380, 11), "duration": 1, "trial_type": "x"})


@pytest.fixture
def read(tmp_path):
    EVENTS.to_csv(tmp_path / "events.tsv", sep="\t", index=False)

    def one(name="t.csv", seconds=2, confounds=(), **layout):
        events, confounds = [tmp_path / "events.tsv"], [tmp_path / file for file in confounds]
        files = SeriesFiles([tmp_path / name], seconds, events, confounds, Layout(**layout))
        ((run,),) = read_runs(files, Analysis()).runs.values()
        return run

    return one


SCRUBBED = {
    "n/a": lambda: BLANKED.to_csv(index=False, na_rep="n/a"),
    "empty cells": lambda: BLANKED.to_csv(index=False),
    "NaN without a header": lambda: BLANKED.to_csv(
        sep=" ", index=False, header=False, na_rep="NaN"
    ),
    "zeros": lambda: BLANKED.fillna(0).to_csv(index=False),
    "a code": lambda: BLANKED.fillna(-999).to_csv(index=False),
    "the mean": lambda: BLANKED.fillna(BLANKED.mean()).to_csv(index=False),
    "carried forward": lambda: BLANKED.ffill().to_csv(index=False),
    "interpolated": lambda: BLANKED.interpolate().round(3).to_csv(index=False),
    "a column that drops": lambda: SPOILED.assign(scrub=BAD).to_csv(index=False),
    "zeros that were cleaned afterwards": lambda: CLEAN.sub(1000 * BAD, axis=0).to_csv(index=False),
    "zeros, in the clock too": lambda: (
        CLEAN.assign(time=2.0 * CLEAN.index).mul(~BAD, axis=0).to_csv(index=False)
    ),
    "a column of yes and no": lambda: SPOILED.assign(flagged=np.where(BAD, "yes", "no")).to_csv(
        index=False
    ),
    "a column that keeps": lambda: SPOILED.assign(censor=1 - BAD).to_csv(index=False),
    "deleted, with a clock": lambda: CLEAN.assign(time=2.0 * CLEAN.index)[~BAD].to_csv(index=False),
    "deleted, with pandas' index": lambda: CLEAN[~BAD].to_csv(),
}


@pytest.mark.parametrize("mark", SCRUBBED)
def test_scrubbed_volumes_are_censored_and_the_rest_keep_their_times(read, tmp_path, mark):
    SPOILED.to_csv(tmp_path / "whole.csv", index=False)
    pd.DataFrame({"framewise_displacement": 9 * BAD}).to_csv(tmp_path / "fd.csv", index=False)
    (tmp_path / "t.csv").write_text(SCRUBBED[mark]())
    settings = ConnectivitySettings(confounds=())
    scrubbed, censored = read(), read("whole.csv", confounds=["fd.csv"])
    found = clean_run(scrubbed, settings)
    assert sum(found.scrubbed.values()) == BAD.sum()
    np.testing.assert_allclose(found.table, clean_run(censored, settings).table, atol=1e-6)
    responses = (clean_trials(run, "x", settings).table for run in (scrubbed, censored))
    np.testing.assert_allclose(*responses, atol=1e-3)


@pytest.mark.parametrize("deleted", [False, True])
def test_a_file_that_censors_marks_the_volumes_or_puts_them_back(read, tmp_path, deleted):
    SPOILED[~BAD if deleted else slice(None)].to_csv(tmp_path / "t.csv", index=False)
    np.savetxt(tmp_path / "censor.1D", ~BAD, "%d")
    pd.testing.assert_frame_equal(read(confounds=["censor.1D"]).table, BLANKED)


def test_the_first_and_last_volumes_may_be_rows_of_empty_cells(read, tmp_path):
    ends = CLEAN[2:-1].reindex(CLEAN.index)
    ends.to_csv(tmp_path / "t.csv", index=False)
    np.savetxt(tmp_path / "rp.txt", MOTION)
    pd.testing.assert_frame_equal(read(confounds=["rp.txt"]).table, ends)


def test_a_blank_line_is_no_volume(read, tmp_path):
    lines = CLEAN.to_csv(index=False).splitlines()
    (tmp_path / "t.csv").write_text("\n".join([*lines[:9], "", *lines[9:50], " ", *lines[50:]]))
    pd.testing.assert_frame_equal(read().table, CLEAN)


def test_rows_of_zeros_make_no_edge_and_are_named(read, tmp_path):
    BLANKED.fillna(0).to_csv(tmp_path / "t.csv", index=False)
    (graph,) = analyse_connectivity({"one": [read()]}, ConnectivitySettings(resamples=0))
    assert graph.edges.empty
    assert "rows of zeros (7)" in " ".join(graph.cautions)


@pytest.mark.parametrize("regions", [2, 3, 20])
@pytest.mark.parametrize("decimals", [0, 1, 4])
def test_smooth_correlated_or_rounded_series_are_not_taken_for_scrubbed(regions, decimals):
    noise = np.random.default_rng(regions).normal(size=(1200, regions + 1))
    series = filtfilt(*butter(2, 0.15), noise[:, 1:] + 2 * noise[:, :1], axis=0)
    assert not find_scrubbed((1000 + 10 * series).round(decimals))


def test_times_that_disagree_name_the_value(read, tmp_path):
    CLEAN[:170].to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match=r"170 rows last 340 s.*volumes were deleted"):
        read()
    CLEAN.assign(time=2.0 * CLEAN.index).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match=r"rises by 2 s, and the repetition time is 2\.5 s"):
        read(seconds=2.5)
    CLEAN.assign(volume=CLEAN.index % 100).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match="'volume' starts again on line 102"):
        read()


def test_arrays_and_bare_text_give_numbered_regions(read, tmp_path):
    values = CLEAN.to_numpy()
    np.save(tmp_path / "t.npy", values)
    np.savetxt(tmp_path / "t.txt", values)
    np.savetxt(tmp_path / "rp.txt", MOTION)
    savemat(tmp_path / "t.mat", {"ts": values, "r": np.corrcoef(values.T), "TR": 2})
    for name in "t.npy", "t.txt", "t.mat":
        pd.testing.assert_frame_equal(read(name).table, CLEAN.set_axis(list("1234"), axis=1))
    assert "trans_x" in read("t.txt", confounds=["rp.txt"]).confounds


def test_what_an_array_leaves_open_is_asked(read, tmp_path):
    names = np.array(list("abcd"), object)
    savemat(tmp_path / "t.mat", {"roi": {"ts": CLEAN.to_numpy().T, "names": names}, "rp": MOTION})
    with pytest.raises(InputError, match=r"several matrices.*--sheet"):
        read("t.mat")
    with pytest.raises(InputError, match="--volumes-in"):
        read("t.mat", sheet="roi.ts")
    pd.testing.assert_frame_equal(read("t.mat", sheet="roi.ts", volumes="columns").table, CLEAN)
    np.save(tmp_path / "t.npy", np.zeros((3, 200, 4)))
    with pytest.raises(InputError, match=r"\(3, 200, 4\)"):
        read("t.npy")
    for name in "t.npy", "t.mat", "t.npz":
        (tmp_path / name).write_bytes(b"not an array" * 20)
        with pytest.raises(InputError, match="damaged"):
            read(name)


def test_a_wrapped_name_in_a_workbook_is_one_name(read, tmp_path):
    CLEAN.rename(columns={"a": "left\ncaudate"}).to_excel(tmp_path / "t.xlsx", index=False)
    pd.testing.assert_frame_equal(read("t.xlsx").table, CLEAN.rename(columns={"a": "left caudate"}))


@pytest.mark.parametrize("name", ["t.mat", "t.npz"])
def test_a_vector_beside_an_array_censors_it(read, tmp_path, name):
    arrays = {"series": SPOILED.to_numpy(), "tmask": ~BAD}
    savemat(tmp_path / "t.mat", arrays)
    np.savez(tmp_path / "t.npz", **arrays)
    np.testing.assert_allclose(read(name).table, BLANKED)


@pytest.mark.parametrize("header", [False, True])
def test_named_regions_in_rows_are_turned_when_asked(read, tmp_path, header):
    CLEAN.T.to_csv(tmp_path / "t.csv", header=header)
    with pytest.raises(InputError, match="--volumes-in columns"):
        read()
    pd.testing.assert_frame_equal(read(volumes="columns").table, CLEAN)


def test_abides_header_marks_every_name(read, tmp_path):
    CLEAN.add_prefix("#").to_csv(tmp_path / "t.1D", sep="\t", index=False)
    pd.testing.assert_frame_equal(read("t.1D").table, CLEAN)


def test_confounds_among_the_series_are_not_regions(read, tmp_path):
    table = CLEAN.assign(global_signal=CLEAN.mean(axis=1), framewise_displacement=MOTION[0].diff())
    table.to_csv(tmp_path / "t.csv", index=False)
    pd.testing.assert_frame_equal(read().table, CLEAN)


@pytest.mark.parametrize("labelled", [False, True])
def test_a_matrix_of_correlations_is_not_taken_for_series(read, tmp_path, labelled):
    CLEAN.corr().to_csv(tmp_path / "t.csv", index=labelled)
    with pytest.raises(InputError, match="symmetric matrix"):
        read()
