"""The action that relates the regions to behaviour."""

from pathlib import Path

from ....pipeline import output_names
from ....pipeline.notes import with_notes
from ....pipeline.tables import read_table
from ....rois.connectivity.storage import read_graphs
from ...analysis import Analysis
from ...inputs.run_columns import RunColumns
from ...stages.step import Context
from ..behaviour.stored_regressors import current_catalogue
from ..cohort import Cohort, Reading, group_step_name
from ..regions.stored_series import cohort_series
from ..step_names import GRAPH_STEP, TESTS_STEP


def relate(context: Context, cohort: Cohort, analysis: Analysis, people: Path) -> None:
    """It uses the results of the region tests and of the graph, where those have succeeded."""
    from ....models.registry import load_models
    from ....models.saved import read_fits
    from ...studies.brain_behaviour_tables import analyse_brain_behaviour, write_brain_behaviour

    cohort, folder = cohort.after(context), cohort.folder
    has_tests, has_graph = (
        group_step_name(folder, name) in context.finished for name in (TESTS_STEP, GRAPH_STEP)
    )
    load_models(analysis.behaviour.model_file)
    catalogue = current_catalogue(context, folder)
    columns = list(dict.fromkeys(name for names in catalogue.accounts.values() for name in names))
    result = analyse_brain_behaviour(
        cohort_series(cohort, Reading(analysis.events, analysis.conditions), columns),
        analysis,
        catalogue.accounts,
        catalogue.durations,
        read_fits(folder.group, folder.prefix)[0] if analysis.behaviour.model else None,
        read_table(folder.group_file(output_names.REGION_EFFECTS)) if has_tests else None,
        read_graphs(folder.group, folder.prefix)[0].coefficients if has_graph else None,
        context.threads,
        RunColumns(cohort.all_runs, people),
        catalogue.backed_by,
    )
    write_brain_behaviour(with_notes(result, cohort.notes), folder.group, folder.prefix)
