"""Contrasts and ratios of the group's means of terms."""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from ..pipeline.arrays import Array
from ..pipeline.errors import InputError, suggest
from ..pipeline.expressions import evaluate, names_in
from .engine.posterior.draws import Posterior, summarise
from .engine.specification import Specification
from .engine.uncertainty import Estimates

_COLUMNS = ("n", "estimate", "standard_error", "ci_low", "ci_high", "p")
_STEP = 1e-3  # of a standard error


def _places(specification: Specification) -> dict[str, int]:
    """Each term's place under all its names: 'drift stim[WL]', 'drift[stim[WL]]' and 'drift[WL]'.

    A difference, such as 'stim[T.WL]', never goes by its level alone.
    """
    terms = list(enumerate(specification.terms))
    short = [
        (f"{name}[{level[1]}]", place)
        for place, (name, term) in terms
        if (level := re.fullmatch(r"[^:]*\[(\w+)\]", term))
    ]
    counts = Counter(name for name, _ in short)
    places = {name: place for name, place in short if counts[name] == 1}
    places |= {f"{name}[{term}]": place for place, (name, term) in terms}
    return places | {name: place for place, name in enumerate(specification.term_names)}


def unknown_term(expression: str, specification: Specification) -> InputError | None:
    """The error for an expression that names what is no free term of this model."""
    known = _places(specification)
    if not (names := names_in(expression, known)):
        return InputError(f"The contrast '{expression}' names no term.", suggest("", known))
    for name in (name for name in names if name not in known):
        remedy = f"{suggest(name, known)} Put a name with a space in backticks."
        return InputError(f"The contrast '{expression}' uses '{name}', which is no term.", remedy)
    return None


def contrast_table(
    contrasts: Mapping[str, str],
    specification: Specification,
    estimates: Estimates,
    posterior: Posterior | None,
) -> pd.DataFrame:
    """A row for each expression of the group's means whose terms the model has.

    A posterior gives its median and central interval. Own fits are jackknifed over the participants
    who have every term unflagged, which for a difference is the paired t test. One participant
    alone gets the delta method.
    """
    rows, known = [], _places(specification)
    for name, expression in contrasts.items():
        if unknown_term(expression, specification):
            continue
        used = [known[term] for term in names_in(expression, known)]

        def value(terms: Array, expression: str = expression) -> Array:
            columns = {name: terms[:, place] for name, place in known.items()}
            return np.asarray(evaluate(expression, columns), float)

        sound = (estimates.flags[:, used] == "").all(axis=1)
        sound &= np.isfinite(estimates.coefficients[:, used].sum(axis=1))
        found, count = {}, int(sound.sum())
        if posterior and (posterior.flags[used] == "").all():
            draws = value(posterior.means.reshape(-1, len(posterior.flags)).astype(float))
            summary = summarise(draws[None, :, None], count - len(posterior.groups))
            found = {key: column[0] for key, column in summary.items()}
            found["estimate"] = np.median(draws)
        elif not posterior and count == len(sound) == 1:
            centre = estimates.coefficients[0]
            spectrum, axes = np.linalg.eigh(estimates.covariance[0])
            steps = _STEP * (axes * np.sqrt(np.maximum(spectrum, 0))).T
            error = np.linalg.norm(value(centre + steps) - value(centre - steps)) / (2 * _STEP)
            found = _tested(value(centre[None])[0], float(error), None)
        elif not posterior and 2 * count > len(sound):
            own = estimates.coefficients[sound]
            without_each = value((own.sum(axis=0) - own) / (count - 1))
            error = without_each.std() * np.sqrt(count - 1)
            found = _tested(value(own.mean(axis=0)[None])[0], error, count - 1)
        found["n"] = count
        numbers = {key: found.get(key, np.nan) for key in _COLUMNS}
        rows.append({"contrast": name, "expression": expression} | numbers)
    return pd.DataFrame(rows)


def _tested(estimate: float, error: float, freedom: int | None) -> dict[str, float]:
    """By t, or with no degrees of `freedom` by the normal."""
    reach = error * (stdtrit(freedom, 0.975) if freedom else ndtri(0.975))
    t = -abs(estimate / error) if error > 0 else np.nan
    p = 2 * (stdtr(freedom, t) if freedom else ndtr(t))
    ends = {"ci_low": estimate - reach, "ci_high": estimate + reach}
    return {"estimate": estimate, "standard_error": error, "p": p, **ends}
