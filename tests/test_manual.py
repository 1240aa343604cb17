"""The manual's commands and examples run, its links lead somewhere, and its settings are true."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from boldtrace.workflows.analysis import Analysis
from boldtrace.workflows.settings_file import sections_within
from tools.manual_examples import RECIPES, examples, follow
from tools.recipe_pictures import RECIPE_PICTURES
from tools.settings_page import page as settings_page

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def _work_in(folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.parent != RECIPES and any(examples(page.read_text()))],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_examples_run(page, tmp_path, shared_data, monkeypatch):
    shutil.copytree(ROOT / "bids_example", tmp_path / "bids_example")
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    if any("data/" in code for _, code in examples(page.read_text())):
        (tmp_path / "data").symlink_to(shared_data("."))
    _work_in(tmp_path, monkeypatch)
    follow(page.read_text())


def _on_a_tiny_study(recipe):
    text = (RECIPES / f"{recipe}.md").read_text().replace("resolution = 4", "resolution = 6")
    return text.replace("--size demo", "--size tiny")


@pytest.fixture(scope="module")
def practice_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipes")
    with pytest.MonkeyPatch.context() as monkeypatch:
        _work_in(folder, monkeypatch)
        follow(_on_a_tiny_study("README"))
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("recipe", RECIPE_PICTURES)
def test_recipes_run_and_draw_their_pictures(recipe, practice_folder, monkeypatch):
    _work_in(practice_folder, monkeypatch)
    if recipe == "decoding" and not Path("clinic").exists():
        follow(_on_a_tiny_study("patients-by-session").split("## Settings")[0])
    picture = Path(RECIPE_PICTURES[recipe])
    if recipe == "robustness":  # four participants give no finding to draw, only the table
        picture = Path("results/group/task-samedifferent_robustness.tsv")
    picture.unlink(missing_ok=True)
    follow(_on_a_tiny_study(recipe))
    assert picture.is_file()


def test_every_recipe_is_run():
    assert {page.stem for page in RECIPES.glob("*.md")} == {"README", *RECIPE_PICTURES}


def test_links_lead_to_files():
    links = [
        (page, target)
        for page in PAGES
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())
    ]
    assert [
        (page.name, target) for page, target in links if not (page.parent / target).exists()
    ] == []
    assert {(page.parent / target).resolve() for page, target in links} >= set(PAGES[1:])


def test_the_settings_page_is_true_to_the_code():
    assert (ROOT / "docs/settings.md").read_text() == settings_page()


def test_every_setting_is_described_and_read_by_the_code():
    source = "\n".join(
        file.read_text()
        for package in ("pipeline", "models", "rois", "workflows")
        for file in (ROOT / "src/boldtrace" / package).rglob("*.py")
    )
    waiting = [Analysis]
    for section in waiting:
        for key, field in section.model_fields.items():
            waiting += (inner := list(sections_within(field.annotation)))
            assert field.description or inner, key
            assert f".{key}" in source, key
