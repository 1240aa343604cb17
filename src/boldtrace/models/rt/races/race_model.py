"""The base of races: an accumulator for each of two or more responses, and the first one wins."""

import re
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ....pipeline.arrays import Array
from ....pipeline.bids.events.answers import SCORE_PAIRS, words_of
from ....pipeline.bids.events.roles import relabel
from ....pipeline.bids.index import natural_order
from ....pipeline.errors import InputError, suggest
from ....pipeline.notes import Note
from ...choice.options import chosen_options, find_options, option_notes
from ...model import Coded, Columns, Parameter, Quantity, take
from ...settings import BehaviourSettings
from .. import responses
from ..responses import MISSED
from ..solvers.passage import NON_DECISION, Passage, PassageModel
from ..starting import by_stimulus, non_decision_guess, subject_quantile

#: Responses that are never right are stray keys, and not accumulators, under this share of trials.
_STRAY = 0.02
_LOWEST_THRESHOLD = 0.01
_HORIZON = 1e4  # s; a ballistic race's density falls only as a power of time

_DRIFT = Parameter("drift", -10, 40, 2.5, "rate of the right response's accumulator", scale=0.7)
_ERROR_DRIFT = Parameter("error_drift", -10, 40, 1, "rate of each other accumulator", scale=0.7)


class RaceModel(PassageModel):
    """`outcome` is the response's place in `outcomes`.

    Where each stimulus has a right response, its accumulator has `drift` and the others
    `error_drift`. Otherwise each response has a drift of its own.
    """

    threshold: ClassVar[Parameter]

    def racer_parameters(self) -> tuple[Parameter, ...]:
        """Any beyond the drifts, the threshold and the non-decision time."""
        return ()

    def racer(self, values: Columns, is_right: Array) -> Columns:
        """What an accumulator needs beside its `drift` and `threshold`."""
        return {}

    @abstractmethod
    def finishing(self, racer: Columns, time: Array) -> tuple[Array, Array]:
        """The density and the survival of one accumulator's finishing time, above 0."""

    @abstractmethod
    def earliest(self, racer: Columns) -> Array:
        """A time before which the accumulator all but never finishes."""

    @abstractmethod
    def run(self, racer: Columns, random: np.random.Generator) -> Array:
        """Simulated finishing times; infinite for none."""

    def outcomes(self) -> tuple[str, ...]:
        return tuple(self.coding["responses"])

    def decisions(self) -> range:
        return range(len(self.outcomes()))

    def learn_coding(self, table: pd.DataFrame, settings: BehaviourSettings) -> dict[str, Any]:
        responses.check_units(table, settings)
        given, correct = find_options(table, settings.deadline), responses.right_responses(settings)
        stimuli = responses.few_stimuli(table, settings)
        options, correct = _accumulators(table, given, stimuli, correct)
        right = [pair[1] for pair in SCORE_PAIRS[:3] if set(options) == set(pair)]
        coding = {"responses": options, "lower": options[0], "upper": options[-1]}
        coding |= {"accuracy": bool(right), "scored": False, "correct": correct, "stimuli": stimuli}
        coding = responses.with_timing(coding, table, settings)
        coding["always_right"] = options.index(right[0]) if right else None
        notes = option_notes(table, options) + responses.timing_notes(coding)
        if correct and not settings.correct:
            text = "The response that is named as the stimulus is taken to be the right one."
            notes.append(Note.info("right_response", text))
        if not (correct or right):
            text = (
                "No response is known to be right, so each has a drift of its own. For 'drift' "
                "and 'error_drift', give behaviour.correct or --column stimulus=NAME."
            )
            notes.append(Note.notice("drift_for_each_response", text))
        return coding | {"notes": notes}

    def code_design(self, table: pd.DataFrame) -> Coded:
        coded, correct = super().code_design(table), self.coding["correct"]
        if (always := self.coding["always_right"]) is not None:
            return coded | Coded({"right": np.full(len(table), always)})
        if not correct:
            return coded
        places = {shown: self.outcomes().index(answer) for shown, answer in correct.items()}
        right = relabel(words_of(table, "stimulus"), lambda word: places.get(word, np.nan))
        right = np.nan_to_num(right.astype(float), nan=-1).astype(np.int64)
        return coded | Coded({"right": right}, {"the right response is not known": right < 0})

    def code_outcomes(self, table: pd.DataFrame) -> Coded:
        coded = super().code_outcomes(table)
        missed = coded.columns["outcome"] == MISSED
        return coded | Coded(
            {"outcome": np.where(missed, MISSED, chosen_options(table, self.outcomes()))}
        )

    def decode_outcomes(self, outcomes: Columns) -> dict[str, Array]:
        outcome = outcomes["outcome"]
        return {
            "response": np.array([*self.outcomes(), np.nan], object)[outcome],
            "response_time": np.where(outcome == MISSED, np.nan, outcomes["response_time"]),
        }

    def process_parameters(self) -> tuple[Parameter, ...]:
        coding, labels = self.coding, self.outcomes()
        if self._knows_right:
            # With one stimulus for each response, the two drifts already follow the stimulus.
            plain = len(coding["correct"]) == len(labels) and not coding["accuracy"]
            formula = "1" if plain else by_stimulus(coding)
            drifts = [replace(each, formula=formula) for each in (_DRIFT, _ERROR_DRIFT)]
        else:
            meanings = (f"rate of the accumulator of '{label}'" for label in labels)
            drifts = [
                replace(_DRIFT, name=name, default=1.5, meaning=text, formula=by_stimulus(coding))
                for name, text in zip(self._named("drift"), meanings, strict=True)
            ]
        # Between "right" and "wrong", a bias would foresee the stimulus.
        biases = [
            Parameter(name, -10, 10, 0, f"how much lower the threshold of '{label}' is", None, 0.1)
            for name, label in zip(self._named("bias"), labels, strict=True)
            if not coding["accuracy"]
        ]
        return *drifts, self.threshold, *self.racer_parameters(), *biases, NON_DECISION

    def start(self, data: Columns) -> Mapping[str, Array | float]:
        non_decision = 0.7 * non_decision_guess(data, self.coding)
        decision = np.maximum(subject_quantile(data, 0.5) - non_decision, 0.02)
        return {"non_decision": non_decision, "threshold": self.threshold.default * decision / 0.35}

    def process(self, values: Columns, data: Columns) -> Columns:
        columns = {}
        for place, names in enumerate(zip(self._named("drift"), self._named("bias"), strict=True)):
            is_right = data.get("right", np.full(len(values["threshold"]), -1)) == place
            if self._knows_right:
                drift = np.where(is_right, values["drift"], values["error_drift"])
            else:
                drift = values[names[0]]
            threshold = np.maximum(values["threshold"] - values.get(names[1], 0), _LOWEST_THRESHOLD)
            racer = {"drift": drift, "threshold": threshold, **self.racer(values, is_right)}
            columns |= {f"{place} {name}": column for name, column in racer.items()}
        return columns

    def passage(self, cells: Columns, longest: float) -> Passage:
        racers = self._racers(cells)

        def density(cell: Array, outcome: Array, times: Array) -> Array:
            cell, outcome = (each.repeat(times.shape[1]) for each in (cell, outcome))
            joint = np.ones(times.size)
            for place, racer in enumerate(racers):
                own, later = self.finishing(take(racer, cell), times.ravel())
                joint *= np.where(outcome == place, own, later)
            return joint.reshape(times.shape)

        onset = np.min([self.earliest(racer) for racer in racers], axis=0)
        return Passage(onset, np.full(len(onset), _HORIZON), density)

    def survival(self, values: Columns, data: Columns) -> Array:
        time = np.clip(data["response_time"] - values["non_decision"], 1e-9, _HORIZON)
        racers = self._racers(self.process(values, data))
        return np.prod([self.finishing(racer, time)[1] for racer in racers], axis=0)

    def decide(self, process: Columns, random: np.random.Generator) -> Columns:
        times = np.array([self.run(racer, random) for racer in self._racers(process)])
        return {"outcome": times.argmin(axis=0), "decision_time": times.min(axis=0)}

    def quantities(self) -> tuple[Quantity, ...]:
        return (
            *super().quantities(),
            Quantity("chosen_drift", "mean rate of the accumulator that won"),
            Quantity("drift_difference", "that rate less the mean of the other accumulators'"),
        )

    def trialwise(self, values: Columns, data: Columns) -> Columns:
        drifts = np.array([racer["drift"] for racer in self._racers(self.process(values, data))])
        chosen = drifts[data["outcome"], np.arange(drifts.shape[1])]
        lead = chosen - (drifts.sum(axis=0) - chosen) / (len(drifts) - 1)
        return {**super().trialwise(values, data), "chosen_drift": chosen, "drift_difference": lead}

    @property
    def _knows_right(self) -> bool:
        return bool(self.coding["correct"]) or self.coding["accuracy"]

    def _named(self, stem: str) -> list[str]:
        """A parameter's name for each response; by its place, where labels would run together."""
        words = [re.sub(r"\W", "_", label) for label in self.outcomes()]
        places = range(1, len(words) + 1)
        is_clear = len(set(words) - {"sd"}) == len(words)
        return [f"{stem}_{word}" for word in (words if is_clear else places)]

    def _racers(self, process: Columns) -> list[dict[str, Array]]:
        racers = [dict[str, Array]() for _ in self.outcomes()]
        for key, column in process.items():
            place, name = key.split()
            racers[int(place)][name] = column
        return racers


def _accumulators(
    table: pd.DataFrame, given: list[str], stimuli: list[str], correct: dict[str, str]
) -> tuple[list[str], dict[str, str]]:
    """The responses that race, and the right one for each stimulus where that is known."""
    named_alike = set(stimuli) <= set(given) or (len(given) < 2 and set(given) <= set(stimuli))
    if not correct and len(stimuli) > 1 and named_alike:
        correct = {shown: shown for shown in stimuli}
    expected = sorted(set(correct.values()))
    if len(given) > 1 and not set(expected) & set(given) and expected:
        cause = f"behaviour.correct names a response, '{expected[0]}', that nobody gave."
        raise InputError(cause, suggest(expected[0], given))
    others = [word for word in given if word not in expected]
    if len(expected) > 1 and (chosen_options(table, others) != MISSED).mean() < _STRAY:
        others = []
    if len(options := sorted([*expected, *others], key=natural_order)) < 2:
        cause = "The responses are all the same." if options else "There are no responses."
        raise InputError(cause, "Name their column with --column response=NAME.")
    return options, correct
