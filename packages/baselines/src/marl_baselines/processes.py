"""Worker processes that leave stopping to their parent, and never outlive it."""

import os
import signal
import threading
import time
from collections.abc import Callable
from typing import Any

import loky

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def start_workers(count: int, prepare: Callable[..., None], *arguments: Any) -> Any:
    """Return an executor, each of whose processes first calls `prepare(*arguments)`."""
    # loky sends along classes that were defined in the user's script, and does not run that
    # script again in each worker.
    initargs = (os.getpid(), prepare, *arguments)
    return loky.ProcessPoolExecutor(count, initializer=_start, initargs=initargs)


def _start(parent: int, prepare: Callable[..., None], *arguments: Any) -> None:
    for number in STOP_SIGNALS:  # a terminal or a scheduler sends them to the whole job
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    prepare(*arguments)


def _exit_with(parent: int) -> None:
    """An orphan would go on writing into a folder that is no longer locked."""
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)
