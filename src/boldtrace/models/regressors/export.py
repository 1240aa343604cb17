"""Writing a study's regressors in each package's format."""

from collections.abc import Collection, Mapping
from pathlib import Path

from ...pipeline.bids.layout import Study
from ...pipeline.bids.trials import Trials
from ...pipeline.glm.contrasts import contrast_label
from ...pipeline.glm.model import TaskModel
from ...pipeline.outputs import FORMAT_VERSION, program_version, write_json, write_text
from ..engine.progress import SILENT, Progress
from .bids_events import file_stem, write_events
from .quantities import Regressors
from .timing import run_timings
from .timing_files import file_labels, write_afni, write_fsl, write_spm

_NAME = "boldtrace regressors"


def exported_files(formats: Collection[str], labels: Collection[str] | None = None) -> list[str]:
    """Glob patterns of what `write_regressors` writes for these models; by default, for any."""
    models = ["*"] if labels is None else map(contrast_label, labels)
    places = ["sub-*/**" if kind == "bids" else f"{kind}/sub-*" for kind in formats]
    return [f"{place}/sub-*_desc-{model}_*" for model in models for place in places]


def describe_folder(folder: Path) -> None:
    """Write the two files that make a folder of regressors a BIDS derivative."""
    content = {
        "Name": _NAME,
        "BIDSVersion": "1.10.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "boldtrace", "Version": program_version()}],
        "FormatVersion": FORMAT_VERSION,
    }
    write_json(folder / "dataset_description.json", content)
    write_text(folder / ".bidsignore", "/*.html\n/*.tsv\nafni/\nfigures/\nfit/\nfsl/\nspm/\n")


def write_regressors(
    folder: Path,
    study: Study,
    trials: Mapping[str, Trials],
    regressors: Mapping[str, Regressors],
    model: TaskModel,
    formats: Collection[str] = ("bids", "fsl", "spm", "afni"),
    progress: Progress = SILENT,
) -> None:
    """Write every run's regressors in each of these `formats`.

    `trials` and `regressors` are by run. SPM's file and AFNI's options are whole designs, so they
    hold only the chosen quantities; the other files hold them all.
    """
    timings = {}
    if set(formats) - {"bids"}:
        timings = {name: run_timings(trials[name], regressors[name], model) for name in trials}
    labels = file_labels(timings.values())
    for done, participant in enumerate(study.participants):
        progress.reach(done / len(study.participants))
        person = participant.participant_id
        for run in participant.runs:
            own = regressors[run.name]
            stem = file_stem(run.name, own)
            if "bids" in formats:
                write_events(folder, run, trials[run.name], own)
            if "fsl" in formats:
                write_fsl(folder / "fsl" / person / stem, timings[run.name], labels)
            if "spm" in formats:
                chosen = [timing for timing in timings[run.name] if timing.chosen]
                seconds = run.repetition_time if "RepetitionTime" in run.metadata else None
                write_spm(folder / "spm" / person / stem, chosen, seconds)
        if "afni" in formats and participant.runs:
            stem = file_stem(f"{person}_task-{study.task}", regressors[participant.runs[0].name])
            runs = {run.name: timings[run.name] for run in participant.runs}
            write_afni(folder / "afni" / person / stem, runs, labels)
