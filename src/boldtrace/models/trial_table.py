"""A user's table, made ready for a model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..pipeline.arrays import Array
from ..pipeline.bids.events.roles import relabel
from ..pipeline.bids.index import natural_order
from ..pipeline.bids.trials import trials_from_table
from ..pipeline.errors import InputError, suggest
from ..pipeline.tabular.values import as_label
from .model import Model
from .model_files import digest
from .registry import source_file
from .settings import BehaviourSettings


def with_roles(table: pd.DataFrame) -> pd.DataFrame:
    """The same rows in the same order, numbered from 0, with each role under its own name."""
    if not table.columns.is_unique:
        twice = table.columns[table.columns.duplicated()][0]
        raise InputError(f"Two columns are called '{twice}'.", "Rename or drop one.")
    named = trials_from_table(table.drop(columns="row", errors="ignore")).table
    return named.assign(row=table["row"].to_numpy()) if "row" in table else named


def split(table: pd.DataFrame, by: Sequence[str]) -> list[tuple[dict[str, str], Array]]:
    """Each combination of the levels of `by`, with its rows. A row with no level is in none."""
    if not by:
        return [({}, np.arange(len(table)))]
    for name in by:
        if name not in table:
            raise InputError(
                f"behaviour.by names no column: '{name}'.", suggest(name, table.columns)
            )
    labels = pd.DataFrame({name: relabel(np.asarray(table[name]), as_label) for name in by})
    groups: Any = labels.dropna().groupby(list(by), sort=False)
    levels = [
        (dict(zip(by, map(str, key), strict=True)), rows.index.to_numpy()) for key, rows in groups
    ]
    return sorted(levels, key=lambda pair: [natural_order(word) for word in pair[0].values()])


def coded_model(model: Model, table: pd.DataFrame, settings: BehaviourSettings) -> Model:
    """The model, with the coding of responses and stimuli that it learns from this table."""
    coding = model.learn_coding(table, settings)
    if file := source_file(model.name):
        coding = coding | {"source_digest": digest(file)}
    return replace(model, coding=coding)
