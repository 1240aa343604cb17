"""Which account explains a region? Nested designs, compared on data that they were not fitted to.

Each step asks what a design gains over the same design without one part. Picking the best score
outright would favour whichever design has the fewest columns.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...pipeline.arrays import Array
from ...pipeline.bids.trials import Trials
from ...pipeline.compute.threads import parallel_map
from ...pipeline.errors import AnalysisError
from ...pipeline.glm.design.cells import trial_values
from ...pipeline.glm.design.joint import JointDesign
from ...pipeline.glm.design.matrix import build_design, response_times
from ...pipeline.glm.design.outcomes import OUTCOME
from ...pipeline.glm.estimates import Effects, joint_estimates
from ...pipeline.glm.fit import summarise_design
from ...pipeline.glm.held_out import held_out_scores
from ...pipeline.glm.model import TaskModel
from ...pipeline.glm.pooling import RunCoefficients
from ...pipeline.glm.settings import SHAPES
from ...pipeline.inference.corrections import holm
from ...pipeline.inference.mixed import group_test
from ...pipeline.inference.regions import region_tables
from ...pipeline.notes import Note
from ...pipeline.tabular.values import find_column
from ...pipeline.wording import counted
from ...rois.cleaning import RunSeries

ALPHA = 0.05
NOTHING, CONDITIONS = "nothing", "conditions"
RESPONSE_TIME, BY_CONDITION = "response time", "response time by condition"
COMPARISON_COLUMNS = ["region", "added", "beside", "n", "gain", "standard_error", "p", "p_holm"]
COEFFICIENT_COLUMNS = ["region", "account", "quantity", "n", "effect", "standard_error", "z", "p"]


@dataclass(frozen=True)
class ModelComparison:
    """`comparisons` has each step's gain in held-out R², in percent, with a one-sided p.

    `coefficients` has each quantity's effect beside the conditions, response time and the rest of
    its account, with a two-sided p. `p_holm` corrects over the regions and accounts together,
    and `holm_family` says over which tests.
    """

    comparisons: pd.DataFrame
    coefficients: pd.DataFrame
    subjects: pd.DataFrame
    notes: tuple[Note, ...]


@dataclass(frozen=True)
class _Step:
    added: str
    beside: str
    with_it: int
    without_it: int | None
    is_account: bool = False


@dataclass(frozen=True)
class _Ladder:
    """The designs to fit, the steps between them, and the design that tests each account."""

    models: list[TaskModel]
    steps: list[_Step]
    tested: dict[str, int]
    #: The name of each quantity within the designs, where it cannot be taken for an expression.
    aliases: dict[str, str]


def compare_models(
    runs: Mapping[str, Sequence[RunSeries]],
    model: TaskModel,
    accounts: Mapping[str, Sequence[str]],
    durations: Sequence[str] = (),
    threads: int = 1,
    backed_by: Mapping[str, str] = {},
) -> ModelComparison:
    """Compare accounts of each region's uncleaned series, in scanner units.

    `model` gives the GLM's settings. An account is a list of columns of the runs' modulators or
    trials; those in `durations` lengthen a trial's response instead of scaling it. One that is
    `backed_by` another is tested as in `region_tables`.
    """
    everything = [run for own in runs.values() for run in own]
    regions = list(dict.fromkeys(name for run in everything for name in run.table))
    timed = any(np.isfinite(response_times(trials_of(run))).any() for run in everything)
    ladder, names = _ladder(model, accounts, durations, timed, backed_by), sorted(runs)
    fitted = parallel_map(lambda name: _fit_subject(runs[name], regions, ladder), names, threads)
    gains = np.array([gain for gain, _, _ in fitted])
    notes = [note for _, _, own in fitted for note in own]
    if len(names) < 2:
        notes.append(
            Note.caution("gains_untested", "With one subject, the held-out gains have no test.")
        )
    coefficients = []
    for account in accounts:
        effects = {name: own[account] for name, (_, own, _) in zip(names, fitted, strict=True)}
        tables = region_tables(effects, regions, backed_by=backed_by)
        own = tables.tests[tables.tests["contrast"].isin(accounts[account])]
        coefficients.append(own.assign(account=account, quantity=own["contrast"]))
        notes += tables.notes
    tests = pd.concat([*coefficients] or [pd.DataFrame()], ignore_index=True)
    tests = tests.reindex(columns=COEFFICIENT_COLUMNS)
    keys = pd.DataFrame(
        [(region, step.added, step.beside) for step in ladder.steps for region in regions],
        columns=COMPARISON_COLUMNS[:3],
    )
    subjects = pd.concat([keys] * len(names), ignore_index=True).assign(gain=gains.ravel())
    subjects.insert(0, "participant_id", np.repeat(names, len(keys)))
    return ModelComparison(
        _test_gains(keys, gains, ladder.steps),
        tests.assign(p_holm=holm(tests["p"]), holm_family=family_of(tests["p"], "of coefficients")),
        subjects,
        tuple(dict.fromkeys(notes)),
    )


def family_of(p: ArrayLike, kind: str) -> str:
    """The name of the tests over which these p are corrected: "12 tests of coefficients"."""
    return f"{counted(int(np.isfinite(np.asarray(p, float)).sum()), 'test')} {kind}"


def trials_of(run: RunSeries) -> Trials:
    if run.trials is None:
        raise AnalysisError(f"{run.name} has no trials.", "Give its events with the series.")
    return run.trials


def _ladder(
    model: TaskModel,
    accounts: Mapping[str, Sequence[str]],
    durations: Sequence[str],
    timed: bool,
    backed_by: Mapping[str, str],
) -> _Ladder:
    columns = dict.fromkeys(column for own in accounts.values() for column in own)
    aliases = {column: f"account_column_{index}" for index, column in enumerate(columns)}
    # Every design marks the trials that lack a value, or an account would be credited for them.
    marks = tuple(f"{alias}_lacking" for alias in aliases.values())
    settings = model.settings.model_copy(update={"adjust_response_time": True})
    adjusted = TaskModel(settings, modulators=marks, correct=model.correct)
    # Likewise for the derivatives that come with a duration.
    adjusted = replace(adjusted, derivatives_by_condition=not set(columns).isdisjoint(durations))
    # Response time brings a temporal derivative, which must earn it no credit for a late response.
    hrf = f"{settings.hrf} + derivative" if settings.hrf in SHAPES else settings.hrf
    lenient = replace(adjusted, settings=settings.model_copy(update={"hrf": hrf}))
    models, steps = [lenient.unadjusted(), adjusted], [_Step(CONDITIONS, NOTHING, 0, None)]
    baselines = {CONDITIONS: 1}
    if timed:
        models += [lenient, replace(adjusted, response_time_by_condition=True)]
        steps += [_Step(RESPONSE_TIME, CONDITIONS, 2, 0), _Step(BY_CONDITION, RESPONSE_TIME, 3, 1)]
        baselines = {RESPONSE_TIME: 1, BY_CONDITION: 3}
    tested: dict[str, int] = {}
    for beside, baseline in baselines.items():
        for account, own in accounts.items():
            lasting = tuple(aliases[column] for column in own if column in durations)
            scaling = tuple(aliases[column] for column in own if column not in durations)
            # The outcome is in every design and no account. Naming it only gives it a test.
            scaling += (OUTCOME,) * (OUTCOME not in aliases and OUTCOME in map(backed_by.get, own))
            tested.setdefault(account, len(models))
            steps.append(_Step(account, beside, len(models), baseline, is_account=True))
            models.append(replace(models[baseline], modulators=marks + scaling, durations=lasting))
    return _Ladder(models, steps, tested, aliases)


def _fit_subject(
    runs: Sequence[RunSeries], regions: list[str], ladder: _Ladder
) -> tuple[Array, dict[str, Effects], list[Note]]:
    """Gains [step, region], each account's coefficients, and notes."""
    noise, fitted = ladder.models[0].settings.noise, []
    notes: list[Note] = []
    fits: dict[str, dict[str, RunCoefficients]] = {account: {} for account in ladder.tested}
    for run in runs:
        trials, data = _with_aliases(run, ladder.aliases), run.table.reindex(columns=regions)
        try:
            designs = [build_design(trials, run.scan, m, run.confounds) for m in ladder.models]
        except AnalysisError as error:
            notes.append(
                Note.notice(
                    "run_not_compared",
                    f"{run.name} is left out of the comparison of accounts. {error.cause}",
                    run=run.name,
                    reason=error.cause,
                )
            )
            continue
        fitted.append((data.to_numpy(float), designs))
        for account, index in ladder.tested.items():
            fits[account][run.name] = summarise_design(fitted[-1][0], designs[index], noise)
    effects = {}
    for account, own in fits.items():
        summaries, estimates = list(own.values()), {}
        if own:
            estimates = joint_estimates(JointDesign([one.design for one in summaries]), summaries)
        tested = ladder.models[ladder.tested[account]].test_names
        named = {OUTCOME: OUTCOME} | ladder.aliases
        aliases = {name: key for name, key in named.items() if key in tested}
        effects[account] = Effects({n: estimates[k] for n, k in aliases.items() if k in estimates})
        notes += [
            Note.notice(
                "no_coefficient",
                f"'{name}' has no coefficient. It is constant, or others determine it.",
                regressor=name,
            ).in_run(run)
            for name, key in aliases.items()
            if key not in estimates
            for run in own
        ]
    gains = np.full((len(ladder.steps), len(regions)), np.nan)
    if fitted:
        scores = 100 * held_out_scores(fitted, noise)
        for gain, step in zip(gains, ladder.steps, strict=True):
            without = 0 if step.without_it is None else scores[step.without_it]
            gain[:] = scores[step.with_it] - without
    # A part that the other columns already hold gains only rounding error, which no test may see.
    gains[abs(gains) < 1e-3] *= 0
    return gains, effects, notes


def _with_aliases(run: RunSeries, aliases: Mapping[str, str]) -> Trials:
    trials, added = trials_of(run), {}
    for name, alias in aliases.items():
        if run.modulators is not None and name in run.modulators:
            added[alias] = run.modulators[name].to_numpy(float)
        else:
            added[alias] = trial_values(trials.table, name)
        added[f"{alias}_lacking"] = np.isnan(added[alias]).astype(float)
    table = pd.concat([trials.table, pd.DataFrame(added, trials.table.index)], axis=1)
    late = tuple(aliases.get(name, name) for name in trials.at_outcome)
    if late and (paid := find_column(table.columns, OUTCOME)):
        table, late = table.rename(columns={paid: OUTCOME}), (*late, OUTCOME)
    return replace(trials, table=table, at_outcome=late)


def _test_gains(keys: pd.DataFrame, gains: Array, steps: list[_Step]) -> pd.DataFrame:
    flat = gains.reshape(len(gains), -1)
    error, p = np.full((2, len(keys)), np.nan)
    if len(gains) > 1:
        test = group_test(flat)
        error, p = np.sqrt(test.variance), np.where(test.effect > 0, test.p / 2, 1 - test.p / 2)
    families = [(step.beside, step.is_account) for step in steps]
    corrected, p = np.empty(gains.shape[1:]), p.reshape(gains.shape[1:])
    named = np.empty(p.shape, object)
    for family in set(families):
        members = [index for index, own in enumerate(families) if own == family]
        corrected[members] = holm(p[members])
        first = steps[members[0]]
        kind = f"of {'accounts' if first.is_account else first.added} beside {first.beside}"
        named[members] = family_of(p[members], kind)
    return keys.assign(
        n=np.isfinite(flat).sum(axis=0),
        gain=pd.DataFrame(flat).mean(),
        standard_error=error,
        p=p.ravel(),
        p_holm=corrected.ravel(),
        adds=corrected.ravel() <= ALPHA,
        holm_family=named.ravel(),
    )
