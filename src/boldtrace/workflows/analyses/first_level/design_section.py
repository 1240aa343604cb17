"""The design: what was modelled, how well each effect can be told apart, and what was left out."""

import re
from pathlib import Path

import numpy as np

from ....pipeline import output_names
from ....pipeline.notes import Note, load_notes, merged
from ....pipeline.outputs import read_json
from ....pipeline.tables import read_table
from ...report import page
from ...report.figures import drawing
from ..results import Results
from .design_checks import summarise_designs

_MOST_COLUMNS = 40
_MOST_NOTES = 200
_DIAGNOSTICS = {
    "regressor": "regressor",
    "r_response_time_convolved": "r with response time, convolved",
    "variance_inflation_joint": "variance inflation",
    "uncertainty_shift": "change under the fit's uncertainty (SD)",
}


def design_section(results: Results) -> page.Section:
    folder, run = results.folder, results.all_runs[0]
    _draw(
        file := folder.figures / f"{folder.prefix}design.png",
        folder.run_file(run, output_names.DESIGN),
    )
    caption = f"The design of {run.name}, without drifts and censoring; each row has its own scale."
    parts = [page.picture(file, caption), page.source(folder.run_file(run, output_names.DESIGN))]
    if len(results.estimability):
        text = (
            "Medians over participants. Efficiency is the inverse variance of the effect under "
            "white noise of 1%. Variance inflation is the factor by which the other regressors "
            "raise that variance, so 1 means no collinearity."
        )
        summary = summarise_designs(results.estimability)
        if not summary["caution"].to_numpy().any():
            summary = summary.drop(columns="caution")
        headings = {name: name.replace("_", " ") for name in summary.columns}
        parts += [page.paragraph(text), page.table(summary.rename(columns=headings))]
    if results.catalogue.tested:
        diagnostics = read_table(source := folder.group_file(output_names.REGRESSOR_DIAGNOSTICS))
        parts += [
            page.heading("The model's regressors"),
            page.table(diagnostics.loc[:, list(_DIAGNOSTICS)].rename(columns=_DIAGNOSTICS), source),
        ]
    if notes := [*results.catalogue.notes, *_notes(results)]:
        rest = [f"{len(notes) - _MOST_NOTES} more are in the participants' _notes.json files."]
        shown = notes[:_MOST_NOTES] + rest * (len(notes) > _MOST_NOTES)
        parts.append(
            page.folded(f"What was left out or set apart ({len(notes)})", page.bullets(shown))
        )
    return page.Section("Design", page.join(*parts))


def _notes(results: Results) -> list[Note]:
    files = (results.folder.subject_file(name, output_names.NOTES) for name in results.runs)
    return merged(note for file in files for note in load_notes(read_json(file)))


def _draw(file: Path, design: Path) -> None:
    table, sidecar = read_table(design), read_json(design.with_suffix(".json"))
    shown = [
        name for name in table if not re.fullmatch(r"(drift|censored)_\d+|constant", str(name))
    ]
    values = table[shown[:_MOST_COLUMNS]].to_numpy(float).T
    values = values / np.maximum(np.abs(values).max(axis=1, keepdims=True), 1e-12)
    with drawing(file, 10, 0.8 + 0.17 * len(values), dpi=150) as figure:
        axes = figure.subplots()
        extent = (0, values.shape[1] * sidecar["RepetitionTime"], len(values) - 0.5, -0.5)
        image = axes.imshow(
            values, "RdBu_r", vmin=-1, vmax=1, aspect="auto", extent=extent, interpolation="nearest"
        )
        axes.set_yticks(range(len(values)), map(str, shown[:_MOST_COLUMNS]))
        axes.set_xlabel("time (s)")
        figure.colorbar(image, label="share of the row's peak", pad=0.01)
