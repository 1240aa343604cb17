"""One test's maps, as the group level takes them, and their files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import InputError
from ..imaging.headers import read_header
from ..imaging.images import Volume, read_frames, read_volume, write_frames, write_volume
from ..outputs import FORMAT_VERSION, read_json, write_json
from .contrasts import contrast_label
from .speed import Speed, SpeedSlope, at_mean_speed

_SLOPE_STATS = ("speedSlope", "speedCovariance", "speedVariance", "speedShift", "speedExcess")


@dataclass(frozen=True)
class StatMap:
    """Volumes on one grid, NaN where missing.

    For an F test, `effect` is the F statistic, and `rows` have each row's effect and variance.
    """

    effect: Array
    variance: Array | None
    z: Array | None
    affine: Array
    is_f: bool = False
    adjusted: bool = False
    slope: SpeedSlope | None = None
    rows: tuple["StatMap", ...] = ()


def map_stem(prefix: str, name: str, desc: str | None = None, model: str | None = None) -> str:
    """The start of the names of a test's files. `model` names a group test."""
    named = f"_model-{contrast_label(model)}" if model else ""
    return f"{prefix}_contrast-{contrast_label(name)}{named}" + (f"_desc-{desc}" if desc else "")


def map_path(folder: Path, stem: str, stat: str, extension: str = ".nii.gz") -> Path:
    """The file of one statistic, such as "z" or "effect", of the test that `stem` names."""
    return folder / f"{stem}_stat-{stat}_statmap{extension}"


def write_statistic(path: Path, values: Array, affine: Array, outside: float = 0) -> None:
    """Viewers and other tools want a number outside the mask, not NaN."""
    filled = np.where(np.isnan(values), outside, values).astype(np.float32)
    intent = "z score" if path.name.endswith(map_path(Path(), "", "z").name) else "none"
    write_volume(path, Volume(filled, affine), "mni", intent)


def write_map(folder: Path, stem: str, found: StatMap, entries: Mapping[str, object]) -> None:
    """Write a subject's maps of one test, and a sidecar with these further `entries`."""
    volumes = {"F" if found.is_f else "effect": found.effect, "variance": found.variance}
    for stat, volume in (volumes | {"z": found.z}).items():
        if volume is not None:
            write_statistic(map_path(folder, stem, stat), volume, found.affine)
    sidecar = {
        "FormatVersion": FORMAT_VERSION,
        "Test": "F" if found.is_f else "t",
        "AdjustedForResponseTime": found.adjusted,
        **entries,
        **_write_slope(folder, stem, found),
        **_write_rows(folder, stem, found),
    }
    write_json(map_path(folder, stem, "z", ".json"), sidecar)


def _write_slope(folder: Path, stem: str, found: StatMap) -> dict[str, float]:
    """Write how a map depends on the subject's speed, if it does; return its sidecar's entries."""
    if not (slopes := [row.slope for row in found.rows or [found] if row.slope]):
        return {}
    for index, stat in enumerate(_SLOPE_STATS):
        path, volumes = map_path(folder, stem, stat), [one.values[index] for one in slopes]
        if found.rows:
            _write_volumes(path, volumes, found.affine)
        else:
            write_statistic(path, volumes[0], found.affine)
    speed = slopes[0].speed
    return {"ResponseTime": speed.seconds, "DurationStretch": speed.stretch, "SpeedShift": True}


def _write_rows(folder: Path, stem: str, found: StatMap) -> dict[str, int]:
    """Write an F test's effects and variances, a volume a row; return the sidecar's entry."""
    if not found.rows:
        return {}
    for stat in ("effect", "variance"):
        volumes = [getattr(row, stat) for row in found.rows]
        _write_volumes(map_path(folder, stem, stat), volumes, found.affine)
    return {"Rows": len(found.rows)}


def _write_volumes(path: Path, volumes: Sequence[Array], affine: Array) -> None:
    write_frames(
        path, lambda row: np.nan_to_num(volumes[row]), len(volumes), affine, 1, space="mni"
    )


def _read_volumes(folder: Path, stem: str, stats: Sequence[str]) -> Array:
    """[row, statistic, x, y, z]"""
    paths = (map_path(folder, stem, stat) for stat in stats)
    return np.array([list(read_frames(read_header(path))) for path in paths]).swapaxes(0, 1)


def _read_slopes(folder: Path, stem: str, sidecar: Mapping[str, Any]) -> list[SpeedSlope]:
    speed = Speed(sidecar["ResponseTime"], sidecar["DurationStretch"])
    stored = _SLOPE_STATS if "SpeedShift" in sidecar else _SLOPE_STATS[:3]
    padding = [(0, len(_SLOPE_STATS) - len(stored)), *[(0, 0)] * 3]
    return [SpeedSlope(speed, np.pad(own, padding)) for own in _read_volumes(folder, stem, stored)]


def slope_beside(effect_file: Path) -> SpeedSlope | None:
    """How an effect map depends on the subject's speed, if our own files beside it say so."""
    folder = effect_file.parent
    stem = effect_file.name.removesuffix(map_path(Path(), "", "effect").name)
    described = map_path(folder, stem, "z", ".json")
    if described.exists() and "DurationStretch" in (sidecar := read_json(described)):
        return _read_slopes(folder, stem, sidecar)[0]
    return None


def maps_at_mean_speed(
    maps: Mapping[str, Sequence[StatMap]], compared: bool = True
) -> dict[str, list[StatMap]]:
    """Each subject's maps of a test, one for each session, at the mean of their response times.

    `compared` says whether the test sets people or sessions against each other.
    """
    every = [one for own in maps.values() for one in own]
    moved = (
        new
        if new is old or new.variance is None
        else replace(new, z=new.effect / np.sqrt(new.variance))
        for old, new in zip(every, at_mean_speed(every, compared), strict=True)
    )
    return {subject: [next(moved) for _ in own] for subject, own in maps.items()}


def read_sidecar(path: Path) -> dict:
    """Read the JSON file of one of our maps, and refuse another format version."""
    sidecar = read_json(path)
    if sidecar.get("FormatVersion") != FORMAT_VERSION:
        raise InputError("It was written by another version of boldtrace.", "Run again.", path)
    return sidecar


def read_map(folder: Path, prefix: str, name: str, unadjusted: bool = False) -> StatMap | None:
    """A subject's map of one test, or None if there is none.

    A map that was never adjusted for response time is its own unadjusted map.
    """
    stem = map_stem(prefix, name)
    if not map_path(folder, stem, "z", ".json").exists():
        return None
    sidecar = read_sidecar(map_path(folder, stem, "z", ".json"))
    adjusted, is_f = sidecar["AdjustedForResponseTime"], sidecar["Test"] == "F"
    if unadjusted and adjusted:
        stem, adjusted = map_stem(prefix, name, "unadjusted"), False
    z = read_volume(map_path(folder, stem, "z"))
    effect = read_volume(map_path(folder, stem, "F" if is_f else "effect")).data
    variance = None if is_f else read_volume(map_path(folder, stem, "variance")).data
    missing = (effect if variance is None else variance) == 0
    for volume in (effect, z.data, *([] if variance is None else [variance])):
        volume[missing] = np.nan
    slopes: list[SpeedSlope | None] = [None] * sidecar.get("Rows", 1)
    if adjusted and "ResponseTime" in sidecar:
        slopes = [*_read_slopes(folder, stem, sidecar)]
    if "Rows" not in sidecar:
        return StatMap(effect, variance, z.data, z.affine, is_f, adjusted, slopes[0])
    pairs = np.where(missing, np.nan, _read_volumes(folder, stem, ("effect", "variance")))
    rows = tuple(
        StatMap(own[0], own[1], None, z.affine, slope=slope)
        for own, slope in zip(pairs, slopes, strict=True)
    )
    return StatMap(effect, variance, z.data, z.affine, is_f, adjusted, rows=rows)
