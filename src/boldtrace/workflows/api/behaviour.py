"""What `fit`, `roc` and `regressors` share: their trials, and refusing settings with no effect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ...models.choice.choice_model import ChoiceModel
from ...models.registry import find_model
from ...models.rt.response_time_model import ResponseTimeModel
from ...pipeline.bids.discovery import Filters
from ...pipeline.bids.trials import Trials
from ...pipeline.errors import InputError
from ...pipeline.wording import name_some
from ..analysis import Analysis
from ..inputs.behaviour import bids_folder, read_behaviour, table_files
from ..inputs.stated_settings import StatedSettings
from .calling import AnyPath

TrialSource = AnyPath | pd.DataFrame | Sequence[AnyPath | pd.DataFrame] | Mapping[str, pd.DataFrame]

OF_POOLING = [f"behaviour.{name}" for name in ("shared", "priors", "effective_samples")]
_TIMED = ("lapse", "lapse_window", "fastest", "slowest", "truncate", "quantiles", "convention")


@dataclass(frozen=True)
class TrialFiles:
    """Tables, folders of them, or one BIDS data set."""

    paths: Sequence[Path]

    def __post_init__(self) -> None:
        if not self.paths:
            raise InputError("No trials are given.", "Give a table or a BIDS folder as `data`.")

    @property
    def blamed(self) -> Path | None:
        return self.paths[0] if len(self.paths) == 1 else None

    @property
    def lead(self) -> str:
        return f"From {name_some([path.name for path in self.paths])}."

    def settings(
        self, stated: StatedSettings, command: str, uses: Sequence[str], filtered: bool
    ) -> Analysis:
        bids = bids_folder(self.paths)
        analysis = stated.resolve(f"boldtrace {command}", uses, bids)
        if bids:
            stated.refuse_idle(["events.sheet"], "A BIDS data set has no workbooks")
        else:
            stated.refuse_idle(["task"], "Tables are not chosen by task")
            if stated.task or filtered:
                cause = "--task and --bids-filter-file choose among the files of a BIDS data set."
                raise InputError(cause, "For tables, choose rows with events.keep.")
        return analysis

    def read(self, analysis: Analysis, labels: Sequence[str], filters: Filters) -> Trials:
        return read_behaviour(self.paths, analysis, labels, filters)

    def guards(self, trials: Trials, analysis: Analysis) -> tuple[Sequence[Path | str], ...]:
        """The inputs, participants and exclusions that `writing_results` takes."""
        inputs = [] if bids_folder(self.paths) else table_files(self.paths)
        return inputs, list(trials.table["participant_id"].unique()), analysis.participants.exclude


def refuse_idle_for_models(
    stated: StatedSettings, models: Sequence[str], are_given: bool, analysis: Analysis
) -> None:
    """`models` either `are_given` as an argument, or come from the settings."""
    kinds = [find_model(name) for name in models]
    timed = [isinstance(kind, ResponseTimeModel) for kind in kinds]
    choosing = [isinstance(kind, ChoiceModel) for kind in kinds]
    idle = {
        "--model names the models": ("model", "compare") * are_given,
        "No model of response times is fitted": _TIMED * (not any(timed)),
        "No model of ratings is fitted": ("ratings",) * all(not kind.rated for kind in kinds),
        "No model of choices is fitted": ("attributes",) * (not any(choosing)),
        "The fit is by likelihood": ("quantiles",) * (analysis.behaviour.method == "likelihood"),
    }
    for reason, names in idle.items():
        stated.refuse_idle([f"behaviour.{name}" for name in names], reason)
