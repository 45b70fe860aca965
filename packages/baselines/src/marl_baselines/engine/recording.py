"""Recording the operators that a function runs, gradients included, as a graph that repeats them.

`make_fx` gives the same graph, but at a millisecond an operator, which would delay every job by
seconds. This takes a twentieth of that.
"""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import torch
from torch import Tensor, fx, nn
from torch.utils._python_dispatch import TorchDispatchMode  # as "Extending PyTorch" imports it
from torch.utils.weak import WeakTensorKeyDictionary

from marl_baselines.batch import leaves

aten = torch.ops.aten


class Interceptor(TorchDispatchMode):
    """Within `with`, every ATen operator goes through `run`, below autograd and vmap."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    def run(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError

    def dispatch(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self.run(func, args, kwargs or {})


# In the class's body, torch would wrap this in a call that imports the compiler, for two seconds.
Interceptor.__torch_dispatch__ = Interceptor.dispatch  # type: ignore[method-assign, assignment]


def written_by(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Tensor]:
    """Return the tensors whose numbers an operator changes in place."""
    return leaves(args[0] if _is_in_place(op) else kwargs.get("out"))


@cache
def _is_in_place(op: Any) -> bool:
    """By ATen's rule for names: `add_` and `__iand__` are, and `__and__` is not."""
    name = op.overloadpacket.__name__
    return bool(re.fullmatch(r".*[^_]_|__i.*__", name)) and torch.Tag.inplace_view not in op.tags


@dataclass(frozen=True)
class Recording:
    graph: fx.Graph  # from `inputs` to the leaves of `output`
    inputs: list[Tensor]  # all that the function used and did not make
    output: Any

    def module(self) -> fx.GraphModule:
        self.graph.eliminate_dead_code()
        return fx.GraphModule(nn.Module(), self.graph)


def record(function: Callable[[], Any], *, dry: bool = False, static: bool = False) -> Recording:
    """Run a function once. If `dry`, it leaves the tensors that it did not make as they are.

    If `static`, the graph holds for these very inputs alone. In return, a chain of views is one
    operator, and a view of an input is none.
    """
    with (recorder := _Recorder(dry, static)):
        output = function()
    recorder.graph.output([recorder.node(x) for x in leaves(output)])
    return Recording(recorder.graph, recorder.inputs, output)


class _Recorder(Interceptor):
    def __init__(self, dry: bool, static: bool) -> None:
        super().__init__()
        self.graph, self.dry, self.static = fx.Graph(), dry, static
        self.inputs: list[Tensor] = []
        self.nodes = WeakTensorKeyDictionary()
        self.makers: WeakKeyDictionary[Any, fx.Node] = WeakKeyDictionary()  # by storage
        self.outside: WeakSet[Any] = WeakSet()  # the inputs' storages
        self.last_input = self.graph.placeholder("start")
        self.inputs.append(torch.empty(0))

    def node(self, value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        if value not in self.nodes:
            with self.graph.inserting_after(self.last_input):
                self.last_input = self.graph.placeholder(f"input_{len(self.inputs)}")
            self.note(value, self.last_input)
            # In a static graph, an input may be a view that the function goes on to reshape.
            self.inputs.append(value.detach() if self.static else value)
            self.outside.add(value.untyped_storage())
        return self.nodes[value]

    def note(self, tensor: Tensor, node: fx.Node) -> None:
        self.nodes[tensor] = node
        node.meta |= {"shape": tensor.shape, "dtype": tensor.dtype}

    def run(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        op = aten.clone.default if op is aten.lift_fresh.default else op  # a literal may be changed
        arguments: Any = fx.node.map_aggregate((args, kwargs), self.node)
        written = written_by(op, args, kwargs)
        if self.dry and any(x.untyped_storage() in self.outside for x in written):
            result = kwargs.get("out", args[0])
        else:
            result = op(*args, **kwargs)
        node = self.graph.call_function(op, *arguments)
        for at, tensor in enumerate(result if isinstance(result, tuple | list) else [result]):
            if isinstance(tensor, Tensor) and not written:
                part = tensor is not result
                self.made(
                    tensor, self.graph.call_function(operator.getitem, (node, at)) if part else node
                )
        if self.static and torch.Tag.inplace_view in op.tags:
            self.graph.erase_node(node)
        return result

    def made(self, tensor: Tensor, node: fx.Node) -> None:
        storage = tensor.untyped_storage()
        if storage in self.outside and self.static:
            self.nodes.pop(tensor, None)  # it becomes an input, if anything uses it
            return
        if storage not in self.outside:
            maker = self.makers.setdefault(storage, node)
            if self.static and maker is not node and maker.meta["dtype"] == tensor.dtype:
                layout = tuple(tensor.shape), tensor.stride(), tensor.storage_offset()
                node = self.graph.call_method("as_strided", (maker, *layout))
        self.note(tensor, node)
        if storage not in self.outside:
            node.meta |= {"maker": maker, "layout": (tensor.stride(), tensor.storage_offset())}
