"""Several strategies in one stack, each on its own runs, so that one update serves them all."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor

from marl_baselines.exploration.protocol import Objective, Setup, Strategy
from marl_baselines.nn.mlp import Masks, Mlp
from marl_baselines.nn.rng import RunRng


class Mode(NamedTuple):
    """One way to evaluate some runs of a stack."""

    name: str
    runs: slice
    act: Callable[[Tensor, RunRng], Tensor]  # obs [r, N, E, D] -> actions [r, N, E]
    reset: Callable[[], None] = lambda: None  # forgets the episodes so far
    alone: bool = True  # each agent needs only its own latest observation


class Mixture:
    """Takes a strategy for each run. A run draws the same numbers as it would alone."""

    def __init__(self, strategies: Sequence[Strategy], setup: Setup) -> None:
        self.members = []
        start = 0
        for strategy, group in groupby(strategies):
            runs = slice(start, start + len(list(group)))
            self.members.append((runs, strategy(setup.of(runs))))
            start = runs.stop

    def act(self, actor: Mlp, obs: Tensor, step: Tensor, rng: RunRng) -> Tensor:
        return torch.cat(
            [member.act(actor[runs], obs[runs], step, rng[runs]) for runs, member in self.members]
        )

    def forget(self, ended: Tensor) -> None:
        for runs, member in self.members:
            member.forget(ended[runs])

    def masks(self, actor: Mlp, obs: Tensor, rng: RunRng) -> Masks | None:
        drawn = [member.masks(actor[runs], obs[runs], rng[runs]) for runs, member in self.members]
        if len(drawn) == 1 or all(masks is None for masks in drawn):
            return drawn[0]
        filled = [
            masks or [obs.new_ones(*obs[runs].shape[:3], width) for width in actor.sizes[1:-1]]
            for masks, (runs, _) in zip(drawn, self.members, strict=True)
        ]
        return [torch.cat([mask.mT for mask in layer]).mT for layer in zip(*filled, strict=True)]

    def learn(self, objective: Objective, rng: RunRng) -> None:
        for runs, member in self.members:
            member.learn(objective.of(runs), rng[runs])

    def modes(self, actor: Mlp) -> list[Mode]:
        return [
            Mode(name, runs, partial(policy, actor[runs]), alone=name != "coordinated")
            for runs, member in self.members
            for name, policy in member.modes().items()
        ]
