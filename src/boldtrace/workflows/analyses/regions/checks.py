"""The checks of the regions' definitions."""

from collections.abc import Iterator
from functools import partial

from ....pipeline.bids.layout import Study
from ....pipeline.errors import InputError
from ....pipeline.notes import Note
from ....pipeline.space.groups import check_group, stand_in
from ....pipeline.wording import counted, listed
from ....rois.settings import OWN_SPACE, RegionSettings, split_hemispheres
from ...analysis import Analysis
from ..checks import Check, Checks, Inspection, UsableRuns, require
from ..named_tests import named_tests


def _settings(inspection: Inspection, usable: UsableRuns) -> Iterator[Check]:
    for name, region in inspection.analysis.regions.items():
        structures = [region.atlas] if isinstance(region.atlas, str) else region.atlas or ()
        yield from (partial(check_group, structure) for structure in structures)
        yield partial(_check_within, name, inspection.analysis, usable.study.task)
        yield partial(_check_masks, name, region, usable.study)
        for structure in filter(stand_in, structures):
            parts = stand_in(structure)
            text = f"The atlas does not outline the {structure}, so its {listed(parts)} is used."
            inspection.findings.note(Note.notice("region_stand_in", text, region=name, parts=parts))


def _check_within(name: str, analysis: Analysis, task: str) -> None:
    region = analysis.regions[name]
    if region.localizer == task:
        raise InputError(
            f"regions.{name}.localizer is the task that is analysed, which would bias its tests.",
            "Name another task, or leave `localizer` out to choose voxels from other subjects.",
        )
    if region.localizer:
        return
    tests = [test.name for test in named_tests(analysis) if test.is_of_conditions and not test.is_f]
    require(f"regions.{name}.within", [region.within], tests)


def _check_masks(name: str, region: RegionSettings, study: Study) -> None:
    if not region.mask:
        return
    from ....rois.regions import check_mask

    is_own = region.mask_space == OWN_SPACE
    if is_own and any(run.preprocessed for run in study.runs):
        cause = f"regions.{name} is in T1w space, and another program normalised these runs."
        raise InputError(cause, f"Warp the masks to {study.space} with that program's transforms.")
    masks = (region.of_participant(one.participant_id).mask for one in study.participants)
    for mask in filter(None, dict.fromkeys(masks)):
        check_mask(
            region.model_copy(update={"mask": mask}), mask, OWN_SPACE if is_own else study.space
        )


def _summary(analysis: Analysis) -> dict[str, list[str]]:
    return {
        "Regions": [
            f"{name} ({counted(len(split_hemispheres({name: one})), 'region')})"
            if one.each
            else name
            for name, one in analysis.regions.items()
        ]
    }


CHECKS = Checks(settings=_settings, summary=_summary)
