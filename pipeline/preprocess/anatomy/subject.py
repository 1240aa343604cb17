"""From one participant's T1w files to their anatomy."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...arrays import Array
from ...errors import AnalysisError, InputError
from ...headers import Header, check_image
from ...images import Volume
from ..sharing import both
from .deformation import Level, deform
from .intensity import correct_bias, template_sample
from .normalisation import normalise, score
from .placement import USUAL_TURNS, WIDER_TURNS, Placement, coarse_probe, place
from .pyramid import coarsened
from .reference import reference
from .result import Anatomy
from .scans import around_brain, average, read_scan
from .segmentation import classify, extract_brain
from .warp import Warp

# Sound fits of real heads score above 0.8, and above 0.4 before the warp. Upside-down heads, other
# contrasts and random textures reach 0.6 and 0.15, since a warp can bend anything part of the way.
USUAL_CORRELATION = 0.78
LEAST_CORRELATION = 0.7
LEAST_AFFINE_CORRELATION = 0.25
LEAST_COVERAGE = 0.6
# Nobody lies like this in a scanner. The header's axes are wrong, and it may also swap the sides.
GREATEST_TURN_DEGREES = 75

# Far finer than the noise, and the file shrinks severalfold.
_INTENSITY_STEPS = 1024

# Stiff, so that the template's skull follows the head's outline and not its own texture.
_HEAD_LEVELS = (Level(4, 30, 2.0, 0.7, 0.4), Level(2, 40, 2.5, 0.8, 0.5))


def preprocess_anatomy(t1w: Sequence[Path], threads: int = 1) -> Anatomy:
    """Correct, extract, classify and normalise the average of a participant's T1w images.

    A doubtful registration is tried again from other starts. If none is sound, this raises
    `AnalysisError`.
    """
    if not t1w:
        raise InputError("There is no T1w image.", "Add one to the participant's anat folder.")
    headers = [check_image(path, "t1w") for path in t1w]
    scan, _ = both(lambda: read_scan(headers[0], threads), _load_template, threads)
    found, cause = [], "No head was found in the image."
    for turns in (USUAL_TURNS, WIDER_TURNS):
        if (placement := place(scan, turns, threads)) is None:
            continue
        try:
            found.append(_fit(scan, placement, headers, threads))
        except AnalysisError as error:
            cause = error.cause
            continue
        if _correlation(found[-1]) >= USUAL_CORRELATION:
            return found[-1]
    if not found:
        raise AnalysisError(
            f"The T1w image could not be registered to the template from any start. {cause}",
            "Check that it is a T1-weighted scan of a whole brain, and that a viewer shows it "
            "the right way up; or leave the participant out.",
            t1w[0],
        )
    best = max(found, key=_correlation)
    doubt = (
        f"The T1w matches the template less well than usual ({_correlation(best):.2f}). "
        "Look at the overlays before using this participant."
    )
    return replace(best, notes=(*best.notes, doubt))


def _load_template() -> None:
    coarse_probe(False)
    template_sample()


def _correlation(anatomy: Anatomy) -> float:
    return anatomy.scores["template_correlation"]


def _fit(scan: Volume, placement: Placement, headers: Sequence[Header], threads: int) -> Anatomy:
    scan = around_brain(scan, placement.matrix)
    notes = [f"{header.path.name}: {note}" for header in headers for note in header.notes]
    if len(headers) > 1:
        scan, merged = average(scan, placement.matrix, headers[1:])
        notes += merged
    if placement.stripped:
        scan = Volume(np.nan_to_num(scan.data), scan.affine)
        notes.append("The T1w image had no skull; it was registered as an extracted brain.")

    outline = _fit_outline(scan, placement, threads)
    t1w, mixture = correct_bias(scan, outline, threads)
    mask = extract_brain(t1w, mixture, outline, threads)
    warp = normalise(Volume(t1w.data * mask, t1w.affine), placement.matrix, threads=threads)
    t1w, mixture = correct_bias(scan, warp, threads)

    scores = score(t1w, warp, threads)
    scores["brain_volume_ml"] = float(mask.sum() * t1w.voxel_sizes.prod() / 1000)
    scores["grey_to_white"] = float(mixture.means[1])
    _refuse_unsound(scores, mixture.means)
    if scores["coverage"] < 0.98:
        notes.append(
            f"The T1w image covers {scores['coverage']:.0%} of the brain. "
            "Beyond it, the warp is extrapolated."
        )
    tissues = classify(t1w, mask, mixture, warp, threads)
    head = np.rint(np.fmax(t1w.data, 0) * _INTENSITY_STEPS) / _INTENSITY_STEPS
    return Anatomy(head, t1w.affine, mask, tissues, warp, scores, tuple(notes))


def _fit_outline(scan: Volume, placement: Placement, threads: int) -> Warp:
    """A coarse warp of the whole head, from which the brain can be found."""
    small, _ = correct_bias(
        coarsened(scan, 2, threads=threads), Warp.from_matrix(placement.matrix), threads
    )
    template = reference().brain if placement.stripped else reference().head
    moving = Volume(small.data.clip(0, 1.2), small.affine)
    return deform(
        template, reference().within(8).data, moving, placement.matrix, _HEAD_LEVELS, threads
    )


def _refuse_unsound(scores: dict[str, float], means: Array) -> None:
    if not means[0] < means[1] < means[2]:
        raise AnalysisError("Its tissues do not have the contrast of a T1-weighted image.")
    if not scores["coverage"] >= LEAST_COVERAGE:
        raise AnalysisError(f"It covers only {scores['coverage']:.0%} of the brain.")
    final, linear = scores["template_correlation"], scores["affine_correlation"]
    if not (final >= LEAST_CORRELATION and linear >= LEAST_AFFINE_CORRELATION):
        raise AnalysisError(
            f"Its correlation with the template is {final:.2f}, and {linear:.2f} before the warp; "
            f"the least accepted are {LEAST_CORRELATION} and {LEAST_AFFINE_CORRELATION}."
        )
    if scores["turn_degrees"] > GREATEST_TURN_DEGREES:
        raise AnalysisError(
            f"By its header the head is turned {scores['turn_degrees']:.0f} degrees, "
            "so left and right cannot be trusted."
        )
