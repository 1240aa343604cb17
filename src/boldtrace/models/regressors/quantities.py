"""From a fit to regressors: every trial-wise quantity, on the rows of the trials."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from ...pipeline.bids.trials import Trials
from ...pipeline.errors import InputError, suggest
from ...pipeline.glm.design.cells import trial_values
from ...pipeline.glm.design.outcomes import OUTCOME, has_outcome_onsets, outcome_onsets
from ...pipeline.notes import Note
from ...pipeline.tabular.values import find_column
from ...pipeline.wording import listed
from ..model import PAID, Quantity
from ..predictions import describe_quantities, parameter_values, trial_quantities, unidentified
from ..results import Fit
from .scaling import centre_and_scale

_MOST_NAMED = 3


@dataclass(frozen=True)
class Regressors:
    """A fit's trial-wise quantities, raw and as regressors.

    `raw` and `values` have the trials' index, and NaN where a trial has no value.

    `raw` is in the model's units. In `values`, a duration is still in seconds; any other quantity
    is centred within its run, and one unit is `scales[name]`. `doubts` lists the parameters that
    a quantity rests on and that the fit did not identify. `chosen` are meant to share a design.
    """

    label: str
    quantities: tuple[Quantity, ...]
    raw: pd.DataFrame
    values: pd.DataFrame
    scales: dict[str, float]
    doubts: dict[str, list[str]]
    chosen: tuple[str, ...]
    notes: tuple[Note, ...]

    @property
    def at_outcome(self) -> tuple[str, ...]:
        return tuple(quantity.name for quantity in self.quantities if quantity.at_outcome)

    def cautions(self, name: str) -> list[Note]:
        """A caution if this regressor rests on parameters that the fit did not determine."""
        if not self.doubts.get(name):
            return []
        doubts = self.doubts[name]
        more = f", and {len(doubts) - _MOST_NAMED} more" if len(doubts) > _MOST_NAMED else ""
        named = ", ".join(doubts[:_MOST_NAMED])
        text = (
            f"It rests on parameters that were not identified or did not converge: {named}{more}."
        )
        return [Note.caution("rests_on_unidentified", text, regressor=name, parameters=doubts)]

    def select(self, rows: pd.Index) -> "Regressors":
        """These trials' regressors, numbered from 0 as a run's own trials are."""
        raw, values = (table.loc[rows].reset_index(drop=True) for table in (self.raw, self.values))
        return replace(self, raw=raw, values=values)

    def attach(self, trials: Trials) -> Trials:
        """The trials, with `values` as further columns. A namesake becomes `source_<name>`."""
        table = trials.table.rename(columns={name: f"source_{name}" for name in self.values})
        return replace(
            trials, table=pd.concat([table, self.values], axis=1), at_outcome=self.at_outcome
        )


def find_regressors(fit: Fit | None, table: pd.DataFrame, chosen: Sequence[str] = ()) -> Regressors:
    """Compute a fit's trial-wise quantities as regressors.

    `table` holds every run's trials. `chosen` may name its own columns, and parameters that vary
    over trials, beside quantities. It gains any quantities that must share a design with those.
    """
    label, quantities, raw, doubts = "events", [], pd.DataFrame(index=table.index), {}
    notes: list[Note] = []
    if fit is not None:
        label, quantities = fit.label, _timed(_with_outcome(fit, table), table, chosen, notes)
        quantities += _chosen_parameters(fit, chosen)
        raw = raw_quantities(fit, table, [quantity.name for quantity in quantities])
        doubts = {quantity.name: unidentified(fit, quantity) for quantity in quantities}
        beside = [name for one in quantities if one.name in chosen for name in one.beside]
        chosen = [*chosen, *(name for name in beside if name in raw)]
    for name in dict.fromkeys(chosen):
        if name in raw:
            continue
        if name not in table:
            cause = f"The regressor '{name}' is neither a model's quantity nor a column."
            raise InputError(cause, suggest(name, raw.columns if fit else table.columns))
        raw[name] = trial_values(table, f"`{name}`")
        quantities.append(Quantity(name, f"the column '{name}' of the events"))
    scaled = centre_and_scale(
        raw.drop(columns=[q.name for q in quantities if q.is_duration]), table
    )
    values = raw.assign(**{str(name): column for name, column in scaled.values.items()})
    notes += scaled.notes
    for count, names in raw.columns.groupby(raw.isna().sum()).items():
        if count:
            notes.append(
                Note.info(
                    "values_missing",
                    f"{count} trials have no {', '.join(names)}; they are modelled apart.",
                    regressors=names,
                    count=count,
                )
            )
    names = tuple(dict.fromkeys(chosen or raw.columns))
    return Regressors(
        label, tuple(quantities), raw, values, scaled.scales, doubts, names, tuple(notes)
    )


def regressor_names(fit: Fit) -> list[str]:
    """The fit's quantities and free parameters."""
    return [each.name for each in (*describe_quantities(fit), *fit.parts[0].specification.free)]


def raw_quantities(
    fit: Fit, table: pd.DataFrame, names: Collection[str], draw: int | None = None
) -> pd.DataFrame:
    """Those of `names` that are a fit's quantities or, failing that, its parameters, by trial."""
    found = trial_quantities(fit, table, draw)
    if varying := [quantity.name for quantity in _chosen_parameters(fit, names)]:
        found[varying] = parameter_values(fit, table, draw)[varying]
    if OUTCOME in names and OUTCOME not in found and PAID in _with_outcome(fit, table):
        paid = trial_values(table, f"`{find_column(table.columns, OUTCOME)}`")
        found.insert(0, OUTCOME, pd.Series(paid, table.index).where(found.notna().any(axis=1)))
    return found.filter(list(names))


def _with_outcome(fit: Fit, table: pd.DataFrame) -> Sequence[Quantity]:
    """The fit's quantities. What was paid comes with any at the outcome, in every model."""
    own = describe_quantities(fit)
    names = [one.name for one in own]
    if not any(one.at_outcome for one in own) or not find_column([*table, *names], OUTCOME):
        return own
    paired = [replace(one, beside=(*one.beside, *[OUTCOME] * one.at_outcome)) for one in own]
    return paired if OUTCOME in names else [PAID, *paired]


def _chosen_parameters(fit: Fit, chosen: Collection[str]) -> list[Quantity]:
    taken = {quantity.name for quantity in describe_quantities(fit)}
    return [
        Quantity(each.name, f"the parameter {each.name}: {each.meaning}", (each.name,))
        for each in fit.parts[0].specification.free
        if each.name in chosen and each.name not in taken
    ]


def _timed(
    quantities: Sequence[Quantity], table: pd.DataFrame, chosen: Sequence[str], notes: list[Note]
) -> list[Quantity]:
    """The quantities that have a time. Those at the outcome are never put at the cue instead."""
    if not (late := [quantity.name for quantity in quantities if quantity.at_outcome]):
        return list(quantities)
    if has_outcome_onsets(table) or not set(late).isdisjoint(chosen):
        outcome_onsets(table)
        return list(quantities)
    text = (
        f"There is no column 'outcome_onset', so {listed(late)} cannot be placed, and a response "
        "to the outcome may be mistaken for one at the cue. Give --column outcome_onset=NAME."
    )
    notes.append(Note.caution("no_outcome_onsets", text, regressors=late))
    return [quantity for quantity in quantities if not quantity.at_outcome]


def split_by_run(regressors: Regressors, table: pd.DataFrame) -> dict[str, Regressors]:
    """Each run's regressors, on the rows of that run's own `Trials`."""
    runs = table.groupby("run", sort=False).groups
    return {str(run): regressors.select(pd.Index(rows)) for run, rows in runs.items()}
