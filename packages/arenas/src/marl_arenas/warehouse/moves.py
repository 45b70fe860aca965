"""Which robots move when their moves conflict, and moving them."""

from marl_arenas.core.jit import Array, kernel
from marl_arenas.warehouse.floor import OUTSIDE
from marl_arenas.warehouse.world import EMPTY, FORWARD, NOBODY, Rules, State


@kernel
def is_standing(state: State, e: int, cell: int) -> bool:
    """Say whether a cell has a shelf that no robot carries."""
    robot = state.occupant[e, cell]
    return bool(state.shelves[e, cell] != EMPTY and (robot == NOBODY or not state.loaded[e, robot]))


@kernel
def aim(rules: Rules, state: State, e: int, actions: Array) -> int:
    """Set each robot's target, as far as walls and shelves allow. Return how many would move."""
    movers = 0
    for robot in range(rules.agents):
        state.target[e, robot], state.queue[e, robot] = state.cell[e, robot], 0
        if actions[e, robot] == FORWARD:
            cell = state.cell[e, robot] + rules.ahead[state.heading[e, robot]]
            is_blocked = state.loaded[e, robot] and is_standing(state, e, cell)
            if rules.floor[cell] != OUTSIDE and not is_blocked:
                state.target[e, robot] = cell
                movers += 1
    return movers


@kernel
def measure_queues(rules: Rules, state: State, e: int) -> None:
    """Find the longest line behind each robot. In a cycle it exceeds any line that has an end."""
    for last in range(rules.agents):
        robot = last
        for length in range(1, 2 * rules.agents + 1):
            robot = state.occupant[e, state.target[e, robot]]
            if robot == NOBODY or state.queue[e, robot] >= length:
                break
            if state.target[e, robot] == state.cell[e, robot]:
                break
            state.queue[e, robot] = length


@kernel
def must_stay(rules: Rules, state: State, e: int, robot: int) -> bool:
    """Say whether a robot's target stays occupied, or goes to a rival with a better claim."""
    target = state.target[e, robot]
    front = state.occupant[e, target]
    if front != NOBODY:
        leaves_for = state.target[e, front]
        if leaves_for == target or leaves_for == state.cell[e, robot]:  # two cannot swap places
            return True
    for side in range(4):
        rival = state.occupant[e, target + rules.ahead[side]]
        if rival != NOBODY and state.target[e, rival] == target:
            lead = state.queue[e, rival] - state.queue[e, robot]
            if lead > 0 or (lead == 0 and rival < robot):
                return True
    return False


@kernel
def resolve(rules: Rules, state: State, e: int) -> None:
    """Cancel moves until no two robots share a target. Lines and cycles move as one."""
    measure_queues(rules, state, e)
    settled = False
    while not settled:
        settled = True
        for robot in range(rules.agents):
            if state.target[e, robot] != state.cell[e, robot] and must_stay(rules, state, e, robot):
                state.target[e, robot], settled = state.cell[e, robot], False


@kernel
def move(rules: Rules, state: State, e: int) -> None:
    """Put each robot on its target, with its shelf. All leave before any arrives."""
    for robot in range(rules.agents):
        cell = state.cell[e, robot]
        state.occupant[e, cell] = NOBODY
        if state.loaded[e, robot]:
            state.cargo[e, robot], state.shelves[e, cell] = state.shelves[e, cell], EMPTY
    for robot in range(rules.agents):
        cell = state.target[e, robot]
        state.cell[e, robot], state.occupant[e, cell] = cell, robot
        if state.loaded[e, robot]:
            state.shelves[e, cell] = state.cargo[e, robot]
