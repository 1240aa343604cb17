"""Which of a participant's rows make up each run, and the order in which all of them took place."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ...pipeline.arrays import Array
from ...pipeline.bids.acquisition_times import ACQUIRED
from ...pipeline.bids.events.answers import words_of
from ...pipeline.errors import InputError
from ...pipeline.tabular.values import as_numbers, find_column
from ...pipeline.wording import quote_some
from ..model import Columns, take

#: Rows in a stretch that may be a run. Shuffled rows form stretches of two or three.
_SHORTEST_RUN = 10
#: Seconds. No two choices begin so close together, so such onsets are not on one clock.
_QUICKEST_TRIAL = 0.2
_LEVELS = ("session", "file", "run")
_NAME_THEM = (
    "Name each trial's session and run, with --column session=NAME and --column run=NAME. Or give "
    "a column that counts each participant's trials in order, with --column onset=NAME."
)


@dataclass
class Timeline:
    """`rows` are the table's, by participant and time. `session` and `run` number each of those.

    The lists name the participants whose runs had a label twice, whose runs' times go against
    their numbers, and whose runs' numbers go against the table.
    """

    rows: Array
    session: Array
    run: Array
    restarted: list[str] = field(default_factory=list)
    against_numbers: list[str] = field(default_factory=list)
    against_table: list[str] = field(default_factory=list)


def find_timeline(table: pd.DataFrame, reset: str) -> Timeline:
    """Sessions and runs go by `acq_time`, or else by their numbers; a run's trials go by onset.

    The table's order serves where it can be the true one, which that of files' names cannot. An
    order that is unknown raises `InputError`, unless nothing learnt would carry over.
    """
    columns, size = _read(table), len(table)
    found, done = Timeline(np.zeros(size, int), np.zeros(size, int), np.zeros(size, int)), 0
    for name, rows in table.groupby("participant_id", sort=False).indices.items():
        person = _Person(str(name), take(columns, np.asarray(rows)), reset, found)
        for session, run in person.runs_in_order():
            places = slice(done, done + len(run))
            found.rows[places] = np.asarray(rows)[run]
            found.session[places], found.run[places] = session, done
            done += len(run)
    return found


def has_sessions(table: pd.DataFrame) -> bool:
    """Whether a column, or the names of BIDS runs, give the trials' sessions."""
    return bool((_read(table)["session"] != "").any())


def _read(table: pd.DataFrame) -> dict[str, Array]:
    people = table["participant_id"].to_numpy()

    def labels(name: str) -> Array:
        words = pd.Series(words_of(table, find_column(table.columns, name)), dtype=object)
        codes, distinct = pd.factorize(words)
        # A blank, as on a missed trial, starts nothing.
        codes = pd.Series(codes).where(codes >= 0).groupby(people).ffill()
        codes = codes.groupby(people).bfill().fillna(-1).to_numpy(int)
        return np.array([*distinct, ""], object)[codes]

    columns = {name: labels(name) for name in ("session", "run", "block", ACQUIRED)}
    columns["file"] = labels("source_file")
    for level in ("run", "file"):
        codes, names = pd.factorize(columns[level])
        named = np.array([_entity(name, "ses") for name in names], object)[codes]
        columns["session"] = np.where(columns["session"] == "", named, columns["session"])
    timed = "onset" in table
    columns["onset"] = as_numbers(table["onset"], "onset") if timed else np.full(len(table), np.nan)
    return columns


class _Person:
    def __init__(self, name: str, columns: Columns, reset: str, found: Timeline) -> None:
        self.name, self.columns, self.reset, self.found = name, dict(columns), reset, found
        self.rows = np.arange(len(columns["onset"]))
        runs, files = self.key("session", "run"), self.key("file")
        self.is_listed = files.any() or _is_bids(columns["run"][0])
        is_whole = self.key("session", "run", "file").max() == runs.max()
        if is_whole or _is_bids(columns["run"][0]) or np.diff(files).min(initial=0) < 0:
            self.columns["file"] = np.full(len(files), "", object)

    def key(self, *names: str) -> Array:
        """A number for each combination of these labels, by first appearance."""
        key = np.zeros(len(self.rows), int)
        for name in names:
            codes, distinct = pd.factorize(self.columns[name])
            key = pd.factorize(key * len(distinct) + codes)[0]
        return key

    def runs_in_order(self) -> list[tuple[int, Array]]:
        """A number for each run's session, and the run's rows."""
        session = self.key("session")
        return [(int(session[run[0]]), run) for run in self._sorted(self._runs(), _LEVELS)]

    def _runs(self) -> list[Array]:
        onset, label = self.columns["onset"], self.key(*_LEVELS)
        opens = np.diff(pd.Series(onset).ffill().to_numpy()) < 0
        stretches = np.split(self.rows, np.flatnonzero(opens | (np.diff(label) != 0)) + 1)
        if len(stretches) == label.max() + 1:
            return stretches
        is_named = self.columns["run"][0] != ""
        is_scattered = np.median([len(rows) for rows in stretches]) < _SHORTEST_RUN
        if is_scattered:  # without a column of runs, each block may have its own clock
            for key in (label, self.key(*_LEVELS, "block"))[: 2 - is_named]:
                runs = [np.flatnonzero(key == each) for each in range(key.max() + 1)]
                if all(_least_gap(onset[rows]) >= _QUICKEST_TRIAL for rows in runs):
                    if key is not label:
                        self.columns["run"] = self.columns["block"]
                    return [rows[np.argsort(onset[rows])] for rows in runs]
            raise self._unknown("The rows are not in order, and their onsets cannot order them.")
        runs, firsts = [], label[[rows[0] for rows in stretches]]
        for each in range(label.max() + 1):
            runs += self._join([stretches[place] for place in np.flatnonzero(firsts == each)])
        runs.sort(key=np.min)
        if is_named and len(runs) > label.max() + 1:
            # Sorted by their labels, runs of several days would stand side by side.
            if label.any() and not np.diff(label[[rows[0] for rows in runs]]).all():
                self._refuse_if_it_matters(runs, "Runs that follow each other have one label.")
            self.found.restarted.append(self.name)
        return runs

    def _join(self, stretches: list[Array]) -> list[Array]:
        """Stretches with one label are one run only if their trials fall neatly between each
        other, as in a table that is sorted by condition."""
        onset, rows = self.columns["onset"], np.concatenate(stretches)
        if len(stretches) == 1 or np.isnan(onset[rows]).any():
            return stretches
        # Trials of different runs would fall much closer together than any within one do.
        least = max(_QUICKEST_TRIAL, min(_least_gap(onset[own]) for own in stretches) / 2)
        if _least_gap(onset[rows]) < least or (np.diff(onset) > 0).all():
            return stretches
        spans = np.array(sorted((onset[own[0]], onset[own[-1]]) for own in stretches))
        if (spans[1:, 0] > spans[:-1, 1]).all():
            raise self._unknown("Stretches of rows may be parts of one run, or different runs.")
        return [rows[np.argsort(onset[rows])]]

    def _sorted(self, runs: list[Array], levels: Sequence[str]) -> list[Array]:
        if len(runs) == 1:
            return runs
        level, labels = levels[0], [str(self.columns[levels[0]][run[0]]) for run in runs]
        if levels[1:]:
            labels, by_run = list(dict.fromkeys(labels)), labels
            groups = [
                [run for run, own in zip(runs, by_run, strict=True) if own == label]
                for label in labels
            ]
        else:
            groups = [[run] for run in runs]
        order = self._order(level, labels, [np.concatenate(group) for group in groups])
        return [run for place in order for run in self._sorted(groups[place], levels[1:])]

    def _order(self, level: str, labels: list[str], groups: list[Array]) -> list[int]:
        as_given = list(range(len(groups)))
        if len(groups) == 1:
            return as_given
        by_number = _ranked(_numbers(labels))
        if by_time := _ranked([self._start(rows) for rows in groups]):
            self.found.against_numbers += [self.name] * (by_number not in (None, by_time))
            return by_time
        if by_number:
            self.found.against_table += [self.name] * (by_number != as_given and not self.is_listed)
            return by_number
        is_whole = all(np.ptp(rows) < len(rows) for rows in groups)
        is_one_file = len({str(self.columns["file"][rows[0]]) for rows in groups} - {""}) == 1
        if not is_whole or (self.is_listed and not is_one_file and any(labels)):
            cause = f"Nothing says in which order the {level}s {quote_some(labels, 4)} took place."
            self._refuse_if_it_matters(groups, cause, level)
        return as_given

    def _start(self, rows: Array) -> tuple[int, ...] | None:
        if not (written := set(self.columns[ACQUIRED][rows]) - {""}):
            return None
        times = pd.to_datetime(
            [text.upper() for text in written], format="ISO8601", utc=True, errors="coerce"
        )
        if times.hasnans:
            raise InputError(
                f"An acq_time of participant {self.name} is no date: {quote_some(written, 1)}.",
                "Write it as 2024-01-31T14:05:00, or as n/a, in the table that gives it.",
            )
        return tuple(pd.Series(times).min().timetuple()[:6])

    def _refuse_if_it_matters(self, groups: list[Array], cause: str, level: str = "run") -> None:
        blocks = [set(self.columns["block"][rows]) for rows in groups]
        if self.reset in ("run", level) or sum(map(len, blocks)) == len(set[str]().union(*blocks)):
            return
        afresh = "session" if level == "session" else "run"
        remedy = (
            "Give each an acq_time (in BIDS, in scans.tsv or sessions.tsv), or number them in "
            f"order. If learning starts afresh in each, add ':reset={afresh}' to the model's name."
        )
        raise self._unknown(cause, remedy if self.is_listed else f"{remedy} {_NAME_THEM}")

    def _unknown(self, cause: str, remedy: str = _NAME_THEM) -> InputError:
        return InputError(f"Learning needs the order of {self.name}'s trials. {cause}", remedy)


def _least_gap(onsets: Array) -> float:
    """NaN if an onset is."""
    return np.nan if np.isnan(onsets).any() else np.diff(np.sort(onsets)).min(initial=np.inf)


def _is_bids(label: str) -> bool:
    return "_task-" in label


def _entity(name: str, key: str) -> str:
    found = re.search(rf"_{key}-([^_]+)", name)
    return found[1] if found else ""


def _numbers(labels: Sequence[str]) -> list[tuple[int, ...] | None]:
    """What counts these labels, if they differ in one number, in a date, or as pre and post do."""
    if all(map(_is_bids, labels)):
        labels = [_entity(label, "run") for label in labels]
    parts = [re.split(r"(\d+|pre|post)", label) for label in labels]
    if len({tuple(own[::2]) for own in parts}) > 1:
        return [None]
    columns = [*zip(*(own[1::2] for own in parts), strict=True)]
    varying = [place for place, column in enumerate(columns) if len(set(column)) > 1]
    is_dated = varying and any(len(column[0]) == 4 for column in columns[: varying[0] + 1])
    if (len(varying) > 1 and not is_dated) or any(len({*map(str.isdigit, c)}) > 1 for c in columns):
        return [None]
    return [tuple(int(n) if n.isdigit() else n == "post" for n in own[1::2]) for own in parts]


def _ranked(keys: Sequence[tuple[int, ...] | None]) -> list[int] | None:
    """The places in ascending order; None if a key is missing or two are equal."""
    if None in keys or len(set(keys)) < len(keys):
        return None
    return sorted(range(len(keys)), key=lambda place: keys[place] or ())
