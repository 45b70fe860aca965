"""The agents that follow one rule, in every run of a stack. A rule is built from them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from marl_baselines.config.tabular import TabularConfig
from marl_baselines.envs.task import Task
from marl_baselines.jit import bind
from marl_baselines.learners.tabular.steps import Floats, QTable, Records, Shared

Learn: TypeAlias = Callable[[], None]  # takes in the latest steps


@dataclass(frozen=True, kw_only=True)
class Seats:
    configs: Sequence[TabularConfig]  # of each run
    seats: slice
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

    def q_table(self, name: str = "q") -> QTable:
        actions, initial = self.shared.legal.shape[1], self.option("initial_q")
        shape = (actions, actions if self.config.joint else 1)
        self.own_rows(self.shared.value).T[:] = initial
        visits = self.table(f"visits of {name}", *shape, start=0)
        return QTable(self.table(name, *shape, start=initial), visits)

    def bind(self, learn: Callable[..., None], *tables: Any) -> Learn:
        """Prepare the call `learn(steps, options, shared, *tables)`."""
        names = [name for name in self.config.rule_options() if name in self.config.per_run()]
        options = np.rec.fromarrays(
            [self.option(name) for name in names], [(x, float) for x in names]
        )
        steps = self.steps[self.seats].reshape(-1)
        return bind(learn, steps, np.asarray(options), self.shared, *tables)
