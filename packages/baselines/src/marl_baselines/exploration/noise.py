"""Noise on continuous actions, which shrinks on the schedule of epsilon."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from marl_baselines.batch import Observation
from marl_baselines.config.base import PerRun, Weight
from marl_baselines.exploration.layered import Layer
from marl_baselines.functional import linear_schedule
from marl_baselines.spec import EnvSpec

THETA = 0.15  # the pull of the Ornstein-Uhlenbeck process towards 0, per step


class Gaussian(Layer):
    """Adds fresh normal noise to each action."""

    continuous = True

    @dataclass(frozen=True, kw_only=True)
    class Config:
        noise_start: PerRun[Weight] = 0.3
        """The scale of the noise on continuous actions at step 0, for `gaussian` and `ou`."""
        noise_end: PerRun[Weight] = 0.05
        """The scale from `epsilon_steps` on. It falls linearly."""

    def perturb(self, action: Tensor, seen: Observation, step: Tensor) -> Tensor:
        config = self.config
        scale = linear_schedule(config.noise_start, config.noise_end, step, config.epsilon_steps)
        return torch.where(seen.action_mask, (action + scale * self.noise(seen)).clamp(-1, 1), -1.0)

    def noise(self, seen: Observation) -> Tensor:
        return torch.randn(seen.action_mask.shape)


class OrnsteinUhlenbeck(Gaussian):
    """Adds noise that drifts, so that agents keep to a course (Lillicrap et al. 2016)."""

    drift: Tensor

    def __init__(self, spec: EnvSpec, config: Any) -> None:
        super().__init__(spec, config)
        drift = torch.zeros(spec.n_agents, config.envs, spec.n_actions)
        self.register_buffer("drift", drift, persistent=False)

    def noise(self, seen: Observation) -> Tensor:
        return self.drift.mul_((1 - THETA) * ~seen.first[..., None]).add_(super().noise(seen))
