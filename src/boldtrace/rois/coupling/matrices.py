"""Matrices of correlation and of partial correlation among regions, for each scan."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...pipeline.arrays import Array
from ...pipeline.errors import AnalysisError
from ...pipeline.glm.design.matrix import MIN_DOF
from ...pipeline.glm.settings import GlmSettings
from ...pipeline.notes import Note
from ...pipeline.wording import name_some
from ..cleaning import CleanedRun, chosen_confounds
from ..connectivity.inputs import MIN_VOLUMES
from ..connectivity.samples import standardise
from ..connectivity.settings import ConnectivitySettings
from ..connectivity.study import Runs, clean_runs, complete_runs
from .correlation import fisher_z

KINDS = ("correlation", "partial")
_MOST_LEFT_OUT = 0.2  # of the scans, as for a region that some lack
_SINGULAR = 1e-8  # the least eigenvalue of a correlation matrix that can be inverted


@dataclass(frozen=True)
class Matrices:
    """Each scan's matrix [region, region] of one kind, as Fisher's z with 0 on the diagonal.

    `shrinkage` is the weight of the identity in each correlation matrix that was inverted.
    """

    scans: dict[str, Array]
    shrinkage: float
    notes: tuple[Note, ...]


class RegionMatrices:
    """The matrices of a study's uncleaned runs, which are cleaned as for the graph.

    Partial correlations keep the global signal by default. It is nearly the mean of a
    parcellation's regions, so without it each would seem to oppose all the others.
    """

    def __init__(
        self, runs: Runs, settings: ConnectivitySettings, glm: GlmSettings, threads: int = 1
    ) -> None:
        given = [str(name) for own in runs.values() for run in own for name in run.table]
        runs, self.cautions = complete_runs(runs, settings)
        every = [run for own in runs.values() for run in own]
        if not every:
            raise AnalysisError("No run has all the regions.", " ".join(self.cautions[:2]))
        self.regions = [name for name in dict.fromkeys(given) if name in every[0].table]
        self.confounds: dict[str, tuple[str, ...]] = {}
        self._cleaned: dict[str, dict[str, CleanedRun]] = {}
        for kind in KINDS:
            names = [chosen_confounds(r.confounds, settings, glm, kind != "partial") for r in every]
            self.confounds[kind] = tuple(n for n in names[0] if all(n in own for own in names))
            own = settings.model_copy(update={"confounds": self.confounds[kind]})
            self._cleaned[kind], failures = clean_runs(runs, own.condition, own, glm, threads)
            self.cautions += [note for note in failures if note not in self.cautions]

    def of(self, kind: str, scans: Mapping[str, Iterable[str]]) -> Matrices:
        """`scans` names the runs to join, such as a participant's or those of one session."""
        cleaned, series, dofs = self._cleaned[kind], {}, {}
        for scan, names in scans.items():
            runs = [cleaned[name] for name in names if name in cleaned]
            if sum(len(run.table) for run in runs) >= MIN_VOLUMES:
                joined = np.vstack([run.table[self.regions].to_numpy() for run in runs])
                series[scan] = standardise(joined.T)
                dofs[scan] = sum(run.dof for run in runs)
        found, shrinkage = {scan: z @ z.T / z.shape[1] for scan, z in series.items()}, 0.0
        if kind == "partial":
            exact = [scan for scan, r in found.items() if _is_invertible(r, dofs[scan])]
            if len(exact) < (1 - _MOST_LEFT_OUT) * len(found):
                # One weight for all, or groups would differ by their weights.
                shrinkage = float(np.median([ledoit_wolf(z) for z in series.values()]))
            kept = list(found) if shrinkage else exact
            found = {scan: partial_correlations(found[scan], shrinkage) for scan in kept}
        values = {scan: fisher_z(r) * (1 - np.eye(len(r))) for scan, r in found.items()}
        lacking = [scan for scan in scans if scan not in values]
        return Matrices(values, shrinkage, _notes(kind, lacking, shrinkage))


def partial_correlations(correlations: Array, shrinkage: float = 0.0) -> Array:
    """Each pair's correlation given all the other regions, from the inverse of the matrix."""
    identity = np.eye(len(correlations))
    precision = np.linalg.inv((1 - shrinkage) * correlations + shrinkage * identity)
    scale = np.sqrt(np.diag(precision))
    return 2 * identity - precision / np.outer(scale, scale)


def ledoit_wolf(z: Array) -> float:
    """The best weight of the identity (Ledoit and Wolf 2004), for standardised [region, time]."""
    regions, length = z.shape
    squares = np.sum((z @ z.T / length) ** 2)
    noise = (np.mean(np.sum(z * z, axis=0) ** 2) - squares) / length
    return float(min(1, noise / (squares - regions)))


def _is_invertible(correlations: Array, dof: int) -> bool:
    enough = dof >= len(correlations) + MIN_DOF
    return enough and np.linalg.eigvalsh(correlations)[0] > _SINGULAR


def _notes(kind: str, lacking: Sequence[str], shrinkage: float) -> tuple[Note, ...]:
    notes = []
    if lacking:
        text = f"The {kind} matrices lack {name_some(lacking)}, for too few usable volumes."
        notes.append(Note.caution("matrix_lacks_scans", text, kind=kind, scans=lacking))
    if shrinkage:
        text = (
            "The regions are too many for the volumes, or copy each other, so partial correlations "
            f"were shrunk (by {shrinkage:.2f}). Pairs with no direct link then keep a little of "
            "their correlation, and scans of unequal length are not comparable."
        )
        notes.append(Note.caution("partials_shrunk", text, shrinkage=shrinkage))
    return tuple(notes)
