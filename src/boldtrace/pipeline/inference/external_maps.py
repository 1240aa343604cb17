"""Reading subjects' maps that were made by any tool."""

import hashlib
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..bids.exclusions import excluded_items
from ..bids.index import comparable
from ..bids.participants import select_participants
from ..errors import InputError
from ..glm.speed import at_mean_speed
from ..glm.statmap import StatMap, slope_beside
from ..imaging.images import Volume, canonical, read_header, read_volume
from ..imaging.interpolation import resample
from ..notes import Note
from ..space.template import SPACE, SPACES, brain_mask
from .design import scan_name, split_scan
from .maps import session_difference, session_mean

_Key = tuple[str, str | None]


@dataclass(frozen=True)
class ExternalMaps:
    """Each subject's map; `space` is None unless the atlas can name places in it.

    `scans` are the maps as they were read, by `scan_name`.
    """

    maps: dict[str, StatMap]
    space: str | None
    notes: tuple[Note, ...]
    scans: dict[str, StatMap]

    def for_named_test(self, by_session: bool, compared: bool) -> dict[str, StatMap]:
        """Each scan's map, or else the mean of each subject's."""
        read = _at_one_speed({split_scan(name): one for name, one in self.scans.items()}, compared)
        if by_session:
            return dict(zip(self.scans, read.values(), strict=True))
        return _one_each(read, average=True)


def read_external_maps(
    effects: Sequence[Path],
    variances: Sequence[Path] = (),
    sessions: Sequence[str] = (),
    space: str | None = None,
    participant_labels: Collection[str] = (),
    exclude: Collection[str] = (),
    average_sessions: bool = False,
    compared: bool = True,
    origin: Callable[[Path], Path] = Path,
) -> ExternalMaps:
    """Read effect maps, pairing variances and two `sessions` with them by their paths' labels.

    NaN is missing, and so is zero in a map that has more zeros than NaNs. `space` overrides the
    files' `space-` entity. Only maps of `participant_labels` outside `exclude` are read. Unless
    they are paired, a subject's several sessions are refused, or with `average_sessions` averaged.
    boldtrace's own maps are moved to their mean response time; `compared` is as in `at_mean_speed`.
    `origin` gives the file that a temporary copy came from.
    """
    _check_kinds(effects, variances)
    effect_files, variance_files = _by_subject(effects), _by_subject(variances)
    if variances and (odd := sorted(set(effect_files) ^ set(variance_files), key=str)):
        lacks = "variance" if odd[0] in effect_files else "effect"
        raise InputError(
            f"No {lacks} map has the same subject and session.",
            "Give both maps of each subject, with sub-LABEL in their paths or a folder each.",
            (effect_files | variance_files)[odd[0]],
        )
    notes: list[Note] = []
    chosen = _chosen(effect_files, participant_labels, exclude, notes)
    read = {key: _read(effect_files[key], variance_files.get(key)) for key in chosen}
    read = {key: _with_slope(one, origin(effect_files[key])) for key, one in read.items()}
    _refuse_copies(read, effect_files)
    moved = _at_one_speed(read, compared)
    maps = _paired(moved, sessions, notes) if sessions else _one_each(moved, average_sessions)
    space = _space(effects, space, next(iter(maps.values())), notes)
    return ExternalMaps(maps, space, tuple(notes), {scan_name(*key): read[key] for key in read})


def read_search_mask(path: Path, like: StatMap) -> Array:
    """A mask in the same space, on the grid of the maps."""
    mask = read_volume(path)
    inside = Volume((mask.data > 0).astype(np.float32), mask.affine)
    return resample(inside, like.effect.shape, like.affine, order=0).data > 0


def entity(paths: Sequence[Path], key: str) -> str | None:
    """The value of a BIDS entity in these files' names, which must agree."""
    values = sorted({m[1] for path in paths if (m := re.search(_pattern(key), path.name))})
    if len(values) > 1:
        raise InputError(f"The maps mix {key}-{values[0]} and {key}-{values[1]}.", "Give one kind.")
    return values[0] if values else None


def _pattern(key: str) -> str:
    return rf"(?:^|[_/]){key}-([A-Za-z0-9+]+)"


def _check_kinds(effects: Sequence[Path], variances: Sequence[Path]) -> None:
    if len({path.resolve() for path in (*effects, *variances)}) < len(effects) + len(variances):
        raise InputError("A file is given twice.", "Narrow the patterns, so each matches one kind.")
    for key in ("contrast", "desc", "space"):
        entity([*effects, *variances], key)
    if variances and (entity(effects, "stat") or "effect") not in ("effect", "cope", "beta", "con"):
        raise InputError("Variances belong with effect maps.", "Give stat-effect maps.", effects[0])
    if (entity(variances, "stat") or "variance") not in ("variance", "var", "varcope"):
        raise InputError("This is not a variance.", "Give stat-variance maps.", variances[0])
    if entity(effects, "stat") in ("variance", "p", "F"):
        raise InputError("This is not a signed effect.", "Give stat-effect maps.", effects[0])


def _by_subject(paths: Sequence[Path]) -> dict[_Key, Path]:
    """By the last sub- and ses- in each path, or else by the part in which the paths differ."""
    texts = [path.absolute().as_posix() for path in paths]
    subjects = [re.findall(_pattern("sub"), text) for text in texts]
    names = [f"sub-{found[-1]}" for found in subjects] if all(subjects) else _own_parts(texts)
    files: dict[_Key, Path] = {}
    for path, text, name in zip(paths, texts, names, strict=True):
        key = name, next(reversed(re.findall(_pattern("ses"), text)), None)
        if key in files:
            raise InputError(
                f"{files[key]} is of the same subject.",
                "Give one map for each subject: combine a subject's runs first.",
                path,
            )
        files[key] = path
    return dict(sorted(files.items(), key=lambda item: str(item[0])))


def _chosen(
    files: dict[_Key, Path], labels: Collection[str], exclude: Collection[str], notes: list[Note]
) -> list[_Key]:
    folder = next(iter(files.values())).parent
    wanted = select_participants({name for name, _ in files}, labels, (), folder)
    described = [
        {key: comparable(key, label) for key, label in re.findall(r"([a-z]+)-([^_.]+)", path.name)}
        | {"sub": name.removeprefix("sub-")}
        | ({"ses": session} if session else {})
        for (name, session), path in files.items()
    ]
    excluded = dict(zip(files, excluded_items(exclude, described, folder), strict=True))
    notes += [
        Note.info(
            "map_excluded",
            f"Excluded {'_ses-'.join(filter(None, key))}.",
            participant_id=key[0],
            session=key[1],
        )
        for key in files
        if excluded[key]
    ]
    if not (chosen := [key for key in files if key[0] in wanted and not excluded[key]]):
        raise InputError("No map is left.", "Check participants.exclude.", folder)
    return chosen


def _refuse_copies(read: dict[_Key, StatMap], files: dict[_Key, Path]) -> None:
    """One subject's map under two names would count twice."""
    seen: dict[bytes, Path] = {}
    for key, one in read.items():
        first = seen.setdefault(hashlib.sha256(one.effect.tobytes()).digest(), files[key])
        if first != files[key] and np.nanmin(one.effect) < np.nanmax(one.effect):
            remedy = "Find out whose it is, and leave the other out."
            raise InputError(f"It is a duplicate of {first}.", remedy, files[key])


def _own_parts(texts: list[str]) -> list[str]:
    """Each path without the whole words and numbers with which all of them begin and end."""
    words = [re.findall(r"[^\W\d_]+|\d+|.", re.sub(_pattern("ses"), "", text)) for text in texts]
    for end in (0, -1):
        while all(len(own) > 1 and own[end] == words[0][end] for own in words):
            for own in words:
                own.pop(end)
    return [f"sub-{''.join(own)}" for own in words]


def _read(effect_file: Path, variance_file: Path | None) -> StatMap:
    effect = canonical(read_volume(effect_file, keep_nan=True))
    present, variance = np.isfinite(effect.data), None
    if (effect.data == 0).sum() > (~present).sum():  # zero, not NaN, marks the outside
        present &= effect.data != 0
    if variance_file is not None:
        stored = canonical(read_volume(variance_file))
        same = stored.data.shape == effect.data.shape
        if not same or not np.allclose(stored.affine, effect.affine, 0, 0.01):
            raise InputError("It is not on the grid of its effect map.", "Check it.", variance_file)
        if (stored.data < 0).sum() > 0.01 * present.sum():
            raise InputError("It has negative values.", "Give a variance map.", variance_file)
        present = np.isfinite(effect.data) & (stored.data > 0)
        variance = np.where(present, stored.data, np.nan)
    if not present.any():
        raise InputError("The map is empty.", "Leave this subject out.", effect_file)
    return StatMap(np.where(present, effect.data, np.nan), variance, None, effect.affine)


def _with_slope(one: StatMap, effect_file: Path) -> StatMap:
    if (slope := slope_beside(effect_file)) is None:
        return one
    affine = read_header(effect_file).affine
    turned = [canonical(Volume(own, affine)).data for own in slope.values]
    return replace(one, slope=replace(slope, values=np.array(turned)))


def _at_one_speed(read: dict[_Key, StatMap], compared: bool) -> dict[_Key, StatMap]:
    if len({one.effect.shape for one in read.values()}) > 1:  # the test names that fault
        return read
    return dict(zip(read, at_mean_speed(list(read.values()), compared), strict=True))


def _one_each(read: dict[_Key, StatMap], average: bool) -> dict[str, StatMap]:
    scans: dict[str, list[StatMap]] = {}
    for (name, _), found in read.items():
        if name in scans and not average:
            raise InputError(
                f"{name} has maps of several sessions, which are not independent subjects.",
                'Give one session, or compare two with --set \'group.sessions=["post", "pre"]\'.',
            )
        scans.setdefault(name, []).append(found)
    return {name: session_mean(own) for name, own in scans.items()}


def _paired(
    read: dict[_Key, StatMap], sessions: Sequence[str], notes: list[Note]
) -> dict[str, StatMap]:
    first, second = (label.removeprefix("ses-") for label in sessions)
    maps = {}
    for name in dict.fromkeys(name for name, _ in read):
        if (name, first) in read and (name, second) in read:
            maps[name] = session_difference(read[name, first], read[name, second])
        else:
            notes.append(
                Note.notice(
                    "participant_lacks_session",
                    f"Left out {name}, who lacks session {first} or {second}.",
                    participant_id=name,
                )
            )
    if not maps:
        raise InputError(
            f"No subject has maps of both ses-{first} and ses-{second}.",
            "Check group.sessions against the files' names.",
        )
    return maps


def _space(
    paths: Sequence[Path], declared: str | None, example: StatMap, notes: list[Note]
) -> str | None:
    space = declared or entity(paths, "space")
    if space in SPACES:
        return space
    if space is not None:
        notes.append(
            Note.notice(
                "no_atlas",
                f"There is no atlas for the space '{space}', so clusters are not named.",
                space=space,
            )
        )
        return None
    present, brain = np.isfinite(example.effect), brain_mask(example.effect.shape, example.affine)
    litres = brain.sum() * abs(np.linalg.det(example.affine[:3, :3])) / 1e6
    if litres > 1 and (present.all() or brain[present].mean() > 0.75):
        notes.append(
            Note.notice(
                "space_assumed",
                f"The maps name no space. Anatomical names assume that they are in {SPACE}.",
                space=SPACE,
            )
        )
        return SPACE
    notes.append(
        Note.notice(
            "space_unknown",
            "The maps name no space and do not fit the MNI brain, so clusters are not named.",
        )
    )
    return None
