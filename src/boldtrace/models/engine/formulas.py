"""A parameter's formula or fixed value, and its design matrix.

formulaic would run any Python in a formula. Here it only ever looks columns up: the few functions
that are allowed are applied beforehand.
"""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ...pipeline.arrays import Array
from ...pipeline.bids.events.roles import CATEGORIES, LABELS, relabel
from ...pipeline.bids.index import natural_order
from ...pipeline.errors import InputError, suggest
from ...pipeline.formulas import CALL, FUNCTIONS, parse_formula
from ...pipeline.tabular.values import as_label, as_numbers, find_column, spells_numbers
from ...pipeline.wording import quote_some
from ..model import Parameter
from ..settings import Label

MOST_TERMS = 300

_STATEMENT = re.compile(r"\s*(\w+)\s*([~=])\s*(\S.*?)\s*", re.DOTALL)


@dataclass(frozen=True)
class Factor:
    """A column as a formula uses it: with `levels`, or as (function(x) - centre) / spread."""

    column: str
    function: str = ""
    levels: Sequence[str] | None = None
    centre: float = 0.0
    spread: float = 1.0

    def code(self, table: pd.DataFrame) -> Array:
        """Numbers, or the place of each row's level; NaN where there is none."""
        values = _column(table, self.column)
        if self.levels is not None:
            places = {level: place for place, level in enumerate(self.levels)}
            return relabel(values, lambda v: places.get(as_label(v), np.nan)).astype(float)
        numbers = as_numbers(values, self.column)
        with np.errstate(all="ignore"):
            numbers = FUNCTIONS.get(self.function, np.asarray)(numbers)
        return np.where(np.isfinite(numbers), (numbers - self.centre) / self.spread, np.nan)


@dataclass(frozen=True)
class Formula:
    """A right-hand side with all that it learnt from the data, so that it codes new rows alike."""

    text: str = "1"
    factors: dict[str, Factor] = field(default_factory=dict)
    terms: Sequence[str] = ("Intercept",)
    #: Terms left out because the others already determine them.
    aliased: Sequence[str] = ()

    def is_level(self, term: str) -> bool:
        """Whether the term is the intercept, or one cell's own value."""
        of_cells = all(part.endswith("]") for part in re.split(r":(?![^\[]*\])", term))
        return term == "Intercept" or (of_cells and "[T." not in term)

    def matrix(self, coded: dict[str, Array], n_rows: int) -> Array:
        """[row, term], from each factor's `code`."""
        if not self.factors:
            return np.ones((n_rows, 1))
        return _materialise(self, coded)[list(self.terms)].to_numpy(float)


@dataclass(frozen=True)
class Tie:
    """A parameter's value is that of the parameter `source`."""

    source: str


def read_statement(statement: str) -> tuple[str, str | float | Tie]:
    """'drift ~ a * b' gives ('drift', 'a * b'), 'drift = 1' a number, and 'a = b' a `Tie`."""
    remedy = (
        "Write a formula as 'drift ~ stimulus', a fixed value as 'drift = 1', or a tie as "
        "'error_drift = drift'."
    )
    if not (parts := _STATEMENT.fullmatch(statement)):
        raise InputError(f"'{statement}' is neither a formula nor a value.", remedy)
    try:
        return parts[1], parts[3] if parts[2] == "~" else float(parts[3])
    except ValueError:
        if parts[3].isidentifier():
            return parts[1], Tie(parts[3])
        raise InputError(f"In '{statement}', '{parts[3]}' is not a number.", remedy) from None


def find_ties(parameters: Sequence[Parameter], statements: Sequence[str]) -> dict[str, str]:
    """Each tied parameter's source, which is not itself tied."""
    stated, known = dict(map(read_statement, statements)), {p.name: p for p in parameters}
    ties = {name: said.source for name, said in stated.items() if isinstance(said, Tie)}
    for name, source in ties.items():
        where = f"In '{name} = {source}', "
        if source not in known:
            remedy = f"{suggest(source, known)} For a formula, write '{name} ~ {source}'."
            raise InputError(f"{where}'{source}' is not a number or a parameter.", remedy)
        if name not in known:
            raise InputError(f"{where}'{name}' is a set of parameters.", "Tie one at a time.")
        if source in ties:
            raise InputError(f"{where}'{source}' is itself tied.", "Tie both to a third.")
        if known[name].acts_on != known[source].acts_on:
            raise InputError(f"{where}the two act on different trials.", "Fix one, or free both.")
    return ties


def names_of(parameters: Sequence[Parameter]) -> set[str]:
    """What a statement may name."""
    return {name for each in parameters for name in (each.name, each.ordered_group) if name}


def apply_statements(
    parameters: Sequence[Parameter], statements: Sequence[str]
) -> tuple[Parameter, ...]:
    """The parameters with the user's formulas and values. A later statement replaces an earlier."""
    stated = dict(map(read_statement, statements))

    def restate(parameter: Parameter) -> Parameter:
        said = stated.get(parameter.name, stated.get(parameter.ordered_group or ""))
        if isinstance(said, Tie):
            return replace(parameter, formula=None)
        if said is None or isinstance(said, str):
            return replace(parameter, formula=said or parameter.formula)
        if not parameter.low <= said <= parameter.high:
            remedy = f"It is the {parameter.meaning}, from {parameter.low:g} to {parameter.high:g}."
            raise InputError(f"'{parameter.name}' cannot be {said:g}.", remedy)
        return replace(parameter, formula=None, default=said)

    return tuple(map(restate, parameters))


def as_categories(statement: str, columns: Collection[str]) -> str:
    """The statement with C around each of these columns that stands bare in its formula."""
    name, tilde, formula = statement.partition("~")

    def wrapped(match: re.Match[str]) -> str:
        return f"C({match[0]})" if match[0].strip("`") in columns else match[0]

    return name + tilde + re.sub(rf"{CALL.pattern}|`[^`]+`|[\w.]+", wrapped, formula)


def columns_of(text: str) -> list[str]:
    """The columns of the trials that the right-hand side of a formula uses."""
    return [column for _, column in parse_formula(text)[1].values()]


def learn_formula(text: str, table: pd.DataFrame, reference: Mapping[str, Label] = {}) -> Formula:
    """Find the levels, centres and terms of a right-hand side in `table`.

    `reference` names the level that comes first, by column.
    """
    if text == "1":
        return Formula()
    terms, uses = parse_formula(text)
    factors = {
        name: _from_reference(_learn_factor(*use, table), reference) for name, use in uses.items()
    }
    coded = pd.DataFrame({name: factor.code(table) for name, factor in factors.items()})
    if not factors:
        return Formula(text)
    if (distinct := coded.dropna().drop_duplicates()).empty:
        cause = f"No trial has a value for everything in the formula '{text}'."
        raise InputError(cause, "Check its columns for missing values.")
    widths = {name: len(factor.levels or [0]) for name, factor in factors.items()}
    if sum(math.prod(widths[name] for name in term) for term in terms) > 4 * MOST_TERMS:
        raise too_many_terms(f"The formula '{text}'")
    columns = {name: distinct[name].to_numpy() for name in factors}
    matrix = _materialise(Formula(text, factors), columns)
    matrix = matrix.loc[:, (matrix != 0).any()]
    if matrix.empty:
        raise InputError(f"The formula '{text}' is 0 on every trial.", "Check its columns.")
    new, names = independent_columns(matrix.to_numpy(float)), np.array(matrix.columns)
    return Formula(text, factors, tuple(map(str, names[new])), tuple(map(str, names[~new])))


def too_many_terms(what: str) -> InputError:
    """The error for a formula with too many terms. `what` begins its sentence."""
    return InputError(
        f"{what} has more than {MOST_TERMS} terms.",
        "Is a column of items, or of numbers written as text, being used as a condition?",
    )


def _column(table: pd.DataFrame, name: str) -> Array:
    if (found := find_column(table.columns, name)) is None:
        remedy = suggest(name, table.columns)
        raise InputError(f"A formula uses '{name}', and there is no such column.", remedy)
    return np.asarray(table[found])


def _learn_factor(function: str, column: str, table: pd.DataFrame) -> Factor:
    values, column = _column(table, column), find_column(table.columns, column) or column
    distinct = [value for value in pd.unique(values) if not pd.isna(value)]
    is_text = any(isinstance(value, str) for value in distinct)
    if (
        is_text
        and not function
        and column not in (*LABELS, *CATEGORIES, "session")
        and spells_numbers(values)
    ):
        raise InputError(
            f"The column '{column}' could hold labels or numbers: "
            f"{quote_some(sorted(map(as_label, distinct)))}.",
            f"Write C({column}) for a term for each label, or center({column}) for a slope.",
        )
    if function == "C" or (is_text and not function):
        ordered = sorted(distinct, key=lambda v: natural_order(as_label(v)) if is_text else v)
        return Factor(column, function, tuple(dict.fromkeys(map(as_label, ordered))))
    factor = Factor(column, function)
    if function not in ("scale", "center"):
        return factor
    numbers = factor.code(table)
    if len(numbers := numbers[~np.isnan(numbers)]) < 2:
        return factor
    spread = float(numbers.std(ddof=1)) if function == "scale" else 1.0
    return replace(factor, centre=float(numbers.mean()), spread=spread or 1.0)


def _from_reference(factor: Factor, reference: Mapping[str, Label]) -> Factor:
    if (column := find_column(reference, factor.column)) is None:
        return factor
    if factor.levels is None:
        cause = f"'{column}' in behaviour.reference is used as a number."
        raise InputError(cause, f"Write C({column}) in the formula, for a term for each value.")
    if (first := as_label(reference[column])) not in factor.levels:
        cause = f"'{first}' in behaviour.reference is no level of '{column}'."
        raise InputError(cause, suggest(first, factor.levels))
    return replace(factor, levels=(first, *(level for level in factor.levels if level != first)))


def _materialise(formula: Formula, coded: dict[str, Array]) -> pd.DataFrame:
    from formulaic import SimpleFormula
    from formulaic.parser.types import Factor as Lookup
    from formulaic.parser.types import Term

    columns = {
        name: coded[name]
        if factor.levels is None
        else pd.Categorical.from_codes(coded[name].astype(int), pd.Index(factor.levels))
        for name, factor in formula.factors.items()
    }
    intercept = [Lookup("1", eval_method="literal")]
    terms: Any = [
        Term([Lookup(name, eval_method="lookup") for name in term] or intercept)
        for term in parse_formula(formula.text)[0]
    ]
    matrix = SimpleFormula(terms).get_model_matrix(pd.DataFrame(columns), {}, na_action="raise")
    return pd.DataFrame(np.asarray(matrix, float), columns=list(matrix.columns))


def independent_columns(matrix: Array) -> Array:
    """Which columns are no combination of those before them."""
    columns = np.asarray(np.linalg.qr(matrix / np.linalg.norm(matrix, axis=0), mode="r"))
    basis, new = np.empty((len(columns), 0)), []
    for column in columns.T:
        rest = column - basis @ (basis.T @ column)
        rest -= basis @ (basis.T @ rest)
        new.append((size := np.linalg.norm(rest)) > 1e-9)
        if new[-1]:
            basis = np.column_stack([basis, rest / size])
    return np.array(new)
