"""What `boldtrace power` can be asked for."""

from contextlib import suppress
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from ...pipeline.settings import Settings


class PowerSettings(Settings):
    """A planned study, at the level of regions."""

    subjects: tuple[Annotated[int, Field(ge=3, le=500)], ...] = Field(
        default=(10, 20, 40), min_length=1, max_length=20, description="The group sizes to try."
    )
    trials: int = Field(default=168, ge=24, le=2000, description="Trials for each subject.")
    spacing: float = Field(default=6, ge=3, le=30, description="Seconds from trial to trial.")
    jitter: float = Field(
        default=0, ge=0, description="Each gap varies by up to this many seconds."
    )
    tr: float = Field(default=2, ge=0.3, le=4, description="The repetition time in seconds.")
    effect: float = Field(
        default=0.25,
        ge=0,
        le=10,
        description="Scales all effects: at 1 they are the simulated study's, about 1% each.",
    )
    noise: float = Field(
        default=0.2, gt=0, le=10, description="SD of a region's measurement noise, in percent."
    )
    alpha: float = Field(
        default=0.05, gt=0, lt=1, description="The two-sided error rate of each region's test."
    )
    pool: int = Field(
        default=400,
        ge=20,
        le=20_000,
        description="How many subjects are simulated; groups are drawn from them. By default it "
        "is 400, or four times the largest group.",
    )
    seed: int = Field(default=0, ge=0, description="The same seed gives the same table.")

    @model_validator(mode="before")
    @classmethod
    def _pool_fits_the_groups(cls, given: Any) -> Any:
        if isinstance(given, dict) and "pool" not in given and "subjects" in given:
            with suppress(TypeError, ValueError):  # the field's own check names the fault
                return given | {"pool": max(400, 4 * max(map(int, given["subjects"])))}
        return given

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.jitter >= self.spacing:
            raise ValueError("--jitter must be less than --spacing")
        if self.pool < 4 * max(self.subjects):
            raise ValueError(
                f"--pool-size must be at least {4 * max(self.subjects)} for these groups"
            )
        return self
