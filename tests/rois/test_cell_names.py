from boldtrace.pipeline.glm.model import TaskModel
from boldtrace.pipeline.glm.settings import FactorSettings
from boldtrace.rois.responses import cell_names


def test_a_contrast_of_cells_leaves_them_in_the_order_of_their_levels():
    model = TaskModel(
        contrasts={"simple": "`load=high` - `load=low`"},
        factors={"load": FactorSettings(column="load", levels=("low", "middle", "high"))},
    )
    assert cell_names(model) == ["load=low", "load=middle", "load=high"]
