"""Finding the head in an image: a matrix from the template, searched from many starts."""

import itertools
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from ...arrays import Array
from ...geometry import mask_points, move, rigid_matrix
from ...images import Volume
from ...threads import parallel_map
from ..sharing import both
from .affine import AFFINE, SIMILARITY, Fit, Probe, fit_matrix, probe
from .pyramid import coarsened
from .reference import BRAIN_CENTRE, reference

# Degrees of pitch, roll and yaw.
USUAL_TURNS = ((0, 0, 0), (-25, 0, 0), (25, 0, 0))
WIDER_TURNS = tuple(itertools.product((-60, -30, 0, 30, 60), (-35, 0, 35), (-35, 0, 35)))

# The template is larger than most heads.
_USUAL_SCALE = 0.93
_PLAUSIBLE_SCALES = (0.6, 1.3)
# A whole head is larger than this; a brain is not.
_LARGEST_BRAIN_MM3 = 2.4e6


@dataclass(frozen=True)
class Placement:
    """`matrix` takes template mm to the image's. `stripped` says that it holds a brain alone."""

    matrix: Array
    correlation: float
    stripped: bool


def place(
    scan: Volume, turns: tuple[tuple[int, int, int], ...], threads: int = 1
) -> Placement | None:
    """The best plausible fit of the template to a scan whose bright tissue is about 1."""
    scan = coarsened(scan, 2, threads=threads, ceiling=1.2)
    filled = np.nan_to_num(scan.data)
    coarse = coarsened(Volume(filled, scan.affine), 4, blur=5)
    centres = _likely_centres(coarse)
    starts = [_start(centre, turn) for centre in centres for turn in turns]
    small = (filled > 0.1).sum() * scan.voxel_sizes.prod() < _LARGEST_BRAIN_MM3
    found = []
    for stripped in (False, True) if small else (False,):
        template = reference().brain if stripped else reference().head
        moving = Volume(filled, scan.affine) if stripped else scan
        sample = coarse_probe(stripped)
        fits = parallel_map(
            partial(fit_matrix, sample, coarse, freedom=SIMILARITY, iterations=15), starts, threads
        )
        best = max(fits, key=_merit)
        fit = refine(template, moving, best.matrix, threads)
        if _merit(fit) > 0:
            found.append(Placement(fit.matrix, fit.correlation, stripped))
    return max(found, key=lambda placement: placement.correlation, default=None)


@cache
def coarse_probe(stripped: bool) -> Probe:
    """The template's head, or its brain alone, as the search sees it."""
    template = reference().brain if stripped else reference().head
    return probe(coarsened(template, 4, blur=5), reference().within(14), 1500, 4)


def refine(template: Volume, moving: Volume, matrix: Array, threads: int = 1) -> Fit:
    """Fit twelve parameters from a start within about a centimetre."""
    region = reference().within(8)

    def fit_roughly() -> Fit:
        rough = probe(coarsened(template, 4, blur=3), region, 4000, 3)
        return fit_matrix(rough, coarsened(moving, 4, blur=3), matrix, AFFINE, 20)

    def prepare_finely() -> tuple[Probe, Volume]:
        fine = probe(coarsened(template, 2, blur=1), region, 15000, 2)
        return fine, coarsened(moving, 2, blur=2)

    first, fine = both(fit_roughly, prepare_finely, threads)
    return fit_matrix(*fine, first.matrix, AFFINE, 15)


def _merit(fit: Fit) -> float:
    scales = np.linalg.svd(fit.matrix[:3, :3], compute_uv=False)
    plausible = _PLAUSIBLE_SCALES[0] < scales.min() and scales.max() < _PLAUSIBLE_SCALES[1]
    sound = plausible and np.linalg.det(fit.matrix) > 0
    # A small overlap correlates well by chance.
    return fit.correlation * fit.overlap**0.25 if sound else -1


def _likely_centres(coarse: Volume) -> list[Array]:
    """Places below the top of the head, which a long neck does not move; and its middle."""
    points = mask_points(coarse.data >= 0.3 * coarse.data.max(), coarse.affine)
    top = np.percentile(points[:, 2], 99.8)
    x, y, _ = points[points[:, 2] > top - 90].mean(axis=0)
    return [np.array([x, y, top - 75]), np.array([x, y, top - 45]), points.mean(axis=0)]


def _start(centre: Array, turn: tuple[int, int, int]) -> Array:
    matrix = rigid_matrix([0, 0, 0, *np.radians(turn)]) @ np.diag([*[_USUAL_SCALE] * 3, 1])
    matrix[:3, 3] = centre - move(matrix, BRAIN_CENTRE)
    return matrix
