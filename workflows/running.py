"""`boldtrace run` as a function: from a BIDS folder to results and a report."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..pipeline.bids.layout import Participant, Study
from ..pipeline.errors import InputError
from ..pipeline.threads import available_cores
from .checking import Findings, check_study
from .output_folder import OutputFolder
from .request import Request
from .stages.destination import prepare_output, refuse_inputs
from .stages.group_plan import GroupPlan
from .stages.jobs import claim
from .stages.plan import Plan
from .stages.records import Records, program_identity
from .stages.scheduling import Observer, Resources, recorded_outcomes, run_steps
from .stages.step import Step
from .stages.workers import Workers

Level = Literal["participant", "group"]
Until = Literal["preprocess", "glm"]

_log = logging.getLogger("boldtrace")


@dataclass(frozen=True)
class RunSummary:
    """`failures` are empty only if every output exists. `report` is None below the group level."""

    folder: OutputFolder
    participants: tuple[str, ...]
    failures: tuple[str, ...]
    computed: tuple[str, ...]
    reused: int
    report: Path | None


def run_study(
    request: Request | Path | str,
    out: Path | str,
    level: Level | None = None,
    until: Until | None = None,
    resources: Resources | None = None,
    observer: Observer | None = None,
    workers: Workers | None = None,
) -> RunSummary:
    """Analyse a study, at both levels unless one is named, redoing only what is out of date.

    A participant who fails is left out, and named in the summary. Faults that stop the whole
    study raise `InputError` before anything is computed. `workers` may have been started already.
    """
    request = request if isinstance(request, Request) else Request(request)
    out, resources = Path(out).absolute(), resources or Resources()
    for folder in filter(None, (out, resources.work)):
        refuse_inputs(Path(folder), Path(request.bids), request.derivatives)
    if until and level == "group":
        raise InputError("--until ends within the participant level.", "Leave out one of them.")
    study, analysis = request.resolve()
    if request.is_drafted:
        _log.info("There is no analysis.toml, so the draft of `boldtrace init` is used.")
    with_group = level != "participant" and not until
    whole = with_group or not request.participant_labels
    findings = check_study(study, analysis, events=until != "preprocess", whole=whole)
    usable, missing = _usable(study, findings)
    folder = prepare_output(out, study, analysis, request.settings_file)
    cores = resources.cores or (1 if resources.plugin == "slurm" else available_cores())
    plan = Plan(
        analysis, folder, findings.headers, cores, 1 if resources.plugin == "slurm" else len(usable)
    )
    own = [step for participant in usable for step in _own_steps(plan, participant, until)]
    shared = []
    if with_group:
        table = study.root / "participants.tsv"
        shared = GroupPlan(plan, usable, missing, table).steps(study.name, findings.warning_lines())
    sources = (study.root, *([Path(request.derivatives).absolute()] if request.derivatives else []))
    records = Records(out, program_identity(), sources[::-1])
    held = [participant.participant_id for participant in usable] + ["group"] * bool(shared)
    with claim(out, held) as scratch, _work_folder(resources.work, scratch) as work:
        known = recorded_outcomes(own, records) if level == "group" else {}
        if shared:
            _retire_others(records, f"group/task-{study.task}", shared)
        steps = shared if level == "group" else own + shared
        outcomes = run_steps(steps, known, records, work, resources, observer, workers)
    failures = [*missing.values(), *(one.failure for one in outcomes.values() if one.failure)]
    computed = tuple(name for name, one in outcomes.items() if one.computed and not one.failure)
    reused = sum(
        not (outcomes[step.name].computed or outcomes[step.name].failure) for step in steps
    )
    report = folder.report if shared and not outcomes[shared[-1].name].failure else None
    names = tuple(participant.participant_id for participant in study.participants)
    return RunSummary(folder, names, tuple(dict.fromkeys(failures)), computed, reused, report)


def _usable(study: Study, findings: Findings) -> tuple[list[Participant], dict[str, str]]:
    """Those who passed the checks, and why each of the others did not."""
    reasons: dict[str | None, list[str]] = {}
    for problem in findings.problems:
        reasons.setdefault(problem.participant_id, []).append(str(problem.error))
    usable = [one for one in study.participants if one.participant_id not in reasons]
    if None in reasons or not usable:
        lines = findings.problem_lines()
        if not lines:
            raise InputError("No participant is left.", "Check participants.exclude.", study.root)
        raise InputError(
            lines[0] if len(lines) == 1 else "\n- ".join([f"{len(lines)} problems:", *lines])
        )
    for line in findings.warning_lines():
        _log.warning("Note: %s", line)
    missing = {str(name): " ".join(texts) for name, texts in reasons.items()}
    for name, reason in missing.items():
        _log.warning("%s is left out. %s", name, reason)
    return usable, missing


def _own_steps(plan: Plan, participant: Participant, until: Until | None) -> list[Step]:
    steps = plan.preprocessing(participant)
    return steps if until == "preprocess" else [*steps, plan.first_level(participant)]


def _retire_others(records: Records, prefix: str, steps: Sequence[Step]) -> None:
    """A contrast or a participant that has left the analysis takes its group files with it."""
    for name in records.names_under(prefix) - {step.name for step in steps}:
        records.retire(name)


@contextmanager
def _work_folder(chosen: Path | None, scratch: Path) -> Iterator[Path]:
    if chosen is None:
        yield scratch
        return
    Path(chosen).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        prefix="boldtrace-", dir=chosen, ignore_cleanup_errors=True
    ) as name:
        yield Path(name).absolute()
