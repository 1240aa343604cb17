import numpy as np
import pandas as pd
import pytest

from boldtrace.pipeline.glm.statmap import StatMap
from boldtrace.pipeline.inference.files import write_group_map
from boldtrace.pipeline.inference.maps import analyse_group
from boldtrace.pipeline.inference.settings import GroupSettings
from boldtrace.pipeline.space.groups import group_mask
from boldtrace.pipeline.space.template import SPACE, brain_mask, output_grid
from boldtrace.pipeline.tables import write_table
from boldtrace.workflows.simulation.settings import SimulationSettings
from boldtrace.workflows.simulation.truth import write_settings
from boldtrace.workflows.studies.scoring import score_study

PREFIX = "task-samedifferent"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """Results with one of each kind of mistake."""
    group, grid = tmp_path_factory.mktemp("out") / "group", output_grid(6)
    signs = {"caudate": 1, "anterior hippocampus": -1, "occipital pole": 1}
    effect = sum(3 * sign * group_mask(name, *grid) for name, sign in signs.items())
    noise = np.random.default_rng(0).normal(size=(8, *grid.shape))
    effects = np.where(brain_mask(*grid), effect + 0.5 * noise, np.nan)
    maps = {str(n): StatMap(one, None, None, grid.affine) for n, one in enumerate(effects)}
    result = analyse_group(maps, GroupSettings(model="ols"))
    write_group_map(result, group, PREFIX, SPACE, "differentVsSame")
    regions = [
        ("differentVsSame", False, "cingulate", 0.2, 0.001),
        ("differentVsSame", True, "cingulate", -0.1, 0.01),
        ("serial_steps", True, "caudate", -0.4, 0.001),
        ("serial_steps", True, "angular", 0.01, 0.4),
    ]
    columns = ["contrast", "adjusted", "region", "effect", "p"]
    write_table(group / f"{PREFIX}_regions.tsv", pd.DataFrame(regions, columns=columns))
    edges = [
        ("hippocampus", "caudate", True),
        ("caudate", "prefrontal", True),
        ("prefrontal", "parahippocampal", False),
        ("prefrontal", "hippocampus", False),
    ]
    edges = pd.DataFrame(edges, columns=["source", "target", "directed"])
    write_table(group / f"{PREFIX}_edges.tsv", edges.assign(coefficient_mean=0.3, p_direction=0.1))
    return group.parent


def test_every_kind_of_mistake_is_printed_as_what_it_is(out, tmp_path):
    write_settings(tmp_path, SimulationSettings())
    assert dict(score_study(tmp_path, out)[["finding", "result"]].to_numpy()) == {
        "caudate: different > same": "found",
        "hippocampus: different > same": "MISSED",
        "prefrontal: different > same": "MISSED",
        "posterior parahippocampal: same > different": "MISSED",
        "caudate: rises with left match": "NOT TESTED",
        "hippocampus: falls with left match": "NOT TESTED",
        "differentVsSame: a cluster elsewhere": "FALSE POSITIVE",
        "lms: a cluster elsewhere": "NOT TESTED",
        "serial_steps: a cluster elsewhere": "NOT TESTED",
        "cingulate: different > same, unadjusted": "found",
        "cingulate: different > same": "FALSE POSITIVE",
        "caudate: follows serial_steps": "MISSED",
        "angular: follows serial_steps": "absent",
        "hippocampus -> caudate": "found",
        "hippocampus -> parahippocampal": "MISSED",
        "prefrontal -> caudate": "REVERSED",
        "prefrontal -> parahippocampal": "UNDIRECTED",
        "any other edge": "FALSE POSITIVE",
    }


def test_in_a_null_study_nothing_counts_as_found(out, tmp_path):
    write_settings(tmp_path, SimulationSettings(null=True))
    table = score_study(tmp_path, out).set_index("finding")
    assert set(table.planted) == {"no"} and "found" not in set(table.result)
    assert table.result["any edge"] == "FALSE POSITIVE"
    assert table.result["differentVsSame: a cluster anywhere"] == "FALSE POSITIVE"


def test_every_control_says_how_often_chance_trips_it(out, tmp_path):
    write_settings(tmp_path, SimulationSettings())
    controls = score_study(tmp_path, out).query("planted == 'no' and result != 'NOT TESTED'")
    assert set(controls["where"]) == {"map", "region", "graph"}
    assert controls.evidence.str.contains("chance: ").all()
