"""The methods paragraph on preprocessing, from what each run's sidecar says was done."""

from collections import Counter

from ....pipeline.citations import Cited, Prose
from ....pipeline.wording import counted
from ..results import Results

_MOMENTS = {0: "the first slice", 0.5: "the middle of the acquisition", 1: "the last slice"}


_FIELDS = {
    "field map": "a field map",
    "phase difference": "a phase-difference field map",
    "reversed polarity": "images of opposite phase-encoding polarity",
}


def preprocessing_methods(results: Results) -> list[Prose]:
    if results.imported:
        return [_imported(results)]
    settings, sidecars = results.analysis.preprocess, results.sidecars
    corrected = sum(bool(sidecar["SliceTimingCorrected"]) for sidecar in sidecars)
    distortion = Counter(filter(None, (sidecar["DistortionCorrection"] for sidecar in sidecars)))

    reference = settings.slice_time_reference
    moment = _MOMENTS.get(reference, f"{reference:.0%} of the way from the first slice to the last")

    def share(count: int) -> str:
        return "" if count == len(sidecars) else f" in {count} of {len(sidecars)} runs"

    return [
        Cited(
            "Each T1-weighted image was corrected for bias and classified into tissues by "
            "expectation-maximisation (Van Leemput et al. 1999), and registered to the "
            f"{results.folder.space} template by an affine transform and then a greedy "
            "diffeomorphic warp that maximised local correlation (Joshi et al. 2004).",
            "vanleemput1999",
            "joshi2004",
        ),
        f"Brain masks for {counted(drawn, 'participant')} were made with another tool."
        if (drawn := sum(bool(settings.brain_mask_of(name)) for name in results.runs))
        else "",
        "Head motion in each BOLD run was estimated by rigid least squares.",
        f"Slice timing was corrected{share(corrected)}, by Lanczos interpolation to {moment}."
        if corrected
        else "Slice timing was not corrected.",
        *(
            f"Susceptibility distortion was corrected{share(n)}, with {_FIELDS.get(how, how)}."
            for how, n in distortion.items()
        ),
        "" if distortion else "Susceptibility distortion was not corrected.",
        Cited(
            "Each run was registered rigidly to the T1-weighted image by local correlation, and "
            "refined at the white matter's boundary (Greve and Fischl 2009) where that improved "
            "the fit. All spatial transforms were applied in one cubic B-spline interpolation, "
            f"onto a {settings.resolution:g} mm grid.",
            "greve2009",
        ),
        f"Runs that the scanner had aligned ({trusted} of {len(sidecars)}) were left unregistered."
        if (trusted := sum(settings.trusts_header(run.name) for run in results.all_runs))
        else "",
    ]


def _imported(results: Results) -> Prose:
    program = str(results.acquisitions[results.all_runs[0].name]["program"])
    tool: Prose = program or "another program"
    if program.lower().startswith("fmriprep"):
        tool = Cited(f"fMRIPrep{program[8:]} (Esteban et al. 2019)", "esteban2019")
    elif all("DistortionCorrection" in sidecar for sidecar in results.sidecars):
        tool = f"an earlier run of {program or 'boldtrace'}"
    start = f"Images were preprocessed to {results.folder.space} with "
    return start + tool + ", whose own report describes the steps."
