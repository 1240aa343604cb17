"""Which confounds take shared physiology out of real region series, and at what cost.

    python benchmarks/region_cleaning.py

Two real runs are preprocessed. A simulated network is then added to four random atlas regions,
and to the global signal by their share of the brain.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from timing import DATA, print_table

import boldtrace
from boldtrace.pipeline.bids.trials import trials_from_table
from boldtrace.pipeline.glm.design.compcor import read_confounds
from boldtrace.pipeline.space.atlas import atlas_labels
from boldtrace.rois.cleaning import RunSeries, clean_run
from boldtrace.rois.connectivity.methods import find_graph
from boldtrace.rois.connectivity.settings import ConnectivitySettings
from boldtrace.workflows.simulation.network import EDGES, REGIONS, Network, simulate_network

CHOICES = {
    "motion": (),
    "+ wm_csf": ("wm_csf",),
    "+ acompcor": ("acompcor",),
    "+ global_signal": ("global_signal",),
    "+ wm_csf, global_signal": ("wm_csf", "global_signal"),
}
GRAPHS, SUBJECTS = 20, 10


def real_run(raw: Path, results: Path) -> tuple[RunSeries, np.ndarray]:
    """The series of each scanned atlas region, and its share of the brain's voxels."""
    image = nib.load(next(results.glob("sub-*/func/*_desc-preproc_bold.nii.gz")))
    brain = nib.load(next(results.glob("sub-*/func/*_desc-brain_mask.nii.gz"))).get_fdata() > 0
    labels = atlas_labels(brain.shape, image.affine)[brain]
    voxels = np.asarray(image.dataobj, np.float32)[brain]
    counts = np.bincount(labels)
    chosen = [label for label in np.flatnonzero(counts >= 100) if label]
    table = pd.DataFrame({str(k): voxels[labels == k].mean(axis=0, dtype=float) for k in chosen})
    events = pd.read_csv(next(raw.glob("sub-*/func/*_events.tsv")), sep="\t")
    trials = trials_from_table(events[["onset", "duration", "trial_type"]])
    confounds = read_confounds(next(results.glob("sub-*/func/*_desc-confounds_timeseries.tsv")))
    seconds = float(image.header.get_zooms()[3])
    return RunSeries(raw.name, table, seconds, 0, trials, confounds), counts[chosen] / brain.sum()


def planted_edges(run: RunSeries, shares: np.ndarray, settings: ConnectivitySettings) -> dict:
    """Each simulated subject has the network in other regions, and 1.5 times the SD of their
    change from volume to volume, which is near the SD of their cleaned series.

    So the real series add no coupling that the subjects share, but for what all regions share.
    """
    rng, found, other = np.random.default_rng(0), 0, 0
    sizes, correlations = 1.5 * run.table.diff().std().to_numpy(), []
    for seed in range(GRAPHS):
        series = {}
        for number, simulated in enumerate(simulate_network(Network(task=0), seed, SUBJECTS)):
            chosen = rng.permutation(len(shares))[: len(REGIONS)]
            added = simulated.series[: len(run.table)]
            added = (added - added.mean()) / added.std() * sizes[chosen]
            confounds = run.confounds.copy()
            confounds["global_signal"] += added @ shares[chosen]
            own = replace(run, table=added + run.table.to_numpy()[:, chosen], confounds=confounds)
            series[str(number)] = clean_run(own, settings).table
        correlations += [table.corr() for table in series.values()]
        edges = find_graph(series, settings).edges
        pairs = set(map(frozenset, zip(edges["source"], edges["target"], strict=True)))
        found += len(pairs & set(map(frozenset, EDGES)))
        other += len(pairs - set(map(frozenset, EDGES)))
    mean = sum(correlations) / len(correlations)
    return {
        "r, uncoupled": mean.loc["hippocampus", "prefrontal"],
        "r, coupled": np.mean([mean.loc[edge] for edge in EDGES]),
        "true edges found": found / GRAPHS / len(EDGES),
        "false edges a study": other / GRAPHS,
    }


def compare(run: RunSeries, shares: np.ndarray) -> list[dict]:
    rows = []
    for name, more in CHOICES.items():
        settings = ConnectivitySettings(confounds=("motion", *more), method="ges", resamples=0)
        cleaned = clean_run(run, settings).table
        between = cleaned.corr().to_numpy()[np.triu_indices(len(shares), 1)]
        row = {"run": run.name, "confounds": name, "r, real regions": between.mean()}
        rows.append(row | planted_edges(run, shares, settings))
    return rows


if __name__ == "__main__":
    table = []
    for study in ("spm-face-rep", "studyforrest-localizer"):
        with tempfile.TemporaryDirectory() as folder:
            boldtrace.run(DATA / study, folder, level="participant")
            table += compare(*real_run(DATA / study, Path(folder)))
    print_table("Real noise, with a simulated network added", table)
