"""The action that writes the study's report."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...pipeline import output_names
from ...pipeline.notes import Note
from ...pipeline.outputs import write_text
from ..analyses.cohort import Cohort, Reading
from ..analyses.group.questions import Question, groupings
from ..analysis import Analysis
from ..destination.earlier_results import earlier_participants
from ..settings_file import analysis_text
from ..stages.step import Context, NobodyLeftError


def write(
    context: Context,
    cohort: Cohort,
    analysis: Analysis,
    name: str,
    warnings: list[Note],
    cautions: list[Note],
    steps: Sequence[str],
    own_steps: Sequence[str],
    acquisitions: Mapping[str, Mapping[str, Any]],
    asked: Sequence[Question],
    people: Path,
) -> None:
    """`steps` are the group's. `own_steps` are participants' that no group result rests on."""
    from ..analyses.results import Results
    from .page import write_study_report

    finished = {Path(step).name for step in steps if step in context.finished} - set(cohort.runs)
    costly = {step: why for step, why in context.failures.items() if step not in own_steps}
    cohort, folder = cohort.without(costly, context.left_out), cohort.folder
    if not (cohort.runs or finished) and earlier_participants(folder):
        raise NobodyLeftError  # The earlier report stays with the results that it is about.
    lost = {one.reason for one in cohort.left_out}
    results = Results(
        name,
        folder,
        analysis,
        cohort.runs,
        cohort.left_out,
        failures=[why for why in dict.fromkeys(context.failures.values()) if why not in lost],
        warnings=warnings,
        finished=finished | (context.finished & set(own_steps)),
        trials=Reading(analysis.events, analysis.conditions).trials,
        cautions=cautions,
        acquisitions=acquisitions,
        groups=groupings(asked),
        participants_file=people,
    )
    write_study_report(results)
    write_text(folder.group_file(output_names.SETTINGS), analysis_text(analysis))
