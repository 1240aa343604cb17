"""The methods section's paragraph on behavioural models and their regressors."""

from collections.abc import Iterator

from ....models.engine.formulas import read_statement
from ....models.predictive_checks import REPLICATES
from ....models.registry import find_model
from ....models.results import Fit
from ....models.rt.response_time_model import ResponseTimeModel
from ....pipeline.citations import Cited, Prose
from ....pipeline.wording import listed
from ..results import Results

MODEL_NAMES: dict[str, Prose] = {
    "dual-system": Cited(
        "a race between a holistic and a serial comparison, which is boldtrace's "
        "quantitative form of the account of Sinha (2015)",
        "sinha2015",
    ),
    "ddm": Cited("the diffusion model (Ratcliff 1978)", "ratcliff1978"),
    "ddm-collapsing": Cited(
        "the diffusion model (Ratcliff 1978) with collapsing bounds", "ratcliff1978"
    ),
    "cdpa": Cited("the continuous dual-process accumulation model (Sinha 2015)", "sinha2015"),
    "rtcon": Cited("the two-choice RTCON model (Starns et al. 2012)", "starns2012"),
    "rescorla-wagner": Cited(
        "the delta rule (Rescorla and Wagner 1972) and a softmax choice", "rescorla1972"
    ),
    "rl-ddm": Cited(
        "a diffusion driven by values that the delta rule learns (Pedersen et al. 2017)",
        "pedersen2017",
    ),
    "ddm-go-no-go": Cited(
        "the diffusion model with an unseen bound for withholding (Gomez et al. 2007)", "gomez2007"
    ),
    "lba": Cited("the linear ballistic accumulator (Brown and Heathcote 2008)", "brown2008"),
    "racing-diffusion": Cited("the racing diffusion model (Tillman et al. 2020)", "tillman2020"),
    "logit": "a logistic model of choice",
    "prospect": Cited("prospect theory (Kahneman and Tversky 1979)", "kahneman1979"),
    "discounting": "a model of delay discounting with a logistic choice",
    "evsd": "the equal-variance signal detection model",
    "uvsd": "the unequal-variance signal detection model",
    "dpsd": "the dual-process signal detection model",
    "mixture": "the mixture signal detection model",
    "noisy-criterion": Cited(
        "signal detection with criterion noise (Benjamin et al. 2009)", "benjamin2009"
    ),
    "sam": Cited("SAM with differentiation (Shiffrin et al. 1995)", "shiffrin1995"),
    "rk-strength": "the one-dimensional strength model of remembering and knowing",
    "streak": Cited(
        "the STREAK model of remembering and knowing, with equal weights (Sinha 2015)", "sinha2015"
    ),
    "cdp": "the continuous dual-process model of remembering and knowing",
}


def behaviour_methods(results: Results) -> Iterator[Prose]:
    before: list[Prose] = []
    for fit in results.fits:
        details = list(_fit_methods(fit))
        opening = f"Responses were {'also ' * bool(before)}fitted with "
        yield opening + _model(fit) + (", in the same way." if details == before else ".")
        yield from details if details != before else ()
        before = details
    catalogue = results.catalogue
    if not catalogue.tested:
        return
    named = [
        f"{name} ({catalogue.meanings[name].rstrip('.')})" if name in catalogue.meanings else name
        for name in catalogue.tested
    ]
    beside = "the conditions" + " and response time" * results.timed
    yield (
        f"A second GLM held {beside}, without trends, and the trial-wise values of "
        f"{listed(named)}. These were centred within runs and not orthogonalised, and trials "
        "without a value were modelled apart."
    )
    if late := [name for name in catalogue.tested if name in catalogue.at_outcome]:
        yield (
            f"We placed {listed(late)} at the onset of each trial's outcome, beside each "
            "condition's mean response to its outcomes. What the outcome shares with the others "
            "there was credited to it, which leaves their own effects unchanged."
        )
    for name, other in catalogue.backed_by.items():
        yield f"A mean effect of {name} counted only where {other} had one of the same sign."
    if scaled := [name for name in catalogue.tested if name in catalogue.scales]:
        yield f"The effects of {listed(scaled)} are per standard deviation, on one scale for all."
    if catalogue.durations:
        yield f"We used {listed(catalogue.durations)} as a duration, with effects per second."


def _model(fit: Fit) -> Prose:
    name, _, options = fit.label.partition(":")
    return MODEL_NAMES.get(name, f"the model {name}") + f", with {options}" * bool(options)


def _fit_methods(fit: Fit) -> Iterator[Prose]:
    settings = fit.settings
    how = "maximum likelihood"
    if settings.method != "likelihood":
        cuts = listed([f"{quantile:g}" for quantile in settings.quantiles])
        how = f"minimum {settings.method} on bins cut at the {cuts} quantiles of response time"
    apart = f", separately for each {listed(fit.by)}" * bool(fit.by)
    if fit.sampled:
        yield from _pooling(fit, apart)
    if not fit.sampled or settings.method != "likelihood":
        pooled = ", with partial pooling over participants" * fit.pooled
        yield f"Each participant's parameters were estimated by {how}{pooled}{apart}."
    if settings.parameters:
        yield f"The specification was {'; '.join(settings.parameters)}."
    if isinstance(find_model(fit.label), ResponseTimeModel):
        yield from _timing(fit)
    if len(fit.checks):
        yield (
            f"The fit was checked against {REPLICATES} studies simulated from it, on the shares of "
            "responses and any response-time quantiles, allowing for the number of statistics."
        )
    if settings.bootstrap:
        yield f"Intervals came from {settings.bootstrap:,} parametric bootstrap resamples."


def _pooling(fit: Fit, apart: str) -> Iterator[Prose]:
    yield Cited(
        f"All participants were fitted together{apart}, in a hierarchical Bayesian model. Their "
        "parameters were multivariate normal, transformed near their limits, with normal priors on "
        "the means and half-t priors on the standard deviations (Huang and Wand 2013).",
        "huang2013",
    )
    shared = [
        name for note in fit.notes if note.code == "terms_shared" for name in note.values["terms"]
    ]
    if shared:
        yield f"One value served everyone for {listed(list(dict.fromkeys(shared)))}."
    if any(note.code == "pooling_not_converged" for note in fit.notes):
        yield "The Markov chains did not converge."
    elif chains := [note.values for note in fit.notes if note.code == "chains"]:
        yield Cited(
            f"In {chains[0]['chains']} Markov chains, the group's means and spreads had an R-hat "
            f"of at most {max(each['r_hat'] for each in chains):.2f} and at least "
            f"{min(each['ess'] for each in chains):.0f} effective samples (Vehtari et al. 2021).",
            "vehtari2021",
        )


def _timing(fit: Fit) -> Iterator[str]:
    settings = fit.settings
    if isinstance(dict(map(read_statement, settings.parameters)).get("lapse"), str):
        yield "The share of trials that are guesses at a uniformly random time was estimated."
    elif settings.lapse:
        share = f"{100 * settings.lapse:g}%"
        yield f"We assumed that {share} of trials were guesses at a uniformly random time."
    limits = (("faster", settings.fastest), ("slower", settings.slowest))
    if trims := [f"{side} than {limit:g} s" for side, limit in limits if limit]:
        allowed = "allowed" if settings.truncate else "did not allow"
        yield f"Trials {' or '.join(trims)} were left out, and the likelihood {allowed} for this."
    if settings.deadline and not (settings.slowest and settings.slowest <= settings.deadline):
        yield f"Trials with no response were censored at {settings.deadline:g} s."
    elif any(part.specification.model.coding.get("censor_times") for part in fit.parts):
        yield "Trials with no response were censored at each participant's slowest response."
