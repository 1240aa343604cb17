"""The `[ppi]` and `[seed_maps]` sections of `analysis.toml`."""

from pydantic import Field

from ...pipeline.settings import Settings

#: The settings of `[connectivity]` that say how series are cleaned.
CLEANING = ("confounds", "high_pass", "remove_task")


class PpiSettings(Settings):
    """A generalised psychophysiological interaction (gPPI)."""

    seed: str = Field(description="The seed, by its name under `[regions]`.")
    contrast: str = Field(
        description="Arithmetic over trial types or `[conditions]`: the change in coupling "
        "that is tested. A single condition is compared with the time between trials."
    )


class SeedMapSettings(Settings):
    """The correlation of a seed with every voxel and region."""

    seed: str = Field(description="The seed, by its name under `[regions]`.")
    condition: str | None = Field(
        default=None,
        description="Correlate single-trial responses to this condition (a beta series). If left "
        "out, the cleaned time series are correlated.",
    )
