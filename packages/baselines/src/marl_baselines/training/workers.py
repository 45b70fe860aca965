"""Running stacks on this machine: in this process if one at a time will do, else in workers."""

import queue
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from loky.backend import get_context
from loky.process_executor import TerminatedWorkerError

from marl_baselines.errors import UserError
from marl_baselines.learners.stack import Stack
from marl_baselines.processes import start_workers
from marl_baselines.runs.folder import RunFolder
from marl_baselines.training.driver import News, drive

Report = Callable[[News], None]

_worker: dict[str, Any] = {}  # in a worker: the queue to its parent, and its number


def run_locally(stacks: Sequence[Stack], workers: int, folder: RunFolder, report: Report) -> None:
    if workers == 1:
        for stack in stacks:
            drive(stack, folder, report)
        return
    inbox, numbers = get_context().Queue(), get_context().SimpleQueue()
    for number in range(workers):
        numbers.put(number)
    pool = start_workers(workers, _connect, inbox, numbers)
    try:
        futures = [pool.submit(_drive_in_worker, stack, folder) for stack in stacks]

        def raise_failures() -> None:
            for future in futures:
                if future.done():
                    future.result()

        relay(inbox, {stack.name for stack in stacks}, report, raise_failures)
        pool.shutdown()  # in order, so that its locks are released
    except TerminatedWorkerError:
        if folder.stop_file.exists():  # a worker that is still starting does not yet ignore signals
            return
        raise UserError(
            f"a worker was killed, perhaps for lack of memory; go on by `marl resume {folder.path}`"
        ) from None
    finally:
        pool.shutdown(kill_workers=True)


def relay(inbox: Any, running: set[str], report: Report, check: Callable[[], None]) -> None:
    """Pass on the workers' news, until each stack has sent its name to say that it is over."""
    while running:
        try:
            message = inbox.get(timeout=0.2)
        except queue.Empty:
            message = ""
        if isinstance(message, str):
            running.discard(message)
        else:
            report(message)
        check()


def drive_and_tell(stack: Stack, folder: RunFolder, outbox: Any) -> None:
    drive(stack, folder, outbox.put)
    outbox.put(stack.name)


def _connect(outbox: Any, numbers: Any) -> None:
    _worker.update(outbox=outbox, number=numbers.get())


def _drive_in_worker(stack: Stack, folder: RunFolder) -> None:
    if stack.backend.device == "cuda":
        stack = replace(stack, backend=replace(stack.backend, device=f"cuda:{_worker['number']}"))
    drive_and_tell(stack, folder, _worker["outbox"])
