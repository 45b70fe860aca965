"""Mean-field Q and mean-field actor-critic (Yang et al. 2018), with one network for all agents.

The critic Q(o, a, m) sees m, the mean one-hot action of the agent's team on the step before. It
moves towards lambda-returns that end in v(o') = sum over b of pi(b) Q'(o', b, m').

    Q:             pi is a softmax of Q / T. Agents act epsilon-greedily
    actor-critic:  pi is an actor that does not see m, and climbs ln pi(a) (return - v(o))
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from marl_baselines.config.base import (
    Count,
    Envs,
    EpsilonConfig,
    Names,
    PerRun,
    Positive,
    Rate,
    Share,
    Weight,
)
from marl_baselines.config.deep import Length
from marl_baselines.config.rollouts import RolloutConfig
from marl_baselines.envs.task import Task
from marl_baselines.envs.team import Team
from marl_baselines.errors import UserError
from marl_baselines.exploration.coins import Coins
from marl_baselines.exploration.mixture import Mode
from marl_baselines.learners.needs import Needs
from marl_baselines.learners.rollouts.learner import RolloutLearner, parts_of, rollout_needs
from marl_baselines.learners.rollouts.rollout import Rollout
from marl_baselines.learners.stack import Stack
from marl_baselines.nn.actions import entropy_of, sampled, taken
from marl_baselines.nn.layers import Layers, Net, Shape
from marl_baselines.nn.mlp import one_hot
from marl_baselines.nn.rng import RunRng


@dataclass(frozen=True, kw_only=True)
class MeanFieldConfig(RolloutConfig):
    steps: Count = 100_000
    envs: Envs = 4
    rollout: Length = 4
    eval_interval: Count = 10_000
    eval_episodes: Envs = 10
    final_episodes: Envs = 50
    mean_field: bool = True
    """Let the critic see its team's mean action. Without it, the agents are independent."""
    trace: PerRun[Share] = 0.7
    """The lambda of the returns."""
    tau: PerRun[Rate] = 0.05
    """Share of the gap to the critic that its target closes per update."""


@dataclass(frozen=True, kw_only=True)
class MfQConfig(MeanFieldConfig, EpsilonConfig):
    """Mean-field Q-learning (Yang et al. 2018): one network, which sees its team's mean action."""

    algorithm, learner, strategies = "mf-q", f"{__name__}:MeanFieldQ", ("epsilon",)

    epsilon_end: PerRun[Share] = 0.05
    temperature: PerRun[Positive] = 0.05
    """Of the softmax over Q-values in the targets."""


@dataclass(frozen=True, kw_only=True)
class MfAcConfig(MeanFieldConfig):
    """Mean-field actor-critic (Yang et al. 2018): the critic sees its team's mean action."""

    algorithm, learner, strategies = "mf-ac", f"{__name__}:MeanFieldAc", ("gumbel",)

    explore: Names = strategies
    """It samples from its own softmax."""
    entropy: PerRun[Weight] = 0.02
    """Weight of the policy's entropy."""


def shapes_of(config: MeanFieldConfig, team: Team, means: int) -> dict[str, Shape]:
    """The mean action joins after the first layer."""
    inputs = [team.obs_size, config.hidden[0] + means, *config.hidden[1:]]
    shapes = [Shape(*pair) for pair in zip(inputs, [*config.hidden, team.actions], strict=True)]
    return {str(at): x for at, x in enumerate([*shapes[:-1], shapes[-1]._replace(spread=0.01)])}


def forward(net: Net, obs: Tensor, *means: Tensor) -> Tensor:
    x = net("1", net("0", obs).relu(), *means)
    for layer in range(2, len(net.views)):
        x = net(str(layer), x.relu())
    return x


class MeanFieldQ(RolloutLearner):
    update_metrics: tuple[str, ...] = ("critic_loss", "mean_q")

    def __init__(self, stack: Stack) -> None:
        super().__init__(stack)
        self.config, team = stack.config_as(MeanFieldConfig), stack.team
        self.memory_size = team.actions
        self.critic = self.networks.layers("critic", shapes_of(self.config, team, team.actions))
        self.target = self.critic.copy()
        self.networks.keep("target", self.target.weights)
        sides = torch.tensor(team.declared.get("teams", [0] * team.agents), device=stack.device)
        self.sides = (sides == sides.unique()[:, None]).float()  # [teams, N]
        self.gamma, self.tau, self.trace = (stack.option(x) for x in ("gamma", "tau", "trace"))
        self._prepare()

    def _prepare(self) -> None:
        self.coins = Coins(self.stack.option, centralised=False)
        self.temperature = self.stack.option("temperature")[..., None, None]

    @staticmethod
    def needs(config: MeanFieldConfig, task: Task, team: Team) -> Needs:
        if team.is_stateless or team.declared.get("observes_mean_action"):
            raise UserError(f"{task.name} has no state to see; use stateless-{config.algorithm}")
        parts = parts_of(shapes_of(config, team, team.actions), team, copies=2)
        return rollout_needs(config, task, team, parts)

    def mean_action(self, obs: Tensor, action: Tensor) -> Tensor:
        """Return each agent's m [R, N, E, A], over those of its team who acted."""
        chosen = one_hot(action, self.memory_size) * self.actions.present(obs)
        totals = torch.einsum("sn,rnea->rsea", self.sides, chosen)
        means = totals / totals.sum(-1, keepdim=True).clamp(min=1) * self.config.mean_field
        return torch.einsum("sn,rsea->rnea", self.sides, means)

    def scores(self, obs: Tensor, means: Tensor) -> Tensor:
        return self.actions.legal_only(forward(self.critic.mlp.opened(), obs, means), obs)

    def greedy(self, obs: Tensor, means: Tensor, rng: RunRng) -> tuple[Tensor, Tensor]:
        action = self.scores(obs, means).argmax(-1)
        return action, self.mean_action(obs, action)

    def act(self, obs: Tensor, memory: Tensor, rng: RunRng, step: Tensor) -> tuple[Tensor, Tensor]:
        best = self.scores(obs, memory).argmax(-1)
        heads = self.coins.toss(step, best.shape[1:], rng)
        action = torch.where(heads, self.actions.uniform(obs, rng), best)
        return action, self.mean_action(obs, action)

    def value(self, obs: Tensor, means: Tensor) -> Tensor:
        q = forward(self.target.opened(), obs, means)
        return (q * self.policy(obs, q)).sum(-1)

    def policy(self, obs: Tensor, q: Tensor) -> Tensor:
        return self.actions.legal_only(q / self.temperature, obs).softmax(-1)

    def learn_critic(self, rollout: Rollout) -> tuple[Tensor, Tensor]:
        """Return the advantages [R, N, T, E] and the metrics."""
        means = rollout.recalled()
        values = self.value(rollout.obs, means)
        after = rollout.values_after(values, self.value, rollout.memory[:, :, 1:])
        returns = rollout.returns(rollout.reward, after, self.gamma, self.trace[..., None])

        def loss(critic: Layers) -> Tensor:
            q = forward(critic.opened(), rollout.obs, means)[:, :, :-1]
            return rollout.mean((taken(q, rollout.action) - returns).square())

        losses = self.critic.minimise(loss)
        self.target.weights.lerp_(self.critic.mlp.weights, self.tau)
        return returns - values[:, :, :-1], torch.cat([losses, rollout.mean(returns)], dim=1)

    def update(self, rollout: Rollout) -> Tensor:
        return self.learn_critic(rollout)[1]

    def modes(self) -> list[Mode]:
        return [self.mode("greedy", self.greedy)]


class MeanFieldAc(MeanFieldQ):
    update_metrics = ("critic_loss", "mean_q", "actor_loss")

    def _prepare(self) -> None:
        self.actor = self.networks.layers("actor", shapes_of(self.config, self.stack.team, 0))
        self.entropy = self.stack.option("entropy")[..., None]

    def scores(self, obs: Tensor, means: Tensor) -> Tensor:
        return self.actions.legal_only(forward(self.actor.mlp.opened(), obs), obs)

    def sample(self, obs: Tensor, means: Tensor, rng: RunRng) -> tuple[Tensor, Tensor]:
        action = sampled(self.scores(obs, means), rng)
        return action, self.mean_action(obs, action)

    def act(self, obs: Tensor, memory: Tensor, rng: RunRng, step: Tensor) -> tuple[Tensor, Tensor]:
        return self.sample(obs, memory, rng)

    def policy(self, obs: Tensor, q: Tensor) -> Tensor:
        return self.scores(obs, q).softmax(-1)

    def update(self, rollout: Rollout) -> Tensor:
        advantage, metrics = self.learn_critic(rollout)

        def loss(actor: Layers) -> Tensor:
            logits = self.actions.legal_only(forward(actor.opened(), rollout.obs), rollout.obs)
            logs = logits[:, :, :-1].log_softmax(-1)
            entropy = entropy_of(logs)
            return rollout.mean(-taken(logs, rollout.action) * advantage - self.entropy * entropy)

        return torch.cat([metrics, self.actor.minimise(loss)], dim=1)

    def modes(self) -> list[Mode]:
        return [self.mode("sampled", self.sample)]
