import gzip
import zlib

import nibabel as nib
import numpy as np
import pytest
from isal import isal_zlib
from scipy import ndimage

from boldtrace.pipeline.errors import InputError
from boldtrace.pipeline.imaging import images
from boldtrace.pipeline.imaging.headers import check_image, read_header
from boldtrace.pipeline.imaging.images import (
    Volume,
    read_frames,
    read_volume,
    write_frames,
    write_volume,
)
from boldtrace.pipeline.imaging.series import MaskedSeries, read_series, smooth, write_series
from boldtrace.pipeline.imaging.smoothing import smooth_rows

AFFINE = np.array([[-2.0, 0, 0, 9], [0, 0, 3, -7], [0, 2.5, 0, 4], [0, 0, 0, 1]])
DATA = np.random.default_rng(0).normal(100, 10, (9, 10, 11, 70)).astype(np.float32)


def saved(path, data=DATA, interval=2.0, unit="sec", qform=AFFINE):
    image = nib.Nifti1Image(data, AFFINE)
    image.set_qform(qform, 1)
    image.header["pixdim"][4] = interval
    image.header.set_xyzt_units("mm", unit)
    image.to_filename(path)
    return path


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("step", [None, 0.01])
def test_written_runs_are_read_by_nibabel_and_the_same_for_any_threads(tmp_path, name, step):
    paths = [tmp_path / f"{threads}{name}" for threads in (1, 2)]
    for threads, path in enumerate(paths, 1):
        write_frames(path, lambda index: DATA[..., index], 70, AFFINE, 0.8, step, threads)
    image = nib.load(paths[0])
    assert np.abs(image.get_fdata() - DATA).max() <= 0.51 * (step or 0)
    assert np.allclose(image.affine, AFFINE) and np.allclose(image.get_qform(), AFFINE, atol=1e-5)
    assert image.header.get_zooms()[3] == pytest.approx(0.8)
    assert image.header.get_xyzt_units() == ("mm", "sec")
    assert paths[0].read_bytes() == paths[1].read_bytes()
    if name.endswith("gz"):
        assert len(gzip.decompress(paths[0].read_bytes())) == 352 + DATA.size * (2 if step else 4)


@pytest.mark.parametrize("kind", [nib.Nifti1Image, nib.Nifti2Image])
@pytest.mark.parametrize("dtype", ["<i2", ">i2", "u1", "<u2", ">f8"])
def test_scaled_integers_and_either_byte_order_read_as_nibabel_reads_them(tmp_path, kind, dtype):
    header = kind.header_class(endianness=">" if dtype[0] == ">" else "<")
    header.set_data_dtype(dtype)
    kind(DATA[..., 0] * 1000 + 0.5, AFFINE, header).to_filename(path := tmp_path / "a.nii.gz")
    assert np.allclose(read_volume(path).data, nib.load(path).get_fdata(), rtol=1e-6)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("share", [0, 0.0001, 0.5, 0.999])
def test_a_truncated_file_is_named_from_its_header(tmp_path, name, share):
    whole = (path := saved(tmp_path / name)).read_bytes()
    path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(InputError) as caught:
        read_header(path)
    assert caught.value.file == path


def test_a_damaged_byte_anywhere_gives_our_error_or_the_right_values(tmp_path):
    whole = saved(path := tmp_path / "a.nii.gz", DATA[..., :2]).read_bytes()
    refused = 0
    for place in np.random.default_rng(0).integers(0, len(whole), 60):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 85]) + whole[place + 1 :])
        try:
            assert np.array_equal(np.stack(list(read_frames(read_header(path))), -1), DATA[..., :2])
        except InputError:
            refused += 1
    assert refused > 50


def test_a_gzip_file_of_several_members_is_whole(tmp_path):
    plain = saved(tmp_path / "a.nii", DATA[..., 0]).read_bytes()
    (path := tmp_path / "a.nii.gz").write_bytes(
        b"".join(map(gzip.compress, [plain[:999], plain[999:]]))
    )
    assert np.array_equal(read_volume(path).data, DATA[..., 0])


@pytest.mark.parametrize(
    "shape", [(2000, 9, 9), (900, 900, 900), (9, 9, 9, 30000), (200,) * 3 + (900,)]
)
def test_an_image_past_the_limits_is_refused_from_its_header(tmp_path, shape):
    header = nib.Nifti1Header()
    header.set_data_shape(shape)
    with (path := tmp_path / "a.nii").open("wb") as file:
        header.write_to(file)
    with pytest.raises(InputError, match="past the limit"):
        read_header(path)


def test_a_3d_run_is_refused(tmp_path):
    with pytest.raises(InputError, match="single 3D volume"):
        check_image(saved(tmp_path / "a.nii", DATA[..., 0]), "bold", 2)


def test_header_time_unit_is_applied_and_a_real_disagreement_gives_both_values(tmp_path):
    path = tmp_path / "a.nii"
    assert check_image(saved(path, interval=2000, unit="msec"), "bold", 2).notes == ()
    assert "2000 s" in check_image(saved(path, interval=2000), "bold", 2).notes[0]
    assert "sidecar's is used" in check_image(saved(path, interval=1), "bold", 2).notes[0]
    with pytest.raises(InputError, match=r"2\.5 s and the sidecar 2 s"):
        check_image(saved(path, interval=2.5), "bold", 2)


def test_disagreeing_header_transforms_are_reported_and_mirrored_ones_refused(tmp_path):
    shifted = AFFINE + np.outer([3, 4, 0, 0], [0, 0, 0, 1])
    header = read_header(saved(tmp_path / "a.nii", qform=shifted))
    assert np.allclose(header.affine, AFFINE) and "5.0 mm" in header.notes[0]
    with pytest.raises(InputError, match="left and right"):
        read_header(saved(tmp_path / "b.nii", qform=AFFINE * [-1, 1, 1, 1]))
    nib.Nifti1Image(DATA, None).to_filename(tmp_path / "c.nii")
    with pytest.raises(InputError, match="left and right are unknown"):
        read_header(tmp_path / "c.nii")


def test_lengths_in_metres_become_millimetres(tmp_path):
    image = nib.Nifti1Image(DATA[..., 0], np.diag([0.002, 0.002, 0.003, 1]))
    image.header.set_xyzt_units("meter")
    image.to_filename(tmp_path / "a.nii")
    assert np.allclose(read_volume(tmp_path / "a.nii").voxel_sizes, [2, 2, 3])


def test_a_series_drops_voxels_that_are_ever_nan_and_refuses_another_grid(tmp_path):
    data, mask = DATA.copy(), DATA[..., 0] > 95
    mask[2, 3, 4], data[2, 3, 4, 7] = True, np.nan
    write_volume(tmp_path / "mask.nii.gz", Volume(mask, AFFINE))
    series = read_series(saved(tmp_path / "a.nii", data), tmp_path / "mask.nii.gz")
    mask[2, 3, 4] = False
    assert np.array_equal(series.mask, mask) and np.array_equal(series.data, DATA[mask].T)
    with pytest.raises(InputError, match="different grids"):
        read_series(tmp_path / "a.nii", Volume(mask, AFFINE * [-1, 1, 1, 1]))


def test_smoothing_is_scipys_within_the_mask(tmp_path):
    mask = DATA[..., 0] > 90
    series = MaskedSeries(DATA[mask].T, mask, AFFINE)

    def blur(values):
        sigma = 6 / 2.354820045 / np.array([2, 2.5, 3])
        return ndimage.gaussian_filter(values * mask, sigma, mode="constant")[mask]

    smoothed = smooth(series, 6, threads=2)
    assert np.allclose(smoothed.data[69], blur(DATA[..., 69]) / blur(1.0), rtol=1e-5)
    write_series(tmp_path / "a.nii.gz", series, 2)
    reread = read_series(tmp_path / "a.nii.gz", Volume(mask, AFFINE), fwhm=6)
    assert np.allclose(reread.data, smoothed.data)


@pytest.mark.parametrize("seed", range(12))
def test_any_mask_is_smoothed_as_by_scipy(seed):
    random = np.random.default_rng(seed)
    shape, sigmas = random.integers(1, 14, 3), random.choice([0.05, 0.6, 1.3, 4], 3)
    mask = random.random(shape) < random.choice([0.1, 0.6, 1])
    mask.flat[random.integers(mask.size)] = True
    values = random.normal(size=(2, *shape)) * mask
    weight, *expected = (
        ndimage.gaussian_filter(1.0 * one, sigmas, mode="constant")[mask] for one in (mask, *values)
    )
    smooth_rows(data := values[:, mask].astype(np.float32, order="C"), mask, sigmas)
    np.testing.assert_allclose(data, expected / weight, atol=1e-5)


def test_the_same_data_is_compressed_to_the_same_bytes_wherever_the_compressor_lies():
    random = np.random.default_rng(0)
    for _ in range(15_000):  # about one in 2,000 of these shows a dependence
        noise = random.bytes(700)
        plain = noise[:400] + noise[2:9] + noise[400:] + noise[:6] + noise[100:] + noise
        first = images._deflate(plain, last=True)
        in_its_place = isal_zlib.compressobj(1)
        assert images._deflate(plain, last=True) == first
        del in_its_place
    assert zlib.decompress(first, -15) == plain


def test_a_good_sform_is_read_beside_a_quaternion_that_is_too_long(tmp_path):
    affine = np.diag([-2.0, 2, -2, 1])
    image = nib.Nifti1Image(np.ones((4, 4, 4), np.float32), affine)
    image.header["qform_code"], image.header["quatern_c"] = 1, 1.0001
    image.to_filename(tmp_path / "a.nii")
    with pytest.raises(ValueError, match="w2"):
        nib.load(tmp_path / "a.nii").get_qform()
    np.testing.assert_array_equal(read_header(tmp_path / "a.nii").affine, affine)


def test_statistics_say_that_they_are_in_mni_space_and_which_are_z(tmp_path):
    from boldtrace.pipeline.glm.statmap import map_path, write_statistic

    for stat, intent in (("z", "z score"), ("effect", "none")):
        write_statistic(file := map_path(tmp_path, "a", stat), np.ones((3, 3, 3)), np.eye(4))
        header = nib.load(file).header
        assert (header["sform_code"], header["qform_code"], header.get_intent()[0]) == (
            4,
            4,
            intent,
        )
