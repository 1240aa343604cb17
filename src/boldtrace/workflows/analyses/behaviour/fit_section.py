"""The report of behavioural fits, for `boldtrace fit` and for a study."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from markupsafe import Markup

from ....models.choice.choice_model import ChoiceModel
from ....models.comparison import compare
from ....models.results import Fit
from ....models.rt.response_time_model import ResponseTimeModel
from ....pipeline.glm.contrasts import contrast_label
from ....pipeline.notes import Note
from ....pipeline.wording import counted
from ...report import page
from .figures.checks import check_part

#: From the name of a table's file to where it is, or to nothing if it is not kept.
Files = Callable[[str], Path | None]

_MOST_ROWS = 1000
_CRITERIA = (
    "Criteria are summed over participants, and lower is better. A weight is the mean of their "
    "Akaike or Schwarz weights, and wins counts those for whom the model is best."
)
_LEFT_OUT = (
    "elpd sums the log density of each participant's data given all the others', and higher is "
    "better. A difference from the best of under 4, or under two standard errors, decides nothing."
)
_CONTRASTS = "Each p tests the expression against 0, uncorrected."
_RECOVERY = (
    "Participants' estimates in studies that were simulated from this fit, on the same trials. "
    "With a correlation under about 0.7, a term says little of how one person differs from another."
)
_OWN_MEANS = (
    "Means and spreads over participants; t and p test each mean against 0. Where n is below the "
    "number of participants, the mean leaves out flagged estimates. There is no mean if half or "
    "more are flagged. The last column counts estimates on a limit too."
)
_POOLED_MEANS = (
    "The posterior of each term's mean over the population, with its 95% interval, and the spread "
    "over people. p is twice the posterior's mass on the lesser side of 0. R-hat and the effective "
    "samples (ess) are the worst of the mean's and the spread's."
)


def fit_sections(
    fits: Sequence[Fit],
    table: pd.DataFrame,
    folder: Path | None = None,
    files: Files = lambda _: None,
) -> list[page.Section]:
    """The comparison, and then a section for each fit. Figures are kept in any `folder`."""
    sections = [page.Section("Model comparison", _comparison(fits, files))] if len(fits) > 1 else []
    with nullcontext(folder) if folder else TemporaryDirectory() as kept:
        sections += [
            page.Section(f"Model: {f.label}", _fit(f, table, Path(kept), files)) for f in fits
        ]
    return sections


def _comparison(fits: Sequence[Fit], files: Files) -> Markup:
    rows = compare(fits)
    cautions: list[Note] = []
    if len(rows["data"].unique()) == 1:
        rows = rows.drop(columns="data")
    else:
        cautions.append(
            Note.caution(
                "models_not_comparable",
                "Models with different numbers under 'data' were fitted to different data, and "
                "cannot be compared.",
            )
        )
    texts = [_CRITERIA] * ("aic" in rows) + [_LEFT_OUT] * ("elpd" in rows)
    shown = page.table(rows.rename(columns=_spaced), files("comparison.tsv"))
    return page.join(page.cautions(cautions), shown, *map(page.paragraph, texts))


def _fit(fit: Fit, table: pd.DataFrame, folder: Path, files: Files) -> Markup:
    people, trials = len(fit.fits["participant_id"].unique()), fit.fits["n_trials"].sum()
    dropped = [f"Dropped {count:,}: {reason}." for reason, count in fit.dropped.items()]
    size = f"{trials:,} trials of {counted(people, 'participant')} were fitted."
    failed = fit.fits["converged"].tolist().count(False)
    return page.join(
        page.cautions(
            [
                Note.caution(
                    "not_converged",
                    f"{failed} of {len(fit.fits)} fits did not converge.",
                    model=fit.label,
                    count=failed,
                )
            ]
            if failed
            else []
        ),
        page.bullets([size, *dropped, *fit.notes]),
        page.heading("Data against model"),
        _figures(fit, table, folder),
        check_part(
            fit.checks,
            folder / f"model-{contrast_label(fit.label)}_checks.svg",
            files("checks.tsv"),
        ),
        page.heading("Parameters"),
        *_parameters(fit, people, files),
        _titled("Contrasts", fit.contrasts, _CONTRASTS, files("contrasts.tsv")),
        _titled(
            "Parameter recovery", fit.parameter_recovery, _RECOVERY, files("parameter_recovery.tsv")
        ),
        _folded("Each participant's fit", fit.fits.dropna(axis=1, how="all"), files("fits.tsv")),
        _folded("Measures that follow from the parameters", fit.measures, files("measures.tsv")),
        _folded(
            f"Parameters in the convention of {fit.settings.convention}",
            fit.converted,
            files("converted.tsv"),
        ),
    )


def _figures(fit: Fit, table: pd.DataFrame, folder: Path) -> Markup:
    # Each family's figures bring in its own models, which take time to import.
    if isinstance(fit.parts[0].specification.model, ResponseTimeModel):
        from .figures.response_times import response_time_figures

        return response_time_figures(fit, table, folder / f"model-{contrast_label(fit.label)}")
    if isinstance(fit.parts[0].specification.model, ChoiceModel):
        from .figures.choices import choice_figures

        return choice_figures(fit, table, folder / f"model-{contrast_label(fit.label)}")
    from .roc_section import fitted_roc_figure

    return fitted_roc_figure(fit, table, folder)


def _parameters(fit: Fit, people: int, files: Files) -> list[Markup]:
    meanings = {
        parameter.name: parameter.meaning
        for part in fit.parts
        for parameter in part.specification.model.parameters()
    }
    glossary = pd.DataFrame({"parameter": list(meanings), "meaning": list(meanings.values())})
    if people == 1:
        own = fit.parameters.drop(columns=["model", "participant_id", "identified"])
        tables = [page.table(own.fillna({"flag": ""}), files("parameters.tsv"))]
    else:
        tables = [
            page.table(fit.shown_group().rename(columns=_spaced), files("group.tsv")),
            page.paragraph(_POOLED_MEANS if fit.sampled else _OWN_MEANS),
            _folded("Each participant's parameters", fit.parameters, files("parameters.tsv")),
        ]
    return [*tables, _folded("What the parameters mean", glossary)]


def _titled(title: str, rows: pd.DataFrame, text: str, file: Path | None) -> Markup:
    if rows.empty:
        return Markup()
    shown = page.table(rows.drop(columns="model").rename(columns=_spaced), file)
    return page.join(page.heading(title), shown, page.paragraph(text))


def _folded(title: str, rows: pd.DataFrame, file: Path | None = None) -> Markup:
    if rows.empty:
        return Markup()
    if len(rows) > _MOST_ROWS:
        title += f" (the first {_MOST_ROWS:,} of {len(rows):,} rows; the table file has all)"
    shown = rows.head(_MOST_ROWS).drop(columns="model", errors="ignore").fillna({"flag": ""})
    return page.folded(title, page.table(shown, file))


def _spaced(name: str) -> str:
    return name.replace("_", " ")
