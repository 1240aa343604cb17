"""Whether a learner repeats a choice after a good outcome and after a poor one."""

import numpy as np
import pandas as pd

from ...pipeline.arrays import Array
from ..model import Columns

STAYS = ("share of stays after a win", "share of stays after a loss")


def find_stays(data: Columns, choice: Array) -> dict[str, Array]:
    """Each of `STAYS` by row: 1 for a repeat, 0 for a switch, and NaN where it does not apply.

    `choice` is compared with the block's last real one under the same cue and options. A win pays
    more than the mean.
    """
    keys = [np.cumsum(data["step"] == 0), data["cue"], data["offered"]]
    last = np.asarray(pd.Series(np.arange(len(choice))).groupby(keys).shift(fill_value=-1))
    paid = np.where(last >= 0, data["reward"][last], np.nan)
    usual, stayed = np.nanmean(data["reward"]), choice == data["choice"][last]
    kinds = paid > usual, paid <= usual
    return {name: np.where(own, stayed, np.nan) for name, own in zip(STAYS, kinds, strict=True)}
