"""Reading, changing and writing `analysis.toml`."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

import tomli_w
from pydantic import BaseModel, Field, ValidationError, create_model

from ..pipeline.bids.settings import Join
from ..pipeline.errors import InputError, blaming, suggest
from .analyses.registry import parts
from .analyses.robustness.standard_set import variant_changes
from .analysis import Analysis

_MAX_BYTES = 1_000_000
_ADDED: dict[str, Any] = {
    name: (kind, Field(default_factory=kind)) for name, kind in parts("settings", "SECTION").items()
}
#: With the sections that analyses add in their own folders.
WholeAnalysis = (
    create_model("WholeAnalysis", __base__=Analysis, __module__=__name__, **_ADDED)
    if _ADDED
    else Analysis
)


def find_analysis(bids: Path | None) -> Path | None:
    """The data set's own `code/analysis.toml`, if it has one."""
    path = bids and Path(bids) / "code" / "analysis.toml"
    return path if path and path.is_file() else None


def load_analysis(
    path: Path | None = None,
    changes: Sequence[str] = (),
    columns: Sequence[str] = (),
    parameters: Sequence[str] = (),
    task: str | None = None,
) -> Analysis:
    """Read `path`, then apply `changes` (`glm.smoothing=8`), `columns` and `parameters`."""
    content = _read(Path(path)) if path else {}
    _anchor_files(content, path)
    return change_analysis(content, changes, columns, parameters, task)


def change_analysis(
    content: dict[str, Any],
    changes: Sequence[str] = (),
    columns: Sequence[str] = (),
    parameters: Sequence[str] = (),
    task: str | None = None,
) -> Analysis:
    """The analysis that `content`, as parsed from TOML, describes after these changes."""
    for change in changes:
        key, value = parse_change(change)
        keys = [_toml_value(part) if part[:1] == '"' else part for part in key.split(".")]
        _assign(content, keys, value)
    for column in columns:
        role, expression = _split(column, "--column", '"response_time=RT / 1000"')
        _assign(content, ["events", "columns", role], expression)
    if task is not None:
        content["task"] = task
    if parameters:
        replaced = {_parameter_name(formula) for formula in parameters}
        earlier = _validate(content, None).behaviour.parameters
        kept = [formula for formula in earlier if _parameter_name(formula) not in replaced]
        _assign(content, ["behaviour", "parameters"], [*kept, *parameters])
    _anchor_files(content, None)
    return _validate(content, None)


def _anchor_files(content: dict[str, Any], path: Path | None) -> None:
    """Files are relative to the settings' file, or else to here; steps run in other folders."""
    stated, folder = _validate(content, path), Path(path or "").parent
    with blaming(path):
        variants_of(stated)  # They are valid, so what follows finds what it looks for.
    for own in (content, *content.get("variants", {}).values()):
        masks = own.get("preprocess", {}).get("brain_masks", {})
        masks |= {label: (folder / mask).absolute() for label, mask in masks.items()}
        for region in own.get("regions", {}).values():
            if region.get("mask"):
                region["mask"] = (folder / region["mask"]).absolute()
        if file := own.get("behaviour", {}).get("model_file"):
            own["behaviour"]["model_file"] = str((folder / Path(file).expanduser()).absolute())
        for join in own.get("events", {}).get("join", ()):
            if Join(**join).task is None:
                join["table"] = str((folder / join["table"]).absolute())


def parse_change(change: str) -> tuple[str, Any]:
    """The dotted key and the value of a change such as `glm.smoothing=8`."""
    key, value = _split(change, "--set", "glm.smoothing=8")
    return key, _toml_value(value)


def analysis_text(analysis: Analysis) -> str:
    """The analysis as TOML, with its defaults filled in."""
    return tomli_w.dumps(analysis.model_dump(mode="json", exclude_none=True, by_alias=True))


def variants_of(analysis: Analysis) -> dict[str, Analysis]:
    """The whole settings of each variant, by its name."""
    found: dict[str, Analysis] = {}
    for name, changes in variant_changes(analysis).items():
        if not re.fullmatch("[a-zA-Z0-9]+", name) or name.lower() in (
            "main",
            *map(str.lower, found),
        ):
            remedy = "Use letters and digits. Names must differ by more than case, and from 'main'."
            raise InputError(f"A variant cannot be called '{name}'.", remedy)
        for key in changes.keys() & {"task", "variants", "robustness"}:
            raise InputError(f"variants.{name} cannot change '{key}'.", "Leave it out.")
        content = analysis.model_dump(by_alias=True, exclude={"variants", "robustness"})
        try:
            found[name] = _validate(_merged(content, changes), None)
        except InputError as error:
            raise InputError(f"variants.{name}: {error.cause}", error.remedy) from None
    return found


def _merged(content: Any, changes: Any) -> Any:
    if isinstance(content, dict) and isinstance(changes, dict) and changes:
        return content | {key: _merged(content.get(key), new) for key, new in changes.items()}
    return changes


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError("It is over 1 MB.", "Give the file of settings, in TOML.", path)
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"It cannot be read ({error.strerror}).", "Check the path.", path
        ) from None
    except UnicodeError:
        raise InputError("It is not UTF-8 text.", "Save it as UTF-8.", path) from None
    except (ValueError, RecursionError) as error:
        remedy = 'Text needs "straight quotes"; `boldtrace init` writes a valid example.'
        raise InputError(f"It is not valid TOML: {error}.", remedy, path) from None


def _split(text: str, option: str, example: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"{option} {text} has no '='.", f"Write it as {option} {example}.")
    return key.strip(), value.strip()


def _toml_value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text  # a shell has usually taken the quotes off


def _assign(content: dict[str, Any], keys: list[str], value: Any) -> None:
    for key in keys[:-1]:
        content = content.setdefault(key, {})
        if not isinstance(content, dict):
            cause = f"'{'.'.join(keys)}' is not a setting: '{key}' has no parts."
            raise InputError(cause, f"Set '{key}' as a whole.")
    content[keys[-1]] = value


def _parameter_name(formula: str) -> str:
    return formula.replace("~", "=").partition("=")[0].strip()


def _validate(content: dict[str, Any], path: Path | None) -> Analysis:
    try:
        with blaming(path):
            return WholeAnalysis.model_validate(content)
    except ValidationError as error:
        faults: dict[str, str] = {}
        for fault in error.errors():
            setting, owner = _locate(fault["loc"])
            if fault["type"] == "extra_forbidden":
                advice = suggest(str(fault["loc"][-1]), owner.model_fields)
                faults[setting] = f"There is no setting '{setting}'. {advice}"
            else:
                reason = fault["msg"].removeprefix("Value error, ").rstrip(".")
                reason = reason.replace("valid tuple", "list, in [square brackets]")
                reason = reason.replace("a valid string", 'text, in "quotes"')
                faults.setdefault(setting, f"Setting '{setting}': {reason}.")
        remedy = "docs/settings.md lists every setting."
        raise InputError(" ".join(faults.values()), remedy, path) from None


def _locate(location: Sequence[str | int]) -> tuple[str, type[BaseModel]]:
    """A fault's dotted name, without pydantic's names for types, and the section that it is in."""
    owner, keys = WholeAnalysis, []
    for key in map(str, location):
        if key in ("str", "int", "float", "bool") or "[" in key:
            break
        keys.append(key)
        if key in owner.model_fields:
            owner = next(sections_within(owner.model_fields[key].annotation), owner)
    return ".".join(keys), owner


def sections_within(annotation: Any) -> Iterator[type[BaseModel]]:
    """The settings classes that a field's type mentions."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from sections_within(argument)
