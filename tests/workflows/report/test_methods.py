import ast
import re
from pathlib import Path

import pytest

import boldtrace
from boldtrace.models.registry import MODELS
from boldtrace.pipeline.citations import Cited, listed_prose
from boldtrace.workflows.analyses.behaviour.methods import MODEL_NAMES
from boldtrace.workflows.report.references import bibliography, known_works, reference_list
from boldtrace.workflows.request import Request
from boldtrace.workflows.running import run_study
from tests.workflows.studies_on_disk import EXAMPLE

PACKAGE = Path(boldtrace.__file__).parent
CITATION = r"((?:Van )?[A-Z]\w+)(?: et al\.| and [A-Z]\w+)? \(?((?:19|20)\d\d)\b"


def named_works(node):
    """First authors and years in the strings under this node of the source."""
    strings = (one.value for one in ast.walk(node) if isinstance(one, ast.Constant))
    return [found for text in strings for found in re.findall(CITATION, str(text))]


def cited_calls(tree):
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return [call for call in calls if ast.unparse(call.func) == "Cited"]


def test_each_sentence_has_the_keys_of_the_works_that_it_names_and_no_entry_is_idle():
    works, used = known_works(), set()
    for file in set(PACKAGE.rglob("*.py")) - {PACKAGE / "pipeline/citations.py"}:
        if "Cited" not in (source := file.read_text()) and not file.match("analyses/*/methods.py"):
            continue
        calls = cited_calls(tree := ast.parse(source))
        assert len(named_works(tree)) == sum(len(named_works(call)) for call in calls), file
        for text, *keys in (call.args for call in calls):
            own = [works[key.value] for key in keys]
            cited = {(work["author"][0].split(",")[0], work["year"]) for work in own}
            assert set(named_works(text)) == cited, ast.unparse(text)
            used |= {work.key for work in own}
    assert used == set(works)
    assert len(works) == (PACKAGE / "workflows/report/references.bib").read_text().count("@")


def test_references_read_as_in_a_paper():
    keys = ["smith2009", "holm1979", "power2012", "holm1979"]
    assert [one.partition(" (")[0] for one in reference_list(keys)] == [
        "Holm, S.",
        "Power, J. D., Barnes, K. A., Snyder, A. Z., et al.",
        "Smith, S. M., & Nichols, T. E.",
    ]
    assert "connectivity MRI networks" in reference_list(["power2012"])[0]
    assert re.findall(r"@article\{(\w+)", bibliography(keys)) == sorted(set(keys))
    assert "connectivity {MRI} networks" in bibliography(keys)


def test_joined_text_keeps_its_keys():
    text = "See " + listed_prose([Cited("A", "a"), "", "B", Cited("C", "c")]) + "."
    assert text == Cited("See A, B and C.", "a", "c")


def test_every_model_is_named_in_words():
    assert set(MODEL_NAMES) == set(MODELS)


@pytest.mark.slow
def test_the_report_says_what_was_done_and_not_what_was_asked(tmp_path, open_page):
    changes = [
        "regions.prefrontal.threshold=30",
        "group.test=same_button",
        "group.inference=fdr",
        "glm.adjust_response_time=false",
        "glm.hrf=glover + derivative",
        "behaviour.lapse=0",
        "behaviour.fastest=0.3",
    ]
    summary = run_study(Request(EXAMPLE, changes=changes), tmp_path / "out")
    assert not summary.failures
    text = summary.folder.group_file("methods.txt").read_text()
    for said in ("used whole, as too few", "Glover, G.", "Benjamini, Y.", "faster than 0.3 s"):
        assert said in text
    for unsaid in ("limited to voxels", "Mumford et al. 2024", "guesses", "Winkler"):
        assert unsaid not in text
    page = open_page(summary.report)
    assert re.search("left.* minus .*right", page.locator(".answer").first.inner_text())
    assert page.locator("p.caution", has_text="all of it was used").count() == 1
