"""The figures of the regions' cell means and time courses."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes

from ....pipeline import output_names
from ....pipeline.notes import load_notes
from ....pipeline.outputs import read_json
from ....pipeline.tables import read_table
from ...destination.output_folder import OutputFolder
from ...report import page
from ...report.figures import COLOURS, drawing

_MOST_REGIONS, _MOST_CELLS, _COLUMNS = 12, 16, 3
_UNIT = "% signal change"


def response_parts(folder: OutputFolder) -> Markup:
    means = read_table(folder.group_file(output_names.REGION_MEANS))
    courses = read_table(folder.group_file(output_names.REGION_TIME_COURSES))
    notes = load_notes(read_json(folder.group_file(output_names.REGION_MEANS_SIDECAR)))
    parts = [page.heading("Cell means and time courses"), page.cautions(notes)]
    if len(means):
        _draw_means(file := folder.figures / f"{folder.prefix}region_means.svg", _finest(means))
        caption = (
            "Each condition against the baseline: the mean over participants, with one standard "
            "error of that mean either side. These bars do not show how sure a difference within "
            "participants is."
        )
        parts += [
            page.picture(file, caption),
            page.source(folder.group_file(output_names.REGION_MEANS)),
        ]
    if len(courses):
        everyone = courses.loc[courses["by"].isna() & courses["session"].isna()]
        _draw_courses(file := folder.figures / f"{folder.prefix}region_time_courses.svg", everyone)
        counts = " to ".join(dict.fromkeys(map(str, (min(everyone["n"]), max(everyone["n"])))))
        caption = (
            "The response after each condition's onset, with no shape assumed and no adjustment "
            f"for response time: the mean over participants (n = {counts}) and one standard error."
        )
        parts += [
            page.picture(file, caption),
            page.source(folder.group_file(output_names.REGION_TIME_COURSES)),
        ]
    return page.join(*parts)


def _finest(means: pd.DataFrame) -> pd.DataFrame:
    """The rows by session, and by the first grouping, where there are any. Each has a `series`."""
    if len(columns := means["by"].dropna()):
        means = means.loc[means["by"] == columns.iloc[0]]
    if len(sessions := means.dropna(subset="session")):
        means = sessions
    names = [
        ", ".join(f"{key} {value}" for key, value in pairs if not pd.isna(value))
        for row in means.to_dict("records")
        for pairs in [((row["by"], row["group"]), ("session", row["session"]))]
    ]
    return means.assign(series=names)


@contextmanager
def _panels(file: Path, rows: pd.DataFrame) -> Iterator[list[tuple[Axes, pd.DataFrame]]]:
    regions = list(rows.groupby("region", sort=False))[:_MOST_REGIONS]
    shape = math.ceil(len(regions) / _COLUMNS), min(len(regions), _COLUMNS)
    with drawing(file, 1.6 + 2.7 * shape[1], 0.3 + 2.4 * shape[0]) as figure:
        grid = [figure.add_subplot(*shape, place + 1) for place in range(len(regions))]
        for place, (axes, (name, _)) in enumerate(zip(grid, regions, strict=True)):
            axes.axhline(0, color="0.7", linewidth=0.8)
            axes.set(title=str(name), ylabel=_UNIT * (place % _COLUMNS == 0))
        yield [(axes, own) for axes, (_, own) in zip(grid, regions, strict=True)]
        handles, labels = grid[0].get_legend_handles_labels()
        if len(handles) > 1:
            figure.legend(handles, labels, loc="outside right upper")


def _axis_labels(cells: list[str]) -> tuple[str, list[str]]:
    """The axis's title and ticks. Factors that all cells share are named once, in the title."""
    parts = [[part.partition("=") for part in cell.split("&")] for cell in cells]
    titles = {", ".join(factor for factor, _, _ in cell) for cell in parts}
    if len(titles) > 1 or not all(level for cell in parts for _, _, level in cell):
        return "", cells
    return titles.pop(), [", ".join(level for _, _, level in cell) for cell in parts]


def _draw_means(file: Path, means: pd.DataFrame) -> None:
    cells = list(dict.fromkeys(means["cell"]))[:_MOST_CELLS]
    series = list(dict.fromkeys(means["series"]))[: len(COLOURS)]
    width = 0.8 / len(series)
    factors, labels = _axis_labels([str(cell) for cell in cells])
    with _panels(file, means.loc[means["cell"].isin(cells)]) as panels:
        for axes, rows in panels:
            for number, name in enumerate(series):
                own = rows.loc[rows["series"] == name]
                places = np.array([cells.index(cell) for cell in own["cell"]]) - 0.4
                errors = own["standard_error"].to_numpy(float)
                axes.bar(
                    places + (number + 0.5) * width, own["mean"], width, yerr=errors, label=name
                )
            axes.set_xticks(range(len(cells)), labels)
            axes.set_xlabel(factors)
            for tick in axes.get_xticklabels():
                tick.set(rotation=35, ha="right", rotation_mode="anchor")


def _draw_courses(file: Path, courses: pd.DataFrame) -> None:
    cells = list(dict.fromkeys(courses["cell"]))[: len(COLOURS)]
    with _panels(file, courses) as panels:
        for axes, rows in panels:
            for cell, colour in zip(cells, COLOURS, strict=False):
                own = rows.loc[rows["cell"] == cell].sort_values("time")
                time, mean, error = own[["time", "mean", "standard_error"]].to_numpy(float).T
                axes.plot(time, mean, color=colour, label=str(cell))
                axes.fill_between(time, mean - error, mean + error, color=colour, alpha=0.15, lw=0)
            axes.set_xlabel("seconds after onset")
