"""Variants beside the main analysis, and the table of what survives them."""

import numpy as np
import pytest

import boldtrace
from boldtrace.pipeline.errors import InputError
from boldtrace.pipeline.tables import read_table
from boldtrace.workflows.running import run_study
from boldtrace.workflows.settings_file import load_analysis, variants_of
from tests.workflows.studies_on_disk import SETTINGS, SmallStudy, numbers

REGIONS = """
[regions]
active = { sphere = [-3, -3, 12], radius = 4 }
quiet = { sphere = [9, 9, 24], radius = 4 }
[connectivity]
resamples = 0
"""
VARIANTS = """
[variants.narrow]
glm.smoothing = 3
[variants.flipped]
contrasts.up = "b - a"
[variants.strict]
group.alpha = 0.001
"""


def test_a_variant_changes_what_it_names_and_keeps_the_rest(tmp_path):
    file = tmp_path / "analysis.toml"
    file.write_text(
        "robustness = true\nglm = { smoothing = 8, high_pass = 90 }\n"
        "regions.own = { mask = 'a.nii', label = 2 }\nvariants.other.regions.own.mask = 'b.nii'"
    )
    variants = variants_of(load_analysis(file))
    region = variants["other"].regions["own"]
    assert (region.mask, region.label) == (tmp_path / "b.nii", 2)
    assert [one.glm.smoothing for one in variants.values()] == [5.3, 12, 8, 8, 8, 8]
    assert {one.glm.high_pass for one in variants.values()} == {90}
    assert len({one.model_dump_json() for one in variants.values()}) == 6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("variants.wide.glm.smothing=8", "variants.wide: .*Did you mean 'smoothing'"),
        ("variants.wide.task='y'", "cannot change 'task'"),
        ("variants.main.seed=1", "cannot be called 'main'"),
        ("variants={'../x' = {seed = 1}}", "cannot be called"),
        ("variants.wide.contrasts.up='a - c'", "variants.wide: .*'c'"),
        ("variants.wide.preprocess.resolution=3", "variants.wide: .*would have no effect"),
    ],
)
def test_a_faulty_variant_is_refused_before_anything_is_written(change, message, tmp_path):
    study = SmallStudy(tmp_path, participants=2, runs=1)
    with pytest.raises(InputError, match=message):
        run_study(study.request(change), study.out)
    assert not study.out.exists()


@pytest.mark.slow
def test_variants_equal_runs_of_their_own_share_steps_and_overwrite_nothing(tmp_path):
    study = SmallStudy(tmp_path, participants=7, runs=1, settings=SETTINGS + REGIONS)
    run_study(study.request(), study.out)
    before = numbers(study.out)
    (study.raw / "code/analysis.toml").write_text(SETTINGS + REGIONS + VARIANTS)
    summary = run_study(study.request(), study.out)
    assert not summary.failures
    assert before.items() <= numbers(study.out).items()
    own = [name for name in summary.computed if not name.startswith("variants/")]
    assert own == ["group/task-x/robustness", "group/task-x/report"]

    # The first level of a variant of the group test is the main one's very files.
    name = next(study.out.glob("sub-1/func/*stat-effect*.nii.gz"))
    assert name.samefile(study.out / "variants/strict" / name.relative_to(study.out))
    run_study(study.request("variants={}", "glm.smoothing=3"), tmp_path / "alone")
    assert numbers(study.out / "variants/narrow").items() <= numbers(tmp_path / "alone").items()

    rows = read_table(study.out / "group/task-x_robustness.tsv").to_dict("records")
    table = {(row["variant"], row["kind"]): row for row in rows}
    for kind in ("cluster", "region"):
        outcomes = [table[one, kind]["outcome"] for one in ("main", "narrow", "flipped")]
        assert outcomes == ["holds", "holds", "reversed"]
    assert table["strict", "cluster"]["outcome"] == "not significant"  # 50 permutations
    effects = read_table(study.out / "group/task-x_region_effects.tsv")
    rest = effects.query("region == 'active' and participant_id != 'sub-3'")
    without = table["without sub-3", "region"]
    assert (without["n"], without["finding"]) == (6, "active")
    adjusted = rest.loc[rest["adjusted"].astype(str) == "True", "effect"]
    assert without["effect"] == pytest.approx(adjusted.mean(), rel=0.02)
    assert "does not hold in: flipped" in summary.report.read_text()
    assert (study.out / "group/figures/task-x_robustness.svg").stat().st_size > 0

    main, flipped = (boldtrace.load_results(study.out, variant=one) for one in (None, "flipped"))
    effect = [one.map("up", "effect").get_fdata() for one in (main, flipped)]
    np.testing.assert_allclose(effect[0], -effect[1], atol=1e-4)

    run_study(study.request("variants={}"), study.out)
    assert not [file for file in (study.out / "variants").rglob("*") if file.is_file()]
    assert numbers(study.out) == before
