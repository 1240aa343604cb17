"""Recovery of models and of parameters, from studies that are simulated on the user's design."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..pipeline.errors import InputError, suggest
from .comparison import CRITERIA, compare, compare_subjects
from .fitting import fit
from .predictions import drawn_coefficients, simulate_fit
from .results import Fit

#: Wins are counted by subject, so each is fitted alone.
_OWN_FITS: dict[str, Any] = {"pool": False, "bootstrap": 0, "predictive_checks": False}
_QUICK: dict[str, Any] = {"effective_samples": 100, "bootstrap": 0, "predictive_checks": False}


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


def recover_parameters(
    fitted: Fit,
    table: pd.DataFrame,
    repeats: int = 10,
    seed: int = 0,
    threads: int = 1,
    progress: Callable[[int, int], None] | None = None,
) -> pd.DataFrame:
    """By term: how well a fit finds the values from which the trials of `table` are simulated.

    Own fits are simulated at their estimates. A pooled fit is simulated at draws from its
    posterior, whose people differ as widely as the real ones. `correlation` is over participants
    within each study, and `coverage` is that of the 95% intervals that were given.
    """
    if not fitted.any_converged:
        cause = "The fit did not converge, so it has no values to recover."
        raise InputError(cause, "Follow the advice in its notes, and fit it again.")
    found, keys = [], ["participant_id", *fitted.by, "parameter", "term"]
    for repeat, own in enumerate(
        np.random.default_rng(seed).integers(2**31, size=repeats).tolist()
    ):
        draw = repeat if fitted.sampled else None
        truth = [
            drawn_coefficients(part, None if draw is None else [draw, number]).ravel()
            for number, part in enumerate(fitted.parts)
        ]
        true = fitted.parameters[keys].assign(true=np.concatenate(truth))
        true = true.loc[fitted.parameters["estimate"].notna()]
        simulated = simulate_fit(fitted, table, own, draw)
        again = fit(simulated, settings=fitted.settings, seed=own, threads=threads, **_QUICK)
        found.append(true.merge(again.parameters, on=keys).assign(study=repeat))
        if progress:
            progress(repeat + 1, repeats)
    rows = []
    terms: Any = pd.concat(found, ignore_index=True).groupby(keys[1:], sort=False)
    for labels, own in terms:
        miss, given = own["estimate"] - own["true"], own.loc[own["identified"]]
        pair = own[["true", "estimate"]]
        pair = pair - pair.groupby(own["study"]).transform("mean")
        varies = (pair.std() > 1e-5 * own["true"].abs().max()).all()
        rows.append(
            {"model": fitted.label, **dict(zip(keys[1:], labels, strict=True)), "n": len(own)}
            | {
                "true_mean": own["true"].mean(),
                "bias": miss.mean(),
                "rmse": (miss**2).mean() ** 0.5,
            }
            | {"correlation": pair.corr().iloc[0, 1] if varies else np.nan}
            | {"coverage": given["true"].between(given["ci_low"], given["ci_high"]).mean()}
            | {"flagged": 1 - len(given) / len(own)}
        )
    return pd.DataFrame(rows)
