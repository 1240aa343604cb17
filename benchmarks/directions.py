"""How often the default's arrows are wrong, on data that its model was not trained on.

    python benchmarks/directions.py [PART ...]

The parts: families, hidden, published, mixed, stimulus.
"""

import sys
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from connectivity import QUICK, Arrows, Series, arrows_of, groups, load, score
from timing import DATA, print_table

from boldtrace.pipeline.bids.trials import trials_from_table
from boldtrace.rois.cleaning import RunSeries, clean_run, with_inputs
from boldtrace.rois.connectivity.methods import find_graph
from boldtrace.workflows.simulation.networks.recipes import FAMILIES, Recipe, draw_recipe
from boldtrace.workflows.simulation.networks.studies import simulate_study

SEED = 7  # training has another
STUDIES = 1000


def simulated(recipe: Recipe, rng: np.random.Generator) -> tuple[pd.DataFrame, Arrows]:
    study = simulate_study(recipe, rng)
    series = {f"{number:02}": pd.DataFrame(one.T) for number, one in enumerate(study.series)}
    return find_graph(series, QUICK).edges, {(str(x), str(y)) for x, y in np.argwhere(study.arrows)}


def tally(results: list[tuple[pd.DataFrame, Arrows]]) -> dict[str, object]:
    counts = pd.DataFrame([score(*result) for result in results]).sum()
    arrows = max(counts["arrows"], 1)
    return {
        "arrows": int(counts["arrows"]),
        "reversed": f"{counts['wrong']:.0f} ({counts['wrong'] / arrows:.1%})",
        "false in all": f"{1 - counts['true arrows'] / arrows:.1%}" if counts["arrows"] else "",
        "true arrows drawn": f"{counts['true arrows'] / sum(len(t) for _, t in results):.1%}",
    }


def calibration(results: list[tuple[pd.DataFrame, Arrows]]) -> dict[str, float]:
    """The gap between an arrow's probability and its frequency, in ten bins of probability."""
    rows = [
        (own + edge.p_both, ends in truth)
        for edges, truth in results
        for edge in edges.dropna(subset="p_both").itertuples()
        for ends, own in (
            ((edge.source, edge.target), edge.p_forward),
            ((edge.target, edge.source), edge.p_backward),
        )
    ]
    said, true = np.transpose(rows)
    bins = np.minimum(10 * said, 9).astype(int)
    gaps, counts = abs(np.bincount(bins, said - true)), np.bincount(bins)
    return {
        "mean gap": gaps.sum() / len(said),
        "largest gap": (gaps[counts >= 200] / counts[counts >= 200]).max(),
    }


def families() -> None:
    results = {}
    for number, (name, family) in enumerate(FAMILIES.items()):
        streams = np.random.default_rng([SEED, number]).spawn(STUDIES)
        results[name] = [simulated(draw_recipe(family, rng, 10), rng) for rng in streams]
    # Each family counts by its share of the training set.
    most = max(family.share for family in FAMILIES.values())
    results["all balloon families"] = [
        result
        for name, family in FAMILIES.items()
        for result in results[name][: round(STUDIES * family.share / most) * family.balloon]
    ]
    rows = [{"family": name} | tally(own) | calibration(own) for name, own in results.items()]
    print_table(f"{STUDIES} fresh studies of each family, 10 subjects", rows)


def hidden() -> None:
    plain = {"hidden_causes": 0, "shared_input": False, "global_signal": 0, "global_removed": False}
    rows = []
    for name, changes in {
        "a hidden cause of two or three regions": {"hidden_causes": 1},
        "a global signal of 40%, not removed": {"global_signal": 0.4},
        "neither": {},
    }.items():
        row: dict[str, object] = {"added": name}
        for family in ("balloon, bursts", "linear, skewed"):
            false = []
            for rng in np.random.default_rng([SEED, 100]).spawn(200):
                recipe = replace(draw_recipe(FAMILIES[family], rng, 10), **plain | changes)
                edges, truth = simulated(replace(recipe, regions=6, task="none"), rng)
                false.append(any({(x, y), (y, x)}.isdisjoint(truth) for x, y in arrows_of(edges)))
            row[family] = f"{np.mean(false):.1%}"
        rows.append(row)
    print_table("Studies of 6 regions with an arrow on a false edge", rows)


def published() -> None:
    rows = []
    for folder in ("netsim", "feedback", "hrf-offset"):
        results, scores = [], []
        for file in sorted((DATA / folder).glob("*.npz")):
            tables, truth = load(file)
            own = [(find_graph(series, QUICK).edges, truth) for series in groups(tables)]
            scores.append(pd.DataFrame([score(*result) for result in own]).filter(like="F1").mean())
            results += own
        rows.append({"data": folder} | tally(results) | dict(pd.DataFrame(scores).mean()))
    print_table("Published simulations, groups of 10", rows)


def mixed_study(tables: list[pd.DataFrame], rng: np.random.Generator) -> tuple[Series, Arrows]:
    """Six real regions as the inputs of a random graph. In a subject, each is another person's."""
    names = list(rng.choice(tables[0].columns, 6, replace=False))
    weights = np.zeros((6, 6))
    for x, y in rng.permutation(list(combinations(range(6), 2)))[:6]:
        weights[x, y] = rng.uniform(0.3, 0.7)
    people, series = rng.permutation(len(tables)), {}
    for subject in range(min(10, len(tables))):
        inputs = [tables[people[(subject + k) % len(people)]][n] for k, n in enumerate(names)]
        values = np.transpose(inputs) @ np.linalg.inv(np.eye(6) - weights)
        series[f"{subject:02}"] = pd.DataFrame(values, columns=names)
    return series, {(names[x], names[y]) for x, y in np.argwhere(weights)}


def mixed() -> None:
    rest, rhyme = (load(DATA / name / f"{name}.npz")[0] for name in ("mtl-rest", "rhyme"))
    fits = [np.c_[t["I"], np.gradient(t["I"])] for t in rhyme]
    without = [t - x @ np.linalg.lstsq(x, t)[0] for t, x in zip(rhyme, fits, strict=True)]
    dots = list(dots_series().values())
    shortest, rows = min(map(len, dots)), []
    for name, tables in {
        "mtl-rest": rest,
        "rhyme, task removed": [(t / t.std()).drop(columns="I") for t in without],
        "rhyme, task left in": [t.drop(columns="I") for t in rhyme],
        "bang-fleming-2018": [t.drop(columns="task")[:shortest] for t in dots],
    }.items():
        studies = [mixed_study(tables, rng) for rng in np.random.default_rng(SEED).spawn(60)]
        results = [(find_graph(series, QUICK).edges, truth) for series, truth in studies]
        rows.append({"series": name} | tally(results))
    print_table("Real series of different people, mixed by 60 known graphs", rows)


def dots_series() -> Series:
    """Each person's regions, with the stimulus as the column `task` and its response left in."""
    folder, parts = DATA / "bang-fleming-2018", {}
    as_input = QUICK.model_copy(update={"exogenous": ("task",)})
    kept = QUICK.model_copy(update={"remove_task": False})
    for file in sorted(folder.glob("derivatives/regions/*_timeseries.tsv")):
        person, name = file.name.split("_")[0], file.name.replace("timeseries", "events")
        events = pd.read_csv(folder / person / "func" / name, sep="\t")
        events = events.loc[events["trial_type"] != "rating", ["onset", "duration", "trial_type"]]
        start = pd.read_json(file.with_suffix(".json"), typ="series").get("StartTime", 0)
        run = RunSeries(name, pd.read_csv(file, sep="\t"), 3.36, start, trials_from_table(events))
        parts.setdefault(person, []).append(clean_run(with_inputs(run, as_input), kept).table)
    return {person: pd.concat(own, ignore_index=True) for person, own in parts.items()}


def stimulus() -> None:
    rhyme = groups(load(DATA / "rhyme" / "rhyme.npz")[0], 9)[0]
    rng, rows = np.random.default_rng(SEED), []
    for name, series, node in (("bang-fleming-2018", dots_series(), "task"), ("rhyme", rhyme, "I")):
        people = list(series)
        samples = [people, *([one for one in people if one != out] for out in people)]
        for _ in range(10):
            samples += np.array_split(rng.permutation(people), 2)
        graphs = [find_graph({one: series[one] for one in own}, QUICK).edges for own in samples]
        every = set().union(*map(arrows_of, graphs))
        single = set().union(*(arrows_of(edges[~edges["two_way"]]) for edges in graphs))
        rows.append(
            {
                "data": name,
                "graphs": len(graphs),
                "arrows of the whole sample": sorted(map(" -> ".join, arrows_of(graphs[0]))),
                "graphs with an arrow into the stimulus": sum(
                    any(y == node for _, y in arrows_of(edges)) for edges in graphs
                ),
                "pairs drawn opposite ways": sum((y, x) in single for x, y in single) // 2,
                "distinct arrows": len(every),
            }
        )
    print_table("The whole sample, each subject dropped, and ten splits into halves", rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (families, hidden, published, mixed, stimulus)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
