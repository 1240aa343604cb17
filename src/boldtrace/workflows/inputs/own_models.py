"""Making a user's own models known to a command, and to the processes that it starts."""

from collections.abc import Sequence
from pathlib import Path

from ...models.model_files import require_allowed
from ...models.registry import is_users_own, register_model, source_file
from ...pipeline.errors import InputError
from ..analysis import Analysis
from ..settings_file import variants_of
from .unused_settings import changed_keys


def admit_model_files(analysis: Analysis, changes: Sequence[str], is_named: bool) -> None:
    """Register the models of `behaviour.model_file`.

    Settings that the user did not name were found in the data set, which may be a stranger's.
    """
    stated = (
        analysis.behaviour.model_file if "behaviour.model_file" in changed_keys(changes) else None
    )
    every = (*variants_of(analysis).values(), analysis)
    for file in dict.fromkeys(filter(None, (each.behaviour.model_file for each in every))):
        if not is_named and file != stated:
            require_allowed(Path(file), "the data set's code/analysis.toml")
        register_model(file)


def with_model_file(analysis: Analysis) -> Analysis:
    """With the file of the models that were registered in Python, so that steps can load them."""
    behaviour = analysis.behaviour
    names = filter(is_users_own, (behaviour.model or "", *behaviour.compare))
    files = {name: source_file(name) for name in names}
    for name in (name for name, file in files.items() if file is None):
        cause = f"`run` cannot use '{name}', which is registered in this process alone."
        raise InputError(cause, "Put it in a file of its own, and give that to register_model.")
    if len(distinct := set(files.values())) > 1:
        raise InputError("Your models are in different files.", "For `run`, put them in one.")
    if not distinct:
        return analysis
    behaviour = behaviour.model_copy(update={"model_file": str(distinct.pop())})
    return analysis.model_copy(update={"behaviour": behaviour})
