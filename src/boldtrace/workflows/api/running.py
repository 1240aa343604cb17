"""`boldtrace.run`."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, get_args

from ...pipeline.errors import InputError
from ..inputs.stated_settings import AnalysisSource, Changes, state_settings
from ..job import Level, Until
from ..running import run_study
from ..stages.scheduling import Resources
from .calling import (
    AnyPath,
    FilterSource,
    Labels,
    OnProgress,
    as_count,
    as_path,
    check_choice,
    public,
)
from .checking import study_request
from .results import StudyResults, open_results


@public
def run(
    bids: AnyPath,
    out: AnyPath,
    analysis: AnalysisSource = None,
    *,
    changes: Changes = None,
    columns: Changes = None,
    task: str | None = None,
    participant_labels: Labels = None,
    session_labels: Labels = None,
    filters: FilterSource = None,
    derivatives: AnyPath | None = None,
    level: Level | None = None,
    until: Until | None = None,
    seed: int | None = None,
    cores: int | None = None,
    memory: float | None = None,
    plugin: str = "local",
    plugin_args: Mapping[str, Any] | None = None,
    work: AnyPath | None = None,
    overwrite: bool = False,
    progress: OnProgress = None,
) -> StudyResults:
    """Analyse a BIDS study, from raw scans to a report. Only what is out of date is done again.

    A run or a step that fails does not raise an exception, so that the rest can go on. It is logged
    as a warning, and named in the result's `failures`. A script needs no `__main__` guard.

    Parameters
    ----------
    bids : path
        The top of the data set.
    out : path
        The folder for the results.
    analysis : path or dict, optional
        All the settings, in place of the data set's `code/analysis.toml`. Without either, they are
        drafted from the events.
    changes : dict, optional
        Changes to those settings, as `{"glm.smoothing": 8}` or `{"glm": {"smoothing": 8}}`.
    columns, task, participant_labels, session_labels, filters
        As in `fit`.
    derivatives : path, optional
        Start from fMRIPrep's output.
    level : {"participant", "group"}, optional
        Run only the first level or only the second level. By default, both are run.
    until : {"preprocess", "glm"}, optional
        Stop after this stage.
    seed : int, optional
        The seed of every random draw. By default, the settings' seed or 0.
    cores : int, optional
        How many cores to use; by default, all that the job has. The results do not depend on it.
    memory : float, optional
        How much memory to use, in GB. By default, all that the job has.
    plugin : str
        Where steps run: "local", "slurm", or the name of any of Nipype's plugins.
    plugin_args : dict, optional
        That plugin's arguments.
    work : path, optional
        A folder for scratch files, which are never needed again.
    overwrite : bool
        Allow a study's results to be replaced by those of a part of it, or of another study.
    progress : callable, optional
        A function that is called with each finished step's title, the steps done and their total.

    Returns
    -------
    StudyResults
        As `load_results` gives them, with the `summary` of this job.

    Raises
    ------
    InputError
        If a fault stops the whole study. Nothing is then written.

    Examples
    --------
    >>> import boldtrace
    >>> results = boldtrace.run("bids_example", "results", changes={"glm.smoothing": 8})
    >>> results.failures
    ()
    >>> results.report.name
    'report.html'
    """
    check_choice(level, "level", get_args(Level))
    check_choice(until, "until", get_args(Until))
    if memory is not None and not (isinstance(memory, Real) and float(memory) > 0):
        raise InputError(f"`memory` is {memory!r}.", "Give a number of GB.")
    stated = state_settings(analysis, changes, columns, (), task, {"seed": seed})
    request = study_request(bids, stated, participant_labels, session_labels, filters, derivatives)
    resources = Resources(
        cores=None if cores is None else as_count(cores, "cores"),
        memory=memory,
        plugin=str(plugin),
        plugin_args=plugin_args or {},
        work=None if work is None else as_path(work, "work"),
    )

    def observe(step: Any, _: Any, done: int, total: int) -> None:
        if progress:
            progress(step.title, done, total)

    folder = as_path(out, "out")
    summary = run_study(request, folder, level, until, resources, observe, overwrite=overwrite)
    for failure in summary.failures:
        logging.getLogger("boldtrace").warning("Failed: %s", failure)
    return replace(open_results(summary.folder.root, summary.folder.task), summary=summary)
