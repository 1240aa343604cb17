"""The couplings that an analysis asks for, for any features of a subject's runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...pipeline.arrays import Array
from ...pipeline.errors import AnalysisError
from ...pipeline.glm.contrasts import parse_contrast
from ...pipeline.glm.estimates import Estimate
from ...pipeline.glm.settings import GlmSettings
from ...pipeline.notes import Note
from ..cleaning import RunSeries
from ..connectivity.settings import ConnectivitySettings
from .correlation import CORRELATION, correlate_seed
from .estimates import RunCoupling, combine_couplings
from .ppi import fit_ppi
from .settings import PpiSettings, SeedMapSettings


@dataclass(frozen=True)
class Couplings:
    """Each gPPI and seed map by its name, with the settings for cleaning the series."""

    asked: Mapping[str, PpiSettings | SeedMapSettings] = field(default_factory=dict)
    settings: ConnectivitySettings = field(default_factory=ConnectivitySettings)
    glm: GlmSettings = field(default_factory=GlmSettings)

    def fit(self, data: Array, run: RunSeries, notes: list[Note]) -> dict[str, RunCoupling]:
        """One run's `data` [time, feature]. `notes` is told of any coupling that it cannot give."""
        fits = {}
        for name, one in self.asked.items():
            try:
                if run.table[one.seed].isna().to_numpy().all():
                    raise AnalysisError(f"The seed '{one.seed}' is missing from it.")
                own = replace(run, table=run.table[[one.seed]])
                if isinstance(one, PpiSettings):
                    contrast = parse_contrast(one.contrast)
                    fits[name] = fit_ppi(data, own, one.seed, contrast, self.settings, self.glm)
                else:
                    fits[name] = correlate_seed(data, own, one, self.settings, self.glm)
            except AnalysisError as error:
                notes.append(_omitted(name, error).in_run(run.name))
        return fits

    def combine(
        self, runs: Sequence[Mapping[str, RunCoupling]], notes: list[Note]
    ) -> dict[str, Estimate]:
        """A subject's estimates, from what `fit` gave for each run."""
        estimates = {}
        for name, one in self.asked.items():
            contrast = parse_contrast(one.contrast) if isinstance(one, PpiSettings) else CORRELATION
            try:
                if own := [fits[name] for fits in runs if name in fits]:
                    estimates[name] = combine_couplings(own, contrast)
            except AnalysisError as error:
                notes.append(_omitted(name, error))
        return estimates

    def among_regions(self, runs: Sequence[RunSeries]) -> dict[str, Estimate]:
        """With the runs' own regions as the features. A seed has no coupling with itself."""
        fits = [self.fit(run.table.to_numpy(float), run, []) for run in runs]
        estimates = self.combine(fits, [])
        for name, one in estimates.items():
            is_seed = np.asarray(runs[0].table.columns == self.asked[name].seed)
            one.effect[is_seed] = one.variance[is_seed] = np.nan
        return estimates


def _omitted(name: str, error: AnalysisError) -> Note:
    text = f"Left out of '{name}'. {error.cause}"
    return Note.notice("test_omitted", text, test=name, reason=error.cause)
