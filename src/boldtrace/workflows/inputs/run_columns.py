"""Columns for a model that the events lack: the session, its time, and `participants.tsv`'s."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ...models.settings import BehaviourSettings
from ...pipeline.bids.acquisition_times import ACQUIRED, acquisition_times
from ...pipeline.bids.layout import Run
from ...pipeline.bids.participants import read_participants
from ...pipeline.bids.trials import Trials
from ...pipeline.inference.participant_columns import column_values, require_rows
from ...pipeline.tabular.values import find_column

_SESSION = "session"


@dataclass(frozen=True)
class RunColumns:
    """A study's runs, and where its `participants.tsv` would be."""

    runs: Collection[Run]
    file: Path

    def join(self, trials: Trials, settings: BehaviourSettings) -> Trials:
        """The trials of these runs, with the columns that `settings` name and the events lack.

        No others are joined, since a column such as `accuracy` would be read as the trials' own.
        The exception is `acq_time`, by which learning models order the runs.
        """
        table, notes, levels = trials.table, list(trials.notes), dict(trials.levels)
        wanted = [name for name in _named(settings) if not find_column(table.columns, name)]
        sessions: Any = {run.name: run.session for run in self.runs}
        if _SESSION in wanted and any(sessions.values()):
            wanted.remove(_SESSION)
            table = table.assign(session=table["run"].map(sessions))
        if times := acquisition_times(self.file.parent, self.runs, notes):
            table = table.assign(**{ACQUIRED: table["run"].map(times.get)})
        people = read_participants(self.file) if wanted and self.file.is_file() else pd.DataFrame()
        for name in wanted:
            if not (column := find_column(people.columns, name)):
                continue
            require_rows(everyone := list(table["participant_id"].unique()), people)
            known = people.loc[everyone, [column]].dropna().infer_objects()
            meanings = people.attrs.get("meanings", {}).get(column, {})
            values: Any = pd.Series(column_values(known, column, meanings, notes), known.index)
            table = table.assign(**{name: table["participant_id"].map(values)})
            # Codes go on as numbers with Levels, as those of the events do.
            codes: Any = pd.to_numeric(values, errors="coerce")
            if isinstance(known[column].dtype, pd.CategoricalDtype) and codes.notna().all():
                table[name], levels[name] = table["participant_id"].map(codes), meanings
        return replace(trials, table=table, notes=tuple(dict.fromkeys(notes)), levels=levels)


def files_used(file: Path, settings: BehaviourSettings) -> tuple[Path, ...]:
    """`participants.tsv` and its sidecar, if a formula may take a column from there."""
    if not (_named(settings) and file.is_file()):
        return ()
    return tuple(each for each in (file, file.with_suffix(".json")) if each.is_file())


def _named(settings: BehaviourSettings) -> list[str]:
    from ...models.engine.formulas import columns_of, read_statement

    sides = (side for _, side in map(read_statement, settings.parameters) if isinstance(side, str))
    by = (settings.by,) if isinstance(settings.by, str) else settings.by
    return list(dict.fromkeys([*(name for side in sides for name in columns_of(side)), *by]))
