"""`find_graph`: every method behind one call."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, stdtrit

from ...pipeline.arrays import Array
from ...pipeline.errors import InputError
from ...pipeline.inference.mixed import group_test
from ...pipeline.notes import Note
from .coefficients import edge_coefficients, graph_fit
from .direction.network import CLASSES
from .direction.orientation import INDIRECT_ABOVE, UNFAMILIAR
from .graph import Graph
from .inputs import checked_arrays, chosen_columns, refuse_copies
from .samples import MIN_UNITS, make_samples
from .search.knowledge import read_knowledge
from .settings import ConnectivitySettings
from .stability import USUAL_RESAMPLES, default_resamples, resample
from .structure import Finder, Structure

_DEFAULTS = ConnectivitySettings()


def find_graph(
    series: Mapping[str, pd.DataFrame],
    settings: ConnectivitySettings = _DEFAULTS,
    seed: int = 0,
    dofs: Mapping[str, float] | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Graph:
    """The graph that subjects share. `series` has each one's cleaned table, a column per region.

    Tables may differ in length and in the order of their columns. `dofs` are the degrees of freedom
    that cleaning left to each subject. `progress` is told of (resamples done, in all).
    """
    if not series:
        raise InputError("There are no series to search.", "Give a table for each subject.")
    participants = sorted(series)
    nodes = chosen_columns(series, settings.regions and settings.regions + settings.exogenous)
    arrays = checked_arrays({name: series[name] for name in participants}, nodes)
    samples = make_samples(arrays, [dofs[name] for name in participants] if dofs else None)
    refuse_copies(samples.correlations, participants, nodes)
    knowledge = read_knowledge(settings, nodes)
    finder = Finder(samples, settings, knowledge, seed)
    structure = finder.find()
    arrows, directions = structure.arrows(), structure.directions
    one_way = directions.directed & ~directions.two_way
    values, variances = edge_coefficients(samples.correlations, arrows, one_way)
    resamples = settings.resamples if finder.testable else 0
    if resamples is None:
        resamples = default_resamples(finder, structure)
    shares = resample(finder, resamples, seed, progress) if resamples and arrows else None
    edges = _edge_table(
        structure, nodes, _summary(values, variances / samples.sizes[:, None]), shares
    )
    coefficients = {
        "participant_id": np.repeat(participants, len(edges)),
        "source": np.tile(edges["source"], len(participants)),
        "target": np.tile(edges["target"], len(participants)),
        "coefficient": values.ravel(),
    }
    skews = np.mean([(z * z * z).mean(axis=1) for z in samples.series], axis=0)
    units = "subjects" if finder.owners is None else "blocks of time"
    return Graph(
        settings=settings,
        participants=tuple(participants),
        regions=pd.DataFrame({"region": nodes, "skew": skews} | dict.fromkeys("xyz", np.nan)),
        edges=edges,
        coefficients=pd.DataFrame(coefficients),
        fit=graph_fit(samples, arrows, knowledge.exogenous),
        tested_over=units if finder.testable else "nothing",
        resamples=resamples,
        cautions=tuple(_cautions(finder, structure, nodes, skews, resamples)),
    )


def _summary(values: Array, variances: Array) -> dict[str, Array]:
    """The mean over subjects with its 95% interval; for one subject, that subject's interval."""
    mean = values.mean(axis=0)
    if len(values) > 1 and values.size:
        test = group_test(values)
        sd, p = values.std(axis=0, ddof=1), test.p
        margin = stdtrit(test.dof, 0.975) * np.sqrt(test.variance)
    else:
        error = np.sqrt(variances[0])
        sd, p, margin = (
            np.full_like(mean, np.nan),
            2 * ndtr(-abs(mean) / error),
            ndtri(0.975) * error,
        )
    return {"mean": mean, "sd": sd, "low": mean - margin, "high": mean + margin, "p": p}


def _edge_table(
    structure: Structure,
    nodes: Sequence[str],
    summary: Mapping[str, Array],
    shares: tuple[Array, Array] | None,
) -> pd.DataFrame:
    directions, names = structure.directions, np.array(nodes, object)
    source, target = np.array(structure.arrows(), int).reshape(-1, 2).T
    likelier, arrow = shares or np.full((2, len(nodes), len(nodes)), np.nan)
    probabilities = directions.listed_probabilities().T
    return pd.DataFrame(
        {
            "source": names[source],
            "target": names[target],
            "directed": directions.directed,
            "two_way": directions.two_way,
            "coefficient_mean": summary["mean"],
            "coefficient_sd": summary["sd"],
            "coefficient_low": summary["low"],
            "coefficient_high": summary["high"],
            "p_coefficient": summary["p"],
            "sign": np.where(summary["mean"] < 0, "negative", "positive"),
            "p_direction": directions.doubts(),
            **{f"p_{name}": p for name, p in zip(CLASSES, probabilities, strict=True)},
            "stability": (likelier + likelier.T)[source, target].round(6),
            "stability_likelier": likelier[source, target],
            "stability_arrow": arrow[source, target],
            "stability_reversed": arrow[target, source],
            "reason": np.array(directions.reasons, object),
        }
    )


def _cautions(
    finder: Finder, structure: Structure, nodes: Sequence[str], skews: Array, resamples: int
) -> list[Note]:
    settings, directions = finder.settings, structure.directions
    subjects = len(finder.samples.sizes)
    cautions: list[Note] = []
    if subjects < MIN_UNITS:
        cautions.append(
            Note.caution(
                "few_participants",
                f"With {'one subject' if subjects == 1 else 'two subjects'}, "
                + (
                    "directions and stability are tested over blocks of time, and say nothing of "
                    "other people."
                    if finder.testable
                    else "and series this short, neither directions nor stability can be tested."
                ),
                count=subjects,
            )
        )
    if unfamiliar := int((directions.reasons == UNFAMILIAR).sum()):
        cautions.append(
            Note.caution(
                "unfamiliar_series",
                f"The series of {unfamiliar} of {len(structure.pairs)} edges are unlike the "
                "simulated ones that directions were learned from, so those edges have no "
                "probabilities and no arrows. Give unfiltered BOLD series, with one column for "
                "each region.",
                edges=unfamiliar,
            )
        )
    if indirect := int((directions.probabilities[:, -1] > INDIRECT_ABOVE).sum()):
        cautions.append(
            Note.caution(
                "indirect_edges",
                f"Probably indirect: {indirect} of {len(structure.pairs)} edges. These can come "
                "from a region left out, a signal that regions share, or a noisy region between.",
                edges=indirect,
            )
        )
    for x, y in sorted(structure.uncorrelated.intersection(structure.pairs)):
        cautions.append(
            Note.caution(
                "cancelling_edge",
                f"{nodes[x]} and {nodes[y]} are joined for their third moments alone. Couplings of "
                "opposite sign may cancel there, so the coefficient understates them.",
                regions=(nodes[x], nodes[y]),
            )
        )
    if settings.method == "images" and settings.rule == "rskew":
        cautions.append(
            Note.caution(
                "skew_assumed",
                "RSkew assumes positively skewed inputs, and reverses arrows where they are not. "
                f"{(skews < 0).sum()} of {len(nodes)} regions have negative skew.",
                negative=(skews < 0).sum(),
            )
        )
    weak = (directions.directed & (directions.doubts() > settings.alpha)).sum()
    if weak and (settings.method, settings.rule) != ("images", "safe"):
        cautions.append(
            Note.caution(
                "weak_arrows",
                f"{weak} of this method's {directions.directed.sum()} arrows do not reach a "
                f"probability of {1 - settings.alpha:g}.",
                count=weak,
            )
        )
    if settings.resamples is None and finder.testable and resamples < USUAL_RESAMPLES:
        cautions.append(
            Note.notice(
                "few_resamples",
                f"To save time, stability rests on {resamples or 'no'} resamples; set "
                "connectivity.resamples for more.",
                resamples=resamples,
            )
        )
    return cautions
