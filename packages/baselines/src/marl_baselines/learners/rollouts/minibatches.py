"""A rollout, kept for several steps of an optimiser. Each takes some of the environments."""

from collections.abc import Mapping

import torch
from torch import Tensor

from marl_baselines.config.rollouts import RolloutConfig
from marl_baselines.learners.stack import Stack


class Minibatches:
    """Every pass is over before a checkpoint, so none of this is saved."""

    def __init__(
        self, stack: Stack, count: int, sizes: Mapping[str, int], steps: int | None = None
    ) -> None:
        config = stack.config_as(RolloutConfig)
        front = count, len(stack.runs), stack.team.agents
        back = steps or config.rollout, config.envs // count
        self.fields = {
            name: torch.empty(*front, size, *back, device=stack.device)
            for name, size in sizes.items()
        }
        self.count, self.turn = count, torch.zeros(1, dtype=torch.int64, device=stack.device)

    def fill(self, **values: Tensor) -> None:
        """Take [R, N, T, E, F], where T and E may be one axis, and an F of 1 may be missing."""
        for name, field in self.fields.items():
            count, runs, agents, size, steps, envs = field.shape
            parts = values[name].reshape(runs, agents, steps, count, envs, size)
            field.copy_(parts.permute(3, 0, 1, 5, 2, 4))

    def next(self) -> dict[str, Tensor]:
        """Return the fields of the next minibatch, each [R, N, T * envs, F]."""
        turn = self.turn % self.count
        self.turn.add_(1)
        return {name: x.index_select(0, turn)[0].flatten(3).mT for name, x in self.fields.items()}
