"""What a run's field-map files offer, from their headers and sidecars alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from ....arrays import Array
from ....bids.fieldmaps import FIELDMAP_KINDS, MAGNITUDES
from ....bids.layout import BidsImage, Run
from ....errors import BoldtraceError, InputError
from ....imaging.headers import Header, check_image
from ....notes import Note
from ..acquisition import SKIP_FIELDMAPS, positive_number, shift_per_hertz

_HERTZ_PER_UNIT = {"hz": 1.0, "rad/s": 1 / (2 * np.pi), "t": 42.577478e6, "tesla": 42.577478e6}


@dataclass(frozen=True)
class DirectMap:
    """A measured field, the factor that makes it Hz and, if known, the seconds between echoes."""

    scan: BidsImage
    magnitude: BidsImage
    hertz_per_unit: float
    interval: float | None = None


@dataclass(frozen=True)
class PhaseMaps:
    """A phase difference, or the two phases, and the seconds between the echoes."""

    scans: tuple[BidsImage, ...]
    magnitude: BidsImage
    interval: float


@dataclass(frozen=True)
class Blip:
    """An echo-planar image and its shift for 1 Hz. Without a header it is the run itself."""

    header: Header | None
    shift_per_hertz: Array


@dataclass(frozen=True)
class ReversedPair:
    first: Blip
    second: Blip


FieldmapPlan = DirectMap | PhaseMaps | ReversedPair


def plan_fieldmaps(run: Run, bold: Header) -> tuple[tuple[FieldmapPlan, ...], tuple[Note, ...]]:
    """The methods that a run's field maps allow, and notes; or an error that names what is missing.

    Two reversed-polarity images come first, then a field map, then phases. Last comes one such
    image with the run, whose contrast may differ.
    """
    plans: list[FieldmapPlan] = []
    faults: list[InputError] = []
    for suffixes in FIELDMAP_KINDS:
        if not (scans := [scan for scan in run.fieldmaps if scan.suffix in suffixes]):
            continue
        try:
            plans += (
                _plan_pairs(scans, run, bold) if "epi" in suffixes else [_plan_measured(scans, run)]
            )
        except InputError as fault:
            if not plans:
                faults.append(fault)
    if not plans:
        raise faults[0]
    plans.sort(key=lambda plan: isinstance(plan, ReversedPair) and plan.second.header is None)
    return tuple(plans), tuple(map(passed_over, faults))


def passed_over(fault: BoldtraceError) -> Note:
    """The note on a field map that gave way to another."""
    text = f"Another field map could not be used. {named_cause(fault)}"
    return Note.notice("fieldmap_passed_over", text, reason=fault.cause)


def named_cause(fault: BoldtraceError) -> str:
    """A fault's cause, after its file's name but not this machine's path."""
    return f"{Path(fault.file).name}: {fault.cause}" if fault.file else fault.cause


def _plan_pairs(scans: list[BidsImage], run: Run, bold: Header) -> list[ReversedPair]:
    headers = [check_image(scan.path, "fieldmap") for scan in scans]
    blips = [
        Blip(header, shift_per_hertz(header, scan.metadata))
        for scan, header in zip(scans, headers, strict=True)
    ]
    return _opposite_pairs([*blips, Blip(None, shift_per_hertz(bold, run.metadata))], bold)


def _plan_measured(found: list[BidsImage], run: Run) -> DirectMap | PhaseMaps:
    scans: dict[str, BidsImage] = {}
    for scan in found:
        if (other := scans.setdefault(scan.suffix, scan)) is not scan:
            cause = f"Two field maps are intended for it ({other.path.name} and {scan.path.name})."
            remedy = "Tie it to one of them, or choose with --bids-filter-file."
            raise InputError(cause, remedy, run.bold)
        volumes = check_image(scan.path, "fieldmap").volumes
        if volumes > 1 and scan.suffix not in MAGNITUDES:
            cause = f"This field-map image has {volumes} volumes where one is expected."
            raise InputError(cause, f"Store each as its own file, {SKIP_FIELDMAPS}", scan.path)
    if not scans.keys() & set(MAGNITUDES):  # Its magnitude may be named for another kind.
        scans = {one.suffix: one for one in run.fieldmaps if one.suffix in MAGNITUDES} | scans
    magnitude = scans.get("magnitude") or scans.get("magnitude1") or scans.get("magnitude2")
    if magnitude and "fieldmap" in scans:
        scan = scans["fieldmap"]
        first, second = (positive_number(scan.metadata, f"EchoTime{n}", below=0.2) for n in (1, 2))
        interval = abs(second - first) if first and second else None
        interval = interval or positive_number(scan.metadata, "EchoTimeDifference", below=0.2)
        return DirectMap(scan, magnitude, _hertz_per_unit(scan), interval)
    if magnitude and "phasediff" in scans:
        scan = scans["phasediff"]
        return PhaseMaps((scan,), magnitude, _echo_difference(scan))
    if magnitude and "phase1" in scans and "phase2" in scans:
        first, second = scans["phase1"], scans["phase2"]
        interval = _interval((first, "EchoTime"), (second, "EchoTime"))
        return PhaseMaps((first, second), magnitude, interval)
    raise InputError(
        f"The field map is incomplete: it has only {', '.join(sorted(scans))}.",
        f"Add a magnitude image and a fieldmap, a phasediff or both phases, {SKIP_FIELDMAPS}",
        found[0].path,
    )


def _opposite_pairs(blips: list[Blip], bold: Header) -> list[ReversedPair]:
    """The first two of the field map's own that are opposed, and each that opposes the run.

    The run is the last of the `blips`.
    """

    def opposed(pairs: Iterable[tuple[Blip, Blip]]) -> list[ReversedPair]:
        return [ReversedPair(*two) for two in pairs if _heading(two[0]) @ _heading(two[1]) < -0.9]

    *own, run = blips
    if pairs := opposed(combinations(own, 2))[:1] + opposed((one, run) for one in own):
        return pairs
    raise InputError(
        "No two of the run and its _epi images have opposite phase-encoding directions.",
        f"Correct PhaseEncodingDirection, {SKIP_FIELDMAPS}",
        bold.path,
    )


def _heading(blip: Blip) -> Array:
    return blip.shift_per_hertz / np.linalg.norm(blip.shift_per_hertz)


def _hertz_per_unit(scan: BidsImage) -> float:
    units = scan.metadata.get("Units")
    if (factor := _HERTZ_PER_UNIT.get(str(units).lower())) is None:
        raise InputError(
            f"The field map's Units are {'not given' if units is None else repr(units)}.",
            f"Give Hz, rad/s or T in its sidecar, {SKIP_FIELDMAPS}",
            scan.path,
        )
    return factor


def _echo_difference(scan: BidsImage) -> float:
    keys = scan.metadata.keys()
    if "EchoTimeDifference" not in keys or {"EchoTime1", "EchoTime2"} <= keys:
        return _interval((scan, "EchoTime1"), (scan, "EchoTime2"))
    if (seconds := positive_number(scan.metadata, "EchoTimeDifference", below=0.2)) is None:
        raise InputError(
            f"EchoTimeDifference is {scan.metadata['EchoTimeDifference']!r}.",
            f"Give it in seconds, such as 0.00246, {SKIP_FIELDMAPS}",
            scan.path,
        )
    return seconds


def _interval(*echoes: tuple[BidsImage, str]) -> float:
    first, second = (positive_number(scan.metadata, key, below=0.2) for scan, key in echoes)
    if first is None or second is None or first == second:
        raise InputError(
            f"The phase images need two different echo times ({echoes[0][1]}, {echoes[1][1]}).",
            f"Give them in seconds in the sidecar, {SKIP_FIELDMAPS}",
            echoes[0][0].path,
        )
    return second - first
