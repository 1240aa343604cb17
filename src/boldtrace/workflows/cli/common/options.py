"""Options that several commands share."""

import argparse
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ...analysis import Analysis
    from ...request import Request
    from ...stages.scheduling import Resources

_GIGABYTES = {"K": 2**-20, "M": 2**-10, "": 2**-10, "G": 1, "T": 2**10}


def positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def add_output_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="OUT", help="folder for the results"
    )


def add_overwrite_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help=(
            "replace files that this command did not write, or a study's results with those of "
            "only part of it"
        ),
    )


def add_cores_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--nprocs",
        "--nthreads",
        "--n_cpus",
        "--n-cpus",
        type=positive_integer,
        metavar="N",
        help="cores to use (default: all that this job has)",
    )


def chosen_cores(arguments: argparse.Namespace) -> int:
    from ....pipeline.compute.threads import available_cores

    return arguments.nprocs or available_cores()


def add_resource_options(parser: argparse.ArgumentParser) -> None:
    """For commands that schedule steps."""
    add_cores_option(parser)
    parser.add_argument(
        "--mem",
        "--mem_mb",
        "--mem-mb",
        type=_gigabytes,
        metavar="SIZE",
        help="memory to use, as 8G or in MB (default: all that this job has)",
    )
    parser.add_argument(
        "-w",
        "--work-dir",
        type=Path,
        metavar="DIR",
        help="a folder for scratch files, which can be deleted afterwards",
    )
    parser.add_argument(
        "--plugin",
        default="local",
        metavar="NAME",
        help="where steps run: local (the default), slurm, or any of Nipype's plugins",
    )
    parser.add_argument(
        "--plugin-args",
        nargs="+",
        action="extend",
        default=[],
        type=_plugin_arguments,
        metavar="KEY=VALUE",
        help="the plugin's own arguments, as pairs or as one JSON object",
    )


def chosen_resources(arguments: argparse.Namespace) -> "Resources":
    from ...stages.scheduling import Resources

    given = {key: value for pairs in arguments.plugin_args for key, value in pairs.items()}
    return Resources(arguments.nprocs, arguments.mem, arguments.plugin, arguments.work_dir, given)


def _plugin_arguments(text: str) -> dict[str, object]:
    key, equals, value = text.partition("=")
    try:
        if text.lstrip().startswith("{"):
            return json.loads(text)
        if equals and key:
            return {key: json.loads(value)}
    except ValueError:
        if equals and key.isidentifier():
            return {key: value}
    raise argparse.ArgumentTypeError(f"'{text}' is neither KEY=VALUE nor a JSON object")


def _gigabytes(text: str) -> float:
    match = re.fullmatch(r"(\d+\.?\d*) ?([KMGT]?)I?B?", text.strip().upper())
    if not match or (size := float(match[1]) * _GIGABYTES[match[2]]) < 500 / 1024:
        raise argparse.ArgumentTypeError(
            f"'{text}' is not 500M or more; write 8G, or a number of MB"
        )
    return size


def add_selection_options(parser: argparse.ArgumentParser) -> None:
    """For commands that read BIDS."""
    parser.add_argument("-t", "--task", "--task-id", help="the task, where there are several")
    add_participant_option(parser)


def add_participant_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--participant-label",
        "--participant_label",
        action="extend",
        nargs="+",
        default=[],
        metavar="LABEL",
        help="only these participants, with or without 'sub-'",
    )


def add_filter_options(parser: argparse.ArgumentParser) -> None:
    """For commands that read BIDS, to choose among a participant's files."""
    parser.add_argument(
        "--session-label", action="extend", nargs="+", metavar="LABEL", help="only these sessions"
    )
    parser.add_argument(
        "--bids-filter-file", type=Path, metavar="FILE", help="entities to match, as in fMRIPrep"
    )


def chosen_filters(arguments: argparse.Namespace) -> dict[str, dict[str, Any]]:
    from ....pipeline.bids.discovery import read_filters

    filters = read_filters(arguments.bids_filter_file) if arguments.bids_filter_file else {}
    if arguments.session_label:
        filters.setdefault("bold", {})["session"] = arguments.session_label
    if echo := getattr(arguments, "echo_idx", None):
        filters.setdefault("bold", {})["echo"] = [echo, None]
    return filters


def add_analysis_options(parser: argparse.ArgumentParser, uses: Sequence[str] = ()) -> None:
    """`uses` are the sections, or single settings, that the command reads; by default all.

    `chosen_analysis` refuses a `--set` of any other.
    """
    parser.add_argument(
        "--analysis",
        type=Path,
        metavar="FILE",
        help="settings (default: code/analysis.toml in a BIDS data set)",
    )
    add_change_options(parser, uses)


def add_change_options(parser: argparse.ArgumentParser, uses: Sequence[str] = ()) -> None:
    """`--set`, and the short forms of those settings that the command uses."""

    def is_used(setting: str) -> bool:
        return not uses or setting in uses or setting.partition(".")[0] in uses

    parser.set_defaults(uses=uses, command=parser.prog, column=[], param=[], seed=None)
    parser.set_defaults(model_file=None)
    among = (
        f"of {', '.join(dict.fromkeys(key.partition('.')[0] for key in uses))}"
        if uses
        else "such as glm.smoothing=8"
    )
    repeated: dict[str, Any] = {"action": "append", "default": []}
    parser.add_argument("--set", metavar="KEY=VALUE", help=f"change a setting, {among}", **repeated)
    if is_used("events.columns"):
        text = "say which column has a role: 'response_time=RT / 1000'"
        parser.add_argument("--column", metavar="ROLE=EXPRESSION", help=text, **repeated)
    if is_used("behaviour.parameters"):
        text = "a model parameter's formula or value: 'drift ~ stimulus'"
        parser.add_argument("--param", metavar="FORMULA", help=text, **repeated)
    if is_used("behaviour.model_file"):
        text = "a Python file with models of your own; it is run, like any script"
        parser.add_argument("--model-file", metavar="FILE", help=text)
    if is_used("seed"):
        parser.add_argument("--seed", type=int, metavar="S", help="of all that is random")


def chosen_changes(arguments: argparse.Namespace) -> list[str]:
    short = {"seed": arguments.seed, "behaviour.model_file": arguments.model_file}
    stated = {key: value for key, value in short.items() if value is not None}
    return [
        *arguments.set,
        *(f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in stated.items()),
    ]


def chosen_analysis(arguments: argparse.Namespace, bids: Path | None = None) -> "Analysis":
    """The settings file, if there is one, with the command line's changes."""
    from ...inputs.stated_settings import StatedSettings

    changes = chosen_changes(arguments), arguments.column, arguments.param
    stated = StatedSettings(arguments.analysis, *changes, getattr(arguments, "task", None))
    return stated.resolve(arguments.command, arguments.uses, bids)


def shared_keywords(arguments: argparse.Namespace) -> dict[str, Any]:
    """The options that every stand-alone command has, as its function takes them."""
    return {
        "out": arguments.output,
        "analysis": arguments.analysis,
        "changes": chosen_changes(arguments),
        "participant_labels": arguments.participant_label,
        "cores": arguments.nprocs,
        "overwrite": arguments.overwrite,
    }


def add_study_options(parser: argparse.ArgumentParser) -> None:
    """For commands that look for a study's images."""
    parser.add_argument("bids", type=Path, metavar="BIDS", help="the top of a BIDS data set")
    add_selection_options(parser)
    add_filter_options(parser)
    parser.add_argument("--echo-idx", type=positive_integer, metavar="N", help="the echo to use")
    parser.add_argument(
        "-d", "--derivatives", type=Path, metavar="DIR", help="start from fMRIPrep's output"
    )


def chosen_request(arguments: argparse.Namespace) -> "Request":
    from ...request import Request

    return Request(
        arguments.bids,
        arguments.analysis,
        arguments.task,
        arguments.participant_label,
        chosen_filters(arguments),
        arguments.derivatives,
        chosen_changes(arguments),
        arguments.column,
        arguments.param,
    )
