"""Running a function of tensors again and again: eagerly or compiled, or as a CUDA graph."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from marl_baselines.nn.backend import Backend

_INDUCTOR_OPTIONS: dict[str, Any] = {
    "size_asserts": False,  # shapes never change
    "triton.autotune_pointwise": False,  # it would copy the replay, and vary from run to run
}
_latest = threading.local()  # the `call` of a compiled graph, and its `outputs`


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
        if compiled and backend.compiled and backend.device == "cpu":
            function = _Compiled(function)
        elif compiled and backend.compiled:  # the CUDA graph does the repeating
            function = torch.compile(
                function, fullgraph=True, dynamic=False, options=_INDUCTOR_OPTIONS
            )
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


class _Compiled:
    """Compiles a function, and from then on repeats its graph on the very same tensors.

    `torch.compile` would look for them anew on each call, which takes 5% of an update.
    """

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self._function = torch.compile(function, backend=_noting, fullgraph=True, dynamic=False)
        self._call: Callable[[], Sequence[Tensor]] | None = None
        self._place = 0  # of the function's result among the graph's outputs

    def __call__(self, *inputs: Tensor) -> Tensor:
        if self._call is not None:
            return self._call()[self._place]
        output = self._function(*inputs)
        if call := vars(_latest).pop("call", None):  # there is none under TORCH_COMPILE_DISABLE
            outputs = vars(_latest).pop("outputs")
            self._call, self._place = call, [*map(id, outputs)].index(id(output))
        return output


def _noting(graph: torch.fx.GraphModule, examples: list[Any]) -> Callable[..., Any]:
    """A backend for `torch.compile`: the usual one, but it notes how it was last called."""
    # One pooled allocation per call.
    compiled: Any = torch._inductor.compile(
        graph, examples, _INDUCTOR_OPTIONS | {"memory_planning": True}
    )

    def run(*arguments: Any) -> Any:
        _latest.call = partial(compiled, *arguments)
        _latest.outputs = _latest.call()
        return _latest.outputs

    return run
