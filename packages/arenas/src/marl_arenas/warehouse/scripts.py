"""A scripted team that sees the whole warehouse: a reference, not an optimal plan.

Each robot takes a shortest path to the nearest place where it has work: a requested shelf, a goal,
or a free rack for the shelf that it has delivered. It plans anew at every step.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from marl_arenas.core.draw import below, uniform
from marl_arenas.core.jit import Array, bind, entry, kernel
from marl_arenas.core.seeding import stream_of
from marl_arenas.warehouse import world as w
from marl_arenas.warehouse.floor import GOAL, OUTSIDE, RACK
from marl_arenas.warehouse.moves import is_standing
from marl_arenas.warehouse.world import Rules, State

# A robot plans around those within NEAR cells, as the others will have moved on. Loaded robots
# cannot pass in an aisle, so there the higher number gives way, from as far as GIVE_WAY.
NEAR, GIVE_WAY = 1, 8
HESITATION = 0.15  # the chance of waiting beside another robot, which ends mirrored dodging
UNSEEN = NO_PATH = -1


class Search(NamedTuple):
    """The memory of a breadth-first search. A pose is 4 * cell + heading."""

    first_action: Array  # [poses], on a shortest path to each
    frontier: Array  # [poses]
    claimed: Array  # [cells]: requested shelves that a robot is heading for


@kernel
def distance(rules: Rules, first: int, second: int) -> int:
    rows = abs(first // rules.stride - second // rules.stride)
    return rows + abs(first % rules.stride - second % rules.stride)


@kernel
def has_work(rules: Rules, state: State, search: Search, e: int, robot: int, cell: int) -> bool:
    own = state.cell[e, robot]
    if state.loaded[e, robot] and state.shelves[e, own] == w.REQUESTED:
        return bool(rules.floor[cell] == GOAL)
    if cell != own and (state.occupant[e, cell] != w.NOBODY or search.claimed[cell]):
        return False
    if state.loaded[e, robot]:
        return bool(rules.floor[cell] == RACK)  # a loaded robot reaches only free racks
    return bool(state.shelves[e, cell] == w.REQUESTED)


@kernel
def can_enter(rules: Rules, state: State, e: int, robot: int, cell: int) -> bool:
    if rules.floor[cell] == OUTSIDE or (state.loaded[e, robot] and is_standing(state, e, cell)):
        return False
    other = state.occupant[e, cell]
    if other == w.NOBODY:
        return True
    gives_way = other < robot and state.loaded[e, robot] and state.loaded[e, other]
    return distance(rules, state.cell[e, robot], cell) > (GIVE_WAY if gives_way else NEAR)


@kernel
def towards_work(rules: Rules, state: State, search: Search, e: int, robot: int) -> int:
    """Return the first action on a shortest path to work, or NO_PATH, and claim that place."""
    for pose in range(len(search.first_action)):
        search.first_action[pose] = UNSEEN
    start = 4 * state.cell[e, robot] + state.heading[e, robot]
    search.frontier[0], search.first_action[start] = start, w.TOGGLE_LOAD
    visited, found = 0, 1
    while visited < found:
        pose = search.frontier[visited]
        cell, heading = divmod(pose, 4)
        if has_work(rules, state, search, e, robot, cell):
            search.claimed[cell] = True
            return int(search.first_action[pose])
        for action in range(w.FORWARD, w.TURN_RIGHT + 1):
            if action != w.FORWARD:
                after = 4 * cell + (w.LEFT_OF if action == w.TURN_LEFT else w.RIGHT_OF)[heading]
            elif can_enter(rules, state, e, robot, cell + rules.ahead[heading]):
                after = pose + 4 * rules.ahead[heading]
            else:
                continue
            if search.first_action[after] == UNSEEN:
                search.first_action[after] = search.first_action[pose] if visited else action
                search.frontier[found], found = after, found + 1
        visited += 1
    return NO_PATH


@entry
def act(rules: Rules, state: State, search: Search, rng: Array, actions: Array) -> None:
    for e in range(len(state.deliveries)):
        for cell in range(len(search.claimed)):
            search.claimed[cell] = False
        for robot in range(rules.agents):
            action, neighbours = towards_work(rules, state, search, e, robot), -1
            for other in range(rules.agents):
                neighbours += distance(rules, state.cell[e, robot], state.cell[e, other]) <= NEAR
            if action == NO_PATH:  # it wanders, so that it blocks nobody for long
                action = w.FORWARD + below(rng, e, 3)
            elif action != w.TOGGLE_LOAD and neighbours and uniform(rng, e) < HESITATION:
                action = w.NOOP
            actions[e, robot] = action


class ShortestPath:
    """The scripted team, as a function from the state of one batch to its actions [E, N]."""

    def __init__(self, rules: Rules, seed: int) -> None:
        self.rules, self.seed = rules, seed
        self.state: State | None = None

    def __call__(self, state: State) -> NDArray[np.int64]:
        actions = np.zeros(state.cell.shape, np.int64)
        if state is not self.state:
            cells = len(self.rules.floor)
            first_action, frontier = np.zeros((2, 4 * cells), np.int64)
            search = Search(first_action, frontier, np.zeros(cells, np.bool_))
            # Streams from slot 1 up, as that of slot 0 is the game's under the same seed.
            words = b"".join(stream_of(self.seed, 1 + e) for e in range(len(actions)))
            rng = np.frombuffer(words, "<u4").reshape(-1, 4).astype(np.int64)
            self.state, self._act = state, bind(act, self.rules, state, search, rng, free=[actions])
        self._act(actions)
        return actions
