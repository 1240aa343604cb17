"""The checks of the settings of gPPI and seed maps."""

from collections.abc import Iterator
from functools import partial

from ....pipeline.glm.contrasts import parse_contrast
from ....rois.settings import split_hemispheres
from ..checks import Check, Checks, Inspection, UsableRuns, require


def _settings(inspection: Inspection, usable: UsableRuns) -> Iterator[Check]:
    analysis = inspection.analysis
    for section, asked in (("ppi", analysis.ppi), ("seed_maps", analysis.seed_maps)):
        for name, one in asked.items():
            regions = split_hemispheres(analysis.regions)
            yield partial(require, f"{section}.{name}.seed", [one.seed], regions)
    if inspection.whole:
        for name, ppi in analysis.ppi.items():
            yield partial(_check_contrast, name, ppi.contrast, usable.conditions)
        for name, one in analysis.seed_maps.items():
            yield partial(
                require, f"seed_maps.{name}.condition", [one.condition], usable.conditions
            )


def _check_contrast(name: str, contrast: str, conditions: set[str]) -> None:
    require(f"ppi.{name}.contrast", parse_contrast(contrast), conditions)


CHECKS = Checks(
    settings=_settings,
    summary=lambda analysis: {"gPPI": analysis.ppi, "Seed maps": analysis.seed_maps},
)
