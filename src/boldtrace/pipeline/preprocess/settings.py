"""The `[preprocess]` section of `analysis.toml`."""

from pathlib import Path
from typing import Self

from pydantic import Field

from ..bids.exclusions import parse_exclusion
from ..bids.index import entities_of
from ..bids.participants import participant_id
from ..settings import Settings


class PreprocessSettings(Settings):
    """How raw runs are corrected and brought to the template."""

    resolution: float = Field(default=2, ge=1, le=8, description="Output voxel size, in mm.")
    t1w_space: bool = Field(
        default=False,
        description="Also write each run in the participant's own T1w space, with unsmoothed "
        "single-trial maps there if `glm.single_trials` is set.",
    )
    slice_timing: bool = Field(
        default=True, description="Correct slice timing in runs whose sidecar has `SliceTiming`."
    )
    slice_time_reference: float = Field(
        default=0.5,
        ge=0,
        le=1,
        description="The moment that slices are shifted to: 0 is the first slice, 1 the last.",
    )
    fieldmaps: bool = Field(
        default=True, description="Correct distortion in runs that have a field map."
    )
    dummy_scans: int | None = Field(
        default=None,
        ge=0,
        description=(
            "Volumes at the start of each run to mark as not in steady state. If left out, they "
            "are detected from the data. They stay in the run, so onsets keep their meaning."
        ),
    )
    fd_threshold: float = Field(
        default=0.5, gt=0, description="Framewise displacement, in mm, that marks an outlier."
    )
    dvars_threshold: float = Field(
        default=1.5, gt=0, description="Standardised DVARS that marks an outlier."
    )
    brain_masks: dict[str, Path] = Field(
        default={},
        description=(
            'Your own brain mask for a participant whose brain extraction fails: `{ "07" = '
            '"masks/sub-07_mask.nii.gz" }`. A viewer must show it on the first T1w image. Paths '
            "are relative to the settings file."
        ),
    )
    aligned_by_header: bool | tuple[str, ...] = Field(
        default=False,
        description="Runs that the scanner's header already aligns with the T1w, and that are not "
        'to be registered: `true` for all, or a list as in `participants.exclude`: `["03", '
        '"sub-07_run-2"]`.',
    )

    def brain_mask_of(self, participant: str) -> Path | None:
        """The user's own brain mask for a participant such as "sub-01", if there is one."""
        masks = {participant_id(label): path for label, path in self.brain_masks.items()}
        return masks.get(participant)

    def of_run(self, run_name: str) -> Self:
        """These settings without what they say of other runs, whose change then redoes nothing."""
        own = {"brain_masks": {}, "aligned_by_header": self.trusts_header(run_name)}
        return self.model_copy(update=own)

    def trusts_header(self, run_name: str) -> bool:
        """Whether `aligned_by_header` names the run with these entities."""
        if isinstance(self.aligned_by_header, bool):
            return self.aligned_by_header
        entities = entities_of(run_name)
        return any(parse_exclusion(text).matches(entities) for text in self.aligned_by_header)
