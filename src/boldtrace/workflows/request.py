"""From what a user asks for to a study and its settings."""

import tomllib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from ..pipeline.bids.derivatives import find_preprocessed
from ..pipeline.bids.discovery import Filters, find_events, find_study
from ..pipeline.bids.layout import Run, Study
from ..pipeline.bids.trials import Trials, has_events, read_trials
from ..pipeline.errors import InputError
from .analyses.first_level.rest import as_rest, may_be_rest
from .analyses.first_level.study_wide import is_settled, settled
from .analysis import Analysis
from .inputs.behaviour import read_study_trials
from .inputs.drafting import Draft, draft_analysis, draft_rest
from .inputs.own_models import admit_model_files, with_model_file
from .inputs.unused_settings import idle_notes
from .settings_file import change_analysis, find_analysis, load_analysis

Item = TypeVar("Item")

_DRAFTED_FROM = 200  # runs


@dataclass(frozen=True)
class Request:
    """A BIDS folder, the part of it to analyse, and the settings.

    `analysis` is the settings or their file; by default `code/analysis.toml` in the data set, or
    else a draft from its events. `changes`, `columns` and `parameters` are as on the command line.
    """

    bids: Path | str
    analysis: Analysis | Path | str | None = None
    task: str | None = None
    participant_labels: Sequence[str] = ()
    filters: Filters = field(default_factory=dict)
    derivatives: Path | str | None = None
    changes: Sequence[str] = ()
    columns: Sequence[str] = ()
    parameters: Sequence[str] = ()

    @property
    def is_drafted(self) -> bool:
        return self.analysis is None and find_analysis(Path(self.bids)) is None

    @property
    def settings_file(self) -> Path | None:
        if isinstance(self.analysis, Analysis):
            return None
        return Path(self.analysis) if self.analysis else find_analysis(Path(self.bids))

    @property
    def stated_task(self) -> str | None:
        return self._stated().task

    def resolve(self) -> tuple[Study, Analysis]:
        analysis = self._changed(self.draft().text) if self.is_drafted else self._stated()
        admit_model_files(analysis, self.changes, is_named=self.analysis is not None)
        analysis = with_model_file(analysis)
        study = self._find(find_study, analysis, self.participant_labels)
        if may_be_rest(analysis, study.task) and self._lacks_events(study, analysis):
            analysis = as_rest(analysis)
        changes = [*self.changes, *["behaviour.parameters=[]"] * bool(self.parameters)]
        idle = idle_notes(analysis, changes, imported=self.derivatives is not None)
        study = replace(study, notes=(*study.notes, *idle))
        return study, self._settled(analysis.model_copy(update={"task": study.task}))

    def draft(self, alone: bool = False) -> Draft:
        """Drafted from all participants, so that jobs for one each agree on the settings.

        A draft that is wanted `alone` is of the chosen participants, and needs readable events.
        """
        analysis = self._changed("")
        study = self._find(find_events, analysis, self.participant_labels if alone else ())
        if analysis.events.rest or self._lacks_events(study, analysis):
            return draft_rest(study.task, analysis)
        runs = _readable(evenly_spaced(study.runs, _DRAFTED_FROM), analysis)
        if alone and not runs:
            read_study_trials(study, analysis)
        return draft_analysis(study.task, runs, analysis)

    def _lacks_events(self, part: Study, analysis: Analysis) -> bool:
        """Whether no participant's run has events, so that jobs for one each agree."""
        if not part.runs or any(map(has_events, part.runs)):
            return False
        return not any(map(has_events, self._find(find_events, analysis, ()).runs))

    def _settled(self, analysis: Analysis) -> Analysis:
        """Settled from all participants' events, so that jobs for one each agree."""
        if is_settled(analysis):
            return analysis
        runs = self._find(find_events, analysis, ()).runs
        # A rare level may be in any run.
        chosen = runs if analysis.factors else evenly_spaced(runs, _DRAFTED_FROM)
        return settled(analysis, _readable(chosen, analysis))

    def _find(self, find: Callable[..., Study], analysis: Analysis, labels: Sequence[str]) -> Study:
        part = analysis.task, labels, analysis.participants.exclude, self.filters
        if self.derivatives is None:
            return find(Path(self.bids), *part)
        return find_preprocessed(Path(self.bids), Path(self.derivatives), *part)

    def _stated(self) -> Analysis:
        if isinstance(self.analysis, Analysis):
            return self._changed(self.analysis)
        return load_analysis(
            self.settings_file, self.changes, self.columns, self.parameters, self.task
        )

    def _changed(self, base: Analysis | str) -> Analysis:
        content = tomllib.loads(base) if isinstance(base, str) else base.model_dump()
        return change_analysis(content, self.changes, self.columns, self.parameters, self.task)


def _readable(runs: Sequence[Run], analysis: Analysis) -> list[Trials]:
    found = []
    for run in runs:
        with suppress(InputError):  # the checks name each such run
            found.append(read_trials(run, analysis.events))
    return found


def evenly_spaced(items: Sequence[Item], most: int) -> list[Item]:
    count = min(most, len(items))
    return [items[number * len(items) // count] for number in range(count)]
