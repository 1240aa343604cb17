"""The one list of analyses. Planning, checking and reporting loop over it.

An analysis is a folder here, with any of these files. Each is imported only when it is needed.

    settings.py      SECTION, a `Settings` class: its section of analysis.toml, named as the folder
    named_tests.py   NAMED_TESTS, a function of the `Analysis` that gives its `NamedTest`s
    checks.py        CHECKS, a `Checks`
    steps.py         STEPS, a `Steps`
    report.py        REPORT, a function of the `Results` that gives its `Contribution`
"""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

# In the order of a paper's methods section.
ANALYSES = [
    "preprocess",
    "first_level",
    "decoding",
    "behaviour",
    "group",
    "regions",
    "coupling",
    "matrices",
    "connectivity",
    "brain_behaviour",
    "robustness",
]


def parts(file: str, name: str, last: str | None = None) -> dict[str, Any]:
    """By analysis, what its `file` defines as `name`. The list is followed as far as `last`."""
    chosen = ANALYSES[: ANALYSES.index(last) + 1] if last else ANALYSES
    modules = {analysis: f"{__package__}.{analysis}.{file}" for analysis in chosen}
    return {
        analysis: getattr(import_module(module), name)
        for analysis, module in modules.items()
        if find_spec(module)
    }
