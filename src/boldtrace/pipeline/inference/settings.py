"""The `[group]` section of `analysis.toml`."""

import re
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from ..settings import Settings

#: What tables call the test that `[group]` itself describes.
DEFAULT_MODEL = "default"


class FormulaTest(Settings):
    """A named test across subjects, beside the default one."""

    formula: str = Field(
        default="1",
        description="The model: columns of participants.tsv, `session` and `mean_displacement`, "
        "joined by `+`, `*` and `:`. `C(site)` makes categories of numbers.",
    )
    term: str | None = Field(
        default=None,
        description=(
            "The term of the formula to test, such as `arm:session`. It gets an F test if it has "
            "several columns, or if terms are joined by `+`. If left out, the mean is tested."
        ),
    )
    where: str | None = Field(
        default=None, description="An expression that chooses the scans: `site != 'pilot'`."
    )
    levels: dict[str, tuple[str | int, ...]] = Field(
        default={},
        description=(
            'The levels of a column to keep, in order: `{ session = ["pre", "post"] }`. With two '
            "levels, the effect is the second minus the first. By default, all levels are kept in "
            "sorted order."
        ),
    )

    @field_validator("levels")
    @classmethod
    def _different(cls, levels: dict[str, tuple[str | int, ...]]) -> dict:
        for column, own in levels.items():
            if not 2 <= len(set(map(str, own))) == len(own):
                raise ValueError(f"{column} takes two or more different labels")
        return levels


class GroupSettings(Settings):
    """The tests across subjects. Every test but an F test is two-sided."""

    model: Literal["mixed", "ols"] = Field(
        default="mixed",
        description="'mixed' weighs subjects by their first-level variance, as FLAME 1 does; "
        "'ols' weighs them equally.",
    )
    test: str = Field(
        default="mean",
        description=(
            "What the second level tests: 'mean', or a column of participants.tsv. A column of "
            "words compares two groups. A column of numbers gives a slope, unless "
            "participants.json lists its Levels."
        ),
    )
    groups: tuple[str | int, ...] = Field(
        default=(),
        description="Two values of the tested column; the effect is the first minus the second. "
        "Codes may be named by their Levels. If left out, two words in alphabetical order, or the "
        "higher code minus the lower.",
    )
    covariates: tuple[str, ...] = Field(
        default=(), description="Columns of participants.tsv to adjust for; they are centred."
    )
    sessions: tuple[str, ...] = Field(
        default=(),
        description="Two session labels for a paired test: the first minus the second. If left "
        "out, each subject's sessions are combined.",
    )
    inference: Literal["cluster", "voxel", "tfce", "fdr"] = Field(
        default="cluster",
        description="Permutation control of the family-wise error by cluster mass, by voxel or "
        "by TFCE; or control of the false discovery rate.",
    )
    cluster_threshold: float = Field(
        default=3.1, ge=1.5, le=10, description="The cluster-forming threshold, as a z value."
    )
    alpha: float = Field(
        default=0.05, gt=0, le=0.5, description="The error rate, over both directions together."
    )
    permutations: int = Field(
        default=5000,
        ge=20,
        le=1_000_000,
        description=(
            "The number of permutations to draw. If no more than this many are possible, all of "
            "them are used."
        ),
    )
    min_coverage: float = Field(
        default=0.75,
        gt=0,
        le=1,
        description="A voxel is tested if at least this share of the subjects have it.",
    )
    small_volumes: tuple[str, ...] = Field(
        default=(),
        description=(
            "Regions for small-volume correction, by their names in the atlas or under "
            "`[regions]`. Choose them before you see the data."
        ),
    )
    tests: dict[str, FormulaTest] = Field(
        default={},
        description=(
            "Further second-level tests, such as an ANOVA, each under its name. They are not "
            "affected by `test`, `groups`, `covariates` and `sessions`."
        ),
    )

    def without_tests(self) -> "GroupSettings":
        """For a step of the default test, which a named test must not make stale."""
        return self.model_copy(update={"tests": {}})

    def for_test(self, name: str) -> "GroupSettings":
        """All that this named test reads, and no more."""
        plain = {"test": "mean", "groups": (), "covariates": (), "sessions": ()}
        return self.model_copy(update=plain | {"tests": {name: self.tests[name]}})

    @field_validator("tests")
    @classmethod
    def _plain_names(cls, tests: dict[str, FormulaTest]) -> dict[str, FormulaTest]:
        for name in tests:
            if name.casefold() == DEFAULT_MODEL or not re.fullmatch(
                r"[A-Za-z]\w{0,49}", name, re.A
            ):
                raise ValueError(
                    f"a test cannot be called '{name}': use a letter and then letters, digits or "
                    f"_, and not '{DEFAULT_MODEL}'"
                )
        if len({name.casefold().replace("_", "") for name in tests}) < len(tests):
            raise ValueError("two names differ only in case or in _, and would share their files")
        return tests

    @field_validator("sessions")
    @classmethod
    def _bare_labels(cls, sessions: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(label.removeprefix("ses-") for label in sessions)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for key, pair in (("groups", self.groups), ("sessions", self.sessions)):
            if pair and (len(pair) != 2 or pair[0] == pair[1]):
                raise ValueError(f"{key} takes two different labels")
        if self.groups and self.test == "mean":
            raise ValueError("groups needs test to name the column that holds them")
        if self.test in self.covariates:
            raise ValueError(f"'{self.test}' is tested, so it cannot also be a covariate")
        return self

    def compares(self, name: str | None = None) -> bool:
        """Whether the default test, or a named one, is more than the mean of the participants."""
        if name is not None:
            return self.tests[name].formula.strip() != "1"
        return self.test != "mean" or bool(self.covariates or self.sessions)
