"""The action that gives each region's cell means and time courses, by group and session."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ....pipeline import output_names
from ....pipeline.errors import BoldtraceError
from ....pipeline.glm.estimates import Effects, effects_at_mean_speed, subject_effects
from ....pipeline.glm.fit import summarise_run
from ....pipeline.glm.model import TaskModel
from ....pipeline.notes import Note, store_notes
from ....pipeline.outputs import write_json
from ....pipeline.tables import read_table, write_table
from ....pipeline.wording import name_some
from ....rois import responses
from ...stages.step import Context
from ..cohort import Cohort, Reading, RunData
from ..group.questions import Question, groupings

_RESPONSE = 20  # seconds in which the response to a brief event has all but ended

#: A participant, and one of their sessions or else None for all together.
_Part = tuple[str, str | None]


def write(
    context: Context,
    cohort: Cohort,
    reading: Reading,
    model: TaskModel,
    asked: Sequence[Question],
) -> None:
    cohort, folder = cohort.after(context), cohort.folder
    data = {name: list(map(reading.data, runs)) for name, runs in cohort.runs.items()}
    series = {
        run.name: read_table(folder.run_file(run, output_names.REGION_SERIES))
        for run in cohort.all_runs
    }
    regions = list(next(iter(series.values())))
    durations = [
        one.trials.table["duration"].to_numpy(float) for own in data.values() for one in own
    ]
    seconds = _RESPONSE + round(np.median(np.nan_to_num(np.concatenate(durations))))

    compared = any(question.compares for question in asked)
    fitted, _ = _fit(data, series, responses.amplitude_model(model), compared)
    shaped, faults = _fit(data, series, responses.time_course_model(model, seconds), compared)
    cells = _rows({k: responses.amplitudes(one, model, regions) for k, one in fitted.items()})
    courses = _rows(
        {
            part: responses.time_courses(one, model, regions, data[part[0]][0].scan.repetition_time)
            for part, one in shaped.items()
        }
    )
    groups, keys = groupings(asked), ["session", "region", "cell"]
    means = responses.means_by_group(cells, keys, groups)
    write_table(folder.group_file(output_names.REGION_CELLS), cells)
    write_table(folder.group_file(output_names.REGION_MEANS), means)
    write_table(
        folder.group_file(output_names.REGION_TIME_COURSES),
        responses.means_by_group(courses, [*keys, "time"], groups),
    )
    notes = _lacking(cells.loc[cells["cell"].isin(responses.shaped_cells(model))], courses, faults)
    write_json(folder.group_file(output_names.REGION_MEANS_SIDECAR), store_notes(notes))


def _fit(
    data: Mapping[str, Sequence[RunData]],
    series: Mapping[str, pd.DataFrame],
    model: TaskModel,
    compared: bool,
) -> tuple[dict[_Part, Effects], list[str]]:
    """Each participant's effects, and the causes for which some have none."""
    sessions = sorted({one.run.session or "" for own in data.values() for one in own})
    whole, apart, faults = {}, {}, []
    for name, runs in data.items():
        try:
            fits = [
                summarise_run(
                    series[one.run.name].to_numpy(float), one.trials, one.scan, model, one.confounds
                )
                for one in runs
            ]
            whole[name, None] = [subject_effects([("", fit) for fit in fits])]
            for label in filter(None, sessions if len(sessions) > 1 else ()):
                own = [("", f) for f, r in zip(fits, runs, strict=True) if r.run.session == label]
                apart[name, label] = [subject_effects(own)]
        except BoldtraceError as error:
            faults.append(error.cause)
    moved = effects_at_mean_speed(whole, compared) | effects_at_mean_speed(apart)
    return {part: effects for part, (effects,) in moved.items()}, list(dict.fromkeys(faults))


def _rows(tables: Mapping[_Part, pd.DataFrame]) -> pd.DataFrame:
    parts = [t.assign(participant_id=p, session=s) for (p, s), t in tables.items() if len(t)]
    first = ["participant_id", "session", "region", "cell"]
    rows = pd.concat(parts) if parts else pd.DataFrame(columns=[*first, "time", "effect"])
    return rows.loc[:, list(dict.fromkeys([*first, *rows]))].reset_index(drop=True)


def _lacking(cells: pd.DataFrame, courses: pd.DataFrame, faults: list[str]) -> list[Note]:
    known = set(zip(courses["participant_id"], courses["cell"], strict=True))
    pairs = zip(cells["participant_id"], cells["cell"], strict=True)
    if not (people := list(dict.fromkeys(one[0] for one in pairs if one not in known))):
        return []
    cause = " ".join(faults[:3]) or "Too few or too regular trials cannot give every delay."
    text = (
        f"Time courses cannot be estimated for {name_some(people)}, in some or all cells. {cause}"
    )
    return [Note.notice("time_courses_missing", text, participants=people)]
