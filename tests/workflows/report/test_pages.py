"""Reports in a browser: their words against their tables, and every way of moving about them."""

import re
from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest

from boldtrace.pipeline.outputs import write_json, write_text
from boldtrace.pipeline.tables import read_table
from boldtrace.workflows.analyses.named_tests import contrast_sides
from boldtrace.workflows.running import run_study
from tests.workflows.studies_on_disk import SmallStudy

SETTINGS = """task = "x"
[contrasts]
down = "b - a"
[glm]
smoothing = 0
[group]
permutations = 200
[group.tests.arms]
formula = "arm"
term = "arm"
[regions]
active = { sphere = [-3, -3, 12], radius = 5 }
quiet = { sphere = [9, 9, 24], radius = 4 }
[connectivity]
resamples = 0
"""


@pytest.mark.parametrize(
    ("text", "positive"),
    [
        ("different - same", "different > same"),
        ("(house + scene) / 2 - face", "house + scene > face"),
        ("-a", "baseline > a"),
        ("2 * a - b", "2 * a - b > 0"),
        ("3 * c + b - 4 * a", "3 * c + b - 4 * a > 0"),
    ],
)
def test_a_contrasts_sign_is_put_in_words_that_are_true(text, positive):
    assert contrast_sides(text)[0] == positive


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Nine people in two arms, with two runs each from fMRIPrep. The last one's runs are empty."""
    study = SmallStudy(tmp_path_factory.mktemp("study"), 9, 2, SETTINGS)
    rows = "".join(f"sub-{n}\t{'xy'[n > 5]}\n" for n in range(1, 10))
    write_text(study.raw / "participants.tsv", f"participant_id\tarm\n{rows}")
    scanner = {"MagneticFieldStrength": 3, "Manufacturer": "Siemens", "EchoTime": 0.03}
    write_json(study.raw / "task-x_bold.json", {"RepetitionTime": 2} | scanner)
    made = {"Name": "Derived", "GeneratedBy": [{"Name": "fMRIPrep", "Version": "24.1.1"}]}
    write_json(study.derived / "dataset_description.json", made)
    for run in (1, 2):
        study.file(9, run, "bold").write_bytes(b"")
    run_study(study.request(), study.out)
    return study


def answers(page):
    rows = page.locator(".answer").all()
    return {row.locator("dt").inner_text(): row.locator("dd").inner_text() for row in rows}


@pytest.mark.slow
def test_the_first_screen_says_what_the_tables_say(study, open_page):
    page = open_page(study.out / "report.html")
    said = answers(page)
    assert list(said) == [
        "down",
        "Group test: arms",
        "Region tests",
        "Matrices",
        "Graph",
        "Data quality",
    ]
    clusters = read_table(study.out / "group/task-x_contrast-down_clusters.tsv")
    assert len(clusters) == 1 and clusters["peak_z"].item() < 0
    assert re.match(r"a > b.* \(1 cluster\)\.", said["down"]) and "b > a" not in said["down"]
    assert "No cluster is significant" in said["Group test: arms"]
    tests = read_table(study.out / "group/task-x_regions.tsv").query("model == 'default'")
    assert set(tests.loc[tests["p_holm"] <= 0.05, "region"]) == {"active"}
    assert said["Region tests"].startswith("a > b in active.")
    assert "16 runs are included" in said["Data quality"]
    assert "sub-9 is missing" in page.locator("#section-answers > .caution").first.inner_text()
    box = page.locator("#section-answers").bounding_box()
    assert box["y"] + box["height"] <= 800


@pytest.mark.slow
def test_the_methods_say_how_the_data_were_acquired_and_prepared(study, open_page):
    page = open_page(study.out / "report.html")
    page.get_by_text("Copy the methods").click()
    copied = page.evaluate("getSelection().toString()")
    for said in (
        "16 runs of the task x from 8 participants",
        "on a 3 T Siemens scanner",
        "repetition time 2 s; echo time 30 ms; 100 volumes in a run.",
        "with fMRIPrep 24.1.1",
        "a (24) and b (24)",
        "x (n = 5) and y (n = 3)",
        "No volume met these criteria",
    ):
        assert said in copied and said in (study.out / "group/task-x_methods.txt").read_text()


@pytest.mark.slow
def test_rows_and_typed_coordinates_move_the_viewer_and_its_list_keeps_up(study, open_page):
    page = open_page(study.out / "report.html")
    peak = read_table(study.out / "group/task-x_contrast-down_clusters.tsv").iloc[0]
    own = page.locator(".map").first
    output, chosen = own.locator("output"), own.locator("select")
    own.locator("tr[data-place]").first.press("Enter")
    output.get_by_text(f"({peak['x']:.0f}, {peak['y']:.0f}, {peak['z']:.0f}) mm").wait_for()
    shown = float(re.search(r"z = (\S+)", output.inner_text())[1])
    assert shown == pytest.approx(peak["peak_z"], abs=0.1) and chosen.input_value()
    for axis, value in enumerate((9, 9, 24)):
        own.locator(".place").nth(axis).fill(str(value))
    assert "(9, 9, 24) mm" in output.inner_text() and "not significant" in output.inner_text()
    assert chosen.input_value() == ""
    assert own.locator(".viewer h4").inner_text() == "down, adjusted"
    assert own.locator(".bar").is_visible()


@pytest.mark.slow
def test_no_link_is_a_dead_end_and_the_page_fits_a_phone_and_a_printer(study, open_page):
    page = open_page(study.out / "report.html")
    for address in page.eval_on_selector_all("a", "links => links.map(link => link.href)"):
        found = urlparse(address)
        assert Path(unquote(found.path)).is_file(), address
        assert not found.fragment or page.locator(f'[id="{found.fragment}"]').count() == 1, address
    assert page.locator("figure:has(img)").count() == page.locator("figcaption a").count() > 4
    assert not page.locator('a[href^="/"], a[href^="file:"]').count(), "The folder may be moved."
    folded = page.locator("details:not([open]):not(.viewer)")
    assert folded.count()
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert not folded.count()
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


@pytest.mark.slow
def test_the_report_of_one_participant_says_that_it_is_no_group(tmp_path, open_page):
    study = SmallStudy(tmp_path, 1, 2)
    run_study(study.request(), study.out)
    page = open_page(study.out / "report.html")
    assert page.locator("#section-answers [data-code=one_participant]").count() == 1
    assert answers(page)["up"].startswith("a > b")
    assert "with another program" in page.locator("#section-methods").inner_text()
