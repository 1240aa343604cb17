"""What was planted in a simulated study, beside what its analysis found."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from ...pipeline.errors import InputError
from ...pipeline.inference.files import read_group_map
from ...pipeline.inference.maps import GroupMap
from ...pipeline.space.groups import group_mask
from ...pipeline.space.template import SPACE
from ...pipeline.tables import read_table
from ..simulation.network import EDGES
from ..simulation.planted import PLANTED
from ..simulation.task import TASK
from ..simulation.truth import read_settings
from .findings import CONTRAST, IN_MAPS, IN_REGIONS, STEPS, TREND, Finding

ALPHA = 0.05
#: A map finds a region if significant clusters of the right sign cover this much of it.
LEAST_COVER = 0.25
#: The graph's search has no nominal error rate. This bounds the measured share of simulated
#: studies with a false edge: none of 100 at each group size (`python benchmarks/link.py power`).
STRAY_EDGES = 0.05
#: The results that agree with what was planted.
RIGHT = ("found", "absent")

_PREFIX = f"task-{TASK}"
_Row = tuple[str, bool, str, str]


def score_study(bids: Path, out: Path) -> pd.DataFrame:
    """One row for each finding: where, what, whether it was planted, the evidence and the result.

    The result is `found`, `absent`, `MISSED`, `FALSE POSITIVE`, `NOT TESTED`, or for an edge that
    was found, `UNDIRECTED` or `REVERSED`.
    """
    planted, group = not read_settings(bids).null, out / "group"
    if not group.is_dir():
        raise InputError("There are no group results here.", "Finish `boldtrace run` first.", out)
    maps = {name: _read_map(group, name) for name in (CONTRAST, TREND, STEPS)}
    regions, edges = (_read(group / f"{_PREFIX}_{name}.tsv") for name in ("regions", "edges"))
    parts = {
        "map": [
            *(_in_map(one, maps[one.test]) for one in (IN_MAPS if planted else ())),
            *(_stray_clusters(name, result, planted) for name, result in maps.items()),
        ],
        "region": [_in_region(one, regions, planted) for one in IN_REGIONS],
        "graph": list(_in_graph(edges, planted)),
    }
    table = pd.DataFrame(
        [(where, *row) for where, rows in parts.items() for row in rows],
        columns=["where", "finding", "planted", "evidence", "result"],
    )
    return table.assign(planted=np.where(table["planted"], "yes", "no"))


def _read(file: Path) -> pd.DataFrame | None:
    return read_table(file) if file.is_file() else None


def _read_map(group: Path, name: str) -> GroupMap | None:
    try:
        return read_group_map(group, _PREFIX, SPACE, name)
    except (InputError, FileNotFoundError):
        return None


def _result(planted: bool, seen: bool) -> str:
    if planted:
        return "found" if seen else "MISSED"
    return "FALSE POSITIVE" if seen else "absent"


def _untested(description: str, planted: bool) -> _Row:
    return description, planted, "no result was written", "NOT TESTED"


def _is_true(column: Any) -> pd.Series:
    return column.astype(str).str.lower() == "true"


def _in_map(finding: Finding, result: GroupMap | None) -> _Row:
    if result is None:
        return _untested(finding.description, True)
    (atlas,) = (region.atlas[0] for region in PLANTED if region.name == finding.region)
    inside = group_mask(atlas, result.z.shape, result.affine)
    cover = (finding.sign * result.thresholded[inside] > 0).mean()
    peak = finding.sign * np.nan_to_num(finding.sign * result.z[inside]).max()
    evidence = f"{cover:.0%} in clusters, peak z {peak:.1f}"
    return finding.description, True, evidence, _result(True, cover >= LEAST_COVER)


def _stray_clusters(name: str, result: GroupMap | None, planted: bool) -> _Row:
    """Significant clusters that touch no planted region."""
    description = f"{name}: a cluster {'elsewhere' if planted else 'anywhere'}"
    if result is None:
        return _untested(description, False)
    touching = np.zeros(result.z.shape, bool)
    for atlas in (atlas for region in PLANTED if planted for atlas in region.atlas):
        touching |= group_mask(atlas, touching.shape, result.affine)
    count = 0
    for sign in (1, -1):
        clusters: Any = ndimage.label(sign * result.thresholded > 0, np.ones((3, 3, 3)))
        count += clusters[1] - np.count_nonzero(np.unique(clusters[0][touching]))
    evidence = f"{count} (chance: in {result.alpha:.0%} of maps)"
    return description, False, evidence, _result(False, count > 0)


def _in_region(finding: Finding, tests: pd.DataFrame | None, planted: bool) -> _Row:
    planted &= finding.planted
    if tests is None:
        return _untested(finding.description, planted)
    rows = tests.loc[
        (tests["contrast"] == finding.test)
        & (tests["region"] == finding.region)
        & (_is_true(tests["adjusted"]) == finding.adjusted)
        & tests["p"].notna()
    ]
    if rows.empty:
        return _untested(finding.description, planted)
    effect, p = rows["effect"].iloc[0], rows["p"].iloc[0]
    seen = p <= ALPHA and (finding.sign * effect > 0 or not planted)
    chance = "" if planted else f" (chance: up to {ALPHA:.0%})"
    evidence = f"{effect:.2f}%, p = {p:.1g}{chance}"
    return finding.description, planted, evidence, _result(planted, seen)


def _in_graph(edges: pd.DataFrame | None, planted: bool) -> Iterator[_Row]:
    expected = EDGES if planted else ()
    others = "any other edge" if planted else "any edge"
    if edges is None:
        yield from (_untested(" -> ".join(edge), True) for edge in expected)
        yield _untested(others, False)
        return
    rows = edges.assign(directed=_is_true(edges["directed"])).to_dict("records")
    found = {frozenset((row["source"], row["target"])): row for row in rows}
    for source, target in expected:
        evidence, result = "no edge", "MISSED"
        if row := found.pop(frozenset((source, target)), None):
            evidence = f"weight {row['coefficient_mean']:.2f}, P(false) = {row['p_direction']:.1g}"
            arrow = "found" if row["source"] == source else "REVERSED"
            result = arrow if row["directed"] else "UNDIRECTED"
        yield f"{source} -> {target}", True, evidence, result
    listed = ", ".join(" - ".join(sorted(pair)) for pair in found)
    evidence = f"{listed or 'none'} (chance: in under {STRAY_EDGES:.0%} of studies)"
    yield others, False, evidence, _result(False, bool(found))
