"""Find a directed graph from tables of time series: a column per region, a row per volume.

Give a table for each subject, or for each run with the subject's sub- entity in its name. Columns
are matched by name, and lengths may differ. Writes edges.tsv, graph.svg and report.html.
"""

import argparse
import logging
from pathlib import Path

from ..api import uses
from .common import options
from .common.terminal import stages
from .graph import print_graph

EXAMPLE = "boldtrace connectivity series/sub-*.tsv --tr 2 --events events.tsv -o graph"
_METHODS = ("images", "ges", "direct-lingam", "ica-lingam", "ges-lingam")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "tables", nargs="+", type=Path, metavar="TABLE", help="text, .xlsx, .npy or .mat"
    )
    options.add_output_option(parser)
    parser.add_argument(
        "--tr", type=float, metavar="S", help="seconds per volume (default: the table's sidecar)"
    )
    parser.add_argument(
        "--method",
        action="append",
        choices=_METHODS,
        metavar="NAME",
        help=f"{', '.join(_METHODS)} (default: images, which is IMaGES); repeat it to compare "
        f"methods",
    )
    for flag, text in (
        ("--events", "BIDS events, to remove the task: one file for all, or one for each table"),
        ("--confounds", "fMRIPrep's confounds, one file for each table"),
    ):
        parser.add_argument(
            flag, action="extend", nargs="+", default=[], type=Path, metavar="FILE", help=text
        )
    parser.add_argument(
        "--coordinates", type=Path, metavar="FILE", help="region, x, y, z in mm, for a glass brain"
    )
    parser.add_argument(
        "--sheet", metavar="NAME", help="the sheet or MATLAB variable, where there are several"
    )
    parser.add_argument(
        "--volumes-in",
        choices=("rows", "columns"),
        help="for tables without a header (default: rows, if they outnumber the columns)",
    )
    options.add_analysis_options(parser, uses.CONNECTIVITY)
    options.add_selection_options(parser)
    parser.add_argument(
        "--session-label", action="extend", nargs="+", metavar="LABEL", help="only these sessions"
    )
    options.add_cores_option(parser)
    options.add_overwrite_option(parser)


def run(arguments: argparse.Namespace) -> int:
    from ..api.connectivity import connectivity

    with stages() as progress:
        found = connectivity(
            arguments.tables,
            tr=arguments.tr,
            events=arguments.events,
            confounds=arguments.confounds,
            method=arguments.method,
            coordinates=arguments.coordinates,
            sheet=arguments.sheet,
            volumes_in=arguments.volumes_in,
            columns=arguments.column,
            task=arguments.task,
            session_labels=arguments.session_label,
            progress=progress,
            **options.shared_keywords(arguments),
        )
    print_graph(found.graph)
    logging.getLogger("boldtrace").info("Report: %s", arguments.output / "report.html")
    return 0
