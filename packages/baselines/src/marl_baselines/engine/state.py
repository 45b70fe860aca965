"""Finding all the state of an algorithm: its tensors, and the Python values around them."""

from collections import deque
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from torch import Tensor, nn

from marl_baselines.spec import EnvSpec

_BOOKKEEPING = vars(nn.Module()).keys()


class Slot(NamedTuple):
    holder: Any  # `holder[key]` is the value
    key: Any
    value: Any


def slots(module: nn.Module) -> dict[str, Slot]:
    """Return whatever a module and its submodules hold, by dotted path, containers included."""
    found, seen = dict[str, Slot](), set(map(id, module.modules()))
    for prefix, part in module.named_modules():
        own = [name for name in vars(part) if name not in _BOOKKEEPING]
        if isinstance(part, nn.RNNBase):  # it caches a list of its weights
            own = [name for name in own if not name.startswith("_flat_weight")]
        found |= dict(walk(vars(part), own, f"{prefix}." if prefix else "", seen))
    found.pop("step", None)  # the engine hands an algorithm that with each call
    return found


def walk(holder: Any, keys: Any, prefix: str, seen: set[int]) -> Iterator[tuple[str, Slot]]:
    for key in keys:
        yield (path := f"{prefix}{key}"), Slot(holder, key, value := holder[key])
        if id(value) in seen or isinstance(
            value, Tensor | EnvSpec | type | FunctionType | ModuleType
        ):
            continue
        inner = (
            value
            if isinstance(value, dict | list | tuple | deque)
            else getattr(value, "__dict__", ())
        )
        if inner:
            seen.add(id(value))
            names = list(inner) if isinstance(inner, dict) else range(len(inner))
            yield from walk(inner, names, f"{path}.", seen)


def tensors_of(module: nn.Module) -> dict[str, Tensor]:
    """Return each tensor once: parameters, buffers, and those in plain attributes."""
    plain = [(path, x.value) for path, x in slots(module).items() if isinstance(x.value, Tensor)]
    named = [*module.named_parameters(), *module.named_buffers(), *plain]
    first = {id(tensor): name for name, tensor in named[::-1]}
    return {name: tensor for name, tensor in named if first[id(tensor)] == name}


def values_of(found: dict[str, Slot]) -> dict[str, Any]:
    """Return the numbers, texts and arrays among slots, and the sizes of the containers."""
    values = {}
    for path, (_, _, value) in found.items():
        if isinstance(value, bool | int | float | str | None):
            values[path] = repr(value)  # NaN must equal itself
        elif isinstance(value, dict | list | set | deque):
            values[path] = str(len(value))
        elif hasattr(value, "tobytes"):
            values[path] = str(hash(value.tobytes()))
    return values
