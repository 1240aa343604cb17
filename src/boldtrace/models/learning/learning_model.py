"""The bases of models whose trials depend on earlier ones."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ...pipeline.arrays import Array
from ...pipeline.errors import InputError
from ...pipeline.notes import Note
from ...pipeline.wording import quote_some
from ..choice.choice_model import ChoiceModel
from ..model import Coded, Columns, draw_category, take
from ..rt.responses import MISSED
from ..settings import BehaviourSettings
from . import feedback
from .sequence import RESETS, side_by_side

Memory = dict[str, Array]


class FeedbackModel(ChoiceModel):
    """Choices between options whose outcomes are learnt, with each participant's rows in order.

    `data` has `step`, which counts from 0 in each block, `cue`, `choice` and `reward`. A missed
    trial keeps its row, with the choice `MISSED`; a trial without feedback has a reward of NaN.
    """

    sequential = True
    choices: ClassVar[Mapping[str, tuple[str, ...]]] = {"reset": RESETS}

    @property
    def n_cues(self) -> int:
        return max(len(self.coding["cues"]), 1)

    @property
    def n_options(self) -> int:
        return len(self.coding["options"])

    def find_options(self, table: pd.DataFrame, settings: BehaviourSettings) -> list[str]:
        given = feedback.sift_responses(table, super().find_options(table, settings))[0]
        listed = feedback.listed_options(table)
        if listed and not set(given) <= set(listed):
            raise InputError(
                f"The response '{min(set(given) - set(listed))}' is none of the options that the "
                f"table's columns name, such as '{listed[0]}'.",
                "Give the chosen option's own label as the response, or rename those columns.",
            )
        return listed or given

    def learn_coding(self, table: pd.DataFrame, settings: BehaviourSettings) -> dict[str, Any]:
        coding = super().learn_coding(table, settings)
        reset = self.option("reset") if "reset" in self.choices else RESETS[0]
        learnt = feedback.learn_feedback(table, coding["options"], reset)
        given = super().find_options(table, settings)
        misses = feedback.sift_responses(table, given)[1]
        strays = [word for word in given if word not in (*coding["options"], *misses)]
        notes = [note for note in coding["notes"] if note.code != "rare_options"] + learnt["notes"]
        if misses:
            text = (
                f"Taken for omissions: the responses {quote_some(misses)}. If one is an "
                "option, give it another name in events.codes.response."
            )
            notes.append(Note.notice("miss_codes", text, codes=misses))
        if strays:
            text = (
                f"Taken for stray keys, since hardly anybody gave them: {quote_some(strays)}. To "
                "state the options, give the columns option_1, option_2 and so on."
            )
            notes.append(Note.notice("stray_keys", text, responses=strays))
        return coding | learnt | {"misses": misses, "notes": notes}

    def code_design(self, table: pd.DataFrame) -> Coded:
        return super().code_design(table) | feedback.code_design(table, self.coding)

    def code_outcomes(self, table: pd.DataFrame) -> Coded:
        table = feedback.without_misses(table, self.coding["misses"])
        return super().code_outcomes(table) | feedback.code_feedback(table, self.coding)

    def decode_outcomes(self, outcomes: Columns) -> dict[str, Array]:
        return super().decode_outcomes(outcomes) | {"outcome": outcomes["reward"]}

    def draw_next(self, values: Columns, data: Columns, random: np.random.Generator) -> Columns:
        return ChoiceModel.draw(self, values, data, random)


class LearningModel(FeedbackModel):
    """A learning model that is written one trial at a time, for many blocks side by side.

    Each method gets `values` and `trial`, whose arrays have one entry for each block, and
    `memory`, whose arrays have the blocks along their first axis. `trial` has `cue`, `step` and the
    model's `attributes`; only `learn` sees the `choice` and its `reward`. The likelihood, the
    simulator and the trial-wise quantities all follow from these methods.
    """

    @abstractmethod
    def begin(self, values: Columns, trial: Columns) -> Memory:
        """The memory before a block's first trial."""

    @abstractmethod
    def choose(self, memory: Memory, values: Columns, trial: Columns) -> Array:
        """[block, option]: each option's probability, or any weight in proportion to it."""

    @abstractmethod
    def learn(self, memory: Memory, values: Columns, trial: Columns) -> Columns | None:
        """Change `memory` after a choice and its reward. Return any of `quantities`."""

    def wait(self, memory: Memory, values: Columns, trial: Columns) -> None:
        """Change `memory` after a trial that was missed or had no feedback. By default, not."""

    def probabilities(self, values: Columns, data: Columns) -> Array:
        return self._follow(values, data)[0]

    def trialwise(self, values: Columns, data: Columns) -> Columns:
        blank = {each.name: np.full(len(data["step"]), np.nan) for each in self.quantities()}
        return blank | self._follow(values, data)[1]

    def draw(self, values: Columns, data: Columns, random: np.random.Generator) -> Columns:
        payoffs = feedback.payoff_table(data, self.n_options)
        choice, reward = np.empty(len(payoffs), np.int64), np.empty(len(payoffs))

        def respond(rows: Array, chances: Array) -> tuple[Array, Array]:
            choice[rows] = draw_category(chances, random)
            reward[rows] = payoffs[rows, choice[rows]]
            return choice[rows], reward[rows]

        self._play(values, data, respond)
        return {"outcome": choice, "choice": choice, "reward": reward}

    def _follow(self, values: Columns, data: Columns) -> tuple[Array, dict[str, Array]]:
        return self._play(
            values, data, lambda rows, _: (data["choice"][rows], data["reward"][rows])
        )

    def _play(
        self, values: Columns, data: Columns, respond: Callable[[Array, Array], tuple[Array, Array]]
    ) -> tuple[Array, dict[str, Array]]:
        """Each row's probabilities and quantities, as `respond` gives the choices and rewards."""
        offered = feedback.on_offer(data, self.n_options)
        known = {name: data[name] for name in ("cue", "step", *self.attributes)}
        chances, quantities, memory = np.empty(offered.shape), dict[str, Array](), Memory()
        for step, rows in enumerate(side_by_side(data["step"])):
            own, trial = take(values, rows), take(known, rows)
            memory = memory if step else self.begin(own, trial)
            memory = {name: held[: len(rows)] for name, held in memory.items()}
            weights = self.choose(memory, own, trial) * offered[rows]
            chances[rows] = weights / weights.sum(axis=1, keepdims=True)
            trial["choice"], trial["reward"] = respond(rows, chances[rows])
            taught = (trial["choice"] != MISSED) & ~np.isnan(trial["reward"])
            _on_some(self.wait, ~taught, memory, own, trial)
            for name, column in _on_some(self.learn, taught, memory, own, trial).items():
                if name not in quantities:
                    quantities[name] = np.full(len(chances), np.nan)
                quantities[name][rows[taught]] = column
        return chances, quantities


def _on_some(
    change: Callable[[Memory, Columns, Columns], Columns | None],
    blocks: Array,
    memory: Memory,
    values: Columns,
    trial: Columns,
) -> Columns:
    """Let `change` act on the memory of these blocks alone."""
    if blocks.all():
        return change(memory, values, trial) or {}
    if not blocks.any():
        return {}
    part = take(memory, blocks)
    found = change(part, take(values, blocks), take(trial, blocks))
    for name, held in part.items():
        memory[name] = memory[name].astype(held.dtype)
        memory[name][blocks] = held
    return found or {}
