"""Each participant's effects in the regions, fitted to their stored series."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ....pipeline import output_names
from ....pipeline.bids.layout import Run
from ....pipeline.glm.estimates import Effects, effects_at_mean_speed, subject_effects
from ....pipeline.glm.fit import summarise_run
from ....pipeline.glm.model import TaskModel
from ....pipeline.inference.regions import region_session_difference
from ....pipeline.tables import read_table
from ....rois.coupling.seeds import Couplings
from ...destination.output_folder import OutputFolder
from ...stages.step import Context
from ..behaviour.stored_regressors import current_catalogue, with_regressors
from ..cohort import Cohort, Reading
from ..first_level.task_models import Contrasts, regressor_model
from ..group.questions import Question
from ..group.row_bases import row_bases, with_basis
from .stored_series import run_series


@dataclass(frozen=True)
class RegionModels:
    """What is fitted and tested in each region. `contrasts` are those of a model's regressors."""

    reading: Reading
    model: TaskModel
    contrasts: Contrasts
    conjunctions: Mapping[str, Sequence[str]]
    couplings: Couplings


class RegionEffects:
    """The effects that each test across participants takes. No set of runs is fitted twice."""

    def __init__(self, context: Context, cohort: Cohort, models: RegionModels) -> None:
        self.cohort, self.models = cohort, models
        catalogue, model = current_catalogue(context, cohort.folder), models.model
        self._second = regressor_model(
            model, catalogue.tested, catalogue.durations, models.contrasts
        )
        self.backed_by = catalogue.backed_by
        self._bases = row_bases({**model.contrasts, **models.contrasts}, model.factors)
        self._fitted: dict[tuple[str, ...], Effects] = {}
        series = cohort.folder.run_file(cohort.all_runs[0], output_names.REGION_SERIES)
        self.regions = list(read_table(series))

    def of(self, question: Question) -> dict[str, Effects]:
        """By scan; or by participant, as the difference between the question's two sessions."""
        sessions, fitted = question.settings.sessions, {}
        for scan, runs in question.scans(self.cohort.runs).items():
            parts = [[run for run in runs if run.session == label] for label in sessions] or [runs]
            if all(parts):
                fitted[scan] = list(map(self._fit, parts))
        return {
            scan: self._with_bases(region_session_difference(*own) if sessions else own[0])
            for scan, own in effects_at_mean_speed(fitted, question.compares).items()
        }

    def _fit(self, runs: Sequence[Run]) -> Effects:
        if (key := tuple(run.name for run in runs)) not in self._fitted:
            self._fitted[key] = _effects(self.cohort.folder, runs, self.models, self._second)
        return self._fitted[key]

    def _with_bases(self, found: Effects) -> Effects:
        estimates, unadjusted = (
            {name: with_basis(one, self._bases.get(name)) for name, one in own.items()}
            for own in (found.estimates, found.unadjusted)
        )
        return replace(found, estimates=estimates, unadjusted=unadjusted)


def _effects(
    folder: OutputFolder, runs: Sequence[Run], models: RegionModels, second: TaskModel
) -> Effects:
    """A participant's effects in each region: of the conditions, regressors and seeds."""
    first_fits, second_fits, stored = [], [], []
    for run in runs:
        stored.append(run_series(folder, one := models.reading.data(run)))
        series = stored[-1].table.to_numpy(float)
        if not models.reading.events.rest:
            fit = summarise_run(series, one.trials, one.scan, models.model, one.confounds)
            first_fits.append((run.name, fit))
        if second.slope_names:
            trials = with_regressors(folder, run, one.trials)
            fit = summarise_run(series, trials, one.scan, second, one.confounds)
            second_fits.append((run.name, fit))
    effects, more = subject_effects(first_fits), subject_effects(second_fits)
    return Effects(
        effects.estimates | more.estimates | models.couplings.among_regions(stored),
        effects.unadjusted | more.unadjusted,
        effects.runs | more.runs,
    )
