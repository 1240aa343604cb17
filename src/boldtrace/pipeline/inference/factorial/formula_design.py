"""The design of a named group test, from its formula.

Quantities are centred and each factor's codes sum to zero. So a term is tested with the others at
their means, and with the levels of each other factor weighed equally (type III).
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
import pandas as pd
from scipy.linalg import helmert

from ...arrays import Array
from ...errors import AnalysisError, InputError, suggest
from ...expressions import holds, names_in
from ...formulas import FUNCTIONS, parse_formula
from ...glm.design.factors import sorted_levels
from ...notes import Note
from ...tabular.values import as_label, as_numbers, find_column
from ...wording import listed, name_some
from ..design import GroupDesign, checked_design, split_scan
from ..participant_columns import (
    as_spelled,
    column_labels,
    column_values,
    complete_rows,
    require_rows,
)
from ..settings import FormulaTest
from .anova import PersonLayout

SESSION, DISPLACEMENT, PARTICIPANT = "session", "mean_displacement", "participant_id"
#: The code of a note on scans that the test itself sets aside.
OUTSIDE_TEST = "outside_test"
_FEWEST_IN_CELL = 3

_Term = tuple[str, ...]


@dataclass(frozen=True)
class _Factor:
    """A formula's column, coded: [scan] arrays by name. A quantity has no `labels`."""

    column: str
    codes: dict[str, Array]
    description: str
    labels: Array | None = None


@dataclass(frozen=True)
class NamedModel:
    """A named group test, with what is known of the scans. `displacement` is by scan, in mm."""

    name: str
    test: FormulaTest
    participants: pd.DataFrame | None = None
    displacement: Mapping[str, float] = field(default_factory=dict)

    def design(self, scans: Iterable[str]) -> GroupDesign:
        """The design for scans such as "sub-01" or "sub-01_ses-pre", in sorted order."""
        with about_test(self.name):
            return _design(self, sorted(scans))


@contextmanager
def about_test(name: str) -> Iterator[None]:
    """An error within names this test's settings."""
    try:
        yield
    except (InputError, AnalysisError) as error:
        raise type(error)(f"group.tests.{name}: {error.cause}", error.remedy) from None


def columns_used(test: FormulaTest) -> list[str]:
    """The columns that a test's formula and its `where` mention."""
    own = [column for _, column in parse_formula(test.formula)[1].values()]
    return list(dict.fromkeys([*own, *(names_in(test.where) if test.where else ())]))


def is_by_session(test: FormulaTest) -> bool:
    """Whether each of a person's sessions is a scan of its own."""
    return any(find_column([SESSION], column) for column in columns_used(test))


def uses_displacement(test: FormulaTest) -> bool:
    """Whether the test needs each scan's mean framewise displacement."""
    return any(find_column([DISPLACEMENT], column) for column in columns_used(test))


def needs_participants(test: FormulaTest) -> bool:
    """Whether the test uses a column that only the participants' table can give."""
    own = (SESSION, DISPLACEMENT, PARTICIPANT, "true", "false")
    return not all(find_column(own, column) for column in columns_used(test))


def _design(model: NamedModel, scans: list[str]) -> GroupDesign:
    test, notes = model.test, list[Note]()
    terms, uses = parse_formula(test.formula)
    tested = _tested_terms(test, terms, uses)
    table = _chosen(_scan_table(model, scans), test, notes)
    used = [column for _, column in uses.values()]
    table, meanings = as_spelled(table, used)
    table, lacking = complete_rows(list(table.index), table.drop(columns=PARTICIPANT), used)
    notes += lacking
    levels = _stated_levels(test, table, notes)
    for column, own in levels.items():
        table = _kept(table, np.isin(list(map(as_label, table[column])), own), "levels", notes)
    repeated = {name for name, (_, column) in uses.items() if find_column([SESSION], column)}
    within = bool(tested) and all(repeated.intersection(term) for term in tested)
    if within:
        people = pd.Index([split_scan(scan)[0] for scan in table.index])
        table = _kept(
            table,
            people.duplicated(keep=False),
            "the need for two sessions",
            notes,
            "participant_lacks_session",
        )
    factors = {
        name: _factor(name, *use, table, levels.get(use[1]), meanings[use[1]], notes)
        for name, use in uses.items()
    }
    ordered = [*(term for term in terms if term and term not in tested), *tested]
    coded = [_columns([factors[name] for name in term]) for term in ordered]
    people, sessions = zip(*map(split_scan, table.index), strict=True)
    weights = 1 / np.array([people.count(one) for one in people])
    columns = {
        name: one - np.average(one, weights=weights) for own in coded for name, one in own.items()
    }
    mean = {"mean": np.ones(len(table))}
    design = GroupDesign(
        people,
        np.array(list((columns := mean | columns if tested else columns | mean).values())).T,
        tuple(columns),
        _description(test, [[factors[name] for name in term] for term in tested]),
        tuple(notes),
        sessions=tuple(one or "" for one in sessions) if any(sessions) else (),
        tested=sum(map(len, coded[len(coded) - len(tested) :])) or 1,
        within=within,
    )
    design = checked_design(design, "Simplify the formula, and see that no cell is empty.")
    if design.is_simple:
        return design
    crossed = {name for term in terms for own in tested if set(own) <= set(term) for name in term}
    return _with_cells(design, [factors[name] for name in sorted(crossed - repeated)])


def _tested_terms(
    test: FormulaTest, terms: tuple[_Term, ...], uses: dict[str, tuple[str, str]]
) -> list[_Term]:
    if () not in terms:
        raise InputError("The formula has no mean.", "Take out its '0 +' or '- 1'.")
    if any(find_column([PARTICIPANT], column) for _, column in uses.values()):
        remedy = "Leave it out: a person's sessions are kept together without it."
        raise InputError(f"The formula has {PARTICIPANT}.", remedy)
    known = {frozenset(term): term for term in terms}
    for term, name in ((one, name) for one in terms for name in one):
        if (lower := frozenset(term) - {name}) not in known:
            raise InputError(
                f"The formula has '{':'.join(term)}' without '{':'.join(sorted(lower))}'.",
                f"Write '{' * '.join(term)}'.",
            )
    wanted = [term for term in parse_formula(test.term or "1")[0] if term]
    if len(wanted) > 1 and "*" in (test.term or ""):
        raise InputError(f"The term '{test.term}' has a *.", "Write an interaction with a colon.")
    for term in wanted:
        if frozenset(term) not in known:
            names = [":".join(one) for one in terms if one]
            raise InputError(
                f"The formula has no term '{':'.join(term)}'.", suggest(":".join(term), names)
            )
    return [known[frozenset(term)] for term in wanted]


def _scan_table(model: NamedModel, scans: list[str]) -> pd.DataFrame:
    """A row for each scan. The participants' own column of displacement comes before ours."""
    people, sessions = zip(*map(split_scan, scans), strict=True) if scans else ((), ())
    given, table = model.participants, pd.DataFrame(index=pd.Index(people))
    if given is not None:
        given = given.set_index(PARTICIPANT) if PARTICIPANT in given else given
        if needs_participants(model.test):
            require_rows(people, given)
        table = given.reindex(people)
    table = table.set_axis(scans).assign(**{PARTICIPANT: people})
    if any(sessions):
        stale = find_column(table.columns, SESSION)
        table = table.drop(columns=[stale] if stale else [])
        table[SESSION] = np.array([one or np.nan for one in sessions], object)
    if model.displacement and not find_column(table.columns, DISPLACEMENT):
        table[DISPLACEMENT] = [model.displacement.get(scan, np.nan) for scan in scans]
    for column in columns_used(model.test):
        if not find_column([*table.columns, "true", "false"], column):
            remedy = suggest(column, table.columns)
            if find_column([SESSION], column):
                remedy = "The scans have no ses- labels."
            elif given is None or find_column([DISPLACEMENT], column):
                remedy = "Give a participants.tsv with that column."
            raise InputError(f"The participants have no column '{column}'.", remedy)
    return table


def _chosen(table: pd.DataFrame, test: FormulaTest, notes: list[Note]) -> pd.DataFrame:
    if not test.where:
        return table
    if (chosen := holds(test.where, table)).all():
        text = f'"{test.where}" is true of everyone, so it leaves nobody out.'
        notes.append(Note.caution("where_selects_all", text, where=test.where))
    return _kept(table, chosen, f'"{test.where}"', notes)


def _kept(
    table: pd.DataFrame, kept: Array, reason: str, notes: list[Note], code: str = OUTSIDE_TEST
) -> pd.DataFrame:
    if not kept.any():
        raise InputError(f"No scan is left by {reason}.", "Check the labels that it names.")
    if lost := list(table.index[~kept]):
        text = f"Left out by {reason}: {name_some(lost, 10)}."
        notes.append(Note.notice(code, text, scans=lost))
    return table.loc[kept]


def _stated_levels(
    test: FormulaTest, table: pd.DataFrame, notes: list[Note]
) -> dict[str, list[str]]:
    stated = {}
    for key, levels in test.levels.items():
        if (column := find_column(table.columns, key)) is None:
            raise InputError(f"levels names '{key}', which the formula lacks.", "Leave it out.")
        known = set(column_labels(table, column, notes).tolist())
        stated[column] = [as_label(level).removeprefix("ses-") for level in levels]
        for level in (level for level in stated[column] if level not in known):
            raise InputError(f"No scan has {column} '{level}'.", suggest(level, known))
    return stated


def _factor(
    name: str,
    function: str,
    column: str,
    table: pd.DataFrame,
    levels: list[str] | None,
    meanings: dict[str, str],
    notes: list[Note],
) -> _Factor:
    if function not in ("", "C"):
        values = as_numbers(table[column].to_numpy(), column)
    elif function or levels or find_column([SESSION], column):
        values = column_labels(table, column, notes)
    else:
        values = column_values(table, column, meanings, notes)
    if len(np.unique(values)) < 2:
        remedy = "Take it out of the formula, or widen `where`."
        raise InputError(f"'{column}' is {as_label(values[0])} in every scan.", remedy)
    if values.dtype.kind == "f":
        with np.errstate(all="ignore"):
            values = FUNCTIONS.get(function, np.asarray)(values)
        if (unknown := ~np.isfinite(values)).any():
            remedy = "Use another function, or leave them out with `where`."
            raise InputError(f"{name} has no value for {table.index[unknown][0]}.", remedy)
        unit = values.std(ddof=1) if function == "scale" else 1
        return _Factor(column, {name: (values - values.mean()) / unit}, name)
    found = set(values.tolist())
    levels = [one for one in levels or sorted_levels(sorted(found)) if one in found]
    shown = [f"{meanings[one]} ({one})" if one in meanings else one for one in levels]
    places = np.array([levels.index(one) for one in values])
    if len(levels) == 2:
        return _Factor(
            column, {name: places - 0.5}, f"{name} ({shown[1]} minus {shown[0]})", values
        )
    # Each code sets a level against those before it.
    codes = zip(levels[1:], -helmert(len(levels)), strict=True)
    named = {f"{name}[{level}]": code[places] for level, code in codes}
    return _Factor(column, named, f"{name} ({name_some(shown, 6)})", values)


def _columns(term: list[_Factor]) -> dict[str, Array]:
    return {
        ":".join(name for name, _ in codes): reduce(np.multiply, [code for _, code in codes])
        for codes in itertools.product(*(factor.codes.items() for factor in term))
    }


def _description(test: FormulaTest, tested: list[list[_Factor]]) -> str:
    def described(term: list[_Factor]) -> str:
        names = listed([factor.description for factor in term])
        if len(term) > 1:
            return f"the interaction of {names}"
        return f"the slope per unit of {names}" if term[0].labels is None else names

    text = listed(list(map(described, tested))) or "the mean"
    text += f", in the model {test.formula.strip()}" * (test.formula.strip() != "1")
    return text + f", where {test.where}" * bool(test.where)


def _with_cells(design: GroupDesign, factors: list[_Factor]) -> GroupDesign:
    """The groups of people that have a variance of their own, once the test is known to work."""
    labels = [factor.labels for factor in factors if factor.labels is not None]
    keys = [", ".join(row) for row in zip(*labels, strict=True)] or [""] * len(design.matrix)
    names, cells = np.unique(keys, return_inverse=True)
    sizes = np.bincount(cells[np.unique(design.person, return_index=True)[1]])
    design, smallest = replace(design, cells=cells), names[sizes.argmin()]
    if not (model := PersonLayout(design).model()).is_estimable:
        raise InputError(
            "Within people, the tested term cannot be separated from the formula's other terms.",
            "Simplify the formula, and see that people have the same sessions.",
        )
    if not model.is_possible:
        whose = f" '{smallest}' has one." * bool(smallest and sizes.min() == 1)
        raise AnalysisError(
            f"The test rests on a single participant, whose variance cannot be known.{whose}",
            "Each group and session needs two people at least. Leave it out with `where`.",
        )
    if smallest and sizes.min() < _FEWEST_IN_CELL:
        text = f"'{smallest}' has only {sizes.min()}, so its variance is poorly known."
        note = Note.caution("small_group", text, size=sizes.min())
        return replace(design, notes=(*design.notes, note))
    return design
