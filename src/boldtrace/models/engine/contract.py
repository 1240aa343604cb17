"""What the engine takes for granted of a model, tried on the trials that it is about to fit.

A model that breaks it would not fail. It would give wrong estimates, so users' own are tried first.
"""

import numpy as np

from ...pipeline.arrays import Array
from ...pipeline.errors import InputError
from ..choice.choice_model import ChoiceModel
from ..model import CategoricalModel, Columns, Model, run_edges, take
from ..rt.responses import MISSED
from .specification import CellTrials

_PEOPLE, _MOST_ROWS = 3, 300
#: Solvers cut their grids to the rows that they are given.
_TOLERANCE = 1e-3
_SLACK = 0.01  # of a quantity's mean size, since its values may pass through 0
_ORDER = (
    "The engine sorts trials and mixes participants. If trials depend on earlier ones, subclass "
    "LearningModel."
)


def check_contract(model: Model, trials: CellTrials) -> None:
    """Raise an `InputError` that says which promise of `Model` is broken, if any is."""
    random = np.random.default_rng(0)
    data = take(trials.data, _some_rows(model, trials.data, random))
    values = _some_values(model, data["subject"], random)
    if isinstance(model, CategoricalModel | ChoiceModel):
        _check_probabilities(model, model.probabilities(values, data), data)
    before = {name: column.copy() for name, column in (*values.items(), *data.items())}
    whole = _results(model, values, data)
    for name, column in {**values, **data}.items():
        if not np.array_equal(column, before[name], equal_nan=column.dtype.kind == "f"):
            raise _broken(model, f"changes its input '{name}'", "Work on a copy.")
    if not ((whole["likelihood"] >= 0) & np.isfinite(whole["likelihood"])).all():
        raise _broken(
            model, "gives a likelihood that is negative or no number", "Check its limits."
        )
    for rows, fault, remedy in _rearrangements(model, data, random):
        part = _results(model, take(values, rows), take(data, rows))
        for name, column in part.items():
            size = np.nan_to_num(abs(whole[name]), posinf=0).mean()
            slack = 1e-9 if name == "likelihood" else _SLACK * size
            if not np.allclose(column, whole[name][rows], _TOLERANCE, slack, equal_nan=True):
                raise _broken(model, f"gives a trial's {name} that {fault}", remedy)


def _some_rows(model: Model, data: Columns, random: np.random.Generator) -> Array:
    edges = run_edges(data["subject"])[: _PEOPLE + 1]
    people = np.split(np.arange(edges[-1]), edges[1:-1])
    if not model.sequential:
        people = [random.permutation(own) for own in people]
    return np.sort(np.concatenate([own[: _MOST_ROWS // len(people)] for own in people]))


def _some_values(model: Model, subject: Array, random: np.random.Generator) -> Columns:
    """Near the defaults, and different for each participant."""
    values = {}
    for each in model.parameters():
        if not each.low <= each.default <= each.high or not np.isfinite(each.high - each.low):
            remedy = "Give finite limits, with the default between them."
            raise _broken(model, f"has unusable limits for '{each.name}'", remedy)
        away = 0.1 * each.scale * random.random(subject.max() + 1) * (each.formula is not None)
        values[each.name] = np.clip(each.default + away, each.low, each.high)[subject]
    return model.feasible(values)


def _check_probabilities(model: Model, chances: Array, data: Columns) -> None:
    fits = chances.ndim == 2 and len(chances) == len(data["outcome"])
    if not (
        fits and data["outcome"].max() < chances.shape[1] and np.allclose(chances.sum(1), 1, 0.01)
    ):
        remedy = "`probabilities` must be [trial, answer], and each row must sum to 1."
        raise _broken(model, "does not give a probability for each possible answer", remedy)


def _results(model: Model, values: Columns, data: Columns) -> dict[str, Array]:
    given = (data["outcome"] != MISSED) | model.sequential
    with np.errstate(all="ignore"):
        results = {"likelihood": model.likelihood(values, data)}
        found = model.trialwise(take(values, given), take(data, given)) if given.any() else None
    for name in (each.name for each in model.quantities()):
        if found is not None and np.shape(found.get(name, 0)) != (given.sum(),):
            remedy = "`trialwise` must give an array for each of `quantities`."
            raise _broken(model, f"does not give '{name}' for each trial", remedy)
        results[name] = np.full(len(given), np.nan)
        results[name][given] = np.nan if found is None else found[name]
    if np.shape(results["likelihood"]) != given.shape:
        raise _broken(model, "does not give one likelihood for each trial", "Check its shapes.")
    return results


def _rearrangements(
    model: Model, data: Columns, random: np.random.Generator
) -> list[tuple[Array, str, str]]:
    """Rows that must keep their results when they are given alone, and what it means if not."""
    rows, last = np.arange(len(data["subject"])), data["subject"] == data["subject"][-1]
    again = rows, "differs from one call to the next", "Keep no state, and draw no random numbers."
    if model.sequential:
        alone = rows[last], "depends on other participants", "Treat each block by itself."
        half = rows[: (len(rows) + 1) // 2]
        return [again, alone, (half, "depends on later trials", "Use only earlier ones.")]
    shuffled = random.permutation(rows)
    return [
        again,
        (shuffled, "depends on the order of the trials", _ORDER),
        (np.sort(shuffled[: (len(rows) + 1) // 2]), "depends on other trials", _ORDER),
    ]


def _broken(model: Model, fault: str, remedy: str) -> InputError:
    return InputError(f"The model '{model.name}' {fault}.", remedy)
