"""Head motion, by inverse-compositional Gauss-Newton (Baker and Matthews, 2004)."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ...arrays import Array
from ...compute.threads import parallel_map
from ...damage.detection import (
    Damage,
    find_damage,
    find_lost_planes,
    find_out_of_view,
    outer_voxels,
    watched_voxels,
)
from ...damage.rolls import ROLLED, find_rolled
from ...errors import AnalysisError
from ...imaging.filters import gaussian
from ...imaging.geometry import mask_points, move, rigid_matrix, rigid_parameters
from ...imaging.images import Volume
from ...imaging.interpolation import (
    inside,
    sample_linear,
    sample_spline,
    soft_coefficients,
    spline_coefficients,
)
from .raw import RawRun, foreground, require_most_volumes
from .rigid import draw_points, framewise_displacement, movement_slopes, solve_normal, step_length

_VOLUMES_IN_A_CHAIN = 32
_PILOT_VOLUMES = 20
_TOLERANCE = 0.004
_LEAST_CORRELATION = 0.5


@dataclass(frozen=True)
class Motion:
    """The head's rigid movement through a run.

    `matrices` [time, 4, 4] take a point of the head from the reference volume to each volume.

    `damaged` lists volumes that are blank, spiked, repeated, partly out of view or like no
    position of the head. Each has the position of the sound volume before it. Those whose slices
    are `rolled` are among them. `gain` [time] is the image's brightness, if that jumps and stays.
    """

    matrices: Array
    centre: Array
    reference: int
    damaged: tuple[int, ...] = ()
    rolled: tuple[int, ...] = ()
    gain: Array | None = None

    @property
    def parameters(self) -> Array:
        """[time, 6]: shifts (mm) and turns (radians) about the centre of the head."""
        return np.array([rigid_parameters(matrix, self.centre) for matrix in self.matrices])


def estimate_motion(run: RawRun, unsteady: int = 0, threads: int = 1) -> Motion:
    """Align each volume to a typical one, chosen after the first `unsteady`."""
    reference = unsteady + _most_typical(run.data[unsteady:])
    aligner = Aligner(Volume(run.data[reference], run.affine))
    if len(run.data) - unsteady >= _PILOT_VOLUMES:
        pilots = np.linspace(unsteady, len(run.data) - 1, _PILOT_VOLUMES).astype(int)
        aligner.distrust_restless_points([run.data[index] for index in pilots], threads)

    def follow(first: int) -> list[tuple[Array, bool]]:
        found, position = [], np.eye(4)
        for frame in run.data[first : first + _VOLUMES_IN_A_CHAIN]:
            aligned = aligner.align(frame, position)
            position = position if aligned is None else aligned
            found.append((position, aligned is None))
        return found

    chains = parallel_map(follow, range(0, len(run.data), _VOLUMES_IN_A_CHAIN), threads)
    matrices, missed = map(np.array, zip(*itertools.chain(*chains), strict=True))
    repeated = [False, *(np.array_equal(*pair) for pair in itertools.pairwise(run.data))]
    in_voxels = np.linalg.inv(run.affine) @ matrices @ run.affine
    if (rolled := find_rolled(run.data, aligner.head, in_voxels, ~missed)).mean() > 0.5:
        raise AnalysisError(
            f"{rolled.sum()} of {len(rolled)} volumes {ROLLED}.",
            "Convert the run again from the scanner's files.",
        )
    damage = _damage(run, aligner, matrices, rolled, unsteady, threads)
    damaged = missed | repeated | rolled | damage.volumes
    require_most_volumes(damaged)
    damaged = np.flatnonzero(damaged)
    good = np.setdiff1d(np.arange(len(missed)), damaged)
    matrices[damaged] = matrices[good[np.maximum(np.searchsorted(good, damaged) - 1, 0)]]
    listed = tuple(damaged.tolist()), tuple(np.flatnonzero(rolled).tolist())
    gain = damage.gain if np.ptp(damage.gain) else None
    return Motion(matrices, aligner.centre, reference, *listed, gain)


def _damage(
    run: RawRun, aligner: "Aligner", matrices: Array, rolled: Array, unsteady: int, threads: int
) -> Damage:
    head = Volume(aligner.head, run.affine)
    inner, outer = watched_voxels(head), outer_voxels(head)
    in_voxels = np.linalg.inv(run.affine) @ matrices @ run.affine
    values, edges = (np.empty((len(run.data), len(one)), np.float32) for one in (inner, outer))
    seen = np.empty(values.shape, bool)
    inner_points, outer_points = inner.astype(np.float32), outer.astype(np.float32)

    def watch(index: int) -> float:
        frame = run.data[index]
        values[index] = sample_linear(frame, inner_points, in_voxels[index])
        seen[index] = inside(frame.shape, inner_points, in_voxels[index])
        edges[index] = sample_linear(frame, outer_points, in_voxels[index], fill=np.nan)
        return max(frame.max(), -frame.min())

    peaks = parallel_map(watch, range(unsteady, len(run.data)), threads)
    moved = framewise_displacement(Motion(matrices, aligner.centre, 0).parameters)[unsteady:]
    found = find_damage(values[unsteady:], inner, np.array(peaks), moved, rolled[unsteady:])
    lost = find_lost_planes(edges[unsteady:], outer, aligner.reference.data[*outer.T])
    damaged = found.volumes | lost | find_out_of_view(seen[unsteady:])
    return Damage(np.pad(damaged, (unsteady, 0)), np.pad(found.gain, (unsteady, 0), "edge"))


class Aligner:
    """Finds the rigid movement from a reference to other images of like contrast on its grid."""

    def __init__(self, reference: Volume) -> None:
        self.reference, self.head = reference, foreground(reference)
        self.centre = mask_points(self.head, reference.affine).mean(axis=0, dtype=float)
        self.fine = _BlurredReference(self, soft_coefficients, count=16_000, cell=12)

    @cached_property
    def coarse(self) -> "_BlurredReference":
        blurred = partial(spline_coefficients, blur=6 / self.reference.voxel_sizes)
        return _BlurredReference(self, blurred, count=3000, cell=200)

    def distrust_restless_points(self, frames: list[Array], threads: int) -> None:
        """Weigh each point by how steady it is once these frames are aligned.

        Activation, vessels and the eyes would otherwise pass for motion (Freire and Mangin, 2001).
        """

        def residual(frame: Array) -> Array | None:
            position = self.align(frame, np.eye(4))
            return None if position is None else self.fine.residual(frame, position)

        residuals = [
            found for found in parallel_map(residual, frames, threads) if found is not None
        ]
        if len(residuals) >= len(frames) / 2:
            variance = np.var(residuals, axis=0)
            if (typical := np.median(variance)) > 0:
                self.fine.weigh(typical / (variance + typical))

    def align(self, frame: Array, start: Array) -> Array | None:
        """The movement, or None if the frame does not resemble the reference."""
        found = self.fine.descend(frame, start, _TOLERANCE, iterations=6, must_settle=True)
        for origin in (start, np.eye(4)):
            if found is None and (near := self.coarse.descend(frame, origin, 0.1, 40)) is not None:
                found = self.fine.descend(frame, near, _TOLERANCE, iterations=30)
        return found


class _BlurredReference:
    """The reference as `prepare` blurs it into spline coefficients, sampled where its edges are.

    The `count` points are grouped into cubes of `cell` mm.
    """

    def __init__(
        self, aligner: Aligner, prepare: Callable[[Array], Array], count: int, cell: float
    ) -> None:
        reference = aligner.reference
        self.prepare, self.centre, self.shape = prepare, aligner.centre, reference.data.shape
        self.to_voxels = np.linalg.inv(reference.affine)
        slopes = np.gradient(gaussian(reference.data, 0.6), *reference.voxel_sizes)
        weight = np.sqrt(sum(slope**2 for slope in slopes)) * (gaussian(aligner.head, 1) > 0.1)
        # Tissue enters and leaves the outermost voxels, so they mislead.
        margins = [min(3, (size - 1) // 3) for size in self.shape]
        inner = tuple(slice(gap, size - gap) for gap, size in zip(margins, self.shape, strict=True))
        weight = np.pad(weight[inner], [(gap, gap) for gap in margins])
        self.points = draw_points(weight, reference.affine, count)
        self.margin = min(margins) / 2
        ends = [(side.start - 0.5, side.stop - 0.5) for side in inner]
        self.corners = move(reference.affine, np.array(list(itertools.product(*ends))))
        self.values, slopes = movement_slopes(
            prepare(reference.data), self.points, self.to_voxels, self.centre
        )
        # The last two columns absorb a change of gain and of baseline.
        self.columns = np.vstack([slopes, self.values - self.values.mean(), np.ones(count, "f4")])
        self.cells = np.unique(np.floor(self.points / cell) @ [1, 1e3, 1e6], return_inverse=True)[1]
        self.weigh(np.ones(count, np.float32))

    def weigh(self, weights: Array) -> None:
        self.weights, self.solver = weights, _solver(self.columns, weights, self.cells)

    def residual(self, frame: Array, position: Array) -> Array:
        values = sample_spline(self.prepare(frame), self.points, self.to_voxels @ position)
        change = values - self.values
        return change - self.solver @ change @ self.columns

    def descend(
        self,
        frame: Array,
        start: Array,
        tolerance: float,
        iterations: int,
        must_settle: bool = False,
    ) -> Array | None:
        coefficients = self.prepare(frame)
        position = start
        for remaining in reversed(range(iterations)):
            matrix = self.to_voxels @ position
            values = sample_spline(coefficients, self.points, matrix)
            expected, solver = self.values, self.solver
            if not inside(self.shape, self.corners, matrix, self.margin).all():
                seen = inside(self.shape, self.points, matrix, self.margin)
                if seen.mean() < 0.25:
                    return None
                values, expected = values[seen], expected[seen]
                solver = _solver(
                    self.columns.compress(seen, axis=1), self.weights[seen], self.cells[seen]
                )
            solution = (solver @ (values - expected)).astype(float)
            gain = 1 + solution[6]
            if not gain > 0.05:
                return None
            step = solution[:6] / gain
            position = position @ np.linalg.inv(rigid_matrix(step, self.centre))
            if step_length(step) < tolerance or not (remaining or must_settle):
                correlation = gain * expected.std() / values.std()
                return position if correlation > _LEAST_CORRELATION else None
        return None


def _solver(columns: Array, weights: Array, cells: Array) -> Array:
    """Weighted least squares whose movement is blind to each cell's own gain and baseline.

    A region that brightens with the task shifts the image's centre of mass, but not its detail.
    """
    level = columns[6]
    rows = np.vstack([np.ones_like(level), level, columns[:6]])
    for index, basis in enumerate(rows[:2]):  # Gram-Schmidt, in every cell at once.
        weighted = weights * basis
        power = np.bincount(cells, weighted * basis)
        power += 1e-6 * power.mean()
        for row in rows[index + 1 :]:
            row -= basis * (np.bincount(cells, weighted * row) / power).astype(np.float32)[cells]
    blind = np.vstack([rows[2:], columns[6:]])
    weighted = blind * weights
    return solve_normal(weighted @ blind.T, np.eye(len(blind))).astype(np.float32) @ weighted


def _most_typical(data: Array) -> int:
    """Of up to 21 volumes spread over the run, the one nearest their median."""
    candidates = np.unique(np.linspace(0, len(data) - 1, 21).astype(int))
    thinned = data[candidates, ::2, ::2, ::2].reshape(len(candidates), -1)
    return int(candidates[np.abs(thinned - np.median(thinned, axis=0)).sum(axis=1).argmin()])
