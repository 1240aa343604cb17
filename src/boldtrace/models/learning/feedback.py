"""Coding a learning task: its cues, the options on offer, and what each choice paid.

The table's `outcome` is what a choice paid. In `data` that is `reward`, since `outcome` there is
every model's name for the response.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from ...pipeline.arrays import Array
from ...pipeline.bids.events.answers import words_of
from ...pipeline.bids.events.roles import name_role
from ...pipeline.bids.index import natural_order
from ...pipeline.errors import InputError
from ...pipeline.notes import Note
from ...pipeline.tabular.values import as_numbers, find_column, spells_numbers
from ...pipeline.wording import quote_some
from ..choice.options import MOST_OPTIONS, chosen_options, numbered_columns
from ..model import Coded, Columns
from ..rt.responses import MISSED
from .outcome_scale import learn_scale
from .sequence import code_sequence, sequence_notes

_PAYOFF = "payoff_"
#: A simulated choice is paid what one of this many real choices of that option was, nearest in
#: time. Fewer would repeat one chance outcome; more would blur a reversal.
_NEIGHBOURS = 8


def listed_options(table: pd.DataFrame) -> list[str]:
    """The options that the columns `option_1`, `option_2` ... or `payoff_<option>` name."""
    shown = [words_of(table, name) for name in numbered_columns(table, "option")]
    found = {word for words in shown if len(shown) > 1 for word in words if isinstance(word, str)}
    if len(found) > MOST_OPTIONS:
        cause = f"The columns of options hold {len(found)} labels, and {MOST_OPTIONS} are the most."
        raise InputError(cause, "Where each block has new options, use the same labels in all.")
    return sorted(found or _payoff_columns(table), key=natural_order)


def learn_feedback(table: pd.DataFrame, options: Sequence[str], reset: str) -> dict[str, Any]:
    """The cues, which options go with each, and the size of the outcomes."""
    chosen = chosen_options(table, options)
    paid = [as_numbers(table[name], name) for name in _payoff_columns(table).values()]
    if not paid and not find_column(table.columns, "outcome"):
        cause = "There is no column 'outcome', of what each choice paid."
        raise InputError(cause, name_role("outcome", table.columns))
    rewards = np.concatenate([_rewards(table)[chosen != MISSED], *paid])
    scale = learn_scale(rewards, find_column(table.columns, "outcome") or "outcome")
    shown = words_of(table, "stimulus")
    cues = sorted({word for word in shown if isinstance(word, str)}, key=natural_order)
    coding = {"options": list(options), "cues": cues, "reset": reset} | scale
    coding["offered"] = _offered_by_cue(_cues(table, coding), chosen, len(cues), len(options))
    notes = sequence_notes(table, reset)
    if not cues and not _offered_by_row(table, options).any():
        text = (
            "No stimulus column is used, so each response has one value on all trials. If trials "
            "have different cues, give --column stimulus=NAME."
        )
        notes.append(Note.notice("one_cue", text))
    return coding | {"notes": notes}


def code_design(table: pd.DataFrame, coding: Mapping[str, Any]) -> Coded:
    """`order`, `step`, `cue`, the bits of the options `offered`, and what each would pay."""
    columns, options = code_sequence(table, coding["reset"]), coding["options"]
    cue = _cues(table, coding)
    listed = _offered_by_row(table, options)
    offered = np.where(listed > 0, listed, np.array(coding["offered"], np.int64)[cue])
    columns |= {"cue": np.maximum(cue, 0), "offered": offered}
    payoffs = _payoffs(table, options, columns)
    columns |= {f"{_PAYOFF}{place}": payoff for place, payoff in enumerate(payoffs)}
    return Coded(columns, {"no stimulus": cue < 0})


def code_feedback(table: pd.DataFrame, coding: Mapping[str, Any]) -> Coded:
    """The `choice` that was made, even too late, and its `reward`; NaN where there was none."""
    choice, listed = (
        chosen_options(table, coding["options"]),
        _offered_by_row(table, coding["options"]),
    )
    absent = (choice != MISSED) & (listed > 0) & ((listed >> np.maximum(choice, 0)) & 1 == 0)
    choice = np.where(absent | (_cues(table, coding) < 0), MISSED, choice)
    reward = np.where(choice == MISSED, np.nan, _rewards(table))
    return Coded({"choice": choice, "reward": reward}, {"an option that was not on offer": absent})


def on_offer(data: Columns, n_options: int) -> Array:
    """[row, option], true for the options that could be chosen."""
    return (data["offered"][:, None] >> np.arange(n_options)) & 1 == 1


def payoff_table(data: Columns, n_options: int) -> Array:
    """[row, option]: what a simulated choice is paid. A last column of NaN serves `MISSED`."""
    columns = [data[f"{_PAYOFF}{place}"] for place in range(n_options)]
    return np.column_stack([*columns, np.full(len(columns[0]), np.nan)])


def _rewards(table: pd.DataFrame) -> Array:
    if (name := find_column(table.columns, "outcome")) is None:
        return np.full(len(table), np.nan)
    values = np.asarray(table[name])
    words = sorted({value for value in pd.unique(values) if isinstance(value, str)})
    if words and not spells_numbers(values):
        raise InputError(
            f"The outcomes are words ({quote_some(words)}), but a learning model needs numbers.",
            f'Give each a number, as in events.codes.{name} = {{ "{words[-1]}" = 1, ... }}.',
        )
    return as_numbers(values, name)


def _payoff_columns(table: pd.DataFrame) -> dict[str, str]:
    names = {str(name).casefold(): str(name) for name in table}
    found = {key[len(_PAYOFF) :]: name for key, name in names.items() if key.startswith(_PAYOFF)}
    return found if len(found) > 1 else {}


def _cues(table: pd.DataFrame, coding: Mapping[str, Any]) -> Array:
    if not coding["cues"]:
        return np.zeros(len(table), np.int64)
    return pd.Index(coding["cues"], dtype=object).get_indexer(pd.Index(words_of(table, "stimulus")))


def _offered_by_cue(cue: Array, chosen: Array, n_cues: int, n_options: int) -> list[int]:
    """Options are rivals if any cue had both as a response, or a chain of cues links them.

    So keys are rivals under every cue, and symbols only with those that they are shown with.
    """
    seen = np.zeros((max(n_cues, 1), n_options), bool)
    known = (cue >= 0) & (chosen != MISSED)
    seen[cue[known], chosen[known]] = True
    sets = connected_components(seen.T @ seen, directed=False)[1]
    rivals = seen @ (sets[:, None] == sets)
    rivals[rivals.sum(axis=1) < 2] = True
    return (rivals @ (1 << np.arange(n_options))).tolist()


def _offered_by_row(table: pd.DataFrame, options: Sequence[str]) -> Array:
    """From the columns `option_1`, `option_2` and so on; 0 where they name none."""
    bits, names = np.zeros(len(table), np.int64), numbered_columns(table, "option")
    for name in names if len(names) > 1 else ():
        place = pd.Index(options, dtype=object).get_indexer(pd.Index(words_of(table, name)))
        bits |= np.where(place >= 0, 1 << np.maximum(place, 0), 0)
    return bits


def _payoffs(table: pd.DataFrame, options: Sequence[str], design: Columns) -> list[Array]:
    """What each option would have paid: its `payoff_` column, or else what real choices show."""
    stated, rows = _payoff_columns(table), np.argsort(design["order"])
    chosen, reward = chosen_options(table, options)[rows], _rewards(table)[rows]
    cue, block = design["cue"][rows], np.cumsum(design["step"][rows] == 0)
    silent = (chosen != MISSED) & np.isnan(reward)
    luck = np.random.default_rng(0).random(len(rows))
    payoffs = []
    for place, option in enumerate(options):
        if option in stated:
            payoffs.append(as_numbers(table[stated[option]], stated[option]))
            continue
        seen = (chosen == place) & ~silent
        payoff = np.where(seen, reward, np.nan)
        # From the person's own block if they tried it there, or else from anybody.
        for group in (block * (cue.max() + 1) + cue, cue, np.zeros(len(rows), int)):
            payoff = np.where(np.isnan(payoff), _nearby(reward, seen, group, luck), payoff)
        payoffs.append(np.where(silent, np.nan, payoff)[design["order"]])
    return payoffs


def _nearby(reward: Array, seen: Array, group: Array, luck: Array) -> Array:
    """For each row, the reward of a `seen` row of its group that is near in time; NaN if none."""
    if not seen.any():
        return np.full(len(reward), np.nan)
    key = group * len(group) + np.arange(len(group))
    sources = np.sort(key[seen])
    first, last = (np.searchsorted(sources, (group + end) * len(group)) for end in (0, 1))
    count = np.minimum(last - first, _NEIGHBOURS)
    start = np.clip(np.searchsorted(sources, key) - _NEIGHBOURS // 2, first, last - count)
    picked = sources[np.minimum(start + (luck * count).astype(int), len(sources) - 1)]
    return np.where(count > 0, reward[picked % len(group)], np.nan)
