"""Soft Actor-Critic (Haarnoja et al. 2018) and its discrete form (Christodoulou 2019).

Agent i has an actor pi_i(o_i), and a critic that values its action, given the state and the others'
actions. Those are drawn from their actors. With Q the least of its critics:

    V_i = E_a Q_i(a) + alpha_i H(pi_i)        y = r_i + gamma V'_i        actor: max V_i

With discrete actions, the critic has an output for each, and the expectation is exact. With others,
it is one reparameterised sample.

The temperature alpha_i steers the actor's entropy towards a target, which falls on a schedule.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated

import torch
from annotated_types import Ge, Le
from torch import Tensor, nn

from marl_baselines.algorithms.off_policy import ActorCriticConfig, OffPolicy
from marl_baselines.batch import Batch, Observation, join_agents
from marl_baselines.config.base import EVERY_KIND, Fraction, Names, PerRun, Positive
from marl_baselines.config.neural import CentralConfig, NormedConfig
from marl_baselines.functional import linear_schedule
from marl_baselines.networks import AgentNetwork, CentralCritic, Target
from marl_baselines.networks.distributions import Categorical
from marl_baselines.networks.per_agent import ALL
from marl_baselines.spec import EnvSpec

LEAST_ALPHA, MOST_ALPHA = 1e-6, 1e6


class Masac(OffPolicy):
    """Soft Actor-Critic (Haarnoja et al. 2018) with centralised critics."""

    alpha: Tensor  # [N, 1]

    @dataclass(frozen=True, kw_only=True)
    class Config(ActorCriticConfig, NormedConfig, CentralConfig):
        stochastic, spans_teams, takes_actions = True, True, EVERY_KIND

        explore: Names = ("gumbel",)
        critics: Annotated[int, Ge(1), Le(4)] = 1
        """Critics per agent. Their minimum counts, which guards against overestimation."""
        alpha: PerRun[Positive] = 0.01
        """The entropy temperature at step 0, in units of scaled reward."""
        alpha_lr: PerRun[Fraction] = 0.01
        """The learning rate of the log temperature. With 0, the temperature is fixed."""
        entropy_start: PerRun[Fraction] = 0.9
        """The target entropy at step 0, as a fraction of the way from certain to uniform play."""
        entropy_end: PerRun[Fraction] = 0.2
        """The target entropy from `epsilon_steps` on. It falls linearly."""

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__(spec, config)
        self.actor = AgentNetwork(spec, config, self.actions.n_outputs)
        joint, outputs = spec.n_agents * spec.n_actions, spec.n_actions if spec.discrete else 1
        self.critics = nn.ModuleList(
            CentralCritic(spec, config, outputs, extra_inputs=joint) for _ in range(config.critics)
        )
        self.target_critics = nn.ModuleList(map(Target, self.critics))
        self.register_buffer("alpha", torch.ones(spec.n_agents, 1) * config.alpha, persistent=False)

    def policy(self, seen: Observation, dropout_masks: Sequence[Tensor] = ()) -> Categorical:
        return self.actions.distribution(self.logits(seen, dropout_masks))

    def q(
        self,
        critics: Iterable[nn.Module],
        seen: Observation,
        own: Tensor,
        action: Tensor,
        agents: slice = ALL,
    ) -> Tensor:
        """Return Q_i [N, B] of `own`, an encoded or relaxed action, beside the others'."""
        is_own = torch.eye(self.spec.n_agents, dtype=torch.bool)[:, agents, None, None]
        in_its_place = 0.0 if self.spec.discrete else own
        joint = join_agents(torch.where(is_own, in_its_place, self.actions.encode(action)[:, None]))
        first, *more = [critic(seen, joint, agents=agents) for critic in critics]
        q = torch.stack([first, *more]).amin(0) if more else first
        return (own * q).sum(-1) if self.spec.discrete else q[..., 0]

    def soft_value(
        self,
        critics: Iterable[nn.Module],
        seen: Observation,
        policy: Categorical,
        action: Tensor,
        agents: slice = ALL,
    ) -> Tensor:
        q = self.q(critics, seen, policy.relaxed(), action, agents)
        return q + self.alpha[agents] * policy.entropy()

    def actor_losses(self, batch: Batch, logits: Tensor, agents: slice = ALL) -> Tensor:
        """A strategy's own actors answer the others' actions in the replay."""
        policy = self.actions.distribution(logits)
        return -self.soft_value(self.critics, batch, policy, batch.action, agents)

    @torch.no_grad()
    def transitions(self, steps: Batch) -> Batch:
        """Pay each step inside an n-step target the entropy of the state that it starts from.

        The entropy of the first state is no part of Q, and that of the last is part of V'.
        """
        if self.config.lookahead > 1:
            later = steps.at(slice(1, None))
            bonus = self.alpha[:, None] * self.policy(later).entropy() * later.active
            steps = steps.replace(reward=steps.reward + nn.functional.pad(bonus, (0, 0, 1, 0)))
        return super().transitions(steps)

    def update(self, batch: Batch) -> None:
        config = self.config
        with torch.no_grad():
            policy = self.policy(batch.next)
            next_value = self.soft_value(self.target_critics, batch.next, policy, policy.sample())
            target = self.td_target(batch, next_value)
        for critic in self.critics:
            errors = (
                self.q([critic], batch, self.actions.encode(batch.action), batch.action) - target
            )
            self.minimize(batch.sum_over_agents(errors.square()), critic, lr=config.critic_lr)
        self.td_errors = errors

        policy = self.policy(batch, self.strategy.dropout_masks(batch))
        value = self.soft_value(self.critics, batch, policy, policy.sample().detach())
        self.minimize(batch.sum_over_agents(-value), self.actor, lr=config.actor_lr)

        entropies = policy.entropy().detach()
        ends = config.entropy_start, config.entropy_end
        certain, uniform = self.actions.entropy_range(batch)
        fraction = linear_schedule(*ends, self.step, config.epsilon_steps)
        wanted = certain + fraction * (uniform - certain)
        lacking = (batch.weight * (wanted - entropies)).mean(-1, keepdim=True)
        self.alpha.mul_((config.alpha_lr * lacking).exp()).clamp_(LEAST_ALPHA, MOST_ALPHA)
        self.log(critic_loss=batch.mean(errors.square()), actor_loss=batch.mean(-value))
        self.log(mean_q=batch.mean(target), policy_entropy=batch.mean(entropies), alpha=self.alpha)
