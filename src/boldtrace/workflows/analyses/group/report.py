"""What the report says of each named test: a sentence or two, and then its map."""

from markupsafe import Markup

from ....pipeline.notes import Note
from ...report import page
from ...report.page import Answer, Section
from ..first_level.design_checks import summarise_designs
from ..left_out import LEFT_OUT_CODES
from ..named_tests import NamedTest
from ..results import Contribution, Results
from .map_section import both_maps, disagreements, map_answer, viewer_assets
from .methods import group_methods
from .named_sections import named_part


def _report(results: Results) -> Contribution:
    parts = [_part(results, test) for test in results.tests]
    bodies = [body for _, body in parts if body]
    named = [named_part(results, model) for model in results.analysis.group.tests]
    return Contribution(
        answers=[answer for answer, _ in (*parts, *named)],
        findings=[Section("Maps", page.join(*bodies, viewer_assets()))] * bool(bodies or named)
        + [section for _, section in named],
        methods=list(group_methods(results)),
    )


def _part(results: Results, test: NamedTest) -> tuple[Answer, Markup]:
    """A test in brief, and all about its map."""
    name, anchor, result = test.name, test.step_of(), results.group_map(test)
    if result is None:
        return Answer(name, "", "No map could be made."), Markup()
    meaning, doubts = f"{test.meaning(results)} {results.comparison}", _doubts(results, name)
    if (unadjusted := results.group_map(test, "unadjusted")) is not None:
        doubts += disagreements(name, result, unadjusted)
    parts = [page.heading(name, anchor), page.paragraph(meaning.strip()), page.cautions(doubts)]
    parts.append(both_maps(results.folder, name, result, unadjusted, test.effect_unit(results)))
    if len(results.runs) > 1:
        # Who is left out is said once, at the top of the report.
        doubts += [note for note in result.notes if note.code not in LEFT_OUT_CODES]
    text = f"{results.comparison} {map_answer(result, unadjusted, results.sides(test))}"
    if beyond := test.beyond(results):
        adds = "adds to" if result.thresholded.any() else "is not shown to add to"
        text = f"This regressor {adds} {beyond}. {text.strip()}"
    return Answer(name, anchor, text.strip(), doubts), page.together(*parts)


def _doubts(results: Results, name: str) -> list[Note]:
    checks = results.estimability
    own = checks.loc[checks["test"] == name]
    faults = sorted({code for codes in own["caution_codes"].dropna() for code in codes.split()})
    texts = filter(None, summarise_designs(own)["caution"])
    design = [Note.caution("weak_design", text, test=name, faults=faults) for text in texts]
    return [*design, *results.catalogue.cautions.get(name, ())]


REPORT = _report
