"""The part of a learner that only training needs. Each family has one kind."""

from abc import ABC, abstractmethod
from bisect import bisect
from collections.abc import Iterator
from functools import partial
from typing import Any

from numpy.typing import NDArray
from torch import Tensor

from marl_baselines.config.schedule import changes
from marl_baselines.engine.stack import Stack


class Collector(ABC):
    """It steps the training environments, and calls the learner."""

    def __init__(self, stack: Stack, envs: int = 0, state: bool = False) -> None:
        """Make so many `envs` per run, by default the config's, which may keep their `state`."""
        self.stack, self.layout, self.step = stack, stack.layout, 0
        self._make_envs = partial(stack.envs, len(stack.runs), envs or stack.config.envs, state)
        self._changes = changes(stack.config.schedule)
        self._stage = bisect(self._changes, 0)
        self.envs = self._make_envs(**stack.config.training_options_at(0))

    def advance(self, until: int) -> None:
        """Train until each run has made `until` steps, a multiple of `envs`."""
        while self.step < until:
            if self._follow_schedule(self.step):
                self.restart(self.envs.reset(self.stack.seeds, f"training from {self.step}"))
            self.train(min([until, *self._changes[self._stage :]]))

    def _follow_schedule(self, step: int) -> bool:
        """Make the environments anew if their options are others at this step, and say so."""
        if (stage := bisect(self._changes, step)) == self._stage:
            return False
        self.close()
        self._stage = stage
        self.envs = self._make_envs(**self.stack.config.training_options_at(step))
        return True

    @abstractmethod
    def train(self, until: int) -> None:
        """Go on with the present environments, while the runs have made under `until` steps."""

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
        if self._follow_schedule(max(0, step - self.stack.config.envs)):
            self.first_obs()
        if env_state is None:
            self.restart(self.envs.reset(self.stack.seeds, f"training from {step}"))
        else:
            self.envs.vector.set_state(env_state)

    def close(self) -> None:
        self.envs.vector.close()
