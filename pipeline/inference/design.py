"""The design across subjects, joined to `participants.tsv` by identifier."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..arrays import Array
from ..errors import AnalysisError, InputError, suggest
from ..glm.span import column_span
from ..table_values import as_label
from .settings import GroupSettings

_FEWEST_FOR_OWN_VARIANCE = 3


@dataclass(frozen=True)
class GroupDesign:
    """`matrix` is [subject, column], and its last column is the one tested.

    Where two groups are compared, each with its own variance, `groups` is true for the first.
    """

    participant_ids: tuple[str, ...]
    matrix: Array
    columns: tuple[str, ...]
    description: str
    notes: tuple[str, ...] = ()
    groups: Array | None = None

    @property
    def tests_mean(self) -> bool:
        return bool((self.matrix[:, -1] == 1).all())

    @property
    def tests_slope(self) -> bool:
        return len(np.unique(self.matrix[:, -1])) > 2

    @property
    def shares(self) -> Array:
        """Each subject's share of the tested column's sum of squares."""
        squares = self.matrix[:, -1] ** 2
        return squares / squares.sum()

    def table(self) -> pd.DataFrame:
        table = pd.DataFrame(self.matrix, columns=pd.Index(self.columns))
        table.insert(0, "participant_id", np.array(self.participant_ids))
        return table


def mean_design(count: int) -> GroupDesign:
    """The one-sample test of subjects that have no names."""
    return GroupDesign(tuple(map(str, range(count))), np.ones((count, 1)), ("mean",), "the mean")


def group_design(
    participant_ids: Iterable[str], participants: pd.DataFrame | None, settings: GroupSettings
) -> GroupDesign:
    """The design for these subjects, in sorted order. One who lacks a needed value is left out.

    `participants` has the identifiers as its index, or in a column `participant_id`.
    """
    used = [*settings.covariates, *([] if settings.test == "mean" else [settings.test])]
    table, notes = _rows(sorted(participant_ids), participants, used)
    if settings.groups:
        table = _in_groups(table, settings, notes)
    columns = {"mean": np.ones(len(table))}
    for name in settings.covariates:
        columns |= _covariate(name, table[name].to_numpy())
    if settings.test == "mean":
        columns["mean"], description = columns.pop("mean"), "the mean"
    else:
        tested, description = _tested(table[settings.test].to_numpy(), settings)
        columns[settings.test] = tested - tested.mean()
    if settings.sessions:
        description += " of session {} minus session {}".format(*settings.sessions)
    if settings.covariates:
        description += f", adjusted for {', '.join(settings.covariates)}"
    if len(table) <= len(columns):
        raise AnalysisError(
            f"{len(table)} subjects leave no degrees of freedom to test {description}.",
            f"The test needs at least {len(columns) + 1} subjects.",
        )
    matrix, names = np.array(list(columns.values())).T, tuple(columns)
    if len(tangled := column_span(matrix).confounded(np.eye(len(names)))):
        raise InputError(
            "These columns of the group's design are constant or depend on each other: "
            f"{', '.join(names[index] for index in tangled)}.",
            "Change group.covariates or group.test.",
        )
    groups = _variance_groups(matrix[:, -1], notes)
    design = GroupDesign(tuple(table.index), matrix, names, description, (), groups)
    if design.tests_slope and (shares := design.shares).max() > 0.5:
        notes.append(
            f"{table.index[shares.argmax()]} alone holds {shares.max():.0%} of the variation in "
            f"{settings.test}, so its slope has few degrees of freedom."
        )
    return replace(design, notes=tuple(notes))


def _variance_groups(tested: Array, notes: list[str]) -> Array | None:
    values, sizes = np.unique(tested, return_counts=True)
    if len(values) != 2:
        return None
    if sizes.min() < _FEWEST_FOR_OWN_VARIANCE:
        notes.append(f"One group has only {sizes.min()}, so both are assumed to vary alike.")
        return None
    return tested == values[1]


def _rows(
    identifiers: list[str], participants: pd.DataFrame | None, used: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    if not used:
        return pd.DataFrame(index=pd.Index(identifiers)), []
    if participants is None:
        raise InputError(
            f"The group test needs '{used[0]}', and there is no table of participants.",
            "Give a participants.tsv with that column.",
        )
    if "participant_id" in participants:
        participants = participants.set_index("participant_id")
    for name in used:
        if name not in participants:
            raise InputError(
                f"The participants have no column '{name}'.", suggest(name, participants.columns)
            )
    if absent := [one for one in identifiers if one not in participants.index]:
        raise InputError(
            f"The table of participants has no row for {', '.join(absent[:10])}.",
            "Add a row for each, with n/a for values that are not known.",
        )
    table = participants.loc[identifiers, list(dict.fromkeys(used))]
    gaps = table.replace([np.inf, -np.inf], np.nan).isna()
    notes = [
        f"Left out {one}, who has no value of {gaps.loc[one].idxmax()}."
        for one in table.index[gaps.any(axis=1)]
    ]
    if len(notes) == len(table):
        raise InputError(f"No subject has a value of each of {', '.join(used)}.", "Fill them in.")
    return table.loc[~gaps.any(axis=1)].infer_objects(), notes


def _in_groups(table: pd.DataFrame, settings: GroupSettings, notes: list[str]) -> pd.DataFrame:
    labels = _labels(settings.test, table[settings.test].to_numpy())
    for group in map(as_label, settings.groups):
        if group not in labels:
            raise InputError(f"No subject has {settings.test} '{group}'.", suggest(group, labels))
    wanted = np.isin(labels, [as_label(group) for group in settings.groups])
    if not wanted.all():
        notes.append(f"Left out those in neither group: {', '.join(table.index[~wanted])}.")
    return table.loc[wanted]


def _tested(values: Array, settings: GroupSettings) -> tuple[Array, str]:
    if values.dtype.kind in "iuf" and not settings.groups:
        codes = [as_label(code) for code in np.unique(values)]
        which = f" ({codes[1]} against {codes[0]})" if len(codes) == 2 else ""
        return values.astype(float), f"the slope per unit of {settings.test}{which}"
    labels = _labels(settings.test, values)
    groups = [as_label(group) for group in settings.groups] or sorted(set(labels))
    if len(groups) != 2:
        raise InputError(
            f"'{settings.test}' has {len(groups)} values: {', '.join(groups[:10])}.",
            "Name the two to compare in group.groups.",
        )
    return (labels == groups[0]).astype(float), f"{groups[0]} minus {groups[1]}"


def _covariate(name: str, values: Array) -> dict[str, Array]:
    if values.dtype.kind in "iuf":
        columns = {name: values.astype(float)}
    else:
        labels = _labels(name, values)
        levels = sorted(set(labels))
        if any(level.replace(".", "", 1).lstrip("-").isdigit() for level in levels):
            raise InputError(
                f"'{name}' mixes numbers and text: {', '.join([*levels[:3], *levels[3:][-3:]])}.",
                "Use numbers and n/a for a quantity, or words for categories.",
            )
        columns = {f"{name}={one}": (labels == one) * 1.0 for one in levels[1:] or levels}
    return {key: (column - column.mean()) * (np.ptp(column) > 0) for key, column in columns.items()}


def _labels(name: str, values: Array) -> Array:
    labels = [as_label(value) for value in values]
    if len({label.casefold() for label in labels}) < len(set(labels)):
        raise InputError(f"Values of '{name}' differ only in case.", "Spell them alike.")
    return np.array(labels)
