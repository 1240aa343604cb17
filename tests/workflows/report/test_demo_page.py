"""The demo's report in a browser: its first screen against its tables, and its quality pages."""

import re

import pytest

from boldtrace.pipeline.tables import read_table
from boldtrace.workflows.cli.main import main
from tests.workflows.report.test_pages import answers

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert main(["demo", str(folder)]) == 0
    return folder / "results"


def table(results, name):
    return read_table(results / f"group/task-samedifferent_{name}.tsv")


def test_the_first_screen_has_every_answer_and_agrees_with_the_tables(results, open_page):
    page = open_page(results / "report.html")
    box, said = page.locator("#section-answers").bounding_box(), answers(page)
    assert box["y"] + box["height"] <= 800
    assert next(iter(said)) == "differentVsSame" and list(said)[-1] == "Data quality"

    clusters = table(results, "contrast-differentVsSame_clusters").query("response_time == 'both'")
    counts = re.findall(r"(\w+ > \w+) in .*?\((\d+) clusters?\)", said["differentVsSame"])
    assert {side: int(count) for side, count in counts} == {
        "different > same": (clusters.peak_z > 0).sum(),
        "same > different": (clusters.peak_z < 0).sum(),
    }
    assert "adds to the conditions and response time" in said["serial_steps"]

    tests = table(results, "regions").query("contrast == 'differentVsSame' and p_holm <= 0.05")
    assert set(tests.query("region == 'cingulate'").response_time) == {"unadjusted only"}
    found, doubted = said["Region tests"].split("Significant only without the adjustment")
    assert "cingulate" not in found and "differentVsSame in cingulate" in doubted
    assert said["Behavioural model"].startswith("'dual-system' fits")

    for edge in table(results, "edges").query("directed").itertuples():
        arrow = f"{edge.source} → {edge.target}"
        assert arrow in said["Graph"]
        shaky = f"{arrow} ({edge.stability_arrow:.0%})" in said["Graph"]
        assert shaky == (edge.stability_arrow < 0.8)
    assert f"{table(results, 'runs').included.sum()} runs are included" in said["Data quality"]


def test_quality_pages_lead_to_the_next_participant_and_back(results, open_page):
    page = open_page(results / "report.html")
    names = page.locator("#section-data-quality td a")
    last = names.last.inner_text()
    names.nth(8).click()
    page.get_by_text("Next participant").press("Enter")
    page.wait_for_url(f"**/{last}.html")
    page.get_by_text("The study's report").click()
    page.wait_for_url("**/report.html#section-data-quality")
    page.go_back()
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.get_by_text("Next participant").click()
    page.wait_for_url("**/report.html#section-data-quality")
