"""Strategies that disturb the actions of another. On the command line, that is `outer+inner`."""

from collections.abc import Mapping
from dataclasses import dataclass

from torch import Tensor

from marl_baselines.exploration.greedy import Greedy, actions_of
from marl_baselines.exploration.protocol import Exploration, Objective, Policy, Setup, Strategy
from marl_baselines.nn.mlp import Masks, Mlp
from marl_baselines.nn.rng import RunRng


class Layer:
    """It leaves all but `disturbed` to the strategy under it."""

    continuous: bool | None = None

    def __init__(self, setup: Setup, inner: Strategy = Greedy) -> None:
        self.inner, self.actions = inner(setup), actions_of(setup.team)

    def disturbed(self, actions: Tensor, obs: Tensor, step: Tensor, rng: RunRng) -> Tensor:
        return actions

    def act(self, actor: Mlp, obs: Tensor, step: Tensor, rng: RunRng) -> Tensor:
        return self.disturbed(self.inner.act(actor, obs, step, rng), obs, step, rng)

    def forget(self, ended: Tensor) -> None:
        self.inner.forget(ended)

    def masks(self, actor: Mlp, obs: Tensor, rng: RunRng) -> Masks | None:
        return self.inner.masks(actor, obs, rng)

    def learn(self, objective: Objective, rng: RunRng) -> None:
        self.inner.learn(objective, rng)

    def modes(self) -> Mapping[str, Policy]:
        return self.inner.modes()


@dataclass(frozen=True)
class Layered:
    """The strategy `outer+inner`."""

    outer: type[Layer]
    inner: Strategy

    def __call__(self, setup: Setup) -> Exploration:
        return self.outer(setup, self.inner)
