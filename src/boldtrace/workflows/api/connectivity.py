"""`boldtrace.connectivity`."""

import logging
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from ...pipeline.display import notebook_html
from ...pipeline.errors import InputError
from ...pipeline.notes import with_notes
from ...rois.connectivity.graph import Graph
from ...rois.connectivity.storage import write_graphs
from ...rois.connectivity.study import analyse_connectivity
from ...rois.tables import Layout, read_centres
from ..analyses.connectivity.graph_drawing import to_svg
from ..analyses.connectivity.graph_section import edge_table, graph_summary, write_graph_report
from ..inputs.in_memory import saved_inputs
from ..inputs.series import SeriesFiles, read_runs
from ..inputs.stated_settings import (
    AnalysisSource,
    Changes,
    StatedSettings,
    as_texts,
    state_settings,
)
from ..report.page import picture
from . import uses
from .calling import (
    AnyPath,
    ByName,
    Labels,
    OnProgress,
    as_cores,
    as_seconds,
    by_name,
    check_choice,
    public,
    results_folder,
    scratch_folder,
    stage,
)

if TYPE_CHECKING:
    import networkx as nx

_WRITTEN = ("graph.json", "edges.tsv", "edge_coefficients.tsv", "graph.svg", "report.html")


@dataclass(frozen=True, repr=False, eq=False)
class ConnectivityResult:
    """The graph that each method found.

    Attributes
    ----------
    graphs : mapping of Graph
        By the method's name.
    graph : Graph
        That of the first method, which is the result.
    edges : DataFrame
        Its edges, as in `edges.tsv`.
    """

    graphs: ByName[Graph]

    @property
    def graph(self) -> Graph:
        return next(iter(self.graphs.values()))

    @property
    def edges(self) -> pd.DataFrame:
        return self.graph.edges

    def to_networkx(self, undirected: bool = True) -> "nx.DiGraph[str]":
        """The first graph. An undirected edge is there both ways, unless `undirected` is false."""
        return self.graph.to_networkx(undirected)

    def __repr__(self) -> str:
        return repr(self.graph)

    def _repr_html_(self) -> str:
        sentence, cautions = graph_summary(self.graph)
        with scratch_folder() as folder:
            (file := folder / "graph.svg").write_text(to_svg(self.graph), encoding="utf-8")
            drawing = picture(file, sentence, linked=False)
        return notebook_html("Directed graph", cautions, drawing, edge_table(self.graph))


@public
def connectivity(
    series: Any,
    *,
    tr: float | None = None,
    start_time: float | None = None,
    events: Any = None,
    confounds: Any = None,
    method: Labels = None,
    out: AnyPath | None = None,
    coordinates: AnyPath | pd.DataFrame | None = None,
    sheet: str | None = None,
    volumes_in: Literal["rows", "columns"] | None = None,
    analysis: AnalysisSource = None,
    changes: Changes = None,
    columns: Changes = None,
    task: str | None = None,
    participant_labels: Labels = None,
    session_labels: Labels = None,
    seed: int | None = None,
    cores: int | None = None,
    overwrite: bool = False,
    progress: OnProgress = None,
    **settings: Any,
) -> ConnectivityResult:
    """Find a directed graph from participants' region series.

    Parameters
    ----------
    series : DataFrame, array, path, or a list or dictionary of them
        Uncleaned series, with a row for each volume and a column for each region. A list has one
        for each participant. A dictionary's keys are participants, and its values a run or a list
        of runs. A path may be a pattern, and its `sub-` entity says whose it is.
    tr : float, optional
        Seconds between volumes. By default that of each file's sidecar.
    start_time : float, optional
        When the first volume was sampled, in seconds on the events' clock. By default the
        sidecar's `StartTime`, or else 0.
    events : DataFrame, path, or a list or dictionary of them, optional
        BIDS events, whose responses are removed: one table for all, or one for each run, given
        as `series` is.
    confounds : DataFrame, path, or a list or dictionary of them, optional
        fMRIPrep's confounds for each run, given as `series` is.
    method : str or list of str, optional
        "images" (IMaGES, the default), "ges", "direct-lingam", "ica-lingam" or "ges-lingam". The
        first method gives the result, and any others are shown beside it.
    out : path, optional
        A folder for `edges.tsv`, `graph.json`, a drawing and `report.html`. By default nothing is
        written.
    coordinates : DataFrame or path, optional
        `region`, `x`, `y` and `z` in mm, for a glass brain.
    sheet : str, optional
        The sheet or MATLAB variable, where a file has several.
    volumes_in : {"rows", "columns"}, optional
        For series without names. By default rows, if they outnumber the columns.
    analysis, changes, columns, task, participant_labels, session_labels
        As in `fit`.
    seed, cores, overwrite, progress
        As in `fit`.
    **settings
        Any setting under `[connectivity]`, such as `forbid=["a -> b"]` or `resamples=0`.

    Returns
    -------
    ConnectivityResult

    Raises
    ------
    InputError
        If a table or a setting is wrong.
    AnalysisError
        If no participant has enough data.

    Examples
    --------
    >>> import boldtrace, numpy as np, pandas as pd
    >>> random = np.random.default_rng(0)
    >>> def simulated():
    ...     a, b, c = random.exponential(size=(3, 400))
    ...     return pd.DataFrame({"a": a, "b": b + 0.6 * a, "c": c})
    >>> found = boldtrace.connectivity([simulated() for _ in range(8)], tr=2)
    >>> found.edges[["source", "target", "directed"]]
      source target  directed
    0      a      b      True
    """
    methods, threads = as_texts(method, "method"), as_cores(cores)
    chosen = {"method": next(iter(methods), None), "compare": methods[1:] or None} | settings
    more = {f"connectivity.{key}": value for key, value in chosen.items()} | {"seed": seed}
    stated = state_settings(analysis, changes, columns, (), task, more)
    resolved = stated.resolve("boldtrace connectivity", uses.CONNECTIVITY)
    check_choice(volumes_in, "volumes_in", ("rows", "columns"))
    people = as_texts(participant_labels, "participant_labels")
    with saved_inputs() as inputs:
        files = SeriesFiles(
            inputs.files(series, "series", "series"),
            as_seconds(tr, "tr"),
            inputs.files(events, "events", "table"),
            inputs.files(confounds, "confounds", "table"),
            Layout(sheet, volumes_in),
            as_seconds(start_time, "start_time"),
        )
        if not files.tables:
            raise InputError("No series are given.", "Give a table for each participant.")
        if people or resolved.participants.exclude:
            inputs.require_names("Participants are chosen by name")
        _refuse_idle(stated, files)
        read = read_runs(files, resolved, people, as_texts(session_labels, "session_labels"))
        names = {str(name) for own in read.runs.values() for name in own[0].table}
        places = inputs.file(coordinates, "coordinates", "table")
        centres = read_centres(places, names) if places else None
        for note in read.notes:
            logging.getLogger("boldtrace").info(note)
        sources = (*files.tables, *files.events, *files.confounds, places)
        guards = overwrite, sources, list(read.runs), resolved.participants.exclude
        with results_folder(out, "connectivity", _WRITTEN, *guards) as new:
            used, advance = (resolved.connectivity, resolved.glm), stage(progress, "Resampling")
            graphs = [
                replace(with_notes(g, read.notes), cautions=(*read.cautions, *g.cautions))
                for g in analyse_connectivity(
                    read.runs, *used, resolved.seed, threads, centres, advance
                )
            ]
            if new:
                write_graphs(graphs, new)
                write_graph_report(graphs, new)
    return ConnectivityResult(by_name("graph", {graph.method: graph for graph in graphs}))


def _refuse_idle(stated: StatedSettings, files: SeriesFiles) -> None:
    if not any("task-" in table.name for table in files.tables):
        stated.refuse_idle(["task"], "No table is named for a task")
        if stated.task:
            raise InputError("--task chooses tables by task- in their names.", "Leave it out.")
    if not files.events:
        stated.refuse_idle(uses.WITH_EVENTS, "No --events are given")
        if stated.columns:
            raise InputError("--column names columns of the events.", "Give --events too.")
    if not files.confounds:
        idle = (*uses.WITH_CONFOUNDS, "connectivity.confounds")
        stated.refuse_idle(idle, "No --confounds are given")
