"""A job: a study that has been checked, and the steps of every analysis for it."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ..pipeline.bids.layout import LeftOut, Run, Study
from ..pipeline.compute.threads import available_cores
from ..pipeline.errors import InputError
from .analyses.findings import Findings
from .analyses.left_out import left_out_lines
from .analyses.plan import StudyPlan
from .analysis import Analysis
from .checking import check_study
from .destination.description import (
    open_output,
    refuse_foreign,
    refuse_inputs,
    refuse_other_study,
)
from .destination.earlier_results import (
    earlier_participants,
    refuse_fewer_participants,
    refuse_fewer_runs,
)
from .loaded_code import refuse_changed_code
from .planning import plan_steps
from .request import Request
from .stages.records import Records
from .stages.scheduling import Resources, recorded_outcomes
from .stages.step import Outcome, Step
from .variants import check_variants

Level = Literal["participant", "group"]
Until = Literal["preprocess", "glm"]

_LAST_ANALYSIS: dict[Until, str] = {"preprocess": "preprocess", "glm": "decoding"}
_log = logging.getLogger("boldtrace")


@dataclass(frozen=True)
class Job:
    """`runs` are those that passed the checks, by participant; `left_out` are the rest.

    `copies` are participants with another's scan, whom only the group level leaves out.
    `group_steps` are empty below the group level, and otherwise end with the report.
    """

    request: Request
    study: Study
    plan: StudyPlan
    records: Records
    runs: dict[str, tuple[Run, ...]]
    left_out: tuple[LeftOut, ...]
    copies: tuple[LeftOut, ...]
    participant_steps: tuple[Step, ...]
    group_steps: tuple[Step, ...]
    level: Level | None
    with_glm: bool
    is_whole: bool
    overwrite: bool

    @property
    def steps(self) -> tuple[Step, ...]:
        """Those that this job computes, in order."""
        return (*(() if self.level == "group" else self.participant_steps), *self.group_steps)

    @property
    def everyone(self) -> list[str]:
        study = self.study
        return list({one.participant_id: None for one in (*study.participants, *study.left_out)})

    def begin(self) -> dict[str, Outcome]:
        """What other jobs have done for this one. Refuses to replace a study by a part of it."""
        folder, is_group = self.plan.folder, self.level == "group"
        known = recorded_outcomes(self.participant_steps, self.records) if is_group else {}
        for name in self.undone(known):  # so that no result has someone whom the maps lack
            fits = self.plan.glm_step(name)
            known[fits] = replace(known[self.plan.contrast_step(name)], name=fits)
        if self.group_steps and not self.overwrite:
            # Files that cannot be found may be on a disk that is not mounted. Damaged ones are not.
            unfound = {problem.participant_id for problem in self.study.problems} - set(self.runs)
            lost = (one for one in self.left_out if one.participant_id in unfound)
            faults = {one.participant_id: one.reason for one in lost if one.is_fault}
            refuse_fewer_participants(folder, self.study, faults | self.undone(known))
        if self.with_glm and self.request.filters and not self.overwrite:
            names = [*self.everyone, *(earlier_participants(folder) if self.group_steps else ())]
            refuse_fewer_runs(folder, self.study, names)
        return known

    def undone(self, outcomes: Mapping[str, Outcome]) -> dict[str, str]:
        """For a group job: those of whom no participant job has a current record, and why."""
        names = self.runs if self.level == "group" else ()
        found = {name: outcomes[self.plan.contrast_step(name)] for name in names}
        return {name: str(one.failure) for name, one in found.items() if not one.key}


def plan_job(
    request: Request,
    out: Path,
    level: Level | None,
    until: Until | None,
    resources: Resources,
    overwrite: bool,
) -> Job:
    """Check the study and list its steps. Faults that stop it raise before anything is written."""
    refuse_changed_code()
    for place in filter(None, (out, resources.work)):
        refuse_inputs(Path(place), Path(request.bids), request.derivatives)
    refuse_foreign(out)
    if until and level == "group":
        raise InputError("--until ends within the participant level.", "Leave out one of them.")
    with_group, with_glm = level != "participant" and not until, until != "preprocess"
    whole = with_group or not request.participant_labels
    findings, analysis = _check(request, whole, with_glm, resources)
    variants = check_variants(request, analysis, with_glm, whole, resources.cores or 1)
    for line in (line for own in variants for line in own.stopping_lines()):
        raise InputError(line)
    study, usable = findings.study, findings.usable()
    if not overwrite:
        refuse_other_study(out, study)
    folder = open_output(out, study, analysis, request.settings_file)
    cores = resources.cores or (available_cores() if resources.shares_cores else 1)
    side_by_side = max(len(usable), 1) if resources.shares_cores else 1
    plan = StudyPlan(analysis, folder, findings.headers, cores, side_by_side, folder)
    imported = [Path(request.derivatives).absolute()] if request.derivatives else []
    records, last = Records(out, (*imported, study.root)), until and _LAST_ANALYSIS[until]
    own, shared = plan_steps(plan, findings, variants, records, last, with_group)
    return Job(
        request,
        study,
        plan,
        records,
        {one.participant_id: one.runs for one in usable},
        tuple(findings.left_out()),
        tuple(findings.copies),
        tuple(own),
        tuple(shared),
        level,
        with_glm,
        whole,
        overwrite,
    )


def _check(
    request: Request, whole: bool, with_glm: bool, resources: Resources
) -> tuple[Findings, Analysis]:
    """Check the study, say what was found, and refuse it if nothing can be done."""
    study, analysis = request.resolve()
    if request.is_drafted:
        _log.info("There is no analysis.toml, so the draft of `boldtrace init` is used.")
    findings = check_study(study, analysis, with_glm, whole, resources.cores or available_cores())
    for line in findings.warning_lines():
        _log.warning("Note: %s", line)
    if findings.stops_study or (findings.problems and not findings.usable()):
        lines = findings.problem_lines()
        raise InputError(
            lines[0] if len(lines) == 1 else "\n- ".join([f"{len(lines)} problems:", *lines])
        )
    included = [one.participant_id for one in findings.usable()]
    for line in left_out_lines(findings.left_out(), included):
        _log.warning("%s", line)
    for line in left_out_lines(findings.copies, (), "left out of the group level"):
        _log.warning("%s", line)
    for line in findings.cautions:
        _log.warning("Caution: %s", line)
    # In an array of jobs, that of an excluded participant has nothing to do, and is no failure.
    if whole and not included:
        raise InputError(
            "No participant is left.", "Check the [participants] settings.", study.root
        )
    return findings, analysis
