"""When epsilon-greedy tables explore."""

from collections.abc import Callable, Sequence

from torch import Tensor

from marl_baselines.engine.rng import RunRng


def progress(step: Tensor | int, last_step: Tensor) -> Tensor:
    """Rise linearly from 0 to 1, and stay there."""
    return (step / last_step).clamp(max=1.0)


class Coins:
    """A coin for each agent, or one for the team (thesis, Algorithm 4). Heads gets rarer."""

    def __init__(self, option: Callable[[str], Tensor], centralised: bool) -> None:
        self.ends = [option(f"epsilon_{x}") for x in ("start", "last", "last_step")]  # [R, 1, 1]
        self.centralised = centralised

    def count(self, agents: int, envs: int) -> int:
        return envs if self.centralised else agents * envs

    def toss(self, step: Tensor, shape: Sequence[int], rng: RunRng) -> Tensor:
        """Say who explores, among a `shape` of [N, E] or [T, N, E]. Returns [R, ..., N or 1, E]."""
        *rounds, agents, envs = shape
        start, end, last_step = (x[:, None] if step.dim() else x for x in self.ends)
        epsilon = start.lerp(end, progress(step, last_step))
        return rng.uniform((*rounds, 1 if self.centralised else agents, envs)) < epsilon
