"""Every setting of an analysis, as `analysis.toml` has them."""

from typing import Any, TypeVar

from pydantic import Field

from ..models.settings import BehaviourSettings
from ..pipeline.bids.participant_settings import ParticipantSettings
from ..pipeline.bids.settings import EventSettings
from ..pipeline.glm.settings import FactorSettings, GlmSettings, Trend
from ..pipeline.inference.settings import GroupSettings
from ..pipeline.preprocess.settings import PreprocessSettings
from ..pipeline.settings import Settings
from ..rois.connectivity.settings import ConnectivitySettings
from ..rois.coupling.settings import PpiSettings, SeedMapSettings
from ..rois.settings import RegionSettings

Section = TypeVar("Section", bound=Settings)


class Analysis(Settings):
    task: str | None = Field(default=None, description="The task, where there are several.")
    seed: int = Field(
        default=0,
        ge=0,
        lt=2**31,
        description="The seed of every permutation, resample and random start.",
    )
    participants: ParticipantSettings = Field(default_factory=ParticipantSettings)
    events: EventSettings = Field(default_factory=EventSettings)
    conditions: dict[str, str] = Field(
        default={},
        description="Conditions beside the levels of `trial_type`, each an expression over the "
        "events: `falseMemory = \"stimulus == 'lure' and response == 'old'\"`.",
    )
    contrasts: dict[str, str | list[str]] = Field(
        default={},
        description="Arithmetic over conditions, tested in both directions: `places = "
        '"(house + scene) / 2 - face"`. A list is an F test. Trends can be contrasted too, and '
        "so can `behaviour.regressors`.",
    )
    factors: dict[str, FactorSettings] = Field(
        default={},
        description=(
            "The crossed factors of a factorial design (ANOVA), each a column of the events: "
            '`memory = "later"`. Each main effect and interaction is tested, with cells weighed '
            "equally."
        ),
    )
    trends: dict[str, Trend] = Field(
        default={},
        description=(
            "Parametric modulators: linear trends over a column of the events, each under its name."
        ),
    )
    conjunctions: dict[str, tuple[str, ...]] = Field(
        default={},
        description=(
            "Conjunction analyses, which find where several contrasts, trends or regressors all "
            'have an effect of the same sign: `both = ["oldVsNew", "value"]`.'
        ),
    )
    preprocess: PreprocessSettings = Field(default_factory=PreprocessSettings)
    glm: GlmSettings = Field(default_factory=GlmSettings)
    group: GroupSettings = Field(default_factory=GroupSettings)
    behaviour: BehaviourSettings = Field(default_factory=BehaviourSettings)
    regions: dict[str, RegionSettings] = Field(
        default={},
        description="Regions of interest (ROIs) for tests and the graph, each under its name.",
    )
    connectivity: ConnectivitySettings = Field(default_factory=ConnectivitySettings)
    ppi: dict[str, PpiSettings] = Field(
        default={},
        description="Changes in a seed's coupling with the task (gPPI), each under its name. Each "
        "gets maps and region tests, like a contrast.",
    )
    seed_maps: dict[str, SeedMapSettings] = Field(
        default={},
        description=(
            "Seed-based functional connectivity, of time series or of a beta series, each under "
            "its name. Each gets maps and region tests, like a contrast."
        ),
    )
    variants: dict[str, dict[str, Any]] = Field(
        default={},
        description="The same study under other settings, each under its name: `wider = { "
        "glm.smoothing = 10 }`. The report shows each finding under each of them.",
    )
    robustness: bool = Field(
        default=False,
        description=(
            "Add a standard set of variants, which change the smoothing, the confounds, the "
            "haemodynamic response and the censoring (scrubbing)."
        ),
    )

    def section(self, kind: type[Section]) -> Section:
        """The section that an analysis's folder adds with a `settings.py` of its own."""
        return next((value for _, value in self if isinstance(value, kind)), None) or kind()

    def only(self, *sections: str) -> "Analysis":
        """For a step, so that a change to another section does not compute it again."""
        return _Sections(**{name: getattr(self, name) for name in sections})


class _Sections(Analysis):
    """Reading a section that was not passed on is a fault, and never gives its defaults."""

    def __getattribute__(self, name: str) -> Any:
        if name in Analysis.model_fields and name not in self.model_fields_set:
            raise LookupError(f"This step was not given the section '{name}'.")
        return super().__getattribute__(name)
