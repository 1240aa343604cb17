"""`boldtrace.check`."""

from dataclasses import dataclass

import pandas as pd

from ...pipeline.bids.layout import Study
from ...pipeline.display import notebook_html
from ...pipeline.notes import Note
from ...pipeline.wording import counted
from ..analyses.first_level.design_checks import summarise_designs
from ..analyses.first_level.event_checks import condition_counts
from ..analyses.left_out import left_out_lines
from ..analysis import Analysis
from ..checking import check_study
from ..inputs.stated_settings import (
    AnalysisSource,
    Changes,
    StatedSettings,
    as_texts,
    state_settings,
)
from ..request import Request
from ..variants import check_variants
from .calling import AnyPath, FilterSource, Labels, as_cores, as_filters, as_path, public


@dataclass(frozen=True, repr=False, eq=False)
class StudyCheck:
    """What was found in one task of a study, before any analysis.

    Attributes
    ----------
    ok : bool
        Whether there is no problem.
    problems : tuple of str
        Each of these would leave out a run or a participant, or stop the whole study.
    lost : tuple of str
        The runs and participants that `run` would leave out. It is empty if `run` would stop.
    cautions, notes : tuple of Note
        Reasons to doubt the results, and what was assumed.
    set_aside : tuple of str
        The runs that the settings leave out.
    conditions : DataFrame
        The trials of each condition.
    design : DataFrame
        How well the design can show each effect, as medians over participants. It rests on
        `runs_with_design` runs.
    study : Study
        The participants and their files.
    analysis : Analysis
        The settings, which are a draft if `is_drafted`.
    """

    study: Study
    analysis: Analysis
    is_drafted: bool
    conditions: pd.DataFrame
    design: pd.DataFrame
    runs_with_design: int
    notes: tuple[Note, ...]
    cautions: tuple[Note, ...]
    set_aside: tuple[str, ...]
    problems: tuple[str, ...]
    lost: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return not self.problems

    @property
    def title(self) -> str:
        people, runs = len(self.study.participants), len(self.study.runs)
        return f"Task {self.study.task}: {counted(people, 'participant')}, {counted(runs, 'run')}"

    def __repr__(self) -> str:
        found = counted(len(self.problems), "problem"), counted(len(self.cautions), "caution")
        return f"<{self.title}; {', '.join(found)}>"

    def _repr_html_(self) -> str:
        parts = {
            "Problems": self.problems,
            "Cautions": self.cautions,
            "Conditions": self.conditions,
            "Design": self.design,
            "Left out by the settings": self.set_aside,
            "Notes": self.notes,
        }
        shown = [each for name, part in parts.items() if len(part) for each in (f"{name}:", part)]
        return notebook_html(self.title, "No problem found." * self.ok, *shown)


@public
def check(
    bids: AnyPath,
    analysis: AnalysisSource = None,
    *,
    changes: Changes = None,
    columns: Changes = None,
    task: str | None = None,
    participant_labels: Labels = None,
    session_labels: Labels = None,
    filters: FilterSource = None,
    derivatives: AnyPath | None = None,
    cores: int | None = None,
) -> StudyCheck:
    """Find every problem in a study that can be seen before any analysis. Nothing is written.

    Parameters
    ----------
    bids, analysis, changes, columns, task, participant_labels, session_labels, filters
        As in `run`.
    derivatives, cores
        As in `run`.

    Returns
    -------
    StudyCheck
        A problem with the study's files, or with what the settings ask of them, is listed here.

    Raises
    ------
    InputError
        If the settings cannot be read, or the study or its task cannot be found.

    Examples
    --------
    >>> import boldtrace
    >>> boldtrace.check("bids_example").ok
    True
    >>> boldtrace.check("bids_example", changes={"contrasts.odd": "diferent - same"}).problems
    ("'odd' names the condition 'diferent', which no run has. Did you mean 'different'?",)
    """
    stated = state_settings(analysis, changes, columns, (), task)
    request = study_request(bids, stated, participant_labels, session_labels, filters, derivatives)
    return check_request(request, as_cores(cores))


def study_request(
    bids: AnyPath,
    stated: StatedSettings,
    participant_labels: Labels,
    session_labels: Labels,
    filters: FilterSource,
    derivatives: AnyPath | None,
) -> Request:
    return Request(
        as_path(bids, "bids"),
        stated.analysis,
        stated.task,
        as_texts(participant_labels, "participant_labels"),
        as_filters(filters, session_labels),
        None if derivatives is None else as_path(derivatives, "derivatives"),
        stated.changes,
        stated.columns,
    )


def check_request(request: Request, threads: int) -> StudyCheck:
    study, analysis = request.resolve()
    findings = check_study(study, analysis, threads=threads)
    included = [one.participant_id for one in findings.usable()]
    problems, lost = [*findings.problem_lines(), *left_out_lines(findings.copies, ())], []
    if included and not findings.stops_study:
        variants = check_variants(request, analysis, threads=threads)
        problems += [line for variant in variants for line in variant.stopping_lines()]
    if not (included or problems):
        problems.append("No participant is left. Check the [participants] settings.")
    if included and not findings.stops_study:
        lost = [one.run or one.participant_id for one in findings.left_out() if one.is_fault]
        lost += [one.participant_id for one in findings.copies]
    designs = findings.designs
    return StudyCheck(
        study=study,
        analysis=analysis,
        is_drafted=request.is_drafted,
        conditions=condition_counts(findings),
        design=summarise_designs(designs) if len(designs) else pd.DataFrame(),
        runs_with_design=findings.runs_with_design if len(designs) else 0,
        notes=tuple(findings.warning_lines()),
        cautions=tuple(findings.cautions),
        set_aside=tuple(left_out_lines(findings.set_aside, included)),
        problems=tuple(problems),
        lost=tuple(sorted(lost)),
    )
