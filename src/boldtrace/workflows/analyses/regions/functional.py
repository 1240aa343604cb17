"""The action that makes the maps from which functional regions are cut."""

from ....pipeline.glm.maps import combine_maps
from ....pipeline.glm.model import TaskModel
from ....pipeline.glm.statmap import (
    StatMap,
    map_path,
    map_stem,
    maps_at_mean_speed,
    write_statistic,
)
from ....pipeline.inference.maps import choosers, leave_one_out_z
from ....pipeline.inference.settings import GroupSettings
from ...stages.step import Context
from ..cohort import Cohort, Reading
from ..first_level.contrast_maps import stored_fit


def of_others(
    context: Context,
    cohort: Cohort,
    reading: Reading,
    model: TaskModel,
    contrasts: list[str],
    settings: GroupSettings,
) -> None:
    """For each participant, the z map of half of the others, to cut regions from.

    It starts from the runs' fits and not from the maps, which any new contrast would redo.
    """
    cohort = cohort.after(context)
    found: dict[str, dict[str, list[StatMap]]] = {name: {} for name in contrasts}
    for participant_id, runs in cohort.runs.items():
        fits = (stored_fit(cohort.folder, reading.data(r), model, context.threads) for r in runs)
        own = combine_maps({run.name: fit for run, fit in zip(runs, fits, strict=True)})
        for name in found.keys() & own.effects.estimates:
            found[name][participant_id] = [own.stat_map(name)]
    for name in contrasts:
        maps = {key: one for key, (one,) in maps_at_mean_speed(found[name], compared=False).items()}
        for participant_id in cohort.runs:
            if choosers(maps, participant_id):
                place, prefix = cohort.folder.subject_maps(participant_id)
                z, affine = (
                    leave_one_out_z(maps, participant_id, settings),
                    next(iter(maps.values())).affine,
                )
                write_statistic(map_path(place, map_stem(prefix, name, "others"), "z"), z, affine)
