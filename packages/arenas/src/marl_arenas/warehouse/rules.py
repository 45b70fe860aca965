"""The warehouse's kernels: its start, its step and its observations."""

from marl_arenas.core.draw import below
from marl_arenas.core.jit import Array, kernel
from marl_arenas.warehouse import moves
from marl_arenas.warehouse import world as w
from marl_arenas.warehouse.floor import RACK
from marl_arenas.warehouse.world import Rules, State

OWN_FEATURES, CELL_FEATURES = 8, 7


@kernel
def random_cell(rules: Rules, e: int, rng: Array) -> int:
    row, column = divmod(below(rng, e, rules.height * rules.width), rules.width)
    return (rules.margin + row) * rules.stride + rules.margin + column


@kernel
def add_request(rules: Rules, state: State, e: int, rng: Array) -> None:
    """Request one of the shelves that are not requested, each as likely, carried or not."""
    while True:
        cell = random_cell(rules, e, rng)
        if state.shelves[e, cell] == w.SHELF:
            state.shelves[e, cell] = w.REQUESTED
            return


@kernel
def reset(rules: Rules, state: State, e: int, rng: Array) -> None:
    for cell in range(len(rules.floor)):
        state.shelves[e, cell] = w.SHELF if rules.floor[cell] == RACK else w.EMPTY
        state.occupant[e, cell] = w.NOBODY
    robot = 0
    while robot < rules.agents:
        cell = random_cell(rules, e, rng)
        if state.occupant[e, cell] == w.NOBODY:
            state.occupant[e, cell], state.cell[e, robot] = robot, cell
            state.heading[e, robot] = below(rng, e, 4)
            state.loaded[e, robot] = state.has_delivered[e, robot] = False
            robot += 1
    for _ in range(rules.requests):
        add_request(rules, state, e, rng)
    state.deliveries[e] = state.inactivity[e] = 0


@kernel
def toggle_load(rules: Rules, state: State, e: int, robot: int, rewards: Array) -> None:
    cell = state.cell[e, robot]
    if not state.loaded[e, robot]:
        state.loaded[e, robot] = state.shelves[e, cell] != w.EMPTY
    elif rules.floor[cell] == RACK:
        if state.has_delivered[e, robot]:
            rewards[e, robot] += 0.5
        state.loaded[e, robot] = state.has_delivered[e, robot] = False


@kernel
def deliver(rules: Rules, state: State, e: int, rng: Array, goal: int, rewards: Array) -> None:
    """Pay for the requested shelf on a goal, and request another."""
    add_request(rules, state, e, rng)
    state.shelves[e, goal], state.inactivity[e] = w.SHELF, 0
    state.deliveries[e] += 1
    carrier = state.occupant[e, goal]
    if rules.reward_type == w.GLOBAL:
        for robot in range(rules.agents):
            rewards[e, robot] += 1.0
    elif rules.reward_type == w.INDIVIDUAL:
        rewards[e, carrier] += 1.0
    else:
        rewards[e, carrier] += 0.5
        state.has_delivered[e, carrier] = True


@kernel
def step(rules: Rules, state: State, e: int, rng: Array, actions: Array, rewards: Array) -> bool:
    if moves.aim(rules, state, e, actions):
        moves.resolve(rules, state, e)
        moves.move(rules, state, e)
    for robot in range(rules.agents):
        if actions[e, robot] == w.TURN_LEFT:
            state.heading[e, robot] = w.LEFT_OF[state.heading[e, robot]]
        elif actions[e, robot] == w.TURN_RIGHT:
            state.heading[e, robot] = w.RIGHT_OF[state.heading[e, robot]]
        elif actions[e, robot] == w.TOGGLE_LOAD:
            toggle_load(rules, state, e, robot, rewards)
    state.inactivity[e] += 1
    for at in range(len(rules.goals)):
        if state.shelves[e, rules.goals[at]] == w.REQUESTED:
            deliver(rules, state, e, rng, rules.goals[at], rewards)
    return bool(0 < rules.max_inactivity <= state.inactivity[e])


@kernel
def observe(rules: Rules, state: State, e: int, obs: Array) -> None:
    """Write x, y, loaded, heading and on-highway, then each cell in range, in reading order."""
    reach = rules.sensor_range
    for robot in range(rules.agents):
        own = state.cell[e, robot]
        row, column = divmod(own, rules.stride)
        obs[e, robot, 0], obs[e, robot, 1] = column - rules.margin, row - rules.margin
        obs[e, robot, 2] = state.loaded[e, robot]
        obs[e, robot, 3 + state.heading[e, robot]] = 1
        obs[e, robot, 7] = rules.floor[own] != RACK
        at = OWN_FEATURES
        for down in range(-reach, reach + 1):
            middle = own + down * rules.stride
            for cell in range(middle - reach, middle + reach + 1):
                other = state.occupant[e, cell]
                if other == w.NOBODY:
                    obs[e, robot, at + 1 + w.UP] = 1  # as in `rware`, where no heading is 0 too
                else:
                    obs[e, robot, at] = obs[e, robot, at + 1 + state.heading[e, other]] = 1
                obs[e, robot, at + 5] = state.shelves[e, cell] != w.EMPTY
                obs[e, robot, at + 6] = state.shelves[e, cell] == w.REQUESTED
                at += CELL_FEATURES
