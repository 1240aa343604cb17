"""Simulated regions that follow no model quantity, and the tests that should leave them alone."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from boldtrace.pipeline.arrays import Array
from boldtrace.pipeline.glm.design.matrix import Design, build_design
from boldtrace.pipeline.glm.fit import fit_design
from boldtrace.pipeline.glm.model import Scan, TaskModel
from boldtrace.pipeline.glm.settings import GlmSettings, Trend
from boldtrace.pipeline.inference.mixed import group_test
from boldtrace.workflows.simulation import neural
from boldtrace.workflows.simulation.behaviour import QUANTITIES, subject_parameters
from boldtrace.workflows.simulation.planted import PLANTED, region_signals
from boldtrace.workflows.simulation.task import make_trials
from boldtrace.workflows.studies.findings import CONTRAST, STEPS, TREND
from boldtrace.workflows.studies.region_study import answered

REGIONS = {region.name: region for region in PLANTED}
SCAN, SECONDS = Scan(504, 2.0, 1.0), 1008
#: As in the demo's angular gyrus: the share of the planted signal that is left, and noise in %.
GAIN, NOISE = 0.75, 0.06
GLM = GlmSettings(errors="apart")
QUANTITY_MODEL = TaskModel(GLM, modulators=QUANTITIES)
CONDITION_MODEL = TaskModel(
    GLM,
    {CONTRAST: "different - same"},
    {TREND: Trend(condition="different", column="left_matching_sequence")},
)
_APART = 50  # with fewer than 100 features, each has its own noise model, as regions do


def control_p(
    random: Generator, region: str, late: float | None, subjects: int, studies: int
) -> pd.DataFrame:
    """[study, test] p values of studies that share their behaviour.

    Every response is `late` seconds late; with None, shapes vary between subjects as in the demo.
    """
    shape = neural.varied_shape if late is None else lambda _: neural.ResponseShape(late)
    found = {CONTRAST: [], TREND: [], STEPS: []}
    for _ in range(subjects):
        trials = answered("one", make_trials(random), subject_parameters(random), random)
        signal = region_signals(
            trials.table, SECONDS, random, [REGIONS[region]] * studies, shape=shape
        )
        data = _recorded(signal, random)
        for model in (CONDITION_MODEL, QUANTITY_MODEL):
            design = build_design(trials, SCAN, model)
            for name in found.keys() & design.tests.keys():
                found[name].append(_estimates(data, design, name))
    return pd.DataFrame({name: group_p(np.array(own)) for name, own in found.items()})


def group_p(estimates: Array) -> Array:
    """From [subject, effect / variance, ...] to each study's p."""
    return group_test(estimates[:, 0], estimates[:, 1]).p


def _recorded(signal: Array, random: Generator) -> Array:
    noise = neural.measurement_noise(random, SCAN.n_volumes, len(signal))
    return 100 + GAIN * neural.sample(signal, SCAN.times) + NOISE * noise


def _estimates(data: Array, design: Design, name: str) -> Array:
    blocks = np.array_split(data, -(-data.shape[1] // _APART), axis=1)
    parts = [fit_design(block, design)[name] for block in blocks]
    return np.hstack([[part.effect, part.variance] for part in parts])
