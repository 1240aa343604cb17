"""Finding volumes whose slices were stored in a rolled order.

To motion correction they look like a head that has moved by a whole number of slices. But what
leaves one face of the image comes back at the other, which no movement does.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..arrays import Array
from ..notes import Note
from ..wording import name_some

ROLLED = "have their slices in a rolled order, so that one end of the head shows at the other"

# Voxels. A shift is whole if it is nearer to a whole number than to a half.
_WHOLE = 0.25


def find_rolled(data: Array, head: Array, in_voxels: Array, aligned: Array) -> Array:
    """Which volumes of `data` [time, x, y, z] are rolled along an axis, as booleans over time.

    `in_voxels` [time, 4, 4] take the voxels of the mask `head` to each volume's, for the volumes
    that could be `aligned`. A roll that moves only air past the image's edge is a plain shift,
    which motion correction undoes.
    """
    rows, rolled = np.flatnonzero(aligned), np.zeros(len(data), bool)
    centres = in_voxels[:, :3] @ [*(np.array(head.shape) - 1) / 2, 1]
    offsets = np.zeros((len(data), 3), int)
    if not (abs(np.diff(centres[rows], axis=0)) > 1 - _WHOLE).any():
        return rolled
    level = np.median(data[rows[len(rows) // 2]][head])
    for before, after in pairwise(rows):
        shift = centres[after] - centres[before]
        whole = np.rint(shift).astype(int)
        for axis in np.flatnonzero(whole):
            one, other = (np.moveaxis(data[index], axis, 0) for index in (before, after))
            returns = offsets[before, axis] == -whole[axis]
            if returns or (
                abs(shift - whole)[axis] < _WHOLE and _wraps(one, other, whole[axis], level)
            ):
                offsets[after:, axis] += whole[axis]
    for axis in np.flatnonzero(offsets.any(axis=0)).tolist():
        # The true order has the head's two ends at the faces. Any other has neighbours there.
        states = offsets[rows, axis]
        alike = np.array([_faces_alike(data[row], axis, level) for row in rows])
        true = min(np.unique(states), key=lambda state: np.median(alike[states == state]))
        rolled[rows] |= states != true
    return rolled


def _wraps(before: Array, after: Array, shift: int, level: float) -> bool:
    """Whether the planes that came in, along the first axis, are those that went out.

    After a movement they would be more like the plane at the face by which they came.
    """
    if shift < 0:
        before, after, shift = before[::-1], after[::-1], -shift
    came, went = after[:shift], before[-shift:]
    if (came > level / 3).mean() < 0.01:
        return False
    as_moved = min(np.square(came - before[0]).mean(), came.var())
    return bool(np.square(came - went).mean() < as_moved / 4)


def _faces_alike(frame: Array, axis: int, level: float) -> float:
    """The correlation of the first plane with the last, or about 0 if they hold only air."""
    faces = np.cov(frame.take(0, axis).ravel(), frame.take(-1, axis).ravel())
    return faces[0, 1] / (np.sqrt(faces[0, 0] * faces[1, 1]) + (level / 10) ** 2)


def roll_note(rolled: Sequence[int], count: int) -> Note:
    """The note that lists a run's rolled volumes. `rolled` counts from 0, of `count` volumes."""
    listed = name_some([str(index + 1) for index in rolled])
    return Note.notice(
        "volumes_rolled",
        f"{len(rolled)} of {count} volumes {ROLLED}. They are censored as damaged (counting from "
        f"1: {listed}). Converting the run again may restore them.",
        indices=list(rolled),
        volumes=count,
    )
