"""Noise on continuous actions, which shrinks on the schedule of epsilon."""

import torch
from torch import Tensor

from marl_baselines.exploration.greedy import Greedy
from marl_baselines.exploration.layered import Layer
from marl_baselines.exploration.protocol import Setup, Strategy
from marl_baselines.exploration.schedule import Schedule
from marl_baselines.nn.actions import Quantities
from marl_baselines.nn.rng import RunRng

PULL = 0.15  # of the Ornstein-Uhlenbeck process towards 0, per step


class Gaussian(Layer):
    """Adds fresh normal noise to each action."""

    continuous = True

    def __init__(self, setup: Setup, inner: Strategy = Greedy) -> None:
        super().__init__(setup, inner)
        self.scale = Schedule(setup.option, "noise_start", "noise_end")

    def disturbed(self, actions: Tensor, obs: Tensor, step: Tensor, rng: RunRng) -> Tensor:
        assert isinstance(self.actions, Quantities)
        noise = self.scale(step)[..., None] * self.noise(rng.normal(actions.shape[1:]))
        return self.actions.kept(actions + noise, obs)

    def noise(self, fresh: Tensor) -> Tensor:
        return fresh


class OrnsteinUhlenbeck(Gaussian):
    """Adds noise that drifts, so that agents keep to a course (Lillicrap et al. 2016)."""

    def __init__(self, setup: Setup, inner: Strategy = Greedy) -> None:
        super().__init__(setup, inner)
        runs, team = len(setup.option("noise_start")), setup.team
        shape = runs, team.agents, setup.config.envs, team.actions
        self.drift = setup.keep("drift", torch.zeros(shape))

    def forget(self, ended: Tensor) -> None:
        super().forget(ended)
        self.drift.mul_(~ended[:, None, :, None])

    def noise(self, fresh: Tensor) -> Tensor:
        return self.drift.mul_(1 - PULL).add_(fresh)
