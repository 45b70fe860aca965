"""The switch riddle (Foerster et al. 2016). Each day one of n prisoners is in the room.

An agent sees only whether it is. The occupant may tell, with action 1, which ends the game with 1
for all if everyone has been there, and -1 if not. After 4n - 6 days it ends with 0. The switch
itself is the learner's: this game declares the room as a channel.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from marl_arenas.core.checks import whole
from marl_arenas.core.draw import below
from marl_arenas.core.game import Game, Kernels, Ranges, returns
from marl_arenas.core.jit import Array, kernel

if TYPE_CHECKING:
    from PIL.Image import Image

TELL = 1


class Rules(NamedTuple):
    prisoners: int
    schedule: Array  # [days]: who is in the room, or -1 for anyone


class State(NamedTuple):
    occupants: Array  # [E, days]
    day: Array  # [E]
    visited: Array  # [E]: a bit for each prisoner, today's included
    verdict: Array  # [E]: the reward, once somebody has told


@kernel
def reset(rules: Rules, state: State, e: int, rng: Array) -> None:
    for day in range(len(rules.schedule)):
        drawn = below(rng, e, rules.prisoners)
        state.occupants[e, day] = drawn if rules.schedule[day] < 0 else rules.schedule[day]
    state.day[e], state.visited[e], state.verdict[e] = 0, 1 << state.occupants[e, 0], 0


@kernel
def step(rules: Rules, state: State, e: int, rng: Array, actions: Array, rewards: Array) -> bool:
    if actions[e, state.occupants[e, state.day[e]]] == TELL:
        state.verdict[e] = 1 if state.visited[e] == (1 << rules.prisoners) - 1 else -1
        for agent in range(rules.prisoners):
            rewards[e, agent] = float(state.verdict[e])
        return True
    if state.day[e] + 1 == len(rules.schedule):
        return True
    state.day[e] += 1
    state.visited[e] |= 1 << state.occupants[e, state.day[e]]
    return False


@kernel
def observe(rules: Rules, state: State, e: int, obs: Array) -> None:
    obs[e, state.occupants[e, state.day[e]], 0] = 1


class SwitchRiddle(Game):
    """`days` is 4 `prisoners` - 6 by default. A `schedule` fixes each day's occupant."""

    kernels = Kernels(reset, step, observe)
    shared_reward, render_fps = True, 2
    observed, actions = spaces.Box(0, 1, (1,), np.float32), 2

    def __init__(
        self, prisoners: int = 3, days: int | None = None, schedule: Sequence[int] | None = None
    ) -> None:
        self.agents = whole("prisoners", prisoners, 2, 60)
        self.max_cycles = days = whole(
            "days", 4 * self.agents - 6 if days is None else days, 1, 10_000
        )
        if schedule is not None and np.asarray(schedule, object).shape != (days,):
            raise ValueError(
                f"schedule must name a prisoner for each of {days} days, got {schedule!r}"
            )
        fixed = (
            [-1] * days
            if schedule is None
            else [whole("schedule", x, 0, self.agents - 1) for x in schedule]
        )
        self.rules, self.declared = Rules(self.agents, np.array(fixed, np.int64)), {"channel": 0}

    def ranges(self, steps: int) -> Ranges:
        return returns(-1, 1)

    def blank(self, count: int) -> State:
        occupants = np.zeros((count, len(self.rules.schedule)), np.int64)
        return State(occupants, *np.zeros((3, count), np.int64))

    def info(self, state: State) -> dict[str, NDArray[Any]]:
        slots, masks = (
            np.arange(len(state.day)),
            np.zeros((len(state.day), self.agents, 2), np.int8),
        )
        masks[..., 0] = masks[slots, state.occupants[slots, state.day], TELL] = 1
        return {"action_mask": masks}

    def scripts(self, seed: int) -> dict[str, Any]:
        def tell_if(condition: NDArray[np.bool_]) -> NDArray[np.int64]:
            return np.repeat(condition[:, None], self.agents, axis=1).astype(np.int64)

        return {
            "oracle": lambda state: tell_if(state.visited == 2**self.agents - 1),
            "last-day": lambda state: tell_if(state.day == len(self.rules.schedule) - 1),
        }

    def _caption(self, state: State) -> str:
        told = {1: "; told, and right", -1: "; told, and wrong", 0: ""}[state.verdict]
        return f"day {state.day + 1} of {len(state.occupants)}{told}"

    def text(self, state: State) -> str:
        return f"{self._caption(state)}: {' '.join(map(str, state.occupants[: state.day + 1]))}"

    def picture(self, state: State) -> "Image":
        """Draw who was in the room on which day."""
        from marl_arenas.core import canvas as c

        days = len(state.occupants)
        board = c.Canvas(
            days + 2.6, self.agents + 0.2, min(40, 800 / (days + 3)), self._caption(state)
        )
        for agent in range(self.agents):
            colour = c.GREEN if state.visited >> agent & 1 else c.WALL
            board.write(1.2, agent + 0.5, f"prisoner {agent}", colour, min(14, 300 / (days + 3)))
            for day in range(days):
                board.box(day + 2.4, agent, 1, 1, None, c.FAINT)
        for day, agent in enumerate(state.occupants[: state.day + 1]):
            today = {1: c.GREEN, -1: c.RED, 0: c.BLUE}[state.verdict]
            board.disc(day + 2.9, agent + 0.5, 0.33, today if day == state.day else c.PALE_BLUE)
        return board.finished()
