import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage, stats

from boldtrace.pipeline.damage.imported_runs import screen_run
from boldtrace.pipeline.errors import AnalysisError
from boldtrace.pipeline.glm.design.nuisance import (
    censored_volumes,
    mean_displacement,
    nuisance_columns,
)
from boldtrace.pipeline.glm.model import Scan
from boldtrace.pipeline.glm.settings import GlmSettings
from boldtrace.pipeline.imaging.geometry import rigid_matrix
from boldtrace.pipeline.imaging.headers import read_header
from boldtrace.pipeline.imaging.series import read_series
from boldtrace.pipeline.preprocess.bold.motion import estimate_motion
from boldtrace.pipeline.preprocess.bold.raw import RawRun, read_run

SLICE_TIMES = (np.r_[0:44:2, 1:44:2].argsort() / 22).tolist()


def damage(run):
    """Spoil volumes of `run` [time, x, y, z] in place, each in another way, and list them."""
    middle, level = run.shape[3] // 2, np.median(run[0][run[0] > run[0].mean()])
    stripes = np.sin(np.add.outer(0.9 * np.arange(run.shape[1]), 0.5 * np.arange(run.shape[2])))
    run[3] = 0
    run[8, :, :, middle] = 0
    run[13] *= 1.08
    run[18, :, :, middle + 2] += 0.2 * level * stripes
    run[23, :, :, middle - 1 : middle + 1] *= 0.7
    run[28, run.shape[1] // 2, run.shape[2] // 2, middle] = 100 * level
    run[32:36] = 0
    run[-1, :, :, 1::2] = 0
    return [3, 8, 13, 18, 23, 28, 32, 33, 34, 35, len(run) - 1]


def test_damaged_volumes_are_censored_and_do_not_leak_through_slice_timing(phantom, tmp_path):
    frames = phantom.frames(42)
    clean = phantom.preprocess(phantom.run(tmp_path, frames, SliceTiming=SLICE_TIMES))
    planted = damage(np.moveaxis(frames, -1, 0))
    result = phantom.preprocess(phantom.run(tmp_path, frames, SliceTiming=SLICE_TIMES))
    assert (clean.damaged, list(result.damaged)) == ((), planted)
    censored = np.any(list(censored_volumes(result.confounds.table, GlmSettings()).values()), 0)
    assert np.flatnonzero(censored).tolist() == planted
    assert mean_displacement(result.confounds.table) < 0.05
    leak = (result.series().data - clean.series().data)[~censored]
    assert np.sqrt(np.square(leak).mean(axis=1)).max() < 2.5  # half of the noise


def test_movement_and_activation_are_not_damage(phantom):
    moves = np.zeros((40, 6))
    moves[10], moves[20:] = [1, -1, 1.5, 0.02, 0, 0], [2, 1, -5, 0.05, 0, 0.02]
    active = (
        1 + 0.06 * phantom.blob((0, -80, 10), 25) * (np.arange(40) // 4 % 2)[:, None, None, None]
    )
    frames = np.array([phantom.image(rigid_matrix(move)) for move in moves]) * active
    frames += np.random.default_rng(0).normal(0, 8, frames.shape)
    assert estimate_motion(RawRun(frames.astype("f4"), phantom.affine)).damaged == ()


def test_a_run_that_is_mostly_damaged_says_so(phantom):
    frames = np.ascontiguousarray(np.moveaxis(phantom.frames(12), -1, 0))
    for index in range(7):
        frames[index, :, :, 8 + 4 * index : 11 + 4 * index] = 0
    with pytest.raises(AnalysisError, match="7 of 12 volumes are blank, repeated or damaged"):
        estimate_motion(RawRun(frames, phantom.affine))


def test_a_run_that_ends_in_mostly_blank_volumes_says_so(phantom, tmp_path):
    frames = phantom.frames(12)
    frames[..., 4:] = 0
    with pytest.raises(AnalysisError, match="8 of 12 volumes are blank"):
        phantom.preprocess(phantom.run(tmp_path, frames))


def test_damage_that_lasts_is_found_from_end_to_end_despite_drift(phantom, tmp_path):
    frames = phantom.frames(60) * np.linspace(1.04, 0.96, 60, dtype="f4")
    frames[..., :3] *= 0.8
    frames[..., 10:18] *= 1.1
    frames[:, :, 22, 30:33] += 200 * np.sin(np.arange(54))[:, None]
    frames[:, :, 15:25, 45:49] *= 0.6
    planted = [*range(3), *range(10, 18), *range(30, 33), *range(45, 49)]
    run = RawRun(np.ascontiguousarray(np.moveaxis(frames, -1, 0)), phantom.affine)
    assert list(estimate_motion(run).damaged) == planted
    bold = phantom.scan(tmp_path, "bold", frames).path
    mask = phantom.scan(tmp_path, "mask", phantom.still > 500).path
    assert np.flatnonzero(screen_run(bold, mask, np.zeros(60)).damaged_volume).tolist() == planted


def test_a_lost_outer_slice_and_repeated_volumes_are_damage(phantom):
    frames = np.ascontiguousarray(np.moveaxis(phantom.frames(16)[:, :, 14:34], -1, 0))
    frames[3, :, :, 0] = frames[7, :, :, -1] = 0
    frames[12:] = frames[11]
    assert estimate_motion(RawRun(frames, phantom.affine)).damaged == (3, 7, 12, 13, 14, 15)


@pytest.mark.parametrize("volumes", [[9], [9, 10, 11]])
@pytest.mark.parametrize("fault", ["rolled", "gain"])
def test_rolled_slices_and_small_steps_in_gain_are_found_in_a_real_run(shared_data, fault, volumes):
    file = shared_data("prisma-multiband") / "sub-01/func/sub-01_task-rest_bold.nii.gz"
    run = read_run(read_header(file))
    sound = run.data[volumes]
    run.data[volumes] = np.roll(sound, 12, axis=3) if fault == "rolled" else 1.02 * sound
    assert list(estimate_motion(run, unsteady=1).damaged) == volumes


@pytest.mark.parametrize("move", [(0, 0, 1, 0.005, 0, 0), (1, 0, -4, 0.05, 0, 0.02)])
def test_a_real_head_that_moves_within_a_volume_and_stays_costs_that_volume(shared_data, move):
    file = shared_data("prisma-multiband") / "sub-01/func/sub-01_task-rest_bold.nii.gz"
    run = read_run(read_header(file))
    centre = (run.affine @ [32, 32, 16, 1])[:3]
    matrix = np.linalg.inv(run.affine) @ rigid_matrix(move, centre) @ run.affine
    moved = np.array([ndimage.affine_transform(f, matrix, mode="nearest") for f in run.data[13:]])
    run.data[13, :, :, 1::2], run.data[14:] = moved[0, :, :, 1::2], moved[1:]
    assert set(estimate_motion(run, unsteady=1).damaged) <= {13}


def response(count, interval, lasts, period):
    """The canonical response to events of `lasts` s in every `period`, with a peak of 1."""
    times = np.arange(0, count * interval, 0.1)
    shape = stats.gamma.pdf(times[:320], 6) - stats.gamma.pdf(times[:320], 16) / 6
    series = np.convolve(((times - 10) % period < lasts) & (times >= 10), shape)
    return (series / series.max())[:: round(10 * interval)][:count, None, None, None]


def test_a_run_is_rescaled_where_its_gain_jumps_and_stays(phantom, tmp_path):
    frames = phantom.frames(48)
    clean = phantom.preprocess(phantom.run(tmp_path, frames, SliceTiming=SLICE_TIMES))
    frames[..., 12:24] *= 1.025
    frames[..., 36:] *= 1.05
    result = phantom.preprocess(phantom.run(tmp_path, frames, SliceTiming=SLICE_TIMES))
    (note,) = (note for note in result.notes if note.code == "gain_jumps")
    assert (result.damaged, note.values["indices"]) == ((), [12, 24, 36])
    np.testing.assert_allclose(note.values["changes"], [0.025, 1 / 1.025 - 1, 0.05], atol=5e-4)
    assert np.ptp(result.series().data.mean(axis=1) / clean.series().data.mean(axis=1)) < 1e-3


def test_jumps_within_a_volume_are_found(phantom):
    frames = np.ascontiguousarray(np.moveaxis(phantom.frames(40), -1, 0))
    for first in (12, 26):
        frames[first, :, :, 1::2] *= 1.025
        frames[first + 1 :] *= 1.025
    motion = estimate_motion(RawRun(frames, phantom.affine))
    assert set(motion.damaged) <= {12, 26}
    np.testing.assert_allclose(motion.gain[[11, 13, 25, 27]], [1 / 1.025, 1, 1, 1.025], atol=1e-3)


def test_an_imported_runs_jumps_in_gain_are_modelled(phantom, tmp_path):
    gain = np.repeat([1, 1.025, 1, 0.95], 12)
    bold = phantom.scan(tmp_path, "bold", phantom.frames(48) * gain).path
    mask = phantom.scan(tmp_path, "mask", phantom.still > 500).path
    found = screen_run(bold, mask, np.zeros(48))
    nuisance = nuisance_columns(Scan(48, 2), GlmSettings(confounds=(), high_pass=0), found)
    design = np.transpose(list(nuisance.columns.values()))
    assert np.abs(gain - design @ np.linalg.lstsq(design, gain)[0]).max() < 5e-4
    assert "gain_jumps" in [note.code for note in nuisance.notes]


@pytest.mark.slow
def test_strong_responses_in_a_real_run_are_neither_damage_nor_jumps(shared_data):
    file = shared_data("studyforrest-localizer") / "sub-02/func/sub-02_task-localizer_bold.nii.gz"
    run = read_run(read_header(file))
    data, mean = run.data[:80], run.data.mean(axis=0)
    along = np.arange(mean.shape[1])[:, None] - np.flatnonzero((mean > mean.mean()).any((0, 2)))[0]
    folds = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=mean.shape), 1) > 0
    for size, timing in [
        (0.06 * (along < 15), (3, 2, 24)),
        (0.05 * (along < 15), (2.5, 2, 20)),
        (0.08 * (along < 15) * folds, (3, 2, 25)),
        (0.04 * (along < 40), (3, 2, 91)),
        (0.03, (2, 30, 60)),
        (0.005 + 0.03 * folds, (3, 200, 400)),
    ]:
        active = data * (1 + size * response(80, *timing))
        motion = estimate_motion(RawRun(active.astype("f4"), run.affine))
        assert (motion.damaged, motion.gain) == ((), None), timing


@pytest.mark.parametrize(("by", "first", "last"), [(3, 6, 14), (-1, 9, 10), (5, 12, 20), (2, 1, 5)])
def test_slices_rolled_by_a_few_are_damage_and_a_like_movement_is_not(shared_data, by, first, last):
    file = shared_data("prisma-multiband") / "sub-01/func/sub-01_task-rest_bold.nii.gz"
    run = read_run(read_header(file))
    # The slab's head goes on beyond it, so it can truly move.
    slab, moved = run.data[..., 6:-6].copy(), np.roll(run.data[first:last], by, 3)[..., 6:-6]
    run.data[first:last] = np.roll(run.data[first:last], by, axis=3)
    motion = estimate_motion(run, unsteady=1)
    assert motion.damaged == motion.rolled == tuple(range(first, last))
    slab[first:last] = moved
    motion = estimate_motion(RawRun(slab, run.affine), unsteady=1)
    assert motion.rolled == ()
    # A brief stay out of view is censored, and then has no position of its own.
    censored = motion.damaged == tuple(range(first, last))
    assert censored or np.ptp(motion.parameters[:, 2]) > 2 * abs(by)


def test_a_run_whose_slices_are_mostly_rolled_says_so(shared_data):
    file = shared_data("prisma-multiband") / "sub-01/func/sub-01_task-rest_bold.nii.gz"
    run = read_run(read_header(file))
    run.data[5:] = np.roll(run.data[5:], 3, axis=3)
    with pytest.raises(AnalysisError, match="15 of 20 volumes have their slices in a rolled order"):
        estimate_motion(run, unsteady=1)


def test_a_preprocessed_run_is_screened_and_read_without_its_damage(phantom, tmp_path):
    frames = phantom.frames(42)
    planted = damage(np.moveaxis(frames, -1, 0))
    frames[..., 3], frames[20, 20, 20] = np.nan, np.nan
    bold = phantom.scan(tmp_path, "bold", frames).path
    mask = phantom.scan(tmp_path, "mask", phantom.still > 500).path
    found = screen_run(bold, mask, np.zeros(42))
    assert list(found) == ["damaged_volume"]
    assert np.flatnonzero(found["damaged_volume"]).tolist() == planted
    series = read_series(bold, mask, damaged=planted)
    assert series.mask.sum() == (phantom.still > 500).sum() - 1
    assert np.abs(series.data - phantom.still[series.mask]).max() < 35


@pytest.mark.parametrize("lobes", [np.inf, 5])
def test_the_ringing_from_another_programs_slice_timing_is_modelled(phantom, tmp_path, lobes):
    frames, lag = phantom.frames(80), np.arange(80) - 30 - np.linspace(-0.5, 0.5, 44)[:, None]
    leak = phantom.still[..., None] * np.sinc(lag) * np.sinc(lag / lobes) * (np.abs(lag) < lobes)
    bold = phantom.scan(tmp_path, "bold", frames - leak).path
    mask = phantom.scan(tmp_path, "mask", phantom.still > 500).path
    found = screen_run(bold, mask, np.zeros(80))
    nuisance = nuisance_columns(Scan(80, 2), GlmSettings(confounds=(), high_pass=0), found)
    design, spread = (
        np.transpose(list(nuisance.columns.values())),
        leak[phantom.still > 500].T[:, ::20],
    )
    left = spread - design @ np.linalg.lstsq(design, spread)[0]
    assert left.std() < 1.5 and nuisance.censored.sum() <= 7  # The noise's SD is 5.


@pytest.mark.slow
def test_damage_is_found_in_a_real_run_and_nowhere_else(shared_data):
    file = shared_data("studyforrest-localizer") / "sub-02/func/sub-02_task-localizer_bold.nii.gz"
    run = read_run(read_header(file))
    assert estimate_motion(run).damaged == ()
    planted = damage(run.data)
    assert list(estimate_motion(run).damaged) == planted
    run = read_run(read_header(file))
    run.data[30:35, :, :, 10] *= 1.08
    run.data[120:125, :, :, 12] *= 1.08
    assert list(estimate_motion(run).damaged) == [*range(30, 35), *range(120, 125)]


@pytest.mark.parametrize("tilt", [-31, 0, 14])
def test_a_bright_slice_is_found_however_it_lies_in_the_template(tmp_path, tilt):
    x, y, z = 3.0 * np.mgrid[-24:25, -30:31, -22:23]
    brain = (x / 68) ** 2 + (y / 86) ** 2 + (z / 62) ** 2 < 1
    frames = np.random.default_rng(0).normal(1000, 15, (*brain.shape, 40)).astype("f4")
    height = y * np.sin(np.radians(tilt)) + z * np.cos(np.radians(tilt)) + 0.02 * x
    frames[..., 20:25] *= 1 + 0.07 * (1 - abs(height - 10) / 3).clip(0)[..., None]
    # A strong response at the back of the brain is no fault.
    frames *= 1 + 0.06 * (y < -55)[..., None] * response(40, 3, 2, 24).ravel()
    for name, data in ("bold", frames), ("mask", brain.astype("u1")):
        nib.save(nib.Nifti1Image(data, np.diag([3, 3, 3, 1])), tmp_path / f"{name}.nii")
    found = screen_run(tmp_path / "bold.nii", tmp_path / "mask.nii", np.zeros(40))
    assert np.flatnonzero(found["damaged_volume"]).tolist() == [20, 21, 22, 23, 24]
