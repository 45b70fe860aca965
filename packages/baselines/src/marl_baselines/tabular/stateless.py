"""What the learners of games with nothing to observe share. They compute in 64 bits."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor

from marl_baselines.config import Config
from marl_baselines.config.base import Count, Envs, Episodes
from marl_baselines.engine.needs import Needs
from marl_baselines.engine.stack import Stack
from marl_baselines.envs.layout import Layout
from marl_baselines.envs.task import Task
from marl_baselines.errors import UserError

BYTES_PER_AGENT, BYTES_PER_ACTION = 300, 40


@dataclass(frozen=True, kw_only=True)
class StatelessConfig(Config):
    tabular = takes_crowds = True

    steps: Count = 1_000
    envs: Literal[1] = 1
    eval_interval: Count = 50
    eval_episodes: Envs = 1
    final_episodes: Episodes = 1
    device: Literal["auto", "cpu"] = "auto"
    """These always learn on the CPU."""


class StatelessLearner:
    def __init__(self, stack: Stack) -> None:
        self.stack, self.layout = stack, stack.layout
        self.tables: dict[str, Tensor] = {}  # the policy; each is [R, ...]

    def table(self, name: str, *shape: int) -> Tensor:
        self.tables[name] = torch.zeros(len(self.stack.runs), *shape, dtype=torch.float64)
        return self.tables[name]

    def option(self, name: str) -> Tensor:
        return self.stack.option(name, torch.float64)

    def snapshot(self, run: Any) -> Iterator[tuple[str, Tensor]]:
        return ((name, table[run]) for name, table in self.tables.items())

    def failed(self) -> list[bool]:
        finite = [table.flatten(1).isfinite().all(1) for table in self.tables.values()]
        return torch.stack(finite).all(0).logical_not().tolist()


def stateless_needs(config: Config, task: Task, layout: Layout, instead: str) -> Needs:
    """`instead` names the algorithm for games with observations, if this is one."""
    if layout.masked:
        raise UserError(f"{config.algorithm} needs agents that are all alike, with no action masks")
    if instead:
        raise UserError(
            f"{config.algorithm} would ignore the observations of {task.name}; use {instead}"
        )
    each = layout.agents * (BYTES_PER_AGENT + BYTES_PER_ACTION * layout.actions)
    return Needs(memory={"env": each, "eval_episodes": config.eval_episodes * each})
