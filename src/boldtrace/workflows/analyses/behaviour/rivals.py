"""Which behavioural models an analysis fits."""

from ....models.registry import MODELS, load_models
from ....models.settings import BehaviourSettings


def uses_behaviour(settings: BehaviourSettings) -> bool:
    return bool(settings.model or settings.regressors or settings.compare)


def rival_models(settings: BehaviourSettings) -> list[str]:
    """Those of `compare` that are models; the rest are columns of the events."""
    load_models(settings.model_file)
    return [name for name in settings.compare if name.partition(":")[0] in MODELS]
