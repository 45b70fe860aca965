"""Auto-regressive exploration with no fixed order (thesis, section 4.3.1)."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import torch
from torch import Tensor

from marl_baselines.exploration.protocol import Objective, Policy, Setup
from marl_baselines.exploration.thompson import Thompson, of_agent
from marl_baselines.nn.mlp import Masks, Mlp
from marl_baselines.nn.rng import RunRng


class Unordered(Thompson, ABC):
    """Every agent has a conditional actor, with a place for each agent's action."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        agents = self.team.agents
        inputs = self.team.obs_size + agents * self.team.actions
        self.conditionals = setup.network("conditionals", agents, inputs)

    @abstractmethod
    def known(self, obs: Tensor, rng: RunRng) -> Tensor:
        """Return [R or 1, N, N, B or 1]: whether agent i knows the action of agent j."""

    def conditioned(self, obs: Tensor, encoded: Tensor, known: Tensor) -> Tensor:
        """Return each agent's observation and the actions that it knows. The rest are zeros."""
        seen = (encoded.mT[:, None] * known[:, :, :, None]).flatten(2, 3)
        return torch.cat([obs.mT, seen], dim=-2).mT

    def learn(self, objective: Objective, rng: RunRng) -> None:
        obs = objective.batch.obs
        inputs = self.conditioned(obs, objective.batch.action, self.known(obs, rng))
        self.conditionals.minimise(
            lambda actor: objective.loss(self.sample(actor, inputs, rng), rng)
        )

    def modes(self) -> Mapping[str, Policy]:
        return {**super().modes(), "coordinated": self.together}


class RandomOrder(Unordered):
    """Agents choose in turn, in an order that is drawn anew for each step and environment."""

    def known(self, obs: Tensor, rng: RunRng) -> Tensor:
        lots = rng.uniform(obs.shape[1:3])
        return lots[:, None] < lots[:, :, None]

    def together(self, actor: Mlp, obs: Tensor, rng: RunRng, held: Masks = ()) -> Tensor:
        known = self.known(obs, rng)
        actions = self.dropout(actor, obs, rng, held)  # those who are first keep theirs
        for turn in range(1, self.team.agents):
            inputs = self.conditioned(obs, self.actions.encoded(actions), known)
            answers = self.dropout(self.conditionals.mlp, inputs, rng, held)
            actions = self.actions.where(known.sum(2) == turn, answers, actions)
        return actions


class Gibbs(Unordered):
    """All start from their actors. Then each in turn answers all the others, for some sweeps."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.sweeps = setup.config.sweeps

    def known(self, obs: Tensor, rng: RunRng) -> Tensor:
        return ~torch.eye(self.team.agents, dtype=torch.bool, device=obs.device)[None, ..., None]

    def together(self, actor: Mlp, obs: Tensor, rng: RunRng, held: Masks = ()) -> Tensor:
        known, actions = self.known(obs, rng), self.dropout(actor, obs, rng, held)
        for agent in [*range(self.team.agents)] * self.sweeps:
            own = slice(agent, agent + 1)
            inputs = self.conditioned(obs[:, own], self.actions.encoded(actions), known[:, own])
            answer = self.dropout(self.conditionals.mlp[:, own], inputs, rng, of_agent(held, agent))
            actions = self.actions.where(known[:, agent], actions, answer)
        return actions
