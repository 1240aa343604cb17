"""The processes in which steps run on this machine."""

import atexit
import gc
import hashlib
import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

from loky import ProcessPoolExecutor, process_executor

from ....pipeline.compute.threads import ONE_THREAD
from ..quiet import silence_nipype
from ..step import Step
from .interrupts import children_deaf, interrupt_deferred

# glibc otherwise hands each freed volume back to the system, and faults in the next page by page.
# With one arena, a thread can reuse what another has freed.
_KEEP_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
    "MALLOC_ARENA_MAX": "1",
}


class Workers:
    """A pool whose first worker can start, and do its imports, before the steps are known.

    That hides 0.5 s of imports behind the checks of the study. A pool's size is fixed, so the other
    workers are a second pool, started once the steps say how many can be busy.
    loky's workers do not import the caller's script, so it needs no `__main__` guard.
    """

    def __init__(self) -> None:
        self._pools: list[ProcessPoolExecutor] = []
        self._first_job: Future[Any] | None = None
        self._log: tuple[int, Path] | None = None

    def start_first(self, module: str) -> None:
        """`module` is the one whose action is likely to be the first."""
        if not self._pools:
            self._add_pool(1, module)

    def start_for(self, steps: Sequence[Step], cores: int, memory: float, work: Path) -> None:
        """As many workers as can be busy at once."""
        by_cores = cores // min(step.threads for step in steps)
        by_memory = int(memory / min(step.memory for step in steps))
        module = steps[0].action.function.__module__
        self.start_first(module)
        if (count := min(len(steps), by_cores, by_memory)) > 1:
            self._add_pool(count - 1, module)
        self._log = logging.getLogger("boldtrace").getEffectiveLevel(), work

    def start_all(self, count: int, module: str) -> None:
        """For jobs that are not steps."""
        self._add_pool(count, module)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        job = partial(_run_job, self._log, function, *arguments)
        if self._first_job and not self._first_job.done():
            return self._pools[-1].submit(job)
        self._first_job = self._pools[0].submit(job)
        return self._first_job

    def shutdown(self, kill_workers: bool = False) -> None:
        with interrupt_deferred():
            while self._pools:
                pool: Any = self._pools.pop()
                feeder = pool._call_queue._thread
                pool.shutdown(kill_workers=kill_workers)
                # loky leaves this thread to free its semaphores, and warns if the exit is sooner.
                if feeder:
                    feeder.join(1)

    def _add_pool(self, count: int, module: str) -> None:
        setup = os.getpid(), module
        with interrupt_deferred():
            pool = ProcessPoolExecutor(
                count, initializer=_start_worker, initargs=setup, env=ONE_THREAD | _KEEP_MEMORY
            )
            self._pools.append(pool)
            with children_deaf():
                pool.submit(int)  # The first job starts the processes.


@contextmanager
def process_map(cores: int, module: str) -> Iterator[Callable[..., Iterator[Any]]]:
    """Yield a `map` for work that holds the interpreter's lock. Workers first import `module`."""
    if cores <= 1:
        yield map
        return
    workers = Workers()

    def spread(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        jobs = [workers.submit(function, item) for item in items]
        return (job.result() for job in jobs)

    try:
        workers.start_all(cores, module)
        yield spread
    finally:
        workers.shutdown(kill_workers=True)


def _start_worker(parent: int, module: str) -> None:
    """Make this worker end with the command, however that does."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    # loky takes a worker that has grown by its imports for a leak, and restarts it.
    setattr(process_executor, "_USE_PSUTIL", False)  # noqa: B010
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    silence_nipype()
    threading.Thread(target=watch, daemon=True).start()
    # Modules are never garbage, and searching them for it slows their import and the exit.
    gc.disable()
    with suppress(Exception):  # The step itself reports a failed import.
        import_module("..node", __package__)
        import_module(module)
    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)


def _run_job(log: tuple[int, Path] | None, function: Callable[..., Any], *arguments: Any) -> Any:
    if log:
        _share_log(*log)
    return function(*arguments)


@cache
def _share_log(level: int, work: Path) -> None:
    """Print this worker's messages, but none that another worker has printed."""

    def is_new(record: logging.LogRecord) -> bool:
        try:
            (work / hashlib.sha256(record.getMessage().encode()).hexdigest()).touch(exist_ok=False)
        except OSError:
            return False
        return True

    log = logging.getLogger("boldtrace")
    log.addHandler(logging.StreamHandler())
    log.addFilter(is_new)
    log.setLevel(level)
    log.propagate = False
