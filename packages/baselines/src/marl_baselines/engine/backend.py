"""Where and how tensor code is run, and how torch and its memory are set up for that."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True, kw_only=True)
class Backend:
    device: str = "cpu"
    compiled: bool = False
    precision: str = "float32"
    threads: int = 1

    @contextmanager
    def active(self) -> Iterator[None]:
        """Set up torch for this backend, and afterwards put back what the caller had."""
        threads = torch.get_num_threads()
        torch.set_num_threads(self.threads)
        try:
            with (
                _keeping_freed_memory() if platform.libc_ver()[0] == "glibc" else nullcontext(),
                nullcontext() if self.device == "cpu" else torch.cuda.device(self.device),
            ):
                yield
        finally:
            torch.set_num_threads(threads)


def in_memory(tensor: Tensor) -> Tensor:
    """Have the compiler store a tensor, which it would otherwise compute anew for every reader."""
    tensor = tensor.contiguous()
    return tensor.as_strided(tensor.shape, tensor.stride())


@contextmanager
def _keeping_freed_memory() -> Iterator[None]:
    """Stop glibc from handing each update's buffers back, only to fault them in for the next."""
    libc, trim_threshold, mmap_threshold = ctypes.CDLL(None), -1, -3  # from malloc.h
    libc.mallopt(trim_threshold, 2**31 - 1)
    for size in (2**25, 2**30):  # before release 2.35 it refuses the second
        libc.mallopt(mmap_threshold, size)
    try:
        yield
    finally:
        libc.mallopt(trim_threshold, 2**26)
        libc.mallopt(mmap_threshold, 2**25)  # both as glibc sets them itself, after large frees
        libc.malloc_trim(0)
