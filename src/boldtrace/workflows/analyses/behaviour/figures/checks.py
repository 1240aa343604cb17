"""The report's part on a fit's predictive checks."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from .....models.predictive_checks import EVERYONE, RESPONSE_TIME
from ....report import page
from ....report.figures import COLOURS, drawing

_MOST_DRAWN, _MOST_LISTED = 36, 300


def check_part(checks: pd.DataFrame, file: Path, table: Path | None) -> Markup:
    """Everyone's statistics with their bands, and each participant's against the model's."""
    if checks.empty:
        return Markup()
    is_pooled = checks["participant_id"] == EVERYONE
    timed = checks["statistic"].str.startswith(RESPONSE_TIME)
    kinds = {"Share": ~timed, "Response time (s)": timed}
    kinds = {name: rows for name, rows in kinds.items() if (rows & is_pooled).any()}
    drawn = {name: _clearest(checks.loc[rows & is_pooled]) for name, rows in kinds.items()}
    heights = [max(0.16 * len(rows) + 0.6, 2.6) for rows in drawn.values()]
    if not heights:
        return Markup()
    with drawing(file, 10, sum(heights)) as figure:
        panels = figure.subplots(len(kinds), 2, squeeze=False, height_ratios=heights)
        for (bands, people), (name, rows) in zip(panels, kinds.items(), strict=True):
            _bands(bands, drawn[name], name)
            _people(people, checks.loc[rows & ~is_pooled], name)
    caption = (
        "Left: everyone's data (dots), and the 95% bands of studies simulated from the fit. Right: "
        "the same statistics for each participant. Crosses are misfits beyond chance, allowing for "
        f"how many are checked. Of many statistics, the {_MOST_DRAWN} furthest off are drawn."
    )
    listed = checks.loc[is_pooled | checks["misfit"]].drop(columns="model").head(_MOST_LISTED)
    return page.join(
        page.heading("Predictive checks"),
        page.picture(file, caption),
        page.folded("Everyone's checks, and the misfits by participant", page.table(listed, table)),
    )


def _clearest(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sort_values("z", key=abs).tail(_MOST_DRAWN).sort_index()


def _bands(axes: Any, rows: pd.DataFrame, name: str) -> None:
    places = np.arange(len(rows))
    axes.hlines(places, rows["band_low"], rows["band_high"], color=COLOURS[0], alpha=0.4, lw=6)
    _points(axes, rows["observed"], places, rows["misfit"])
    statistics = rows["statistic"].str.removeprefix(f"{RESPONSE_TIME} of ")
    axes.set_yticks(places, (rows["condition"] + ": " + statistics).str[-60:], fontsize=7)
    axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel=name)


def _people(axes: Any, rows: pd.DataFrame, name: str) -> None:
    if rows.empty:
        axes.set_visible(False)
        return
    ends = rows["band_low"], rows["band_high"]
    axes.vlines(rows["predicted"], *ends, color=COLOURS[0], alpha=0.15, lw=2, rasterized=True)
    _points(axes, rows["predicted"], rows["observed"], rows["misfit"])
    axes.set(xlabel=f"Model: {name.lower()}", ylabel="Data")


def _points(axes: Any, x: Any, y: Any, misfit: Any) -> None:
    x, y, misfit = map(np.asarray, (x, y, misfit))
    axes.plot(x[~misfit], y[~misfit], "o", color="0.2", markersize=2.5, rasterized=len(x) > 500)
    axes.plot(x[misfit], y[misfit], "x", color=COLOURS[1], markersize=6, markeredgewidth=1.5)
