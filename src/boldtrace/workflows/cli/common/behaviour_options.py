"""The options that `fit`, `roc` and `regressors` share."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import options


def add_data_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", nargs="+", type=Path, metavar="DATA", help="tables, a folder of them, or BIDS"
    )


def add_shared_options(parser: argparse.ArgumentParser, uses: Sequence[str]) -> None:
    options.add_output_option(parser)
    options.add_overwrite_option(parser)
    options.add_analysis_options(parser, uses)
    options.add_selection_options(parser)
    options.add_filter_options(parser)
    options.add_cores_option(parser)


def add_pool_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--pool", action="store_true", help="fit all subjects in one hierarchical model"
    )


def add_bootstrap_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--bootstrap",
        type=options.positive_integer,
        metavar="N",
        help="take errors and intervals from N simulated resamples of each subject",
    )


def shared_keywords(arguments: argparse.Namespace) -> dict[str, Any]:
    """With the options that are short for settings under `[behaviour]`."""
    short = {name: getattr(arguments, name, None) for name in ("pool", "bootstrap", "convention")}
    return {
        **options.shared_keywords(arguments),
        **{name: value for name, value in short.items() if value},
        "columns": arguments.column,
        "task": arguments.task,
        "session_labels": arguments.session_label,
        "filters": arguments.bids_filter_file,
    }
