"""Trials from the files that an experiment's software saved: one table, or one for each person."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd

from ...errors import InputError, blaming
from ...notes import Note
from ...tabular.files import WORKBOOKS, distinct_names, refuse_large
from ...wording import name_some
from ..settings import EventSettings, Role
from ..trials import Trials, join_trials, read_rows, trials_of
from .roles import decode, name_role
from .rows import Rows

_SUBJECT = re.compile(r"(?<![a-zA-Z0-9])sub-[a-zA-Z0-9]+")


def read_exports(
    paths: Sequence[Path],
    settings: EventSettings,
    conditions: Mapping[str, str] = {},
    choose: Callable[[list[str]], list[str]] = list,
) -> Trials:
    """The trials of all the tables, in their order.

    Of several tables, one that names no participant is the person of its file or sheet's name,
    and `source_file` tells them apart. `choose` picks some of the participants, before any row is
    counted as dropped.
    """
    tables = _read(paths, settings)
    notes: list[Note] = []
    if len(tables) > 1:
        notes = _name_owners(tables)
        _refuse_unlike(tables)
    elif "participant_id" not in (columns := next(iter(tables.values()))[1].columns):
        notes = [
            Note.notice(
                "one_person_assumed",
                "No column names the participant, so all trials are taken to be one person's. "
                + name_role("participant_id", columns, "If not, say"),
            )
        ]
    # People are chosen by the names that `codes` gives them.
    codes = dict(settings.codes)
    if renamed := codes.pop("participant_id", None):
        settings = settings.model_copy(update={"codes": codes})
        for _, rows in tables.values():
            rows.columns = decode(rows.columns, {"participant_id": renamed})
    owners = [
        pd.Series(rows.columns.get("participant_id", ["all"] * len(rows.lines)))
        for _, rows in tables.values()
    ]
    chosen, parts = choose(list(pd.concat(owners).dropna().unique())), []
    for (place, rows), own in zip(tables.values(), owners, strict=True):
        rows.take(np.asarray(own.isna() | own.isin(chosen)))
        if len(rows.lines):
            with blaming(place):
                parts.append(trials_of(rows, settings, conditions))
    if not any(len(part.table) for part in parts):
        cause = "No trial is left after events.keep and the choice of participants."
        raise InputError(cause, "Check their names and values.", paths[0])
    joined = join_trials(parts)
    return replace(joined, notes=(*notes, *joined.notes))


def _read(paths: Sequence[Path], settings: EventSettings) -> dict[str, tuple[str, Rows]]:
    """By a short name: where each table is, and its rows."""
    if settings.sheet and not any(path.suffix.lower() in WORKBOOKS for path in paths):
        raise InputError(
            "events.sheet is set, but this file is not a workbook.", "Unset it.", paths[0]
        )
    sheets = settings.sheet if isinstance(settings.sheet, tuple) else (settings.sheet,)
    tables, count = {}, 0
    for path, name in distinct_names(paths).items():
        for sheet in sheets or (None,):
            place, short = str(path), name
            if len(sheets) > 1:
                place, short = f"{path} ({sheet})", f"{name} {sheet}" if paths[1:] else str(sheet)
            with blaming(place):
                tables[short] = place, read_rows(path, settings.model_copy(update={"sheet": sheet}))
                refuse_large(rows=(count := count + len(tables[short][1].lines)))
    return tables


def _name_owners(tables: Mapping[str, tuple[str, Rows]]) -> list[Note]:
    """Give each row its participant and its file, and say what was assumed."""
    files, unnamed, labels = defaultdict(list), [], {}
    for name, (place, rows) in tables.items():
        count = len(rows.lines)
        found = pd.Series(rows.columns.get("participant_id", []), dtype=object).dropna().unique()
        entities = _SUBJECT.findall(place)
        if len(found) == 1 and entities:
            other, label = labels.setdefault(found[0], (name, entities[-1]))
            if label != entities[-1]:
                raise InputError(
                    f"It and {other} are named for different people, but the participant's column "
                    f"has '{found[0]}' in both.",
                    "Correct that column or remove it, or else name both for the same person.",
                    place,
                )
        if not len(found):
            found = [entities[-1] if entities else name]
            unnamed += found
        if len(found) == 1:
            rows.columns["participant_id"] = np.full(count, found[0], object)
        rows.columns["source_file"] = np.full(count, name, object)
        for person in found:
            files[person].append(name)
    notes: list[Note] = []
    if unnamed:
        named = name_some(list(dict.fromkeys(unnamed)))
        notes.append(
            Note.info(
                "participants_from_files",
                f"Where no column names the participant, the file's name does: {named}.",
                participants=list(dict.fromkeys(unnamed)),
            )
        )
    usual = Counter(map(len, files.values())).most_common(1)[0][0] if len(files) > 1 else 1
    shared = [f"{one} ({name_some(own)})" for one, own in files.items() if len(own) > usual]
    if shared:
        notes.append(
            Note.notice(
                "files_joined",
                f"Several files have the same participant, and are joined: {name_some(shared)}.",
                count=len(shared),
            )
        )
    return notes


def _refuse_unlike(tables: Mapping[str, tuple[str, Rows]]) -> None:
    """A table without the others' responses would pass for one in which all were missed."""
    for role in get_args(Role):
        lacking = [place for place, rows in tables.values() if role not in rows.columns]
        if 0 < len(lacking) < len(tables):
            cause = f"It has no column '{role}', and other tables have one."
            raise InputError(
                cause,
                "Give its columns the same names as in the other tables, or leave it out.",
                lacking[0],
            )
