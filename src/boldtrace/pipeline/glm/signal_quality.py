"""How much noise a run's model leaves, and whose is far more than the others'."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..notes import Note

_SAMPLE = 4000  # voxels; their median is then known to about 1%
# At half the usual temporal SNR a run carries a quarter of the usual information. Between that and
# two thirds it must also be an outlier, by the modified z score of Iglewicz and Hoaglin (1993).
_FAR_WORSE, _WORSE, _OUTLYING = 0.5, 2 / 3, 3.5
_FEWEST_FOR_SPREAD = 5


@dataclass(frozen=True)
class WeakSignal:
    """Runs of one participant, their median temporal SNR, and that of the other participants."""

    participant_id: str
    runs: tuple[str, ...]
    is_every_run: bool
    tsnr: float
    usual: float

    @property
    def note(self) -> Note:
        name = self.participant_id if self.is_every_run else ", ".join(self.runs)
        return Note.caution(
            "weak_signal",
            f"The signal of {name} is far worse than the others': its temporal SNR is "
            f"{self.tsnr:.0f}, and their median {self.usual:.0f}. It is included; look at its "
            "images, and consider participants.exclude.",
            participant_id=self.participant_id,
            runs=self.runs,
            tsnr=self.tsnr,
            usual=self.usual,
        )


def sample_voxels(data: Array) -> Array:
    """A copy of evenly spread columns of `data` [time, voxel], to outlast its smoothing."""
    return data[:, :: -(-data.shape[1] // _SAMPLE) | 1].astype(float)


def residual_tsnr(sample: Array, basis: Array, censored: Array) -> float:
    """The median over voxels of the mean signal over the SD of what a design leaves of it.

    `basis` [time, column] is the design's, and orthonormal.
    """
    means, dof = sample[~censored].mean(axis=0), len(basis) - basis.shape[1]
    centred = sample - means
    spread = np.sqrt(((centred - basis @ (basis.T @ centred)) ** 2).sum(axis=0) / dof)
    varies = np.ptp(sample[~censored], axis=0) > 0
    return float(np.median(means[varies] / spread[varies])) if varies.any() else 0.0


def weak_signals(tsnr: Mapping[str, Mapping[str, float]]) -> list[WeakSignal]:
    """Find the runs whose temporal signal-to-noise ratio is far below the others'.

    `tsnr` is by participant and run. Each run is set against the other participants' medians.
    """
    names = list(tsnr)
    medians = np.array([np.median(list(runs.values())) for runs in tsnr.values()])
    found = []
    for index, name in enumerate(names if len(names) > 1 else ()):
        others = np.delete(medians, index)
        usual = float(np.median(others))
        limit = _FAR_WORSE * usual
        if len(others) >= _FEWEST_FOR_SPREAD:
            spread = 1.4826 * np.median(np.abs(others - usual))
            limit = np.clip(usual - _OUTLYING * spread, limit, _WORSE * usual)
        if weak := {run: value for run, value in tsnr[name].items() if value < limit}:
            own = float(np.median(list(weak.values())))
            found.append(WeakSignal(name, tuple(weak), len(weak) == len(tsnr[name]), own, usual))
    return found
