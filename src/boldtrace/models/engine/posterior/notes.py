"""The notes on a pooled fit: its priors, its chains, and whether they converged."""

import numpy as np

from ....pipeline.notes import Note
from ....pipeline.wording import listed, name_some
from ...results import Part
from ...settings import BehaviourSettings
from ..uncertainty import NO_DATA, NOT_CONVERGED, NOT_IDENTIFIED
from .draws import FEWEST_SAMPLES, MOST_R_HAT
from .hierarchy import FEWEST_SUBJECTS
from .pooling import Sampled

_NAMED = 8


def describe_pooling(part: Part, pooled: Sampled | None, settings: BehaviourSettings) -> list[Note]:
    """The notes on how one part of a fit was pooled, or on why it was not."""
    if pooled is None:
        text = f"Pooling takes {FEWEST_SUBJECTS} subjects or more, so each is fitted alone."
        return [Note.notice("too_few_to_pool", text, needed=FEWEST_SUBJECTS)] * bool(settings.pool)
    text = "Estimates are pooled: each subject's are drawn towards the group's."
    notes = [Note.info("pooled", text), *_chain_notes(part, pooled), _prior_note(pooled)]
    posterior, names = pooled.posterior, np.array(part.specification.term_names)
    if absent := np.array(part.participants)[part.estimates.flags[:, 0] == NO_DATA].tolist():
        text = (
            f"{name_some(absent, _NAMED)} answered under a quarter of the usual share of trials. "
            "Their data are not used, and their regressors rest on the group's values."
        )
        notes.append(Note.caution("hardly_answered", text, participants=absent))
    if open_terms := names[posterior.flags == NOT_IDENTIFIED].tolist():
        text = (
            f"The prior, and not the data, would set {name_some(open_terms, _NAMED)}, as when "
            "nobody errs. Fix such a parameter, or give it a narrow prior in behaviour.priors."
        )
        notes.append(Note.caution("set_by_prior", text, terms=open_terms))
    if common := names[~posterior.spreads.any(axis=(0, 1, 2))].tolist():
        text = f"One value serves everyone for {name_some(common, _NAMED)}."
        notes.append(Note.info("terms_shared", text, terms=common))
    if len(groups := list(posterior.groups)) > 1:
        text = f"Each group has spreads of its own: {'; '.join(groups)}."
        notes.append(Note.info("spreads_by_group", text, groups=groups))
    if sorting := list(pooled.hierarchy.sorting):
        text = (
            f"All that varies over people may differ by {listed(sorting)}, so that no term stands "
            "in for another's difference. Where a formula leaves that out, its means are those of "
            "the whole sample."
        )
        notes.append(Note.info("adjusted", text, columns=sorting))
    if centred := list(pooled.hierarchy.centred):
        text = (
            f"People differ in their means of what the formula of {listed(centred)} names. Its "
            "effects rest on the changes within each person."
        )
        notes.append(Note.info("within_people", text, parameters=centred))
    return notes


def _chain_notes(part: Part, pooled: Sampled) -> list[Note]:
    posterior, names = pooled.posterior, np.array(part.specification.term_names)
    worst, fewest = posterior.mixing()
    judged = posterior.flags != NOT_IDENTIFIED
    if not judged.any():
        return []
    r_hat, ess = float(worst[judged].max()), float(fewest[judged].min())
    chains, draws = posterior.means.shape[:2]
    figures = f"R-hat is at most {r_hat:.3f}, and the fewest effective samples are {ess:.0f}"
    if (posterior.flags == NOT_CONVERGED).any():
        slow = names[~((worst <= MOST_R_HAT) & (fewest >= FEWEST_SAMPLES))].tolist()
        text = (
            f"The posterior did not converge for {name_some(slow, _NAMED)}, so the group has no "
            f"means and nobody has intervals. {figures}. Fix or share (behaviour.shared) any "
            f"parameter that the data hardly constrain, narrow its prior, or raise "
            f"behaviour.effective_samples."
        )
        return [Note.caution("pooling_not_converged", text, terms=slow, r_hat=r_hat, ess=ess)]
    text = f"The posterior has {chains} chains of {draws} draws. {figures}."
    notes = [Note.info("chains", text, chains=chains, draws=draws, r_hat=r_hat, ess=ess)]
    if failed := np.array(part.participants)[
        (part.estimates.flags == NOT_CONVERGED)[:, 0]
    ].tolist():
        text = (
            f"The fit did not converge for {name_some(failed, _NAMED)}. Look at their data, and "
            "try lapses, fewer free parameters or more behaviour.effective_samples."
        )
        notes.append(Note.caution("not_converged", text, participants=failed))
    return notes


def _prior_note(pooled: Sampled) -> Note:
    priors = pooled.priors.to_dict("records")
    each = [
        f"{'the gap below ' * (row['of'] == 'gap')}{row['parameter']} {row['mean']:.3g} ± "
        f"{row['sd']:.3g}{' times its value' * row['rising']} ({row['spread']:.3g})"
        for row in priors
    ]
    text = (
        "The priors (behaviour.priors) of the group's means, with the scale of the spread over "
        f"people in brackets, are {listed(each)}."
    )
    return Note.info("priors", text, priors=priors)
