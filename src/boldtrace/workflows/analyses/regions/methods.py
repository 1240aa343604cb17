"""The methods paragraph on the regions."""

from collections.abc import Iterator

from ....pipeline import output_names
from ....pipeline.citations import Cited, Prose
from ....pipeline.space.groups import stand_in
from ....pipeline.tables import read_table
from ....pipeline.wording import counted, listed
from ....rois.settings import RegionSettings, split_hemispheres
from ..results import Results
from ..step_names import CELLS_STEP


def region_methods(results: Results) -> Iterator[Prose]:
    regions, notes = results.analysis.regions, results.region_notes
    named = [f"{name} ({', '.join(_region(results, name, one))})" for name, one in regions.items()]
    count = len(split_hemispheres(regions))
    yield f"We defined {counted(count, 'region')} of interest: {listed(named)}."
    if any(one.atlas for one in regions.values()):
        yield Cited(
            "Anatomical names are those of the Harvard-Oxford atlas (Desikan et al. 2006).",
            "desikan2006",
        )
    if gaps := [note.values for note in notes if note.code == "region_trimmed"]:
        trimmed = listed(list(dict.fromkeys(gap["region"] for gap in gaps)))
        within = " or ".join(f"{mm:g}" for mm in sorted({gap["gap_mm"] for gap in gaps}))
        yield f"Voxels within {within} mm of a neighbouring region were dropped from {trimmed}."
    means = [one.summary == "mean" for one in regions.values()]
    summary = "the mean" if all(means) else "the mean, or where stated the first eigenvariate,"
    yield f"A region's time series was {summary} of its unsmoothed voxels."
    if len(read_table(results.folder.group_file(output_names.REGION_TESTS))):
        yield (
            Cited(
                "It was analysed with the same models as the voxels, and each test was corrected "
                "over regions (Holm 1979).",
                "holm1979",
            )
        )
    if CELLS_STEP in results.finished:
        yield "Time courses were estimated with a piecewise linear finite impulse response model."


def _region(results: Results, name: str, region: RegionSettings) -> Iterator[str]:
    if region.atlas:
        names = [region.atlas] if isinstance(region.atlas, str) else region.atlas
        yield listed([f"{listed(stand_in(n))} for the {n}" if stand_in(n) else n for n in names])
    if region.mask:
        labels = [region.label] if isinstance(region.label, int) else region.label or ()
        part = f"label {' or '.join(map(str, labels))} of " * bool(labels)
        if region.each:
            part = f"each of {counted(len(split_hemispheres({name: region})), 'part')} of "
        yield f"{part}the mask {region.mask.name}"
    if region.sphere:
        centre = ", ".join(f"{x:g}" for x in region.sphere)
        yield f"a sphere of radius {region.radius:g} mm at [{centre}]"
    if region.hemisphere != "joined":
        yield "each side apart" if region.hemisphere == "apart" else f"{region.hemisphere} side"
    if region.within:
        yield _functional_limit(results, name, region)
    if region.summary != "mean":
        yield "first eigenvariate"


def _functional_limit(results: Results, name: str, region: RegionSettings) -> str:
    """What `within` came to: where too little is active, a region is used whole."""
    runs, own = len(results.all_runs), split_hemispheres({name: region})
    unlimited = (note.values for note in results.region_notes if note.code == "region_whole")
    whole = len({one["run"] for one in unlimited if one["region"] in own})
    side = "<" if region.threshold < 0 else ">"
    source = "half of the other participants"
    if region.localizer:
        source = f"the participant's own map from the task {region.localizer}"
    limit = f"z {side} {region.threshold:g} for {region.within} in {source}"
    if len(results.runs) < 3 and not region.localizer:
        return "used whole, as there were too few participants for a functional limit"
    if whole == runs and len(own) == 1:
        return f"used whole, as too few voxels had {limit}"
    exception = f", but used whole in {whole} of {runs} runs, where too few did"
    return f"limited to voxels with {limit}{exception * bool(whole)}"
