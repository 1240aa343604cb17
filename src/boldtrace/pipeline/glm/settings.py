"""The `[glm]`, `[trends]` and `[factors]` sections of `analysis.toml`."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from ..settings import Settings

SHAPES = ("spm", "glover", "fsl", "gamma")
_EXTRAS = ("", " + derivative", " + derivative + dispersion")


class GlmSettings(Settings):
    """The model of each run."""

    hrf: str = Field(
        default="spm",
        description=(
            "The haemodynamic response function (HRF): 'spm', 'glover', 'fsl' (FEAT's double "
            "gamma) or 'gamma' (FEAT's single gamma), alone or with ' + derivative' or ' + "
            "derivative + dispersion'; or 'fir', which assumes no shape."
        ),
    )
    fir_length: float = Field(
        default=20,
        gt=0,
        le=60,
        description="With hrf = 'fir': the seconds after each onset that are modelled, in bins "
        "of one repetition time.",
    )
    fir_basis: Literal["boxes", "tents"] = Field(
        default="boxes",
        description="With hrf = 'fir': the response is constant within each bin, or linear between "
        "their middles, which suits onsets that fall between volumes.",
    )
    fir_window: tuple[float, float] = Field(
        default=(4, 8),
        description="With hrf = 'fir': a t contrast averages the bins between these seconds. "
        "An F contrast tests every bin.",
    )
    reference_duration: float | None = Field(
        default=None,
        ge=0,
        description="Every effect is the peak percent signal change of a trial that lasts this "
        "many seconds. If left out, it is the study's typical trial, or 1 s where trials last "
        "until the response.",
    )
    smoothing: float = Field(
        default=6, ge=0, le=30, description="Gaussian smoothing, FWHM in mm; 0 for none."
    )
    high_pass: float = Field(
        default=128,
        ge=0,
        description="Drifts with a period above this many seconds are removed; 0 keeps them.",
    )
    confounds: tuple[str, ...] = Field(
        default=("motion",),
        description="Columns of the confounds table: exact names, patterns such as "
        "'a_comp_cor_0[0-4]', or the sets 'motion' (6 columns), 'motion12', 'motion24', 'wm_csf', "
        "'acompcor' (up to 5, of the combined mask) and 'aroma'. CompCor components bring the "
        "table's cosines with them. Non-steady-state volumes are always censored.",
    )
    censor_displacement: float = Field(
        default=0.9,
        ge=0,
        description=(
            "Volumes whose framewise displacement exceeds this many mm are censored (scrubbed); 0 "
            "censors none."
        ),
    )
    censor_dvars: float = Field(
        default=0,
        ge=0,
        description="Volumes whose standardised DVARS exceeds this are censored; 0 censors none.",
    )
    noise: Literal["auto", "ar1", "white"] = Field(
        default="auto",
        description="'auto' is an autoregressive model whose order follows the repetition time, "
        "corrected for the design. 'ar1' (nilearn's default) and 'white' are for comparisons: "
        "their p values are too small.",
    )
    adjust_response_time: bool = Field(
        default=True,
        description=(
            "If the events have response times, model time on task, and give each map both with "
            "and without that adjustment."
        ),
    )
    errors: Literal["keep", "apart"] = Field(
        default="keep",
        description=(
            "'apart' takes errors and omissions (trials with no response) out of their conditions "
            "and gives them regressors of their own."
        ),
    )
    missing_duration: float | None = Field(
        default=None,
        ge=0,
        description="The seconds to use for an event whose duration is n/a. If left out, such an "
        "event is an error.",
    )
    single_trials: bool = Field(
        default=False,
        description="Also save each trial's response as a map (a beta series), as for MVPA or RSA.",
    )

    @field_validator("hrf")
    @classmethod
    def _known_shape(cls, text: str) -> str:
        spelled = " + ".join(part.strip() for part in text.lower().split("+"))
        if spelled not in ("fir", *(shape + extra for shape in SHAPES for extra in _EXTRAS)):
            raise ValueError(
                f"choose 'fir' or one of {', '.join(SHAPES)}, alone or followed by "
                "'+ derivative' or '+ derivative + dispersion'"
            )
        return spelled

    @field_validator("high_pass")
    @classmethod
    def _a_period(cls, seconds: float) -> float:
        if 0 < seconds < 10:
            raise ValueError("give a period of 10 s or more, not a frequency: 0.01 Hz is 100")
        return seconds

    @model_validator(mode="after")
    def _window_within_length(self) -> Self:
        if (
            self.hrf == "fir"
            and not 0 <= self.fir_window[0] < self.fir_window[1] <= self.fir_length
        ):
            raise ValueError("fir_window must be two rising times between 0 and fir_length")
        return self


class Trend(Settings):
    """A linear trend within some conditions, tested in both directions."""

    condition: str | tuple[str, ...] = Field(
        default=(),
        description="The condition, or conditions, whose trials count; all trials if left out.",
    )
    column: str | None = Field(
        default=None,
        description="A column of the events, or an expression over columns; the effect is per "
        "unit of it. If left out, the conditions themselves are the levels, in the order given.",
    )
    levels: tuple[str | float, ...] = Field(
        default=(),
        description="Values of the column, in order. Each gets its own regressor, and the effect "
        "is per step from one to the next.",
    )

    centre: Literal["participant", "run", "condition"] = Field(
        default="participant",
        description=(
            "How a column without `levels` is mean-centred. With 'participant', contrasts between "
            "the trend's conditions are adjusted for it. With 'run' they are adjusted within runs "
            "only. With 'condition' they are not adjusted."
        ),
    )

    @property
    def is_covariate(self) -> bool:
        """Whether it is one regressor, and not a contrast between levels."""
        return self.column is not None and not self.levels

    @property
    def conditions(self) -> tuple[str, ...]:
        return (self.condition,) if isinstance(self.condition, str) else self.condition

    @model_validator(mode="after")
    def _has_something_to_follow(self) -> Self:
        if self.column is None and (self.levels or len(self.conditions) < 2):
            raise ValueError("give a column, or else two or more conditions in rising order")
        if len(self.levels) == 1:
            raise ValueError("a trend needs two or more levels")
        if any(len(set(names)) < len(names) for names in (self.levels, self.conditions)):
            raise ValueError("name each level and condition once")
        if self.centre != "participant" and not self.is_covariate:
            raise ValueError("only a trend over a column, without levels, has a centre")
        return self


class FactorSettings(Settings):
    """A column whose values are levels. `name = "column"` is short for it."""

    column: str = Field(description="A column of the events, or an expression over columns.")
    levels: tuple[str | float, ...] = Field(
        default=(),
        description=(
            "The factor's levels, in order. With two levels, the effect is the second minus the "
            "first. If left out, every value in the study is a level, in rising or alphabetical "
            "order."
        ),
    )

    @model_validator(mode="before")
    @classmethod
    def _from_column(cls, given: object) -> object:
        return {"column": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _has_levels_to_compare(self) -> Self:
        if self.levels and not 1 < len(set(self.levels)) == len(self.levels):
            raise ValueError("name two or more levels, each once")
        return self
