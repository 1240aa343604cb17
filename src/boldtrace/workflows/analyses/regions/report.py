"""What the report says of the regions."""

from ..results import Contribution, Results
from ..step_names import TESTS_STEP
from .answer import region_answer
from .methods import region_methods
from .section import region_section


def _report(results: Results) -> Contribution:
    if TESTS_STEP not in results.finished:
        return Contribution()
    return Contribution(
        answers=[region_answer(results)],
        findings=[region_section(results)],
        methods=list(region_methods(results)),
    )


REPORT = _report
