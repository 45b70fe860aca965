import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import gymnasium
import psutil
import pytest

from marl_baselines import UserError
from marl_baselines.errors import Stopped
from marl_baselines.experiment import Experiment
from marl_baselines.training.hardware import Hardware
from marl_baselines.training.memory import PROCESS_BYTES
from marl_baselines.training.plan import Planner, record_of
from support.fragile import ENDLESS, Fragile, assert_saved, sweep
from support.jobs import wait_for
from support.learning import scores, stack_of

GIB = 2**30
# Ray reads these on import. The second keeps it to the loopback interface, on Linux too.
os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")


def planned(nodes, **options):
    planner = Planner(Hardware.cluster(nodes))
    runs = Experiment("maddpg", {"env": "Foraging-8x8-2p-2f-v4", **options}, {}).runs
    return planner, planner.new_stacks(runs)


@pytest.mark.parametrize("gpus", [0, 1])
def test_a_run_must_fit_one_node(gpus):
    node = Hardware(cores=4, memory=8 * GIB, gpus=gpus, gpu_memory=64 * GIB)
    with pytest.raises(UserError, match=r"7\.4 GiB are free on the largest node.*replay_size"):
        planned([node] * 10, replay_size=1e8, steps=1e8)


@pytest.mark.parametrize("gpus", [0, 1])
def test_a_stack_fits_every_node_that_one_run_fits(gpus):
    nodes = [Hardware(cores=1, memory=x * GIB, gpus=gpus, gpu_memory=64 * GIB) for x in (1, 4, 99)]
    planner, stacks = planned(nodes, seeds=12, replay_size=1e7, steps=1e7)
    assert GIB < max(stack.bytes for stack in stacks) + PROCESS_BYTES <= 4 * GIB
    assert planner.workers(stacks) == 2


def test_a_recorded_stack_must_fit_one_node():
    _, (stack,) = planned([Hardware(cores=1, memory=99 * GIB)], seeds=4, replay_size=1e7, steps=1e7)
    planner = Planner(Hardware.cluster([Hardware(cores=1, memory=3 * GIB)] * 10))
    stack = planner.recorded_stack(stack.runs, record_of(stack) | {"threads": 2})
    assert stack.backend.threads == 1
    with pytest.raises(UserError, match="a stack of 4 runs"):
        planner.workers([stack])


@pytest.fixture(scope="module")
def head():
    """A cluster whose head node has much memory, and no CPU."""
    import ray
    from ray.cluster_utils import Cluster

    # Checks of a killed node fail at once, and those of a busy one still have their long timeout.
    health = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 200}
    node = {"num_cpus": 0, "memory": 999 * GIB, "include_dashboard": False}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"_system_config": health})
    try:
        ray.init(cluster.address)
        yield cluster
    finally:
        ray.shutdown()
        cluster.shutdown()


@pytest.fixture
def cluster(head):
    """The head node alone."""
    lose(head, *head.worker_nodes)
    return head


@pytest.fixture
def two_cores(head):
    """The head and one node, which stays, as its workers are slow to import torch."""
    import ray

    if ray.cluster_resources().get("CPU") != 2 or len(head.worker_nodes) != 1:
        lose(head, *head.worker_nodes)
        add(head, cores=2)


@pytest.fixture
def background(head, tmp_path):
    """Start a sweep in a thread."""
    with ThreadPoolExecutor() as threads:
        yield lambda roles, **more: threads.submit(sweep, tmp_path, roles, ray="auto", **more)
        (tmp_path / "calm").touch()
        (tmp_path / "out/.stop").touch()


def add(cluster, cores=1):
    return cluster.add_node(num_cpus=cores, memory=4 * GIB)


def lose(cluster, *nodes):
    import ray

    for node in nodes:
        cluster.remove_node(node, allow_graceful=False)
    wait_for(lambda: sum(node["Alive"] for node in ray.nodes()) == len(cluster.list_all_nodes()))


def waiting(job, file):
    """Return the process of a stack, once that has reached its cue."""
    wait_for(lambda: file.exists() or (job.done() and job.result()))
    return psutil.Process(int(file.read_text()))


@pytest.mark.slow
def test_a_job_that_no_node_can_run_is_refused_before_anything_is_written(cluster, tmp_path):
    with pytest.raises(UserError, match="no node of the Ray cluster has a CPU"):
        sweep(tmp_path, ["trains"], ray="auto")
    add(cluster, cores=2)
    with pytest.raises(UserError, match=r"3\.4 GiB are free on the largest node"):
        sweep(tmp_path, ["trains"], ray="auto", replay_size=10**9, steps=10**9)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_a_module_that_workers_lack_is_named(two_cores, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "only_here", SimpleNamespace(Env=Fragile))
    spec = gymnasium.envs.registration.EnvSpec("OnlyHere-v0", "only_here:Env")
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    with pytest.raises(UserError, match=r"^a worker cannot import only_here; install"):
        sweep(tmp_path, ["trains"], ray="auto", env=spec.id)


@pytest.mark.slow
def test_when_a_stack_fails_the_others_save(two_cores, tmp_path):
    with pytest.raises(UserError, match="the game broke"):
        sweep(tmp_path, ["raises", "trains"], ray="auto", **ENDLESS)
    assert_saved(tmp_path, "trains")


@pytest.mark.slow
def test_a_killed_workers_stack_goes_on_and_its_last_rows_are_never_lost(
    two_cores, background, tmp_path
):
    from marl_baselines.training.cluster import run_on_cluster

    job = background(["waits"], checkpoint_seconds=0.0, keep_state=True)
    waiting(job, tmp_path / "waits.pid").kill()
    (tmp_path / "calm").touch()
    folder, heard = job.result(120), []
    assert scores(folder) == scores(sweep(tmp_path, ["waits"], out="local"))
    # This is what a retry finds, if the worker died between its last checkpoint and its last news.
    run_on_cluster([stack_of(folder.experiment().runs)], folder, heard.append)
    assert {row["step"] for event in heard for row in event.rows} == {600}


@pytest.mark.slow
def test_losing_every_worker_node_changes_nothing(cluster, background, tmp_path):
    nodes, roles = [add(cluster), add(cluster)], ["waits", "waits-too"]
    job = background(roles, checkpoint_seconds=0.0)
    workers = [waiting(job, tmp_path / f"{role}.pid") for role in roles]
    for worker in workers:  # as on nodes that are cut off, they outlive their place in the cluster
        worker.suspend()
    lose(cluster, *nodes)
    (tmp_path / "calm").touch()
    add(cluster)
    for worker in filter(psutil.Process.is_running, workers):
        worker.send_signal(signal.SIGCONT)
    assert scores(job.result(120)) == scores(sweep(tmp_path, roles, out="local"))


@pytest.mark.parametrize("stopping", [False, True])
@pytest.mark.slow
def test_a_job_ends_when_no_node_is_left(cluster, background, tmp_path, monkeypatch, stopping):
    monkeypatch.setattr("marl_baselines.training.cluster.REJOIN_SECONDS", 999 * stopping)
    node = add(cluster)
    job = background(["waits", "waits-too"])
    wait_for(lambda: list(tmp_path.glob("*.pid")) or job.done())
    if stopping:
        (tmp_path / "out/.stop").touch()
    lose(cluster, node)
    error, message = (Stopped, "stopped") if stopping else (UserError, "no node is left")
    with pytest.raises(error, match=message):
        job.result(120)
