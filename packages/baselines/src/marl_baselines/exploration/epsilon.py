"""Epsilon-greedy, with a coin for each agent or one for the team (thesis, Algorithm 4)."""

from collections.abc import Callable, Mapping

from torch import Tensor

from marl_baselines.exploration.coins import Coins
from marl_baselines.exploration.greedy import Greedy, actions_of
from marl_baselines.exploration.protocol import Objective, Policy, Setup, Strategy
from marl_baselines.nn.mlp import Masks, Mlp
from marl_baselines.nn.rng import RunRng


class Epsilon:
    """Follows another strategy, but with chance epsilon each agent acts uniformly."""

    centralised = False

    def __init__(self, setup: Setup, inner: Strategy = Greedy) -> None:
        self.inner = inner(setup)
        self.actions = actions_of(setup.team)
        self.coins = self.coins_of(setup.option)

    @classmethod
    def coins_of(cls, option: Callable[[str], Tensor]) -> Coins:
        return Coins(option, cls.centralised)

    def act(self, actor: Mlp, obs: Tensor, step: Tensor, rng: RunRng) -> Tensor:
        actions = self.inner.act(actor, obs, step, rng)
        heads = self.coins.toss(step, obs.shape[1:3], rng)
        return self.actions.where(heads, self.actions.uniform(obs, rng), actions)

    def masks(self, actor: Mlp, obs: Tensor, rng: RunRng) -> Masks | None:
        return self.inner.masks(actor, obs, rng)

    def learn(self, objective: Objective, rng: RunRng) -> None:
        self.inner.learn(objective, rng)

    def modes(self) -> Mapping[str, Policy]:
        return self.inner.modes()


class CentralEpsilon(Epsilon):
    """One coin decides for the whole team. On heads, each agent draws its own uniform action."""

    centralised = True
