"""The action that tests a map across participants."""

from ....pipeline.errors import AnalysisError
from ....pipeline.inference.files import write_group_map
from ....pipeline.inference.findings.agreement import mark_maps
from ....pipeline.inference.maps import GroupMap, analyse_group
from ....pipeline.notes import Note, with_notes
from ....rois.settings import RegionSettings
from ...destination.output_folder import OutputFolder
from ...stages.step import Context
from ..behaviour.stored_regressors import current_catalogue
from ..cohort import Cohort
from .questions import Question
from .row_bases import Basis
from .small_volumes import outlines
from .subject_maps import tested_maps


def test(
    context: Context,
    cohort: Cohort,
    name: str,
    with_unadjusted: bool,
    basis: Basis | None,
    seed: int,
    question: Question,
    volumes: dict[str, RegionSettings],
) -> None:
    cohort, folder = cohort.after(context), cohort.folder
    participants, model = question.participants(), question.model(cohort)
    results: list[GroupMap] = []
    # Groups may differ in one part of a prediction error alone.
    backer = None if question.compares else current_catalogue(context, folder).backed_by.get(name)
    for unadjusted in (False, True) if with_unadjusted else (False,):
        if not (maps := tested_maps(cohort, name, question, basis, unadjusted)):
            remedy = "Each run's _design.json gives the reason."
            raise AnalysisError(f"No participant has a map of '{name}'.", remedy)
        masks = outlines(volumes, next(iter(maps.values())), folder.space)
        how = (
            question.settings,
            participants,
            folder.space,
            seed,
            context.threads,
            None,
            model,
            masks,
        )
        theirs = tested_maps(cohort, backer, question, None) if backer else None
        result = analyse_group(maps, *how, analyse_group(theirs, *how) if theirs else None)
        lacking = [
            Note.notice(
                "test_lacks_participants",
                f"{key} has no estimate of it.",
                test=name,
                participants=[key],
            )
            for key in question.scans(cohort.runs)
            if key not in maps
        ]
        results.append(with_notes(result, [*cohort.notes, *lacking]))
        if not any(one.adjusted for one in maps.values()):
            break
    write_results(context, results, folder, name, question.name)


def write_results(
    context: Context, results: list[GroupMap], folder: OutputFolder, name: str, model: str | None
) -> None:
    """Write and draw a map, and the same without the adjustment for response time if it follows."""
    from ...report.map_figure import draw_map

    marked = mark_maps(*results) if len(results) == 2 else results
    for desc, result in zip((None, "unadjusted"), marked, strict=False):
        write_group_map(
            result, folder.group, f"task-{folder.task}", folder.space, name, desc, model
        )
        title = ", ".join(filter(None, [name, model, desc]))
        if not context.is_variant:
            draw_map(result, folder.map_figure(name, desc, model), title, marked)
