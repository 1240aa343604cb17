"""The action that maps one participant's coupling with each seed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ....pipeline.arrays import Array
from ....pipeline.bids.layout import LeftOut, Run
from ....pipeline.glm.statmap import StatMap, map_stem, write_map
from ....pipeline.imaging.series import smooth_in_place
from ....pipeline.notes import Note, store_notes
from ....rois.coupling.estimates import RunCoupling
from ....rois.coupling.seeds import Couplings
from ....rois.coupling.settings import PpiSettings
from ...destination.output_folder import OutputFolder
from ...stages.step import Context
from ..cohort import Reading
from ..first_level.fitting import read_voxels
from ..regions.stored_series import run_series
from .named_tests import FISHER_Z, SLOPE


@dataclass(frozen=True)
class _Fitted:
    fits: Mapping[str, RunCoupling]
    mask: Array
    affine: Array
    notes: Sequence[Note]


def write(
    context: Context,
    folder: OutputFolder,
    runs: Sequence[Run],
    reading: Reading,
    couplings: Couplings,
    sessions: Sequence[str],
) -> list[LeftOut]:
    """Write the maps of all runs, and of each of the `sessions`."""
    participant_id = runs[0].participant_id
    left_out = [one for one in context.left_out if one.participant_id == participant_id]
    runs = [run for run in runs if run.name not in {one.run for one in left_out}]
    fitted = [_fit(folder, run, reading, couplings, context.threads) for run in runs]
    for session in (None, *sessions):
        pairs = zip(runs, fitted, strict=True)
        if own := [one for run, one in pairs if session in (None, run.session)]:
            _write(own, couplings, *folder.subject_maps(participant_id, session))
    return left_out


def _fit(
    folder: OutputFolder, run: Run, reading: Reading, couplings: Couplings, threads: int
) -> _Fitted:
    series, notes = read_voxels(one := reading.data(run)), list[Note]()
    smooth_in_place(series, couplings.glm.smoothing, threads)
    fits = couplings.fit(series.data, run_series(folder, one), notes)
    return _Fitted(fits, series.mask, series.affine, notes)


def _write(runs: Sequence[_Fitted], couplings: Couplings, folder: Path, prefix: str) -> None:
    mask, notes = np.any([run.mask for run in runs], axis=0), [n for run in runs for n in run.notes]
    fits = [{name: fit.widened(run.mask[mask]) for name, fit in run.fits.items()} for run in runs]
    for name, estimate in couplings.combine(fits, notes).items():
        volumes = np.full((3, *mask.shape), np.nan, np.float32)
        volumes[:, mask] = estimate.effect, estimate.variance, estimate.z
        asked = couplings.asked[name]
        entries = {
            "Contrast": name,
            "Seed": asked.seed,
            "EffectUnits": SLOPE if isinstance(asked, PpiSettings) else FISHER_Z,
            "Runs": sum(name in run.fits for run in runs),
            **store_notes([note for note in notes if note.values["test"] == name]),
        }
        found = StatMap(volumes[0], volumes[1], volumes[2], runs[0].affine)
        write_map(folder, map_stem(prefix, name), found, entries)
