"""The methods paragraph on the directed graph."""

from collections.abc import Iterator

from ....pipeline.citations import Cited, Prose, joined
from ....pipeline.notes import Note
from ....pipeline.wording import listed
from ....rois.connectivity.graph import Graph

_SEARCH = Cited(
    "greedy equivalence search (Chickering 2002) with the mean of the subjects' BICs as its score "
    "(IMaGES; Ramsey et al. 2010), each series counting for its effective number of volumes, and "
    "the largest tenth of the subjects' gains winsorised",
    "chickering2002",
    "ramsey2010",
)
_PROBABILITIES = Cited(
    "The probabilities that an edge runs one way, the other way, both ways or is indirect came "
    "from neural networks that read higher moments of the series (after Hyvärinen and Smith 2013). "
    "They were trained on simulated studies alone: linear mixtures, and networks with balloon "
    "haemodynamics (Friston et al. 2000).",
    "hyvarinen2013",
    "friston2000",
)
_JOINED = " in causal-learn, on the subjects' standardised series joined end to end."
_LINGAMS = {
    "direct-lingam": Cited("DirectLiNGAM (Shimizu et al. 2011)", "shimizu2011"),
    "ica-lingam": Cited("ICA-LiNGAM (Shimizu et al. 2006)", "shimizu2006"),
}


def graph_methods(graph: Graph) -> Cited:
    """A paragraph for a paper's methods."""
    return joined(_sentences(graph))


def _sentences(graph: Graph) -> Iterator[Prose]:
    settings = graph.settings
    if removed := list(dict.fromkeys(filter(None, map(_removed, graph.notes)))):
        yield f"One regression for each run removed {listed(removed)} from the region series."
    if settings.condition:
        yield (
            "The graph is of the single-trial responses (least squares separate) to "
            f"'{settings.condition}' trials."
        )
    if graph.method in _LINGAMS:
        yield "The graph was found by " + _LINGAMS[graph.method] + _JOINED
        yield "Edges that did not improve the mean of the subjects' BICs were dropped."
    else:
        usual = "1, and 2 for an edge of a triangle"
        penalty = f"{settings.penalty:g}" if settings.penalty else usual
        yield "Edges were found by " + _SEARCH + f", with a penalty of {penalty}."
        if graph.method == "images" and not settings.penalty and graph.tested_over != "nothing":
            yield (
                "A pair that narrowly missed the penalty was joined if its probability of a direct "
                "edge was at least 0.95, unless its regions shared a neighbour."
            )
        yield _directions(graph)
    if graph.tested_over != "nothing":
        yield _PROBABILITIES
    for verb, names in (
        ("Required", settings.require),
        ("Forbidden", settings.forbid),
        ("Exogenous", settings.exogenous),
    ):
        if names:
            yield f"{verb}: {', '.join(names)}."
    yield "Coefficients were fitted to each subject's standardised series by least squares."
    if "difference" in graph.edges:
        yield (
            f"They were compared with '{settings.versus}' by paired t tests (Holm). A difference "
            "also had to exceed what a change in the regions' variances could explain."
        )
    if graph.resamples:
        yield f"Stability is over {graph.resamples} resamples of {graph.tested_over}."


def _removed(note: Note) -> str:
    """What this note says was regressed out of a run, if anything."""
    values = note.values
    match note.code:
        case "removed_confounds":
            return f"confounds ({', '.join(values['confounds'])})"
        case "removed_drifts":
            return f"drifts slower than {values['seconds']:g} s"
        case "removed_linear_drift":
            return "a linear drift (the repetition time is unknown)"
        case "removed_task" if values["free_shape"]:
            return "each condition's mean response (a finite impulse response)"
        case "removed_task":
            return "each condition's mean response (canonical, with two derivatives)"
        case "removed_response_time":
            return "response time"
        case "removed_regressors":
            return f"trial-wise regressors ({', '.join(values['regressors'])})"
    return ""


def _directions(graph: Graph) -> Prose:
    over, alpha = graph.tested_over, graph.settings.alpha
    rules: dict[str, Prose] = {
        "safe": f"An arrow was drawn where its probability was at least {1 - alpha:g}.",
        "r1": Cited(
            "Edges were oriented by the rule R1 of LOFS (Ramsey et al. 2011).", "ramsey2011"
        ),
        "r2": Cited(
            "Edges were oriented by the rule R2 of LOFS (Ramsey et al. 2011).", "ramsey2011"
        ),
        "r3": Cited(
            f"Edges were oriented by R3 (Ramsey et al. 2014) where p <= {alpha:g} across {over}.",
            "ramsey2014",
        ),
        "rskew": Cited(
            "Edges were oriented by RSkew (Hyvärinen and Smith 2013), which assumes positively "
            f"skewed inputs, where p <= {alpha:g} across {over}.",
            "hyvarinen2013",
        ),
        "ges": "Only the arrows that the search itself implies were drawn.",
        "ges-lingam": "Edges follow the causal order of " + _LINGAMS["direct-lingam"] + _JOINED,
    }
    return rules[graph.settings.rule if graph.method == "images" else graph.method]
