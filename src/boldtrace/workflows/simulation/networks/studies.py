"""A simulated study of a random network: its cleaned series, and the true arrows."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ....pipeline.arrays import Array
from ....rois.connectivity.samples import standardise
from . import tasks
from .balloon import balloon_series
from .graphs import draw_weights
from .linear import autoregress, linear_series
from .recipes import Recipe, log_uniform, pick, sometimes


@dataclass(frozen=True)
class NetworkStudy:
    """`series` is [subject, node, time], and `arrows` is boolean [source, target].

    Where the task is a node, it is the last.
    """

    series: Array
    arrows: Array


def simulate_study(recipe: Recipe, random: Generator) -> NetworkStudy:
    """Draw a graph, simulate each subject's scan of it, and clean the series."""
    weights = draw_weights(recipe, random)
    arrows = weights[0, : recipe.regions, : recipe.regions] != 0
    design = None if recipe.task == "none" else tasks.draw_design(recipe, len(weights[0]), random)
    if recipe.family.balloon:
        series = balloon_series(
            recipe, weights, design and tasks.neural_input(design, recipe), random
        )
    else:
        series = linear_series(recipe, weights, design and tasks.evoked_input(design), random)
    if recipe.curved:
        series = _curved(series, random)
    series = _with_artefacts(recipe, _with_noise(recipe, series, random), random)
    if design and recipe.task == "a node":
        regressor = np.broadcast_to(design.responses.sum(axis=1), series[:, :1].shape)
        series = np.concatenate([series, regressor], axis=1)
        arrows = np.pad(arrows, (0, 1))
        arrows[-1, :-1] = design.means[: recipe.regions] != 0
    nuisance = _drifts(recipe, random)
    if design and recipe.task in ("removed", "single trials"):
        nuisance = np.c_[nuisance, tasks.mean_response(design)]
    basis = np.linalg.qr(nuisance)[0]
    series = series - series @ basis @ basis.T
    if design and recipe.task == "single trials":
        series = tasks.single_trials(design, series)
    return NetworkStudy(series, arrows)


def _some_regions(regions: int, random: Generator) -> Array:
    """Strengths [region, 1] of up to 1. Many are 0, and the rest share a sign in most studies."""
    chosen = random.random((regions, 1)) < random.uniform(0.3, 0.8)
    negative = random.random((regions, 1)) < pick(random, {0.0: 0.45, 1.0: 0.35, 0.5: 0.2})
    sizes = 1 - sometimes(random, 0.7, 1) * random.random((regions, 1))
    return np.where(negative, -sizes, sizes) * chosen


def _curved(series: Array, random: Generator) -> Array:
    """Responses that saturate or accelerate, as from vessels that differ between regions."""
    bend = random.uniform(0.05, 0.3) * _some_regions(series.shape[1], random)
    z = standardise(series)
    return series.std(axis=2, keepdims=True) * standardise(z + bend * z * z.clip(-3, 3))


def _local_artefacts(recipe: Recipe, shape: tuple[int, ...], random: Generator) -> Array:
    """Bumps or dips of a few seconds in single regions, as from a vein or a moving edge."""
    chance = min(recipe.repetition_time / log_uniform(random, 10, 120), 0.3)
    bumps = (random.random(shape) < chance) * random.gamma(log_uniform(random, 1, 20), size=shape)
    memory = np.exp(-recipe.repetition_time / log_uniform(random, 0.7, 5))
    for _ in range(random.integers(1, 4)):
        bumps = autoregress(bumps, memory)
    bumps -= bumps.mean(axis=2, keepdims=True)
    return random.uniform(0.2, 1.1) * _some_regions(shape[1], random) * bumps / (bumps.std() + 1e-9)


def _with_noise(recipe: Recipe, series: Array, random: Generator) -> Array:
    """Standardised series. Noise is the same in all regions, or in proportion to their signals."""
    by_region = recipe.regions, 1
    size = series.std(axis=2, keepdims=True)
    size[size == 0] = size.mean()  # a region may have had no burst
    if random.random() < (0.55 if recipe.family.balloon else 0.3):
        size = size.mean(axis=1, keepdims=True)
    clean = 0.2 if recipe.family.balloon else 0.45
    ratio = log_uniform(random, *pick(random, {(1, 10): 1 - clean, (10, 100): clean}))
    size = size / ratio * np.exp(random.normal(0, sometimes(random, 0.65, 0.6), by_region))
    noise = random.normal(size=series.shape)
    if recipe.family.inputs != "gaussian" and random.random() < 0.1:
        noise = random.choice([-1, 1], by_region) * standardise(random.gamma(2, size=series.shape))
    memory = sometimes(random, 0.6, 0.7) * random.uniform(0.5, 1.2, by_region)
    return standardise(series + size * autoregress(noise, memory))


def _with_artefacts(recipe: Recipe, series: Array, random: Generator) -> Array:
    subjects, regions, volumes = series.shape
    shared = subjects, 1, volumes
    if recipe.local_artefacts:
        series = series + _local_artefacts(recipe, series.shape, random)
    if recipe.mixed_regions:
        leak = np.eye(regions)[random.permutation(regions)] * (random.random((regions, 1)) < 0.7)
        series = series + random.uniform(0.1, 0.35) * leak @ series
    if share := recipe.global_signal:
        signal = random.normal(size=shared)
        if random.random() < 0.6:  # breathing makes dips
            sign = pick(random, {-1: 0.7, 1: 0.3})
            signal = sign * standardise(random.gamma(log_uniform(random, 0.2, 4), size=shared))
        signal = autoregress(signal, np.exp(-recipe.repetition_time / log_uniform(random, 1, 12)))
        loadings = 1 + random.uniform(0, 0.7) * random.uniform(-1, 1, (regions, 1))
        loadings = loadings * np.exp(random.normal(0, 0.2, (subjects, 1, 1)))
        series = series + np.sqrt(share / (1 - share)) * loadings * signal
        if recipe.global_removed:
            copy = signal + random.uniform(0, 0.5) * random.normal(size=shared)
            copy = standardise(copy + random.uniform(0, 0.4) * series.mean(axis=1, keepdims=True))
            series = series - np.vecdot(series, copy)[..., None] / volumes * copy
    if recipe.spikes:
        shape = shared if random.random() < 0.5 else series.shape
        spikes = (random.random(shape) < log_uniform(random, 0.003, 0.03)) * random.uniform(
            3, 9, shape
        )
        spikes *= np.where(random.random(shape) < pick(random, {1.0: 0.5, 0.5: 0.4, 0: 0.1}), -1, 1)
        series = series + spikes * random.random((regions, 1)) ** random.uniform(0.5, 2)
    if recipe.family.inputs != "gaussian" and random.random() < 0.08:  # restless stretches
        slow = autoregress(random.normal(size=shared), random.uniform(0, 0.98))
        series = series * np.exp(random.uniform(0.1, 0.35) * slow)
    if recipe.aberrant_subject:
        artefact = autoregress(random.standard_t(4, volumes), random.uniform(0, 0.9))
        series[0] += random.uniform(0.7, 2) * random.uniform(0.3, 1, (regions, 1)) * artefact
    if recipe.band_pass:  # the gain of a Butterworth filter, run both ways
        hertz = np.fft.rfftfreq(volumes, recipe.repetition_time)
        gain = 1 / (1 + (hertz / random.uniform(0.07, 0.15)) ** pick(random, {4: 1, 8: 1, 20: 1}))
        series = np.fft.irfft(np.fft.rfft(series) * gain, volumes)
    return series


def _drifts(recipe: Recipe, random: Generator) -> Array:
    """The cosines [volume, order] that a high-pass filter removes, with the constant."""
    period = pick(random, {128.0: 0.7, random.uniform(80, 250): 0.15, np.inf: 0.15})
    orders = np.arange(1 + int(2 * recipe.volumes * recipe.repetition_time / period))
    return np.cos(np.pi * np.outer(np.arange(recipe.volumes) + 0.5, orders) / recipe.volumes)
