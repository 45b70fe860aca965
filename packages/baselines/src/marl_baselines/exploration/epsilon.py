"""Epsilon-greedy, with a coin for each agent or one for the team (thesis, Algorithm 4)."""

from collections.abc import Callable

from torch import Tensor

from marl_baselines.exploration.coins import Coins
from marl_baselines.exploration.greedy import Greedy
from marl_baselines.exploration.layered import Layer
from marl_baselines.exploration.protocol import Setup, Strategy
from marl_baselines.nn.rng import RunRng


class Epsilon(Layer):
    """Follows another strategy, but with chance epsilon each agent acts uniformly."""

    centralised = False

    def __init__(self, setup: Setup, inner: Strategy = Greedy) -> None:
        super().__init__(setup, inner)
        self.coins = self.coins_of(setup.option)

    @classmethod
    def coins_of(cls, option: Callable[[str], Tensor]) -> Coins:
        return Coins(option, cls.centralised)

    def disturbed(self, actions: Tensor, obs: Tensor, step: Tensor, rng: RunRng) -> Tensor:
        heads = self.coins.toss(step, obs.shape[1:3], rng)
        return self.actions.where(heads, self.actions.uniform(obs, rng), actions)


class CentralEpsilon(Epsilon):
    """One coin decides for the whole team. On heads, each agent draws its own uniform action."""

    centralised = True
