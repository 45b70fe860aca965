"""Algorithms that learn from their latest few steps."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from marl_baselines.algorithms.base import Algorithm
from marl_baselines.batch import Batch
from marl_baselines.config.base import Envs, Fraction, Names, PerRun, Positive, Rate
from marl_baselines.config.neural import Length, NeuralConfig
from marl_baselines.errors import UserError
from marl_baselines.functional import lambda_returns


class OnPolicy(Algorithm):
    """An algorithm that learns from rollouts. Its updates get a `Batch` of [N, T, E] steps.

    A subclass defines `act`, and `loss` or `update`. Episodes may begin and end anywhere in a
    rollout. With the options `epochs` and `minibatches`, it makes that many passes over a rollout,
    and updates on some of the environments at a time.
    """

    @dataclass(frozen=True, kw_only=True)
    class Config(NeuralConfig):
        strategies: ClassVar[tuple[str, ...]] = ("sample",)
        why_no_others = ": it can learn only from actions that its own policy drew"

        explore: Names = ("sample",)
        """It samples from its own policy."""
        envs: Envs = 32
        max_grad_norm: PerRun[Positive] = 10.0
        rollout: Length = 20
        """Steps of each environment per rollout. Backpropagation through time spans these."""
        lr: PerRun[Rate] = 1e-3
        """Adam's learning rate."""
        gamma: PerRun[Fraction] = 0.99
        """The discount factor."""

        def __post_init__(self) -> None:
            super().__post_init__()
            if self.last_step < (first := self.envs * self.rollout):
                raise UserError(
                    f"steps={self.steps} would end before the first update, at envs x rollout = "
                    f"{first}; raise steps"
                )
            if self.envs % (minibatches := getattr(self, "minibatches", 1)):
                raise UserError(
                    f"envs must be a multiple of minibatches, {minibatches}, got {self.envs}"
                )

    def prepare(self, rollout: Batch) -> dict[str, Tensor]:
        """Compute tensors [N, T, E, ...] once per rollout. Updates find them in `batch.extras`."""
        return {}

    def returns(self, rollout: Batch, next_value: Tensor, td_lambda: Tensor | float) -> Tensor:
        """Return the TD(lambda) targets [N, T, E], given the values of `rollout.next`."""
        ends = rollout.terminated, rollout.truncated
        next_value = self.bootstrap(rollout, next_value)
        if self.spec.turns:  # a return passes untouched through the steps of a wait
            td_lambda = torch.where(rollout.next.extras["turn"], td_lambda, 1.0)
        return lambda_returns(rollout.reward, next_value, *ends, rollout.discount, td_lambda)

    def unroll(
        self, step: Callable[[Batch], tuple[Tensor, Tensor]], rollout: Batch, hidden_state: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Repeat `step(seen) -> output, hidden_state` along a rollout, and stack both over time."""
        outputs, states = [], []
        for t in range(rollout.first.shape[1]):
            seen = rollout.at(t)
            seen = seen.replace(hidden_state=hidden_state * ~seen.first[..., None])
            output, hidden_state = step(seen)
            if self.spec.masked:
                hidden_state = hidden_state * seen.active[..., None]
            outputs.append(output)
            states.append(hidden_state)
        return torch.stack(outputs, dim=1), torch.stack(states, dim=1)
