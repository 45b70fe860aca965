"""Epsilon-greedy, with a coin for each agent or one for the team (thesis, Algorithm 4)."""

from collections.abc import Mapping

from torch import Tensor

from marl_baselines.exploration.greedy import Greedy, sometimes_uniform
from marl_baselines.exploration.protocol import Objective, Policy, Setup, Strategy
from marl_baselines.nn.mlp import Masks, Mlp
from marl_baselines.nn.rng import RunRng


class Epsilon:
    """Follows another strategy, but with chance epsilon each agent acts uniformly."""

    centralised = False

    def __init__(self, setup: Setup, inner: Strategy = Greedy) -> None:
        self.inner = inner(setup)
        self.team = setup.team
        self.start, self.end = setup.option("epsilon_start"), setup.option("epsilon_end")
        self.last_step = setup.option("epsilon_last_step")

    def epsilon(self, step: Tensor) -> Tensor:
        return self.start.lerp(self.end, (step / self.last_step).clamp(max=1.0))  # [R, 1, 1]

    def act(self, actor: Mlp, obs: Tensor, step: Tensor, rng: RunRng) -> Tensor:
        actions = self.inner.act(actor, obs, step, rng)
        return sometimes_uniform(actions, self.team, obs, self.epsilon(step), rng, self.centralised)

    def masks(self, actor: Mlp, obs: Tensor, rng: RunRng) -> Masks | None:
        return self.inner.masks(actor, obs, rng)

    def learn(self, objective: Objective, rng: RunRng) -> None:
        self.inner.learn(objective, rng)

    def modes(self) -> Mapping[str, Policy]:
        return self.inner.modes()


class CentralEpsilon(Epsilon):
    """One coin decides for the whole team. On heads, each agent draws its own uniform action."""

    centralised = True
