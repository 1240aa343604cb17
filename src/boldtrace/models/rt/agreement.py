"""Observed responses beside a fit's predictions, by condition and pooled over participants."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...pipeline.arrays import Array
from ...pipeline.bids.index import natural_order
from ...pipeline.tabular.values import as_label
from ..model import run_edges, take
from ..predictions import FittedRows, design_columns, fitted_rows
from ..results import Fit
from ..trial_table import with_roles
from .response_time_model import ResponseTimeModel
from .responses import censor_times

QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
#: Beyond this many distinct trials in a condition, an even sample of them is predicted.
_MOST_CELLS = 200


@dataclass(frozen=True)
class Condition:
    levels: dict[str, str]
    outcomes: tuple[str, ...]
    #: By trial, misses included.
    outcome: Array
    response_time: Array
    #: [outcome, time]: the fit's chance of each outcome by each of `times`, lapses included.
    times: Array
    predicted: Array

    @property
    def label(self) -> str:
        """Words stand alone, and a number follows the name of its column."""
        pairs = self.levels.items()
        words = (text if text[:1].isalpha() else f"{name} {text}" for name, text in pairs)
        return ", ".join(words) or "all trials"


def predict_conditions(
    fit: Fit, table: pd.DataFrame, columns: Sequence[str] | None = None
) -> list[Condition]:
    """Split by `columns`; by default, by the stimulus and the formulas' few-valued columns."""
    table, conditions = with_roles(table), []
    for rows in fitted_rows(fit, table):
        own = table.iloc[rows.positions].reset_index(drop=True)
        own = own.assign(**{name: data for name, data in rows.data.items() if name not in own})
        names = design_columns(fit, own) if columns is None else columns
        names = list(dict.fromkeys([*fit.by, *names]))
        groups = own.groupby(names, dropna=False).ngroup() if names else np.zeros(len(own))
        order = np.argsort(np.asarray(groups), kind="stable")
        times = _time_grid(rows)
        for members in np.split(order, run_edges(np.asarray(groups)[order])[1:-1]):
            levels = {name: _label(own[name].iloc[members[0]]) for name in names}
            conditions.append(_predict(rows, members, levels, times))
    return sorted(conditions, key=lambda each: [*map(natural_order, each.levels.values())])


def summarise(conditions: Sequence[Condition]) -> pd.DataFrame:
    """For each condition and response, a row of the data and one of the model. Times in seconds."""
    records = []
    for condition in conditions:
        middles = (condition.times[1:] + condition.times[:-1]) / 2
        for outcome, name in enumerate(condition.outcomes):
            seen = condition.response_time[condition.outcome == outcome]
            keys = {"condition": condition.label, "response": name, "n": len(seen)}
            data = {"share": len(seen) / len(condition.outcome)}
            if len(seen) > 1:
                data |= _moments(seen.mean(), seen.std(ddof=1), np.quantile(seen, QUANTILES))
            curve = condition.predicted[outcome]
            model = {"share": curve[-1]}
            if curve[-1] > 1e-9:
                mean = middles @ np.diff(curve) / curve[-1]
                variance = max((middles - mean) ** 2 @ np.diff(curve) / curve[-1], 0)
                quantiles = np.interp(QUANTILES, curve / curve[-1], condition.times)
                model |= _moments(mean, variance**0.5, quantiles)
            records += [keys | {"source": "data"} | data, keys | {"source": "model"} | model]
    names = ["condition", "response", "n", "source", "share", *_moments(0, 0, np.array(QUANTILES))]
    return pd.DataFrame(records, columns=pd.Index(names))


def _moments(mean: float, sd: float, quantiles: Array) -> dict[str, float]:
    named = {f"q{100 * share:.0f}": at for share, at in zip(QUANTILES, quantiles, strict=True)}
    return {"mean": mean, "sd": sd, **named}


def _label(value: object) -> str:
    return "n/a" if pd.isna(np.asarray(value)) else as_label(value)


def _time_grid(rows: FittedRows) -> Array:
    """Fine where most responses fall, and on to the deadline or far beyond the slowest."""
    observed, deadline = rows.data["response_time"], rows.model.coding["deadline"]
    early, late = np.quantile(observed, [0.01, 0.99])
    last = deadline or 3 * max(observed.max(), rows.data["lapse_window"].max())
    even = np.linspace(0, early, 12), np.geomspace(early, late, 90), np.geomspace(late, last, 30)
    return np.unique(np.minimum(np.concatenate(even), last).round(9))


def _predict(rows: FittedRows, members: Array, levels: dict[str, str], times: Array) -> Condition:
    model, values, data = rows.model, take(rows.values, members), take(rows.data, members)
    assert isinstance(model, ResponseTimeModel)
    outcome, response_time = data.pop("outcome"), data.pop("response_time")
    edges = run_edges(*values.values(), *data.values())
    cells, weights = edges[:-1], np.diff(edges)
    if len(cells) > _MOST_CELLS:
        cells = ((np.arange(_MOST_CELLS) + 0.5) * len(members) / _MOST_CELLS).astype(int)
        weights = np.ones(_MOST_CELLS)
    shape = len(cells), len(model.outcomes()), len(times)
    cell, each, time = np.indices(shape).reshape(3, -1)
    asked = take(data, cells[cell])
    until = np.minimum(times[time], censor_times(asked, model.coding, len(cell)))
    asked |= {"outcome": each, "response_time": until}
    chance = model.predicted_cumulative(take(values, cells[cell]), asked).reshape(shape)
    predicted = np.average(chance, axis=0, weights=weights)
    return Condition(levels, model.outcomes(), outcome, response_time, times, predicted)
