"""A study's trials, with the fits and regressors that are made from them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from ....models.engine.progress import SILENT, Progress
from ....models.regressors.choice import choose_distinct
from ....models.regressors.diagnostics import Diagnostics, diagnose, movement_under_uncertainty
from ....models.regressors.quantities import (
    Regressors,
    find_regressors,
    regressor_names,
    split_by_run,
)
from ....models.regressors.timing import events_table, run_timings
from ....models.results import Fit
from ....pipeline.bids.layout import Study
from ....pipeline.bids.trials import Trials
from ....pipeline.errors import InputError
from ....pipeline.glm.model import TaskModel
from ....pipeline.notes import Note
from ....pipeline.wording import listed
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
        """By default `chosen` is behaviour.regressors, or else all that can share a design.

        A model other than behaviour.model takes those that it has, with a caution on the rest.
        """
        table, behaviour = self.joined.table, self.analysis.behaviour
        if chosen is not None:
            return find_regressors(fit, table, chosen)
        chosen, notes = behaviour.regressors, list[Note]()
        if fit is not None and behaviour.model not in (None, fit.settings.model):
            known = {*regressor_names(fit), *table}
            if lacking := [name for name in chosen if name not in known]:
                chosen = [name for name in chosen if name in known]
                instead = listed(chosen) or "the model's own quantities"
                text = (
                    f"behaviour.regressors names {listed(lacking)}, which '{fit.label}' does not "
                    f"give. The design has {instead}; choose with --set behaviour.regressors."
                )
                notes.append(Note.caution("regressors_lacking", text, regressors=lacking))
        found = find_regressors(fit, table, chosen)
        found = found if chosen else choose_distinct(found, self.joined, self.task_model)
        return replace(found, notes=(*notes, *found.notes))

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
