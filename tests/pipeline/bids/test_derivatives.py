import pytest

from boldtrace.pipeline.bids.derivatives import find_preprocessed
from boldtrace.pipeline.errors import InputError
from boldtrace.workflows.request import Request
from tests.pipeline.bids.test_discovery import lay_out

MNI = "space-MNI152NLin2009cAsym"


def fmriprep(tmp_path, space="MNI152NLin2009cAsym", **sidecar):
    raw = lay_out(
        tmp_path / "raw",
        "sub-01/func/sub-01_task-x_run-01_events.tsv",
        **{"task-x_bold.json": {"RepetitionTime": 2, "SliceTiming": [0, 0.5, 1, 1.5]}},
    )
    run = "sub-01/func/sub-01_task-x_run-1"
    derived = lay_out(
        tmp_path / "derived",
        f"{run}_space-{space}_desc-preproc_bold.nii.gz",
        f"{run}_space-{space}_desc-brain_mask.nii.gz",
        f"{run}_desc-confounds_regressors.tsv",
        **{f"{run}_space-{space}_desc-preproc_bold.json": {"RepetitionTime": 1} | sidecar},
    )
    return find_preprocessed(raw, derived)


def test_run_01_pairs_with_run_1_and_keeps_its_spelling(tmp_path):
    (run,) = fmriprep(tmp_path, StartTime=0.4).runs
    assert (run.name, run.events.name) == (
        "sub-01_task-x_run-01",
        "sub-01_task-x_run-01_events.tsv",
    )
    assert (run.repetition_time, run.preprocessed.metadata["StartTime"]) == (2, 0.4)


def test_a_run_that_fmriprep_lacks_is_noted_though_it_shares_its_events(tmp_path):
    fmriprep(tmp_path)
    raw = tmp_path / "raw"
    next(raw.rglob("*_events.tsv")).unlink()
    lay_out(
        raw, "task-x_events.tsv", *(f"sub-01/func/sub-01_task-x_run-0{n}_bold.nii" for n in "12")
    )
    study = find_preprocessed(raw, tmp_path / "derived")
    assert [(one.run, one.cause) for one in study.left_out] == [("sub-01_task-x_run-02", "absent")]


def test_old_fmriprep_is_sampled_at_the_middle_slice_and_says_so(tmp_path):
    metadata = fmriprep(tmp_path).runs[0].preprocessed.metadata
    assert metadata["StartTime"] == 0.75
    assert "0.75 s" in metadata["Notes"][0]


def test_another_space_is_refused_by_name(tmp_path):
    with pytest.raises(InputError, match="MNIPediatricAsym, for which there is no atlas"):
        fmriprep(tmp_path, "MNIPediatricAsym")


def test_empty_derivatives_say_where_we_looked_and_what_was_there(tmp_path):
    raw = lay_out(tmp_path / "raw", "sub-01/func/sub-01_task-x_events.tsv")
    with pytest.raises(InputError, match=r"other: No file matches .*preproc_bold.*it holds logs"):
        find_preprocessed(raw, lay_out(tmp_path / "other", "logs/a"))


def output(root, run, *spaces, table=None, **sidecar):
    """A run's files under `root/derived`. `table` is the run as its confounds spell it."""
    func = f"{run.split('_')[0]}/func"
    stems = [f"{func}/{run}_{space}" for space in spaces or [MNI]]
    return lay_out(
        root / "derived",
        f"{func}/{table or run}_desc-confounds_timeseries.tsv",
        *(f"{s}_desc-{end}.nii.gz" for s in stems for end in ("preproc_bold", "brain_mask")),
        **{f"{stem}_desc-preproc_bold.json": {"RepetitionTime": 2} | sidecar for stem in stems},
    )


def paired(root, *raw, **options):
    return find_preprocessed(lay_out(root / "raw", *raw), root / "derived", **options)


@pytest.mark.parametrize("kept", [(), ("sub-02/anat/sub-02_T1w.json",), ("sub-1/a", "sub-02/a")])
def test_events_at_the_top_serve_participants_without_raw_images(tmp_path, kept):
    for run in ("sub-1_task-x_run-1", "sub-1_task-x_run-2", "sub-02_task-x", "sub-02_task-rest"):
        output(tmp_path, run)
    study = paired(tmp_path, "task-x_events.tsv", *kept)
    assert (study.task, study.problems, study.notes) == ("x", (), ())
    assert [run.events.name for run in study.runs] == ["task-x_events.tsv"] * 3
    assert len(paired(tmp_path, participant_labels=["02"]).runs) == 1
    assert len(paired(tmp_path, exclude=["02"]).runs) == 2


def test_a_resting_run_needs_no_raw_image(tmp_path):
    for run in ("sub-1_task-rest", "sub-2_task-rest"):
        output(tmp_path, run)
    assert len(paired(tmp_path, "README").runs) == 2
    assert len(paired(tmp_path, "task-x_events.tsv", task="rest").runs) == 2


def test_one_participants_own_events_do_not_hide_the_others(tmp_path):
    for run in ("sub-1_task-x", "sub-2_task-x"):
        output(tmp_path, run)
    study = paired(tmp_path, "task-x_events.tsv", "sub-2/func/sub-2_task-x_events.tsv")
    assert [run.events.name[:5] for run in study.runs] == ["task-", "sub-2"]


def test_a_participant_taken_out_of_the_raw_data_stays_out_and_is_named(tmp_path):
    for run in ("sub-1_task-x", "sub-2_task-x"):
        output(tmp_path, run)
    study = paired(tmp_path, "task-x_events.tsv", "sub-1/func/sub-1_task-x_bold.nii")
    assert [run.participant_id for run in study.runs] == ["sub-1"]
    assert study.notes == (
        "These participants are left out, because they are in fMRIPrep's output but not in the "
        "raw data set: sub-2.",
    )


def test_settings_are_drafted_from_events_at_the_top_alone(tmp_path):
    output(tmp_path, "sub-1_task-x")
    (raw := tmp_path / "raw").mkdir()
    (raw / "task-x_events.tsv").write_text("onset\tduration\ttrial_type\n0\t1\tface\n9\t1\thouse\n")
    study, analysis = Request(raw, derivatives=tmp_path / "derived").resolve()
    assert len(study.runs) == 1
    assert any("face" in text for text in analysis.contrasts.values())


@pytest.mark.parametrize(
    ("image", "table", "events"),
    [
        ("_part-mag", "_part-mag", ""),
        ("_part-mag", "_part-mag", "_part-mag"),
        ("_part-mag", "", ""),
        ("_echo-1", "", ""),
        ("_echo-2", "_echo-2", ""),
        ("", "", "_echo-1"),
    ],
)
def test_echo_and_part_may_be_in_any_of_a_runs_names(tmp_path, image, table, events):
    run = "sub-1_task-x_dir-AP"
    output(tmp_path, run + image, table=run + table)
    output(tmp_path, f"{run}_part-phase")
    output(tmp_path, "sub-1_task-x")
    study = paired(tmp_path, "task-x_events.tsv", f"sub-1/func/{run}{events}_events.tsv")
    (found,) = (one for one in study.runs if "dir-AP" in one.name)
    assert (study.problems, study.notes) == ((), ())
    assert found.events.name == f"{run}{events}_events.tsv"
    assert found.preprocessed.mask.name == f"{run}{image}_{MNI}_desc-brain_mask.nii.gz"
    assert found.preprocessed.confounds.name == f"{run}{table}_desc-confounds_timeseries.tsv"


def test_combined_echoes_take_their_slice_times_from_the_first(tmp_path):
    output(tmp_path, "sub-1_task-x")
    lay_out(tmp_path / "raw", **{"task-x_echo-1_bold.json": {"SliceTiming": [0, 0.3, 0.6]}})
    (run,) = paired(tmp_path, "sub-1/func/sub-1_task-x_events.tsv").runs
    assert run.preprocessed.metadata["StartTime"] == 0.3


def test_a_sparse_run_is_sampled_before_its_silence_whatever_other_sidecars_say(tmp_path):
    output(tmp_path, "sub-1_task-x", StartTime=0.9)
    output(tmp_path, "sub-1_task-x_acq-sparse", MNI, "space-T1w", DelayTime=1.2)
    runs = paired(tmp_path, "sub-1/func/sub-1_task-x_events.tsv").runs
    assert [run.preprocessed.metadata["StartTime"] for run in runs] == [0.4, 0.9]


def test_the_space_goes_by_runs_and_is_the_same_in_every_job(tmp_path):
    output(tmp_path, "sub-1_task-x", "space-MNI152NLin6Asym", "space-MNI152NLin6Asym_res-2", MNI)
    output(tmp_path, "sub-2_task-x")
    for labels in ([], ["1"]):
        study = paired(tmp_path, "task-x_events.tsv", participant_labels=labels)
        assert (study.space, study.problems) == ("MNI152NLin2009cAsym", ())


def test_an_unpacked_copy_is_passed_over_and_two_reconstructions_are_not(tmp_path):
    lay_out(
        output(tmp_path, "sub-1_task-x"), f"sub-1/func/sub-1_task-x_{MNI}_desc-preproc_bold.nii"
    )
    assert [run.bold.suffix for run in paired(tmp_path, "task-x_events.tsv").runs] == [".gz"]
    output(tmp_path, "sub-1_task-x_rec-moco")
    assert '{"bold": {"rec": "moco"}}' in str(paired(tmp_path).problems[0].error)


def three_runs(root):
    runs = [f"sub-1_task-x_run-{number}" for number in "123"]
    for run in runs:
        output(root, run)
    return [f"sub-1/func/{run}_events.tsv" for run in runs]


def test_a_run_without_its_confounds_costs_that_run(tmp_path):
    events = three_runs(tmp_path)
    next(tmp_path.rglob("*run-2_desc-confounds*")).unlink()
    study = paired(tmp_path, *events)
    assert [run.name[-1] for run in study.runs] == ["1", "3"]
    assert ([one.run for one in study.problems], study.left_out) == (["sub-1_task-x_run-2"], ())


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("pattern", [None, "*_run-2_*", "sub-1/func/*run-2_bold.nii.gz"])
def test_an_excluded_or_ignored_run_stays_out_though_fmriprep_has_it(tmp_path, shared, pattern):
    events = three_runs(tmp_path)
    lay_out(tmp_path / "raw", *(["task-x_events.tsv"] if shared else events))
    (tmp_path / "derived/.bidsignore").write_text("*_timeseries.tsv\n")  # as fMRIPrep's has
    if pattern:
        (tmp_path / "raw/.bidsignore").write_text(pattern)
    study = paired(tmp_path, exclude=[] if pattern else ["sub-1_run-02"])
    assert [run.name[-1] for run in study.runs] == ["1", "3"]
    assert [(one.run, one.cause) for one in study.left_out] == [("sub-1_task-x_run-2", "excluded")]
    assert study.problems == ()
