"""MADDPG (Lowe et al. 2017), as in section 3.3 of Christianos 2019.

Agent i has an actor mu_i(o_i), which gives logits, and a critic Q_i(o_1..o_N, a_1..a_N) over
one-hot actions. Both have target networks. Nothing is shared between agents. A continuous action is
the tanh of the actor's outputs.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from marl_baselines.algorithms.off_policy import DdpgConfig, OffPolicy
from marl_baselines.batch import Batch, join_agents
from marl_baselines.config.neural import CentralConfig, NormedConfig
from marl_baselines.functional import logit_size
from marl_baselines.networks import AgentNetwork, CentralCritic, Target
from marl_baselines.networks.per_agent import ALL
from marl_baselines.spec import EnvSpec


class Maddpg(OffPolicy):
    """MADDPG (Lowe et al. 2017): an actor and a centralised critic for each agent."""

    @dataclass(frozen=True, kw_only=True)
    class Config(DdpgConfig, NormedConfig, CentralConfig):
        spans_teams = True

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__(spec, config)
        self.actor = AgentNetwork(spec, config, spec.n_actions)
        self.critic = CentralCritic(spec, config, extra_inputs=spec.n_agents * spec.n_actions)
        self.target_actor, self.target_critic = Target(self.actor), Target(self.critic)

    def critic_loss(self, batch: Batch) -> Tensor:
        """Equation 3.7: the squared TD error, with the target actors' next actions."""
        next_logits = self.actions.mask(self.target_actor(batch.next), batch.next)
        next_action = self.actions.encode(self.actions.greedy(next_logits))  # [N, B, A]
        next_q = self.target_critic(batch.next, join_agents(next_action))[..., 0]  # [N, B]
        target = self.td_target(batch, next_q)
        q = self.critic(batch, join_agents(self.actions.encode(batch.action)))[..., 0]
        self.td_errors = errors = q - target
        self.log(critic_loss=batch.mean(errors.square()), mean_q=batch.mean(target))
        return batch.sum_over_agents(errors.square())

    def actor_losses(self, batch: Batch, logits: Tensor, agents: slice = ALL) -> Tensor:
        """Equation 3.8: -Q_i, with agent i's replayed action swapped for a relaxed sample."""
        is_own = torch.eye(self.spec.n_agents, dtype=torch.bool)[:, agents, None, None]
        replayed = self.actions.encode(batch.action)[:, None]  # [N, 1, B, A]
        joint_action = join_agents(torch.where(is_own, self.actions.rsample(logits), replayed))
        q = self.critic(batch, joint_action, agents=agents)[..., 0]
        return self.config.logit_penalty * logit_size(logits) - q  # type: ignore[no-any-return]

    def update(self, batch: Batch) -> None:
        """Lines 11 to 17 of Algorithm 3, for all agents at once."""
        self.minimize(self.critic_loss(batch), self.critic, lr=self.config.critic_lr)
        losses = self.actor_losses(batch, self.logits(batch, self.strategy.dropout_masks(batch)))
        self.minimize(batch.sum_over_agents(losses), self.actor, lr=self.config.actor_lr)
        self.log(actor_loss=batch.mean(losses))


MaddpgConfig = Maddpg.Config
