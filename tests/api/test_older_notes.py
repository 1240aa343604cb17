"""Files from before notes had codes hold sentences alone. None of them may be lost."""

from markupsafe import escape

from boldtrace.models.saved import read_fits
from boldtrace.pipeline.inference.files import read_group_map
from boldtrace.pipeline.outputs import read_json
from boldtrace.rois.connectivity.storage import read_graphs
from boldtrace.workflows.analyses.connectivity.graph_section import graph_section
from boldtrace.workflows.studies.brain_behaviour_tables import read_brain_behaviour

SPACE = "MNI152NLin2009cAsym"


def test_older_results_keep_their_notes_and_their_method(stored):
    group = stored / "study/group"
    (content,) = read_json(group / "task-x_fit.json")["fits"]
    assert list(read_fits(group)[0].notes) == content["notes"] != []
    sentences = read_json(group / "task-x_link.json")["notes"]
    assert list(read_brain_behaviour(group, "task-x_").notes) == sentences != []
    sidecar = read_json(group / f"task-x_space-{SPACE}_contrast-up_stat-z_statmap.json")
    result = read_group_map(group, "task-x", SPACE, "up")
    assert list(result.notes) == sidecar["Notes"] != []
    assert str(result.method) == sidecar["Method"]


def test_an_older_graph_shows_its_notes_and_cautions(stored):
    group = stored / "study/group"
    content = read_json(group / "task-x_graph.json")["graphs"][0]
    body = graph_section(read_graphs(group, "task-x_"), group, stored).body
    assert content["notes"]
    for sentence in (*content["notes"], *content["cautions"]):
        assert escape(sentence) in body
