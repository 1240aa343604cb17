"""The input of `boldtrace connectivity`: tables, with their timing, events and confounds."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from ...pipeline.bids.exclusions import excluded_items
from ...pipeline.bids.layout import Run
from ...pipeline.bids.participants import select_participants
from ...pipeline.bids.trials import Trials, read_trials
from ...pipeline.confound_names import MOTION_COLUMNS
from ...pipeline.errors import InputError, blaming
from ...pipeline.glm.design.compcor import read_confounds
from ...pipeline.glm.design.timing import check_timing
from ...pipeline.glm.model import Scan
from ...pipeline.notes import Note
from ...pipeline.outputs import read_json
from ...pipeline.tables import find_column, read_source, read_table
from ...pipeline.tabular.values import participant_columns
from ...pipeline.wording import counted
from ...rois.cleaning import RunSeries
from ...rois.scrubbing import censor_columns
from ...rois.tables import Layout, SeriesTable, at_volumes, companion, read_series_tables
from ..analysis import Analysis

_LONGEST_TR = 30.0


@dataclass(frozen=True)
class SeriesFiles:
    """What the command line gives. Times are in seconds, and None leaves one to the sidecars."""

    tables: Sequence[Path]
    repetition_time: float | None = None
    events: Sequence[Path] = ()
    confounds: Sequence[Path] = ()
    layout: Layout = field(default_factory=Layout)
    start_time: float | None = None


@dataclass(frozen=True)
class SeriesInput:
    """Each participant's runs, with notes on how they were read and cautions on their timing."""

    runs: dict[str, list[RunSeries]]
    notes: list[Note]
    cautions: list[Note]


def read_runs(
    files: SeriesFiles,
    analysis: Analysis,
    labels: Collection[str] = (),
    sessions: Collection[str] = (),
) -> SeriesInput:
    """A run whose events go on past its table is left out, unless most are like that."""
    settings = analysis.connectivity
    sources = read_series_tables(files.tables, settings.regions, settings.exogenous, files.layout)
    sources = _chosen(sorted(sources, key=lambda source: source.name), analysis, labels, sessions)
    lengths = Counter(len(source.table) for source in sources if not source.gaps)
    usual = lengths.most_common(1)[0][0] if lengths else None
    runs: dict[str, list[RunSeries]] = defaultdict(list)
    notes, overruns = [note for source in sources for note in source.notes], []
    cautions: list[Note] = []
    for source, confounds in zip(sources, _confounds(sources, files.confounds), strict=True):
        expected = usual if confounds is None else len(confounds)
        table = _with_gaps(
            source, expected, bool(files.events), cautions if files.events else notes
        )
        if confounds is not None:
            table, confounds = _censored_by(table, confounds, notes)
        seconds, start = _timing(source, files.repetition_time)
        start = start if files.start_time is None else files.start_time
        trials = _trials(source, files.events, analysis) if files.events else None
        run = RunSeries(source.name, table, seconds, start, trials, confounds)
        if trials is not None:
            if error := _overrun(trials, run.scan, source):
                overruns.append(error)
                cautions.append(
                    Note.caution(
                        "events_overrun",
                        f"Left out {source.name}. {error.cause} {error.remedy}",
                        run=source.name,
                        reason=error.cause,
                    )
                )
                continue
            with blaming(companion(source, files.events, "events")):
                cautions += [note.in_run(source.name) for note in check_timing(trials, run.scan)]
        runs[source.participant_id].append(run)
    if 2 * len(overruns) >= len(sources):
        raise overruns[0]
    sizes = sorted({len(run.table) for own in runs.values() for run in own})
    if files.events and not files.confounds and len(sizes) > 1:
        cautions.append(
            Note.caution(
                "lengths_differ",
                f"The tables have from {sizes[0]} to {sizes[-1]} rows. If scrubbed volumes were "
                "deleted, later ones are out of step with the events: put them back as rows of "
                "n/a.",
                least=sizes[0],
                most=sizes[-1],
            )
        )
    return SeriesInput(runs, list(dict.fromkeys(notes)), cautions)


def _chosen(
    sources: list[SeriesTable],
    analysis: Analysis,
    labels: Collection[str],
    sessions: Collection[str],
) -> list[SeriesTable]:
    folder = sources[0].path.parent
    people = select_participants({one.participant_id for one in sources}, labels, (), folder)
    items = [one.entities | {"sub": one.participant_id.removeprefix("sub-")} for one in sources]
    excluded = excluded_items(analysis.participants.exclude, items, folder)
    sessions = {label.removeprefix("ses-") for label in sessions}
    kept = [
        one
        for one, out in zip(sources, excluded, strict=True)
        if not out and one.participant_id in people
        if not sessions or one.entities.get("ses") in sessions
        if analysis.task in (None, one.entities.get("task", analysis.task))
    ]
    if not kept:
        remedy = "Check participants.exclude, and the labels and task against the tables' names."
        raise InputError("No table is left.", remedy)
    return kept


def _confounds(sources: list[SeriesTable], files: Sequence[Path]) -> list[pd.DataFrame | None]:
    if not files:
        return [None] * len(sources)
    paired = [companion(source, files, "confounds") for source in sources]
    for file in (file for file, count in Counter(paired).items() if count > 1):
        raise InputError("It would serve two runs.", "Give each run its own confounds.", file)
    return list(map(_read_confounds, paired))


def _read_confounds(file: Path) -> pd.DataFrame:
    """FSL, SPM and AFNI write six columns of motion, or one that censors, without a header."""
    if (source := read_source(file, headerless=True)).has_header:
        table = read_confounds(file)
        usual = (*MOTION_COLUMNS, "framewise_displacement", "std_dvars")
        return table.rename(columns={find_column(table, name) or name: name for name in usual})
    table = pd.DataFrame(source.columns)
    if table.shape[1] == 1 and table.isin([0, 1]).to_numpy().all():
        return table.set_axis(["censor"], axis=1)
    # They are only regressed out, so it does not matter that tools order them differently.
    return table.set_axis(list(MOTION_COLUMNS), axis=1) if table.shape[1] == 6 else table


def _with_gaps(
    source: SeriesTable, expected: int | None, timed: bool, cautions: list[Note]
) -> pd.DataFrame:
    """An empty row is a scrubbed volume or nothing. The `expected` number of rows says which."""
    table, count = source.table, len(source.gaps)
    if expected and 0 < expected - len(table) - count <= source.spare:
        count = expected - len(table)
    if not count:
        return table
    likely = source.filled_gaps and (timed or count > 1)
    if expected == len(table) + count or (likely and expected != len(table)):
        rows = np.arange(len(table))
        volumes = rows + np.searchsorted(source.gaps, rows, "right")
        return at_volumes(table, volumes, len(table) + count)
    text = f"{counted(count, 'empty row')} skipped, and not counted among the volumes."
    cautions.append(Note.notice("empty_rows", text, count=count).in_run(source.name))
    return table


def _censored_by(
    table: pd.DataFrame, confounds: pd.DataFrame, notes: list[Note]
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The table with NaN where the confounds mark a volume, and the confounds that are left."""
    marks = censor_columns({str(name): column.to_numpy() for name, column in confounds.items()})
    none = np.zeros(len(confounds), bool)
    marked = np.any([none, *marks.values()], axis=0)
    if marked.any() and len(table) == (~marked).sum():
        notes.append(
            Note.notice(
                "marked_volumes_absent",
                "Tables lack the volumes that their confounds mark, which are censored.",
            )
        )
        table = at_volumes(table, np.flatnonzero(~marked), len(confounds))
    # Where fMRIPrep's own measures are there, the settings under [glm] decide what to censor.
    by_settings = (
        "non_steady_state",
        *["motion_outlier"] * ("framewise_displacement" in confounds),
    )
    marks = {name: rows for name, rows in marks.items() if not name.startswith(by_settings)}
    if len(table) != len(confounds):
        return table, confounds
    table = table.copy()
    table.loc[np.any([none, *marks.values()], axis=0)] = np.nan
    return table, confounds.drop(columns=list(marks)) if len(marks) < confounds.shape[1] else None


def _trials(source: SeriesTable, events: Sequence[Path], analysis: Analysis) -> Trials:
    _refuse_joined(file := companion(source, events, "events"))
    run = Run(source.name, source.participant_id, None, "", None, file, {})
    return read_trials(run, analysis.events, analysis.conditions)


def _overrun(trials: Trials, scan: Scan, source: SeriesTable) -> InputError | None:
    onsets, count = trials.table["onset"].to_numpy(float), scan.n_volumes
    if not (late := int((onsets >= count * scan.repetition_time).sum())):
        return None
    return InputError(
        f"Its {count} rows last {count * scan.repetition_time:g} s at a repetition time of "
        f"{scan.repetition_time:g} s, but {late} of its {len(onsets)} events come later, up to "
        f"{onsets.max():g} s.",
        f"Either the repetition time is too short (the events need {onsets.max() / count:.3g} s "
        "or more), or volumes were deleted or never scanned: give each of those a row of n/a.",
        source.path,
    )


def _refuse_joined(events: Path) -> None:
    table = read_table(events)
    for column in (*participant_columns(table.columns), find_column(table.columns, "run")):
        if column and len(set(table[column].dropna())) > 1:
            cause = f"It holds the events of several runs (see its column '{column}')."
            raise InputError(cause, "Give a file for each run, named like its table.", events)


def _timing(source: SeriesTable, given: float | None) -> tuple[float | None, float]:
    """The repetition time and the time of the first volume, from the option or the sidecar."""
    sidecar = source.path.with_name(source.path.name.removesuffix(".gz")).with_suffix(".json")
    try:
        metadata = read_json(sidecar) if sidecar.is_file() else {}
        stored, start = metadata.get("RepetitionTime"), float(metadata.get("StartTime", 0))
        stored = None if stored is None else float(stored)
    except (ValueError, TypeError, AttributeError):
        raise InputError("It is not a valid sidecar.", "Repair or remove it.", sidecar) from None
    if given and stored and not np.isclose(given, stored, rtol=1e-3):
        cause = f"It gives a repetition time of {stored:g} s, and --tr gives {given:g} s."
        raise InputError(cause, "Correct one of them.", sidecar)
    seconds = stored if given is None else given
    if seconds is not None and not 0.01 <= seconds <= _LONGEST_TR:
        raise InputError(
            f"A repetition time of {seconds:g} s is not plausible.", "Give it in seconds."
        )
    step = source.interval
    if seconds and step and not np.isclose(step, [seconds, 1000 * seconds], rtol=0.02).any():
        cause = (
            f"Its column of times rises by {step:g} s, and the repetition time is {seconds:g} s."
        )
        raise InputError(cause, "Correct --tr or the sidecar, or remove that column.", source.path)
    return seconds, start
