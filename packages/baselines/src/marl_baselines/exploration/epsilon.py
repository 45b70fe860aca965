"""Epsilon-greedy, with a coin for each agent or one for the team (thesis, Algorithm 4)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from marl_baselines.batch import Observation
from marl_baselines.config.base import EpsilonConfig, Fraction, PerRun
from marl_baselines.exploration.layered import Layer
from marl_baselines.functional import linear_schedule


def epsilon_at(step: Tensor, config: EpsilonConfig) -> Tensor:
    return linear_schedule(config.epsilon_start, config.epsilon_last, step, config.epsilon_steps)


class Epsilon(Layer):
    """Follows another strategy, but with probability epsilon each agent acts uniformly."""

    centralised = False

    @dataclass(frozen=True, kw_only=True)
    class Config(EpsilonConfig):
        epsilon_end: PerRun[Fraction] = 0.01

    def perturb(self, action: Tensor, seen: Observation, step: Tensor) -> Tensor:
        agents, envs = seen.active.shape
        coins = torch.rand(1 if self.centralised else agents, envs)
        explores = coins < epsilon_at(step, self.config)
        return self.actions.where(explores, self.actions.uniform(seen), action)


class CentralEpsilon(Epsilon):
    """One coin decides for the whole team. On heads, each agent draws its own uniform action."""

    centralised = True
