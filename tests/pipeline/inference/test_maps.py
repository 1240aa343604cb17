from dataclasses import replace

import numpy as np
import pytest

from benchmarks.simulated.statistics_data import smooth_null_maps
from boldtrace.pipeline.glm.statmap import StatMap
from boldtrace.pipeline.inference.files import read_group_map, write_group_map
from boldtrace.pipeline.inference.maps import analyse_group, choosers, leave_one_out_z
from boldtrace.pipeline.inference.settings import GroupSettings
from boldtrace.pipeline.space.groups import group_mask
from boldtrace.pipeline.space.template import SPACE, brain_mask, output_grid
from boldtrace.workflows.analyses.group.map_section import map_summary

GRID = output_grid(5)
RISING, FALLING = (group_mask(name, *GRID) for name in ("left putamen", "right thalamus"))


@pytest.fixture(scope="module")
def maps():
    brain, found = brain_mask(*GRID), {}
    for index, noise in enumerate(smooth_null_maps(8, brain, np.random.default_rng(0))):
        effect = np.full(brain.shape, np.nan)
        effect[brain] = noise
        effect += 4.0 * RISING - 4.0 * FALLING
        found[f"sub-{index}"] = StatMap(effect, effect * 0 + 0.8, effect / 0.8**0.5, GRID.affine)
    return found


@pytest.mark.parametrize("inference", ["cluster", "voxel", "tfce", "fdr"])
def test_planted_effects_are_found_and_named_in_both_directions(maps, inference):
    result = analyse_group(maps, GroupSettings(inference=inference))
    found = result.clusters.query("significant")
    assert {("Left Putamen", 1), ("Right Thalamus", -1)} <= {
        (row.region, np.sign(row.peak_z)) for row in found.itertuples()
    }
    assert found["size_mm3"].sum() == np.count_nonzero(result.thresholded) * 125
    assert np.count_nonzero(result.thresholded[~(RISING | FALLING)]) < 0.2 * FALLING.sum()


def test_a_peak_in_a_ventricle_is_named_by_the_grey_matter_of_its_cluster():
    grid = output_grid(2)
    z = 6.0 * group_mask("right caudate", *grid) + 5.5 * group_mask(
        "right lateral ventricle", *grid
    )
    z[52, 76, 38] = 7  # (14, 26, 4) mm
    result = analyse_group({"sub-1": StatMap(z, z * 0 + 1, z, grid.affine)})
    assert result.clusters["peak_region"][0] == "near Right Caudate"
    assert result.clusters["region"][0] == "Right Caudate"
    assert map_summary("c", result).endswith("1 positive cluster (|z| up to 7.0) in right caudate.")


def test_a_voxel_missing_in_a_few_subjects_is_kept(maps):
    lacking = {"sub-0": RISING | FALLING, "sub-1": RISING | FALLING, "sub-2": FALLING}
    holed = maps | {
        name: StatMap(np.where(hole, np.nan, maps[name].effect), maps[name].variance, None, GRID[1])
        for name, hole in lacking.items()
    }
    result = analyse_group(holed, GroupSettings(permutations=20))
    assert np.median(result.z[RISING]) > 3 and np.isnan(result.z[FALLING]).all()
    assert "down to 6" in str(result.method)


def test_a_small_volume_is_corrected_alone_and_files_are_read_back(maps, tmp_path):
    settings = GroupSettings(small_volumes=("left putamen",), inference="voxel")
    maps = {name: replace(one, effect=one.effect - 2.5 * RISING) for name, one in maps.items()}
    result = analyse_group(maps, settings)
    alone = analyse_group(maps, settings, within=RISING)
    assert list(result.small_volumes["size_mm3"]) == list(alone.clusters["size_mm3"])
    assert alone.corrected_p[RISING].mean() < result.corrected_p[RISING].mean()
    write_group_map(result, tmp_path, "task-x", SPACE, "c", "unadjusted")
    again = read_group_map(tmp_path, "task-x", SPACE, "c", "unadjusted")
    np.testing.assert_allclose(again.thresholded, result.thresholded, rtol=1e-6)
    assert list(again.clusters["significant"]) == list(result.clusters["significant"])
    assert (again.method, again.participant_ids) == (result.method, result.participant_ids)


def test_a_map_without_findings_has_an_empty_table_of_clusters(maps, tmp_path):
    result = analyse_group({name: maps[name] for name in list(maps)[:5]})
    write_group_map(result, tmp_path, "task-x", SPACE, "c")
    assert len((tmp_path / "task-x_contrast-c_clusters.tsv").read_text().splitlines()) == 1
    again = read_group_map(tmp_path, "task-x", SPACE, "c")
    assert len(again.clusters) == len(result.clusters) > 0
    assert map_summary("c", again).endswith("no significant cluster.")


def test_one_subject_gives_its_own_map_and_says_so(maps):
    result = analyse_group({"sub-3": maps["sub-3"]})
    np.testing.assert_array_equal(result.z, maps["sub-3"].z)
    assert "sub-3 alone" in result.notes[0] and "Bonferroni" in str(result.method)
    assert abs(result.thresholded[result.thresholded != 0]).min() > 4.6


def test_too_few_subjects_for_any_finding_are_told_so(maps):
    result = analyse_group(dict(list(maps.items())[:5]))
    assert not result.thresholded.any() and "nothing can be significant" in result.notes[0]


def test_the_left_out_subject_has_no_influence(maps):
    z = leave_one_out_z(maps, "sub-0")
    np.testing.assert_array_equal(z, leave_one_out_z(maps | {"sub-0": maps["sub-1"]}, "sub-0"))
    assert np.median(z[RISING]) > 3


@pytest.mark.parametrize("count", [2, 3, 4, 9, 20])
def test_no_two_subjects_choose_each_others_voxels(count):
    names = [f"sub-{number}" for number in range(count)]
    chosen = np.array([np.isin(names, choosers(names, name)) for name in names])
    assert not (chosen & chosen.T).any()
    assert set(chosen.sum(axis=0)) == set(chosen.sum(axis=1)) == {(count - 1) // 2}
