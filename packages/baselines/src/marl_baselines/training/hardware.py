"""What the machines at hand can do."""

import os
import platform
import re
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import entry_points, version
from pathlib import Path

import loky
import psutil
import torch

from marl_baselines.config import Config
from marl_baselines.errors import UserError

PROCESS_BYTES = 600 * 2**20  # Python, torch and the compiler


@dataclass(frozen=True, kw_only=True)
class Hardware:
    cores: int
    memory: int  # bytes that are free
    gpus: int = 0
    gpu_memory: int = 0  # of each
    cpu_bfloat16: bool = False
    gpu_bfloat16: bool = False
    remote: bool = False  # a scheduler gives each stack its device, as the only one that it sees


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


def free_memory(root: Path = Path("/")) -> int:
    """Return the machine's free bytes, or fewer under a container's, Slurm's or `ulimit`'s cap."""
    free, process = [psutil.virtual_memory().available], psutil.Process()
    if sys.platform == "linux":
        used, (addresses, _) = process.memory_info(), process.rlimit(psutil.RLIMIT_AS)
        free += [addresses - used.vms] * (addresses != psutil.RLIM_INFINITY)
        free += [cap - used.rss for cap in _cgroup_caps(root)]
    return max(0, min(free))


def _cgroup_caps(root: Path) -> Iterator[int]:
    """Yield the caps of this process's control group, and of the groups around that."""
    for membership in root.glob("proc/self/cgroup"):
        for controller, group in re.findall(r"(?m)^\d+:(memory|):/(.*)", membership.read_text()):
            file = "memory.limit_in_bytes" if controller else "memory.max"  # versions 1 and 2
            for around in (Path(group), *Path(group).parents):
                cap = root / "sys/fs/cgroup" / controller / around / file
                if cap.exists() and (text := cap.read_text().strip()) != "max":
                    yield int(text)


def gib(size: float) -> str:
    return f"{size / 2**30:,.1f} GiB"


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
