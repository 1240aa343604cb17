"""Many fits of one model, evaluated together. A unit is one subject, from one start or resample.

A row depends only on its own cell's parameters, so one parameter is differenced on all rows at
once, and the chain rule through the design gives the slope of each of its terms.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from ...pipeline.arrays import Array
from ..model import Columns, run_edges, take
from . import sequences
from .coordinates import Coordinates
from .objectives import TrialLikelihood
from .specification import CellTrials, Specification

#: Steps for slopes and for curvature, in each parameter's scale.
_STEP = 1e-6
_WIDE_STEP = 1e-3
#: Per trial, the cost of lying one scale outside a limit that is not part of the box.
_STIFFNESS = 100.0


@dataclass(frozen=True)
class Prior:
    """A normal prior on each unit's point: [unit, coordinate] and [unit, coordinate, same]."""

    mean: Array
    precision: Array


@dataclass(frozen=True)
class FitProblem:
    specification: Specification
    objective: TrialLikelihood
    coordinates: Coordinates
    #: Where each unit's cells start, and each cell's rows.
    unit_edges: Array
    cell_edges: Array
    design: Array
    resting: Array
    data: Columns
    prior: Prior | None = None

    @classmethod
    def of_trials(
        cls,
        specification: Specification,
        objective: TrialLikelihood,
        coordinates: Coordinates,
        trials: CellTrials,
    ) -> "FitProblem":
        """With a row for each trial, until `gathered`."""
        layout = run_edges(trials.subjects), trials.cell_edges, coordinates.design, trials.resting
        return cls(specification, objective, coordinates, *layout, trials.data)

    def gathered(self) -> "FitProblem":
        """With the rows that the objective scores."""
        data, cell_edges = self.objective.gather(self.data, self.cell_edges)
        return replace(self, data=data, cell_edges=cell_edges)

    def __len__(self) -> int:
        return len(self.unit_edges) - 1

    def select(self, units: Array) -> "FitProblem":
        """These units, in this order; they may repeat."""
        if len(units) == len(self) and (units == np.arange(len(self))).all():
            return self
        cells, unit_edges = _ranges(self.unit_edges, units)
        rows, cell_edges = _ranges(self.cell_edges, cells)
        prior = self.prior and Prior(self.prior.mean[units], self.prior.precision[units])
        return replace(
            self,
            unit_edges=unit_edges,
            cell_edges=cell_edges,
            design=self.design[cells],
            resting=self.resting[cells],
            data=take(self.data, rows),
            prior=prior,
        )

    @cached_property
    def cell_unit(self) -> Array:
        return np.repeat(np.arange(len(self)), np.diff(self.unit_edges))

    @cached_property
    def row_cell(self) -> Array:
        return np.repeat(np.arange(len(self.design)), np.diff(self.cell_edges))

    @cached_property
    def cell_trials(self) -> Array:
        return self.over_rows(self.data["weight"])

    def over_rows(self, by_row: Array) -> Array:
        """Sums by cell, along the first axis."""
        if len(by_row) == len(self.design):
            return by_row
        return np.add.reduceat(by_row, self.cell_edges[:-1])

    def over_cells(self, by_cell: Array) -> Array:
        """Sums by unit, along the first axis."""
        return np.add.reduceat(by_cell, self.unit_edges[:-1])

    def by_row(self, by_cell: Columns) -> Columns:
        """Spread each cell's values over that cell's rows."""
        return by_cell if len(self.row_cell) == len(self.design) else take(by_cell, self.row_cell)

    def raw(self, points: Array) -> Array:
        """[free parameter, cell], before any limit is applied."""
        anchors = np.einsum("ij,uj->ui", self.coordinates.stacking, points)
        return self.specification.combine(self.design, anchors[self.cell_unit], self.resting)

    def predict(self, raw: Array) -> tuple[Array, Array]:
        """The prediction by row, and each cell's distance outside the limits."""
        values, excess = self.specification.values(raw)
        return self.objective.predict(self.by_row(values), self.data), excess

    def value(self, points: Array) -> Array:
        """What is maximised, by unit; minus infinity where the data are impossible."""
        predicted, excess = self.predict(self.raw(points))
        by_cell = self.over_rows(self.objective.value(predicted, self.data))
        value = self.over_cells(by_cell - _STIFFNESS / 2 * self.cell_trials * excess**2)
        if self.prior:
            away = points - self.prior.mean
            value -= np.einsum("ui,uij,uj->u", away, self.prior.precision, away) / 2
        return np.where(np.isfinite(value), value, -np.inf)

    def slopes(self, points: Array) -> tuple[Array, Array]:
        """The gradient of `value`, and the information: its expected downward curvature."""
        sequential = self.specification.model.sequential
        gradient, information = (self._sequence_slopes if sequential else self._row_slopes)(points)
        if self.prior:
            gradient -= np.einsum("uij,uj->ui", self.prior.precision, points - self.prior.mean)
            information += self.prior.precision
        return gradient, information

    def _row_values(self, points: Array) -> Array:
        """Each row's share of `value`, without any prior."""
        predicted, excess = self.predict(self.raw(points))
        penalty = _STIFFNESS / 2 * self.data["weight"] * excess[self.row_cell] ** 2
        return self.objective.value(predicted, self.data) - penalty

    def _sequence_slopes(self, points: Array) -> tuple[Array, Array]:
        unit, starts = self.cell_unit[self.row_cell], self.cell_edges[self.unit_edges[:-1]]
        scores = sequences.row_scores(self._row_values, points, self.coordinates, unit, _STEP / 10)
        products = [own.T @ own for own in np.split(scores, starts[1:])]
        return np.add.reduceat(scores, starts), np.array(products)

    def _row_slopes(self, points: Array) -> tuple[Array, Array]:
        raw, (_, high, scale) = self.raw(points), self.specification.ranges
        values, excess = self.specification.values(raw)
        values = self.by_row(values)
        predicted = self.objective.predict(values, self.data)
        known = {} if excess.any() else self.objective.derivatives(values, self.data)
        changes = np.empty((len(raw), *predicted.shape))
        pushes = np.zeros(raw.shape)
        for place, parameter in enumerate(self.specification.free):
            if parameter.name in known and parameter.name not in self.specification.tied.values():
                changes[place] = known[parameter.name]
                continue
            step = _STEP * scale[place]
            step = np.where(abs(raw[place] - high[place]) < step, -step, step)
            moved, further = self.predict(_shifted(raw, [place], [step]))
            changes[place] = (moved - predicted) / step[self.row_cell, None]
            pushes[place] = (further - excess) / step * (excess > 0)
        slope, root = self.objective.weights(predicted, self.data)
        gradient = self.over_rows(np.einsum("prk,rk->rp", changes, slope))
        information = self._products(changes * root)
        if excess.any():
            stiffness = _STIFFNESS * self.cell_trials
            gradient -= (stiffness * excess * pushes).T
            information += np.einsum("c,ac,bc->cab", stiffness, pushes, pushes)
        by_anchor = self.over_cells(self.design * gradient[:, self.specification.owners])
        gradient = np.einsum("ui,ij->uj", by_anchor, self.coordinates.stacking)
        return gradient, self._to_coordinates(information)

    def curvature(self, points: Array) -> Array:
        """The data's observed information, by central differences."""
        if self.specification.model.sequential:
            alone = replace(self, prior=None)
            return -sequences.bends(alone.value, points, self.coordinates, _WIDE_STEP)
        low, high, scale = self.specification.ranges
        steps = _WIDE_STEP * scale
        centre = np.clip(self.raw(points), (low + steps)[:, None], (high - steps)[:, None])

        def height(*places: int) -> Array:
            ends = (_shifted(centre, places, sign * steps[list(places)]) for sign in (1, -1))
            both = sum(self.objective.value(self.predict(end)[0], self.data) for end in ends)
            return self.over_rows(both - 2 * middle)

        middle = self.objective.value(self.predict(centre)[0], self.data)
        bends = np.empty((len(self.design), len(steps), len(steps)))
        for place in range(len(steps)):
            bends[:, place, place] = height(place)
        for a, b in combinations(range(len(steps)), 2):
            bends[:, a, b] = bends[:, b, a] = (height(a, b) - bends[:, a, a] - bends[:, b, b]) / 2
        bends = np.where(np.isfinite(bends), bends, 0)
        return self._to_coordinates(-bends / np.outer(steps, steps))

    def pressed(self, points: Array) -> Array:
        """[unit, coordinate]: on a limit, of the box or of any other kind."""
        raw, scale = self.raw(points), self.specification.ranges[2]
        excess, touching = self.specification.values(raw)[1], np.zeros(raw.shape, bool)
        for place, sign in np.ndindex(len(raw), 2):
            step = (2 * sign - 1) * _WIDE_STEP * scale[place]
            further = self.specification.values(_shifted(raw, [place], [step]))[1]
            touching[place] |= abs(further - excess) > 1e-9
        by_cell = (self.design != 0) & touching.T[:, self.specification.owners]
        box = self.coordinates
        return (self.over_cells(by_cell) > 0) | (points <= box.low) | (points >= box.high)

    def _products(self, roots: Array) -> Array:
        """[cell, parameter, parameter], from [parameter, row, entry]."""
        if len(self.row_cell) == len(self.design):
            by_cell = roots.transpose(1, 0, 2)
            return by_cell @ by_cell.transpose(0, 2, 1)
        roots, starts = roots[:, :, 0], self.cell_edges[:-1]
        products = np.empty((len(starts), len(roots), len(roots)))
        for place, root in enumerate(roots):
            sums = np.add.reduceat(roots[place:] * root, starts, axis=1).T
            products[:, place, place:] = products[:, place:, place] = sums
        return products

    def _to_coordinates(self, by_cell: Array) -> Array:
        """[unit, coordinate, coordinate], from [cell, parameter, parameter]."""
        owners, stacking = self.specification.owners, self.coordinates.stacking
        by_unit = np.empty((len(self), len(owners), len(owners)))
        for anchor, owner in enumerate(owners):
            terms = by_cell[:, owner, owners[anchor:]] * self.design[:, anchor:]
            sums = self.over_cells(terms * self.design[:, anchor, None])
            by_unit[:, anchor, anchor:] = by_unit[:, anchor:, anchor] = sums
        return stacking.T @ by_unit @ stacking


def _ranges(edges: Array, chosen: Array) -> tuple[Array, Array]:
    """The members of the chosen ranges in a row, and the ranges' new edges."""
    sizes = edges[chosen + 1] - edges[chosen]
    new = np.concatenate([[0], sizes.cumsum()])
    return np.arange(new[-1]) + np.repeat(edges[chosen] - new[:-1], sizes), new


def _shifted(raw: Array, places: Sequence[int], steps: Sequence[Array | float] | Array) -> Array:
    moved = raw.copy()
    for place, step in zip(places, steps, strict=True):
        moved[place] += step
    return moved
