"""The tables of a fit."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtr, stdtrit

from ..pipeline.arrays import Array
from .engine.batch import FitProblem
from .engine.objectives import CountLikelihood
from .engine.optimiser import Optima
from .engine.posterior.draws import Posterior, summarise
from .engine.uncertainty import NO_DATA, ON_LIMIT, Estimates, touched
from .results import Part, information_criteria

_Z95 = float(ndtri(0.975))
#: The most log-likelihood that a finer grid may change before a fit is doubted.
_GRID_ERROR = 0.5
_GROUP_COLUMNS = [
    *("parameter", "term", "n", "mean", "spread", "standard_error", "ci_low", "ci_high", "t", "p"),
    *("n_flagged", "mean_with_limits", "r_hat", "ess"),
]


def fits_table(problem: FitProblem, found: Optima, participants: list[str]) -> pd.DataFrame:
    """The log-likelihood is that of the data alone, on the finer grid where the model has one."""
    raw = problem.raw(found.points)

    def scores(scored: FitProblem) -> dict[str, Array]:
        objective, data = scored.objective, scored.data
        with np.errstate(all="ignore"):
            predicted = scored.predict(raw)[0]
            by_row = {"log_likelihood": objective.log_likelihood(predicted, data)}
            if isinstance(objective, CountLikelihood):
                by_row |= objective.statistics(predicted, data)
            sums = {name: scored.over_cells(scored.over_rows(c)) for name, c in by_row.items()}
        return {name: np.where(np.isfinite(sum_), sum_, np.nan) for name, sum_ in sums.items()}

    columns, converged = scores(problem), found.converged
    if finer := problem.objective.model.refined():
        coarse = columns["log_likelihood"]
        columns = scores(replace(problem, objective=replace(problem.objective, model=finer)))
        converged = converged & (abs(columns["log_likelihood"] - coarse) < _GRID_ERROR)
    size, trials = touched(problem).sum(axis=1), problem.over_cells(problem.cell_trials)
    log_likelihood = columns.pop("log_likelihood")
    return pd.DataFrame(
        {
            "participant_id": participants,
            "log_likelihood": log_likelihood,
            "n_parameters": size,
            "n_trials": trials.round().astype(int),
            **information_criteria(log_likelihood, size, trials),
            **columns,
            "converged": converged,
        }
    )


def interval_columns(
    estimates: Array, errors: Array, flags: Array, resamples: Array | None
) -> dict[str, Any]:
    """95% intervals: Wald's, or percentiles of `resamples` [resample, estimate]."""
    sound = flags == ""
    low, high = estimates - _Z95 * errors, estimates + _Z95 * errors
    if resamples is not None:
        draws = pd.DataFrame(resamples)
        errors, (low, high) = draws.std().to_numpy(), draws.quantile([0.025, 0.975]).to_numpy()
    spreads = {"standard_error": errors, "ci_low": low, "ci_high": high}
    return {
        "estimate": np.where(flags == NO_DATA, np.nan, estimates),
        **{name: np.where(sound, column, np.nan) for name, column in spreads.items()},
        "identified": sound,
        "flag": pd.Series(flags, dtype="str").mask(sound).array,
    }


def parameters_table(part: Part, resamples: Array | None) -> pd.DataFrame:
    """The table of each participant's estimates.

    `resamples` are [resample, participant, coefficient].
    """
    estimates, count = part.estimates, len(part.participants)
    parameters, terms = zip(*part.specification.terms, strict=True)
    flat = (estimates.coefficients.ravel(), estimates.standard_errors.ravel())
    draws = None if resamples is None else resamples.reshape(len(resamples), -1)
    return pd.DataFrame(
        {
            "participant_id": np.repeat(np.array(part.participants, object), len(terms)),
            "parameter": parameters * count,
            "term": terms * count,
            **interval_columns(*flat, estimates.flags.ravel(), draws),
        }
    )


def sound_estimates(estimates: Estimates) -> Array:
    """Which estimates [participant, term] converged, are identified and are within their limits."""
    return (estimates.flags == "") & np.isfinite(estimates.coefficients)


def rests_on_most(counted: Array, estimates: Estimates) -> Array:
    """By term: whether over half of the participants who have trials for it are `counted`."""
    return 2 * counted.sum(axis=0) > (estimates.flags != NO_DATA).sum(axis=0)


def group_table(part: Part) -> pd.DataFrame:
    """Each term's mean over participants, and its test against 0."""
    parameters, terms = zip(*part.specification.terms, strict=True)
    columns = _pooled_means(part, part.posterior) if part.posterior else _own_means(part.estimates)
    flagged = (part.estimates.flags != "").sum(axis=0)
    table = pd.DataFrame({"parameter": parameters, "term": terms, **columns, "n_flagged": flagged})
    return table.filter(_GROUP_COLUMNS)


def _own_means(estimates: Estimates) -> dict[str, Array]:
    """A t test of the subjects' own fits.

    A mean leaves out flagged estimates, and is given only if most are left. Where some lie on a
    limit at 0, leaving them out would decide the test against 0, so there is none.
    """
    values, limited = estimates.coefficients, estimates.flags == ON_LIMIT
    counted = sound_estimates(estimates)
    own = pd.DataFrame(np.where(counted & rests_on_most(counted, estimates), values, np.nan))
    count, mean, spread = counted.sum(axis=0), own.mean().to_numpy(), own.std().to_numpy()
    testable = (spread > 0) & ~(limited & (abs(values) < 1e-9)).any(axis=0)
    errors = np.where(testable, spread, np.nan) / np.sqrt(np.maximum(count, 1))
    wider = (counted | limited) & rests_on_most(counted | limited, estimates)
    freedom = np.where(count > 1, count - 1, np.nan)
    reach = stdtrit(freedom, 0.975) * errors
    return {
        "n": count,
        "mean": mean,
        "spread": spread,
        "standard_error": errors,
        "ci_low": mean - reach,
        "ci_high": mean + reach,
        "t": mean / errors,
        "p": 2 * stdtr(freedom, -abs(mean / errors)),
        "mean_with_limits": pd.DataFrame(np.where(wider, values, np.nan)).mean().to_numpy(),
    }


def _pooled_means(part: Part, posterior: Posterior) -> dict[str, Array]:
    """The posterior's summaries. A flagged term has none, and one that cannot be 0 has no test."""
    specification, estimates = part.specification, part.estimates
    count = (np.isfinite(estimates.coefficients) & (estimates.flags != NO_DATA)).sum(axis=0)
    columns = summarise(posterior.means, count.max() - len(posterior.groups))
    spread = np.median(posterior.spread, axis=(0, 1)).astype(float)
    columns |= {"spread": np.where(spread > 0, spread, np.nan), "mean_with_limits": columns["mean"]}
    positive = (specification.ranges[0, specification.owners] >= 0) & specification.is_level
    columns |= {name: np.where(positive, np.nan, columns[name]) for name in ("t", "p")}
    sound = {name: np.where(posterior.flags == "", each, np.nan) for name, each in columns.items()}
    worst, fewest = posterior.mixing()
    return sound | {"n": count, "r_hat": worst, "ess": fewest.round()}
