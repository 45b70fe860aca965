"""Running a function of tensors again and again: eagerly or compiled, or as a CUDA graph."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from marl_baselines.nn.backend import Backend

_INDUCTOR_OPTIONS: dict[str, Any] = {
    "size_asserts": False,  # shapes never change
    "triton.autotune_pointwise": False,  # it would copy the replay, and vary from run to run
}
_latest = threading.local()  # what `_noting` has noted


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
    """Compiles a function, and soon repeats its graph on the very same tensors.

    `torch.compile` would look for them anew on each call, which takes 5% of an update. It keeps
    doing so for a function whose state is not all in place, such as `self.x = self.x + 1`.
    """

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self._function = torch.compile(function, backend=_noting, fullgraph=True, dynamic=False)
        self._call: list[Any] = []  # the latest graph, and its arguments
        self._repeats = False

    def __call__(self, *inputs: Tensor) -> Tensor:
        if self._repeats:
            graph, *arguments = self._call
            return cast("Tensor", graph(*arguments)[0])
        output = self._function(*inputs)
        call, outputs = vars(_latest).pop("noted", ([], []))  # none under TORCH_COMPILE_DISABLE
        self._repeats = _are_same(call, self._call) and _are_same(outputs, [output])
        self._call = call
        return output


def _are_same(first: Sequence[Any], second: Sequence[Any]) -> bool:
    return [*map(id, first)] == [*map(id, second)]


def _noting(graph: torch.fx.GraphModule, examples: list[Any]) -> Callable[..., Any]:
    """A backend for `torch.compile`: the usual one, but it notes how it was last called."""
    options = _INDUCTOR_OPTIONS | {"memory_planning": True}  # one pooled allocation per call
    compiled: Any = torch._inductor.compile(graph, examples, options)

    def run(*arguments: Any) -> Any:
        outputs = compiled(*arguments)
        _latest.noted = [compiled, *arguments], outputs
        return outputs

    return run
