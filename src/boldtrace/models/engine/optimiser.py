"""Maximising many units at once inside a box: damped scoring, then quasi-Newton steps.

Each unit keeps its own damping and stops by itself, so its result does not depend on the others.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ...pipeline.arrays import Array
from ...pipeline.compute.threads import parallel_map
from ...pipeline.errors import AnalysisError
from .batch import FitProblem
from .objectives import CountLikelihood
from .progress import SILENT, Progress

#: A search ends when a Newton step promises less than this much log-likelihood.
TOLERANCE = 1e-6
_MOST_STEPS = 300
_LEAST_DAMPING = 1e-7
#: A search that can go no further has still converged if a Newton step promises less than this.
_NEAR_ENOUGH = 0.01
#: How near a limit counts as near, in scales.
_MARGIN = 0.05
_ROWS_IN_A_BATCH = 6000


@dataclass(frozen=True)
class Optima:
    """For each unit: the best point [unit, coordinate], its value, and whether it converged."""

    points: Array
    values: Array
    converged: Array

    def select(self, units: Array) -> "Optima":
        """The optima of these units alone."""
        return Optima(self.points[units], self.values[units], self.converged[units])

    def put(self, units: Array, other: "Optima") -> None:
        """Replace the optima of these units, in place."""
        self.points[units], self.values[units] = other.points, other.values
        self.converged[units] = other.converged


def maximise(
    problem: FitProblem,
    starts: Array,
    threads: int = 1,
    tolerance: float = TOLERANCE,
    progress: Progress = SILENT,
) -> Optima:
    """The best optimum of each unit, from `starts` [unit, start, coordinate]."""
    n_units, n_starts, _ = starts.shape
    units, points = np.repeat(np.arange(n_units), n_starts), starts.reshape(-1, starts.shape[2])

    def search(batch: Array) -> Optima:
        with np.errstate(all="ignore"):
            chosen = problem.select(units[batch])
            possible = _possible(chosen, points[batch], starts[units[batch], 0])
            return _try_limits(chosen, _climb(chosen, possible, tolerance), tolerance)

    every = _joined(progress.map(search, batches(problem, units), threads))
    # Of two equal optima, take the one whose search converged.
    merit = (every.values + 1e-4 * every.converged).reshape(n_units, n_starts)
    return every.select(np.arange(n_units) * n_starts + merit.argmax(axis=1))


def approach(problem: FitProblem, starts: Array, aims: Array, threads: int = 1) -> Optima:
    """A rough search from `starts` [unit, coordinate], given up where `aims` are out of reach."""

    def search(units: Array) -> Optima:
        with np.errstate(all="ignore"):
            chosen = problem.select(units)
            begun = Optima(starts[units], chosen.value(starts[units]), np.zeros(len(units), bool))
            return _climb(chosen, begun, 0.01, aims[units])

    return _joined(parallel_map(search, batches(problem, np.arange(len(problem))), threads))


def impossible_data(problem: FitProblem) -> AnalysisError:
    """The error for data whose likelihood is zero at every starting point."""
    return AnalysisError(
        f"The data are impossible under '{problem.specification.model.name}' at every start.",
        "Allow lapses (behaviour.lapse), trim the response times, or check any fixed values.",
    )


def batches(problem: FitProblem, units: Array) -> list[Array]:
    """Places in `units`, cut into pieces of work of about one size."""
    rows = np.diff(problem.cell_edges[problem.unit_edges])[units].cumsum()
    # A sequence may be followed step by step in Python, and then each batch pays for every step.
    size = _ROWS_IN_A_BATCH * (10 if problem.specification.model.sequential else 1)
    count = min(-(-rows[-1] // size), len(units))
    cuts = np.searchsorted(rows, np.linspace(0, rows[-1], count + 1), side="right")
    return [np.arange(first, last) for first, last in pairwise(cuts) if last > first]


def _joined(pieces: list[Optima]) -> Optima:
    return Optima(*map(np.concatenate, zip(*(vars(each).values() for each in pieces), strict=True)))


def _possible(problem: FitProblem, points: Array, fallback: Array) -> Optima:
    """The starts, each moved towards `fallback` until its data are possible."""
    points, values = points.copy(), problem.value(points)
    for share in (0.5, 0.5, 0.0):
        if len(bad := np.flatnonzero(np.isinf(values))):
            points[bad] = fallback[bad] + share * (points[bad] - fallback[bad])
            values[bad] = problem.select(bad).value(points[bad])
    return Optima(points, values, np.zeros(len(points), bool))


def _climb(
    problem: FitProblem, start: Optima, tolerance: float, aims: Array | None = None
) -> Optima:
    box, n_units = problem.coordinates, len(problem)
    points, values, converged = start.points.copy(), start.values.copy(), np.zeros(n_units, bool)
    active = np.flatnonzero(np.isfinite(values))
    if not len(active):
        return start
    gradient, curvature = np.zeros(points.shape), np.zeros((*points.shape, points.shape[1]))
    current = problem.select(active)
    gradient[active], curvature[active] = _finite(*current.slopes(points[active]))
    damping, taken = np.ones(n_units), np.zeros(n_units, int)
    # Fisher's information stays good to the end; the outer product of scores is only a start.
    scoring_steps = 12 if isinstance(problem.objective, CountLikelihood) else 4
    for _ in range(_MOST_STEPS):
        here, slope, bend = points[active], gradient[active], curvature[active]
        step = _step(slope, bend, damping[active], box.low - here, box.high - here)
        bending = np.einsum("ui,uij,uj->u", step, bend, step)
        promise = (slope * step).sum(axis=1) - bending / 2
        done = np.zeros(len(active), bool)
        shortfall = np.zeros(len(active)) if aims is None else aims[active] - values[active]
        enough = np.maximum(tolerance, shortfall / 8)
        if len(slow := np.flatnonzero(promise < enough)):
            held = _held(slope[slow], box.low - here[slow], box.high - here[slow])
            newton = _solve(slope[slow], bend[slow], np.full(len(slow), _LEAST_DAMPING), held, 0)
            left = (slope[slow] * newton).sum(axis=1) / 2
            done[slow] = (left < enough[slow]) | (abs(step[slow]).max(axis=1) < 1e-7)
            converged[active[slow]] = done[slow] & (left < _NEAR_ENOUGH)
        if done.all():
            break
        if done.any():
            current = current.select(np.flatnonzero(~done))
            active, here, step, promise, bending = (
                each[~done] for each in (active, here, step, promise, bending)
            )
        there = np.clip(here + step, box.low, box.high)
        there = np.where(there - box.low < 1e-12, box.low, there)
        there = np.where(box.high - there < 1e-12, box.high, there)
        reached = current.value(there)
        gain = reached - values[active]
        better = gain > 0
        stiffer = np.maximum(4 * damping[active], bending / (step**2).sum(axis=1) / 2)
        eased = damping[active] * np.where(gain > 0.5 * promise, 0.2, 1 + (gain < 0.1 * promise))
        damping[active] = np.fmax(np.where(better, eased, stiffer), _LEAST_DAMPING)
        if len(moved := active[better]):
            points[moved], values[moved] = there[better], reached[better]
            slope, bend = _finite(*current.select(np.flatnonzero(better)).slopes(points[moved]))
            taken[moved] += gain[better] < 10
            learning = (taken[moved] > scoring_steps) & (taken[moved] % 40 > 0)
            change = gradient[moved] - slope
            bend[learning] = _update(
                curvature[moved[learning]], step[better][learning], change[learning]
            )
            gradient[moved], curvature[moved] = slope, bend
    return Optima(points, values, converged)


def _finite(gradient: Array, information: Array) -> tuple[Array, Array]:
    """A unit whose slopes overflow is given a steep one that leads nowhere, and so fails."""
    broken = ~np.isfinite(information.sum(axis=(1, 2)) + gradient.sum(axis=1))
    gradient[broken], information[broken] = 1e9, 1e18 * np.eye(gradient.shape[1])
    return gradient, information


def _held(gradient: Array, down: Array, up: Array) -> Array:
    return ((down >= 0) & (gradient <= 0)) | ((up <= 0) & (gradient >= 0))


def _step(gradient: Array, curvature: Array, damping: Array, down: Array, up: Array) -> Array:
    """The damped Newton step between `down` and `up`. What would leave the box stops on it."""
    held = _held(gradient, down, up)
    step = _solve(gradient, curvature, damping, held, 0)
    for _ in range(3):
        outside = (step < down) | (step > up)
        if not len(units := np.flatnonzero(outside.any(axis=1))):
            break
        held |= outside
        walls = np.clip(step[units], down[units], up[units])
        step[units] = _solve(gradient[units], curvature[units], damping[units], held[units], walls)
    return np.clip(step, down, up)


def _solve(
    gradient: Array, curvature: Array, damping: Array, held: Array, given: Array | float
) -> Array:
    """The Newton step of the coordinates that are not `held` to their `given` steps."""
    diagonal = np.arange(gradient.shape[1])
    system = curvature * ~held[:, :, None]
    ridge = damping[:, None] + 1e-12 * curvature[:, diagonal, diagonal]
    system[:, diagonal, diagonal] += np.where(held, 1, ridge)
    step = np.linalg.solve(system, np.where(held, given, gradient)[..., None])[..., 0]
    return np.where(held, given, step)


def _update(curvature: Array, step: Array, change: Array) -> Array:
    """BFGS, with Powell's damping to keep the curvature positive."""
    expected = np.einsum("uij,uj->ui", curvature, step)
    before, after = (step * expected).sum(axis=1), (step * change).sum(axis=1)
    share = np.where(after < 0.2 * before, 0.8 * before / (before - after), 1)[:, None]
    change = share * change + (1 - share) * expected
    gained = change[:, :, None] * (change / (step * change).sum(axis=1)[:, None])[:, None]
    lost = expected[:, :, None] * (expected / before[:, None])[:, None]
    updated = curvature + gained - lost
    return np.where(np.isfinite(updated).all(axis=(1, 2), keepdims=True), updated, curvature)


def _try_limits(problem: FitProblem, found: Optima, tolerance: float) -> Optima:
    """Try each coordinate near a limit on it, and each on a limit just off it.

    An SD has no slope at 0, so a search may stick there wrongly, or creep up without arriving.
    """
    box = problem.coordinates
    for _ in range(3):
        points, values, again = (
            found.points.copy(),
            found.values.copy(),
            np.zeros(len(problem), bool),
        )
        limit = np.where(points - box.low < box.high - points, box.low, box.high)
        near = (abs(points - limit) < _MARGIN) & np.isfinite(values)[:, None]
        for place in np.flatnonzero(near.any(axis=0)):
            units = np.flatnonzero(near[:, place])
            tried, wall = points[units], limit[units, place]
            on = tried[:, place] == wall
            tried[:, place] = wall + on * np.where(wall == box.low[place], _MARGIN, -_MARGIN)
            reached = problem.select(units).value(tried)
            taken = reached > values[units] + np.where(on, tolerance, -10 * tolerance)
            points[units[taken]], values[units[taken]] = tried[taken], reached[taken]
            again[units[taken & (on | ~found.converged[units])]] = True
        found = Optima(points, values, found.converged.copy())
        if not len(units := np.flatnonzero(again)):
            break
        found.put(units, _climb(problem.select(units), found.select(units), tolerance))
    return found
