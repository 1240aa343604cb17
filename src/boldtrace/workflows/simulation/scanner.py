"""An echo-planar run: a moving head, sampled slice by slice, with drift and noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ...pipeline.arrays import Array
from ...pipeline.imaging.filters import FWHM_PER_SIGMA, gaussian
from ...pipeline.imaging.geometry import bounding_box, crop, grid_points, rigid_matrix
from ...pipeline.imaging.images import Volume
from ...pipeline.imaging.interpolation import sample_linear
from . import neural
from .head import Head, centred_affine, sample_template, t2_star_template, upright_grid

REPETITION_TIME = 2.0

_SCENE_MILLIMETRES = 2.0
_PHYSIOLOGICAL_NOISE = 0.009  # of each voxel's own brightness
_THERMAL_NOISE = 0.004  # of grey matter's brightness


@dataclass(frozen=True)
class Protocol:
    shape: tuple[int, int, int]
    millimetres: float
    centre: tuple[float, float, float]  # of the slab, in the template
    brightness: float  # of grey matter; smaller numbers make smaller files
    global_signal: float = 0.0  # SD in percent of a fluctuation that the whole head shares

    @property
    def slice_times(self) -> Array:
        """Seconds into the volume, for interleaved slices."""
        slices = self.shape[2]
        order = np.concatenate([np.arange(0, slices, 2), np.arange(1, slices, 2)])
        return np.round(np.argsort(order) * REPETITION_TIME / slices, 4)


@dataclass(frozen=True)
class BoldRun:
    frames: Array  # int16 [volume, x, y, z]
    affine: Array
    motion: Array  # [volume, 6]: mm and radians, from scanner points to the head as in the T1w


@dataclass(frozen=True)
class _Source:
    """The signal that a change of 1% in one region adds, and the voxels that can see it."""

    strength: Array
    to_index: Array
    voxels: Array
    points: Array
    percent: Array  # [volume, slice]


def scan(
    head: Head,
    protocol: Protocol,
    territories: Sequence[Array],
    signal: Array,
    volumes: int,
    random: Generator,
) -> BoldRun:
    """Image `signal` ([region, step], percent), each region weighted by its template territory."""
    affine = centred_affine(protocol.shape, protocol.millimetres, head.locate(protocol.centre))
    points = grid_points(protocol.shape, affine)
    motion = _head_motion(random, volumes)
    times = REPETITION_TIME * np.arange(volumes)[:, None] + protocol.slice_times
    percent = np.moveaxis(neural.sample(signal, times), -1, 0).astype(np.float32)

    shape, scene_affine = upright_grid(_SCENE_MILLIMETRES)
    in_template, t2_star = head.template_points(shape, scene_affine), t2_star_template()
    blur = protocol.millimetres / _SCENE_MILLIMETRES / FWHM_PER_SIGMA

    def scene(image: Array) -> Volume:
        sampled = sample_template(image, in_template).reshape(shape)
        return Volume(gaussian(sampled, blur), scene_affine)

    resting, to_index = scene(t2_star).data, np.linalg.inv(scene_affine)
    typical = rigid_matrix(motion.mean(axis=0))
    sources = [
        _source(scene(t2_star * territory / 100), points, typical, course)
        for territory, course in zip(territories, percent, strict=True)
    ]
    gain = protocol.brightness * head.bias(protocol.shape, affine).ravel()
    at_rest = sample_linear(resting, points, to_index @ typical)
    noise_size = np.hypot(_PHYSIOLOGICAL_NOISE * at_rest, _THERMAL_NOISE)
    drift_patterns, drift_courses = _drift(random, points, volumes)
    shared = protocol.global_signal / 100 * _breathing(random.spawn(1)[0], volumes)

    frames = np.empty((volumes, len(points)), np.int16)
    noise = random.standard_normal(len(points), np.float32)
    renewal = (1 - neural.AUTOCORRELATION**2) ** 0.5
    for volume, parameters in enumerate(motion):
        moved = rigid_matrix(parameters)
        image = sample_linear(resting, points, to_index @ moved)
        for source in sources:
            strength = sample_linear(source.strength, source.points, source.to_index @ moved)
            slices = source.voxels % protocol.shape[2]
            image[source.voxels] += strength * source.percent[volume, slices]
        noise *= neural.AUTOCORRELATION
        noise += renewal * random.standard_normal(len(points), np.float32)
        image *= 1 + shared[volume] + drift_courses[volume] @ drift_patterns
        frames[volume] = np.rint(gain * np.abs(image + noise_size * noise))
    return BoldRun(frames.reshape(volumes, *protocol.shape), affine, motion)


def _source(scene: Volume, points: Array, typical: Array, percent: Array) -> _Source:
    visible = scene.data > 1e-3 * scene.data.max()
    strength = crop(scene, bounding_box(visible, margin=3))
    to_index = np.linalg.inv(strength.affine)
    reach = sample_linear(gaussian(strength.data, 0.7), points, to_index @ typical, fill=0)
    voxels = np.flatnonzero(reach > 1e-3 * scene.data.max())
    return _Source(strength.data, to_index, voxels, points[voxels], percent)


def _head_motion(random: Generator, volumes: int) -> Array:
    """A shift since the T1w, a slow wander, a tremor and a few jerks. A radian is 60 mm."""
    restlessness = random.uniform(0.6, 1.5)
    jerks = (random.random((volumes, 1)) < 0.006) * random.normal(0, 0.15, (volumes, 6))
    wander = np.cumsum(random.normal(0, 0.012, (volumes, 6)) + jerks, axis=0)
    tremor = random.normal(0, 0.01, (volumes, 6))
    millimetres = random.uniform(-2, 2, 6) + restlessness * (wander + tremor)
    return millimetres / [1, 1, 1, 60, 60, 60]


def _breathing(random: Generator, volumes: int) -> Array:
    """A slow signal of SD 1 at each volume: a deep breath makes it dip for several seconds."""
    steps = neural.steps_for(volumes * REPETITION_TIME)
    breaths = neural.telegraph(random, steps, on=3, off=15)[None]
    signal = neural.bold_signal(breaths, [neural.ResponseShape(delay=3, dispersion=2)])
    dips = -neural.sample(signal, REPETITION_TIME * np.arange(volumes))[:, 0]
    return (dips - dips.mean()) / max(dips.std(), 1e-9)


def _drift(random: Generator, points: Array, volumes: int) -> tuple[Array, Array]:
    """Patterns [4, voxel] and their slow courses [volume, 4], together about 0.5% of the signal."""
    patterns = np.vstack([np.ones(len(points)), points.T / 150])
    slow = np.polynomial.legendre.legvander(np.linspace(-1, 1, volumes), 3)[:, 1:]
    courses = slow @ (random.normal(size=(3, 4)) * [[0.007], [0.003], [0.002]])
    return patterns.astype(np.float32), courses.astype(np.float32)
