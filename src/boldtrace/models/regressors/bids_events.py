"""A run's events with the trial-wise quantities, as a BIDS table and its sidecar."""

from pathlib import Path
from typing import Any

import pandas as pd

from ...pipeline.bids.layout import Run
from ...pipeline.bids.trials import Trials
from ...pipeline.glm.contrasts import contrast_label
from ...pipeline.outputs import write_json
from ...pipeline.tables import write_table
from .quantities import Regressors

_MEANINGS = {
    "onset": "Seconds from the first stored volume.",
    "duration": "Seconds.",
    "trial_type": "The kind of event; 'excluded' for a trial that failed events.keep.",
    "stimulus": "The kind of stimulus.",
    "response": "The answer given.",
    "response_time": "Seconds from the onset to the answer.",
    "confidence": "Confidence in the answer given.",
    "rating": "The rating given.",
    "remember_know": "The judgement that followed an 'old' answer.",
    "left_matching_sequence": "Letters that match from the left before the first mismatch.",
    "displacement": "Summed distance of the letters from their studied places.",
    "outcome_onset": "Seconds from the first stored volume to the trial's outcome.",
    "outcome_duration": "Seconds for which the outcome was shown.",
    "row": "The trial's line in the source events; n/a for an event that is not a trial.",
}


def file_stem(name: str, regressors: Regressors) -> str:
    """The start of the names of a run's files: the run's `name`, and the fit's label as `desc`."""
    return f"{name}_desc-{contrast_label(regressors.label)}"


def write_events(folder: Path, run: Run, trials: Trials, regressors: Regressors) -> Path:
    """Write one run's events with the trial-wise quantities, and their sidecar.

    `regressors` are this run's. Events that are not trials keep their rows, without values.
    """
    table = regressors.attach(trials).table.drop(columns=["participant_id", "run"])
    sidecar: dict[str, Any] = {
        name: {"Description": _MEANINGS.get(name, "As in the source events.")} for name in table
    }
    for quantity in regressors.quantities:
        name, meaning = quantity.name, f"{regressors.label}: {quantity.meaning}."
        closing = " ".join([" n/a where a trial has no value.", *regressors.cautions(name)])
        if quantity.is_duration:
            sidecar[name] = {
                "Description": f"{meaning} Model it as a duration.{closing}",
                "Units": "s",
            }
            continue
        meaning += " Model it at outcome_onset." * quantity.at_outcome
        table[f"{name}_raw"] = regressors.raw[name]
        scaling = (
            f" Centred within the run and divided by {regressors.scales[name] or 1:.6g}, the same "
            "for every participant."
        )
        sidecar[name] = {"Description": meaning + scaling + closing}
        sidecar[f"{name}_raw"] = {"Description": f"{meaning} In the model's units.{closing}"}
    table["row"] = table["row"].astype("Int64")
    if len(trials.others):
        table = pd.concat([table, trials.others]).sort_values("onset", kind="stable")
    order = dict.fromkeys(["onset", "duration", *table.columns])
    path = folder / run.folder / f"{file_stem(run.name, regressors)}_events.tsv"
    write_table(path, table.reindex(columns=list(order)))
    write_json(path.with_suffix(".json"), sidecar)
    return path
