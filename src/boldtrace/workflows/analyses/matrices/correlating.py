"""The action that writes the matrices, and puts every group test to each pair of regions."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ....pipeline import output_names
from ....pipeline.arrays import Array
from ....pipeline.errors import AnalysisError, BoldtraceError
from ....pipeline.glm.settings import GlmSettings
from ....pipeline.inference.corrections import fdr
from ....pipeline.inference.design import group_design, scan_name
from ....pipeline.inference.regions import TEST_COLUMNS, feature_tests
from ....pipeline.notes import Note, store_notes
from ....pipeline.outputs import write_json
from ....pipeline.tables import write_table
from ....rois.connectivity.settings import ConnectivitySettings
from ....rois.coupling.matrices import KINDS, Matrices, RegionMatrices
from ...stages.step import Context
from ..behaviour.stored_regressors import current_catalogue
from ..cohort import Cohort, Reading
from ..group.questions import Question
from ..regions.stored_series import cohort_series

_COLUMNS = ["model", "kind", "region", "other", *TEST_COLUMNS, "p_fdr", "hangs_on"]


def write(
    context: Context,
    cohort: Cohort,
    reading: Reading,
    settings: ConnectivitySettings,
    glm: GlmSettings,
    asked: Sequence[Question],
) -> None:
    """The first of those `asked` is the default test. Notes on a test have its `model`."""
    cohort, folder = cohort.after(context), cohort.folder
    series = cohort_series(cohort, reading, current_catalogue(context, folder).tested)
    study = RegionMatrices(series, settings, glm, context.threads)
    notes, tables, shrinkage = list(study.cautions), [], 0.0
    for kind in KINDS:
        people, scans = _write_matrices(cohort, study, kind)
        notes += [*people.notes, *scans.notes]
        shrinkage = people.shrinkage
        for question in asked:
            values = _values(question, cohort, people, scans)
            tables += _tests(question, cohort, kind, study.regions, values, notes)
    table = pd.concat(tables) if tables else pd.DataFrame()
    write_table(folder.group_file(output_names.MATRIX_TESTS), table.reindex(columns=_COLUMNS))
    sidecar = {"Regions": study.regions, "Confounds": study.confounds, "Shrinkage": shrinkage}
    sidecar |= store_notes(list(dict.fromkeys(notes)))
    write_json(folder.group_file(output_names.MATRIX_TESTS_SIDECAR), sidecar)


def _write_matrices(cohort: Cohort, study: RegionMatrices, kind: str) -> tuple[Matrices, Matrices]:
    """Write and return those of each participant, and those of each of their sessions."""
    folder, ending = cohort.folder, output_names.MATRIX.format(kind=kind)
    people = study.of(kind, {name: [run.name for run in own] for name, own in cohort.runs.items()})
    for name, z in people.scans.items():
        _write_matrix(folder.subject_file(name, ending), z, study.regions)
    if not people.scans:
        raise AnalysisError("No participant has enough data for a matrix.", " ".join(people.notes))
    _write_matrix(folder.group_file(ending), np.mean([*people.scans.values()], 0), study.regions)
    if len({run.session for run in cohort.all_runs}) < 2:
        return people, people
    runs, files = {}, {}
    for run in cohort.all_runs:
        runs.setdefault(scan := scan_name(run.participant_id, run.session), []).append(run.name)
        files[scan] = folder.subject_file(run.participant_id, ending, run.session)
    sessions = study.of(kind, runs)
    for scan, z in sessions.scans.items():
        _write_matrix(files[scan], z, study.regions)
    return people, sessions


def _write_matrix(file: Path, z: Array, regions: list[str]) -> None:
    table = pd.DataFrame(np.tanh(z) + np.eye(len(z)), columns=pd.Index(regions))
    table.insert(0, "region", np.array(regions), allow_duplicates=True)
    write_table(file, table)


def _values(
    question: Question, cohort: Cohort, people: Matrices, sessions: Matrices
) -> Mapping[str, Array]:
    """By scan; or by participant, as the difference between the question's two sessions."""
    if labels := question.settings.sessions:
        pairs = {name: [scan_name(name, label) for label in labels] for name in cohort.runs}
        found = sessions.scans
        return {name: found[a] - found[b] for name, (a, b) in pairs.items() if {a, b} <= {*found}}
    if question.by_session and sessions is people:
        owners = {scan: own[0].participant_id for scan, own in question.scans(cohort.runs).items()}
        return {scan: people.scans[name] for scan, name in owners.items() if name in people.scans}
    return (sessions if question.by_session else people).scans


def _tests(
    question: Question,
    cohort: Cohort,
    kind: str,
    regions: list[str],
    values: Mapping[str, Array],
    notes: list[Note],
) -> list[pd.DataFrame]:
    """A table with a row for each pair, over which `p_holm` and `p_fdr` correct; or else a note."""
    first, second = np.triu_indices(len(regions), 1)
    try:
        if model := question.model(cohort):
            design = model.design(values)
        else:
            design = group_design(values, question.participants(), question.settings)
        effects = np.array([values[scan][first, second] for scan in design.scans])
        found = feature_tests(effects, None, design, question.settings.alpha)
    except BoldtraceError as error:
        text = f"The pairs have no test. {error.cause}"
        notes.append(Note.caution("no_matrix_test", text, model=question.label, reason=error.cause))
        return []
    text = f"The test is of {design.description}."
    notes.append(Note.info("matrix_test", text, model=question.label))
    notes += [note.with_values(model=question.label) for note in design.notes]
    names = np.array(regions)
    pairs = {"model": question.label, "kind": kind, "region": names[first], "other": names[second]}
    return [pd.DataFrame(pairs | found | {"p_fdr": fdr(found["p"])})]
