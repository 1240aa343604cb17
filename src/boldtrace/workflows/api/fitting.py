"""`boldtrace.fit`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, overload

import pandas as pd

from ...models.comparison import compare
from ...models.registry import MODELS
from ...models.results import Fit
from ...models.saved import FILES, write_fits
from ...pipeline.display import notebook_html
from ...pipeline.errors import InputError, blaming
from ...pipeline.notes import Note, with_notes
from ..analyses.behaviour.rivals import rival_models
from ..analysis import Analysis
from ..behaviour_fits import fit_behaviour
from ..inputs.in_memory import saved_inputs
from ..inputs.stated_settings import AnalysisSource, Changes, as_texts, state_settings
from . import uses
from .behaviour import OF_POOLING, TrialFiles, TrialSource, refuse_idle_for_models
from .calling import (
    AnyPath,
    ByName,
    FilterSource,
    Labels,
    OnProgress,
    as_cores,
    as_count,
    as_filters,
    public,
    results_folder,
    stage,
)

RECOVERY = "Share of simulated subjects that each model wins by AIC"


class ComparedFits(ByName[Fit]):
    """Several models' fits to the same trials, by the model's name.

    Attributes
    ----------
    comparison : DataFrame
        Each model's AIC, AICc and BIC, its weights and its wins; or for pooled fits `elpd`, from
        leaving each participant out. Only models with the same number under `data` can be compared.
    recovery : DataFrame or None
        With `recover`: the share of simulated subjects that each model wins.
    """

    def __init__(self, fits: Sequence[Fit], recovery: pd.DataFrame | None = None) -> None:
        super().__init__("fit", {f.label: partial(fits.__getitem__, n) for n, f in enumerate(fits)})
        self.recovery = recovery

    @property
    def comparison(self) -> pd.DataFrame:
        return compare(list(self.values()))

    def _repr_html_(self) -> str:
        recovery = () if self.recovery is None else (f"{RECOVERY}:", self.recovery)
        notes = [f"{label}: {note}" for label, one in self.items() for note in one.notes]
        rivals = "Models can be compared only if they have the same number under 'data'."
        return notebook_html("Model comparison", self.comparison, rivals, *recovery, notes)


@overload
def fit(
    data: TrialSource,
    model: str,
    *parameters: str,
    out: AnyPath | None = None,
    analysis: AnalysisSource = None,
    changes: Changes = None,
    columns: Changes = None,
    task: str | None = None,
    participant_labels: Labels = None,
    session_labels: Labels = None,
    filters: FilterSource = None,
    label: str | None = None,
    recover: int | None = None,
    seed: int | None = None,
    cores: int | None = None,
    overwrite: bool = False,
    progress: OnProgress = None,
    **behaviour: Any,
) -> Fit: ...
@overload
def fit(
    data: TrialSource,
    model: list[str] | tuple[str, ...],
    *parameters: str,
    out: AnyPath | None = None,
    analysis: AnalysisSource = None,
    changes: Changes = None,
    columns: Changes = None,
    task: str | None = None,
    participant_labels: Labels = None,
    session_labels: Labels = None,
    filters: FilterSource = None,
    label: str | None = None,
    recover: int | None = None,
    seed: int | None = None,
    cores: int | None = None,
    overwrite: bool = False,
    progress: OnProgress = None,
    **behaviour: Any,
) -> ComparedFits: ...
@overload
def fit(
    data: TrialSource,
    model: None = None,
    *parameters: str,
    out: AnyPath | None = None,
    analysis: AnalysisSource = None,
    changes: Changes = None,
    columns: Changes = None,
    task: str | None = None,
    participant_labels: Labels = None,
    session_labels: Labels = None,
    filters: FilterSource = None,
    label: str | None = None,
    recover: int | None = None,
    seed: int | None = None,
    cores: int | None = None,
    overwrite: bool = False,
    progress: OnProgress = None,
    **behaviour: Any,
) -> Fit | ComparedFits: ...
@public
def fit(
    data: TrialSource,
    model: str | Sequence[str] | None = None,
    *parameters: str,
    out: AnyPath | None = None,
    analysis: AnalysisSource = None,
    changes: Changes = None,
    columns: Changes = None,
    task: str | None = None,
    participant_labels: Labels = None,
    session_labels: Labels = None,
    filters: FilterSource = None,
    label: str | None = None,
    recover: int | None = None,
    seed: int | None = None,
    cores: int | None = None,
    overwrite: bool = False,
    progress: OnProgress = None,
    **behaviour: Any,
) -> Fit | ComparedFits:
    """Fit models of behaviour, such as a drift-diffusion model, to each participant's trials.

    Parameters
    ----------
    data : DataFrame, path, or a list or dictionary of them
        A row for each trial, with response times in seconds; or a BIDS folder. A dictionary has
        a data frame for each participant.
    model : str or list of str, optional
        A model's name, such as "ddm", or several to compare. By default `behaviour.model` and the
        models in `behaviour.compare`.
    *parameters : str
        Formulas and fixed values, such as "drift ~ stimulus" and "start = 0.5".
    out : path, optional
        A folder for the tables, `fit.json` and `report.html`. By default nothing is written.
    analysis : path or dict, optional
        All the settings. By default those of a BIDS folder's `code/analysis.toml`.
    changes : dict, optional
        Changes to those settings, such as `{"events.deadline": 3}`.
    columns : dict, optional
        The column or expression for each role, such as `{"response_time": "RT / 1000"}`.
    task : str, optional
        The task, where a BIDS folder has several.
    participant_labels, session_labels : str or list of str, optional
        Only these participants, or sessions.
    filters : path or dict, optional
        The entities that a BIDS folder's files must have, as in fMRIPrep's filter file.
    label : str, optional
        The name of one model's fit in its tables, to tell it from another fit of that model.
    recover : int, optional
        Simulate the study this many times from each model, and fit them all to each. One model
        gets `parameter_recovery`, and several a table of which wins.
    seed : int, optional
        The seed of the random starts and resamples. By default, the settings' seed or 0.
    cores : int, optional
        How many cores to use; by default, all that the job has. The results do not depend on it.
    overwrite : bool
        Replace files in `out` that this function did not write.
    progress : callable, optional
        A function that is called with a stage's name, the parts done and their total.
    **behaviour
        Any setting under `[behaviour]`, such as `pool=True` or `bootstrap=200`.

    Returns
    -------
    Fit or ComparedFits
        A `Fit` for one model, and `ComparedFits` for a list, or where the settings name rivals.

    Raises
    ------
    InputError
        If the trials, a formula or a setting are wrong.
    AnalysisError
        If no participant can be fitted. If only some cannot, they are flagged in the `Fit`.

    Examples
    --------
    >>> import boldtrace, pandas as pd
    >>> counts = pd.DataFrame(
    ...     {
    ...         "stimulus": ["old", "old", "new", "new"],
    ...         "response": ["old", "new", "old", "new"],
    ...         "count": [84, 16, 16, 84],
    ...     }
    ... )
    >>> fitted = boldtrace.fit(counts, "evsd")
    >>> fitted.parameters[["parameter", "estimate"]].round(2)
       parameter  estimate
    0         mu      1.99
    1  criterion      0.99
    """
    more = {f"behaviour.{key}": value for key, value in behaviour.items()} | {"seed": seed}
    stated = state_settings(analysis, changes, columns, parameters, task, more)
    named, threads = as_texts(model, "model"), as_cores(cores)
    repeats = 0 if recover is None else as_count(recover, "recover")
    with saved_inputs() as inputs:
        files = TrialFiles(inputs.files(data, "data", "table"))
        settings = files.settings(stated, "fit", uses.FIT, bool(filters))
        models = _models(named, settings)
        if (titles := as_texts(label, "label")) and len(titles) != len(models):
            raise InputError("`label` names one fit, and there are several.", "Fit one model.")
        stated.refuse_idle(["behaviour.regressors"], "`fit` writes no regressors")
        if not settings.behaviour.pool:
            stated.refuse_idle(OF_POOLING, "The fit is not pooled")
        refuse_idle_for_models(stated, models, bool(named), settings)
        labels = as_texts(participant_labels, "participant_labels")
        trials = files.read(settings, labels, as_filters(filters, session_labels))
        names = [*FILES, "report.html", "figures/model-*.svg"]
        with results_folder(out, "fit", names, overwrite, *files.guards(trials, settings)) as new:
            with blaming(files.blamed):
                fitting, recovery = stage(progress, "Fitting"), None
                fits = fit_behaviour(
                    trials.table, models, settings, threads, fitting, trials.levels, titles
                )
            fits = [
                replace(
                    with_notes(one, trials.notes),
                    dropped=dict(Counter(trials.dropped) + Counter(one.dropped)),
                )
                for one in fits
            ]
            if repeats and not all(one.any_converged for one in fits):
                text = "Recovery was not tried, since a fit did not converge."
                fits = [with_notes(one, [Note.caution("not_recovered", text)]) for one in fits]
            elif repeats and len(fits) == 1:
                from ...models.recovery import recover_parameters

                advance = stage(progress, "Parameter recovery")
                found = recover_parameters(
                    fits[0], trials.table, repeats, settings.seed, threads, advance
                )
                fits = [replace(fits[0], parameter_recovery=found)]
            elif repeats:
                from ...models.recovery import recover_models

                advance = stage(progress, "Model recovery")
                recovery = recover_models(
                    fits, trials.table, repeats, settings.seed, threads, progress=advance
                )
            if new:
                _write(new, fits, recovery, trials.table, files.lead)
    is_one = len(fits) == 1 and (model is None or isinstance(model, str))
    return fits[0] if is_one else ComparedFits(fits, recovery)


def _models(named: list[str], analysis: Analysis) -> list[str]:
    behaviour = analysis.behaviour
    models = named or ([behaviour.model, *rival_models(behaviour)] if behaviour.model else [])
    if not models:
        raise InputError("No model is named.", f"Give --model, one of {', '.join(MODELS)}.")
    return list(dict.fromkeys(models))


def _write(
    folder: Path, fits: list[Fit], recovery: pd.DataFrame | None, trials: pd.DataFrame, lead: str
) -> None:
    from ..analyses.behaviour.fit_section import fit_sections
    from ..report import page

    sections = fit_sections(fits, trials, folder / "figures", folder.joinpath)
    if recovery is not None:
        body = page.join(
            page.paragraph(f"{RECOVERY}."), page.table(recovery, folder / "recovery.tsv")
        )
        sections.append(page.Section("Model recovery", body))
    write_fits(folder, fits, recovery=recovery)
    page.write_page(folder / "report.html", "Model fits", sections, lead)
