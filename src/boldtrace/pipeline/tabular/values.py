"""Turning a table's cells into numbers, text and missing values.

A column becomes numbers only where nothing is lost by it. One that could be labels or numbers
stays text: `as_numbers` then reads it wherever numbers are needed.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array
from ..errors import InputError
from .quotes import VERBATIM, unmasked

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
FORMULA_START = ("=", "+", "-", "@")
#: The usual names of the column that says whose row it is, without case or punctuation.
PARTICIPANT_NAMES = (
    *(stem + end for stem in ("participant", "subject", "subj") for end in ("id", "", "idx")),
    *(stem + end for stem in ("participant", "subject", "subj") for end in ("nr", "no", "num")),
    *("participantnumber", "subjectnumber", "participantcode", "subjectcode", "subid", "sub"),
)

_NOT_APPLICABLE = frozenset({"", "n/a", "N/A", "N/a"})
_ALWAYS_MISSING = _NOT_APPLICABLE | {"#N/A", "NaN", "nan", "#NULL!", "<NA>"}
# These are legal names for a condition, so they are missing only where no name can stand.
_MISSING_WORDS = frozenset({"na", "nan", "n.a.", "none", "null", ".", "-", "--", "–", "—", "[]"})
_INFINITE = ("inf", "-inf", "Inf", "-Inf")
_THOUSANDS = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}\{mark}\d{{3}}") for mark in ",."}
# Beside a decimal mark there is no doubt about what separates the thousands.
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,.'\xa0\u202f])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+")
# No list of keys or codes, such as '1,2', looks like these.
_NO_LIST = re.compile(r"[-+]?(\d*,(0\d|\d{3}).*|,\d+)")
_NOT_PLAIN = re.compile(r"[^-+.\deE]", re.ASCII)
_AS_FLOAT = re.compile(r"-?((0|[1-9]\d{0,14})\.0+|\d\.\d+[eE]\+?\d\d?)", re.ASCII)
_WHOLE = re.compile(r"(?<=\d)\.0*$")


@dataclass(frozen=True)
class _Column:
    """Each cell's index into the trimmed distinct `words`, of which the missing are empty."""

    codes: Array
    words: list[str]

    @cached_property
    def numbers(self) -> list[str] | None:
        """None unless every word is a number or stands for none."""
        numbers = [word for word in self.words if not is_missing_word(word)]
        return numbers if all(NUMBER.fullmatch(w) or w in _INFINITE for w in numbers) else None

    def spread(self, values: Iterable[Any], kind: type = object) -> Array:
        return np.array([*values, np.nan], kind)[self.codes]


def interpret(
    cells: Mapping[str, Array],
    missing: Collection[str] = (),
    labels: Collection[str] = (),
    bids: bool = False,
    separator: str = "\t",
) -> dict[str, Array]:
    """Columns of masked text as numbers, or else as trimmed text with NaN for missing.

    `missing` adds codes for no value. The columns in `labels` keep their spelling, so that 01 is
    not 1 and 1.10 is not 1.1. With `bids`, nothing is taken for a number or a missing value that
    a valid BIDS table could mean as text.
    """
    values, columns = {}, {}
    coded = {_number(code) for code in missing}
    for name, column in cells.items():
        codes, distinct = pd.factorize(column)
        texts = list(map(str, distinct))
        if name not in labels and (plain := _plain_numbers(texts)) is not None:
            values[name] = np.append(plain, np.nan)[codes]
            continue
        absent = {*(_NOT_APPLICABLE if bids and name in labels else _ALWAYS_MISSING), *missing}
        words = [_tidy(unmasked(text, separator), name in labels) for text in texts]
        columns[name] = _Column(codes, ["" if word in absent else word for word in words])
    numeric = [column for name, column in columns.items() if column.numbers and name not in labels]
    commas = [word for column in numeric for word in column.numbers or () if "," in word]
    sure = any(_NO_LIST.fullmatch(w) and not _THOUSANDS[","].fullmatch(w) for w in commas)
    written_by_r = any("NA" in column.words for column in numeric)
    for name, column in columns.items():
        words = column.words
        if written_by_r and not (bids and name in labels):
            words = ["" if word == "NA" else word for word in words]
        if name in labels:
            values[name] = column.spread(_labels(words, name))
        elif not any(words) or _are_numbers(column, bids, bool(commas), sure):
            values[name] = column.spread(map(_number, words), float)
        else:
            if {word.casefold() for word in words} <= {"true", "false", ""}:
                words = [word.capitalize() for word in words]
            values[name] = column.spread(word.removeprefix(VERBATIM) or np.nan for word in words)
    return {name: without_codes(values[name], coded) for name in cells}


def without_codes(column: Array, codes: Collection[float]) -> Array:
    """Numbers with NaN for each of `codes`, however the table spells it."""
    if not codes or column.dtype.kind != "f":
        return column
    return np.where(np.isin(column, list(codes)), np.nan, column)


def as_numbers(
    values: Any,
    name: str,
    file: str | PathLike[str] | None = None,
    lines: Sequence[int] | Array | None = None,
) -> Array:
    """A column as floats with NaN for missing, or an error that shows the value in the way."""

    def refuse(row: Any, cause: str, remedy: str) -> InputError:
        place = f"row {row + 1}" if lines is None else f"line {lines[row]}"
        return InputError(f"In column '{name}', {place}, {cause}", remedy, file)

    column = np.asarray(values)
    correct = "Correct it; for a missing value, write n/a or add it to events.missing."
    if column.dtype.kind in "biuf":
        for row in np.flatnonzero(np.isinf(column)):
            raise refuse(row, f"'{column[row]}' is not a number.", correct)
        return column.astype(float)
    codes, distinct = pd.factorize(column)
    words = [_tidy(v if isinstance(v, str) else _spelled(v)) for v in distinct]
    for place, word in enumerate(words):
        if not NUMBER.fullmatch(word) and not is_missing_word(word):
            raise refuse(np.argmax(codes == place), f"'{word}' is not a number.", correct)
    numbers = [word for word in words if NUMBER.fullmatch(word)]
    for mark, called in ((",", "comma"), (".", "point")):
        if word := _could_be_thousands(numbers, mark, decimal=mark == "."):
            raise refuse(
                np.argmax(codes == words.index(word)),
                f"the {called} in '{word}' may mark decimals or thousands.",
                "Save the table with decimal points and no thousands separator.",
            )
    return np.array([*map(_number, words), np.nan])[codes]


def spells_numbers(values: Any) -> bool:
    """Whether a column of text holds numbers and no other word, so that it could be either."""
    words = [str(word) for word in pd.unique(np.asarray(values, object)) if not pd.isna(word)]
    return bool(_Column(np.empty(0), words).numbers)


def is_missing_word(word: str) -> bool:
    """Whether it stands for no value where a number or an answer is due."""
    return word in _ALWAYS_MISSING or word.casefold() in _MISSING_WORDS


def find_column(names: Iterable[Any], wanted: str) -> str | None:
    """The column of that name, or the only one that differs from it in case or spacing."""
    names = list(names)
    if wanted in names:
        return wanted
    matches = [name for name in names if _folded(str(name)) == _folded(wanted)]
    if len(matches) > 1:
        cause = f"Columns '{matches[0]}' and '{matches[1]}' could both be '{wanted}'."
        raise InputError(cause, "Rename one of them.")
    return matches[0] if matches else None


def participant_columns(names: Iterable[Any]) -> list[str]:
    """The columns whose names say that they identify the participant, the plainest first."""
    keys = {str(name): re.sub(r"[\W_]", "", str(name).casefold()) for name in names}
    found = [name for name, key in keys.items() if key in PARTICIPANT_NAMES]
    first = ("participantid", "subject", "participant", *PARTICIPANT_NAMES)
    return sorted(found, key=lambda name: first.index(keys[name]))


def as_label(value: Any) -> str:
    """A code as it was typed: the number 1.0 is '1'."""
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value)) if whole else str(value)


def escaped(text: str) -> str:
    """The text, with an apostrophe in front if a spreadsheet would run it as a formula."""
    runs = text.lstrip("'").startswith(FORMULA_START) and len(text) > 1
    return f"'{text}" if runs and not NUMBER.fullmatch(text) else text


def unescaped(text: str) -> str:
    """The text without the apostrophe that `escaped` put in front of it."""
    return text[1:] if text[:1] == "'" and escaped(text[1:]) == text else text


@lru_cache(maxsize=4096)
def _folded(name: str) -> str:
    return "_".join(name.casefold().replace("-", "_").split())


def _spelled(value: Any) -> str:
    """A number in a column of objects, in a spelling that cannot be taken for thousands."""
    return f"{float(value):.17e}" if isinstance(value, int | float | np.number | np.bool) else "?"


def _plain_numbers(texts: list[str]) -> Array | None:
    """The quick way for a column of distinct numbers with decimal points, as most are."""
    if not _NOT_PLAIN.search("".join(texts)):
        with suppress(ValueError):
            numbers = np.array(texts, float)
            if len(np.unique(numbers)) == len(texts) and not _could_be_thousands(texts, ".", True):
                return numbers
    return None


def _tidy(cell: str, is_label: bool = False) -> str:
    if cell.startswith(VERBATIM):
        return cell[1:] if cell[1:] in ("", "n/a") else VERBATIM + unescaped(cell[1:])
    word = unescaped(cell.strip())
    if not is_label:
        number = word.replace("−", "-")
        if grouped := _GROUPED.fullmatch(number):
            return number.replace(grouped[1], "")
        if NUMBER.fullmatch(number):
            return number
    return unicodedata.normalize("NFC", word)


def _labels(words: list[str], name: str) -> list[Any]:
    """Programs save the code 1 as 1.0 or 1.000e+00. That is 1, unless another label is 1 too."""
    plain = {w: as_label(float(w)) if _AS_FLOAT.fullmatch(w) else w for w in set(words)}
    shared, merge = Counter(plain.values()), bool(participant_columns([name]))
    labels = (plain[word] if merge or shared[plain[word]] == 1 else word for word in words)
    return [label.removeprefix(VERBATIM) or np.nan for label in labels]


def _are_numbers(column: _Column, bids: bool, commas: bool, sure: bool) -> bool:
    """`commas` says that some number in the table has one, and `sure` that it marks decimals."""
    if not (numbers := column.numbers):
        return False
    if bids and not {"none", "null"}.isdisjoint(column.words):
        return False
    if any("," in word for word in numbers):
        if bids and not (sure or any(map(_NO_LIST.fullmatch, numbers))):
            return False
        if _could_be_thousands(numbers, ",", decimal=sure):
            return False
    if commas and not bids and _could_be_thousands(numbers, ".", decimal=True):
        return False
    # Labels such as 1.1 and 1.10, or 01 and 1, would become one.
    spellings = {_WHOLE.sub("", w.replace(",", ".")).lstrip("+") for w in numbers if _number(w)}
    plain = [word for word in spellings if re.fullmatch(r"-?\d[\d.]*", word)]
    return len(set(map(float, plain))) == len(plain)


def _could_be_thousands(numbers: list[str], mark: str, decimal: bool) -> str | None:
    """A number in which `mark` may separate thousands, if nothing in its column says otherwise.

    Where the mark is known to be `decimal`, that takes a number such as 987 beside 1.250.
    """
    if decimal and not any(len(word) == 3 and word.isdecimal() for word in numbers):
        return None
    marked = [number for number in numbers if mark in number]
    return marked[0] if marked and all(map(_THOUSANDS[mark].fullmatch, marked)) else None


def _number(word: str) -> float:
    is_number = NUMBER.fullmatch(word) or word in _INFINITE
    return float(word.replace(",", ".")) if is_number else np.nan
