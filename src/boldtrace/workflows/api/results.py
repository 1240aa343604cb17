"""`boldtrace.load_results`."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ...pipeline.bids.index import read_sidecar
from ...pipeline.display import notebook_html
from ...pipeline.errors import InputError, suggest
from ...pipeline.glm.contrasts import contrast_label
from ...pipeline.outputs import FORMAT_VERSION
from ...pipeline.tables import read_table
from ...pipeline.wording import counted
from ..destination.output_folder import VARIANTS
from .calling import AnyPath, ByName, UnknownNameError, as_path, by_name, public
from .current_files import CurrentFiles, current_files

if TYPE_CHECKING:
    from nibabel.nifti1 import Nifti1Image

    from ...models.results import Fit
    from ...rois.connectivity.graph import Graph
    from ..running import RunSummary

_ENTITY = re.compile(r"([a-z]+)-([^_]+)_")
_LONG_NAMES = {"sub": "participant", "ses": "session"}
_ALIKE_IN_ALL = ("task", "space", "path")
# The maps of `boldtrace group`, with the entities that a study's have.
_BARE_MAPS = {
    f"{stat}.nii.gz": {"stat": stat} for stat in ("effect", "variance", "z", "p", "F")
} | {
    "p_corrected.nii.gz": {"stat": "p", "desc": "corrected"},
    "z_thresholded.nii.gz": {"stat": "z", "desc": "thresholded"},
}


@dataclass(frozen=True, repr=False, eq=False)
class StudyResults:
    """The present results in an output folder. Each is read when it is first asked for.

    Attributes
    ----------
    maps : mapping of Nifti1Image
        The group's z map of each test, by its name. `map` gives all the others.
    tables : mapping of DataFrame
        The group's tables by their files' names, such as "regions" and "contrast-lms_clusters".
    fits : mapping of Fit
        By the model's name.
    graphs : mapping of Graph
        By the method's name, the main one first.
    map_files : DataFrame
        A row for each map: its `path`, and its entities.
    files : tuple of Path
        Every file of the present results.
    report : Path or None
        The report, if it is of these results.
    withheld : dict
        For each step without a current result, the reason. Its earlier files are not given.
    failures : tuple of str
        What went wrong. After `run`, it is empty only if all that the settings ask for exists.
    summary : RunSummary or None
        After `run`: the steps `computed` and `reused`, and the runs that are `left_out`.
    """

    folder: Path
    task: str | None
    files: tuple[Path, ...]
    withheld: dict[str, str] = field(default_factory=dict)
    summary: "RunSummary | None" = None

    @property
    def failures(self) -> tuple[str, ...]:
        if self.summary:
            return self.summary.failures
        return tuple(f"{step}: {reason}" for step, reason in self.withheld.items())

    @property
    def report(self) -> Path | None:
        return next((file for file in self.files if file.match("report*.html")), None)

    @cached_property
    def maps(self) -> "ByName[Nifti1Image]":
        readers = {}
        for row in self._map_rows:
            sidecar = row["path"].with_name(row["path"].name.replace(".nii.gz", ".json"))
            if _named_by(row) == {"contrast": row["contrast"], "stat": "z"}:
                readers[read_sidecar(sidecar)["Contrast"]] = partial(_read_image, row["path"])
        return ByName("group map", readers)

    def map(self, contrast: str, stat: str = "z", **entities: str) -> "Nifti1Image":
        """One map of a test: the group's, unless a `participant` is named.

        `stat` is "z", "effect", "variance" or "p", or "F" for an F test. Further entities are
        as in the files' names: `participant="01"`, `session="post"`, `desc="thresholded"`, and
        `model="change"` for a named group test.
        """
        wanted = {"contrast": contrast_label(contrast)}
        for key, label in {**entities, "stat": stat}.items():
            wanted[key] = re.sub("^(sub|ses)-", "", str(label))
        if "model" in wanted:
            wanted["model"] = contrast_label(wanted["model"])
        rows = [(_named_by(row), row["path"]) for row in self._map_rows]
        for own, path in rows:
            if own == wanted:
                return _read_image(path)
        remedy = "`map_files` lists the maps that exist."
        for key, label in wanted.items():
            if label not in (known := {own[key] for own, _ in rows if key in own}):
                keys = {name for own, _ in rows for name in own}
                remedy = suggest(label, known) if known else suggest(key, keys)
                break
            rows = [(own, path) for own, path in rows if own.get(key) == label]
        named = ", ".join(f"{key} '{label}'" for key, label in wanted.items())
        remedy += " `withheld` says which steps have no result." * bool(self.withheld)
        raise UnknownNameError(f"There is no map with {named}.", remedy, self.folder)

    @property
    def map_files(self) -> pd.DataFrame:
        first = ["contrast", "stat", "desc", "participant", "session"]
        table = pd.DataFrame(self._map_rows)
        return table.reindex(columns=list(dict.fromkeys([*first, *table, "path"])))

    @cached_property
    def tables(self) -> ByName[pd.DataFrame]:
        files = {name: file for name, file in self._shared.items() if file.suffix == ".tsv"}
        return ByName("table", {name[:-4]: partial(read_table, files[name]) for name in files})

    @cached_property
    def fits(self) -> "ByName[Fit]":
        from ...models.saved import FIT_FILE, read_fits

        fits = read_fits(file) if (file := self._shared.get(FIT_FILE)) else []
        return by_name("fit", {fit.label: fit for fit in fits})

    @cached_property
    def graphs(self) -> "ByName[Graph]":
        from ...rois.connectivity.storage import read_graphs

        file = self._shared.get("graph.json")
        graphs = read_graphs(file.parent, file.name.removesuffix("graph.json")) if file else []
        return by_name("graph", {graph.method: graph for graph in graphs})

    @cached_property
    def _shared(self) -> dict[str, Path]:
        """The files that are no one participant's, by their bare names."""
        places = [self.folder / "group"] if self.task else [self.folder, self.folder / "fit"]
        files = (file for place in places for file in self.files if file.parent == place)
        return {file.name.removeprefix(f"task-{self.task}_"): file for file in files}

    @cached_property
    def _map_rows(self) -> list[dict[str, Any]]:
        if "z.json" in self._shared:
            name = contrast_label(read_sidecar(self._shared["z.json"])["Contrast"])
            return [
                {"contrast": name, **dict(_ENTITY.findall(file.removesuffix(bare))), **own}
                | {"path": path}
                for file, path in self._shared.items()
                for bare, own in _BARE_MAPS.items()
                if re.fullmatch(f"(model-[^_]+_)?{bare}", file)
            ]
        return [
            {_LONG_NAMES.get(key) or key: label for key, label in _ENTITY.findall(file.name)}
            | {"path": file}
            for file in self.files
            if file.match("*_contrast-*_statmap.nii.gz")
        ]

    def __repr__(self) -> str:
        parts = [counted(len(self.maps), "group map"), counted(len(self.tables), "table")]
        parts += [counted(len(self.failures), "failure")] * bool(self.failures)
        return f"<Results in {self.folder}: {', '.join(parts)}>"

    def _repr_html_(self) -> str:
        held = {
            "Group maps": self.maps,
            "Tables": [name for name in self.tables if not name.startswith("contrast-")],
            "Graphs": self.graphs,
            "Report": [str(self.report)] * bool(self.report),
        }
        lines = [f"{title}: {', '.join(names)}" for title, names in held.items() if names]
        failed = ("These failed, or are out of date:", self.failures) if self.failures else ()
        regions = ("Region tests:", self.tables["regions"]) if "regions" in self.tables else ()
        return notebook_html(f"Results in {self.folder}", *failed, lines, *regions)


@public
def load_results(
    out: AnyPath, task: str | None = None, *, variant: str | None = None, unchecked: bool = False
) -> StudyResults:
    """Open the maps, tables, fits and graphs in an output folder.

    A step that fails keeps its earlier files on disk. They are not given, and nor are the files of
    a step that was interrupted, or that rests on one which has been done again since.

    Parameters
    ----------
    out : path
        The output folder of `run`, or of `fit`, `roc`, `regressors`, `connectivity` or `group`.
    task : str, optional
        The task, where the folder has several.
    variant : str, optional
        The results of this variant, in place of the main ones.
    unchecked : bool
        Give every file that is there, without asking the folder's records. The files may then be
        of different analyses.

    Returns
    -------
    StudyResults
        Its maps are nibabel images, which nilearn takes.

    Raises
    ------
    InputError
        If the folder holds no results of boldtrace, or those of a newer one.

    Examples
    --------
    >>> import boldtrace
    >>> results = boldtrace.load_results("results")
    >>> results.maps["differentVsSame"].shape
    (37, 44, 37)
    >>> own = results.map("differentVsSame", "effect", participant="01")
    >>> list(results.fits), list(results.graphs)
    (['dual-system'], ['images'])
    """
    results = open_results(as_path(out, "out"), task, unchecked, variant)
    if results.withheld:
        message = "Results are withheld for %s. `withheld` says why."
        logging.getLogger("boldtrace").warning(message, counted(len(results.withheld), "step"))
    return results


def open_results(
    out: Path, task: str | None, unchecked: bool = False, variant: str | None = None
) -> StudyResults:
    out = out.absolute()
    described = out / "dataset_description.json"
    stated = read_sidecar(described) if described.is_file() else {}
    if "Tasks" not in stated or "FormatVersion" not in stated:
        if variant:
            raise InputError(
                "Only the results of `run` have variants.", "Leave `variant` out.", out
            )
        return _of_a_command(out, task)
    if stated["FormatVersion"] > FORMAT_VERSION:
        raise InputError("A newer boldtrace wrote it.", "Upgrade boldtrace.", out)
    tasks: list[str] = stated["Tasks"]
    if task is None and len(tasks) > 1:
        raise InputError("It has several tasks; give `task`.", suggest("", tasks), out)
    if (task := str(task or tasks[0]).removeprefix("task-")) not in tasks:
        raise InputError(f"It has no task '{task}'.", suggest(task, tasks), out)
    others = [name for name in tasks if name != task]
    if unchecked:
        files = _visible(out.glob("**/*"), out)
        own = (f for f in files if not any(re.search(f"task-{t}[_.]", f.name) for t in others))
        found = CurrentFiles(
            tuple(f for f in own if task == tasks[0] or f.name != "report.html"), {}
        )
    else:
        found = current_files(out, others)
    files = {file: _variant_of(file.relative_to(out)) for file in found.files}
    withheld = {
        step: why for step, why in found.withheld.items() if _variant_of(Path(step)) == variant
    }
    own_files = tuple(file for file in files if files[file] == variant)
    if variant and not (own_files or withheld):
        known = set(filter(None, files.values()))
        raise InputError(f"It has no variant '{variant}'.", suggest(variant, known), out)
    return StudyResults(out / VARIANTS / variant if variant else out, task, own_files, withheld)


def _variant_of(name: Path) -> str | None:
    """Of a step, or of a file within the output folder."""
    return name.parts[1] if name.parts[0] == VARIANTS else None


def _of_a_command(out: Path, task: str | None) -> StudyResults:
    """A stand-alone command's files change all at once, so none is out of date."""
    telltales = (".boldtrace-*.json", "fit.json", "graph.json", "z.json", "rocs.tsv")
    if not any(any(out.glob(name)) for name in telltales):
        raise InputError("It holds no results of boldtrace.", "Name an output folder.", out)
    if task:
        raise InputError("Its results are not sorted by task.", "Leave `task` out.", out)
    return StudyResults(out, None, _visible(out.glob("**/*"), out))


def _visible(paths: Iterable[Path], out: Path) -> tuple[Path, ...]:
    files = (path for path in sorted(paths) if path.is_file())
    return tuple(f for f in files if not any(p[0] == "." for p in f.relative_to(out).parts))


def _named_by(row: dict[str, Any]) -> dict[str, str]:
    return {key: label for key, label in row.items() if key not in _ALIKE_IN_ALL}


def _read_image(path: Path) -> "Nifti1Image":
    from nibabel.nifti1 import Nifti1Image

    from ...pipeline.imaging.headers import reading

    # Read now: a later run would put other voxels behind an image that waited.
    with reading(path):
        stored = Nifti1Image.from_filename(path)
        image = Nifti1Image(stored.get_fdata(dtype="float32"), stored.affine, stored.header)
    image.set_filename(str(path))  # which tells `group` whose it is
    return image
