from dataclasses import replace

import numpy as np
import pytest

from benchmarks.scans.hard_heads import coil_field
from benchmarks.scans.hard_runs import PAIRS, faint, flirt_matrix, in_coil, real_pair, target_of
from boldtrace.pipeline.bids.discovery import find_study
from boldtrace.pipeline.errors import AnalysisError
from boldtrace.pipeline.imaging.geometry import mean_distance, move
from boldtrace.pipeline.imaging.images import Volume, canonical, read_volume, write_volume
from boldtrace.pipeline.preprocess.anatomy.subject import preprocess_anatomy
from boldtrace.pipeline.preprocess.bold.coregistration.placement import place_run
from boldtrace.pipeline.preprocess.bold.run import preprocess_run
from boldtrace.pipeline.preprocess.settings import PreprocessSettings

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", PAIRS)
def test_half_the_contrast_or_a_coils_field_does_not_move_a_run(shared_data, name):
    t1w, image = real_pair(folder := shared_data(name))
    anatomy = preprocess_anatomy([t1w])
    placement = place_run(image, target := target_of(anatomy))
    matrix, field = placement.fit.matrix, coil_field(shared_data("head-corpus").parent)
    for harder in (faint(image, anatomy, matrix), in_coil(image, anatomy, matrix, field)):
        assert mean_distance(place_run(harder, target).fit.matrix, matrix, target.points) < 1
    if name == "coregistration-pair":
        assert mean_distance(matrix, flirt_matrix(folder), target.points) < 2.5
    # In that pair, the folds of the run match those of the T1w's other hemisphere.
    assert any("mirrored" in note for note in placement.notes) == (name == "coregistration-pair")


def test_a_multiband_run_ends_where_its_magnitude_does_with_either_field_map(shared_data):
    participants = find_study(shared_data("prisma-multiband")).participants
    anatomy = preprocess_anatomy(participants[0].t1w)
    (magnitude,) = (s.path for s in participants[0].runs[0].fieldmaps if s.suffix == "magnitude1")
    truth = place_run(canonical(read_volume(magnitude)), target := target_of(anatomy)).fit.matrix
    methods = []
    for participant in participants:
        run = preprocess_run(participant.runs[0], anatomy, PreprocessSettings(resolution=4))
        assert mean_distance(run.aligned.to_bold, truth, target.points) < 2
        assert not any("T1w" in note for note in run.notes)
        methods.append(run.distortion_method)
    assert methods == ["phase difference", "reversed polarity"]


def test_a_weak_field_of_the_wrong_sign_is_not_applied_to_a_real_run(shared_data):
    participant = find_study(shared_data("prisma-multiband")).participants[0]
    run, wrong = participant.runs[0], {"PhaseEncodingDirection": "j", "TotalReadoutTime": 0.01}
    run, anatomy = (
        replace(run, metadata={**run.metadata, **wrong}),
        preprocess_anatomy(participant.t1w),
    )
    result = preprocess_run(run, anatomy, PreprocessSettings(resolution=4))
    assert result.aligned.distortion is None
    assert "sign of PhaseEncodingDirection" in result.quality.doubts[0]


def test_a_lone_spin_echo_image_corrects_a_run_only_if_it_is_truly_opposite(shared_data, tmp_path):
    first, second = find_study(shared_data("prisma-multiband")).participants
    anatomy, run = preprocess_anatomy(first.t1w), first.runs[0]
    same, opposite = sorted(second.runs[0].fieldmaps, key=lambda scan: scan.path.name)
    mislabelled, blank = replace(same, metadata=opposite.metadata), tmp_path / "blank_epi.nii"
    write_volume(
        blank, Volume(0 * (image := read_volume(run.fieldmaps[0].path)).data, image.affine)
    )
    points = target_of(anatomy).points

    def places(*fieldmaps):
        settings = PreprocessSettings(resolution=4)
        aligned = preprocess_run(replace(run, fieldmaps=fieldmaps), anatomy, settings).aligned
        found = move(aligned.to_bold, points)
        if field := aligned.distortion:
            found += np.outer(field.at(points, aligned.to_bold)[0], field.shift_per_hertz)
        return found

    truth, uncorrected = places(*run.fieldmaps), places()
    np.testing.assert_array_equal(places(mislabelled), uncorrected)
    np.testing.assert_array_equal(places(mislabelled, *run.fieldmaps), truth)
    left = places(replace(same, path=blank), opposite) - truth
    assert np.linalg.norm(left) < 0.75 * np.linalg.norm(uncorrected - truth)


def test_another_persons_t1w_is_refused_unless_the_user_vouches_for_the_header(shared_data):
    _, image = real_pair(shared_data("prisma-multiband"))
    target = target_of(preprocess_anatomy([shared_data("head-corpus") / "ixi013_T1w.nii.gz"]))
    with pytest.raises(AnalysisError, match="aligned_by_header"):
        place_run(image, target)
    placement = place_run(image, target, by_header=True)
    np.testing.assert_array_equal(placement.fit.matrix, np.eye(4))
    assert "scores only" in placement.notes[-1]
