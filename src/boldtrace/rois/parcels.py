"""The labels of a parcellation, and their names from the table beside it."""

from collections import Counter
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from ..pipeline.arrays import Array
from ..pipeline.errors import InputError
from ..pipeline.imaging.images import read_volume
from ..pipeline.tables import read_source
from ..pipeline.tabular.values import as_label


def whole_labels(values: Array, image: Path) -> Array:
    """The labels besides 0 among these values of an image, in order."""
    values = np.unique(values[values != 0])
    if abs(values - values.round()).max(initial=0) > 0.01:
        remedy = "Resample labels by nearest neighbour."
        raise InputError("Its labels are not whole numbers.", remedy, image)
    return np.setdiff1d(values.round(), 0).astype(int)


def parcel_names(image: Path, stem: str) -> dict[int, str]:
    """Each label's name in the BIDS table beside the image, or without one `STEM_LABEL`.

    A name that several labels share is followed by the label.
    """
    table = image.with_name(image.name.removesuffix(".gz")).with_suffix(".tsv")
    stamps = [file.stat().st_mtime_ns for file in (image, table) if file.is_file()]
    return dict(_parcel_names(image, table, stem, *stamps))


@lru_cache(maxsize=8)  # the settings are expanded at every turn of planning
def _parcel_names(image: Path, table: Path, stem: str, *_stamps: int) -> dict[int, str]:
    labels = whole_labels(read_volume(image).data, image).tolist()
    if not labels:
        raise InputError("It has no label but 0.", "Give an image of labels.", image)
    if not table.is_file():
        return {label: f"{stem}_{label}" for label in labels}
    known = _read_names(table)
    for label in (label for label in labels if str(label) not in known):
        cause = f"It does not name the label {label} of {image.name}."
        raise InputError(cause, "Add it, or give the table that belongs to the image.", table)
    names = {label: known[str(label)] for label in labels}
    # A header of numbers would be read as a row of data.
    names = {label: f"{stem}_" * name.isdigit() + name for label, name in names.items()}
    counts = Counter(names.values())
    return {label: name + f"_{label}" * (counts[name] > 1) for label, name in names.items()}


def _read_names(table: Path) -> dict[str, str]:
    columns = read_source(table, labels=["name"]).columns
    if not columns.keys() >= {"index", "name"}:
        remedy = "Give it the columns `index` and `name`, as in a BIDS dseg.tsv."
        raise InputError("It does not say which label has which name.", remedy, table)
    rows = zip(columns["index"], columns["name"], strict=True)
    named = [(as_label(label), as_label(name)) for label, name in rows if not pd.isna(name)]
    for label, count in Counter(label for label, _ in named).items():
        if count > 1:
            raise InputError(f"It lists the label {label} {count} times.", "Keep one.", table)
    return dict(named)
