"""A task that drives simulated regions, and the ways in which an analysis deals with it."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ....pipeline.arrays import Array
from ....pipeline.glm.design.hrf import event_responses
from ....rois.connectivity.samples import standardise
from .balloon import LEAD_IN, STEP, steps_of
from .recipes import Recipe, log_uniform, sometimes

_MOST_TRIALS = 250


@dataclass(frozen=True)
class TaskDesign:
    """Trials that all subjects share, in seconds from the first volume."""

    onsets: Array
    duration: float
    means: Array  # [node]: the mean input, which is 0 where the task does not drive the node
    heights: Array  # [trial, node, subject]: the input on each trial
    responses: Array  # [volume, trial]: the canonical response to each


def draw_design(recipe: Recipe, nodes: int, random: Generator) -> TaskDesign:
    """Blocks or brief trials, which drive some regions and vary from trial to trial."""
    seconds = recipe.volumes * recipe.repetition_time
    if recipe.task != "single trials" and random.random() < 0.4:
        duration = random.uniform(10, 30)
        gap, jitter = duration * random.uniform(1.6, 2.5), 0.0
    else:
        duration, gap = random.uniform(0.5, 3), random.uniform(5, 14)
        jitter = sometimes(random, 0.8, 0.4)
    gap = max(gap, seconds / _MOST_TRIALS)
    onsets = (
        np.cumsum(gap * random.uniform(1 - jitter, 1 + jitter, int(seconds / gap) + 1)) - gap / 2
    )
    onsets = onsets[onsets < seconds - 8]

    driven = random.random(nodes) < random.uniform(0.1, 1) ** (1 + (recipe.task == "a node"))
    driven[random.integers(recipe.regions)] = True
    driven[recipe.regions :] = False
    means = driven * log_uniform(random, 0.3, 2.5) * random.uniform(0.5, 1.5, nodes)
    means[random.random(nodes) < 0.12] *= -1
    shape = len(onsets), nodes, recipe.subjects
    departures = random.normal(size=shape)
    if recipe.family.inputs != "gaussian" and random.random() < 0.7:
        departures = standardise(random.gamma(log_uniform(random, 0.7, 8), size=shape).T).T
        if recipe.family.inputs == "either":
            departures *= random.choice([-1, 1], (nodes, 1)) if random.random() < 0.5 else -1
    departures += sometimes(random, 0.25, 1) * random.normal(size=(len(onsets), 1, shape[2]))
    size = random.uniform(0.5, 1.2) if recipe.task == "single trials" else random.uniform(0, 0.8)
    if recipe.task == "a node" or duration > 5:
        size *= abs(means[:, None]) / 2
    heights = means[:, None] * random.normal(1, 0.25, shape[1:]) + size * departures
    times = recipe.repetition_time * np.arange(recipe.volumes)
    responses = event_responses(onsets, np.full(len(onsets), duration), times)
    return TaskDesign(onsets, duration, means, heights, np.asarray(responses))


def neural_input(design: TaskDesign, recipe: Recipe) -> Array:
    """[step, node, subject], for the balloon model."""
    inputs = np.zeros((steps_of(recipe), *design.heights.shape[1:]), np.float32)
    for onset, heights in zip(design.onsets + LEAD_IN, design.heights, strict=True):
        inputs[round(onset / STEP) : round((onset + design.duration) / STEP)] += heights
    return inputs


def evoked_input(design: TaskDesign) -> Array:
    """[subject, node, volume], for the linear model. A mean input of 1 has an SD of 1."""
    return design.heights.T @ design.responses.T / design.responses.sum(axis=1).std()


def mean_response(design: TaskDesign) -> Array:
    """Columns [volume, 5] that span the mean response, whether it comes early or late."""
    columns = [design.responses.sum(axis=1)]
    for _ in range(4):
        columns.append(np.gradient(columns[-1]))
    return np.transpose(columns)


def single_trials(design: TaskDesign, series: Array) -> Array:
    """Each trial's response [subject, region, trial], by least squares separate."""
    own = design.responses
    others = own.sum(axis=1, keepdims=True) - own
    others = others - others.mean(axis=0)
    alone = own - others * np.vecdot(own.T, others.T) / np.vecdot(others.T, others.T)
    return series @ alone / np.vecdot(alone.T, own.T)
