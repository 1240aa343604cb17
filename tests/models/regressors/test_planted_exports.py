"""Planted effects of 1 come back from each package's use of its files."""

import pytest

from benchmarks.simulated import exports


@pytest.fixture(scope="module", params=exports.DURATIONS)
def exported(request, tmp_path_factory):
    return exports.export(tmp_path_factory.mktemp("learning"), request.param)


def assert_ones(effects):
    assert effects == pytest.approx(dict.fromkeys(effects, 1), abs=0.05)


def test_3ddeconvolve_finds_each_effect(exported):
    if (program := exports.find_3ddeconvolve()) is None:
        pytest.skip("AFNI's 3dDeconvolve is neither on the PATH nor under BOLDTRACE_PEERS")
    assert_ones(exports.afni_effects(*exported, program))


@pytest.mark.parametrize("derivatives", [False, True])
def test_a_design_by_spms_rules_finds_each_effect(exported, derivatives):
    assert_ones(exports.spm_effects(*exported, derivatives))


def test_a_design_by_feats_rules_finds_each_effect(exported):
    assert_ones(exports.feat_effects(*exported))
