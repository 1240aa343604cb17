"""Finding one task's participants, runs, sidecars and events in a BIDS folder."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InputError, suggest
from ..notes import Note
from ..wording import name_some
from .fieldmaps import fieldmaps_for
from .index import IMAGE_EXTENSIONS, File, Index, passes, read_sidecar
from .layout import LeftOut, Participant, Problem, Run, Study
from .participants import select_participants
from .selection import Selection, check_exclusions

Filters = Mapping[str, Mapping[str, Any]]

TABLE_EXTENSIONS = (".tsv", ".tsv.gz")
_WITHIN_RUN = ("echo", "part")
VERSIONS = (*_WITHIN_RUN, "rec")
_READ = ("bold", "events", "T1w")
_ONLY_OF_IMAGES = (*_WITHIN_RUN, "space", "res", "resolution", "desc")


def read_filters(path: Path) -> dict[str, dict[str, Any]]:
    """A BIDS filter file: entities to match under the queries `bold`, `t1w` and `fmap`."""
    return checked_filters(read_sidecar(path), path)


def checked_filters(filters: Filters, path: Path | None = None) -> dict[str, dict[str, Any]]:
    """The queries of a BIDS filter file, under lower-case names. `path` is named in errors."""
    known = ("bold", "t1w", "fmap", "sbref", "t2w", "flair", "roi")
    for name, query in filters.items():
        if name.lower() not in known:
            raise InputError(f"There is no query '{name}'.", suggest(name, known), path)
        if not isinstance(query, dict):
            raise InputError(f"'{name}' is not an object.", 'Write {"bold": {"run": 1}}.', path)
    return {name.lower(): dict(query) for name, query in filters.items()}


class Stock(NamedTuple):
    participants: int
    bold_files: int
    tasks: list[str]


def take_stock(root: Path) -> Stock:
    """What a data set holds, over all of its tasks."""
    index = Index(root)
    files = [file for name in index.participant_ids for file in index.files(name)]
    bold = [file for file in files if file.suffix == "bold" and file.extension in IMAGE_EXTENSIONS]
    tasks = {file.entities["task"] for file in bold if "task" in file.entities}
    scanned = [name for name in index.participant_ids if _images(index.files(name))]
    return Stock(len(scanned or index.participant_ids), len(bold), sorted(tasks))


def find_study(
    root: Path,
    task: str | None = None,
    participant_labels: Collection[str] = (),
    exclude: Collection[str] = (),
    filters: Filters | None = None,
    images: bool = True,
) -> Study:
    """The study's files. With `images` false, a run needs only its events.

    A fault in one run's or participant's files is returned among the problems, not raised.
    """
    index = Index(Path(root))
    check_exclusions(exclude, index)
    return study_in(index, task, participant_labels, exclude, filters, images)


def find_events(
    root: Path,
    task: str | None,
    participant_labels: Collection[str] = (),
    exclude: Collection[str] = (),
    filters: Filters | None = None,
) -> Study:
    """The study's events or, if no participant has a file of the task, those at its top alone."""
    index = Index(Path(root))
    check_exclusions(exclude, index)
    wanted = task and task.removeprefix("task-")
    own = (f for name in index.participant_ids for f in _run_sources(index.files(name), {}, False))
    if not any(wanted in (None, file.entities["task"]) for file in own):
        folder = str(index.root / "sub-any")
        for table in shared_events(index):
            entities = {"sub": "any"} | table.entities
            name = f"sub-any_{table.stem()}_bold.nii"
            index.assume("sub-any", File(folder, name, entities, "bold", ".nii"))
    return study_in(index, task, participant_labels, exclude, filters, images=False)


def shared_events(index: Index) -> list[File]:
    """The events at the top of a data set, which every participant inherits."""
    return [
        file
        for file in index.top_files
        if file.suffix == "events"
        and file.extension in TABLE_EXTENSIONS
        and "task" in file.entities
    ]


def scans_among(files: list[File]) -> list[File]:
    """The BOLD images, of any task."""
    return [file for file in _images(files) if file.suffix == "bold" and "task" in file.entities]


def study_in(
    index: Index,
    task: str | None,
    participant_labels: Collection[str],
    exclude: Collection[str],
    filters: Filters | None,
    images: bool,
) -> Study:
    """Find one task's study among files that are already listed, as `find_study` does.

    The entries of `exclude` must have been checked already.
    """
    root, filters = index.root, filters or {}
    if not index.participant_ids:
        there = ", ".join(sorted(path.name for path in index.root.iterdir())[:6]) or "nothing"
        cause = f"It has no sub-* folders, but: {there}."
        raise InputError(cause, "Give the top of a BIDS data set.", root)
    selection, query = Selection(index, exclude), filters.get("bold", {})
    sources: dict[str, list[File]] = {}
    unwanted: dict[str, dict[File, str]] = {}
    for name in select_participants(index.participant_ids, participant_labels, (), root):
        found = _run_sources(index.every(name), query, images)
        unwanted[name] = {file: why for file in found if (why := selection.why_not(file, name))}
        sources[name] = [file for file in found if file not in unwanted[name]]
    wanted = [file for files in sources.values() for file in files]
    others = [file for files in unwanted.values() for file in files]
    task = _choose_task(task, wanted if wanted and not task else wanted + others, index, images)
    participants, problems, left_out = [], [], []
    notes: list[Note] = []
    for name, files in sources.items():
        files = [file for file in files if file.entities["task"] == task]
        excluded = _excluded(name, task, unwanted[name], files, selection)
        left_out += excluded
        if files:
            t1w = [file for file in _images(index.files(name)) if file.suffix == "T1w"]
            t1w = selection.anatomy([f for f in t1w if passes(f, filters.get("t1w", {}))])
            runs = _runs(files, name, index, filters, images, problems)
            participants.append(Participant(name, tuple(file.path for file in t1w), runs))
        elif excluded:
            continue
        elif participant_labels or (images and _images(index.files(name))):
            remedy = "Add its files, or list it under participants.exclude."
            error = InputError(f"It has no run of task '{task}'.", remedy, index.root / name)
            participants.append(Participant(name, (), ()))
            problems.append(Problem(name, error))
        else:
            notes.append(
                Note.notice(
                    "participant_lacks_task",
                    f"{name} has no run of task '{task}'.",
                    participant_id=name,
                    task=task,
                )
            )
    notes += _passed_over(index, [one.participant_id for one in participants], task)
    return Study(
        index.root,
        task,
        tuple(participants),
        tuple(problems),
        tuple(notes),
        _name(index.root),
        tuple(left_out),
    )


def _excluded(
    name: str, task: str, unwanted: dict[File, str], kept: list[File], selection: Selection
) -> list[LeftOut]:
    """Excluding one echo or reconstruction of a run chooses another, and leaves out no run."""
    remaining = {file.stem(VERSIONS) for file in kept}
    reasons = {
        file.stem(_WITHIN_RUN): reason
        for file, reason in unwanted.items()
        if file.entities["task"] == task and file.stem(VERSIONS) not in remaining
    }
    if not reasons and (reason := selection.why_not_participant(name)):
        return [LeftOut(name, None, "excluded", reason)]
    return [LeftOut(name, run, "excluded", reason) for run, reason in reasons.items()]


def _runs(
    files: list[File],
    name: str,
    index: Index,
    filters: Filters,
    images: bool,
    problems: list[Problem],
) -> tuple[Run, ...]:
    """One participant's runs. The fault of any one is added to `problems`."""
    runs = []
    for group in _group_versions(files):
        try:
            runs.append(_run(group, name, index, filters, images))
            if images:
                _refuse_duplicates(group)
        except InputError as error:
            problems.append(Problem(name, error, group[0].stem(_WITHIN_RUN)))
    return tuple(runs)


def _passed_over(index: Index, participant_ids: list[str], task: str) -> list[Note]:
    """Notes on files that the analysis would have read, had they been valid and not ignored."""
    notes = [
        Note.notice(
            "file_misnamed", f"{path} is ignored, because its name is not valid BIDS.", file=path
        )
        for path in index.misnamed
    ]
    ignored = [
        file.name
        for name in ("", *participant_ids)
        for file in index.ignored(name)
        if file.entities.get("task", task) == task
        and (file.suffix in _READ or Path(file.folder).name == "fmap")
    ]
    notes += [
        Note.notice("file_unreadable", f"{fault} It is ignored.", reason=fault)
        for fault in sorted(index.unreadable)
    ]
    if ignored:
        notes.append(
            Note.notice(
                "files_ignored",
                f"These files are ignored, because .bidsignore lists them: {name_some(ignored)}.",
                files=ignored,
            )
        )
    return notes


def _name(root: Path) -> str:
    description = root / "dataset_description.json"
    return str((description.exists() and read_sidecar(description).get("Name")) or root.name)


def _images(files: list[File]) -> list[File]:
    return [
        file
        for file in files
        if file.extension in IMAGE_EXTENSIONS and file.entities.get("part", "mag") == "mag"
    ]


def _run_sources(files: list[File], query: Mapping[str, Any], images: bool) -> list[File]:
    """Those of a participant's files that each stand for a run: images, or else events."""
    if not images:
        query = {name: wanted for name, wanted in query.items() if name not in _ONLY_OF_IMAGES}
    scans = [file for file in scans_among(files) if passes(file, query)]
    if images:
        return scans
    tables = [
        file
        for file in files
        if file.suffix in ("events", "beh")
        and file.extension in TABLE_EXTENSIONS
        and "task" in file.entities
    ]
    scanned = {file.stem() for file in tables if file.suffix == "events"}
    tables = [
        table
        for table in tables
        if (table.suffix == "events" or table.stem() not in scanned)
        and (passes(table, query) or any(map(table.applies_to, scans)))
    ]
    # A participant's table that serves several images still holds each trial only once.
    return tables + [scan for scan in scans if not any(one.applies_to(scan) for one in tables)]


def _choose_task(task: str | None, files: list[File], index: Index, images: bool) -> str:
    tasks = sorted({file.entities["task"] for file in files})
    if not tasks:
        wanted = "sub-*/[ses-*/]func/*_task-*_" + ("bold.nii[.gz]" if images else "events.tsv")
        remedy = "Check the names, and any filter or participant label."
        if index.misnamed:
            remedy = f"The name {index.misnamed[0].name} is not valid BIDS; correct such names."
        raise InputError(f"No file matches {wanted}.", remedy, index.root)
    if task is None and len(tasks) > 1:
        cause = f"It has several tasks ({', '.join(tasks)})."
        raise InputError(cause, "Choose one with --task, or `task` in analysis.toml.", index.root)
    if (task := (task or tasks[0]).removeprefix("task-")) not in tasks:
        raise InputError(f"There is no task '{task}'.", suggest(task, tasks), index.root)
    return task


def _group_versions(files: list[File]) -> list[list[File]]:
    """Echoes and reconstructions of one acquisition are one run, and must not count twice."""
    groups: dict[frozenset[tuple[str, str]], list[File]] = defaultdict(list)
    for file in files:
        pairs = (pair for pair in file.entities.items() if pair[0] not in VERSIONS)
        groups[frozenset(pairs)].append(file)
    return list(groups.values())


def _refuse_duplicates(group: list[File]) -> None:
    echoes = {file.entities.get("echo") for file in group}
    if len(echoes) > 1:
        cause = f"It is one of {len(echoes)} echoes, and multi-echo runs are not combined."
        remedy = "Choose an echo with --echo-idx, or start from fMRIPrep with --derivatives."
        raise InputError(cause, remedy, group[0].path)
    if len(group) > 1:
        remedy = 'Remove one, or choose with --bids-filter-file, such as {"bold": {"rec": null}}.'
        raise InputError(f"{group[1].name} is the same run.", remedy, group[0].path)


def _run(
    group: list[File], participant_id: str, index: Index, filters: Filters, images: bool
) -> Run:
    file = group[0]
    if f"sub-{file.entities.get('sub')}" != participant_id:
        cause = f"Its name does not match its folder, {participant_id}."
        raise InputError(cause, "Rename or move it.", file.path)
    if images and file.entities.get("desc") == "preproc":
        remedy = "Give the raw data set as BIDS, and this folder with --derivatives."
        raise InputError("It is already preprocessed.", remedy, file.path)
    is_image = file.suffix == "bold"
    tables = index.applicable(file, "events", TABLE_EXTENSIONS) if is_image else [file]
    fieldmaps = ()
    if images:
        own = _images(index.files(participant_id))
        usable = [image for image in own if passes(image, filters.get("fmap", {}))]
        fieldmaps = fieldmaps_for(file, usable, index)
    return Run(
        name=file.stem(without=_WITHIN_RUN),
        participant_id=participant_id,
        session=file.entities.get("ses"),
        task=file.entities["task"],
        bold=file.path if is_image else None,
        events=tables[-1].path if tables else None,
        metadata=index.metadata(file, "bold"),
        fieldmaps=fieldmaps,
        events_sidecar=index.description(file, "events" if is_image else file.suffix),
    )
