"""The region tests in a few sentences, for the report's first screen."""

from collections.abc import Iterator

import pandas as pd

from ....pipeline import output_names
from ....pipeline.inference.findings.agreement import (
    ADJUSTED_ONLY,
    BOTH,
    COLUMN,
    REVERSED,
    UNADJUSTED_ONLY,
)
from ....pipeline.inference.settings import DEFAULT_MODEL
from ....pipeline.notes import Note, load_notes
from ....pipeline.outputs import read_json
from ....pipeline.tables import read_table
from ....pipeline.wording import counted, name_some
from ...report.page import Answer, anchor_of
from ..group.map_section import DISAGREEMENTS
from ..left_out import LEFT_OUT_CODES
from ..named_tests import slope_sides
from ..results import Results
from .section import TITLE, region_changes

_MOST_NAMED = 4
_MOST_SENTENCES = 8


def region_answer(results: Results) -> Answer:
    tests = read_table(results.folder.group_file(output_names.REGION_TESTS))
    tests = tests.loc[tests["model"] == DEFAULT_MODEL]
    significant = tests.loc[tests["p_holm"] <= results.analysis.group.alpha]
    plain = significant.loc[significant[COLUMN].isna() | (significant[COLUMN] == BOTH)]
    found = list(_findings(results, plain))
    rest = [f"{len(found) - _MOST_SENTENCES} more are below."] * (len(found) > _MOST_SENTENCES)
    text = " ".join([*found[:_MOST_SENTENCES], *rest])
    if not found:
        regions = counted(tests["region"].nunique(), "region")
        text = f"No effect holds in any of {regions}." if len(tests) else "No effect was tested."
    notes = load_notes(read_json(results.folder.group_file(output_names.REGION_TESTS_SIDECAR)))
    own = [note for note in notes if "model" not in note.values and note.code not in LEFT_OUT_CODES]
    serious = [note for note in (*region_changes(results), *own) if note.level == "caution"]
    return Answer("Region tests", anchor_of(TITLE), text, [*_disagreements(significant), *serious])


def _findings(results: Results, plain: pd.DataFrame) -> Iterator[str]:
    words = {
        test.name: (f"An effect of {test.name}",) if test.is_f else results.sides(test)
        for test in results.tests
    }
    # What is modelled beside a regressor, such as the outcome, has region tests but no map.
    for name in dict.fromkeys([*words, *map(str, plain["contrast"])]):
        own = plain.loc[plain["contrast"].astype(str) == name]
        for side, sign in zip(words.get(name) or slope_sides(name), (1, -1), strict=False):
            if regions := list(dict.fromkeys(map(str, own.loc[sign * own["z"] > 0, "region"]))):
                yield f"{side} in {name_some(regions, _MOST_NAMED)}."


def _disagreements(significant: pd.DataFrame) -> Iterator[Note]:
    for mark in (REVERSED, ADJUSTED_ONLY, UNADJUSTED_ONLY):
        own = significant.loc[significant[COLUMN] == mark, ["contrast", "region"]].to_numpy()
        if places := list(dict.fromkeys(f"{test} in {region}" for test, region in own)):
            code, text = DISAGREEMENTS[mark]
            yield Note.caution(code, text.format(name_some(places)), places=places)
