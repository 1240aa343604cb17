"""What the report says of the variants: which findings survive other choices."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.patches import Patch

from ....pipeline import output_names
from ....pipeline.inference.settings import DEFAULT_MODEL
from ....pipeline.notes import Note
from ....pipeline.tables import read_table
from ....pipeline.wording import counted, listed, name_some
from ...report import page
from ...report.figures import COLOURS, drawing
from ..results import Contribution, Results
from .comparing import MAIN, WITHOUT
from .standard_set import variant_changes
from .steps import STEP

_ANCHOR = "robustness"
_MOST_DRAWN, _MOST_CAUTIONS = 40, 10
_HOLDS, _FAILS, _REVERSED, _UNTESTED = COLOURS[0], "#DDDDDD", COLOURS[1], "white"
_MEANING = (
    "A finding is a significant cluster or region test of any group test, or an edge of "
    "the graph. A cluster holds where any of its voxels is significant with the same sign, and an "
    "arrow only as the same arrow. Leaving a participant out repeats the group test and the search "
    "for the graph; regions and the behavioural fit stay as they are."
)


def _report(results: Results) -> Contribution:
    if STEP not in results.finished:
        return Contribution()
    folder, changes = results.folder, variant_changes(results.analysis)
    described = [f"{name} ({', '.join(_settings(own))})" for name, own in changes.items()]
    methods = [
        f"The analysis was repeated under {counted(len(changes), 'variant')}: {listed(described)}."
    ]
    table = read_table(folder.group_file(output_names.ROBUSTNESS))
    if not len(table):
        answer = page.Answer(
            "Robustness", "", "The main analysis has no finding to follow.", rank=2
        )
        return Contribution(answers=[answer], methods=methods)
    model = (" (" + table["model"].astype(str) + ")").where(table["model"] != DEFAULT_MODEL, "")
    table["name"] = table["test"].astype(str) + model + ": " + table["finding"].astype(str)
    left_out = table["variant"].astype(str).str.startswith(WITHOUT)
    if left_out.any():
        methods.append("The group level was also repeated without each participant in turn.")
    _draw(figure := folder.figures / f"{folder.prefix}robustness.svg", table, [MAIN, *changes])
    count, failing = len(set(table["name"])), table.loc[table["outcome"] != "holds"]
    scope = "under every variant" + " and without any one participant" * bool(left_out.any())
    sentence = f"Of {counted(count, 'finding')}, {count - failing['name'].nunique()} hold {scope}."
    doubts = list(_cautions(failing))
    shown = failing.loc[
        :, ["test", "model", "finding", "variant", "n", "effect", "z", "p", "outcome"]
    ]
    body = page.join(
        page.heading("What survives other choices", _ANCHOR),
        page.paragraph(f"{sentence} {_MEANING}"),
        page.cautions(doubts[:_MOST_CAUTIONS]),
        page.picture(
            figure,
            "Each finding under each variant. Numbers are z values, or an edge's coefficient.",
        ),
        page.bullets(described),
        *[page.folded("Where a finding does not hold", page.table(shown))] * bool(len(shown)),
        page.source(folder.group_file(output_names.ROBUSTNESS)),
    )
    return Contribution(
        answers=[page.Answer("Robustness", _ANCHOR, sentence, doubts, rank=2)],
        findings=[page.Section("Robustness", body)],
        methods=methods,
    )


def _cautions(failing: pd.DataFrame) -> Iterator[Note]:
    for name, own in failing.groupby("name", sort=False):
        variants = list(map(str, own["variant"]))
        text = f"{name} does not hold in: {name_some(variants)}."
        yield Note.caution("finding_not_robust", text, finding=name, variants=variants)


def _settings(changes: Any, keys: tuple[str, ...] = ()) -> Iterator[str]:
    if isinstance(changes, dict) and changes:
        for key, inner in changes.items():
            yield from _settings(inner, (*keys, key))
    else:
        values = changes if isinstance(changes, list) else [changes]
        texts = [one.name if isinstance(one, Path) else str(one) for one in values]
        yield f"{'.'.join(keys)} = {' + '.join(texts)}" if keys else "no change"


def _draw(file: Path, table: pd.DataFrame, variants: list[str]) -> None:
    names = list(dict.fromkeys(table["name"]))[:_MOST_DRAWN]
    has_left_out = not set(table["variant"]) <= set(variants)
    columns = [*variants, *["without each\nparticipant"] * has_left_out]
    width = 1 + 0.065 * max(map(len, names)) + 0.7 * len(columns)
    with drawing(file, width, 1.6 + 0.27 * len(names)) as figure:
        axes = figure.subplots()
        for y, name in enumerate(names):
            own = table.loc[table["name"] == name]
            cells = [_cell(own.loc[own["variant"] == one].iloc[0]) for one in variants]
            if len(others := own.loc[~own["variant"].isin(variants), "outcome"]):
                held = (others == "holds").sum()
                cells.append((f"{held}/{len(others)}", _HOLDS if held == len(others) else _FAILS))
            for x, (text, colour) in enumerate(cells):
                axes.bar(x, 0.9, 0.94, y - 0.45, color=colour, edgecolor=_FAILS, linewidth=0.5)
                ink = "white" if colour in (_HOLDS, _REVERSED) else "black"
                axes.text(x, y, text, ha="center", va="center", color=ink, fontsize=8)
        axes.set_yticks(range(len(names)), names)
        axes.set_xticks(range(len(columns)), columns)
        axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(names) - 0.5, -0.5))
        axes.tick_params(length=0, labeltop=True, labelbottom=False)
        for tick in axes.get_xticklabels():
            tick.set(rotation=35, ha="left", rotation_mode="anchor")
        axes.spines[:].set_visible(False)
        key = {"holds": _HOLDS, "does not hold": _FAILS, "reversed": _REVERSED}
        handles = [Patch(color=colour, label=text) for text, colour in key.items()]
        figure.legend(handles=handles, loc="outside lower right", ncols=len(key))


def _cell(row: Any) -> tuple[str, str]:
    colours = {"holds": _HOLDS, "reversed": _REVERSED, "not tested": _UNTESTED}
    value: Any = row["effect"] if row["kind"] == "edge" else row["z"]
    text = "" if pd.isna(value) else f"{value:.2f}" if row["kind"] == "edge" else f"{value:.1f}"
    return text, colours.get(str(row["outcome"]), _FAILS)


REPORT = _report
