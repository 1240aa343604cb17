"""Looking for damaged volumes in a run that another program has preprocessed."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine

from ..arrays import Array
from ..confound_names import DAMAGED_COLUMN, GAIN_COLUMN, RINGING_PREFIX
from ..errors import InputError
from ..imaging.headers import read_header
from ..imaging.images import Volume, read_frames, read_volume
from ..imaging.series import stored_indices
from .detection import find_damage, watched_voxels
from .planes import possible_slices

_NEAR = 4  # volumes
# Noise alone gives about 1.
_RINGING_OVER_NOISE = 2.0


def screen_run(bold: Path, mask: Path, displacement: Array) -> pd.DataFrame:
    """Columns to add to the run's confounds. `displacement` is its framewise displacement in mm.

    The first marks the damaged volumes; NaN counts as a lost signal. One follows any jumps in gain.
    Others model the ringing that the other program's slice-timing correction spread from damage.
    """
    brain = read_volume(mask)
    if not (within := brain.data > 0).any():
        raise InputError("The mask is empty.", "Preprocess the run again.", mask)
    voxels = watched_voxels(Volume(within, brain.affine))
    watched, inside = (
        np.ravel_multi_index(tuple(voxels.T), within.shape, order="F"),
        stored_indices(within),
    )
    rows, peaks = [], []
    for frame in read_frames(read_header(bold)):
        stored = frame.ravel(order="F")
        rows.append(np.nan_to_num(stored[watched], posinf=0, neginf=0))
        peaks.append(np.fmax.reduce(np.abs(stored[inside]), initial=0))
    values = np.array(rows)
    slices = possible_slices(apply_affine(brain.affine, voxels))
    damage = find_damage(values, voxels, np.array(peaks), displacement, slices=slices)
    columns: dict[str, Array] = {DAMAGED_COLUMN: damage.volumes.astype(np.uint8)}
    if np.ptp(damage.gain):
        columns[GAIN_COLUMN] = damage.gain
    for number, series in enumerate(_ringing(values, damage.volumes)):
        columns[f"{RINGING_PREFIX}{number:02d}"] = series
    return pd.DataFrame(columns)


def _ringing(values: Array, damaged: Array) -> Iterator[Array]:
    """Three series for each side of a damaged stretch on which the volumes ring.

    Sinc interpolation leaves a tail that changes sign with each volume and falls as one over the
    distance. Its second and third powers allow for each slice's shift, and for a tapered kernel.
    """
    times, sound = np.arange(len(damaged)), np.flatnonzero(~damaged)
    if len(sound) < 4 * _NEAR or not damaged.any():
        return
    spread = sound[:: -(-len(sound) // 50)][:-1]
    noise = np.median(np.square(values[spread + 1] - values[spread]).mean(axis=1)) / 2
    for edge in np.flatnonzero(np.diff(damaged)):
        distance = (times - edge - 0.5) * (1 if damaged[edge] else -1)
        tail = np.where((distance > 0) & ~damaged, (-1.0) ** times, 0)
        near = np.flatnonzero(tail * (distance < _NEAR))
        if len(near) < _NEAR:
            continue
        if np.square(tail[near] @ values[near]).mean() / _NEAR > _RINGING_OVER_NOISE**2 * noise:
            yield from (tail / (np.abs(distance) + 2) ** power for power in (1, 2, 3))
