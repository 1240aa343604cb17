"""Simulated regions that share a task, and whose coupling may change with it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats
from scipy.signal import fftconvolve, lfilter

from boldtrace.pipeline.arrays import Array
from boldtrace.pipeline.bids.trials import trials_from_table
from boldtrace.rois.cleaning import RunSeries

TR, VOLUMES, STEP = 2.0, 240, 0.1


@dataclass(frozen=True)
class Task:
    """Trials of `a` and `b`, which last `seconds` and are `gap` apart; `a` is the commoner."""

    seconds: tuple[float, float] = (2, 2)
    gap: tuple[float, float] = (2, 6)
    kinds: str = "aab"

    def events(self, random: np.random.Generator) -> pd.DataFrame:
        kinds = random.permutation(np.resize(list(self.kinds), 200))
        durations = np.where(kinds == "a", *self.seconds).astype(float)
        onsets = np.cumsum(durations + random.uniform(*self.gap, 200)) - durations
        table = pd.DataFrame({"onset": onsets, "duration": durations, "trial_type": kinds})
        return table.loc[onsets + durations < TR * VOLUMES - 10]


EVENTS, BLOCKS = Task(), Task((20, 20), (8, 12), "ab")
UNLIKE = Task((1, 5), (2, 6), "ab")
CROWDED = Task((1, 1), (1, 4), "aabcdefghij")


def subject(
    task: Task, changes: Array, coupling: float, peak: float, random: np.random.Generator
) -> tuple[RunSeries, Array]:
    """A run with the region `seed`, and targets [time, target], in which 1000 is the baseline.

    Each target follows the seed's activity by `coupling`, and by its `changes` more during `a`. All
    respond to `a` three times as much as to other trials, with a shape that peaks at `peak` s and
    has a deep undershoot. The targets' response is half a second later than the seed's.
    """
    events, fine = task.events(random), np.arange(0, TR * VOLUMES, STEP)
    inside = (fine[:, None] >= events["onset"].to_numpy()) & (
        fine[:, None] < (events["onset"] + events["duration"]).to_numpy()
    )
    during = inside[:, events["trial_type"] == "a"].any(axis=1)
    evoked = (inside.any(axis=1) + 2 * during)[:, None]

    def activity(count: int) -> Array:  # with a memory of half a second
        return lfilter(
            [0.6], [1, -np.exp(-2 * STEP)], random.normal(size=(len(fine), count)), axis=0
        )

    def measured(neural: Array, seconds: float) -> Array:
        lags = fine[:320]
        shape = stats.gamma.pdf(lags, seconds + 1) - 0.35 * stats.gamma.pdf(lags, seconds + 8)
        bold = fftconvolve(neural, STEP * shape[:, None], axes=0)[: len(fine) : round(TR / STEP)]
        return 1000 + 10 * (
            bold + lfilter([0.15], [1, -0.3], random.normal(size=bold.shape), axis=0)
        )

    seed = evoked + activity(1)
    targets = evoked + activity(len(changes)) + (coupling + np.outer(during, changes)) * seed
    table = pd.DataFrame({"seed": measured(seed, peak)[:, 0]})
    run = RunSeries("run", table, TR, 0, trials_from_table(events))
    return run, measured(targets, peak + 0.5)
