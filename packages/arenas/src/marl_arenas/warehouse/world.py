"""The state of the warehouse.

The grid is one flat array, with a margin as wide as the sensors reach, so nothing looks for its
edge. Shelves exist only as its cells, and a carried shelf is in the cell of its robot.
"""

from typing import NamedTuple

from marl_arenas.core.jit import Array

NOOP, FORWARD, TURN_LEFT, TURN_RIGHT, TOGGLE_LOAD = range(5)
UP, DOWN, LEFT, RIGHT = range(4)
LEFT_OF, RIGHT_OF = (LEFT, RIGHT, DOWN, UP), (RIGHT, LEFT, UP, DOWN)  # by heading
EMPTY, SHELF, REQUESTED = range(3)
NOBODY = -1
GLOBAL, INDIVIDUAL, TWO_STAGE = range(3)


class Rules(NamedTuple):
    agents: int
    requests: int
    reward_type: int
    max_inactivity: int  # 0 for no limit
    sensor_range: int
    height: int
    width: int
    margin: int
    stride: int  # width + 2 * margin
    floor: Array  # [cells]: OUTSIDE, RACK, HIGHWAY or GOAL
    goals: Array  # their cells, in reading order
    ahead: Array  # [4]: by heading, the offset of the next cell


class State(NamedTuple):
    shelves: Array  # [E, cells]: EMPTY, SHELF or REQUESTED
    occupant: Array  # [E, cells]: a robot, or NOBODY
    cell: Array  # [E, N], as are the next six
    heading: Array
    loaded: Array
    has_delivered: Array  # since it last set a shelf down; kept only for the two-stage reward
    target: Array  # within a step: the cell in which it will end
    queue: Array  # within a step: how many robots are in the longest line behind it
    cargo: Array  # within a step: the shelf that moves with it
    deliveries: Array  # [E]
    inactivity: Array  # [E]: the steps since the last delivery
