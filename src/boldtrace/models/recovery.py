"""Model recovery: simulate from each fit, fit every model, and count the winners."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..pipeline.errors import InputError, suggest
from .comparison import CRITERIA, compare, compare_subjects
from .fitting import fit
from .predictions import simulate_fit
from .results import Fit

#: Wins are counted by subject, so each is fitted alone.
_OWN_FITS: dict[str, Any] = {"pool": False, "bootstrap": 0}


def recover_models(
    fits: Sequence[Fit],
    table: pd.DataFrame,
    repeats: int = 10,
    seed: int = 0,
    threads: int = 1,
    criterion: str = "aic",
    progress: Callable[[int, int], None] | None = None,
) -> pd.DataFrame:
    """The confusion table: for each generating model, the share of subjects that each one wins.

    Every subject of `table` is simulated `repeats` times, at their own estimates and trials.
    """
    if criterion not in CRITERIA:
        raise InputError(f"There is no criterion '{criterion}'.", suggest(criterion, CRITERIA))
    if len(fits) < 2 or len(set(compare(fits)["data"])) > 1:
        cause = "Model recovery needs two or more models of the same data."
        raise InputError(
            cause, "Name rivals with --model, all of ratings or all of response times."
        )
    labels, rows = [each.label for each in fits], []
    seeds = np.random.default_rng(seed).integers(2**31, size=(len(fits), repeats)).tolist()
    for number, generator in enumerate(fits):
        wins = pd.Series(0.0, labels)
        for repeat, own in enumerate(seeds[number]):
            simulated = simulate_fit(generator, table, own)
            refits = [
                fit(simulated, settings=f.settings, label=f.label, threads=threads, **_OWN_FITS)
                for f in fits
            ]
            wins += compare_subjects(refits).groupby("model")[f"wins_{criterion}"].sum()
            if progress:
                progress(number * repeats + repeat + 1, len(fits) * repeats)
        rows.append({"generated_by": generator.label, "n": round(wins.sum()), **wins / wins.sum()})
    return pd.DataFrame(rows)
