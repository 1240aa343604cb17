"""Coding choices and their times: which response is which bound, and what counts as a miss."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...pipeline.arrays import Array
from ...pipeline.bids.events.answers import SCORE_PAIRS, Answers, find_answers, words_of
from ...pipeline.bids.events.roles import NO_TIME, declare_milliseconds, relabel
from ...pipeline.errors import InputError, suggest
from ...pipeline.notes import Note
from ...pipeline.tabular.values import as_label
from ..model import Coded, Columns
from ..settings import BehaviourSettings

MISSED = -1
#: Responses that say that none was made, on purpose.
NO_GO = ("nogo", "no-go", "no_go", "no go")

_MOST_STIMULI = 40
_SLOWEST_MEDIAN = 30.0  # s
_FASTEST_MEDIAN = 0.02  # s
_MOST_ENDLESS = 0.02  # of one participant's trials, codes aside; fewer are interruptions
_FEWEST_NO_GO = 0.2  # of the trials of a go/no-go task
_ACCURACY_PAIRS = SCORE_PAIRS[:3]
#: Lower and upper responses whose order needs no declaring.
USUAL_PAIRS = (
    *SCORE_PAIRS,
    ("-1", "1"),
    ("no", "yes"),
    ("n", "y"),
    ("lower", "upper"),
    ("new", "old"),
    ("different", "same"),
    ("nonword", "word"),
    ("absent", "present"),
)


def learn_coding(
    table: pd.DataFrame, settings: BehaviourSettings, answers: tuple[str, str] | None
) -> dict[str, Any]:
    """Find how a table codes its choices, and which response belongs to which bound.

    `answers` are a model's own names for its lower and upper response.
    """
    correct = right_responses(settings)
    upper = None if settings.upper is None else _word(settings.upper)
    check_units(table, settings)
    found = find_answers(table, settings.deadline, correct)
    stimuli = _answered_stimuli(table, found)
    given = _responses(table, found, set(correct.values() or stimuli))
    if not correct and set(given) <= set(stimuli) and len(stimuli) == 2:
        correct = {stimulus: stimulus for stimulus in stimuli}
    for answer in correct.values():
        if len(given) == 2 and answer not in given:
            cause = f"behaviour.correct names a response, '{answer}', that nobody gave."
            raise InputError(cause, suggest(answer, given))
    scored = upper == "correct" and upper not in given and not answers
    if scored and not correct:
        raise InputError(
            "With upper = 'correct' the right response to each stimulus must be known.",
            "Give it as behaviour.correct, or use a column of 0 and 1: --column response=correct.",
        )
    pair = _ACCURACY_PAIRS[0] if scored else _bounds(given, correct, upper, answers)
    coding = {
        "lower": pair[0],
        "upper": pair[1],
        "responses": sorted({*given, *correct.values()}) if scored else list(pair),
        "accuracy": pair in _ACCURACY_PAIRS,
        "scored": scored,
        "correct": correct,
        "stimuli": stimuli if len(stimuli) <= _MOST_STIMULI else [],
    }
    coding = with_timing(coding, table, settings)
    return coding | {"notes": _notes(coding, settings, answers is not None) + timing_notes(coding)}


def right_responses(settings: BehaviourSettings) -> dict[str, str]:
    """`behaviour.correct`, spelled as the table's labels are read."""
    return {_word(stimulus): _word(answer) for stimulus, answer in settings.correct.items()}


def few_stimuli(table: pd.DataFrame, settings: BehaviourSettings) -> list[str]:
    """The stimuli that anybody answered; none if they are so many that they must be items."""
    found = find_answers(table, settings.deadline, right_responses(settings))
    return stimuli if len(stimuli := _answered_stimuli(table, found)) <= _MOST_STIMULI else []


def with_timing(
    coding: dict[str, Any], table: pd.DataFrame, settings: BehaviourSettings
) -> dict[str, Any]:
    """A coding of the responses, with that of lapses, misses and trims."""
    coding = coding | {
        "lapse": settings.lapse,
        "deadline": settings.deadline,
        "fastest": settings.fastest,
        "slowest": _slowest_kept(settings),
        "truncated": settings.truncate and bool(settings.fastest or settings.slowest),
    }
    trimmed = coding["slowest"] is not None
    return coding | _time_limits(table, _answers(table, coding), settings, trimmed)


def code_design(table: pd.DataFrame, coding: Mapping[str, Any]) -> Coded:
    """What is known of each trial before its response.

    `lapse_window` and `censor_time` are in seconds. `stimulus_sign` is 1 where the upper response
    is right, -1 where the lower is, and otherwise 0.
    """
    windows = coding["lapse_windows"]
    window = table["participant_id"].map(windows).fillna(max(windows.values()))
    columns = {"lapse_window": window.to_numpy(float, copy=True)}
    if coding.get("censor_times"):
        columns["censor_time"] = _censor_times(table, coding)
    if not coding["correct"] or coding["accuracy"]:
        return Coded(columns)
    right = _right_answers(table, coding)
    sign = (right == coding["upper"]).astype(float) - (right == coding["lower"])
    return Coded(columns | {"stimulus_sign": sign})


def code_outcomes(table: pd.DataFrame, coding: Mapping[str, Any]) -> Coded:
    """Each trial's `outcome` and `response_time`, and the trials to drop, by the reason.

    The outcome is 1 at the upper bound, 0 at the lower, or `MISSED`. Times are in seconds, and that
    of a miss is the time at which it is censored.
    """
    words, found = words_of(table, "response"), _answers(table, coding)
    time, missed, limit = found.seconds, found.missed, _censor_times(table, coding)
    known, stimuli = pd.Index(words).isin(coding["responses"]), coding["stimuli"]
    dropped = {
        "in a run without any response": found.idle,
        "a kind of trial that calls for no response (events.calls_for_response)": found.uncalled,
        "a response without a time above 0": np.isnan(time) & ~missed,
        "a time without a response": pd.isna(words) & ~missed,
        f"a response other than {' or '.join(coding['responses'])}": ~known & ~missed,
    }
    if stimuli:
        shown = words_of(table, "stimulus")
        unknown = ~pd.Index(shown).isin(stimuli) & ~pd.isna(shown)
        dropped["omission, with a stimulus that nobody answered"] = missed & unknown
    if fastest := coding.get("fastest"):
        dropped[f"faster than {fastest:g} s"] = time < fastest
    if slowest := coding.get("slowest"):
        dropped[f"slower than {slowest:g} s, or an omission"] = missed | (time > slowest)
    dropped["omission, with no deadline or response to censor it at"] = missed & np.isinf(limit)
    upper = _right_answers(table, coding) if coding["scored"] else coding["upper"]
    if coding["scored"]:
        dropped["the right response is not known"] = pd.isna(upper) & ~missed
    outcome = np.where(missed, MISSED, words == upper)
    return Coded({"outcome": outcome, "response_time": np.where(missed, limit, time)}, dropped)


def censor_times(data: Columns, coding: Mapping[str, Any], n_rows: int) -> Array:
    """By row, the seconds after which a response is missed; infinite where none is."""
    return data.get("censor_time", np.full(n_rows, coding["deadline"] or np.inf, float))


def decode_outcomes(outcomes: Columns, coding: Mapping[str, Any]) -> dict[str, Array]:
    """The columns `response` and `response_time` for coded outcomes; NaN for a miss."""
    outcome = outcomes["outcome"]
    return {
        "response": np.array([coding["lower"], coding["upper"], np.nan], object)[outcome],
        "response_time": np.where(outcome == MISSED, np.nan, outcomes["response_time"]),
    }


def as_answers(table: pd.DataFrame, scores: Array, coding: Mapping[str, Any]) -> Array:
    """Simulated 'correct' and 'error' as the responses that would have earned them."""
    right = _right_answers(table, coding)
    first, second = coding["responses"][0], coding["responses"][-1]
    wrong = np.where(right == first, second, first).astype(object)
    return np.where(pd.isna(scores), np.nan, np.where(scores == "correct", right, wrong))


def _word(value: Any) -> str:
    return as_label(value).strip().casefold()


def _answers(table: pd.DataFrame, coding: Mapping[str, Any]) -> Answers:
    keyed = coding["scored"] or not coding["accuracy"]
    correct = coding["correct"] if keyed else {}
    return find_answers(table, coding["deadline"], correct, coding["responses"])


def _censor_times(table: pd.DataFrame, coding: Mapping[str, Any]) -> Array:
    own = table["participant_id"].map(coding.get("censor_times", {})).astype(float)
    return own.fillna(coding["deadline"] or np.inf).to_numpy(copy=True)


def _distinct(words: Array) -> list[str]:
    return sorted(word for word in pd.unique(words) if isinstance(word, str))


def _answered_stimuli(table: pd.DataFrame, found: Answers) -> list[str]:
    timed = (found.seconds > 0) & ~found.uncalled & ~found.missed
    return _distinct(words_of(table, "stimulus")[timed if timed.any() else slice(None)])


def _right_answers(table: pd.DataFrame, coding: Mapping[str, Any]) -> Array:
    return relabel(words_of(table, "stimulus"), lambda word: coding["correct"].get(word, np.nan))


def _responses(table: pd.DataFrame, found: Answers, expected: set[str]) -> list[str]:
    """The one or two responses. Codes for a miss have no times, and stray keys are never right."""
    words = words_of(table, "response")
    named = _distinct(words)
    if "response_time" not in table:
        return named[:2]
    times = table["response_time"].to_numpy(float)
    given = _distinct(words[(found.seconds > 0) & ~found.uncalled])
    if len(given) == 1 and len(np.unique(times[times < 0])) > 2:
        raise InputError(
            "The times of one response are negative, as HDDM writes them.",
            'Add --column "response_time=abs(NAME)", with the name of their column.',
        )
    if len(named) == 2 and len(given) == 1:
        # Where nobody erred in time, errors are all misses. No-go trials are more, or of a kind.
        are_scores = any(set(named) == set(pair) and pair[1] in given for pair in SCORE_PAIRS)
        if are_scores and not found.uncalled.any() and found.missed.mean() < _FEWEST_NO_GO:
            return named
        if (times[pd.Index(words).isin({*named} - {*given})] > 0).any():
            return given
        raise InputError(
            f"No response '{({*named} - {*given}).pop()}' has a time, as in a go/no-go task.",
            "For such a task, use the model ddm-go-no-go. If it marks a trial with no response, "
            "list it in "
            "events.missing.",
        )
    if len(given) > 2 and len(expected) == 2 and expected <= set(given):
        return sorted(expected)
    if len(given) > 2:  # a code for a miss may have a stray time or two
        usual = [word for word in given if (times[words == word] > 0).mean() > 0.5]
        if len(usual) == 2:
            return usual
        raise InputError(
            f"There are {len(given)} responses ({', '.join(given[:6])}), and the model takes two.",
            'Merge them with events.codes, where "n/a" stands for no response, or '
            "leave trials out with events.keep. The models lba and racing-diffusion take more.",
        )
    return given


def _bounds(
    given: list[str], correct: dict[str, str], upper: str | None, answers: tuple[str, str] | None
) -> tuple[str, str]:
    labels = {*given, *correct.values()}
    for pair in (answers,) if answers else USUAL_PAIRS:
        if labels <= set(pair) and upper in (None, pair[1]):
            return pair
    if answers and upper in (answers[0], "correct"):
        cause = f"In this model the upper response is '{answers[1]}', and cannot be '{upper}'."
        raise InputError(cause, "Leave behaviour.upper out.")
    if upper is None:
        if not labels:
            raise InputError("There are no responses.", "Name them with --column response=NAME.")
        meaning = f"means '{answers[1]}'" if answers else "is at the upper bound"
        raise InputError(
            f"It is not clear which of the responses {' and '.join(sorted(labels))} {meaning}.",
            f"Declare it, as in --set behaviour.upper={max(labels)}, or say what the codes stand "
            "for in events.codes.",
        )
    if len(others := labels - {upper}) > 1:
        raise InputError(f"Nobody gave the upper response, '{upper}'.", suggest(upper, labels))
    return others.pop() if others else f"not {upper}", upper


def _slowest_kept(settings: BehaviourSettings) -> float | None:
    slowest = settings.slowest and min(settings.slowest, settings.deadline or np.inf)
    if slowest and (settings.fastest or 0) >= slowest:
        cause = f"No time lies between {settings.fastest:g} and {slowest:g} s."
        raise InputError(cause, "Give behaviour.fastest and behaviour.slowest in seconds.")
    return slowest


def check_units(table: pd.DataFrame, settings: BehaviourSettings) -> None:
    """Refuse response times, or a deadline, that cannot be seconds."""
    if settings.deadline and settings.deadline > NO_TIME:
        cause = f"The deadline, {settings.deadline:g}, looks like milliseconds."
        raise InputError(cause, "Give it in seconds.")
    if "response_time" not in table:
        return
    # Each value counts once, so that a code such as 999 may fill any number of rows.
    distinct: Any = table[["participant_id", "response_time"]].drop_duplicates()
    times = distinct["response_time"].where(distinct["response_time"] > 0)
    people = distinct["participant_id"]
    medians, endless = times.groupby(people).median(), (times >= NO_TIME).groupby(people).sum()
    for participant, count in times.groupby(people).count().items():
        if count > 2 and (median := medians[participant]) > _SLOWEST_MEDIAN:
            cause = f"The median response time of {participant} is {median:g}: milliseconds?"
            raise InputError(cause, declare_milliseconds("response_time"))
        if (median := medians[participant]) < _FASTEST_MEDIAN:
            cause = f"The median response time of {participant} is {median:g} s, which is too fast."
            raise InputError(cause, "Give seconds; were they divided by 1000 once too often?")
        if endless[participant] > max(3, _MOST_ENDLESS * count):
            raise InputError(
                f"{endless[participant]} response times of {participant} are {NO_TIME:g} s or "
                "more, and differ too much to be a code for no response. Are they milliseconds?",
                "Give all times in seconds.",
            )


def _time_limits(
    table: pd.DataFrame, found: Answers, settings: BehaviourSettings, trimmed: bool
) -> dict[str, dict[str, float]]:
    """By participant, so that one person's slow response leaves the others' fits alone.

    Without a deadline, all that is known of a miss is that the person's slowest response came in
    time. That time is also the maximum-likelihood estimate of their deadline.
    """
    people = table["participant_id"].to_numpy()
    slowest: Any = pd.Series(np.where(found.uncalled, np.nan, found.seconds)).groupby(people).max()
    missing = pd.Series(found.missed).groupby(people).any()
    censored = slowest[missing & (settings.deadline is None and not trimmed)].dropna()
    ends = slowest.fillna(3.0)
    # A limit of 1.98 s gets the window of one of 2 s, or hardly a lapse could be a miss.
    limits: Any = pd.Series(settings.deadline, ends.index) if settings.deadline else censored
    ends.update(np.ceil((10 * limits).round(6)) / 10)
    return {
        "censor_times": {str(name): float(time) for name, time in censored.items()},
        "lapse_windows": {
            str(name): settings.lapse_window or float(int(time) + 1) for name, time in ends.items()
        },
    }


def _notes(coding: Mapping[str, Any], settings: BehaviourSettings, named: bool) -> list[Note]:
    lower, upper = coding["lower"], coding["upper"]
    notes = [
        Note.info(
            "boundaries",
            f"The upper response is '{upper}' and the lower '{lower}'.",
            upper=upper,
            lower=lower,
        )
    ]
    has_formula = any("~" in written for written in settings.parameters)
    if not (named or coding["accuracy"] or len(coding["stimuli"]) > 1 or has_formula):
        if settings.upper is None and upper not in ("1", "true", "upper"):
            raise InputError(
                f"The responses are '{lower}' and '{upper}', but no column of a few stimuli says "
                "what was shown, so evidence for the two would cancel in one drift.",
                "Name it with --column stimulus=NAME, or give a formula: --param 'drift ~ NAME'. "
                f"If '{upper}' means a right answer, set behaviour.upper={upper}.",
            )
        notes.append(
            Note.notice(
                "no_stimulus",
                f"No stimulus column is used, so the evidence is taken to favour '{upper}' alike "
                "on all trials, as it does when that response means 'right'.",
                upper=upper,
            )
        )
    return notes


def timing_notes(coding: Mapping[str, Any]) -> list[Note]:
    """How trims and misses are treated."""
    notes, deadline = list[Note](), coding["deadline"]
    if coding["truncated"]:
        ends = (("from", coding["fastest"]), ("up to", coding["slowest"]))
        span = " ".join(f"{word} {limit:g} s" for word, limit in ends if limit)
        notes.append(
            Note.info(
                "truncated",
                f"Times {span} were kept, and the likelihood allows for it (behaviour.truncate).",
                fastest=coding["fastest"],
                slowest=coding["slowest"],
            )
        )
    if deadline and not coding["slowest"]:
        notes.append(
            Note.info(
                "censored_at_deadline",
                f"Trials with no response, and any responses from {deadline:g} s on, are censored "
                f"there.",
                deadline=deadline,
            )
        )
    if times := sorted(coding["censor_times"].values()):
        span = " to ".join(dict.fromkeys(f"{time:.3g}" for time in (times[0], times[-1])))
        notes.append(
            Note.notice(
                "censored_at_slowest",
                "No deadline is given, so trials with no response are censored at each "
                f"participant's slowest response ({span} s). If the task had a time limit, set "
                "events.deadline.",
                least=times[0],
                most=times[-1],
            )
        )
    return notes
