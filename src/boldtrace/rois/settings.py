"""One entry of the `[regions]` section of `analysis.toml`."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from ..pipeline.errors import InputError
from ..pipeline.settings import Settings

OWN_SPACE = "T1w"
_PERSON = "{participant_id}"


class RegionSettings(Settings):
    """A region, given by one of `atlas`, `mask` and `sphere`, or by `within` alone."""

    atlas: str | tuple[str, ...] | None = Field(
        default=None, description="A name in the bundled atlas, or a list of names to join."
    )
    mask: Path | None = Field(
        default=None,
        description="Your own mask or label image, relative to the settings file. With "
        "`{participant_id}` in its name, each participant has their own.",
    )
    label: int | tuple[int, ...] | None = Field(
        default=None, description="The value or values of a label image that make up the region."
    )
    each: bool = Field(
        default=False,
        description="Make a region of each label of `mask`, or of each in `label`. They are named "
        "by the `index` and `name` columns of the `.tsv` beside it, or else `NAME_1` and so on.",
    )
    space: str | None = Field(
        default=None,
        description="The template that `mask` is in, or `T1w`, if its name has no `space-` entity.",
    )
    sphere: tuple[float, float, float] | None = Field(
        default=None, description="The centre of a sphere: x, y and z in mm."
    )
    radius: float = Field(default=6.0, gt=0, le=100, description="The radius of the sphere in mm.")
    hemisphere: Literal["joined", "left", "right", "apart"] = Field(
        default="joined", description="`apart` makes two regions, `left_NAME` and `right_NAME`."
    )
    within: str | None = Field(
        default=None,
        description="Keep the voxels where this contrast is active in half of the other subjects.",
    )
    localizer: str | None = Field(
        default=None,
        description="Another task, run earlier into the same output folder. `within` then names a "
        "contrast of that task, and each participant's own map of it is used.",
    )
    threshold: float = Field(
        default=2.3,
        description="The z that a voxel must exceed to be kept by `within`. A negative one keeps "
        "voxels below it.",
    )
    gap: float | None = Field(
        default=None,
        ge=0,
        description="Drop voxels within this many mm of a neighbouring region, whose signal they "
        "share. By default it is 4 for an atlas region, and otherwise 0.",
    )
    summary: Literal["mean", "eigenvariate"] = Field(
        default="mean", description="How the region's voxels become one time series."
    )
    min_coverage: float = Field(
        default=0.5,
        ge=0,
        le=1,
        description="A region counts as missing if less than this share of it was scanned.",
    )

    @field_validator("localizer")
    @classmethod
    def _bare_label(cls, task: str | None) -> str | None:
        if task is not None and not re.fullmatch(r"(task-)?[a-zA-Z0-9+]+", task):
            raise ValueError("give the task's label, as it stands in the names of its files")
        return task and task.removeprefix("task-")

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        sources = sum(source is not None for source in (self.atlas, self.mask, self.sphere))
        if sources > 1 or not (sources or self.within) or self.atlas == ():
            raise ValueError("give one of atlas, mask and sphere")
        if self.mask is None and (self.label is not None or self.space is not None):
            raise ValueError("label and space describe a mask, and there is none")
        if self.each and (self.mask is None or self.is_personal):
            raise ValueError("`each` needs a mask, which is the same for all participants")
        if self.localizer and not self.within:
            raise ValueError("a localizer needs `within` to name one of its contrasts")
        if self.mask and self.is_personal and not self.mask_space:
            raise ValueError('say where each person\'s mask lies, as in space = "T1w"')
        if self.mask_space == OWN_SPACE and not self.is_personal:
            raise ValueError(f"a mask in T1w space is one person's; put {_PERSON} in its name")
        return self

    @property
    def is_personal(self) -> bool:
        """Whether each participant has a mask of their own."""
        return _PERSON in str(self.mask)

    @property
    def selector(self) -> str | None:
        """The name of the z map that chooses its voxels."""
        return f"{self.within} of task-{self.localizer}" if self.localizer else self.within

    @property
    def mask_space(self) -> str | None:
        """The space that the settings or the mask's name state."""
        named = self.mask and re.search(r"(?:^|_)(?:space|tpl)-([a-zA-Z0-9]+)", self.mask.name)
        return self.space or (named[1] if named else None)

    def of_participant(self, participant_id: str) -> "RegionSettings":
        """The same region, with the path of this participant's mask."""
        if not self.is_personal:
            return self
        return self.model_copy(
            update={"mask": Path(str(self.mask).replace(_PERSON, participant_id))}
        )


def split_hemispheres(regions: Mapping[str, RegionSettings]) -> dict[str, RegionSettings]:
    """The regions as they appear in outputs.

    One whose hemispheres are apart becomes two, and a mask with `each` one for each label.
    """
    named = {}
    for name, region in (part for item in regions.items() for part in _parcels(*item)):
        sides = ("left", "right") if region.hemisphere == "apart" else ()
        halves = {f"{s}_{name}": region.model_copy(update={"hemisphere": s}) for s in sides}
        for own, settings in (halves or {name: region}).items():
            if own in named:
                raise InputError(f"Two regions would be called '{own}'.", "Rename one of them.")
            named[own] = settings
    return named


def _parcels(name: str, region: RegionSettings) -> list[tuple[str, RegionSettings]]:
    if not (region.each and region.mask):
        return [(name, region)]
    from .parcels import parcel_names

    names = parcel_names(region.mask, name)
    chosen = (region.label,) if isinstance(region.label, int) else region.label or names
    for label in (label for label in chosen if label not in names):
        raise InputError(f"No voxel has the label {label}.", "Leave it out.", region.mask)
    return [(names[k], region.model_copy(update={"label": k, "each": False})) for k in chosen]
