"""What a model's regressors can show, before any image is read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...pipeline.arrays import Array
from ...pipeline.bids.trials import Trials
from ...pipeline.errors import AnalysisError
from ...pipeline.glm.checks import HIGH_INFLATION
from ...pipeline.glm.design.cells import event_times
from ...pipeline.glm.design.estimability import column_space
from ...pipeline.glm.design.matrix import Design, build_design, response_times
from ...pipeline.glm.model import Scan, TaskModel
from ...pipeline.notes import Note
from ..engine.progress import SILENT, Progress
from ..results import Fit
from .quantities import Regressors, raw_quantities
from .scaling import centre_and_scale

DRAWS = 12
_LIKE_RESPONSE_TIME = 0.8
_LARGE_SHIFT = 0.5
_WEAKER = ", which makes its test weaker"
# A scan is taken to go on this many seconds after its last trial.
_TAIL = 16.0


@dataclass(frozen=True)
class Diagnostics:
    """How well a study's regressors can be estimated, and told apart.

    `summary` has a row for each regressor, with medians over the rows of `runs`.

    `correlations` are those of the convolved, filtered regressors, as medians over runs.
    """

    summary: pd.DataFrame
    runs: pd.DataFrame
    correlations: pd.DataFrame
    notes: tuple[Note, ...]
    #: By regressor. The summary's `caution` has their sentences.
    cautions: dict[str, list[Note]]


def model_design(
    trials: Trials, regressors: Regressors, model: TaskModel, repetition_time: float
) -> Design:
    """One run's design with every quantity, for a scan just long enough to hold its trials."""
    onsets, durations = event_times(trials.table, model.settings)
    scan = Scan(int(((onsets + durations).max() + _TAIL) / repetition_time), repetition_time)
    names = {
        kind: [q.name for q in regressors.quantities if q.is_duration == kind]
        for kind in (False, True)
    }
    model = replace(model, modulators=names[False], durations=names[True])
    return build_design(regressors.attach(trials), scan, model)


def diagnose(
    trials: Mapping[str, Trials],
    regressors: Mapping[str, Regressors],
    model: TaskModel,
    repetition_times: Mapping[str, float],
    movement: pd.DataFrame,
    progress: Progress = SILENT,
) -> Diagnostics:
    """All mappings are by run; `movement` is from `movement_under_uncertainty`."""
    first = next(iter(regressors.values()))
    names = [quantity.name for quantity in first.quantities]
    rows, correlations = [], []
    notes: list[Note] = []
    for done, run in enumerate(run for run in trials if len(trials[run].table)):
        progress.reach(done / len(trials))
        try:
            design = model_design(trials[run], regressors[run], model, repetition_times[run])
        except AnalysisError as error:
            notes.append(
                Note.notice(
                    "no_diagnostics",
                    f"{run} has no diagnostics: {error.cause}",
                    run=run,
                    reason=error.cause,
                )
            )
            continue
        own, correlation = _run_diagnostics(design, trials[run], regressors[run])
        rows += [{"run": run} | row for row in own]
        correlations.append(correlation)
    measures = [
        "r_response_time",
        "r_response_time_convolved",
        "variance_inflation",
        "variance_inflation_joint",
    ]
    runs = pd.DataFrame(rows).reindex(columns=["run", "regressor", *measures])
    summary = runs.groupby("regressor")[measures].median().reindex(names).join(movement)
    summary.insert(0, "n_runs", runs["regressor"].value_counts().reindex(names, fill_value=0))
    summary["identified"] = [not first.doubts.get(name) for name in names]
    singular = runs.loc[runs["variance_inflation"] == np.inf, "regressor"].tolist()
    optional = set(first.chosen).difference(*(quantity.beside for quantity in first.quantities))
    cautions = {
        name: first.cautions(name) + _cautions(row, singular.count(name), name in optional)
        for name, (_, row) in zip(names, summary.iterrows(), strict=True)
    }
    summary["caution"] = [" ".join(cautions[name]) for name in names]
    order = list(dict.fromkeys([*names, "response_time"]))
    typical = pd.concat(correlations).groupby(level=0).median() if correlations else pd.DataFrame()
    return Diagnostics(
        summary.rename_axis("regressor").reset_index(),
        runs,
        typical.reindex(index=order, columns=order).rename_axis("regressor"),
        tuple(notes),
        cautions,
    )


def movement_under_uncertainty(
    fit: Fit | None, table: pd.DataFrame, regressors: Regressors
) -> pd.DataFrame:
    """How each regressor changes when the parameters are drawn from the fit's uncertainty.

    `uncertainty_shift` is the root mean square change, in SDs of the regressor; `uncertainty_r`
    is its correlation with the original. Both are the median participant's.
    """

    if fit is None:
        return pd.DataFrame(
            np.nan, regressors.raw.columns, pd.Index(["uncertainty_shift", "uncertainty_r"])
        )

    def centred(raw: pd.DataFrame) -> pd.DataFrame:
        scaled = centre_and_scale(raw, table)
        return scaled.values * pd.Series(scaled.scales)

    def by_person(values: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(values.groupby(table["participant_id"]).mean())

    original, shifts, correlations = centred(regressors.raw), [], []
    size = by_person(original**2)
    for draw in range(DRAWS):
        drawn = centred(
            regressors.raw.assign(**raw_quantities(fit, table, [*regressors.raw], draw))
        )
        shifts.append(by_person((drawn - original) ** 2))
        correlations.append(by_person(drawn * original) / (by_person(drawn**2) * size) ** 0.5)
    shift, correlation = (
        pd.DataFrame(pd.concat(each).groupby(level=0).mean()) for each in (shifts, correlations)
    )
    return pd.DataFrame(
        {
            "uncertainty_shift": ((shift / size.where(size > 0)) ** 0.5).median(),
            "uncertainty_r": correlation.median(),
        }
    )


def _run_diagnostics(
    design: Design, trials: Trials, regressors: Regressors
) -> tuple[list[dict[str, object]], pd.DataFrame]:
    drift = column_space(design.matrix[:, -design.n_drift :]).basis
    task = design.matrix[:, : design.n_task]
    task = task - drift @ (drift.T @ task)
    names = np.array(design.columns[: design.n_task])
    owned = {
        name: np.isin(names, [name, f"{name}_derivative", f"{name}_dispersion"])
        | np.char.startswith(names, f"{name}_delay_")
        for name in regressors.values
    }
    owned = {name: mask for name, mask in owned.items() if mask.any()}
    places = {name: int(mask.argmax()) for name, mask in owned.items()}
    if "response_time" in names:
        places.setdefault("response_time", list(names).index("response_time"))
    correlation = pd.DataFrame({name: task[:, place] for name, place in places.items()}).corr()
    seconds, rows = response_times(trials), []
    for name in owned:
        unchosen = [other for other in owned if other not in (name, *regressors.chosen)]
        row: dict[str, object] = {
            "regressor": name,
            "r_response_time": _correlation(regressors.values[name].to_numpy(float), seconds),
            "r_response_time_convolved": correlation[name].get("response_time", np.nan),
        }
        for measure, absent in (
            ("variance_inflation", set(owned) - {name}),
            ("variance_inflation_joint", unchosen),
        ):
            beside = ~np.any(
                [np.arange(len(names)) == places[name], *(owned[other] for other in absent)], axis=0
            )
            row[measure] = _inflation(task[:, places[name]], task[:, beside])
        rows.append(row)
    return rows, correlation


def _inflation(column: Array, others: Array) -> float:
    basis = column_space(others).basis
    left = float(((column - basis @ (basis.T @ column)) ** 2).sum() / (column @ column))
    return 1 / left if left > 1e-10 else np.inf


def _correlation(first: Array, second: Array) -> float:
    both = np.isfinite(first + second)
    if both.sum() < 3 or not np.ptp(first[both]) or not np.ptp(second[both]):
        return np.nan
    return float(np.corrcoef(first[both], second[both])[0, 1])


def _cautions(row: pd.Series, n_singular: int, is_optional: bool) -> list[Note]:
    found, name = row.to_dict(), row.name
    cautions: list[Note] = []
    if not found["n_runs"]:
        cautions.append(
            Note.caution("regressor_unused", "It enters no run's design.", regressor=name)
        )
    if (
        max(abs(found["r_response_time"]), abs(found["r_response_time_convolved"]))
        > _LIKE_RESPONSE_TIME
    ):
        cautions.append(
            Note.caution("like_response_time", "It is nearly response time.", regressor=name)
        )
    if found["variance_inflation"] > HIGH_INFLATION:
        share = 1 - 1 / found["variance_inflation"]
        cautions.append(
            Note.caution(
                "regressor_explained",
                f"The conditions and response time explain {share:.0%} of it.",
                regressor=name,
                share=share,
            )
        )
    elif n_singular:
        cautions.append(
            Note.caution(
                "regressor_determined",
                f"The conditions and response time explain all of it in {n_singular} runs.",
                regressor=name,
                runs=n_singular,
            )
        )
    elif found["variance_inflation_joint"] > HIGH_INFLATION:
        advice = "; choose fewer in behaviour.regressors" * is_optional
        cautions.append(
            Note.caution(
                "regressors_overlap",
                f"It overlaps with the chosen quantities{advice or _WEAKER}.",
                regressor=name,
            )
        )
    if found["uncertainty_shift"] > _LARGE_SHIFT:
        cautions.append(
            Note.caution(
                "regressor_uncertain", "It moves much under the fit's uncertainty.", regressor=name
            )
        )
    return cautions
