"""A statistical map on a page: a sentence, a figure, its clusters, and a viewer."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from markupsafe import Markup

from ....pipeline.arrays import Array
from ....pipeline.inference.files import map_files
from ....pipeline.inference.findings.agreement import (
    ADJUSTED_ONLY,
    BOTH,
    COLUMN,
    REVERSED,
    UNADJUSTED_ONLY,
)
from ....pipeline.inference.maps import GroupMap
from ....pipeline.inference.tables import is_grey
from ....pipeline.notes import Note
from ....pipeline.space.atlas import atlas_labels, label_names
from ....pipeline.wording import counted, name_some
from ...destination.output_folder import OutputFolder
from ...report.map_figure import draw_map
from ...report.map_viewer import viewer, viewer_assets
from ...report.page import aside, cautions, file_link, folded, join, paragraph, picture, table

__all__ = ["draw_map", "map_body", "map_summary", "viewer_assets"]

_NAMED_IN_SUMMARY, _NAMED_IN_ANSWER = 12, 3
_MOST_ROWS = 100
_WEAK_ROWS = 10
_WORTH_NAMING = 0.2  # of the coverage of the best covered structure, or of the other side
_HEADINGS = {
    "search_region": "searched",
    "peak_z": "peak z",
    "f": "peak F",
    "size_mm3": "size (mm³)",
    "p_fwe": "p (FWE)",
    "p_fdr": "p (FDR)",
    "region": "mostly in",
    "peak_region": "peak in",
    "hangs_on": "lost without any one of",
    COLUMN: "with and without response time",
}
_LINKED = {"z": "z", "z_thresholded": "significant z", "effect": "effect", "F": "F"}
_ADJUSTED = (
    "This map is adjusted for response time. It shows where activity differs in intensity; a "
    "region that merely works for longer on slower trials drops out."
)
_UNADJUSTED = (
    "This map is not adjusted. It shows differences of intensity and of duration alike, so any "
    "region that works until the response appears when one kind of trial is slower."
)
DISAGREEMENTS = {
    REVERSED: (
        "reversed_by_adjustment",
        "Reversed by the adjustment for response time, and so not counted as a finding in either "
        "direction: {}.",
    ),
    ADJUSTED_ONLY: (
        "only_adjusted",
        "Significant only with the adjustment for response time, which can create an effect: {}.",
    ),
    UNADJUSTED_ONLY: (
        "only_unadjusted",
        "Significant only without the adjustment for response time, so time on task is not ruled "
        "out: {}.",
    ),
}


def map_summary(title: str, result: GroupMap, unadjusted: GroupMap | None = None) -> str:
    """One sentence on what was found, in each direction: in both maps, if there are two."""
    count = len(result.participant_ids)
    scope = f"{result.participant_ids[0]} alone" if count == 1 else f"{count} subjects"
    level = f"{scope}, {result.correction.upper()} p ≤ {result.alpha:g}"
    (found, signs), parts = _plain(result, unadjusted), []
    level += ", both with and without the adjustment for response time" * (unadjusted is not None)
    for word, sign in [("significant", 1)] if result.is_f else [("positive", 1), ("negative", -1)]:
        if len(peaks := [sign * z for z in found["peak_z"] if sign * z > 0]):
            count = f"{len(peaks)} {word} cluster{'s' * (len(peaks) > 1)}"
            places = _places(result, signs == sign, _NAMED_IN_SUMMARY)
            parts.append(f"{count} (|z| up to {max(peaks):.1f}){places}")
    return f"{title} ({level}): {'; '.join(parts) or 'no significant cluster'}."


def map_answer(result: GroupMap, unadjusted: GroupMap | None, sides: tuple[str, str]) -> str:
    """The same in a few words, where `sides` say what a positive and a negative effect mean."""
    (found, signs), sentences = _plain(result, unadjusted), []
    for side, sign in [("An effect", 1)] if result.is_f else zip(sides, (1, -1), strict=True):
        if count := int(np.count_nonzero(sign * found["peak_z"].to_numpy() > 0)):
            places = _places(result, signs == sign, _NAMED_IN_ANSWER)
            sentences.append(f"{side}{places} ({counted(count, 'cluster')}).")
    both = " both with and without the adjustment for response time"
    both *= unadjusted is not None and bool(
        result.thresholded.any() or unadjusted.thresholded.any()
    )
    return " ".join(sentences) or f"No cluster is significant{both}."


def _plain(result: GroupMap, unadjusted: GroupMap | None) -> tuple[pd.DataFrame, Array]:
    """The clusters that hold in both maps, and each voxel's sign where it does."""
    found, signs = _significant(result.clusters), np.sign(result.thresholded)
    if unadjusted is None:
        return found, signs
    return found.loc[found[COLUMN] == BOTH], signs * (signs == np.sign(unadjusted.thresholded))


def map_body(
    title: str,
    result: GroupMap,
    figure_file: Path,
    files: Mapping[str, Path],
    unit: str = "",
    compared: Sequence[GroupMap] = (),
) -> Markup:
    """All about one map. `figure_file` is from `draw_map`, and `files` are the map's own.

    `unit` is that of the effect. The page needs `viewer_assets()` once, anywhere.
    """

    def _table(rows: pd.DataFrame, key: str) -> Markup:
        return _cluster_table(rows, files[key], unit)

    caption = (
        f"{result.method} Significant voxels are opaque and outlined; the rest fade with |z|. "
        "The left of the brain is on the left."
    )
    found = _significant(result.clusters)
    weak = result.clusters.iloc[len(found) :][:_WEAK_ROWS]
    parts = [paragraph(map_summary(title, result)), cautions(result.notes)]
    parts.append(picture(figure_file, caption))
    if len(found):
        parts.append(_table(found, "clusters"))
    if len(result.small_volumes):
        parts += [
            paragraph("Corrected within small volumes:"),
            _table(result.small_volumes, "small_volumes"),
        ]
    if len(result.peaks) > len(found):
        parts.append(
            folded(
                "Peaks within the clusters",
                _table(result.peaks.rename(columns={"region": "peak_region"}), "peaks"),
            )
        )
    if len(found) and result.space:
        covered = found.reindex(columns=["cluster", "extent"]).head(_MOST_ROWS)
        parts.append(folded("The structures that each cluster covers", table(covered)))
    if len(weak):
        parts.append(
            folded("The strongest clusters that are not significant", _table(weak, "weak_clusters"))
        )
    links = [file_link(files[key], name) for key, name in _LINKED.items() if files[key].exists()]
    parts += [aside(Markup("NIfTI files: ") + Markup(", ").join(links))]
    return Markup('<div class="map">{}</div>').format(join(*parts, viewer(result, title, compared)))


def disagreements(name: str, adjusted: GroupMap, unadjusted: GroupMap) -> list[Note]:
    """A note for each kind of cluster that is no plain finding."""
    notes = []
    for mark, (code, text) in DISAGREEMENTS.items():
        clusters = (unadjusted if mark == UNADJUSTED_ONLY else adjusted).clusters
        if len(own := clusters.loc[clusters[COLUMN] == mark]):
            places = name_some([_in_prose(one) for one in own["region"].dropna().unique()])
            which = counted(len(own), "cluster") + f" ({places})" * bool(places)
            notes.append(Note.caution(code, text.format(which), test=name, count=len(own)))
    return notes


def both_maps(
    folder: OutputFolder,
    name: str,
    result: GroupMap,
    unadjusted: GroupMap | None,
    unit: str,
    model: str | None = None,
) -> Markup:
    """All about a study's map, and about the same without the adjustment for response time."""

    def body(title: str, one: GroupMap, desc: str | None = None) -> Markup:
        files = map_files(folder.group, f"task-{folder.task}", folder.space, name, desc, model)
        compared = [result, unadjusted] if unadjusted else []
        return map_body(title, one, folder.map_figure(name, desc, model), files, unit, compared)

    if unadjusted is None:
        return body(name, result)
    other = body(f"{name}, unadjusted", unadjusted, "unadjusted")
    summary = "The same without the adjustment for response time"
    return join(
        paragraph(_ADJUSTED),
        body(f"{name}, adjusted", result),
        folded(summary, join(paragraph(_UNADJUSTED), other)),
    )


def _significant(clusters: pd.DataFrame) -> pd.DataFrame:
    return clusters.loc[clusters["significant"].astype(bool)]


def _places(result: GroupMap, voxels: Array, count: int) -> str:
    """The grey structures that these voxels cover, most fully covered first."""
    if not result.space:
        return ""
    labels = atlas_labels(result.z.shape, result.affine, result.space)
    sizes = np.bincount(labels.ravel(), minlength=256)
    covered = np.bincount(labels[voxels], minlength=256)
    shares: dict[str, dict[str, float]] = {}
    for label, name in label_names().items():
        if covered[label] and is_grey(name):
            side, structure = _side_and_structure(name)
            sides = shares.setdefault(structure, {})
            sides[side] = max(sides.get(side, 0), covered[label] / sizes[label])
    most = {structure: max(sides.values()) for structure, sides in shares.items()}
    names = []
    for structure in sorted(most, key=lambda one: -most[one]):
        if most[structure] >= _WORTH_NAMING * max(most.values()):
            least = _WORTH_NAMING * most[structure]
            main = [side for side, share in shares[structure].items() if share >= least]
            names.append(main[0] * (len(main) == 1) + structure)
    return f" in {name_some(names, count)}" if names else ""


def _side_and_structure(name: str) -> tuple[str, str]:
    """Of "Left Cingulate Gyrus, anterior division": "left " and "anterior cingulate gyrus"."""
    side, structure = re.findall(r"(left |right |)(.+?)(?:, pars .*)?$", name.lower())[0]
    return side, re.sub(r"(.+), (\S+) .+", r"\2 \1", structure)


def _in_prose(name: str) -> str:
    return "".join(_side_and_structure(name.removeprefix("near ")))


def _cluster_table(rows: pd.DataFrame, file: Path, unit: str) -> Markup:
    shown = rows.head(_MOST_ROWS).drop(columns=["significant", "extent"], errors="ignore")
    shown = shown.dropna(axis=1, how="all")
    if "hangs_on" in shown:
        names = shown["hangs_on"].fillna("").str.split(", ")
        shown = shown.assign(hangs_on=names.map(name_some))
    rest = f"The file has {len(rows) - _MOST_ROWS} more rows."
    headings = _HEADINGS | {"effect": "peak effect" + f" ({unit})" * bool(unit)}
    html = table(shown.round({"peak_z": 2}).rename(columns=headings), file, of_places=True)
    return join(html, paragraph(rest)) if len(rows) > _MOST_ROWS else html
