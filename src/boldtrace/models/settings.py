"""The `[behaviour]` section of `analysis.toml`."""

from typing import Any, Literal

from pydantic import Field, ValidationError

from ..pipeline.errors import InputError, suggest
from ..pipeline.settings import Settings

Label = str | int | float
Convention = Literal["boldtrace", "ratcliff", "hddm", "rtdists"]


class ParameterPrior(Settings):
    """One parameter's prior in a pooled fit, in its own units. The rest keep their defaults."""

    mean: float | None = Field(default=None, description="The centre of the group's mean.")
    sd: float | None = Field(
        default=None, gt=0, description="The SD of the group's mean, and of each of its effects."
    )
    spread: float | None = Field(
        default=None, gt=0, description="The scale of the half-t prior of the SD over subjects."
    )


class BehaviourSettings(Settings):
    """Which model is fitted to the responses, and how."""

    model: str | None = Field(
        default=None,
        description="The model, with any options after a colon: 'ddm', 'noisy-criterion:rule=or'.",
    )
    model_file: str | None = Field(
        default=None,
        description="A Python file with models of your own, relative to the settings' file. It is "
        "run, like any script.",
    )
    parameters: tuple[str, ...] = Field(
        default=(),
        description="Formulas, fixed values and ties: 'drift ~ stimulus * frequency', "
        "'drift_sd = 1', 'error_drift = drift'.",
    )
    reference: dict[str, Label] = Field(
        default={},
        description="The level from which a column's others differ: `{ group = 'control' }`. By "
        "default, the first in sorted order.",
    )
    contrasts: dict[str, str] = Field(
        default={},
        description="Named expressions of the group's means of terms, such as a difference or a "
        "ratio: `{ slope = '1 / sigma' }`.",
    )
    regressors: tuple[str, ...] = Field(
        default=(), description="The trial-wise quantities, or columns, that enter the GLM."
    )
    compare: tuple[str, ...] = Field(
        default=(), description="Rival accounts: other models, or columns of the events."
    )
    upper: Label | None = Field(
        default=None,
        description="The response at the upper bound; 'correct' makes the bounds right and wrong.",
    )
    correct: dict[str, Label] = Field(
        default={},
        description="The right response to each stimulus, where their labels differ.",
    )
    ratings: tuple[Label, ...] = Field(
        default=(), description="The ratings in order, from sure new to sure old."
    )
    attributes: dict[str, str] = Field(
        default={},
        description="The column or expression for each number that a choice model reads, where "
        'their names differ: `{ gain = "win", probability = "percent / 100" }`.',
    )
    lapse: float = Field(
        default=0.02, ge=0, le=0.5, description="The share of trials taken to be random guesses."
    )
    lapse_window: float | None = Field(
        default=None,
        gt=0,
        description="Guesses are uniform from 0 to this many seconds. By default, the next whole "
        "second after the deadline, or else after the subject's slowest response.",
    )
    deadline: float | None = Field(
        default=None,
        gt=0,
        description="Seconds at which a trial with no response (an omission) is censored. By "
        "default, events.deadline.",
    )
    fastest: float | None = Field(
        default=None,
        gt=0,
        description="Response-time models leave out trials faster than this many seconds. By "
        "default, any such limit in events.keep.",
    )
    slowest: float | None = Field(
        default=None,
        gt=0,
        description="Response-time models leave out trials slower than this "
        "many seconds, and omissions with them.",
    )
    truncate: bool = Field(
        default=True,
        description="The likelihood allows for trials trimmed by their time. False gives the "
        "biased fit of tools that do not.",
    )
    by: str | tuple[str, ...] = Field(
        default=(), description="Columns whose every level, or combination, is fitted apart."
    )
    pool: bool | None = Field(
        default=None,
        description="Sample a hierarchical posterior over all subjects. By default `run` does and "
        "`fit` does not.",
    )
    shared: tuple[str, ...] | None = Field(
        default=None,
        description="The parameters, or terms such as 'boundary theta', that have one value for "
        "everyone in a pooled fit. By default, the diffusion's variabilities and the LBA's "
        "`start_range`.",
    )
    priors: dict[str, ParameterPrior] = Field(
        default={},
        description="Priors of a pooled fit, by parameter: `drift = { mean = 1, sd = 2, spread = "
        "0.5 }`.",
    )
    effective_samples: int = Field(
        default=400,
        ge=100,
        le=20_000,
        description="A pooled fit samples until each of the group's means has this many effective "
        "samples.",
    )
    predictive_checks: bool | None = Field(
        default=None,
        description="Check the fit against 100 studies simulated from it. By default a pooled fit "
        "is checked, and any fit in `run`.",
    )
    method: Literal["likelihood", "chi-square", "g-squared"] = Field(
        default="likelihood",
        description="Maximum likelihood, or a statistic on bins cut at response-time quantiles.",
    )
    quantiles: tuple[float, ...] = Field(
        default=(0.1, 0.3, 0.5, 0.7, 0.9), description="The quantiles that cut those bins."
    )
    starts: int | None = Field(
        default=None, ge=1, le=1000, description="Starts for each fit. By default, the model's own."
    )
    bootstrap: int = Field(
        default=0, ge=0, le=100_000, description="Resamples for bootstrap intervals; 0 for none."
    )
    convention: Convention = Field(
        default="boldtrace", description="Also give diffusion parameters on this tool's scale."
    )


def changed(settings: BehaviourSettings | None, **changes: Any) -> BehaviourSettings:
    """`settings`, or the defaults, with checked changes."""
    for key in changes.keys() - BehaviourSettings.model_fields.keys():
        remedy = suggest(key, BehaviourSettings.model_fields)
        raise InputError(f"'{key}' is not a setting of a fit.", remedy)
    try:
        return BehaviourSettings(**{**dict(settings or {}), **changes})
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"The setting '{fault['loc'][0]}' cannot be {fault['input']!r}."
        raise InputError(cause, f"{fault['msg']}.") from None
