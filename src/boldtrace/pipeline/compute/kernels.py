"""The one decorator for compiled kernels: serial, free of the GIL, cached and never stale.

numba's own cache misses edits to a function or constant in another file. Here the cache folder is
named by a hash of the kernel's file and of every file that it imports, however indirectly.
"""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import config
from numba.core.caching import FunctionCache

from .cache import cache_folder
from .sources import code_fingerprint

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering lets loops vectorise; NaN and infinity keep their meaning.
_REORDER = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: Function) -> Function:
    """Compile `function`, keeping the order of its arithmetic."""
    return _compile(function)


def vector_kernel(function: Function) -> Function:
    """Compile `function`, letting the compiler reorder and fuse its arithmetic."""
    return _compile(function, fastmath=_REORDER)


def inline_kernel(function: Function) -> Function:
    """Compile a small `function` into the body of each kernel that calls it."""
    return _compile(function, inline="always")


def _compile(function: Function, **options: Any) -> Function:
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
    folder = cache_folder() / "kernels" / code_fingerprint(Path(function.__code__.co_filename))
    settings: Any = config
    previous, settings.CACHE_DIR = settings.CACHE_DIR, str(folder)
    try:
        dispatcher._cache = _SharedCache(function)
    finally:
        settings.CACHE_DIR = previous
    return cast(Function, dispatcher)


class _SharedCache(FunctionCache):
    """A cache that jobs running side by side can fill."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        compiled = super().load_overload(sig, target_context)
        if compiled is None:
            _announce_compilation()
        return compiled

    def save_overload(self, sig: Any, data: Any) -> None:
        from filelock import FileLock

        # Without the lock, two processes can file different signatures under one name.
        # A full disk costs only a later recompilation.
        with suppress(OSError), FileLock(Path(self.cache_path) / "lock"):
            super().save_overload(sig, data)


@cache
def _announce_compilation() -> None:
    """Once for a command, whose workers share its process group."""
    from filelock import FileLock

    command, marker = str(getattr(os, "getpgrp", os.getpid)()), cache_folder() / "announced"
    with suppress(OSError), FileLock(marker.with_suffix(".lock")):
        if marker.exists() and marker.read_text() == command:
            return
        marker.write_text(command)
    logging.getLogger("boldtrace").info("Compiling for this machine; later runs skip this.")
