"""Each participant's quality page, made from the files in OUT."""

import re
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path

import pandas as pd
from markupsafe import Markup

from ...pipeline.preprocess.anatomy import subject
from ...pipeline.preprocess.anatomy.result import Anatomy, read_anatomy
from ...pipeline.preprocess.bold import coregistration
from ...pipeline.preprocess.bold.names import RunFiles
from ...pipeline.preprocess.bold.quality import read_quality
from ...pipeline.preprocess.sharing import both
from ...pipeline.space.template import SPACE
from ...pipeline.tables import read_table
from ...pipeline.threads import in_background
from . import page
from .slices import HeadStrips, head_strips

REGIONS = ("hippocampus", "caudate", "parahippocampal gyrus", "prefrontal cortex")

# A measure's name on the page, its format, and how to read it.
_Measures = Mapping[str, tuple[str, str, str]]
_ANATOMY: _Measures = {
    "template_correlation": (
        "Match to the template",
        ".2f",
        f"doubtful below {subject.USUAL_CORRELATION}; refused below {subject.LEAST_CORRELATION}",
    ),
    "affine_correlation": (
        "Match before the warp",
        ".2f",
        f"refused below {subject.LEAST_AFFINE_CORRELATION}",
    ),
    "least_jacobian": ("Least Jacobian", ".2f", "above 0: the warp does not fold"),
    "log_jacobian_sd": ("SD of the log Jacobian", ".2f", "about 0.3 for a real head"),
    "coverage": ("Brain within the T1w", ".0%", f"refused below {subject.LEAST_COVERAGE:.0%}"),
    "brain_volume_ml": ("Volume of the mask, ml", ".0f", "with ventricles and sulci"),
}
_RUN: _Measures = {
    "coregistration_score": (
        "Match to the T1w",
        ".2f",
        f"doubtful below {coregistration.DOUBTFUL_BELOW}; "
        f"refused below {coregistration.FAILED_BELOW}",
    ),
    "coverage": ("Brain within the run", ".0%", "of the template's brain"),
    "mean_fd": ("Mean framewise displacement, mm", ".2f", "movement from one volume to the next"),
    "max_fd": ("Greatest framewise displacement, mm", ".2f", ""),
    "outlier_fraction": ("Outlying volumes", ".1%", "by displacement or DVARS"),
    "median_tsnr": ("Median temporal SNR", ".0f", "a voxel's mean over its SD"),
    "non_steady_state_volumes": ("Non-steady-state volumes", ".0f", "at the start of the run"),
    "volumes": ("Volumes", ".0f", ""),
}
_ANATOMY_CAPTION = (
    "The orange outline should follow the surface of the brain. In the two lower rows, each "
    "region should lie on the same anatomy, with the caudate beside the ventricle."
)
_ALIGNMENT_CAPTION = (
    "The blue outline of white matter should follow the folds and the ventricles of the BOLD "
    "image. Signal is usually lost above the sinuses and the ear canals."
)
_TIME_COURSE_CAPTION = (
    "Head motion, framewise displacement (FD) and DVARS, with outliers as orange dots, above "
    "the standardised signal of a sample of voxels. A vertical stripe is an artefact that "
    "reaches the whole brain."
)


def write_quality_page(
    out: Path,
    participant_id: str,
    runs: Sequence[str],
    regions: Sequence[str] = REGIONS,
    notes: Sequence[str] = (),
    suffix: str = "",
    threads: int = 1,
) -> Path:
    """Write OUT/sub-01{suffix}.html for these runs, outlining the atlas `regions`.

    `notes` are shown first, among the cautions: a run that failed, for instance.
    """
    folder = out / participant_id

    def read_head() -> tuple[Anatomy, HeadStrips]:
        anatomy = read_anatomy(folder / "anat", participant_id, threads)
        return anatomy, head_strips(anatomy, regions, threads)

    def figure(stem: str, kind: str) -> Path:
        return folder / "figures" / f"{stem}_desc-{kind}.webp"

    # Importing matplotlib takes as long as reading the head.
    _, (anatomy, head) = both(lambda: import_module(".figures", __package__), read_head, threads)
    from .quality_figures import draw_alignment, draw_anatomy, draw_time_course

    with in_background(threads) as later:
        overlays = figure(f"{participant_id}{suffix}", "registration_T1w")
        draw_anatomy(overlays, head, later)
        opening = page.cautions([*notes, *anatomy.notes]), _measures(anatomy.scores, _ANATOMY)
        parts = [("Anatomy", opening, {overlays: _ANATOMY_CAPTION})]
        for run in runs:
            func = folder.joinpath(*re.findall(r"_(ses-[^_]+)", run), "func")
            quality, confounds = read_quality(func, run), read_table(RunFiles(func, run).confounds)
            alignment, carpet = figure(run, "registration_bold"), figure(run, "carpet_bold")
            draw_alignment(alignment, quality, head, later)
            draw_time_course(carpet, quality, confounds, later)
            opening = page.cautions(quality.notes), _measures(quality.measures, _RUN)
            captions = {alignment: _ALIGNMENT_CAPTION, carpet: _TIME_COURSE_CAPTION}
            parts.append((run.removeprefix(f"{participant_id}_"), opening, captions))
    sections = [
        page.Section(title, page.join(*opening, *map(page.picture, captions, captions.values())))
        for title, opening, captions in parts
    ]
    file = out / f"{participant_id}{suffix}.html"
    page.write_page(file, f"Quality of {participant_id}", sections, f"Positions are in {SPACE} mm.")
    return file


def _measures(values: Mapping[str, float | None], measures: _Measures) -> Markup:
    rows = [
        (name, "n/a" if values[key] is None else format(values[key], form), meaning)
        for key, (name, form, meaning) in measures.items()
    ]
    return page.table(pd.DataFrame(rows, columns=["Measure", "Value", "How to read it"]))
