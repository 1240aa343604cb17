"""The families of simulated networks, and what is drawn once for each study.

Directions are learned from these studies, so the ranges here say what an arrow assumes. Whatever
real regions need not obey has to vary: a constant would be learned as a sign of direction.
"""

from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np
from numpy.random import Generator

Inputs = Literal["bursts", "either", "symmetric", "gaussian"]
Task = Literal["none", "removed", "left in", "a node", "single trials"]
Choice = TypeVar("Choice")

_MOST_VOLUMES = 3000
_MOST_SECONDS = 250_000  # of all regions and subjects, which bounds a study's cost


@dataclass(frozen=True)
class Family:
    """A kind of study. `share` is its part of the training set, and so its prior probability."""

    share: float
    balloon: bool
    inputs: Inputs
    switching: bool = False
    task: float = 0.0  # the share of studies that have one


FAMILIES = {
    "balloon, bursts": Family(0.34, True, "bursts"),
    "balloon, switching coupling": Family(0.10, True, "bursts", switching=True),
    "balloon, task": Family(0.12, True, "bursts", task=1.0),
    "balloon, bursts or dips": Family(0.07, True, "either", task=0.2),
    "balloon, Gaussian": Family(0.07, True, "gaussian", task=0.3),
    "linear, skewed": Family(0.14, False, "either", task=0.2),
    "linear, symmetric": Family(0.06, False, "symmetric", task=0.2),
    "linear, Gaussian": Family(0.10, False, "gaussian", task=0.2),
}


@dataclass(frozen=True)
class Recipe:
    """A study's size, and which complications it has. Their strengths are drawn as it is made."""

    family: Family
    regions: int
    subjects: int
    volumes: int
    repetition_time: float
    loops: bool
    task: Task
    hidden_causes: int  # each drives two or three regions
    shared_input: bool  # a hidden cause of all regions
    global_signal: float  # its share of a region's variance
    global_removed: bool  # by regression on an imperfect copy
    spikes: bool
    band_pass: bool
    aberrant_subject: bool
    mixed_regions: bool
    curved: bool  # some regions' signals are not in proportion to their activity
    local_artefacts: bool  # slow and skewed, in some regions' signals and not passed on


def draw_recipe(family: Family, random: Generator, subjects: int | None = None) -> Recipe:
    """A study of this family. Without `subjects`, there are 1 to 40."""
    regions = int(random.integers(*pick(random, {(2, 4): 0.07, (4, 11): 0.81, (11, 25): 0.12})))
    seconds = log_uniform(random, *pick(random, {(0.7, 3.5): 0.96, (0.25, 0.7): 0.04}))
    minutes = log_uniform(random, *pick(random, {(2.5, 5): 0.08, (5, 20): 0.82, (20, 90): 0.1}))
    volumes = int(np.clip(60 * minutes / seconds, 45, _MOST_VOLUMES))
    if subjects is None:
        sizes = {(1, 3): 0.07, (3, 8): 0.15, (8, 16): 0.58, (16, 41): 0.2}
        room = max(6, int(_MOST_SECONDS / (regions * volumes * seconds)))
        subjects = min(int(log_uniform(random, *pick(random, sizes))), room)
    tasks: dict[Task, float] = {"removed": 0.4, "left in": 0.15, "a node": 0.3}
    tasks["single trials"] = 0.15 * (volumes * seconds > 500)
    # These two mimic a direction where the activity has no skew, so that is where they are needed.
    mimics = 0.25 if family.inputs == "gaussian" else 0.06
    return Recipe(
        family=family,
        regions=regions,
        subjects=subjects,
        volumes=volumes,
        repetition_time=seconds,
        loops=random.random() < (0.5 if family.balloon else 0.2),
        task=pick(random, tasks) if random.random() < family.task else "none",
        hidden_causes=pick(random, {0: 0.78, 1: 0.16, 2: 0.06}),
        shared_input=random.random() < 0.08,
        global_signal=random.uniform(0.05, 0.55) * (random.random() < 0.2),
        global_removed=random.random() < 0.35,
        spikes=random.random() < 0.12,
        band_pass=random.random() < (0.07 if family.balloon else 0.25),
        aberrant_subject=subjects > 2 and random.random() < 0.08,
        mixed_regions=random.random() < 0.04,
        curved=random.random() < mimics,
        local_artefacts=random.random() < mimics,
    )


def pick(random: Generator, odds: dict[Choice, float]) -> Choice:
    """One of the keys, with probability in proportion to its value."""
    bounds = np.cumsum(list(odds.values()))
    return list(odds)[np.searchsorted(bounds, bounds[-1] * random.random())]


def log_uniform(random: Generator, low: float, high: float) -> float:
    """A number between the two whose logarithm is uniform."""
    return low * (high / low) ** random.random()


def sometimes(random: Generator, chance: float, most: float) -> float:
    """With this chance a number up to `most`, and otherwise 0."""
    return random.uniform(0, most) * (random.random() < chance)
