"""Matrices of correlation and partial correlation."""

import numpy as np
import pandas as pd
import pytest
from sklearn.covariance import ledoit_wolf_shrinkage

from boldtrace.pipeline.glm.settings import GlmSettings
from boldtrace.rois.cleaning import RunSeries
from boldtrace.rois.connectivity.samples import standardise
from boldtrace.rois.connectivity.settings import ConnectivitySettings
from boldtrace.rois.coupling.matrices import RegionMatrices, ledoit_wolf, partial_correlations


def study(lengths, regions, **settings):
    """Independent regions, whose mean is nearly the global signal."""
    random, runs = np.random.default_rng(0), {}
    for number, length in enumerate(lengths):
        values = random.normal(size=(length, regions))
        confounds = pd.DataFrame(random.normal(size=(length, 2)), columns=["white_matter", "csf"])
        confounds["global_signal"] = values.mean(axis=1) + random.normal(0, 0.03, length)
        table = pd.DataFrame(values, columns=[f"r{regions - k}" for k in range(regions)])
        runs[f"s{number}"] = [RunSeries(f"s{number}", table, 2, confounds=confounds)]
    found = RegionMatrices(runs, ConnectivitySettings(**settings), GlmSettings(confounds=()))
    assert found.regions == list(table)
    return found.of("partial", {name: [name] for name in runs})


def test_partial_correlations_are_those_of_residuals_and_shrinkage_is_ledoit_and_wolfs():
    random = np.random.default_rng(1)
    z = standardise(random.normal(size=(6, 6)) @ random.normal(size=(6, 50)))
    left = z[:2].T - z[2:].T @ np.linalg.lstsq(z[2:].T, z[:2].T)[0]
    assert partial_correlations(np.corrcoef(z))[0, 1] == pytest.approx(np.corrcoef(left.T)[0, 1])
    assert ledoit_wolf(z) == pytest.approx(ledoit_wolf_shrinkage(z.T))


def test_the_default_cleaning_gives_independent_parcels_no_partial_correlation():
    usual, without = (
        np.mean(list(study([300] * 5, 20, **settings).scans.values()))
        for settings in ({}, {"confounds": ("global_signal",)})
    )
    assert abs(usual) < 0.01 and without < -0.3


def test_a_short_scan_is_left_out_and_many_make_every_matrix_shrunk():
    one = study([200] * 5 + [40], 40)
    assert (len(one.scans), one.shrinkage, one.notes[0].code) == (5, 0, "matrix_lacks_scans")
    many = study([40] * 3, 40)
    assert len(many.scans) == 3 and many.notes[0].code == "partials_shrunk"
    assert abs(np.array(list(many.scans.values()))).max() < 0.5
