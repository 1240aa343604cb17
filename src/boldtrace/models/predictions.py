"""From a fit back to trials. Every result has the rows, the order and the index of the table."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..pipeline.arrays import Array
from ..pipeline.errors import InputError, suggest
from .engine.posterior.draws import SAVED_DRAWS
from .engine.specification import group_by_cell
from .engine.uncertainty import NO_DATA, NOT_CONVERGED, NOT_IDENTIFIED
from .model import CategoricalModel, Columns, Model, Quantity, take
from .registry import find_model
from .results import Fit, Part
from .rt.responses import MISSED, as_answers
from .screening.counts import COUNTS, holds_counts, row_weights
from .settings import BehaviourSettings, changed
from .trial_table import coded_model, split, with_roles

SURPRISE = Quantity("surprise", "negative log-likelihood of the trial's response under the fit")
_MOST_SIMULATED = 50_000_000
#: The posterior draws over which a trial-wise quantity is averaged.
_BLOCK = 20
_MOST_LEVELS, _FEWEST_TRIALS = 12, 20


@dataclass(frozen=True)
class FittedRows:
    """The usable trials of one part of a fit. `positions` are their rows in the table."""

    model: Model
    positions: Array
    values: Columns
    data: Columns


def fitted_rows(
    fit: Fit, table: pd.DataFrame, draw: int | None = None, answered: bool = True
) -> list[FittedRows]:
    """A table's trials with the fitted parameters' values on each, for each part of the fit.

    `draw` numbers a seeded draw from the fit's uncertainty, to be used for the estimates.

    Counts in wide form are first made long, and `positions` then count the long rows.
    """
    return next(drawn_rows(fit, table, [draw], answered))


def drawn_rows(
    fit: Fit, table: pd.DataFrame, draws: Iterable[int | None], answered: bool = True
) -> Iterator[list[FittedRows]]:
    """`fitted_rows` for each of `draws`, with the table coded only once."""
    table = _shaped(fit, table)
    if strangers := sorted(set(table["participant_id"].unique()) - set(fit.participants)):
        cause = f"The fit of '{fit.label}' does not include participant '{strangers[0]}'."
        raise InputError(cause, suggest(strangers[0], fit.participants))
    levels = {tuple(level.values()): rows for level, rows in split(table, fit.by)}
    coded = [
        (number, part, rows, group_by_cell(part.specification, table.iloc[rows], answered))
        for number, part in enumerate(fit.parts)
        if (rows := levels.get(tuple(part.level.values()))) is not None
    ]
    for draw in draws:
        found = []
        for number, part, rows, trials in coded:
            specification = part.specification
            subjects = pd.Index(part.participants).get_indexer(pd.Index(trials.participants))
            coefficients = drawn_coefficients(part, None if draw is None else [draw, number])
            by_cell = np.vstack([coefficients, np.full(coefficients.shape[1], np.nan)])
            raw = specification.combine(
                trials.design, by_cell[subjects[trials.subjects]], trials.resting
            )
            cell = np.repeat(np.arange(raw.shape[1]), np.diff(trials.cell_edges))
            if len(known := np.flatnonzero(np.isfinite(raw.sum(axis=0)[cell]))):
                values = take(specification.values(np.nan_to_num(raw))[0], cell[known])
                positions = rows[trials.positions[known]]
                model, data = specification.model, take(trials.data, known)
                values = model.recall(values, data) if answered else values
                found.append(FittedRows(model, positions, values, data))
        yield found


def design_columns(fit: Fit, table: pd.DataFrame) -> list[str]:
    """The stimulus and the formulas' few-valued columns, as far as trials fill their cells."""
    formulas = [formula for part in fit.parts for formula in part.specification.formulas.values()]
    used = [factor.column for formula in formulas for factor in formula.factors.values()]
    shown = [name for name in ("stimulus", "trial_type") if name in table][:1]
    chosen, n_conditions = list[str](), 1
    for name in dict.fromkeys([*shown, *used]):
        if name in table and len(table[name].unique()) <= _MOST_LEVELS:
            count = len(table[[*chosen, name]].drop_duplicates())
            if n_conditions < count <= len(table) / _FEWEST_TRIALS:
                chosen, n_conditions = [*chosen, name], count
    return chosen


def describe_quantities(fit: Fit) -> tuple[Quantity, ...]:
    """The trial-wise quantities that a fit can give: its model's own, and surprise."""
    return *fit.parts[0].specification.model.quantities(), SURPRISE


def trial_quantities(fit: Fit, table: pd.DataFrame, draw: int | None = None) -> pd.DataFrame:
    """The model's quantities on each trial of `table`, given the response that was made.

    There is a column for each of `describe_quantities(fit)`, and the index is the table's. A missed
    or dropped trial has NaN. A pooled fit gives their means over its posterior. With `draw`, the
    estimates are replaced by that seeded draw from their uncertainty.
    """
    _refuse_wide(fit, table)
    draws = range(_BLOCK) if draw is None and fit.sampled else [draw]
    drawn = [_quantities(fit, parts, len(table)) for parts in drawn_rows(fit, table, draws)]
    return pd.DataFrame(pd.concat(drawn).groupby(level=0).mean()).set_axis(table.index)


def _quantities(fit: Fit, parts: list[FittedRows], n_rows: int) -> pd.DataFrame:
    columns = {each.name: np.full(n_rows, np.nan) for each in describe_quantities(fit)}
    for rows in parts:
        if not (answered := rows.data["outcome"] != MISSED).any():
            continue
        if rows.model.sequential:  # a choice that is not scored has still taught something
            answered |= rows.data.get("choice", MISSED) != MISSED
        given = answered | rows.model.sequential
        values, data = take(rows.values, given), take(rows.data, given)
        with np.errstate(all="ignore"):
            surprise = np.where(
                data["weight"] > 0, -np.log(rows.model.likelihood(values, data)), np.nan
            )
            found = {**rows.model.trialwise(values, data), SURPRISE.name: surprise}
        for name, column in columns.items():
            known = answered[given] & np.isfinite(found[name])
            column[rows.positions[given]] = np.where(known, found[name], np.nan)
    return pd.DataFrame(columns)


def parameter_values(fit: Fit, table: pd.DataFrame, draw: int | None = None) -> pd.DataFrame:
    """Every parameter on every trial. `draw` is as for `trial_quantities`."""
    _refuse_wide(fit, table)
    columns: dict[str, Array] = {}
    for rows in fitted_rows(fit, table, draw, answered=False):
        for name, value in rows.values.items():
            columns.setdefault(name, np.full(len(table), np.nan))[rows.positions] = value
    return pd.DataFrame(columns, index=table.index)


def unidentified(fit: Fit, quantity: str | Quantity) -> list[str]:
    """The parameters that a quantity rests on and the data did not determine, and for how many."""
    if isinstance(quantity, str):
        quantity = {each.name: each for each in describe_quantities(fit)}[quantity]
    needs = quantity.depends_on
    used = {
        parameter.name
        for part in fit.parts
        for parameter in part.specification.free
        if not needs or parameter.name in needs or parameter.ordered_group in needs
    }
    rows = fit.parameters
    doubted = rows["flag"].isin([NOT_IDENTIFIED, NOT_CONVERGED]) & rows["parameter"].isin(
        list(used)
    )
    counts = rows.loc[doubted].groupby("parameter", sort=False)["participant_id"].nunique()
    everyone = rows["participant_id"].nunique()
    return [f"{name} ({count} of {everyone} participants)" for name, count in counts.items()]


def simulate_fit(
    fit: Fit, table: pd.DataFrame, seed: int = 0, draw: int | None = None
) -> pd.DataFrame:
    """The trials of `table`, with responses simulated from each participant's fitted parameters.

    Response times are in seconds. A table of counts becomes one of single trials. `draw` is as for
    `fitted_rows`.
    """
    shaped = single_trials(fit, table)
    random = np.random.default_rng(seed)
    pieces = [
        _answered(rows, shaped.iloc[rows.positions], random)
        for rows in fitted_rows(fit, shaped, draw, answered=False)
    ]
    return pd.concat(pieces).sort_index()


def simulate(
    table: pd.DataFrame,
    model: str,
    values: Mapping[str, Any],
    seed: int = 0,
    settings: BehaviourSettings | None = None,
    **changes: Any,
) -> pd.DataFrame:
    """The table's trials with simulated responses, lapses included.

    `values` gives a parameter one number, or one for each row; the others take their defaults. A
    rating model finds its scale in `ratings`, or in the table's own answers.
    """
    kind = find_model(model)
    shaped = kind.reshape(with_roles(table))
    coded = coded_model(kind, shaped, changed(settings, **changes))
    parameters = {parameter.name: parameter for parameter in coded.parameters()}
    for name in values.keys() - parameters.keys():
        raise InputError(f"'{name}' is not a parameter of {model}.", suggest(name, parameters))
    by_row = {}
    for name, parameter in parameters.items():
        value = np.full(len(shaped), values.get(name, parameter.default), float)
        if not ((value >= parameter.low) & (value <= parameter.high)).all():
            cause = f"'{name}' must lie between {parameter.low:g} and {parameter.high:g}."
            raise InputError(cause, f"It is the {parameter.meaning}.")
        by_row[name] = value
    design = coded.code_design(shaped)
    for reason in (reason for reason, rows in design.dropped.items() if rows.any()):
        raise InputError(f"Some trials cannot be simulated: {reason}.", "Leave them out.")
    order = np.argsort(design.columns["order"]) if coded.sequential else np.arange(len(shaped))
    rows = FittedRows(
        coded, order, coded.feasible(take(by_row, order)), take(design.columns, order)
    )
    answered = _answered(rows, shaped.iloc[order], np.random.default_rng(seed))
    return answered.sort_index().drop(columns="row")


def _shaped(fit: Fit, table: pd.DataFrame) -> pd.DataFrame:
    return fit.parts[0].specification.model.reshape(with_roles(table))


def _refuse_wide(fit: Fit, table: pd.DataFrame) -> None:
    if len(fit.parts[0].specification.model.reshape(table)) != len(table):
        raise InputError("A table of counts in columns has no trials.", "Give one row to a trial.")


def drawn_coefficients(part: Part, seed: list[int] | None) -> Array:
    """[subject, term]: the estimates, or the draw that `seed` numbers along with the part."""
    estimates = part.estimates
    if seed is None:
        return estimates.coefficients
    if part.posterior:
        # Each block of draws is centred on the posterior's mean, so that few of them are enough.
        blocks = part.posterior.own_draws(SAVED_DRAWS).reshape(_BLOCK, -1, *estimates.flags.shape)
        block = blocks[:, seed[0] // _BLOCK % blocks.shape[1]].astype(float)
        return estimates.coefficients + block[seed[0] % _BLOCK] - block.mean(axis=0)
    spectrum, axes = np.linalg.eigh(estimates.covariance)
    noise = np.random.default_rng(seed).normal(size=spectrum.shape)
    away = np.einsum("uij,uj->ui", axes, noise * np.sqrt(np.maximum(spectrum, 0)))
    return estimates.coefficients + away * (estimates.flags != NO_DATA)


def single_trials(fit: Fit, table: pd.DataFrame) -> pd.DataFrame:
    """The table with its roles, and a row for each trial where it held counts."""
    model, table = fit.parts[0].specification.model, _shaped(fit, table)
    if not isinstance(model, CategoricalModel) or not holds_counts(table):
        return table
    if (counts := row_weights(table).round()).sum() > _MOST_SIMULATED:
        raise InputError(f"Over {_MOST_SIMULATED:,} trials are too many to simulate.", "Use fewer.")
    rows = np.repeat(np.arange(len(table)), counts.astype(int))
    return table.drop(columns=list(COUNTS), errors="ignore").iloc[rows].reset_index(drop=True)


def _answered(rows: FittedRows, table: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    model = rows.model
    columns = model.decode_outcomes(model.draw(rows.values, rows.data, random))
    if model.coding.get("scored"):
        columns["response"] = as_answers(table, columns["response"], model.coding)
    # The real times would otherwise stay behind under their other name.
    stale = [name for name in table if str(name).casefold() == "rt" and "response_time" in columns]
    return table.drop(columns=stale).assign(**columns)
