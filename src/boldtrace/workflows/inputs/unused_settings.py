"""Settings that would have no effect: refused on the command line, and named if in a file.

A file of settings serves every command, so a part that one command does not use is no error.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from ...pipeline.errors import InputError
from ...pipeline.notes import Note
from ...pipeline.wording import listed
from ...rois.coupling.settings import CLEANING
from ...rois.settings import split_hemispheres
from ..analyses.behaviour.rivals import rival_models
from ..analysis import Analysis
from ..settings_file import parse_change

_NEED_NO_MODEL = ("model", "regressors", "compare", "correct")


def refuse_unused(
    changes: Sequence[str], uses: Collection[str], command: str, when: str = ""
) -> None:
    """Refuse a `--set` outside `uses`, which are sections or settings such as `glm.high_pass`."""
    for key in changed_keys(changes):
        if not any(overlaps(key, used) for used in uses):
            raise InputError(
                f"`{command}` does not use the setting '{key}'{' ' * bool(when)}{when}.",
                f"Leave it out. It uses {listed(sorted(uses))}.",
            )


def unused_parts(analysis: Analysis, uses: Collection[str]) -> list[str]:
    """The sections outside `uses` that differ from their defaults; of a used one, the settings."""
    parts = []
    for key in stated_keys(analysis):
        if not any(overlaps(key, used) for used in uses):
            section = key.partition(".")[0]
            parts.append(key if any(overlaps(section, used) for used in uses) else section)
    return list(dict.fromkeys(parts))


def idle_notes(
    analysis: Analysis, changes: Sequence[str], uses: Collection[str] = (), imported: bool = False
) -> list[Note]:
    """Name settings that other settings leave without effect, and refuse any among `changes`.

    Only those within `uses` count, if it is given. `imported` runs were preprocessed elsewhere.
    """
    changed = changed_keys(changes)
    notes: list[Note] = []
    stated = [k for k in stated_keys(analysis) if not uses or any(overlaps(k, u) for u in uses)]
    for names, reason in _idle(analysis, imported):
        keys = [key for key in stated if any(overlaps(key, name) for name in names)]
        for key in (key for key in keys if any(overlaps(key, other) for other in changed)):
            raise InputError(
                f"The setting '{key}' would have no effect: {reason}.", "Leave it out."
            )
        if keys:
            notes.append(
                Note.notice(
                    "settings_idle",
                    f"{listed(keys)} {'has' if len(keys) == 1 else 'have'} no effect: {reason}.",
                    settings=keys,
                    reason=reason,
                )
            )
    return notes


def _idle(analysis: Analysis, imported: bool) -> Iterator[tuple[list[str], str]]:
    behaviour = analysis.behaviour
    if imported:
        yield ["preprocess"], "the runs of --derivatives are preprocessed already"
    if analysis.glm.hrf != "fir":
        yield (
            ["glm.fir_window", "glm.fir_basis", "glm.fir_length"],
            "glm.hrf is not 'fir'",
        )
    if not (behaviour.model or rival_models(behaviour)):
        names = [name for name in type(behaviour).model_fields if name not in _NEED_NO_MODEL]
        yield [f"behaviour.{name}" for name in names], "behaviour.model names no model"
    if len(split_hemispheres(analysis.regions)) < 2:
        shared = CLEANING if analysis.ppi or analysis.seed_maps else ()
        names = [name for name in type(analysis.connectivity).model_fields if name not in shared]
        yield [f"connectivity.{name}" for name in names], "a graph needs two or more [regions]"


def changed_keys(changes: Sequence[str]) -> list[str]:
    """The dotted name of each setting in these changes; `glm={smoothing=4}` is `glm.smoothing`."""
    return [leaf for key, value in map(parse_change, changes) for leaf in _leaves(key, value)]


def stated_keys(analysis: Analysis) -> list[str]:
    """The dotted name of each setting that differs from its default."""
    stated = analysis.model_dump(exclude_defaults=True, by_alias=True)
    return [leaf for key, value in stated.items() if value != {} for leaf in _leaves(key, value)]


def overlaps(first: str, second: str) -> bool:
    """Whether two dotted names are the same, or one lies within the other."""
    return all(a == b for a, b in zip(first.split("."), second.split("."), strict=False))


def _leaves(key: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for name, inner in value.items():
            yield from _leaves(f"{key}.{name}", inner)
    else:
        yield key
