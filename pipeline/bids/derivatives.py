"""Pairing a study's runs with fMRIPrep's output, in its file names from version 1.2 on."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..space.template import SPACES
from ..wording import name_some
from .discovery import TABLE_EXTENSIONS, Filters, scans_of, shared_events, study_in
from .index import IMAGE_EXTENSIONS, File, Index, entities_of, passes, read_sidecar
from .layout import Participant, Preprocessed, Problem, Run, Study
from .participants import participant_id

_DERIVED = ("space", "cohort", "res", "den", "desc", "part")
_VERSIONS = ("echo", "part", "rec")
# fMRIPrep takes a run's metadata from this one of its images, and may drop these from its name.
_FIRST_IMAGE = {"echo": "1", "part": "mag"}


def find_preprocessed(
    root: Path,
    folder: Path,
    task: str | None = None,
    participant_labels: Collection[str] = (),
    exclude: Collection[str] = (),
    filters: Filters | None = None,
) -> Study:
    """The study's runs as fMRIPrep left them in `folder`. `root` needs no images."""
    nested = Path(folder, "fmriprep")  # the layout before version 21
    raw, index = Index(Path(root)), Index(nested if nested.is_dir() else Path(folder))
    query = (filters or {}).get("bold", {})
    every = {name: _preprocessed(index, name) for name in index.participant_ids}
    _stand_in_for_images(raw, index, every)
    study = study_in(raw, task, participant_labels, exclude, filters, images=False)
    unwanted = set(map(participant_id, exclude))
    series = {
        name: [f for f in files if f.entities.get("task") == study.task and passes(f, query)]
        for name, files in every.items()
        if name not in unwanted
    }
    # Chosen from all participants, so that jobs for one each agree on it.
    space = _choose_space([file for files in series.values() for file in files], index, study.task)
    participants, problems, notes = [], list(study.problems), list(study.notes)
    for participant in study.participants:
        name, runs = participant.participant_id, []
        try:
            images = _one_each(series.get(name, []), space)
            runs = [_run(file, index, raw, study.task) for file in images]
            if not runs:
                cause = f"It has no preprocessed run of {name} in {space}."
                remedy = "Run fMRIPrep for that participant, or list it under participants.exclude."
                raise InputError(cause, remedy, index.root)
            notes += [
                f"{run.name} is left out: fMRIPrep's output lacks it."
                for run in participant.runs
                if not any(_acquisition(run) <= _acquisition(found) for found in runs)
            ]
        except InputError as error:
            problems.append(Problem(name, error))
        participants.append(Participant(name, (), tuple(runs)))
    unknown = [name for name, files in series.items() if files and name not in raw.participant_ids]
    if unknown and not participant_labels:
        notes.append(f"Left out, as only fMRIPrep's output has them: {name_some(unknown)}.")
    return replace(
        study, participants=tuple(participants), problems=tuple(problems), notes=tuple(notes)
    )


def _preprocessed(index: Index, name: str) -> list[File]:
    return [
        file
        for file in scans_of(index, name)
        if file.entities.get("desc") == "preproc" and f"sub-{file.entities.get('sub')}" == name
    ]


def _stand_in_for_images(raw: Index, index: Index, series: dict[str, list[File]]) -> None:
    """Events at the top of a data set serve images. Where those are gone, fMRIPrep's count."""
    if not (shared := shared_events(raw)):
        return
    scanned = {name for name in raw.participant_ids if scans_of(raw, name)}
    for name, files in series.items():
        # Among folders with images, a missing one was taken out on purpose.
        if scanned and name not in raw.participant_ids:
            continue
        tasks = {scan.entities["task"] for scan in scans_of(raw, name)}
        sources = (_source(file, index, raw) for file in files)
        for source in {source.name: source for source in sources}.values():
            if source.entities["task"] not in tasks and any(t.applies_to(source) for t in shared):
                raw.assume(name, source)


def _source(file: File, index: Index, raw: Index) -> File:
    """The raw image that `file` was made from, whether or not it is there."""
    folder, stem = raw.root / Path(file.folder).relative_to(index.root), file.stem(_DERIVED)
    return File(str(folder), f"{stem}_bold.nii.gz", entities_of(stem), "bold", ".nii.gz")


def _acquisition(run: Run) -> set[tuple[str, str]]:
    return {pair for pair in entities_of(run.name).items() if pair[0] not in _VERSIONS}


def _choose_space(files: list[File], index: Index, task: str) -> str:
    if not files:
        there = ", ".join(sorted(path.name for path in index.root.iterdir())[:6]) or "nothing"
        cause = (
            f"No file matches sub-*/func/*_task-{task}_*desc-preproc_bold.nii.gz; it holds {there}."
        )
        remedy = "Give the output of fMRIPrep 1.2 or later, at --level full, and check any filter."
        raise InputError(cause, remedy, index.root)
    runs = {(file.entities.get("space", "native space"), file.stem(_DERIVED)) for file in files}
    found = Counter(space for space, _ in runs)
    if not set(found) & set(SPACES):
        cause = f"Its runs are in {', '.join(sorted(found))}, for which there is no atlas."
        raise InputError(cause, f"Run fMRIPrep with --output-spaces {SPACES[0]}:res-2.", index.root)
    return max(SPACES, key=lambda space: found[space])


def _one_each(files: list[File], space: str) -> list[File]:
    """One image for each run: of several grids the 2 mm one, and never an unpacked copy too."""
    by_run, names = defaultdict(list), {file.name for file in files}
    for file in files:
        if file.entities.get("space") == space and f"{file.name}.gz" not in names:
            by_run[file.stem(without=(*_DERIVED, *_VERSIONS))].append(file)
    chosen = []
    for images in by_run.values():
        first, *rest = [
            file for file in images if file.entities.get("res") in ("2", "02")
        ] or images
        if rest:
            differing = first.entities.items() ^ rest[0].entities.items()
            key, label = min(differing, default=("res", "3"))
            remedy = f'Choose with --bids-filter-file, such as {{"bold": {{"{key}": "{label}"}}}}.'
            raise InputError(f"{rest[0].name} is the same run.", remedy, first.path)
        chosen.append(first)
    return chosen


def _run(file: File, index: Index, raw: Index, task: str) -> Run:
    source = _source(file, index, raw)
    first_image = replace(source, entities=_FIRST_IMAGE | source.entities)
    tables = raw.applicable(source, "events", TABLE_EXTENSIONS)
    if not tables or tables[-1].folder != source.folder:
        tables = raw.applicable(first_image, "events", TABLE_EXTENSIONS)
    # Each image has a full sidecar, and one of another space or run is not meant for it.
    sidecar = file.path.with_name(f"{file.stem()}_bold.json")
    derived = read_sidecar(sidecar) if sidecar.exists() else index.metadata(file)
    mask = _companion(file, index, "brain", ("mask",), IMAGE_EXTENSIONS, ("desc",))
    table = _companion(file, index, "confounds", ("timeseries", "regressors"), (".tsv",), _DERIVED)
    is_own = tables and tables[-1].entities == source.entities
    run = Run(
        name=(tables[-1] if is_own else source).stem(),
        participant_id=f"sub-{source.entities['sub']}",
        session=source.entities.get("ses"),
        task=task,
        bold=file.path,
        events=tables[-1].path if tables else None,
        # Older sidecars may give a wrong TR, so the raw data's comes first.
        metadata=derived | raw.metadata(first_image),
    )
    timing = _timing(run, derived)
    space = file.entities["space"]
    return replace(run, preprocessed=Preprocessed(file.path, mask, table, space, timing))


def _companion(
    image: File,
    index: Index,
    desc: str,
    suffixes: tuple[str, ...],
    extensions: tuple[str, ...],
    without: tuple[str, ...],
) -> Path:
    """The image's mask or confounds. Releases differ in which names keep `echo` and `part`."""
    own = {key: label for key, label in image.entities.items() if key not in without}
    allowed = (image.entities | {"desc": desc, "part": "mag"}).items()
    needed = {pair for pair in own.items() if pair[0] not in _FIRST_IMAGE} | {("desc", desc)}
    found = [
        file
        for file in index.files(f"sub-{image.entities['sub']}")
        if file.suffix in suffixes
        and file.extension in extensions
        and needed <= file.entities.items() <= allowed
        and file.path.exists()
    ]
    if not found:
        name = f"{image.stem(without)}_desc-{desc}_{suffixes[0]}{extensions[-1]}"
        remedy = "Copy all of fMRIPrep's output."
        raise InputError("It does not exist.", remedy, image.path.with_name(name))
    return min(found, key=lambda file: (suffixes.index(file.suffix), -len(file.entities))).path


def _timing(run: Run, derived: dict[str, Any]) -> dict[str, Any]:
    """When a volume is taken to be sampled: as stated, or else in the middle of its slices."""
    start, notes = derived.get("StartTime"), []
    if not isinstance(start, int | float):
        start = _middle_of_slices(run)
        notes = [f"The sidecar has no StartTime; volumes are taken to be sampled at {start:g} s."]
    return {"RepetitionTime": run.repetition_time, "StartTime": float(start), "Notes": notes}


def _middle_of_slices(run: Run) -> float:
    slices, silence = run.metadata.get("SliceTiming"), run.metadata.get("DelayTime")
    known = isinstance(slices, list) and all(isinstance(t, int | float) for t in slices)
    if known and slices and len(slices) > 1 and max(slices) < run.repetition_time:
        return (min(slices) + max(slices)) / 2
    sparse = isinstance(silence, int | float) and 0 < silence < run.repetition_time
    return (run.repetition_time - (silence if silence and sparse else 0)) / 2
