"""Running stacks on this machine: in this process if one at a time will do, else in workers."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from multiprocessing.connection import Connection, Pipe, wait

from loky.process_executor import TerminatedWorkerError

from marl_baselines.engine.stack import Stack
from marl_baselines.errors import UserError
from marl_baselines.processes import start_workers
from marl_baselines.runs.folder import RunFolder
from marl_baselines.training.driver import Event, drive

Report = Callable[[Event], None]
# The stacks' news and errors, until all have returned. Closing the generator kills the workers.
Events = Generator[Event | BaseException, None, None]

POLL_SECONDS = 0.05

_outbox: list[Connection] = []  # in a worker, the pipe to its parent


def run_locally(stacks: Sequence[Stack], workers: int, folder: RunFolder, report: Report) -> None:
    if workers == 1:
        for stack in stacks:
            drive(stack, folder, report)
    else:
        relay(_events(stacks, workers, folder), folder, report)


def relay(events: Events, folder: RunFolder, report: Report) -> None:
    """Pass on the news. After an error, let the other stacks save and return, and then raise it."""
    errors: list[BaseException] = []
    with ExitStack() as cleanup, closing(events):
        for event in events:
            if isinstance(event, BaseException):
                errors.append(event)
            else:
                try:
                    report(event)
                except Exception as error:
                    errors.append(error)
            if errors and not folder.stop_file.exists():
                try:
                    folder.stop_file.touch()
                except OSError:  # then no stack could save either
                    break
                # Left there, the file would make the error pass for the user's wish to stop.
                cleanup.callback(folder.stop_file.unlink, missing_ok=True)
    if errors:
        raise errors[0]


class _Worker:
    """A process with an executor and a pipe of its own, so that its death harms no other."""

    def __init__(self, number: int, folder: RunFolder) -> None:
        self.number, self.folder = number, folder
        self.inbox, self.outbox = Pipe(duplex=False)
        self.executor = start_workers(1, _connect, self.outbox)
        self.future: Future[None] | None = None

    def begin(self, stack: Stack) -> None:
        if stack.backend.device == "cuda":
            stack = replace(stack, backend=replace(stack.backend, device=f"cuda:{self.number}"))
        self.future = future = self.executor.submit(_drive_in_worker, stack, self.folder)
        future.add_done_callback(self._hang_up_if_killed)

    def _hang_up_if_killed(self, future: Future[None]) -> None:
        if isinstance(future.exception(), TerminatedWorkerError):
            self.outbox.close()  # or the reader of half a message would wait for ever

    def events(self) -> Iterator[Event | BaseException]:
        """Yield what has come so far, and become idle if the stack is over."""
        ended = self.future if self.future and self.future.done() else None
        with suppress(EOFError, OSError):
            while self.inbox.poll():
                yield self.inbox.recv()
                if not ended:  # the other workers' turn
                    return
        if not ended:
            return
        self.future, error = None, ended.exception()
        if isinstance(error, TerminatedWorkerError):
            # A worker that is still starting does not yet ignore the signal that stops a job.
            if not self.folder.stop_file.exists():
                fix = f"go on by `marl resume {self.folder.path}`"
                yield UserError(f"a worker was killed, perhaps for lack of memory; {fix}")
        elif error:
            yield error


def _events(stacks: Sequence[Stack], count: int, folder: RunFolder) -> Events:
    waiting, workers = deque(stacks), [_Worker(number, folder) for number in range(count)]
    try:
        while True:
            for worker in workers:
                yield from worker.events()
                if waiting and not worker.future and not folder.stop_file.exists():
                    worker.begin(waiting.popleft())
            if not (busy := [worker.inbox for worker in workers if worker.future]):
                break
            wait(busy, POLL_SECONDS)
        with ThreadPoolExecutor(count) as threads:  # each waits for Python to unload torch
            for worker in workers:
                threads.submit(worker.executor.shutdown)  # in order, so that its locks are released
    finally:
        for worker in workers:
            worker.executor.shutdown(kill_workers=True)


def _connect(outbox: Connection) -> None:
    _outbox.append(outbox)


def _drive_in_worker(stack: Stack, folder: RunFolder) -> None:
    drive(stack, folder, _outbox[0].send)
