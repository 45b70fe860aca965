"""What the driver asks of an algorithm."""

from collections.abc import Callable, Iterator, Sequence
from pkgutil import resolve_name
from typing import Any, NamedTuple, Protocol, cast

from torch import Tensor

from marl_baselines.config import Config
from marl_baselines.engine.collector import Collector
from marl_baselines.engine.needs import Needs
from marl_baselines.engine.rng import RunRng
from marl_baselines.engine.stack import Stack
from marl_baselines.envs.layout import Layout
from marl_baselines.envs.task import Task


class Mode(NamedTuple):
    """One way to evaluate some runs of a stack."""

    name: str
    runs: slice
    act: Callable[[Tensor, RunRng], Tensor]  # unscaled rows [r, N, E, D] -> actions [r, N, E]
    hidden: Callable[[], list[Tensor]] = list  # its states [r, N or 1, E, H]; zeros at a start
    alone: bool = True  # each agent needs only its own latest observation

    def reset(self) -> None:
        """Forget the episodes so far."""
        for hidden_state in self.hidden():
            hidden_state.zero_()


class Learner(Protocol):
    """The part that acts. A saved policy needs no more."""

    stack: Stack

    def __init__(self, stack: Stack) -> None: ...

    @staticmethod
    def needs(config: Any, task: Task, layout: Layout) -> Needs:
        """Say what one run takes. Raises `UserError` if it cannot play this game."""

    def modes(self) -> Sequence[Mode]: ...

    def snapshot(self, run: int) -> Iterator[tuple[str, Tensor]]:
        """Yield views of all that one run needs to act."""

    def failed(self) -> list[bool]:
        """Say of each run whether it has diverged."""

    def collector(self) -> Collector: ...


def learner_of(config: Config) -> type[Learner]:
    return cast("type[Learner]", resolve_name(config.learner))


def make_learner(stack: Stack) -> Learner:
    teams = "marl_baselines.engine.teams:TeamsLearner"
    kind: type[Learner] = resolve_name(teams) if stack.sides else learner_of(stack.config)
    return kind(stack)
