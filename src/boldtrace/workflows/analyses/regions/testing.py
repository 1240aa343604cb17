"""The action that tests each region's effects across participants."""

from collections.abc import Mapping, Sequence

import pandas as pd

from ....pipeline import output_names
from ....pipeline.errors import InputError
from ....pipeline.glm.estimates import Effects
from ....pipeline.inference.regions import RegionTables, region_tables
from ....pipeline.notes import Note, store_notes
from ....pipeline.outputs import write_json
from ....pipeline.tables import write_table
from ...stages.step import Context
from ..cohort import Cohort
from ..group.questions import Question
from .effects import RegionEffects, RegionModels


def tests(
    context: Context, cohort: Cohort, models: RegionModels, asked: Sequence[Question]
) -> None:
    """The first of those `asked` is the default test. Notes on the others have their `model`."""
    cohort, folder = cohort.after(context), cohort.folder
    effects = RegionEffects(context, cohort, models)
    subjects = effects.of(asked[0])
    result = answer(asked[0], effects, subjects)
    tables, notes = [result.tests], [*cohort.notes, *result.notes]
    for question in asked[1:]:
        try:
            named = answer(question, effects, effects.of(question))
            tables += [named.tests] * bool(len(named.tests))
            own = named.notes
        except InputError as error:  # as when a group has lost its members since the checks
            text = f"The regions have no test. {error.cause}"
            own = [Note.caution("no_region_test", text, reason=error.cause)]
        notes += [note.at(question.label, model=question.label) for note in own]
    write_table(folder.group_file(output_names.REGION_TESTS), pd.concat(tables))
    write_table(folder.group_file(output_names.REGION_EFFECTS), result.subjects)
    sidecar = {"Participants": list(subjects), **store_notes(notes)}
    write_json(folder.group_file(output_names.REGION_TESTS_SIDECAR), sidecar)


def answer(
    question: Question, effects: RegionEffects, subjects: Mapping[str, Effects]
) -> RegionTables:
    """The tests of these `subjects`, who are some or all of `effects.of(question)`."""
    asked = question.settings, question.participants(), question.model(effects.cohort)
    joint = effects.models.conjunctions, {} if question.compares else effects.backed_by
    return region_tables(subjects, effects.regions, *asked, *joint)
