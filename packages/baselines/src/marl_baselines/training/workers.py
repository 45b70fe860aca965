"""Running a plan's stacks: in this process if one at a time will do, else in one per core."""

import queue
from collections.abc import Callable
from typing import Any

import loky
from loky.backend import get_context

from marl_baselines.learners.stack import Stack
from marl_baselines.runs.folder import RunFolder
from marl_baselines.training.driver import News, drive
from marl_baselines.training.plan import Plan

_outbox: Any = None  # in a worker, the queue to its parent


def run_stacks(plan: Plan, folder: RunFolder, report: Callable[[News], None]) -> None:
    if plan.workers == 1:
        for stack in plan.stacks:
            drive(stack, folder, report)
        return
    # loky sends along strategies and environments that were defined in the user's script, and
    # does not run that script again in each worker.
    inbox = get_context().Queue()
    pool = loky.ProcessPoolExecutor(plan.workers, initializer=_connect, initargs=(inbox,))
    try:
        futures = [pool.submit(_drive_in_worker, stack, folder) for stack in plan.stacks]
        unfinished = len(futures)
        while unfinished:
            try:
                news = inbox.get(timeout=0.2)
            except queue.Empty:
                news = News(0)
            if news is None:
                unfinished -= 1
            else:
                report(news)
            for future in futures:
                if future.done():
                    future.result()  # raises what the worker raised
    finally:
        pool.shutdown(kill_workers=True)


def _connect(outbox: Any) -> None:
    global _outbox
    _outbox = outbox


def _drive_in_worker(stack: Stack, folder: RunFolder) -> None:
    drive(stack, folder, _outbox.put)
    _outbox.put(None)
