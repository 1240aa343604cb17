"""Regions that are instantaneous mixtures of their inputs, with no haemodynamics.

These studies keep the direction model from leaning on what holds only in the balloon model, such
as receivers being smoother or less noisy than their senders.
"""

import numpy as np
from numpy.random import Generator

from ....pipeline.arrays import Array
from ....pipeline.compute.kernels import kernel
from ....rois.connectivity.samples import standardise
from .recipes import Recipe, log_uniform, pick, sometimes


def linear_series(recipe: Recipe, weights: Array, task: Array | None, random: Generator) -> Array:
    """Series [subject, region, volume] without noise. `task` is input [subject, node, volume]."""
    subjects, nodes, _ = weights.shape
    inputs = _innovations(recipe, (subjects, nodes, recipe.volumes), random)
    if random.random() < 0.8:
        memory = random.uniform(0, 0.85) + random.normal(0, sometimes(random, 0.7, 0.2), (nodes, 1))
        memory = memory + random.normal(0, sometimes(random, 0.6, 0.2), (subjects, nodes, 1))
        inputs = autoregress(inputs, memory.clip(-0.1, 0.95))
        if random.random() < 0.3:
            inputs[..., 1:] += inputs[..., :-1].copy()
    if recipe.family.inputs != "gaussian" and random.random() < 0.4:
        slow = autoregress(random.normal(size=inputs.shape), random.uniform(0.8, 0.99))
        inputs *= np.exp(random.uniform(0.05, 0.4) * slow)
    inputs = standardise(inputs)
    if task is not None:
        inputs = standardise(inputs + task)
    inputs *= np.exp(random.normal(0, sometimes(random, 0.8, 0.7), (nodes, 1)))
    inputs *= np.exp(random.normal(0, sometimes(random, 0.5, 0.3), (subjects, nodes, 1)))
    return (np.linalg.inv(np.eye(nodes) - weights).mT @ inputs)[:, : recipe.regions]


def autoregress(values: Array, memory: Array | float) -> Array:
    """First-order autoregression along the last axis, which keeps the variance of white noise."""
    each = np.broadcast_to(memory, (*values.shape[:-1], 1)).flatten()
    return _autoregress(values.reshape(len(each), -1).copy(), each).reshape(values.shape)


@kernel
def _autoregress(values: Array, memory: Array) -> Array:
    for row in range(len(values)):
        fresh = np.sqrt(1 - memory[row] ** 2)
        for t in range(1, values.shape[1]):
            values[row, t] = memory[row] * values[row, t - 1] + fresh * values[row, t]
    return values


def _innovations(recipe: Recipe, shape: tuple[int, int, int], random: Generator) -> Array:
    kind, by_node = recipe.family.inputs, (shape[1], 1)
    if kind == "gaussian":
        return random.normal(size=shape)
    unequal = np.exp(random.normal(0, sometimes(random, 0.7, 1.5), by_node))
    if kind == "symmetric":
        if random.random() < 0.25:
            flatness = log_uniform(random, 0.7, 3) * unequal
            return standardise(random.beta(flatness, flatness, shape))
        return standardise(random.standard_t(3 + log_uniform(random, 1, 20) * unequal, shape))
    skewed = random.gamma(np.maximum(log_uniform(random, 0.3, 30) * unequal, 0.2), size=shape)
    if random.random() < 0.15:
        skewed = random.lognormal(0, (log_uniform(random, 0.2, 1) / unequal).clip(0, 1.3), shape)
    negative = random.random(by_node) < pick(random, {0.0: 0.3, 1.0: 0.25, 0.5: 0.45})
    # Real series are often skewed one way in some people and the other way in the rest.
    negative = negative ^ (random.random((*shape[:2], 1)) < sometimes(random, 0.3, 0.5))
    return standardise(np.where(negative, -skewed, skewed))
