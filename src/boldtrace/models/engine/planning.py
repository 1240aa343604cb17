"""Everything about a fit that can be settled, or found wrong, before any likelihood is computed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ...pipeline.bids.events.roles import name_role
from ...pipeline.errors import InputError, suggest
from ...pipeline.notes import Note
from ...pipeline.tabular.values import find_column
from ..contrasts import unknown_term
from ..model import Model, Parameter, Quantity
from ..model_files import fault_in
from ..predictions import SURPRISE
from ..registry import find_model, is_users_own, load_models, source_file
from ..screening.counts import NOT_COUNTS, holds_counts
from ..screening.participants import screening_notes
from ..settings import BehaviourSettings, ParameterPrior, changed
from ..trial_table import coded_model, split, with_roles
from .contract import check_contract
from .formulas import names_of, read_statement
from .objectives import choose_objective
from .specification import CellTrials, Specification, group_by_cell, nothing_left, specify


@dataclass(frozen=True)
class ByLevel:
    """One level of `by`, or the whole table."""

    labels: dict[str, str]
    table: pd.DataFrame
    specification: Specification
    trials: CellTrials
    #: The parameter and term of each coefficient that a pooled fit gives everyone alike.
    shared: list[tuple[str, str]]


@dataclass(frozen=True)
class FitPlan:
    """One model's fit. `settings` name that model, and hold only its own formulas."""

    settings: BehaviourSettings
    levels: list[ByLevel]
    dropped: dict[str, int]
    participants: tuple[str, ...]
    #: On doubtful participants and labels.
    notes: list[Note]

    @property
    def quantities(self) -> tuple[Quantity, ...]:
        return *self.levels[0].specification.model.quantities(), SURPRISE

    @property
    def regressor_names(self) -> list[str]:
        """What `behaviour.regressors` may name: the quantities, and the free parameters."""
        return [each.name for each in (*self.quantities, *self.levels[0].specification.free)]


def plan_fits(
    table: pd.DataFrame, models: Sequence[str], settings: BehaviourSettings
) -> list[FitPlan]:
    """Raises the `InputError` that a fit would. A statement goes to each model that it can."""
    if settings.pool and settings.bootstrap:
        remedy = "Set behaviour.pool=false, or leave behaviour.bootstrap out."
        raise InputError("Bootstrap intervals are for subjects' own fits, not pooled ones.", remedy)
    # Models choose their starts by the setting, so it must agree with 'lapse = 0'.
    if isinstance(lapse := dict(map(read_statement, settings.parameters)).get("lapse"), float):
        settings = changed(settings, lapse=lapse)
    load_models(settings.model_file)
    kinds, table = [find_model(name) for name in models], with_roles(table)
    by = (settings.by,) if isinstance(settings.by, str) else settings.by
    for role in (role for kind in kinds for role in kind.roles if role not in table):
        raise InputError(f"There is no column '{role}'.", name_role(role, table.columns))
    shaped = [kind.reshape(table) for kind in kinds]
    coded = [_code_levels(*pair, by, settings) for pair in zip(kinds, shaped, strict=True)]
    names = [{n for *_, model in levels for n in names_of(model.parameters())} for levels in coded]
    stated = {statement: read_statement(statement)[0] for statement in settings.parameters}
    for name in sorted(set(stated.values()).difference(*names)):
        cause = f"'{name}' is not a parameter of {' or '.join(models)}."
        raise InputError(cause, suggest(name, set[str]().union(*names)))
    plans = []
    learning = any(kind.sequential for kind in kinds)
    notes = screening_notes(max(shaped, key=len), settings.deadline, settings.correct, learning)
    notes += [NOT_COUNTS] * ("count" in table and holds_counts(table) is False)
    for model, rows, levels, known in zip(models, shaped, coded, names, strict=True):
        statements = tuple(each for each in settings.parameters if stated[each] in known)
        file = source_file(model)
        own = changed(settings, model=model, model_file=file and str(file), parameters=statements)
        planned = [_plan_level(*level, own) for level in levels]
        if is_users_own(model):
            _try_out(planned[0], file)
        unplaced = len(rows) - sum(len(level.table) for level in planned)
        dropped = Counter({f"no value of {' or '.join(by)}": unplaced})
        dropped = sum((Counter(level.trials.dropped) for level in planned), dropped)
        everyone = tuple(rows["participant_id"].unique())
        said = _for_learners(notes) if levels[0][2].sequential else notes
        plans.append(FitPlan(own, planned, dict(dropped), everyone, said))
    _check_names(plans, set[str]().union(*names), settings)
    return plans


def _try_out(level: ByLevel, file: Path | None) -> None:
    model = level.specification.model
    try:
        check_contract(model, level.trials)
    except Exception as error:
        if file is None:  # in a notebook, the traceback is the best help
            raise
        raise fault_in(file, error, f"The model '{model.name}' failed") from None


def _for_learners(notes: list[Note]) -> list[Note]:
    """Which response pays for a cue differs between people and blocks, so none runs backwards.

    Nor does a learner's fit rest on errors, of which a go/no-go task times only some.
    """
    kept = [note for note in notes if note.code not in ("reversed", "no_errors")]
    return (
        kept
        if any("participants" in note.values for note in kept)
        else [note for note in kept if note.code != "exclusion_advice"]
    )


def _code_levels(
    model: Model, table: pd.DataFrame, by: Sequence[str], settings: BehaviourSettings
) -> list[tuple[dict[str, str], pd.DataFrame, Model]]:
    levels = [(labels, table.iloc[rows]) for labels, rows in split(table, by)]
    if not levels:
        raise nothing_left({f"no value of {' or '.join(by)}": len(table)})
    return [(labels, rows, coded_model(model, rows, settings)) for labels, rows in levels]


def _plan_level(
    labels: dict[str, str], table: pd.DataFrame, model: Model, settings: BehaviourSettings
) -> ByLevel:
    choose_objective(model, settings)
    specification = specify(model, table, settings.parameters, settings.reference)
    trials = group_by_cell(specification, table)
    if not trials.data["weight"].any():
        raise nothing_left(trials.dropped)
    return ByLevel(labels, table, specification, trials, _shared(specification, settings.shared))


def _shared(specification: Specification, named: Sequence[str] | None) -> list[tuple[str, str]]:
    found = []
    for owner, pair in zip(specification.owners, specification.terms, strict=True):
        parameter = specification.free[owner]
        if parameter.shared if named is None else _names(parameter, pair[1]).intersection(named):
            found.append(pair)
    return found


def _names(parameter: Parameter, term: str) -> set[str]:
    """The ways in which `behaviour.shared` may name a term."""
    return {name + tail for name in names_of([parameter]) for tail in ("", f" {term}")}


def _check_names(plans: Sequence[FitPlan], known: set[str], settings: BehaviourSettings) -> None:
    specifications = [level.specification for plan in plans for level in plan.levels]
    terms = known.union(
        *(
            _names(each.free[owner], term)
            for each in specifications
            for owner, (_, term) in zip(each.owners, each.terms, strict=True)
        )
    )
    for name in sorted(set(settings.shared or ()) - terms):
        cause = f"'{name}' in behaviour.shared is neither a parameter nor a term."
        raise InputError(cause, suggest(name, terms))
    factors = (
        f for each in specifications for one in each.formulas.values() for f in one.factors.values()
    )
    columns = {factor.column for factor in factors}
    for name in (name for name in settings.reference if not find_column(columns, name)):
        raise InputError(
            f"'{name}' in behaviour.reference is in no formula.", suggest(name, columns)
        )
    for expression in settings.contrasts.values():
        if all(faults := [unknown_term(expression, each) for each in specifications]):
            raise next(filter(None, faults))
    for name in sorted(settings.priors.keys() - known):
        raise InputError(f"'{name}' in behaviour.priors is not a parameter.", suggest(name, known))
    for name, prior in settings.priors.items():
        _check_prior(name, prior, [p for each in specifications for p in each.free])


def _check_prior(name: str, prior: ParameterPrior, free: Sequence[Parameter]) -> None:
    if not (own := [each for each in free if name in names_of([each])]):
        remedy = f"Leave its prior out, or free it with '{name} ~ 1'."
        raise InputError(f"'{name}' in behaviour.priors is fixed or tied.", remedy)
    if prior.mean is not None and not any(p.low <= prior.mean <= p.high for p in own):
        remedy = f"It is the {own[0].meaning}, from {own[0].low:g} to {own[0].high:g}."
        raise InputError(f"In behaviour.priors, '{name}' cannot be {prior.mean:g}.", remedy)
