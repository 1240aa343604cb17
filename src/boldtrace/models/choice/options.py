"""Coding choices without their times: which options there are, and which one was chosen."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...pipeline.arrays import Array
from ...pipeline.bids.events.answers import Answers, find_answers, words_of
from ...pipeline.bids.index import natural_order
from ...pipeline.errors import InputError, suggest
from ...pipeline.expressions import evaluate
from ...pipeline.notes import Note
from ...pipeline.tabular.values import as_label, as_numbers, find_column
from ...pipeline.wording import name_some, quote_some
from ..model import Coded
from ..rt.responses import MISSED, NO_GO, USUAL_PAIRS
from ..settings import BehaviourSettings

#: The options on offer in a trial are the bits of one integer.
MOST_OPTIONS = 62
_STRAY = 0.01  # of the choices
_PAIRS = (
    *USUAL_PAIRS,
    ("reject", "accept"),
    ("safe", "risky"),
    ("sure", "gamble"),
    ("safe", "gamble"),
    ("sooner", "later"),
    ("immediate", "delayed"),
    ("now", "later"),
    ("ss", "ll"),
)


def find_options(table: pd.DataFrame, deadline: float | None) -> list[str]:
    """The responses that anybody gave in time, in natural order. A code for a miss is none."""
    if "response" not in table:
        return []
    words, found = words_of(table, "response"), _answers(table, deadline)
    given = pd.unique(words[~found.missed & ~found.idle])
    options = sorted((word for word in given if isinstance(word, str)), key=natural_order)
    if len(options) > MOST_OPTIONS:
        raise InputError(
            f"There are {len(options)} different responses, such as {quote_some(options)}.",
            f"A choice model takes up to {MOST_OPTIONS}. Check which column is the response.",
        )
    return options


def ordered_pair(options: Sequence[str], settings: BehaviourSettings, meaning: str) -> list[str]:
    """Two options, with the one that has this `meaning` last."""
    upper = None if settings.upper is None else as_label(settings.upper).strip().casefold()
    if len(options) > 2:
        raise InputError(
            f"There are {len(options)} responses ({name_some(options)}), and the model takes two.",
            'Merge them with events.codes, where "n/a" stands for no response.',
        )
    for pair in _PAIRS:
        if options and set(options) <= set(pair) and upper in (None, pair[1]):
            return list(pair)
    if upper is None:
        named = " and ".join(options) or "that are simulated"
        raise InputError(
            f"It is not clear which of the responses {named} {meaning}.",
            f"Declare it, as in --set behaviour.upper={max(options, default='accept')}.",
        )
    if len(others := set(options) - {upper}) > 1:
        raise InputError(f"Nobody gave the response '{upper}'.", suggest(upper, options))
    return [others.pop() if others else f"not {upper}", upper]


def option_notes(table: pd.DataFrame, options: Sequence[str]) -> list[Note]:
    """Which options there are, and a caution about any that looks like a stray key."""
    notes = [Note.info("options", f"The options are {quote_some(options)}.", options=options)]
    chosen = chosen_options(table, options)
    counts = np.bincount(chosen[chosen != MISSED], minlength=len(options))
    rare = [o for o, n in zip(options, counts, strict=True) if 0 < n < _STRAY * counts.mean()]
    if rare and len(options) > 2:
        notes.append(
            Note.caution(
                "rare_options",
                f"Hardly anybody chose {quote_some(rare)}. A stray key that counts as an option "
                'biases the fit: make it "n/a" in events.codes.response.',
                options=rare,
            )
        )
    return notes


def chosen_options(table: pd.DataFrame, options: Sequence[str]) -> Array:
    """Each trial's place in `options`, or `MISSED`."""
    return pd.Index(options, dtype=object).get_indexer(pd.Index(words_of(table, "response")))


def code_choices(table: pd.DataFrame, coding: Mapping[str, Any]) -> Coded:
    """Each trial's `outcome`, and the trials whose choice is not to be explained, by the reason."""
    found = _answers(table, coding["deadline"])
    outcome = np.where(found.missed, MISSED, chosen_options(table, coding["options"]))
    dropped = {
        "in a run without any response": found.idle,
        "a kind of trial that calls for no response (events.calls_for_response)": found.uncalled,
        "omission": found.missed | pd.isna(words_of(table, "response")),
        "a response that is none of the options": outcome == MISSED,
    }
    return Coded({"outcome": outcome}, dropped)


def attribute(table: pd.DataFrame, coding: Mapping[str, Any], name: str) -> Array | None:
    """A number for each trial: from `behaviour.attributes`, or else the column of that name."""
    if (expression := coding["attributes"].get(name)) is not None:
        return as_numbers(np.broadcast_to(evaluate(expression, table), len(table)), expression)
    column = find_column(table.columns, name)
    return None if column is None else as_numbers(table[column], column)


def numbered_columns(table: pd.DataFrame, stem: str) -> list[str]:
    """The columns `stem_1`, `stem_2` and so on, in any case."""
    form = re.compile(rf"{stem}_?\d+", re.IGNORECASE)
    return sorted((str(name) for name in table if form.fullmatch(str(name))), key=natural_order)


def _answers(table: pd.DataFrame, deadline: float | None) -> Answers:
    """Where withholding is one of the options, a trial without a time is no miss."""
    if pd.Index(words_of(table, "response")).isin(NO_GO).any():
        table = table.drop(columns="response_time", errors="ignore")
    return find_answers(table, deadline)
