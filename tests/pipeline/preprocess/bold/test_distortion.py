import json

import numpy as np
import pytest
from scipy import ndimage
from scipy.interpolate import CubicSpline

from boldtrace.pipeline.errors import InputError
from boldtrace.pipeline.imaging.geometry import grid_points
from boldtrace.pipeline.imaging.headers import read_header
from boldtrace.pipeline.imaging.images import canonical, read_volume
from boldtrace.pipeline.preprocess.bold.acquisition import shift_per_hertz
from boldtrace.pipeline.preprocess.bold.checks import plan_run
from boldtrace.pipeline.preprocess.bold.distortion.pepolar import field_from_pair
from boldtrace.pipeline.preprocess.bold.distortion.unwrapping import unwrap, wrap
from boldtrace.pipeline.preprocess.settings import PreprocessSettings

READOUT = 0.02


def encoding(direction):
    return {"PhaseEncodingDirection": direction, "TotalReadoutTime": READOUT}


def distorted(image, hertz, direction):
    """Move each voxel's signal by Hz x readout voxels, keeping its total."""
    axis, sign = "ijk".index(direction[0]), -1 if direction.endswith("-") else 1
    lines, shifts = (np.moveaxis(a, axis, -1) for a in (image, sign * READOUT * hertz))
    edges, result = np.arange(lines.shape[-1] + 1) - 0.5, np.empty_like(lines)
    running = np.concatenate([0 * lines[..., :1], lines.cumsum(axis=-1)], axis=-1)
    for line in np.ndindex(lines.shape[:-1]):
        origins = np.interp(edges, edges + np.interp(edges, edges[1:] - 0.5, shifts[line]), edges)
        result[line] = np.diff(CubicSpline(edges, running[line])(origins))
    return np.moveaxis(result, -1, axis)


@pytest.fixture(scope="module")
def hertz(phantom):
    return 110 * phantom.blob((0, 30, -5), 25) - 80 * phantom.blob((35, -50, 10), 25)


@pytest.fixture(scope="module")
def along_j(phantom, hertz):
    return {way: distorted(phantom.still, hertz, way) for way in ("j", "j-")}


@pytest.fixture(scope="module")
def error(phantom, tmp_path_factory):
    """The root mean square difference from the run that was never distorted."""
    clean = phantom.preprocess(phantom.run(tmp_path_factory.mktemp("clean"), phantom.frames()))
    inner = ndimage.binary_erosion(clean.mask)

    def measure(result):
        series = result.series()
        found = series.volume(series.data.mean(axis=0)).data
        return np.sqrt(np.mean((found - expected)[inner] ** 2))

    expected = (whole := clean.series()).volume(whole.data.mean(axis=0)).data
    return measure


def direct_map(phantom, folder, hertz, units="Hz"):
    return [
        phantom.scan(folder, "fieldmap", hertz, Units=units),
        phantom.scan(folder, "magnitude", phantom.still),
    ]


@pytest.mark.parametrize("direction", ["i", "i-", "j", "j-", "k", "k-"])
def test_a_known_field_is_undone_in_each_direction(phantom, hertz, error, tmp_path, direction):
    frames = phantom.frames(image=distorted(phantom.still, hertz, direction))
    maps = direct_map(phantom, tmp_path, 2 * np.pi * hertz, "rad/s")
    run = phantom.run(tmp_path, frames, fieldmaps=maps, **encoding(direction))
    assert error(phantom.preprocess(run)) < 0.2 * error(phantom.preprocess(run, fieldmaps=False))


@pytest.mark.parametrize("kind", ["phasediff", "phases", "wrapped map", "pair", "one epi"])
def test_every_kind_of_field_map_undoes_the_field(phantom, hertz, along_j, error, tmp_path, kind):
    def scan(suffix, data, **metadata):
        return phantom.scan(tmp_path, suffix, data, name=str(len(maps)), **metadata)

    maps, phase = [], 2 * np.pi * 0.008 * hertz
    echoes = {"EchoTime1": 0.004, "EchoTime2": 0.012}
    if kind == "phasediff":
        maps.append(scan("phasediff", np.round(wrap(phase) / np.pi * 2048 + 2048), **echoes))
    elif kind == "phases":
        maps.append(scan("phase1", wrap(1 + phase / 2), EchoTime=0.004, Units="rad"))
        maps.append(scan("phase2", wrap(1 + 3 * phase / 2), EchoTime=0.012, Units="rad"))
    elif kind == "wrapped map":
        maps.append(scan("fieldmap", wrap(phase) / (2 * np.pi * 0.008), Units="Hz", **echoes))
    else:
        for way in ("j", "j-") if kind == "pair" else ("j",):
            maps.append(scan("epi", 0.5 * along_j[way], **encoding(way)))
    if maps[0].suffix != "epi":
        # Some converters store both echoes' magnitudes in one file.
        both = np.stack([phantom.still, 0.8 * phantom.still], axis=-1)
        maps.append(scan("magnitude1", both if kind == "phasediff" else phantom.still))
    run = phantom.run(tmp_path, phantom.frames(image=along_j["j-"]), None, maps, **encoding("j-"))
    assert error(phantom.preprocess(run)) < 0.3 * error(phantom.preprocess(run, fieldmaps=False))


def assert_uncorrected(result, cause):
    (doubt,) = result.quality.doubts
    assert (result.aligned.distortion, result.distortion_method) == (None, None)
    assert (doubt.code, doubt.level) == ("fieldmap_unusable", "caution") and cause in doubt


def test_a_field_of_the_wrong_sign_is_not_applied(phantom, hertz, along_j, tmp_path):
    maps = direct_map(phantom, tmp_path, hertz)
    run = phantom.run(tmp_path, phantom.frames(image=along_j["j"]), None, maps, **encoding("j-"))
    assert_uncorrected(phantom.preprocess(run), "sign of PhaseEncodingDirection")


@pytest.mark.parametrize(("scale", "cause"), [(1, "labelled as opposed"), (0, "field-map image")])
def test_an_epi_that_is_mislabelled_or_blank_gives_way_to_a_map_or_is_not_applied(
    phantom, hertz, along_j, tmp_path, scale, cause
):
    frames = phantom.frames(image=along_j["j-"])
    maps = [phantom.scan(tmp_path, "epi", scale * frames[..., 0], **encoding("j"))]
    run = phantom.run(tmp_path, frames, None, maps, **encoding("j-"))
    assert_uncorrected(phantom.preprocess(run), cause)
    maps.append(phantom.scan(tmp_path, "epi", frames[..., 1], name="b", **encoding("j-")))
    maps += direct_map(phantom, tmp_path, hertz)
    result = phantom.preprocess(phantom.run(tmp_path, frames, None, maps, **encoding("j-")))
    assert result.distortion_method == "field map"
    assert "fieldmap_passed_over" in [note.code for note in result.notes]


def test_a_weak_measured_field_is_applied(phantom, hertz, error, tmp_path):
    frames = phantom.frames(image=distorted(phantom.still, hertz / 12, "j"))
    maps = direct_map(phantom, tmp_path, hertz / 12)
    run = phantom.run(tmp_path, frames, None, maps, **encoding("j"))
    result = phantom.preprocess(run)
    assert error(result) < 0.7 * error(phantom.preprocess(run, fieldmaps=False))
    assert not any("_epi" in note for note in result.notes)


@pytest.mark.parametrize(
    ("metadata", "units", "files", "message"),
    [
        ({"TotalReadoutTime": 0.03}, "Hz", 2, "PhaseEncodingDirection"),
        ({"PhaseEncodingDirection": "j", "TotalReadoutTime": 30}, "Hz", 2, "in seconds"),
        (encoding("j"), None, 2, "Units are not given"),
        (encoding("j"), "Hz", 1, "incomplete"),
    ],
)
def test_what_a_field_map_lacks_is_named(phantom, hertz, tmp_path, metadata, units, files, message):
    maps = direct_map(phantom, tmp_path, hertz, units)[:files]
    run = phantom.run(tmp_path, phantom.frames(), None, maps, **metadata)
    with pytest.raises(InputError, match=f"{message}.*fieldmaps=false"):
        plan_run(run, PreprocessSettings())


def test_unwrapping_recovers_many_turns_through_noise(phantom, hertz):
    noisy = hertz / 5 + np.random.default_rng(0).normal(0, 0.2, hertz.shape)
    found, part = unwrap(wrap(noisy), phantom.still, phantom.still > 400)
    assert np.ptp(noisy[part]) > 30 and np.ptp((found - noisy)[part]) < 1e-3


@pytest.mark.slow
def test_correcting_the_real_pair_more_than_halves_its_difference(shared_data):
    paths = [shared_data("epi-orientations") / f"pepolar_{x}.nii.gz" for x in "ab"]
    images = [canonical(read_volume(path)) for path in paths]
    sidecars = [json.loads(path.with_suffix("").with_suffix(".json").read_text()) for path in paths]
    shifts = [shift_per_hertz(read_header(p), m) for p, m in zip(paths, sidecars, strict=True)]
    field = field_from_pair(images[0], shifts[0], images[1], shifts[1]).hertz
    shape, corrected = images[0].data.shape, []
    places = grid_points(shape, np.linalg.inv(field.affine) @ images[0].affine).T
    voxels = 0.0635 * ndimage.map_coordinates(field.data, places, order=1).reshape(shape)
    for image, sign in zip(images, (1, -1), strict=True):
        places = np.indices(shape, float)
        places[1] += sign * voxels
        stretch = 1 + np.gradient(sign * voxels, axis=1)
        corrected.append(ndimage.map_coordinates(image.data, places, order=1) * stretch)
    before = np.linalg.norm(images[0].data - images[1].data)
    assert np.linalg.norm(corrected[0] - corrected[1]) < 0.5 * before
