"""Fits on disk: tables to read, and one JSON file from which they are loaded again."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..pipeline.errors import InputError
from ..pipeline.notes import Note, load_notes, store_notes
from ..pipeline.outputs import FORMAT_VERSION, program_version, read_json, write_json
from ..pipeline.tables import write_table
from .comparison import compare
from .engine.formulas import Factor, Formula
from .engine.posterior.saved_draws import draws_files, pack, unpack, write_draws
from .engine.specification import Specification
from .engine.uncertainty import Estimates
from .model_files import digest, require_allowed
from .registry import find_model, is_users_own, load_models, source_file
from .results import LATER_TABLES, TABLES, Fit, Part
from .settings import BehaviourSettings

FIT_FILE = "fit.json"
_TABLES = (*TABLES, *LATER_TABLES)
#: All that `write_fits` may write.
FILES = (
    FIT_FILE,
    *(f"{name}.tsv" for name in (*_TABLES, "dropped", "comparison", "recovery")),
    "draws*.nc",
)
_APPROXIMATE = Note.caution(
    "pooled_by_approximation",
    "An earlier boldtrace pooled this fit by an approximation that is biased with few trials. Fit "
    "the model again.",
)


def result_tables(fits: Sequence[Fit]) -> dict[str, pd.DataFrame]:
    """All models' tables by name; some may be empty."""
    tables = {
        name: pd.concat([getattr(fit, name) for fit in fits], ignore_index=True) for name in _TABLES
    }
    dropped = [(fit.label, *pair) for fit in fits for pair in fit.dropped.items()]
    tables["dropped"] = pd.DataFrame(dropped, columns=["model", "reason", "n_trials"])
    return tables | {"comparison": compare(fits) if len(fits) > 1 else pd.DataFrame()}


def write_fits(
    folder: Path | str, fits: Sequence[Fit], prefix: str = "", recovery: pd.DataFrame | None = None
) -> None:
    """Write fits as tables to read, and as one JSON file that `read_fits` loads.

    `prefix` begins each file's name, as in 'task-x_'. `recovery` is a table of model recovery, to
    be written beside them.
    """
    folder, prefix = Path(folder), _joined(prefix)
    earlier = folder / f"{prefix}{FIT_FILE}"
    tables = result_tables(fits) | {"recovery": pd.DataFrame() if recovery is None else recovery}
    for name, table in tables.items():
        path = folder / f"{prefix}{name}.tsv"
        # An empty table is written only to replace that of an earlier fit.
        if not table.empty or (earlier.exists() and path.exists()):
            write_table(path, table if len(table.columns) else pd.DataFrame({"model": []}))
    for name, fit, part in draws_files(fits):
        write_draws(folder / f"{prefix}{name}", fit, part)
    versions = {"format_version": FORMAT_VERSION, "boldtrace_version": program_version()}
    write_json(earlier, versions | {"fits": [_fit_content(fit) for fit in fits]})


def read_fits(folder: Path | str, prefix: str = "") -> list[Fit]:
    """The fits that `write_fits` saved. `folder` may be a study's results, or the JSON file."""
    path, remedy = _find(Path(folder), _joined(prefix)), "Fit the model again with `boldtrace fit`."
    try:
        content = read_json(path)
        if (version := content["format_version"]) != FORMAT_VERSION:
            cause = f"It has format {version}, and this boldtrace reads format {FORMAT_VERSION}."
            raise InputError(cause, remedy, path)
        return [_read_fit(each) for each in content["fits"]]
    except (ValueError, KeyError, TypeError, AttributeError, IndexError):
        raise InputError("It is damaged, or is not a saved fit.", remedy, path) from None


def _find(folder: Path, prefix: str) -> Path:
    for path in (folder, folder / f"{prefix}{FIT_FILE}"):
        if path.is_file():
            return path
    places = () if prefix else (folder, folder / "group")
    found = [path for place in places for path in sorted(place.glob(f"task-*_{FIT_FILE}"))]
    if len(found) > 1:
        raise InputError("It holds several saved fits.", f"Name one, such as {found[0]}.", folder)
    if not found:
        raise InputError("There is no saved fit here.", "Name the output folder of a fit.", folder)
    return found[0]


def _joined(prefix: str) -> str:
    return f"{prefix.removesuffix('_')}_" if prefix else ""


def _fit_content(fit: Fit) -> dict[str, Any]:
    tables = {name: getattr(fit, name) for name in _TABLES}
    return {
        "label": fit.label,
        "settings": fit.settings.model_dump(),
        "pooled": fit.pooled,
        "dropped": fit.dropped,
        **store_notes(fit.notes, "notes"),
        "participants": fit.participants,
        "parts": [_part_content(part) for part in fit.parts],
        "tables": {
            name: {"types": table.dtypes.astype(str).to_dict(), "columns": table.to_dict("list")}
            for name, table in tables.items()
        },
    }


def _part_content(part: Part) -> dict[str, Any]:
    specification = part.specification
    return {
        "level": part.level,
        "coding": specification.model.coding,
        "fixed": specification.fixed,
        "tied": specification.tied,
        "formulas": {name: asdict(formula) for name, formula in specification.formulas.items()},
        "terms": specification.terms,
        "participants": part.participants,
        "fingerprints": part.fingerprints,
        **vars(part.estimates),
        "posterior": part.posterior and pack(part.posterior),
    }


def _read_fit(content: dict[str, Any]) -> Fit:
    settings = BehaviourSettings(**content["settings"])
    tables = {name: content["tables"][name] for name in _TABLES if name in content["tables"]}
    doubts = _reopen_model(settings, content["parts"][0]["coding"])
    notes = load_notes(content, "notes")
    if content["pooled"] and not any(part.get("posterior") for part in content["parts"]):
        notes = (_APPROXIMATE, *(note for note in notes if note.code != _APPROXIMATE.code))
    return Fit(
        label=content["label"],
        settings=settings,
        parts=tuple(_read_part(part, str(settings.model)) for part in content["parts"]),
        pooled=content["pooled"],
        dropped=content["dropped"],
        notes=(*doubts, *notes),
        participants=tuple(content["participants"]),
        **{
            name: pd.DataFrame(each["columns"]).astype(each["types"])
            for name, each in tables.items()
        },
    )


def _reopen_model(settings: BehaviourSettings, coding: dict[str, Any]) -> list[Note]:
    """Load a user's own model unless it is registered, and say if its code has changed."""
    if settings.model_file and not is_users_own(str(settings.model)):
        require_allowed(Path(settings.model_file), "a saved fit")
        load_models(settings.model_file)
    file = source_file(str(settings.model))
    if file is None or coding.get("source_digest", digest(file)) == digest(file):
        return []
    text = f"{file.name} has changed since this fit was made. If the model did, fit it again."
    return [Note.caution("model_file_changed", text, file=str(file))]


def _read_part(content: dict[str, Any], label: str) -> Part:
    model = replace(find_model(label), coding=content["coding"])
    formulas = {
        name: Formula(**each | {"factors": {k: Factor(**f) for k, f in each["factors"].items()}})
        for name, each in content["formulas"].items()
    }
    specification = Specification(model, content["fixed"], formulas, content.get("tied", {}))
    shape = len(content["participants"]), len(specification.terms)
    names = {parameter.name for parameter in model.parameters()}
    if specification.terms != list(map(tuple, content["terms"])) or names != {
        *formulas,
        *content["fixed"],
        *specification.tied,
    }:
        raise ValueError("the parameters are not those of the model")
    estimates = Estimates(
        np.array(content["coefficients"], float).reshape(shape),
        np.array(content["covariance"], float).reshape(*shape, shape[1]),
        np.array(content["flags"], object).reshape(shape),
    )
    posterior = unpack(content["posterior"]) if content.get("posterior") else None
    people, marks = content["participants"], content["fingerprints"]
    return Part(content["level"], specification, people, estimates, marks, posterior)
