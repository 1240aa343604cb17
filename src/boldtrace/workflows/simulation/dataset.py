"""A simulated study, written as raw BIDS with its truth beside it."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator

from ...pipeline.arrays import Array
from ...pipeline.compute.threads import parallel_map
from ...pipeline.confound_names import MOTION_COLUMNS
from ...pipeline.errors import InputError
from ...pipeline.imaging.images import write_frames, write_volume
from ...pipeline.outputs import FORMAT_VERSION, write_json
from ...pipeline.tables import write_table
from . import learning, planted
from .behaviour import EVENT_COLUMNS, respond, subject_parameters
from .description import write_description
from .head import make_head, t1w_image
from .network import EDGES
from .scanner import REPETITION_TIME, Protocol, scan
from .settings import SimulationSettings, Size
from .task import SPACING, TRIALS, make_trials
from .truth import TRUTH, read_settings, write_settings


@dataclass(frozen=True)
class StudySize:
    subjects: int
    trials: int
    protocol: Protocol
    t1w_millimetres: float
    output_millimetres: float

    @property
    def volumes(self) -> int:
        return round(self.trials * SPACING / REPETITION_TIME)


_GLOBAL = 0.4  # about a third of a region's variance, as in real runs
SIZES: dict[Size, StudySize] = {
    "full": StudySize(10, TRIALS, Protocol((64, 64, 33), 3.0, (0, -18, 4), 800, _GLOBAL), 1.0, 2.0),
    "demo": StudySize(10, TRIALS, Protocol((42, 50, 36), 4.0, (0, -18, 8), 200, _GLOBAL), 2.0, 4.0),
    "tiny": StudySize(4, 36, Protocol((28, 34, 25), 6.0, (0, -18, 8), 100), 3.0, 5.0),
}


def simulate_study(
    folder: Path,
    settings: SimulationSettings,
    threads: int = 1,
    progress: Callable[[int, int], None] | None = None,
) -> None:
    """Write the study into a new or empty folder. If it is there already, nothing is rewritten."""
    size = SIZES[settings.size]
    subjects = settings.subjects or size.subjects
    settings = settings.model_copy(update={"subjects": subjects})
    if folder.exists() and any(folder.iterdir()):
        if read_settings(folder) != settings:
            raise InputError(
                "This folder holds a study that was simulated with other settings.",
                "Name a new folder, or delete this one.",
                folder,
            )
        if (folder / TRUTH / "planted.json").exists():
            return
    write_settings(folder, settings)
    names = [f"sub-{number:0{max(len(str(subjects)), 2)}}" for number in range(1, subjects + 1)]
    write_description(folder, names, size.protocol, size.output_millimetres, settings)
    streams = np.random.default_rng(settings.seed).spawn(subjects)
    finished = count(1)
    truth = learning if settings.task == learning.TASK else planted
    territories = truth.territories()

    def write(index: int) -> dict[str, float]:
        parameters = _write_subject(
            folder, names[index], size, settings, territories, streams[index]
        )
        if progress:
            progress(next(finished), subjects)
        return parameters

    parameters = parallel_map(write, range(subjects), threads)
    write_json(
        folder / TRUTH / "planted.json",
        {
            "format_version": FORMAT_VERSION,
            "regions": [] if settings.null else [asdict(region) for region in truth.PLANTED],
            "edges": [] if settings.null or truth is learning else EDGES,
            "parameters": dict(zip(names, parameters, strict=True)),
        },
    )


def simulate_mind(
    size: StudySize, null: bool, random: Generator
) -> tuple[dict[str, float], pd.DataFrame, Array]:
    """All of a subject that comes before the scanner: parameters, trials and regions' signals."""
    parameters = subject_parameters(random)
    trials = respond(make_trials(random, size.trials), parameters, random)
    signal = planted.region_signals(
        trials,
        size.volumes * REPETITION_TIME,
        random,
        effect=0 if null else 1,
        weight=0 if null else planted.WEIGHT,
    )
    return parameters, trials, signal


def _write_subject(
    folder: Path,
    name: str,
    size: StudySize,
    settings: SimulationSettings,
    territories: Sequence[Array],
    random: Generator,
) -> dict[str, float]:
    """Returns the subject's true model parameters."""
    mind, body = random.spawn(2)
    if settings.task == learning.TASK:
        parameters, trials, signal = learning.simulate_learner(size.trials, settings.null, mind)
        volumes = round((size.trials + 1) * learning.SPACING / REPETITION_TIME)
        columns = learning.EVENT_COLUMNS
    else:
        parameters, trials, signal = simulate_mind(size, settings.null, mind)
        volumes, columns = size.volumes, EVENT_COLUMNS
    head = make_head(body)
    run = scan(head, size.protocol, territories, signal, volumes, body)

    stem = f"{name}/func/{name}_task-{settings.task}"
    t1w = t1w_image(head, size.t1w_millimetres, body)
    write_volume(folder / name / "anat" / f"{name}_T1w.nii.gz", t1w)
    bold = folder / f"{stem}_bold.nii.gz"
    write_frames(bold, lambda volume: run.frames[volume], volumes, run.affine, REPETITION_TIME, 1)
    write_table(folder / f"{stem}_events.tsv", trials.filter(columns))
    write_table(folder / TRUTH / f"{name}_trials.tsv", trials.round(4))
    motion = pd.DataFrame(run.motion.round(6), columns=list(MOTION_COLUMNS))
    write_table(folder / TRUTH / f"{name}_motion.tsv", motion)
    return parameters
