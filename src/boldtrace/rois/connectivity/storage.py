"""Writing graphs, and reading them back."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...pipeline.errors import InputError
from ...pipeline.notes import load_notes, store_notes
from ...pipeline.outputs import FORMAT_VERSION, read_json, write_json
from ...pipeline.tables import write_table
from .graph import Graph
from .settings import ConnectivitySettings

_TEXT: tuple[str, ...] = ("region", "participant_id", "source", "target", "sign", "reason")
_FLAGS: tuple[str, ...] = ("directed", "two_way")


def write_graphs(graphs: Sequence[Graph], folder: Path, prefix: str = "") -> None:
    """The first graph's tables, and all the graphs whole in `graph.json`."""
    edges = graphs[0].edges
    spelled = {name: np.where(edges[name], "true", "false") for name in _FLAGS if name in edges}
    write_table(folder / f"{prefix}edges.tsv", edges.assign(**spelled))
    write_table(folder / f"{prefix}edge_coefficients.tsv", graphs[0].coefficients)
    content = {"format_version": FORMAT_VERSION, "graphs": [_plain(graph) for graph in graphs]}
    write_json(folder / f"{prefix}graph.json", content)


def read_graphs(folder: Path, prefix: str = "") -> list[Graph]:
    """Read the graphs in `folder`, the main method's first.

    `prefix` begins the name of the file `graph.json`, as in 'task-x_'.
    """
    path = folder / f"{prefix}graph.json"
    try:
        content = read_json(path)
        if content["format_version"] != FORMAT_VERSION:
            raise InputError(
                f"It has format {content['format_version']}, and this boldtrace reads format "
                f"{FORMAT_VERSION}.",
                "Use the version that wrote it, or run the analysis again.",
                path,
            )
        first, *others = map(_graph, content["graphs"])
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        raise InputError(
            "It is not a graph that boldtrace wrote.", "Run the analysis again.", path
        ) from None
    return [first, *others]


def _plain(graph: Graph) -> dict[str, Any]:
    values = {field.name: getattr(graph, field.name) for field in fields(graph)}
    values |= store_notes(graph.notes, "notes") | store_notes(graph.cautions, "cautions")
    return {
        name: value.to_dict("list") if isinstance(value, pd.DataFrame) else value
        for name, value in values.items()
    }


def _graph(stored: dict[str, Any]) -> Graph:
    return Graph(
        settings=ConnectivitySettings.model_validate(stored["settings"]),
        participants=tuple(stored["participants"]),
        regions=_table(stored["regions"]),
        edges=_table(stored["edges"]),
        coefficients=_table(stored["coefficients"]),
        fit={name: np.nan if value is None else value for name, value in stored["fit"].items()},
        tested_over=stored["tested_over"],
        resamples=stored["resamples"],
        notes=load_notes(stored, "notes"),
        cautions=load_notes(stored, "cautions"),
    )


def _table(columns: dict[str, list[Any]]) -> pd.DataFrame:
    kinds: dict[str, type] = dict.fromkeys(_TEXT, object) | dict.fromkeys(_FLAGS, bool)
    return pd.DataFrame(
        {name: np.array(values, kinds.get(name, float)) for name, values in columns.items()}
    )
