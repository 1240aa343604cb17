"""A region for each label of an image."""

import nibabel as nib
import numpy as np
import pytest

from boldtrace.pipeline.errors import InputError
from boldtrace.rois.regions import define_regions
from boldtrace.rois.settings import RegionSettings, split_hemispheres


def test_each_label_of_a_published_parcellation_is_a_named_region(shared_data):
    (file,) = shared_data("schaefer-tian").glob("*.nii.gz")
    image = nib.load(file).slicer[::2, ::2, ::2]
    settings = {"parcels": RegionSettings(mask=file, each=True)}
    regions, labels = define_regions(settings, image.shape, image.affine), image.get_fdata()
    assert [one.name for one in regions[::131]] == ["aHIP-rh", "7Networks_RH_Default_pCunPCC_2"]
    assert all((one.mask == (labels == k)).all() for k, one in enumerate(regions, 1))
    assert regions[0].centre[0] > 15


def names(folder, table, labels=(0, 2, 5, 9), others=(), **settings):
    file = folder / "dseg.nii.gz"
    nib.Nifti1Image(np.tile(np.float32(labels), (4, 4, 1)), np.eye(4)).to_filename(file)
    if table:
        (folder / "dseg.tsv").write_text(table.replace(" ", "\t").replace(";", "\n"))
    return list(
        split_hemispheres({"p": RegionSettings(mask=file, each=True, **settings)} | dict(others))
    )


@pytest.mark.parametrize(
    ("table", "settings", "expected"),
    [
        ("", {}, ["p_2", "p_5", "p_9"]),
        ("", {"label": (9, 2)}, ["p_9", "p_2"]),
        ("name index;none 0;c 9;a 2;b 5;absent 6", {}, ["a", "b", "c"]),
        ("index name;2 a;5 a;9 c", {}, ["a_2", "a_5", "c"]),
        ("index name;2 a;5 b;9 c", {"label": 2, "hemisphere": "apart"}, ["left_a", "right_a"]),
    ],
)
def test_parcels_are_named_by_their_label_and_not_by_their_row(tmp_path, table, settings, expected):
    assert names(tmp_path, table, **settings) == expected


@pytest.mark.parametrize(
    ("table", "changes", "message"),
    [
        ("index name;0 a;1 b;2 c", {}, "does not name the label 5"),
        ("index name;2 a;2 b;5 c;9 d", {}, "label 2 2 times"),
        ("id title;2 a", {}, "`index` and `name`"),
        ("", {"labels": (0, 0.3, 0.6, 1)}, "not whole numbers"),
        ("", {"label": 3}, "No voxel has the label 3"),
        ("", {"others": {"p_2": RegionSettings(atlas="caudate")}}, "Two regions"),
    ],
)
def test_a_parcellation_that_does_not_fit_its_names_is_refused(tmp_path, table, changes, message):
    with pytest.raises(InputError, match=message):
        names(tmp_path, table, **changes)
