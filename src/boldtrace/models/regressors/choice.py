"""Which quantities share a design when the user has not chosen."""

from dataclasses import replace

import numpy as np

from ...pipeline.arrays import Array
from ...pipeline.bids.trials import Trials
from ...pipeline.glm.design.estimability import column_space
from ...pipeline.glm.design.matrix import response_times
from ...pipeline.glm.model import TaskModel
from ...pipeline.notes import Note
from .quantities import Regressors

#: The least share of a quantity's variance that the columns before it must leave.
_LEAST_OWN = 0.05
_SINGULAR = 1e-6


def choose_distinct(regressors: Regressors, trials: Trials, model: TaskModel) -> Regressors:
    """Each quantity in turn, unless the conditions, response time and those already chosen
    explain nearly all of it in the median run, or all of it in any. `trials` are of all runs."""
    table, chosen, repeated = trials.table, list[str](), list[str]()
    design = np.column_stack([np.ones(len(table)), trials.conditions.to_numpy(float)])
    # What happens at the outcome repeats nothing at the cue, so each time has its own columns.
    designs = {True: design, False: design}
    if model.settings.adjust_response_time:
        designs[False] = _with_column(design, response_times(trials))
    runs = [np.asarray(rows) for rows in table.groupby("run").indices.values()]
    given, partners = dict(designs), {one.name: one.beside for one in regressors.quantities}
    for name in regressors.chosen:
        values, is_late = regressors.values[name].to_numpy(float), name in regressors.at_outcome
        design, apart = designs[is_late], given[is_late]
        # A slow learner's prediction error is nearly the outcome, and is meant to stand beside it.
        for other in chosen:
            if other not in partners[name] and (other in regressors.at_outcome) == is_late:
                apart = _with_column(apart, regressors.values[other].to_numpy(float))
        shares = np.array(
            [[_own_share(values[rows], own[rows]) for own in (apart, design)] for rows in runs]
        )
        shares = shares[~np.isnan(shares).any(axis=1)]
        if not len(shares) or np.median(shares[:, 0]) < _LEAST_OWN or shares.min() < _SINGULAR:
            repeated.append(name)
        else:
            chosen.append(name)
            designs[is_late] = _with_column(design, values)
    note = Note.notice(
        "regressors_repeated",
        f"A whole design (SPM, nilearn) leaves out {', '.join(repeated)}, which its other columns "
        "nearly repeat. Choose with behaviour.regressors.",
        regressors=repeated,
    )
    return replace(
        regressors, chosen=tuple(chosen), notes=regressors.notes + (note,) * bool(repeated)
    )


def _with_column(design: Array, values: Array) -> Array:
    return np.column_stack([design, np.nan_to_num(values), np.isnan(values)])


def _own_share(values: Array, design: Array) -> float:
    """NaN in a run where it does not vary, or that is too short to judge."""
    known = ~np.isnan(values)
    if known.sum() <= design[known].any(axis=0).sum() + 1 or not np.ptp(values[known]):
        return np.nan
    centred, basis = values[known] - values[known].mean(), column_space(design[known]).basis
    return float(1 - ((basis.T @ centred) ** 2).sum() / (centred @ centred))
