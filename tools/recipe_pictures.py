"""Run every recipe and the tutorial, and make their pictures again: python -m tools.recipe_pictures

The tutorial needs bang-fleming-2018 in BOLDTRACE_TEST_DATA, and the report's picture Chromium.
"""

import os
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

from PIL import Image

from .manual_examples import RECIPES, follow

DOCS = RECIPES.parent
_FIGURE = "results/group/figures/task-samedifferent_"
#: Where each recipe leaves its picture, in an order in which the recipes can be followed.
RECIPE_PICTURES = {
    "factorial": f"{_FIGURE}region_means.svg",
    "roi-analysis": f"{_FIGURE}region_time_courses.svg",
    "subsequent-memory": f"{_FIGURE}region_means.svg",
    "gppi": f"{_FIGURE}regions.svg",
    "robustness": f"{_FIGURE}robustness.svg",
    "patients-by-session": f"clinic_{_FIGURE}region_means.svg",
    "decoding": "decoding.svg",
    "prediction-error": "bandit_results/group/figures/task-learning_regions.svg",
    "nipype": "nipype.png",
}


def keep(picture: Path, name: str) -> None:
    """Copy a picture into the manual. A PNG becomes WebP, which is far smaller."""
    kept = DOCS / "images" / name
    if picture.suffix == ".svg":
        shutil.copy(picture, kept.with_suffix(".svg"))
    else:
        Image.open(picture).convert("RGB").save(kept.with_suffix(".webp"), quality=85)


def first_screen(report: Path) -> Path:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1100, "height": 560})
        page.goto(report.absolute().as_uri())
        page.screenshot(path="report.png")
    return Path("report.png")


def main() -> None:
    data = Path(os.environ.get("BOLDTRACE_TEST_DATA", DOCS.parents[1] / "shared/data")).absolute()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("data").symlink_to(data)
        follow((RECIPES / "README.md").read_text())
        for recipe, picture in RECIPE_PICTURES.items():
            print(follow((RECIPES / f"{recipe}.md").read_text()))
            keep(Path(picture), recipe)
            if recipe == "roi-analysis":
                keep(first_screen(Path("results/report.html")), "report")
        print(follow((DOCS / "tutorial.md").read_text()))
        keep(Path("dots/group/figures/task-dots_region_means.svg"), "tutorial")


if __name__ == "__main__":
    main()
