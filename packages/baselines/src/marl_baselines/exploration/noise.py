"""Noise on continuous actions, which shrinks on the schedule of epsilon."""

import torch
from torch import Tensor

from marl_baselines.exploration.greedy import Greedy
from marl_baselines.exploration.protocol import Setup
from marl_baselines.nn.actions import Quantities
from marl_baselines.nn.mlp import Mlp
from marl_baselines.nn.rng import RunRng

PULL = 0.15  # of the Ornstein-Uhlenbeck process towards 0, per step


class Gaussian(Greedy):
    """Adds fresh normal noise to each action."""

    continuous = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        names = "noise_start", "noise_end", "epsilon_last_step"
        self.start, self.end, self.last_step = (setup.option(name)[..., None] for name in names)

    def act(self, actor: Mlp, obs: Tensor, step: Tensor, rng: RunRng) -> Tensor:
        assert isinstance(self.actions, Quantities)
        best = self.greedy(actor, obs, rng)
        scale = self.start.lerp(self.end, (step / self.last_step).clamp(max=1.0))
        return self.actions.kept(best + scale * self.noise(rng.normal(best.shape[1:])), obs)

    def noise(self, fresh: Tensor) -> Tensor:
        return fresh


class OrnsteinUhlenbeck(Gaussian):
    """Adds noise that drifts, so that agents keep to a course (Lillicrap et al. 2016)."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        shape = len(self.start), self.team.agents, setup.config.envs, self.team.actions
        self.drift = setup.keep("drift", torch.zeros(shape))

    def noise(self, fresh: Tensor) -> Tensor:
        return self.drift.mul_(1 - PULL).add_(fresh)
