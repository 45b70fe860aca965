"""The Ising model as a game (Yang et al. 2018): each agent is a spin that wants to fit in.

Action 0 is down and 1 is up. An agent with the spin s of -1 or 1 earns s n / 2, where n is the sum
of its four neighbours on a torus. It sees their mean action.
"""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from marl_arenas.core.checks import one_of, whole
from marl_arenas.core.draw import below
from marl_arenas.core.game import Game, Kernels, Ranges
from marl_arenas.core.jit import Array, kernel

if TYPE_CHECKING:
    from PIL.Image import Image


class Rules(NamedTuple):
    size: int
    random_start: bool


class State(NamedTuple):
    up: Array  # [E, size, size]
    turn: Array  # [E]: the colour of the checkerboard that acts next


@kernel
def neighbours_up(size: int, up: Array, e: int, row: int, column: int) -> int:
    above, left = (row or size) - 1, (column or size) - 1
    under, right = (row + 1) * (row + 1 < size), (column + 1) * (column + 1 < size)
    count: int = up[e, above, column] + up[e, under, column] + up[e, row, left] + up[e, row, right]
    return count


@kernel
def reset(rules: Rules, state: State, e: int, rng: Array) -> None:
    state.turn[e] = 0
    for row in range(rules.size):
        for column in range(rules.size):
            state.up[e, row, column] = below(rng, e, 2) if rules.random_start else 1


@kernel
def step(rules: Rules, state: State, e: int, rng: Array, actions: Array, rewards: Array) -> bool:
    # Neighbours that moved at once could flip past each other for ever, so the colours take turns.
    for row in range(rules.size):
        for column in range((row + state.turn[e]) % 2, rules.size, 2):
            agent = row * rules.size + column
            state.up[e, row, column] = actions[e, agent]
            around = neighbours_up(rules.size, state.up, e, row, column)
            rewards[e, agent] = (2 * actions[e, agent] - 1) * (float(around) - 2)
    state.turn[e] = 1 - state.turn[e]
    return False


@kernel
def observe(rules: Rules, state: State, e: int, obs: Array) -> None:
    for row in range(rules.size):
        for column in range(rules.size):
            obs[e, row * rules.size + column, 0] = (
                neighbours_up(rules.size, state.up, e, row, column) / 4
            )


class Ising(Game):
    """`size` is the even side of the torus, and `start` is `up` or `random`."""

    kernels = Kernels(reset, step, observe)
    crowd, reports, render_fps = True, ("order",), 20
    observed, actions, max_cycles = spaces.Box(0, 1, (1,), np.float32), 2, 10_000

    def __init__(self, size: int = 20, start: str = "up") -> None:
        if (size := whole("size", size, 2, 2_000)) % 2:
            raise ValueError(f"size must be even, so that the checkerboard closes, got {size}")
        self.rules = Rules(size, one_of("start", start, ["up", "random"]) == "random")
        self.declared = {"observes_mean_action": True}
        self.agents, self._colours = size**2, np.indices((size, size)).sum(0).ravel() % 2

    def ranges(self, steps: int) -> Ranges:
        team, own = self.agents * steps, 2 * math.ceil(steps / 2)  # each acts every other step
        return {"return": [-team, team], "return_agent": [-own, own], "order": [0, 1]}

    def blank(self, count: int) -> State:
        return State(np.zeros((count, *[self.rules.size] * 2), np.int8), np.zeros(count, np.int64))

    def info(self, state: State) -> dict[str, NDArray[Any]]:
        """`alive` marks the agents whose next action counts."""
        order = abs(2 * state.up.mean((1, 2)) - 1)
        return {"alive": self._colours == state.turn[:, None], "order": order}

    def text(self, state: State) -> str:
        return "\n".join(map("".join, np.where(state.up, "#", ".")))

    def picture(self, state: State) -> "Image":
        from marl_arenas.core import canvas as c

        board = c.Canvas(1, 1, 400, f"order {abs(2 * state.up.mean() - 1):.2f}; blue is up")
        board.paste(np.array([c.rgb(c.PALE_RED), c.rgb(c.BLUE)])[state.up], 1, 1)
        return board.finished()
