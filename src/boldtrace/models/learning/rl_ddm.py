"""A diffusion whose drift is the difference between two learnt values (Pedersen et al. 2017)."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...pipeline.arrays import Array
from ...pipeline.errors import InputError
from ..choice.options import find_options
from ..model import Coded, Columns, Parameter, Quantity, take
from ..rt.ddm import Diffusion
from ..rt.responses import MISSED, USUAL_PAIRS
from ..settings import BehaviourSettings, changed
from . import delta_rule, feedback

#: These are 0 or 1/2 unless given a formula, as in the published model.
_FIXED = {"drift": 0, "start": 0.5, "drift_sd": 0, "start_range": 0, "non_decision_range": 0}


class LearningDiffusion(Diffusion):
    """`drift` is a constant part, and `recall` adds the learnt part as `learnt_drift`."""

    name = "rl-ddm"
    sequential = True
    choices = delta_rule.CHOICES

    @classmethod
    def reshape(cls, table: pd.DataFrame) -> pd.DataFrame:
        """A `trial_type` is not taken for the cue: it may name phases that share their values."""
        return table

    def process_parameters(self) -> tuple[Parameter, ...]:
        unit, meaning = 1 / delta_rule.outcome_span(self.coding), "drift for each unit of value"
        return (
            *delta_rule.learning_parameters(self.coding, self.option("rates")),
            Parameter("drift_scale", 0, 100 * unit, 3 * unit, meaning, scale=1.5 * unit),
            *(
                replace(each, formula=None, default=_FIXED[each.name])
                if each.name in _FIXED
                else each
                for each in super().process_parameters()
            ),
        )

    def learn_coding(self, table: pd.DataFrame, settings: BehaviourSettings) -> dict[str, Any]:
        given = find_options(table, settings.deadline) or feedback.listed_options(table)
        if settings.upper is None and given:  # the model treats the two bounds alike
            usual = [pair[1] for pair in USUAL_PAIRS if set(given) <= set(pair)]
            settings = changed(settings, upper=[*usual, given[-1]][0])
        shown = (
            table if "response" in table else table.assign(response=np.resize(given, len(table)))
        )
        coding = super().learn_coding(shown, settings)
        if coding["scored"]:
            cause = "In 'rl-ddm' the bounds are the two options, and cannot be right and wrong."
            raise InputError(cause, "Leave behaviour.upper out.")
        learnt = feedback.learn_feedback(table, coding["responses"], self.option("reset"))
        notes = [note for note in coding["notes"] if note.code != "no_stimulus"]
        return coding | learnt | {"notes": notes + learnt["notes"]}

    def code_design(self, table: pd.DataFrame) -> Coded:
        return super().code_design(table) | feedback.code_design(table, self.coding)

    def code_outcomes(self, table: pd.DataFrame) -> Coded:
        coded = super().code_outcomes(table) | feedback.code_feedback(table, self.coding)
        # Rows that are not scored stay for what they teach, so they need a time that is harmless.
        lost = np.any(list(coded.dropped.values()), axis=0)
        outcome, time = coded.columns["outcome"], coded.columns["response_time"]
        return coded | Coded(
            {
                "outcome": np.where(lost, MISSED, outcome),
                "response_time": np.where(lost, 1e-3, time),
            }
        )

    def decode_outcomes(self, outcomes: Columns) -> dict[str, Array]:
        return super().decode_outcomes(outcomes) | {"outcome": outcomes["reward"]}

    def start(self, data: Columns) -> Mapping[str, Array | float]:
        return {**super().start(data), "drift": 0.0}

    def other_starts(self, data: Columns) -> list[Mapping[str, Array | float]]:
        unit, guess = 1 / delta_rule.outcome_span(self.coding), self.start(data)
        return [
            {**guess, "learning_rate": rate, "negative_learning_rate": rate, "drift_scale": scale}
            for rate, scale in ((0.02, 15 * unit), (0.7, unit))
        ]

    def recall(self, values: Columns, data: Columns) -> Columns:
        return _with_drift(values, delta_rule.learnt_values(values, data, self.coding)[0])

    def process(self, values: Columns, data: Columns) -> Columns:
        drift = values["drift"] + values["learnt_drift"]
        return {**super().process(values, data), "drift": drift}

    def likelihood(self, values: Columns, data: Columns) -> Array:
        values = self.recall(values, data)
        if (scored := data["weight"] > 0).all():
            return super().likelihood(values, data)
        likelihood = np.ones(len(scored))
        likelihood[scored] = super().likelihood(take(values, scored), take(data, scored))
        return likelihood

    def chance_of_lapse(self, values: Columns, data: Columns) -> Array:
        return super().chance_of_lapse(self.recall(values, data), data) * (data["weight"] > 0)

    def draw(self, values: Columns, data: Columns, random: np.random.Generator) -> Columns:
        times, one_trial = np.empty(len(data["step"])), super().draw

        def respond(rows: Array, learnt: Array, _: Array) -> Array:
            drawn = one_trial(_with_drift(take(values, rows), learnt), take(data, rows), random)
            times[rows] = drawn["response_time"]
            return drawn["outcome"]

        played = delta_rule.play(values, data, self.coding, respond)
        return played | {"outcome": played["choice"], "response_time": times}

    def draw_next(self, values: Columns, data: Columns, random: np.random.Generator) -> Columns:
        return super().draw(values, data, random)

    def quantities(self) -> tuple[Quantity, ...]:
        own = [replace(each, depends_on=()) for each in super().quantities()]
        return *delta_rule.QUANTITIES, *own

    def trialwise(self, values: Columns, data: Columns) -> Columns:
        learnt, _ = delta_rule.learnt_values(values, data, self.coding)
        answered = {**data, "outcome": np.maximum(data["outcome"], 0)}
        total = values["drift"] + _with_drift(values, learnt)["learnt_drift"]
        plain = {**values, "drift": total, "learnt_drift": np.zeros(len(total))}
        timed = super().trialwise(plain, answered)
        timed = {name: np.where(data["outcome"] == MISSED, np.nan, timed[name]) for name in timed}
        return timed | delta_rule.trial_quantities(learnt, data)


def _with_drift(values: Columns, learnt: Array) -> Columns:
    return {**values, "learnt_drift": values["drift_scale"] * (learnt[:, 1] - learnt[:, 0])}
