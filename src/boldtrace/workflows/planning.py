"""The steps of every analysis, for a study and for each of its variants."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..pipeline.errors import InputError
from .analyses.findings import Findings
from .analyses.group.questions import questions
from .analyses.group_plan import GroupPlan, Steps
from .analyses.plan import StudyPlan
from .analyses.registry import parts
from .stages.records import Records
from .stages.scheduling import in_order
from .stages.sharing import scoped_steps
from .stages.step import Step, call
from .study_report import writing
from .study_report.acquisition import acquisitions
from .variants import Variant


def plan_steps(
    plan: StudyPlan,
    findings: Findings,
    variants: Sequence[Variant],
    records: Records,
    last: str | None,
    with_group: bool,
) -> tuple[list[Step], list[Step]]:
    """The steps of the participant level and of the group level, which end with the report.

    `last` names the last analysis that is wanted.
    """
    every: list[Steps] = list(parts("steps", "STEPS", last).values())
    own = list(main_own := _participant_steps(plan, findings, every))
    main = [*own, *(_group_steps(_group(plan, findings), every) if with_group and variants else ())]
    of_variants: dict[str, list[Step]] = {}
    for variant in variants:
        folder, found = plan.folder.of_variant(variant.name), variant.findings
        its_plan = replace(plan, analysis=variant.analysis, folder=folder, headers=found.headers)
        first = _participant_steps(its_plan, found, every)
        later = _group_steps(_group(its_plan, found), every) if with_group and first else []
        scope, title = plan.folder.variant_scope(variant.name), f"Variant {variant.name}"
        scoped = scoped_steps([*first, *later], scope, title, main, records)
        own += scoped[: len(first)]
        of_variants[variant.name] = scoped[len(first) :]
    if not with_group:
        return own, []
    group = _group(plan, findings, {key: _names(steps) for key, steps in of_variants.items()})
    steps = _group_steps(group, every)
    warnings = findings.warning_lines()
    followed = {*group.first_level, *(name for step in main_own for name in step.after)}
    last_own = tuple(name for name in _names(main_own) if name not in followed)
    action = call(
        writing.write,
        group.cohort,
        plan.analysis,
        findings.study.name,
        warnings,
        findings.cautions,
        _names(steps),
        last_own,
        acquisitions(findings.usable_runs(), findings.headers),
        questions(plan.analysis.group, group.table),
        group.table,
    )
    uses = (*group.first_level, *last_own, *_names(steps))
    report = group.step("report", "Report", action, uses=uses)
    return own, in_order(
        [*steps, *(step for more in of_variants.values() for step in more), report]
    )


def _participant_steps(plan: StudyPlan, findings: Findings, every: Sequence[Steps]) -> list[Step]:
    usable = findings.usable()
    return in_order(
        [step for one in usable for own in every for step in own.participant(plan, one)]
    )


def _group_steps(group: GroupPlan, every: Sequence[Steps]) -> list[Step]:
    return in_order([step for own in every for step in own.group(group)])


def _group(
    plan: StudyPlan, findings: Findings, variants: Mapping[str, Sequence[str]] = {}
) -> GroupPlan:
    copies = {one.participant_id: one for one in findings.copies}
    members, left_out = [], findings.left_out()
    for participant in findings.usable():
        if copy := copies.get(participant.participant_id):
            left_out += [replace(copy, run=run.name) for run in participant.runs]
        else:
            members.append(participant)
    if not members:
        raise InputError("No participant is left for the group level.", findings.copies[0].reason)
    return GroupPlan(plan, members, left_out, findings.study.root / "participants.tsv", variants)


def _names(steps: Sequence[Step]) -> tuple[str, ...]:
    return tuple(step.name for step in steps)
