"""Running a function of tensors again and again: replayed or compiled, or as a CUDA graph."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from marl_baselines.engine import passes
from marl_baselines.engine.backend import Backend
from marl_baselines.engine.recording import record

_INDUCTOR_OPTIONS: dict[str, Any] = {
    "size_asserts": False,  # shapes never change
    "pattern_matcher": False,  # it would undo `passes.for_compiling`
    "triton.autotune_pointwise": False,  # it would copy the replay, and vary from run to run
}
# One allocation a call, and no Python between its kernels. On a GPU, a CUDA graph sees to both.
_CPU_OPTIONS = {"memory_planning": True, "cpp_wrapper": True}
PLAIN_CALLS = 2  # before recording. The first may set up state


class Program:
    """A function of fixed shapes that is run again and again, and keeps its state in place.

    Fill the arrays in `inputs`, then `start()`. On a GPU the caller is free until `result()`.
    If it is `static`, it runs the same operators on every call, so a recording can stand in for it.
    Uncompiled, that gives the same numbers to the last bit.
    """

    def __init__(
        self,
        function: Callable[..., Tensor],
        backend: Backend,
        *examples: NDArray[Any],
        static: bool = True,
        compiled: bool = True,
        note: Callable[[str], None] = print,
    ) -> None:
        self._device, self._static, self._note = torch.device(backend.device), static, note
        self._compiled = static and compiled and backend.compiled
        self._on_gpu = self._device.type == "cuda"
        self._on_host = [self._pinned(torch.from_numpy(np.array(array))) for array in examples]
        self._on_device = [tensor.to(self._device) for tensor in self._on_host]
        self.inputs: list[NDArray[Any]] = [tensor.numpy() for tensor in self._on_host]
        self._function, self._calls = partial(function, *self._on_device), 0
        self._call: Callable[[], Tensor] = self._compile if self._compiled else self._plain
        self._output: Tensor | None = None
        self._graph: torch.cuda.CUDAGraph | None = None
        self._done = torch.cuda.Event() if self._on_gpu else None

    def _pinned(self, tensor: Tensor) -> Tensor:
        return tensor.pin_memory() if self._on_gpu else tensor

    def _plain(self) -> Tensor:
        if not self._static or self._calls < PLAIN_CALLS or _is_debugged():
            return self._function()
        recording = record(self._function, static=True)
        passes.without_products_by_one(recording.graph)
        passes.in_place(recording.graph)
        self._call = partial(_replay, recording.module().forward, recording.inputs)
        return recording.output  # type: ignore[no-any-return]

    def _compile(self) -> Tensor:
        record(self._function, dry=True)  # whatever it sets up is no part of later calls
        recording = record(self._function, dry=True)
        passes.for_compiling(recording.graph)
        module, inputs = recording.module(), [x.detach() for x in recording.inputs]
        options = _INDUCTOR_OPTIONS | ({} if self._on_gpu else _CPU_OPTIONS)
        compiled = torch.compile(module.forward, fullgraph=True, dynamic=False, options=options)
        self._call = lambda: cast("Tensor", compiled(*inputs)[0])
        try:
            return self._call()
        except RuntimeError as error:
            if not type(error).__module__.startswith("torch."):  # it was compiled, and has run
                raise
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            self._note(f"Training is slower, since torch.compile failed with {cause:.200}")
            self._call = self._plain
            return self._call()

    def _run(self) -> None:
        if not self._on_gpu:
            self._output = self._call()
            return
        for on_device, on_host in zip(self._on_device, self._on_host, strict=True):
            on_device.copy_(on_host, non_blocking=True)
        output = self._call()
        if self._output is None:
            self._output = self._pinned(torch.empty(output.shape, dtype=output.dtype))
        self._output.copy_(output, non_blocking=True)

    def start(self) -> None:
        if not (self._on_gpu and self._static) or self._calls <= PLAIN_CALLS:
            self._run()
        else:
            if self._graph is None:
                self._graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):
                    self._run()  # recorded, not run
            self._graph.replay()
        self._calls += 1
        if self._done is not None:
            self._done.record()

    def result(self) -> NDArray[Any]:
        """Wait for the last start, and return its output. The next start overwrites it."""
        assert self._output is not None, "result() before start()"
        if self._done is not None:
            self._done.synchronize()
        return self._output.numpy()


def _replay(graph: Callable[..., list[Tensor]], inputs: list[Tensor]) -> Tensor:
    with torch.inference_mode():
        return graph(*inputs)[0]


def _is_debugged() -> bool:
    """A breakpoint must be met on every call, and not only until the recording."""
    monitoring = getattr(sys, "monitoring", None)  # from Python 3.12
    return bool(sys.gettrace() or (monitoring and monitoring.get_tool(monitoring.DEBUGGER_ID)))
