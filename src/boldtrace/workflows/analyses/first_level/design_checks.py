"""Checks of each participant's design and, where runs have them already, their confounds."""

from collections.abc import Iterator, Sequence
from statistics import mode

import pandas as pd

from ....pipeline.bids.layout import Problem, Run
from ....pipeline.errors import InputError, blaming
from ....pipeline.glm.checks import check_design
from ....pipeline.glm.design.compcor import mask_notes, read_confounds
from ....pipeline.glm.design.matrix import Design, build_design
from ....pipeline.glm.design.nuisance import nuisance_columns
from ....pipeline.glm.model import TaskModel
from ....pipeline.notes import Note
from ...analysis import Analysis
from ..findings import Findings
from ..left_out import judge_motion
from .task_models import condition_model


def check_designs(analysis: Analysis, findings: Findings, whole: bool) -> None:
    """A test that nobody can give stops the study, if these are the `whole` study's runs."""
    tables, model = [], condition_model(analysis)
    for participant in findings.usable():
        if designs := list(_designs(participant.runs, model, analysis, findings)):
            name = participant.participant_id
            try:
                tables.append(check_design(*designs).assign(participant_id=name))
                findings.runs_with_design += len(designs)
            except InputError as error:
                findings.problems.append(Problem(name, error))
    if not tables:
        return
    findings.designs = pd.concat(tables, ignore_index=True)
    summary = summarise_designs(findings.designs)
    for test in summary.loc[summary["participants_estimable"] == 0].to_dict("records"):
        cause = f"'{test['test']}' cannot be estimated for anyone. {test['caution']}"
        if whole:
            findings.problems.append(Problem(None, InputError(cause, "Change it or remove it.")))
        else:
            findings.note(Note.caution("test_not_estimable", cause, test=test["test"]))


def _designs(
    runs: Sequence[Run], model: TaskModel, analysis: Analysis, findings: Findings
) -> Iterator[Design]:
    for run in runs:
        with findings.noting(run):
            confounds = _checked_confounds(run, analysis, findings)
            rules, glm = analysis.participants, analysis.glm
            if confounds is not None and (verdict := judge_motion(run, confounds, rules, glm)):
                findings.set_aside.append(verdict)
                continue
            if analysis.events.rest:
                continue
            trials, scan = findings.trials[run.name], findings.scans[run.name]
            with blaming(run.name):
                design = build_design(trials, scan, model, confounds)
            yield design


def summarise_designs(checks: pd.DataFrame) -> pd.DataFrame:
    """One row for each test, from rows by participant: medians, and its commonest caution."""
    cautions = checks["caution"].astype(object).fillna("")
    by_test = checks.assign(caution=cautions).groupby("test", sort=False)
    return by_test.agg(
        participants_estimable=("estimable", "sum"),
        efficiency=("efficiency", "median"),
        variance_inflation=("variance_inflation", "median"),
        caution=("caution", _commonest_caution),
    ).reset_index()


def _commonest_caution(cautions: pd.Series) -> str:
    """Of those that are equally common, the first participant's."""
    given = [caution for caution in cautions if caution]
    if not given:
        return ""
    count = given.count(commonest := mode(given))
    others = f" Other cautions apply to {len(given) - count} more." * (count < len(given))
    return f"In {count} of {len(cautions)} participants: {commonest}{others}"


def _checked_confounds(run: Run, analysis: Analysis, findings: Findings) -> pd.DataFrame | None:
    """fMRIPrep's table. Our own does not exist yet."""
    if run.preprocessed is None:
        return None
    confounds = read_confounds(path := run.preprocessed.confounds)
    with blaming(path):
        chosen = nuisance_columns(findings.scans[run.name], analysis.glm, confounds).columns
        if wanted := analysis.connectivity.confounds:
            cleaning = analysis.glm.model_copy(update={"confounds": wanted})
            nuisance_columns(findings.scans[run.name], cleaning, confounds)
    findings.warn(run.name, *mask_notes(confounds, chosen))
    return confounds
