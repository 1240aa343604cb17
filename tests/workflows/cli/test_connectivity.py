import json
import shutil
import subprocess
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from boldtrace.pipeline.tables import read_table
from boldtrace.rois.connectivity.storage import read_graphs, write_graphs
from boldtrace.workflows.simulation import network

QUICK = ("--set", "connectivity.resamples=0")
ODD = ['a "b"\\', "</script><img src=x onerror=alert(1)>", "=1+1 &amp; é", "x -> y"]


@pytest.fixture(scope="module")
def study():
    return network.simulate_network(network.Network(snr=8), seed=0)


@pytest.fixture
def tables(study, tmp_path):
    for number, run in enumerate(study):
        run.series.to_csv(tmp_path / f"sub-{number}_run-01_timeseries.tsv", sep="\t", index=False)
        run.events.to_csv(tmp_path / f"sub-{number}_run-1_events.tsv", sep="\t", index=False)
    return sorted(tmp_path.glob("*timeseries.tsv"))


def edges_in(folder):
    return read_table(folder / "edges.tsv")


def test_tables_and_events_paired_by_name_give_the_planted_graph(boldtrace, tables, tmp_path):
    events = sorted(tmp_path.glob("*events.tsv"), reverse=True)
    status, printed, _ = boldtrace(
        "connectivity", *tables, "--tr", 2, "--events", *events, "-o", tmp_path / "out"
    )
    edges = edges_in(tmp_path / "out")
    assert status == 0 and edges.directed.all() and (edges.stability > 0.9).all()
    assert set(zip(edges.source, edges.target, strict=True)) == set(network.EDGES)
    assert all(f"{x} -> {y}" in printed for x, y in network.EDGES)
    assert boldtrace("graph", tmp_path / "out")[1] == printed


def test_tables_as_people_save_them_give_the_same_graph(boldtrace, study, tables, tmp_path):
    boldtrace("connectivity", *tables, *QUICK, "-o", tmp_path / "clean")
    for number, run in enumerate(study):
        (tmp_path / f"p{number}").mkdir()
        table = run.series.iloc[:, ::-1].assign(time=2.0 * run.series.index)
        table.to_csv(tmp_path / f"p{number}" / "series.csv", sep=";", decimal=",")
    long = pd.concat([run.series.assign(subject=f"s{k}") for k, run in enumerate(study)])
    long.to_csv(tmp_path / "long.csv", index=False)
    for files in (tmp_path.glob("p*/series.csv"), [tmp_path / "long.csv"]):
        assert boldtrace("connectivity", *files, *QUICK, "-o", tmp_path / "out")[0] == 0
        pd.testing.assert_frame_equal(edges_in(tmp_path / "out"), edges_in(tmp_path / "clean"))


def test_runs_of_one_subject_count_as_one_subject(boldtrace, tables, tmp_path):
    tables[1] = tables[1].rename(tmp_path / "sub-0_run-02_timeseries.tsv")
    assert "in 9 subjects" in boldtrace("connectivity", *tables, *QUICK, "-o", tmp_path / "out")[1]


def test_bad_input_is_named_and_writes_nothing(boldtrace, tables, tmp_path):
    def refusal(*words):
        status, _, said = boldtrace("connectivity", *words, "-o", tmp_path / "out")
        assert status == 2 and not (tmp_path / "out").exists()
        return said

    events = sorted(tmp_path.glob("*events.tsv"))
    assert "--tr" in refusal(*tables, "--events", *events)
    assert "in seconds" in refusal(*tables, "--tr", 2000)
    assert "None of the events files" in refusal(*tables, "--tr", 2, "--events", *events[1:])
    assert "given twice" in refusal(*tables, tables[0])
    assert "--events" in refusal(*tables, "--set", "events.deadline=2")
    assert "--confounds" in refusal(*tables, "--set", 'connectivity.confounds=["*"]')
    assert "--task chooses" in refusal(*tables, "--task", "faces")
    assert "does not use" in refusal(*tables, "--set", "glm.smoothing=2")
    assert "repetition time is too short" in refusal(*tables, "--tr", 1.5, "--events", *events)
    tables[1].with_suffix(".json").write_text('{"RepetitionTime": 3}')
    assert "3 s, and --tr gives 2 s" in refusal(*tables, "--tr", 2)


def test_graph_reads_a_studys_folder_and_refuses_other_formats(boldtrace, tables, tmp_path):
    boldtrace("connectivity", *tables, *QUICK, "-o", tmp_path / "out")
    assert "holds no graph" in boldtrace("graph", tmp_path)[2]
    for task in ("a", "b"):
        write_graphs(read_graphs(tmp_path / "out"), tmp_path / "group", f"task-{task}_")
    assert "--task" in boldtrace("graph", tmp_path)[2]
    assert boldtrace("graph", tmp_path, "--task", "a")[1] == boldtrace("graph", tmp_path / "out")[1]
    (tmp_path / "out" / "graph.json").write_text(json.dumps({"format_version": 99}))
    assert "format 99" in boldtrace("graph", tmp_path / "out")[2]


def test_a_graph_without_edges_is_reported_and_exported(boldtrace, tmp_path):
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(300, 2)), columns=["a", "b"])
    noise.to_csv(tmp_path / "one.csv")
    assert "no edge" in boldtrace("connectivity", tmp_path / "one.csv", "-o", tmp_path)[1]
    assert "p_direction" in (tmp_path / "edges.tsv").read_text()
    assert list(nx.parse_graphml(boldtrace("graph", tmp_path, "--export", "graphml")[1])) == [
        "a",
        "b",
    ]


@pytest.fixture
def odd_names(boldtrace, tmp_path):
    """ODD[0] -> ODD[1] is firm and directed; ODD[2] - ODD[3] is two subjects', and Gaussian."""
    rng = np.random.default_rng(0)
    for number in range(8):
        values = np.c_[rng.exponential(size=(300, 2)), rng.normal(size=(300, 2))]
        values[:, [1, 3]] += values[:, [0, 2]] * [0.6, 0.42 * (number < 2)]
        pd.DataFrame(values, columns=ODD).to_csv(tmp_path / f"sub-{number}.csv", index=False)
    places = pd.DataFrame(
        {"region": ODD, "x": [-40, 40, -20, 20], "y": [0, 9, -60, -70], "z": [0, 9, 30, 40]}
    )
    places.to_csv(tmp_path / "places.csv", index=False)
    words = ["--coordinates", tmp_path / "places.csv", "--method", "images", "--method", "ges"]
    words += ["--set", "connectivity.resamples=60", "-o", tmp_path / "out"]
    assert boldtrace("connectivity", *tmp_path.glob("sub-*.csv"), *words)[0] == 0
    return tmp_path / "out"


def test_exports_keep_names_and_never_show_an_undirected_edge_as_an_arrow(boldtrace, odd_names):
    def export(kind):
        return boldtrace("graph", odd_names, "--export", kind)[1]

    for graph in (nx.parse_graphml(export("graphml")), read_graphs(odd_names)[0].to_networkx()):
        assert dict(graph.edges.items()).keys() == {
            (ODD[0], ODD[1]),
            (ODD[2], ODD[3]),
            (ODD[3], ODD[2]),
        }
        assert graph.edges[ODD[0], ODD[1]]["weight"] == pytest.approx(0.51, abs=0.05)
    drawing = ElementTree.fromstring(export("svg"))
    assert set(ODD) <= set(drawing.itertext())
    assert len(drawing.findall(".//*[@class='head']")) == 1
    assert export("dot").count("dir=none") == 1
    if shutil.which("dot"):
        drawn = subprocess.run(["dot", "-Tsvg"], input=export("dot").encode(), capture_output=True)
        assert set(ODD) <= {
            text.text for text in ElementTree.fromstring(drawn.stdout).findall(".//{*}text")
        }


def test_the_page_inspects_filters_and_compares(odd_names, open_page):
    page = open_page(odd_names / "report.html")
    assert page.locator(".graph-panels figure").count() == 3
    assert page.locator(".graph img").count() == 0
    page.locator(".graph-brain .edge .head").last.click()
    detail = page.locator(".graph-detail")
    assert detail.locator("h4").inner_text() == f"{ODD[0]} → {ODD[1]}"
    assert detail.locator("circle").count() == 8
    assert "one way is sure" in detail.inner_text()
    assert f"GES\t{ODD[0]} — {ODD[1]}" in detail.inner_text()
    assert page.locator(".edge.chosen").count() == 5
    assert page.locator(".edge:visible").count() == 10
    page.locator("input[type=range]").fill("100")
    assert page.locator(".edge:visible").count() == 5
    assert page.locator(".graph-count").first.inner_text() == "1 of 2 edges shown"


def test_nothing_but_an_earlier_result_is_replaced(boldtrace, tables, tmp_path):
    words = "connectivity", *tables, *QUICK, "--nprocs", 2, "-o", tmp_path
    (tmp_path / "edges.tsv").write_text("mine")
    assert boldtrace(*words)[0] == 2
    assert boldtrace(*words, "--overwrite")[0] == boldtrace(*words)[0] == 0
    assert "10 participants" in boldtrace(*words, "--participant-label", 1, 2)[2]
    assert "in 9 subjects" in boldtrace(*words, "--set", 'participants.exclude=["3"]')[1]
    for kind in "dot", "svg", "graphml":
        export = "graph", tmp_path, "-o", (file := tmp_path / f"figure.{kind}")
        file.write_text("mine")
        assert (boldtrace(*export)[0], file.read_text()) == (2, "mine")
        assert boldtrace(*export, "--overwrite")[0] == 0
        file.write_text(file.read_text().replace("caudate", "earlier"))
        assert boldtrace(*export)[0] == 0
