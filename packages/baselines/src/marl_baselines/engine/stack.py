"""A stack of runs: those that one learner trains at once, along the leading tensor axis."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from marl_baselines.config import Config
from marl_baselines.engine.backend import Backend
from marl_baselines.engine.needs import Needs
from marl_baselines.engine.program import Program
from marl_baselines.engine.rng import RunKeys
from marl_baselines.envs.layout import Layout
from marl_baselines.envs.stacked import StackedEnvs
from marl_baselines.envs.task import Task
from marl_baselines.errors import unknown
from marl_baselines.experiment import Run

C = TypeVar("C", bound=Config)


class Side(NamedTuple):
    """A team that has a learner of its own."""

    agents: list[int]
    layout: Layout
    needs: Needs


@dataclass(frozen=True, kw_only=True)
class Stack:
    """Runs may differ in seed, in strategy, and in the options that are read with `option`."""

    runs: tuple[Run, ...]
    task: Task
    layout: Layout
    backend: Backend
    needs: Needs  # of one run
    cores: int = 1  # that its environments may use
    sides: tuple[Side, ...] = ()
    given: Mapping[str, Any] = field(default_factory=dict)  # classes that no worker could import
    notes: list[str] = field(default_factory=list)  # what the user should hear of

    @property
    def config(self) -> Config:
        return self.runs[0].config

    def config_as(self, kind: type[C]) -> C:
        assert isinstance(self.config, kind)
        return self.config

    @property
    def name(self) -> str:
        return self.runs[0].name

    @property
    def seeds(self) -> list[int]:
        return [run.seed for run in self.runs]

    @property
    def device(self) -> torch.device:
        return torch.device(self.backend.device)

    @property
    def bytes(self) -> int:
        return len(self.runs) * self.needs.bytes

    def option(self, name: str, dtype: torch.dtype | None = None) -> Tensor:
        """Return each run's value of an option, as [R, 1, 1]."""
        if not hasattr(self.config, name):
            raise unknown("option", name, self.config.per_run())
        values = [float(getattr(run.config, name)) for run in self.runs]
        return torch.tensor(values, dtype=dtype, device=self.device).view(-1, 1, 1)

    def keys(self, purpose: str) -> RunKeys:
        return RunKeys(self.seeds, purpose, self.device)

    def program(
        self, function: Callable[..., Tensor], *examples: Any, compiled: bool = True
    ) -> Program:
        has_obstacle = any(run.explore in self.needs.obstacles for run in self.runs)
        static, note = not (self.config.tabular or has_obstacle), self.notes.append
        return Program(
            function, self.backend, *examples, static=static, compiled=compiled, note=note
        )

    def envs(self, lanes: int, each: int, state: bool = False, /, **options: Any) -> StackedEnvs:
        task = replace(self.task, options={**self.task.options, **options}, state=state)
        return StackedEnvs(task, self.layout, lanes, each, self.cores)

    def of(self, runs: slice) -> "Stack":
        return replace(self, runs=self.runs[runs])
