"""Reading the stored region series of all participants."""

from dataclasses import replace

from ....pipeline import output_names
from ....pipeline.bids.layout import Run
from ....pipeline.tables import read_table
from ....rois.cleaning import RunSeries
from ...destination.output_folder import OutputFolder
from ..behaviour.stored_regressors import read_catalogue, read_values
from ..cohort import Cohort, Reading, RunData


def run_series(folder: OutputFolder, one: RunData) -> RunSeries:
    """One run's uncleaned series, with its trials and confounds."""
    table, scan = read_table(folder.run_file(one.run, output_names.REGION_SERIES)), one.scan
    timing = scan.repetition_time, scan.start_time
    return RunSeries(one.run.name, table, *timing, one.trials, one.confounds)


def cohort_series(
    cohort: Cohort, reading: Reading, columns: list[str]
) -> dict[str, list[RunSeries]]:
    """Each participant's uncleaned runs, with these `columns` of the stored regressors."""
    late = tuple(read_catalogue(cohort.folder).at_outcome) if columns else ()

    def series(run: Run) -> RunSeries:
        one = reading.data(run)
        values = read_values(cohort.folder, run, one.trials).loc[:, columns] if columns else None
        trials = replace(one.trials, at_outcome=late)
        return replace(run_series(cohort.folder, one), trials=trials, modulators=values)

    return {name: [series(run) for run in runs] for name, runs in cohort.runs.items()}
