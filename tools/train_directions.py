"""Train the direction model on simulated networks, and write the weights that boldtrace ships.

    python tools/train_directions.py

Nothing but the simulator is read. Study n has the seed (SEED, n), so no other seed can repeat it.
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from boldtrace.pipeline.arrays import Array
from boldtrace.rois.connectivity.direction import network
from boldtrace.rois.connectivity.direction.network import DirectionModel, Wiring
from boldtrace.rois.connectivity.samples import make_samples
from boldtrace.rois.connectivity.search.knowledge import read_knowledge
from boldtrace.rois.connectivity.settings import ConnectivitySettings
from boldtrace.rois.connectivity.structure import Finder
from boldtrace.workflows.simulation.networks.recipes import FAMILIES, draw_recipe, pick
from boldtrace.workflows.simulation.networks.studies import simulate_study

SEED = 2011
STUDIES, HELD_OUT = 42_000, 0.08
MEMBERS, WIDTH, EPOCHS, STUDIES_IN_BATCH = 3, 96, 12, 32
RATE, DECAY, DROPOUT = 3e-3, 0.1, 0.1
FAMILIAR = 0.998  # the share of simulated edges that count as like the training set
MARGIN = 0.05  # of a feature's range in training, by which it may be exceeded
# Gaussian series hold little to tell directions by. Further studies make the model slow to rule
# them out, and a share of their arrows is shown reversed, so that only strong evidence draws one.
FURTHER_GAUSSIAN, REVERSED = 14_000, 0.025
GAUSSIAN = [name for name, family in FAMILIES.items() if family.inputs == "gaussian"]


@dataclass(frozen=True)
class Example:
    """The edges that the search found in one study, and its near misses."""

    family: str
    features: Array  # [edge, sender, feature]
    ends: Array  # [edge, end]
    classes: Array  # [edge], as places in network.CLASSES
    true_arrows: int


def make_example(number: int) -> Example | None:
    """None where the study has no edge, or is too short to be judged."""
    random = np.random.default_rng([SEED, number])
    names = FAMILIES if number < STUDIES else GAUSSIAN
    name = pick(random, {name: FAMILIES[name].share for name in names})
    study = simulate_study(draw_recipe(FAMILIES[name], random), random)
    settings = ConnectivitySettings()
    knowledge = read_knowledge(settings, list(map(str, range(len(study.arrows)))))
    finder = Finder(make_samples(list(study.series.mT)), settings, knowledge, 0)
    if not (finder.testable and (skeleton := finder.skeleton()).pairs):
        return None
    pairs = skeleton.pairs + skeleton.near
    xs, ys = np.transpose(pairs)
    classes = (study.arrows[xs, ys] + 2 * study.arrows[ys, xs] - 1) % 4
    features = finder.features(skeleton, np.arange(finder.count)).astype(np.float16)
    return Example(name, features, np.array(pairs), classes, int(study.arrows.sum()))


def joined(examples: list[Example]) -> tuple[Array, Wiring, Array]:
    """The features, wiring and classes of several studies as one graph."""
    firsts = np.cumsum([0, *(one.ends.max() + 1 for one in examples[:-1])])
    ends = np.vstack([one.ends + first for one, first in zip(examples, firsts, strict=True)])
    graphs = np.repeat(np.arange(len(examples)), [len(one.ends) for one in examples])
    features = np.vstack([one.features for one in examples], dtype=np.float32)
    return features, Wiring.of(ends, graphs), np.concatenate([one.classes for one in examples])


def gradients(layers: list[Array], rows: Array, wiring: Wiring, classes: Array) -> list[Array]:
    """Of the mean cross-entropy, by backpropagation through `network.forward`."""
    logits, taken = network.forward(layers, rows, wiring)
    error = softmax(logits, axis=1)
    error[np.arange(len(classes)), classes] -= 1
    error = error[:, [0, 2, 3, 1, 2, 3]].reshape(-1, 3) / len(classes)
    width = layers[0].shape[1]
    found = [np.vstack([taken[-1].T @ error, error.sum(axis=0)])]
    back = error @ layers[-1][:-1].T
    for k in range(len(layers) - 2, -1, -1):
        before = taken[k][:, :width] if k else 0
        error = back * (taken[k + 1][:, :width] > before)
        found.append(np.vstack([taken[k].T @ error, error.sum(axis=0)]))
        if k:
            own, reverse, sender, receiver, graph = np.hsplit(error @ layers[k][:-1].T, 5)
            back = back + own + reverse[wiring.reverse] + wiring.overall(graph)
            back += wiring.beside(sender + receiver[wiring.reverse])
    return found[::-1]


def train_member(examples: list[Example], random: np.random.Generator) -> list[Array]:
    """AdamW (Loshchilov and Hutter 2019) on standardised features, at a rate that falls to 0."""
    inputs = examples[0].features.shape[-1]
    shapes = [(inputs, WIDTH), *[(5 * WIDTH, WIDTH)] * network.ROUNDS, (WIDTH, 3)]
    layers = [random.standard_normal((n + 1, m), np.float32) * (0.5 / n) ** 0.5 for n, m in shapes]
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    order = np.concatenate([random.permutation(len(examples)) for _ in range(EPOCHS)])
    batches = np.array_split(order, len(order) // STUDIES_IN_BATCH)
    kept = (random.random((20_000, inputs)) > DROPOUT) / np.float32(1 - DROPOUT)
    for step, batch in enumerate(batches, 1):
        features, wiring, classes = joined([examples[k] for k in batch])
        chances = np.array([REVERSED * (examples[k].family in GAUSSIAN) for k in batch])
        turned = (random.random(len(classes)) < chances[wiring.graphs[::2]]) & (classes < 2)
        classes = classes ^ turned
        rows = features.reshape(-1, inputs)
        if step < 0.9 * len(batches):  # the last steps see the features as they will be used
            rows *= kept[random.integers(len(kept), size=len(rows))]
        rate = RATE * min(step / 200, 1 - step / len(batches))
        found = gradients(layers, rows, wiring, classes)
        for layer, gradient, mean, square in zip(layers, found, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            layer -= rate * (mean / (np.sqrt(square) + 1e-8) + DECAY * layer)
    return layers


def train(examples: list[Example]) -> DirectionModel:
    """Fit the members, and then the temperature and the limit of familiarity on other studies."""
    count = int(HELD_OUT * len(examples))
    held_out, examples = examples[:count], examples[count:]
    sample = joined(examples[:5000])[0]
    centre, scale = sample.mean(axis=(0, 1), dtype=float), sample.std(axis=(0, 1), dtype=float)
    low = np.min([one.features.min(axis=(0, 1)) for one in examples], axis=0).astype(float)
    high = np.max([one.features.max(axis=(0, 1)) for one in examples], axis=0).astype(float)
    model = DirectionModel(
        centre=np.float32(centre),
        scale=np.float32(scale + 1e-3),
        members=[],
        temperature=1,
        whitening=np.zeros(0),
        farthest=np.inf,
        ranges=np.array([low - MARGIN * (high - low), high + MARGIN * (high - low)]),
    )
    variances, axes = np.linalg.eigh(np.cov(model.standardised(sample).T))
    # Features that nearly copy others would make the distance hang on rounding.
    variances, axes = variances[variances > 0.02], axes[:, variances > 0.02]
    scaled = [
        replace(one, features=model.standardised(one.features).astype(np.float16))
        for one in examples
    ]
    model = replace(
        model,
        members=[train_member(scaled, one) for one in np.random.default_rng(SEED).spawn(MEMBERS)],
        whitening=np.float32(axes / np.sqrt(variances)),
    )
    features, wiring, classes = joined(held_out)
    logits = model.logits(features, wiring)

    def loss(temperature: float) -> float:
        return -log_softmax(logits / temperature, axis=1)[np.arange(len(classes)), classes].mean()

    best = minimize_scalar(loss, bounds=(0.5, 3))
    print(f"Held out: cross-entropy {best.fun:.4f} at a temperature of {best.x:.2f}")
    farthest = float(np.quantile(model.distances(features), FAMILIAR))
    return replace(model, temperature=float(best.x), farthest=farthest)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=STUDIES + FURTHER_GAUSSIAN)
    parser.add_argument("--output", type=Path, default=network.WEIGHTS_FILE)
    arguments = parser.parse_args()
    examples = [one for number in range(arguments.studies) if (one := make_example(number))]
    print(f"{len(examples):,} studies with {sum(len(one.ends) for one in examples):,} edges")
    train(examples).save(arguments.output)


if __name__ == "__main__":
    main()
