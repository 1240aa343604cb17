"""The actions that make a conjunction's maps from those of its parts."""

from collections.abc import Sequence

from ....pipeline.errors import AnalysisError
from ....pipeline.glm.statmap import map_stem, read_map, write_map
from ....pipeline.inference.findings.conjunction import conjoin_maps, conjoin_subject
from ...destination.output_folder import OutputFolder
from ...stages.step import Context
from ..cohort import Cohort
from .map_files import stored_map
from .questions import Question
from .testing import write_results


def of_group(
    context: Context, folder: OutputFolder, name: str, parts: Sequence[str], question: Question
) -> None:
    maps = {part: one for part in parts if (one := stored_map(folder, part, None, question.name))}
    if lacking := [part for part in parts if part not in maps]:
        raise AnalysisError(f"'{lacking[0]}' has no group map.", "Take it out of the conjunction.")
    results = [conjoin_maps(maps, question.settings)]
    unadjusted = {part: stored_map(folder, part, "unadjusted", question.name) for part in parts}
    if any(unadjusted.values()):
        plain = {part: unadjusted[part] or maps[part] for part in parts}
        results.append(conjoin_maps(plain, question.settings))
    write_results(context, results, folder, name, question.name)


def of_subjects(context: Context, cohort: Cohort, name: str, parts: Sequence[str]) -> None:
    """Of each participant who has every part."""
    for participant_id in cohort.after(context).runs:
        folder, prefix = cohort.folder.subject_maps(participant_id)
        for desc in (None, "unadjusted"):
            maps = [one for part in parts if (one := read_map(folder, prefix, part, bool(desc)))]
            if len(maps) < len(parts):
                break
            found, stem = conjoin_subject(maps), map_stem(prefix, name, desc)
            write_map(folder, stem, found, {"Contrast": name, "Conjunction": parts})
            if not found.adjusted:
                break
