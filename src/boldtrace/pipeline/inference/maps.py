"""From subjects' maps to a group map with corrected p values and named clusters."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ..arrays import Array
from ..errors import AnalysisError, InputError
from ..glm.statmap import StatMap
from ..notes import Note
from ..space.groups import group_mask
from ..space.template import SPACE
from .corrections import fdr
from .design import GroupDesign, group_design
from .factorial.anova import AnovaEstimate
from .factorial.features import estimate_features, needs_anova
from .factorial.formula_design import NamedModel
from .findings.influence import hanging_notes, hangs_on, p_without_each
from .method import Correction, Errors, GroupMethod, GroupTest
from .mixed import group_test
from .permutation.max_statistic import permutation_test
from .settings import GroupSettings
from .tables import cluster_tables

_DEFAULTS = GroupSettings()
_FDR = Correction("fdr")
_MOST_HANGING = 3  # clusters that get a note of their own


@dataclass(frozen=True)
class SearchedClusters:
    """The flat indices of each listed cluster, and a volume of signs: 0 where not significant."""

    voxels: list[Array]
    signs: Array


@dataclass(frozen=True)
class GroupMap:
    """One test over the brain. Volumes are NaN outside the voxels tested.

    `p` is two-sided and uncorrected. `corrected_p` is controlled as `correction` says, "fwe" or
    "fdr". `small_volumes` has the clusters of each `search_region`, corrected within it alone.
    `method` prints as sentences. A map that was stored without that record has those alone.
    `searches` are by small volume, with "" for the whole map. They are not stored.
    A group's F test `is_f`: its `effect` is F, and its z and p are one-sided.
    """

    effect: Array
    variance: Array | None
    z: Array
    p: Array
    corrected_p: Array
    affine: Array
    correction: str
    alpha: float
    clusters: pd.DataFrame
    peaks: pd.DataFrame
    small_volumes: pd.DataFrame
    design: pd.DataFrame
    space: str | None
    method: GroupMethod | str
    notes: tuple[Note, ...]
    searches: dict[str, SearchedClusters] = field(default_factory=dict)
    is_f: bool = False

    @property
    def participant_ids(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.design["participant_id"]))

    @property
    def shown_z(self) -> Array:
        """z for a figure. An F test's negative z is no effect of another sign, so it is zero."""
        return np.maximum(self.z, 0) if self.is_f else self.z

    @property
    def thresholded(self) -> Array:
        """z where it is significant, and zero elsewhere."""
        return np.where(self.corrected_p <= self.alpha, self.z, 0)


@dataclass(frozen=True)
class _Test:
    """Uncorrected results over the voxels of `mask`, and how to correct those of any part.

    `correct` also gives which voxels are significant without each subject [subject, voxel].
    """

    estimate: StatMap
    p: Array
    correct: Callable[[Array], tuple[Array, Correction, Array | None]]
    design: pd.DataFrame
    method: GroupTest
    notes: list[Note]


def analyse_group(
    maps: Mapping[str, StatMap],
    settings: GroupSettings = _DEFAULTS,
    participants: pd.DataFrame | None = None,
    space: str | None = SPACE,
    seed: int = 0,
    threads: int = 1,
    within: Array | None = None,
    model: NamedModel | None = None,
    outlines: Mapping[str, Array] = {},
    backing: GroupMap | None = None,
) -> GroupMap:
    """Test subjects' maps, keyed by participant, optionally `within` a mask on their grid.

    With one subject the result is that subject's own map, and says so. A `space` of None means
    that the maps are in none that the atlas knows, so that clusters go unnamed. A named `model`
    takes the place of the settings' own test, and its maps may be keyed by `scan_name`.
    `outlines` has the masks of those small volumes that are not the atlas's. `backing` is
    another effect's result under the same settings: a voxel is then significant only where that is,
    with the same sign.
    """
    _check_grids(maps)
    if len(maps) == 1 and not model:
        test = _one_subject(maps, settings, within)
    else:
        design = model.design(maps) if model else group_design(maps, participants, settings)
        test = _many_subjects(maps, design, settings, within, seed, threads)
    found, tested = test.estimate, ~np.isnan(test.p)
    assert found.z is not None
    if not tested.any():
        raise AnalysisError(
            "No voxel can be tested: too few subjects have it, or their values are all the same.",
            "Check that the maps overlap and differ, and the mask if there is one.",
        )
    correction = "fdr" if settings.inference == "fdr" else "fwe"

    searches = {}

    def search(region: Array, name: str) -> tuple[Array, Correction, pd.DataFrame, pd.DataFrame]:
        p, how, survives = test.correct(region)
        corrected = _volume(region, p)
        if backing is not None and name in backing.searches:
            corrected[region & (backing.searches[name].signs * found.z <= 0)] = 1
        clusters, peaks, searches[name] = searched_clusters(found, corrected, settings, space)
        if survives is not None:
            voxels = searches[name].voxels
            clusters = _with_influence(clusters, voxels, region, survives, test, name)
        return corrected, how, clusters, peaks

    corrected, how, clusters, peaks = search(tested, "")
    small = [clusters.iloc[:0].assign(search_region="")]
    for name in settings.small_volumes:
        if space is None:
            raise InputError("group.small_volumes needs maps in an atlas's space.", "Use a mask.")
        grid = tested.shape, found.affine, space
        outline = outlines[name] if name in outlines else group_mask(name, *grid)
        if (region := tested & outline).any():
            small.append(search(region, name)[2].assign(search_region=name))
        else:
            test.notes.append(
                Note.notice(
                    "small_volume_empty",
                    f"The small volume '{name}' has no tested voxel.",
                    region=name,
                )
            )
    return GroupMap(
        effect=found.effect,
        variance=found.variance,
        z=found.z,
        p=test.p,
        corrected_p=corrected,
        affine=found.affine,
        correction=correction,
        alpha=settings.alpha,
        clusters=clusters,
        peaks=peaks,
        small_volumes=pd.concat([t for t in small if len(t)] or small[:1], ignore_index=True),
        design=test.design,
        space=space,
        method=GroupMethod(test.method, how, settings.alpha, int(tested.sum())),
        notes=tuple(dict.fromkeys(test.notes)),
        searches=searches,
        is_f=test.method.model == "F",
    )


def searched_clusters(
    found: StatMap, corrected: Array, settings: GroupSettings, space: str | None
) -> tuple[pd.DataFrame, pd.DataFrame, SearchedClusters]:
    """The tables of clusters and of peaks, given a volume of `corrected` p values."""
    assert found.z is not None
    z = np.maximum(found.z, 0) if found.is_f else found.z
    limits = settings.cluster_threshold, settings.alpha
    clusters, peaks, voxels = cluster_tables(
        z, found.effect, corrected, found.affine, *limits, space
    )
    if settings.inference == "fdr":
        clusters = clusters.assign(p_fwe=np.nan, p_fdr=clusters["p_fwe"])
    if found.is_f:
        clusters, peaks = (one.assign(effect=np.nan, f=one["effect"]) for one in (clusters, peaks))
    signs = np.sign(np.where(corrected <= settings.alpha, z, 0)).astype(np.int8)
    return clusters, peaks, SearchedClusters(voxels, signs)


def _with_influence(
    clusters: pd.DataFrame,
    voxels: list[Array],
    region: Array,
    survives: Array,
    test: _Test,
    small_volume: str,
) -> pd.DataFrame:
    """Name, in `hangs_on` and in a note, those without whom none of a cluster is significant."""
    places, column = np.flatnonzero(region), np.full(len(clusters), np.nan, object)
    where = f" of the small volume '{small_volume}'" * bool(small_volume)
    names, notes = list(test.design["participant_id"].unique()), []
    for row in np.flatnonzero(clusters["significant"]):
        own = hangs_on(survives[:, np.searchsorted(places, voxels[row])].max(axis=1), names)
        column[row] = ", ".join(own) or np.nan
        place = clusters["region"].iloc[row] if "region" in clusters else None
        label = f"Cluster {row + 1}{where}" + f" ({place})" * isinstance(place, str)
        notes += hanging_notes(label, own, cluster=row + 1)
    notes.sort(key=lambda note: note.code == "borderline")
    test.notes.extend(notes[:_MOST_HANGING])
    return clusters.assign(hangs_on=column)


def session_difference(first: StatMap, second: StatMap) -> StatMap:
    """One subject's first session minus the second, for a paired test."""
    _check_grids({"one session": first, "the other": second})
    adjusted = first.adjusted or second.adjusted
    if first.is_f:
        rows = tuple(map(session_difference, _rows(first), _rows(second)))
        unknown = np.full_like(first.effect, np.nan)
        return StatMap(unknown, None, None, first.affine, True, adjusted, rows=rows)
    effect = first.effect - second.effect
    if first.variance is None or second.variance is None:
        return StatMap(effect, None, None, first.affine)
    variance = first.variance + second.variance
    return StatMap(effect, variance, effect / np.sqrt(variance), first.affine, False, adjusted)


def session_mean(sessions: Sequence[StatMap]) -> StatMap:
    """The plain mean of one subject's effect maps, whose errors are taken as independent."""
    if len(sessions) == 1:
        return sessions[0]
    _check_grids({f"session {place}": one for place, one in enumerate(sessions, 1)})
    known = [one.variance for one in sessions if one.variance is not None]
    variance = np.mean(known, axis=0) / len(known) if len(known) == len(sessions) else None
    effect = np.mean([one.effect for one in sessions], axis=0)
    return StatMap(effect, variance, None, sessions[0].affine)


def choosers(names: Iterable[str], subject: str) -> list[str]:
    """The subjects whose maps choose this one's voxels: the next half of a circle of them all.

    Of any two subjects, at most one helps to choose the other's voxels, so under the null their
    region means are uncorrelated. With all the others as choosers they are not, and a test of the
    choosing contrast has 20 to 35% false positives. The circle is in the order of the names'
    hashes, since labels often run group by group.
    """
    circle = sorted({*names, subject}, key=lambda name: hashlib.sha256(name.encode()).digest())
    start = circle.index(subject) + 1
    return sorted((circle * 2)[start : start + (len(circle) - 1) // 2])


def leave_one_out_z(
    maps: Mapping[str, StatMap], left_out: str, settings: GroupSettings = _DEFAULTS
) -> Array:
    """The z map from which `left_out`'s functional region is cut, NaN where it is not tested.

    It is of the mean of half of the other subjects: see `choosers`. It is the mean over its
    standard error, with no allowance for degrees of freedom, which in a small study would leave no
    voxel however strong the effect.
    """
    _check_grids(maps)
    others = [maps[name] for name in choosers(maps, left_out)]
    if not others:
        raise AnalysisError(
            f"A region for {left_out} from the other subjects' map needs at least two others.",
            "Define the region by the atlas alone.",
        )
    if len(others) == 1:
        (one,) = others
        return np.full_like(one.effect, np.nan) if one.z is None else one.z
    mask, effects, variances = _stack(others, settings, None)
    test = group_test(effects, variances)
    return _volume(mask, test.effect / np.sqrt(test.variance))


def _many_subjects(
    maps: Mapping[str, StatMap],
    design: GroupDesign,
    settings: GroupSettings,
    within: Array | None,
    seed: int,
    threads: int,
) -> _Test:
    chosen, people = [maps[name] for name in design.scans], len(design.people)
    mask, effects, variances = _stack(chosen, settings, within)
    estimate, notes = estimate_features(effects, variances, design), list(design.notes)
    kept = slice(None)
    if is_anova := needs_anova(effects, design):
        kept = ~np.isnan(estimate.p)
        effects, variances, mask = effects[..., kept], None, _volume(mask, kept) == 1
    p, counts = estimate.p[kept], estimate.n[kept]
    method = GroupTest(
        "F" if estimate.is_f else "ols" if variances is None else "mixed",
        design.description,
        people,
        "cr2" if is_anova else _errors(design, variances is not None),
        int((counts < people).sum()),
        int(counts.min(initial=people)),
        len(chosen) * (len(chosen) > people),
    )
    if len({one.adjusted for one in chosen}) > 1:
        untimed = [name for name in design.scans if not maps[name].adjusted]
        notes.append(
            Note.caution(
                "participants_not_adjusted",
                "Not adjusted for response time, for lack of response times: "
                f"{', '.join(untimed)}.",
                participants=untimed,
            )
        )

    def correct(region: Array) -> tuple[Array, Correction, Array]:
        part = slice(None) if region[mask].all() else region[mask]
        data = effects[..., part], None if variances is None else variances[:, part]
        if settings.inference == "fdr":
            return _by_fdr(p[part], *data, design, settings.alpha)
        sizes = np.linalg.norm(chosen[0].affine[:3, :3], axis=0)
        result = permutation_test(*data, design, region, settings, seed, threads, sizes)
        if 1 / result.count > settings.alpha:
            notes.append(
                Note.caution(
                    "too_few_permutations",
                    f"{result.count} permutations cannot give a corrected p below "
                    f"{1 / result.count:.2g}, so nothing can be significant.",
                    count=result.count,
                )
            )
        threshold = settings.cluster_threshold if settings.inference == "cluster" else None
        from_model_t = not is_anova and (design.tests_slope or variances is not None)
        flips = any(one.name != "permutations" for one in result.schemes)
        how = Correction(
            settings.inference, threshold, from_model_t, result.schemes, flips, estimate.is_f
        )
        return result.p, how, result.survives

    size = estimate.f if isinstance(estimate, AnovaEstimate) and estimate.is_f else estimate.effect
    effect, variance, z = (
        _volume(mask, one[kept]) for one in (size, estimate.variance, estimate.z)
    )
    return _Test(
        StatMap(effect, None if estimate.is_f else variance, z, chosen[0].affine, estimate.is_f),
        _volume(mask, p),
        correct,
        design.table(),
        method,
        notes,
    )


def _by_fdr(
    p: Array, effects: Array, variances: Array | None, design: GroupDesign, alpha: float
) -> tuple[Array, Correction, Array]:
    """Without a subject, a voxel survives if it still passes the whole group's critical p."""
    corrected = fdr(p)
    survives = np.zeros((len(design.people), len(p)), bool)
    if (found := corrected <= alpha).any():
        own = None if variances is None else variances[:, found]
        survives[:, found] = (
            p_without_each(effects[..., found], own, design) <= alpha * found.mean()
        )
    return corrected, _FDR, survives


def _errors(design: GroupDesign, is_mixed: bool) -> Errors | None:
    if design.groups is not None:
        return "welch"
    if design.tests_slope:
        return "hc2"
    return "satterthwaite" if is_mixed else None


def _one_subject(
    maps: Mapping[str, StatMap], settings: GroupSettings, within: Array | None
) -> _Test:
    ((name, own),) = maps.items()
    if own.z is None or settings.test != "mean":
        raise AnalysisError(
            "One subject leaves no degrees of freedom for a group test.", "Add subjects."
        )
    z = own.z.astype(float)
    p = ndtr(-z) if own.is_f else 2 * ndtr(-abs(z))
    if within is not None:
        p[~within] = np.nan

    def correct(region: Array) -> tuple[Array, Correction, None]:
        if settings.inference == "fdr":
            return fdr(p[region]), _FDR, None
        return np.minimum(p[region] * region.sum(), 1), Correction("bonferroni"), None

    caution = Note.caution(
        "one_participant",
        f"This is the map of {name} alone. There was no group test or permutation, and the result "
        "says nothing of other people.",
        participant_id=name,
    )
    method = GroupTest("subject F" if own.is_f else "subject t")
    return _Test(own, p, correct, pd.DataFrame({"participant_id": [name]}), method, [caution])


def _stack(
    maps: Sequence[StatMap], settings: GroupSettings, within: Array | None
) -> tuple[Array, Array, Array | None]:
    """The voxels that enough subjects have, and their effects and variances [subject, voxel].

    The effects of F tests are [subject, row, voxel], and have no variances.
    """
    if any(one.is_f for one in maps):
        if len({len(_rows(one)) for one in maps}) > 1:
            raise AnalysisError(
                "The subjects' F tests differ in their number of rows.",
                "Check that the conditions overlap in the same way for everyone, or test the rows "
                "one by one.",
            )
        mask = _stack([one.rows[0] for one in maps], settings, within)[0]
        return mask, np.array([[row.effect[mask] for row in one.rows] for one in maps]), None
    variances = [one.variance for one in maps if one.variance is not None]
    covered = np.zeros(maps[0].effect.shape, int)
    for one in maps:
        covered += np.isfinite(one.effect) & (True if one.variance is None else one.variance > 0)
    mask = covered >= max(2, np.ceil(settings.min_coverage * len(maps) - 1e-9))
    if within is not None:
        mask &= within
    effects = np.array([one.effect[mask] for one in maps])
    if settings.model == "ols" or len(variances) < len(maps):
        return mask, effects, None
    return mask, effects, np.array([variance[mask] for variance in variances])


def _rows(found: StatMap) -> tuple[StatMap, ...]:
    if not found.rows:
        raise InputError("An F map lacks the maps of its rows.", "Run the first level again.")
    return found.rows


def _check_grids(maps: Mapping[str, StatMap]) -> None:
    if not maps:
        raise AnalysisError("No subject has this map.", "See the subjects' notes for the reasons.")
    (first_name, first), *others = maps.items()
    for name, other in others:
        same = other.effect.shape == first.effect.shape
        if not same or not np.allclose(other.affine, first.affine, 0, 0.01):
            raise InputError(
                f"The maps of {name} and {first_name} are on different grids.",
                "Bring all maps to one space and resolution.",
            )


def _volume(mask: Array, values: Array) -> Array:
    volume = np.full(mask.shape, np.nan)
    volume[mask] = values
    return volume
