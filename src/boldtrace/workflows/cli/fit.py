"""Fit models of behaviour to a table of trials or a BIDS data set.

Each subject gets their own fit unless --pool is given. Several models are compared by AIC, AICc
and BIC, or if pooled by leaving each subject out. OUT gets the tables, report.html, and fit.json,
from which the fit can be loaded again.
"""

import argparse
from typing import TYPE_CHECKING, Any

from ...models.registry import MODELS
from ..api import uses
from .common import behaviour_options, options
from .common.terminal import print_table, stages

if TYPE_CHECKING:
    import pandas as pd

    from ...models.results import Fit

EXAMPLE = 'boldtrace fit trials.tsv --model ddm --param "drift ~ stimulus * frequency" -o out'

_MOST_PRINTED = 80


def add_arguments(parser: argparse.ArgumentParser) -> None:
    behaviour_options.add_data_options(parser)
    parser.add_argument(
        "--model",
        action="append",
        default=[],
        metavar="NAME",
        help=f"repeat to compare: {', '.join(MODELS)}",
    )
    behaviour_options.add_pool_option(parser)
    behaviour_options.add_bootstrap_option(parser)
    parser.add_argument(
        "--convention",
        choices=("ratcliff", "hddm", "rtdists"),
        help="also give diffusion parameters as this author or tool does",
    )
    parser.add_argument(
        "--recover",
        type=options.positive_integer,
        metavar="N",
        help="simulate the study N times and fit it again: the recovery of one model's "
        "parameters, or of several models",
    )
    behaviour_options.add_shared_options(parser, uses.FIT)


def run(arguments: argparse.Namespace) -> int:
    from ..api.fitting import RECOVERY, ComparedFits, fit

    with stages() as progress:
        found = fit(
            arguments.data,
            arguments.model or None,
            *arguments.param,
            recover=arguments.recover,
            progress=progress,
            **behaviour_options.shared_keywords(arguments),
        )
    found = found if isinstance(found, ComparedFits) else ComparedFits([found])
    _print_fits(list(found.values()))
    if found.recovery is not None:
        _print(RECOVERY, found.recovery)
    print(f"\nReport: {arguments.output / 'report.html'}")
    return int(any(one.fits["log_likelihood"].isna().to_numpy().any() for one in found.values()))


def _print_fits(fits: list["Fit"]) -> None:
    from ...models.comparison import compare

    for fit in fits:
        rows = fit.fits
        totals = [name for name in ("log_likelihood", "g_squared", "chi_square") if name in rows]
        print(
            f"{fit.label}: {rows['n_trials'].sum():,} trials; {rows['converged'].sum()} of "
            f"{len(rows)} fits converged; "
            + ", ".join(f"{name} {rows[name].sum():.2f}" for name in totals)
        )
        if len(set(rows["participant_id"])) == 1:
            _print("Estimates", fit.parameters.drop(columns=["participant_id", "identified"]))
        else:
            _print("Over participants", fit.shown_group().drop(columns="t"))
        for title, table in (("Contrasts", fit.contrasts), ("Recovery", fit.parameter_recovery)):
            if len(table):
                _print(title, table)
        if len(fit.converted):
            _print(f"As in {fit.settings.convention}", _converted_means(fit))
        left_out = [f"Trials left out, {count:,}: {why}." for why, count in fit.dropped.items()]
        print("", *left_out, *fit.notes, "", sep="\n")
    if len(fits) > 1:
        comparison = compare(fits)
        print("Comparison (compare only models with the same number under `data`)")
        print(comparison.to_string(index=False, na_rep="n/a", float_format="{:.2f}".format))


def _converted_means(fit: "Fit") -> "pd.DataFrame":
    """As in the group's table, a mean has no flagged estimate and needs most participants."""
    own = fit.converted
    if len(set(own["participant_id"])) == 1:
        return own.filter([*fit.by, "measure", "condition", "estimate", "flag"])
    own = own.assign(estimate=own["estimate"].where(own["identified"]))
    groups: Any = own.groupby([*fit.by, "measure", "condition"], sort=False)["estimate"]
    means = groups.mean().where(2 * groups.count() > groups.size())
    return groups.count().to_frame("n").assign(mean=means).reset_index()


def _print(title: str, table: "pd.DataFrame") -> None:
    print(f"\n{title}")
    table = table.drop(columns="model", errors="ignore")
    print_table(table.head(_MOST_PRINTED).fillna({"flag": ""}))
    if len(table) > _MOST_PRINTED:
        print(f"... and {len(table) - _MOST_PRINTED} more rows in the output folder")
