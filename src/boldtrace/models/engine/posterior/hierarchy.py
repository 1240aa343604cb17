"""How each subject's coefficients follow from latent values that are normal over subjects.

A formula is split in two. What varies within a subject gets an orthonormal basis, with the mean
level first, so that nothing rests on which level is the reference. What differs only between
subjects moves the means of that basis, as a fixed effect.

Limits are kept by a softplus of the values in anchor cells. It is the identity far from a limit
and a logarithm near one. Ordered criteria are transformed as gaps. Latent values are counted in
each parameter's `scale`.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from scipy.special import expit

from ....pipeline.arrays import Array
from ...model import Columns, run_edges, take
from ..coordinates import Coordinates, extreme_rows
from ..formulas import Formula, independent_columns
from ..specification import CellTrials, Specification, cell_factors
from .nuisance import nuisance_effects, own_centring, own_means

#: The fewest subjects who are pooled, and the fewest who get spreads of their own as a group.
FEWEST_SUBJECTS = 3

#: A covariate's basis is made from about this many of its values.
_MOST_ROWS = 1000
#: How far inside a limit a starting value is put, in scales.
_MARGIN = 0.2


@dataclass(frozen=True)
class Hierarchy:
    """Subject s has latent values with the mean `between[s] @ effects`.

    The first `n_varying` of them vary about that mean, with a covariance for each of `groups`. The
    others are shared.
    """

    #: [subject, latent, effect]. There is an effect for each term, and then the nuisance effects.
    between: Array
    n_varying: int
    #: Each subject's place in `group_names`.
    groups: Array
    group_names: list[str]
    #: [anchor, latent], each anchor's limits, and its parameter's place among the free ones.
    anchors: Array
    low: Array
    high: Array
    owners: Array
    #: [latent, anchor]: from values inside the limits to the basis, in the parameters' units.
    to_basis: Array
    #: [subject, term, latent]: from that basis to the terms that are a subject's own.
    to_terms: Array
    #: [subject, latent, latent]: from the latent values, whose level is that at a subject's own
    #: means of the covariates, to the basis that all subjects share.
    uncentring: Array
    #: The columns that differ only between people, and the parameters whose slopes are told apart
    #: from people's own means of their covariates.
    sorting: tuple[str, ...] = ()
    centred: tuple[str, ...] = ()

    @cached_property
    def named(self) -> Array:
        """[subject, latent, term]: `between` in the shared basis, without the nuisance effects."""
        return self.uncentring @ self.between[..., : self.to_terms.shape[1]]

    @cached_property
    def to_anchors(self) -> Array:
        """[subject, anchor, latent]."""
        return self.anchors @ self.uncentring

    def at_anchors(self, latent: Array) -> Array:
        """[..., subject, anchor], before the limits are kept."""
        return (self.to_anchors @ latent[..., None])[..., 0]

    def without_named_differences(self) -> "Hierarchy":
        """People still differ by the nuisance effects, and groups by their spreads."""
        nuisance = self.between[..., self.named.shape[2] :]
        return replace(self, between=np.concatenate([self._common(), nuisance], axis=2))

    def without_differences(self) -> "Hierarchy":
        """Everyone is from one population."""
        return replace(self, between=self._common(), groups=0 * self.groups, group_names=["all"])

    def _common(self) -> Array:
        return np.linalg.inv(self.uncentring) @ _basis(self.named.mean(axis=0))

    def limited(self, anchors: Array) -> Array:
        """Latent anchor values [..., anchor], brought inside their limits."""
        tails = np.log1p(np.exp(-abs(anchors - self.low))) - np.log1p(
            np.exp(-abs(anchors - self.high))
        )
        return np.clip(anchors, self.low, self.high) + tails

    def slope(self, anchors: Array) -> Array:
        """The derivative of `limited`."""
        return expit(anchors - self.low) - expit(anchors - self.high)

    def unlimited(self, values: Array) -> Array:
        """The inverse of `limited`, for values that are first moved just inside the limits."""
        margin = np.minimum(_MARGIN, (self.high - self.low) / 10)
        values = np.clip(values, self.low + margin, self.high - margin)
        return values + np.log(np.expm1(self.low - values) / np.expm1(values - self.high))

    def means(self, effects: Array) -> Array:
        """[..., subject, latent], from [..., effect]."""
        flat = effects @ self.between.reshape(-1, effects.shape[-1]).T
        return flat.reshape(*effects.shape[:-1], *self.between.shape[:2])

    @cached_property
    def kinds(self) -> tuple[Array, Array]:
        """One subject of each kind that has the same means and spreads, and each kind's share."""
        own = np.concatenate([self.between, self.uncentring], axis=2)
        keys = np.column_stack([own.reshape(len(self.groups), -1).round(9), self.groups])
        _, first, counts = np.unique(keys, axis=0, return_index=True, return_counts=True)
        return first, counts / counts.sum()

    @cached_property
    def group_sizes(self) -> Array:
        return np.bincount(self.groups)

    def coefficients(self, latent: Array, population: Array) -> Array:
        """[..., subject, term], from latent values and the population's means [..., term].

        A term that differs only between subjects keeps the population's value.
        """
        away = self.limited(self.at_anchors(latent)) @ self.to_basis.T
        away -= np.tensordot(population, self.named, (-1, 2))
        return population[..., None, :] + (self.to_terms @ away[..., None])[..., 0]

    @cached_property
    def varies(self) -> Array:
        """[group, term]: whether the term differs among the group's members."""
        own: Any = (abs(self.to_terms[:, :, : self.n_varying]) > 1e-9).any(axis=2)
        return np.array([own[self.groups == g].any(axis=0) for g in range(len(self.group_sizes))])


def build_hierarchy(
    specification: Specification,
    trials: CellTrials,
    table: pd.DataFrame,
    box: Coordinates,
    shared: Collection[tuple[str, str]],
) -> Hierarchy:
    """The hierarchy of a model's formulas. `shared` are the terms that are one for everyone."""
    factors, edges = cell_factors(specification, table, trials), specification.owner_edges
    n_subjects, blocks, labels = len(trials.participants), [], {}
    sorting, rows = set[str](), []
    weights = np.add.reduceat(trials.data["weight"], trials.cell_edges[:-1])
    for place, parameter in enumerate(specification.free):
        formula = specification.formulas[parameter.name]
        design = trials.design[:, edges[place] : edges[place + 1]]
        acts = np.ones(len(design), bool)
        if parameter.acts_on:
            acts = trials.cell_data[parameter.acts_on]
        codes, subjects = take(factors[parameter.name], acts), trials.subjects[acts]
        constant = _constant_within(codes, subjects, n_subjects)
        within = {name: code for name, code in codes.items() if name not in constant}
        common = np.array([(parameter.name, term) in shared for term in formula.terms])
        blocks.append(_split(formula, design[acts], within, constant, common, n_subjects))
        labels |= _group_labels(formula, constant)
        sorting |= {formula.factors[name].column for name, c in constant.items() if np.ptp(c)}
        rows.append((design[acts], subjects, weights[acts]))
    nuisance, centrings = _nuisance(blocks, rows)
    anchors: Any = block_diag(*(block.anchors for block in blocks))
    owners = np.repeat(np.arange(len(blocks)), [len(block.anchors) for block in blocks])
    starts, first = run_edges(owners), edges[:-1]
    stacking = np.eye(len(owners))
    for place in np.flatnonzero(box.is_gap[first]):
        stacking[starts[place] : starts[place + 1]] += stacking[starts[place - 1] : starts[place]]
    varying = np.concatenate([np.arange(len(b.anchors)) < b.n_varying for b in blocks])
    order = np.argsort(~varying, kind="stable")
    between = np.concatenate([_joined([block.between for block in blocks]), nuisance], axis=2)
    centring = _joined(centrings)
    return Hierarchy(
        (centring @ between)[:, order],
        int(varying.sum()),
        *_groups(labels, n_subjects),
        anchors[:, order],
        box.low[first][owners],
        box.high[first][owners],
        owners,
        np.linalg.solve(anchors, stacking * specification.ranges[2, owners])[order],
        _joined([block.to_terms for block in blocks])[:, :, order],
        np.linalg.inv(centring)[:, order][:, :, order],
        tuple(sorted(sorting)),
        tuple(
            p.name for p, c in zip(specification.free, centrings, strict=True) if c[:, 0, 1:].any()
        ),
    )


@dataclass(frozen=True)
class _Block:
    """One parameter's share of a `Hierarchy`."""

    anchors: Array
    between: Array
    to_terms: Array
    n_varying: int


def _nuisance(
    blocks: list[_Block], rows: list[tuple[Array, Array, Array]]
) -> tuple[Array, list[Array]]:
    """[subject, latent, effect], and each block's centring.

    `rows` has each block's design, subject and number of trials, by cell.
    """
    count = len(blocks[0].between)
    sorting = np.hstack([block.between.reshape(count, -1) for block in blocks])
    sorting, found, centrings = _basis(sorting), [], []
    for block, (design, subjects, trials) in zip(blocks, rows, strict=True):
        cells = np.empty((len(design), len(block.anchors)))
        for subject, (first, last) in enumerate(pairwise(subjects.searchsorted(range(count + 1)))):
            cells[first:last] = design[first:last] @ block.to_terms[subject]
        offered = [sorting] * block.n_varying
        means = own_means(cells, subjects, trials, count) * bool(offered)
        centrings.append(own_centring(means))
        if offered:
            offered[0] = np.hstack([sorting, means])
        found.append(nuisance_effects(block.between, offered, design, cells, subjects))
    return _joined(found), centrings


def _joined(blocks: list[Array]) -> Array:
    """Each subject's block-diagonal matrix, from blocks [subject, row, column]."""
    return np.array([block_diag(*own) for own in zip(*blocks, strict=True)])


def _constant_within(codes: Columns, subjects: Array, n_subjects: int) -> dict[str, Array]:
    """The factors that never change within a subject, with each subject's value."""
    found = {}
    for name, code in codes.items():
        own = np.full(n_subjects, code[0])
        own[subjects] = code
        if (own[subjects] == code).all():
            found[name] = own
    return found


def _split(
    formula: Formula, design: Array, within: Columns, constant: Columns, shared: Array, count: int
) -> _Block:
    cells = extreme_rows(np.linalg.qr(design)[0])
    rows = _distinct(within, len(design))[0]
    if len(rows) > _MOST_ROWS:
        cells = np.union1d(cells, np.linspace(0, len(design) - 1, _MOST_ROWS).astype(int))
        rows = _distinct(take(within, cells), len(cells))[0]
    kinds, kind = _distinct(constant, count)
    # Every kind of subject is put through every condition.
    crossed = dict(zip(within, np.tile(rows, (len(kinds), 1)).T, strict=True))
    crossed |= zip(constant, np.repeat(kinds, len(rows), axis=0).T, strict=True)
    matrices = formula.matrix(crossed, len(kinds) * len(rows)).reshape(len(kinds), len(rows), -1)
    own, common = (np.hstack(list(matrices[:, :, chosen])) for chosen in (~shared, shared))
    level = np.ones((len(rows), 1))
    spans = [own[:, :0]]
    for columns in (own, common):
        span = _basis(np.hstack([spans[-1], columns]))
        if np.allclose(span @ (span.T @ level), level):
            span = _basis(np.hstack([spans[-1], level, columns]))
        spans.append(span)
    basis = spans[2] * np.sqrt(len(rows))
    between = basis.T @ matrices / len(rows)
    between[abs(between) < 1e-12 * abs(between).max(axis=(0, 1))] = 0
    to_terms = np.zeros((len(kinds), len(shared), basis.shape[1]))
    for each, inverse in zip(between, to_terms, strict=True):
        used = np.flatnonzero(each.any(axis=0))
        used = used[np.argsort(shared[used], kind="stable")]
        if len(used):
            used = used[independent_columns(each[:, used])]
            inverse[used] = np.linalg.pinv(each[:, used])
    return _Block(basis[extreme_rows(basis)], between[kind], to_terms[kind], spans[1].shape[1])


def _distinct(columns: Columns, count: int) -> tuple[Array, Array]:
    """The distinct rows, from the greatest down, and each row's place among them."""
    if not columns:
        return np.zeros((1, 0)), np.zeros(count, int)
    rows, places = np.unique(-np.column_stack(list(columns.values())), axis=0, return_inverse=True)
    return -rows, places.ravel()


def _basis(columns: Array) -> Array:
    """Orthonormal columns, each made from the next column that adds something."""
    if not (columns := columns[:, columns.any(axis=0)]).size:
        return columns
    basis, triangle = np.linalg.qr(columns[:, independent_columns(columns)])
    return basis * np.sign(np.diag(triangle))


def _group_labels(formula: Formula, constant: Columns) -> dict[str, list[str]]:
    """Each subject's label under each factor that sorts the subjects into groups."""
    labels = {}
    for name, code in constant.items():
        factor = formula.factors[name]
        if factor.levels is not None:
            labels[factor.column] = [factor.levels[int(each)] for each in code]
        elif len(set(code)) == 2:
            labels[factor.column] = [f"{each * factor.spread + factor.centre:g}" for each in code]
    return labels


def _groups(labels: dict[str, list[str]], n_subjects: int) -> tuple[Array, list[str]]:
    """The groups that have spreads of their own: as many factors' as leave enough in each."""
    names = np.full(n_subjects, "", object)
    for column, own in sorted(labels.items(), key=lambda pair: len(set(pair[1]))):
        finer = names + np.array([f", {column} = {label}" for label in own], object)
        if len(set(own)) > 1 and pd.Series(finer).value_counts().min() >= FEWEST_SUBJECTS:
            names = finer
    groups, distinct = pd.factorize(names)
    return groups, [name.removeprefix(", ") or "all" for name in distinct]
