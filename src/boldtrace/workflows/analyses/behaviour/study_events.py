"""A study's trials, with the fits and regressors that are made from them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd

from ....models.engine.progress import SILENT, Progress
from ....models.regressors.choice import choose_distinct
from ....models.regressors.diagnostics import Diagnostics, diagnose, movement_under_uncertainty
from ....models.regressors.quantities import Regressors, find_regressors, split_by_run
from ....models.regressors.timing import events_table, run_timings
from ....models.results import Fit
from ....pipeline.bids.layout import Study
from ....pipeline.bids.trials import Trials
from ....pipeline.errors import InputError
from ....pipeline.glm.model import TaskModel
from ...analysis import Analysis
from ...behaviour_fits import fit_behaviour

# Diagnostics hardly depend on it.
_USUAL_REPETITION_TIME = 2.0


@dataclass(frozen=True)
class StudyEvents:
    """Each run's trials by the run's name, and all of them `joined`."""

    study: Study
    analysis: Analysis
    runs: dict[str, Trials]
    joined: Trials

    @property
    def task_model(self) -> TaskModel:
        return TaskModel(self.analysis.glm, correct=self.analysis.behaviour.correct)

    def fit(
        self,
        labels: Sequence[str],
        seed: int,
        threads: int = 1,
        progress: Callable[[int, int], None] | None = None,
    ) -> list[Fit]:
        """Pooled over participants unless the analysis says otherwise, as in `run`."""
        behaviour = self.analysis.behaviour
        if not (labels := labels or ([behaviour.model] if behaviour.model else [])):
            raise InputError("No model is named.", "Give --model, --fit or behaviour.model.")
        if behaviour.pool is None:
            behaviour = behaviour.model_copy(update={"pool": len(self.study.participants) > 1})
        analysis = self.analysis.model_copy(update={"behaviour": behaviour, "seed": seed})
        return fit_behaviour(
            self.joined.table, labels, analysis, threads, progress, self.joined.levels
        )

    def regressors(self, fit: Fit | None, chosen: Sequence[str] | None = None) -> Regressors:
        """By default `chosen` is behaviour.regressors, which are those of behaviour.model, or
        failing that all the quantities that can share a design."""
        if chosen is not None:
            return find_regressors(fit, self.joined.table, chosen)
        behaviour = self.analysis.behaviour
        if behaviour.regressors and (fit is None or behaviour.model in (None, fit.settings.model)):
            return find_regressors(fit, self.joined.table, behaviour.regressors)
        every = find_regressors(fit, self.joined.table)
        return choose_distinct(every, self.joined, self.task_model)

    def by_run(self, regressors: Regressors) -> dict[str, Regressors]:
        found = split_by_run(regressors, self.joined.table)
        return {run: found.get(run) or regressors.select(pd.Index([], int)) for run in self.runs}

    def for_nilearn(self, regressors: Regressors) -> dict[str, pd.DataFrame]:
        return {
            run: events_table(run_timings(self.runs[run], own, self.task_model))
            for run, own in self.by_run(regressors).items()
        }

    def diagnose(
        self, fit: Fit | None, regressors: Regressors, progress: Progress = SILENT
    ) -> Diagnostics:
        times = {
            run.name: run.repetition_time
            if "RepetitionTime" in run.metadata
            else _USUAL_REPETITION_TIME
            for run in self.study.runs
        }
        movement = movement_under_uncertainty(fit, self.joined.table, regressors)
        return diagnose(
            self.runs, self.by_run(regressors), self.task_model, times, movement, progress
        )
