"""Each region's effects, for the group and for each subject."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ....pipeline import output_names
from ....pipeline.inference.settings import DEFAULT_MODEL
from ....pipeline.notes import Note, load_notes
from ....pipeline.outputs import read_json
from ....pipeline.tables import read_table
from ....pipeline.wording import name_some
from ...report import page
from ...report.figures import COLOURS, drawing
from ..group.result_tables import result_table
from ..results import Results
from ..step_names import CELLS_STEP
from .response_section import response_parts

TITLE = "Regions"
_MOST_DRAWN = 16  # regions, and tests
_COLUMNS = 4
_MOST_CAUTIONS = 10
_MOST_NOTES = 200


def region_section(results: Results) -> page.Section:
    folder = results.folder
    tests = read_table(source := folder.group_file(output_names.REGION_TESTS))
    tests = tests.loc[tests["model"] == DEFAULT_MODEL].drop(columns="model")
    subjects = read_table(folder.group_file(output_names.REGION_EFFECTS))
    notes = load_notes(read_json(folder.group_file(output_names.REGION_TESTS_SIDECAR)))
    # A named group test has a section of its own.
    parts = [page.cautions([note for note in notes if "model" not in note.values])]
    changed = region_changes(results)
    serious = [note for note in changed if note.level == "caution"]
    parts.append(page.cautions(serious[:_MOST_CAUTIONS]))
    if results.comparison:
        parts.append(page.paragraph(f"{results.comparison} Dots are each subject's own effect."))
    of_f = tests["contrast"].isin([test.name for test in results.tests if test.is_f])
    f_tests, tests = tests.loc[of_f], tests.loc[~of_f].drop(columns=["f", "df1", "df2"])
    if len(f_tests):
        text = "F tests, which have no single effect to draw, corrected over the regions (Holm):"
        parts += [page.paragraph(text), result_table(results, f_tests, source)]
    if len(tests):
        file = folder.figures / f"{folder.prefix}regions.svg"
        alpha = results.analysis.group.alpha
        units = {test.name: test.effect_unit(results) for test in results.tests}
        _draw(file, tests.assign(significant=tests["p_holm"] <= alpha), subjects, units)
        caption = (
            "The effect in each region's own time series, with one standard error either side. "
            f"Dots are subjects. A filled marker has p ≤ {alpha:g}, corrected over the regions "
            "(Holm)."
        )
        if tests["adjusted"].to_numpy().any():
            caption += (
                " We report a finding only where both markers are filled, on one side of zero. "
                "The table marks those as 'both'."
            )
        if max(len(set(tests[key])) for key in ("region", "contrast")) > _MOST_DRAWN:
            caption += f" Only the first {_MOST_DRAWN} regions and tests are drawn."
        parts += [
            page.picture(file, caption),
            page.folded("The tests", result_table(results, tests, source)),
        ]
    elif not len(f_tests):
        parts.append(page.paragraph("No effect was tested. Their series are in each run's folder."))
    if CELLS_STEP in results.finished:
        parts.append(response_parts(folder))
    if changed:
        parts.append(page.folded("How the regions were cut", page.bullets(changed[:_MOST_NOTES])))
    return page.Section(TITLE, page.join(*parts))


def region_changes(results: Results) -> list[Note]:
    """Each note on a region once, with the runs that it holds for."""
    alike: dict[Note, list[Note]] = {}
    for note in results.region_notes:
        alike.setdefault(note, []).append(note)
    changes = []
    for note, own in alike.items():
        region, runs = note.values["region"], [one.values["run"] for one in own]
        where = "" if len(runs) == len(results.all_runs) else f" In {name_some(runs)}."
        values = {"region": region, "runs": runs}
        changes.append(Note(note.message + where, note.code, note.level, values, region))
    return changes


def _draw(file: Path, tests: pd.DataFrame, subjects: pd.DataFrame, units: dict[str, str]) -> None:
    names = list(dict.fromkeys(tests["contrast"]))[:_MOST_DRAWN]
    regions = list(dict.fromkeys(tests["region"]))[:_MOST_DRAWN]
    rows, columns = math.ceil(len(names) / _COLUMNS), min(len(names), _COLUMNS)
    with drawing(file, 1.5 + 2.2 * columns, rows * (0.9 + 0.34 * len(regions)) + 0.3) as figure:
        # One colour has one meaning in all panels.
        unadjusted_colour = COLOURS[1 if tests["adjusted"].to_numpy().any() else 0]
        grid, handles = figure.subplots(rows, columns, sharey=True, squeeze=False), {}
        for axes, name in zip(grid.flat, names, strict=False):
            own = (table.loc[table["contrast"] == name] for table in (tests, subjects))
            _panel(axes, regions, unadjusted_colour, *own)
            axes.set(title=str(name), xlabel=units.get(name, ""))
            handles |= dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))
        for axes in grid.flat[len(names) :]:
            axes.set_visible(False)
        grid[0, 0].set_yticks(range(len(regions)), map(str, regions))
        grid[0, 0].set_ylim(len(regions) - 0.5, -0.5)
        if len(handles) > 1:
            figure.legend(handles.values(), handles, loc="outside upper right", ncols=2)


def _panel(
    axes: Axes,
    regions: list[str],
    unadjusted_colour: str,
    tests: pd.DataFrame,
    subjects: pd.DataFrame,
) -> None:
    axes.axvline(0, color="0.7", linewidth=0.8)
    places, both = (
        {name: place for place, name in enumerate(regions)},
        len(set(tests["adjusted"])) > 1,
    )
    for adjusted, colour in ((True, COLOURS[0]), (False, unadjusted_colour)):
        shift = both * (-0.18 if adjusted else 0.18)
        group, own = (table.loc[table["adjusted"] == adjusted] for table in (tests, subjects))
        if len(group):
            axes.plot(
                own["effect"],
                own["region"].map(places) + shift,
                ".",
                color=colour,
                alpha=0.3,
                markersize=4,
            )
            height = group["region"].map(places) + shift
            label = "adjusted for response time" if adjusted else "not adjusted"
            axes.errorbar(
                group["effect"],
                height,
                xerr=group["standard_error"],
                fmt="none",
                color=colour,
                label=label,
            )
            faces = np.where(group["significant"], colour, "white")
            axes.scatter(group["effect"], height, 26, faces, edgecolors=colour, zorder=3)
