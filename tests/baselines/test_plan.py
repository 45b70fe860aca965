import sys
from dataclasses import replace

import pytest

from marl_baselines import UserError
from marl_baselines.experiment import Experiment
from marl_baselines.training.hardware import Hardware
from marl_baselines.training.memory import free_memory
from marl_baselines.training.plan import Planner, record_of
from support.learning import STRATEGIES

GIB = 2**30
LAPTOP = Hardware(cores=2, memory=16 * GIB)
SERVER = Hardware(cores=16, memory=128 * GIB, gpus=2, gpu_memory=16 * GIB, gpu_bfloat16=True)


def laid_out(hardware, grid=None, **options):
    experiment = Experiment("maddpg", {"env": "Foraging-8x8-2p-2f-v4", **options}, grid or {})
    planner = Planner(hardware)
    stacks = planner.new_stacks(experiment.runs)
    names = [run.name for stack in stacks for run in stack.runs]
    assert sorted(names) == sorted({run.name for run in experiment.runs})
    return planner, stacks


@pytest.mark.parametrize(
    ("hardware", "strategies", "seeds", "sizes"),
    [
        (LAPTOP, 1, 10, [5, 5]),
        (LAPTOP, 1, 3, [2, 1]),
        (LAPTOP, 5, 1, [1] * 5),
        (LAPTOP, 2, 12, [4] * 6),
        (SERVER, 5, 10, [25, 25]),
    ],
)
def test_runs_are_spread_over_the_devices(hardware, strategies, seeds, sizes):
    planner, stacks = laid_out(hardware, explore=STRATEGIES[:strategies], seeds=seeds)
    assert [len(stack.runs) for stack in stacks] == sizes
    assert planner.workers(stacks) == 2


def test_settings_that_change_no_shape_share_a_stack():
    _, stacks = laid_out(LAPTOP, {"gamma": [0.8, 0.9], "hidden": [[8], [16]], "tau": [0.1, 0.2]})
    assert [{run.config.hidden for run in stack.runs} for stack in stacks] == [{(8,)}, {(16,)}]
    assert stacks[0].option("gamma").flatten().tolist() == pytest.approx([0.8, 0.8, 0.9, 0.9])


def test_stacks_shrink_to_fit_in_memory():
    planner, stacks = laid_out(LAPTOP, seeds=10, replay_size=3e7, steps=3e7)
    assert planner.workers(stacks) * max(stack.bytes for stack in stacks) < LAPTOP.memory
    _, stacks = laid_out(SERVER, seeds=100, replay_size=1e7, steps=1e7)
    assert max(stack.bytes for stack in stacks) < SERVER.gpu_memory
    with pytest.raises(UserError, match=r"needs about 111\.8 GiB.*lower replay_size"):
        laid_out(LAPTOP, replay_size=1e9, steps=1e9)


def test_only_a_large_run_gets_the_spare_core():
    stacks = [laid_out(LAPTOP, hidden=[width])[1][0] for width in (64, 512)]
    assert [stack.backend.threads for stack in stacks] == [1, 2]


def test_bfloat16_is_chosen_only_where_the_hardware_has_it():
    machines = [LAPTOP, replace(LAPTOP, cpu_bfloat16=True), SERVER]
    chosen = [laid_out(hardware)[1][0].backend.precision for hardware in machines]
    assert chosen == ["float32", "bfloat16", "bfloat16"]


def test_compiling_is_skipped_when_short_or_without_a_compiler(monkeypatch):
    def compiled(**options):
        planner, stacks = laid_out(LAPTOP, **options)
        return stacks[0].backend.compiled, " ".join(planner.notes)

    assert compiled(steps=1e6) == (True, "")
    assert compiled(steps=5e4) == (False, "")
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert compiled(steps=1e6)[0] is False
    assert "no-such-compiler" in compiled(steps=1e6)[1]
    with pytest.raises(UserError, match="no-such-compiler"):
        compiled(compile="on")


def test_a_recorded_backend_is_reused_or_the_change_is_named():
    _, (stack, _) = laid_out(SERVER, seeds=2, steps=1e7)
    same, other = Planner(SERVER), Planner(LAPTOP)
    assert same.recorded_stack(stack.runs, record_of(stack)).backend == stack.backend
    assert same.notes == []
    moved = other.recorded_stack(stack.runs, record_of(stack)).backend
    assert (moved.device, moved.precision, moved.compiled) == ("cpu", "float32", True)
    assert ["GPU" in other.notes[0], "bfloat16" in other.notes[1]] == [True, True]


@pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
@pytest.mark.parametrize(
    ("membership", "caps"),
    [
        ("0::/", {"memory.max": 1000, "memory.stat": "anon 300\nfile 600"}),
        ("0::/slurm/job/step", {"slurm/job/memory.max": 700, "slurm/job/step/memory.max": "max"}),
        (
            "5:cpu:/a\n4:memory:/hidden/by/docker",
            {"memory/memory.limit_in_bytes": 900, "memory/memory.stat": "rss 1\ntotal_rss 200"},
        ),
    ],
    ids=["container", "slurm", "version 1"],
)
def test_a_control_group_caps_the_free_memory(tmp_path, membership, caps):
    def write(name, content):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")

    write("proc/self/cgroup", membership)
    assert free_memory(tmp_path) > 700
    for name, cap in caps.items():
        write(f"sys/fs/cgroup/{name}", cap)
    assert free_memory(tmp_path) == 700
