"""Columns of the events that bear on the model, though no setting names them."""

import re
from collections.abc import Collection, Iterator
from typing import get_args

import numpy as np
import pandas as pd

from ....pipeline.bids.events.placeholders import HEIGHTS
from ....pipeline.bids.events.roles import likely_columns, name_role
from ....pipeline.bids.settings import Role
from ....pipeline.bids.trials import Trials
from ....pipeline.notes import Note
from ....pipeline.tabular.values import as_label, find_column
from ....pipeline.wording import listed, name_some

_CONDITION = re.compile(r"cond|type|categ|class|stim|event|task", re.IGNORECASE)
_NO_CONDITION = re.compile(r"run|sess|row|corr|acc|resp|key|button|time|(^|_)rt$", re.IGNORECASE)
_MOST_LEVELS, _MOST_PROPOSED = 12, 4


def height_columns(table: pd.DataFrame) -> list[str]:
    """The columns by which other programs would scale each event, unless they hold only 1."""
    found = filter(None, (find_column(table.columns, name) for name in HEIGHTS))
    return [
        name
        for name in found
        if table[name].dtype.kind in "iuf" and bool((table[name].dropna() != 1).any())
    ]


def height_notes(table: pd.DataFrame, used: Collection[str]) -> Iterator[Note]:
    """`used` are the expressions of the analysis's trends and regressors."""
    for name in height_columns(table):
        if not any(name.casefold() in expression.casefold() for expression in used):
            yield (
                Note.notice(
                    "heights_unused",
                    f"The events' column '{name}' is not used: every trial is modelled at a "
                    "height of 1. To test it, add a trend, as in "
                    f'--set "trends.{name}.column={name}".',
                    column=name,
                )
            )


def time_notes(table: pd.DataFrame) -> Iterator[Note]:
    """Response times under another name would go unseen, and with them the GLM's adjustment."""
    if "response_time" not in table and (likely := likely_columns("response_time", table.columns)):
        proposal = name_role("response_time", likely)
        yield Note.notice(
            "no_response_times",
            f"No column is taken for response times, so nothing is adjusted for them. {proposal}",
            columns=likely,
        )


def condition_notes(trials: Trials) -> Iterator[Note]:
    """Where all trials are of one condition, the columns that could tell them apart."""
    if len(trials.conditions.columns) > 1 or not (likely := _likely_conditions(trials)):
        return
    table = trials.table
    shown = [
        f"'{name}' ({name_some(sorted(map(as_label, table[name].dropna().unique())), 4)})"
        for name in likely
    ]
    lack = "has one value at most" if "trial_type" in table else "is not a column of the events"
    expression = likely[0] if likely[0].isidentifier() else f"`{likely[0]}`"
    yield (
        Note.notice(
            "one_condition",
            f"trial_type {lack}, so all trials are one condition. The conditions may be in "
            f"{listed(shown)}. Say so with events.columns, or --column 'trial_type={expression}'.",
            columns=likely,
        )
    )


def _likely_conditions(trials: Trials) -> list[str]:
    """Columns of a few values that each recur, the likeliest by name and kind first."""
    table, ranks = trials.table, {}
    for name in map(str, table.columns):
        if (name in get_args(Role) and name != "stimulus") or name in HEIGHTS:
            continue
        values, is_named = table[name].dropna(), bool(_CONDITION.search(name))
        recurs = 2 <= len(values.unique()) <= min(_MOST_LEVELS, len(values) / 2)
        is_text = values.dtype.kind not in "iuf"
        is_code = is_text or not np.any(values.to_numpy(float) % 1)
        if recurs and is_code and (is_named or not _NO_CONDITION.search(name)):
            ranks[name] = (not is_named, not (is_text or name in trials.levels), -len(values))
    return sorted(ranks, key=lambda name: ranks[name])[:_MOST_PROPOSED]
