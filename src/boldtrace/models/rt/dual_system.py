"""A holistic comparison races a left-to-right one in the same/different task.

This is boldtrace's quantitative form of the account that Sinha (2015, chapter 3) gives in words.
The holistic racer answers "same". The serial racer answers "different": it stops at each matching
letter with the chance `false_mismatch`, and for certain at the first true mismatch.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...pipeline.arrays import Array
from ..model import Coded, Columns, Parameter, Quantity, take
from ..settings import BehaviourSettings
from . import same_different
from .solvers.passage import NEVER, NON_DECISION, Passage, PassageModel, onset_time
from .solvers.wald import draw_wald, wald
from .starting import non_decision_guess, subject_quantile

#: Values that give the accuracies, and the means and SDs of response time, of Sinha (2015).
STUDY_VALUES = {
    "non_decision": 0.348,
    "holistic_threshold": 1.805,
    "match_drift": 3.213,
    "mismatch_slope": 1.211,
    "serial_base": 1.811,
    "serial_step": 0.287,
    "serial_drift": 2.972,
    "contrast_slope": 0.101,
    "false_mismatch": 0.047,
}
_SERIAL = ("serial_base", "serial_step", "serial_drift", "contrast_slope", "false_mismatch")

# fmt: off
_PARAMETERS = (
    NON_DECISION,
    Parameter("holistic_threshold", 0.05, 20, 1.5, "evidence needed for 'same'", scale=0.3),
    Parameter("match_drift", -5, 40, 3, "holistic drift when the strings match"),
    Parameter("mismatch_slope", -5, 20, 1, "fall of that drift per unit of displacement",
              scale=0.2),
    Parameter("serial_base", 0.05, 20, 1.5, "serial threshold before any letter", scale=0.3),
    Parameter("serial_step", 0, 10, 0.25, "rise of that threshold per letter", scale=0.08),
    Parameter("serial_drift", -5, 40, 3, "serial drift at no displacement"),
    Parameter("contrast_slope", -5, 10, 0.1, "rise of that drift per unit of displacement",
              scale=0.05),
    Parameter("false_mismatch", 0, 0.9, 0.05, "chance of stopping at a matching letter",
              scale=0.02),
)
# fmt: on


class DualSystem(PassageModel):
    name = "dual-system"
    answers = ("different", "same")

    def process_parameters(self) -> tuple[Parameter, ...]:
        if (length := self.coding.get("string_length")) is None:
            return _PARAMETERS
        meaning = "letters in a string, which the same trials do not give"
        longest = same_different.LONGEST_STRING
        return (*_PARAMETERS, Parameter("string_length", 1, longest, length, meaning, None))

    def learn_coding(self, table: pd.DataFrame, settings: BehaviourSettings) -> dict[str, Any]:
        length = same_different.implied_length(table)
        return super().learn_coding(table, settings) | {"string_length": length}

    def code_design(self, table: pd.DataFrame) -> Coded:
        common, own = super().code_design(table), same_different.code_strings(table)
        return Coded({**common.columns, **own.columns}, {**common.dropped, **own.dropped})

    def start(self, data: Columns) -> Mapping[str, Array | float]:
        non_decision = 0.8 * non_decision_guess(data, self.coding)
        # The defaults decide in about half a second. Stretch their clock to this subject's.
        stretch = np.sqrt(np.maximum(subject_quantile(data, 0.5) - non_decision, 0.05) / 0.55)
        default = {parameter.name: parameter.default for parameter in _PARAMETERS}
        distances = ("holistic_threshold", "serial_base", "serial_step")
        drifts = ("match_drift", "mismatch_slope", "serial_drift", "contrast_slope")
        return {
            "non_decision": non_decision,
            **{name: default[name] * stretch for name in distances},
            **{name: default[name] / stretch for name in drifts},
        }

    def process(self, values: Columns, data: Columns) -> Columns:
        displacement, matches = data["string_displacement"], data["matching_letters"]
        if "string_length" in values:
            matches = np.where(matches < 0, np.rint(values["string_length"]), matches)
        return {
            "holistic_threshold": values["holistic_threshold"],
            "holistic_drift": values["match_drift"] - values["mismatch_slope"] * displacement,
            "serial_base": values["serial_base"],
            "serial_step": values["serial_step"],
            "serial_drift": values["serial_drift"] + values["contrast_slope"] * displacement,
            "false_mismatch": values["false_mismatch"],
            "matches": matches,
            "letters": matches + (displacement > 0),
        }

    def passage(self, cells: Columns, longest: float) -> Passage:
        def density(cell: Array, outcome: Array, times: Array) -> Array:
            race = take(cells, cell.repeat(times.shape[1]))
            flat = _race_density(race, outcome.repeat(times.shape[1]), times.ravel())
            return flat.reshape(times.shape)

        nearest = np.minimum(cells["holistic_threshold"], cells["serial_base"])
        fastest = np.maximum(np.maximum(cells["holistic_drift"], cells["serial_drift"]), 0)
        onset = onset_time(nearest, fastest)
        return Passage(onset, np.full(len(onset), NEVER), density)

    def density(self, values: Columns, data: Columns) -> Array:
        return _race_density(self.process(values, data), data["outcome"], _elapsed(values, data))

    def survival(self, values: Columns, data: Columns) -> Array:
        race, time = self.process(values, data), _elapsed(values, data)
        return _holistic(race, time)[1] * _serial(race, time)[1]

    def decide(self, process: Columns, random: np.random.Generator) -> Columns:
        holistic = draw_wald(process["holistic_threshold"], process["holistic_drift"], random)
        clock = draw_wald(process["serial_base"], process["serial_drift"], random)
        serial, steps = np.full(len(clock), np.inf), np.zeros(len(clock))
        for letter, (stopping, _) in enumerate(_letters(process), 1):
            clock = clock + draw_wald(process["serial_step"], process["serial_drift"], random)
            comparing = np.isinf(serial) & (letter <= process["letters"])
            steps += comparing & (clock < holistic)
            serial = np.where(comparing & (random.random(len(clock)) < stopping), clock, serial)
        return {
            "outcome": (holistic < serial).astype(np.int64),
            "decision_time": np.minimum(holistic, serial),
            "serial_steps": steps,
        }

    def quantities(self) -> tuple[Quantity, ...]:
        steps = "expected letter comparisons finished by the time of the response"
        mismatch = "fall of the holistic drift below match_drift"
        return (
            *super().quantities(),
            Quantity("serial_steps", steps, (*_SERIAL, "non_decision")),
            Quantity("holistic_mismatch", mismatch, ("mismatch_slope",)),
        )

    def trialwise(self, values: Columns, data: Columns) -> Columns:
        return {**super().trialwise(values, data), **self.workings(values, data)}

    def workings(self, values: Columns, data: Columns) -> Columns:
        """The quantities of the two systems themselves, which need no integral over time."""
        race, time = self.process(values, data), _elapsed(values, data)
        return {
            "serial_steps": _expected_steps(race, data["outcome"], time),
            "holistic_mismatch": values["mismatch_slope"] * data["string_displacement"],
        }


def _elapsed(values: Columns, data: Columns) -> Array:
    return np.clip(data["response_time"] - values["non_decision"], 1e-12, NEVER)


def _letters(race: Columns) -> Iterator[tuple[Array, Array]]:
    """For each letter, the chance that the serial racer stops on reaching it, and its threshold."""
    for letter in range(1, int(race["letters"].max(initial=0)) + 1):
        stopping = np.where(
            letter <= race["matches"], race["false_mismatch"], letter <= race["letters"]
        )
        yield stopping, race["serial_base"] + letter * race["serial_step"]


def _holistic(race: Columns, time: Array) -> tuple[Array, Array]:
    return wald(race["holistic_threshold"], race["holistic_drift"], time)


def _serial(race: Columns, time: Array) -> tuple[Array, Array]:
    """The serial racer's density and survival, mixed over where it stops."""
    density, survival, going = np.zeros(len(time)), np.zeros(len(time)), np.ones(len(time))
    for stopping, threshold in _letters(race):
        chance = going * stopping
        own_density, own_survival = wald(threshold, race["serial_drift"], time)
        density += chance * own_density
        survival += chance * own_survival
        going -= chance
    return density, survival + going


def _race_density(race: Columns, outcome: Array, time: Array) -> Array:
    holistic, serial = _holistic(race, time), _serial(race, time)
    return np.where(outcome == 1, holistic[0] * serial[1], serial[0] * holistic[1])


def _expected_steps(race: Columns, outcome: Array, time: Array) -> Array:
    """After "different", the mean stopping position; after "same", the letters passed so far."""
    drift, going = race["serial_drift"], np.ones(len(time))
    total, weight, short = np.zeros((3, len(time)))
    log_densities, chances = [], []
    for letter, (stopping, threshold) in enumerate(_letters(race), 1):
        chance, survival = going * stopping, wald(threshold, drift, time)[1]
        # Having stopped here, letter j is passed and this one is not with chance S(here) - S(j).
        total += chance * ((letter - 1) * survival - short)
        weight += chance * survival
        short += survival * (letter <= race["letters"])
        going -= chance
        chances.append(chance)
        log_densities.append(np.log(threshold) - (threshold - drift * time) ** 2 / (2 * time))
    total += going * (race["letters"] - short)
    weight += going
    passed = np.divide(total, weight, out=race["letters"] - 1.0, where=weight > 1e-280)
    # Densities are taken relative to that of the likeliest letter, lest all of them underflow.
    possible = np.where(np.array(chances) > 0, log_densities, -1e300)
    posterior = np.array(chances) * np.exp(possible - possible.max(axis=0))
    position = np.arange(1, len(chances) + 1) @ posterior
    stopped = np.divide(position, posterior.sum(axis=0), out=np.ones(len(time)), where=position > 0)
    return np.where(outcome == 1, np.maximum(passed, 0), stopped)
