"""Reading the participants' maps of one test."""

from ....pipeline.glm.statmap import StatMap, maps_at_mean_speed, read_map
from ....pipeline.inference.design import split_scan
from ....pipeline.inference.maps import session_difference
from ..cohort import Cohort
from .questions import Question
from .row_bases import Basis, with_basis


def _participant_maps(
    cohort: Cohort, name: str, question: Question, unadjusted: bool
) -> dict[str, StatMap]:
    """Each participant's map or, if the question has two sessions, the difference between them."""
    maps, sessions = {}, question.settings.sessions
    for participant_id in cohort.runs:
        found = [_read(cohort, participant_id, s, name, unadjusted) for s in sessions or [None]]
        if all(found):
            maps[participant_id] = found
    return {
        participant_id: session_difference(*own) if sessions else own[0]
        for participant_id, own in maps_at_mean_speed(maps, question.compares).items()
    }


def tested_maps(
    cohort: Cohort, name: str, question: Question, basis: Basis | None, unadjusted: bool = False
) -> dict[str, StatMap]:
    """The map of each scan that `question` has a row for. `basis` is an F test's."""
    if question.by_session:
        read = {
            scan: [found]
            for scan in question.scans(cohort.runs)
            if (found := _read(cohort, *split_scan(scan), name, unadjusted))
        }
        maps = {scan: own[0] for scan, own in maps_at_mean_speed(read).items()}
    else:
        maps = _participant_maps(cohort, name, question, unadjusted)
    return {scan: with_basis(one, basis) for scan, one in maps.items()}


def _read(
    cohort: Cohort, participant_id: str, session: str | None, name: str, unadjusted: bool
) -> StatMap | None:
    """A participant's only session needs no maps of its own."""
    if {run.session for run in cohort.runs[participant_id]} == {session}:
        session = None
    return read_map(*cohort.folder.subject_maps(participant_id, session), name, unadjusted)
