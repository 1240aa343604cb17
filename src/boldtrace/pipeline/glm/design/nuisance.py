"""The columns of a design that are not the task: confounds, censored volumes and drift."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from ...arrays import Array
from ...confound_names import DAMAGED_COLUMN, GAIN_COLUMN, MOTION_COLUMNS, RINGING_PREFIX
from ...damage.gain import gain_note
from ...errors import InputError, suggest
from ...notes import Note
from ...tabular.values import as_numbers
from ..model import Scan
from ..settings import GlmSettings
from .compcor import combined_components, filter_cosines, mask_notes

_EXPANSIONS = ("", "_derivative1", "_power2", "_derivative1_power2")
_SETS = {
    "motion": MOTION_COLUMNS,
    "motion12": tuple(name + end for end in _EXPANSIONS[:2] for name in MOTION_COLUMNS),
    "motion24": tuple(name + end for end in _EXPANSIONS for name in MOTION_COLUMNS),
    "wm_csf": ("white_matter", "csf"),
    "aroma": ("aroma_motion_*",),
}
_DIFFERENCES = ("*_derivative1*", "framewise_displacement", "*dvars", "rmsd")


@dataclass(frozen=True)
class Nuisance:
    """Named columns, with the drifts and the constant last; `censored` is boolean over time."""

    columns: dict[str, Array]
    censored: Array
    n_drift: int
    notes: tuple[Note, ...]


def nuisance_columns(
    scan: Scan, settings: GlmSettings, confounds: pd.DataFrame | None = None
) -> Nuisance:
    """Choose and clean confounds from a table with fMRIPrep's names. No table means drift only."""
    columns: dict[str, Array] = {}
    notes: list[Note] = []
    drift = _cosines(scan, settings.high_pass)
    censored = np.zeros(scan.n_volumes, dtype=bool)
    if confounds is not None:
        if len(confounds) != scan.n_volumes:
            raise InputError(
                f"The confounds table has {len(confounds)} rows for {scan.n_volumes} volumes.",
                "Use the table that was made from this run.",
            )
        chosen = _chosen(settings.confounds, confounds, notes)
        chosen += [name for name in map(str, confounds) if name.startswith(RINGING_PREFIX)]
        if GAIN_COLUMN in confounds:
            chosen.append(GAIN_COLUMN)
            notes.append(gain_note(_values(confounds, GAIN_COLUMN), "A regressor models this."))
        cosines = filter_cosines(confounds, chosen)
        # The table's cosines skip the unsteady volumes. Beside ours they would be near copies.
        drift |= {order: (name, _values(confounds, name)) for order, name in cosines.items()}
        for name in (name for name in chosen if name not in cosines.values()):
            values = _values(confounds, name)
            if np.ptp(values) > 0:
                columns[name] = values - values.mean()
            else:
                notes.append(
                    Note.notice(
                        "confound_constant",
                        f"The confound '{name}' is constant and was left out.",
                        column=name,
                    )
                )
        reasons = censored_volumes(confounds, settings)
        censored = np.any(list(reasons.values()), axis=0)
        notes += _censoring_notes(reasons, confounds, settings)
    for volume in np.flatnonzero(censored):
        columns[f"censored_{volume}"] = (np.arange(scan.n_volumes) == volume).astype(float)
    slow = dict(drift[order] for order in sorted(drift)) | {"constant": np.ones(scan.n_volumes)}
    return Nuisance(columns | slow, censored, len(slow), tuple(notes))


def censored_volumes(confounds: pd.DataFrame, settings: GlmSettings) -> dict[str, Array]:
    """The volumes that the GLM censors, as booleans over time, under each reason.

    A reason completes the sentence "Censored 3 of 200 volumes ...".
    """
    reasons = {
        "before the steady state": _unsteady(confounds),
        "as damaged": damaged_volumes(confounds),
    }
    for name, limit in _limits(settings).items():
        if name in confounds:
            reasons[f"with {name} above {limit:g}"] = _values(confounds, name) > limit
    return reasons


def mean_displacement(confounds: pd.DataFrame) -> float:
    """Mean framewise displacement in mm, between sound volumes; NaN if the table has none."""
    steady = ~(_unsteady(confounds) | damaged_volumes(confounds))
    steps = np.r_[False, steady[1:] & steady[:-1]]
    if "framewise_displacement" not in confounds or not steps.any():
        return np.nan
    return float(_values(confounds, "framewise_displacement")[steps].mean())


def _cosines(scan: Scan, period: float) -> dict[int, tuple[str, Array]]:
    """The name and values of each discrete cosine slower than `period`, by its half cycles."""
    n = scan.n_volumes
    count = min(n - 1, int(2 * n * scan.repetition_time / period)) if period else 0
    phase = np.pi * (np.arange(n) + 0.5) / n
    return {k: (f"drift_{k}", np.sqrt(2 / n) * np.cos(k * phase)) for k in range(1, count + 1)}


def _chosen(wanted: Sequence[str], confounds: pd.DataFrame, notes: list[Note]) -> list[str]:
    present = [str(name) for name in confounds.columns]
    chosen: list[str] = []
    for word in (word for entry in wanted for word in _SETS.get(entry, (entry,))):
        if word in present:
            chosen.append(word)
        elif word == "acompcor":
            chosen += combined_components(confounds, notes)
        elif set(word) & set("*?["):
            matches = [name for name in present if fnmatchcase(name, word)]
            notes.append(
                Note.info(
                    "confounds_matched",
                    f"Confounds matching '{word}': {', '.join(matches) or 'none'}.",
                    pattern=word,
                    columns=matches,
                )
            )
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
                f"The confounds table has no column '{word}', which glm.confounds or "
                "connectivity.confounds names.",
                suggest(word, [*present, *_SETS, "acompcor"]),
            )
    notes += mask_notes(confounds, chosen)
    return list(dict.fromkeys(chosen))


def _parent(name: str) -> str:
    return name.removesuffix("_power2").removesuffix("_derivative1")


def _values(confounds: pd.DataFrame, name: str) -> Array:
    if name not in confounds:  # fMRIPrep wrote no expansions before 1.4
        values = _values(confounds, _parent(name))
        if "_derivative1" in name:
            values = np.diff(values, prepend=values[0])
        return values**2 if name.endswith("_power2") else values
    values = as_numbers(confounds[name], name)
    if np.isnan(values[0]) and any(fnmatchcase(name, pattern) for pattern in _DIFFERENCES):
        values[0] = 0  # a change from the volume before, and there is none
    if not np.isfinite(values).all():
        raise InputError(
            f"The confound '{name}' has no number in row {np.argmin(np.isfinite(values)) + 1}.",
            "Repair the table, or leave that column out of the [glm] settings.",
        )
    return values


def _unsteady(confounds: pd.DataFrame) -> Array:
    unsteady = np.zeros(len(confounds), dtype=bool)
    for name in map(str, confounds.columns):
        if name.startswith("non_steady_state_outlier"):
            unsteady |= _values(confounds, name) > 0
    return unsteady


def damaged_volumes(confounds: pd.DataFrame) -> Array:
    """Booleans over time: the blank, half-acquired and spiked volumes."""
    if DAMAGED_COLUMN not in confounds:
        return np.zeros(len(confounds), dtype=bool)
    return _values(confounds, DAMAGED_COLUMN) > 0


def _limits(settings: GlmSettings) -> dict[str, float]:
    limits = {
        "framewise_displacement": settings.censor_displacement,
        "std_dvars": settings.censor_dvars,
    }
    return {name: limit for name, limit in limits.items() if limit}


def _censoring_notes(
    reasons: dict[str, Array], confounds: pd.DataFrame, settings: GlmSettings
) -> list[Note]:
    absent = [name for name in _limits(settings) if name not in confounds]
    return [
        Note.notice(
            "censoring_column_absent",
            f"The confounds table has no {name}, so it censored no volume.",
            column=name,
        )
        for name in absent
    ] + [
        Note.info(
            "volumes_censored",
            f"Censored {volumes.sum()} of {len(volumes)} volumes {reason}.",
            count=volumes.sum(),
            volumes=len(volumes),
            reason=reason,
        )
        for reason, volumes in reasons.items()
        if volumes.any()
    ]
