"""What the report says of the behavioural fits."""

from ....pipeline.bids.trials import join_trials
from ...inputs.run_columns import RunColumns
from ...report import page
from ..results import Contribution, Results
from .answer import TITLE, fit_answer
from .fit_section import fit_sections
from .methods import behaviour_methods


def _report(results: Results) -> Contribution:
    methods = list(behaviour_methods(results))
    if not results.fits:
        return Contribution(methods=methods)
    return Contribution(
        answers=[fit_answer(results.fits)], support=[_section(results)], methods=methods
    )


def _section(results: Results) -> page.Section:
    trials = join_trials([results.trials(run) for run in results.all_runs])
    for fit in results.fits:
        trials = RunColumns(results.all_runs, results.participants_file).join(trials, fit.settings)
    parts = fit_sections(
        results.fits, trials.table, results.folder.figures, results.folder.group_file
    )
    body = (page.join(page.heading(part.title), part.body) for part in parts)
    return page.Section(TITLE, page.join(*body))


REPORT = _report
