"""What the report says of brain and behaviour together."""

from ...studies.brain_behaviour_tables import read_brain_behaviour
from ..results import Contribution, Results
from .answer import link_answers
from .methods import link_methods
from .section import link_section
from .steps import STEP

_POOLED = (
    "Unlike the maps and region tests, the accounts and the links to trials are of the mean over "
    "all participants and sessions. No test in this section uses groups or covariates."
)


def _report(results: Results) -> Contribution:
    if STEP not in results.finished:
        return Contribution()
    folder, scope = results.folder, _POOLED if results.comparison else ""
    link = read_brain_behaviour(folder.group, folder.prefix)
    section = link_section(link, folder.group, folder.figures, folder.prefix, scope)
    return Contribution(
        answers=link_answers(link), findings=[section], methods=[link_methods(link)]
    )


REPORT = _report
