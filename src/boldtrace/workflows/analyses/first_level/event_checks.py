"""Checks of each run's events, alone and against its scan."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ....models.screening.counts import NOT_COUNTS, holds_counts
from ....models.screening.participants import screening_notes
from ....pipeline.bids.index import natural_order
from ....pipeline.bids.layout import Run
from ....pipeline.bids.levels import meanings_of
from ....pipeline.bids.trials import join_trials, read_trials
from ....pipeline.errors import InputError
from ....pipeline.glm.design.timing import ScanTimingError, check_timing
from ....pipeline.glm.model import Scan
from ....pipeline.notes import Note
from ...analysis import Analysis
from ..findings import Findings
from ..preprocess.image_checks import commonest
from .event_notes import condition_notes, height_notes, time_notes


def check_events(run: Run, analysis: Analysis, findings: Findings) -> None:
    findings.trials[run.name] = trials = read_trials(run, analysis.events, analysis.conditions)
    findings.warn(run.name, *trials.notes)
    for reason, count in trials.dropped.items():
        text = f"Some rows do not count as trials: {reason}."
        findings.warn(run.name, Note.notice("rows_dropped", text, reason=reason, count=count))
    if not len(trials.table) and not analysis.events.rest:
        cause = "It has no trial left after the [events] settings."
        raise InputError(cause, "Check events.keep and events.ignore.", run.events)
    rows = np.flatnonzero(np.isnan(trials.table["duration"].to_numpy()))
    if len(rows) and analysis.glm.missing_duration is None:
        cause = f"Line {trials.table['row'].iloc[rows[0]]} has no duration."
        remedy = "Fill it in, or say what to use instead with glm.missing_duration."
        raise InputError(cause, remedy, run.events)


def check_against_scans(findings: Findings) -> None:
    """Each run's events against its length, and its timing against the other runs'."""
    if not (scans := findings.scans):
        return
    interval = commonest([scan.repetition_time for scan in scans.values()])
    # Of lengths that are equally common, an aborted scan has the shorter.
    lengths = sorted((scan.n_volumes for scan in scans.values()), reverse=True)
    usual, usable = Scan(commonest(lengths), interval), {r.name for r in findings.usable_runs()}
    for run in findings.study.runs:
        if (scan := scans.get(run.name)) is None or run.name not in findings.trials:
            continue
        try:
            notes = check_timing(findings.trials[run.name], scan, run.metadata, usual)
        except InputError as error:
            file = run.bold if isinstance(error, ScanTimingError) else run.events
            findings.fault(run, InputError(error.cause, error.remedy, file))
        else:
            if run.name in usable:
                findings.warn(run.name, *(notes or _oddities(scan, usual, lengths)))


def _oddities(scan: Scan, usual: Scan, lengths: list[int]) -> Iterator[Note]:
    own, common = scan.repetition_time, usual.repetition_time
    if abs(own / common - 1) > 0.01:
        yield Note.notice(
            "repetition_time_unusual",
            f"RepetitionTime is {own:g} s, and in most runs {common:g} s.",
            repetition_time=own,
            usual=common,
        )
    if 2 * scan.n_volumes < usual.n_volumes and lengths.count(scan.n_volumes) == 1:
        yield (
            Note.notice(
                "run_short",
                f"It has {scan.n_volumes} volumes, and most runs have {usual.n_volumes}. The scan "
                "may have been aborted.",
                volumes=scan.n_volumes,
                usual=usual.n_volumes,
            )
        )


def check_all_events(analysis: Analysis, findings: Findings) -> None:
    """What shows only over all runs: unused columns, spellings, and who did not do the task."""
    if not (runs := findings.usable_runs()):
        return
    trials = join_trials([findings.trials[run.name] for run in runs])
    table, behaviour = trials.table, analysis.behaviour
    used = [*(trend.column or "" for trend in analysis.trends.values()), *behaviour.regressors]
    used += [factor.column for factor in analysis.factors.values()]
    findings.note(*condition_notes(trials), *time_notes(table), *height_notes(table, used))
    # A model's fit screens people again, and knows whether they learn.
    may_learn = bool(behaviour.model) and "outcome" in table
    findings.note(*screening_notes(table, analysis.events.deadline, behaviour.correct, may_learn))
    if "count" in table and holds_counts(table) is False:
        findings.note(NOT_COUNTS)


def condition_counts(findings: Findings) -> pd.DataFrame:
    """Each condition's trials, how many runs and participants have it, and the fewest of anyone."""
    runs = findings.usable_runs() or [r for r in findings.study.runs if r.name in findings.trials]
    if not runs:
        return pd.DataFrame()
    by_run = pd.DataFrame([findings.trials[run.name].conditions.sum() for run in runs]).fillna(0)
    by_person = pd.DataFrame(by_run.groupby(np.array([run.participant_id for run in runs])).sum())
    counts = {
        "trials": by_run.sum(),
        "runs": (by_run > 0).sum(),
        "participants": (by_person > 0).sum(),
        "fewest_per_participant": by_person.min(),
    }
    names = sorted(by_run.columns, key=lambda name: natural_order(str(name)))
    table = pd.DataFrame(counts).astype(int).loc[names].rename_axis("condition").reset_index()
    meanings = meanings_of(names, findings.trials[runs[0].name].levels.get("trial_type", {}))
    return table.assign(meaning=[meanings.get(name, "") for name in names]) if meanings else table
