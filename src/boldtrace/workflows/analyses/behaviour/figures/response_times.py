"""Figures of a response-time model against the data."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from .....models.results import Fit
from .....models.rt.agreement import QUANTILES, Condition, predict_conditions, summarise
from .....pipeline.arrays import Array
from ....report import page
from ....report.figures import COLOURS, drawing

_MOST_PANELS, _BINS = 8, 36
#: The quantiles of fewer responses than this are too noisy to draw.
_FEWEST_RESPONSES = 10
_STRING_MEASURES = ["left_matching_sequence", "displacement"]
_DATA: dict[str, Any] = {"marker": "o", "markersize": 4, "linestyle": "none"}
_MODEL: dict[str, Any] = {"marker": "_", "markersize": 11, "markeredgewidth": 1.3}


def response_time_figures(fit: Fit, table: pd.DataFrame, stem: Path) -> Markup:
    """The figures are saved under names that begin with `stem`."""
    if not (conditions := predict_conditions(fit, table)):
        return page.paragraph("No trial has a fit, so there is nothing to draw.")
    summary = summarise(conditions)
    parts = [
        _distributions(conditions, Path(f"{stem}_distributions.svg")),
        _quantile_probabilities(summary, Path(f"{stem}_quantiles.svg")),
    ]
    if all(name in table for name in _STRING_MEASURES):
        parts.append(_string_means(fit, table, Path(f"{stem}_strings.svg")))
    return page.join(*parts, page.folded("Data and model in numbers (s)", page.table(summary)))


def _distributions(conditions: Sequence[Condition], file: Path) -> Markup:
    largest = sorted(range(len(conditions)), key=lambda place: -len(conditions[place].outcome))
    drawn = [conditions[place] for place in sorted(largest[:_MOST_PANELS])]
    times = np.concatenate([each.response_time[each.outcome >= 0] for each in conditions])
    edges = np.linspace(0, np.quantile(times, 0.995), _BINS + 1)
    n_rows = -(-len(drawn) // 4)
    n_columns = -(-len(drawn) // n_rows)
    with drawing(file, min(3.3 * n_columns + 0.5, 10), 2.3 * n_rows + 0.5) as figure:
        first = None
        for place, condition in enumerate(drawn, 1):
            axes = figure.add_subplot(n_rows, n_columns, place, sharey=first)
            first = first or axes
            _mirrored(axes, condition, edges)
            axes.tick_params(labelleft=(place - 1) % n_columns == 0)
        figure.supxlabel("Response time (s)", fontsize=9)
        figure.supylabel("Density (1/s)", fontsize=9)
    caption = (
        "Times of one response above the axis and of the other below it: the data (filled) and the "
        "model (lines), pooled over participants."
    )
    if len(drawn) < len(conditions):
        caption += f" The {len(drawn)} largest of {len(conditions)} conditions are drawn."
    return page.picture(file, caption)


def _mirrored(axes: Axes, condition: Condition, edges: Array) -> None:
    """The upper response above the axis, and the lower below it."""
    lower, *upper = condition.outcomes
    rest = upper[0] if len(upper) == 1 else "old" if lower == "new" else "the others"
    sides = (
        (-1, lower, condition.outcome == 0, condition.predicted[0]),
        (1, rest, condition.outcome > 0, condition.predicted[1:]),
    )
    times = condition.times
    for colour, (sign, name, chosen, curves) in zip(COLOURS, sides, strict=False):
        counts = np.histogram(condition.response_time[chosen], edges)[0]
        heights = sign * counts / (len(chosen) * edges[1])
        steps = edges.repeat(2)[1:-1], heights.repeat(2)
        axes.fill_between(*steps, color=colour, alpha=0.3, linewidth=0)
        density = np.diff(np.atleast_2d(curves).sum(axis=0)) / np.diff(times)
        axes.plot((times[1:] + times[:-1]) / 2, sign * density, color=colour, linewidth=1.3)
        corner = 0.98, 0.5 + 0.44 * sign
        axes.text(*corner, name, color=colour, ha="right", va="center", transform=axes.transAxes)
    axes.set(xlim=(0, edges[-1]), title=_shortened(condition.label))
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(lambda value, _: f"{abs(value):g}")


def _quantile_probabilities(summary: pd.DataFrame, file: Path) -> Markup:
    enough = summary.loc[summary["n"] >= _FEWEST_RESPONSES]
    if enough.empty:
        return page.paragraph(
            f"No response has the {_FEWEST_RESPONSES} trials that quantiles need."
        )
    names = list(summary.columns[-len(QUANTILES) :])
    with drawing(file, 7, 3.6) as figure:
        axes, keys = figure.add_subplot(), []
        responses = list(summary["response"].unique())
        for response, rows in enough.groupby("response", sort=False):
            colour = COLOURS[responses.index(response) % len(COLOURS)]
            # Rows alternate between the data and the model.
            x = rows["share"].to_numpy().reshape(-1, 2).repeat(len(names), axis=0)
            y = rows[names].to_numpy().reshape(-1, 2, len(names)).swapaxes(1, 2).reshape(-1, 2)
            _pairs(axes, x, y, colour)
            keys.append(Line2D([], [], color=colour, label=_shortened(str(response)), **_DATA))
        axes.set(xlim=(-0.02, 1.02), xlabel="Share of the condition's trials")
        axes.set_ylabel("Response time (s)")
        figure.legend(handles=keys, loc="outside right upper", title="Response")
    caption = (
        "The .1, .3, .5, .7 and .9 quantiles of each response in each condition: the data (dots), "
        f"joined to the model (dashes). Those of under {_FEWEST_RESPONSES} trials are left out."
    )
    return page.picture(file, caption)


def _pairs(axes: Axes, x: Array, y: Array, colour: str) -> None:
    """Points [pair, data or model], with each pair joined."""
    gaps = np.full((len(x), 1), np.nan)
    joins = np.hstack([x, gaps]).ravel(), np.hstack([y, gaps]).ravel()
    axes.plot(*joins, color=colour, linewidth=0.6, alpha=0.6)
    axes.plot(x[:, 0], y[:, 0], color=colour, **_DATA)
    axes.plot(x[:, 1], y[:, 1], color=colour, linestyle="none", **_MODEL)


def _string_means(fit: Fit, table: pd.DataFrame, file: Path) -> Markup:
    points: dict[str, list[tuple[float, ...]]] = {}
    for condition in predict_conditions(fit, table, _STRING_MEASURES):
        levels = [condition.levels[name] for name in _STRING_MEASURES]
        matches, displacement = np.asarray(pd.to_numeric(pd.Series(levels), errors="coerce"))
        same = not displacement > 0
        right = ("same" if same else "different", "correct")
        # Where the labels do not say which response is right, the commoner one stands for it.
        counts = np.bincount(condition.outcome + 1, minlength=len(condition.outcomes) + 1)[1:]
        named = [condition.outcomes.index(name) for name in right if name in condition.outcomes]
        outcome = named[0] if named else int(counts.argmax())
        data, model = summarise([condition]).iloc[2 * outcome : 2 * outcome + 2].itertuples()
        if data.n > 1:
            series = "same" if same else f"left-matching sequence {matches:g}"
            series = ", ".join([*(condition.levels[name] for name in fit.by), series])
            point = 0 if same else displacement, data.mean, data.sd / data.n**0.5, model.mean
            points.setdefault(series, []).append(point)
    if not points:
        return Markup()
    with drawing(file, 7, 3.2) as figure:
        axes = figure.add_subplot()
        for place, (series, own) in enumerate(points.items()):
            x, seen, error, predicted = np.array(sorted(own)).T
            colour = COLOURS[place % len(COLOURS)]
            axes.errorbar(x, seen, error, color=colour, label=series, elinewidth=0.8, **_DATA)
            axes.plot(x, predicted, color=colour, **_MODEL)
        axes.set(xlabel="Displacement", ylabel="Mean correct response time (s)")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        figure.legend(loc="outside right upper")
    caption = "The data (dots, with standard errors over trials) and the model (dashes and lines)."
    return page.picture(file, caption)


def _shortened(text: str, most: int = 34) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"
