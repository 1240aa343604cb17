"""A table of tests over participants, with each figure's unit and each correction's family."""

from pathlib import Path

import pandas as pd
from markupsafe import Markup

from ....pipeline.inference.findings.agreement import COLUMN
from ...report import page
from ..results import Results

_HEADINGS = {
    "adjusted": "adjusted for response time",
    "standard_error": "standard error",
    "p": "p (uncorrected)",
    "f": "F",
    "hangs_on": "lost without any one of",
    COLUMN: "with and without response time",
}


def result_table(results: Results, rows: pd.DataFrame, file: Path) -> Markup:
    """`rows` are of regions, by `contrast`, or else of edges. `file` has them all."""
    if not len(rows):
        return page.paragraph("None.")
    shown, family = rows.dropna(axis=1, how="all"), "edges"
    if "contrast" in shown:
        units, family = {test.name: test.effect_unit(results) for test in results.tests}, "regions"
        if "effect" in shown:
            place = list(shown).index("effect") + 1
            shown.insert(place, "unit", [units.get(str(name), "") for name in shown["contrast"]])
    headings = _HEADINGS | {"p_holm": f"p (Holm, over {family})"}
    return page.table(shown.rename(columns=headings), file)
