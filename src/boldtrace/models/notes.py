"""The notes on a fit: what was fixed or assumed, and what casts doubt on it."""

from collections import defaultdict

import numpy as np
import pandas as pd

from ..pipeline.arrays import Array
from ..pipeline.notes import Note, as_notes
from ..pipeline.wording import counted, name_some
from .engine.batch import FitProblem
from .engine.optimiser import Optima
from .engine.uncertainty import NO_DATA, NOT_CONVERGED, NOT_IDENTIFIED, ON_LIMIT
from .results import Part
from .rt.conventions import CONVERTIBLE, DESCRIPTIONS
from .rt.response_time_model import ResponseTimeModel
from .rt.responses import MISSED
from .screening.counts import holds_counts
from .settings import BehaviourSettings
from .summaries import rests_on_most, sound_estimates

_FLAG_WORDS = {
    ON_LIMIT: "On a limit",
    NOT_IDENTIFIED: "Not identified (the data leave it open, or it has no finite optimum)",
    NO_DATA: "Without trials of its own",
}

_NAMED = 8


def describe_fit(
    part: Part,
    trials: FitProblem,
    found: Optima,
    resamples: Array | None,
    settings: BehaviourSettings,
    table: pd.DataFrame,
) -> list[Note]:
    """The notes on one part of a fit, which is one level of `by` or else the whole table."""
    specification = part.specification
    model = specification.model
    notes = list(as_notes(model.coding.get("notes", ())))
    if fixed := [f"{name} = {value:g}" for name, value in specification.fixed.items()]:
        notes.append(
            Note.info("parameters_fixed", f"Fixed: {', '.join(fixed)}.", fixed=specification.fixed)
        )
    if tied := [f"{name} = {source}" for name, source in specification.tied.items()]:
        notes.append(
            Note.info("parameters_tied", f"Tied: {', '.join(tied)}.", tied=specification.tied)
        )
    if isinstance(model, ResponseTimeModel):
        notes += _lapse_notes(model, trials, found)
        if holds_counts(table) is not False:
            notes.append(
                Note.notice(
                    "count_unused", "The column 'count' is not used: each row is one trial."
                )
            )
    for name, formula in specification.formulas.items():
        if formula.aliased:
            notes.append(
                Note.caution(
                    "terms_aliased",
                    f"These data cannot tell {name_some(list(formula.aliased), _NAMED)} from the "
                    f"other terms of '{name}', which now include their effect.",
                    parameter=name,
                    terms=list(formula.aliased),
                )
            )
    if lost := sorted(set(table["participant_id"].unique()) - set(part.participants)):
        notes.append(
            Note.notice(
                "no_usable_trials",
                f"No trial of {name_some(lost, _NAMED)} could be used.",
                participants=lost,
            )
        )
    notes += _flag_notes(part) + _group_notes(part)
    if settings.bootstrap and resamples is not None:
        notes.append(_bootstrap_note(resamples))
    if settings.convention != "boldtrace":
        notes.append(
            Note.info(
                "converted",
                f"Converted to {settings.convention}: {DESCRIPTIONS[settings.convention]}.",
                convention=settings.convention,
            )
            if model.name in CONVERTIBLE
            else Note.notice(
                "not_converted",
                f"'{model.name}' has no counterpart in {settings.convention}: none is converted.",
                convention=settings.convention,
            )
        )
    return notes


def _lapse_notes(model: ResponseTimeModel, trials: FitProblem, found: Optima) -> list[Note]:
    values = trials.by_row(trials.specification.values(trials.raw(found.points))[0])
    data = trials.data
    notes: list[Note] = []
    if missed := int(data["weight"][data["outcome"] == MISSED].sum()):
        notes.append(
            Note.info("misses_censored", f"Censored: {counted(missed, 'omission')}.", count=missed)
        )
    if not values["lapse"].any():
        return notes
    with np.errstate(all="ignore"):
        guesses = model.chance_of_lapse(values, data) > 0.5
    rate = values["lapse"].mean()
    windows = np.unique([data["lapse_window"].min(), data["lapse_window"].max()])
    span = " to ".join(f"{window:g}" for window in windows)
    return [
        *notes,
        Note.info(
            "lapses",
            f"{100 * rate:.3g}% of trials are taken to be lapses: guesses at any time in the "
            f"first {span} s (behaviour.lapse). {guesses.sum()} of {len(guesses)} trials are "
            "probably such guesses.",
            rate=rate,
            probable=guesses.sum(),
            trials=len(guesses),
        ),
    ]


def _no_variability(part: Part) -> Array:
    """[participant, term]: a variability across trials that lies on its limit of 0."""
    kinds = [name.endswith(("_sd", "_range", "sigma_c")) for name, _ in part.specification.terms]
    estimates = part.estimates
    return (estimates.flags == ON_LIMIT) & (abs(estimates.coefficients) < 1e-9) & kinds


def _group_notes(part: Part) -> list[Note]:
    """On whom each of the group's means rests."""
    people, names = np.array(part.participants), np.array(part.specification.term_names)
    if len(people) < 2 or part.posterior:
        return []
    left_out: dict[tuple[str, ...], list[str]] = defaultdict(list)
    sound = sound_estimates(part.estimates)
    enough = rests_on_most(sound, part.estimates)
    # A variability that is merely 0 for some is no fault of the fit.
    plain = (sound | _no_variability(part)).all(axis=0)
    for name, own in zip(names[enough & ~plain], sound.T[enough & ~plain], strict=True):
        left_out[tuple(people[~own])].append(name)
    notes = [
        Note.caution(
            "mean_leaves_out",
            f"The group's mean of {name_some(terms, _NAMED)} leaves out {len(who)} of "
            f"{len(people)} participants, whose estimates are flagged: {name_some(who, _NAMED)}.",
            terms=terms,
            participants=who,
        )
        for who, terms in left_out.items()
        if who
    ]
    if (lacking := ~enough & ~plain).any():
        notes.append(
            Note.caution(
                "no_group_mean",
                f"There is no group mean or p for {name_some(list(names[lacking]), _NAMED)}: half "
                "or more of the estimates are flagged.",
                terms=names[lacking],
            )
        )
    if not sound.all():
        notes.append(
            Note.info(
                "flagged_advice",
                "A group's mean leaves out estimates that are flagged or on a limit. "
                "Those who are left out are seldom typical, and where some lie at 0 there is no "
                "test against 0. The column mean_with_limits counts estimates on a limit too, and "
                "--pool (in Python, pool=True) uses everyone.",
            )
        )
    return notes


def _flag_notes(part: Part) -> list[Note]:
    flags, names, zero = part.estimates.flags, part.specification.term_names, _no_variability(part)
    notes: list[Note] = []
    if zeros := {name: int(n) for name, n in zip(names, zero.sum(axis=0), strict=True) if n}:
        each = [
            f"{name} ({n} of {len(flags)})" if len(flags) > 1 else name for name, n in zeros.items()
        ]
        text = f"The best fit has no variability in {name_some(each, _NAMED)}, which is common."
        notes.append(Note.info("variability_zero", text, counts=zeros))
    for flag, words in _FLAG_WORDS.items():
        counts = ((flags == flag) & ~zero).sum(axis=0)
        named = [
            f"{name} ({count} of {len(flags)})" if len(flags) > 1 else name
            for name, count in zip(names, counts, strict=True)
            if count
        ]
        if named:
            notes.append(
                Note.caution(
                    "estimates_flagged",
                    f"{words}, and so given no interval: {name_some(named, _NAMED)}.",
                    flag=flag,
                    counts={k: n for k, n in zip(names, counts, strict=True) if n},
                )
            )
    if len(flags) > 1 and (flags == NO_DATA).all(axis=0).any():
        notes.append(
            Note.notice(
                "needs_pooling",
                "A term that differs only between participants needs pooling (--pool).",
            )
        )
    failed = np.array(part.participants)[(flags == NOT_CONVERGED).any(axis=1)].tolist()
    if failed and not part.posterior:
        notes.append(
            Note.caution(
                "not_converged",
                f"The fit did not converge for {name_some(failed, _NAMED)}. Try more starts "
                "(behaviour.starts), fewer free parameters, or lapses.",
                participants=failed,
            )
        )
    return notes


def _bootstrap_note(resamples: Array) -> Note:
    failed = int(np.isnan(resamples).any(axis=2).sum())
    return Note.info(
        "bootstrap",
        f"Errors and intervals come from {len(resamples)} simulated resamples of each subject"
        + (f", less {failed} in all whose fit did not converge." if failed else "."),
        resamples=len(resamples),
        failed=failed,
    )
