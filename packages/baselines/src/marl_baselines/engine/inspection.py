"""Watching an algorithm at work: for its memory, and for anything that a recording would miss."""

import io
import sys
import traceback
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from marl_baselines.batch import leaves
from marl_baselines.engine.needs import Obstacle
from marl_baselines.engine.recording import Interceptor, written_by
from marl_baselines.engine.state import slots, tensors_of, values_of, walk
from marl_baselines.envs.global_random import GENERATORS, OwnRandomness
from marl_baselines.errors import place_in

SAMPLES = 29  # in a trial's batch. Being prime, it shows which tensors grow with the batch
READS = ("tolist", "numpy", "__array__", "__repr__", "__format__", "__dlpack__")
LAYERS = ("mm", "bmm", "addmm", "convolution")
BY_INDEX = ("index", "index_put", "index_put_")


def outside_modules(algorithm: nn.Module) -> set[str]:
    """Name the Python modules of an algorithm's classes, other than ours and torch's."""
    names = {kind.__module__ for part in algorithm.modules() for kind in type(part).__mro__}
    return {x for x in names if x.split(".")[0] not in ("marl_baselines", "torch", "builtins")}


class Inspector(Interceptor):
    def __init__(self, algorithm: nn.Module) -> None:
        super().__init__()
        self.algorithm, self.reasons, self.counters = algorithm, list[str](), dict[str, None]()
        self.made: weakref.WeakSet[Any] = weakref.WeakSet()  # storages
        self.live = self.peak = self.widest = 0  # of the tensors that grow with the batch

    def obstacle(self) -> Obstacle | None:
        return Obstacle(self.reasons[0], tuple(self.counters)) if self.reasons else None

    def objects(self, reason: str) -> None:
        self.reasons.append(reason + place_in(traceback.extract_stack()))

    def run(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = op.overloadpacket.__name__
        if name in BY_INDEX:
            if any(x.dtype == torch.bool for x in leaves(args[1])):
                self.objects("indexes by a mask, where torch.where would keep the shape fixed")
        elif {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(op.tags):
            self.objects("reads a tensor's value in Python")
        elif torch.Tag.nondeterministic_seeded in op.tags and not name.startswith("mkldnn_rnn"):
            self.objects(f"draws random numbers by {name}")
        if any(x.untyped_storage() not in self.made for x in written_by(op, args, kwargs)):
            self.objects("changes a tensor that is no attribute of its own")
        result = op(*args, **kwargs)
        given = [x.untyped_storage() for x in leaves(args) if name != "lift_fresh"]
        for tensor in leaves(result):
            if (storage := tensor.untyped_storage()) not in self.made and storage not in given:
                self.made.add(storage)
                if any(size % SAMPLES == 0 for size in tensor.shape):
                    self._allocate(storage.nbytes())
                    weakref.finalize(storage, self._allocate, -storage.nbytes())
                    if name in LAYERS and torch.is_grad_enabled():  # so, in a forward pass
                        self.widest = max(self.widest, tensor.numel())
        return result

    def _allocate(self, size: int) -> None:
        self.live += size
        self.peak = max(self.peak, self.live)

    def _python_state(self) -> dict[str, Any]:
        """Sum up the algorithm's attributes, and the plain globals of its authors' modules."""
        found = slots(self.algorithm)
        for name in outside_modules(self.algorithm) & sys.modules.keys():
            names = vars(sys.modules[name])
            plain = [x for x in names if type(names[x]) in (int, float, bool, list, dict)]
            found |= dict(walk(names, [x for x in plain if x[0] != "_"], f"{name}:", set()))
        tensors = tensors_of(self.algorithm)
        return values_of(found) | {name: (id(x), x.data_ptr()) for name, x in tensors.items()}

    @contextmanager
    def watching(self, *inputs: Any) -> Iterator[None]:
        """Watch one call, and start measuring anew."""
        own = leaves((tensors_of(self.algorithm), inputs))
        self.made.update(tensor.untyped_storage() for tensor in own)
        before, self.peak, self.widest = self._python_state(), self.live, 0
        randomness = OwnRandomness(GENERATORS)
        with randomness, redirect_stdout(printed := _Echo()), _Reads(self), self:
            yield
        after, numbers = self._python_state(), slots(self.algorithm)
        for path in {**before, **after}:
            if before.get(path) != after.get(path):
                self.reasons.append(f"changes {path} in Python, and not a buffer in place")
                if (
                    path in before
                    and path in numbers
                    and type(numbers[path].value) in (int, float, bool)
                ):
                    self.counters[path] = None
        self.reasons += [f"draws from the global generator of {x}" for x in randomness.used()]
        self.reasons += ["prints"] * bool(printed.tell())


class _Echo(io.StringIO):
    """Notes what is printed, and still shows it: it may be a debugger's prompt."""

    def __init__(self) -> None:
        super().__init__()
        self.stdout = sys.stdout

    def write(self, text: str) -> int:
        print(text, end="", file=self.stdout, flush=True)
        return super().write(text)


class _Reads(TorchFunctionMode):
    """Notes the ways to read a tensor that run no operator."""

    def __init__(self, inspector: Inspector) -> None:
        super().__init__()
        self.inspector = inspector

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in READS and isinstance(args[0], Tensor):
            self.inspector.objects("reads a tensor's value in Python")
        return func(*args, **kwargs or {})
