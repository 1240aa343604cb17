"""From one participant's T1w files to their anatomy."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...arrays import Array
from ...errors import AnalysisError, InputError
from ...imaging.geometry import mean_distance
from ...imaging.headers import Header, check_image
from ...imaging.images import Volume
from ...imaging.interpolation import resample
from ...notes import Note
from ..flattening import flattened
from ..sharing import both
from .extraction import extract_brain, find_layers, measure_mask
from .guard import doubts, matches_well, refuse_unsound
from .intensity import correct_bias, template_sample
from .registration.deformation import PyramidLevel, deform
from .registration.normalisation import normalise, score
from .registration.placement import USUAL_TURNS, WIDER_TURNS, HeadPlacement, place, search_template
from .registration.pyramid import coarsened
from .registration.reference import reference
from .registration.warp import Warp
from .result import Anatomy
from .scans import around_brain, average, read_brain_mask, read_scan
from .segmentation import classify

# Far finer than the noise, and the file shrinks severalfold.
_INTENSITY_STEPS = 1024

# Stiff, so that the template's skull follows the head's outline and not its own texture. At a
# coarser level a thin skull is blurred away, and the template's brain is drawn out to the scalp.
_HEAD_LEVELS = (PyramidLevel(2, 50, 3.0, 0.8, 0.5),)


def preprocess_anatomy(
    t1w: Sequence[Path], threads: int = 1, brain_mask: Path | None = None
) -> Anatomy:
    """Correct, extract, classify and normalise the average of a participant's T1w images.

    `brain_mask` is the user's own, in the world of the first image; it replaces the extraction.
    A doubtful registration is tried again from other starts. If none is sound, this raises
    `AnalysisError`.
    """
    if not t1w:
        raise InputError("There is no T1w image.", "Add one to the participant's anat folder.")
    headers = [check_image(path, "t1w") for path in t1w]
    scan, _ = both(lambda: read_scan(headers[0], threads), _load_template, threads)
    drawn = brain_mask and Volume(read_brain_mask(brain_mask, scan), scan.affine)
    found, cause = [], "No head was found in the image."
    for turns in (USUAL_TURNS, WIDER_TURNS):
        if (placement := place(_within(scan, drawn), turns, threads)) is None:
            continue
        try:
            found.append(fit_anatomy(scan, placement, headers, drawn, threads))
        except AnalysisError as error:
            cause = error.cause
            continue
        if matches_well(found[-1].scores):
            return found[-1]
    if not found and brain_mask:
        raise AnalysisError(
            f"The part of {t1w[0].name} within this brain mask could not be registered to the "
            f"template. {cause}",
            "Check that a viewer shows the mask on the brain of that T1w image. A mask in the "
            "template's space, or of another scan, cannot be used.",
            brain_mask,
        )
    if not found:
        raise AnalysisError(
            f"The T1w image could not be registered to the template from any start. {cause}",
            "Check that it is a T1-weighted scan of a whole brain, and that a viewer shows it the "
            "right way up. If so, give a brain mask under preprocess.brain_masks, or leave the "
            "participant out.",
            t1w[0],
        )
    return max(found, key=lambda anatomy: anatomy.scores["template_correlation"])


def _load_template() -> None:
    search_template(False)
    template_sample()


def _within(scan: Volume, drawn: Volume | None) -> Volume:
    return scan if drawn is None else Volume(scan.data * _on_grid(drawn, scan), scan.affine)


def _on_grid(mask: Volume, scan: Volume) -> Array:
    return resample(mask, scan.data.shape, scan.affine, order=0).data


def fit_anatomy(
    scan: Volume,
    placement: HeadPlacement,
    headers: Sequence[Header],
    drawn: Volume | None = None,
    threads: int = 1,
) -> Anatomy:
    """All that follows from one placement of the template; `AnalysisError` if it is unsound."""
    scan = around_brain(scan, placement.matrix)
    notes = [
        note.at(header.path.name, file=header.path.name)
        for header in headers
        for note in header.notes
    ]
    if len(headers) > 1:
        scan, merged = average(scan, placement.matrix, headers[1:])
        notes += merged
    if drawn:
        notes.append(
            Note.info(
                "own_brain_mask", "The brain mask is the one that preprocess.brain_masks gives."
            )
        )
    elif placement.stripped:
        scan = Volume(np.nan_to_num(scan.data), scan.affine)
        notes.append(
            Note.info(
                "skull_stripped",
                "The T1w image had no skull; it was registered as an extracted brain.",
            )
        )

    outline = _fit_outline(_within(scan, drawn), placement, threads)
    t1w, mixture = correct_bias(scan, outline, threads)
    layers = find_layers(t1w, mixture, outline, threads)
    mask = _on_grid(drawn, scan) if drawn else np.zeros(scan.data.shape, bool)
    if not drawn:
        mask[layers.box] = extract_brain(layers, threads)
    warp = normalise(Volume(t1w.data * mask, t1w.affine), placement.matrix, threads=threads)
    t1w, mixture = correct_bias(scan, warp, threads)

    match, faults = both(
        lambda: score(t1w, warp, threads), lambda: measure_mask(mask, layers), threads
    )
    shift = mean_distance(placement.matrix, warp.matrix, template_sample()[0])
    scores = (
        match | faults | {"placement_shift_mm": shift, "grey_to_white": float(mixture.means[1])}
    )
    refuse_unsound(scores, mixture.means)
    tissues = classify(t1w, mask, mixture, warp, threads)
    head = np.rint(np.fmax(t1w.data, 0) * _INTENSITY_STEPS) / _INTENSITY_STEPS
    if scores["coverage"] < 0.98:
        notes.append(
            Note.notice(
                "t1w_partial",
                f"The T1w image covers {scores['coverage']:.0%} of the brain. "
                "Beyond it, the warp is extrapolated.",
                coverage=scores["coverage"],
            )
        )
    doubted = tuple(doubts(scores))
    return Anatomy(head, t1w.affine, mask, tissues, warp, scores, (*doubted, *notes), doubted)


def _fit_outline(scan: Volume, placement: HeadPlacement, threads: int) -> Warp:
    """A coarse warp of the whole head, from which the brain can be found."""
    moving = flattened(coarsened(scan, 2, threads=threads))
    template, region = search_template(placement.stripped).flat, reference().within(8).data
    return deform(template, region, moving, placement.matrix, _HEAD_LEVELS, threads)
