"""From field-map images to a smooth field in Hz (Jezzard and Balaban, 1995)."""

import itertools

import numpy as np

from ....arrays import Array
from ....bids.layout import BidsImage
from ....errors import InputError
from ....imaging.filters import gaussian
from ....imaging.headers import Header, read_header
from ....imaging.images import Volume, canonical, read_frames, read_volume
from ....imaging.interpolation import resample
from ..acquisition import SKIP_FIELDMAPS
from ..raw import foreground, require_signal
from .field import Field
from .fieldmap_plan import Blip, DirectMap, FieldmapPlan, PhaseMaps, ReversedPair
from .pepolar import field_from_pair
from .unwrapping import unwrap, wrap

_BLUR = 3.0
_MOST_VOLUMES = 5


def estimate_field(plan: FieldmapPlan, reference: Volume) -> Field:
    """Measure the field. `reference` stands for the run, if the plan uses it as one polarity."""
    if isinstance(plan, ReversedPair):
        first, second = (_read_blip(blip, reference) for blip in (plan.first, plan.second))
        return field_from_pair(
            first, plan.first.shift_per_hertz, second, plan.second.shift_per_hertz
        )
    return measured_field(plan)


def measured_field(plan: DirectMap | PhaseMaps) -> Field:
    """The field of a direct map or of phase images, smoothed and continued past the head."""
    head = _typical_image(read_header(plan.magnitude.path))
    mask = foreground(head)
    if isinstance(plan, DirectMap):
        stored = canonical(read_volume(plan.scan.path, keep_nan=True))
        hertz = resample(stored, head.data.shape, head.affine, order=0, fill=np.nan).data
        # A map that was masked beforehand says nothing where it is zero.
        mask &= np.isfinite(hertz) & ((hertz != 0) | ~np.nan_to_num(hertz).any())
        hertz, method = np.where(mask, hertz, 0) * plan.hertz_per_unit, "field map"
        # A scanner's own map is a scaled phase difference, and wraps like one.
        if plan.interval and mask.any() and np.abs(hertz).max() * plan.interval < 0.505:
            turn = 2 * np.pi * plan.interval
            phase, mask = unwrap(hertz * turn, head.data, mask)
            hertz = phase / turn
    else:
        *earlier, later = (_read_phase(scan, head) for scan in plan.scans)
        phase, mask = unwrap(wrap(later - sum(earlier)), head.data, mask)
        hertz, method = phase / (2 * np.pi * plan.interval), "phase difference"
    if not mask.any():
        cause = "The field map has no values where its magnitude image shows a head."
        raise InputError(cause, f"Check the two images, {SKIP_FIELDMAPS}", plan.magnitude.path)
    weight = mask * (head.data / np.median(head.data[mask])).clip(0, 1) ** 2
    return Field(Volume(_smooth(hertz, weight, head.voxel_sizes), head.affine), head, method)


def _smooth(values: Array, weight: Array, voxel_sizes: Array) -> Array:
    """Fit ever finer detail to what is left, where there is weight to support it."""
    fitted = np.full(values.shape, np.average(values, weights=weight), np.float32)
    for blur in (8 * _BLUR, 4 * _BLUR, 2 * _BLUR, _BLUR, _BLUR):
        pair = np.stack([weight * (values - fitted), weight])
        detail, support = gaussian(pair, blur / voxel_sizes, "constant")
        fitted += detail / (support + 0.02)
    return fitted


def _read_phase(scan: BidsImage, grid: Volume) -> Array:
    """Radians. In a scanner's own units, a phase image that wraps spans exactly one turn."""
    stored = canonical(read_volume(scan.path))
    low, high = float(stored.data.min()), float(stored.data.max())
    if max(-low, high) > 2 * np.pi + 0.01:
        largest_step = max(np.abs(np.diff(stored.data, axis=axis)).max() for axis in range(3))
        if largest_step > 0.9 * (high - low):
            stored = Volume((stored.data - low) / (high - low) * 2 * np.pi - np.pi, stored.affine)
        elif scan.metadata.get("Units") != "rad":
            raise InputError(
                f"The phase runs from {low:g} to {high:g} and never wraps: its unit is unknown.",
                f'Convert it to radians and set "Units": "rad", {SKIP_FIELDMAPS}',
                scan.path,
            )
    return resample(stored, grid.data.shape, grid.affine, order=0).data


def _read_blip(blip: Blip, reference: Volume) -> Volume:
    return reference if blip.header is None else _typical_image(blip.header)


def _typical_image(header: Header) -> Volume:
    """The median of a file's first volumes: an `_epi`'s repeats, or a magnitude's echoes."""
    frames = list(itertools.islice(read_frames(header), _MOST_VOLUMES))
    typical = np.median(np.nan_to_num(frames, posinf=0, neginf=0), axis=0)
    try:
        require_signal(typical, header.path)
    except InputError as fault:
        remedy = f"Convert this field-map image again, {SKIP_FIELDMAPS}"
        raise InputError(fault.cause, remedy, header.path) from fault
    return canonical(Volume(typical, header.affine))
