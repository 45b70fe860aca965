"""Transitions, as learners and strategies get them."""

from typing import NamedTuple

import torch
from torch import Tensor


class Batch(NamedTuple):
    obs: Tensor  # [R, N, B, D]
    action: Tensor  # [R, N, B, A], one-hot or continuous
    reward: Tensor  # [R, N, B]
    next_obs: Tensor  # [R, N, B, D]; after a time-out, the episode's true last observation
    terminated: Tensor  # [R, N or 1, B] bool; where set, that agent has no future
    present: Tensor  # [R, N or 1, B]; the weight of an agent's loss; 0 where it had left
    horizon: Tensor | None = None  # [R, 1, B]: steps from `obs` to `next_obs`, if not always 1

    def of(self, runs: slice) -> "Batch":
        return Batch(*[x if x is None else x[runs] for x in self])  # type: ignore[arg-type]

    def span(self, first: int, count: int) -> "Batch":
        return Batch(*[x if x is None else x.narrow(2, first, count) for x in self])  # type: ignore[arg-type]

    def own_means(self, values: Tensor, agents: slice) -> Tensor:
        """Weigh some agents' losses [R, n, B] by `present`. Returns each one's mean [R, n]."""
        return (self.present.expand_as(self.reward)[:, agents] * values).mean(-1)

    def mean(self, values: Tensor) -> Tensor:
        """Average [R, N, B] over the agents that acted. Returns [R, 1]."""
        return weighted_mean(values, self.present.expand_as(values))


class Window(NamedTuple):
    """T steps in a row from each of B environments. Episodes may begin and end anywhere in it."""

    steps: Batch  # of T * B transitions, the first step of all environments first
    follows: Tensor  # [R, 1, T, B] bool: the step goes on from the one before it
    cut: Tensor | None = None  # [R, 1, T * B] bool: an n-step target bootstraps after this step

    def weighted(self, weights: Tensor) -> "Window":
        """Scale the losses of each environment's steps by `weights` [R, B]."""
        present = self.steps.present * weights.repeat(1, self.follows.shape[2])[:, None]
        return self._replace(steps=self.steps._replace(present=present))

    def mean_size(self, errors: Tensor) -> Tensor:
        """Return [R, B] for the errors [R, N or 1, steps * B] of its `transitions`."""
        counts = self.steps.present[..., : errors.shape[2]] > 0
        counted = torch.broadcast_tensors(torch.where(counts, errors.abs(), 0.0), counts)
        total, count = (x.unflatten(2, (-1, self.follows.shape[3])).sum((1, 2)) for x in counted)
        return torch.div(total, count.clamp(min=1))

    def transitions(self, lookahead: int, gamma: Tensor) -> Batch:
        """Join every `lookahead` steps in a row into one, as far as their episode goes."""
        size, follows = self.follows.shape[-1], self.follows.flatten(2)
        count = follows.shape[-1] - (lookahead - 1) * size
        total, going = self.steps.span(0, count), torch.ones_like(follows[..., :count])
        horizon = going.float()
        for ahead in range(1, lookahead):
            step = self.steps.span(ahead * size, count)
            going = going & follows.narrow(2, ahead * size, count)
            if self.cut is not None:
                going = going & ~self.cut.narrow(2, (ahead - 1) * size, count)
            horizon = horizon + going
            total = total._replace(
                reward=total.reward + (going & ~total.terminated) * gamma**ahead * step.reward,
                next_obs=torch.where(going[:, :, None], step.next_obs.mT, total.next_obs.mT).mT,
                terminated=total.terminated | (going & step.terminated),
                horizon=horizon,
            )
        return total


def bootstrapped(batch: Batch, next_q: Tensor, gamma: Tensor) -> Tensor:
    """Return r + gamma Q', or r alone after termination. A time-out still bootstraps."""
    discount = gamma if batch.horizon is None else gamma**batch.horizon
    return batch.reward + discount * torch.where(batch.terminated, 0.0, next_q)  # [R, N, B]


def or_teammates(values: Tensor, present: Tensor) -> Tensor:
    """Give agents that have left the mean of the others' values [R, N, ...] of one reward.

    The team's later rewards count for such an agent, but it observes nothing to value them by.
    """
    total = torch.where(present, values, 0.0).sum(1, keepdim=True)
    return torch.where(present, values, total / present.sum(1, keepdim=True).clamp(min=1))


def joined(per_agent: Tensor) -> Tensor:
    """Lay the agents' features [R, N, B, F] side by side, as [R, 1, B, N * F]."""
    return per_agent.mT.flatten(1, 2)[:, None].mT


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """Average each run's values [R, ...]. Returns [R, 1], and 0 where nothing counts."""
    axes = tuple(range(1, values.dim()))
    return ((values * weights).sum(axes) / weights.sum(axes).clamp(min=1))[:, None]
