"""The subjects on whom a significant result hangs."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Array
from ...notes import Note
from ...wording import listed
from ..design import GroupDesign
from ..factorial.features import estimate_features

_MOST_NAMED = 3


def p_without_each(effects: Array, variances: Array | None, design: GroupDesign) -> Array:
    """Uncorrected p [person left out, feature] of `effects` [scan, (component,) feature]."""
    person = design.person.reshape(-1, *[1] * (effects.ndim - 1))
    return np.array(
        [
            estimate_features(np.where(person == one, np.nan, effects), variances, design).p
            for one in range(len(design.people))
        ]
    )


def hangs_on(survives: Array, participant_ids: Sequence[str]) -> list[str]:
    """Those without whom a result does not survive, given whether it does for each."""
    return [name for name, holds in zip(participant_ids, survives, strict=True) if not holds]


def hanging_notes(result: str, names: Sequence[str], **values: object) -> list[Note]:
    """A note that names a few subjects. Many mean that p is close to the level.

    `result` opens the sentence, as in "Cluster 2".
    """
    if not names:
        return []
    if len(names) > _MOST_NAMED:
        text = f"{result} is borderline: it is lost without any one of {len(names)} subjects."
        return [Note.caution("borderline", text, count=len(names), **values)]
    whom = "that subject" if len(names) == 1 else "any one of them"
    text = f"{result} hangs on {listed(names)}: it is not significant without {whom}."
    return [Note.caution("hangs_on_participant", text, participants=names, **values)]
