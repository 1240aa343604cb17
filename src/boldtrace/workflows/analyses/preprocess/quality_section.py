"""The quality of every run, the worst first."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ....pipeline import output_names
from ....pipeline.bids.layout import Run
from ....pipeline.notes import Note
from ....pipeline.outputs import read_json
from ....pipeline.preprocess.bold.names import RunFiles
from ....pipeline.tables import write_table
from ....pipeline.wording import counted
from ...report import page
from ...report.figures import drawing
from ..results import Results

# A measure's heading, and a change in it that is clearly for the worse.
_MEASURES = {
    "mean_fd": ("mean displacement (mm)", 0.1),
    "outlier_fraction": ("share of outlying volumes", 0.05),
    "censored_fraction": ("share of censored volumes", 0.05),
    "damaged_volumes": ("damaged volumes", 3),
    "median_tsnr": ("temporal SNR", -15),
    "residual_tsnr": ("temporal SNR after the GLM", -15),
    "coregistration_score": ("match to the T1w", -0.1),
    "template_correlation": ("match to the template", -0.05),
    "coverage": ("share of the brain covered", -0.05),
}
_TITLE = "Data quality"
_PANELS_IN_A_ROW = 4
# Beyond these, a run is named at the top of the report.
_DOUBTFUL = {
    "mean_fd": 0.5,
    "outlier_fraction": 0.25,
}


def doubtful_runs(results: Results) -> list[str]:
    """The runs whose head moved much."""
    rows = (_measures(results, run) for run in results.all_runs)
    return [
        row["run"].replace(f"_task-{results.folder.task}", "") for row in rows if _is_doubtful(row)
    ]


def _is_doubtful(row: dict[str, Any]) -> bool:
    return any(
        row.get(name) is not None and (row[name] - limit) / _MEASURES[name][1] > 0
        for name, limit in _DOUBTFUL.items()
    )


def quality_answer(results: Results, doubts: Sequence[Note]) -> page.Answer:
    """How much the heads moved, and how much was censored."""
    table = pd.DataFrame([_measures(results, run) for run in results.all_runs])
    table = table.reindex(columns=list(_MEASURES)).astype(float)
    sentences = [f"{counted(len(table), 'run')} {'is' if len(table) == 1 else 'are'} included."]
    if len(moved := table["mean_fd"].dropna()):
        worst = f" in the median run and {moved.max():.2f} mm in the worst" * (len(moved) > 1)
        sentences.append(f"Mean framewise displacement is {moved.median():.2f} mm{worst}.")
    sentences.append(f"{table['censored_fraction'].mean():.1%} of the volumes are censored.")
    if not doubts:
        sentences.append("No check of the images raised a doubt.")
    return page.Answer(_TITLE, page.anchor_of(_TITLE), " ".join(sentences), doubts, rank=3)


def quality_section(results: Results, doubts: Sequence[Note]) -> page.Section:
    folder = results.folder
    table = _worst_first(pd.DataFrame([_measures(results, run) for run in results.all_runs]))
    write_table(folder.group_file(output_names.QUALITY), table)
    parts = [page.cautions([*doubts, *results.warnings])]
    measures = [name for name in _MEASURES if name in table]
    if len(table) > 2 and measures:
        _draw(file := folder.figures / f"{folder.prefix}quality.svg", table, measures)
        parts.append(page.picture(file, "How each measure is spread over the runs."))
    shown = table.drop(columns="participant_id").rename(
        columns={k: v[0] for k, v in _MEASURES.items()}
    )
    if "notes" in shown and not shown["notes"].to_numpy().any():
        shown = shown.drop(columns="notes")
    limits = [
        f"{_MEASURES[name][0]} {'over' if _MEASURES[name][1] > 0 else 'under'} {limit:g}"
        for name, limit in _DOUBTFUL.items()
        if name in table
    ]
    text = "The runs with the worst value on any measure come first. All of them are included."
    if limits:
        text += f" The top of the report names any with {', or '.join(limits)}."
    shown["run"] = shown["run"].str.replace(f"_task-{folder.task}", "")
    if not results.imported:
        pages = [f"{name}{folder.suffix}.html" for name in table["participant_id"]]
        shown["run"] = pd.Series(map(page.link, pages, shown["run"]), shown.index, object)
        text += " Each name opens that participant's page, where the registrations can be seen."
    parts += [page.paragraph(text), page.table(shown, folder.group_file(output_names.QUALITY))]
    return page.Section(_TITLE, page.join(*parts))


def _measures(results: Results, run: Run) -> dict[str, Any]:
    row, root = {"participant_id": run.participant_id, "run": run.name}, results.folder.root
    fitted = results.run_measures[run.participant_id][run.name]
    if results.imported:
        return row | {key: fitted[key] for key in _MEASURES if fitted.get(key) is not None}
    name = run.participant_id
    anatomy = read_json(root / name / "anat" / f"{name}_desc-quality_T1w.json")
    quality = read_json(RunFiles(root / run.folder, run.name).quality)
    found = fitted | anatomy["scores"] | quality["measures"]
    notes = " ".join([*anatomy["notes"], *quality["notes"]])
    return row | {key: found[key] for key in _MEASURES} | {"notes": notes}


def _worst_first(table: pd.DataFrame) -> pd.DataFrame:
    """By each run's worst standing on any measure, against the median run."""
    standing = pd.DataFrame({"none": 0.0}, index=table.index)
    for name, (_, step) in _MEASURES.items():
        if name in table:
            standing[name] = (table[name] - table[name].median()) / step
    return table.loc[standing.max(axis=1).sort_values(ascending=False, kind="stable").index]


def _draw(file: Path, table: pd.DataFrame, measures: list[str]) -> None:
    rows = -(-len(measures) // _PANELS_IN_A_ROW)
    columns = -(-len(measures) // rows)
    with drawing(file, 2.1 * columns + 0.3, 1.7 * rows) as figure:
        grid = figure.subplots(rows, columns, squeeze=False)
        for axes, name in zip(grid.flat, measures, strict=False):
            # At least one step that matters, or trivial differences would fill the axis.
            values, step = table[name].dropna().to_numpy(float), abs(_MEASURES[name][1])
            if len(values):
                low, high = values.min(), values.max()
                low = max(min(low, high - step), min(low, 0))
                axes.hist(values, bins=12, range=(low, max(high, low + step)))
            axes.locator_params("y", integer=True)
            axes.set_xlabel(_MEASURES[name][0], fontsize=8)
            axes.locator_params(nbins=3)
            axes.ticklabel_format(useOffset=False)
        for axes in grid.flat[len(measures) :]:
            axes.remove()
        for axes in grid[:, 0]:
            axes.set_ylabel("runs")
