"""Timing files for FSL, SPM and AFNI. Times are in seconds from the first stored volume."""

import glob
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...pipeline.arrays import Array
from ...pipeline.errors import InputError
from ...pipeline.glm.contrasts import contrast_label
from ...pipeline.outputs import atomic, write_json, write_text
from .timing import Timing

_SPM_BINS = 16  # to a volume: its default "microtime resolution"


def file_labels(runs: Iterable[Sequence[Timing]]) -> dict[str, str]:
    """A label for the files of each regressor that any run has."""
    labels: dict[str, str] = {}
    owners: dict[str, tuple[str, str]] = {}
    for timing in (timing for timings in runs for timing in timings):
        label = labels.get(timing.name) or contrast_label(timing.name)
        name, kind = owners.setdefault(label.lower(), (timing.name, timing.kind))
        if (name, kind) != (timing.name, timing.kind):
            raise InputError(
                f"The {kind} '{name}' and the {timing.kind} '{timing.name}' would share a file.",
                "Rename the condition with events.codes.trial_type, or in [conditions].",
            )
        labels[timing.name] = label
    return labels


def write_fsl(stem: Path, timings: Sequence[Timing], labels: Mapping[str, str]) -> None:
    """A three-column file for each of `labels`. One that the run lacks is a row of zeros."""
    present = {timing.name: timing for timing in timings}
    _remove_earlier(stem, ".txt")
    for name, label in labels.items():
        rows = (
            zip(*_without_overlap(*present[name].boxes()), strict=True) if name in present else ()
        )
        text = "".join("\t".join(map(_number, row)) + "\n" for row in rows)
        write_text(Path(f"{stem}_{label}.txt"), text or "0\t0\t0\n")


def write_spm(stem: Path, timings: Sequence[Timing], repetition_time: float | None) -> None:
    """A 'multiple conditions' file, with orthogonalisation off.

    SPM hangs a modulator on a condition, so modulators that span the same trials share a carrier
    condition, whose own column is of no interest. A duration is two conditions: the trials lasting
    their own times, whose effect is the duration's, and lasting the mean time.

    SPM makes every box half a time bin longer at each end, so others are written shorter by its
    default bin, about their middle: a cue's value that is out of step leaks into the outcome's.
    """
    from scipy.io import savemat

    conditions: dict[Any, tuple[str, Array, Array, dict[str, Array]]] = {}
    # SPM gives an impulse the area of a second only where its whole condition is impulses. The
    # others become boxes in every condition, so that a carrier stays the sum of its conditions.
    lasting = [t.onsets for t in timings if t.kind != "duration" and t.durations.any()]
    among_boxes = np.concatenate([[], *lasting])
    for timing in timings:
        name, onsets, durations = timing.name, timing.onsets, timing.durations
        if timing.kind == "duration":
            conditions[name] = name, onsets, durations, {}
            usual = np.full(len(onsets), durations.mean())
            conditions[name, "mean"] = f"{name}_mean", onsets, usual, {}
            continue
        if np.isin(onsets, among_boxes).any():
            onsets, whole, _ = timing.boxes()
            durations = np.maximum(whole - (repetition_time or 0) / _SPM_BINS, 1e-6)
            onsets = onsets + (whole - durations) / 2
        if timing.kind == "condition":
            conditions[name] = name, onsets, durations, {}
        else:
            carrier = f"{name}_carrier", onsets, durations, {}
            key = onsets.tobytes(), durations.tobytes()
            conditions.setdefault(key, carrier)[3][name] = timing.amplitudes
    names, onsets, durations, modulators = zip(*conditions.values(), strict=True)
    pmod = np.empty((1, len(names)), [("name", object), ("param", object), ("poly", object)])
    for index, own in enumerate(modulators):
        pmod[0, index] = _cells(own), _cells(own.values()), _cells([1.0] * len(own))
    content = {
        "names": _cells(names),
        "onsets": _cells(onsets),
        "durations": _cells(durations),
        "pmod": pmod,
        "orth": _cells([0.0] * len(names)),
    }
    with atomic(Path(f"{stem}_conditions.mat")) as temporary:
        savemat(temporary, content, oned_as="column")


def write_afni(stem: Path, runs: Mapping[str, Sequence[Timing]], labels: Mapping[str, str]) -> None:
    """One participant's files, with a row for each run, and the options that read the chosen.

    An event is `onset*amplitude:duration`, without the parts that are the same for all events.
    """
    options = []
    _remove_earlier(stem, ".1D")
    for name, label in labels.items():
        found = [next((t for t in timings if t.name == name), None) for timings in runs.values()]
        if not (present := [timing for timing in found if timing is not None]):
            continue
        lengths = np.concatenate([timing.boxes()[1] for timing in present])
        modulated, varies = present[0].kind != "condition", bool(np.ptp(lengths) > 1e-6)
        form = "{0}" + "*{2}" * modulated + ":{1}" * varies
        rows = [
            [form.format(*map(_number, box)) for box in zip(*timing.boxes(), strict=True)]
            if timing
            else []
            for timing in found
        ]
        rows = [row or ["*"] for row in rows]
        # A single column would be read as times from the start of the first run.
        rows[0] += ["*"] * all(len(row) == 1 for row in rows)
        path = Path(f"{stem}_{label}.1D")
        write_text(path, "".join(" ".join(row) + "\n" for row in rows))
        if any(timing.chosen for timing in present):
            option, number = "-stim_times" + "_AM1" * (modulated or varies), str(len(options) + 1)
            shape = "dmUBLOCK" if varies else f"UBLOCK({_number(lengths[0])})"
            options.append([option, number, path.name, shape, "-stim_label", number, label])
    words = [
        "-local_times",
        "-num_stimts",
        str(len(options)),
        *(w for words in options for w in words),
    ]
    write_json(Path(f"{stem}_timing.json"), {"Runs": list(runs), "3dDeconvolve": words})


def _without_overlap(onsets: Array, durations: Array, heights: Array) -> tuple[Array, Array, Array]:
    """Boxes with the same sum, of which no two overlap: FEAT keeps only the later of two."""
    starts, ends = onsets.round(6), (onsets + durations).round(6)
    edges = np.unique([starts, ends])
    under = (starts <= edges[:-1, None]) & (ends >= edges[1:, None])
    kept = under.any(axis=1)
    return edges[:-1][kept], np.diff(edges)[kept], (under @ heights)[kept]


def _remove_earlier(stem: Path, suffix: str) -> None:
    """A regressor left by an earlier analysis would slip into a design that takes every file."""
    for path in stem.parent.glob(f"{glob.escape(stem.name)}_*{suffix}"):
        path.unlink()


def _number(value: float) -> str:
    return f"{value:.6f}".rstrip("0").rstrip(".")


def _cells(items: Iterable[Any]) -> Array:
    """A MATLAB cell array of one row."""
    items = list(items)
    cells = np.empty((1, len(items)), object)
    for index, item in enumerate(items):
        cells[0, index] = item
    return cells
