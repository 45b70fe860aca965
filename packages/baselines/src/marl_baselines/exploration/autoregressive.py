"""MADDPG-AR: agents choose in turn, each knowing the earlier choices (thesis, Algorithm 5)."""

from collections.abc import Mapping

import torch
from torch import Tensor

from marl_baselines.exploration.protocol import Objective, Policy, Setup
from marl_baselines.exploration.thompson import Thompson, of_agent
from marl_baselines.nn.mlp import Masks, Mlp
from marl_baselines.nn.rng import RunRng


class Autoregressive(Thompson):
    """The first agent in `order` uses its actor, and each other a conditional actor of its own.

    The conditional actors only gather experience: targets and execution use the plain ones.
    """

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        agents, obs_size, actions = self.team.agents, self.team.obs_size, self.team.actions
        self.order = list(setup.config.order or range(agents))
        self.following = sorted(self.order[1:])  # whose conditional actors these are
        self.followers = setup.network("followers", agents - 1, obs_size + (agents - 1) * actions)

    def modes(self) -> Mapping[str, Policy]:
        return {**super().modes(), "coordinated": self.together}

    def together(self, actor: Mlp, obs: Tensor, rng: RunRng, held: Masks = ()) -> Tensor:
        first = slice(self.order[0], self.order[0] + 1)
        chosen = [self.dropout(actor[:, first], obs[:, first], rng, of_agent(held, first.start))]
        for agent in self.order[1:]:
            inputs = self.conditioned(obs, [self.actions.encoded(x) for x in chosen], agent)
            own = self.following.index(agent)
            follower = self.followers.mlp[:, own : own + 1]
            chosen.append(self.dropout(follower, inputs, rng, of_agent(held, agent)))
        return torch.cat([chosen[self.order.index(agent)] for agent in sorted(self.order)], dim=1)

    def learn(self, objective: Objective, rng: RunRng) -> None:
        """Equation 4.3: train like any actor, with the earlier actions from the replay."""
        if not self.following:
            return
        obs, leader = objective.batch.obs, self.order[0]
        played = [objective.batch.action[:, agent : agent + 1] for agent in self.order]
        inputs = [self.conditioned(obs, played[: self.order.index(x)], x) for x in self.following]
        stacked = torch.cat(inputs, dim=1)  # [R, N - 1, B, D + (N - 1) A]

        def loss(actor: Mlp) -> Tensor:
            logits = self.sample(actor, stacked, rng)
            spans = [(logits[:, :leader], 0), (logits[:, leader:], leader + 1)]
            return torch.cat([objective.loss(x, rng, at) for x, at in spans if x.shape[1]], dim=1)

        self.followers.minimise(loss)

    def conditioned(self, obs: Tensor, earlier: list[Tensor], agent: int) -> Tensor:
        """Return an agent's observation, the encoded actions before it, and zeros for the rest."""
        known = torch.cat([x.mT for x in (obs[:, agent : agent + 1], *earlier)], dim=-2)
        unknown = (self.team.agents - 1 - len(earlier)) * self.team.actions
        return torch.nn.functional.pad(known, (0, 0, 0, unknown)).mT
