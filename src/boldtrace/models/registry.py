"""The models by name. Each is imported only when it is asked for."""

import re
from importlib import import_module
from typing import TYPE_CHECKING, TypeVar

from ..pipeline.errors import InputError, suggest
from ..pipeline.wording import listed

if TYPE_CHECKING:
    from .model import Model

Kind = TypeVar("Kind", bound="type[Model]")

#: A model's name, and its module and class; or, for a user's own, the class itself.
MODELS: "dict[str, str | type[Model]]" = {}


def register_model(cls: Kind) -> Kind:
    """Make a model of your own usable by its name in `fit` and `regressors`, in this process.

    A saved fit of it opens wherever it has been registered again. Registering a name again
    replaces the class, so a notebook's cell can be run twice.

    Parameters
    ----------
    cls : type
        A subclass of `boldtrace.models.ratings.rating_model.RatingModel` or
        `boldtrace.models.rt.response_time_model.ResponseTimeModel`, with a `name` of its own.

    Returns
    -------
    type
        The class, so that this serves as a decorator.

    Raises
    ------
    InputError
        If the class is no model, lacks a method, or has the name of one of boldtrace's.

    Examples
    --------
    >>> import boldtrace, numpy as np, pandas as pd
    >>> from scipy.special import expit
    >>> from boldtrace.models.ratings.rating_model import RatingModel
    >>> @boldtrace.register_model
    ... class Logistic(RatingModel):
    ...     name = "logistic"
    ...
    ...     def memory_parameters(self):
    ...         return (self.target_parameter("mu", -20, 20, 1.0, "mean strength of targets"),)
    ...
    ...     def probabilities(self, values, data):
    ...         mean = np.where(data["is_target"], values["mu"], 0)
    ...         below = expit(self.criteria(values, data) - mean[:, None])
    ...         return np.diff(below, axis=1, prepend=0, append=1)
    >>> counts = pd.DataFrame(
    ...     {
    ...         "stimulus": ["old", "old", "new", "new"],
    ...         "response": ["old", "new", "old", "new"],
    ...         "count": [80, 20, 20, 80],
    ...     }
    ... )
    >>> print(boldtrace.fit(counts, "logistic").estimates()["mu"].round(2).item())
    2.77
    """
    from .model import Model

    if not (isinstance(cls, type) and issubclass(cls, Model)):
        remedy = "Give the class itself, a subclass of RatingModel or ResponseTimeModel."
        raise InputError(f"{cls!r} is not a model's class.", remedy)
    if lacking := sorted(cls.__abstractmethods__):
        raise InputError(f"{cls.__name__} lacks {listed(lacking)}.", "Add each as a method.")
    name = getattr(cls, "name", None)
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", name):
        cause = f"{cls.__name__} has no `name` of letters, digits and hyphens."
        raise InputError(cause, 'Add one to the class, such as name = "my-model".')
    if isinstance(MODELS.get(name), str):
        raise InputError(f"'{name}' is one of boldtrace's models.", "Give yours another `name`.")
    MODELS[name] = cls
    return cls


def find_model(label: str) -> "Model":
    """The model that `label` names, with any options: 'noisy-criterion:rule=or,criteria=free'."""
    name, _, written = (part.strip() for part in label.partition(":"))
    if name not in MODELS:
        remedy = f"{suggest(name, MODELS)} One of your own needs boldtrace.register_model first."
        raise InputError(f"There is no model '{name}'.", remedy)
    kind = _imported(entry) if isinstance(entry := MODELS[name], str) else entry
    options = {option: values[0] for option, values in kind.choices.items()}
    for pair in filter(None, written.split(",")):
        option, _, value = (part.strip() for part in pair.partition("="))
        if option not in options:
            raise InputError(f"'{name}' has no option '{option}'.", suggest(option, options))
        if value not in kind.choices[option]:
            cause = f"The option '{option}' of '{name}' cannot be '{value}'."
            raise InputError(cause, suggest(value, kind.choices[option]))
        options[option] = value
    return kind(options)


def is_users_own(label: str) -> bool:
    return isinstance(MODELS.get(label.partition(":")[0].strip()), type)


def _imported(entry: str) -> "type[Model]":
    module, _, class_name = entry.rpartition(".")
    return getattr(import_module(f".{module}", __package__), class_name)


# One line for each model: MODELS["name"] = "package.module.Class"
MODELS["dual-system"] = "rt.dual_system.DualSystem"
MODELS["evsd"] = "ratings.signal_detection.EqualVariance"
MODELS["uvsd"] = "ratings.signal_detection.UnequalVariance"
MODELS["dpsd"] = "ratings.dpsd.DualProcess"
MODELS["mixture"] = "ratings.mixture.Mixture"
MODELS["noisy-criterion"] = "ratings.noisy_criterion.NoisyCriterion"
MODELS["sam"] = "ratings.sam.Sam"
MODELS["rk-strength"] = "ratings.rk_strength.RememberKnowStrength"
MODELS["streak"] = "ratings.streak.Streak"
MODELS["cdp"] = "ratings.cdp.ContinuousDualProcess"
MODELS["ddm"] = "rt.ddm.Diffusion"
MODELS["ddm-collapsing"] = "rt.collapsing.CollapsingDiffusion"
MODELS["cdpa"] = "rt.cdpa.DualAccumulation"
MODELS["rtcon"] = "rt.rtcon.Rtcon"
MODELS["rescorla-wagner"] = "learning.rescorla_wagner.RescorlaWagner"
MODELS["rl-ddm"] = "learning.rl_ddm.LearningDiffusion"
MODELS["ddm-go-no-go"] = "rt.go_no_go.GoNoGo"
MODELS["lba"] = "rt.races.lba.BallisticAccumulator"
MODELS["racing-diffusion"] = "rt.races.racing_diffusion.RacingDiffusion"
MODELS["logit"] = "choice.logit.Logit"
MODELS["prospect"] = "choice.prospect.Prospect"
MODELS["discounting"] = "choice.discounting.Discounting"
