"""Calling one run's code for a whole stack.

A single run is called as it is. For several, one call is recorded on the first run's module, and
vmap maps that graph over the stacked tensors of all.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import groupby
from typing import Any

import torch
from torch import Tensor
from torch.func import functionalize, vmap

from marl_baselines.algorithms.base import Algorithm
from marl_baselines.batch import leaves, tree_map, with_leaves
from marl_baselines.engine import passes
from marl_baselines.engine.backend import Backend
from marl_baselines.engine.needs import Obstacle
from marl_baselines.engine.one_run import Phase, build, call
from marl_baselines.engine.recording import record
from marl_baselines.engine.rng import RunRng
from marl_baselines.engine.stack import Stack
from marl_baselines.engine.state import slots, tensors_of, values_of
from marl_baselines.envs.global_random import GENERATORS, OwnRandomness
from marl_baselines.errors import UserError
from marl_baselines.networks import Target
from marl_baselines.spec import EnvSpec

Function = Callable[..., Any]  # of an algorithm, and then of trees of tensors


class Alone:
    """One run, whose own module is called."""

    def __init__(self, module: Algorithm, backend: Backend, obstacle: Obstacle | None) -> None:
        self.module, self.backend, self.obstacle = module, backend, obstacle
        self.randomness = OwnRandomness(GENERATORS if obstacle else ())
        for tensor in tensors_of(module).values():
            tensor.data = tensor.data.to(backend.device)

    def tensors(self) -> Iterator[tuple[str, Tensor]]:
        """Yield views [1, ...]. A number that the module counts with is read back once filled."""
        yield from ((name, x.detach()[None]) for name, x in tensors_of(self.module).items())
        for path in self.obstacle.counters if self.obstacle else ():
            holder, key, value = slots(self.module)[path]
            yield path, (number := torch.tensor([value], dtype=torch.float64))
            holder[key] = value if number == value else _like(value, float(number))

    def __call__(self, function: Function, phase: Phase, *args: Any) -> Any:
        args, device = tree_map(lambda x: x[0], args), self.backend.device
        if self.obstacle:  # it may draw from any global generator
            self.randomness.seed(int(args[0]) % 2**63)
        with self.randomness, nullcontext() if device == "cpu" else torch.device(device):
            output = call(self.module, function, phase, self.backend.precision, *args)
        return tree_map(lambda x: x[None], output)


def _like(old: Any, number: float) -> Any:
    return type(old)(number) if number.is_integer() else number


class Stacked:
    """Runs whose modules differ only in their tensors. `module` stays behind, as their pattern."""

    def __init__(self, modules: Sequence[Algorithm], backend: Backend) -> None:
        self.module, self.backend = modules[0], backend
        if name := first_difference(modules):
            raise UserError(
                f"{name} differs between runs that train as one stack; keep an option that is "
                "marked PerRun as the tensor that it is, or drop the mark"
            )
        each = [tensors_of(module) for module in modules]
        self.state = {
            name: torch.stack([own[name].detach() for own in each]).to(backend.device)
            for name in each[0]
        }
        self.by_id = {id(tensor): self.state[name] for name, tensor in each[0].items()}
        self.graphs: dict[Any, Function] = {}

    def tensors(self) -> Iterator[tuple[str, Tensor]]:
        return iter(self.state.items())

    def __call__(self, function: Function, phase: Phase, *args: Any) -> Any:
        key = function, *(x.shape for x in leaves(args))
        if key not in self.graphs:
            self.graphs[key] = self._mapped(function, phase, args)
        return self.graphs[key](leaves(args))

    def _mapped(self, function: Function, phase: Phase, args: Any) -> Function:
        examples = tree_map(lambda x: torch.zeros(x.shape[1:], dtype=x.dtype), args)
        one_call = partial(call, self.module, function, phase, self.backend.precision, *examples)
        recording = record(one_call, dry=True)
        passes.for_any_strides(recording.graph)
        output, graph, inputs = recording.output, recording.module(), recording.inputs
        with torch.no_grad():  # vmap cannot write a run's values into a tensor made for all
            recording = record(lambda: functionalize(graph)(*inputs), dry=True)
        passes.for_any_strides(recording.graph)
        passes.without_copy(recording.graph)
        passes.to_device(recording.graph, torch.device(self.backend.device))
        places = {id(example): at for at, example in enumerate(leaves(examples))}
        sources = [places.get(id(x), self.by_id.get(id(x))) for x in recording.inputs]
        constants = [
            x.detach().to(self.backend.device) if source is None else source
            for x, source in zip(recording.inputs, sources, strict=True)
        ]
        in_dims = tuple(None if source is None else 0 for source in sources)
        stacked = vmap(recording.module().forward, in_dims)

        def mapped(given: list[Tensor]) -> Any:
            with warnings.catch_warnings(action="ignore"):  # that vmap loops over some operator
                outputs = stacked(*(given[x] if isinstance(x, int) else x for x in constants))
            return with_leaves(output, outputs)

        return mapped


def first_difference(modules: Sequence[Algorithm]) -> str:
    """Name a Python value in which the modules differ, apart from their configs' own."""
    first, *others = (values_of(slots(module)) for module in modules)
    names = (x for other in others for x in {**first, **other} if first.get(x) != other.get(x))
    return next((name for name in names if "config" not in name.split(".")), "")


class Runs:
    """All runs of a stack, in groups that have one strategy each."""

    def __init__(self, stack: Stack, spec: EnvSpec) -> None:
        self.groups: list[tuple[slice, Alone | Stacked]] = []
        start = 0
        for explore, alike in groupby(stack.runs, lambda run: run.explore):
            modules = [build(spec, run) for run in alike]
            obstacle = stack.needs.obstacles.get(explore)
            if obstacle or (len(modules) == 1 and stack.backend.device == "cpu"):
                groups = [(1, Alone(module, stack.backend, obstacle)) for module in modules]
            else:
                groups = [(len(modules), Stacked(modules, stack.backend))]  # type: ignore[list-item]
            for count, group in groups:
                self.groups.append((slice(start, start := start + count), group))

    def call(self, function: Function, phase: Phase, rng: RunRng, step: Tensor, *args: Any) -> Any:
        """Return `function(algorithm, *args)` of every run. Tensors in `args` are [R, ...]."""
        keys = rng.keys()
        args = keys, step.expand(len(keys)), *args
        if len(self.groups) == 1:
            return self.groups[0][1](function, phase, *args)
        outputs = [
            group(function, phase, *tree_map(lambda x, runs=runs: x[runs], args))
            for runs, group in self.groups
        ]
        return tree_map(lambda *parts: torch.cat(parts), *outputs)

    def tensors(self) -> Iterator[tuple[str, Tensor]]:
        """Yield views of all that a checkpoint holds, named by the first run of their group."""
        for runs, group in self.groups:
            for name, tensor in group.tensors():
                if "config" not in name.split("."):
                    yield f"{runs.start}.{name}", tensor

    def snapshot(self, run: int) -> Iterator[tuple[str, Tensor]]:
        """Yield views of what one run needs to act: no optimiser, target or transient buffer."""
        runs, group = next(pair for pair in self.groups if run < pair[0].stop)
        modules = group.module.named_modules()
        left_out = ("optimizer.", *(f"{name}." for name, x in modules if isinstance(x, Target)))
        transient = dict(group.module.named_buffers()).keys() - group.module.state_dict().keys()
        for name, tensor in group.tensors():
            if not (name.startswith(left_out) or name in transient or "config" in name.split(".")):
                yield name, tensor[run - runs.start]

    def failed(self) -> list[bool]:
        """Say of each run whether it has diverged. A loss of NaN leaves such weights for good."""
        failed = []
        for _, group in self.groups:
            trained = {name for name, x in group.module.named_parameters() if x.requires_grad}
            weights = [x.reshape(len(x), -1) for name, x in group.tensors() if name in trained]
            finite = torch.stack([x.isfinite().all(1) for x in weights]).all(0)
            failed += finite.logical_not().tolist()
        return failed
