"""The latest T steps of every environment, and the returns that follow from them."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from marl_baselines.nn.batch import or_teammates, weighted_mean


class Rollout(NamedTuple):
    """Episodes may begin and end anywhere in it."""

    obs: Tensor  # [R, N, T + 1, E, D], scaled
    fresh: Tensor  # [R, N, T + 1, E] bool: the agent has no past in this episode
    memory: Tensor  # [R, N, T + 1, E, M]: as the step before left it while acting
    action: Tensor  # [R, N, T, E]
    label: Tensor  # [R, N, T, E]: the right action, where the environment tells it
    reward: Tensor  # [R, N, T, E]
    present: Tensor  # [R, N, T, E]: 1 where the agent acted
    terminated: Tensor  # [R, N, T, E] bool: the agent has no future
    timed_out: Tensor  # [R, N or 1, T, E] bool
    last_obs: Tensor | None  # [R, N, T, E, D], read where `timed_out`; None if that is nowhere
    step: Tensor  # [], of the run at its end
    stays: Tensor | None = (
        None  # [R, N, T, E] bool: if not, its teammates' values stand for its own
    )

    def as_a_team(self) -> "Rollout":
        """Let the episode go on for agents that have left, as they learn from the team's reward."""
        over = self.terminated.all(1, keepdim=True).expand_as(self.terminated)
        return self._replace(terminated=over, stays=~self.terminated)

    def recalled(self) -> Tensor:
        """Return the memory with which each observation was met."""
        return self.memory * ~self.fresh[..., None]

    def unroll(
        self, step: Callable[[int, Tensor], tuple[Tensor, Tensor]], memory: Tensor, steps: int
    ) -> tuple[Tensor, Tensor]:
        """Repeat `step(t, memory) -> output, memory`. Return both, with time as the third axis."""
        outputs, memories = [], []
        for t in range(steps):
            output, memory = step(t, memory * ~self.fresh[:, :, t, :, None])
            outputs.append(output)
            memories.append(memory)
        return torch.stack(outputs, dim=2), torch.stack(memories, dim=2)

    def values_after(
        self, values: Tensor, value_of: Callable[[Tensor, Tensor], Tensor], memories: Tensor
    ) -> Tensor:
        """Return the value of what each step led to, from the `values` of all T + 1 observations.

        After a time-out that is `value_of` the true last observation and the step's memory.
        """
        after = values[:, :, 1:]
        if self.last_obs is not None:
            after = torch.where(self.timed_out, value_of(self.last_obs, memories), after)
        if self.stays is not None:
            after = or_teammates(after, self.stays)
        return torch.where(self.terminated, 0.0, after)

    def returns(
        self, reward: Tensor, after: Tensor, gamma: Tensor, trace: Tensor | float
    ) -> Tensor:
        """Return lambda-returns (Sutton 1988), with `trace` as lambda. `gamma` is [R, 1, 1]."""
        goes_on, returns = ~(self.terminated | self.timed_out) * trace, []
        future = after[:, :, -1]
        for t in range(reward.shape[2] - 1, -1, -1):
            future = reward[:, :, t] + gamma * after[:, :, t].lerp(future, goes_on[:, :, t])
            returns.append(future)
        return torch.stack(returns[::-1], dim=2)

    def mean(self, values: Tensor) -> Tensor:
        """Average [R, N, T, E] over the agents that acted. Returns [R, 1]."""
        return weighted_mean(values, self.present)

    def own_means(self, values: Tensor) -> Tensor:
        """Average [R, N, T, E] over the steps on which each agent acted. Returns [R, N]."""
        return (values * self.present).sum((2, 3)) / self.present.sum((2, 3)).clamp(min=1)
