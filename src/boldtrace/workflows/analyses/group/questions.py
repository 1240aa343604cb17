"""The tests across participants that a study asks for: the default one, and each named one."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ....pipeline.bids.layout import Run
from ....pipeline.bids.participants import read_participants
from ....pipeline.formulas import parse_formula
from ....pipeline.inference.design import scan_name
from ....pipeline.inference.factorial.formula_design import (
    NamedModel,
    is_by_session,
    needs_participants,
    uses_displacement,
)
from ....pipeline.inference.settings import DEFAULT_MODEL, GroupSettings
from ....pipeline.tabular.values import as_label, find_column
from ..cohort import Cohort
from ..first_level.run_measures import read_run_measures


@dataclass(frozen=True)
class Question:
    """One test, with only the settings that it reads. The default one has no `name`.

    `table` is participants.tsv, if the test needs it.
    """

    name: str | None
    settings: GroupSettings
    table: Path | None

    @property
    def label(self) -> str:
        """As in the `model` column of a table."""
        return self.name or DEFAULT_MODEL

    @property
    def by_session(self) -> bool:
        return self.name is not None and is_by_session(self.settings.tests[self.name])

    @property
    def compares(self) -> bool:
        """Whether it is more than the mean of the participants."""
        return self.settings.compares(self.name)

    def scans(self, runs: dict[str, tuple[Run, ...]]) -> dict[str, tuple[Run, ...]]:
        """The runs of each row of the design, given each participant's."""
        scans: dict[str, tuple[Run, ...]] = {}
        for run in (run for own in runs.values() for run in own):
            name = scan_name(run.participant_id, run.session if self.by_session else None)
            scans[name] = (*scans.get(name, ()), run)
        return scans

    def participants(self) -> pd.DataFrame | None:
        return read_participants(self.table) if self.table else None

    def model(self, cohort: Cohort) -> NamedModel | None:
        """A scan's displacement is the mean over its runs of their mean framewise displacement."""
        if self.name is None:
            return None
        test, displacement = self.settings.tests[self.name], {}
        if uses_displacement(test):
            measures = read_run_measures(cohort.folder, cohort.runs)
            for scan, runs in self.scans(cohort.runs).items():
                own = [measures[run.participant_id][run.name]["mean_fd"] for run in runs]
                displacement[scan] = float(np.array(own, float).mean())
        return NamedModel(self.name, test, self.participants(), displacement)


def questions(settings: GroupSettings, table: Path) -> list[Question]:
    """The default test first. `table` is where the study's participants.tsv would be."""
    is_plain = settings.test == "mean" and not settings.covariates
    asked = [Question(None, settings.without_tests(), None if is_plain else table)]
    for name, test in settings.tests.items():
        is_read = (needs_participants(test) or uses_displacement(test)) and table.is_file()
        asked.append(Question(name, settings.for_test(name), table if is_read else None))
    return asked


def groupings(asked: Iterable[Question]) -> pd.DataFrame:
    """By participant, the labels in each column of categories that a group test uses."""
    found = {}
    for question in asked:
        if (table := question.participants()) is None:
            continue
        uses = [("", question.settings.test)]
        if question.name:
            test = question.settings.tests[question.name]
            uses = [*parse_formula(test.formula)[1].values(), *(("C", one) for one in test.levels)]
        for function, name in uses:
            if column := find_column(table.columns, name):
                values = table.loc[:, column].dropna()
                if function == "C" or values.dtype.kind not in "iuf" or len(set(values)) == 2:
                    found[column] = values.astype(object).map(as_label)
    return pd.DataFrame(found)


def table_files(asked: Iterable[Question]) -> tuple[Path, ...]:
    """The participants' table and its sidecar, if any of these tests reads them."""
    table = next((one.table for one in asked if one.table), None)
    return (table, table.with_suffix(".json")) if table else ()
