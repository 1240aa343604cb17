"""The racing diffusion model (Tillman et al. 2020), with unit noise and a fixed start."""

import numpy as np

from ....pipeline.arrays import Array
from ...model import Columns, Parameter
from ..solvers.passage import onset_time
from ..solvers.wald import draw_wald, wald
from .race_model import RaceModel


class RacingDiffusion(RaceModel):
    name = "racing-diffusion"
    threshold = Parameter("threshold", 0.05, 15, 1.2, "distance that each must go", scale=0.3)

    def finishing(self, racer: Columns, time: Array) -> tuple[Array, Array]:
        return wald(racer["threshold"], racer["drift"], time)

    def earliest(self, racer: Columns) -> Array:
        return onset_time(racer["threshold"], np.abs(racer["drift"]))

    def run(self, racer: Columns, random: np.random.Generator) -> Array:
        return draw_wald(racer["threshold"], racer["drift"], random)
