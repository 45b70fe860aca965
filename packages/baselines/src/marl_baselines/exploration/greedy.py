"""No exploration at all, which the other strategies build on, and MADDPG's original one."""

from collections.abc import Mapping

import torch
from torch import Tensor

from marl_baselines.envs.team import Team
from marl_baselines.exploration.protocol import Objective, Policy, Setup
from marl_baselines.nn.mlp import Masks, Mlp
from marl_baselines.nn.rng import RunRng


class Greedy:
    """Each agent takes its actor's best action."""

    def __init__(self, setup: Setup) -> None:
        self.team = setup.team
        self.eval_noise = setup.option("eval_noise")

    def act(self, actor: Mlp, obs: Tensor, step: Tensor, rng: RunRng) -> Tensor:
        return self.greedy(actor, obs, rng)

    def masks(self, actor: Mlp, obs: Tensor, rng: RunRng) -> Masks | None:
        return None

    def learn(self, objective: Objective, rng: RunRng) -> None:
        """There is nothing to train."""

    def modes(self) -> Mapping[str, Policy]:
        return {"greedy": self.greedy, "noisy": self.noisy}

    def greedy(self, actor: Mlp, obs: Tensor, rng: RunRng) -> Tensor:
        return actor(obs).argmax(-1)

    def noisy(self, actor: Mlp, obs: Tensor, rng: RunRng) -> Tensor:
        actions = self.greedy(actor, obs, rng)
        slips = rng.uniform(actions.shape[1:]) < self.eval_noise
        return torch.where(slips, uniform_actions(self.team, obs, rng), actions)


class Gumbel(Greedy):
    """Each agent samples from the softmax of its logits (Lowe et al. 2017; thesis, Algorithm 3)."""

    def act(self, actor: Mlp, obs: Tensor, step: Tensor, rng: RunRng) -> Tensor:
        logits = actor(obs)  # [R, N, E, A]
        return (logits + rng.gumbel(logits.shape[1:])).argmax(-1)


def uniform_actions(team: Team, obs: Tensor, rng: RunRng) -> Tensor:
    """Draw [R, N, E] actions, each uniform over those that are legal."""
    if not team.masked:
        return rng.integers(team.actions, obs.shape[1:3])
    legal = obs[..., team.legal]
    return (rng.uniform(legal.shape[1:]) * legal).argmax(-1)
