"""When the epsilon strategies explore. Networks and tables toss the same coins."""

from collections.abc import Callable, Sequence

from torch import Tensor

from marl_baselines.nn.rng import RunRng


class Coins:
    """A coin for each agent, or one for the team (thesis, Algorithm 4). Heads gets rarer."""

    def __init__(self, option: Callable[[str], Tensor], centralised: bool) -> None:
        self.start, self.end = option("epsilon_start"), option("epsilon_last")  # [R, 1, 1]
        self.last_step, self.centralised = option("epsilon_last_step"), centralised

    def epsilon(self, step: Tensor) -> Tensor:
        """Return [R, 1, 1] for one step, or [R, T, 1, 1] for the steps [T, 1, 1]."""
        start, end, last_step = (
            x[:, None] if step.dim() else x for x in (self.start, self.end, self.last_step)
        )
        return start.lerp(end, (step / last_step).clamp(max=1.0))

    def count(self, agents: int, envs: int) -> int:
        return envs if self.centralised else agents * envs

    def toss(self, step: Tensor, shape: Sequence[int], rng: RunRng) -> Tensor:
        """Say who explores, among a `shape` of [N, E] or [T, N, E]. Returns [R, ..., N or 1, E]."""
        *rounds, agents, envs = shape
        return rng.uniform((*rounds, 1 if self.centralised else agents, envs)) < self.epsilon(step)
