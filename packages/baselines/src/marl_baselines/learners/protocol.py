"""What the driver asks of an algorithm."""

from collections.abc import Iterator, Sequence
from pkgutil import resolve_name
from typing import Any, Protocol, cast

from torch import Tensor

from marl_baselines.config import Config
from marl_baselines.envs.task import Task
from marl_baselines.envs.team import Team
from marl_baselines.exploration.mixture import Mode
from marl_baselines.learners.collector import Collector
from marl_baselines.learners.needs import Needs
from marl_baselines.learners.stack import Stack


class Learner(Protocol):
    """The part that acts. A saved policy needs no more."""

    stack: Stack

    def __init__(self, stack: Stack) -> None: ...

    @staticmethod
    def needs(config: Any, task: Task, team: Team) -> Needs:
        """Say what one run takes. Raises `UserError` if it cannot play this game."""

    def scaling(self, obs: Tensor, runs: slice = ...) -> Tensor:
        """Bring some runs' observations [R, E, N, D] to the form that the modes take."""

    def modes(self) -> Sequence[Mode]: ...

    def snapshot(self, run: int) -> Iterator[tuple[str, Tensor]]:
        """Yield views of all that one run needs to act."""

    def failed(self) -> list[bool]:
        """Say of each run whether it has diverged."""

    def collector(self) -> Collector: ...


def learner_of(config: Config) -> type[Learner]:
    return cast("type[Learner]", resolve_name(config.learner))
