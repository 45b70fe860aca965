"""The part of a learner that only training needs. Each family has one kind."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray
from torch import Tensor

from marl_baselines.engine.stack import Stack


class Collector(ABC):
    """It steps the training environments, and calls the learner."""

    def __init__(self, stack: Stack, **env_options: Any) -> None:
        self.stack, self.layout, self.step = stack, stack.layout, 0
        self.envs = stack.envs(len(stack.runs), stack.config.envs, **env_options)

    @abstractmethod
    def advance(self, until: int) -> None:
        """Train until each run has made `until` steps, a multiple of `envs`."""

    @abstractmethod
    def metrics(self) -> list[dict[str, float]]:
        """Return, for each run, what training was like since the last call."""

    @abstractmethod
    def tensors(self) -> Iterator[tuple[str, Tensor]]:
        """Yield views of the whole state. Fill each before taking the next."""

    @abstractmethod
    def restart(self, obs: NDArray[Any]) -> None:
        """Drop the episodes under way, and go on from the first observations [R, E, N, D]."""

    def first_obs(self) -> NDArray[Any]:
        return self.envs.reset(self.stack.seeds, "training")

    def env_state(self) -> Any:
        return self.envs.vector.get_state()

    def resume(self, step: int, env_state: Any) -> None:
        """Go on from `tensors()`, which have been filled. With no state, start fresh episodes."""
        self.step = step
        if env_state is None:
            self.restart(self.envs.reset(self.stack.seeds, f"training from {step}"))
        else:
            self.envs.vector.set_state(env_state)

    def close(self) -> None:
        self.envs.vector.close()
