import nibabel as nib
import numpy as np
import pytest
from boldtrace.pipeline.bids.layout import Run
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
    assert plan.fieldmap is None
    assert any("IntendedFor" in note for note in plan.notes) == noted
