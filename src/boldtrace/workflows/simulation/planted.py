"""What the simulated study plants: each region's response to a trial, and the regions' coupling."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd
from numpy.random import Generator

from ...pipeline.arrays import Array
from ...pipeline.imaging.filters import gaussian
from ...pipeline.space.groups import group_mask
from ...pipeline.space.template import TEMPLATE_GRID, TISSUES, tissue_priors
from . import neural
from .network import EDGES, REGIONS

WEIGHT = 0.4  # of each edge, on average
SUBJECT_SD = 0.3  # of an effect, as a share of its mean
_BURST_HEIGHT = 0.2  # percent for each second of a spontaneous burst


@dataclass(frozen=True)
class PlantedRegion:
    """A region's own input. Its targets receive a share of that too."""

    name: str
    atlas: tuple[str, ...]
    #: Peak percent signal change in a condition, or for each unit of a column of the trials.
    follows: Mapping[str, float] = field(default_factory=dict)
    #: Peak percent signal change for each second until the response.
    time_on_task: float = 0.0
    #: Size of the region's own skewed fluctuations, which let a graph search see the coupling.
    fluctuation: float = 0.6
    control: bool = False


# Each source comes before its targets.
PLANTED = (
    PlantedRegion(
        "hippocampus",
        ("anterior hippocampus",),
        {"trial": 0.4, "holistic_mismatch": 0.2},
        fluctuation=1,
    ),
    PlantedRegion(
        "prefrontal", ("prefrontal cortex",), {"trial": 0.4, "different": 0.9}, fluctuation=1
    ),
    PlantedRegion("caudate", ("caudate",), {"serial_steps": 1.0}, fluctuation=1),
    PlantedRegion(
        "parahippocampal", ("anterior parahippocampal gyrus",), {"trial": 0.4}, fluctuation=1
    ),
    PlantedRegion("cingulate", ("anterior cingulate",), time_on_task=1.5, control=True),
    PlantedRegion("angular", ("angular gyrus",), {"different": 1.0}, control=True),
    PlantedRegion(
        "posterior_parahippocampal",
        ("posterior parahippocampal gyrus",),
        {"trial": 0.4, "same": 1.0, "left_matching": -0.4},
    ),
    PlantedRegion("posterior_hippocampus", ("left posterior hippocampus",), {"same": 1.0}),
    PlantedRegion("precuneus", ("precuneus", "posterior cingulate"), {"same": 0.8}),
    PlantedRegion(
        "left_central", ("left precentral gyrus", "left postcentral gyrus"), {"different": 0.6}
    ),
    PlantedRegion(
        "right_central", ("right precentral gyrus", "right postcentral gyrus"), {"same": 0.6}
    ),
)


def _driver(trials: pd.DataFrame, name: str) -> Array:
    """What a region can follow: every trial, a condition, or a column, which is 0 where missing."""
    if name == "trial":
        return np.ones(len(trials))
    if name == "left_matching":
        return _driver(trials, "different") * (trials["left_matching_sequence"].to_numpy() - 1)
    if name in trials:
        return np.nan_to_num(trials[name].to_numpy(float))
    return (trials["trial_type"].to_numpy() == name).astype(float)


def region_signals(
    trials: pd.DataFrame,
    seconds: float,
    random: Generator,
    regions: Sequence[PlantedRegion] = PLANTED,
    effect: float = 1.0,
    weight: float = WEIGHT,
    shape: Callable[[Generator], neural.ResponseShape] = neural.varied_shape,
) -> Array:
    """One subject's noise-free BOLD signal, [region, step] in percent. `effect` scales them all."""
    steps = neural.steps_for(seconds)
    onsets, durations = trials["onset"].to_numpy(), trials["duration"].to_numpy()
    durations = np.maximum(durations, neural.STEP)
    unit = neural.unit_height(float(np.median(durations)))
    departures = neural.trial_fluctuations(random, len(regions), len(trials))
    inputs = np.zeros((len(regions), steps))
    for drive, region, departure in zip(inputs, regions, departures, strict=True):
        gain = effect * random.normal(1, SUBJECT_SD)
        peaks = gain * sum(size * _driver(trials, name) for name, size in region.follows.items())
        peaks = peaks + 0.5 * region.fluctuation * departure
        drive += neural.boxcars(onsets, durations, unit * peaks, steps)
        if region.time_on_task:
            working = trials["response_time"].fillna(trials["duration"]).to_numpy()
            drive += neural.boxcars(onsets, working, gain * region.time_on_task, steps)
        drive += _BURST_HEIGHT * region.fluctuation * neural.telegraph(random, steps)

    position = {region.name: index for index, region in enumerate(regions)}
    edges = [(position[a], position[b]) for a, b in EDGES if a in position and b in position]
    activity = neural.couple(inputs, edges, neural.subject_weights(random, weight, len(edges)))
    return neural.bold_signal(activity, [shape(random) for _ in regions])


@cache
def territories() -> tuple[Array, ...]:
    """Where each of `PLANTED` responds."""
    return find_territories(PLANTED)


def find_territories(regions: Sequence[PlantedRegion]) -> tuple[Array, ...]:
    """Where each region responds: weights on its grey matter, with a mean of 1 in the region.

    Territories keep about 9 mm from a control and 3 mm from a region of the graph. Voxels on a
    border would otherwise lend a control its neighbour's effect, or join regions without coupling.
    """
    masks = {
        region.name: np.any([group_mask(name, *TEMPLATE_GRID) for name in region.atlas], axis=0)
        for region in regions
    }
    margins = {name: gaussian(masks[name], 1.0) > 0.05 for name in REGIONS if name in masks} | {
        region.name: gaussian(masks[region.name], 2.0) > 0.01
        for region in regions
        if region.control
    }
    grey, weights = tissue_priors()[TISSUES.index("GM")], []
    for name, mask in masks.items():
        barred = np.any([margin for other, margin in margins.items() if other != name], axis=0)
        kept = grey * (mask & ~barred)
        weights.append(kept / kept[mask].mean())
    return tuple(weights)
