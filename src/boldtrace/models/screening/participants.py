"""Naming participants who did not do the task, or who are there twice. Nobody is left out here."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...pipeline.arrays import Array
from ...pipeline.bids.events.answers import Answers, find_answers, is_score, words_of
from ...pipeline.bids.events.roles import CATEGORIES
from ...pipeline.bids.events.spellings import describe_near_duplicates
from ...pipeline.notes import Note
from ...pipeline.tabular.values import find_column
from ...pipeline.wording import name_some
from .counts import holds_counts, row_weights
from .repeats import Repeat, alike_names, find_repeats
from .reversals import describe_reversal, opposed_participants

_FEWEST_TRIALS = 10
_FEW = 0.25  # of the median number of trials, as from a mistyped name or an aborted session
_ONE_KEY = 0.95  # of a person's answers
_CLEAR = 3.0  # standard errors
_TOO_FAST = 0.2  # s; the top of the usual cutoffs for fast guesses (Whelan 2008)
_TRAITS = ("group", "diagnosis", "age", "sex", "gender")
_MOST_STIMULI = 12
_MOST_NAMED = 40
_EXCLUDE = Note.info("exclusion_advice", "To leave people out, list them in participants.exclude.")


def screen_participants(
    table: pd.DataFrame,
    deadline: float | None = None,
    correct: Mapping[str, Any] = {},
    learning: bool = False,
) -> list[Note]:
    """Look for participants who did not do the task, or who are there twice.

    `table` has the trials, or counts, of everyone, with each role under its own name. People
    who are `learning` may each have been taught other keys, so theirs are not compared.

    Each note names its `participants`. Its code is one_key, reversed, at_chance, no_errors,
    too_fast, mostly_missed, idle, few, merged, alike or repeated.
    """
    if table.empty:
        return []
    doubts = [
        Note.caution(
            "alike", f"{' and '.join(names)} are taken to be different people.", participants=names
        )
        for names in alike_names(map(str, table["participant_id"].unique()), padding=True)
    ]
    doubts += map(describe_repeat, find_repeats(table)[:_MOST_NAMED])
    people = _People(table, find_answers(table, deadline, correct))
    return [*doubts, *(doubt for doubt in people.doubts(learning) if doubt.values["participants"])]


def screening_notes(
    table: pd.DataFrame,
    deadline: float | None = None,
    correct: Mapping[str, Any] = {},
    learning: bool = False,
) -> list[Note]:
    """Notes on doubtful participants, and on labels that are nearly the same."""
    notes = screen_participants(table, deadline, correct, learning)
    if any(note.code != "no_errors" for note in notes):
        notes.append(_EXCLUDE)
    for role in (role for role in ("trial_type", *CATEGORIES) if role in table):
        notes += describe_near_duplicates(role, np.asarray(table[role]))
    return notes


def describe_repeat(repeat: Repeat) -> Note:
    """The caution about a participant who seems to be in the table twice."""
    if repeat.original == repeat.copy:
        return Note.caution(
            "repeated",
            f"Participant {repeat.copy} is there twice: {repeat.trials:,} rows repeat earlier "
            "ones.",
            participants=[repeat.copy],
            trials=repeat.trials,
        )
    return Note.caution(
        "repeated",
        f"Participants {repeat.original} and {repeat.copy} may be one person who is there twice: "
        f"{repeat.trials:,} of their trials are the same.",
        participants=[repeat.original, repeat.copy],
        trials=repeat.trials,
    )


class _People:
    """Each person's answers on the trials that call for one."""

    def __init__(self, table: pd.DataFrame, answers: Answers) -> None:
        self.table, self.answers = table, answers
        self.person, self.names = pd.factorize(table["participant_id"])
        self.weight = row_weights(table) if holds_counts(table) else np.ones(len(table))
        self.due = self.weight * ~answers.uncalled
        self.keys = words_of(table, "response" if "response" in table else "rating")
        self.given = self.due * (~answers.missed & ~answers.idle & ~pd.isna(self.keys))
        self.shown = words_of(table, "stimulus" if "stimulus" in table else "trial_type")

    def doubts(self, learning: bool) -> Iterator[Note]:
        sizes = self.total(self.weight)
        few = sizes < _FEW * np.median(sizes)
        yield self.doubt("few", few, "had under a quarter of the usual number of trials.")
        missed = 2 * self.total(self.due * self.answers.missed) > self.total(self.due)
        yield self.doubt("mostly_missed", missed, "gave no response on over half of the trials.")
        idle = (self.total(self.answers.idle) > 0) & (not self.answers.idle.all())
        yield self.doubt("idle", idle, "gave no response in a whole run.")
        for trait in filter(None, (find_column(self.table.columns, name) for name in _TRAITS)):
            what = f"changed '{trait}' partway. If that is another person, give them another name."
            yield self.doubt("merged", self.changed(trait), what)
        what = f"mostly answered within {_TOO_FAST:g} s, unlike the others."
        yield self.doubt("too_fast", self.too_fast(), what)
        one_key = self.one_key()
        yield self.doubt("one_key", one_key, "gave the same answer on nearly every trial.")
        right = self.answers.right
        count, score = (self.total(self.due * rows) for rows in (right >= 0, right == 1))
        judged = (count >= _FEWEST_TRIALS) & ~one_key
        against = np.zeros(len(self.names), bool) if learning else self.opposed()
        if judged.any():
            accuracy, error = score / np.maximum(count, 1), 0.5 / np.sqrt(np.maximum(count, 1))
            usual, good = np.quantile(accuracy[judged], [0.5, 0.75])
            below = judged & (accuracy < 0.5 - _CLEAR * error)
            if good > 0.6 and below.any():
                against = below
            guessing = (accuracy < 0.5 + error) & (accuracy < usual - _CLEAR * error)
            guessing &= judged & ~against & (usual > 0.7)
            yield self.doubt("at_chance", guessing, "did no better than half right, unlike most.")
            yield self.doubt(
                "no_errors",
                judged & (score == count),
                "made no error, so several parameters cannot be estimated from their data alone.",
            )
        yield describe_reversal(self.named(against))

    def changed(self, trait: str) -> Array:
        """Each value in one long stretch. A property of the stimuli would come and go."""
        values: Any = pd.Series(pd.factorize(self.table[trait])[0])
        own = values[values >= 0].groupby(self.person[values >= 0])
        stretches = np.bincount(self.person[values >= 0], own.diff() != 0, len(self.names))
        distinct = own.nunique().reindex(range(len(self.names)), fill_value=0).to_numpy()
        is_long = np.bincount(self.person) >= _FEWEST_TRIALS * distinct
        return (distinct > 1) & is_long & (stretches == distinct).all()

    def too_fast(self) -> Array:
        seconds = np.where(self.due > 0, self.answers.seconds, np.nan)
        medians: Any = pd.Series(seconds).groupby(self.person).median()
        usual = medians.median() if medians.notna().any() else 0
        return (medians < min(_TOO_FAST, usual / 2)).to_numpy()

    def one_key(self) -> Array:
        """Not where the task has a single key, nor where one answer is nearly always due."""
        keys = set(self.keys[self.given > 0])
        if len(keys) < 2 or is_score(self.table, self.answers):
            return np.zeros(len(self.names), bool)
        count, commonest = self.total(self.given), self.commonest_share(self.keys)
        lopsided = self.commonest_share(self.shown) if len(set(self.shown)) > 1 else 0
        return (count >= _FEWEST_TRIALS) & (commonest >= _ONE_KEY) & (commonest > lopsided + 0.05)

    def opposed(self) -> Array:
        """The smaller side, where two keys go with the stimuli one way for some and not for all."""
        (kind, kinds), (key, keys) = (
            pd.factorize(np.where(self.given > 0, words, np.nan))
            for words in (self.shown, self.keys)
        )
        if len(keys) != 2 or not 2 <= len(kinds) <= _MOST_STIMULI:
            return np.zeros(len(self.names), bool)
        weight = self.given * (kind >= 0)
        usual = self.total(weight * key) / np.maximum(self.total(weight), 1)
        leaning = np.zeros((len(self.names), len(kinds)))
        np.add.at(leaning, (self.person, kind), weight * (key - usual[self.person]))
        # The first principal axis orders the stimuli from one key to the other, for either side.
        axis = np.linalg.svd(leaning, full_matrices=False)[2][0]
        sides = opposed_participants(self.person, axis[kind], key, weight)
        smaller = min(sorted(sides, reverse=True), key=len)
        return np.isin(np.arange(len(self.names)), list(map(int, smaller)))

    def commonest_share(self, words: Array) -> Array:
        totals: Any = pd.Series(self.given).groupby([self.person, words], dropna=False).sum()
        return totals.groupby(level=0).max().to_numpy() / np.maximum(self.total(self.given), 1)

    def total(self, by_row: Array) -> Array:
        return np.bincount(self.person, by_row, len(self.names))

    def named(self, chosen: Array) -> Sequence[str]:
        return list(map(str, self.names[chosen]))

    def doubt(self, code: str, chosen: Array, what: str) -> Note:
        names = self.named(chosen)
        who = f"Participant{'s' * (len(names) > 1)} {name_some(names, _MOST_NAMED)}"
        return Note.caution(code, f"{who} {what}", participants=names)
