"""Deciding how a job runs: which runs share a stack, on which device, compiled or not."""

import os
import shutil
import sys
import sysconfig
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import loky
import torch

from marl_baselines.config import MaddpgConfig, Run, runs_of
from marl_baselines.envs.task import find_task
from marl_baselines.envs.team import Team
from marl_baselines.errors import UserError
from marl_baselines.exploration.registry import find_strategy
from marl_baselines.learners.stack import Stack
from marl_baselines.nn.backend import Backend

CACHED_ACTIVATIONS = 700_000  # numbers in one layer of a stack, above which a core slows down
MOST_RUNS_PER_CORE = 16
MOST_THREADS_PER_STACK = 4
# Compiling takes about half a minute. These many updates of a stack repay that.
CPU_RUN_UPDATES_TO_COMPILE = 5_000
GPU_UPDATES_TO_COMPILE = 20_000


@dataclass(frozen=True)
class Plan:
    stacks: list[Stack]
    workers: int  # stacks that run at the same time
    notes: list[str]  # what the user should know


def plan(config: MaddpgConfig) -> Plan:
    """Check all that a job names, and lay it out. Nothing is written."""
    strategies = {name: find_strategy(name) for name in config.explore}
    task = find_task(config.env, config.env_options)
    team = task.team()
    runs, gpus = runs_of(config), _gpus(config)
    cores = config.threads or loky.cpu_count()
    if gpus:
        groups = _split(runs, min(gpus, len(runs)))
        workers = len(groups)
    else:
        groups = _groups_for_cores(config, team, cores)
        workers = min(cores, len(groups))

    compiled, notes = _wants_compiling(config, bool(gpus), max(map(len, groups))), []
    if compiled and (missing := _missing_for_compiling()):
        if config.compile == "on":
            raise UserError(f"compile=on needs {missing}; install that, or set compile to off")
        compiled = False
        notes.append(f"Training without torch.compile, which is slower: it needs {missing}.")
    backend = Backend(
        compiled=compiled,
        precision=_precision(config, bool(gpus)),
        threads=1 if gpus else min(MOST_THREADS_PER_STACK, cores // workers),
    )
    stacks = [
        Stack(
            runs=tuple(group),
            strategies=tuple(strategies[run.explore] for run in group),
            task=task,
            team=team,
            backend=replace(backend, device=f"cuda:{index % gpus}") if gpus else backend,
        )
        for index, group in enumerate(groups)
    ]
    return Plan(stacks, workers, notes)


def _gpus(config: MaddpgConfig) -> int:
    gpus = 0 if config.device == "cpu" else torch.cuda.device_count()
    if config.device == "cuda" and not gpus:
        raise UserError("device is cuda, but torch finds no GPU; set device to cpu or auto")
    return gpus


def _split(runs: list[Run], parts: int) -> list[list[Run]]:
    edges = [-(-len(runs) * part // parts) for part in range(parts + 1)]
    return [runs[start:stop] for start, stop in pairwise(edges)]


def _groups_for_cores(config: MaddpgConfig, team: Team, cores: int) -> list[list[Run]]:
    """Split each strategy's seeds into stacks that stay in cache and load the cores evenly."""
    activations = team.agents * config.batch_size * max(config.hidden)
    largest = max(1, min(MOST_RUNS_PER_CORE, CACHED_ACTIVATIONS // activations))
    parts = -(-config.seeds // largest)
    while parts < config.seeds and (parts * len(config.explore)) % cores:
        parts += 1
    runs = runs_of(config)
    by_strategy = _split(runs, len(config.explore))
    return [group for seeds in by_strategy for group in _split(seeds, parts)]


def _wants_compiling(config: MaddpgConfig, on_gpu: bool, stack_size: int) -> bool:
    if config.compile != "auto":
        return config.compile == "on"
    updates = config.steps // config.update_interval
    if on_gpu:
        return updates >= GPU_UPDATES_TO_COMPILE
    return updates * stack_size >= CPU_RUN_UPDATES_TO_COMPILE


def _missing_for_compiling() -> str | None:
    """Name what `torch.compile` would look for and not find."""
    compiler = os.environ.get("CXX", {"darwin": "clang++", "win32": "cl"}.get(sys.platform, "g++"))
    if shutil.which(compiler) is None:
        return f"the C++ compiler {compiler}"
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        return "Python's header files"
    return None


def _precision(config: MaddpgConfig, on_gpu: bool) -> str:
    if config.precision != "auto":
        return config.precision
    if on_gpu:
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:  # without these instructions, bfloat16 is many times slower
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return "bfloat16" if native else "float32"
