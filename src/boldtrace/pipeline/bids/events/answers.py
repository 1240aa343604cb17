"""What came of each trial: a right or wrong answer, a miss, or no response because none was due.

This is the one rule for misses. Fits, ROCs, the GLM and the draft of the settings all use it.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Array
from ...tabular.values import as_label, find_column
from .roles import NO_TIME, relabel

#: A column that says outright which trials call for a response.
DECLARED = "calls_for_response"
#: Responses that say wrong and right, and not which key was pressed. The last two may do either.
SCORE_PAIRS = (
    ("error", "correct"),
    ("incorrect", "correct"),
    ("wrong", "right"),
    ("0", "1"),
    ("false", "true"),
)

_RIGHT = ("1", "true", "correct", "right", "y", "yes")
_WRONG = ("0", "false", "incorrect", "error", "wrong", "n", "no")
_SCORES = ("correct", "accuracy", "acc", "correctness")
_USUALLY_RIGHT = 0.7  # of the answers; accuracy is mostly above it, and acceptance of gambles below
_SHORTEST_RUN = 10  # trials
_MOST_KINDS = 40
_JITTER = 0.035  # s; software that stops waiting notices it within two frames at 60 Hz
_FOUR_NINES = 9.999  # s; the code 9999 in a column of milliseconds
_FEWEST_OF_A_KIND = 4  # on average; fewer are items
# Shares of the best-answered kind's response rate. Tracking holds stop trials near one half.
_SELDOM, _NOT_ALWAYS = 0.5, 0.8
# Words in the names of kinds of trial: no response was due; one was, and failed; one slipped out.
_WITHHELD = re.compile(
    r"stop|no.?go|inhib|withh[eo]ld|non.?target|passive|(?<![a-z])(catch|null|rest|fix)"
)
_FAILED = re.compile(r"miss|omi[st]|time.?out|non?.?(resp|answer)|too.?slow|error|incorrect|junk")
_TIMEOUT = re.compile(r"miss|omi[st]|time.?out|non?.?(resp|answer)|too.?(slow|late)")
_NOT_WITHHELD = re.compile(r"(?=.*(stop|no.?go|inhib))(?=.*(fail|unsuc|commiss))")
# Columns that the design fixes before a trial. Others, such as feedback, may follow from a miss.
_DESIGN = re.compile(
    r"(trial.?)?(cond(ition)?|phase|event|task|procedure)(.?(type|name))?|trial(type|.?kind)",
    re.IGNORECASE,
)
_COUNTER = re.compile(r".*\.this(trial)?n|trial.?(n|nr|num|number|index)?", re.IGNORECASE)


@dataclass(frozen=True)
class Answers:
    """Arrays by trial."""

    #: The time of a response that came before the deadline, and otherwise NaN.
    seconds: Array
    #: A response was due, and none came in time.
    missed: Array
    #: No response was due, as on a stop trial, whether or not one was made.
    uncalled: Array
    #: 1 for a right response, 0 for a wrong one; NaN without one, or where the table does not say.
    right: Array
    #: In a run without any response. That is a dead button or a sleeper, and no series of misses.
    idle: Array


def find_answers(
    table: pd.DataFrame,
    deadline: float | None = None,
    correct: Mapping[str, Any] = {},
    responses: Collection[str] = (),
) -> Answers:
    """Sort the trials of a table whose columns have their roles.

    A trial is missed if it has no response, or one scored wrong that has no time above 0, or a
    time from `deadline` (in seconds) on, or a code such as 999 for its time; and if its kind of
    trial calls for a response. `correct` maps each stimulus to its right response. `responses`
    lists, in lower case, those that count as an answer to the task, where not all do.
    """
    words, right = words_of(table, "response"), _scores(table, correct)
    told = right
    if np.isnan(right).all():
        right, told = _scores_in_responses(words)
    chosen = ~pd.isna(words) | ~pd.isna(words_of(table, "rating"))
    times = np.asarray(table.get("response_time", np.full(len(table), np.nan)), float)
    if (times > 0).any():
        chosen |= not chosen.any()
        in_time = (times > 0) & (times < min(deadline or NO_TIME, NO_TIME))
        in_time &= ~_timeout_codes(table, times, in_time, words, right)
        in_time &= ~_timed_out(table, times, in_time, chosen, right)
        answered, seconds = in_time & chosen, np.where(in_time, times, np.nan)
        # A response that never has a time is a code for none.
        known = set(words[in_time]) & set(responses or words[in_time])
        real = chosen & (pd.isna(words) | pd.Index(words).isin(known))
        failed = ~in_time & ((times > 0) | ~_lost_times(table, in_time, chosen, real, right))
    else:
        answered, seconds, failed = chosen, np.full(len(table), np.nan), ~chosen
    runs = _groups(table, "participant_id", "run")
    idle = ((np.bincount(runs, ~failed) == 0) & (np.bincount(runs) >= _SHORTEST_RUN))[runs]
    if DECLARED in table:
        uncalled = np.asarray(table[DECLARED], float) != 1
    else:
        counted = answered & pd.Index(words).isin(set(responses)) if responses else answered
        uncalled = _uncalled(table, counted, ~answered & ~idle, right, idle)
    missed = failed & ~uncalled & ~idle
    return Answers(seconds, missed, uncalled, np.where(answered, told, np.nan), idle)


def correctness(table: pd.DataFrame, correct: Mapping[str, Any] = {}) -> Array:
    """1 for a right answer, 0 for a wrong one, NaN for no answer or where the table does not say.

    `correct` maps each stimulus to its right response. Without it, a column such as `correct` or
    `accuracy` decides, or else a response named as its stimulus or trial type is right.
    """
    unanswered = pd.isna(words_of(table, "response")) & ("response" in table)
    return np.where(unanswered, np.nan, _scores(table, correct))


def is_score(table: pd.DataFrame, answers: Answers) -> bool:
    """Whether the column `response` only says which answers were right."""
    known = answers.right >= 0
    words = words_of(table, "response")[known]
    spelled = known.any() and set(words) <= {*_RIGHT, *_WRONG}
    return bool(spelled and (_as_scores(words) == answers.right[known]).all())


def words_of(table: pd.DataFrame, column: str | None) -> Array:
    """A column's labels in lower case; all missing if there is no such column."""
    if column not in table:
        return np.full(len(table), np.nan, object)
    return relabel(np.asarray(table[column]), lambda value: as_label(value).strip().casefold())


def _scores(table: pd.DataFrame, correct: Mapping[str, Any]) -> Array:
    answers = words_of(table, "response")
    given = set(answers[answered := ~pd.isna(answers)])
    for role in ("stimulus", "trial_type") if correct else ():
        if role in table:
            key = {as_label(k).casefold(): as_label(v).casefold() for k, v in correct.items()}
            right = relabel(words_of(table, role), lambda word, key=key: key.get(word, np.nan))
            return np.where(pd.isna(answers) | pd.isna(right), np.nan, answers == right)
    for name in _SCORES:
        words = words_of(table, find_column(table.columns, name))
        used = {word for word in set(words[~pd.isna(words)]) if not _FAILED.search(word)}
        # Beside responses of yes and no, such a column holds the right response.
        is_key = given & used & {"y", "yes", "n", "no"} and (words != answers)[answered].any()
        if used and used <= {*_RIGHT, *_WRONG} and not is_key:
            return _as_scores(words)
    for role in ("stimulus", "trial_type"):
        right = words_of(table, role)
        if given and given <= (shown := set(right[~pd.isna(right)])):
            known = pd.Index(right).isin(shown if len(shown) == 2 else given)
            return np.where(pd.isna(answers) | ~known, np.nan, answers == right)
    return np.full(len(table), np.nan)


def _scores_in_responses(words: Array) -> tuple[Array, Array]:
    """The scores that the responses may be, and those that they surely are.

    0 and 1 may be choices, such as to accept a gamble, unless 1 is much the commoner.
    """
    unknown = np.full(len(words), np.nan)
    used = {w for w in set(words[~pd.isna(words)]) if w in _WRONG or not _FAILED.search(w)}
    if not any(used <= set(pair) for pair in SCORE_PAIRS):
        return unknown, unknown
    right = _as_scores(words)
    worded = any(used <= set(pair) for pair in SCORE_PAIRS[:3])
    is_sure = worded or (right == 1).sum() > _USUALLY_RIGHT * (right >= 0).sum()
    return right, right if is_sure else unknown


def _as_scores(words: Array) -> Array:
    return relabel(words, lambda word: word in _RIGHT).astype(float)


def _slowest_own(table: pd.DataFrame, times: Array, rows: Array) -> Array:
    """By trial, its participant's slowest time among `rows`; 0 if they have none."""
    people = _groups(table, "participant_id")
    slowest = np.zeros(people.max() + 1)
    np.maximum.at(slowest, people[rows], times[rows])
    return slowest[people]


def _timeout_codes(
    table: pd.DataFrame, times: Array, in_time: Array, words: Array, right: Array
) -> Array:
    """Trials whose response, such as 'timeout' or 0, is only written once the time is up.

    Its times are later than those of real responses, and its name or their sameness says why.
    """
    found = np.isclose(times, _FOUR_NINES) & (times[in_time & (times < _FOUR_NINES)] < 9).all()
    kind, names = pd.factorize(np.where(in_time, words, np.nan))
    for index, name in enumerate(names if 1 < len(names) <= _MOST_KINDS else ()):
        own = kind == index
        alike = own.sum() > 2 and np.ptp(times[own]) <= _JITTER
        if (alike or _TIMEOUT.search(name)) and not (right[own] == 1).any():
            others = _slowest_own(table, times, (kind >= 0) & ~own)[own]
            found |= own & (((times[own] > others) & (others > 0)).mean() > 0.5)
    return found


def _timed_out(
    table: pd.DataFrame, times: Array, in_time: Array, chosen: Array, right: Array
) -> Array:
    """Times that the software wrote when it stopped waiting, and that nobody took to respond."""
    found = ~chosen & (times >= _slowest_own(table, times, in_time & chosen))
    values, counts = np.unique(times[in_time & ~chosen], return_counts=True)
    found |= ~chosen & np.isin(times, values[counts > max(2, counts.sum() / 2)])
    # Real responses thin out towards the slowest. They do not pile up on it, all of them wrong.
    values, counts = np.unique(times[in_time], return_counts=True)
    if len(counts) > 10 and counts[-1] > 2 * counts[-11:-1].max():
        last = times == values[-1]
        found |= last & ~(right[last] == 1).any()
    # The same, where the software wrote the time that it measured, and so no two need be equal.
    if len(counts) > 10 and not found[times == values[-1]].any():
        before = (values[-1] - times) // _JITTER
        last = in_time & (before == 0) & (right == 0)
        last &= times > times[in_time & (right == 1)].max(initial=0)
        nearby = np.bincount(before[in_time & (before <= 10) & ~last].astype(int), minlength=1)
        found |= last & (last.sum() > 2 * max(nearby.max(), 2))
    return found


def _lost_times(
    table: pd.DataFrame, in_time: Array, chosen: Array, real: Array, right: Array
) -> Array:
    """Trials that may have been answered, though no time was kept."""
    said = "response" in table or "rating" in table
    runs = _groups(table, "participant_id", "run")
    # Some studies keep the times of right answers alone. Their errors are still responses.
    wrong = real & said & (right == 0)
    untimed_errors = wrong & (wrong.sum() > _FEWEST_OF_A_KIND and not in_time[wrong].any())
    untimed_run = (np.bincount(runs, in_time) == 0) & (np.bincount(runs, right == 1) > 0)
    return (
        (right == 1) | (real & said & (right != 0)) | untimed_errors | (untimed_run[runs] & chosen)
    )


def _groups(table: pd.DataFrame, *columns: str) -> Array:
    """A number for each row, shared by rows that agree in those of the columns that are there."""
    groups = np.zeros(len(table), int)
    for name in (name for name in columns if name in table):
        codes, distinct = pd.factorize(np.asarray(table[name]), use_na_sentinel=False)
        groups = pd.factorize(groups * len(distinct) + codes)[0]
    return groups


def _uncalled(
    table: pd.DataFrame, answered: Array, silent: Array, right: Array, idle: Array
) -> Array:
    """Kinds of trial that are seldom answered, and rows outside the loop of trials."""
    uncalled = np.full(len(table), not answered.any())
    for name in filter(_COUNTER.fullmatch, map(str, table.columns)):
        if not (blank := table[name].isna().to_numpy())[answered].any():
            uncalled |= blank
    designs = [name for name in table.columns if _DESIGN.fullmatch(str(name))]
    for role in ("trial_type", "stimulus", *designs) if answered.any() else ():
        kind, names = pd.factorize(words_of(table, role), use_na_sentinel=False)
        if len(names) > min(_MOST_KINDS, max(len(table) / _FEWEST_OF_A_KIND, 8)):
            kind, names = pd.isna(names)[kind].astype(int), ["", ""]
        rate = np.bincount(kind, answered) / np.maximum(np.bincount(kind, ~idle), 1)
        rate /= rate.max()
        scored_right, withheld, scored_missing = (
            np.bincount(kind, rows) > 0
            for rows in (answered & (right == 1), silent & (right == 1), silent & (right == 0))
        )
        named, failed, not_withheld = (
            np.array([bool(words.search(str(name))) for name in names[: len(rate)]])
            for words in (_WITHHELD, _FAILED, _NOT_WITHHELD)
        )
        seldom = rate < np.where(named | withheld, _NOT_ALWAYS, _SELDOM)
        due = (failed & ~named) | (scored_right & scored_missing & ~withheld & ~named)
        due |= pd.isna(names[: len(rate)]) & (role in designs)  # it may be filled in on a response
        uncalled |= ((seldom & ~due) | not_withheld)[kind]
    return uncalled
