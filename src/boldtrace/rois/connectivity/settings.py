"""The `[connectivity]` section of `analysis.toml`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from ...pipeline.settings import Settings

Method = Literal["images", "ges", "direct-lingam", "ica-lingam", "ges-lingam"]
Rule = Literal["safe", "r1", "r2", "r3", "rskew"]


class ConnectivitySettings(Settings):
    """How region series are cleaned, and how a graph is found in them."""

    method: Method = Field(
        default="images", description="How edges and their directions are found."
    )
    rule: Rule = Field(
        default="safe",
        description="How `images` (IMaGES) orients edges: `safe` by their learned probabilities, "
        "or by a "
        "rule of LOFS. `rskew` assumes positively skewed inputs.",
    )
    compare: tuple[Method, ...] = Field(
        default=(), description="Further methods, shown beside the first in the report."
    )
    regions: tuple[str, ...] = Field(
        default=(), description="The regions or columns that enter the graph; all, if empty."
    )
    penalty: float | None = Field(
        default=None,
        gt=0,
        description="The search's BIC penalty. By default it is 1, and 2 for an edge of a "
        "triangle.",
    )
    alpha: float = Field(
        default=0.05,
        gt=0,
        lt=1,
        description="An arrow is drawn where the probability that it is false is at most this. "
        "For the rules `r3` and `rskew`, it is the level of their test.",
    )
    require: tuple[str, ...] = Field(
        default=(), description='Edges that must be there: "a -> b", or "a -- b" for either way.'
    )
    forbid: tuple[str, ...] = Field(
        default=(), description='Edges that must not be there: "a -> b", or "a -- b" for both ways.'
    )
    exogenous: tuple[str, ...] = Field(
        default=(),
        description="Inputs that nothing causes: columns, conditions, or `task` for all trials.",
    )
    resamples: int | None = Field(
        default=None,
        ge=0,
        le=10_000,
        description="Resamples behind each edge's stability; 0 for none. By default there are "
        "200, or fewer for large graphs and slow methods.",
    )
    condition: str | None = Field(
        default=None, description="Find the graph in this condition's single-trial responses."
    )
    versus: str | None = Field(
        default=None,
        description="Test each edge's difference between `condition` and this condition.",
    )
    high_pass: float = Field(
        default=128.0,
        ge=0,
        description="Drifts slower than this many seconds are removed; 0 for none.",
    )
    confounds: tuple[str, ...] | None = Field(
        default=None,
        description="Confounds to remove, written as in `[glm]`. By default they are those of "
        "`[glm]`, and `global_signal` where the run has it, or else `wm_csf`.",
    )
    remove_task: bool = Field(
        default=True,
        description="Remove what the conditions, response time and the model's regressors explain.",
    )

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.versus is not None and self.condition in (None, self.versus):
            raise ValueError("versus needs another condition to compare with: set condition")
        if self.rule != "safe" and "images" not in (self.method, *self.compare):
            raise ValueError("only the method 'images' takes a rule")
        return self
