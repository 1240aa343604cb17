"""A model with its coding and formulas, and a table's trials grouped into its cells."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from ...pipeline.arrays import Array
from ...pipeline.bids.index import natural_order
from ...pipeline.errors import InputError
from ...pipeline.tabular.values import find_column
from ..model import CategoricalModel, Coded, Columns, Model, Parameter, run_edges, take
from ..screening.counts import row_weights
from ..settings import Label
from .formulas import (
    MOST_TERMS,
    Formula,
    apply_statements,
    columns_of,
    find_ties,
    learn_formula,
    too_many_terms,
)


@dataclass(frozen=True)
class Specification:
    """A coded model, with a fixed value or a formula for each of its parameters."""

    model: Model
    #: The value of each fixed parameter, and the formula of each free one.
    fixed: Mapping[str, float]
    formulas: Mapping[str, Formula]
    #: For each tied parameter, the one whose value it takes.
    tied: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def free(self) -> tuple[Parameter, ...]:
        return tuple(each for each in self.model.parameters() if each.name in self.formulas)

    @cached_property
    def terms(self) -> list[tuple[str, str]]:
        """The parameter and the term of each coefficient."""
        return [(p.name, term) for p in self.free for term in self.formulas[p.name].terms]

    @cached_property
    def term_names(self) -> list[str]:
        """Each coefficient's parameter and term in one label, such as 'drift stimulus[old]'."""
        return [f"{name} {term}".removesuffix(" Intercept") for name, term in self.terms]

    @cached_property
    def is_level(self) -> Array:
        """Whether each coefficient is a value of its parameter, and not a slope or a difference."""
        return np.array([self.formulas[name].is_level(term) for name, term in self.terms])

    @cached_property
    def owners(self) -> Array:
        """For each coefficient, its parameter's place in `free`."""
        widths = [len(self.formulas[parameter.name].terms) for parameter in self.free]
        return np.repeat(np.arange(len(widths)), widths)

    @cached_property
    def owner_edges(self) -> Array:
        return run_edges(self.owners)

    @cached_property
    def ranges(self) -> Array:
        """[low / high / scale, free parameter]."""
        return np.array([(p.low, p.high, p.scale) for p in self.free], float).T

    def combine(self, design: Array, coefficients: Array, resting: Array) -> Array:
        """[free parameter, cell], from arrays of [cell, coefficient] and `Arranged.resting`."""
        return np.add.reduceat(design * coefficients, self.owner_edges[:-1], axis=1).T + resting.T

    def values(self, raw: Array) -> tuple[dict[str, Array], Array]:
        """Every parameter by cell, inside its limits, and how far `raw` lay outside, in scales."""
        low, high, scale = self.ranges[:, :, None]
        values = {name: np.full(raw.shape[1], float(value)) for name, value in self.fixed.items()}
        inside = np.ascontiguousarray(np.clip(raw, low, high))
        values |= zip((parameter.name for parameter in self.free), inside, strict=True)
        squares = (((raw - inside) / scale) ** 2).sum(axis=0)
        for name, source in self.tied.items():
            own = self._parameters[name]
            values[name] = np.clip(values[source], own.low, own.high)
            squares += ((values[name] - values[source]) / own.scale) ** 2
        allowed = dict(self.model.feasible(values))
        for name, value in values.items():
            if allowed[name] is not value:
                squares += ((allowed[name] - value) / self._parameters[name].scale) ** 2
        return allowed, np.sqrt(squares) * (squares > 1e-24)

    @cached_property
    def _parameters(self) -> dict[str, Parameter]:
        return {parameter.name: parameter for parameter in self.model.parameters()}


@dataclass(frozen=True)
class CellTrials:
    """The usable trials, sorted into cells: trials of one participant that the model treats alike.

    `data` is by trial. `design` is [cell, coefficient]. `resting` [cell, free parameter] holds a
    parameter's default where it does not act, and 0 elsewhere.
    """

    participants: list[str]
    positions: Array
    data: dict[str, Array]
    cell_edges: Array
    design: Array
    resting: Array
    dropped: dict[str, int]

    @property
    def cell_data(self) -> dict[str, Array]:
        return take(self.data, self.cell_edges[:-1])

    @property
    def subjects(self) -> Array:
        """Each cell's place in `participants`."""
        return self.data["subject"][self.cell_edges[:-1]]


def specify(
    model: Model,
    table: pd.DataFrame,
    statements: Sequence[str],
    reference: Mapping[str, Label] = {},
) -> Specification:
    """Bind a model and its formulas to a table of trials.

    `model` has its coding. Levels and terms are learnt from the trials that can be used.
    """
    parameters = apply_statements(model.parameters(), statements)
    tied, design = find_ties(parameters, statements), model.code_design(table)
    usable, dropped = _sift(
        [design.dropped, model.code_outcomes(table).dropped], np.ones(len(table))
    )
    if not usable.any():
        raise nothing_left(dropped)
    frame = _with_design(table, design)
    answers = {"response", "rating", "confidence", "remember_know"}
    if not isinstance(model, CategoricalModel):
        answers = {"response", "response_time", *["outcome"] * model.sequential}
    learnt: dict[tuple[str, str | None], Formula] = {}
    formulas = {}
    for parameter in parameters:
        if (text := parameter.formula) is None:
            continue
        if circular := answers.intersection(find_column(frame, n) or n for n in columns_of(text)):
            cause = f"The formula of '{parameter.name}' uses '{min(circular)}', which is modelled."
            raise InputError(cause, "Use only what does not follow from the response.")
        if (key := (text, parameter.acts_on)) not in learnt:
            rows = usable & _acts(parameter, design.columns, len(table))
            learnt[key] = (
                Formula() if text == "1" else learn_formula(text, frame.loc[rows], reference)
            )
        formulas[parameter.name] = learnt[key]
    if not formulas:
        raise InputError("Every parameter is fixed.", "Leave at least one to be fitted.")
    if sum(len(formula.terms) for formula in formulas.values()) > MOST_TERMS:
        raise too_many_terms("The model")
    fixed = {
        p.name: float(p.default) for p in parameters if p.formula is None and p.name not in tied
    }
    return Specification(model, fixed, formulas, tied)


def group_by_cell(
    specification: Specification, table: pd.DataFrame, answered: bool = True
) -> CellTrials:
    """Code a table's usable trials, and group them by participant and cell of the design.

    Unless `answered`, the responses are neither read nor needed.
    """
    model = specification.model
    design = model.code_design(table)
    outcomes = model.code_outcomes(table) if answered else Coded()
    factors, lacking = _code_factors(specification, _with_design(table, design), design.columns)
    weight = row_weights(table) if isinstance(model, CategoricalModel) else np.ones(len(table))
    reasons = [design.dropped, outcomes.dropped, lacking]
    usable, dropped = _sift(reasons, weight)
    participant = table["participant_id"].to_numpy()
    participants = sorted(pd.unique(participant[usable]), key=natural_order)
    subject = pd.Index(participants).get_indexer(pd.Index(participant))
    costly, cheap = (
        [code for p in specification.free if p.cheap == kind for code in factors[p.name].values()]
        for kind in (False, True)
    )
    if model.sequential:
        positions, weight = np.flatnonzero(subject >= 0), weight * usable
        positions = positions[np.lexsort((design.columns["order"][positions], subject[positions]))]
        for code in (*costly, *cheap):  # a trial that lacks a covariate learns as the last one did
            code[positions] = pd.Series(code[positions]).ffill().bfill()
        acting = [design.columns[p.acts_on] for p in specification.free if p.acts_on]
        keys = [subject, *costly, *cheap, *acting]
    else:
        keys = [subject, *costly, *design.columns.values(), *cheap]
        keys = [np.nan_to_num(key, nan=-np.inf) for key in {id(key): key for key in keys}.values()]
        positions = np.flatnonzero(usable)
        order = [key[positions] for key in (*keys, *outcomes.columns.values())]
        positions = positions[np.lexsort(order[::-1])]
    edges = run_edges(*(key[positions] for key in keys))
    first = positions[edges[:-1]]
    matrix, resting = _cell_design(specification, factors, take(design.columns, first), first)
    columns = {**design.columns, **outcomes.columns, "subject": subject, "weight": weight}
    data = take(columns, positions)
    return CellTrials(participants, positions, data, edges, matrix, resting, dropped)


def cell_factors(
    specification: Specification, table: pd.DataFrame, trials: CellTrials
) -> dict[str, dict[str, Array]]:
    """Each free parameter's coded factors, in each cell of the `trials` of this table."""
    design, first = specification.model.code_design(table), trials.positions[trials.cell_edges[:-1]]
    factors = _code_factors(specification, _with_design(table, design), design.columns)[0]
    return {name: take(codes, first) for name, codes in factors.items()}


def nothing_left(dropped: Mapping[str, int]) -> InputError:
    """The error for a table with no usable trial. `dropped` counts trials by the reason."""
    reasons = "; ".join(f"{reason}: {count}" for reason, count in dropped.items())
    cause = f"No trial can be fitted ({reasons or 'every count is 0'})."
    return InputError(cause, "Check which columns have the roles, and their codes.")


def _with_design(table: pd.DataFrame, design: Coded) -> pd.DataFrame:
    return table.assign(**{name: c for name, c in design.columns.items() if name not in table})


def _acts(parameter: Parameter, columns: Columns, n_rows: int) -> Array:
    return columns[parameter.acts_on] if parameter.acts_on else np.ones(n_rows, bool)


def _sift(reasons: Iterable[Columns], weight: Array) -> tuple[Array, dict[str, int]]:
    """The usable rows, and the others counted under the first reason that applies."""
    usable, dropped = np.ones(len(weight), bool), {}
    for reason, rows in (pair for masks in reasons for pair in masks.items()):
        if count := round(weight[usable & rows].sum()):
            dropped[reason] = dropped.get(reason, 0) + count
        usable &= ~rows
    return usable, dropped


def _code_factors(
    specification: Specification, frame: pd.DataFrame, columns: Columns
) -> tuple[dict[str, dict[str, Array]], dict[str, Array]]:
    """Each free parameter's coded factors, 0 where it does not act, and the rows that lack one."""
    coded, lacking, shared = {}, {}, {}
    for parameter in specification.free:
        formula = specification.formulas[parameter.name]
        if (key := (formula.text, parameter.acts_on)) not in shared:
            acts, shared[key] = _acts(parameter, columns, len(frame)), {}
            for name, factor in formula.factors.items():
                code = shared[key][name] = np.where(acts, factor.code(frame), 0)
                reason = f"no value of {name}"
                lacking[reason] = lacking.get(reason, False) | _lacks(code, acts, frame)
        coded[parameter.name] = shared[key]
    return coded, lacking


def _lacks(code: Array, acts: Array, frame: pd.DataFrame) -> Array:
    """The rows without a value, and all those of a person who never has one where it is needed."""
    if not (missing := np.isnan(code)).any():
        return missing
    people = frame["participant_id"].to_numpy()
    never = set(people[missing]) - set(people[acts & ~missing])
    return missing | pd.Index(people).isin(never)


def _cell_design(
    specification: Specification, factors: Mapping[str, Columns], cells: Columns, first: Array
) -> tuple[Array, Array]:
    blocks, resting, shared = [], [], {}
    for parameter in specification.free:
        formula, acts = specification.formulas[parameter.name], _acts(parameter, cells, len(first))
        if (key := (formula.text, parameter.acts_on)) not in shared:
            coded = take(factors[parameter.name], first)
            shared[key] = formula.matrix(coded, len(first)) * acts[:, None]
        blocks.append(shared[key])
        resting.append(np.where(acts, 0.0, parameter.default))
    return np.hstack(blocks), np.column_stack(resting)
