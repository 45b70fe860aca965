"""When the epsilon strategies explore. Networks and tables toss the same coins."""

from collections.abc import Callable, Sequence

from torch import Tensor

from marl_baselines.exploration.schedule import Schedule
from marl_baselines.nn.rng import RunRng


class Coins:
    """A coin for each agent, or one for the team (thesis, Algorithm 4). Heads gets rarer."""

    def __init__(self, option: Callable[[str], Tensor], centralised: bool) -> None:
        self.epsilon = Schedule(option, "epsilon_start", "epsilon_last")
        self.centralised = centralised

    def count(self, agents: int, envs: int) -> int:
        return envs if self.centralised else agents * envs

    def toss(self, step: Tensor, shape: Sequence[int], rng: RunRng) -> Tensor:
        """Say who explores, among a `shape` of [N, E] or [T, N, E]. Returns [R, ..., N or 1, E]."""
        *rounds, agents, envs = shape
        return rng.uniform((*rounds, 1 if self.centralised else agents, envs)) < self.epsilon(step)
