"""The diffusion model of a go/no-go task (Gomez, Ratcliff and Perea 2007).

The upper bound is a press. The lower one is a decision to withhold, whose time is never seen: all
that a trial without a press shows is that the upper bound was not the first reached in time.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...pipeline.arrays import Array
from ...pipeline.bids.events.answers import DECLARED, find_answers, words_of
from ...pipeline.errors import InputError
from ...pipeline.notes import Note
from ..model import Coded, Columns, Parameter
from ..settings import BehaviourSettings, changed
from . import responses
from .ddm import Diffusion

#: One distribution of times cannot tell these from the other parameters.
_VARIABILITIES = ("drift_sd", "start_range", "non_decision_range")


class GoNoGo(Diffusion):
    """A press has the outcome 1, and a trial without one is `MISSED`."""

    name = "ddm-go-no-go"
    roles = ("response_time",)
    answers = ("withheld", "pressed")

    def process_parameters(self) -> tuple[Parameter, ...]:
        return tuple(
            replace(each, default=0, formula=None) if each.name in _VARIABILITIES else each
            for each in super().process_parameters()
        )

    def learn_coding(self, table: pd.DataFrame, settings: BehaviourSettings) -> dict[str, Any]:
        if settings.slowest:
            cause = "A limit on slow responses would leave out every trial without a press."
            raise InputError(cause, "Give it as events.deadline instead.")
        responses.check_units(table, settings)
        pressed = _presses(table, settings.deadline)
        keys = pd.Series(words_of(table, "response")[pressed["response"].notna()]).value_counts()
        if len(keys) > 1 and keys.iloc[1] > 0.1 * keys.sum():
            cause = f"Both '{keys.index[0]}' and '{keys.index[1]}' are responses with times."
            remedy = "Use ddm for two keys. If they are one response, merge them with events.codes."
            raise InputError(cause, remedy)
        coding = super().learn_coding(pressed, changed(settings, correct={}, upper=None))
        # Among the stimuli are those that nobody pressed for.
        shown = responses.few_stimuli(pressed.drop(columns=["response", "response_time"]), settings)
        if len(shown) < 2 and not any("~" in written for written in settings.parameters):
            cause = "No column of a few stimuli says which trials are go and which no-go."
            raise InputError(cause, "Name it with --column stimulus=NAME.")
        text = (
            "A press is at the upper bound. A trial of any kind without a press reached the "
            "lower bound or ran out of time."
        )
        notes = [Note.info("go_no_go", text), *responses.timing_notes(coding)]
        return coding | {"stimuli": shown, "notes": notes}

    def code_outcomes(self, table: pd.DataFrame) -> Coded:
        return super().code_outcomes(_presses(table, self.coding["deadline"]))

    def start(self, data: Columns) -> Mapping[str, Array | float]:
        return {**super().start(data), "drift": 0.5, "boundary": 1.3}

    def decisions(self) -> range:
        return range(1, 2)

    def lapse_shares(self) -> Array:
        return np.array([0.0, 1.0])

    def density(self, values: Columns, data: Columns) -> Array:
        return super().density(values, data) * (data["outcome"] == 1)

    def cumulative(self, values: Columns, data: Columns) -> Array:
        return super().cumulative(values, data) * (data["outcome"] == 1)

    def simulate(self, values: Columns, data: Columns, random: np.random.Generator) -> Columns:
        drawn = super().simulate(values, data, random)
        seen = np.where(drawn["outcome"] == 1, drawn["response_time"], np.inf)
        return {**drawn, "response_time": seen}


def _presses(table: pd.DataFrame, deadline: float | None) -> pd.DataFrame:
    """The trials as if each called for a press, and as if nothing were scored right or wrong."""
    seconds = find_answers(table, deadline).seconds
    is_press = ~np.isnan(seconds) & ~pd.Index(words_of(table, "response")).isin(responses.NO_GO)
    return table.filter(["participant_id", "run", "stimulus"]).assign(
        response=np.array([np.nan, "pressed"], object)[is_press.astype(int)],
        response_time=np.where(is_press, seconds, np.nan),
        **{DECLARED: 1},
    )
