"""The methods paragraph on the first-level model."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from ....pipeline import output_names
from ....pipeline.bids.participant_settings import ParticipantSettings
from ....pipeline.citations import Cited, Prose, joined, listed_prose
from ....pipeline.glm.settings import GlmSettings
from ....pipeline.glm.statmap import map_path, map_stem
from ....pipeline.outputs import read_json
from ....pipeline.tables import read_table
from ....pipeline.wording import counted, listed, name_some
from ...analysis import Analysis
from ..results import Results
from .named_tests import centring, factor_effect
from .task_models import condition_model

_MOST_LISTED = 16
_SHAPES: dict[str, Prose] = {
    "spm": Cited("SPM's double-gamma haemodynamic response (Friston et al. 1998)", "friston1998"),
    "fsl": "FSL's double-gamma haemodynamic response",
    "glover": Cited("the haemodynamic response of Glover (1999)", "glover1999"),
    "gamma": "a single-gamma haemodynamic response",
}


_NOISE: dict[str, Prose] = {
    "auto": Cited(
        "generalised least squares, under an autoregressive noise model spanning about 8 s. Each "
        "voxel's autocorrelation was corrected for the design (Worsley et al. 2002) and shrunk "
        "towards that of the other voxels. Variances allowed for responses that vary from trial "
        "to trial, as measured in the residuals",
        "worsley2002",
    ),
    "ar1": "generalised least squares, under each voxel's own first-order autoregressive model",
    "white": "ordinary least squares, without regard to autocorrelation",
}


_CONFOUNDS: dict[str, Prose] = {
    "motion": "the six motion estimates",
    "motion12": "the six motion estimates with their differences",
    "motion24": "the six motion estimates with their differences and the squares of both",
    "wm_csf": "the mean signals of white matter and cerebrospinal fluid",
    "acompcor": Cited(
        "up to five aCompCor components of white matter and cerebrospinal fluid together "
        "(Behzadi et al. 2007), with the cosines that were removed to compute them",
        "behzadi2007",
    ),
    "aroma": "the motion components of ICA-AROMA",
}


def first_level_methods(results: Results) -> Iterator[Prose]:
    analysis, glm = results.analysis, results.analysis.glm
    if analysis.events.rest:
        yield "The runs had no events, and no task was modelled."
        if glm.smoothing and analysis.seed_maps:
            yield f"Maps are of runs smoothed with a Gaussian of {glm.smoothing:g} mm FWHM."
        yield _censoring(glm)
        yield from _motion_rules(analysis.participants)
        return
    smoothed = f"smoothed with a Gaussian kernel of {glm.smoothing:g} mm FWHM, "
    smoothed *= bool(glm.smoothing)
    yield (
        f"Each run was {smoothed}scaled to percent of each voxel's mean and analysed with a "
        "general linear model (GLM)."
    )
    yield _conditions(results)
    yield _response_shape(glm)
    for join in analysis.events.join:
        source = f"the task {join.task}" if join.task else Path(join.table).name
        columns = listed(list(join.columns))
        yield f"Trials were matched by {listed(join.on)} to {source}, for {columns}."
    if analysis.events.keep:
        yield f"Trials were kept where {analysis.events.keep}; the rest were modelled apart."
    if glm.errors == "apart":
        yield "Errors and trials with no response had regressors of their own."
    if results.adjusted:
        design = read_table(results.folder.run_file(results.all_runs[0], output_names.DESIGN))
        common = " and the first of all trials together" * ("all_trials_derivative" in design)
        yield (
            Cited(
                "To separate the intensity of activity from time on task, the model included a "
                "regressor lasting each trial's response time, relative to the mean "
                f"(Mumford et al. 2024), with its first three temporal derivatives{common}. "
                "Its slope could differ between conditions. "
                "Results are adjusted in this way unless stated otherwise, and group effects are "
                "those at the mean of the participants' mean response times.",
                "mumford2024",
            )
        )
    yield from _nuisance(glm)
    yield _censored(results)
    yield from _motion_rules(analysis.participants)
    yield "The model was fitted by " + _NOISE[glm.noise] + "."
    if tests := list(_tests(analysis)):
        yield f"We tested {listed(tests)}."
    yield from _fewer_runs(results)
    if analysis.factors:
        yield "The cells of the factors were weighed equally."
    for name, trend in analysis.trends.items():
        if trend.is_covariate:
            yield f"The trend {name} was {centring(trend)}."
    if len(results.all_runs) > len(results.runs):
        yield (
            "A participant's runs were fitted as one model, in which they shared the tested "
            "regressors and each had its own nuisance regressors and noise."
        )
    if glm.hrf != "fir" and (seconds := glm.reference_duration) is not None:
        trial = f"a trial of {seconds:g} s" if seconds else "a brief event"
        yield f"Effects are the peak percent signal change of {trial}."


def _conditions(results: Results) -> str:
    """The trials of each kind, and of each defined condition that a test names."""
    unused = set(results.analysis.conditions) - condition_model(results.analysis).used_names
    counts = pd.DataFrame(
        pd.concat([results.trials(run).conditions.sum() for run in runs], axis=1).sum(axis=1)
        for runs in results.runs.values()
    )
    described = []
    for name, own in counts.drop(columns=list(unused), errors="ignore").fillna(0).items():
        spread = f", range {own.min():.0f} to {own.max():.0f}" * bool(own.min() < own.max())
        described.append(f"{name} ({own.mean():.3g}{spread})")
    if not described:
        return ""
    some = (
        name_some(described, _MOST_LISTED) if len(described) > _MOST_LISTED else listed(described)
    )
    return f"The conditions, with their mean number of trials for a participant, were {some}."


def _censored(results: Results) -> str:
    runs = [results.run_measures[run.participant_id][run.name] for run in results.all_runs]
    shares = [one["censored_fraction"] for one in runs]
    if not any(shares):
        return "No volume met these criteria."
    most = f", and at most {max(shares):.1%} of any run" * (len(shares) > 1)
    return f"This removed {sum(shares) / len(shares):.1%} of the volumes{most}."


def _fewer_runs(results: Results) -> Iterator[str]:
    """For each test that some runs or participants have no part in."""
    for name in condition_model(results.analysis).test_names:
        places = map(results.folder.subject_maps, results.runs)
        files = [
            map_path(folder, map_stem(prefix, name), "z", ".json") for folder, prefix in places
        ]
        runs = [read_json(file)["Runs"] for file in files if file.exists()]
        if sum(runs) < len(results.all_runs):
            yield (
                f"The test {name} rests on {counted(sum(runs), 'run')} of "
                f"{counted(len(runs), 'participant')}, as the other runs lack its trials."
            )


def _response_shape(glm: GlmSettings) -> Prose:
    if glm.hrf == "fir":
        return (
            f"The {glm.fir_length:g} s after each event were modelled by a "
            f"{'piecewise linear ' * (glm.fir_basis == 'tents')}finite impulse response "
            "basis, and t contrasts averaged it from {:g} to {:g} s.".format(*glm.fir_window)
        )
    shape, *extras = glm.hrf.split(" + ")
    beside = ("", " and its temporal derivative", " and its temporal and dispersion derivatives")
    tested = "; only the main regressors were tested" * bool(extras)
    return "Events were convolved with " + _SHAPES[shape] + f"{beside[len(extras)]}{tested}."


def _nuisance(glm: GlmSettings) -> Iterator[Prose]:
    terms = [_CONFOUNDS.get(name, name) for name in glm.confounds]
    if glm.high_pass:
        terms.append(f"cosines for drifts slower than {glm.high_pass:g} s")
    if terms:
        yield "Nuisance regressors were " + listed_prose(terms) + "."
    yield _censoring(glm)


def _censoring(glm: GlmSettings) -> Prose:
    censored: list[Prose] = ["preceded the steady state", "were blank, incomplete or spiked"]
    if limit := glm.censor_displacement:
        censored.append(
            Cited(
                f"had a framewise displacement (Power et al. 2012) above {limit:g} mm", "power2012"
            )
        )
    if limit := glm.censor_dvars:
        censored.append(f"had a standardised DVARS above {limit:g}")
    return (
        "Volumes were censored, each by a regressor of its own, if they "
        + joined(censored, ", or ")
        + "."
    )


def _motion_rules(rules: ParticipantSettings) -> Iterator[str]:
    limits = []
    if rules.max_displacement:
        limits.append(f"its mean framewise displacement exceeded {rules.max_displacement:g} mm")
    if 0 < rules.max_censored < 1:
        limits.append(f"over {100 * rules.max_censored:g}% of its volumes were censored")
    if limits:
        yield f"A run was left out if {' or '.join(limits)}."


def _tests(analysis: Analysis) -> Iterator[str]:
    for name, text in analysis.contrasts.items():
        if isinstance(text, str):
            yield f"the contrast {text} ({name})"
        else:
            yield f"{listed(text)} jointly, by an F test in each participant ({name})"
    model = condition_model(analysis)
    for name in model.factor_effects:
        by = ", by an F test in each participant" * model.is_f(name)
        yield f"the {factor_effect(model, name)}{by}"
    for name, trend in analysis.trends.items():
        if trend.column:
            levels = f" ({', '.join(map(str, trend.levels))})" if trend.levels else ""
            over = f"{trend.column}{levels} in {listed(trend.conditions) or 'all'} trials"
        else:
            over = listed(trend.conditions)
        yield f"a linear trend over {over} ({name})"
