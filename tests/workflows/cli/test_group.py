import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from boldtrace.pipeline.inference.mixed import group_test

QUICK = "--set", "group.permutations=100"
EFFECTS = np.random.default_rng(0).normal(1, 1, (12, 6, 7, 8)).astype(np.float32)


def save(path, data, flipped=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = nib.Nifti1Image(data.astype(np.float32), np.diag([2.0, 2, 2, 1]))
    nib.save(image.as_reoriented([[0, -1], [1, 1], [2, 1]]) if flipped else image, path)
    return path


def volume(folder, name):
    return nib.load(folder / f"{name}.nii.gz").get_fdata()


def test_the_faces_data_give_their_known_peaks_in_an_offline_report(
    boldtrace, shared_data, open_page, tmp_path
):
    maps = shared_data("group-contrasts-faces") / "*.nii.gz"
    assert boldtrace("group", maps, "-o", tmp_path)[0] == 0
    peaks = pd.read_csv(tmp_path / "peaks.tsv", sep="\t").set_index(["x", "y", "z"])
    known = {(-39, -85, -14): 5.24, (36, -88, -8): 5.12, (42, -49, -17): 4.62, (-42, -58, -23): 4.6}
    assert list(peaks.loc[list(known), "peak_z"]) == pytest.approx(list(known.values()), abs=0.01)
    clusters = pd.read_csv(tmp_path / "clusters.tsv", sep="\t")
    weak = pd.read_csv(tmp_path / "weak_clusters.tsv", sep="\t")
    assert clusters["p_fwe"].max() <= 0.05 < weak["p_fwe"].min()
    amygdala = clusters.query("x == -21 and y == -10 and z == -11").iloc[0]
    assert amygdala["region"] == "Left Amygdala"

    page = open_page(tmp_path / "report.html")
    page.click(".viewer summary")
    page.wait_for_selector(".viewer output:has-text('mm')")
    page.select_option(".viewer select", label=f"cluster {amygdala['cluster']}: Left Amygdala")
    readout = page.inner_text(".viewer output")
    assert readout.startswith("(-21, -10, -11) mm · z = 4.6") and readout.endswith("Left Amygdala")
    page.click(".viewer canvas >> nth=2", position={"x": 230, "y": 160})
    assert "Right" in page.inner_text(".viewer output")


def test_variances_are_paired_by_name_whatever_their_order_and_orientation(boldtrace, tmp_path):
    variances = np.arange(1, 13)[:, None, None, None] * np.linspace(0.1, 0.2, 6)[:, None, None]
    variances = np.broadcast_to(variances, EFFECTS.shape)
    files = [save(tmp_path / f"s{i}.feat/cope1.nii", EFFECTS[i], i == 3) for i in range(12)]
    for index in range(12):
        save(tmp_path / f"s{index}.feat/varcope1.nii", variances[index], index == 5)
    pattern = tmp_path / "*/varcope1.nii"
    assert boldtrace("group", *files, "--variances", pattern, "-o", tmp_path / "o", *QUICK)[0] == 0
    expected = group_test(EFFECTS, variances).z
    assert volume(tmp_path / "o", "z").ravel() == pytest.approx(expected, abs=1e-4)


def test_two_groups_come_from_the_participants_table(boldtrace, tmp_path):
    files = [save(tmp_path / f"sub-{i}_con.nii", EFFECTS[i]) for i in range(12)]
    rows = [f"sub-{i}\t{'<b>' if i < 5 else 'z'}\n" for i in reversed(range(12))]
    (tmp_path / "participants.tsv").write_text("participant_id\tgroup\n" + "".join(rows))
    status, said, _ = boldtrace("group", *files, "-o", tmp_path / "o", "--set", "group.test=group")
    assert status == 0 and "<b> minus z" in said and "all 792 permutations" in said
    assert volume(tmp_path / "o", "p") == pytest.approx(
        stats.ttest_ind(EFFECTS[:5], EFFECTS[5:], equal_var=False)[1], abs=1e-4
    )
    assert "<b>" not in (tmp_path / "o/report.html").read_text()


def test_sessions_are_paired_and_never_taken_for_subjects(boldtrace, tmp_path):
    files = [save(tmp_path / f"sub-{i // 2}_ses-{'ab'[i % 2]}.nii", EFFECTS[i]) for i in range(11)]
    status, _, error = boldtrace("group", *files, "-o", tmp_path / "o")
    assert status == 2 and "not independent subjects" in error
    paired = "--set", 'group.sessions=["b", "a"]'
    assert "Left out sub-5" in boldtrace("group", *files, "-o", tmp_path / "o", *paired)[1]
    expected = (EFFECTS[1:10:2] - EFFECTS[:10:2]).mean(axis=0)
    assert volume(tmp_path / "o", "effect") == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("sub-9_contrast-a.nii", EFFECTS[0, :5], "different grids"),
        ("sub-9_contrast-b.nii", EFFECTS[0], "mix contrast-a and contrast-b"),
        ("sub-0_run-2_contrast-a.nii", EFFECTS[0], "same subject"),
        ("sub-9_contrast-a.nii", EFFECTS[0] * 0, "empty"),
        ("sub-9_contrast-a.nii", EFFECTS.T, "volumes"),
    ],
)
def test_a_map_that_does_not_belong_is_refused(boldtrace, tmp_path, name, data, message):
    files = [save(tmp_path / f"sub-{i}_contrast-a.nii", EFFECTS[i]) for i in range(3)]
    status, _, error = boldtrace("group", *files, save(tmp_path / name, data), "-o", tmp_path / "o")
    assert status == 2 and message in error and not (tmp_path / "o").exists()


def test_results_are_replaced_by_part_of_a_study_or_over_a_users_file_only_on_their_word(
    boldtrace, tmp_path
):
    files = [save(tmp_path / f"sub-{i}_con.nii", EFFECTS[i]) for i in range(6)]
    command, out = ["group", *files, "-o", tmp_path / "o", *QUICK], tmp_path / "o"
    out.mkdir()
    (out / "design.tsv").write_text("mine")
    assert (boldtrace(*command)[0], (out / "design.tsv").read_text()) == (2, "mine")
    assert boldtrace(*command, "--overwrite")[0] == 0
    status, _, error = boldtrace(*command, "--participant-label", "0", "1", "2")
    assert (status, "without sub-3, sub-4, sub-5" in error) == (2, True)
    save(files[5], EFFECTS[5] * 0)  # which would be refused, were it read
    assert "Excluded sub-5" in boldtrace(*command, "--set", "participants.exclude=['5']")[1]
    assert volume(out, "effect") == pytest.approx(EFFECTS[:5].mean(axis=0), abs=1e-5)


def test_one_map_under_two_names_is_refused(boldtrace, tmp_path):
    files = [save(tmp_path / f"sub-{i}_con.nii.gz", EFFECTS[i % 4], i == 4) for i in range(5)]
    status, _, error = boldtrace("group", *files, "-o", tmp_path / "o")
    assert (status, f"sub-4_con.nii.gz: It is a duplicate of {files[0]}" in error) == (2, True)
