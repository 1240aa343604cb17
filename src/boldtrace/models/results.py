"""A fitted model: its tables, and what is needed to predict from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..pipeline.arrays import Array
from ..pipeline.display import notebook_html
from ..pipeline.errors import InputError
from ..pipeline.notes import Note
from ..pipeline.wording import counted
from .contrasts import contrast_table, unknown_term
from .engine.posterior.draws import Posterior
from .engine.specification import Specification
from .engine.uncertainty import Estimates
from .settings import BehaviourSettings

TABLES = ("fits", "parameters", "group", "measures", "converted", "contrasts")
#: Those that are added to a finished fit.
LATER_TABLES = ("checks", "parameter_recovery")


@dataclass(frozen=True)
class Part:
    """The fit of one level of `by`, or of everything. `estimates` are in participants' order."""

    level: Mapping[str, str]
    specification: Specification
    participants: list[str]
    estimates: Estimates
    #: Of each participant's data as they were fitted. Fits compare only where it is the same.
    fingerprints: list[str]
    #: The draws of a pooled fit.
    posterior: Posterior | None = None


@dataclass(frozen=True)
class Fit:
    """One model's fit to all participants. Tables have a column for each name in `by`.

    `fits` has a row for each participant, and `parameters` for each of their terms. `group` has
    each term's mean, spread and test over participants. `measures` follow from the parameters, and
    `converted` holds them in another tool's convention. `dropped` counts trials by reason.
    `contrasts`, the predictive `checks` and `parameter_recovery` are empty unless they were made.
    """

    label: str
    settings: BehaviourSettings
    parts: tuple[Part, ...]
    pooled: bool
    fits: pd.DataFrame
    parameters: pd.DataFrame
    group: pd.DataFrame
    measures: pd.DataFrame
    converted: pd.DataFrame
    dropped: dict[str, int]
    notes: tuple[Note, ...]
    #: Everyone in the table, those without a usable trial too.
    participants: tuple[str, ...]
    contrasts: pd.DataFrame = field(default_factory=pd.DataFrame)
    checks: pd.DataFrame = field(default_factory=pd.DataFrame)
    parameter_recovery: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def by(self) -> list[str]:
        return list(self.parts[0].level)

    @property
    def sampled(self) -> bool:
        """Whether it has a posterior. Pooled fits that earlier releases saved have none."""
        return any(part.posterior for part in self.parts)

    @property
    def any_converged(self) -> bool:
        """Whether anyone's fit converged."""
        return bool(self.fits["converged"].to_numpy().any())

    def estimates(self) -> pd.DataFrame:
        """A row for each participant and a column for each term, such as 'drift stimulus[old]'."""
        names = term_names(self.parameters)
        keys = [self.parameters[name] for name in (*self.by, "participant_id")]
        by_term = self.parameters["estimate"].groupby([*keys, names], sort=False).first()
        return pd.DataFrame(by_term.unstack(sort=False))

    def contrast(self, expression: str) -> pd.DataFrame:
        """An expression of the group's means, such as "`drift stimulus[old]` / boundary".

        There is a row for each level of `by`, with the columns of `contrasts`.
        """
        if self.pooled and not self.sampled:
            raise InputError(
                "An earlier boldtrace pooled this fit, without draws.", "Fit it again."
            )
        rows = []
        for part in self.parts:
            if fault := unknown_term(expression, part.specification):
                raise fault
            own = contrast_table(
                {"": expression}, part.specification, part.estimates, part.posterior
            )
            rows.append(own.drop(columns="contrast").assign(**part.level))
        return pd.concat(rows, ignore_index=True)

    def shown_group(self) -> pd.DataFrame:
        """`group`, without the columns that tell a reader nothing."""
        idle = ["mean_with_limits", "n_flagged"] if self.sampled else []
        return self.group.drop(columns=["model", *idle])

    def __repr__(self) -> str:
        group = self.shown_group().to_string(index=False, float_format="{:.4g}".format)
        return "\n".join([f"{self.label}: {len(self.fits)} fits", group, *self.notes])

    def _repr_html_(self) -> str:
        people, converged = len(set(self.fits["participant_id"])), self.fits["converged"].sum()
        table = self.parameters.drop(columns="participant_id") if people == 1 else self.group
        return notebook_html(
            f"{self.label}: {counted(people, 'participant')}",
            f"{converged} of {counted(len(self.fits), 'fit')} converged.",
            table.drop(columns="model"),
            [*(f"Left out {n:,} trials: {why}." for why, n in self.dropped.items()), *self.notes],
        )


def term_names(table: pd.DataFrame) -> pd.Series:
    """The parameter and the term in one label."""
    return (table["parameter"] + " " + table["term"]).str.removesuffix(" Intercept")


def information_criteria(log_likelihood: Array, size: Array, trials: Array) -> dict[str, Array]:
    """AIC, AICc and BIC, from the log likelihood and the numbers of parameters and of trials.

    Smaller is better. AICc is NaN unless the trials exceed the parameters by more than one.
    """
    aic, spare = 2 * size - 2 * log_likelihood, trials - size - 1
    return {
        "aic": aic,
        "aicc": aic + 2 * size * (size + 1) / np.where(spare > 0, spare, np.nan),
        "bic": size * np.log(np.maximum(trials, 1)) - 2 * log_likelihood,
    }
