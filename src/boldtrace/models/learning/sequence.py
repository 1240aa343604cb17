"""The order of a participant's trials, and the blocks within which they learn."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...pipeline.arrays import Array
from ...pipeline.errors import InputError
from ...pipeline.notes import Note
from ...pipeline.tabular.values import find_column
from ...pipeline.wording import counted, name_some
from .run_order import Timeline, find_timeline, has_sessions

#: What may start learning afresh, beside a change of `block`.
RESETS = ("block", "run", "session")

_COUNTER = re.compile(r"trial.?(n|nr|num|number|index)?", re.IGNORECASE)
_COUNTED_WITHIN = ("block", "run", "stimulus")


def code_sequence(table: pd.DataFrame, reset: str) -> dict[str, Array]:
    """`order` ranks the rows by participant and time, and `step` counts from 0 in each block."""
    timeline = find_timeline(table, reset)
    order, places = np.argsort(timeline.rows), np.arange(len(table))
    opens = _openings(table.iloc[timeline.rows], timeline, reset)
    return {"order": order, "step": (places - np.maximum.accumulate(places * opens))[order]}


def sequence_notes(table: pd.DataFrame, reset: str) -> list[Note]:
    """Where values start afresh, how runs were ordered, and a caution if rows seem out of order."""
    timeline = find_timeline(table, reset)
    ordered = table.iloc[timeline.rows]
    opens, n_runs = _openings(ordered, timeline, reset), len(np.unique(timeline.run))
    blocks, people = int(opens.sum()), len(table["participant_id"].unique())
    is_named = has_sessions(table) if reset == "session" else find_column(table.columns, "run")
    if reset != "block" and blocks == people and not is_named:
        cause = f"Learning is to start afresh in each {reset}, and no column names the {reset}s."
        raise InputError(cause, f"Give --column {reset}=NAME, or leave ':reset={reset}' out.")
    if blocks == people < n_runs:
        text = (
            "What was learnt carries over from run to run. If each run has new options, add "
            "':reset=run' to the model's name; for other blocks, give --column block=NAME."
        )
        notes = [Note.notice("values_carry_over", text)]
    else:
        each = np.bincount(_numbers(ordered, "participant_id"), opens).astype(int)
        fewest = f"{each.min()} to " * bool(np.ptp(each))
        text = f"Each participant learns in {fewest}{counted(int(each.max()), 'block')}"
        text += ", and starts afresh in each." if each.max() > 1 else "."
        notes = [Note.info("blocks", text, count=blocks)]
    notes += _order_notes(timeline)
    groups = _numbers(ordered.assign(block=opens.cumsum(), run=timeline.run), *_COUNTED_WITHIN)
    for name in filter(_COUNTER.fullmatch, map(str, table.columns)):
        counter = pd.Series(np.asarray(pd.to_numeric(ordered[name], errors="coerce"), float))
        if back := int((counter.groupby(groups).diff() < 0).sum()):
            text = (
                f"Trials are taken in the table's order, but '{name}' goes back "
                f"{counted(back, 'time')}. Sort the rows, or if new blocks begin there, give "
                "--column block=NAME."
            )
            notes.append(Note.caution("trials_out_of_order", text, column=name, count=back))
    return notes


def side_by_side(step: Array) -> Iterator[Array]:
    """The rows of every block's first trial, then those of its second, and so on.

    The longest blocks come first, so those that have not ended are always the first few.
    """
    starts = np.flatnonzero(step == 0)
    lengths = np.diff(starts, append=len(step))
    longest = np.argsort(-lengths, kind="stable")
    going = np.searchsorted(-lengths[longest], -np.arange(lengths.max()))
    starts = starts[longest]
    for place, count in enumerate(going):
        yield starts[:count] + place


def _openings(ordered: pd.DataFrame, timeline: Timeline, reset: str) -> Array:
    """Which rows of a table in order begin a block."""
    keys = [_numbers(ordered, "participant_id"), _numbers(ordered, "block")]
    keys += {"run": [timeline.run], "session": [timeline.session]}.get(reset, [])
    return np.append(True, np.diff(keys).any(axis=0))


def _order_notes(timeline: Timeline) -> list[Note]:
    kinds = (
        (
            Note.notice,
            "run_labels_recur",
            timeline.restarted,
            "A run's label comes again in the rows of {}. Each stretch is taken for a run of its "
            "own, in the table's order. To name the days, give --column session=NAME.",
        ),
        (
            Note.caution,
            "times_against_numbers",
            timeline.against_numbers,
            "The runs or sessions of {} are ordered by acq_time, which goes against their numbers. "
            "Check those times.",
        ),
        (
            Note.notice,
            "runs_reordered",
            timeline.against_table,
            "The runs or sessions of {} are ordered by their numbers, and not as in the table.",
        ),
    )
    return [
        make(code, text.format(name_some(names)), participants=names)
        for make, code, found, text in kinds
        if (names := list(dict.fromkeys(found)))
    ]


def _numbers(table: pd.DataFrame, *names: str) -> Array:
    """A number for each combination of those columns that the table has, by first appearance."""
    present = [found for name in names if (found := find_column(table.columns, name))]
    if not present:
        return np.zeros(len(table), int)
    labels = table[present]
    if names == ("block",):  # a blank on a missed trial starts no block
        labels = labels.groupby(table["participant_id"].to_numpy()).ffill()
    return labels.groupby(present, dropna=False, sort=False).ngroup().to_numpy()
