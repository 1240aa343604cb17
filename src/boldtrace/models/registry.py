"""The models by name. Each is imported only when it is asked for."""

import re
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, overload

from ..pipeline.errors import InputError, blaming, suggest
from ..pipeline.wording import listed

if TYPE_CHECKING:
    from .model import Model

Kind = TypeVar("Kind", bound="type[Model]")

#: A model's name, and its module and class; or, for a user's own, the class itself.
MODELS: "dict[str, str | type[Model]]" = {}


@overload
def register_model(cls: Kind) -> Kind: ...
@overload
def register_model(cls: str | PathLike[str]) -> list[str]: ...
def register_model(cls: Kind | str | PathLike[str]) -> Kind | list[str]:
    """Make a model of your own, or those in a Python file, usable by name.

    A model that is defined in a file of its own also works in `run`, and its saved fits find it
    again. One from a notebook or from the running script works in `fit` and `regressors`, and its
    saved fits open wherever it has been registered. Registering a name again replaces the class.

    Parameters
    ----------
    cls : type or path
        A subclass of `RatingModel`, `ResponseTimeModel`, `ChoiceModel` or `LearningModel`, with a
        `name` of its own. Or a Python file, which is run, and whose models are all registered.

    Returns
    -------
    type or list of str
        The class, so that this serves as a decorator; or the names of a file's models.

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
    from .model_files import allow

    if isinstance(cls, str | PathLike):
        names = load_models(file := Path(cls).expanduser().absolute())
        allow(file)
        return names
    if file := source_file(_enter(cls)):
        allow(file)
    return cls


def load_models(file: Path | str | None) -> list[str]:
    """Run a file of the user's, if there is one, and register the models that it defines."""
    if file is None:
        return []
    from .model import Model
    from .model_files import run_file

    module = run_file(Path(file).absolute())
    classes = (each for each in vars(module).values() if isinstance(each, type))
    own = [each for each in classes if each.__module__ == module.__name__]
    with blaming(file):
        names = [_enter(each) for each in own if issubclass(each, Model) and "name" in vars(each)]
    if not names:
        remedy = 'Write a subclass of one of the base models, with a line such as name = "mine".'
        raise InputError("It defines no model.", remedy, file)
    return names


def source_file(label: str) -> Path | None:
    """The file from which another process can load this model, if it is a user's own."""
    from .model_files import file_of

    kind = MODELS.get(label.partition(":")[0].strip())
    return file_of(kind) if isinstance(kind, type) else None


def _enter(cls: "type[Model]") -> str:
    from .model import Model

    if not (isinstance(cls, type) and issubclass(cls, Model)):
        remedy = "Give the class itself, a subclass of a base model such as RatingModel."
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
    return name


def find_model(label: str) -> "Model":
    """The model that `label` names, with any options: 'noisy-criterion:rule=or,criteria=free'."""
    name, _, written = (part.strip() for part in label.partition(":"))
    if name not in MODELS:
        own = "One of your own needs --model-file FILE, or boldtrace.register_model."
        remedy = f"{suggest(name, MODELS)} {own}"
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
