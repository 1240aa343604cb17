import json

import nibabel as nib
import numpy as np
import pytest

from boldtrace.pipeline.bids.discovery import find_study
from boldtrace.pipeline.bids.layout import Run
from boldtrace.pipeline.errors import InputError
from boldtrace.pipeline.preprocess.bold.checks import plan_run
from boldtrace.pipeline.preprocess.settings import PreprocessSettings


@pytest.mark.parametrize(
    ("name", "wanted", "noted"),
    [
        ("sub-01_phasediff.nii.gz", True, True),
        ("sub-01_dir-PA_epi.nii", True, True),
        ("sub-01_dir-PA_epi.nii", False, False),
        ("sub-01_TB1map.nii", True, False),
    ],
)
def test_a_field_map_that_is_tied_to_no_run_is_not_passed_over_silently(
    tmp_path, name, wanted, noted
):
    bold, fieldmap = tmp_path / "func/sub-01_task-x_bold.nii", tmp_path / "fmap" / name
    for path in (bold, fieldmap):
        path.parent.mkdir()
        nib.save(nib.Nifti1Image(np.ones((8, 8, 8, 6), np.int16), np.diag([3, 3, 3, 1])), path)
    run = Run("sub-01_task-x", "sub-01", None, "x", bold, None, {"RepetitionTime": 1})
    plan = plan_run(run, PreprocessSettings(fieldmaps=wanted))
    assert not plan.fieldmaps
    assert any("IntendedFor" in note for note in plan.notes) == noted


PHASE = {"EchoTime1": 0.005, "EchoTime2": 0.0075}
READOUT = {"PhaseEncodingDirection": "j", "TotalReadoutTime": 0.03}


def planned(root, files, **bold):
    """The plan of session 1's run, beside these field maps and their sidecars."""
    run = "sub-01/ses-1/func/sub-01_ses-1_task-x_bold"
    for name, sidecar in ({run: {"RepetitionTime": 1, **bold}} | files).items():
        if name != run:
            name = f"sub-01/{name.partition('_')[0]}/fmap/sub-01_{name}"
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        data = np.ones((8, 65, 8, 6)[: 3 + (name == run)], np.int16)
        nib.save(nib.Nifti1Image(data, np.diag([3, 3, 3, 1])), root / f"{name}.nii")
        (root / f"{name}.json").write_text(json.dumps(sidecar))
    study = find_study(root)
    for problem in study.problems:
        raise problem.error
    return plan_run(study.runs[0], PreprocessSettings())


def phase_map(stem, **sidecar):
    return {f"{stem}_phasediff": sidecar, f"{stem}_magnitude1": {}}


def test_a_reused_identifier_names_the_field_map_of_the_runs_own_session(tmp_path):
    files = {}
    for session in "012":
        files |= phase_map(f"ses-{session}", B0FieldIdentifier="b0", **PHASE)
    plan = planned(tmp_path, files, B0FieldSource="b0", **READOUT).fieldmaps[0]
    assert {scan.path.parts[-3] for scan in (*plan.scans, plan.magnitude)} == {"ses-1"}


@pytest.mark.parametrize(
    ("stems", "cause"),
    [(("ses-0", "ses-2"), "2 other sessions"), (("ses-1_run-1", "ses-1_run-2"), "Two field maps")],
)
def test_an_identifier_that_could_mean_two_field_maps_is_refused(tmp_path, stems, cause):
    first, second = (phase_map(stem, B0FieldIdentifier="b0", **PHASE) for stem in stems)
    with pytest.raises(InputError, match=cause):
        planned(tmp_path, first | second, B0FieldSource="b0", **READOUT)


@pytest.mark.parametrize(
    "tie", [{"IntendedFor": "ses-1/func/sub-01_ses-1_task-x_bold.nii"}, {"B0FieldIdentifier": "b0"}]
)
def test_an_epi_of_the_runs_own_direction_does_not_hide_a_phase_map(tmp_path, tie):
    files = phase_map("ses-1", EchoTimeDifference=0.00246, **tie) | {"ses-1_epi": READOUT | tie}
    plan = planned(tmp_path, files, B0FieldSource="b0", **READOUT)
    assert plan.fieldmaps[0].interval == 0.00246
    assert any("could not be used" in note for note in plan.notes)
    assert any("B0FieldSource 'b0'" in note for note in plan.notes) == ("IntendedFor" in tie)


def test_an_echo_time_difference_in_milliseconds_is_named(tmp_path):
    files = phase_map("ses-1", EchoTimeDifference=2.46, B0FieldIdentifier="b0")
    with pytest.raises(InputError, match=r"EchoTimeDifference is 2\.46.*in seconds"):
        planned(tmp_path, files, B0FieldSource="b0", **READOUT)


def test_a_source_that_names_nothing_and_an_unknown_slice_time_are_reported(tmp_path):
    plan = planned(tmp_path, {}, B0FieldSource="typo", SliceTiming=[0])
    assert (plan.timing.times, plan.timing.start_time) == (None, 0.5)
    assert "'typo', so distortion was not corrected" in plan.notes[-1]


@pytest.mark.parametrize(
    ("fields", "seconds"),
    [
        ({"EstimatedTotalReadoutTime": 0.02}, 0.02),
        ({"EstimatedEffectiveEchoSpacing": 0.0005}, 0.032),
        ({"EffectiveEchoSpacing": 0.0004, "EstimatedTotalReadoutTime": 0.02}, 0.0256),
        ({"EchoSpacing": 0.001, "ParallelReductionFactorInPlane": 2}, 0.031),
        # Water and fat lie 434 Hz apart at 3 T, and 36 echoes span 36 spacings.
        ({"WaterFatShift": 9.2, "EPIFactor": 35, "MagneticFieldStrength": 3}, 9.2 / 434 / 36 * 64),
        ({"WaterFatShift": 9.2, "EchoTrainLength": 35, "ImagingFrequency": 127.7}, 0.03768),
    ],
)
def test_the_readout_time_comes_from_any_of_its_usual_fields(tmp_path, fields, seconds):
    files = phase_map("ses-1", B0FieldIdentifier="b0", **PHASE)
    plan = planned(tmp_path, files, B0FieldSource="b0", PhaseEncodingDirection="j-", **fields)
    assert plan.shift_per_hertz == pytest.approx([0, -3 * seconds, 0], rel=0.002)
