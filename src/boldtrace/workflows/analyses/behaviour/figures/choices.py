"""The figure of a choice or learning model against the data."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes

from .....models.choice.choice_model import ChoiceModel, is_scored
from .....models.predictions import FittedRows, fitted_rows
from .....models.results import Fit
from ....report import page
from ....report.figures import COLOURS, drawing

_BINS = 12


def choice_figures(fit: Fit, table: pd.DataFrame, stem: Path) -> Markup:
    """The figure is saved under a name that begins with `stem`."""
    if not (parts := fitted_rows(fit, table)):
        return page.paragraph("No trial has a fit, so there is nothing to draw.")
    learns, file = parts[0].model.sequential, Path(f"{stem}_choices.svg")
    chances = pd.concat(map(_chances, parts), ignore_index=True)
    caption = (
        "How often an option was chosen (dots, with standard errors over trials) against the "
        "probability that the model gave it (line)."
    )
    with drawing(file, 3.8 * (1 + learns), 3.2) as figure:
        axes = figure.add_subplot(1, 1 + learns, 1)
        _shares(axes, chances, "predicted", np.floor(chances["predicted"] * _BINS * (1 - 1e-9)))
        axes.set(xlabel="Model's probability of an option", ylabel="Share of trials chosen")
        if learns:
            favoured = chances.loc[chances["favoured"]]
            axes = figure.add_subplot(1, 2, 2)
            bins = pd.qcut(favoured["trial"], _BINS, labels=False, duplicates="drop")
            _shares(axes, favoured, "trial", np.nan_to_num(np.asarray(bins, float)))
            axes.set(xlabel="Trial in the block", ylabel="Chose the model's favourite")
            caption += " On the right, the same for its most probable option as a block goes on."
    return page.picture(file, caption)


def _chances(rows: FittedRows) -> pd.DataFrame:
    """A row for each option on offer in each scored trial."""
    assert isinstance(rows.model, ChoiceModel)
    predicted = rows.model.probabilities(rows.values, rows.data)
    trial, option = np.nonzero((predicted > 0) & is_scored(rows.data)[:, None])
    columns = {
        "predicted": predicted[trial, option],
        "chosen": rows.data["outcome"][trial] == option,
        "favoured": predicted.argmax(axis=1)[trial] == option,
        "trial": rows.data.get("step", np.zeros(len(predicted)))[trial] + 1,
    }
    return pd.DataFrame(columns)


def _shares(axes: Axes, chances: pd.DataFrame, along: str, bins: Any) -> None:
    groups: Any = chances.groupby(bins)
    means = groups.mean()
    axes.plot(means[along], means["predicted"], color=COLOURS[1])
    errors = groups["chosen"].sem().fillna(0)
    axes.errorbar(means[along], means["chosen"], errors, fmt="o", markersize=4, color=COLOURS[0])
