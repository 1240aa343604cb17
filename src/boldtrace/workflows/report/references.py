"""The works that a methods text cites, by their keys in `references.bib`."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bibtexparser.model import Entry

_SOURCE = ("journal", "school", "booktitle", "publisher", "volume", "pages")


def bibliography(keys: Iterable[str]) -> str:
    """The BibTeX of these works."""
    return "".join(f"{entry.raw}\n\n" for entry in _chosen(keys)).rstrip() + "\n"


def reference_list(keys: Iterable[str]) -> list[str]:
    """These works as a paper lists them, in the order of their first authors."""
    return [
        f"{_authors(entry['author'])} ({entry['year']}). {entry['title']}. "
        + ", ".join(entry[field] for field in _SOURCE if field in entry)
        + "."
        for entry in _chosen(keys)
    ]


@cache
def known_works() -> dict[str, "Entry"]:
    """By key, with the LaTeX of their fields decoded and their authors in a list."""
    from bibtexparser.entrypoint import parse_file
    from bibtexparser.middlewares import LatexDecodingMiddleware, SeparateCoAuthors

    return parse_file(
        str(Path(__file__).with_suffix(".bib")),
        append_middleware=[LatexDecodingMiddleware(), SeparateCoAuthors()],
    ).entries_dict


def _chosen(keys: Iterable[str]) -> list["Entry"]:
    """A key is the first author's name and the year, so keys sort as references do."""
    return [known_works()[key] for key in sorted(set(keys))]


def _authors(names: list[str]) -> str:
    *first, last = names
    return ", ".join([*first, "et al." if last == "others" else "& " * bool(first) + last])
