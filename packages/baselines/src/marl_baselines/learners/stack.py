"""A stack of runs: those that one learner trains at once, along the leading tensor axis."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

import torch
from torch import Tensor

from marl_baselines.config import Config
from marl_baselines.envs.stacked import StackedEnvs
from marl_baselines.envs.task import Task
from marl_baselines.envs.team import Team
from marl_baselines.errors import unknown
from marl_baselines.experiment import Run
from marl_baselines.exploration.protocol import Strategy
from marl_baselines.learners.needs import Needs
from marl_baselines.nn.backend import Backend
from marl_baselines.nn.rng import RunKeys

C = TypeVar("C", bound=Config)


@dataclass(frozen=True, kw_only=True)
class Stack:
    """Runs may differ in seed, in strategy, and in the options that are read with `option`."""

    runs: tuple[Run, ...]
    strategies: tuple[Strategy, ...]  # one per run
    task: Task
    team: Team
    backend: Backend
    needs: Needs  # of one run
    cores: int = 1  # that its environments may use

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

    def envs(self, lanes: int, each: int, **options: Any) -> StackedEnvs:
        task = replace(self.task, options={**self.task.options, **options})
        return StackedEnvs(task, self.team, lanes, each, self.cores)

    def of(self, runs: slice) -> "Stack":
        return replace(self, runs=self.runs[runs], strategies=self.strategies[runs])
