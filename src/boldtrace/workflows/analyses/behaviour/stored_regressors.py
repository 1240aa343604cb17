"""The trial-wise regressors of a study, as stored between its steps."""

from dataclasses import asdict, dataclass, field, fields, replace

import pandas as pd

from ....pipeline import output_names
from ....pipeline.bids.layout import Run
from ....pipeline.bids.trials import Trials
from ....pipeline.notes import Note, load_notes, store_notes
from ....pipeline.outputs import read_json, write_json
from ....pipeline.tables import read_table, write_table
from ...destination.output_folder import OutputFolder
from ...stages.step import Context
from ..cohort import group_step_name
from ..step_names import FIT_STEP


@dataclass(frozen=True)
class Catalogue:
    """`tested` enter the GLM; `accounts` lists the regressors of each model or rival column."""

    tested: list[str] = field(default_factory=list)
    durations: list[str] = field(default_factory=list)
    at_outcome: list[str] = field(default_factory=list)
    #: A regressor is found only where this other one has an effect of the same sign.
    backed_by: dict[str, str] = field(default_factory=dict)
    accounts: dict[str, list[str]] = field(default_factory=dict)
    meanings: dict[str, str] = field(default_factory=dict)
    scales: dict[str, float] = field(default_factory=dict)
    cautions: dict[str, list[Note]] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)


def write_catalogue(folder: OutputFolder, catalogue: Catalogue) -> None:
    cautions = catalogue.cautions.items()
    content = asdict(catalogue) | store_notes(catalogue.notes, "notes")
    content["cautions"] = {name: " ".join(own) for name, own in cautions}
    content["caution_details"] = {name: store_notes(own, "notes") for name, own in cautions}
    write_json(folder.group_file(output_names.REGRESSOR_CATALOGUE), content)


def read_catalogue(folder: OutputFolder) -> Catalogue:
    content = read_json(folder.group_file(output_names.REGRESSOR_CATALOGUE))
    # An older file has one sentence or none for each regressor.
    stored = {name: {"notes": [text] * bool(text)} for name, text in content["cautions"].items()}
    stored |= content.get("caution_details", {})
    content["cautions"] = {name: list(load_notes(own, "notes")) for name, own in stored.items()}
    content["notes"] = list(load_notes(content, "notes"))
    return Catalogue(
        **{one.name: content[one.name] for one in fields(Catalogue) if one.name in content}
    )


def current_catalogue(context: Context, folder: OutputFolder) -> Catalogue:
    """Empty unless the behavioural fit has just succeeded: an earlier fit's files may remain."""
    is_fitted = group_step_name(folder, FIT_STEP) in context.finished
    return read_catalogue(folder) if is_fitted else Catalogue()


def write_values(folder: OutputFolder, run: Run, trials: Trials, values: pd.DataFrame) -> None:
    write_table(
        folder.run_file(run, output_names.REGRESSOR_VALUES),
        pd.concat([trials.table["row"], values], axis=1),
    )


def read_values(folder: OutputFolder, run: Run, trials: Trials) -> pd.DataFrame:
    """The run's regressors, matched to its trials by their lines in the events file."""
    values = (
        read_table(folder.run_file(run, output_names.REGRESSOR_VALUES))
        .set_index("row")
        .astype(float)
    )
    return values.reindex(trials.table["row"]).reset_index(drop=True)


def with_regressors(folder: OutputFolder, run: Run, trials: Trials) -> Trials:
    values = read_values(folder, run, trials)
    table, catalogue = trials.table.assign(**values.rename(columns=str)), read_catalogue(folder)
    late = tuple(name for name in catalogue.at_outcome if name in catalogue.tested)
    return replace(trials, table=table, at_outcome=late)
