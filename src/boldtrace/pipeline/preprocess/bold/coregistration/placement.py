"""Where a run lies in the T1w's world, with its distortion allowed for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ....arrays import Array
from ....errors import AnalysisError, BoldtraceError
from ....imaging.images import Volume
from ....imaging.interpolation import inside, sample_linear
from ....notes import Note
from ..acquisition import SKIP_FIELDMAPS
from ..distortion.field import REVERSED_POLARITY, Distortion, Field
from ..distortion.fieldmap_plan import named_cause, passed_over
from .alignment import DOUBTFUL_BELOW, FAILED_BELOW, coregister, polish
from .boundary import refine_at_boundary
from .header_faults import check_sides, check_spacing
from .patch_fit import Coregistration, Moving
from .target import DETAIL, FOLDS, Target

# As a ratio of scores. A real field map with the wrong sign lowers the score by about 1.15.
_CLEARLY_BETTER = 1.03
# Hz. A real brain's field spans 110 at 3 T, and two images of one direction give under 10.
_FLAT = 20
_WRONG_SIGN = "Check the sign of PhaseEncodingDirection, in the run's sidecar and the field map's."
_SAME_DIRECTION = (
    "Check that the _epi images were scanned in the directions that their sidecars give: two of "
    "one direction may be labelled as opposed."
)
_UNITS = "Check the field map's units or echo times, and the run's readout time."
_BY_HEADER = Note.info(
    "placed_by_header", "The run is placed by its header, as preprocess.aligned_by_header asks."
)


@dataclass(frozen=True)
class RunPlacement:
    """A run's registration to the T1w, with any distortion field.

    `doubts` are those of the `notes` that say that the result may be wrong.
    """

    fit: Coregistration
    distortion: Distortion | None = None
    notes: tuple[Note, ...] = ()
    doubts: tuple[Note, ...] = ()
    distortion_method: str | None = None


def place_run(
    reference: Volume,
    target: Target,
    fields: Sequence[Callable[[], Field]] = (),
    shift: Array | None = None,
    by_header: bool = False,
) -> RunPlacement:
    """Register a run's mean image, or raise AnalysisError. `shift` is its mm for 1 Hz.

    `fields` measure the field from each of its maps, in order of preference and only if needed.
    With `by_header`, the user vouches for the headers: the run is only scored where they put it.
    """
    moving = Moving(reference, target)
    if by_header:
        plain = moving.descend(DETAIL, np.eye(4), steps=0)
    else:
        plain = refine_at_boundary(moving, coregister(moving))
    doubts = [] if by_header else check_sides(moving, plain)
    placement = RunPlacement(plain)
    if fields and shift is not None:
        placement = _choose_field(moving, plain, fields, shift, by_header)
    score = placement.fit.score
    notes = [_BY_HEADER] * by_header + list(placement.notes)
    if not by_header:
        doubts += check_spacing(moving, plain)
        if score < FAILED_BELOW:
            raise AnalysisError(
                f"The run could not be registered to the T1w from any start (score {score:.2f}, "
                f"where {FAILED_BELOW} is needed).",
                "Check that both show the same head, and that their headers orient it correctly. "
                "If a viewer shows them aligned, list the run under preprocess.aligned_by_header.",
            )
    if score < DOUBTFUL_BELOW:
        doubts.append(
            Note.caution(
                "coregistration_poor",
                f"The registration to the T1w scores only {score:.2f}. Look at its overlay, and "
                "check that both images are of the same person.",
                score=score,
            )
        )
    return replace(placement, notes=(*notes, *doubts), doubts=(*placement.doubts, *doubts))


def _choose_field(
    moving: Moving,
    plain: Coregistration,
    fields: Sequence[Callable[[], Field]],
    shift: Array,
    by_header: bool,
) -> RunPlacement:
    """With the first field that leaves no doubt, or else the best usable one, or else none."""
    usable: list[RunPlacement] = []
    faults: list[BoldtraceError] = []
    for measure in fields:
        try:
            usable.append(last := _undistort(moving, plain, measure(), shift, by_header))
        except BoldtraceError as fault:
            faults.append(fault)
            continue
        if not last.doubts:
            break
    if not usable:
        cause, remedy = named_cause(faults[0]), faults[0].remedy
        text = f"Distortion was not corrected. {cause} {remedy}"
        unused = Note.caution("fieldmap_unusable", text, reason=faults[0].cause)
        return RunPlacement(plain, None, (*map(passed_over, faults[1:]), unused), (unused,))
    best = max(usable, key=lambda one: one.fit.score)
    for other in (one for one in usable if one is not best):
        scores = f"{other.fit.score:.3f} against {best.fit.score:.3f}"
        faults.append(AnalysisError(f"With it, the run fits the T1w less well ({scores}).", ""))
    return replace(best, notes=(*map(passed_over, faults), *best.notes))


def _undistort(
    moving: Moving, plain: Coregistration, field: Field, shift: Array, by_header: bool
) -> RunPlacement:
    """The run's placement with this field; raises AnalysisError if it should not be applied."""
    reference, points = moving.image, moving.target.points
    notes: list[Note] = []
    head = Moving(field.head, moving.target)
    anchor = refine_at_boundary(head, coregister(head, [plain.matrix]))
    if anchor.score < FAILED_BELOW:
        anchor = plain
        notes.append(
            Note.notice(
                "fieldmap_unregistered",
                "The field map could not be registered; it is placed by its header.",
            )
        )
    affine = np.linalg.inv(anchor.matrix) @ field.hertz.affine
    in_run = points[
        inside(reference.data.shape, points, np.linalg.inv(reference.affine) @ plain.matrix)
    ]
    measured = inside(field.hertz.data.shape, in_run, np.linalg.inv(affine))
    if measured.sum() <= 0.5 * len(in_run):
        raise AnalysisError(
            "The field map covers less than half of the brain in the run.",
            f"Check that it belongs to this run, {SKIP_FIELDMAPS}",
        )
    if measured.mean() < 0.9:
        notes.append(
            Note.notice(
                "fieldmap_partial",
                f"The field map covers {measured.mean():.0%} of the run; its edge is repeated.",
                coverage=measured.mean(),
            )
        )
    # A uniform field only moves the image, and the registration has found that already.
    hertz = sample_linear(field.hertz.data, in_run, np.linalg.inv(affine))
    low, typical, high = np.percentile(hertz, [1, 50, 99]).tolist()
    distortion = Distortion(Volume(field.hertz.data - typical, affine), shift)

    def fit_with(distortion: Distortion) -> Coregistration:
        displaced = moving.distorted(distortion, plain.matrix)
        if by_header:
            return displaced.descend(DETAIL, plain.matrix, steps=0)
        starts = [displaced.descend(FOLDS, plain.matrix).matrix, plain.matrix]
        return refine_at_boundary(displaced, polish(displaced, starts))

    fit, reversed_ = fit_with(distortion), replace(distortion, shift_per_hertz=-shift)
    flat = f"The field map is flat (it spans {high - low:.0f} Hz over the brain)"
    unproven = high - low < _FLAT and fit.score < _CLEARLY_BETTER * fit_with(reversed_).score
    from_epi = field.method == REVERSED_POLARITY
    if unproven and from_epi:
        raise AnalysisError(f"{flat}, and corrects nothing.", _SAME_DIRECTION)
    doubts = []
    if fit.score < plain.score:
        opposite = fit_with(reversed_).score
        scores = f"{fit.score:.3f} with it, {plain.score:.3f} without, {opposite:.3f} reversed"
        worse = f"The field map makes the run fit the T1w worse (scores: {scores})."
        remedy = _WRONG_SIGN if opposite > plain.score else _SAME_DIRECTION if from_epi else _UNITS
        if _CLEARLY_BETTER * fit.score < max(plain.score, opposite):
            raise AnalysisError(worse, remedy)
        text = f"{worse} The loss is slight, so it was applied. {remedy}"
        doubts.append(
            Note.caution("fieldmap_lowers_fit", text, corrected=fit.score, uncorrected=plain.score)
        )
    elif unproven:  # A measured field may truly be weak, and then does no harm.
        text = f"{flat}, and corrects little. {_UNITS}"
        doubts.append(Note.caution("fieldmap_weak", text, span=high - low))
    return RunPlacement(fit, distortion, (*notes, *doubts), tuple(doubts), field.method)
