"""A first `analysis.toml`, drafted from a study's events."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...pipeline.bids.events.answers import correctness
from ...pipeline.bids.events.spellings import describe_near_duplicates
from ...pipeline.bids.levels import meanings_of
from ...pipeline.bids.trials import Trials, join_trials
from ...pipeline.glm.contrasts import contrast_label
from ...pipeline.notes import Note
from ..analyses.first_level.event_notes import (
    condition_notes,
    height_columns,
    height_notes,
    time_notes,
)
from ..analysis import Analysis

_MOST_CONTRASTS = 12
_MOST_LISTED = 40
_USUAL_SHARE = 0.9  # of the runs
_WORDS_IN_A_NAME = 3
_LONGEST_NAME = 38  # letters; two of them must fit in the name of a contrast
_IS_REST = re.compile(
    r"(null|blank|rest|fixation|baseline)([ _-]?(trial|event|block|cross|period)s?)?", re.IGNORECASE
)

_STUDY_REGIONS = """[regions]  # atlas names; `within` keeps the voxels active in the other subjects
hippocampus = { atlas = "anterior hippocampus" }
caudate = { atlas = "caudate" }
parahippocampal = { atlas = "anterior parahippocampal gyrus" }
prefrontal = { atlas = "prefrontal cortex", within = "differentVsSame" }"""

_USUAL_REGIONS = """[regions]  # atlas names, masks or spheres: for region tests and the graph
hippocampus = { atlas = "anterior hippocampus" }
caudate = { atlas = "caudate" }
prefrontal = { atlas = "prefrontal cortex" }"""

_REST = """[events]
rest = true  # no events are read

[regions]  # atlas names, masks or spheres: for the graph, the matrices and seeds
hippocampus = { atlas = "anterior hippocampus" }
precuneus = { atlas = "precuneus" }
prefrontal = { atlas = "prefrontal cortex" }
# parcels = { mask = "atlas-Mine_dseg.nii.gz", each = true }  # a region for each label

[seed_maps.precuneus]  # its correlation with every voxel
seed = "precuneus"
""".strip()

_HEADING = "# Settings for boldtrace; docs/settings.md lists them all."

_CONNECTIVITY = """[connectivity]
method = "images"  # or ges, direct-lingam, ica-lingam, ges-lingam"""


@dataclass(frozen=True)
class Draft:
    """Commented TOML, and the `notes` on it that a user should not miss."""

    text: str
    notes: tuple[Note, ...]


def draft_analysis(task: str, runs: Sequence[Trials], given: Analysis | None = None) -> Draft:
    """With conditions called same and different, the draft is that study's analysis.

    It keeps the `[participants]` and `[events]` settings that are `given`.
    """
    stated = (given or Analysis()).model_dump(mode="json", exclude_defaults=True)
    trials = join_trials(runs) if runs else Trials(pd.DataFrame(), pd.DataFrame())
    names = sorted(map(str, trials.conditions))
    meanings = _meanings(trials, "trial_type")
    spelled, trends = {name.casefold(): name for name in names}, {}
    if {"same", "different"} <= spelled.keys():
        parts = _same_different(trials, spelled["same"], spelled["different"])
    else:
        presence = Counter(str(name) for run in runs for name in run.conditions)
        usual = [name for name in names if presence[name] >= _USUAL_SHARE * len(runs)]
        labels = _labels(names, meanings)
        rest = [name for name in names if _IS_REST.fullmatch(labels[name])]
        trends = _height_trends(trials, labels)
        parts = _any_task(names, usual, rest, labels, trends)
    used = [trend["column"] for trend in trends.values()]
    notes = [*condition_notes(trials), *time_notes(trials.table), *height_notes(trials.table, used)]
    if used:
        notes.append(
            Note.info(
                "heights_as_trend",
                f"The column '{used[0]}' is tested as a trend; conditions are not scaled by it.",
                column=used[0],
            )
        )
    if "trial_type" in trials.table:
        notes += describe_near_duplicates("trial_type", np.asarray(trials.table["trial_type"]))
    opening = [
        _HEADING,
        *_conditions(trials, names, meanings),
        *map(_comment, notes),
        f"task = {_quoted(task)}",
    ]
    people = _lines(stated.get("participants", {}))
    events, questions = _events(trials, stated.get("events", {}))
    sections = ["\n".join(opening), *(["\n".join(["[participants]", *people])] if people else [])]
    text = "\n\n".join([*sections, events, *parts, _CONNECTIVITY]) + "\n"
    return Draft(text, (*notes, *questions))


def draft_rest(task: str, given: Analysis) -> Draft:
    """For runs without events. It keeps the `[participants]` settings that are `given`."""
    people = _lines(given.participants.model_dump(mode="json", exclude_defaults=True))
    sections = [
        f"{_HEADING}\ntask = {_quoted(task)}",
        *(["\n".join(["[participants]", *people])] if people else []),
        _REST,
        _CONNECTIVITY,
    ]
    text = "No events were read, so the draft is for rest: a graph, matrices and a seed map."
    return Draft("\n\n".join(sections) + "\n", (Note.info("drafted_as_rest", text),))


def _meanings(trials: Trials, column: str) -> dict[str, str]:
    """What the sidecar says of a column's values, where those are codes and not words."""
    values = trials.table[column].dropna().unique() if column in trials.table else ()
    found = meanings_of(values, trials.levels.get(column, {}))
    return {code: said for code, said in found.items() if len(code) < 3 or not code[0].isalpha()}


def _conditions(trials: Trials, names: list[str], meanings: Mapping[str, str]) -> list[str]:
    counts = {name: f"{_quoted(name)} ({trials.conditions[name].sum()})" for name in names}
    listed = ", ".join(list(counts.values())[:_MOST_LISTED])
    lines = [f"# Conditions, with their trials in the runs read: {listed}"]
    for name in (name for name in names[:_MOST_LISTED] if name in meanings):
        lines.append(_comment(f"  {_quoted(name)} is {_quoted(meanings[name])}"))
    return lines


def _events(trials: Trials, stated: Mapping[str, Any]) -> tuple[str, list[Note]]:
    """The section, and what it asks: the events do not say how long people had to answer."""
    codes = _meanings(trials, "response") or {"1": "old", "2": "new"}
    examples = {"columns": {"response_time": "RT / 1000"}, "codes": {"response": codes}}
    lines = ["[events]  # for columns with other names, units or codes", *_lines(stated)]
    lines += map(_comment, _lines({k: v for k, v in examples.items() if k not in stated}))
    answers = trials.answers() if len(trials.table) else None
    questions: list[Note] = []
    if "deadline" in stated or answers is None or np.isnan(answers.seconds).all():
        return "\n".join(lines), questions
    if missed := answers.missed.sum():
        questions.append(
            Note.notice(
                "deadline_unknown",
                "If responses had a time limit, state it as events.deadline.",
                missed=missed,
            )
        )
        lines += [
            f"# {missed} of {len(answers.missed)} trials had no response, and the slowest response "
            f"took {np.nanmax(answers.seconds):.3g} s.",
            "# A model's fit takes those trials to be slower than each person's slowest response,",
            "# unless you state the seconds that the experiment allowed for a response:",
            "# deadline = ?",
        ]
    else:
        lines.append("# deadline = 3  # seconds allowed for a response, if there was a limit")
    return "\n".join(lines), questions


def _height_trends(trials: Trials, labels: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """A trend for each condition whose trials differ in the heights that the events give."""
    trends = {
        f"{labels[name]}{contrast_label(column).title()}": {"condition": name, "column": column}
        for column in height_columns(trials.table)[:1]
        for name in labels
        if trials.table.loc[trials.conditions[name], column].nunique() > 1
    }
    return trends if len(trends) <= _MOST_CONTRASTS else {}


def _same_different(trials: Trials, same: str, different: str) -> list[str]:
    table = trials.table
    parts = [_contrasts({"differentVsSame": f"{different} - {same}"})]
    if "left_matching_sequence" in table:
        trend = f'condition = "{different}", column = "left_matching_sequence"'
        parts.append(f"[trends]\nlms = {{ {trend} }}")
    if (correctness(table) >= 0).any():
        parts.append('[glm]\nerrors = "apart"  # "keep" leaves errors in their conditions')
        if {"response", "response_time", "left_matching_sequence", "displacement"} <= set(table):
            regressors = 'regressors = ["serial_steps", "holistic_mismatch"]'
            parts.append(f'[behaviour]\nmodel = "dual-system"\n{regressors}')
    return [*parts, _STUDY_REGIONS]


def _any_task(
    names: list[str],
    usual: list[str],
    rest: list[str],
    labels: Mapping[str, str],
    trends: Mapping[str, Any],
) -> list[str]:
    """A run that lacks a condition is lost to a contrast, so only `usual` ones are combined.

    Among several conditions, those of `rest` are the baseline, and not one of "the others".
    """
    names = [name for name in names if "`" not in name]
    terms = {name: name if name.isidentifier() else f"`{name}`" for name in names}
    common = {name: terms[name] for name in names if name in usual}
    contrasts, baseline = {}, []
    if len(common.keys() - rest) > 1:
        baseline = [common.pop(name) for name in rest if name in common]
    if len(common) == 2:
        first, second = (labels[name] for name in common)
        contrasts[f"{first}Vs{second[0].upper()}{second[1:]}"] = " - ".join(common.values())
    elif 2 < len(common) <= _MOST_CONTRASTS:
        for name in common:
            others = [term for other, term in common.items() if other != name]
            contrasts[f"{labels[name]}VsOthers"] = f"{terms[name]} - {_mean(others)}"
    if len(rare := [name for name in names if name not in usual]) <= _MOST_CONTRASTS:
        contrasts |= {f"{labels[name]}VsBaseline": terms[name] for name in rare}
    if 0 < len(common) <= 4 * _MOST_CONTRASTS:
        means = [_mean(terms) for terms in (list(common.values()), baseline) if terms]
        contrasts["usualVsBaseline" if rare else "allVsBaseline"] = " - ".join(means)
    example = {"load": {"condition": names[0] if names else "name", "column": "a_column"}}
    trend_lines = ["[trends]", *_lines(trends or example)]
    return [
        _contrasts(contrasts),
        "\n".join(trend_lines if trends else map(_comment, trend_lines)),
        '[glm]\nhrf = "spm"\nsmoothing = 6  # mm\nhigh_pass = 128  # seconds',
        '# [behaviour]\n# model = "ddm"\n# regressors = ["surprise"]',
        _USUAL_REGIONS,
    ]


def _contrasts(contrasts: dict[str, str]) -> str:
    lines = (f"{name} = {_quoted(text)}" for name, text in contrasts.items())
    return "\n".join(["[contrasts]  # arithmetic over conditions, tested both ways", *lines])


def _labels(names: list[str], meanings: Mapping[str, str]) -> dict[str, str]:
    """A distinct word for each condition: the start of its meaning, or else its own name."""
    short = {code: " ".join(said.split()[:_WORDS_IN_A_NAME]) for code, said in meanings.items()}
    for spelled in (short, meanings, {}):
        labels = {
            name: _label(spelled.get(name, name), number) for number, name in enumerate(names, 1)
        }
        if len(set(map(str.casefold, labels.values()))) == len(names):
            return labels
    return {name: f"condition{number}" for number, name in enumerate(names, 1)}


def _label(name: str, number: int) -> str:
    has_letters = any(letter.isascii() and letter.isalnum() for letter in name[:_LONGEST_NAME])
    return contrast_label(name[:_LONGEST_NAME]) if has_letters else f"condition{number}"


def _mean(terms: list[str]) -> str:
    return terms[0] if len(terms) == 1 else f"({' + '.join(terms)}) / {len(terms)}"


def _lines(settings: Mapping[str, Any]) -> list[str]:
    """One line of TOML for each key. Its tables are inline, so that comments may follow."""

    def written(value: Any) -> str:
        if isinstance(value, dict):
            return f"{{ {', '.join(_lines(value))} }}"
        return json.dumps(value, ensure_ascii=False)

    return [
        f"{key if re.fullmatch('[A-Za-z0-9_-]+', key) else _quoted(key)} = {written(value)}"
        for key, value in settings.items()
    ]


def _comment(text: str) -> str:
    return "# " + "".join(letter if letter.isprintable() else " " for letter in text)


def _quoted(text: str) -> str:
    """A JSON string is also a TOML string."""
    return json.dumps(text, ensure_ascii=False)
