"""Runs one call of the library, with its messages, its progress and Ctrl-C."""

import ctypes
import logging
import os
import queue
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from . import _library
from ._errors import InputError, LaminaWarning
from ._library import Handle, decode
from ._progress import Progress

T = TypeVar("T")
PathLike = str | os.PathLike[str]

_log = logging.getLogger("lamina")
_PACKAGE = str(Path(__file__).parent) + os.sep


@dataclass(frozen=True)
class Resources:
    """What a call may use."""

    device: str = "auto"
    n_jobs: int | None = None
    plugins: tuple[str, ...] = ()

    @staticmethod
    def of(device: str, n_jobs: int | None, plugins: PathLike | Sequence[PathLike]) -> "Resources":
        return Resources(device, n_jobs, absolute_paths(plugins))

    def threads(self) -> int:
        """0 leaves the number to the library."""
        if self.n_jobs is None:
            # joblib and batch systems say by this variable how many cores a worker has.
            share = os.environ.get("OMP_NUM_THREADS", "")
            return int(share) if share.isdecimal() and "LAMINA_THREADS" not in os.environ else 0
        if self.n_jobs == 0:
            raise InputError("n_jobs is 0. Give a number of threads, -1 for one on each core, or None.")
        if self.n_jobs == -1:
            # Only the library knows a container's CPU quota.
            return 0
        return self.n_jobs if self.n_jobs > 0 else max(len(os.sched_getaffinity(0)) + 1 + self.n_jobs, 1)


def absolute_paths(paths: PathLike | Sequence[PathLike]) -> tuple[str, ...]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    return tuple(str(Path(path).expanduser().absolute()) for path in listed)


def _warn(text: str) -> None:
    """The warning points at the first line outside this package."""
    frame: Any = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(text, LaminaWarning, stacklevel=level)


def call(work: Callable[[Handle], T], resources: Resources, verbose: bool | None = False) -> T:
    """Returns `work(context)`.

    Python handles a signal only between its own instructions, so the work runs on another thread while this one waits
    for its events. Each call has a context of its own, so no pool threads outlive it and a later fork is safe.
    """
    # Each event is a function to run on this thread. None ends them.
    events: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
    progress = Progress(verbose)

    def tell(severity: int, text: str) -> None:
        if severity == _library.WARNING:
            progress.clear()
            _warn(text)
        elif verbose:
            progress.clear()
            print(text, file=sys.stderr)
        else:
            _log.info("%s", text)

    options = _library.ContextOptions(
        threads=resources.threads(),
        device=_library.encode(resources.device),
        plugins=_library.text_list(resources.plugins),
        on_message=_library.OnMessage(lambda _, severity, text: events.put(lambda: tell(severity, decode(text)))),
        on_progress=_library.OnProgress(lambda _, share, text: events.put(lambda: progress.show(share, decode(text)))),
    )
    context = Handle(_library.context_create, ctypes.byref(options), free=_library.context_free, borrows=options)
    results: list[T] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(work(context))
        except BaseException as error:
            errors.append(error)
        finally:
            events.put(None)

    worker = threading.Thread(target=run, name="lamina")
    try:
        worker.start()
        while (event := _next_event(events)) is not None:
            event()
    except BaseException as interruption:
        _library.context_cancel(context)
        if worker.is_alive():
            worker.join()
        # The library says where it stopped, and what it saved.
        for error in errors:
            interruption.add_note(str(error))
        raise
    finally:
        progress.clear()
    worker.join()
    if errors:
        raise errors.pop().with_traceback(None)
    return results.pop()


def _next_event(events: "queue.SimpleQueue[Callable[[], None] | None]") -> Callable[[], None] | None:
    # The timeout lets Python see a signal that the system gave to another thread.
    try:
        return events.get(timeout=0.1)
    except queue.Empty:
        return lambda: None
