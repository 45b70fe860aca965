"""The state of the world, and the small operations on it that the rules share.

The grid is one flat array with a margin of walls, so nothing needs to look for its edge. Prey exist
only as its cells. A predator has a slot, which is its index among the agents.
"""

from typing import NamedTuple

from marl_arenas.core.draw import below
from marl_arenas.core.jit import Array, kernel

EMPTY, WALL, SHEEP, RABBIT, PREDATOR = range(5)
MOVED = 8  # added to a prey that has stepped onto a cell that is still to be visited
FREE, ALIVE, JUST_DIED = range(3)  # a slot stays empty for a step, so that a death can be seen
CELL, HEADING, GROUP, STATUS = range(4)  # the columns of `State.predators`
SOLO = -1
COUNTS = (
    "predators",
    "sheep",
    "rabbits",
    "grouped",
    "sheep_caught",
    "rabbits_caught",
    "births",
    "deaths",
)
PREDATORS, SHEEP_COUNT, RABBIT_COUNT, GROUPED, SHEEP_CAUGHT, RABBITS_CAUGHT, BIRTHS, DEATHS = range(
    8
)
TIME, SPARE_GROUPS = 8, 9  # two more columns of `State.counts`
AHEAD, SIDE, IDENTITY = 5, 5, 5
TRIES = 100  # to find a free cell


class Rules(NamedTuple):
    size: int
    margin: int
    stride: int  # size + 2 * margin
    wall_share: float
    predators: int  # at the start
    sheep: int  # at the start, or in a phase of sheep
    rabbits: int
    catch_distance: int
    predator_births: float
    sheep_births: float
    sheep_limit: float
    phase: int  # steps of each kind of prey in turn. With 0, there are births and deaths instead
    sight: Array  # [4, 66]: for each heading, the offsets of the cells that are seen
    normal: Array  # [256]: the quantiles of the normal distribution, as bytes


class State(NamedTuple):
    kinds: Array  # [E, cells]
    slots: Array  # [E, cells]: of the predator that stands there
    predators: Array  # [E, N, 4]
    health: Array  # [E, N]
    identity: Array  # [E, N, 5]
    members: Array  # [E, N]: of each group
    spare_groups: Array  # [E, N]: a stack of the numbers that no group has
    tally: Array  # [E, N]: by group; all 0 between uses
    earned: Array  # [E, N]: by group, in this step
    counts: Array  # [E, 10]


@kernel
def towards(rules: Rules, heading: int) -> int:
    """Return the offset of the next cell to the north, east, south or west."""
    if heading % 2:
        return 1 if heading % 4 == 1 else -1
    return rules.stride if heading % 4 == 2 else -rules.stride


@kernel
def free_cell(rules: Rules, state: State, e: int, rng: Array) -> int:
    """Return a random one, or -1 if the world is too full to find any."""
    for _ in range(TRIES):
        row = rules.margin + below(rng, e, rules.size)
        cell = row * rules.stride + rules.margin + below(rng, e, rules.size)
        if state.kinds[e, cell] == EMPTY:
            return cell
    return -1


@kernel
def add_prey(rules: Rules, state: State, e: int, rng: Array, kind: int, count: int) -> None:
    for _ in range(count):
        cell = free_cell(rules, state, e, rng)
        if cell >= 0:
            state.kinds[e, cell] = kind
            state.counts[e, SHEEP_COUNT + kind - SHEEP] += 1


@kernel
def add_predators(rules: Rules, state: State, e: int, rng: Array, count: int) -> None:
    """Fill the lowest free slots."""
    for slot in range(state.health.shape[1]):
        if count == 0:
            return
        if state.predators[e, slot, STATUS] != FREE:
            continue
        cell, count = free_cell(rules, state, e, rng), count - 1
        if cell >= 0:
            state.kinds[e, cell], state.slots[e, cell], state.health[e, slot] = PREDATOR, slot, 1.0
            state.predators[e, slot, CELL], state.predators[e, slot, STATUS] = cell, ALIVE
            state.predators[e, slot, HEADING] = below(rng, e, 4)
            state.predators[e, slot, GROUP] = SOLO
            for digit in range(IDENTITY):
                state.identity[e, slot, digit] = rules.normal[below(rng, e, 256)]
            state.counts[e, PREDATORS] += 1
            state.counts[e, BIRTHS] += 1


@kernel
def leave(state: State, e: int, slot: int) -> None:
    group = state.predators[e, slot, GROUP]
    if group != SOLO:
        state.predators[e, slot, GROUP] = SOLO
        state.members[e, group] -= 1
        if state.members[e, group] == 0:
            state.spare_groups[e, state.counts[e, SPARE_GROUPS]] = group
            state.counts[e, SPARE_GROUPS] += 1


@kernel
def group_of(state: State, e: int, slot: int) -> int:
    """Return a predator's group. One that the others have left dissolves here."""
    group: int = state.predators[e, slot, GROUP]
    if group != SOLO and state.members[e, group] == 1:
        leave(state, e, slot)
        return SOLO
    return group
