"""How much memory a job may take."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

PROCESS_BYTES = 600 * 2**20  # Python, torch and the compiler


def free_memory(root: Path = Path("/")) -> int:
    """Return the machine's free bytes, or fewer under a container's, Slurm's or `ulimit`'s cap."""
    free, process = [psutil.virtual_memory().available], psutil.Process()
    if sys.platform == "linux":
        free += _left_in_control_groups(root)
        if (addresses := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            free.append(addresses - process.memory_info().vms)
    return max(0, min(free))


def _left_in_control_groups(root: Path) -> Iterator[int]:
    """Look at this process's group and those around it. Cached files make way, so count as free."""
    for membership in root.glob("proc/self/cgroup"):
        for controller, own in re.findall(r"(?m)^\d+:(memory|):/(.*)", membership.read_text()):
            for group in (Path(own), *Path(own).parents):
                folder = root / "sys/fs/cgroup" / controller / group
                cap = folder / ("memory.limit_in_bytes" if controller else "memory.max")  # v1, v2
                if cap.exists() and (text := cap.read_text().strip()) != "max":
                    usage = "".join(map(Path.read_text, folder.glob("memory.stat")))
                    used = re.findall(r"(?m)^(?:total_rss|anon) (\d+)", usage)
                    yield int(text) - sum(map(int, used))


def gib(size: float) -> str:
    return f"{size / 2**30:,.1f} GiB"
