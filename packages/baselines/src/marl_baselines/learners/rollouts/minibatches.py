"""A rollout, kept for several steps of an optimiser. Each takes some of the environments."""

from collections.abc import Mapping

import torch
from torch import Tensor

from marl_baselines.config.rollouts import RolloutConfig
from marl_baselines.learners.stack import Stack
from marl_baselines.nn.backend import in_memory


class Minibatches:
    """Each epoch deals the environments out anew. All are over before a checkpoint is saved."""

    def __init__(
        self, stack: Stack, epochs: int, count: int, shapes: Mapping[str, tuple[int, int]]
    ) -> None:
        """`shapes` has each field's steps and features."""
        runs, self.envs = len(stack.runs), stack.config_as(RolloutConfig).envs
        self.fields = {
            name: torch.empty(runs, stack.team.agents, size, steps, self.envs, device=stack.device)
            for name, (steps, size) in shapes.items()
        }
        shape = runs, epochs * count, self.envs // count
        self.order = torch.zeros(shape, dtype=torch.int64, device=stack.device)
        self.turn = torch.zeros(1, dtype=torch.int64, device=stack.device)
        self.epochs, self.keys = epochs, stack.keys("minibatches")

    def fill(self, step: Tensor, **values: Tensor) -> None:
        """Take [R, N, T, E, F], where T and E may be one axis, and an F of 1 may be missing."""
        for name, field in self.fields.items():
            runs, agents, size, steps, envs = field.shape
            field.copy_(values[name].reshape(runs, agents, steps, envs, size).movedim(-1, 2))
        lots = self.keys.at(step).uniform((self.epochs, self.envs))
        self.order.copy_(lots.argsort(stable=True).view_as(self.order))

    def next(self) -> dict[str, Tensor]:
        """Return the fields of the next minibatch, each [R, N, T * envs, F]."""
        chosen = self.order.index_select(1, self.turn % self.order.shape[1])[:, None, None]
        self.turn.add_(1)
        return {
            name: in_memory(x.gather(-1, chosen.expand(*x.shape[:-1], -1))).flatten(3).mT
            for name, x in self.fields.items()
        }
