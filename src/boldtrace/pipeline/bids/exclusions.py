"""What the entries of `participants.exclude` name: participants, sessions, runs or images."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..wording import quote_some
from .index import comparable

_ENTITY = re.compile(r"(sub|ses|task|acq|ce|rec|dir|run|echo|part)-(.+)")
_ENDING = re.compile(r"_(bold|events|T1w)(\.nii|\.nii\.gz|\.tsv|\.tsv\.gz|\.json)?$")


@dataclass(frozen=True)
class Exclusion:
    """One entry, such as `02`, `sub-05_ses-post`, `run-3` or a file's name."""

    text: str
    entities: dict[str, str]
    is_t1w: bool

    def matches(self, entities: Mapping[str, str]) -> bool:
        """Whether a file with these entities has all those of the entry."""
        return self.entities.items() <= entities.items()


def parse_exclusion(text: str) -> Exclusion:
    """Words that are no entities belong to the participant's label, as in `P_01`."""
    stem = text.strip()
    if ending := _ENDING.search(stem):
        stem = Path(stem[: ending.start()]).name
    entities: dict[str, str] = {}
    for word in stem.split("_"):
        if (pair := _ENTITY.fullmatch(word)) and pair[1] not in entities:
            entities[pair[1]] = comparable(pair[1], pair[2])
        else:
            entities["sub"] = f"{entities['sub']}_{word}" if "sub" in entities else word
    return Exclusion(text, entities, ending is not None and ending[1] == "T1w")


def require_match(
    exclusion: Exclusion,
    known: Iterable[Mapping[str, str]],
    source: Path | None,
    setting: str = "participants.exclude",
) -> None:
    """Refuse an entry that fits none of the `known` entities: a slip would keep bad data in."""
    left = list(known)
    for key, label in exclusion.entities.items():
        labels = sorted({entities[key] for entities in left if key in entities})
        if not (left := [entities for entities in left if entities.get(key) == label]):
            cause = f"{setting} names '{exclusion.text}', which matches nothing."
            raise InputError(cause, _remedy(key, label, labels), source)


def excluded_items(
    exclude: Iterable[str], items: Sequence[Mapping[str, str]], source: Path | None
) -> list[bool]:
    """Whether each item, given by its entities, is excluded. Every entry must match one."""
    exclusions = [one for one in map(parse_exclusion, exclude) if not one.is_t1w]
    for exclusion in exclusions:
        require_match(exclusion, items, source)
    return [any(one.matches(item) for one in exclusions) for item in items]


def _remedy(key: str, label: str, labels: list[str]) -> str:
    if not labels:
        return (
            f"None of the files that it could refer to has a '{key}' entity. Correct it or remove "
            "it."
        )
    for other in labels:
        if other.lstrip("0").casefold() == label.lstrip("0").casefold():
            return f"Did you mean '{key}-{other}'?"
    return f"Choose from {quote_some(f'{key}-{other}' for other in labels)}, or remove it."
