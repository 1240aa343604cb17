"""Moving a subject's effect from their own mean response time to the study's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol, Self, TypeVar

import numpy as np

from ..arrays import Array


@dataclass(frozen=True)
class Speed:
    """The mean response time, in seconds, at which effects are given.

    `stretch` is the share by which trials grow longer for each further second of response time.
    It is zero unless they last until the response.
    """

    seconds: float
    stretch: float

    def distance(self, seconds: float) -> float:
        """What a slope per second is multiplied by, to give an effect at another response time.

        An effect is per length of trial, so a longer trial spreads the same gain more thinly.
        """
        gap = seconds - self.seconds
        return gap / max(1 + self.stretch * gap, 1e-3)


@dataclass(frozen=True)
class SpeedSlope:
    """How an effect that is given at `speed` would differ at another response time.

    `values` is [5, ...]: its slope per second, that slope's covariance with the effect, and the
    slope's variance. The last two are what the effect and its variance gain if each condition comes
    to `speed` along its own slope, and not the common one. The covariance is with that effect.
    """

    speed: Speed
    values: Array


class _Tested(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def effect(self) -> Array: ...
    @property
    def variance(self) -> Array | None: ...
    @property
    def slope(self) -> SpeedSlope | None: ...
    @property
    def rows(self) -> tuple[Self, ...]: ...


Tested = TypeVar("Tested", bound=_Tested)


def at_mean_speed(scans: Sequence[Tested], compared: bool) -> list[Tested]:
    """Scans' estimates of one test, or of its rows, at the mean of their response times.

    Scans that will be `compared` each move by their own slope, since an error in a shared one would
    pass for a difference between the slow and the fast. Otherwise they move by their mean slope,
    which leaves their mean as it is and adds next to no noise. A variance may be absent.
    """
    if any(one.rows for one in scans) and len({len(one.rows) for one in scans}) == 1:
        rows = [
            at_mean_speed(row, compared) for row in zip(*(one.rows for one in scans), strict=True)
        ]
        return [
            replace(one, rows=own) for one, own in zip(scans, zip(*rows, strict=True), strict=True)
        ]
    sloped = {
        index: (one.effect, one.variance, one.slope) for index, one in enumerate(scans) if one.slope
    }
    result = list(scans)
    if len(sloped) > 1:
        for index, (effect, variance) in zip(
            sloped, _moved(list(sloped.values()), compared), strict=True
        ):
            result[index] = replace(scans[index], effect=effect, variance=variance, slope=None)
    return result


def _moved(
    scans: Sequence[tuple[Array, Array | None, SpeedSlope]], compared: bool
) -> list[tuple[Array, Array | None]]:
    seconds = float(np.mean([slope.speed.seconds for *_, slope in scans]))
    gaps = [slope.speed.distance(seconds) for *_, slope in scans]
    if compared:
        return [
            (
                effect + shift + gap * change,
                None
                if variance is None
                else variance + added + 2 * gap * covariance + gap**2 * own,
            )
            for (effect, variance, slope), gap in zip(scans, gaps, strict=True)
            for change, covariance, own, shift, added in [slope.values]
        ]
    changes = np.array([slope.values[0] for *_, slope in scans])
    known = np.isfinite(changes) & np.isfinite([effect for effect, *_ in scans])
    counts = np.maximum(known.sum(axis=0), 1).astype(changes.dtype)
    change = changes.sum(axis=0, where=known) / counts
    # Where some scans lack a feature, the mean of the others must stay as it is too.
    centre = np.tensordot(np.array(gaps, changes.dtype), known, 1) / counts
    return [
        (effect + (gap - centre) * change, variance)
        for (effect, variance, _), gap in zip(scans, gaps, strict=True)
    ]
