"""gPPI and seed maps, from analysis.toml to the report."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import boldtrace
from boldtrace.pipeline.glm.design.hrf import event_responses
from boldtrace.pipeline.outputs import write_text
from boldtrace.pipeline.tables import read_table, write_table
from boldtrace.workflows.running import run_study
from tests.workflows.studies_on_disk import SmallStudy

SETTINGS = """task = "x"
[contrasts]
up = "a - b"
[glm]
smoothing = 0
[group]
permutations = 64
[group.tests.arms]
formula = "arm"
term = "arm"
[regions]
source = { mask = "regions.nii.gz", label = 1 }
follower = { mask = "regions.nii.gz", label = 2 }
idle = { mask = "regions.nii.gz", label = 3 }
[ppi.coupling]
seed = "source"
contrast = "a - b"
[seed_maps.whole]
seed = "source"
[seed_maps.trials]
seed = "source"
condition = "a"
"""


def coupled_study(root, people):
    """The follower takes up the source's activity during `a` alone."""
    study, labels = SmallStudy(root, people, 1, SETTINGS), np.zeros((10, 10, 10), np.int16)
    labels[:2], labels[4:6], labels[8:] = 1, 2, 3
    study.save(study.raw / "code/regions.nii.gz", labels)
    rows = "".join(f"sub-{one + 1}\t{'xy'[one % 2]}\n" for one in range(people))
    write_text(study.raw / "participants.tsv", f"participant_id\tarm\n{rows}")
    starts = np.arange(0, 200, 0.5)
    shapes = event_responses(starts, 0.5, 2.0 * np.arange(100))
    for person in range(1, people + 1):
        random = np.random.default_rng(person)
        onsets = np.arange(4, 190, 12) + random.integers(3, size=16)
        events = pd.DataFrame({"onset": onsets, "duration": 7, "trial_type": ["a", "b"] * 8})
        write_table(study.file(person, 1, "events"), events)
        during = np.any([(starts >= one) & (starts < one + 7) for one in onsets[::2]], axis=0)
        neural, data = random.normal(0, 60, 400), random.normal(1000, 5, (10, 10, 10, 100))
        data[labels == 1] += shapes @ neural
        data[labels == 2] += shapes @ (neural * during)
        study.save(study.file(person, 1, "bold"), data)
    return study, labels


@pytest.mark.slow
def test_a_planted_change_in_coupling_reaches_maps_regions_and_the_report(tmp_path):
    study, labels = coupled_study(tmp_path, 8)
    assert not run_study(study.request(), study.out).failures
    tests = read_table(study.out / "group/task-x_regions.tsv").set_index(
        ["model", "contrast", "region"]
    )
    for name in ("coupling", "whole", "trials"):
        follower, idle = (tests.loc["default", name, region] for region in ("follower", "idle"))
        assert follower["p_holm"] < 0.01 < idle["p_holm"] and follower["effect"] > 0.3
        assert np.isfinite(tests.loc[("arms", name, "follower"), "p"])
        (file,) = study.out.glob(f"group/*contrast-{name}_stat-effect_statmap.nii.gz")
        effect = nib.load(file).get_fdata()
        assert effect[labels == 2].mean() > 0.3 > 10 * abs(effect[labels == 3].mean())
        assert list(study.out.glob(f"group/*contrast-{name}_model-arms_stat-z_statmap.nii.gz"))
    page = next(study.out.glob("*report.html")).read_text()
    assert "gPPI with the seed source" in page and "McLaren" in page


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ppi.coupling.seed": "sorce"}, "ppi.coupling.seed names 'sorce'"),
        ({"ppi.coupling.contrast": "a - c"}, "ppi.coupling.contrast names 'c'"),
        ({"seed_maps.trials.condition": "c"}, "seed_maps.trials.condition names 'c'"),
        ({"seed_maps.up.seed": "source"}, "'up'"),
        ({"seed_maps.coupling.seed": "source"}, "'coupling'"),
    ],
)
def test_a_coupling_that_names_nothing_or_shares_a_name_is_refused(tmp_path, change, message):
    study, _ = coupled_study(tmp_path, 2)
    with pytest.raises(boldtrace.InputError, match=message):
        boldtrace.run(study.raw, study.out, derivatives=study.derived, changes=change)
