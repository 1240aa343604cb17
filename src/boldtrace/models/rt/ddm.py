"""Ratcliff's full diffusion model, with unit noise within a trial."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from ...pipeline.arrays import Array
from ..model import Columns, Parameter, Quantity
from .solvers.mean_path import evidence_area, evidence_curve
from .solvers.passage import NON_DECISION, NON_DECISION_RANGE, Passage, PassageModel, onset_time
from .solvers.paths import draw_passage
from .solvers.special import gauss_legendre
from .solvers.wiener import wiener_density
from .starting import by_stimulus, diffusion_guess

#: The least share of the separation between any start and a bound.
_CLEARANCE = 1e-3

# fmt: off
_DRIFT = Parameter("drift", -40, 40, 0, "mean rate of evidence for the upper response", scale=0.7,
                   cheap=True)
_BOUNDARY = Parameter("boundary", 0.1, 20, 1.5, "separation of the bounds", scale=0.3)
_START = Parameter("start", 0.02, 0.98, 0.5, "start, as a share of the way to the upper bound",
                   scale=0.05)
_DRIFT_SD = Parameter("drift_sd", 0, 15, 0.8, "SD of the drift across trials", cheap=True,
                      shared=True)
# Data say little of it. A wide prior would favour ranges that fill the space between the bounds.
_START_RANGE = Parameter("start_range", 0, 20, 0.25, "width of the uniform start, in the units of "
                         "boundary", scale=0.2, shared=True, prior_sd=0.4)
# fmt: on


class TwoBounds(PassageModel):
    """What diffusions with fixed and with collapsing bounds have in common."""

    def diffusion_parameters(self) -> tuple[Parameter, ...]:
        """Drift, boundary separation, relative start and non-decision time."""
        # Between the bounds "right" and "wrong", a start off the middle would foresee the stimulus.
        start = replace(_START, formula=None) if self.coding["accuracy"] else _START
        drift = replace(_DRIFT, formula=by_stimulus(self.coding))
        return drift, _BOUNDARY, start, NON_DECISION

    def start(self, data: Columns) -> Mapping[str, Array | float]:
        return diffusion_guess(data, self.coding)

    def quantities(self) -> tuple[Quantity, ...]:
        rests_on = ("drift", "drift_sd")
        return (
            *super().quantities(),
            Quantity("drift", "this trial's expected drift, given its response and time", rests_on),
            Quantity("absolute_drift", "the absolute value of that drift", rests_on),
        )

    def trialwise(self, values: Columns, data: Columns) -> Columns:
        drift = self.expected_draw(values, data, "drift", values["drift_sd"])
        return {**super().trialwise(values, data), "drift": drift, "absolute_drift": np.abs(drift)}


def optional_variability() -> tuple[Parameter, ...]:
    """The variabilities of drift and non-decision time, fixed at 0 unless given a formula."""
    return tuple(replace(each, default=0, formula=None) for each in (_DRIFT_SD, NON_DECISION_RANGE))


class Diffusion(TwoBounds):
    name = "ddm"

    def process_parameters(self) -> tuple[Parameter, ...]:
        return *self.diffusion_parameters(), _DRIFT_SD, _START_RANGE, NON_DECISION_RANGE

    def feasible(self, values: Columns) -> Columns:
        room = np.minimum(values["start"], 1 - values["start"]) - _CLEARANCE
        widest = np.minimum(values["start_range"], 2 * room * values["boundary"])
        return {**super().feasible(values), "start_range": widest}

    def process(self, values: Columns, data: Columns) -> Columns:
        return {
            name: values[name] for name in ("drift", "drift_sd", "boundary", "start", "start_range")
        }

    def passage(self, cells: Columns, longest: float) -> Passage:
        boundary = cells["boundary"]
        nearest = (0.5 - np.abs(cells["start"] - 0.5)) * boundary - cells["start_range"] / 2
        speed = np.abs(cells["drift"]) + 4 * cells["drift_sd"]
        onset = onset_time(np.maximum(nearest, _CLEARANCE / 2 * boundary), speed)
        return Passage(onset, 7 * boundary**2, partial(wiener_density, *cells.values()))

    def density_or_survival(self, values: Columns, data: Columns) -> Array:
        return self._from_one_table(values, data)

    def decide(self, process: Columns, random: np.random.Generator) -> Columns:
        drift, boundary = random.normal(process["drift"], process["drift_sd"]), process["boundary"]
        jitter = process["start_range"] / boundary * random.uniform(-0.5, 0.5, len(drift))
        start, fixed = process["start"] + jitter, np.zeros(len(drift))
        outcome, time = draw_passage(drift, boundary, start, fixed, random)
        hidden = {"drift": drift, "absolute_drift": np.abs(drift)}
        return {"outcome": outcome, "decision_time": time, **hidden}

    def quantities(self) -> tuple[Quantity, ...]:
        meaning = "area under the expected evidence, from the start towards the chosen bound"
        area = Quantity("evidence_area", meaning, ("boundary", "start", "non_decision"))
        return *super().quantities(), area

    def trialwise(self, values: Columns, data: Columns) -> Columns:
        common = super().trialwise(values, data)
        time = common["decision_time"]
        area = evidence_area(values["boundary"], *self._path_ends(values, data, time))
        return {**common, "evidence_area": np.where(time > 0, area, 0)}

    def evidence_curve(self, values: Columns, data: Columns, shares: Array) -> Array:
        """[row, share]: expected evidence for the choice, at these shares of `decision_time`."""
        ends = self._path_ends(values, data, self.decision_time(values, data))
        return evidence_curve(values["boundary"], *ends, shares)

    def _path_ends(self, values: Columns, data: Columns, time: Array) -> tuple[Array, Array]:
        """The expected distance from the start to the chosen bound, and a time above 0."""
        time, rows = np.maximum(time, 1e-9), np.arange(len(time))
        point = {**self.process(values, data), "start_range": np.zeros(len(time))}
        moment, mass = np.zeros((2, len(time)))
        for node, weight in zip(*gauss_legendre(8), strict=True):
            start = values["start"] + (node - 0.5) * values["start_range"] / values["boundary"]
            passage = self.passage(point | {"start": start}, np.inf)
            chance = weight * passage.density(rows, data["outcome"], time[:, None])[:, 0]
            moment, mass = moment + chance * start, mass + chance
        start = np.divide(moment, mass, out=values["start"].copy(), where=mass > 1e-280)
        return values["boundary"] * np.where(data["outcome"] == 1, 1 - start, start), time
