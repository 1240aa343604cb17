"""What can be decided, and refused, about a run before its voxels are read."""

import math
from dataclasses import dataclass
from pathlib import Path

from ...arrays import Array
from ...bids.fieldmaps import unknown_sources
from ...bids.layout import Run
from ...errors import InputError
from ...imaging.headers import MAX_VALUES, Header, check_image
from ...notes import Note
from ...space.template import output_grid
from ...wording import quote_some
from ..settings import PreprocessSettings
from .acquisition import SliceTiming, shift_per_hertz, slice_timing
from .distortion.fieldmap_plan import FieldmapPlan, plan_fieldmaps

FEWEST_VOLUMES = 5
_NOT_TIED = Note.notice(
    "fieldmap_not_tied",
    "Distortion was not corrected: the fmap folder has field maps, but none is tied to the run "
    "by IntendedFor or B0FieldSource.",
)


@dataclass(frozen=True)
class RunPlan:
    """What will be done to a run. Of its `fieldmaps`, the first that helps corrects distortion."""

    header: Header
    timing: SliceTiming
    notes: tuple[Note, ...]
    fieldmaps: tuple[FieldmapPlan, ...] = ()
    shift_per_hertz: Array | None = None


def plan_run(run: Run, settings: PreprocessSettings) -> RunPlan:
    """Check the headers and sidecars of a run and its field maps; raises InputError."""
    if run.bold is None:
        raise InputError(f"{run.name} has no BOLD image.", "Add it to the data set.", run.events)
    header = check_image(run.bold, "bold", run.repetition_time)
    if header.volumes - (settings.dummy_scans or 0) < FEWEST_VOLUMES:
        raise InputError(
            f"The run has {header.volumes} volumes, and {FEWEST_VOLUMES} are needed "
            "after any dummy scans.",
            "List it under participants.exclude, or lower preprocess.dummy_scans.",
            run.bold,
        )
    if math.prod(output_grid(settings.resolution).shape) * header.volumes > MAX_VALUES:
        raise InputError(
            f"At {settings.resolution:g} mm its output would be past the limit of "
            f"{MAX_VALUES:,} values.",
            "Raise preprocess.resolution, or split the run.",
            run.bold,
        )
    timing = slice_timing(header, run.metadata, run.repetition_time, settings)
    notes = header.notes + timing.notes
    if unknown := unknown_sources(run) * settings.fieldmaps:
        outcome = "IntendedFor was followed" if run.fieldmaps else "distortion was not corrected"
        text = f"No field map has the B0FieldSource {quote_some(unknown)}, so {outcome}."
        notes += (Note.notice("fieldmap_source_unknown", text, sources=unknown),)
    if not run.fieldmaps:
        overlooked = settings.fieldmaps and not unknown and _lies_beside_fieldmaps(run.bold)
        return RunPlan(header, timing, (*notes, _NOT_TIED) if overlooked else notes)
    if not settings.fieldmaps:
        unused = Note.info("fieldmap_off", "The field map was not used: it is switched off.")
        return RunPlan(header, timing, (*notes, unused))
    shift = shift_per_hertz(header, run.metadata)
    fieldmaps, passed_over = plan_fieldmaps(run, header)
    return RunPlan(header, timing, notes + passed_over, fieldmaps, shift)


def _lies_beside_fieldmaps(bold: Path) -> bool:
    folder, kinds = bold.parent.parent / "fmap", ("epi", "fieldmap", "phasediff", "phase1")
    return any(any(folder.glob(f"sub-*_{kind}.nii*")) for kind in kinds)


def peak_memory(header: Header, settings: PreprocessSettings) -> int:
    """Bytes that a process needs to preprocess and write a run, with some to spare."""
    voxels = math.prod(header.shape)
    raw = 4 * voxels * header.volumes
    confounds = 120_000 * header.volumes
    output = 120e6 * (2 / settings.resolution) ** 3
    return int(800e6 + raw + 200 * voxels + confounds + output)
