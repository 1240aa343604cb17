import json
import tarfile

import pytest
from boldtrace.pipeline.bids.discovery import find_study
from boldtrace.pipeline.bids.participants import read_participants
from boldtrace.pipeline.errors import InputError


def lay_out(root, *names, **sidecars):
    for name, content in (dict.fromkeys(names, "") | sidecars).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content and json.dumps(content))
    return root


@pytest.fixture
def example(shared_data, tmp_path):
    def unpack(name):
        with tarfile.open(shared_data("bids-examples") / f"{name}.tar.gz") as archive:
            archive.extractall(tmp_path, filter="data")
        return tmp_path / name

    return unpack


@pytest.mark.parametrize(
    ("name", "task"), [("ds114", "fingerfootlips"), ("7t_trt", "rest"), ("synthetic", "nback")]
)
def test_runs_and_inherited_metadata_agree_with_pybids(example, name, task):
    from bids import BIDSLayout

    layout = BIDSLayout(root := example(name))
    files = layout.get(task=task, suffix="bold", extension=[".nii", ".nii.gz"])
    runs = {str(run.bold): run for run in find_study(root, task).runs}
    assert runs.keys() == {file.path for file in files}
    for path, run in runs.items():
        assert run.metadata == layout.get_metadata(path)


def test_each_run_gets_the_field_map_intended_for_it(example):
    runs = find_study(example("7t_trt"), "rest", filters={"bold": {"acq": "fullbrain"}}).runs
    assert len(runs) == 88
    for run in runs:
        prefix = run.name.replace("_task-rest_acq-fullbrain", "")
        names = [f"{prefix}_{part}.nii.gz" for part in ("magnitude1", "phasediff")]
        assert [scan.path.name for scan in run.fieldmaps if scan.suffix != "magnitude2"] == names


def test_a_root_events_file_serves_all_runs_but_one_that_overrides_it(tmp_path):
    own = "sub-01/func/sub-01_task-x_run-2_events.tsv"
    bolds = [f"sub-01/func/sub-01_task-x_run-{run}_bold.nii" for run in ("01", "02", "10")]
    runs = find_study(lay_out(tmp_path, "task-x_events.tsv", own, *bolds)).runs
    assert [(run.name[-2:], run.events.name[:4]) for run in runs] == [
        ("01", "task"),
        ("02", "sub-"),
        ("10", "task"),
    ]


def test_participants_are_the_top_level_folders_and_nothing_else(tmp_path):
    names = ["sub-01/func/sub-01_task-x_bold.nii", "sourcedata/sub-99/sub-99_task-x_bold.nii"]
    study = find_study(lay_out(tmp_path, *names, "sub-02.html"))
    assert [participant.participant_id for participant in study.participants] == ["sub-01"]


def test_echoes_are_never_runs_and_one_can_be_chosen(tmp_path):
    lay_out(tmp_path, *(f"sub-01/func/sub-01_task-x_echo-{echo}_bold.nii" for echo in "123"))
    study = find_study(tmp_path)
    assert len(study.runs) == 1
    assert "--echo-idx" in str(study.problems[0].error)
    chosen = find_study(tmp_path, filters={"bold": {"echo": 2}})
    assert (chosen.problems, chosen.runs[0].bold.name) == ((), "sub-01_task-x_echo-2_bold.nii")


def test_two_reconstructions_of_a_run_are_not_two_runs(tmp_path):
    stems = [f"sub-01/func/sub-01_task-x{rec}" for rec in ("", "_rec-moco")]
    lay_out(tmp_path, *(stem + end for stem in stems for end in ("_bold.nii", "_events.tsv")))
    assert "is the same run" in str(find_study(tmp_path).problems[0].error)
    assert len(find_study(tmp_path, images=False).runs) == 1
    chosen = find_study(tmp_path, filters={"bold": {"rec": "moco"}})
    assert (chosen.problems, [run.name for run in chosen.runs]) == ((), ["sub-01_task-x_rec-moco"])


@pytest.mark.parametrize("query", [{"echo": 1}, {"res": "3"}, {"acquisition": "mb"}])
def test_a_filter_on_images_does_not_hide_their_events(tmp_path, query):
    events = "sub-01/func/sub-01_task-x_events.tsv"
    lay_out(tmp_path, events, "sub-01/func/sub-01_task-x_acq-mb_echo-1_bold.nii")
    (run,) = find_study(tmp_path, filters={"bold": query}, images=False).runs
    assert run.events == tmp_path / events


def test_field_maps_are_tied_by_identifier(tmp_path):
    maps = [f"sub-01/fmap/sub-01_acq-{acq}_dir-{way}_epi" for acq in "ab" for way in ("AP", "PA")]
    sidecars = {f"{name}.json": {"B0FieldIdentifier": name.split("_")[1]} for name in maps}
    sidecars["task-x_bold.json"] = {"B0FieldSource": "acq-b"}
    images = [f"{name}.nii" for name in maps]
    lay_out(tmp_path, "sub-01/func/sub-01_task-x_bold.nii", *images, **sidecars)
    scans = find_study(tmp_path).runs[0].fieldmaps
    assert [scan.path for scan in scans] == [tmp_path / name for name in images[2:]]


def test_a_mistyped_exclusion_is_not_ignored(tmp_path):
    lay_out(tmp_path, "sub-05/func/sub-05_task-x_bold.nii")
    with pytest.raises(InputError, match="Did you mean 'sub-05'"):
        find_study(tmp_path, exclude=["5"])


def test_participants_table_is_keyed_by_identifier(tmp_path):
    (tmp_path / "participants.tsv").write_text("participant_id\tage\n02\t30\nsub-01\t20\n")
    ages = read_participants(tmp_path / "participants.tsv")["age"]
    assert ages.to_dict() == {"sub-01": 20, "sub-02": 30}
