"""How tensor code is run: eagerly or compiled, on the CPU or as a CUDA graph."""

import ctypes
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_INDUCTOR_OPTIONS: dict[str, Any] = {
    "size_asserts": False,  # shapes never change
    "triton.autotune_pointwise": False,  # it would copy the replay, and vary from run to run
}


@dataclass(frozen=True, kw_only=True)
class Backend:
    device: str = "cpu"
    compiled: bool = False
    precision: str = "float32"
    threads: int = 1

    @property
    def products(self) -> torch.dtype | None:
        return torch.bfloat16 if self.precision == "bfloat16" else None

    @contextmanager
    def active(self) -> Iterator[None]:
        """Set up torch for this backend, and afterwards put back what the caller had."""
        _keep_freed_memory()
        threads = torch.get_num_threads()
        torch.set_num_threads(self.threads)
        try:
            with (
                nullcontext() if self.device == "cpu" else torch.cuda.device(self.device),
                # Stacks of other shapes and strategies compile the same functions again.
                torch._dynamo.config.patch(recompile_limit=256) if self.compiled else nullcontext(),
            ):
                yield
        finally:
            torch.set_num_threads(threads)


def in_memory(tensor: Tensor) -> Tensor:
    """Have the compiler store a tensor, which it would otherwise compute anew for every reader."""
    tensor = tensor.contiguous()
    return tensor.as_strided(tensor.shape, tensor.stride())


def _keep_freed_memory() -> None:
    """Stop glibc from handing each update's buffers back, only to fault them in for the next."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # from malloc.h
        ctypes.CDLL(None).mallopt(trim_threshold, 256 * 2**20)
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 * 2**20)


class Program:
    """A function of fixed shapes that is run again and again, and keeps its state in place.

    Fill the arrays in `inputs`, then `start()`. On a GPU the caller is free until `result()`.
    """

    def __init__(
        self,
        function: Callable[..., Tensor],
        backend: Backend,
        *examples: NDArray[Any],
        compiled: bool = True,
    ) -> None:
        if compiled and backend.compiled:
            # One pooled allocation per call. A CUDA graph allocates nothing anyway.
            options = _INDUCTOR_OPTIONS | {"memory_planning": backend.device == "cpu"}
            function = torch.compile(function, fullgraph=True, dynamic=False, options=options)
        self._function = function
        self._device = torch.device(backend.device)
        self._on_gpu = self._device.type == "cuda"
        self._inputs = [self._on_host(torch.from_numpy(np.array(array))) for array in examples]
        self.inputs = [tensor.numpy() for tensor in self._inputs]
        self._output: Tensor | None = None
        self._graph: torch.cuda.CUDAGraph | None = None
        self._done = torch.cuda.Event() if self._on_gpu else None

    def _on_host(self, tensor: Tensor) -> Tensor:
        return tensor.pin_memory() if self._on_gpu else tensor

    def _run(self) -> None:
        if not self._on_gpu:
            self._output = self._function(*self._inputs)
            return
        output = self._function(*[x.to(self._device, non_blocking=True) for x in self._inputs])
        if self._output is None:
            self._output = self._on_host(torch.empty(output.shape, dtype=output.dtype))
        self._output.copy_(output, non_blocking=True)

    def start(self) -> None:
        if not self._on_gpu or self._output is None:  # the first run compiles and warms up
            self._run()
        else:
            if self._graph is None:
                self._graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):
                    self._run()  # recorded, not run
            self._graph.replay()
        if self._done is not None:
            self._done.record()

    def result(self) -> NDArray[Any]:
        """Wait for the last start, and return its output. The next start overwrites it."""
        assert self._output is not None, "result() before start()"
        if self._done is not None:
            self._done.synchronize()
        return self._output.numpy()
