"""`boldtrace.regressors`."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ...models.engine.progress import Progress
from ...models.regressors.diagnostics import Diagnostics
from ...models.regressors.export import describe_folder, exported_files, write_regressors
from ...models.regressors.quantities import Regressors
from ...models.results import Fit
from ...models.saved import FILES, read_fits, write_fits
from ...models.settings import BehaviourSettings
from ...pipeline.display import notebook_html
from ...pipeline.errors import InputError, blaming
from ...pipeline.notes import Note
from ...pipeline.tables import write_table
from ...pipeline.wording import counted
from ..analyses.behaviour.study_events import StudyEvents
from ..destination.description import refuse_inputs
from ..inputs.run_columns import RunColumns
from ..inputs.stated_settings import (
    AnalysisSource,
    Changes,
    StatedSettings,
    as_texts,
    state_settings,
)
from ..model_regressors import read_events
from . import uses
from .behaviour import refuse_idle_for_models
from .calling import (
    AnyPath,
    ByName,
    FilterSource,
    Labels,
    OnProgress,
    as_cores,
    as_filters,
    as_path,
    by_name,
    check_choice,
    public,
    results_folder,
    stage,
)

_TABLES = ("diagnostics", "diagnostics_by_run", "correlations")
_log = logging.getLogger("boldtrace")


@dataclass(frozen=True, repr=False, eq=False)
class RegressorResult:
    """Models' trial-wise quantities, as regressors.

    Attributes
    ----------
    fits : mapping of Fit
        By the model's name.
    diagnostics, diagnostics_by_run, correlations : DataFrame
        Each regressor's collinearity, efficiency and `caution`, and its correlation with others.
    notes : tuple of Note
        What was assumed, and what was left out.
    """

    fits: ByName[Fit]
    diagnostics: pd.DataFrame
    diagnostics_by_run: pd.DataFrame
    correlations: pd.DataFrame
    notes: tuple[Note, ...]
    _study: StudyEvents
    _regressors: ByName[Regressors]

    def events(self, model: str | None = None) -> dict[str, pd.DataFrame]:
        """Each run's events for nilearn, by the run's name; by default of the first model."""
        return self._study.for_nilearn(self._regressors[model or next(iter(self.fits))])

    def __repr__(self) -> str:
        return f"<{self._title}>"

    def _repr_html_(self) -> str:
        return notebook_html(self._title, self.diagnostics, self.notes)

    @property
    def _title(self) -> str:
        return f"Regressors of {', '.join(self.fits)} in {counted(len(self._study.runs), 'run')}"


@public
def regressors(
    bids: AnyPath,
    model: str | Sequence[str] | None = None,
    *parameters: str,
    fit: AnyPath | Fit | Iterable[Fit] | Mapping[str, Fit] | None = None,
    out: AnyPath | None = None,
    formats: Labels = None,
    analysis: AnalysisSource = None,
    changes: Changes = None,
    columns: Changes = None,
    task: str | None = None,
    participant_labels: Labels = None,
    session_labels: Labels = None,
    filters: FilterSource = None,
    seed: int | None = None,
    cores: int | None = None,
    overwrite: bool = False,
    progress: OnProgress = None,
    **behaviour: Any,
) -> RegressorResult:
    """Turn a model's trial-wise quantities into regressors for fMRI. No image is read.

    Parameters
    ----------
    bids : path
        The study's folder.
    model : str or list of str, optional
        The models to fit to its events, pooled unless `pool=False`. By default `behaviour.model`.
    *parameters : str
        Formulas and fixed values, as in `fit`.
    fit : Fit, several of them, or path, optional
        Fits to use as they are, in place of `model`; or the folder where they were saved.
    out : path, optional
        A folder for the exports, the diagnostics and `report.html`. By default nothing is written.
    formats : list of {"bids", "fsl", "spm", "afni"}, optional
        The exports that `out` gets. By default all.
    analysis, changes, columns, task, participant_labels, session_labels, filters
        As in `fit`.
    seed, cores, overwrite, progress
        As in `fit`.
    **behaviour
        Any setting under `[behaviour]`, such as `regressors=["serial_steps"]`.

    Returns
    -------
    RegressorResult

    Raises
    ------
    InputError
        If the events or a setting are wrong, or a fit is not of these participants.

    Examples
    --------
    >>> import boldtrace
    >>> found = boldtrace.regressors("bids_example", "dual-system", pool=False)
    >>> events = found.events()["sub-01_task-samedifferent"]
    >>> "serial_steps" in set(events["trial_type"])
    True
    """
    more = {f"behaviour.{key}": value for key, value in behaviour.items()} | {"seed": seed}
    stated = state_settings(analysis, changes, columns, parameters, task, more)
    bids, named, threads = as_path(bids, "bids"), as_texts(model, "model"), as_cores(cores)
    kinds, folder = _formats(formats, out), None if out is None else as_path(out, "out")
    if folder:
        refuse_inputs(folder, bids, None)
    settings = stated.resolve("boldtrace regressors", uses.REGRESSORS, bids)
    fits = _given_fits(fit, named)
    labels = [one.label for one in fits] or named or [*filter(None, [settings.behaviour.model])]
    _refuse_idle(stated, bool(fits))
    if labels and not fits:
        refuse_idle_for_models(stated, labels, bool(named), settings)
    people = as_texts(participant_labels, "participant_labels")
    events = read_events(bids, settings, people, as_filters(filters, session_labels))
    for saved in fits:
        of_runs = RunColumns(events.study.runs, bids / "participants.tsv")
        events = replace(events, joined=of_runs.join(events.joined, saved.settings))
    names, spared = _files(folder, kinds, labels, bool(fits))
    people = [one.participant_id for one in events.study.participants]
    guards = overwrite, spared, people, settings.participants.exclude
    with results_folder(folder, "regressors", names, *guards) as new:
        joined = events.joined
        trials, runs = len(joined.table), len(events.runs)
        size = Note.info("trials_read", f"{trials:,} trials in {runs} runs.", count=trials)
        read = [size, *joined.notes]
        read += [
            Note.notice("rows_dropped", f"Left out {count:,} rows: {why}.", count=count, reason=why)
            for why, count in joined.dropped.items()
        ]
        _log.info("\n".join(read))
        if not fits:
            with blaming(bids):
                fits = events.fit(named, settings.seed, threads, stage(progress, "Fitting"))
            if new:
                write_fits(new / "fit", fits)
        return _analyse(events, fits, read, new, kinds, progress)


def _formats(given: Labels, out: AnyPath | None) -> Sequence[str]:
    for kind in (kinds := as_texts(given, "formats")):
        check_choice(kind, "formats", uses.FORMATS)
    if kinds and out is None:
        raise InputError("`formats` chooses among the files of `out`.", "Give `out` too.")
    return kinds or uses.FORMATS


def _given_fits(given: Any, named: Sequence[str]) -> list[Fit]:
    if given is None:
        return []
    if named:
        raise InputError("Both `model` and `fit` are given.", "Leave one of them out.")
    if isinstance(given, str | os.PathLike):
        return read_fits(as_path(given, "fit"))
    given = given.values() if isinstance(given, Mapping) else given
    fits = list(given) if isinstance(given, Iterable) else [given]
    if not fits or not all(isinstance(one, Fit) for one in fits):
        raise InputError("`fit` is no fit.", "Give what `boldtrace.fit` returned, or its folder.")
    if len({one.label for one in fits}) < len(fits):
        raise InputError("Two of the fits have the same label.", "Give one at a time.")
    return fits


def _refuse_idle(stated: StatedSettings, is_saved: bool) -> None:
    stated.refuse_idle(["events.sheet"], "A BIDS data set has no workbooks")
    stated.refuse_idle(["behaviour.compare"], "`regressors` compares nothing")
    if is_saved:
        if stated.parameters:
            raise InputError("--param cannot change a saved fit.", "Use --model to fit anew.")
        fitting = BehaviourSettings.model_fields.keys() - {"regressors", "correct", "model_file"}
        stated.refuse_idle(
            [f"behaviour.{name}" for name in fitting], "A saved fit is used as it is"
        )


def _files(
    folder: Path | None, formats: Sequence[str], labels: Sequence[str], is_saved: bool
) -> tuple[list[str], set[Path]]:
    """The patterns of what will be written, and the earlier files that stay."""
    names = [*(f"{name}.tsv" for name in _TABLES), *exported_files(formats, labels)]
    names += ["report.html", "dataset_description.json", ".bidsignore", "figures/model-*.svg"]
    fitted = [f"fit/{name}" for name in FILES]
    names += [] if is_saved else fitted
    # Exports of other models and formats have no successors here, and nor has a saved fit.
    earlier, replaced = (
        {file for name in patterns for file in (folder.glob(name) if folder else ())}
        for patterns in ([*exported_files(uses.FORMATS), *fitted], names)
    )
    return names, earlier - replaced


def _analyse(
    events: StudyEvents,
    fits: Sequence[Fit],
    read: Sequence[Note],
    folder: Path | None,
    formats: Sequence[str],
    progress: OnProgress,
) -> RegressorResult:
    every = {one.label: events.regressors(one) for one in fits}
    found: dict[str, tuple[Diagnostics, list[Note]]] = {}
    for one in fits:
        own, advance = every[one.label], stage(progress, f"Regressors of {one.label}")
        writing, checking = Progress(advance).split(1, 2)
        if folder:
            timing = events.study, events.runs, events.by_run(own), events.task_model
            write_regressors(folder, *timing, formats, writing)
        checked = events.diagnose(one, own, checking)
        notes = [
            Note.notice(
                "trials_dropped", f"Not fitted, {count:,} trials: {why}.", count=count, reason=why
            )
            for why, count in one.dropped.items()
        ]
        notes += [*one.notes, *own.notes, *checked.notes]
        _log.info("\n".join(f"{one.label}: {note}" for note in notes))
        found[one.label] = checked, notes
    by_model = [_tables(label, checked) for label, (checked, _) in found.items()]
    summary, runs, pairs = (
        pd.concat(own, ignore_index=True) for own in zip(*by_model, strict=True)
    )
    if folder:
        from ..analyses.behaviour.regressor_section import regressor_section
        from ..report.page import write_page

        describe_folder(folder)
        for name, table in zip(_TABLES, (summary, runs, pairs), strict=True):
            write_table(folder / f"{name}.tsv", table)
        sections = [regressor_section(every[key], *found[key], folder / "figures") for key in found]
        write_page(folder / "report.html", "Model regressors", sections, " ".join(read))
    return RegressorResult(
        by_name("fit", {one.label: one for one in fits}),
        summary,
        runs,
        pairs,
        (*read, *(note.at(label, model=label) for label in found for note in found[label][1])),
        events,
        by_name("fit", every),
    )


def _tables(label: str, found: Diagnostics) -> list[pd.DataFrame]:
    pairs = found.correlations.reset_index().melt("regressor", var_name="other", value_name="r")
    return [
        own.assign(model=label).reindex(columns=["model", *own.columns])
        for own in (found.summary, found.runs, pairs)
    ]
