"""A group map's files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from ..glm.contrasts import contrast_label
from ..glm.statmap import map_path, map_stem, read_sidecar, write_statistic
from ..imaging.images import read_volume
from ..notes import load_notes, store_notes
from ..outputs import FORMAT_VERSION, write_json
from ..tables import read_table, write_table
from .maps import GroupMap
from .method import GroupMethod
from .settings import DEFAULT_MODEL

_MAPS = ("effect", "variance", "z", "p", "F", "p_corrected", "z_thresholded")
_TABLES = ("clusters", "weak_clusters", "peaks", "small_volumes", "design")
BARE_NAMES = ("z.json", *(f"{key}.nii.gz" for key in _MAPS), *(f"{key}.tsv" for key in _TABLES))


def write_group_map(
    result: GroupMap,
    folder: Path,
    prefix: str,
    space: str,
    name: str,
    desc: str | None = None,
    model: str | None = None,
) -> None:
    """Write one test of a study. `prefix` is such as "task-x", and `model` names a group test."""
    _write(result, map_files(folder, prefix, space, name, desc, model), name, model)


def write_bare_group_map(
    result: GroupMap, folder: Path, name: str, model: str | None = None
) -> None:
    """Write the only contrast in a folder, with names such as `z.nii.gz` and `clusters.tsv`."""
    _write(result, bare_files(folder, model), name, model)


def bare_files(folder: Path, model: str | None) -> dict[str, Path]:
    """As `map_files`, for the only contrast in a folder."""
    files = (folder / f"{bare_prefix(model)}{file}" for file in BARE_NAMES)
    return dict(zip(("sidecar", *_MAPS, *_TABLES), files, strict=True))


def bare_prefix(model: str | None) -> str:
    """What a named test's files begin with, where the default test's have bare names."""
    return f"model-{contrast_label(model)}_" if model else ""


def read_group_map(
    folder: Path,
    prefix: str,
    space: str,
    name: str,
    desc: str | None = None,
    model: str | None = None,
) -> GroupMap:
    """Read the maps and cluster tables of the group test `name`. Untested voxels are NaN."""
    paths = map_files(folder, prefix, space, name, desc, model)
    sidecar, z = read_sidecar(paths["sidecar"]), read_volume(paths["z"])
    is_f = sidecar.get("Test") == "F"
    stored = {
        key: read_volume(paths["F" if is_f and key == "effect" else key]).data
        for key in _MAPS
        if key != "F" and (key != "variance" or sidecar["HasVariance"])
    }
    untested = (z.data == 0) & (stored["effect"] == 0)
    volumes = {key: np.where(untested, np.nan, volume) for key, volume in stored.items()}
    strong, weak = read_table(paths["clusters"]), read_table(paths["weak_clusters"])
    clusters = pd.concat([t for t in (strong, weak) if len(t)] or [strong], ignore_index=True)
    small = read_table(paths["small_volumes"]) if sidecar["HasSmallVolumes"] else clusters.iloc[:0]
    clusters, small = (
        table.assign(significant=table["significant"].astype(str).str.lower() == "true")
        for table in (clusters, small)
    )
    return GroupMap(
        effect=volumes["effect"],
        variance=volumes.get("variance"),
        z=volumes["z"],
        p=volumes["p"],
        corrected_p=volumes["p_corrected"],
        affine=z.affine,
        correction=sidecar["Correction"],
        alpha=sidecar["Alpha"],
        clusters=clusters,
        peaks=read_table(paths["peaks"]),
        small_volumes=small,
        design=read_table(paths["design"]),
        space=sidecar["Space"],
        method=stored_method(sidecar),
        notes=load_notes(sidecar),
        is_f=is_f,
    )


def stored_method(sidecar: Mapping[str, Any]) -> GroupMethod | str:
    """The record in a group map's sidecar. An older sidecar has only the sentences."""
    details = sidecar.get("MethodDetails")
    return TypeAdapter(GroupMethod).validate_python(details) if details else sidecar["Method"]


def map_files(
    folder: Path, prefix: str, space: str, name: str, desc: str | None, model: str | None
) -> dict[str, Path]:
    """The files of one test of a study, by what they hold. Not every map has them all."""

    def stem(start: str, variant: str = "") -> str:
        joined = desc + variant[:1].upper() + variant[1:] if desc else variant
        return map_stem(start, name, joined, model)

    spaced = f"{prefix}_space-{space}"
    paths = {stat: map_path(folder, stem(spaced), stat) for stat in _MAPS[:5]}
    paths |= {key: folder / f"{stem(prefix)}_{key}.tsv" for key in ("clusters", "peaks", "design")}
    return paths | {
        "p_corrected": map_path(folder, stem(spaced, "corrected"), "p"),
        "z_thresholded": map_path(folder, stem(spaced, "thresholded"), "z"),
        "weak_clusters": folder / f"{stem(prefix, 'weak')}_clusters.tsv",
        "small_volumes": folder / f"{stem(prefix, 'smallVolume')}_clusters.tsv",
        "sidecar": map_path(folder, stem(spaced), "z", ".json"),
    }


def _write(result: GroupMap, paths: dict[str, Path], name: str, model: str | None) -> None:
    r = result
    effect, f = (None, r.effect) if r.is_f else (r.effect, None)
    for key, volume in zip(
        _MAPS, (effect, r.variance, r.z, r.p, f, r.corrected_p, r.thresholded), strict=True
    ):
        if volume is not None:
            write_statistic(paths[key], volume, r.affine, outside=float(key.startswith("p")))
    found = r.clusters["significant"]
    tables = r.clusters.loc[found], r.clusters.loc[~found], r.peaks, r.small_volumes, r.design
    for key, table in zip(_TABLES, tables, strict=True):
        if len(table) or key != "small_volumes":
            write_table(paths[key], table)
    sidecar = {
        "FormatVersion": FORMAT_VERSION,
        "Contrast": name,
        "Model": model or DEFAULT_MODEL,
        "Test": "F" if r.is_f else "t",
        "Method": str(r.method),
        "MethodDetails": r.method if isinstance(r.method, GroupMethod) else None,
        "Correction": r.correction,
        "Alpha": r.alpha,
        "Space": r.space,
        "Participants": r.participant_ids,
        "HasVariance": r.variance is not None,
        "HasSmallVolumes": len(r.small_volumes) > 0,
        **store_notes(r.notes),
    }
    write_json(paths["sidecar"], sidecar)
