"""Brain and behaviour in a few sentences, for the report's first screen."""

from collections.abc import Iterator

import pandas as pd

from ....pipeline.notes import merged
from ....pipeline.wording import counted, name_some
from ...report.page import Answer, anchor_of
from ...studies.brain_behaviour_tables import BrainBehaviour
from ...studies.model_comparison import ALPHA, BY_CONDITION, CONDITIONS, RESPONSE_TIME
from ..left_out import LEFT_OUT_CODES
from .section import TITLE


def link_answers(link: BrainBehaviour) -> list[Answer]:
    """One answer, unless nothing was tested and nothing is in doubt."""
    told = [*_accounts(link.accounts), *_trials(link.trial_links), *_people(link.subject_links)]
    serious = [n for n in link.notes if n.level == "caution" and n.code not in LEFT_OUT_CODES]
    doubts = sorted(merged(serious), key=lambda note: note.code != "errors_account_for_link")
    if not (told or doubts):
        return []
    text = " ".join(told) or "Nothing was tested."
    return [Answer(TITLE, anchor_of(TITLE), text, doubts, rank=1)]


def _accounts(tests: pd.DataFrame) -> Iterator[str]:
    if tests.empty:
        return
    baselines = tests["added"].isin([CONDITIONS, RESPONSE_TIME, BY_CONDITION])
    for account, own in tests.loc[~baselines & tests["p"].notna()].groupby("added", sort=False):
        beside = own["beside"].iloc[0]
        plain, strict = (
            own.loc[own["adds"] & (own["beside"] == each), "region"].astype(str).tolist()
            for each in (beside, BY_CONDITION)
        )
        if not plain:
            yield f"Beyond {beside}, '{account}' improves held-out prediction in no region."
            continue
        text = f"Beyond {beside}, '{account}' improves held-out prediction in {name_some(plain)}"
        if beside == RESPONSE_TIME:
            where = "still does" if strict == plain else f"does in {name_some(strict) or 'none'}"
            text += f". Beyond {BY_CONDITION}, it {where}"
        yield f"{text}."


def _trials(tests: pd.DataFrame) -> Iterator[str]:
    if tests.empty or not len(
        main := tests.loc[tests["beside"] != BY_CONDITION].dropna(subset="p")
    ):
        return
    found = [
        f"{row['parameter']} {'rises' if row['mean'] > 0 else 'falls'} with {row['term']}"
        + " (errors account for that)" * row.get("errors_account", False)
        for row in main.loc[main["p_holm"] <= ALPHA].to_dict("records")
    ]
    yield f"From trial to trial, {name_some(found) or 'no parameter goes with a region'}."


def _people(links: pd.DataFrame) -> Iterator[str]:
    if links.empty:
        return
    found = [
        f"{row['parameter']} goes with {row['measure']} (rho {row['rho']:.2f})"
        + ", though not everyone's is identified" * (not row["identified"])
        for row in links.loc[links["p_fwe"] <= ALPHA].to_dict("records")
    ]
    nothing = f"none of {counted(len(links), 'correlation')} with the parameters holds"
    yield f"Over participants, {name_some(found) or nothing}."
