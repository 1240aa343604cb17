"""`boldtrace.simulate`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ...pipeline.display import notebook_html
from ...pipeline.outputs import read_json
from ...pipeline.wording import counted
from ..simulation.dataset import simulate_study
from ..simulation.settings import SimulationSettings, Size, Task, settings_from_options
from ..simulation.truth import TRUTH
from .calling import AnyPath, OnProgress, as_cores, as_path, public, stage


@dataclass(frozen=True, repr=False)
class SimulatedStudy:
    """A simulated study on disk. It can be given wherever a path can.

    Attributes
    ----------
    path : Path
        Its BIDS folder.
    truth : dict
        The planted `regions` and `edges`, and each participant's `parameters`.
    """

    path: Path
    truth: dict[str, Any]

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __repr__(self) -> str:
        return f"<{self._title}>"

    def _repr_html_(self) -> str:
        edges = [f"{source} → {target}" for source, target, *_ in self.truth["edges"]]
        planted = pd.DataFrame(self.truth["regions"])
        lead = "These effects and edges are planted." if len(planted) else "Nothing is planted."
        return notebook_html(self._title, lead, planted, edges)

    @property
    def _title(self) -> str:
        return (
            f"Simulated study of {counted(len(self.truth['parameters']), 'subject')} in {self.path}"
        )


@public
def simulate(
    out: AnyPath,
    *,
    task: Task = "samedifferent",
    size: Size = "full",
    subjects: int | None = None,
    seed: int = 0,
    null: bool = False,
    cores: int | None = None,
    progress: OnProgress = None,
) -> SimulatedStudy:
    """Write a simulated study as raw BIDS, with known effects.

    Parameters
    ----------
    out : path
        A new or empty folder. If this very study is there already, nothing is rewritten.
    task : {"samedifferent", "learning"}
        Judging strings of letters, with a known graph; or learning from rewards, with a prediction
        error in the striatum.
    size : {"full", "demo", "tiny"}
        "full" has voxels of 3 mm, "demo" of 4 mm, and "tiny" of 6 mm with only 36 trials.
    subjects : int, optional
        By default 10, or 4 in a tiny study.
    seed : int
        The same seed gives the same study.
    null : bool
        Plant no effect and no coupling.
    cores, progress
        As in `fit`.

    Returns
    -------
    SimulatedStudy
        It comes with `code/analysis.toml`, so `run` analyses it as it is.

    Raises
    ------
    InputError
        If `out` holds anything else.

    Examples
    --------
    >>> import boldtrace
    >>> study = boldtrace.simulate("study", size="tiny", subjects=1)
    >>> study
    <Simulated study of 1 subject in study>
    """
    options = {"task": task, "size": size, "subjects": subjects, "seed": seed, "null": null}
    settings, folder = settings_from_options(SimulationSettings, options), as_path(out, "out")
    simulate_study(folder, settings, as_cores(cores), stage(progress, "Simulating"))
    return SimulatedStudy(folder, read_json(folder / TRUTH / "planted.json"))
