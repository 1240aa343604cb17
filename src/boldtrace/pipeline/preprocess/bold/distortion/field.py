"""An off-resonance field, and what it does to an echo-planar image."""

from dataclasses import dataclass

import numpy as np

from ....arrays import Array
from ....imaging.geometry import move
from ....imaging.images import Volume
from ....imaging.interpolation import sample_linear

# Past these, signal has folded or piled up and its brightness cannot be restored.
LEAST_STRETCH, MOST_STRETCH = 0.2, 3.0

REVERSED_POLARITY = "reversed polarity"


@dataclass(frozen=True)
class Field:
    """A field in Hz, an undistorted image of the head in the same world, and how it was found."""

    hertz: Volume
    head: Volume
    method: str


@dataclass(frozen=True)
class Distortion:
    """A field in Hz in the T1w's world, and the vector (mm) that 1 Hz is in the run's world."""

    hertz: Volume
    shift_per_hertz: Array

    def at(self, points: Array, to_bold: Array) -> tuple[Array, Array]:
        """The field at T1w points, and the factor by which it spreads their signal."""
        voxels = move(np.linalg.inv(self.hertz.affine), points)
        direction = np.linalg.solve((to_bold @ self.hertz.affine)[:3, :3], self.shift_per_hertz)
        half_voxel = 0.5 / np.linalg.norm(direction)
        ahead, here, behind = (
            sample_linear(self.hertz.data, voxels + np.float32(side * half_voxel * direction))
            for side in (1, 0, -1)
        )
        stretch = 1 + (ahead - behind) / np.float32(2 * half_voxel)
        return here, stretch.clip(LEAST_STRETCH, MOST_STRETCH)
