"""The methods paragraph on brain and behaviour together."""

from ....pipeline.citations import Cited, Prose, joined
from ....pipeline.wording import listed
from ...studies.brain_behaviour_tables import BrainBehaviour
from ...studies.subject_correlations import PERMUTATIONS


def link_methods(link: BrainBehaviour) -> Cited:
    sentences: list[Prose] = []
    if len(link.accounts):
        sentences.append(
            "Nested designs were compared on each region's series by the variance that they "
            "explained in held-out runs or stretches of a run. The parts compared were "
            f"{listed(list(dict.fromkeys(map(str, link.accounts['added']))))}."
        )
        if link.accounts["p"].notna().to_numpy().any():
            sentences.append(
                "Gains were tested over participants by one-sided t tests, with Holm's correction "
                "over regions and accounts."
            )
    if len(link.trial_links):
        terms = (f"{a} ~ {b}" for a, b in link.trial_links[["parameter", "term"]].to_numpy())
        sentences.append(
            Cited(
                "Single-trial responses were estimated by least squares separate (Mumford et al. "
                "2012). Condition means and a quadratic in any response time were removed from "
                "them. They then entered each participant's own behavioural fit "
                f"({', '.join(dict.fromkeys(terms))}).",
                "mumford2012",
            )
        )
        if link.trial_links["p"].notna().to_numpy().any():
            sentences.append("Their coefficients were tested over participants by t tests (Holm).")
        if "error_contrast" in link.trial_links:
            sentences.append("Each was tested again with the region's response to errors removed.")
    if len(link.subject_links):
        sentences.append(
            Cited(
                "Participants' parameters were related to their brain measures by Spearman's "
                f"correlation, corrected by the largest correlation in each of {PERMUTATIONS:,} "
                "permutations (Westfall and Young 1993).",
                "westfall1993",
            )
        )
    return joined(sentences)
