"""Faults planted in the real runs: what is censored, and how near the z map stays to the clean one.

Part of benchmarks/preprocess.py.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
from scans.bold_glm import z_map
from scans.bold_subject import KNOWN_PEAKS, SETTINGS
from timing import DATA, print_table

from boldtrace.pipeline.arrays import Array
from boldtrace.pipeline.bids.discovery import find_study
from boldtrace.pipeline.imaging.series import smooth
from boldtrace.pipeline.preprocess.anatomy.subject import preprocess_anatomy
from boldtrace.pipeline.preprocess.bold.run import preprocess_run

Fault = Callable[[Array], None]
PLACES = 6


def _gain(factor: float, where: tuple, data: Array) -> None:
    data[where] *= factor


def _roll(data: Array) -> None:
    data[..., 60:68] = np.roll(data[..., 60:68], 2, axis=2)


def _faults(shape: tuple[int, ...]) -> Iterator[tuple[str, list[Fault]]]:
    random = np.random.default_rng(1)
    slices = random.integers(shape[2] // 5, shape[2] * 4 // 5, PLACES)
    places = list(zip(slices, random.integers(5, shape[3] - 12, PLACES), strict=True))
    twelve = [partial(_gain, 1.025, np.s_[..., first : first + 12]) for _, first in places[:2]]
    yield "Gain +2.5% for 12 volumes", twelve
    yield "Gain +5% from volume 81 on", [partial(_gain, 1.05, np.s_[..., 80:])]
    yield "Slices rolled by two for 8 volumes", [_roll]
    for percent in (8, 4, 2):
        bright = [partial(_gain, 1 + percent / 100, np.s_[..., k, t : t + 5]) for k, t in places]
        yield f"One slice +{percent}% for 5 volumes", bright


def _study(name: str, file: Path) -> Iterator[dict]:
    (participant,) = find_study(DATA / name).participants
    run, anatomy = participant.runs[0], preprocess_anatomy(participant.t1w)
    image = nib.load(run.bold)

    def analyse(*faults: Fault) -> tuple[Array, int]:
        data = np.asarray(image.dataobj).astype("f4")
        for fault in faults:
            fault(data)
        nib.save(nib.Nifti1Image(data, image.affine, image.header, dtype="f4"), file)
        result = preprocess_run(replace(run, bold=file), anatomy, SETTINGS)
        z = z_map(run, smooth(result.series(), 6), result.confounds.table, KNOWN_PEAKS[name][0])
        return np.ma.masked_invalid(z.data.ravel()), len(result.damaged)

    clean, censored = analyse()
    yield {"Data": name, "Planted fault": "none", "Cases": 1, "Censored": censored, "Lowest r": 1}
    for fault, cases in _faults(image.shape):
        maps, counts = zip(*map(analyse, cases), strict=True)
        yield (
            {"Data": name, "Planted fault": fault, "Cases": len(cases)}
            | {"Censored": " ".join(map(str, counts))}
            | {"Lowest r": f"{min(np.ma.corrcoef(clean, z)[0, 1] for z in maps):.3f}"}
        )


def main(folder: Path) -> None:
    rows = [row for name in KNOWN_PEAKS for row in _study(name, folder / "bold.nii")]
    print_table("Planted faults, and the z map's correlation with the clean one", rows)
