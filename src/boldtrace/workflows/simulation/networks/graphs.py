"""Random graphs, with each subject's weights."""

import numpy as np
from numpy.random import Generator

from ....pipeline.arrays import Array
from .recipes import Recipe, pick, sometimes


def draw_weights(recipe: Recipe, random: Generator) -> Array:
    """Couplings [subject, source, target]. Hidden causes are the nodes after the regions."""
    regions = recipe.regions
    nodes = regions + recipe.hidden_causes + recipe.shared_input
    strong = 0.5 if recipe.family.switching else 0.12
    usual = random.uniform(*pick(random, {(0.25, 0.65): 1 - strong, (0.65, 1.0): strong}))
    spread = random.uniform(0, 0.35)
    weights = usual * random.uniform(1 - spread, 1 + spread, (nodes, nodes))
    weights[random.random(weights.shape) < sometimes(random, 0.4, 0.35)] *= -1

    present = np.zeros((nodes, nodes), bool)
    present[:regions, :regions] = arrows = _acyclic(regions, random)
    if recipe.loops:
        turned = arrows & (random.random(arrows.shape) < sometimes(random, 0.6, 0.5))
        arrows = arrows & ~turned | turned.T
        back = (arrows & (random.random(arrows.shape) < sometimes(random, 0.8, 0.45))).T
        present[:regions, :regions] = arrows | back
        inhibits = back & (random.random(arrows.shape) < sometimes(random, 0.5, 1))
        weights[:regions, :regions][inhibits] *= -np.exp(random.uniform(-0.8, 0.8, inhibits.sum()))
    for cause in range(regions, regions + recipe.hidden_causes):
        driven = random.permutation(regions)[: pick(random, {2: 0.7, 3: 0.3})]
        present[cause, driven] = True
        weights[cause] *= random.uniform(1, 1.8)
    if recipe.shared_input:
        present[-1, :regions] = True
        weights[-1] = random.uniform(0.2, 0.8) * random.uniform(0.5, 1.5, nodes)

    variation = random.normal(1, random.uniform(0.03, 0.3), (recipe.subjects, nodes, nodes))
    each = weights * present * variation.clip(0.4, 1.6)
    if recipe.loops:
        # At a gain of 1 round any loop, activity would grow without bound.
        gains, most = abs(np.linalg.eigvals(abs(each))).max(axis=1), random.uniform(0.75, 0.97)
        each *= (most / np.maximum(gains, most))[:, None, None]
    return each


def _acyclic(regions: int, random: Generator) -> Array:
    """Arrows [source, target] with a mean degree of 1.4 to 3.6, where there is room for that."""
    wanted = max(1, round(regions * random.uniform(1.4, min(3.6, 1.1 + regions / 3)) / 2))
    priority = random.random((regions, regions))
    shape = pick(random, {"any": 0.4, "tree": 0.3, "chain": 0.3})
    for node in range(1, regions) if shape != "any" else ():
        follows = shape == "chain" and random.random() < 0.85
        priority[node - 1 if follows else random.integers(node), node] += 1
    if random.random() < 0.5:  # few triangles
        joined = (priority > 1) | (priority > 1).T
        priority -= joined @ joined
    sources, targets = np.triu_indices(regions, 1)
    chosen = np.argsort(-priority[sources, targets])[:wanted]
    arrows = np.zeros((regions, regions), bool)
    arrows[sources[chosen], targets[chosen]] = True
    return arrows.T if random.random() < 0.35 else arrows
