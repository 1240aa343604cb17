"""Giving a table's columns their roles: onset, response, response time and the rest."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, get_args

import numpy as np
import pandas as pd

from ...arrays import Array
from ...errors import InputError, suggest
from ...expressions import evaluate, names_in
from ...notes import Note
from ...tabular.values import (
    as_label,
    as_numbers,
    find_column,
    interpret,
    is_missing_word,
    participant_columns,
    spells_numbers,
)
from ...wording import quote_some
from ..settings import EventSettings, LearningRole, Role

Columns = dict[str, Array]

ANSWERS: tuple[Role, ...] = ("response", "confidence", "rating", "remember_know")
CATEGORIES = ("stimulus", *ANSWERS)
LABELS: tuple[Role, ...] = ("participant_id", "trial_type")
#: Seconds from which a response time is a code for none, such as 99 or 999.
NO_TIME = 99.0
NINES = (99, 999, 9999, 99999)
#: A column of counts that was declared to be one, and so is never doubted.
ROW_COUNT = "row_count"

_TIMES = ("onset", "duration", "response_time")
_LONGEST_TYPICAL_RESPONSE = 30  # s
_LONGEST_TYPICAL_EVENT = 400  # s
_MOST_OVERLAPPING = 10  # events under way at once
_LONGEST_RUN = 20_000  # s
# What PsychoPy, jsPsych, E-Prime and labs' own scripts call the columns of each role.
_LIKELY_NAMES = {
    "participant_id": r"subj|particip|^(id|pid|sid|pp|ppt|vp|person|observer|run_id)$|worker|_pid$",
    "response": r"resp(?!.*(time|rt|start|stop|corr|dur))|key(s|_?press)?$|choice|button|answer"
    r"|(^|[._ ])(corr|acc)",
    "outcome": r"reward|feedback|outcome|points|payoff|^(win|won|fb)$",
    "response_time": r"(^|[._ ])rt($|[._ ])|(reaction|resp).*time|latency|(?-i:[a-z]RT$)",
}
_LIST = re.compile(r"""\[\s*(?:u?(['"])(.*?)\1|([^,\]]*?))\s*(,.*)?\]""")


def assign_roles(source: Columns, settings: EventSettings, notes: list[Note]) -> Columns:
    """The source's columns, and under each role's name the column or expression that has it."""
    source = dict(source)
    for name in source_columns(source, settings, (*ANSWERS, "response_time")):
        source[name] = _first_presses(source[name], name, notes)
    columns = dict(source)
    for role in get_args(Role):
        if role in settings.columns:
            columns[role] = evaluate(settings.columns[role], source)
        elif found := find_column(source, role):
            columns[role] = columns.pop(found)
        elif usual := _usual_column(source, role):
            columns[role] = source[usual]
            if role == "participant_id":
                _refuse_rival_owners(source)
    for role, expression in settings.columns.items():
        if role in get_args(LearningRole):
            columns[role] = evaluate(expression, source)
    for role in LABELS:
        if role in columns:
            columns[role] = relabel(columns[role], as_label)
    if "count" in settings.columns:
        columns[ROW_COUNT] = columns["count"]
    return columns


def source_columns(
    names: Iterable[str], settings: EventSettings, roles: Iterable[Role]
) -> set[str]:
    """Those of a table's columns from which these roles are made."""
    names, found = list(names), set()
    for role in roles:
        if (expression := settings.columns.get(role)) is None:
            found.add(find_column(names, role) or _usual_column(names, role))
        else:
            found |= {find_column(names, name) for name in names_in(expression, names)}
    return {name for name in found if name}


def likely_columns(role: str, names: Iterable[Any]) -> list[str]:
    """The columns whose names suggest that they have this role."""
    likely = re.compile(_LIKELY_NAMES.get(role, role), re.IGNORECASE)
    return [n for n in map(str, names) if likely.search(n) and n not in get_args(Role)]


def name_role(role: str, names: Iterable[Any], opening: str = "Say") -> str:
    """The remedy for a role that no column has, with the columns that are likely to have it."""
    found = likely_columns(role, names)
    remedy = f"{opening} which column it is, with --column {role}=NAME"
    return f"{remedy}: perhaps {quote_some(found)}." if found else f"{remedy}."


def decode(
    columns: Columns, codes: Mapping[str, Mapping[str, str | int | float]], strict: bool = True
) -> Columns:
    """Replace codes by their meaning. If `strict`, one that is not listed is an error."""
    decoded = dict(columns)
    for name, meanings in codes.items():
        if (found := find_column(columns, name)) is None:
            raise InputError(f"events.codes names no column: '{name}'.", suggest(name, columns))
        index, distinct = pd.factorize(columns[found])
        # A code stands for the number that it spells, unless another label has that spelling.
        present = set(map(as_label, distinct))
        spare = {_number_key(c): meaning for c, meaning in meanings.items() if c not in present}
        meant = [_meaning(value, name, meanings, spare, strict) for value in distinct]
        if found in LABELS:
            meant = [value if pd.isna(value) else as_label(value) for value in meant]
        numeric = meanings and not any(isinstance(value, str) for value in meant)
        decoded[found] = np.array([*meant, np.nan], float if numeric else object)[index]
    return decoded


def _meaning(
    value: Any,
    column: str,
    meanings: Mapping[str, str | int | float],
    spare: Mapping[str, str | int | float],
    strict: bool,
) -> Any:
    label = as_label(value)
    code = find_column(meanings, label)
    meaning = meanings[code] if code is not None else None
    if code is None and (label.isdecimal() or not isinstance(value, str)):
        meaning = spare.get(_number_key(label))
    if meaning is not None:
        return np.nan if meaning == "n/a" else meaning
    if column in LABELS or label in map(as_label, meanings.values()):
        return value
    if is_missing_word(label):
        return np.nan
    only_missing = all(meaning == "n/a" for meaning in meanings.values())
    if column == "response_time" or only_missing or not strict:
        return value
    remedy = f'Add it to events.codes.{column}, as "n/a" if it means that there is no value.'
    raise InputError(f"Column '{column}' has a code, '{label}', with no stated meaning.", remedy)


def _number_key(code: str) -> str:
    return as_label(float(code)) if re.fullmatch(r"-?\d+(\.\d*)?", code) else code


def settle_values(columns: Columns, lines: Array, strict: bool = True) -> Columns:
    """Times as numbers, and no spelling of 'none' left as an answer.

    Unless `strict`, a time that is no number is missing.
    """
    settled = dict(columns)
    for role in (role for role in _TIMES if role in columns):
        try:
            settled[role] = as_numbers(columns[role], role, lines=lines)
        except InputError:
            if strict:
                raise
            settled[role] = np.asarray(pd.to_numeric(columns[role], errors="coerce"), float)
    for role in ANSWERS:
        if role in columns and columns[role].dtype.kind == "O":
            absent = is_missing_word if spells_numbers(columns[role]) else _is_no_answer
            settled[role] = relabel(columns[role], lambda v, f=absent: np.nan if f(str(v)) else v)
    return settled


def check_response_times(columns: Columns) -> None:
    """Refuse times that cannot be seconds. A code such as 999 may fill any number of rows."""
    _refuse_clock(columns, "response_time")
    times = columns.get("response_time", np.empty(0))
    codes = np.isin(times, NINES)
    _refuse_milliseconds(
        {"response_time": times[~codes]}, "response_time", _LONGEST_TYPICAL_RESPONSE
    )


def check_timing(columns: Columns, lines: Array) -> None:
    """Refuse onsets and durations that cannot be seconds within a run."""
    _refuse_clock(columns, "duration")
    # A duration of 250 would pass for a long block, but for the next events starting within it.
    gaps = np.diff(onsets := np.unique(columns["onset"][~np.isnan(columns["onset"])]))
    overlapping = _MOST_OVERLAPPING * gaps.mean() if len(gaps) > _MOST_OVERLAPPING else np.inf
    longest = np.clip(overlapping, _LONGEST_TYPICAL_RESPONSE, _LONGEST_TYPICAL_EVENT)
    _refuse_milliseconds(columns, "duration", float(longest))
    if len(gaps) and onsets[0] > max(_LONGEST_RUN, gaps.sum()):
        cause = f"Onsets begin only at {onsets[0]:.0f}, so they are on another clock."
        raise InputError(cause, "Count them in seconds from this run's first stored volume.")
    if (onsets > _LONGEST_RUN).any():
        cause = f"Onsets reach {onsets[-1]:g}, which looks like milliseconds."
        raise InputError(cause, declare_milliseconds("onset"))
    _refuse_crowded(columns)
    if len(rows := np.flatnonzero(columns["duration"] < 0)):
        cause = f"The duration on line {lines[rows[0]]} is negative."
        raise InputError(cause, "Give seconds, or 0 for an impulse.")


def declare_milliseconds(role: str) -> str:
    """The remedy for a column of this role that seems to be in milliseconds."""
    return (
        f'If so, declare it: --column "{role}=NAME / 1000" with the name of the column, or the '
        "same under events.columns in analysis.toml."
    )


def _refuse_clock(columns: Columns, role: str) -> None:
    """When a trial ended, in place of how long it took. Dividing by 1000 would hide the fault."""
    if role not in columns or "onset" not in columns:
        return
    timed = (columns[role] > 0) & ~np.isin(columns[role], NINES) & np.isfinite(columns["onset"])
    onsets, ends = columns["onset"][timed], columns[role][timed]
    if len(ends) <= _MOST_OVERLAPPING or np.median(ends) <= _LONGEST_TYPICAL_RESPONSE:
        return
    if (ends >= onsets).all() and _MOST_OVERLAPPING * np.std(ends - onsets) < np.std(onsets):
        raise InputError(
            f"The {role} rises with the onset, so it is a time on the run's clock.",
            f'Count it from the onset: --column "{role}=NAME - onset" with the column\'s name.',
        )


def _refuse_crowded(columns: Columns) -> None:
    """Onsets in minutes, or all alike, put most of a run's trials under way at once."""
    onsets = columns["onset"]
    lengths = np.nan_to_num(columns["duration"])
    if "response_time" in columns:
        times = columns["response_time"]
        lengths = np.fmax(lengths, np.where(times < NO_TIME, times, 0))
    if len(onsets) <= _MOST_OVERLAPPING or np.isnan(onsets).any():
        return
    span, typical = np.ptp(onsets), np.median(lengths)
    if span < _LONGEST_TYPICAL_RESPONSE and _MOST_OVERLAPPING * span <= len(onsets) * typical:
        raise InputError(
            f"All {len(onsets)} events start within {span:.3g} s, and a typical one takes "
            f"{typical:.3g} s.",
            "Give onsets in seconds from the first stored volume. They may be minutes, be counted "
            "from each trial's start, or be in the column of durations.",
        )


def _refuse_milliseconds(columns: Columns, role: str, limit: float) -> None:
    values = columns.get(role, np.empty(0))
    values = values[values > 0]
    if 2 * (values > limit).sum() > len(values):
        cause = f"The median {role} is {np.median(values):g}, which looks like milliseconds."
        raise InputError(cause, declare_milliseconds(role))


def _is_no_answer(word: str) -> bool:
    return word.casefold() in ("na", "nan", "none", "null", "[]")


def _usual_column(names: Iterable[str], role: str) -> str | None:
    if role == "participant_id":
        return next(iter(participant_columns(names)), None)
    return find_column(names, "rt") if role == "response_time" else None


def _refuse_rival_owners(source: Columns) -> None:
    """Going by the first of `subject` and `participant` must not join the other's people."""
    first, *others = participant_columns(source)
    for other in others:
        pairs = pd.DataFrame({name: source[name] for name in (first, other)}).dropna()
        if pairs.drop_duplicates()[first].duplicated().any():
            raise InputError(
                f"The columns '{first}' and '{other}' could both name the participant, and they "
                "disagree.",
                "Say which does, with --column participant_id=NAME.",
            )


def _first_presses(values: Array, name: str, notes: list[Note]) -> Array:
    """PsychoPy can store every press of a trial, as in ['f', 'j'] and [0.51, 0.93]."""
    words = pd.unique(values) if values.dtype.kind == "O" else ()
    lists = {w: found for w in words if isinstance(w, str) and (found := _LIST.fullmatch(w))}
    if not lists:
        return values
    if several := pd.Index(values).isin([w for w, found in lists.items() if found[4]]).sum():
        notes.append(
            Note.notice(
                "first_press_used",
                f"In {name}, the first of several presses is used on {several:,} trials.",
                column=name,
                count=several,
            )
        )
    firsts = {word: found[2] or found[3] or "" for word, found in lists.items()}
    return interpret({name: relabel(values, lambda value: firsts.get(value, value))})[name]


def relabel(values: Array, change: Any) -> Array:
    """Apply `change` once to each distinct value; missing values stay missing."""
    codes, distinct = pd.factorize(values)
    return np.array([*map(change, distinct), np.nan], object)[codes]
