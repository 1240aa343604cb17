"""The methods paragraph on gPPI and seed maps. Their results are shown like any contrast's."""

from collections.abc import Iterator

from ....pipeline.citations import Cited, Prose
from ....pipeline.wording import listed
from ....rois.cleaning import chosen_confounds
from ..cohort import Reading
from ..results import Contribution, Results


def _methods(results: Results) -> Iterator[Prose]:
    analysis = results.analysis
    if not (analysis.ppi or analysis.seed_maps) or not results.all_runs:
        return
    confounds = Reading(analysis.events, analysis.conditions).data(results.all_runs[0]).confounds
    settings = analysis.connectivity
    for kind, asked in (("gPPI", analysis.ppi), ("seed maps", analysis.seed_maps)):
        removed = [f"drifts slower than {settings.high_pass:g} s"] * bool(settings.high_pass)
        if names := chosen_confounds(
            confounds, settings, analysis.glm, global_signal=kind != "gPPI"
        ):
            removed.append(f"confounds ({', '.join(names)})")
        if asked and removed:
            yield f"For {kind}, {listed(removed)} were regressed out."
    if analysis.ppi:
        tested = [f"{one.contrast} with the seed {one.seed}" for one in analysis.ppi.values()]
        yield Cited(
            "We used generalised psychophysiological interaction (gPPI; McLaren et al. 2012) to "
            f"test {listed(tested)}.",
            "mclaren2012",
        )
        yield Cited(
            "The seed's series was deconvolved (Gitelman et al. 2003), multiplied by each kind of "
            "trial and convolved again.",
            "gitelman2003",
        )
        yield Cited(
            "The model also held the seed's series, and the mean response to the trials as a "
            "finite impulse response (Cole et al. 2019).",
            "cole2019",
        )
    task = ", less the mean response to any task," * settings.remove_task
    task *= not analysis.events.rest
    for one in analysis.seed_maps.values():
        if one.condition:
            yield Cited(
                f"Single-trial responses to {one.condition} were correlated with those of the "
                f"seed {one.seed} (Rissman et al. 2004).",
                "rissman2004",
            )
        else:
            yield f"Time series{task} were correlated with that of the seed {one.seed}."
    if analysis.seed_maps:
        yield "Correlations were averaged over runs as Fisher's z."


def _report(results: Results) -> Contribution:
    return Contribution(methods=list(_methods(results)))


REPORT = _report
