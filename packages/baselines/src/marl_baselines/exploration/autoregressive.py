"""MADDPG-AR: agents choose in turn, each knowing the earlier choices (thesis, Algorithm 5)."""

from collections.abc import Mapping

import torch
from torch import Tensor

from marl_baselines.exploration.protocol import Objective, Policy, Setup
from marl_baselines.exploration.thompson import Thompson
from marl_baselines.nn.batch import joined
from marl_baselines.nn.mlp import Mlp
from marl_baselines.nn.rng import RunRng


class Autoregressive(Thompson):
    """The first agent uses its actor, and each other one a conditional actor of its own.

    The conditional actors only gather experience: targets and execution use the plain ones.
    """

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        agents, obs_size, actions = self.team.agents, self.team.obs_size, self.team.actions
        self.followers = setup.network("followers", agents - 1, obs_size + (agents - 1) * actions)

    def act(self, actor: Mlp, obs: Tensor, step: Tensor, rng: RunRng) -> Tensor:
        return self.coordinated(actor, obs, rng)

    def modes(self) -> Mapping[str, Policy]:
        return {**super().modes(), "coordinated": self.coordinated}

    def coordinated(self, actor: Mlp, obs: Tensor, rng: RunRng) -> Tensor:
        actions = self.dropout(actor[:, :1], obs[:, :1], rng)  # [R, agents so far, E]
        for agent in range(1, self.team.agents):
            inputs = self.conditioned(obs, self.actions.encoded(actions), agent)
            action = self.dropout(self.followers.mlp[:, agent - 1 : agent], inputs, rng)
            actions = torch.cat([actions, action], dim=1)
        return actions

    def learn(self, objective: Objective, rng: RunRng) -> None:
        """Equation 4.3: train like any actor, with the earlier actions from the replay."""
        if self.team.agents == 1:
            return
        obs, actions = objective.batch.obs, objective.batch.action
        inputs = [self.conditioned(obs, actions, agent) for agent in range(1, self.team.agents)]
        stacked = torch.cat(inputs, dim=1)  # [R, N - 1, B, D + (N - 1) A]
        self.followers.minimise(
            lambda actor: objective.loss(self.sample(actor, stacked, rng), rng, first_agent=1)
        )

    def conditioned(self, obs: Tensor, actions: Tensor, agent: int) -> Tensor:
        """Return an agent's observation, the encoded actions before it, and zeros for the rest."""
        known = torch.cat([obs[:, agent : agent + 1].mT, joined(actions[:, :agent]).mT], dim=-2)
        unknown = (self.team.agents - 1 - agent) * self.team.actions
        return torch.nn.functional.pad(known, (0, 0, 0, unknown)).mT
