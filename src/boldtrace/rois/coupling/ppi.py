"""Generalised psychophysiological interaction (gPPI; McLaren et al. 2012).

Each kind of trial has a term: the seed's deconvolved activity during those trials, convolved again.
The mean response to the task is removed with any shape, since two regions that share a response
which the model misses would otherwise seem to be coupled by it (Cole et al. 2019).
"""

from collections.abc import Mapping

import numpy as np

from ...pipeline.arrays import Array
from ...pipeline.errors import AnalysisError
from ...pipeline.glm.design.cells import Cells, event_times, sort_into_cells
from ...pipeline.glm.design.estimability import DEPENDENT, column_space
from ...pipeline.glm.design.hrf import event_responses
from ...pipeline.glm.model import Scan, TaskModel
from ...pipeline.glm.noise.autoregression import filtered, noise_model
from ...pipeline.glm.settings import GlmSettings
from ..cleaning import RunSeries, chosen_confounds, plan_cleaning, removed_space, response_delays
from ..connectivity.settings import ConnectivitySettings
from .deconvolution import Activity, deconvolve
from .estimates import RunCoupling

_BLOCK, _SAMPLE = 2048, 1024  # features


def fit_ppi(
    data: Array,
    run: RunSeries,
    seed: str,
    contrast: Mapping[str, float],
    settings: ConnectivitySettings,
    glm: GlmSettings,
) -> RunCoupling:
    """How the slope of each feature of `data` [time, feature] on the seed changes in each cell.

    A slope is the percent signal change of the feature for 1% in the seed, a column of `run`.
    """
    if (trials := run.trials) is None:
        raise AnalysisError("It has no events.")
    scan, shape = run.scan, glm.hrf.split(" + ")[0].replace("fir", "spm")
    plain = glm.model_copy(update={"errors": "keep"})
    cells = sort_into_cells(trials, scan, TaskModel(plain, kept_conditions=tuple(contrast)))
    # The global signal holds part of a large network's change in coupling, so removing it would
    # give the rest of the brain the opposite change.
    confounds = chosen_confounds(run.confounds, settings, glm, global_signal=False)
    changes = {"remove_task": True, "confounds": confounds}
    cleaning = plan_cleaning(run, settings.model_copy(update=changes), glm)
    kept = cleaning.kept
    task = _mean_responses(cells, scan, contrast)
    nuisance = np.column_stack([cleaning.columns, *task, np.eye(len(kept))[:, ~kept]])
    series = np.where(kept, run.table[seed], 0)
    series = 100 * series / series[kept].mean()
    activity = deconvolve(series, removed_space(nuisance), scan, shape)
    others = trials.others.groupby("trial_type")
    constant = [series, *_whole_run(activity, scan, shape)]
    constant += [activity.during(*event_times(events, glm)) for _, events in others]
    members = cells.membership.T > 0
    terms = np.transpose([activity.during(cells.onsets[m], cells.durations[m]) for m in members])
    counts = {name: members @ own.astype(float) for name, own in cells.conditions.items()}
    adjusted = np.column_stack([nuisance, *constant])
    return RunCoupling(cells.keys, counts, *_regress(data, adjusted, terms, kept, scan, glm.noise))


def _mean_responses(cells: Cells, scan: Scan, contrast: Mapping[str, float]) -> list[Array]:
    """A free shape for each side of the contrast, even in a run too short for every cell's."""
    sides = [
        cells.members(names)
        for sign in (1, -1)
        if (names := tuple(name for name, weight in contrast.items() if sign * weight > 0))
    ]
    amplitudes = np.array([*sides, np.ones(len(cells.onsets))], float).T
    return [delay @ amplitudes for delay in response_delays(cells, scan)]


def _whole_run(activity: Activity, scan: Scan, shape: str) -> list[Array]:
    """Coupling that never changes, at any small delay, must leave the trials' terms nothing.

    The seed's own series does not do that, since deconvolution leaves its noise out.
    """
    starts, steps = activity.edges[:-1], np.diff(activity.edges)
    later = event_responses(starts, steps, scan.times, shape, "derivative")
    return [activity.responses @ activity.values, later @ activity.values]


def _regress(
    data: Array, adjusted: Array, terms: Array, kept: Array, scan: Scan, noise: str
) -> tuple[Array, Array, Array, float]:
    """The loadings, scores, variances and degrees of freedom, under one whitening filter."""
    whole = removed_space(np.hstack([adjusted, terms])).astype(np.float32)
    sample = _percent(data[:, :: -(-data.shape[1] // _SAMPLE)], kept)
    sample = np.ascontiguousarray(sample[:, np.isfinite(sample).all(axis=0)])
    sample -= whole @ (whole.T @ sample)
    taps = np.ones(1)
    if sample.size:
        taps = noise_model(noise, whole.astype(float), scan.repetition_time, sample).mean_filter(
            sample
        )
    own, terms = column_space(filtered(adjusted, taps)).basis, filtered(terms, taps)
    novel = terms - own @ (own.T @ terms)
    novel *= np.linalg.norm(novel, axis=0) > DEPENDENT * np.linalg.norm(terms, axis=0)
    tested = column_space(novel).basis
    basis, taps = np.hstack([tested, own]).astype(np.float32), taps.astype(np.float32)
    scores = np.empty((tested.shape[1], data.shape[1]), np.float32)
    squares, dof = np.empty(data.shape[1], np.float32), len(basis) - basis.shape[1]
    for first in range(0, data.shape[1], _BLOCK):
        part = slice(first, first + _BLOCK)
        white = filtered(_percent(data[:, part], kept), taps)
        along = basis.T @ white
        scores[:, part] = along[: len(scores)]
        squares[part] = np.einsum("tf,tf->f", white, white) - np.einsum("rf,rf->f", along, along)
    return tested.T @ novel, scores, np.where(squares > 0, squares / dof, np.nan), dof


def _percent(block: Array, kept: Array) -> Array:
    """Percent of each feature's mean, about that mean. NaN for a feature without signal."""
    mean = block[kept].mean(axis=0)
    with np.errstate(all="ignore"):
        changes = (block - mean) * np.where(
            (mean > 0) & (block[0] != block[1:]).any(0), 100 / mean, np.nan
        )
    changes[~kept] = 0
    return changes.astype(np.float32, copy=False)
