"""A copy of any module for each agent, called as one."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap

from marl_baselines.batch import leaves, tree_map

ALL = slice(None)


class PerAgent(nn.Module):
    """Holds `copies` of the module that `make` returns. With one copy, all agents share it.

    With more, each parameter and buffer of `module` gains a first axis for the copies.
    `copies` may also list the number of each agent's copy, so that a group shares one.
    """

    def __init__(self, make: Callable[[], nn.Module], copies: int | Sequence[int]) -> None:
        super().__init__()
        self.owners = list(range(copies) if isinstance(copies, int) else copies)
        self.copies, self.module = max(self.owners) + 1, make()
        others = [_tensors(make()) for _ in range(self.copies - 1)]
        for name, tensor in _tensors(self.module).items() if others else ():
            tensor.data = torch.stack([tensor.data, *(other[name].data for other in others)])

    def forward(self, *inputs: Any, batch_dims: int | None = None, agents: slice = ALL) -> Any:
        """Give copy i the inputs [i] as one flat batch, and return its outputs as [i].

        The inputs have `batch_dims` axes after the agents', by default all but their last.
        `agents` selects the copies that they are for.
        """
        first = leaves(inputs)[0]
        shape = first.shape[: first.dim() - 1 if batch_dims is None else 1 + batch_dims]
        weights = _tensors(self.module)
        if self.copies == 1 or not weights:
            if torch.compiler.is_exporting() and len(shape) == 2:
                # it can split [B * N], but not [N * B], for any B
                outputs = self.module(*tree_map(lambda x: x.transpose(0, 1).flatten(0, 1), inputs))
                return tree_map(lambda x: x.unflatten(0, shape[::-1]).transpose(0, 1), outputs)
            outputs = self.module(*tree_map(lambda x: x.flatten(0, len(shape) - 1), inputs))
            return tree_map(lambda x: x.unflatten(0, shape), outputs)
        if self.owners != list(range(self.copies)):
            owners = self.owners[agents]
            weights = {name: torch.stack([x[at] for at in owners]) for name, x in weights.items()}
        elif agents != ALL:
            weights = {name: weight[agents] for name, weight in weights.items()}
        outputs = self._each(weights, tree_map(lambda x: x.flatten(1, len(shape) - 1), inputs))
        return tree_map(lambda x: x.unflatten(1, shape[1:]), outputs)

    def _each(self, weights: dict[str, Tensor], inputs: tuple[Any, ...]) -> Any:
        def call(weights: dict[str, Tensor], inputs: tuple[Any, ...]) -> Any:
            return functional_call(self.module, weights, inputs)

        if not torch.compiler.is_exporting():
            # vmap refuses some operators, such as nn.GRU's. The loop raises any real error.
            with suppress(RuntimeError):
                return vmap(call, randomness="different")(weights, inputs)
        copies = range(len(leaves(inputs)[0]))
        outputs = [call(*tree_map(lambda x, i=i: x[i], (weights, inputs))) for i in copies]
        return tree_map(lambda *each: torch.stack(each), *outputs)


def _tensors(module: nn.Module) -> dict[str, Tensor]:
    return dict(chain(module.named_parameters(), module.named_buffers()))
