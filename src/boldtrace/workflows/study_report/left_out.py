"""The runs and participants that the results are without."""

from collections import defaultdict

import pandas as pd
from markupsafe import Markup

from ...pipeline import output_names
from ...pipeline.bids.layout import Cause
from ...pipeline.notes import Note
from ...pipeline.wording import counted, listed, name_some
from ..analyses.left_out import describe_left_out, runs_table
from ..analyses.results import Results
from ..report import page

_MOST_AT_THE_TOP = 4
_IN_METHODS: dict[Cause, str] = {
    "excluded": "excluded by the analyst",
    "absent": "not preprocessed",
    "motion": "past the limit on motion",
    "censored": "past the limit on censored volumes",
    "duplicate": "stored under two participants",
    "input": "damaged or incomplete",
    "preprocessing": "failed in preprocessing",
    "model": "could not be modelled",
    "failure": "without results",
}


def left_out_cautions(results: Results) -> list[Note]:
    """For the top of the report. What the user excluded gets one line."""
    unasked = [one for one in results.left_out if one.cause != "excluded"]
    lines = describe_left_out(unasked, results.runs)
    if results.runs and len(lines) > _MOST_AT_THE_TOP:
        more = len(lines) - _MOST_AT_THE_TOP
        rest = Note.caution("more_left_out", f"{more} more are under Left out.", count=more)
        lines[_MOST_AT_THE_TOP:] = [rest]
    if excluded := _by_cause(results).get("excluded"):
        lines.append(
            Note.info(
                "excluded",
                f"Excluded as asked: {name_some(excluded, _MOST_AT_THE_TOP)}.",
                names=excluded,
            )
        )
    return lines


def left_out_section(results: Results) -> page.Section:
    table = runs_table({}, results.left_out)
    names = table["run"].fillna(table["participant_id"])
    unbroken = Markup('<span style="white-space: nowrap">{}</span>').format
    short = names.str.replace(f"_task-{results.folder.task}", "")
    table["run"] = pd.Series(map(unbroken, short), table.index, object)
    text = (
        "These runs enter no map, region test or graph, and their trials enter no behavioural fit. "
        "The file lists them beside those that are included."
    )
    shown = page.table(
        table.loc[:, ["run", "cause", "reason"]], results.folder.group_file(output_names.RUNS)
    )
    return page.Section("Left out", page.join(page.paragraph(text), shown))


def left_out_methods(results: Results) -> str:
    if not results.left_out:
        return ""
    runs = sum(one.participant_id in results.runs for one in results.left_out)
    sizes = [counted(len(results.missing), "participant")] if results.missing else []
    sizes += [f"{counted(runs, 'run')} of those included"] if runs else []
    causes = [f"{_IN_METHODS[why]}: {listed(names)}" for why, names in _by_cause(results).items()]
    return f"These counts leave out {listed(sizes)} ({'; '.join(causes)})."


def _by_cause(results: Results) -> dict[Cause, list[str]]:
    """A participant who lost every run to one cause is named in place of those runs."""
    causes, names = defaultdict(set), defaultdict(dict)
    for one in results.left_out:
        causes[one.participant_id].add(one.cause)
    for one in results.left_out:
        is_whole = one.participant_id in results.missing and len(causes[one.participant_id]) == 1
        name = one.participant_id if is_whole or not one.run else one.run
        names[one.cause][name.replace(f"_task-{results.folder.task}", "")] = None
    return {cause: list(own) for cause, own in names.items()}
