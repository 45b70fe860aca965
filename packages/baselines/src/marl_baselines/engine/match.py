"""The training environments of neural learners, and all who play in them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from marl_baselines.engine.collector import Collector
from marl_baselines.engine.stack import Stack
from marl_baselines.engine.view import Index, Step, View
from marl_baselines.envs.codec import TARGET
from marl_baselines.envs.vectors import Outcome


class Player(Protocol):
    """Acts for some agents in some environments, and may learn from what follows."""

    def start(self, first: Step) -> None:
        """Drop any episodes under way, and go on from the first step of new ones."""

    def act(self) -> NDArray[Any]:
        """Return the actions [R, E, N, ...] for the latest step."""

    def observe(self, step: Step) -> None: ...

    def metrics(self) -> list[dict[str, float]]: ...

    def tensors(self) -> Iterator[tuple[str, Tensor]]: ...

    def resume(self, step: int) -> None:
        """Go on from `tensors()`, which have been filled."""


class Seat(NamedTuple):
    name: str  # of its tensors in a checkpoint, and of its metrics
    player: Player
    view: View
    plays: tuple[Index, Index] = None, None  # the environments and agents that take its actions


class Match(Collector):
    def __init__(self, stack: Stack, seats: Sequence[Seat], envs: int = 0) -> None:
        self.seats, self.has_state = seats, any(seat.view.has_state for seat in seats)
        super().__init__(stack, envs, self.has_state)
        self._joint = stack.layout.no_actions(shape := self.envs.shape[:3])
        self._places = [
            np.ix_(
                *(
                    np.arange(size) if x is None else x
                    for x, size in zip((None, *seat.plays), shape, strict=True)
                )
            )
            for seat in seats
        ]
        self.restart(self.first_obs())

    def train(self, until: int) -> None:
        while self.step < until:
            outcome = self.envs.step(self._actions())
            self.step += self.stack.config.envs
            for seat, step in self._steps(outcome):
                seat.player.observe(step)

    def _actions(self) -> NDArray[Any]:
        if len(self.seats) == 1:
            return self.seats[0].player.act()
        for seat, places in zip(self.seats, self._places, strict=True):
            self._joint[places] = seat.player.act()
        return self._joint

    def _steps(self, outcome: Outcome) -> Iterator[tuple[Seat, Step]]:
        vector = self.envs.vector
        states = vector.states() if self.has_state else None
        if states is not None:
            self.envs.check_finite(states.now[:, None], "global state")
            states = states._replace(last=states.last[: len(outcome.last_obs)])
        label = vector.info[TARGET].reshape(outcome.reward.shape) if TARGET in vector.info else None
        return ((seat, seat.view.step(outcome, states, label)) for seat in self.seats)

    def restart(self, obs: NDArray[Any]) -> None:
        ended = np.ones(obs.shape[:2], np.bool_)
        for seat, first in self._steps(
            Outcome(obs, np.zeros(obs.shape[:3]), ended, ~ended, obs[0, :0])
        ):
            seat.player.start(first)

    def metrics(self) -> list[dict[str, float]]:
        by_run: list[dict[str, float]] = [{} for _ in self.stack.runs]
        for seat in self.seats:
            for found, own in zip(by_run, seat.player.metrics(), strict=False):
                found |= {f"{name}_{seat.name}".rstrip("_"): x for name, x in own.items()}
        return by_run

    def tensors(self) -> Iterator[tuple[str, Tensor]]:
        for seat in self.seats:
            yield from ((f"{seat.name}.{x}".lstrip("."), y) for x, y in seat.player.tensors())

    def resume(self, step: int, env_state: Any) -> None:
        for seat in self.seats:
            seat.player.resume(step)
        super().resume(step, env_state)
