"""The agents that follow one rule, in every run of a stack. A rule is built from them.

A rule is a module with its options and a function `start(seats)`. If some games are beyond it, it
also has `check(config, task, team)`, which raises `UserError` with the reason.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np

from marl_baselines.config.tabular import ClimbingConfig, TabularConfig, tabular_kinds
from marl_baselines.envs.layout import Layout
from marl_baselines.envs.task import Task
from marl_baselines.errors import UserError
from marl_baselines.jit import bind
from marl_baselines.tabular.steps import Floats, QTable, Records, Shared

Learn: TypeAlias = Callable[[], None]  # takes in the latest steps


@dataclass(frozen=True)
class Seats:
    configs: Sequence[TabularConfig]  # of each run
    seats: slice
    seeds: Sequence[int]
    task: Task
    shared: Shared
    steps: Records  # [N, R * E], which the collector fills
    kept: dict[str, Any]  # all arrays that a checkpoint holds

    @property
    def config(self) -> TabularConfig:
        return self.configs[0]

    def option(self, name: str) -> Floats:
        return np.array([getattr(config, name) for config in self.configs], float)

    def own_rows(self, table: Floats) -> Floats:
        """Return a view [R, seats, S, ...] of these agents' part of a table."""
        shape = (len(self.configs), len(self.steps), -1, *table.shape[1:])
        return table.reshape(shape)[:, self.seats]

    def table(self, name: str, *shape: int, start: Any = 0.0) -> Any:
        """Return a table with a row for each state, filled with a value or with one per run."""
        table = np.zeros((len(self.shared.value), *shape), np.asarray(start).dtype)
        self.own_rows(table).T[:] = start
        self.kept[f"{name}.{self.seats.start}"] = table
        return table

    def q_table(self, name: str = "q", joint: bool = True) -> QTable:
        actions, initial = self.shared.legal.shape[1], self.option("initial_q")
        shape = (actions, actions if self.config.joint and joint else 1)
        self.own_rows(self.shared.value).T[:] = initial
        visits = self.table(f"visits of {name}", *shape, start=0)
        return QTable(self.table(name, *shape, start=initial), visits)

    def start_as_given(self) -> None:
        assert isinstance(self.config, ClimbingConfig)
        if self.config.start:
            given = np.reshape(self.config.start, (-1, 1, self.shared.legal.shape[1]))
            self.own_rows(self.shared.strategy)[:] = given[self.seats] if len(given) > 1 else given

    def bind(self, learn: Callable[..., None], *tables: Any) -> Learn:
        """Prepare `learn(steps, options, shared, *tables)`. It gets the `PerRun` options alone."""
        # All rules get the same type, so that they share compiled code.
        names = sorted({name for kind in tabular_kinds().values() for name in kind.per_run()})
        options = np.zeros(len(self.configs), [(name, float) for name in names])
        for name in set(self.config.rule_options()) & set(self.config.per_run()):
            options[name] = self.option(name)
        steps = self.steps[self.seats].reshape(-1)
        return bind(learn, steps, options, self.shared, *tables)


def rule_of(config: TabularConfig) -> Any:
    return import_module(type(config).__module__)


def check_start(config: ClimbingConfig, task: Task, layout: Layout) -> None:
    given, actions = config.start, layout.actions
    if len(given) not in (0, actions, layout.agents * actions) or not np.allclose(
        np.reshape(given, (-1, actions)).sum(1), 1
    ):
        raise UserError(
            f"start must be {actions} chances that sum to 1, once or for each of the "
            f"{layout.agents} agents of {task.name}, got {list(given)}"
        )
