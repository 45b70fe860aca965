"""What the driver asks of an algorithm."""

from collections.abc import Iterator, Sequence
from pkgutil import resolve_name
from typing import Any, Protocol, cast

from torch import Tensor

from marl_baselines.config import Config
from marl_baselines.envs.task import Task
from marl_baselines.envs.team import Team
from marl_baselines.exploration.mixture import Mode
from marl_baselines.learners.needs import Needs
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
    """The part that acts. A saved policy needs no more."""

    stack: Stack

    def __init__(self, stack: Stack) -> None: ...

    @staticmethod
    def needs(config: Any, task: Task, team: Team) -> Needs:
        """Say what one run takes. Raises `UserError` if it cannot play this game."""

    def scaling(self, obs: Tensor) -> Tensor:
        """Bring observations [..., N, D] to the form that the modes take."""

    def modes(self) -> Sequence[Mode]: ...

    def snapshot(self, run: int) -> Iterator[tuple[str, Tensor]]:
        """Yield views of all that one run needs to act."""

    def failed(self) -> list[bool]:
        """Say of each run whether it has diverged."""

    def collector(self) -> Collector: ...


def learner_of(config: Config) -> type[Learner]:
    return cast("type[Learner]", resolve_name(f"{__package__}.{config.learner}"))
