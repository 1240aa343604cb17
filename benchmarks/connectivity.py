"""Directed graphs against known truth and causal-learn.

python benchmarks/connectivity.py [PART ...]

The parts: accuracy, methods, lingam, simulator, linear, artefacts, versus, speed, large, scale.
"""

import resource
import sys
import tempfile
import warnings
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import butter, filtfilt, lfilter
from timing import DATA, measure, print_table

from boldtrace.pipeline.bids.trials import trials_from_table
from boldtrace.rois.cleaning import RunSeries, clean_run
from boldtrace.rois.connectivity.differences import compare_conditions
from boldtrace.rois.connectivity.methods import find_graph
from boldtrace.rois.connectivity.settings import ConnectivitySettings
from boldtrace.rois.connectivity.study import analyse_connectivity
from boldtrace.workflows.simulation import network

Series = dict[str, pd.DataFrame]
Arrows = set[tuple[str, str]]

QUICK = ConnectivitySettings(resamples=0)


def load(file: Path) -> tuple[list[pd.DataFrame], Arrows]:
    """Each subject's cleaned series, and the true arrows."""
    stored = np.load(file)
    names, seconds = [str(name) for name in stored["names"]], float(stored["tr"])
    runs = (RunSeries("", pd.DataFrame(x, columns=names), seconds) for x in stored["timeseries"])
    truth = np.argwhere(stored["truth"]) if "truth" in stored else []
    return [clean_run(run).table for run in runs], {(names[x], names[y]) for x, y in truth}


def groups(tables: list[pd.DataFrame], size: int = 10) -> list[Series]:
    starts = range(0, len(tables) - size + 1, size)
    return [{f"{s:02}": tables[s] for s in range(first, first + size)} for first in starts]


def arrows_of(edges: pd.DataFrame) -> Arrows:
    """The arrows that are drawn; a two-way edge has two."""
    drawn = list(edges[edges["directed"]].itertuples())
    return {(e.source, e.target) for e in drawn} | {
        (e.target, e.source) for e in drawn if e.two_way
    }


def likeliest(edges: pd.DataFrame) -> Arrows:
    """The arrows of each edge's likeliest class. An edge without probabilities is as listed."""
    classes = edges[["p_forward", "p_backward", "p_both", "p_no_edge"]].fillna(0).to_numpy()
    rows = list(zip(edges["source"], edges["target"], classes.argmax(axis=1), strict=True))
    return {(x, y) for x, y, k in rows if k in (0, 2)} | {(y, x) for x, y, k in rows if k in (1, 2)}


def score(edges: pd.DataFrame, truth: Arrows) -> dict[str, float]:
    listed, arrows = list(zip(edges["source"], edges["target"], strict=True)), arrows_of(edges)
    one_way = {(x, y) for x, y in truth if (y, x) not in truth}

    def f1(found: set, true: set) -> float:
        return 2 * len(found & true) / max(len(found) + len(true), 1)

    return {
        "adjacency F1": f1(set(map(frozenset, listed)), set(map(frozenset, truth))),
        "F1, likeliest class": f1(likeliest(edges), truth),
        "F1, arrows only": f1(arrows, truth),
        "right": len(arrows & one_way),
        "wrong": sum((y, x) in one_way for x, y in arrows),
        "arrows": len(arrows),
        "true arrows": len(arrows & truth),
        "exact": arrows == truth and len(listed) == len(truth),
        "edges": len(listed),
    }


def summary(by_file: dict[str, list[dict[str, float]]]) -> dict[str, object]:
    """F1 is averaged within a file and then over files; arrows are counted."""
    scores = pd.concat({name: pd.DataFrame(rows) for name, rows in by_file.items()})
    means = scores[["adjacency F1", "F1, arrows only"]].groupby(level=0).mean().mean()
    right, wrong = scores["right"].sum(), scores["wrong"].sum()
    arrows = f"{right} of {right + wrong} ({right / max(right + wrong, 1):.1%})"
    return {name: f"{value:.3f}" for name, value in means.items()} | {"arrows right": arrows}


def score_sets(variants: dict[str, dict], folders: tuple[str, ...], title: str) -> None:
    rows = []
    for folder in folders:
        scores: dict = defaultdict(lambda: defaultdict(list))
        for file in sorted((DATA / folder).glob("*.npz")):
            tables, truth = load(file)
            for name, changes in variants.items():
                settings = QUICK.model_copy(update=changes)
                for series in groups(tables, 1)[:10] if name == "one subject" else groups(tables):
                    scores[name][file.stem].append(score(find_graph(series, settings).edges, truth))
        rows += [{"data": folder, "method": name} | summary(own) for name, own in scores.items()]
    print_table(title, rows)


def accuracy() -> None:
    variants = {"rskew": {"rule": "rskew"}, "one subject": {}}
    score_sets(variants, ("netsim", "feedback", "hrf-offset"), "Simulated BOLD, groups of 10")


def methods() -> None:
    variants = {rule: {"rule": rule} for rule in ("r1", "r2", "r3")} | {"ges": {"method": "ges"}}
    score_sets(variants, ("netsim", "feedback"), "The other rules, groups of 10")


def lingam() -> None:
    variants = {"direct-lingam": {"method": "direct-lingam"}}
    score_sets(variants, ("netsim", "feedback"), "DirectLiNGAM, groups of 10")
    variants = {name: {"method": name} for name in ("ica-lingam", "ges-lingam")}
    score_sets(variants, ("netsim", "feedback"), "The other uses of LiNGAM, groups of 10")


def simulator() -> None:
    rows = []
    for name, changes in {
        "SNR 4": {},
        "SNR 2": {"snr": 2},
        "Gaussian inputs, SNR 2": {"snr": 2, "inputs": "gaussian", "bursts": False},
        "Gaussian inputs, SNR 4": {"inputs": "gaussian", "bursts": False},
        "negated inputs, SNR 2": {"snr": 2, "inputs": "negated", "bursts": False},
        "no coupling, SNR 2": {"snr": 2, "weight": 0},
        "70% common input, SNR 2": {"snr": 2, "common": 0.7},
        "switching coupling, SNR 2": {"snr": 2, "switching": True},
    }.items():
        scores = []
        for seed in range(1000, 1050):
            runs = {
                f"{s}": [
                    RunSeries(
                        f"{s}",
                        run.series,
                        network.REPETITION_TIME,
                        0,
                        trials_from_table(run.events),
                    )
                ]
                for s, run in enumerate(network.simulate_network(network.Network(**changes), seed))
            }
            scores.append(score(analyse_connectivity(runs, QUICK)[0].edges, set(network.EDGES)))
        seeds = (pd.DataFrame(scores).astype(float) > 0).sum()
        rows.append(
            {
                "setting": name,
                "exact graph": seeds["exact"],
                "a wrong arrow": seeds["wrong"],
                "any edge": seeds["edges"],
            }
        )
    print_table("The four-region simulator: seeds out of 50", rows)


def linear_model(
    seed: int, nodes: int, subjects: int, length: int, shapes: tuple[float, ...], mixed: bool = True
) -> tuple[Series, Arrows]:
    """A random graph with weights of either sign, gamma inputs, autocorrelation and noise."""
    rng = np.random.default_rng(seed)
    weights = np.zeros((nodes, nodes))
    for y in range(1, nodes):
        for x in rng.choice(y, min(y, rng.integers(1, 3)), replace=False):
            weights[x, y] = rng.uniform(0.3, 0.6) * rng.choice([1, 1, -1])
    shape, sign = rng.choice(shapes, nodes), rng.choice([1, -1 if mixed else 1], nodes)
    names, series = [f"r{number:03}" for number in rng.permutation(nodes)], {}
    for subject in range(subjects):
        inputs = sign * (rng.gamma(shape, size=(length, nodes)) - shape) / np.sqrt(shape)
        mixing = np.linalg.inv(np.eye(nodes) - weights * rng.uniform(0.7, 1.3, weights.shape))
        values = lfilter([1], [1, -0.4], inputs, axis=0) @ mixing + rng.normal(0, 0.3, inputs.shape)
        series[f"sub-{subject:03}"] = pd.DataFrame(values, columns=names)
    return series, {(names[x], names[y]) for x, y in np.argwhere(weights)}


def linear() -> None:
    rows = []
    for name, (shapes, mixed) in {
        "positive skew": ((8,), False),
        "skew of either sign": ((1, 4, 30), True),
        "weak skew of either sign": ((8, 30, 1000), True),
        "Gaussian": ((1e6,), True),
    }.items():
        models = [linear_model(seed, 8, 10, 200, shapes, mixed) for seed in range(1000, 1100)]
        for rule in ("safe", "rskew"):
            settings = QUICK.model_copy(update={"rule": rule})
            scores = [score(find_graph(series, settings).edges, truth) for series, truth in models]
            rows.append({"inputs": name, "rule": rule} | summary({"": scores}))
    print_table("100 random linear models of 8 regions, 10 subjects and 200 volumes", rows)


def spoiled(series: Series, artefact: str, seed: int) -> Series:
    """Each region takes the artefact to its own degree, which is the same in every subject."""
    rng, result = np.random.default_rng(seed), {}
    degrees = rng.uniform(0.2, 1, next(iter(series.values())).shape[1])
    for subject, table in series.items():
        values = table.to_numpy() / table.to_numpy().std(axis=0)
        shape = (len(values), 1) if "shared" in artefact else values.shape
        if "spikes" in artefact:
            values -= degrees * (rng.random(shape) < 0.02) * rng.uniform(4, 10, shape)
        if "signal" in artefact:
            values -= degrees * lfilter([1], [1, -0.6], rng.gamma(0.25, 1.3, shape), axis=0)
        if "band-passed" in artefact:
            values = filtfilt(*butter(2, [0.01, 0.08], "band", fs=0.5), values, axis=0)
        result[subject] = pd.DataFrame(values, columns=table.columns)
    return result


def artefacts() -> None:
    kinds = "none", "spikes", "shared spikes", "shared skewed signal", "band-passed"
    rows = []
    for artefact in (*kinds, "spikes, band-passed", "shared spikes, band-passed"):
        row = {"artefact": artefact}
        for inputs, shape in (("skewed inputs", 2), ("Gaussian inputs", 1e6)):
            scores = []
            for seed in range(2000, 2030):
                series, truth = linear_model(seed, 8, 10, 200, (shape,))
                scores.append(
                    score(find_graph(spoiled(series, artefact, seed), QUICK).edges, truth)
                )
            row[inputs] = summary({"": scores})["arrows right"]
        rows.append(row)
    print_table("Arrows right in 30 random linear models with artefacts", rows)


def versus() -> None:
    rng, rows = np.random.default_rng(0), []

    def condition(
        sender: float = 1, receiver: float = 1, weight: float = 0.5, noise: float = 0.6
    ) -> Series:
        a, own = rng.normal(size=(2, 20, 40))
        values = np.stack([sender * a, weight * sender * a + 0.75 * receiver * own], axis=-1)
        values += rng.normal(0, noise, values.shape)
        return {f"{k:02}": pd.DataFrame(one, columns=["a", "b"]) for k, one in enumerate(values)}

    graph = find_graph(condition(), QUICK.model_copy(update={"require": ("a -> b",)}))
    for name, changes in {
        "nothing": {},
        "the sender's SD, by 1.5": {"sender": 1.5},
        "the receiver's own SD, by 1.5": {"receiver": 1.5},
        "both SDs, by 1.5": {"sender": 1.5, "receiver": 1.5},
        "the noise's SD, by a half": {"noise": 0.3},
        "the weight, from 0.5 to 0.75": {"weight": 0.75},
        "the weight, from 0.5 to 1": {"weight": 1},
    }.items():
        row: dict[str, object] = {"what differs": name}
        studies = [(condition(**changes), condition()) for _ in range(300)]
        for kind, directed in (("an arrow", True), ("undirected", False)):
            own = replace(graph, edges=graph.edges.assign(directed=directed))
            p = [compare_conditions(own, *study).edges["p_difference"][0] for study in studies]
            row[kind] = f"{np.mean(np.less_equal(p, 0.05)):.1%}"
        rows.append(row)
    print_table("`versus`: p <= .05 in 300 studies of 20 subjects, 40 trials a condition", rows)


def speed() -> None:
    from causallearn.search.ScoreBased.GES import ges

    series = groups(load(DATA / "netsim" / "sim04.npz")[0])[0]
    ours = measure(lambda: find_graph(series, QUICK), repeats=5).cpu
    resampled = measure(lambda: find_graph(series)).cpu
    with warnings.catch_warnings(action="ignore"):
        peer = measure(lambda: ges(np.vstack(list(series.values())))).cpu
    rows = [
        {"work": "causal-learn GES, the series joined", "CPU s": peer},
        {
            "work": "search, orientation, coefficients and fit",
            "CPU s": ours,
            "times faster": peer / ours,
        },
        {"work": "the same with 200 resamples", "CPU s": resampled},
    ]
    print_table("50 regions, 10 subjects, 200 volumes (sim04)", rows)


def large() -> None:
    series, truth = linear_model(0, 400, 20, 300, (4,))
    find_graph(linear_model(0, 4, 5, 100, (4,))[0])  # compiles the kernels
    timing = measure(lambda: find_graph(series))
    row = {"CPU s": timing.cpu, "resamples": timing.result.resamples}
    found = score(timing.result.edges, truth)
    row |= {key: found[key] for key in ("edges", "adjacency F1", "right", "wrong")}
    print_table("400 regions, 20 subjects, 300 volumes, with stability", [row])


def scale() -> None:
    import subprocess

    rows = []
    for name, shared in (("sparse", 0), ("with 10 hidden inputs", 0.5)):
        series, truth = linear_model(0, 200, 100, 400, (4,))
        rng = np.random.default_rng(1)
        loadings = shared * rng.normal(size=(10, 200))
        with tempfile.TemporaryDirectory() as folder:
            for subject, table in series.items():
                table += rng.normal(size=(400, 10)) @ loadings
                np.savetxt(
                    f"{folder}/{subject}.tsv",
                    table,
                    "%.4f",
                    "\t",
                    header="\t".join(table),
                    comments="",
                )
            command = [
                Path(sys.executable).with_name("boldtrace"),
                "connectivity",
                *Path(folder).glob("*.tsv"),
            ]
            command += ["--tr", "2", "--set", "connectivity.resamples=0", "-o", f"{folder}/out"]
            timing = measure(
                lambda words=command: subprocess.run(words, check=True, capture_output=True)
            )
            found = score(pd.read_csv(f"{folder}/out/edges.tsv", sep="\t"), truth)
        memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
        rows.append(
            {"model": name, "CPU s": timing.cpu, "peak GB": memory}
            | {key: found[key] for key in ("edges", "adjacency F1", "right", "wrong")}
        )
    print_table("`boldtrace connectivity`: 200 regions, 100 subjects, 400 volumes", rows)


if __name__ == "__main__":
    every = accuracy, methods, lingam, simulator, linear, artefacts, versus, speed, large, scale
    parts = {part.__name__: part for part in every}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
