"""Where one task's results lie in an output folder."""

from dataclasses import dataclass, replace
from pathlib import Path

from ...pipeline.bids.layout import Run
from ...pipeline.glm.statmap import map_stem

VARIANTS = "variants"


@dataclass(frozen=True)
class OutputFolder:
    """`suffix` sets a later task's pages apart from those of the first task in the folder."""

    root: Path
    task: str
    space: str
    suffix: str = ""

    @property
    def group(self) -> Path:
        return self.root / "group"

    @property
    def figures(self) -> Path:
        return self.group / "figures"

    @property
    def prefix(self) -> str:
        return f"task-{self.task}_"

    @property
    def report(self) -> Path:
        return self.root / f"report{self.suffix}.html"

    def variant_scope(self, name: str) -> str:
        """A variant's folder within this one, with which the names of its steps begin."""
        return f"{VARIANTS}/{name}"

    def of_variant(self, name: str) -> "OutputFolder":
        return replace(self, root=self.root / self.variant_scope(name))

    def group_file(self, name: str) -> Path:
        return self.group / f"{self.prefix}{name}"

    def map_figure(self, name: str, desc: str | None = None, model: str | None = None) -> Path:
        return self.figures / f"{map_stem(f'task-{self.task}', name, desc, model)}_map.png"

    def run_file(self, run: Run, name: str) -> Path:
        return self.root / run.folder / f"{run.name}_{name}"

    def subject_file(self, participant_id: str, name: str, session: str | None = None) -> Path:
        parts = [participant_id, *([f"ses-{session}"] if session else [])]
        return self.root.joinpath(*parts, "func", f"{'_'.join(parts)}_{self.prefix}{name}")

    def subject_maps(self, participant_id: str, session: str | None = None) -> tuple[Path, str]:
        """The folder of a subject's maps, and the start of their names."""
        start = self.subject_file(participant_id, f"space-{self.space}", session)
        return start.parent, start.name
