"""What the machines at hand can do."""

import os
import platform
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points, version
from pathlib import Path

import loky
import torch

from marl_baselines.config import Config
from marl_baselines.errors import UserError
from marl_baselines.training.memory import free_memory


@dataclass(frozen=True, kw_only=True)
class Hardware:
    cores: int
    memory: int  # bytes that are free
    gpus: int = 0
    gpu_memory: int = 0  # of each
    cpu_bfloat16: bool = False
    gpu_bfloat16: bool = False
    nodes: tuple["Hardware", ...] = ()  # of a cluster, those that can train

    @classmethod
    def cluster(cls, nodes: Sequence["Hardware"]) -> "Hardware":
        return cls(
            cores=sum(node.cores for node in nodes),
            memory=sum(node.memory for node in nodes),
            gpus=sum(node.gpus for node in nodes),
            gpu_memory=min(node.gpu_memory for node in nodes),
            nodes=tuple(nodes),
        )

    @property
    def remote(self) -> bool:
        """Whether a scheduler gives each stack its device, as the only one that it sees."""
        return bool(self.nodes)

    @property
    def machines(self) -> tuple["Hardware", ...]:
        """A cluster's nodes, or this machine alone. A stack must fit on one of them."""
        return self.nodes or (self,)


def local_hardware(config: Config) -> Hardware:
    gpus = 0 if config.on_cpu else torch.cuda.device_count()
    if config.device == "cuda" and not gpus:
        raise UserError("device is cuda, but torch finds no GPU; set device to cpu or auto")
    cards = [torch.cuda.get_device_properties(index) for index in range(gpus)]
    return Hardware(
        cores=config.threads or loky.cpu_count(),
        memory=free_memory(),
        gpus=gpus,
        gpu_memory=min((card.total_memory for card in cards), default=0),
        # Without instructions for it, bfloat16 is many times slower than float32.
        cpu_bfloat16=bool(torch.cpu.get_capabilities().get("avx512_bf16")),
        gpu_bfloat16=all(card.major >= 8 for card in cards),
    )


def missing_for_compiling() -> str | None:
    """Name what `torch.compile` would look for and not find."""
    compiler = os.environ.get("CXX", {"darwin": "clang++", "win32": "cl"}.get(sys.platform, "g++"))
    if shutil.which(compiler) is None:
        return f"the C++ compiler {compiler}"
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        return "Python's header files"
    return None


def versions() -> dict[str, str]:
    """Return what else decides a run's results, down to their rounding."""
    names = ["marl-baselines", "torch", "numpy", "gymnasium"]
    names += [entry.dist.name for entry in entry_points(group="marl.environments") if entry.dist]
    return {
        "python": platform.python_version(),
        "processor": str(torch.cpu.get_capabilities().get("cpu_name", platform.machine())),
        **{name: version(name) for name in names},
    }
