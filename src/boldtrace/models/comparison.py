"""Comparing fits of the same data by information criteria, or by leaving subjects out."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..pipeline.errors import InputError
from .choice.choice_model import ChoiceModel
from .engine.batch import FitProblem
from .results import Fit
from .rt.response_time_model import ResponseTimeModel

CRITERIA = ("aic", "aicc", "bic")


def compare(fits: Sequence[Fit]) -> pd.DataFrame:
    """Compare fits of the same trials, with a row for each model.

    Pooled fits are compared by `elpd`, the log density of each subject's data given the others',
    summed over subjects. `elpd_difference` is from the best, with the standard error `elpd_se`.

    Own fits are compared by AIC, AICc and BIC, summed over subjects. `weight_<criterion>` is the
    mean over subjects of the Akaike (or Schwarz) weight, and `wins_<criterion>` counts
    the subjects whom the model fits best.
    Only models with the same number in the column `data` can be compared: the others are
    likelihoods of other data, or are pooled where these are not.
    """
    each = compare_subjects(fits)
    groups: Any = each.groupby([*fits[0].by, "data", "model"], sort=False)
    sums = groups[["log_likelihood", "n_parameters", *CRITERIA]].sum(skipna=False)
    weights = groups[[f"weight_{name}" for name in CRITERIA]].mean()
    wins = groups[[f"wins_{name}" for name in CRITERIA]].sum()
    table = pd.DataFrame({"n": groups.size()}).join([sums, weights, wins]).reset_index()
    if "elpd" not in each:
        return table
    by_criteria = [
        name for name in table if name.removeprefix("weight_").removeprefix("wins_") in CRITERIA
    ]
    table.loc[table["model"].isin([fit.label for fit in fits if fit.sampled]), by_criteria] = np.nan
    table = table.dropna(axis=1, how="all") if len(table) else table
    rivals = [*fits[0].by, "data"]
    return table.join(_elpd_differences(each, rivals), [*rivals, "model"])


def _elpd_differences(each: pd.DataFrame, rivals: list[str]) -> pd.DataFrame:
    def by(column: Any, *more: str) -> Any:
        return column.groupby([each[key] for key in (*rivals, *more)], sort=False)

    totals = by(each["elpd"], "model").transform("sum", min_count=1)
    best = each["elpd"].where(totals == by(totals).transform("max"))
    behind = by(each["elpd"] - by(best, "participant_id").transform("max"), "model")
    return pd.DataFrame(
        {
            "elpd": by(each["elpd"], "model").sum(min_count=1),
            "elpd_difference": behind.sum(min_count=1),
            "elpd_se": behind.std() * np.sqrt(behind.count()),
        }
    )


def compare_subjects(fits: Sequence[Fit]) -> pd.DataFrame:
    """Each subject's fits, with each model's weight among its rivals and whether it wins.

    A subject is left out of a set of rivals if any of them has no likelihood for that subject.
    """
    if len({fit.label for fit in fits}) < len(fits):
        raise InputError("Two fits have the same label.", "Give each its own with `label=`.")
    if len({tuple(fit.by) for fit in fits}) > 1:
        raise InputError("The fits are split by different columns.", "Fit them with one `by`.")
    kinds = [(fit.sampled, *(m for part in fit.parts for m in part.fingerprints)) for fit in fits]
    numbers = {kind: number for number, kind in enumerate(dict.fromkeys(kinds), 1)}
    tables = [fit.fits.assign(data=numbers[kind]) for fit, kind in zip(fits, kinds, strict=True)]
    each = pd.concat(tables, ignore_index=True)
    keys = list(dict.fromkeys([*fits[0].by, "data", "participant_id"]))
    failed = each["log_likelihood"].isna().groupby([each[key] for key in keys]).transform("any")
    each = each.loc[~failed].reset_index(drop=True)
    rivals = each.groupby(keys).ngroup()
    for name in CRITERIA:
        lead = each[name] - each[name].groupby(rivals).transform("min")
        support, best = np.exp(-lead / 2), lead < 1e-4
        each[f"weight_{name}"] = support / pd.Series(support).groupby(rivals).transform("sum")
        # A tie is shared.
        each[f"wins_{name}"] = best / best.groupby(rivals).transform("sum").clip(lower=1)
    return each


def fingerprints(trials: FitProblem, gathered: FitProblem) -> list[str]:
    """A hash of each subject's fitted data, whatever their coding or order.

    Two fits can be compared only where these agree.
    """
    model, data = trials.specification.model, trials.data
    if isinstance(model, ResponseTimeModel):
        rows = trials.cell_edges[trials.unit_edges]
        times = np.split(np.where(data["weight"] > 0, data["response_time"], 0), rows[1:-1])
        contents = [np.r_[len(model.outcomes()), np.sort(each[each > 0])] for each in times]
        if "cuts" in gathered.data:
            cuts = np.split(gathered.data["cuts"], gathered.unit_edges[1:-1])
            contents = [
                np.r_[a, np.sort(b, axis=None)] for a, b in zip(contents, cuts, strict=True)
            ]
    elif isinstance(model, ChoiceModel):
        unit, counts = (
            trials.cell_unit[trials.row_cell],
            np.zeros((len(trials), len(model.outcomes()))),
        )
        np.add.at(counts, (unit, data["outcome"]), data["weight"])
        contents = np.sort(counts)
    else:
        contents = np.sort(gathered.over_cells(gathered.data["counts"]).round(6))
    return [hashlib.sha256(content.tobytes()).hexdigest()[:12] for content in contents]
