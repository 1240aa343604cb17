"""Write a simulated study as raw BIDS, with known effects.

The study comes with code/analysis.toml, so `boldtrace run` analyses it as it is. What was planted
is recorded in sourcedata/truth.
"""

import argparse
import shlex
from pathlib import Path

from .common.options import add_cores_option, positive_integer
from .common.terminal import stages

EXAMPLE = "boldtrace simulate study --size demo --seed 1"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output", type=Path, metavar="OUT", help="a new or empty folder")
    parser.add_argument(
        "--subjects", type=positive_integer, metavar="N", help="default: 10, or 4 in a tiny study"
    )
    parser.add_argument(
        "--size",
        choices=("full", "demo", "tiny"),
        default="full",
        help="full: 3 mm voxels (the default); demo: 4 mm; tiny: 6 mm and 36 trials",
    )
    parser.add_argument(
        "--task",
        choices=("samedifferent", "learning"),
        default="samedifferent",
        help="samedifferent has a known graph (the default); learning has prediction errors",
    )
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="default: 0")
    parser.add_argument("--null", action="store_true", help="plant no effect and no coupling")
    add_cores_option(parser)


def run(arguments: argparse.Namespace) -> int:
    from ..api.simulation import simulate

    names = "task", "size", "subjects", "seed", "null"
    chosen = {name: getattr(arguments, name) for name in names}
    with stages() as progress:
        simulate(arguments.output, cores=arguments.nprocs, progress=progress, **chosen)
    print(f"The simulated study is in {arguments.output}")
    print(f"Analyse it with: boldtrace run {shlex.quote(str(arguments.output))} results")
    return 0
