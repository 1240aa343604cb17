"""Python files that hold a user's own models.

Such a file is run like any script. Settings and saved fits come with downloaded data, so a file
that only they name is not run until the user has named it too.
"""

import hashlib
import inspect
import sys
import traceback
from pathlib import Path
from types import ModuleType

from ..pipeline.compute.cache import cache_folder
from ..pipeline.errors import InputError

_PREFIX = "boldtrace_model_file_"


def digest(file: Path) -> str:
    """A short hash of the file's content."""
    return hashlib.sha256(_source(file)).hexdigest()[:16]


def run_file(file: Path) -> ModuleType:
    """The file as a module. It is run once in a process, and again after an edit."""
    name = f"{_PREFIX}{_mark(file).name}_{digest(file)}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(file)
        try:
            exec(compile(_source(file), str(file), "exec"), vars(module))
        except Exception as error:
            del sys.modules[name]
            raise fault_in(file, error, "It could not be run") from None
    return sys.modules[name]


def file_of(cls: type) -> Path | None:
    """The file that defines this class and can be run again; None for a notebook or a script."""
    if cls.__module__ == "__main__" or "<locals>" in cls.__qualname__:
        return None
    file = getattr(inspect.getmodule(cls), "__file__", None)
    return Path(file).absolute() if file and Path(file).is_file() else None


def allow(file: Path) -> None:
    """Remember that the user has named this file."""
    _mark(file).parent.mkdir(exist_ok=True)
    _mark(file).touch()


def require_allowed(file: Path, named_by: str) -> None:
    """Refuse a file that the user has never named. `named_by` says what did."""
    _source(file)
    if not _mark(file).exists():
        raise InputError(
            f"This Python file is named by {named_by}, and you have not run it here before.",
            "If you trust it, name it once yourself, with --model-file FILE or "
            "boldtrace.register_model(FILE).",
            file,
        )


def fault_in(file: Path | None, error: Exception, opening: str) -> InputError:
    """An exception in the user's code, as an error that gives its line."""
    if isinstance(error, InputError):
        return error
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(file)]
    place = f" (line {frames[-1].lineno})" if frames else ""
    return InputError(f"{opening}{place}: {type(error).__name__}: {error}.", "Correct it.", file)


def _source(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        remedy = "Give the file that holds the model, with --model-file FILE."
        raise InputError(f"It cannot be read: {error.strerror}.", remedy, file) from None


def _mark(file: Path) -> Path:
    return cache_folder() / "model-files" / hashlib.sha256(bytes(file.resolve())).hexdigest()[:24]
