"""What the study's report is written from, and the form in which an analysis adds to it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...models.registry import load_models
from ...models.results import Fit
from ...models.saved import read_fits
from ...pipeline import output_names
from ...pipeline.bids.layout import LeftOut, Run
from ...pipeline.bids.trials import Trials
from ...pipeline.citations import Prose
from ...pipeline.glm.checks import CHECK_COLUMNS
from ...pipeline.glm.design.matrix import response_times
from ...pipeline.inference.files import stored_method
from ...pipeline.inference.maps import GroupMap
from ...pipeline.inference.method import GroupMethod
from ...pipeline.notes import Note, load_notes
from ...pipeline.outputs import read_json
from ...pipeline.preprocess.bold.names import RunFiles
from ...pipeline.tables import read_table
from ..analysis import Analysis
from ..destination.output_folder import OutputFolder
from ..report.page import Answer, Section
from .behaviour.stored_regressors import Catalogue, read_catalogue
from .first_level.run_measures import read_run_measures
from .group.map_files import map_sidecar, stored_map
from .left_out import missing_participants
from .named_tests import NamedTest, named_tests
from .step_names import FIT_STEP


@dataclass(frozen=True)
class Contribution:
    """An analysis's part of the report.

    `cautions` and `answers` are for the first screen. Sections of `findings` follow in the order of
    the analyses, and then those of `support` in reverse, from the results back to the raw data.
    `methods` are the sentences of its paragraph, each `Cited` if it names a work.
    """

    cautions: Sequence[Note] = ()
    answers: Sequence[Answer] = ()
    findings: Sequence[Section] = ()
    support: Sequence[Section] = ()
    methods: Sequence[Prose] = ()


@dataclass(frozen=True)
class Results:
    """`runs` are by participant. `finished` names the group steps whose files can be read.

    `acquisitions` says how each run, by its name, was scanned and prepared. `groups` has each
    participant's labels in the columns that the group tests compare.
    """

    name: str
    folder: OutputFolder
    analysis: Analysis
    runs: dict[str, tuple[Run, ...]]
    left_out: tuple[LeftOut, ...]
    failures: list[str]
    warnings: list[Note]
    finished: set[str]
    trials: Callable[[Run], Trials]
    cautions: list[Note]
    acquisitions: Mapping[str, Mapping[str, Any]]
    groups: pd.DataFrame
    participants_file: Path

    @cached_property
    def missing(self) -> dict[str, str]:
        """Why each participant who has no run left has none."""
        return missing_participants(self.left_out, self.runs)

    @cached_property
    def run_measures(self) -> dict[str, dict[str, dict[str, float]]]:
        return read_run_measures(self.folder, self.runs)

    @property
    def all_runs(self) -> list[Run]:
        return [run for runs in self.runs.values() for run in runs]

    @property
    def imported(self) -> bool:
        """Whether the runs were preprocessed elsewhere."""
        return any(run.preprocessed and run.preprocessed.metadata for run in self.all_runs)

    def group_map(
        self, test: NamedTest, desc: str | None = None, model: str | None = None
    ) -> GroupMap | None:
        """A step that failed has kept its earlier files, which are not of this analysis."""
        is_current = test.step_of(model) in self.finished
        return stored_map(self.folder, test.name, desc, model) if is_current else None

    @cached_property
    def tests(self) -> list[NamedTest]:
        return [test for test in named_tests(self.analysis) if self.finished.issuperset(test.needs)]

    @property
    def adjusted(self) -> bool:
        """Whether the conditions' GLM models response time."""
        return self.analysis.glm.adjust_response_time and self.timed

    @cached_property
    def timed(self) -> bool:
        """Whether any trial has a response time."""
        return any(np.isfinite(response_times(self.trials(run))).any() for run in self.all_runs)

    @property
    def comparison(self) -> str:
        """What maps and region tests ask over participants, unless it is the plain mean."""
        group = self.analysis.group
        if group.test == "mean" and not group.covariates and not group.sessions:
            return ""
        for method in self.map_methods().values():
            if method.test.tested and method.test.model != "conjunction":
                return f"The test over participants is of {method.test.tested}."
        paired = " of session {} minus session {}".format(*group.sessions) if group.sessions else ""
        return f"The test is of {'the mean' if group.test == 'mean' else group.test}{paired}."

    def sides(self, test: NamedTest, model: str | None = None) -> tuple[str, str]:
        """What each sign of a test's effect means, under a named group test or the default one."""
        group = self.analysis.group
        if not group.tests[model].term if model else group.test == "mean" and not group.sessions:
            return test.sides
        return f"The effect on {test.name} is positive", f"The effect on {test.name} is negative"

    @cached_property
    def region_notes(self) -> list[Note]:
        """Wherever a region is not just as its settings define it. Each has `region` and `run`."""
        return [
            note.with_values(run=run.name)
            for run in self.all_runs
            if self.analysis.regions
            and (file := self.folder.run_file(run, output_names.REGION_SERIES_SIDECAR)).exists()
            for note in load_notes(read_json(file))
        ]

    def map_methods(self, model: str | None = None) -> dict[str, GroupMethod]:
        """How each map was made, under a named group test or the default one."""
        names = (test.name for test in self.tests if test.step_of(model) in self.finished)
        files = {name: map_sidecar(self.folder, name, None, model) for name in names}
        methods = {name: stored_method(read_json(file)) for name, file in files.items()}
        return {name: one for name, one in methods.items() if isinstance(one, GroupMethod)}

    @cached_property
    def catalogue(self) -> Catalogue:
        return read_catalogue(self.folder) if FIT_STEP in self.finished else Catalogue()

    @cached_property
    def fits(self) -> list[Fit]:
        exists = FIT_STEP in self.finished and self.folder.group_file("fits.tsv").exists()
        load_models(self.analysis.behaviour.model_file)
        return read_fits(self.folder.group, self.folder.prefix) if exists else []

    @cached_property
    def estimability(self) -> pd.DataFrame:
        if self.analysis.events.rest:
            return pd.DataFrame(columns=pd.Index(CHECK_COLUMNS))
        files = (self.folder.subject_file(name, output_names.ESTIMABILITY) for name in self.runs)
        return pd.concat([read_table(file) for file in files], ignore_index=True)

    @cached_property
    def sidecars(self) -> list[dict[str, Any]]:
        """Of each preprocessed run."""
        return [
            run.preprocessed.metadata
            if run.preprocessed and self.imported
            else read_json(RunFiles(self.folder.root / run.folder, run.name).sidecar)
            for run in self.all_runs
        ]
