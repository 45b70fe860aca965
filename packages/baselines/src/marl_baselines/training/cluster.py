"""Running stacks on a Ray cluster whose nodes share the run folder's file system."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import ray
from ray.util.queue import Queue

from marl_baselines.config import Config
from marl_baselines.errors import UserError
from marl_baselines.learners.stack import Stack
from marl_baselines.runs.folder import RunFolder
from marl_baselines.training.hardware import Hardware
from marl_baselines.training.memory import PROCESS_BYTES
from marl_baselines.training.workers import Report, drive_and_tell, relay

RETRIES = 5  # of a stack whose worker died. Each goes on from the last checkpoint.
ASSUMED_GPU_MEMORY = 16 * 2**30  # Ray does not say how much there is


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
        offered = ray.cluster_resources()
        gpus = 0 if config.on_cpu else int(offered.get("GPU", 0))
        if config.device == "cuda" and not gpus:
            raise UserError("device is cuda, but the cluster has no GPU")
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        yield Hardware(
            cores=max(1, int(offered.get("CPU", 0))),
            memory=int(sum(node.get("memory", 0) for node in nodes)),
            gpus=gpus,
            gpu_memory=ASSUMED_GPU_MEMORY,
            remote=True,
        )
    finally:
        if ours:
            ray.shutdown()


def run_on_cluster(stacks: Sequence[Stack], folder: RunFolder, report: Report) -> None:
    inbox, shared = Queue(actor_options={"num_cpus": 0}), RunFolder(folder.path.resolve())
    largest_node = max(node["Resources"].get("memory", 0) for node in ray.nodes() if node["Alive"])
    remote = ray.remote(drive_and_tell)
    pending = [
        remote.options(
            num_cpus=1,
            num_gpus=int(stack.backend.device != "cpu"),
            memory=min(largest_node, stack.bytes + PROCESS_BYTES),
            max_retries=RETRIES,
        ).remote(stack, shared, inbox)
        for stack in stacks
    ]

    def raise_failures() -> None:
        done, pending[:] = ray.wait(pending, timeout=0)
        ray.get(done)

    try:
        relay(inbox, {stack.name for stack in stacks}, report, raise_failures)
    except UserError as error:  # Ray's copy of it carries the worker's traceback
        raise UserError(str(getattr(error, "cause", error))) from None
    finally:
        for task in pending:
            ray.cancel(task, force=True)
