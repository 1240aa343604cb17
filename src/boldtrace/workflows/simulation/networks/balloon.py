"""Coupled regions seen through the balloon model (Friston and colleagues 2000, 2003).

Activity follows `tau dz/dt = -z + W z + input`, as in dynamic causal modelling. Strong activity
saturates the blood's response, which can turn positive skew into negative.
"""

import numpy as np
from numpy.random import Generator

from ....pipeline.arrays import Array
from ....pipeline.compute.kernels import kernel, vector_kernel
from .recipes import Recipe, log_uniform, pick, sometimes

STEP = 0.25  # seconds
LEAD_IN = 20.0
# Signal decay and autoregulation in 1/s, and transit time in s (Friston and colleagues 2003).
_CONSTANTS = np.array([0.65, 0.41, 0.98])


def steps_of(recipe: Recipe) -> int:
    """How many steps are simulated. The first volume is `LEAD_IN` seconds after the first step."""
    return int((recipe.volumes * recipe.repetition_time + LEAD_IN + 6) / STEP)


def balloon_series(recipe: Recipe, weights: Array, task: Array | None, random: Generator) -> Array:
    """Noise-free BOLD [subject, region, volume]. `task` is input [step, node, subject]."""
    subjects, nodes, _ = weights.shape
    inputs = _inputs(recipe, nodes, random)
    if task is not None:
        inputs *= random.uniform(0.2, 1)
        inputs += task
    sources, targets = np.nonzero(weights[0])
    gates = np.ones((1, len(sources), subjects), np.float32)
    if recipe.family.switching:
        on = np.full(len(sources), log_uniform(random, 8, 60))
        off = on * log_uniform(random, 0.4, 2)
        gates = _bursts(len(inputs), subjects, on, off, False, random)
        depth = np.minimum(random.uniform(0.5, 2), 1) * (
            random.random(len(sources)) < random.uniform(0.6, 2)
        )
        gates = 1 - depth[:, None].astype(np.float32) * (1 - gates)
    couplings = np.ascontiguousarray(weights[:, sources, targets].T, np.float32)
    rate = np.float32(1 - np.exp(-STEP / 2 / log_uniform(random, 0.02, 0.4)))
    activity = _couple(inputs, sources, targets, couplings, gates, rate)[:, : recipe.regions]

    def varied(by_region: float, by_subject: float, *leading: int) -> Array:
        shape = *leading, recipe.regions
        steady = random.normal(0, sometimes(random, 0.7, by_region), (*shape, 1))
        return steady + random.normal(0, random.uniform(0, by_subject), (*shape, subjects))

    usual = _CONSTANTS * np.exp(random.normal(0, [0.12, 0.12, 0.3]))
    constants = usual[:, None, None] * np.exp(varied(0.2, 0.2, 3))
    decay, feedback, transit = constants.reshape(3, -1).astype(np.float32)
    drive = log_uniform(random, 0.05, 2.5) * np.exp(varied(0.3, 0.2))
    drive /= max(1.0, float(activity[::16].std()))
    bold = _balloon(
        np.reshape(activity * drive.astype(np.float32), (len(activity), -1)),
        decay,
        feedback,
        transit,
        np.float32(random.uniform(0.3, 0.5)),
    )
    delays = varied(1.0, 0.7).clip(-2.5, 2.5).ravel()
    times = LEAD_IN + recipe.repetition_time * np.arange(recipe.volumes)
    sampled = _sample(bold, times / STEP, delays / STEP)
    return sampled.reshape(recipe.regions, subjects, -1).swapaxes(0, 1)


def _inputs(recipe: Recipe, nodes: int, random: Generator) -> Array:
    """Each node's own input [step, node, subject]; a burst has a height near 1."""
    kind, steps = recipe.family.inputs, steps_of(recipe)
    gains = np.exp(random.normal(0, sometimes(random, 0.65, 0.55), nodes))
    if random.random() < 0.03:  # one input dominates
        gains[np.arange(nodes) != random.integers(nodes)] *= random.uniform(0.1, 0.4)
    unequal = sometimes(random, 0.5, 0.5)
    on = log_uniform(random, 1, 6) * np.exp(random.normal(0, unequal, nodes))
    off = on * log_uniform(random, 2, 10) * np.exp(random.normal(0, unequal, nodes))
    inputs = np.zeros((steps, nodes, recipe.subjects), np.float32)
    gaussian = np.ones(nodes)
    if kind != "gaussian":
        inputs = _bursts(steps, recipe.subjects, on, off, random.random() < 0.25, random)
        gaussian = sometimes(random, 0.5, 1) ** 2 * np.exp(random.normal(0, unequal, nodes))
    if gaussian.any():  # held for a second at a time, which the blood cannot tell from noise
        noise = random.standard_normal((steps // 4 + 1, *inputs.shape[1:]), np.float32)
        inputs += np.repeat(noise * (0.7 * gaussian[:, None]).astype(np.float32), 4, 0)[:steps]
    if kind == "either":
        gains[random.random(nodes) < pick(random, {1.0: 0.5, 0.5: 0.3, 0.2: 0.2})] *= -1
    inputs *= gains[:, None].astype(np.float32)
    if kind != "bursts" or random.random() < 0.2:  # about the resting level, and not above it
        inputs -= inputs.mean(axis=0)
        inputs *= 0.5
    return inputs


@kernel
def _bursts(
    steps: int, subjects: int, on: Array, off: Array, uneven: bool, random: Generator
) -> Array:
    """[step, node, subject] on and off for exponential times with these means, in seconds."""
    values = np.zeros((steps, len(on), subjects), np.float32)
    for node in range(len(on)):
        for subject in range(subjects):
            start = random.exponential(off[node]) / STEP
            while start < steps:
                end = min(start + random.exponential(on[node]) / STEP, steps)
                height = random.gamma(3.0, 1 / 3) if uneven else 1.0
                for step in range(int(start), int(np.ceil(end))):
                    values[step, node, subject] += height * (min(end, step + 1) - max(start, step))
                start = end + random.exponential(off[node]) / STEP
    return values


@vector_kernel
def _couple(
    inputs: Array, sources: Array, targets: Array, weights: Array, gates: Array, rate: np.float32
) -> Array:
    """Activity [step, node, subject], in two half steps that each close `rate` of the gap."""
    steps, nodes, subjects = inputs.shape
    activity = np.empty_like(inputs)
    now, goal = np.zeros((nodes, subjects), np.float32), np.zeros((nodes, subjects), np.float32)
    for step in range(steps):
        gate = step % len(gates)
        for _ in range(2):
            for node in range(nodes):
                for s in range(subjects):
                    goal[node, s] = inputs[step, node, s]
            for edge in range(len(sources)):
                source, target = sources[edge], targets[edge]
                for s in range(subjects):
                    goal[target, s] += weights[edge, s] * gates[gate, edge, s] * now[source, s]
            for node in range(nodes):
                for s in range(subjects):
                    now[node, s] += rate * (goal[node, s] - now[node, s])
                    activity[step, node, s] = now[node, s]
    return activity


@vector_kernel
def _balloon(
    activity: Array, decay: Array, feedback: Array, transit: Array, extraction: np.float32
) -> Array:
    """BOLD [step, series] from activity, with Grubb's exponent at 1/3.

    Volume and deoxyhaemoglobin take implicit steps, which stay stable at any flow.
    """
    steps, count = activity.shape
    one, step = np.float32(1), np.float32(STEP)
    signal, flow = np.zeros(count, np.float32), np.ones(count, np.float32)
    volume, deoxy = np.ones(count, np.float32), np.ones(count, np.float32)
    bold = np.empty_like(activity)
    loss = -np.log(one - extraction)
    for now in range(steps):
        for k in range(count):
            signal[k] += step * (
                activity[now, k] - decay[k] * signal[k] - feedback[k] * (flow[k] - one)
            )
            f = flow[k] = max(flow[k] + step * signal[k], np.float32(0.15))
            # 1 - exp(-u), by a series that the compiler can vectorise.
            u = loss / f
            taken = one - one / (one + u * (one + u * np.float32(0.5) + u * u * np.float32(0.19)))
            pace, v = step / transit[k], volume[k]
            v = volume[k] = v + pace * (f - v * v * v) / (one + np.float32(1.5) * pace * v * v)
            q = deoxy[k] = (deoxy[k] + pace * f * taken / extraction) / (one + pace * v * v)
            bold[now, k] = (
                7 * extraction * (1 - q) + 2 * (1 - q / v) + (2 * extraction - 0.2) * (1 - v)
            )
    return bold


@kernel
def _sample(bold: Array, times: Array, delays: Array) -> Array:
    """[series, volume] by linear interpolation. Times and delays are in steps."""
    sampled = np.empty((len(delays), len(times)))
    for volume, time in enumerate(times):
        for k, delay in enumerate(delays):
            before = int(time - delay)
            late = time - delay - before
            sampled[k, volume] = (1 - late) * bold[before, k] + late * bold[before + 1, k]
    return sampled
