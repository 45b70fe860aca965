"""The strategies of a stack of tabular runs, whichever rules learn them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marl_baselines.config import Config
from marl_baselines.config.tabular import TabularConfig
from marl_baselines.engine.needs import Needs
from marl_baselines.engine.protocol import Mode
from marl_baselines.engine.rng import RunRng
from marl_baselines.engine.stack import Stack
from marl_baselines.envs.layout import Layout
from marl_baselines.envs.numbering import MOST_STATES
from marl_baselines.envs.task import Task
from marl_baselines.errors import UserError
from marl_baselines.tabular.collector import TabularCollector
from marl_baselines.tabular.seats import rule_of
from marl_baselines.tabular.steps import Shared

BYTES_PER_ENV = 400  # for each agent: its step, its coins and the environment's own


class TabularLearner:
    def __init__(self, stack: Stack) -> None:
        self.stack, layout = stack, stack.layout
        assert layout.numbering is not None
        self.numbering = layout.numbering
        shape = (len(stack.runs), layout.agents, self.numbering.states, layout.actions)
        self.strategy = torch.full(shape, 1 / layout.actions, dtype=torch.float64)
        self.value = torch.zeros(shape[:3], dtype=torch.float64)

    @staticmethod
    def needs(config: Config, task: Task, layout: Layout) -> Needs:
        assert isinstance(config, TabularConfig)
        if layout.numbering is None:
            raise UserError(
                f"{config.algorithm} keeps a table, so observations must be whole numbers within "
                f"bounds, with at most {MOST_STATES:,} combinations; those of {task.name} are not"
            )
        rules = [rule for rule in (config, config.other()) if rule is not None]
        for rule in rules if config.opponent else [config]:
            if rule.joint and layout.agents != 2:
                raise UserError(
                    f"{rule.algorithm} is for games of two agents; {task.name} has {layout.agents}"
                )
            if hasattr(rule_of(rule), "check"):
                rule_of(rule).check(rule, task, layout)
        per_state = (
            sum(layout.actions ** (1 + rule.joint) for rule in rules) * 5 + 3 * layout.actions
        )
        per_env = layout.agents * (BYTES_PER_ENV + 12 * (layout.obs_size + layout.actions))
        memory = {"env": 8 * layout.agents * layout.numbering.states * per_state}
        return Needs(
            memory=memory | {x: getattr(config, x) * per_env for x in ("envs", "eval_episodes")}
        )

    def act(self, obs: Tensor, rng: RunRng) -> Tensor:
        """Sample the strategies, without exploring, for `obs` [R, N, E, D]."""
        states = torch.from_numpy(self.numbering.of(obs.transpose(1, 2).numpy())).mT  # [R, N, E]
        actions = self.strategy.shape[-1]
        chances = self.strategy.gather(2, states[..., None].expand(-1, -1, -1, actions))
        if self.stack.layout.masked:  # a state that was never visited has a uniform strategy
            chances = (chances + 1e-300) * obs[..., self.stack.layout.legal]
        bounds = chances.cumsum(-1)
        drawn = rng.uniform(states.shape[1:])[..., None] * bounds[..., -1:]
        return (bounds < drawn).sum(-1)

    def modes(self) -> list[Mode]:
        return [Mode("greedy", slice(0, len(self.stack.runs)), self.act)]

    def snapshot(self, run: Any) -> Iterator[tuple[str, Tensor]]:
        """Yield views of the strategies [N, S, A] and values [N, S] of a run, or of a slice."""
        yield "strategy", self.strategy[run]
        yield "value", self.value[run]

    def failed(self) -> list[bool]:
        return self.value.flatten(1).isfinite().all(1).logical_not().tolist()

    def collector(self) -> TabularCollector:
        strategy = self.strategy.flatten(0, 2).numpy()
        legal = np.ones(strategy.shape, np.bool_)
        return TabularCollector(self.stack, Shared(strategy, legal, self.value.view(-1).numpy()))
