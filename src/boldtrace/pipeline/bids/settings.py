"""Settings that say how to read events."""

import re
from typing import Literal

from pydantic import Field

from ..settings import Settings

Role = Literal[
    "participant_id",
    "onset",
    "duration",
    "trial_type",
    "stimulus",
    "response",
    "response_time",
    "confidence",
    "rating",
    "remember_know",
    "count",
]
#: Only learning models read these, so a column of such a name keeps its spelling and other uses.
LearningRole = Literal["outcome", "outcome_onset", "outcome_duration", "block", "run", "session"]


class Attachment(Settings):
    row: str = Field(description="The `trial_type` of the later row that holds the value.")
    column: str = Field(description="The column of that row to take.")


class Join(Settings):
    table: str = Field(
        description='`"task-NAME"` for the participant\'s events of another task, or the path of a '
        "table. One with a `participant_id` column gives each participant their own rows."
    )
    on: tuple[str, ...] = Field(
        min_length=1, description="The columns, in both tables, whose values must match."
    )
    columns: dict[str, str] = Field(
        min_length=1,
        description="Each new column, as a column of that table or an expression over it: `{ later "
        '= "response" }`. A row without a match gets no value.',
    )

    @property
    def task(self) -> str | None:
        """The task that `table` names, unless it is a file."""
        found = re.fullmatch(r"task-([A-Za-z0-9+]+)", self.table)
        return found[1] if found else None


class EventSettings(Settings):
    rest: bool = Field(
        default=False,
        description="Read no events, as for resting state. It is set for you if no run of the task "
        "has any.",
    )
    columns: dict[Literal[Role, LearningRole], str] = Field(
        default={},
        description="An expression over the table's own columns for a role: `{ response_time = "
        '"RT / 1000" }`. Times must come out in seconds.',
    )
    codes: dict[str, dict[str, str | int | float]] = Field(
        default={},
        description='What a column\'s codes stand for: `{ response = { 1 = "old", 2 = "new" } }`. '
        'A code that stands for `"n/a"` is missing.',
    )
    missing: tuple[str, ...] = Field(
        default=(), description="Further spellings of a missing value, in any column."
    )
    sheet: str | tuple[str, ...] | None = Field(
        default=None,
        description=(
            "The sheet of a workbook that holds the trials, or a list of sheets. By default, it "
            "is the only sheet that has responses."
        ),
    )
    trial: str | tuple[str, ...] | None = Field(
        default=None,
        description="Where a trial has several rows, the `trial_type` (or list of them) that "
        "starts it. The other rows are modelled as events of no interest.",
    )
    attach: dict[str, Attachment] = Field(
        default={},
        description="Columns to take from a later row of the same trial: `{ confidence = { row = "
        '"confidence", column = "key" } }`.',
    )
    join: tuple[Join, ...] = Field(
        default=(), description="Columns to take from another task's events, or from a file."
    )
    previous: dict[str, str] = Field(
        default={},
        description=(
            "New columns that hold what a column or an expression was on the run's previous "
            'trial, kept or not: `{ after_error = "correct == 0" }`. A run\'s first trial has no '
            "value."
        ),
    )
    z_scores: dict[str, str] = Field(
        default={},
        description=(
            "New columns that hold the z score of a column or an expression, computed over all of "
            'a participant\'s trials in a run: `{ slowness = "log(response_time)" }`. With `keep`, '
            "they set outliers apart."
        ),
    )
    ignore: tuple[str, ...] = Field(
        default=(),
        description="Values of `trial_type` that are not events, such as rest: they stay in the "
        "baseline.",
    )
    keep: str | None = Field(
        default=None,
        description=(
            "An expression that a trial must meet. Excluded trials are counted, and modelled "
            "apart in the GLM. A trial with no response is kept, unless the expression would be "
            "false for it whatever its response and time. To drop such trials, write `not "
            "missing(response_time)`."
        ),
    )
    calls_for_response: str | None = Field(
        default=None,
        description=(
            'An expression that is true for the trials on which a response is due: `"trial_type '
            "!= 'stop'\"`. Only those trials can count as omissions. By default, a kind of trial "
            "that is seldom answered is taken to need no response."
        ),
    )
    deadline: float | None = Field(
        default=None,
        gt=0,
        description=(
            "Seconds allowed for a response. A later response counts as an omission. A fit treats "
            "omissions as censored at this time, or without it at each participant's slowest "
            "response."
        ),
    )
