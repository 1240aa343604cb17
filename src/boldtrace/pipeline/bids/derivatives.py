"""Pairing a study's runs with fMRIPrep's output, in its file names from version 1.2 on."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace
from math import isclose
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..notes import Note, store_notes
from ..space.template import SPACES
from ..wording import name_some
from .discovery import TABLE_EXTENSIONS, VERSIONS, Filters, scans_among, shared_events, study_in
from .index import IMAGE_EXTENSIONS, File, Index, entities_of, passes, read_sidecar
from .layout import LeftOut, Participant, Preprocessed, Problem, Run, Study
from .selection import Selection, check_exclusions

_DERIVED = ("space", "cohort", "res", "den", "desc", "part")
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
    raw = Index(Path(root))
    index = Index(nested if nested.is_dir() else Path(folder), is_derivative=True)
    query, selection = (filters or {}).get("bold", {}), Selection(raw, exclude)
    every = {name: _preprocessed(index, name) for name in index.participant_ids}
    check_exclusions(exclude, raw, index)
    _stand_in_for_images(raw, index, every, task)
    study = study_in(raw, task, participant_labels, exclude, filters, images=False)
    series: dict[str, list[File]] = defaultdict(list)
    excluded: dict[str, dict[str, str]] = defaultdict(dict)
    for name, files in every.items():
        for file in (f for f in files if f.entities.get("task") == study.task and passes(f, query)):
            source = _source(file, index, raw)
            if reason := selection.why_not(source, name):
                excluded[name][source.stem()] = reason
            else:
                series[name].append(file)
    # Chosen from all participants, so that jobs for one each agree on it.
    space = _choose_space([file for files in series.values() for file in files], index, study.task)
    participants, problems = [], list(study.problems)
    notes, left_out = list(study.notes), list(study.left_out)
    for participant in study.participants:
        name, runs, faults = participant.participant_id, [], []
        for run_name, images in _by_run(series[name], space).items():
            try:
                runs.append(_run(_one_of(images), index, raw, study.task))
            except InputError as error:
                faults.append(Problem(name, error, run_name))
        found = [*(run.name for run in runs), *(fault.run or "" for fault in faults)]
        unwanted = {
            run: reason
            for run, reason in excluded[name].items()
            if not _is_among(run, [*found, *(one.run or "" for one in left_out)])
        }
        left_out += [LeftOut(name, run, "excluded", reason) for run, reason in unwanted.items()]
        if found:
            left_out += [
                LeftOut(name, run.name, "absent", f"fMRIPrep's output lacks it in {space}.")
                for run in participant.runs
                if not _is_among(run.name, [*found, *unwanted])
            ]
        elif excluded[name]:
            continue
        else:
            cause = f"It has no preprocessed run of {name} in {space}."
            remedy = "Run fMRIPrep for that participant, or list it under participants.exclude."
            faults.append(Problem(name, InputError(cause, remedy, index.root)))
        problems += faults
        participants.append(Participant(name, (), tuple(runs)))
    unknown = [name for name, files in series.items() if files and name not in raw.participant_ids]
    if unknown and not participant_labels:
        notes.append(
            Note.notice(
                "only_in_derivatives",
                "These participants are left out, because they are in fMRIPrep's output but not "
                f"in the raw data set: {name_some(unknown)}.",
                participants=unknown,
            )
        )
    return replace(
        study,
        participants=tuple(participants),
        problems=tuple(problems),
        notes=tuple(notes),
        left_out=tuple(left_out),
    )


def _preprocessed(index: Index, name: str) -> list[File]:
    return [
        file
        for file in scans_among(index.files(name))
        if file.entities.get("desc") == "preproc" and f"sub-{file.entities.get('sub')}" == name
    ]


def _stand_in_for_images(
    raw: Index, index: Index, series: dict[str, list[File]], wanted: str | None
) -> None:
    """Where the raw images are gone and a run has no events of its own, fMRIPrep's count.

    The events are then at the top of the data set, or the task has none, as at rest.
    """
    shared = shared_events(raw)
    own = (file for name in raw.participant_ids for file in raw.every(name))
    known = {f.entities.get("task") for f in (*shared, *own) if f.suffix in ("events", "bold")}
    wanted = wanted and wanted.removeprefix("task-")
    lacks_files = wanted not in known if wanted else not known
    if not (shared or lacks_files):
        return

    def counts(source: File) -> bool:
        is_wanted = not wanted or source.entities["task"] == wanted
        return (lacks_files and is_wanted) or any(t.applies_to(source) for t in shared)

    scanned = {name for name in raw.participant_ids if scans_among(raw.files(name))}
    for name, files in series.items():
        # Among folders with images, a missing one was taken out on purpose.
        if scanned and name not in raw.participant_ids:
            continue
        tasks = {scan.entities["task"] for scan in scans_among(raw.every(name))}
        sources = (_source(file, index, raw) for file in files)
        for source in {source.name: source for source in sources}.values():
            if source.entities["task"] not in tasks and counts(source):
                raw.assume(name, source)


def _source(file: File, index: Index, raw: Index) -> File:
    """The raw image that `file` was made from, whether or not it is there."""
    folder, stem = raw.root / Path(file.folder).relative_to(index.root), file.stem(_DERIVED)
    return File(str(folder), f"{stem}_bold.nii.gz", entities_of(stem), "bold", ".nii.gz")


def _is_among(run: str, others: list[str]) -> bool:
    """Whether one of these runs' names is of the same acquisition, in whichever version."""
    own = {pair for pair in entities_of(run).items() if pair[0] not in VERSIONS}
    return any(own <= entities_of(other).items() for other in others)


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


def _by_run(files: list[File], space: str) -> dict[str, list[File]]:
    """Each run's images in `space`, without unpacked copies."""
    by_run, names = defaultdict(list), {file.name for file in files}
    for file in files:
        if file.entities.get("space") == space and f"{file.name}.gz" not in names:
            by_run[file.stem(without=(*_DERIVED, *VERSIONS))].append(file)
    return by_run


def _one_of(images: list[File]) -> File:
    """Of one run on several grids, the 2 mm one."""
    first, *rest = [file for file in images if file.entities.get("res") in ("2", "02")] or images
    if rest:
        key, label = min(first.entities.items() ^ rest[0].entities.items(), default=("res", "3"))
        remedy = f'Choose with --bids-filter-file, such as {{"bold": {{"{key}": "{label}"}}}}.'
        raise InputError(f"{rest[0].name} is the same run.", remedy, first.path)
    return first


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
        events_sidecar=raw.description(first_image, "events"),
        raw_bold=_raw_image(first_image, raw),
    )
    timing = _timing(run, derived)
    space = file.entities["space"]
    return replace(
        run, preprocessed=Preprocessed(file.path, mask, table, space, timing, _csf(file, index))
    )


def _raw_image(first_image: File, raw: Index) -> Path | None:
    """The image that the run was made from, unless it is absent or a link to nothing."""
    scans = scans_among(raw.files(f"sub-{first_image.entities['sub']}"))
    same = (scan for scan in scans if _FIRST_IMAGE | scan.entities == first_image.entities)
    return next((scan.path for scan in same if scan.path.exists()), None)


def _csf(image: File, index: Index) -> Path | None:
    """The participant's map of fluid in the image's space: of its own session, if there is one."""
    wanted = {"space": image.entities["space"], "label": "CSF"}.items()
    found = [
        file
        for file in index.files(f"sub-{image.entities['sub']}")
        if file.suffix == "probseg" and file.extension in IMAGE_EXTENSIONS
        if wanted <= file.entities.items() and file.path.exists()
    ]
    own = [file for file in found if file.entities.get("ses") == image.entities.get("ses")]
    return next((file.path for file in own or found), None)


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
    start = derived.get("StartTime")
    notes: list[Note] = []
    if not isinstance(start, int | float):
        start = _middle_of_slices(run)
        notes = [
            Note.notice(
                "start_time_assumed",
                f"The sidecar has no StartTime; volumes are taken to be sampled at {start:g} s.",
                start_time=start,
            )
        ]
    stated = derived.get("RepetitionTime")
    if isinstance(stated, int | float) and not isclose(stated, run.repetition_time, rel_tol=1e-3):
        notes.append(
            Note.notice(
                "repetition_times_differ",
                f"RepetitionTime is {run.repetition_time:g} s in the raw sidecar and {stated:g} s "
                "in the preprocessed one. The raw sidecar's value is used.",
                raw=run.repetition_time,
                preprocessed=stated,
            )
        )
    return {"RepetitionTime": run.repetition_time, "StartTime": float(start), **store_notes(notes)}


def _middle_of_slices(run: Run) -> float:
    slices, silence = run.metadata.get("SliceTiming"), run.metadata.get("DelayTime")
    known = isinstance(slices, list) and all(isinstance(t, int | float) for t in slices)
    if known and slices and len(slices) > 1 and max(slices) < run.repetition_time:
        return (min(slices) + max(slices)) / 2
    sparse = isinstance(silence, int | float) and 0 < silence < run.repetition_time
    return (run.repetition_time - (silence if silence and sparse else 0)) / 2
