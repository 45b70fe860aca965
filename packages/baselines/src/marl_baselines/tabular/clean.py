"""CLEAN rewards (HolmesParker et al. 2014), beside the global and the difference reward.

Each agent has a value for each action. With g its greedy action and c its epsilon-greedy one:

    global:      all play c    Q(c) moves towards G(c)
    difference:  all play c    Q(c) moves towards G(c) - G(c, but 0 for this agent)
    clean:       all play g    Q(c) moves towards G(g, but c for this agent) - G(g)

So with CLEAN, no agent's exploration is noise to the others.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from marl_baselines.config.base import EpsilonConfig, Fraction, PerRun, Rate
from marl_baselines.engine.coins import Coins
from marl_baselines.engine.needs import Needs, crowd_learner
from marl_baselines.engine.online_loop import OnlineCollector
from marl_baselines.engine.protocol import Mode
from marl_baselines.engine.rng import RunRng
from marl_baselines.engine.stack import Stack
from marl_baselines.envs.layout import Layout
from marl_baselines.envs.task import Task
from marl_baselines.errors import UserError
from marl_baselines.tabular.stateless import StatelessConfig, StatelessLearner, stateless_needs


@dataclass(frozen=True, kw_only=True)
class CleanConfig(StatelessConfig, EpsilonConfig):
    """CLEAN rewards (HolmesParker et al. 2014): agents explore only in counterfactuals."""

    algorithm, learner, strategies = "clean", f"{__name__}:Clean", ("epsilon",)

    epsilon_start: PerRun[Fraction] = 0.1
    credit: Literal["clean", "difference", "global"] = "clean"
    """The reward that each agent learns from."""
    alpha: PerRun[Rate] = 0.1
    """Learning rate."""


class Clean(StatelessLearner):
    def __init__(self, stack: Stack) -> None:
        super().__init__(stack)
        shape = stack.layout.agents, stack.layout.actions
        self.q = self.table("q", *shape)
        # Ties that all went to action 0 would start every agent there, and hide the problem.
        self.preference = self.table("preference", *shape)
        self.preference.copy_(stack.keys("ties").next().uniform(shape))

    @staticmethod
    def needs(config: CleanConfig, task: Task, layout: Layout) -> Needs:
        if config.credit != "global" and not layout.declared.get("counterfactuals"):
            raise UserError(
                f"{config.credit} rewards need those of actions that nobody took, and {task.name} "
                "declares no counterfactuals; use credit global"
            )
        instead = crowd_learner(layout) if layout.crowd else "tabular-iql"
        return stateless_needs(config, task, layout, "" if layout.is_stateless else instead)

    def greedy(self) -> Tensor:
        return (self.preference * (self.q == self.q.amax(-1, keepdim=True))).argmax(-1)  # [R, N]

    def act(self, obs: Tensor, rng: RunRng) -> Tensor:
        return self.greedy()[..., None].expand(obs.shape[:3])

    def modes(self) -> list[Mode]:
        return [Mode("greedy", slice(0, len(self.q)), self.act)]

    def collector(self) -> "CleanCollector":
        return CleanCollector(self)


class CleanCollector(OnlineCollector):
    def __init__(self, learner: Clean) -> None:
        stack, self.learner = learner.stack, learner
        super().__init__(stack, learner.tables, ("counterfactuals",))
        self.credit, self.alpha = stack.config_as(CleanConfig).credit, learner.option("alpha")
        self.keys, self.coins = stack.keys("acting"), Coins(stack.option, centralised=False)

    def learn(self) -> None:
        q, greedy, rng = self.learner.q, self.learner.greedy(), self.keys.ahead(self.step)
        heads = self.coins.toss(torch.tensor(self.step), (self.layout.agents, 1), rng)[..., 0]
        chosen = torch.where(
            heads, rng.integers(self.layout.actions, (self.layout.agents,)), greedy
        )
        played, instead = (greedy, chosen) if self.credit == "clean" else (chosen, 0 * chosen)
        if self.credit != "global":
            imagined = self.envs.vector.counterfactuals(played.numpy(), instead.numpy())
            self.sums["counterfactuals"] += (played != instead).sum(1).numpy()
        reward = self.play(played[:, None].numpy()).reward[:, 0]
        if self.credit != "global":
            reward = imagined - reward if self.credit == "clean" else reward - imagined
        at = chosen[..., None]
        q.scatter_add_(2, at, self.alpha * (torch.from_numpy(reward)[..., None] - q.gather(2, at)))
