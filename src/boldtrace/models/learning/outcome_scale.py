"""The size of a task's outcomes, which sets the limits and defaults of what is learnt from them."""

from typing import Any

import numpy as np

from ...pipeline.arrays import Array
from ...pipeline.bids.events.roles import NINES
from ...pipeline.errors import InputError
from ...pipeline.tabular.values import as_label

_MOST_COMPARED = 500  # outcomes, each with every other
#: Of two outcomes, the rarer is at least this common in the usual tasks, which pay 80% or 20%.
_LEAST_SHARE = 0.2
#: A code lies further from the other outcomes than this many times their range.
_APART = 3


def learn_scale(rewards: Array, column: str) -> dict[str, Any]:
    """The outcomes' range, the median difference between two unequal ones, and a typical one.

    The outcomes are `balanced` if there are two and neither is rare. The typical one then lies
    midway, and otherwise it is the median.
    """
    rewards = rewards[~np.isnan(rewards)]
    distinct, counts = np.unique(rewards, return_counts=True)
    if len(distinct) < 2:
        cause = "The outcomes are all the same, or missing, so there is nothing to learn."
        raise InputError(cause, "Name their column with --column outcome=NAME.")
    _refuse_codes(distinct, column)
    balanced = len(distinct) == 2 and bool(counts.min() >= _LEAST_SHARE * len(rewards))
    return {
        "outcome_range": [float(distinct[0]), float(distinct[-1])],
        "outcome_span": _median_difference(distinct, counts),
        "typical_outcome": float(distinct.mean() if balanced else np.median(rewards)),
        "balanced": balanced,
    }


def _median_difference(distinct: Array, counts: Array) -> float:
    if len(distinct) > _MOST_COMPARED:
        shares = (np.arange(_MOST_COMPARED) + 0.5) / _MOST_COMPARED
        spaced = distinct[np.searchsorted(counts.cumsum(), shares * counts.sum())]
        distinct, counts = np.unique([distinct[0], *spaced, distinct[-1]], return_counts=True)
    low, high = np.triu_indices(len(distinct), 1)
    gaps = distinct[high] - distinct[low]
    order = np.argsort(gaps)
    pairs = (counts[low] * counts[high])[order].cumsum()
    return float(gaps[order][np.searchsorted(pairs, pairs[-1] / 2)])


def _refuse_codes(distinct: Array, column: str) -> None:
    is_code = np.isin(abs(distinct), NINES)
    if len(others := distinct[~is_code]) < 2:
        return
    apart = np.maximum(others[0] - distinct, distinct - others[-1]) > _APART * np.ptp(others)
    for code in map(as_label, distinct[is_code & apart]):
        raise InputError(
            f"The outcome {code} lies far from all the others, like a code for no feedback.",
            f'If so, add --set \'events.codes.{column}={{ "{code}" = "n/a" }}\'. If it was paid, '
            f'change the unit, as with --column "outcome={column} / 10".',
        )
