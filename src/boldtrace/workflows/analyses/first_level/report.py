"""What the report says of the first-level model."""

from ..results import Contribution, Results
from .design_section import design_section
from .methods import first_level_methods


def _report(results: Results) -> Contribution:
    return Contribution(
        support=[] if results.analysis.events.rest else [design_section(results)],
        methods=list(first_level_methods(results)),
    )


REPORT = _report
