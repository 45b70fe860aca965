"""Makes the networks and the other state of a learner and its strategies, and keeps track of it."""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from marl_baselines.config.deep import DeepConfig, NormedConfig
from marl_baselines.config.replay import ReplayConfig
from marl_baselines.exploration.greedy import actions_of
from marl_baselines.exploration.schedule import progress
from marl_baselines.learners.stack import Stack
from marl_baselines.nn.layers import Layers, Shape
from marl_baselines.nn.mlp import Mlp
from marl_baselines.nn.network import Network, W
from marl_baselines.nn.rng import RunKeys
from marl_baselines.nn.scaling import ALL, RewardScale, Scaling, Standardising


class Networks:
    """It is also the `Setup` that strategies are built from."""

    def __init__(self, stack: Stack, centred: bool = True, pooled: bool = False) -> None:
        deep = stack.config_as(DeepConfig)
        self.stack, self.hidden, self.team = stack, deep.hidden, stack.team
        self.first_run = 0  # where `stack` starts within the learner's
        self.made: list[tuple[str, int, Network[Any]]] = []  # name, first run, networks
        self.kept: dict[str, Tensor] = {}  # all that a checkpoint holds
        self.scaling = self._scaling(deep, centred, pooled)
        sums = torch.zeros(len(stack.runs), 2, dtype=torch.float64)
        self.reward_scale = RewardScale(self.keep("rewards", sums) if deep.scale_rewards else None)

    def _scaling(self, config: DeepConfig, centred: bool, pooled: bool) -> Scaling:
        team, runs = self.team, len(self.stack.runs)
        shape = 1 if team.crowd else team.agents, team.obs_size
        if config.scale_obs and config.scale_by == "values":
            signs = [team.declared["channel"]] if "channel" in team.declared else []
            legal = team.legal if team.masked else None
            return Standardising((runs, 1, *shape), self.keep, legal, signs, pooled or team.crowd)
        bounds = team.bounds if config.scale_obs else None
        bounds = np.zeros((2, *shape)) if bounds is None else bounds
        return Scaling(bounds, runs, self.stack.device, centred)

    @property
    def config(self) -> ReplayConfig:
        return self.stack.config_as(ReplayConfig)

    def option(self, name: str) -> Tensor:
        return self.stack.option(name)

    def of(self, runs: slice) -> "Networks":
        """Return a view for some runs, which adds to the same records."""
        view = copy(self)
        view.stack, view.first_run = self.stack.of(runs), self.first_run + runs.start
        return view

    def keep(self, name: str, tensor: Tensor) -> Tensor:
        if (key := f"{self.first_run}.{name}") in self.kept:
            raise ValueError(f"the name {name!r} is taken")
        self.kept[key] = tensor.to(self.stack.device)
        return self.kept[key]

    def keys(self, purpose: str) -> RunKeys:
        keys = self.stack.keys(purpose)
        self.keep(f"keys of {purpose}", keys.keys)
        return keys

    def network(self, name: str, agents: int, inputs: int, rate: str = "actor_lr") -> Network[Mlp]:
        legal_from = self.team.legal.start if self.team.masked else None
        return self.mlp(name, agents, (inputs, *self.hidden, self.team.actions), rate, legal_from)

    def mlp(
        self, name: str, copies: int, sizes: tuple[int, ...], rate: str, legal: int | None = None
    ) -> Network[Mlp]:
        rng = self.stack.keys(f"weights of {name}").next()
        normed = isinstance(self.stack.config, NormedConfig) and self.stack.config.layer_norm
        mlp = replace(Mlp.initial(sizes, copies, rng), legal_from=legal, normed=normed)
        return self._add(name, mlp, rate)

    def layers(
        self, name: str, shapes: Mapping[str, Shape], copies: int = 1, rate: str = "lr"
    ) -> Network[Layers]:
        rng = self.stack.keys(f"weights of {name}").next()
        return self._add(name, Layers.initial(shapes, copies, rng), rate)

    def _add(self, name: str, mlp: W, rate: str) -> Network[W]:
        limit = self.option("max_grad_norm")
        network = Network(mlp, self.option(rate), limit, self.stack.backend.products)
        for part, tensor in network.tensors().items():
            self.keep(f"{name}.{part}", tensor)
        self.made.append((name, self.first_run, network))
        return network

    def snapshot(self, run: int) -> Iterator[tuple[str, Tensor]]:
        """Yield views of one run's scaling, [N, D], and layers, [N, out, in] and [N, out]."""
        yield "obs.centre", self.scaling.centre[run, 0]
        yield "obs.factor", self.scaling.factor[run, 0]
        for name, first, network in self.made:
            if 0 <= run - first < len(network.mlp.weights):
                for layer, (matrix, bias) in enumerate(network.mlp.layers()):
                    yield f"{name}.{layer}.weight", matrix[run - first]
                    yield f"{name}.{layer}.bias", bias[run - first]

    def failed(self) -> list[bool]:
        """Say of each run whether it has diverged. A loss of NaN leaves such weights for good."""
        failed = torch.zeros(len(self.stack.runs), dtype=torch.bool)
        for _, first, network in self.made:
            finite = network.mlp.weights.isfinite().flatten(1).all(1).cpu()
            failed[first : first + len(finite)] |= ~finite
        return failed.tolist()


class Annealing:
    """Lowers the learning rates of all networks on a schedule."""

    def __init__(self, networks: Networks) -> None:
        self.made = networks.made
        self.end, self.last_step = networks.option("anneal"), networks.option("anneal_last_step")

    def __call__(self, step: Tensor) -> None:
        share = 1 + (self.end - 1) * progress(step, self.last_step)
        for _, first, network in self.made:
            network.share.copy_(share[first : first + len(network.share)])


class DeepLearner:
    """What every learner with networks does alike."""

    centred: ClassVar[bool] = True  # whether observations are, if they are scaled by their bounds
    anonymous: ClassVar[bool] = False  # one network serves all agents, and is not told which

    def __init__(self, stack: Stack) -> None:
        self.stack, self.networks = stack, Networks(stack, self.centred, self.anonymous)
        self.actions = actions_of(stack.team)

    @property
    def has_one_reward(self) -> bool:
        """All agents learn from the same reward, so it counts also for those that have left."""
        return self.stack.team.has_one_reward or getattr(self.stack.config, "reward", "") == "team"

    def scaling(self, obs: Tensor, runs: slice = ALL) -> Tensor:
        return self.networks.scaling(obs, runs)

    def snapshot(self, run: int) -> Iterator[tuple[str, Tensor]]:
        return self.networks.snapshot(run)

    def failed(self) -> list[bool]:
        return self.networks.failed()
