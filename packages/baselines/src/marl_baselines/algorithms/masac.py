"""Soft Actor-Critic (Haarnoja et al. 2018) for discrete actions (Christodoulou 2019) and a team.

Agent i has an actor pi_i(o_i), and a critic that values each of its actions, given all observations
and the others' actions. Those are drawn from their actors. With Q the least of its critics:

    V_i = sum_a pi_i(a) (Q_i(a) - alpha_i log pi_i(a))     y = r_i + gamma V'_i     actor: max V_i

The temperature alpha_i steers the actor's entropy towards a target, which falls on a schedule.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

import torch
from annotated_types import Ge, Le
from torch import Tensor, nn

from marl_baselines.algorithms.off_policy import ActorCriticConfig, OffPolicy
from marl_baselines.batch import Batch, Observation, join_agents
from marl_baselines.config.base import Fraction, Names, PerRun, Positive
from marl_baselines.config.neural import NormedConfig
from marl_baselines.functional import entropy, gather, linear_schedule, sample
from marl_baselines.networks import AgentNetwork, CentralCritic, Target
from marl_baselines.networks.per_agent import ALL
from marl_baselines.spec import EnvSpec

LEAST_ALPHA, MOST_ALPHA = 1e-6, 1e6


class Masac(OffPolicy):
    """Soft Actor-Critic (Haarnoja et al. 2018) with discrete actions and centralised critics."""

    alpha: Tensor  # [N, 1]

    @dataclass(frozen=True, kw_only=True)
    class Config(ActorCriticConfig, NormedConfig):
        stochastic = True

        explore: Names = ("gumbel",)
        critics: Annotated[int, Ge(1), Le(4)] = 1
        """Critics per agent. Their minimum counts, which guards against overestimation."""
        alpha: PerRun[Positive] = 0.01
        """The entropy temperature at step 0, in units of scaled reward."""
        alpha_lr: PerRun[Fraction] = 0.01
        """The learning rate of the log temperature. With 0, the temperature is fixed."""
        entropy_start: PerRun[Fraction] = 0.9
        """The target entropy at step 0, as a fraction of the entropy of uniform play."""
        entropy_end: PerRun[Fraction] = 0.2
        """The target entropy from `epsilon_steps` on. It falls linearly."""

    def __init__(self, spec: EnvSpec, config: Config) -> None:
        super().__init__(spec, config)
        self.actor = AgentNetwork(spec, config, spec.n_actions)
        joint = spec.n_agents * spec.n_actions
        self.critics = nn.ModuleList(
            CentralCritic(spec, config, spec.n_actions, extra_inputs=joint)
            for _ in range(config.critics)
        )
        self.target_critics = nn.ModuleList(map(Target, self.critics))
        self.register_buffer("alpha", torch.ones(spec.n_agents, 1) * config.alpha, persistent=False)

    def q(self, critics: Iterable[nn.Module], seen: Observation, action: Tensor) -> Tensor:
        """Return Q_i of each own action [N, B, A], beside the others' `action`."""
        is_other = 1 - torch.eye(self.spec.n_agents)[..., None, None]
        others = join_agents(self.actions.encode(action)[:, None] * is_other)
        first, *more = [critic(seen, others) for critic in critics]
        return torch.stack([first, *more]).amin(0) if more else first

    def soft_value(self, logits: Tensor, q: Tensor, agents: slice = ALL) -> Tensor:
        log_probs = logits.log_softmax(-1)
        return (log_probs.exp() * q).sum(-1) + self.alpha[agents] * entropy(log_probs)

    def actor_losses(self, batch: Batch, logits: Tensor, agents: slice = ALL) -> Tensor:
        """A strategy's own actors answer the others' actions in the replay."""
        return -self.soft_value(logits, self.q(self.critics, batch, batch.action)[agents], agents)

    @torch.no_grad()
    def transitions(self, steps: Batch) -> Batch:
        """Pay each step inside an n-step target the entropy of the state that it starts from.

        The entropy of the first state is no part of Q, and that of the last is part of V'.
        """
        if self.config.lookahead > 1:
            later = steps.at(slice(1, None))
            bonus = self.alpha[:, None] * entropy(self.logits(later).log_softmax(-1)) * later.active
            steps = steps.replace(reward=steps.reward + nn.functional.pad(bonus, (0, 0, 1, 0)))
        return super().transitions(steps)

    def update(self, batch: Batch) -> None:
        config = self.config
        with torch.no_grad():
            next_logits = self.logits(batch.next)
            next_q = self.q(self.target_critics, batch.next, sample(next_logits))
            target = self.td_target(batch, self.soft_value(next_logits, next_q))
        for critic in self.critics:
            errors = gather(self.q([critic], batch, batch.action), batch.action) - target
            self.minimize(batch.sum_over_agents(errors.square()), critic, lr=config.critic_lr)
        self.td_errors = errors

        logits = self.logits(batch, self.strategy.dropout_masks(batch))
        value = self.soft_value(logits, self.q(self.critics, batch, sample(logits)).detach())
        self.minimize(batch.sum_over_agents(-value), self.actor, lr=config.actor_lr)

        entropies = entropy(logits.detach().log_softmax(-1))
        ends = config.entropy_start, config.entropy_end
        uniform = batch.action_mask.sum(-1).clamp(min=1).log()
        wanted = linear_schedule(*ends, self.step, config.epsilon_steps) * uniform
        lacking = (batch.weight * (wanted - entropies)).mean(-1, keepdim=True)
        self.alpha.mul_((config.alpha_lr * lacking).exp()).clamp_(LEAST_ALPHA, MOST_ALPHA)
        self.log(critic_loss=batch.mean(errors.square()), actor_loss=batch.mean(-value))
        self.log(mean_q=batch.mean(target), policy_entropy=batch.mean(entropies), alpha=self.alpha)
