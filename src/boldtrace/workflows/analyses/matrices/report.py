"""What the report says of the matrices: their means, and the pairs that each group test finds."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from ....pipeline import output_names
from ....pipeline.arrays import Array
from ....pipeline.citations import Cited, Prose
from ....pipeline.glm.contrasts import contrast_label
from ....pipeline.notes import load_notes
from ....pipeline.outputs import read_json
from ....pipeline.tables import read_source
from ....pipeline.wording import counted, name_some
from ...report import page
from ..group.questions import Question, questions
from ..results import Contribution, Results
from .figure import MOST_LABELS, draw_matrices
from .steps import STEP

_TITLES = {"correlation": "Correlation", "partial": "Partial correlation"}
_MOST_NAMED, _MOST_ROWS = 3, 30
_ABOUT = (
    "A partial correlation holds all the other regions fixed. Neither kind says which region "
    "drives which, and noise in a region between two others leaves them some partial correlation."
)
_CENTRED = " The global signal was removed for the correlations, which centres them near zero."


def _report(results: Results) -> Contribution:
    if STEP not in results.finished:
        return Contribution()
    folder, alpha = results.folder, results.analysis.group.alpha
    sidecar = read_json(folder.group_file(output_names.MATRIX_TESTS_SIDECAR))
    regions, notes = sidecar["Regions"], load_notes(sidecar)
    file = folder.group_file(output_names.MATRIX_TESTS)
    tests = pd.DataFrame(read_source(file, labels=["model", "region", "other"]).columns)
    doubts = [note for note in notes if "model" not in note.values]
    centred = "global_signal" in sidecar["Confounds"]["correlation"]
    parts = [page.paragraph(_ABOUT + _CENTRED * centred), page.cautions(doubts)]
    pairs = len(regions) * (len(regions) - 1) // 2
    sentences = []
    for question in questions(results.analysis.group, folder.root):
        rows = tests.loc[tests["model"] == question.label]
        found = rows.loc[rows["p_holm"] <= alpha].sort_values("p").drop(columns="model")
        own = [note for note in notes if note.values.get("model") == question.label]
        if question.name is None:
            parts.append(_means(results, regions, rows.iloc[: 0 if question.compares else None]))
        if question.name or question.compares:
            about = page.paragraph(" ".join(note for note in own if note.code == "matrix_test"))
            title = page.heading(f"Group test: {question.label}")
            parts += [title, about, _test(results, regions, rows)]
        if len(rows):
            sentences.append(_sentence(question, found))
        parts.append(page.cautions([note for note in own if note.level != "info"]))
        if len(found):
            shown = page.table(found.dropna(axis=1, how="all").head(_MOST_ROWS), file)
            parts.append(page.folded(f"The strongest pairs, of {len(found)} found", shown))
    section = page.Section("Matrices", page.join(*parts))
    tested = f"tested at Holm p ≤ {alpha:g}" if sentences else "with no test"
    text = " ".join([f"{counted(pairs, 'pair')} of regions, {tested}.", *sentences])
    return Contribution(
        answers=[page.Answer("Matrices", section.anchor, text, doubts)],
        findings=[section],
        methods=list(_methods(results, sidecar, bool(len(tests)))),
    )


def _sentence(question: Question, found: pd.DataFrame) -> str:
    counts = [list(found["kind"]).count(kind) or "none" for kind in _TITLES]
    if not question.compares:
        text = "The mean correlation differs from zero in {}, and the partial one in {}"
        text = text.format(*counts)
        return f"{text}{f' ({question.name})' * bool(question.name)}."
    names = dict.fromkeys(f"{x} – {y}" for x, y in found[["region", "other"]].to_numpy())
    text = "{} in correlation, and {} in partial correlation".format(*counts)
    named = f" ({name_some(list(names), _MOST_NAMED)})" if names else ""
    return f"The test '{question.label}' finds {text}{named}."


def _means(results: Results, regions: Sequence[str], rows: pd.DataFrame) -> Markup:
    folder, panels = results.folder, {}
    for kind, title in _TITLES.items():
        columns = read_source(folder.group_file(output_names.MATRIX.format(kind=kind))).columns
        panels[title] = np.array(list(columns.values())[1:], float)
    file = folder.figures / f"{folder.prefix}matrices.png"
    draw_matrices(file, regions, panels, _significant(results, regions, rows), "r")
    caption = "The mean over participants." + f" {_above(results)}" * bool(len(rows))
    caption += " Not every region is named." * (len(regions) > MOST_LABELS)
    return page.picture(file, caption)


def _test(results: Results, regions: Sequence[str], rows: pd.DataFrame) -> Markup:
    if not len(rows):
        return Markup()
    folder, model = results.folder, contrast_label(rows["model"].iloc[0])
    file = folder.figures / f"{folder.prefix}model-{model}_matrices.png"
    z = _squares(regions, rows, "z")
    draw_matrices(file, regions, z, _significant(results, regions, rows), "z")
    return page.picture(file, f"The test's z for each pair. {_above(results)}")


def _above(results: Results) -> str:
    alpha = results.analysis.group.alpha
    return f"Above the diagonal are the pairs with p ≤ {alpha:g}, corrected over pairs (Holm)."


def _significant(results: Results, regions: Sequence[str], rows: pd.DataFrame) -> dict[str, Array]:
    alpha = results.analysis.group.alpha
    return {title: p <= alpha for title, p in _squares(regions, rows, "p_holm").items()}


def _squares(regions: Sequence[str], rows: pd.DataFrame, column: str) -> dict[str, Array]:
    """A column as a matrix of each kind. One test's rows are in the order of the upper triangle."""
    squares, (first, second) = {}, np.triu_indices(len(regions), 1)
    for kind, title in _TITLES.items():
        squares[title] = square = np.full((len(regions), len(regions)), np.nan)
        if len(values := rows.loc[rows["kind"] == kind, column]):
            square[first, second] = square[second, first] = values
    return squares


def _methods(results: Results, sidecar: Mapping[str, Any], is_tested: bool) -> Iterator[Prose]:
    plain, partial = (", ".join(sidecar["Confounds"][kind]) or "none" for kind in _TITLES)
    yield (
        "We computed each participant's correlation and partial correlation of every pair of "
        "regions, in series that were cleaned as for the graph."
    )
    if plain != partial:
        yield f"For partial correlations, the confounds were {partial}."
    if weight := sidecar["Shrinkage"]:
        yield Cited(
            f"Each matrix was shrunk towards the identity by {weight:.2f} before it was inverted, "
            "the median of the participants' estimates (Ledoit and Wolf 2004).",
            "ledoit2004",
        )
    if is_tested:
        yield Cited(
            "Each group test was applied to Fisher's z, with participants weighted equally, and "
            "corrected over the pairs of each matrix (Holm 1979).",
            "holm1979",
        )


REPORT = _report
