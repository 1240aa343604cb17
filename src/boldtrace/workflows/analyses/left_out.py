"""Runs that take no part in the results: the rules on motion, and how such runs are listed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ...pipeline.bids.index import natural_order
from ...pipeline.bids.layout import LeftOut, Run
from ...pipeline.bids.participant_settings import ParticipantSettings
from ...pipeline.confound_names import DAMAGED_COLUMN
from ...pipeline.errors import BoldtraceError
from ...pipeline.glm.design.nuisance import censored_volumes, mean_displacement
from ...pipeline.glm.settings import GlmSettings
from ...pipeline.notes import Note
from ...pipeline.wording import listed, name_some

_MOST_NAMED = 30
#: The codes of the notes from `describe_left_out`.
LEFT_OUT_CODES = ("participant_missing", "left_out")


def judge_motion(
    run: Run, confounds: pd.DataFrame, rules: ParticipantSettings, glm: GlmSettings
) -> LeftOut | None:
    """The run as left out, if it is past `max_displacement` or `max_censored`."""
    reasons, moved = [], mean_displacement(confounds)
    if 0 < rules.max_displacement < moved:
        reasons.append(
            f"Its mean framewise displacement is {moved:.3g} mm, above "
            f"participants.max_displacement ({rules.max_displacement:g})."
        )
    cause, scanned = "motion" if reasons else "censored", _scanned_volumes(confounds)
    censored = {why: volumes[:scanned] for why, volumes in censored_volumes(confounds, glm).items()}
    count = np.any(list(censored.values()), axis=0).sum()
    if 0 < rules.max_censored < count / scanned:
        why = [f"{volumes.sum()} {reason}" for reason, volumes in censored.items() if volumes.any()]
        reasons.append(
            f"{count} of its {scanned} volumes are censored ({listed(why)}), a share of "
            f"{count / scanned:.2f}, above participants.max_censored ({rules.max_censored:g})."
        )
    return LeftOut(run.participant_id, run.name, cause, " ".join(reasons)) if reasons else None


def _scanned_volumes(confounds: pd.DataFrame) -> int:
    """A run whose end is all damaged was stopped early. Like any such, it needs half its length."""
    count = len(confounds)
    if DAMAGED_COLUMN not in confounds:
        return count
    scanned = len(np.trim_zeros(confounds[DAMAGED_COLUMN].to_numpy() == 0, "b"))
    return scanned if 2 * scanned >= count else count


def reason_of(error: BoldtraceError) -> str:
    """An error in words that can be stored: with its file's name, but not this machine's path."""
    return str(BoldtraceError(error.cause, error.remedy, error.file and Path(error.file).name))


def missing_participants(left_out: Iterable[LeftOut], included: Collection[str]) -> dict[str, str]:
    """Why each participant who is not `included` has no run left."""
    by_participant = defaultdict(list)
    for one in left_out:
        if one.participant_id not in included:
            by_participant[one.participant_id].append(one)
    return {
        name: own[0].reason
        if len({one.reason for one in own}) == 1
        else " ".join(["No run is left.", *(f"{one.run or name}: {one.reason}" for one in own)])
        for name, own in sorted(by_participant.items(), key=lambda item: natural_order(item[0]))
    }


def describe_left_out(left_out: Sequence[LeftOut], included: Collection[str]) -> list[Note]:
    """A note for each missing participant, and for each lost run of those `included`."""
    notes: list[Note] = []
    for name, reason in missing_participants(left_out, included).items():
        causes = sorted({one.cause for one in left_out if one.participant_id == name})
        level = "info" if causes == ["excluded"] else "caution"
        values = {"participant_id": name, "causes": causes, "reason": reason}
        notes.append(Note(f"{name} is missing. {reason}", "participant_missing", level, values))
    return notes + [one.note for one in left_out if one.participant_id in included]


def left_out_lines(
    left_out: Sequence[LeftOut], included: Collection[str], fate: str = "left out"
) -> list[str]:
    """For the screen: each reason once, after the runs or whole participants that it costs."""
    reasons, names = defaultdict(set), defaultdict(dict)
    for one in left_out:
        reasons[one.participant_id].add(one.reason)
    for one in left_out:
        is_whole = one.participant_id not in included and len(reasons[one.participant_id]) == 1
        names[one.reason][one.participant_id if is_whole else one.run or one.participant_id] = None
    return [
        f"{name_some(list(own), _MOST_NAMED)} {'is' if len(own) == 1 else 'are'} {fate}. {reason}"
        for reason, own in names.items()
    ]


def runs_table(runs: Mapping[str, Sequence[Run]], left_out: Iterable[LeftOut]) -> pd.DataFrame:
    """Every run of the study: whether it is included and, if it is not, why."""
    rows = [(name, run.name, True, None, None) for name, own in runs.items() for run in own]
    rows += [(one.participant_id, one.run, False, one.cause, one.reason) for one in left_out]
    rows.sort(key=lambda row: natural_order(row[1] or row[0]))
    return pd.DataFrame(
        rows, columns=pd.Index(["participant_id", "run", "included", "cause", "reason"])
    )
