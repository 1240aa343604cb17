"""What the report says of each named group test: its maps, regions and edges together."""

from collections.abc import Iterable, Iterator

import pandas as pd
from markupsafe import Markup

from ....pipeline import output_names
from ....pipeline.inference.factorial.formula_design import OUTSIDE_TEST
from ....pipeline.inference.findings.agreement import BOTH, COLUMN
from ....pipeline.inference.method import GroupMethod
from ....pipeline.notes import Note, load_notes
from ....pipeline.outputs import read_json
from ....pipeline.tables import read_table
from ....pipeline.wording import name_some
from ...report import page
from ...report.page import Answer, Section
from ..left_out import LEFT_OUT_CODES
from ..results import Results
from ..step_names import EDGE_TESTS_STEP, TESTS_STEP
from .map_section import both_maps, disagreements, map_answer
from .result_tables import result_table

_MOST_CAUTIONS = 6
_MOST_NAMED = 5
_OF_EDGES = (
    "Each edge's coefficient in the graph that all participants share, corrected over the edges "
    "(Holm). The edges were found in these data, so a test of their mean would be circular. "
    "Between people it is a standardised coefficient, which like a correlation also differs where "
    "a region varies more or is measured with more noise."
)


def named_part(results: Results, model: str) -> tuple[Answer, Section]:
    """An answer for the first screen, and the section that it leads to."""
    title = f"Group test: {model}"
    sentences, notes, bodies, tested = [], list[Note](), [], ""
    for test in results.tests:
        if (result := results.group_map(test, None, model)) is None:
            sentences.append(f"{test.name}: no map could be made.")
            continue
        unadjusted = results.group_map(test, "unadjusted", model)
        if isinstance(result.method, GroupMethod) and not test.parts:
            tested = tested or f"The test is of {result.method.test.tested}."
        sentences.append(
            f"{test.name}: {map_answer(result, unadjusted, results.sides(test, model))}"
        )
        own = [note for note in result.notes if note.code not in {*LEFT_OUT_CODES, OUTSIDE_TEST}]
        own += disagreements(test.name, result, unadjusted) if unadjusted else []
        notes += [note.at(test.name) if _is_of_map(note) else note for note in own]
        head = page.heading(test.name, test.step_of(model)), page.paragraph(test.meaning(results))
        maps = both_maps(
            results.folder, test.name, result, unadjusted, test.effect_unit(results), model
        )
        bodies.append(page.together(*head, maps))
    for sentence, body in _tables(results, model):
        sentences.append(sentence)
        bodies.append(body)
    notes = list(dict.fromkeys(notes))
    opening = page.paragraph(tested), page.cautions(notes[:_MOST_CAUTIONS])
    section = Section(title, page.join(*opening, *bodies))
    return Answer(title, section.anchor, " ".join([tested, *sentences]), notes), section


def _is_of_map(note: Note) -> bool:
    return "test" in note.values or "cluster" in note.values


def _tables(results: Results, model: str) -> Iterator[tuple[str, Markup]]:
    alpha = results.analysis.group.alpha
    if TESTS_STEP in results.finished:
        names = output_names.REGION_TESTS, output_names.REGION_TESTS_SIDECAR
        rows, shown = _own_rows(results, model, *names)
        found = rows.loc[(rows["p_holm"] <= alpha) & (rows[COLUMN].isna() | (rows[COLUMN] == BOTH))]
        found_in = (
            f"{test} in {region}" for test, region in found[["contrast", "region"]].to_numpy()
        )
        places = _signed(found_in, found)
        about = page.paragraph("Each test is corrected over the regions (Holm).")
        body = page.join(page.heading("Regions"), about, shown)
        yield _sentence("Regions", places, len(rows), alpha), body
    if EDGE_TESTS_STEP in results.finished:
        names = output_names.EDGE_TESTS, output_names.EDGE_TESTS_SIDECAR
        rows, shown = _own_rows(results, model, *names)
        found = rows.loc[rows["p_holm"] <= alpha]
        edges = found[["source", "target", "directed"]].to_numpy()
        found_in = (f"{x} {'→' if str(sure) == 'True' else '–'} {y}" for x, y, sure in edges)
        places = _signed(found_in, found)
        body = page.join(page.heading("Edges"), page.paragraph(_OF_EDGES), shown)
        yield _sentence("Edges", places, len(rows), alpha), body


def _signed(names: Iterable[str], tests: pd.DataFrame) -> list[str]:
    """Each name with its effect's sign. An F test has none."""
    return [
        name if pd.isna(effect) else f"{name} ({'positive' if effect > 0 else 'negative'})"
        for name, effect in zip(names, tests["effect"].where(tests["f"].isna()), strict=True)
    ]


def _own_rows(
    results: Results, model: str, table: str, sidecar: str
) -> tuple[pd.DataFrame, Markup]:
    rows = read_table(results.folder.group_file(table))
    rows = rows.loc[rows["model"].astype(str) == model].drop(columns="model")
    notes = load_notes(read_json(results.folder.group_file(sidecar)))
    cautions = page.cautions([note for note in notes if note.values.get("model") == model])
    shown = result_table(results, rows, results.folder.group_file(table))
    return rows, page.join(cautions, shown)


def _sentence(kind: str, places: list[str], tested: int, alpha: float) -> str:
    found = name_some(list(dict.fromkeys(places)), _MOST_NAMED)
    none = "none is significant" if tested else "none was tested"
    return f"{kind} (Holm p ≤ {alpha:g}): {found or none}."
