"""Everything that needs brain and behaviour together, in one call, and its files."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import pandas as pd

from ...models.results import Fit, term_names
from ...models.screening.trimming import with_time_limits
from ...pipeline.errors import AnalysisError, InputError
from ...pipeline.glm.model import TaskModel
from ...pipeline.notes import Note, load_notes, store_notes
from ...pipeline.outputs import FORMAT_VERSION, read_json, write_json
from ...pipeline.tables import read_table, write_table
from ...rois.cleaning import RunSeries
from ..analysis import Analysis
from ..inputs.run_columns import RunColumns
from .brain_behaviour import link_trials, regions_in, trial_responses, without_regions
from .model_comparison import compare_models
from .subject_correlations import MIN_SUBJECTS, correlate_subjects

_TRUTH_VALUES = {"adds", "identified", "errors_account"}


@dataclass(frozen=True)
class BrainBehaviour:
    """Each table is written under its own name, and is empty where it does not apply."""

    accounts: pd.DataFrame = field(default_factory=pd.DataFrame)
    account_gains: pd.DataFrame = field(default_factory=pd.DataFrame)
    account_coefficients: pd.DataFrame = field(default_factory=pd.DataFrame)
    single_trials: pd.DataFrame = field(default_factory=pd.DataFrame)
    trial_links: pd.DataFrame = field(default_factory=pd.DataFrame)
    subject_links: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: tuple[Note, ...] = ()


def analyse_brain_behaviour(
    runs: Mapping[str, Sequence[RunSeries]],
    analysis: Analysis,
    accounts: Mapping[str, Sequence[str]] = {},
    durations: Sequence[str] = (),
    fit: Fit | None = None,
    region_effects: pd.DataFrame | None = None,
    edge_coefficients: pd.DataFrame | None = None,
    threads: int = 1,
    columns: RunColumns | None = None,
    backed_by: Mapping[str, str] = {},
) -> BrainBehaviour:
    """Link each participant's uncleaned region series to behaviour, in both directions.

    `accounts`, `durations` and `backed_by` are as for `compare_models`. `fit` is to behaviour.
    `region_effects` is `RegionTables.subjects`, and `edge_coefficients` is `Graph.coefficients`.
    """
    model = TaskModel(analysis.glm, correct=analysis.behaviour.correct)
    compared = compare_models(runs, model, accounts, durations, threads, backed_by)
    notes, tables = list(compared.notes), {}
    try:
        trials, responses = trial_responses(runs, model)
        keys = trials.table.filter(["participant_id", "run", "row", "onset"])
        tables["single_trials"] = keys.join(responses.round(4).add_suffix("_percent"))
        if named := regions_in(analysis.behaviour, list(responses)):
            if columns:
                trials = columns.join(trials, without_regions(analysis.behaviour, named))
            settings, _ = with_time_limits(analysis.behaviour, analysis.events, trials.table)
            links = link_trials(trials, responses, settings, analysis.seed, threads)
            tables["trial_links"] = links.tests
            notes += [*links.notes, *_reverse_readings(compared.comparisons, accounts, named)]
    except AnalysisError as error:
        notes.append(
            Note.caution(
                "trials_not_linked",
                f"Trials were not linked to regions. {error.cause}",
                reason=error.cause,
            )
        )
    if fit is not None:
        measures = _measures(region_effects, edge_coefficients)
        tables["subject_links"] = _subject_correlations(fit, measures, analysis.seed)
        if len(runs) < MIN_SUBJECTS:
            notes.append(
                Note.notice(
                    "too_few_to_correlate",
                    f"Relating parameters to the brain needs {MIN_SUBJECTS} subjects or more.",
                    needed=MIN_SUBJECTS,
                )
            )
    return BrainBehaviour(
        compared.comparisons,
        compared.subjects,
        compared.coefficients,
        **tables,
        notes=tuple(dict.fromkeys(notes)),
    )


def write_brain_behaviour(link: BrainBehaviour, folder: Path, prefix: str = "") -> None:
    tables = {one.name: getattr(link, one.name) for one in fields(link) if one.name != "notes"}
    filled = [name for name, table in tables.items() if len(table)]
    for name in filled:
        write_table(folder / f"{prefix}{name}.tsv", tables[name])
    record = {
        "format_version": FORMAT_VERSION,
        "tables": filled,
        **store_notes(link.notes, "notes"),
    }
    write_json(folder / f"{prefix}link.json", record)


def read_brain_behaviour(folder: Path, prefix: str = "") -> BrainBehaviour:
    file = folder / f"{prefix}link.json"
    if (record := read_json(file)).get("format_version") != FORMAT_VERSION:
        raise InputError(
            "It is from another version of boldtrace.", "Run the analysis again.", file
        )
    tables = {name: read_table(folder / f"{prefix}{name}.tsv") for name in record["tables"]}
    for table in tables.values():
        for column in _TRUTH_VALUES & set(table):
            table[column] = table[column].astype(str).str.lower() == "true"
    return BrainBehaviour(**tables, notes=load_notes(record, "notes"))


def _reverse_readings(
    comparisons: pd.DataFrame, accounts: Collection[str], regions: Sequence[str]
) -> list[Note]:
    explained = comparisons.loc[comparisons["adds"] & comparisons["added"].isin(list(accounts))]
    return [
        Note.caution(
            "region_may_follow",
            f"'{account}' explains the response of '{region}'. A region that merely follows the "
            "decision is also correlated with it, so its term in a formula need not mean that a "
            "parameter varies.",
            region=region,
            model=account,
        )
        for region, account in explained[["region", "added"]].to_numpy()
        if region in regions
    ]


def _measures(regions: pd.DataFrame | None, edges: pd.DataFrame | None) -> pd.DataFrame:
    """[participant, measure]: each region's default effects, and each edge's coefficient."""
    parts = []
    if regions is not None and len(regions):
        adjusted = regions["adjusted"].astype(str).str.lower() == "true"
        rows = regions.loc[adjusted == adjusted.groupby(regions["contrast"]).transform("any")]
        names = rows["contrast"].astype(str) + " in " + rows["region"].astype(str)
        parts.append(_by_participant(rows, "effect", names))
    if edges is not None and len(edges):
        names = "edge " + edges["source"].astype(str) + ", " + edges["target"].astype(str)
        parts.append(_by_participant(edges, "coefficient", names))
    return pd.concat(parts, axis=1) if parts else pd.DataFrame()


def _subject_correlations(fit: Fit, measures: pd.DataFrame, seed: int) -> pd.DataFrame:
    rows, names = fit.parameters, term_names(fit.parameters)
    for column in fit.by:
        names = names + f", {column} " + rows[column].astype(str)
    links = correlate_subjects(_by_participant(rows, "estimate", names), measures, seed)
    doubtful = set(names[~rows["identified"].astype(bool)])
    return links.assign(identified=[name not in doubtful for name in links["parameter"]])


def _by_participant(rows: pd.DataFrame, value: str, names: Any) -> pd.DataFrame:
    return pd.DataFrame(rows[value].groupby([rows["participant_id"], names]).first().unstack())
