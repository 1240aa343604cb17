"""Each region's response to each cell of a design: its amplitude, and its course in time.

Amplitudes are from the GLM of the tests, so their differences are the tested effects. Time courses
are from a finite impulse response model (Dale 1999), which assumes no shape and separates trials
whose responses overlap. Its basis is piecewise linear: steps misfit onsets between volumes, and a
regular design magnifies that to a fifth of the response.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ..pipeline.glm.estimates import Effects, Estimate
from ..pipeline.glm.model import TaskModel

_TEST = "meanOfCell{}"


def cell_names(model: TaskModel) -> list[str]:
    """The factors' cells, the trends' levels, and the conditions that any test names."""
    named = (name for names in model.named_conditions.values() for name in names)
    # A cell that a contrast names keeps its place among the cells.
    conditions = [name for name in named if name not in {*model.slope_names, *model.level_cells}]
    return list(dict.fromkeys([*conditions, *model.level_cells]))


def shaped_cells(model: TaskModel) -> list[str]:
    """Those that get a time course. Crossed with other conditions, factors leave too few trials."""
    return list(replace(model, trends={}).level_cells) or cell_names(model)


def amplitude_model(model: TaskModel) -> TaskModel:
    """The same design, with a test of each cell against the baseline."""
    return replace(model, contrasts=dict(_tests(model, cell_names(model))))


def time_course_model(model: TaskModel, seconds: float) -> TaskModel:
    """A bin for each volume in the `seconds` after a trial's onset, without covariates."""
    changes = {
        "hrf": "fir",
        "fir_basis": "tents",
        "fir_length": seconds,
        "fir_window": (0, seconds),
    }
    return replace(
        model,
        settings=model.unadjusted().settings.model_copy(update=changes),
        contrasts={test: [text] for test, text in _tests(model, shaped_cells(model))},
        trends={
            name: trend
            for name, trend in model.trends.items()
            if trend.levels and not model.factors
        },
    )


def amplitudes(effects: Effects, model: TaskModel, regions: list[str]) -> pd.DataFrame:
    """One subject's `effect` in percent signal change, by `region` and `cell`."""
    parts = [
        {"region": regions, "cell": cell, "effect": one.effect, "standard_error": one.variance**0.5}
        for cell, one in _estimates(effects, model)
    ]
    return _joined(parts, ["region", "cell", "effect", "standard_error"])


def time_courses(
    effects: Effects, model: TaskModel, regions: list[str], repetition_time: float
) -> pd.DataFrame:
    """One subject's `effect` by `region`, `cell` and `time`, the bin's middle in seconds."""
    parts = [
        {"region": regions, "cell": cell, "time": time, "effect": row.effect}
        for cell, one in _estimates(effects, model)
        for time, row in zip(
            ((np.arange(len(one.rows)) + 0.5) * repetition_time).round(3), one.rows, strict=True
        )
    ]
    return _joined(parts, ["region", "cell", "time", "effect"])


def means_by_group(rows: pd.DataFrame, keys: list[str], groups: pd.DataFrame) -> pd.DataFrame:
    """The mean `effect` over participants for each value of `keys`, and its standard error.

    Everyone comes first, and then each `group` of each column of `groups`, which `by` names.
    """
    rows = rows.dropna(subset="effect")
    parts = [rows.assign(by=None, group=None)]
    for column in groups:
        own = rows.assign(by=column, group=groups[column].reindex(rows["participant_id"]).array)
        parts.append(own.dropna(subset="group").sort_values("group", kind="stable"))
    grouped = pd.concat(parts).groupby(["by", "group", *keys], sort=False, dropna=False)
    return grouped["effect"].agg(n="count", mean="mean", standard_error="sem").reset_index()


def _tests(model: TaskModel, cells: list[str]) -> Iterator[tuple[str, str]]:
    return ((_TEST.format(cell_names(model).index(cell)), f"`{cell}`") for cell in cells)


def _estimates(effects: Effects, model: TaskModel) -> Iterator[tuple[str, Estimate]]:
    for number, cell in enumerate(cell_names(model)):
        if one := effects.estimates.get(_TEST.format(number)):
            yield cell, one


def _joined(parts: list[dict], columns: list[str]) -> pd.DataFrame:
    return pd.concat(map(pd.DataFrame, parts)) if parts else pd.DataFrame(columns=columns)
