"""Boltzmann exploration: a softmax that cools down (Sutton and Barto 2018, section 2.8)."""

from dataclasses import dataclass

from torch import Tensor

from marl_baselines.batch import Observation
from marl_baselines.config.base import PerRun, Positive
from marl_baselines.exploration.greedy import Actor, Greedy
from marl_baselines.functional import linear_schedule


class Boltzmann(Greedy):
    """Each agent samples from the softmax of its logits or Q-values, over a temperature."""

    continuous = False

    @dataclass(frozen=True, kw_only=True)
    class Config:
        temperature_start: PerRun[Positive] = 3.0
        """The temperature of `boltzmann` at step 0, in the units of the logits or Q-values."""
        temperature_end: PerRun[Positive] = 0.3
        """The temperature from `epsilon_steps` on. It falls linearly."""

    def act(self, actor: Actor, seen: Observation, step: Tensor) -> Tensor:
        start, end = self.config.temperature_start, self.config.temperature_end
        temperature = linear_schedule(start, end, step, self.config.epsilon_steps)
        return self.actions.distribution(actor(seen) / temperature).sample()
