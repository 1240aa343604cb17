"""The order of a participant's trials, and the blocks within which they learn."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...pipeline.arrays import Array
from ...pipeline.bids.events.answers import words_of
from ...pipeline.notes import Note
from ...pipeline.tabular.values import as_numbers, find_column
from ...pipeline.wording import counted

#: What may start learning afresh, beside a change of `block`.
RESETS = ("block", "run", "session")

_COUNTER = re.compile(r"trial.?(n|nr|num|number|index)?", re.IGNORECASE)


def code_sequence(table: pd.DataFrame, reset: str) -> dict[str, Array]:
    """`order` ranks the rows by participant and time, and `step` counts from 0 in each block.

    Runs follow each other as in the table. So do a run's trials, unless they all have onsets.
    """
    person, block = _numbers(table, "participant_id"), _numbers(table, "block")
    session = _sessions(table)
    run = _numbers(table.assign(session=session), "participant_id", "session", "run")
    rows = np.lexsort((_onsets(table, run), run, person))
    opens = np.zeros(len(rows), bool)
    for key in (person, block, {"run": run, "session": session}.get(reset, person)):
        opens[1:] |= key[rows][1:] != key[rows][:-1]
    order = np.argsort(rows)
    places = np.arange(len(rows))
    return {"order": order, "step": (places - np.maximum.accumulate(places * opens))[order]}


def sequence_notes(table: pd.DataFrame, reset: str) -> list[Note]:
    """Where values start afresh, and a caution if the rows do not seem to be in order."""
    coded = code_sequence(table, reset)
    blocks = int((coded["step"] == 0).sum())
    people = len(table["participant_id"].unique())
    runs = _numbers(table, "participant_id", "run").max() + 1
    if blocks == people < runs:
        text = (
            "What was learnt carries over from run to run. If each run has new options, add "
            "':reset=run' to the model's name; for other blocks, give --column block=NAME."
        )
        notes = [Note.notice("values_carry_over", text)]
    else:
        text = f"Learning starts afresh in each of {counted(blocks, 'block')}."
        notes = [Note.info("blocks", text, count=blocks)]
    rows = np.argsort(coded["order"])
    ordered, within = table.iloc[rows], np.cumsum(coded["step"][rows] == 0)
    groups = _numbers(ordered.assign(block=within), "block", "session", "run", "stimulus")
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


def _numbers(table: pd.DataFrame, *names: str) -> Array:
    """A number for each combination of those columns that the table has, by first appearance."""
    present = [found for name in names if (found := find_column(table.columns, name))]
    if not present:
        return np.zeros(len(table), int)
    labels = table[present]
    if names == ("block",):  # a blank on a missed trial starts no block
        labels = labels.groupby(table["participant_id"].to_numpy()).ffill()
    return labels.groupby(present, dropna=False, sort=False).ngroup().to_numpy()


def _sessions(table: pd.DataFrame) -> Array:
    """From the column `session`, or else from the names of BIDS runs."""
    if find_column(table.columns, "session"):
        return _numbers(table, "session")
    names = pd.Series(words_of(table, "run")).fillna("").astype(str)
    return pd.factorize(names.str.extract(r"_ses-([^_]+)", expand=False))[0]


def _onsets(table: pd.DataFrame, run: Array) -> Array:
    """Onsets that order a run's trials. In a table of several unnamed runs they would not."""
    if "onset" not in table or not find_column(table.columns, "run"):
        return np.zeros(len(table))
    onsets = as_numbers(table["onset"], "onset")
    doubtful = np.isnan(onsets) | pd.DataFrame({"run": run, "onset": onsets}).duplicated()
    return np.where(np.bincount(run, doubtful)[run] > 0, 0, onsets)
