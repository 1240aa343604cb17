"""The methods paragraph on the group maps."""

from collections import defaultdict
from collections.abc import Iterator

from ....pipeline.citations import Cited, Prose
from ....pipeline.inference.method import SKEW, GroupMethod
from ....pipeline.wording import listed
from ..results import Results
from ..step_names import EDGE_TESTS_STEP


def group_methods(results: Results) -> Iterator[Prose]:
    settings, by_method = results.analysis.group, defaultdict[GroupMethod, list[str]](list)
    for model in (None, *settings.tests):
        for name, method in results.map_methods(model).items():
            by_method[method].append(f"{name} (group test '{model}')" if model else name)
    if not by_method:
        return
    for method, names in by_method.items():
        yield method.sentences(f"For {listed(names)}, we used", with_skew=False)
    yield from _group_sizes(results)
    if any(method.correction.allows_for_skew for method in by_method):
        yield SKEW
    if any(test.formula != "1" for test in settings.tests.values()):
        yield (
            "In each formula, quantities were centred, and a term was tested with the levels of "
            "other factors weighed equally (type III)."
        )
    if any(method.test.scans and method.correction.schemes for method in by_method):
        yield "All of a participant's scans had their signs flipped together."
    if EDGE_TESTS_STEP in results.finished:
        yield Cited(
            "The named group tests were also applied to the participants' coefficients of each "
            "edge of the graph, and corrected over edges (Holm 1979).",
            "holm1979",
        )
    if any(method.test.model == "mixed" for method in by_method):
        yield (
            Cited(
                "As in FLAME 1 (Woolrich et al. 2004), each participant was weighted by the "
                "inverse of their first-level variance plus the variance between participants.",
                "woolrich2004",
            )
        )
    if any(method.correction.schemes for method in by_method):
        enhanced = ""
        if any(method.correction.kind == "tfce" for method in by_method):
            enhanced = Cited(
                ", and threshold-free cluster enhancement Smith and Nichols (2009)", "smith2009"
            )
        yield (
            Cited("Permutation inference followed Winkler et al. (2014)", "winkler2014")
            + enhanced
            + "."
        )
    if results.adjusted and any(test.is_of_conditions for test in results.tests):
        yield (
            "An effect of the conditions was taken as a finding only where it was significant, "
            "with one sign, both with and without the adjustment for response time."
        )
    if settings.small_volumes:
        within = listed(settings.small_volumes)
        yield f"The correction was repeated within each small volume: {within}."
    if sum(map(len, by_method.values())) > 1:
        yield "No correction was made for the number of maps."
    yield Cited(
        "Clusters were named from the Harvard-Oxford atlas (Desikan et al. 2006).", "desikan2006"
    )


def _group_sizes(results: Results) -> Iterator[str]:
    for column, labels in results.groups.items():
        counts = labels.reindex(list(results.runs)).value_counts().sort_index()
        sizes = [f"{label} (n = {count})" for label, count in counts.items()]
        yield f"The groups of {column} were {listed(sizes)}."
