"""The report's section on brain and behaviour together."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from scipy.special import stdtrit

from ....pipeline.notes import Note, merged
from ...report.figures import COLOURS, drawing
from ...report.page import (
    Section,
    cautions,
    folded,
    heading,
    join,
    paragraph,
    picture,
    source,
    table,
)
from ...studies.brain_behaviour_tables import BrainBehaviour
from ...studies.model_comparison import ALPHA, BY_CONDITION, CONDITIONS, RESPONSE_TIME

TITLE = "Brain and behaviour"

_MOST_PANELS = 12
_MOST_ROWS = 300
_STRONGEST = 10
_ERRORS = (
    "error_contrast is how much larger the response is on errors, in SDs. The columns beside "
    "errors test the link with that difference removed. Where errors account for a link, a region "
    "that merely reacts to them would give the same result."
)


def link_section(
    link: BrainBehaviour, tables: Path, figures: Path, prefix: str = "", scope: str = ""
) -> Section:
    """Links to the files in `tables`, and saves `{prefix}accounts.svg` in `figures`.

    `scope` is a caution that comes first.
    """

    def file(name: str) -> Path:
        return tables / f"{prefix}{name}.tsv"

    notes = merged(link.notes)
    parts = [
        cautions([Note.notice("groups_pooled", scope)] * bool(scope)),
        cautions(notes[:_STRONGEST]),
    ]
    if len(notes) > _STRONGEST:
        parts.append(folded("More notes", cautions(notes[_STRONGEST:_MOST_ROWS])))
    if len(link.accounts):
        parts += _accounts(link, figures / f"{prefix}accounts.svg", file)
    if len(link.trial_links):
        parts += [
            heading("Does a region's response go with behaviour on the same trial?"),
            paragraph(
                "Each mean is the change in the parameter for one SD of the region's response, "
                "after what the condition and response time explain of that response has been "
                "removed. That removal shrinks a true link, so trust the sign more than the size. "
                "The test beside response time is the main one; that by condition is stricter "
                "and much weaker. A link has no direction: the region may follow the decision."
            ),
            table(link.trial_links, file("trial_links")),
            paragraph(_ERRORS) if "error_contrast" in link.trial_links else Markup(),
        ]
    if len(links := link.subject_links):
        survivors = len(links.loc[links["p_fwe"] <= ALPHA])
        strongest = table(
            links.head(min(max(_STRONGEST, survivors), _MOST_ROWS)), file("subject_links")
        )
        parts += [
            heading("Do subjects' parameters go with their region effects and edges?"),
            paragraph(
                f"{survivors} of {len(links)} rank correlations survive the correction for all of "
                "them (p_fwe). Among so many, some are large by chance."
            ),
            strongest if survivors else folded("The strongest correlations", strongest),
        ]
    return Section(TITLE, join(*parts))


def draw_accounts(link: BrainBehaviour, file: Path) -> None:
    """A panel for each region, at most twelve: those where an account gains most surely."""
    tests, own = link.accounts, link.account_gains
    regions = list(dict.fromkeys(tests["region"]))
    if len(regions) > _MOST_PANELS:
        latest = tests.loc[tests["beside"] == tests["beside"].iloc[-1]]
        regions = list(dict.fromkeys(latest.sort_values("p")["region"]))[:_MOST_PANELS]
    columns, steps = min(len(regions), 3), len(tests) // len(set(tests["region"]))
    rows = -(-len(regions) // columns)
    with drawing(file, 3 + 2.2 * columns, 0.4 + rows * (0.6 + 0.32 * steps)) as figure:
        panels = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
        for axes, region in zip(panels, regions, strict=False):
            _panel(axes, tests.loc[tests["region"] == region], own.loc[own["region"] == region])
            axes.set_title(str(region))
        for axes in panels[len(regions) :]:
            axes.set_visible(False)
        figure.supxlabel("Gain in held-out variance explained (%)", fontsize=9)


def _panel(axes: Any, tests: pd.DataFrame, own: pd.DataFrame) -> None:
    steps = tests.to_dict("records")
    for place, step in enumerate(steps):
        gains = own.loc[(own["added"] == step["added"]) & (own["beside"] == step["beside"]), "gain"]
        axes.plot(gains, np.full(len(gains), place + 0.22), "|", color=COLOURS[-1], markersize=4)
        reach = stdtrit(step["n"] - 1, 0.975) * step["standard_error"]
        colour, face = (COLOURS[0], COLOURS[0]) if step["adds"] else ("0.35", "white")
        axes.errorbar(step["gain"], place, xerr=reach, fmt="o", color=colour, mfc=face, ms=5)
    axes.set_xscale("symlog", linthresh=1)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.axvline(0, color="0.8", linewidth=0.8, zorder=0)
    axes.set_yticks(range(len(steps)), [_label(step) for step in steps])
    axes.set_ylim(len(steps) - 0.4, -0.6)


def _label(step: dict[Any, Any]) -> str:
    if step["added"] == CONDITIONS:
        return "trials, by condition"
    if step["added"] in (RESPONSE_TIME, BY_CONDITION):
        return f"+ {step['added']}"
    return f"{step['added']}, beside {step['beside']}"


def _accounts(link: BrainBehaviour, figure: Path, file: Callable[[str], Path]) -> list[Markup]:
    draw_accounts(link, figure)
    tests = link.accounts
    parts = [
        heading("Which account explains each region?"),
        paragraph(
            "We ask whether each part, added to a design that lacks it, improves the "
            "prediction of held-out data. Many model quantities are nearly a function of response "
            "time within each condition, so an account that adds beside response time by condition"
            " is on firmer ground than one that adds beside response time alone."
        ),
        table(_verdicts(tests), file("accounts"))
        if tests["p"].notna().to_numpy().any()
        else Markup(),
        picture(
            figure,
            "Mean gain with its 95% interval; filled where it is above zero after Holm's "
            "correction over the regions, and over the accounts beside one baseline. Ticks are "
            "subjects. The scale is logarithmic beyond 1%. A part that explains nothing has a "
            "slightly negative gain.",
        ),
        source(file("account_gains")),
        folded("All comparisons", table(tests.head(_MOST_ROWS), file("accounts"))),
    ]
    if len(link.account_coefficients):
        parts += [
            paragraph(
                "Each quantity's coefficient, in percent signal change per SD of the quantity (a "
                "duration's is per second), beside the conditions, any response time and the rest "
                "of its account. In a noisy region this test finds effects that are too small to "
                "improve a prediction. p_holm is corrected over all regions and quantities in this "
                "table. The region tests correct each quantity over the regions alone, so the same "
                "test can have a smaller corrected p there."
            ),
            table(link.account_coefficients.head(_MOST_ROWS), file("account_coefficients")),
        ]
    return parts


def _verdicts(tests: pd.DataFrame) -> pd.DataFrame:
    """A row for each region, and a column for each comparison."""
    rows: dict[Any, dict[str, str]] = {}
    for step in tests.to_dict("records"):
        verdict = "not tested" if pd.isna(step["p"]) else "yes" if step["adds"] else "no"
        rows.setdefault(step["region"], {})[_label(step)] = verdict
    return pd.DataFrame([{"region": region} | verdicts for region, verdicts in rows.items()])
