"""A stack of runs: those that one learner trains at once, along the leading tensor axis."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from marl_baselines.config import Config, Run
from marl_baselines.envs.task import Task
from marl_baselines.envs.team import Team
from marl_baselines.exploration.protocol import Strategy
from marl_baselines.nn.backend import Backend
from marl_baselines.nn.mlp import Mlp
from marl_baselines.nn.network import Network
from marl_baselines.nn.rng import RunKeys


@dataclass(frozen=True, kw_only=True)
class Stack:
    """Runs may differ in seed, in strategy, and in the options that are read with `option`."""

    runs: tuple[Run, ...]
    strategies: tuple[Strategy, ...]  # one per run
    task: Task
    team: Team
    backend: Backend

    @property
    def config(self) -> Config:
        return self.runs[0].config

    @property
    def seeds(self) -> list[int]:
        return [run.seed for run in self.runs]

    @property
    def device(self) -> torch.device:
        return torch.device(self.backend.device)

    def option(self, name: str) -> Tensor:
        """Return each run's value of an option, as [R, 1, 1]."""
        values = [float(getattr(run.config, name)) for run in self.runs]
        return torch.tensor(values, device=self.device).view(-1, 1, 1)

    def keys(self, purpose: str) -> RunKeys:
        return RunKeys(self.seeds, purpose, self.device)

    def of(self, runs: slice) -> "Stack":
        return replace(self, runs=self.runs[runs], strategies=self.strategies[runs])


@dataclass(frozen=True)
class Networks:
    """Makes a learner's networks and its strategies' (as their `Setup`), and keeps track of all."""

    stack: Stack
    hidden: tuple[int, ...]
    first_run: int = 0  # where `stack` starts in the learner's
    made: list[tuple[str, int, Network]] = field(default_factory=list)

    @property
    def team(self) -> Team:
        return self.stack.team

    @property
    def config(self) -> Config:
        return self.stack.config

    def option(self, name: str) -> Tensor:
        return self.stack.option(name)

    def of(self, runs: slice) -> "Networks":
        return replace(self, stack=self.stack.of(runs), first_run=self.first_run + runs.start)

    def network(
        self,
        name: str,
        agents: int,
        inputs: int,
        outputs: int | None = None,
        rate: str = "actor_lr",
    ) -> Network:
        sizes = (inputs, *self.hidden, outputs or self.team.actions)
        mlp = Mlp.initial(sizes, agents, self.stack.keys(f"weights of {name}").next())
        limit = self.option("max_grad_norm")
        network = Network(mlp, self.option(rate), limit, self.stack.backend.products)
        self.made.append((name, self.first_run, network))
        return network

    def snapshot(self, run: int) -> Mapping[str, Tensor]:
        """Return one run's layers, each [N, out, in] or [N, out], by name."""
        return {
            f"{name}.{layer}.{kind}": tensor[run - first].cpu().contiguous()
            for name, first, network in self.made
            if 0 <= run - first < len(network.mlp.weights)
            for layer, pair in enumerate(network.mlp.layers())
            for kind, tensor in zip(("weight", "bias"), pair, strict=True)
        }
