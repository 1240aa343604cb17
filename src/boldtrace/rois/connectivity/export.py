"""Graphs as text for other programs."""

import re

from .graph import Graph, known_values

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f\ufffe\uffff]")


def printable(text: str) -> str:
    """Spell out control characters: XML cannot hold them, and terminals obey them."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def to_graphml(graph: Graph) -> str:
    """An undirected edge is there both ways, with `directed` false."""
    import networkx as nx

    network = nx.relabel_nodes(graph.to_networkx(), {node: printable(node) for node in graph.nodes})
    lines = ['<?xml version="1.0" encoding="utf-8"?>', *nx.generate_graphml(network)]
    return "\n".join(lines) + "\n"


def to_dot(graph: Graph) -> str:
    """The graph in Graphviz's DOT language. An undirected edge is dashed and has no head."""
    lines = ["digraph boldtrace {"]
    for node in graph.nodes:
        lines.append(f"  {_quoted(node)} [label={_quoted(node.replace('&', '&amp;'))}];")
    for edge in known_values(graph.edges):
        style = "" if edge["directed"] else ", dir=none, style=dashed"
        style += ", dir=both" * (edge["directed"] and edge.get("two_way", False))
        label = f'label="{edge["coefficient_mean"]:.2f}"'
        lines.append(f"  {_quoted(edge['source'])} -> {_quoted(edge['target'])} [{label}{style}];")
    return "\n".join([*lines, "}\n"])


def _quoted(text: str) -> str:
    escaped = printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
