"""The columns of a design that are not the task: confounds, censored volumes and drift."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from ..arrays import Array
from ..confound_names import MOTION_COLUMNS
from ..errors import InputError, suggest
from .model import Scan
from .settings import GlmSettings

_EXPANSIONS = ("", "_derivative1", "_power2", "_derivative1_power2")
_SETS = {
    "motion": MOTION_COLUMNS,
    "motion12": tuple(name + end for end in _EXPANSIONS[:2] for name in MOTION_COLUMNS),
    "motion24": tuple(name + end for end in _EXPANSIONS for name in MOTION_COLUMNS),
    "wm_csf": ("white_matter", "csf"),
    "acompcor": ("a_comp_cor_0[0-4]",),
    "aroma": ("aroma_motion_*",),
}
_DIFFERENCES = ("*_derivative1*", "framewise_displacement", "*dvars", "rmsd")


@dataclass(frozen=True)
class Nuisance:
    """Named columns, with the drifts and the constant last; `censored` is boolean over time."""

    columns: dict[str, Array]
    censored: Array
    n_drift: int
    notes: tuple[str, ...]


def nuisance_columns(
    scan: Scan, settings: GlmSettings, confounds: pd.DataFrame | None = None
) -> Nuisance:
    """Choose and clean confounds from a table with fMRIPrep's names. No table means drift only."""
    columns: dict[str, Array] = {}
    notes: list[str] = []
    censored = np.zeros(scan.n_volumes, dtype=bool)
    if confounds is not None:
        if len(confounds) != scan.n_volumes:
            raise InputError(
                f"The confounds table has {len(confounds)} rows for {scan.n_volumes} volumes.",
                "Use the table that was made from this run.",
            )
        for name in _chosen(settings.confounds, confounds, notes):
            values = _values(confounds, name)
            if np.ptp(values) > 0:
                columns[name] = values - values.mean()
            else:
                notes.append(f"The confound '{name}' is constant and was left out.")
        censored = _censored(confounds, settings, notes)
    for volume in np.flatnonzero(censored):
        columns[f"censored_{volume}"] = (np.arange(scan.n_volumes) == volume).astype(float)
    drift = _drift(scan, settings.high_pass)
    return Nuisance(columns | drift, censored, len(drift), tuple(notes))


def _drift(scan: Scan, period: float) -> dict[str, Array]:
    """The discrete cosines slower than `period`, and a constant."""
    n = scan.n_volumes
    count = min(n - 1, int(2 * n * scan.repetition_time / period)) if period else 0
    phase = np.pi * (np.arange(n) + 0.5) / n
    cosines = {f"drift_{k}": np.sqrt(2 / n) * np.cos(k * phase) for k in range(1, count + 1)}
    return cosines | {"constant": np.ones(n)}


def _chosen(wanted: Sequence[str], confounds: pd.DataFrame, notes: list[str]) -> list[str]:
    present = [str(name) for name in confounds.columns]
    chosen: list[str] = []
    for word in (word for entry in wanted for word in _SETS.get(entry, (entry,))):
        if word in present:
            chosen.append(word)
        elif set(word) & set("*?["):
            matches = [name for name in present if fnmatchcase(name, word)]
            notes.append(f"Confounds matching '{word}': {', '.join(matches) or 'none'}.")
            chosen += matches
        elif (parent := _parent(word)) != word and parent in present:
            chosen.append(word)
        elif "RotX" in present:
            raise InputError(
                "The confounds table has the column names of fMRIPrep 1.1 or earlier.",
                "Use the output of fMRIPrep 1.2 or later.",
            )
        else:
            raise InputError(
                f"The confounds table has no column '{word}' (setting glm.confounds).",
                suggest(word, [*present, *_SETS]),
            )
    return list(dict.fromkeys(chosen))


def _parent(name: str) -> str:
    return name.removesuffix("_power2").removesuffix("_derivative1")


def _values(confounds: pd.DataFrame, name: str) -> Array:
    if name not in confounds:  # fMRIPrep wrote no expansions before 1.4
        values = _values(confounds, _parent(name))
        if "_derivative1" in name:
            values = np.diff(values, prepend=values[0])
        return values**2 if name.endswith("_power2") else values
    values = np.array(pd.to_numeric(confounds[name], errors="coerce"), dtype=float)
    if np.isnan(values[0]) and any(fnmatchcase(name, pattern) for pattern in _DIFFERENCES):
        values[0] = 0  # a change from the volume before, and there is none
    if not np.isfinite(values).all():
        raise InputError(
            f"The confound '{name}' has no number in row {np.argmin(np.isfinite(values)) + 1}.",
            "Repair the table, or leave that column out of the [glm] settings.",
        )
    return values


def _censored(confounds: pd.DataFrame, settings: GlmSettings, notes: list[str]) -> Array:
    reasons = {"before the steady state": np.zeros(len(confounds), dtype=bool)}
    for name in map(str, confounds.columns):
        if name.startswith("non_steady_state_outlier"):
            reasons["before the steady state"] |= _values(confounds, name) > 0
    for name, limit in (
        ("framewise_displacement", settings.censor_displacement),
        ("std_dvars", settings.censor_dvars),
    ):
        if limit and name in confounds:
            reasons[f"with {name} above {limit:g}"] = _values(confounds, name) > limit
        elif limit:
            notes.append(f"The confounds table has no {name}, so it censored no volume.")
    for reason, volumes in reasons.items():
        if volumes.any():
            notes.append(f"Censored {volumes.sum()} of {len(volumes)} volumes {reason}.")
    return np.any(list(reasons.values()), axis=0)
