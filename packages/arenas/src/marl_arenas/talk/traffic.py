"""The traffic junction (Sukhbaatar et al. 2016). Cars follow fixed routes, and must not meet.

Action 0 is gas and 1 is brake. A car loses 0.01 times its age each step, and 5 in a collision.
There is a spare slot for each entry, so that one stays empty for a step after its car has left.
"""

import math
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from marl_arenas.core.checks import flag, number, one_of, whole
from marl_arenas.core.draw import below, uniform
from marl_arenas.core.game import Game, Kernels, Ranges, returns
from marl_arenas.core.jit import Array, kernel
from marl_arenas.talk.roads import LEVELS

if TYPE_CHECKING:
    from PIL.Image import Image

GAS, BRAKE = 0, 1
FREE, JUST_LEFT = -1, -2  # in place of a route
DELAY, COLLISION = -0.01, -5.0
STAGE = 100  # episodes between the changes of a curriculum


class Rules(NamedTuple):
    entries: int
    routes: Array  # [routes, longest + 1]: road cells in order, and then -1. Entry by entry
    places: Array  # [road cells, 2]: row and column
    window: Array  # [road cells, road cells]: where the second lies in the first's view, or -1
    slot_ids: int  # the columns that they take in each cell of a view
    cars: Array  # [stages]: the most on the road
    arrivals: Array  # [stages]


class State(NamedTuple):
    route: Array  # [E, N]
    progress: Array  # [E, N]
    age: Array  # [E, N]
    cell: Array  # [E, N]
    collided: Array  # [E]: 1 once there has been a collision
    cars_out: Array  # [E]
    episodes: Array  # [E]: begun since the seeding


@kernel
def reset(rules: Rules, state: State, e: int, rng: Array) -> None:
    state.collided[e], state.cars_out[e] = 0, 0
    state.episodes[e] += 1
    for car in range(state.route.shape[1]):
        state.route[e, car] = FREE


@kernel
def step(rules: Rules, state: State, e: int, rng: Array, actions: Array, rewards: Array) -> bool:
    slots, driving, free = state.route.shape[1], 0, 0
    for car in range(slots):
        if state.route[e, car] >= 0:
            state.progress[e, car] += actions[e, car] == GAS
            state.cell[e, car] = rules.routes[state.route[e, car], state.progress[e, car]]
            state.age[e, car] += 1
        else:
            state.route[e, car], free = FREE, free + 1
    for car in range(slots):
        if state.route[e, car] >= 0:
            sharing = 0
            for other in range(slots):
                sharing += state.route[e, other] >= 0 and state.cell[e, other] == state.cell[e, car]
            rewards[e, car] = DELAY * state.age[e, car] + (COLLISION if sharing > 1 else 0.0)
            state.collided[e] |= sharing > 1
    for car in range(slots):
        if state.route[e, car] >= 0:
            if rules.routes[state.route[e, car], state.progress[e, car] + 1] < 0:
                state.route[e, car] = JUST_LEFT
                state.cars_out[e] += 1
            else:
                driving += 1

    stage = min((state.episodes[e] - 1) // STAGE, len(rules.cars) - 1)
    each = rules.routes.shape[0] // rules.entries
    for entry in range(rules.entries):
        if driving < rules.cars[stage] and uniform(rng, e) < rules.arrivals[stage]:
            car, skipped = -1, below(rng, e, free)
            while skipped >= 0:
                car += 1
                skipped -= state.route[e, car] == FREE
            state.route[e, car] = entry * each + below(rng, e, each)
            state.progress[e, car], state.age[e, car] = 0, 0
            state.cell[e, car] = rules.routes[state.route[e, car], 0]
            driving, free = driving + 1, free - 1
    return False


@kernel
def observe(rules: Rules, state: State, e: int, obs: Array) -> None:
    """For each cell in view, mark the slots, cells and routes of its cars. Then the own place."""
    cells = rules.places.shape[0]
    width = rules.slot_ids + cells + rules.routes.shape[0]
    for car in range(obs.shape[1]):
        if state.route[e, car] < 0:
            continue
        for other in range(obs.shape[1]):
            where = rules.window[state.cell[e, car], state.cell[e, other]]
            if state.route[e, other] >= 0 and where >= 0:
                if rules.slot_ids:
                    obs[e, car, where * width + other] = 1
                obs[e, car, where * width + rules.slot_ids + state.cell[e, other]] = 1
                obs[e, car, where * width + rules.slot_ids + cells + state.route[e, other]] = 1
        obs[e, car, -2] = rules.places[state.cell[e, car], 0]
        obs[e, car, -1] = rules.places[state.cell[e, car], 1]


class TrafficJunction(Game):
    """A junction, and how much its cars see.

    Args:
        level: `easy`, `medium` or `hard`.
        vision: The cells that a car sees in each direction. With 0, only its own.
        slot_ids: Whether it sees which slots the cars have.
        arrival: The chance of a new car at each entry and step. By default, the level's.
        curriculum: Start with less traffic, and reach the level's after some thousand episodes.
    """

    kernels = Kernels(reset, step, observe)
    actions, reports = 2, ("collided", "cars_out")

    def __init__(
        self,
        level: str = "easy",
        vision: int = 1,
        slot_ids: bool = True,
        arrival: float | None = None,
        curriculum: bool = False,
    ) -> None:
        self.level = chosen = LEVELS[one_of("level", level, LEVELS)]
        vision, entries = whole("vision", vision, 0, 5), chosen.routes()
        routes = [route for entry in entries for route in entry]
        cells = sorted({cell for route in routes for cell in route})
        table = np.full((len(routes), 1 + max(map(len, routes))), -1)
        for at, route in enumerate(routes):
            table[at, : len(route)] = [cells.index(cell) for cell in route]
        places = np.array(cells)
        apart = places - places[:, None]
        window = np.where(abs(apart).max(-1) <= vision, (apart + vision) @ [2 * vision + 1, 1], -1)

        last = chosen.arrivals[1] if arrival is None else number("arrival", arrival, 0, 1)
        cars, arrivals = np.array(chosen.cars[1:]), np.array([last])
        if flag("curriculum", curriculum):
            episodes = np.arange(0, chosen.episodes[1], STAGE)
            cars = np.append(np.interp(episodes, chosen.episodes, chosen.cars).round(), cars)
            rising = np.interp(episodes, chosen.episodes, (min(last, chosen.arrivals[0]), last))
            arrivals = np.append(rising.round(2), last)
        self.agents, self.max_cycles = chosen.cars[1] + len(entries), chosen.steps
        ids = self.agents * flag("slot_ids", slot_ids)
        self.rules = Rules(
            len(entries), table, places, window, ids, cars.astype(np.int64), arrivals
        )
        marks = (2 * vision + 1) ** 2 * (ids + len(cells) + len(routes))
        self.observed = spaces.Box(
            0, np.array([1] * marks + [chosen.size - 1] * 2, np.uint8), dtype=np.uint8
        )
        self.declared = {"position": [marks, marks + 1]}

    def ranges(self, steps: int) -> Ranges:
        return returns(-math.inf, 0) | {"collided": [0, 1], "cars_out": [0, math.inf]}

    def blank(self, count: int) -> State:
        return State(*np.zeros((4, count, self.agents), np.int64), *np.zeros((3, count), np.int64))

    def forget(self, state: State, slots: list[int]) -> None:
        state.episodes[slots] = 0

    def info(self, state: State) -> dict[str, NDArray[Any]]:
        counts = {"collided": state.collided.copy(), "cars_out": state.cars_out.copy()}
        return counts | {"alive": state.route >= 0}

    def scripts(self, seed: int) -> dict[str, Any]:
        return {"gas": lambda state: np.zeros_like(state.route), "central": self._central}

    def _central(self, state: State) -> NDArray[np.int64]:
        """Let the oldest car whose next cell is empty drive, again and again."""
        slots, driving = np.arange(len(state.route)), state.route >= 0
        ahead = self.rules.routes[state.route.clip(min=0), (state.progress + 1) * driving]
        cells, waits = np.where(driving, state.cell, -2), driving.copy()
        while True:
            before = waits.sum()
            for car in np.argsort(-state.age, axis=1, kind="stable").T:
                goes = waits[slots, car] & (cells != ahead[slots, car, None]).all(1)
                cells[goes, car[goes]], waits[goes, car[goes]] = ahead[goes, car[goes]], False
            if waits.sum() == before:
                return np.where(waits, BRAKE, GAS)

    def _caption(self, state: State) -> str:
        return f"{state.cars_out} cars out, {'a' if state.collided else 'no'} collision"

    def _cars(self, state: State) -> dict[tuple[int, ...], list[int]]:
        found: dict[tuple[int, ...], list[int]] = {tuple(x): [] for x in self.rules.places.tolist()}
        for car in np.flatnonzero(state.route >= 0).tolist():
            found[tuple(self.rules.places[state.cell[car]].tolist())].append(car)
        return found

    def text(self, state: State) -> str:
        marks = {place: ".oX"[min(2, len(cars))] for place, cars in self._cars(state).items()}
        side = range(self.level.size)
        return "\n".join(
            [self._caption(state), *("".join(marks.get((r, c), " ") for c in side) for r in side)]
        )

    def picture(self, state: State) -> "Image":
        """A line points from each car to its next cell. Cars that share a cell are red."""
        from marl_arenas.core import canvas as c

        size, cars = self.level.size, self._cars(state)
        board = c.Canvas(size, size, 336 // size, self._caption(state))
        for row, column in product(range(size), repeat=2):
            board.box(
                column, row, 1, 1, *(c.FAINT, c.PAPER) if (row, column) in cars else (c.PALE_GREEN,)
            )
        for (row, column), here in cars.items():
            for car in here:
                after = self.rules.places[
                    self.rules.routes[state.route[car], state.progress[car] + 1]
                ]
                colour, middle = c.RED if len(here) > 1 else c.BLUE, (column + 0.5, row + 0.5)
                tip = (after[1] + column + 1) / 2, (after[0] + row + 1) / 2
                board.line(middle, tip, fill=colour, width=3)
                board.disc(*middle, 0.3, colour)
        return board.finished()
