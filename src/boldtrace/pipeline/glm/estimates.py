"""Estimated effects, and their combination over a subject's runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from ..arrays import Array
from ..notes import Note
from .design.joint import JointDesign
from .pooling import RunCoefficients, pool_runs
from .scores import f_to_z, t_to_z
from .speed import SpeedSlope, at_mean_speed

Key = TypeVar("Key")


@dataclass(frozen=True)
class Estimate:
    """An effect, its variance and its degrees of freedom for each feature; NaN where missing.

    For an F test `effect` is [row, feature], with the rows made independent and of equal variance,
    and `rows` has each row as it was written, which means the same for every subject.
    An effect or row that is adjusted for response time has a `slope`.
    """

    effect: Array
    variance: Array
    dof: Array
    slope: SpeedSlope | None = None
    rows: tuple["Estimate", ...] = ()

    @property
    def is_f(self) -> bool:
        return self.effect.ndim > self.variance.ndim

    @property
    def z(self) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            t = self.effect / np.sqrt(self.variance)
        if self.is_f:
            return f_to_z((t**2).mean(axis=0), len(t), self.dof)
        return t_to_z(t, self.dof)


@dataclass(frozen=True)
class RunFit:
    """What is kept of a run's fit. Both are the same unless it is adjusted for response time."""

    default: RunCoefficients
    unadjusted: RunCoefficients

    def widened(self, covered: Array) -> "RunFit":
        """Over more features, of which this run has those that are `covered`."""
        if covered.all():
            return self
        default, is_same = self.default.widened(covered), self.unadjusted is self.default
        return RunFit(default, default if is_same else self.unadjusted.widened(covered))


@dataclass(frozen=True)
class Effects:
    """The tests of a run or a subject, by name.

    `estimates` are the default, adjusted for response time wherever there was one. `unadjusted`
    has those that were adjusted, without the adjustment. `runs` counts the runs behind each,
    and `fits` are what `combine_runs` needs of them.
    """

    estimates: dict[str, Estimate]
    unadjusted: dict[str, Estimate] = field(default_factory=dict)
    runs: dict[str, int] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    fits: tuple[RunFit, ...] = field(default=(), repr=False)


def combine_runs(runs: Mapping[str, Effects]) -> Effects:
    """Fit a subject's runs as one model, from what `fit_run` gave for each, by name.

    The task's regressors are shared, so a condition may be missing from a run, or fill one. Drift,
    confounds and noise are by run.
    """
    return subject_effects([(name, fit) for name, one in runs.items() for fit in one.fits])


def subject_effects(fits: Sequence[tuple[str, RunFit]], threads: int = 1) -> Effects:
    """The tests of one model of these runs, each given with the name that its notes carry."""
    if not fits:
        return Effects({})
    designs = [fit.default.design for _, fit in fits]
    joint, unadjusted, notes = JointDesign(designs), {}, []
    estimates = joint_estimates(joint, [fit.default for _, fit in fits], threads)
    if is_adjusted := any(design.adjusted for design in designs):
        plain = [fit.unadjusted for _, fit in fits]
        found = joint_estimates(JointDesign([one.design for one in plain]), plain, threads)
        unadjusted = {name: found[name] for name in estimates if name in found}
    untimed = Note.notice(
        "run_not_adjusted", "There are too few response times to adjust for them."
    )
    for (run, _), design in zip(fits, designs, strict=True):
        own = (*design.notes, *[untimed] * (is_adjusted and not design.adjusted))
        notes += [note.in_run(run) if run else note for note in own]
    notes += [
        Note.notice("test_omitted", f"Left out of '{name}': {reason}.", test=name, reason=reason)
        for name, reason in joint.omitted.items()
    ]
    notes += joint.terms.notes()
    counts = {name: joint.terms.run_count(name) for name in estimates}
    kept = tuple(fit for _, fit in fits)
    return Effects(estimates, unadjusted, counts, tuple(dict.fromkeys(notes)), kept)


def joint_estimates(
    joint: JointDesign, runs: Sequence[RunCoefficients], threads: int = 1
) -> dict[str, Estimate]:
    """Each test of a joint design, from the summaries of its runs."""
    estimates = {}
    for name, one in pool_runs(joint, runs, threads).items():
        rows = []
        for row, (effect, variance) in enumerate(one.rows.swapaxes(0, 1)):
            slope = None
            if joint.speed and one.slopes is not None:
                slope = SpeedSlope(joint.speed, one.slopes[:, row])
            rows.append(Estimate(effect, variance, one.dof, slope))
        whole = Estimate(one.effects, one.variance, one.dof, rows=tuple(rows))
        estimates[name] = whole if joint.terms.model.is_f(name) else rows[0]
    return estimates


def effects_at_mean_speed(
    subjects: Mapping[Key, Sequence[Effects]], compared: bool = True
) -> dict[Key, list[Effects]]:
    """Each subject's effects, one for each session, at the mean of all their mean response times.

    Otherwise a slower person would have a larger effect by time on task alone. `compared` says
    whether a test sets people or sessions against each other; see `at_mean_speed`.
    """
    moved = {
        subject: [replace(own, estimates=dict(own.estimates)) for own in sessions]
        for subject, sessions in subjects.items()
    }
    every = [own.estimates for sessions in moved.values() for own in sessions]
    for name in {name for estimates in every for name in estimates}:
        having = [estimates for estimates in every if name in estimates]
        found = at_mean_speed([estimates[name] for estimates in having], compared)
        for estimates, one in zip(having, found, strict=True):
            estimates[name] = one
    return moved
