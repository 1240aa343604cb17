"""Which responses of a learning task are options, and which of those each person had."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from ...pipeline.arrays import Array
from ...pipeline.bids.events.answers import find_answers, words_of
from ...pipeline.bids.events.roles import NINES
from ..rt.responses import MISSED

_MISS = re.compile(
    r"miss(ed|ing)?|omi(ssion|tted)|time[d _-]*out|(too[ _-]?)?late|too[ _-]?slow|nr"
    r"|non?[ _-]?(resp(onse)?|answer|choice|key|press)"
)
_CODES = {"0", "-1", "9", "-9", *(f"{sign}{code}" for code in NINES for sign in ("", "-"))}
#: Of an even share of the choices. Learners try even a poor option more often than slips happen.
_RARE_FOR_ONE, _RARE_FOR_ALL = 0.1, 0.05


def miss_codes(table: pd.DataFrame, given: Sequence[str], reward: Array) -> list[str]:
    """Those of the responses `given` that stand for none, so long as two others remain.

    A word such as 'miss' does. A number such as 0 does if it has no response times of its own, and
    is always paid alike: nothing, or no more than the worst of the real choices.
    """
    words, seconds = words_of(table, "response"), find_answers(table).seconds
    found = [word for word in given if _MISS.fullmatch(word)]
    for code in sorted(_CODES.intersection(given)):
        own = words == code
        paid, others = (np.unique(reward[rows & ~np.isnan(reward)]) for rows in (own, ~own))
        is_unpaid = len(paid) < 2 and (paid <= max(others.min(initial=np.inf), 0)).all()
        if is_unpaid and len(np.unique(seconds[own & (seconds > 0)])) < 2:
            found.append(code)
    return found if len(given) - len(found) >= 2 else []


def count_choices(person: Array, cue: Array, chosen: Array, n_options: int) -> Array:
    """[person, cue, option]."""
    counts = np.zeros((person.max() + 1, max(cue.max(), 0) + 1, n_options))
    known = (cue >= 0) & (chosen != MISSED)
    np.add.at(counts, (person[known], cue[known], chosen[known]), 1)
    return counts


def stray_keys(counts: Array) -> Array:
    """[person, option]: a response that this person hardly gave, nor did others with the same keys.

    The only rival of an option is never stray, however seldom it is chosen.
    """
    totals, shown = counts.sum(axis=1), counts.any(axis=0)
    even = counts.sum(axis=2) / np.maximum((counts > 0).sum(axis=2), 2)
    share = totals / np.maximum(even @ shown, 1)
    peers = (share >= _RARE_FOR_ONE).T[totals.argmax(axis=1)] & ~np.eye(len(share), dtype=bool)
    peers = peers / np.maximum(peers.sum(axis=1, keepdims=True), 1)
    is_common = (peers @ (totals > 0) > 0.5) & (peers @ share >= _RARE_FOR_ALL)
    rare = (totals > 0) & (share < _RARE_FOR_ONE) & ~is_common
    has_pair = ((counts > 0) & ~rare[:, None]).any(axis=0).sum(axis=1) >= 2
    return rare & ~((counts > 0) & ~has_pair[:, None]).any(axis=1)


def offered_by_cue(seen: Array) -> Array:
    """[person, cue]: the bits of the options on offer, from those `seen` [person, cue, option].

    Options are rivals if the person gave both under any cue, or a chain of cues links them. So keys
    are rivals under every cue, and symbols only with those that they are shown with. Whoever kept
    to one option had the rivals that it usually has for others.
    """
    bits = 1 << np.arange(seen.shape[2])
    rivals = np.array([_linked(own) for own in seen])
    offered, is_known = rivals @ bits, rivals.sum(axis=2) >= 2
    for person, cue in np.argwhere(~is_known):
        alike = is_known[:, cue] & (rivals[:, cue] >= rivals[person, cue]).all(axis=1)
        sets, counts = np.unique(offered[alike, cue], return_counts=True)
        offered[person, cue] = sets[counts.argmax()] if len(sets) else _anybodys(seen, cue) @ bits
    return offered


def _linked(seen: Array) -> Array:
    sets = connected_components(seen.T @ seen, directed=False)[1]
    return seen @ (sets[:, None] == sets)


def _anybodys(seen: Array, cue: int) -> Array:
    rivals = _linked(seen.max(axis=0))[cue]
    return rivals | (rivals.sum() < 2)
