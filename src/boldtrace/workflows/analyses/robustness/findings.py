"""A study's findings, and what becomes of each in another analysis of the same study."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine
from scipy.ndimage import label

from ....pipeline.arrays import Array
from ....pipeline.inference.findings.agreement import BOTH, COLUMN
from ....pipeline.inference.maps import GroupMap

Outcome = Literal[
    "holds", "not significant", "reversed", "edge without arrow", "no edge", "not tested"
]
Row = dict[str, Any]
COLUMNS = ["variant", "kind", "test", "finding", "n", "effect", "z", "p", "outcome", "model"]


def plain(rows: pd.DataFrame) -> pd.DataFrame:
    """Without the clusters or region tests that the adjustment for response time decides."""
    return rows.loc[rows[COLUMN].isna() | (rows[COLUMN] == BOTH)] if COLUMN in rows else rows


def significant_clusters(main: GroupMap) -> dict[str, tuple[int, Array]]:
    """By a name, each significant cluster's sign and its significant voxels [n, 3], in mm."""
    found, to_voxels = {}, np.linalg.inv(main.affine)
    parts: dict[int, Any] = {sign: label(sign * main.thresholded > 0) for sign in (1, -1)}
    for row in plain(main.clusters.loc[main.clusters["significant"].astype(bool)]).to_dict(
        "records"
    ):
        sign, peak = int(np.sign(row["peak_z"])), [row[axis] for axis in "xyz"]
        labels = parts[sign][0]
        if own := labels[*apply_affine(to_voxels, peak).round().astype(int)]:
            place = f", {row['region']}" if isinstance(row.get("region"), str) else ""
            points = apply_affine(main.affine, np.argwhere(labels == own))
            found[f"cluster {row['cluster']}{place}"] = sign, points
    return found


def cluster_row(sign: int, points: Array, other: GroupMap | None) -> Row:
    """The mean effect, the peak z and the least corrected p within the main analysis's cluster.

    It holds if any of its voxels is significant with the same sign.
    """
    if other is None:
        return {"outcome": "not tested"}
    voxels = apply_affine(np.linalg.inv(other.affine), points).round().astype(int)
    inside = tuple(voxels[((voxels >= 0) & (voxels < other.z.shape)).all(axis=1)].T)
    if not (tested := ~np.isnan(other.z[inside])).any():
        return {"outcome": "not tested"}
    z, p, effect = (one[inside][tested] for one in (other.z, other.corrected_p, other.effect))
    same, opposite = (p[side * z > 0].min(initial=1) for side in (sign, -sign))
    return {
        "n": len(other.participant_ids),
        "effect": np.nan if other.is_f else effect.mean(),
        "z": z[np.argmax(sign * z)],
        "p": same,
        "outcome": _outcome(same <= other.alpha, opposite <= other.alpha),
    }


def default_rows(table: pd.DataFrame) -> pd.DataFrame:
    """One group test's rows of regions, adjusted for response time where they can be."""
    adjusted = table["adjusted"].astype(str).str.lower() == "true"
    return table.loc[adjusted == adjusted.groupby(table["contrast"]).transform("any")]


def tested_row(main: Row, other: pd.DataFrame | None, keys: tuple[str, ...], alpha: float) -> Row:
    """The test of a region or an edge in the `other` table, in which `keys` identify it."""
    for row in () if other is None else other.to_dict("records"):
        if all(str(row[key]) == str(main[key]) for key in keys):
            if np.isnan(row["p_holm"]):
                break
            passes, same = row["p_holm"] <= alpha, row["z"] * main["z"] > 0
            values = {key: row[key] for key in ("n", "effect", "z")} | {"p": row["p_holm"]}
            return values | {"outcome": _outcome(passes and same, passes and not same)}
    return {"outcome": "not tested"}


def edge_names(edges: pd.DataFrame) -> Iterator[tuple[str, Row]]:
    for row in edges.to_dict("records"):
        edge: Any = row
        yield (
            f"{row['source']} {'->' if str(row['directed']) == 'True' else '--'} {row['target']}",
            edge,
        )


def edge_row(main: Row, other: Any) -> Row:
    """`other` is a `Graph`, or None. An arrow holds only as the same arrow."""
    ends = {main["source"], main["target"]}
    if other is None or not ends <= set(other.nodes):
        return {"outcome": "not tested"}
    for _, row in edge_names(other.edges):
        if {row["source"], row["target"]} == ends:
            outcome: Outcome = "holds"
            if main["directed"] and not row["directed"]:
                outcome = "edge without arrow"
            elif main["directed"] and row["source"] != main["source"] and not row.get("two_way"):
                outcome = "reversed"
            values = {"effect": row["coefficient_mean"], "p": row["p_coefficient"]}
            return values | {"n": len(other.participants), "outcome": outcome}
    return {"n": len(other.participants), "outcome": "no edge"}


def _outcome(holds: bool, is_reversed: bool) -> Outcome:
    return "holds" if holds else "reversed" if is_reversed else "not significant"
