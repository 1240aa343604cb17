"""From brain to behaviour: a region's response on each trial as a term of a model's parameter.

A longer trial gives a larger response by duration alone, which would pass for a lower drift. So a
formula sees only the part of the response that the trial's stimulus and response time leave.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtr

from ...models.engine.formulas import apply_statements, columns_of, read_statement
from ...models.fitting import fit
from ...models.registry import find_model
from ...models.results import Fit
from ...models.settings import BehaviourSettings
from ...models.trial_table import coded_model
from ...pipeline.arrays import Array
from ...pipeline.bids.trials import Trials, join_trials
from ...pipeline.errors import InputError
from ...pipeline.glm.design.estimability import column_space
from ...pipeline.glm.design.matrix import response_times
from ...pipeline.glm.model import TaskModel
from ...pipeline.glm.single_trials import single_trial_responses
from ...pipeline.inference.corrections import holm
from ...pipeline.notes import Note
from ...rois.cleaning import RunSeries
from .model_comparison import ALPHA, BY_CONDITION, CONDITIONS, RESPONSE_TIME, family_of, trials_of

COLUMNS = ["parameter", "term", "n", "mean", "standard_error", "t", "p"]

_FEWEST_SPARE_TRIALS = 5
_MOST_LEVELS = 8  # a column of numbers with more is a continuous covariate


@dataclass(frozen=True)
class RegionTermTests:
    """Each term that holds a region: its mean over subjects, per SD of the adjusted response.

    `beside` says what was removed from the response. Response time by condition is the stricter
    test and much the weaker, as little but the choices is left to show a link. Where answers
    are scored, each row also has the region's contrast of errors, and the link without it.
    """

    tests: pd.DataFrame
    notes: tuple[Note, ...]


def trial_responses(
    runs: Mapping[str, Sequence[RunSeries]], model: TaskModel
) -> tuple[Trials, pd.DataFrame]:
    """All trials, and each region's response on each in peak percent signal change."""
    ordered = [run for name in sorted(runs) for run in runs[name]]
    responses = [
        pd.DataFrame(
            single_trial_responses(
                run.table.to_numpy(float), trials_of(run), run.scan, model, run.confounds
            ).astype(float),
            columns=run.table.columns,
        )
        for run in ordered
    ]
    return join_trials([*map(trials_of, ordered)]), pd.concat(responses, ignore_index=True)


def regions_in(settings: BehaviourSettings, regions: Collection[str]) -> list[str]:
    """The regions that the formulas name."""
    sides = (side for _, side in map(read_statement, settings.parameters) if isinstance(side, str))
    named = {column for side in sides for column in columns_of(side)}
    return [region for region in regions if region in named]


def without_regions(settings: BehaviourSettings, regions: Collection[str]) -> BehaviourSettings:
    """The settings without any term that holds a region: for the fit that gives regressors."""
    kept = []
    for statement in settings.parameters:
        name, side = read_statement(statement)
        if not isinstance(side, str) or not set(columns_of(side)) & set(regions):
            kept.append(statement)
        elif rest := _other_terms(side, regions):
            kept.append(f"{name} ~ {rest}")
    return settings.model_copy(update={"parameters": tuple(kept)})


def link_trials(
    trials: Trials,
    responses: pd.DataFrame,
    settings: BehaviourSettings,
    seed: int = 0,
    threads: int = 1,
) -> RegionTermTests:
    """Fit the formulas that name regions to each subject, and test those terms over subjects.

    `responses` has a row for each trial and a column for each region.
    """
    regions = regions_in(settings, list(responses))
    for name in (name for name in regions if name in trials.table):
        raise InputError(f"'{name}' is both a region and a column of the events.", "Rename one.")
    covariates = _covariates(trials, without_regions(settings, regions))
    variants = {CONDITIONS: False}
    if np.isfinite(response_times(trials)).any():
        variants = {RESPONSE_TIME: False, BY_CONDITION: True}
    right = trials.answers(settings.correct).right

    def fitted_with(adjusted: pd.DataFrame) -> Fit:
        # Subjects are fitted apart, so that the spread of their estimates is an honest yardstick.
        table = pd.concat([trials.table, adjusted], axis=1)
        return fit(table, settings=settings, pool=False, bootstrap=0, seed=seed, threads=threads)

    tests = []
    notes: list[Note] = []
    for beside, by_condition in variants.items():
        adjusted = _adjusted(trials, responses.loc[:, regions], covariates, by_condition)
        fitted = fitted_with(adjusted)
        terms = _region_terms(fitted, regions)
        terms.insert(len(fitted.by) + 2, "beside", beside)
        terms["p_holm"] = holm(terms["p"])
        terms["holm_family"] = family_of(terms["p"], f"of links beside {beside}")
        if (right == 0).any() and (right == 1).any():
            apart = _adjusted(trials, responses.loc[:, regions], covariates, by_condition, right)
            contrasts = _error_contrasts(adjusted, right, trials.table["participant_id"])
            terms = _beside_errors(terms, contrasts, _region_terms(fitted_with(apart), regions))
            notes += [] if tests else _error_notes(terms)
        tests.append(terms.drop(columns="region"))
        notes += [
            Note.notice(
                "trials_dropped",
                f"The fit with regions leaves out {count} trial{'s' * (count != 1)}: {reason}.",
                count=count,
                reason=reason,
            )
            for reason, count in fitted.dropped.items()
        ]
        if min(terms["n"], default=0) < len(fitted.participants):
            notes.append(
                Note.notice(
                    "region_term_undetermined",
                    "A region's term is not determined in every subject; n counts the rest.",
                )
            )
    return RegionTermTests(pd.concat(tests, ignore_index=True), tuple(dict.fromkeys(notes)))


def _region_terms(fitted: Fit, regions: Collection[str]) -> pd.DataFrame:
    """The group's rows of the terms that hold a region, with the first such `region`."""
    factors = {
        f":{name}:": factor.column
        for part in fitted.parts
        for formula in part.specification.formulas.values()
        for name, factor in formula.factors.items()
        if factor.column in regions
    }
    held = [
        next((region for factor, region in factors.items() if factor in f":{term}:"), None)
        for term in fitted.group["term"]
    ]
    terms = fitted.group.filter([*fitted.by, *COLUMNS]).assign(region=held)
    return terms.dropna(subset="region").reset_index(drop=True)


def _error_contrasts(adjusted: pd.DataFrame, right: Array, people: Any) -> pd.DataFrame:
    """By region: the mean over subjects of errors less right answers, and its t test."""
    wrong, rest = (adjusted.loc[right == score].groupby(people).mean() for score in (0, 1))
    own = wrong - rest
    p = 2 * stdtr(own.count() - 1, -abs(own.mean() / own.sem()))
    return pd.DataFrame({"error_contrast": own.mean(), "p_error_contrast": p})


def _beside_errors(
    terms: pd.DataFrame, contrasts: pd.DataFrame, apart: pd.DataFrame
) -> pd.DataFrame:
    """Errors account for a link if the region differs on them, and without that the link is gone.

    `apart` has the terms of the fit from whose responses that difference was removed.
    """
    terms = terms.join(contrasts, "region")
    terms = terms.assign(mean_beside_errors=apart["mean"], p_beside_errors=apart["p"])
    remains = (apart["p"] <= ALPHA) & (apart["mean"] * terms["mean"] > 0)
    both = (terms["p"] <= ALPHA) & (terms["p_error_contrast"] <= ALPHA)
    return terms.assign(errors_account=both & ~remains)


def _error_notes(terms: pd.DataFrame) -> list[Note]:
    return [
        Note.caution(
            "errors_account_for_link",
            f"Errors account for the link '{row['parameter']} ~ {row['term']}'. The response of "
            f"'{row['region']}' is {abs(row['error_contrast']):.2f} SD "
            f"{'larger' if row['error_contrast'] > 0 else 'smaller'} on errors, and without that "
            "difference the link is gone. A region that only reacts to errors would give this "
            "result, so it does not show that the parameter varies.",
            parameter=row["parameter"],
            term=row["term"],
            region=row["region"],
        )
        for row in terms.loc[terms["errors_account"]].to_dict("records")
    ]


def _covariates(trials: Trials, settings: BehaviourSettings) -> list[Array]:
    """All that the model knows of a trial beforehand.

    Left in a response, a stimulus's effect would bend the curve in response time that is removed,
    and the bend would pass for a link.
    """
    if settings.model is None:
        raise InputError("A formula names a region, but there is no model.", "Set behaviour.model.")
    model = coded_model(find_model(settings.model), trials.table, settings)
    parameters = apply_statements(model.parameters(), settings.parameters)
    named = {name for one in parameters if one.formula for name in columns_of(one.formula)}
    columns = [trials.table[name].to_numpy() for name in sorted(named) if name in trials.table]
    # A learning model's design is its bookkeeping, and some of that follows from the responses.
    design = model.code_design(trials.table).columns
    coded = [design["cue"]] if model.sequential else design.values()
    return [*columns, *(column for column in coded if column.ndim == 1)]


def _adjusted(
    trials: Trials,
    responses: pd.DataFrame,
    covariates: list[Array],
    by_condition: bool,
    right: Array | None = None,
) -> pd.DataFrame:
    """What is left of the responses in each run, with an SD of 1 in each subject.

    With `right`, the difference between errors and other trials is removed too.
    """
    table, values = trials.table, responses.to_numpy(float)
    conditions, seconds = trials.conditions.to_numpy(bool), response_times(trials)
    durations, residuals = table["duration"].to_numpy(float), np.full(values.shape, np.nan)
    estimated: Any = np.isfinite(values).any(axis=1)
    for rows in table.groupby(["participant_id", "run"]).indices.values():
        if not len(rows := np.asarray(rows)[estimated[rows]]):
            continue
        discrete, curves = [*conditions[rows].T], [_curve(durations[rows])]
        for column in (covariate[rows] for covariate in covariates):
            codes, levels = pd.factorize(column)
            if column.dtype.kind == "O" or len(levels) <= _MOST_LEVELS:
                discrete.append(codes)
            else:
                curves.append(_curve(column.astype(float)))
        if right is not None:
            curves.append((right[rows] == 0)[:, None])
        timing = _curve(seconds[rows])
        if by_condition:
            timing = np.hstack([timing * kind[:, None] for kind in _cells(conditions[rows].T).T])
        basis = column_space(np.hstack([_cells(discrete), timing, *curves])).basis
        if len(rows) - basis.shape[1] >= _FEWEST_SPARE_TRIALS:
            residuals[rows] = values[rows] - basis @ (basis.T @ values[rows])
    left = pd.DataFrame(residuals, table.index, responses.columns)
    return left / left.groupby(table["participant_id"]).transform("std")


def _cells(columns: ArrayLike) -> Array:
    """[trial, cell], for each distinct combination of values in [column, trial]."""
    index = np.unique(np.transpose(columns), axis=0, return_inverse=True)[1].ravel()
    return np.eye(index.max() + 1)[index]


def _curve(values: Array) -> Array:
    return np.column_stack([np.isnan(values), np.nan_to_num(values), np.nan_to_num(values) ** 2])


def _other_terms(side: str, regions: Collection[str]) -> str:
    """A right-hand side without the regions' terms; empty if only an intercept is left."""
    import formulaic

    parse: Any = formulaic.Formula
    terms, intercept = [], "0"
    for term in parse(side):
        text = ":".join(
            f"`{factor.expr}`" if factor.eval_method.value == "lookup" else factor.expr
            for factor in term.factors
        )
        if text == "1":
            intercept = "1"
        elif not set(columns_of(text)) & set(regions):
            terms.append(text)
    return " + ".join([intercept, *terms]) if terms else ""
