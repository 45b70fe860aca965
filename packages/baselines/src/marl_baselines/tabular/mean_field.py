"""Mean-field Q and actor-critic (Yang et al. 2018), for games where actions are quantities and
there is nothing else to see.

All agents share one critic Q(a, m), of an agent's own action and the mean action of its neighbours.
It is a quadratic, fitted by least squares to recent rewards. Without the mean field it is Q(a).

    Q:             play a softmax of Q(a, m) / T
    actor-critic:  play a softmax of shared logits, which climb Q by the natural gradient
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import torch
from torch import Tensor

from marl_baselines.config.base import (
    Count,
    Envs,
    Episodes,
    Fraction,
    Names,
    PerRun,
    Positive,
    Rate,
    ScheduleEnd,
    Steps,
)
from marl_baselines.engine.coins import progress
from marl_baselines.engine.needs import Needs
from marl_baselines.engine.online_loop import OnlineCollector
from marl_baselines.engine.protocol import Mode
from marl_baselines.engine.rng import RunRng
from marl_baselines.engine.stack import Stack
from marl_baselines.envs.layout import Layout
from marl_baselines.envs.task import Task
from marl_baselines.tabular.stateless import StatelessConfig, StatelessLearner, stateless_needs

TERMS = 6


@dataclass(frozen=True, kw_only=True)
class StatelessMfConfig(StatelessConfig):
    learner, strategies = f"{__name__}:StatelessMeanField", ("sample",)

    explore: Names = strategies
    """It samples from its own softmax."""
    steps: Count = 2_000
    eval_episodes: Envs = 10
    final_episodes: Episodes = 100
    mean_field: bool = True
    """Let the critic see the neighbours' mean action. Without it, the agents are independent."""
    forgetting_factor: PerRun[Fraction] = 0.9
    """The weight of past steps in the critic's fit is multiplied by this at each step."""
    warmup_steps: Steps = 20
    """Steps of uniform actions before the first fit."""


@dataclass(frozen=True, kw_only=True)
class StatelessMfQConfig(StatelessMfConfig):
    """Mean-field Q (Yang et al. 2018), for games with nothing to see but the mean action."""

    algorithm = "stateless-mf-q"

    forgetting_factor: PerRun[Fraction] = 0.995
    temperature_start: PerRun[Positive] = 2.0
    """The softmax's temperature at step 0."""
    temperature: PerRun[Positive] = 5e-4
    """That from `cooling_steps` on. It falls geometrically."""
    cooling_steps: ScheduleEnd = None
    """By default, half of `steps`."""
    mean_rate: PerRun[Rate] = 0.01
    """Where all agents are neighbours, they answer a running mean with this rate."""

    @property
    def cooling_last_step(self) -> int:
        return self.cooling_steps or max(1, self.steps // 2)

    def scheduled(self) -> Self:
        return replace(self, cooling_steps=self.cooling_last_step)


@dataclass(frozen=True, kw_only=True)
class StatelessMfAcConfig(StatelessMfConfig):
    """Mean-field actor-critic (Yang et al. 2018), for games with nothing to see."""

    algorithm = "stateless-mf-ac"

    actor_lr: PerRun[Positive] = 0.05
    """The most that the logits move apart in a step."""


class StatelessMeanField(StatelessLearner):
    def __init__(self, stack: Stack) -> None:
        super().__init__(stack)
        self.config = stack.config_as(StatelessMfConfig)
        self.has_actor = isinstance(self.config, StatelessMfAcConfig)
        self.is_local = bool(self.layout.declared.get("observes_mean_action"))
        self.actions = torch.arange(self.layout.actions, dtype=torch.float64)
        self.weights, self.logits = (
            self.table("weights", TERMS),
            self.table("logits", 1, len(self.actions)),
        )
        self.team_mean = self.table("team mean", 1).fill_(self.actions.mean())
        self.temperature = self.table("temperature", 1, 1).fill_(1.0)

    @staticmethod
    def needs(config: StatelessMfConfig, task: Task, layout: Layout) -> Needs:
        fits = layout.is_stateless or layout.declared.get("observes_mean_action")
        instead = "shared-dqn" if layout.crowd else config.algorithm.removeprefix("stateless-")
        return stateless_needs(config, task, layout, "" if fits else instead)

    def terms(self, a: Tensor, m: Tensor) -> list[Tensor]:
        m = m * self.config.mean_field
        return [torch.ones_like(a), a, a * a, m, a * m, m * m]

    def q(self, means: Tensor) -> Tensor:
        """Map mean actions [R, n] to the values [R, n, A] of each own action."""
        terms = self.terms(self.actions, means[..., None])
        weighted = (self.weights[:, at, None, None] * term for at, term in enumerate(terms))
        return sum(weighted, torch.zeros(()))

    def act(self, obs: Tensor, rng: RunRng) -> Tensor:
        runs, agents, envs, _ = obs.shape
        means = obs.reshape(runs, -1).double() if self.is_local else self.team_mean
        logits = self.logits if self.has_actor else self.q(means) / self.temperature
        bounds = logits.softmax(-1).cumsum(-1)[..., :-1]
        return (bounds < rng.uniform((agents * envs, 1))).sum(-1).view(runs, agents, envs)

    def modes(self) -> list[Mode]:
        return [Mode("sampled", slice(0, len(self.weights)), self.act)]

    def collector(self) -> "MeanFieldCollector":
        return MeanFieldCollector(self)


class MeanFieldCollector(OnlineCollector):
    def __init__(self, learner: StatelessMeanField) -> None:
        stack, self.learner = learner.stack, learner
        # The sums of the products of all terms, and of each with the reward.
        self.moments = learner.weights.new_zeros(len(stack.runs), TERMS, TERMS + 1)
        super().__init__(stack, {**learner.tables, "moments": self.moments})
        self.keys = stack.keys("acting")
        self.option = cache(learner.option)

    def learn(self) -> None:
        learner, option = self.learner, self.option
        if not learner.has_actor:
            cooled = progress(self.step, option("cooling_last_step"))
            start, end = option("temperature_start"), option("temperature")
            learner.temperature.copy_(start * (end / start) ** cooled)
        obs, acts = torch.from_numpy(self.obs[:, 0]), torch.from_numpy(self.alive[:, 0]).double()
        actions = learner.act(obs[:, :, None], self.keys.ahead(self.step))[..., 0]  # [R, N]
        reward = torch.from_numpy(self.play(actions[:, None].numpy()).reward[:, 0])

        own = actions.double()
        total, count = (own * acts).sum(1, keepdim=True), acts.sum(1, keepdim=True).clamp(min=1)
        means = (
            obs[..., 0].double() if learner.is_local else (total - own) / (count - 1).clamp(min=1)
        )
        rows = torch.stack([*learner.terms(own, means), reward], dim=1)  # [R, 7, N]
        self.moments.mul_(option("forgetting_factor")).add_(
            (rows[:, :TERMS] * acts[:, None]) @ rows.mT
        )
        if self.step < learner.config.warmup_steps:
            return
        inverse = torch.linalg.pinv(self.moments[..., :TERMS], rtol=1e-14, hermitian=True)
        learner.weights.copy_((inverse @ self.moments[..., TERMS:])[..., 0])

        if learner.has_actor:
            q = learner.q((means * acts).sum(1, keepdim=True) / count)  # [R, 1, A]
            spread = q.amax(-1, keepdim=True) - q.amin(-1, keepdim=True)
            advantage = (q - q.mean(-1, keepdim=True)) / spread.clamp(min=1)
            learner.logits.add_(option("actor_lr") * advantage)
        else:
            # All agents answer the same mean. Were it the latest one, they would all overshoot.
            learner.team_mean.lerp_(total / count, option("mean_rate")[:, 0])
