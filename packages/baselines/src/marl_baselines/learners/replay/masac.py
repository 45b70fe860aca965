"""Soft Actor-Critic (Haarnoja et al. 2018) for discrete actions (Christodoulou 2019) and a team.

Agent i has an actor pi_i(o_i), and a critic that values each of its actions, given all observations
and the others' actions. Those are drawn from their actors. With Q the least of its critics:

    V_i = sum_a pi_i(a) (Q_i(a) - alpha_i log pi_i(a))     y = r_i + gamma V'_i     actor: max V_i

The temperature alpha_i steers the actor's entropy towards a target, which falls on a schedule.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

import torch
from annotated_types import Ge, Le
from torch import Tensor

from marl_baselines.config.base import Names, PerRun, Positive, Share
from marl_baselines.config.deep import NormedConfig
from marl_baselines.config.replay import ActorCriticConfig
from marl_baselines.envs.team import Team
from marl_baselines.exploration.mixture import Mixture, Mode
from marl_baselines.exploration.schedule import Schedule
from marl_baselines.learners.needs import Part
from marl_baselines.learners.replay.learner import Learned, ReplayLearner
from marl_baselines.learners.stack import Stack
from marl_baselines.nn.actions import entropy_of, sampled
from marl_baselines.nn.batch import Batch, Window, joined
from marl_baselines.nn.mlp import ILLEGAL, Mlp
from marl_baselines.nn.network import minimise_together
from marl_baselines.nn.rng import RunRng

LEAST_ALPHA, MOST_ALPHA = 1e-6, 1e6


@dataclass(frozen=True, kw_only=True)
class MasacConfig(NormedConfig, ActorCriticConfig):
    """Soft Actor-Critic (Haarnoja et al. 2018) with discrete actions and centralised critics."""

    algorithm, learner, stochastic = "masac", f"{__name__}:Masac", True

    explore: Names = ("gumbel",)
    critics: Annotated[int, Ge(1), Le(4)] = 1
    """How many each agent has. The lowest value counts, which guards against overestimates."""
    alpha: PerRun[Positive] = 0.01
    """The temperature at step 0: what a unit of entropy is worth in scaled reward."""
    alpha_lr: PerRun[Share] = 0.01
    """How fast it steers the entropy towards its target. With 0, it stays as it started."""
    entropy_start: PerRun[Share] = 0.9
    """That target at step 0, as a share of the entropy of uniform play."""
    entropy_end: PerRun[Share] = 0.2
    """That from `epsilon_steps` on. It falls linearly."""


def action_values(critics: Sequence[Mlp], obs: Tensor, action: Tensor) -> Tensor:
    """Return Q_i of each own action [R, N, B, A], beside the others' one-hot `action`."""
    agents = action.shape[1]
    others = 1 - torch.eye(agents, device=obs.device)[..., None, None]
    joint = (action.mT[:, None] * others).flatten(2, 3)
    state = joined(obs)
    return torch.stack([critic(joint.mT, shared=state).mT for critic in critics]).amin(0).mT


def soft_value(logits: Tensor, q: Tensor, alpha: Tensor) -> tuple[Tensor, Tensor]:
    """Return V and the entropy, both [R, N, B]."""
    logs = logits.mT.log_softmax(-2)
    entropy = -(logs.exp() * logs).sum(-2)
    return (logs.exp() * q.mT).sum(-2) + alpha * entropy, entropy


@dataclass(frozen=True, eq=False)
class SoftObjective:
    """For a strategy's own actors, which answer the others' actions in the replay."""

    batch: Batch
    critics: Sequence[Mlp]
    alpha: Tensor  # [R, N, 1]

    def loss(self, logits: Tensor, rng: RunRng, first_agent: int = 0) -> Tensor:
        agents = slice(first_agent, first_agent + logits.shape[1])
        q = action_values(self.critics, self.batch.obs, self.batch.action)[:, agents]
        return -self.batch.own_means(soft_value(logits, q, self.alpha[:, agents])[0], agents)

    def of(self, runs: slice) -> "SoftObjective":
        return SoftObjective(self.batch.of(runs), [x[runs] for x in self.critics], self.alpha[runs])


class Masac(ReplayLearner):
    update_metrics = ("critic_loss", "actor_loss", "mean_q", "policy_entropy", "alpha")

    def __init__(self, stack: Stack) -> None:
        super().__init__(stack)
        networks, team, config = self.networks, stack.team, stack.config_as(MasacConfig)
        sizes = team.agents * (team.obs_size + team.actions), *config.hidden, team.actions
        self.actor = networks.network("actor", team.agents, team.obs_size)
        names = [f"critic{number}" for number in range(config.critics)]
        self.critics = {x: networks.mlp(x, team.agents, sizes, "critic_lr") for x in names}
        self.targets = [self.target(name, critic) for name, critic in self.critics.items()]
        self.alpha = networks.keep("alpha", stack.option("alpha").repeat(1, team.agents, 1))
        self.alpha_lr = stack.option("alpha_lr")
        self.schedule = Schedule(stack.option, "entropy_start", "entropy_end")
        self.strategy = Mixture(stack.strategies, networks)
        self.noise = [networks.keys(use) for use in ("actor masks", "actor samples", "strategy")]

    @classmethod
    def parts(cls, config: MasacConfig, team: Team) -> list[Part]:
        return super().parts(config, team) * config.critics

    def act(self, obs: Tensor, step: Tensor, rng: RunRng) -> Tensor:
        return self.strategy.act(self.actor.mlp, obs, step, rng)

    def values(
        self, critics: Sequence[Mlp], obs: Tensor, logits: Tensor, rng: RunRng
    ) -> tuple[Tensor, Tensor]:
        others = self.actions.encoded(sampled(logits.detach(), rng))
        return soft_value(logits, action_values(critics, obs, others), self.alpha)

    def with_entropy(self, window: Window) -> Window:
        """Pay each step inside an n-step target the entropy of the state that it starts from.

        That of the first is no part of Q, and that of the last state is part of V'.
        """
        if self.lookahead == 1:
            return window
        steps, size = window.steps, window.follows.shape[-1]
        logits = self.actor.fast(steps.obs[:, :, size:])
        entropy = (
            entropy_of(logits.log_softmax(-1))
            * self.actions.present(steps.obs[:, :, size:])[..., 0]
        )
        bonus = torch.nn.functional.pad(self.alpha * entropy, (size, 0))
        return window._replace(steps=steps._replace(reward=steps.reward + bonus))

    def update(self, window: Window, step: Tensor) -> Learned:
        batch = self.transitions(self.with_entropy(window))
        mask_rng, rng, strategy_rng = [keys.next() for keys in self.noise]
        next_value, _ = self.values(
            self.targets, batch.next_obs, self.actor.fast(batch.next_obs), rng
        )
        target = self.td_target(batch, next_value)

        def error_of(critic: Mlp) -> Tensor:
            return (action_values([critic], batch.obs, batch.action) * batch.action).sum(
                -1
            ) - target

        errors, *_ = [critic.fit(error_of, batch.present) for critic in self.critics.values()]
        critics = [critic.fast for critic in self.critics.values()]
        masks = self.strategy.masks(self.actor.mlp, batch.obs, mask_rng)

        def actor_loss(nets: Mapping[str, Mlp]) -> tuple[Tensor, list[Tensor]]:
            logits = nets["actor"](batch.obs, masks)
            value, entropy = self.values(critics, batch.obs, logits, rng)
            most = (logits > ILLEGAL).sum(-1).clamp(min=1).log()
            return -(batch.present * value).mean(-1), [value.detach(), entropy.detach(), most]

        value, entropy, most = minimise_together({"actor": self.actor}, actor_loss)
        self.strategy.learn(SoftObjective(batch, critics, self.alpha), strategy_rng)

        lacking = (batch.present * (self.schedule(step) * most - entropy)).mean(-1, keepdim=True)
        self.alpha.copy_(
            (self.alpha * (self.alpha_lr * lacking).exp()).clamp(LEAST_ALPHA, MOST_ALPHA)
        )
        self.move_targets()
        means = [batch.mean(x) for x in (errors.square(), -value, target, entropy)]
        return Learned(torch.cat([*means, self.alpha.mean(1)], dim=1), errors)

    def modes(self) -> list[Mode]:
        return self.strategy.modes(self.actor.mlp)
