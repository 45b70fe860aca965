"""MADDPG (Lowe et al. 2017), as in section 3.3 of Christianos 2019.

Agent i has an actor mu_i(o_i), which gives logits, and a critic Q_i(o_1..o_N, a_1..a_N) over
one-hot actions. Both have target copies. Nothing is shared between agents. A continuous action is
the tanh of the actor's outputs.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from marl_baselines.config.deep import NormedConfig
from marl_baselines.config.replay import ContinuousConfig
from marl_baselines.exploration.mixture import Mixture, Mode
from marl_baselines.learners.replay.learner import Learned, ReplayLearner
from marl_baselines.learners.stack import Stack
from marl_baselines.nn.actions import Choices, mean_square
from marl_baselines.nn.batch import Batch, Window, joined
from marl_baselines.nn.mlp import Mlp
from marl_baselines.nn.rng import RunRng


@dataclass(frozen=True, kw_only=True)
class MaddpgConfig(NormedConfig, ContinuousConfig):
    """MADDPG (Lowe et al. 2017): an actor and a centralised critic for each agent."""

    algorithm, learner = "maddpg", f"{__name__}:Maddpg"


def value(critic: Mlp, obs: Tensor, joint_action: Tensor) -> Tensor:
    """Return Q_i [R, n, B] for `obs` [R, N, B, D] and `joint_action` [R, n or 1, B, N * A]."""
    return critic(joint_action, shared=joined(obs))[..., 0]


def next_value(batch: Batch, target_actor: Mlp, target_critic: Mlp, actions: Choices) -> Tensor:
    """Return the Q' of equation 3.7."""
    next_action = actions.encoded(actions.best(target_actor(batch.next_obs)))
    return value(target_critic, batch.next_obs, joined(next_action))


@dataclass(frozen=True, eq=False)
class ActorObjective:
    batch: Batch
    critic: Mlp
    logit_penalty: Tensor  # [R, 1, 1]
    actions: Choices

    def loss(self, logits: Tensor, rng: RunRng, first_agent: int = 0) -> Tensor:
        """Equation 3.8: -Q_i, with agent i's replayed action swapped for a relaxed sample."""
        agents = slice(first_agent, first_agent + logits.shape[1])
        relaxed = self.actions.relaxed(logits, rng).mT  # [R, n, A, B]
        replayed = self.batch.action.mT  # [R, N, A, B]
        is_own = torch.eye(replayed.shape[1], dtype=torch.bool, device=logits.device)[agents]
        joint = torch.where(is_own[..., None, None], relaxed[:, :, None], replayed[:, None])
        q = value(self.critic[:, agents], self.batch.obs, joint.flatten(2, 3).mT)  # [R, n, B]
        return self.batch.own_means(self.logit_penalty * mean_square(logits) - q, agents)

    def of(self, runs: slice) -> "ActorObjective":
        return ActorObjective(
            self.batch.of(runs), self.critic[runs], self.logit_penalty[runs], self.actions
        )


class Maddpg(ReplayLearner):
    def __init__(self, stack: Stack) -> None:
        super().__init__(stack)
        networks, team = self.networks, stack.team
        joint_size = team.agents * (team.obs_size + team.actions)
        self.actor = networks.network("actor", team.agents, team.obs_size)
        self.critic = networks.mlp(
            "critic", team.agents, (joint_size, *networks.hidden, 1), "critic_lr"
        )
        self.target_actor = self.target("actor", self.actor)
        self.target_critic = self.target("critic", self.critic)
        self.logit_penalty = stack.option("logit_penalty")
        self.strategy = Mixture(stack.strategies, networks)
        self.noise = [networks.keys(use) for use in ("actor masks", "actor samples", "strategy")]

    def act(self, obs: Tensor, step: Tensor, rng: RunRng) -> Tensor:
        return self.strategy.act(self.actor.mlp, obs, step, rng)

    def update(self, window: Window, step: Tensor) -> Learned:
        """Lines 11 to 17 of Algorithm 3, for all agents at once."""
        batch = self.transitions(window)
        mask_rng, sample_rng, strategy_rng = [keys.next() for keys in self.noise]

        next_q = next_value(batch, self.target_actor, self.target_critic, self.actions)
        target = self.td_target(batch, next_q)
        errors = self.critic.fit(
            lambda critic: value(critic, batch.obs, joined(batch.action)) - target, batch.present
        )

        objective = ActorObjective(batch, self.critic.fast, self.logit_penalty, self.actions)
        masks = self.strategy.masks(self.actor.mlp, batch.obs, mask_rng)
        actor_losses = self.actor.minimise(
            lambda actor: objective.loss(actor(batch.obs, masks), sample_rng)
        )
        self.strategy.learn(objective, strategy_rng)

        self.move_targets()
        actor_loss = actor_losses.mean(1, keepdim=True) / batch.present.mean((1, 2))[:, None].clamp(
            min=1e-9
        )
        means = [batch.mean(errors.square()), actor_loss, batch.mean(target)]
        return Learned(torch.cat(means, dim=1), errors)

    def modes(self) -> list[Mode]:
        return self.strategy.modes(self.actor.mlp)
