"""Running stacks on a Ray cluster whose nodes share the run folder's file system."""

import logging
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import ray
from ray import cloudpickle
from ray.exceptions import RayActorError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from marl_baselines.config import Config
from marl_baselines.engine.stack import Stack
from marl_baselines.errors import UserError
from marl_baselines.runs.folder import RunFolder
from marl_baselines.training.driver import Event, drive
from marl_baselines.training.hardware import Hardware
from marl_baselines.training.memory import PROCESS_BYTES, gib
from marl_baselines.training.pacing import Pacer
from marl_baselines.training.workers import Events, Report, relay

RETRIES = 5  # of a stack whose worker died. Each goes on from the last checkpoint.
ASSUMED_GPU_MEMORY = 16 * 2**30  # Ray does not say how much there is
POLL_SECONDS = 0.2
SECONDS_PER_NODE_CHECK = 1
REJOIN_SECONDS = 300  # in which an autoscaler may replace the only node that fits a stack


class Attempt(NamedTuple):
    """One Ray task: a stack, and how often that stack has lost its worker."""

    stack: str
    retries: int = 0


@contextmanager
def connected(address: str, config: Config) -> Iterator[Hardware]:
    """Join the cluster, unless this process is on one already, and say what it offers."""
    ours = not ray.is_initialized()
    try:
        if ours:
            ray.init(address, logging_level=logging.WARNING)
    except (ConnectionError, ValueError) as error:
        raise UserError(f"cannot reach a Ray cluster at {address!r}: {error}") from None
    try:
        nodes = _nodes(with_gpus=not config.on_cpu)
        if not nodes:
            raise UserError("no node of the Ray cluster has a CPU; wait until its workers join")
        with_gpu = [node for node in nodes if node.gpus]
        if config.device == "cuda" and not with_gpu:
            raise UserError("device is cuda, but the cluster has no GPU")
        yield Hardware.cluster(with_gpu or nodes)
    finally:
        if ours:
            ray.shutdown()


def _nodes(with_gpus: bool = True) -> list[Hardware]:
    """Return the living nodes that take tasks. A head node often has no CPU, so as to take none."""
    offers = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return [
        Hardware(
            cores=int(offer["CPU"]),
            memory=int(offer.get("memory", 0)),
            gpus=int(offer.get("GPU", 0)) if with_gpus else 0,
            gpu_memory=ASSUMED_GPU_MEMORY,
        )
        for offer in offers
        if offer.get("CPU", 0) >= 1
    ]


def run_on_cluster(stacks: Sequence[Stack], folder: RunFolder, report: Report) -> None:
    relay(_Scheduler(stacks, RunFolder(folder.path.resolve())).events(), folder, report)


@ray.remote(num_cpus=0)
class _Inbox:
    """The news on its way to the job. It holds plain tuples, so its process needs no torch."""

    def __init__(self) -> None:
        self.events: list[Any] = []
        self.dismissed: set[Any] = set()

    def put(self, attempt: Any, event: Any) -> bool:
        """Keep the news, unless the attempt has been given up, and say which."""
        if wanted := attempt not in self.dismissed:
            self.events.append((attempt, event))
        return wanted

    def take(self, dismissed: list[Any]) -> list[Any]:
        self.dismissed.update(dismissed)
        events, self.events = self.events, []
        return events


class _Scheduler:
    """Retries lost stacks itself. Ray would retry finished ones too, and while the job stops."""

    def __init__(self, stacks: Sequence[Stack], folder: RunFolder) -> None:
        self.stacks, self.folder = {stack.name: stack for stack in stacks}, folder
        # This process's node is the only one that the job cannot outlive.
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        self.inbox = _Inbox.options(scheduling_strategy=here).remote()  # type: ignore[attr-defined]
        self.tasks: dict[Any, Attempt] = {}
        self.begun: dict[Attempt, str] = {}  # with their nodes
        self.checks = Pacer(SECONDS_PER_NODE_CHECK)
        self.finished: set[str] = set()
        self.steps = dict.fromkeys(self.stacks, 0)
        self.deadline: float | None = None  # while no node fits any stack that is left

    def events(self) -> Events:
        try:
            for name in self.stacks:
                self._submit(Attempt(name))
            while self.tasks:
                yield from self._poll()
        except RayError as error:  # of the head node or of this one
            yield self._giving_up(f"lost the Ray cluster ({error})")
        finally:
            with suppress(RayError):
                for task in self.tasks:
                    ray.cancel(task, force=True)
                ray.kill(self.inbox)

    def _submit(self, attempt: Attempt) -> None:
        stack = self.stacks[attempt.stack]
        needs = _demand(stack)
        task = _drive_on_node.options(
            num_cpus=needs.cores, num_gpus=needs.gpus, memory=needs.memory, max_retries=0
        ).remote(attempt, cloudpickle.dumps(stack), sys.path, self.folder, self.inbox)
        self.tasks[task] = attempt

    def _poll(self) -> Events:
        ended, _ = ray.wait(list(self.tasks), timeout=POLL_SECONDS)
        stranded = [task for task in self._on_dead_nodes() if task not in ended]
        over = [tuple(self.tasks[task]) for task in ended + stranded]
        # A task's last news is in the inbox before the task ends.
        letters = ray.get(self.inbox.take.remote(over))
        for attempt, (node, fields) in letters:
            self.begun[Attempt(*attempt)] = node
            event = Event(*fields)
            self.steps[event.stack] = event.step
            if event.rows and event.step == self.stacks[event.stack].config.last_step:
                self.finished.add(event.stack)
            yield event
        for task in ended:
            yield from self._settle(task)
        for task in stranded:
            ray.cancel(task, force=True)
            yield from self._retry(self.tasks.pop(task), "its node is dead")
        if self.folder.stop_file.exists():
            # Those that have not begun have nothing to save, and may never get a node.
            for task in [task for task, attempt in self.tasks.items() if attempt not in self.begun]:
                ray.cancel(task, force=True)
                del self.tasks[task]
        elif self.tasks and not letters:
            yield from self._check_nodes()

    def _on_dead_nodes(self) -> list[Any]:
        """Return the tasks of dead nodes. Ray fails one only when its connection breaks."""
        if not self.checks.due():
            return []
        with self.checks.timed():
            dead = {node["NodeID"] for node in ray.nodes() if not node["Alive"]}
        return [task for task, attempt in self.tasks.items() if self.begun.get(attempt) in dead]

    def _settle(self, task: Any) -> Events:
        attempt = self.tasks.pop(task)
        try:
            ray.get(task)
        except RayTaskError as error:  # Ray's copy of an error carries the worker's traceback
            yield error.cause if isinstance(error.cause, UserError) else error
        except RayError as error:  # the worker or its node is gone
            yield from self._retry(attempt, str(error))

    def _retry(self, attempt: Attempt, cause: str) -> Events:
        name, retries = attempt
        if name in self.finished or self.folder.stop_file.exists():
            return
        if retries < RETRIES:
            self._submit(Attempt(name, retries + 1))
        else:
            yield self._giving_up(f"a stack lost its worker {retries + 1} times ({cause})")

    def _check_nodes(self) -> Events:
        """Give up, in time, on stacks that no node fits. Ray would keep them waiting for ever."""
        nodes, names = _nodes(), [attempt.stack for attempt in self.tasks.values()]
        demands = [_demand(self.stacks[name]) for name in names]
        if any(_fits(needs, node) for needs in demands for node in nodes):
            self.deadline = None
            return
        needs = demands[0]
        lack = f"{needs.cores} CPU, {needs.gpus} GPU and {gib(needs.memory)}"
        lack = f"no node is left with the {lack} that a stack needs"
        if self.deadline is None:
            self.deadline = time.monotonic() + REJOIN_SECONDS
            note = f"Waiting up to {REJOIN_SECONDS} s for a node to join: {lack}."
            yield Event(names[0], self.steps[names[0]], note=note)
        elif time.monotonic() > self.deadline:
            yield self._giving_up(lack)

    def _giving_up(self, cause: str) -> UserError:
        return UserError(f"{cause}; run the sweep again to go on from the checkpoints")


def _demand(stack: Stack) -> Hardware:
    gpus = int(stack.backend.device != "cpu")
    return Hardware(cores=stack.backend.threads, gpus=gpus, memory=stack.bytes + PROCESS_BYTES)


def _fits(needs: Hardware, node: Hardware) -> bool:
    return needs.cores <= node.cores and needs.gpus <= node.gpus and needs.memory <= node.memory


@ray.remote
def _drive_on_node(
    attempt: Attempt, pickled: bytes, paths: list[str], folder: RunFolder, inbox: Any
) -> None:
    node = ray.get_runtime_context().get_node_id()

    def report(event: Event) -> None:
        with suppress(RayActorError):
            # While a task waits in `ray.get`, Ray lends its core to a further stack.
            if inbox.put.remote(tuple(attempt), (node, tuple(event))).future().result():
                return
        # A worker can outlive its node's place in the cluster. The stack's files are then another
        # worker's, and an exception would let this one save on its way out.
        os._exit(1)

    # Of the job's import path, Ray passes on only the script's folder and the working directory.
    sys.path += [path for path in paths if path not in sys.path]
    try:
        stack: Stack = cloudpickle.loads(pickled)
        first, last_step = stack.runs[0], stack.config.last_step
        saved = (
            folder.checkpoint_notes(first)["rows"] if folder.checkpoint_file(first).exists() else []
        )
        if rows := [row for row in saved if row["step"] == last_step]:
            report(Event(stack.name, last_step, rows))  # a worker died between saving and reporting
        else:
            drive(stack, folder, report)
    except (ModuleNotFoundError, UserError) as error:
        cause = error.__context__ if isinstance(error, UserError) else error
        if not isinstance(cause, ModuleNotFoundError):
            raise
        raise UserError(
            f"a worker cannot import {cause.name}; install it on every node, or keep it on the "
            "shared file system"
        ) from None
