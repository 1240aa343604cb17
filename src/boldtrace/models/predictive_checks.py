"""Predictive checks: the data beside studies that are simulated from the fit, with a verdict.

Each statistic gets a band from the replicates. The verdict refers the largest standardised miss to
the largest in each replicate, so it allows for the number of statistics (Gelman, Meng and Stern
1996). The replicates have each participant's own trials, and parameters drawn from the fit. A
learner's choices each follow the real history, so they rest on no guess at what other options paid.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..pipeline.arrays import Array
from ..pipeline.bids.events.answers import correctness
from ..pipeline.notes import Note
from ..pipeline.tabular.values import as_label
from ..pipeline.wording import name_some
from .choice.choice_model import ChoiceModel
from .learning.staying import STAYS, find_stays
from .model import Columns, take
from .predictions import FittedRows, design_columns, drawn_rows, fitted_rows, single_trials
from .results import Fit
from .rt.responses import MISSED

#: In the column `participant_id`, the rows that pool everyone's trials.
EVERYONE = "everyone"
REPLICATES = 100
RESPONSE_TIME, RIGHT = "response time", "share of right answers"

_ALPHA = 0.05
_QUANTILES = (0.1, 0.5, 0.9)
#: A statistic rests on this many trials, and a share is judged where this many are at stake.
_FEWEST_TRIALS, _FEWEST_EVENTS = 10, 5
_BINS = 4


def with_checks(fit: Fit, table: pd.DataFrame, replicates: int = REPLICATES, seed: int = 0) -> Fit:
    """The fit with its table `checks`, and with the verdict among its notes.

    A row has a statistic's `observed` value, the replicates' median and 95% band, and `misfit`,
    which is true where the miss is beyond chance for so many statistics.
    """
    table, random = single_trials(fit, table), np.random.default_rng(seed)
    observed = fitted_rows(fit, table)
    if not observed:
        return fit
    trials = pd.concat([_describe(fit, table, rows) for rows in observed])
    outcomes = _outcome_names(observed[0])
    data = _gather([(rows, rows.data) for rows in observed], trials.index, len(table))
    keys = np.full(len(trials), np.nan)
    if outcomes.keys() - {MISSED} == {0, 1} and not observed[0].model.sequential:
        right = correctness(table, fit.settings.correct)[trials.index]
        keys = np.where(data["outcome"] == MISSED, np.nan, abs(data["outcome"] + right - 1))
    layout = _Layout.of(trials, keys)
    simulated, sequential = [], observed[0].model.sequential
    for parts in drawn_rows(fit, table, range(replicates), answered=sequential):
        drawn = [(rows, rows.model.draw_next(rows.values, rows.data, random)) for rows in parts]
        replicate = _gather(drawn, trials.index, len(table))
        simulated.append(np.concatenate([v for _, v, _ in layout.statistics(replicate, outcomes)]))
    found = list(layout.statistics(data, outcomes))
    rows = pd.concat(
        layout.cells.assign(statistic=name, n=count, observed=value) for name, value, count in found
    )
    checks = _judge(rows.reset_index(drop=True), np.array(simulated))
    checks.insert(1, "model", fit.label)
    return replace(fit, checks=checks, notes=(*fit.notes, *_verdicts(checks)))


@dataclass(frozen=True)
class _Layout:
    """Each trial is in two `cells`: its condition, and its participant's share of that."""

    cells: pd.DataFrame
    places: Array
    #: Each trial's right outcome, or NaN. It may follow from a column that the model never sees.
    keys: Array

    @classmethod
    def of(cls, trials: pd.DataFrame, keys: Array) -> "_Layout":
        several = len(set(trials["participant_id"])) > 1
        both = pd.concat([trials.assign(participant_id=EVERYONE), *[trials] * several])
        places = both.groupby(list(both), sort=False).ngroup().to_numpy()
        return cls(
            both.drop_duplicates().reset_index(drop=True), places, np.resize(keys, len(both))
        )

    def statistics(
        self, data: Columns, outcomes: dict[int, str]
    ) -> Iterator[tuple[str, Array, Array]]:
        """Each statistic's name, and by cell its value and the trials that it rests on."""
        data = {name: np.resize(column, len(self.places)) for name, column in data.items()}
        size, outcome = len(self.cells), data["outcome"]
        totals = np.bincount(self.places, minlength=size)
        for code, name in outcomes.items():
            yield (
                f"share of {name}",
                np.bincount(self.places, outcome == code, size) / totals,
                totals,
            )
        scored = np.bincount(self.places, np.isfinite(self.keys) & (outcome != MISSED), size)
        right = np.bincount(self.places, outcome == self.keys, size)
        yield RIGHT, right / np.where(scored, scored, np.nan), scored.astype(int)
        for name in (name for name in STAYS if name in data):
            counts = np.bincount(self.places, ~np.isnan(data[name]), size)
            stays = np.bincount(self.places, data[name] == 1, size)
            yield name, stays / np.where(counts, counts, np.nan), counts.astype(int)
        if "response_time" not in data:
            return
        order = np.lexsort((data["response_time"], self.places))
        for code, name in outcomes.items():
            if code == MISSED:
                continue
            own = order[outcome[order] == code]
            times = np.append(data["response_time"][own], np.nan)
            counts = np.bincount(self.places[own], minlength=size)
            for share in _QUANTILES:
                at = np.interp(
                    counts.cumsum() - counts + share * (counts - 1), np.arange(len(times)), times
                )
                title = f"{RESPONSE_TIME} of {name}, {share:.0%} point"
                yield title, np.where(counts > 0, at, np.nan), counts


def _describe(fit: Fit, table: pd.DataFrame, rows: FittedRows) -> pd.DataFrame:
    """The participant and condition of each trial that was scored, by its place in the table."""
    own = table.iloc[rows.positions].set_axis(rows.positions)
    words = [
        f"{name} " + own[name].map(as_label, na_action="ignore").astype(object).fillna("n/a")
        for name in dict.fromkeys([*fit.by, *design_columns(fit, own)])
    ]
    # What a choice model explains is the course of learning, or the pull of the offer.
    if rows.model.sequential:
        words = [*words[: len(fit.by)], _binned("trials, quarter", rows.data["step"], own.index)]
    elif isinstance(rows.model, ChoiceModel):
        chance = rows.model.probabilities(rows.values, rows.data)[:, -1]
        words.append(_binned("predicted chance, quarter", chance, own.index))
    condition = [", ".join(each) for each in zip(*words, strict=True)] if words else "all trials"
    described = own[["participant_id"]].astype(str).assign(condition=condition)
    return described.loc[rows.data["weight"] > 0]


def _binned(name: str, values: Array, index: Any) -> pd.Series:
    places = np.searchsorted(np.quantile(values, np.arange(1, _BINS) / _BINS), values)
    return pd.Series([f"{name} {place + 1}" for place in places], index)


def _outcome_names(rows: FittedRows) -> dict[int, str]:
    model: Any = rows.model
    if hasattr(model, "outcomes"):
        return dict(enumerate(map(str, model.outcomes()))) | {MISSED: "no response"}
    first = np.zeros(1, int)
    count = model.probabilities(take(rows.values, first), take(rows.data, first)).shape[1]
    answers = zip(*model.decode_outcomes({"outcome": np.arange(count)}).values(), strict=True)
    return dict(enumerate(" ".join(map(as_label, pd.Series(each).dropna())) for each in answers))


def _gather(
    parts: Sequence[tuple[FittedRows, Columns]], wanted: Any, size: int
) -> dict[str, Array]:
    """The real or simulated answers of all parts, on the `wanted` rows of the table."""
    gathered = defaultdict[str, Array](lambda: np.full(size, np.nan))
    for rows, answers in parts:
        columns = {name: answers[name] for name in ("outcome", "response_time") if name in answers}
        if rows.model.sequential and "reward" in rows.data:
            columns |= find_stays(rows.data, answers["outcome"])
        for name, column in columns.items():
            gathered[name][rows.positions] = column
    return {name: column[wanted] for name, column in gathered.items()}


def _judge(rows: pd.DataFrame, simulated: Array) -> pd.DataFrame:
    replicates = pd.DataFrame(simulated)
    centre, count = replicates.mean().to_numpy(), rows["n"].to_numpy()
    observed, is_share = rows["observed"].to_numpy(), rows["statistic"].str.startswith("share")
    at_stake = np.minimum(np.fmax(observed, centre), 1 - np.fmin(observed, centre)) * count
    kept = (count >= _FEWEST_TRIALS) & (~is_share.to_numpy() | (at_stake >= _FEWEST_EVENTS))
    # The data count as one more replicate, so that all are measured by the same yardstick.
    every = pd.DataFrame(np.vstack([observed, simulated])[:, kept])
    misses = ((every - every.mean()) / every.std()).abs().fillna(0).to_numpy()
    rows, misfit = rows.loc[kept].reset_index(drop=True), np.zeros(kept.sum(), bool)
    pooled = (rows["participant_id"] == EVERYONE).to_numpy()
    for family in (pooled, ~pooled):
        largest = misses[:, family].max(axis=1, initial=0)
        misfit[family] = (largest[:, None] >= misses[0, family]).mean(axis=0) <= _ALPHA
    low, middle, high = replicates.loc[:, kept].quantile([0.025, 0.5, 0.975]).to_numpy()
    rows = rows.assign(predicted=middle, band_low=low, band_high=high, z=misses[0], misfit=misfit)
    rows["z"] *= np.sign(observed - centre)[kept]
    return pd.concat(
        [rows.loc[pooled].sort_values("condition", kind="stable"), rows.loc[~pooled]],
        ignore_index=True,
    )


def _verdicts(checks: pd.DataFrame) -> list[Note]:
    pooled = checks.loc[checks["participant_id"] == EVERYONE]
    if pooled.empty:
        return []
    notes, failed = [], pooled.loc[pooled["misfit"]]
    if failed.empty:
        text = f"The model reproduces the data: none of {len(pooled)} statistics is beyond chance."
        notes.append(Note.info("fit_adequate", text, statistics=len(pooled)))
    else:
        # A miss of the choices is quoted even where that of a time is clearer.
        ranked = failed.sort_values("z", key=abs, ascending=False, kind="stable")
        clearest = ranked.loc[~ranked["statistic"].str.startswith(RESPONSE_TIME).duplicated()]
        quoted = (
            f"The {row['statistic']} ({row['condition']}) is {row['observed']:.3g}, where the "
            f"model gives {row['band_low']:.3g} to {row['band_high']:.3g}."
            for row in clearest.to_dict("records")
        )
        text = (
            f"The model departs from {len(failed)} of {len(pooled)} statistics of the data by "
            f"more than chance. {' '.join(quoted)}"
        )
        notes.append(Note.caution("fit_misses", text, count=len(failed), statistics=len(pooled)))
    if people := sorted(set(checks.loc[checks["misfit"], "participant_id"]) - {EVERYONE}):
        text = f"The model departs from the data of {name_some(people, 8)} by more than chance."
        notes.append(Note.caution("fit_misses_people", text, participants=people))
    return notes
