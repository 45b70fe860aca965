"""Playing a game by sampling its table of outcomes, so that model and steps cannot disagree."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from marl_arenas.core.draw import uniform
from marl_arenas.core.game import Game, Kernels, Ranges
from marl_arenas.core.jit import Array, kernel

TOLERANCE = 1e-6  # of a sum of chances or of rewards, which may have been stored in 32 bits


class Table(NamedTuple):
    """A scene is a state, or a way in which the game has ended. States come first."""

    scenes: Array  # [S, A, B, K]: to which each of K outcomes leads
    chances: Array  # [S, A, B, K]
    rewards: Array  # [S, A, B, K, 2]
    starts: Array  # [S]: the running sum of the chances to start in each state
    is_end: Array  # [scenes]
    seen: Array  # [scenes, D], by both players
    legal: Array  # [scenes, 2, actions]


class Model(NamedTuple):
    """All that planning needs."""

    successors: NDArray[np.int64]  # [S, A, B, K], or -1 where the game ends
    chances: NDArray[np.float64]  # [S, A, B, K]
    rewards: NDArray[np.float64]  # [S, A, B, K, 2]
    legal: NDArray[np.bool_]  # [S, 2, max(A, B)]
    start: NDArray[np.float64]  # [S]
    observations: NDArray[np.int64]  # [S, D]


class State(NamedTuple):
    scene: Array  # [E]


@kernel
def reset(table: Table, state: State, e: int, rng: Array) -> None:
    low, high = 0, len(table.starts) - 1
    drawn = uniform(rng, e) * table.starts[high]
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if table.starts[middle] < drawn else (low, middle)
    state.scene[e] = low


@kernel
def step(table: Table, state: State, e: int, rng: Array, actions: Array, rewards: Array) -> bool:
    s, a, b = state.scene[e], actions[e, 0], actions[e, 1]
    left, outcome = uniform(rng, e), 0
    for k in range(table.chances.shape[3]):
        if table.chances[s, a, b, k] > 0:
            left, outcome = left - table.chances[s, a, b, k], k
            if left < 0:
                break
    state.scene[e] = table.scenes[s, a, b, outcome]
    for player in range(2):
        rewards[e, player] = table.rewards[s, a, b, outcome, player]
    return bool(table.is_end[state.scene[e]])


@kernel
def observe(table: Table, state: State, e: int, obs: Array) -> None:
    for column in range(obs.shape[2]):
        obs[e, 0, column] = obs[e, 1, column] = table.seen[state.scene[e], column]


class TabularGame(Game):
    kernels = Kernels(reset, step, observe)
    agents, max_cycles = 2, 200

    def __init__(self, table: Table) -> None:
        self.rules, self.actions = table, table.scenes.shape[1:3]
        self.observed = spaces.Box(table.seen.min(0), table.seen.max(0), dtype=np.int64)
        self.shared_reward = np.array_equal(table.rewards[..., 0], table.rewards[..., 1])
        self._has_masks = not all(table.legal[:, at, :n].all() for at, n in enumerate(self.actions))
        if self._is_constant_sum():
            self.declared = {"teams": [0, 1]}

    def _possible(self) -> NDArray[np.bool_]:
        """Return [S, A, B, K]: the outcomes that can happen, those of illegal actions included."""
        table = self.rules
        goes_on = ~table.is_end[: len(table.starts), None, None, None]
        return (table.chances > 0) & goes_on  # type: ignore[no-any-return]

    def _is_constant_sum(self) -> bool:
        """Say whether legal play has something at stake, and one wins what the other loses."""
        rows, columns = self.rules.scenes.shape[1:3]
        legal = self.rules.legal[: len(self.rules.starts)] != 0
        pairs = legal[:, 0, :rows, None, None] & legal[:, 1, None, :columns, None]
        first, second = self.rules.rewards[self._possible() & pairs].T
        return bool(np.ptp(first + second) < TOLERANCE * np.ptp(first))

    def ranges(self, steps: int) -> Ranges:
        table = self.rules
        possible, ends = self._possible(), table.is_end[table.scenes]
        together = table.rewards[..., :1]
        if not self.shared_reward:
            together = together + table.rewards[..., 1:]
        return {
            figure: _return_range(paid[possible & ~ends], paid[possible & ends], steps)
            for figure, paid in (("return", together), ("return_agent", table.rewards))
        }

    def blank(self, count: int) -> State:
        return State(np.zeros(count, np.int64))

    def info(self, state: State) -> dict[str, NDArray[Any]]:
        return {"action_mask": self.rules.legal[state.scene]} if self._has_masks else {}

    def model(self) -> Model:
        table, states = self.rules, len(self.rules.starts)
        return Model(
            np.where(table.is_end[table.scenes], -1, table.scenes),
            table.chances.copy(),
            table.rewards.copy(),
            table.legal[:states].astype(np.bool_),
            np.diff(table.starts, prepend=0),
            table.seen[:states].copy(),
        )


def _return_range(passing: NDArray[Any], final: NDArray[Any], steps: int) -> list[float]:
    """Bound a return, from the rewards of the steps that go on and of those that terminate."""
    each, last = ([float(x.min()), float(x.max())] if x.size else [] for x in (passing, final))
    totals = [*last, *(steps * x for x in each), *((steps - 1) * x + y for x in each for y in last)]
    return [min(totals), max(totals)]


Scene = tuple[int, ...]
Outcome = tuple[float, Scene, tuple[float, float]]  # its chance, where it leads, the rewards


def tabulated(
    states: Sequence[Scene],
    actions: int,
    outcomes: Callable[[Scene, int, int], Iterable[Outcome]],
    start: Mapping[Scene, float],
    legal: Callable[[Scene, int, int], bool] = lambda scene, player, action: True,
) -> tuple[Table, list[Scene]]:
    """List the outcomes of some rules. A scene that is not among the states ends the game."""
    joint = list(product(states, range(actions), range(actions)))
    listed = [list(outcomes(*entry)) for entry in joint]
    width = max(map(len, listed))
    flat = [x for some in listed for x in some + [(0.0, *some[0][1:])] * (width - len(some))]
    chances, reached, rewards = zip(*flat, strict=True)
    scenes = list(dict.fromkeys([*states, *reached]))
    number, shape = {x: at for at, x in enumerate(scenes)}, (len(states), actions, actions, width)
    # An ending may hold more than a state does. Players see the nearest thing that a state could.
    seen = np.array([scene[: len(states[0])] for scene in scenes], np.int64)
    moves = [legal(*entry) for entry in product(scenes, range(2), range(actions))]
    table = Table(
        np.array([number[scene] for scene in reached], np.int64).reshape(shape),
        np.array(chances, float).reshape(shape),
        np.array(rewards, float).reshape(*shape, 2),
        np.cumsum([start.get(state, 0.0) for state in states]),
        np.arange(len(scenes)) >= len(states),
        seen.clip(np.min(states, 0), np.max(states, 0)),
        np.array(moves, np.int8).reshape(-1, 2, actions),
    )
    return table, scenes
