"""Named group tests and conjunctions in a whole study, and in `boldtrace group`."""

import tomllib

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import boldtrace
from boldtrace.pipeline.errors import InputError
from boldtrace.pipeline.tables import read_table, write_table
from boldtrace.workflows.running import run_study
from tests.workflows.studies_on_disk import CUBE, SPACE, SmallStudy

SETTINGS = """task = "x"
[glm]
smoothing = 0
[contrasts]
up = "a - b"
a = "a"
either = ["a", "b"]
[group]
permutations = 200
[regions]
active = { sphere = [-3, -3, 12], radius = 4, within = "a" }
quiet = { sphere = [9, 9, 24], radius = 4 }
[connectivity]
resamples = 0
"""
MORE = """
[conjunctions]
both = ["up", "a"]
[group.tests.change]
formula = "C(arm) * session"
term = "C(arm):session"
levels = { session = ["pre", "post"] }
[group.tests.by_site]
formula = "site + mean_displacement"
term = "site"
where = "session == 'pre'"
"""
QUIET = (slice(7, 10),) * 3
ARMS = pd.DataFrame(
    {
        "participant_id": [f"sub-{number}" for number in range(1, 13)],
        "arm": ["control", "drug"] * 6,
        "site": ["x", "y", "z"] * 4,
    }
)


def with_sessions(folder):
    """After the drug the response is doubled, and one region passes on more of its activity."""
    study = SmallStudy(folder, participants=12, runs=2, settings=SETTINGS)
    write_table(study.raw / "participants.tsv", ARMS)
    random = np.random.default_rng(0)
    for sub in range(1, 13):
        for run, session in ((1, "pre"), (2, "post")):
            data, is_treated = study.data(sub, run), session == "post" and sub % 2 == 0
            data[CUBE] += is_treated * (data[CUBE].mean(axis=(0, 1, 2)) - 1000)
            shared = random.normal(0, 6, 100)
            data[CUBE] += shared
            data[QUIET] += shared * (0.8 if is_treated else 0.15)
            study.save(study.file(sub, run, "bold"), data)
            moved = random.uniform(0.05, 0.2)
            study.change(
                sub, run, "confounds", lambda t, d=moved: t.assign(framewise_displacement=d)
            )
            for kind in ("events", "bold", "sidecar", "mask", "confounds"):
                old = study.file(sub, run, kind)
                name = old.name.replace("_task", f"_ses-{session}_task")
                (new := old.parents[1] / f"ses-{session}/func" / name).parent.mkdir(
                    parents=True, exist_ok=True
                )
                old.rename(new)
    return study


@pytest.mark.slow
def test_named_tests_read_no_run_again_and_find_what_was_planted(tmp_path, open_page):
    study = with_sessions(tmp_path)
    assert not run_study(study.request(), study.out).failures
    (study.raw / "code/analysis.toml").write_text(SETTINGS + MORE)
    summary = run_study(study.request(), study.out)
    assert not summary.failures
    assert not [name for name in summary.computed if "sub-" in name or name.endswith("map-up")]

    results = boldtrace.load_results(study.out)
    assert (
        study.out / f"group/task-x_{SPACE}_contrast-up_model-change_stat-z_statmap.nii.gz"
    ).exists()
    for name, more in (("up", {"model": "change"}), ("either", {}), ("both", {})):
        found = results.map(name, desc="thresholded", **more).get_fdata() > 0
        assert found[CUBE].mean() > 0.5 and found.sum() - found[CUBE].sum() < 5
    assert not results.map("up", desc="thresholded", model="by_site").get_fdata().any()
    own = [results.map(name, participant="1").get_fdata()[CUBE] for name in ("up", "a", "both")]
    np.testing.assert_allclose(np.minimum(*own[:2]), own[2])
    changes = [
        np.subtract(
            *(
                results.map("up", "effect", participant=sub, session=s, desc="unadjusted").dataobj
                for s in ("post", "pre")
            )
        )
        for sub in ARMS["participant_id"]
    ]
    welch = stats.ttest_ind(changes[1::2], changes[::2], equal_var=False).pvalue
    plain = results.map("up", "p", model="change", desc="unadjusted")
    np.testing.assert_allclose(plain.dataobj, welch, atol=1e-4)
    # The adjusted maps are moved to one response time, by `group` as by `run`.
    alone = boldtrace.group(
        sorted(study.out.glob("sub-*/ses-*/func/*contrast-up_stat-effect_statmap.nii.gz")),
        participants=ARMS,
        tests={"change": tomllib.loads(MORE)["group"]["tests"]["change"]},
        permutations=200,
    )
    adjusted = results.map("up", "p", model="change")
    np.testing.assert_allclose(alone.tests["change"].p.dataobj, adjusted.dataobj, atol=1e-4)

    regions = results.tables["regions"].query("region == 'active'").groupby(["model", "contrast"])
    p = regions["p_holm"].max()
    assert p["change"].max() < 0.05 and p["default"].max() < 0.05 < p["by_site"]["up"]
    edges = results.tables["edge_tests"].set_index("model")
    assert edges["z"]["change"] > 2 > edges["z"]["by_site"]
    assert "24 scans of 12 subjects" in (study.out / "group/task-x_methods.txt").read_text()
    page = open_page(summary.report)
    assert "Group test: change" in page.locator("h2").all_inner_texts()
    assert "up in active (positive)" in page.locator(".answers").inner_text()

    varied = run_study(study.request("variants.strict.group.alpha=0.0001"), study.out)
    assert not varied.failures
    rows = read_table(study.out / "group/task-x_robustness.tsv").query("model == 'change'")
    outcomes = rows.groupby(["kind", "variant"])["outcome"].first()
    assert outcomes["cluster", "strict"] == "not significant"
    assert {outcomes[kind, "without sub-3"] for kind in ("cluster", "region", "edge test")} == {
        "holds"
    }


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("group.tests.t={formula='amr', term='amr'}", "group.tests.t: .*Did you mean 'arm'"),
        ("group.tests.t={formula='session', term='session'}", "no ses- labels"),
        ("group.tests.default={}", "cannot be called 'default'"),
        ("conjunctions.both=['up', 'dwon']", "conjunctions.both names 'dwon'"),
        ("conjunctions.both=['up', 'up']", "two or more different"),
    ],
)
def test_a_faulty_test_is_refused_before_anything_is_written(change, message, tmp_path):
    study = SmallStudy(tmp_path, participants=2, runs=1)
    write_table(study.raw / "participants.tsv", ARMS[:2])
    with pytest.raises(InputError, match=message):
        run_study(study.request(change), study.out)
    assert not study.out.exists()


def test_maps_from_any_tool_take_named_tests(tmp_path):
    effects = np.random.default_rng(0).normal(size=(12, 2, 5, 5, 5))
    maps = {
        f"{name}_ses-{session + 1}": nib.Nifti1Image(own[session], np.eye(4))
        for name, own in zip(ARMS["participant_id"], effects, strict=True)
        for session in range(2)
    }
    tests = {
        "time": {"formula": "session", "term": "session"},
        "sites": {"formula": "site", "term": "site"},
    }
    found = boldtrace.group(maps, participants=ARMS, tests=tests, permutations=50, out=tmp_path)
    means, stored = effects.mean(axis=1), boldtrace.load_results(tmp_path)
    paired = stats.ttest_rel(effects[:, 1], effects[:, 0]).pvalue
    np.testing.assert_allclose(found.tests["time"].p.dataobj, paired, atol=1e-5)
    np.testing.assert_allclose(found.p.dataobj, stats.ttest_1samp(means, 0).pvalue, atol=1e-5)
    f = stats.f_oneway(means[::3], means[1::3], means[2::3]).statistic
    np.testing.assert_allclose(stored.map("Group effect", "F", model="sites").dataobj, f, atol=1e-4)
