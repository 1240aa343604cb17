"""How the runs were scanned and prepared, as far as their files say (after the COBIDAS list)."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from nibabel.affines import voxel_sizes

from ...pipeline.bids.index import read_sidecar
from ...pipeline.bids.layout import Run
from ...pipeline.errors import InputError
from ...pipeline.imaging.headers import Header
from ...pipeline.wording import listed, name_some

# Each entry's words, and what its number is multiplied by.
_SEQUENCE = {
    "RepetitionTime": ("repetition time {} s", 1),
    "EchoTime": ("echo time {} ms", 1000),
    "FlipAngle": ("flip angle {}°", 1),
    "MultibandAccelerationFactor": ("multiband factor {}", 1),
    "ParallelReductionFactorInPlane": ("in-plane acceleration {}", 1),
    "voxels": ("voxels of {} mm", 1),
    "matrix": ("matrix {}", 1),
    "volumes": ("{} volumes in a run", 1),
}
_SCANNER = ("MagneticFieldStrength", "Manufacturer", "ManufacturersModelName")
_MOST_LISTED = 3


def acquisitions(runs: Sequence[Run], headers: Mapping[str, Header]) -> dict[str, dict[str, Any]]:
    """By run. `program` is the one that preprocessed it, where that was not this analysis."""
    found, program = {}, cache(_program)
    for run in runs:
        own = {key: run.metadata[key] for key in (*_SEQUENCE, *_SCANNER) if key in run.metadata}
        header = headers[run.name]
        own["volumes"] = header.volumes
        if run.preprocessed:
            own["program"] = program(run.preprocessed.bold.parents[2 + bool(run.session)])
        else:
            own["voxels"] = " × ".join(f"{size:.3g}" for size in voxel_sizes(header.affine))
            own["matrix"] = " × ".join(map(str, header.shape))
        found[run.name] = own
    return found


def acquisition_methods(scans: Sequence[Mapping[str, Any]]) -> str:
    """One sentence. Where runs differ it gives each value, or their range."""
    sequence = [
        words.format(values)
        for key, (words, factor) in _SEQUENCE.items()
        if (values := _values([scan.get(key) for scan in scans], factor))
    ]
    scanners = list(dict.fromkeys(filter(None, (" ".join(_scanner(scan)) for scan in scans))))
    on = f" on a {name_some(scanners, _MOST_LISTED)} scanner" if scanners else ""
    return f"BOLD images were acquired{on} with these parameters: {'; '.join(sequence)}."


def _scanner(scan: Mapping[str, Any]) -> Iterator[str]:
    if strength := _values([scan.get(_SCANNER[0])], 1):
        yield f"{strength} T"
    yield from (scan[key] for key in _SCANNER[1:] if isinstance(scan.get(key), str))


def _values(given: Sequence[Any], factor: float) -> str:
    flat = [one for own in given for one in (own if isinstance(own, list) else [own])]
    numbers = sorted({round(one * factor, 3) for one in flat if isinstance(one, int | float)})
    if len(numbers) > _MOST_LISTED:
        return f"{numbers[0]:g} to {numbers[-1]:g}"
    words = [f"{one:g}" for one in numbers] or sorted({o for o in flat if isinstance(o, str)})
    return listed(words) if len(words) <= _MOST_LISTED else name_some(words, _MOST_LISTED)


def _program(folder: Path) -> str:
    """Its name and version, from the description of its output; "" if that does not say."""
    with suppress(InputError, OSError, LookupError, TypeError):
        about = read_sidecar(folder / "dataset_description.json")
        made = about["GeneratedBy"][0] if "GeneratedBy" in about else about["PipelineDescription"]
        return f"{made['Name']} {made.get('Version', '')}".strip()
    return ""
