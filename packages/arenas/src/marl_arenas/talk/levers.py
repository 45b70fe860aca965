"""Lever pulling (Sukhbaatar et al. 2016). A few agents from a pool each pull one of as many levers.

Each sees only its own number, as one-hot. With d different levers of n pulled, all get
(d - 1) / (n - 1).
"""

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


class Rules(NamedTuple):
    levers: int
    pool: int


class State(NamedTuple):
    numbers: Array  # [E, N]
    pulled: Array  # [E, N], or -1 before the step
    different: Array  # [E]


@kernel
def is_new(values: Array, e: int, agent: int) -> bool:
    repeats = 0
    for earlier in range(agent):
        repeats += values[e, earlier] == values[e, agent]
    return repeats == 0


@kernel
def reset(rules: Rules, state: State, e: int, rng: Array) -> None:
    state.different[e] = 0
    for agent in range(rules.levers):
        state.numbers[e, agent], state.pulled[e, agent] = below(rng, e, rules.pool), -1
        while not is_new(state.numbers, e, agent):
            state.numbers[e, agent] = below(rng, e, rules.pool)


@kernel
def step(rules: Rules, state: State, e: int, rng: Array, actions: Array, rewards: Array) -> bool:
    for agent in range(rules.levers):
        state.pulled[e, agent] = actions[e, agent]
        state.different[e] += is_new(state.pulled, e, agent)
    for agent in range(rules.levers):
        rewards[e, agent] = (state.different[e] - 1) / (rules.levers - 1)
    return True


@kernel
def observe(rules: Rules, state: State, e: int, obs: Array) -> None:
    for agent in range(rules.levers):
        obs[e, agent, state.numbers[e, agent]] = 1


def ranks(state: State) -> NDArray[np.int64]:
    return state.numbers.argsort(-1).argsort(-1)  # type: ignore[no-any-return]


class Levers(Game):
    """There are as many agents as `levers`, drawn from `pool` without replacement."""

    kernels = Kernels(reset, step, observe)
    shared_reward, reports, render_fps = True, ("share_pulled",), 1

    def __init__(self, levers: int = 5, pool: int = 20) -> None:
        self.agents = self.actions = levers = whole("levers", levers, 2, 100)
        self.rules = Rules(levers, whole("pool", pool, levers, 100_000))
        self.observed = spaces.Box(0, 1, (self.rules.pool,), np.float32)
        self.declared = {"targets": True}

    def ranges(self, steps: int) -> Ranges:
        return returns(0, 1) | {"share_pulled": [0, 1]}

    def blank(self, count: int) -> State:
        numbers, pulled = np.zeros((2, count, self.agents), np.int64)
        return State(numbers, pulled, np.zeros(count, np.int64))

    def info(self, state: State) -> dict[str, NDArray[Any]]:
        """`target` is the rank of each agent's number, and `share_pulled` is d / n."""
        return {"target": ranks(state), "share_pulled": state.different / self.agents}

    def scripts(self, seed: int) -> dict[str, Any]:
        return {"rank": ranks, "best-silent": lambda state: state.numbers % self.agents}

    def text(self, state: State) -> str:
        pulls = zip(state.numbers, state.pulled, strict=True)
        return ", ".join(f"{x} pulls {lever}" if lever >= 0 else f"{x} waits" for x, lever in pulls)

    def picture(self, state: State) -> "Image":
        from marl_arenas.core import canvas as c

        count = self.agents
        caption = f"{state.different} of {count} levers pulled"
        board = c.Canvas(count, 3, max(28, 400 // count), caption)
        for place, agent in enumerate(state.numbers.argsort()):
            if state.pulled[agent] >= 0:
                board.line(
                    (place + 0.5, 0.5), (state.pulled[agent] + 0.5, 2.2), fill=c.BLUE, width=2
                )
            board.disc(place + 0.5, 0.5, 0.36, c.PALE_BLUE, c.BLUE)
            board.write(place + 0.5, 0.5, state.numbers[agent])
        for lever in range(count):
            board.box(lever + 0.2, 2.2, 0.6, 0.6, c.GREEN if lever in state.pulled else c.FAINT)
            board.write(lever + 0.5, 2.5, lever)
        return board.finished()
