"""The subjects' log-likelihoods as functions of their latent values, for all chains at once."""

from dataclasses import replace

import numpy as np

from ....pipeline.arrays import Array
from ....pipeline.compute.threads import parallel_map
from ..batch import FitProblem, Prior
from ..optimiser import impossible_data, maximise
from ..progress import Progress
from .hierarchy import Hierarchy

#: Stands for a log-likelihood of minus infinity, so that differences stay defined.
IMPOSSIBLE = -1e30

#: A chain with this many rows is worth a call, and a thread, of its own.
_ROWS_IN_A_CALL = 2500
#: The SDs, in scales, within which the first search holds varying and shared values.
_LOOSE, _TIGHT = 2.0, 0.05


class Likelihood:
    """Unit n of `problem` is subject n. A subject who is not `usable` counts for nothing."""

    def __init__(
        self, problem: FitProblem, hierarchy: Hierarchy, chains: int, threads: int
    ) -> None:
        self.problem, self.hierarchy, self.threads = problem, hierarchy, threads
        self.usable = np.ones(len(problem), bool)
        #: [subject, coordinate, anchor]: from limited anchor values to the problem's points.
        self.to_points = np.linalg.solve(
            problem.coordinates.jacobian, hierarchy.to_terms @ hierarchy.to_basis
        )
        self.calls = chains if problem.cell_edges[-1] > _ROWS_IN_A_CALL else 1
        self.copies = problem.select(np.tile(np.arange(len(problem)), chains // self.calls))

    def __call__(self, latent: Array) -> Array:
        """[chain, subject], from [chain, subject, latent]."""

        def value(points: Array) -> Array:
            with np.errstate(all="ignore"):
                return self.copies.value(points)

        # A wild proposal may overflow, and the models' solvers must not see that.
        sane = np.isfinite(latent.sum(axis=2))
        pieces = self._pieces(np.where(sane[..., None], latent, 0))
        values = parallel_map(value, pieces, self.threads) if self.calls > 1 else value(pieces[0])
        values = np.fmax(np.reshape(values, sane.shape), IMPOSSIBLE)
        return np.where(sane, values, IMPOSSIBLE) * self.usable

    def slopes(self, latent: Array) -> tuple[Array, Array]:
        """The gradient and the expected information, by chain and subject."""

        def slopes(points: Array) -> tuple[Array, Array]:
            with np.errstate(all="ignore"):
                return self.copies.slopes(points)

        hierarchy = self.hierarchy
        found = parallel_map(slopes, self._pieces(latent), self.threads)
        gradient, information = (np.concatenate(each) for each in zip(*found, strict=True))
        bends = hierarchy.slope(hierarchy.at_anchors(latent))
        jacobian = (self.to_points * bends[:, :, None]) @ hierarchy.to_anchors
        jacobian *= self.usable[:, None, None]
        shape = jacobian.shape[:3]
        return (
            (gradient.reshape(*shape[:2], 1, -1) @ jacobian)[:, :, 0],
            jacobian.mT @ information.reshape(*shape, -1) @ jacobian,
        )

    def search(self, starts: Array, absent: Array, progress: Progress) -> tuple[Array, Array]:
        """[subject, latent]: each subject's best point under a loose prior around the `starts`.

        Also whose data are possible at any start. The others, and the `absent`, are marked as not
        `usable`, and start where the rest do on average.
        """
        hierarchy, problem = self.hierarchy, self.problem
        to_anchors = np.linalg.solve(
            hierarchy.to_basis, hierarchy.named @ problem.coordinates.jacobian
        )
        to_latent = np.linalg.solve(hierarchy.to_anchors, to_anchors)
        sd = np.where(np.arange(to_latent.shape[1]) < hierarchy.n_varying, _LOOSE, _TIGHT)
        precision = to_latent.mT @ (to_latent / sd[:, None] ** 2)
        first = starts[:, 0, :, None]
        away = (to_anchors @ first).mean(axis=0) - to_anchors @ first
        prior = Prior((first + self.to_points @ away)[..., 0], precision)
        found = maximise(replace(problem, prior=prior), starts, self.threads, 1e-2, progress)
        possible = np.isfinite(found.values)
        self.usable = possible & ~absent
        if not self.usable.any():
            raise impossible_data(problem)
        anchors = hierarchy.unlimited((to_anchors @ found.points[..., None])[..., 0])
        anchors[~self.usable] = anchors[self.usable].mean(axis=0)
        return np.linalg.solve(hierarchy.to_anchors, anchors[..., None])[..., 0], possible

    def points(self, latent: Array) -> Array:
        """The problem's points [..., subject, coordinate]."""
        limited = self.hierarchy.limited(self.hierarchy.at_anchors(latent))
        return (self.to_points @ limited[..., None])[..., 0]

    def _pieces(self, latent: Array) -> list[Array]:
        return list(self.points(latent).reshape(self.calls, -1, self.to_points.shape[1]))
