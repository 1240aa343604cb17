"""Studies without events, such as resting state. They have no GLM of conditions."""

from ....pipeline.errors import InputError
from ....pipeline.notes import Note
from ....pipeline.wording import listed
from ...analysis import Analysis


def may_be_rest(analysis: Analysis, task: str) -> bool:
    """Otherwise the settings are those of a task, whose events have gone missing."""
    return _is_called_rest(task) or not _needing_events(analysis)


def as_rest(analysis: Analysis) -> Analysis:
    """The same settings, with `events.rest`."""
    events = analysis.events.model_copy(update={"rest": True})
    return analysis.model_copy(update={"events": events})


def refuse_task_settings(analysis: Analysis, task: str) -> None:
    """Rest has no trials for a contrast, a model or a gPPI."""
    if names := _needing_events(analysis):
        raise InputError(
            f"The task '{task}' has no events, which {listed(names)} would need.",
            f"Give it settings of its own: `boldtrace init BIDS --task {task} -o {task}.toml` "
            f"drafts them, for `--analysis {task}.toml`.",
        )


def rest_cautions(task: str) -> list[Note]:
    """A task of another name may have had events, which then drive its regions together."""
    text = (
        f"The task '{task}' has no events, so it is analysed as rest. Regions that respond to the "
        "same stimuli will seem joined."
    )
    return [] if _is_called_rest(task) else [Note.caution("taken_as_rest", text, task=task)]


def _is_called_rest(task: str) -> bool:
    return task.casefold().startswith("rest")  # as BIDS asks of resting state


def _needing_events(analysis: Analysis) -> list[str]:
    behaviour, connectivity = analysis.behaviour, analysis.connectivity
    stated = {
        "conditions": analysis.conditions,
        "contrasts": analysis.contrasts,
        "factors": analysis.factors,
        "trends": analysis.trends,
        "behaviour": behaviour.model or behaviour.regressors or behaviour.compare,
        "glm.errors": analysis.glm.errors == "apart",
        "glm.single_trials": analysis.glm.single_trials,
        "ppi": analysis.ppi,
        "connectivity.condition": connectivity.condition,
        "connectivity.exogenous": set(connectivity.exogenous) - set(analysis.regions),
        **{
            f"seed_maps.{name}.condition": one.condition for name, one in analysis.seed_maps.items()
        },
    }
    return [name for name, value in stated.items() if value]
