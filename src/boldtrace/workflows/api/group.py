"""`boldtrace.group`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from nibabel.nifti1 import Nifti1Image

from ...pipeline.arrays import Array
from ...pipeline.bids.participants import read_participants
from ...pipeline.display import notebook_html
from ...pipeline.errors import InputError
from ...pipeline.glm.statmap import StatMap
from ...pipeline.inference.external_maps import (
    ExternalMaps,
    entity,
    read_external_maps,
    read_search_mask,
)
from ...pipeline.inference.factorial.formula_design import (
    NamedModel,
    about_test,
    is_by_session,
    needs_participants,
    uses_displacement,
)
from ...pipeline.inference.files import BARE_NAMES, bare_files, bare_prefix, write_bare_group_map
from ...pipeline.inference.maps import GroupMap, analyse_group
from ...pipeline.inference.settings import GroupSettings
from ...pipeline.notes import Note, with_notes
from ..inputs.in_memory import saved_inputs
from ..inputs.stated_settings import AnalysisSource, Changes, as_texts, state_settings
from . import uses
from .calling import (
    AnyPath,
    ByName,
    Labels,
    as_cores,
    as_path,
    by_name,
    public,
    results_folder,
    scratch_folder,
)


@dataclass(frozen=True, repr=False, eq=False)
class GroupResult:
    """One test over the brain. Outside the tested voxels, p is 1 and the other images are 0.

    Images lie where the inputs do, but their axes are in RAS order whatever the inputs' were.

    Attributes
    ----------
    z, thresholded, effect, p, corrected_p : Nifti1Image
        `thresholded` is z where it is significant. `p` is two-sided and uncorrected.
    variance : Nifti1Image or None
        The variance of the effect. An F test has none; its `effect` is F, and its z and p
        are one-sided.
    clusters, peaks, small_volumes, design : DataFrame
        `clusters` has those that are `significant` first, and then the strongest others.
    summary, method : str
        What was found, and how.
    notes : tuple of Note
        What was assumed, and who was left out.
    tests : mapping of GroupResult
        The named tests of `[group.tests]`, beside this default one.
    """

    name: str
    z: Nifti1Image
    thresholded: Nifti1Image
    effect: Nifti1Image
    variance: Nifti1Image | None
    p: Nifti1Image
    corrected_p: Nifti1Image
    clusters: pd.DataFrame
    peaks: pd.DataFrame
    small_volumes: pd.DataFrame
    design: pd.DataFrame
    method: str
    notes: tuple[Note, ...]
    tests: ByName["GroupResult"]
    _map: GroupMap

    @property
    def summary(self) -> str:
        from ..analyses.group.map_section import map_summary

        return map_summary(self.name, self._map)

    def __repr__(self) -> str:
        found = int(self.clusters["significant"].to_numpy().sum())
        count = len(self._map.participant_ids)
        return f"<{self.name}: {count} subjects, significant clusters: {found}>"

    def _repr_html_(self) -> str:
        from ..report.map_figure import draw_map
        from ..report.page import picture

        with scratch_folder() as folder:
            draw_map(self._map, folder / "map.png", self.name)
            figure = picture(folder / "map.png", self.method, linked=False)
        found = self.clusters.loc[self.clusters["significant"].astype(bool)]
        shown = found.drop(columns=["significant", "extent"])
        return notebook_html(self.name, self.summary, self.notes, figure, shown)


@public
def group(
    maps: Any,
    *,
    variances: Any = None,
    participants: AnyPath | pd.DataFrame | None = None,
    mask: Any = None,
    space: str | None = None,
    out: AnyPath | None = None,
    analysis: AnalysisSource = None,
    changes: Changes = None,
    participant_labels: Labels = None,
    seed: int | None = None,
    cores: int | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> GroupResult:
    """Run a second-level test on effect maps from any tool, with correction over the brain.

    Parameters
    ----------
    maps : list or dictionary of images or paths, or a pattern
        A 3D effect map for each subject, all on one grid. A file's `sub-` and `ses-` entities say
        whose it is, as does a key such as "sub-01" or "sub-01_ses-post". A plain list of images
        has no labels, so it serves only for a test of their mean.
    variances : as `maps`, optional
        The effects' variances. With them the model is mixed effects, and otherwise a t test.
    participants : DataFrame or path, optional
        `participant_id`, with groups or covariates. By default the nearest `participants.tsv`
        above the maps' files.
    mask : image or path, optional
        Test and correct only within it.
    space : str, optional
        The maps' template, where their names do not give it.
    out : path, optional
        A folder for the maps, the tables and `report.html`. By default nothing is written.
    analysis, changes, participant_labels, seed, cores, overwrite
        As in `fit`.
    **settings
        Any setting under `[group]`, such as `covariates=["age"]` or `inference="tfce"`, or
        `tests={"change": {"formula": "arm * session", "term": "arm:session"}}`.

    Returns
    -------
    GroupResult

    Raises
    ------
    InputError
        If a map, the table or a setting is wrong.
    AnalysisError
        If no voxel can be tested.

    Examples
    --------
    >>> import boldtrace, nibabel as nib, numpy as np
    >>> simulated = np.random.default_rng(0).normal(size=(12, 10, 10, 10))
    >>> simulated[:, 3:7, 3:7, 3:7] += 2
    >>> images = [nib.Nifti1Image(one, np.diag([3, 3, 3, 1])) for one in simulated]
    >>> found = boldtrace.group(images, permutations=500)
    >>> found
    <Group effect: 12 subjects, significant clusters: 1>
    >>> found.z.shape
    (10, 10, 10)
    """
    more = {f"group.{key}": value for key, value in settings.items()} | {"seed": seed}
    resolved = state_settings(analysis, changes, more=more).resolve("boldtrace group", uses.GROUP)
    test, exclude, threads = resolved.group, resolved.participants.exclude, as_cores(cores)
    labels = as_texts(participant_labels, "participant_labels")
    uses_table = bool(test.covariates) or test.test != "mean"
    for model, own in test.tests.items():
        with about_test(model):
            uses_table |= needs_participants(own) or uses_displacement(own)
    with saved_inputs() as inputs:
        effects = inputs.files(maps, "maps", "image")
        spreads = inputs.files(variances, "variances", "image")
        within = inputs.file(mask, "mask", "image")
        given = inputs.file(participants, "participants", "table")
        if uses_table or test.tests or labels or exclude:
            inputs.require_names("Participants are looked up by name")
        _check_inputs([*map(inputs.origin, (*effects, *spreads)), within, given], out)
        few = InputError("A group test needs the maps of two or more subjects.", "Give more.")
        if not effects:
            raise few
        found = read_external_maps(
            effects,
            spreads,
            test.sessions,
            space,
            labels,
            exclude,
            bool(test.tests),
            test.compares(),
            inputs.origin,
        )
        if len(subjects := found.maps) < 2:
            raise few
        notes = list(found.notes)
        table = given if uses_table else None
        if given and not uses_table:
            shown = inputs.reworded(str(given))
            text = f"{shown} is not used: no group test names a column of it."
            notes.append(Note.notice("participants_table_unused", text, file=given.name))
        # Images that were never files have no folder in which to look.
        elif uses_table and not given and not inputs.is_copy(first := inputs.origin(effects[0])):
            table = _nearest_table(first, notes)
        name = entity(effects, "contrast") or "Group effect"
        files = [*BARE_NAMES, "map.png"]
        names = [
            *(bare_prefix(one) + file for one in (None, *test.tests) for file in files),
            "report.html",
        ]
        with results_folder(out, "group", names, overwrite, (), subjects, exclude) as new:
            people = read_participants(table) if table else None
            region = read_search_mask(within, next(iter(subjects.values()))) if within else None
            shared = people, found.space, resolved.seed, threads, region
            asked = _named_tests(test, found, people)
            result = with_notes(analyse_group(subjects, test, *shared), notes)
            named = {one.name: analyse_group(own, test, *shared, one) for one, own in asked}
            if new:
                _write({None: result} | named, new, name)
    tests = {model: _with_images(one, f"{name}, {model}", {}) for model, one in named.items()}
    return _with_images(result, name, tests)


def _named_tests(
    settings: GroupSettings, found: ExternalMaps, people: pd.DataFrame | None
) -> list[tuple[NamedModel, dict[str, StatMap]]]:
    """Each with its maps. A fault in any design is found before anything is computed."""
    asked = [
        (
            NamedModel(name, test, people),
            found.for_named_test(is_by_session(test), settings.compares(name)),
        )
        for name, test in settings.tests.items()
    ]
    for model, maps in asked:
        model.design(maps)
    return asked


def _check_inputs(paths: list[Path | None], out: AnyPath | None) -> None:
    folder = None if out is None else as_path(out, "out").resolve()
    for path in filter(None, paths):
        if path.resolve().parent == folder:
            raise InputError("The output folder holds this input.", "Choose another.", path)


def _nearest_table(near: Path, notes: list[Note]) -> Path | None:
    above = (folder / "participants.tsv" for folder in near.absolute().parents)
    if found := next((path for path in above if path.is_file()), None):
        text = f"Groups and covariates are from {found}."
        notes.append(Note.info("participants_table", text, file=found.name))
    return found


def _write(results: Mapping[str | None, GroupMap], folder: Path, name: str) -> None:
    from ..analyses.group.map_section import draw_map, map_body, viewer_assets
    from ..report.page import Section, folded, join, table, write_page

    sections = []
    for model, result in results.items():
        title, figure = (
            f"{name}, {model}" if model else name,
            folder / f"{bare_prefix(model)}map.png",
        )
        write_bare_group_map(result, folder, name, model)
        draw_map(result, figure, title)
        parts = [
            map_body(title, result, figure, bare_files(folder, model)),
            folded("Subjects and design", table(result.design)),
        ]
        parts += [] if model else [viewer_assets()]
        sections.append(Section(f"Group test: {model}" if model else "Result", join(*parts)))
    write_page(folder / "report.html", name, sections)


def _with_images(result: GroupMap, name: str, tests: dict[str, GroupResult]) -> GroupResult:
    def image(values: Array, outside: float = 0) -> Nifti1Image:
        filled = np.where(np.isnan(values), outside, values).astype(np.float32)
        return Nifti1Image(filled, result.affine)

    return GroupResult(
        name=name,
        z=image(result.z),
        thresholded=image(result.thresholded),
        effect=image(result.effect),
        variance=None if result.variance is None else image(result.variance),
        p=image(result.p, 1),
        corrected_p=image(result.corrected_p, 1),
        clusters=result.clusters,
        peaks=result.peaks,
        small_volumes=result.small_volumes,
        design=result.design,
        method=str(result.method),
        notes=result.notes,
        tests=by_name("group test", tests),
        _map=result,
    )
