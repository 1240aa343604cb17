"""Self-contained HTML pages. Every value is escaped unless it is already `Markup`."""

import base64
import io
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from ...pipeline.notes import Note, as_notes
from ...pipeline.outputs import program_version, write_text

_MEDIA_TYPES = {".svg": "image/svg+xml", ".png": "image/png", ".webp": "image/webp"}
_MOST_PNG_BYTES = 200_000  # larger ones are embedded as WebP; the file stays lossless
_MOST_PIXELS = 4000
_MOST_DOUBTS = 2  # in one answer; its section has them all
_FILE = re.compile(r'<a data-file="([^"]*)"')


@dataclass(frozen=True)
class Section:
    title: str
    body: Markup

    @property
    def anchor(self) -> str:
        return anchor_of(self.title)


def anchor_of(title: str) -> str:
    """The id of the section with this title."""
    return "section-" + re.sub(r"\W+", "-", title.lower())


@dataclass(frozen=True)
class Answer:
    """What was found on one `topic`, in a sentence or two, and what to doubt about it.

    `anchor` is the id of the part of the page that has the rest. Answers of a lower `rank` come
    first: effects in the brain, then behaviour, the graph and robustness, and data quality.
    """

    topic: str
    anchor: str
    text: str
    doubts: Sequence[Note] = ()
    rank: int = 0


@cache
def _environment() -> Environment:
    return Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render(template: str, **values: Any) -> Markup:
    return Markup(_environment().get_template(template).render(**values))


def write_page(
    path: Path,
    title: str,
    sections: Sequence[Section],
    lead: str = "",
    links: Sequence[Markup] = (),
) -> None:
    """`links` lead to other pages, and stand beside those to the sections."""

    def relative(found: re.Match[str]) -> str:
        return f'<a href="{quote(os.path.relpath(unquote(found[1]), path.parent))}"'

    values = {"title": title, "lead": lead, "sections": sections, "links": links}
    write_text(path, _FILE.sub(relative, render("page.html", **values, version=program_version())))


def join(*parts: Markup) -> Markup:
    return Markup("\n").join(parts)


def together(*parts: Markup) -> Markup:
    """Parts that are printed on one page if they fit."""
    return Markup('<div class="together">{}</div>').format(join(*parts))


def heading(text: str, anchor: str = "") -> Markup:
    return Markup('<h3 id="{1}">{0}</h3>' if anchor else "<h3>{0}</h3>").format(text, anchor)


def paragraph(text: str) -> Markup:
    return Markup("<p>{}</p>").format(text)


def aside(text: str) -> Markup:
    return Markup('<p class="aside">{}</p>').format(text)


def cautions(reasons: Sequence[str]) -> Markup:
    """Each carries its note's code, by which a program can find it whatever its wording."""
    paragraph = Markup('<p class="caution" data-code="{}">{}</p>')
    return join(*(paragraph.format(note.code, note) for note in as_notes(reasons)))


def bullets(items: Sequence[str]) -> Markup:
    return Markup("<ul>{}</ul>").format(join(*(Markup("<li>{}</li>").format(i) for i in items)))


def link(address: str, text: str) -> Markup:
    return Markup('<a href="{}">{}</a>').format(address, text)


def file_link(file: Path, text: str = "") -> Markup:
    """A link that `write_page` makes relative to its page."""
    return Markup('<a data-file="{}">{}</a>').format(quote(str(file.absolute())), text or file.name)


def source(file: Path) -> Markup:
    """Where the numbers of a figure are."""
    return aside(Markup("File: ") + file_link(file))


def copyable(label: str, body: Markup) -> Markup:
    """Text with a button that copies it."""
    html = Markup('<div class="copyable"><button type="button">{}</button><div>{}</div></div>')
    return html.format(label, body)


def answers(found: Sequence[Answer]) -> Markup:
    return render("answers.html", answers=found, most=_MOST_DOUBTS)


def verbatim(text: str) -> Markup:
    return Markup("<pre>{}</pre>").format(text)


def folded(summary: str, body: Markup) -> Markup:
    return Markup("<details><summary>{}</summary>{}</details>").format(summary, body)


def table(rows: pd.DataFrame, file: Path | None = None, of_places: bool = False) -> Markup:
    """`file` has the whole table. Rows `of_places` have x, y and z, and move the map's viewer."""
    cells = [map(_cell, row) for row in rows.itertuples(index=False, name=None)]
    numeric = [kind.kind in "iuf" for kind in rows.dtypes]
    places = rows[["x", "y", "z"]].to_numpy().tolist() if of_places else None
    html = render("table.html", columns=rows.columns, rows=cells, numeric=numeric, places=places)
    return join(html, source(file)) if file else html


def picture(file: Path, caption: str, linked: bool = True) -> Markup:
    """A saved figure, embedded as an image so that no text inside it can act on the page."""
    html = Markup('<figure><img src="{0}" alt="{1}"><figcaption>{1} {2}</figcaption></figure>')
    link = file_link(file, f"Open the figure ({file.suffix[1:].upper()})") if linked else ""
    return html.format(_embedded(file), caption, link)


def _embedded(file: Path) -> str:
    content, kind = file.read_bytes(), _MEDIA_TYPES[file.suffix]
    if file.suffix == ".png" and len(content) > _MOST_PNG_BYTES:
        from PIL import Image

        with Image.open(file) as original, io.BytesIO() as buffer:
            image = original.convert("RGB")
            image.thumbnail((_MOST_PIXELS, _MOST_PIXELS))
            image.save(buffer, "WEBP", quality=92, method=1)
            content, kind = buffer.getvalue(), _MEDIA_TYPES[".webp"]
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _cell(value: Any) -> Any:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if value is None or value is pd.NA or value != value:
        return "n/a"
    if not isinstance(value, float | np.floating):
        return value
    if abs(value) >= 1000:
        return f"{value:.1f}".removesuffix(".0")
    return f"{value:.4g}" if abs(value) >= 1 else f"{value:.3g}"
