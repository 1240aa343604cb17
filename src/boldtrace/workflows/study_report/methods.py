"""The methods section: an opening, and then a paragraph from each analysis."""

import platform
from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version

from ...pipeline.citations import Cited, Prose, joined
from ...pipeline.outputs import program_version
from ...pipeline.wording import counted, listed
from ..analyses.results import Contribution, Results
from .acquisition import acquisition_methods
from .left_out import left_out_methods

_LIBRARIES = ("Nipype", "NumPy", "SciPy", "NiBabel")


def methods_paragraphs(results: Results, added: Sequence[Contribution]) -> list[Cited]:
    paragraphs = (_opening(results), *(one.methods for one in added))
    return [paragraph for paragraph in map(joined, paragraphs) if paragraph.text]


def _opening(results: Results) -> list[Prose]:
    count, runs = len(results.runs), len(results.all_runs)
    python, libraries = platform.python_version(), [f"{n} {version(n)}" for n in _LIBRARIES]
    return [
        f"We analysed {counted(runs, 'run')} of the task {results.folder.task} from "
        f"{counted(count, 'participant')}.",
        _sessions(results),
        left_out_methods(results),
        acquisition_methods([results.acquisitions[run.name] for run in results.all_runs]),
        Cited(
            f"The analysis used boldtrace {program_version()}, which is built on Nipype "
            f"(Gorgolewski et al. 2011), with Python {python}, {listed(libraries)}.",
            "gorgolewski2011",
        ),
    ]


def _sessions(results: Results) -> str:
    people = Counter(
        session for runs in results.runs.values() for session in {run.session for run in runs}
    )
    if not (sessions := sorted(filter(None, people))):
        return ""
    if len(people) == 1:
        return f"All are from the session {sessions[0]}."
    sizes = [f"{name} ({counted(people[name], 'participant')})" for name in sessions]
    return f"They are from the sessions {listed(sizes)}."
