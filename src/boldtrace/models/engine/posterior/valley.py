"""Proposals that move the whole group along the direction in which its means are least known.

Where everyone's parameters trade off alike, the guide is too narrow along that valley, and the
valley bends. So its course is read from the draws so far. Like the guide, this only proposes.
"""

from dataclasses import dataclass

import numpy as np

from ....pipeline.arrays import Array


@dataclass(frozen=True)
class Valley:
    """A place along it is (effects - `centre`) . `axis`, and has an SD of 1."""

    centre: Array
    axis: Array
    #: How the effects [2, effect] and the latent values [2, subject, latent] follow `_course`.
    of_effects: Array
    of_latent: Array

    @classmethod
    def of(cls, effects: Array, latent: Array) -> "Valley":
        """From draws of the `effects` [draw, effect] and `latent` [draw, subject, latent]."""
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(effects.T)))
        centre, axis = effects.mean(axis=0), axes[:, -1] / variances[-1] ** 0.5
        course = _course((effects - centre) @ axis)
        regress = np.linalg.pinv(course - course.mean(axis=0))
        return cls(centre, axis, regress @ effects, np.tensordot(regress, latent, 1))

    def moved(self, effects: Array, latent: Array, steps: Array) -> tuple[Array, Array]:
        """Each chain's state after its step, which keeps volume and which the opposite undoes."""
        places = (effects - self.centre) @ self.axis
        change = _course(places + steps) - _course(places)
        return effects + change @ self.of_effects, latent + np.tensordot(change, self.of_latent, 1)


def _course(places: Array) -> Array:
    """A line, and a bend that straightens out beyond the draws."""
    return np.column_stack([places, np.hypot(places, 1)])
