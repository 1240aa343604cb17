"""What a fit maximises: the likelihood of trials, of counts, or a statistic on quantile bins.

Each turns trials into rows, predicts [row, entry], and scores the prediction.
"""

from dataclasses import dataclass

import numpy as np

from ...pipeline.arrays import Array
from ...pipeline.errors import InputError
from ..model import CategoricalModel, Columns, Model, take
from ..rt.response_time_model import ResponseTimeModel
from ..rt.responses import MISSED, censor_times
from ..settings import BehaviourSettings

#: A chance below this, of something that never happened, carries no information.
_NEGLIGIBLE = 1e-9
_FEWEST_IN_A_CELL = 10


@dataclass(frozen=True)
class TrialLikelihood:
    """A row is a trial. Information is the outer product of the trials' scores."""

    model: Model

    def gather(self, data: Columns, cell_edges: Array) -> tuple[Columns, Array]:
        """The rows, and where each cell's rows start."""
        return data, cell_edges

    def predict(self, values: Columns, data: Columns) -> Array:
        """The likelihood of each row under these parameter values, as [row, 1]."""
        return self.model.likelihood(values, data)[:, None]

    def derivatives(self, values: Columns, data: Columns) -> Columns:
        """The slopes of `predict` that the model gives itself, by parameter."""
        return {
            name: slope[:, None] for name, slope in self.model.derivatives(values, data).items()
        }

    def log_likelihood(self, predicted: Array, data: Columns) -> Array:
        """Each row's log likelihood, from the result of `predict`."""
        return np.log(predicted[:, 0])

    def value(self, predicted: Array, data: Columns) -> Array:
        """Each row's share of what the fit maximises."""
        return self.log_likelihood(predicted, data)

    def weights(self, predicted: Array, data: Columns) -> tuple[Array, Array]:
        """The slope of `value` in each prediction, and the root of the information in it."""
        slope = 1 / np.maximum(predicted, 1e-300)
        return slope, slope


@dataclass(frozen=True)
class CountLikelihood(TrialLikelihood):
    """A row is a cell, with `counts` in its categories. Information is Fisher's."""

    def gather(self, data: Columns, cell_edges: Array) -> tuple[Columns, Array]:
        n_cells, cells = len(cell_edges) - 1, take(data, cell_edges[:-1])
        first = {name: column[:1] for name, column in cells.items()}
        values = {p.name: np.array([float(p.default)]) for p in self.model.parameters()}
        size = (chances := self.predict(values, first)).shape[1]
        if data["outcome"].max() >= size or abs(chances.sum() - 1) > 0.01:
            raise InputError(
                f"The model '{self.model.name}' gives {size} probabilities for a trial, which sum "
                f"to {chances.sum():.3g}.",
                "`probabilities` must give one for each possible answer, and they must sum to 1.",
            )
        place = np.repeat(np.arange(n_cells), np.diff(cell_edges)) * size + data["outcome"]
        counts = np.bincount(place, data["weight"], n_cells * size).reshape(n_cells, size)
        return cells | {"counts": counts, "weight": counts.sum(axis=1)}, np.arange(n_cells + 1)

    def predict(self, values: Columns, data: Columns) -> Array:
        assert isinstance(self.model, CategoricalModel)
        return self.model.probabilities(values, data)

    def derivatives(self, values: Columns, data: Columns) -> Columns:
        return self.model.derivatives(values, data)

    def log_likelihood(self, predicted: Array, data: Columns) -> Array:
        counts = data["counts"]
        terms = (counts * np.log(np.where(counts > 0, predicted, 1))).sum(axis=1)
        return np.where(predicted.min(axis=1) < -1e-6, -np.inf, terms)

    def weights(self, predicted: Array, data: Columns) -> tuple[Array, Array]:
        counts, total = data["counts"], data["weight"][:, None]
        chance = np.maximum(predicted, 1e-300)
        # Where an answer is far commoner than predicted, Fisher's weight would overshoot.
        expected = np.maximum(total, counts / chance / 10)
        informs = (counts > 0) | (predicted > _NEGLIGIBLE)
        return counts / chance, informs * np.sqrt(expected) / np.sqrt(chance)

    def statistics(self, predicted: Array, data: Columns) -> dict[str, Array]:
        """Each row's share of G-squared and of Pearson's chi-square."""
        counts, expected = data["counts"], predicted * data["weight"][:, None]
        seen = counts > 0
        squares = np.where(seen, (counts - expected) ** 2 / expected, expected)
        logs = counts * np.log(np.where(seen, counts / expected, 1))
        return {"g_squared": 2 * logs.sum(axis=1), "chi_square": squares.sum(axis=1)}


@dataclass(frozen=True)
class QuantileBins(CountLikelihood):
    """Each response's times in a cell are cut at their quantiles; the last bin is for misses.

    A response with under two trials to a bin is cut at its median alone, or under 4 not at all.
    """

    quantiles: tuple[float, ...] = ()
    chi_square: bool = False

    def gather(self, data: Columns, cell_edges: Array) -> tuple[Columns, Array]:
        assert isinstance(self.model, ResponseTimeModel)
        sizes, n_bins = np.diff(cell_edges), len(self.quantiles) + 1
        if np.median(sizes) < _FEWEST_IN_A_CELL:
            raise InputError(
                f"Quantile bins need cells of {_FEWEST_IN_A_CELL} trials or more, and most have "
                f"{np.median(sizes):g} or fewer.",
                "With trial-wise covariates or few trials, fit by likelihood.",
            )
        shape = len(sizes), len(self.model.outcomes()), n_bins
        ends = censor_times(data, self.model.coding, cell_edges[-1])[cell_edges[:-1]]
        cuts, counts = np.full(shape, ends[:, None, None]), np.zeros(shape)
        for cell, outcome in np.ndindex(shape[:2]):
            rows = slice(cell_edges[cell], cell_edges[cell + 1])
            times = data["response_time"][rows][data["outcome"][rows] == outcome]
            if len(times) >= 4:
                shares = self.quantiles if len(times) >= 2 * n_bins else (0.5,)
                cuts[cell, outcome, : len(shares)] = np.quantile(times, shares)
            places = np.searchsorted(cuts[cell, outcome], times)
            counts[cell, outcome] = np.bincount(places, minlength=n_bins)
        missed = np.add.reduceat(data["outcome"] == MISSED, cell_edges[:-1], dtype=float)
        counts = np.column_stack([counts.reshape(len(sizes), -1), missed])
        rows = take(data, cell_edges[:-1]) | {"counts": counts, "cuts": cuts}
        return rows | {"weight": sizes.astype(float)}, np.arange(len(sizes) + 1)

    def predict(self, values: Columns, data: Columns) -> Array:
        assert isinstance(self.model, ResponseTimeModel)
        cuts = data["cuts"]
        row, outcome, _ = np.indices(cuts.shape).reshape(3, -1)
        each = take({name: column for name, column in data.items() if column.ndim == 1}, row)
        each |= {"outcome": outcome, "response_time": cuts.ravel()}
        below = self.model.predicted_cumulative(take(values, row), each).reshape(cuts.shape)
        bins = np.diff(below, axis=2, prepend=0).reshape(len(cuts), -1)
        return np.maximum(np.column_stack([bins, 1 - bins.sum(axis=1)]), 0)

    def derivatives(self, values: Columns, data: Columns) -> Columns:
        return {}

    def value(self, predicted: Array, data: Columns) -> Array:
        if self.chi_square:
            return -self.statistics(predicted, data)["chi_square"] / 2
        return self.log_likelihood(predicted, data)

    def weights(self, predicted: Array, data: Columns) -> tuple[Array, Array]:
        slope, root = super().weights(predicted, data)
        # What is left for misses is rounding error unless there is a deadline.
        root[:, -1] *= (predicted[:, -1] > 1e-4) | (data["counts"][:, -1] > 0)
        if not self.chi_square:
            return slope, root
        total = data["weight"][:, None]
        return (slope**2 / total - total) / 2, root * np.sqrt(np.maximum(slope / total / 3, 1))


def choose_objective(model: Model, settings: BehaviourSettings) -> TrialLikelihood:
    """The objective that `behaviour.method` names. A rating model's is the likelihood of counts."""
    if isinstance(model, CategoricalModel):
        if settings.method == "chi-square":
            remedy = "Leave behaviour.method out: their likelihood fit minimises G-squared."
            raise InputError("Rating models are not fitted by chi-square.", remedy)
        return CountLikelihood(model)
    if settings.method == "likelihood":
        return TrialLikelihood(model)
    if model.sequential or not isinstance(model, ResponseTimeModel):
        cause = f"'{model.name}' cannot be fitted on bins of response times."
        raise InputError(cause, "Leave behaviour.method out.")
    edges = np.array([0, *settings.quantiles, 1])
    if not 2 < len(edges) < 52 or (np.diff(edges) <= 0).any():
        remedy = "Give from 1 to 49 ascending shares between 0 and 1, such as [0.25, 0.5, 0.75]."
        raise InputError(f"The quantiles {list(settings.quantiles)} cannot cut bins.", remedy)
    return QuantileBins(model, settings.quantiles, settings.method == "chi-square")
