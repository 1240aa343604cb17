"""What `boldtrace simulate` can be asked for."""

from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from pydantic import Field, ValidationError

from ...pipeline.errors import InputError
from ...pipeline.settings import Settings

Size = Literal["full", "demo", "tiny"]
Task = Literal["samedifferent", "learning"]
Chosen = TypeVar("Chosen", bound=Settings)


class SimulationSettings(Settings):
    """One simulated study."""

    task: Task = Field(
        "samedifferent", description="Judging strings of letters, or learning from rewards."
    )
    size: Size = Field(
        "full",
        description="`full` is the study's size, `demo` has coarser voxels, `tiny` is for tests.",
    )
    subjects: int | None = Field(
        None, ge=1, le=1000, description="How many subjects. Unset: 10, or 4 in a tiny study."
    )
    seed: int = Field(0, ge=0, description="The same seed gives the same study.")
    null: bool = Field(False, description="Plant no effect and no coupling.")


def settings_from_options(kind: type[Chosen], options: Mapping[str, Any]) -> Chosen:
    """Settings from the command-line options of the same names; None leaves the default."""
    given = {name: options[name] for name in kind.model_fields if options.get(name) is not None}
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        option = f"--{fault['loc'][0]}: " if fault["loc"] else ""
        cause = fault["msg"].removeprefix("Value error, ")
        raise InputError(f"{option}{cause}.", "See --help.") from error
