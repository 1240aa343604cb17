"""Each participant's quality page, made from the files in OUT."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
from markupsafe import Markup

from ....pipeline.compute.threads import Later, in_background
from ....pipeline.notes import Note
from ....pipeline.preprocess.anatomy import guard
from ....pipeline.preprocess.anatomy.result import Anatomy, read_anatomy
from ....pipeline.preprocess.bold.coregistration import alignment as coregistration
from ....pipeline.preprocess.bold.names import RunFiles
from ....pipeline.preprocess.bold.quality import RunQuality, read_quality
from ....pipeline.preprocess.sharing import both
from ....pipeline.space.template import SPACE
from ....pipeline.tables import read_table
from ...report import page
from ...report.slices import HeadStrips, head_strips

REGIONS = ("hippocampus", "caudate", "parahippocampal gyrus", "prefrontal cortex")

# A measure's name on the page, its format, and how to read it.
_Measures = Mapping[str, tuple[str, str, str]]
_ANATOMY: _Measures = {
    "template_correlation": (
        "Match to the template",
        ".2f",
        f"doubtful below {guard.USUAL_CORRELATION}; refused below {guard.LEAST_CORRELATION}",
    ),
    "affine_correlation": (
        "Match before the warp",
        ".2f",
        f"refused below {guard.LEAST_AFFINE_CORRELATION}",
    ),
    "least_jacobian": ("Least Jacobian", ".2f", "above 0: the warp does not fold"),
    "log_jacobian_sd": ("SD of the log Jacobian", ".2f", "about 0.3 for a real head"),
    "coverage": ("Brain within the T1w", ".0%", f"refused below {guard.LEAST_COVERAGE:.0%}"),
    "brain_volume_ml": (
        "Volume of the mask, ml",
        ".0f",
        f"with ventricles; usually {guard.USUAL_VOLUME_ML[0]} to {guard.USUAL_VOLUME_ML[1]}",
    ),
    "lost_white_matter_ml": (
        "White matter cut off by the mask, ml",
        ".1f",
        f"doubtful above {guard.MOST_LOST_ML}",
    ),
    "held_skull_ml": (
        "Skull or scalp in the mask, ml",
        ".1f",
        f"doubtful above {guard.MOST_HELD_ML:g}",
    ),
    "placement_shift_mm": (
        "Distance between the fits of head and brain, mm",
        ".1f",
        f"doubtful above {guard.MOST_PLACEMENT_SHIFT_MM:g}",
    ),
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
    "damaged_volumes": ("Damaged volumes", ".0f", "blank, half-acquired or spiked; censored"),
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
    notes: Sequence[Note] = (),
    suffix: str = "",
    threads: int = 1,
) -> Path:
    """Write OUT/sub-01{suffix}.html for these runs, outlining the atlas `regions`.

    `notes` are shown first, among the cautions: a run that failed, for instance.
    """
    folder = out / participant_id
    stem = f"{participant_id}{suffix}"
    with in_background(threads) as later:
        # Drawing keeps one core busy, so what needs no anatomy is drawn while that is read.
        qualities, (anatomy, head) = both(
            lambda: {run: _time_course(folder, run, later) for run in runs},
            lambda: _read_head(folder, regions, threads),
            threads,
        )
        from .quality_figures import draw_alignment, draw_anatomy

        draw_anatomy(_figure(folder, stem, "registration_T1w"), head, later)
        for run, quality in qualities.items():
            draw_alignment(_figure(folder, run, "registration_bold"), quality, head, later)
    body = page.join(
        page.cautions([*notes, *anatomy.notes]),
        _measures(anatomy.scores, _ANATOMY),
        page.picture(_figure(folder, stem, "registration_T1w"), _ANATOMY_CAPTION),
    )
    sections = [page.Section("Anatomy", body)]
    sections += [_run_section(folder, run, quality) for run, quality in qualities.items()]
    return _write(out, participant_id, suffix, sections, f"Positions are in {SPACE} mm.")


def write_failure_page(out: Path, participant_id: str, reason: str, suffix: str = "") -> Path:
    """The page of a participant whose anatomy failed, which leaves nothing to draw."""
    section = page.Section(
        "Anatomy", page.cautions([Note.caution("step_failed", reason, reason=reason)])
    )
    return _write(out, participant_id, suffix, [section], "No run could be preprocessed.")


def _write(
    out: Path, participant_id: str, suffix: str, sections: Sequence[page.Section], lead: str
) -> Path:
    file = out / f"{participant_id}{suffix}.html"
    links = [
        page.link(f"report{suffix}.html#{page.anchor_of('Data quality')}", "← The study's report"),
        page.link(f"report{suffix}.html#after-{file.name}", "Next participant →"),
    ]
    page.write_page(file, f"Quality of {participant_id}", sections, lead, links)
    return file


def _figure(folder: Path, stem: str, kind: str) -> Path:
    return folder / "figures" / f"{stem}_desc-{kind}.webp"


def _read_head(folder: Path, regions: Sequence[str], threads: int) -> tuple[Anatomy, HeadStrips]:
    anatomy = read_anatomy(folder / "anat", folder.name, threads)
    return anatomy, head_strips(anatomy, regions, threads)


def _time_course(folder: Path, run: str, later: Later) -> RunQuality:
    """Read a run's quality and draw its time course."""
    from .quality_figures import draw_time_course  # matplotlib loads beside the anatomy

    func = folder.joinpath(*re.findall(r"_(ses-[^_]+)", run), "func")
    quality, confounds = read_quality(func, run), read_table(RunFiles(func, run).confounds)
    draw_time_course(_figure(folder, run, "carpet_bold"), quality, confounds, later)
    return quality


def _run_section(folder: Path, run: str, quality: RunQuality) -> page.Section:
    body = page.join(
        page.cautions(quality.notes),
        _measures(quality.measures, _RUN),
        page.picture(_figure(folder, run, "registration_bold"), _ALIGNMENT_CAPTION),
        page.picture(_figure(folder, run, "carpet_bold"), _TIME_COURSE_CAPTION),
    )
    return page.Section(run.removeprefix(f"{folder.name}_"), body)


def _measures(values: Mapping[str, float | None], measures: _Measures) -> Markup:
    rows = [
        (name, "n/a" if values[key] is None else format(values[key], form), meaning)
        for key, (name, form, meaning) in measures.items()
        if key in values
    ]
    return page.table(pd.DataFrame(rows, columns=["Measure", "Value", "How to read it"]))
