"""The settings that a caller states, as files, dictionaries or the command line's words."""

import json
import logging
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...pipeline.errors import InputError
from ..analysis import Analysis
from ..settings_file import change_analysis, find_analysis, load_analysis
from .own_models import admit_model_files
from .unused_settings import changed_keys, overlaps, refuse_unused, unused_parts

AnalysisSource = str | os.PathLike[str] | Mapping[str, Any] | Analysis | None
#: A dictionary, or texts such as "glm.smoothing=8".
Changes = Mapping[str, Any] | Sequence[str] | None


@dataclass(frozen=True)
class StatedSettings:
    """`changes`, `columns` and `parameters` are as `--set`, `--column` and `--param` take them."""

    analysis: Analysis | Path | None = None
    changes: Sequence[str] = ()
    columns: Sequence[str] = ()
    parameters: Sequence[str] = ()
    task: str | None = None

    def resolve(
        self, command: str, uses: Collection[str] = (), bids: Path | None = None
    ) -> Analysis:
        """The settings after the changes, which must be among any that `command` `uses`."""
        source = self.analysis or find_analysis(bids)
        changes = self.changes, self.columns, self.parameters, self.task
        if isinstance(source, Analysis):
            analysis, source = change_analysis(source.model_dump(), *changes), "`analysis`"
        else:
            analysis = load_analysis(source, *changes)
        if not uses or "behaviour" in uses:
            admit_model_files(analysis, self.changes, is_named=self.analysis is not None)
        if uses:
            refuse_unused(self.changes, uses, command)
            if unused := unused_parts(analysis, [*uses, "task"]):
                message = "`%s` does not use these settings of %s: %s."
                logging.getLogger("boldtrace").info(message, command, source, ", ".join(unused))
        return analysis

    def refuse_idle(self, settings: Collection[str], reason: str) -> None:
        """Refuse a change to any of these settings, or to one within them."""
        for key in changed_keys(self.changes):
            if any(overlaps(key, setting) for setting in settings):
                raise InputError(f"{reason}, so '{key}' would have no effect.", "Leave it out.")


def state_settings(
    analysis: AnalysisSource = None,
    changes: Changes = None,
    columns: Changes = None,
    parameters: Sequence[str] = (),
    task: str | None = None,
    more: Mapping[str, Any] | None = None,
) -> StatedSettings:
    """From a public function's arguments. `more` are further changes, of which None is none."""
    if isinstance(columns, Mapping):
        columns = [f"{role}={expression}" for role, expression in columns.items()]
    further = {key: value for key, value in (more or {}).items() if value is not None}
    return StatedSettings(
        as_analysis(analysis),
        [*_as_changes(changes), *_as_changes(further)],
        as_texts(columns, "columns"),
        as_texts(parameters, "parameters"),
        task,
    )


def as_analysis(given: AnalysisSource) -> Analysis | Path | None:
    """A dictionary is read as its TOML would be."""
    if isinstance(given, Mapping):
        return change_analysis(_plain(given, "analysis"))
    if isinstance(given, str | os.PathLike):
        return Path(given).expanduser()
    if given is None or isinstance(given, Analysis):
        return given
    raise InputError(f"`analysis` is a {type(given).__name__}.", "Give a file or a dictionary.")


def as_texts(given: Any, argument: str) -> list[str]:
    """None, one text or several. A number is refused, since the label 1 could be '1' or '01'."""
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    texts: list[Any] = [] if given is None else [given] if is_one else list(given)
    for text in (text for text in texts if not isinstance(text, str)):
        raise InputError(f"`{argument}` holds {text!r}, which is not text.", "Give each in quotes.")
    return texts


def _as_changes(given: Changes) -> list[str]:
    if not isinstance(given, Mapping):
        return as_texts(given, "changes")
    leaves = (leaf for key, value in given.items() for leaf in _leaves(key, _plain(value, key)))
    return [f"{key}={_toml(value, key)}" for key, value in leaves]


def _leaves(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A nested dictionary changes the settings that it names, and keeps their neighbours."""
    if isinstance(value, dict) and value:
        for name, inner in value.items():
            # A label is quoted, with its dots and equals signs escaped, as they part a change.
            quoted = _toml(name, key).replace(".", r"\u002e").replace("=", r"\u003d")
            is_path = name.isidentifier() or re.fullmatch(r"variants\.[^.]+", key)
            yield from _leaves(f"{key}.{name if is_path else quoted}", inner)
    else:
        yield key, value


def _plain(value: Any, key: str) -> Any:
    """A copy in the types that TOML has."""
    if isinstance(value, Mapping):
        return {str(name): _plain(inner, str(name)) for name, inner in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist(), key)
    if isinstance(value, list | tuple | range):
        return [_plain(inner, key) for inner in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int | float):
        return value
    remedy = "Give text, numbers, lists or dictionaries. Save an image, and give its path."
    raise InputError(f"The setting '{key}' is a {type(value).__name__}.", remedy)


def _toml(value: Any, key: str) -> str:
    """An inline value, which TOML writers do not offer."""
    if value is None:
        remedy = "Give a value, or give settings without it as `analysis`."
        raise InputError(f"The setting '{key}' cannot be changed to None.", remedy)
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_toml(k, key)}={_toml(v, key)}' for k, v in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(_toml(inner, key) for inner in value)}]"
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
