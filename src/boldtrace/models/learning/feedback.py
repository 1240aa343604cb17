"""Coding a learning task: its cues, the options on offer, and what each choice paid.

The table's `outcome` is what a choice paid. In `data` that is `reward`, since `outcome` there is
every model's name for the response.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...pipeline.arrays import Array
from ...pipeline.bids.events.answers import words_of
from ...pipeline.bids.events.roles import name_role
from ...pipeline.bids.index import natural_order
from ...pipeline.errors import InputError
from ...pipeline.notes import Note
from ...pipeline.tabular.values import as_numbers, find_column, spells_numbers
from ...pipeline.wording import counted, name_some, quote_some
from ..choice.options import MOST_OPTIONS, chosen_options, numbered_columns
from ..model import Coded, Columns
from ..rt.responses import MISSED
from . import offers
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


def sift_responses(table: pd.DataFrame, given: Sequence[str]) -> tuple[list[str], list[str]]:
    """Of the responses `given`: those that are somebody's options, and the codes for a miss."""
    if listed := listed_options(table):
        misses = offers.miss_codes(table, sorted({*given, *listed}), _rewards(table))
        misses = [word for word in misses if word not in listed]
        return [word for word in given if word not in misses], misses
    misses = offers.miss_codes(table, given, _rewards(table))
    if len(kept := [word for word in given if word not in misses]) > 2:
        counts = _counts(table, {"options": kept, "cues": _cue_labels(table)})
        is_used = np.any(counts.any(axis=1) & ~offers.stray_keys(counts), axis=0)
        kept = [kept[place] for place in np.flatnonzero(is_used)]
    return kept, misses


def without_misses(table: pd.DataFrame, misses: Sequence[str]) -> pd.DataFrame:
    """The table with no response where it had one of these codes."""
    is_miss = pd.Index(words_of(table, "response")).isin(list(misses))
    return table.assign(response=table["response"].mask(is_miss)) if is_miss.any() else table


def learn_feedback(table: pd.DataFrame, options: Sequence[str], reset: str) -> dict[str, Any]:
    """The cues, which options each person had under each, and the size of the outcomes."""
    chosen = chosen_options(table, options)
    paid = [as_numbers(table[name], name) for name in _payoff_columns(table).values()]
    if not paid and not find_column(table.columns, "outcome"):
        cause = "There is no column 'outcome', of what each choice paid."
        raise InputError(cause, name_role("outcome", table.columns))
    rewards = np.concatenate([_rewards(table)[chosen != MISSED], *paid])
    scale = learn_scale(rewards, find_column(table.columns, "outcome") or "outcome")
    cues, notes = _learn_cues(table, options)
    coding = {"options": list(options), "cues": cues, "reset": reset} | scale
    offered, said = _learn_offers(table, coding)
    coding |= offered
    notes += said + sequence_notes(table, reset)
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
    columns |= {"cue": np.maximum(cue, 0), "offered": _offered(table, coding)}
    payoffs = _payoffs(table, options, columns)
    columns |= {f"{_PAYOFF}{place}": payoff for place, payoff in enumerate(payoffs)}
    return Coded(columns, {"no stimulus": cue < 0})


def code_feedback(table: pd.DataFrame, coding: Mapping[str, Any]) -> Coded:
    """The `choice` that was made, even too late, and its `reward`; NaN where there was none."""
    choice, offered = chosen_options(table, coding["options"]), _offered(table, coding)
    absent = (choice != MISSED) & ((offered >> np.maximum(choice, 0)) & 1 == 0)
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


def _cue_labels(table: pd.DataFrame) -> list[str]:
    shown = words_of(table, "stimulus")
    return sorted({word for word in shown if isinstance(word, str)}, key=natural_order)


def _learn_cues(table: pd.DataFrame, options: Sequence[str]) -> tuple[list[str], list[Note]]:
    """A stimulus that only names the listed options, as 'AB' does, is no cue."""
    cues, bits = _cue_labels(table), _offered_by_row(table, options)
    if len(cues) < 2 or not bits.any():
        return cues, []
    shown = {name: words_of(table, name) for name in numbered_columns(table, "option")}
    trials = pd.DataFrame(shown | {"cue": words_of(table, "stimulus")})
    trials = trials.assign(person=table["participant_id"].to_numpy(), bits=bits)
    trials = trials.loc[trials["cue"].notna() & (bits > 0)]
    cues_of_offer = trials.groupby(["person", *shown], dropna=False)["cue"].nunique()
    if (cues_of_offer.to_numpy() == 1).all():
        text = (
            "The stimulus only names the options on offer, so each option has one value, whichever "
            "others it is shown with."
        )
        return [], [Note.info("stimulus_names_options", text)]
    if len(set(trials["bits"])) == 1:
        return cues, []
    text = (
        "The same options come with different stimuli, so each stimulus has its own values, and "
        "nothing learnt under one passes to another. If it should, give --column stimulus=1."
    )
    return cues, [Note.caution("values_by_stimulus", text)]


def _counts(table: pd.DataFrame, coding: Mapping[str, Any]) -> Array:
    person, options = pd.factorize(table["participant_id"])[0], coding["options"]
    chosen = chosen_options(table, options)
    return offers.count_choices(person, _cues(table, coding), chosen, len(options))


def _learn_offers(
    table: pd.DataFrame, coding: Mapping[str, Any]
) -> tuple[dict[str, Any], list[Note]]:
    """The bits of the options under each cue: in the whole study, and for whom they differ."""
    counts, people = _counts(table, coding), table["participant_id"].unique()
    is_listed = bool(listed_options(table))
    stray = offers.stray_keys(counts) & (not is_listed)
    seen = (counts > 0) & ~stray[:, None]
    usual = offers.offered_by_cue(seen.max(axis=0, keepdims=True))[0].tolist()
    by_person = [] if is_listed else offers.offered_by_cue(seen).tolist()
    own = {str(name): bits for name, bits in zip(people, by_person, strict=False) if bits != usual}
    notes = []
    if own:
        text = (
            "Each participant's options are the responses that they gave, stray keys apart. Those "
            f"of {counted(len(own), 'participant')} ({name_some(list(own))}) are fewer than the "
            "study's. To state the options, give the columns option_1, option_2 and so on."
        )
        notes.append(Note.notice("own_options", text, participants=list(own)))
    return {"offered": usual, "offered_to": own}, notes


def _offered(table: pd.DataFrame, coding: Mapping[str, Any]) -> Array:
    person, names = pd.factorize(table["participant_id"])
    by_cue = [coding["offered_to"].get(str(name), coding["offered"]) for name in names]
    listed = _offered_by_row(table, coding["options"])
    return np.where(listed > 0, listed, np.array(by_cue, np.int64)[person, _cues(table, coding)])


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
