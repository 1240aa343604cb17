"""Whether the behavioural model fits, in a few sentences for the report's first screen."""

from collections.abc import Sequence

from ....models.predictive_checks import EVERYONE
from ....models.results import Fit
from ....pipeline.notes import Note
from ...report.page import Answer, anchor_of
from ..left_out import LEFT_OUT_CODES

TITLE = "Behaviour"

_VERDICTS = {"fit_adequate": "fits", "fit_misses": "does not fit"}
_POOLED_MISFITS = f"misfit and participant_id == {EVERYONE!r}"


def fit_answer(fits: Sequence[Fit]) -> Answer:
    """The verdict of the first fit's predictive checks, and those of its rivals in a word."""
    fit, *rivals = fits
    told = [
        f"'{fit.label}' {_verdict(fit)}.",
        *(note.message for note in fit.notes if note.code in _VERDICTS),
        *(f"Its rival '{rival.label}' {_verdict(rival)}." for rival in rivals),
    ]
    said = {*_VERDICTS, *LEFT_OUT_CODES}
    doubts = [note for note in fit.notes if note.level == "caution" and note.code not in said]
    if _verdict(fit) == _VERDICTS["fit_misses"]:
        text = "Its parameters, and any regressors from it, may be distorted by what it lacks."
        doubts.insert(0, Note.caution("fit_misses", text, model=fit.label))
    doubts.sort(key=lambda note: note.code != "pooling_not_converged")
    return Answer("Behavioural model", anchor_of(TITLE), " ".join(told), doubts, rank=1)


def _verdict(fit: Fit) -> str:
    if not fit.any_converged:
        return "did not converge, so there is no verdict on it"
    missed = set(fit.checks.query(_POOLED_MISFITS)["statistic"]) if len(fit.checks) else set()
    if missed == {"share of no response"}:
        return "fits the responses and their times, but not how many trials had no response"
    found = (_VERDICTS[note.code] for note in fit.notes if note.code in _VERDICTS)
    return next(found, "was not checked against the data")
