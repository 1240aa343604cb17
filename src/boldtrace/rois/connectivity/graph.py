"""The result of every method."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from ...pipeline.arrays import Array
from ...pipeline.display import notebook_html
from ...pipeline.notes import Note
from ...pipeline.wording import counted
from .settings import ConnectivitySettings

if TYPE_CHECKING:
    import networkx as nx


@dataclass(frozen=True)
class Graph:
    """One graph for all participants.

    `edges` has a row for each edge; an undirected or two-way one is listed once, the likelier way
    round.
    `coefficients` has a row for each participant and edge. `regions` has each node's skew and its
    centre in mm, where known. `tested_over` is "subjects", "blocks of time" or "nothing". `notes`
    record what was done to the data, and `cautions` what should temper a reading of the result.
    """

    settings: ConnectivitySettings
    participants: tuple[str, ...]
    regions: pd.DataFrame
    edges: pd.DataFrame
    coefficients: pd.DataFrame
    fit: dict[str, float]
    tested_over: str
    resamples: int
    notes: tuple[Note, ...] = ()
    cautions: tuple[Note, ...] = ()

    @property
    def method(self) -> str:
        return self.settings.method

    @property
    def nodes(self) -> tuple[str, ...]:
        return tuple(self.regions["region"])

    @property
    def one_way(self) -> Array:
        """Whether each edge is a single arrow, whose coefficient is a regression weight."""
        two_way = self.edges["two_way"].to_numpy(bool) if "two_way" in self.edges else False
        return self.edges["directed"].to_numpy(bool) > two_way

    def __repr__(self) -> str:
        return f"<{self._title}>"

    def _repr_html_(self) -> str:
        return notebook_html(self._title, self.cautions, self.edges)

    @property
    def _title(self) -> str:
        edges, people = counted(len(self.edges), "edge"), counted(len(self.participants), "subject")
        return f"Graph by {self.method}: {edges} among {len(self.nodes)} regions in {people}"

    def to_networkx(self, undirected: bool = True) -> "nx.DiGraph[str]":
        """Edges carry the columns of `edges`, and `weight` is the mean coefficient.

        An undirected edge is there both ways, with `directed` false, so that no path or degree
        takes it for an arrow. `undirected=False` leaves those out. A two-way arrow is there both
        ways too, and `likelier` is false on the way that `edges` does not list.
        """
        import networkx as nx

        graph = nx.DiGraph(method=self.method)
        for region in known_values(self.regions):
            graph.add_node(region.pop("region"), **region)
        for edge in known_values(self.edges):
            ends = edge.pop("source"), edge.pop("target")
            edge["weight"] = edge["coefficient_mean"]
            if edge["directed"] and not edge.get("two_way"):
                graph.add_edge(*ends, **edge)
            elif undirected or edge["directed"]:
                graph.add_edge(*ends, **edge, likelier=True)
                graph.add_edge(*ends[::-1], **_turned(edge), likelier=False)
        return graph


def _turned(edge: dict) -> dict:
    """The edge's values as seen from its target."""
    if "p_forward" not in edge:
        return edge
    swapped = {"p_forward": edge["p_backward"], "p_backward": edge["p_forward"]}
    return edge | swapped | {"p_direction": edge["p_forward"] + edge["p_no_edge"]}


def known_values(table: pd.DataFrame) -> list[dict]:
    """Each row as a dictionary of plain values, without the missing ones."""
    rows = table.to_dict("records")
    return [{name: value for name, value in row.items() if pd.notna(value)} for row in rows]
