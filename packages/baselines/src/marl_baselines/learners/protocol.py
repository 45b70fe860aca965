"""What the driver asks of an algorithm, and the algorithms by name."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from torch import Tensor

from marl_baselines.exploration.mixture import Mode
from marl_baselines.learners.maddpg import Maddpg
from marl_baselines.learners.networks import Networks
from marl_baselines.learners.stack import Stack


class Collector(Protocol):
    """The part of a learner that only training needs."""

    def advance(self, until: int) -> None:
        """Train until each run has made `until` steps, a multiple of `envs`."""

    def metrics(self) -> list[dict[str, float]]:
        """Return, for each run, what training was like since the last call."""

    def tensors(self) -> Iterator[tuple[str, Tensor]]:
        """Yield views of the whole state. Fill each before taking the next."""

    def env_state(self) -> Any: ...

    def resume(self, step: int, env_state: Any) -> None: ...

    def close(self) -> None: ...


class Learner(Protocol):
    networks: Networks

    def modes(self) -> Sequence[Mode]: ...

    def collector(self) -> Collector: ...


LEARNERS: dict[str, Callable[[Stack], Learner]] = {"maddpg": Maddpg}
