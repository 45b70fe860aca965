"""What the kernels work on: the rules of a game, and the state of one board."""

from typing import Any, NamedTuple, TypeAlias

from lbforaging.kernels.jit import part, view_kernel

# One-dimensional arrays under numba and memoryviews in CPython.
Ints: TypeAlias = Any
Floats: TypeAlias = Any
Flags: TypeAlias = Any

NONE, NORTH, SOUTH, WEST, EAST, LOAD = range(6)
ACTIONS = 6

STEP, FOODS_LEFT, FOOD_TOTAL = range(3)  # FOOD_TOTAL sums the levels of the foods dealt
COUNTS = 3


class Rules(NamedTuple):
    """What a step and an observation depend on."""

    rows: int
    cols: int
    agents: int
    food_slots: int
    sight: int
    max_steps: int
    penalty: float
    normalize_reward: bool
    shared_reward: bool
    terminate_on_timeout: bool
    grid_observation: bool
    observe_agent_levels: bool
    observer_first: bool
    blocked_agents_defend: bool
    even_sight: bool


class Spawning(NamedTuple):
    """What a reset depends on besides. Level bounds include both ends."""

    agent_low: Ints  # [N]
    agent_high: Ints  # [N]
    food_low: Ints  # [F]
    food_high: Ints  # [F]; 0 where the cap follows from the agents' levels
    force_coop: bool
    margin: int  # last rows and columns in which no agent starts
    cap_agents: int  # a derived cap is the summed level of this many of the weakest agents
    cap_shortfall: int  # how far food stays under a derived cap, unless the game is cooperative
    shuffle_bounds: bool
    avoid_old_cells: bool


class Board(NamedTuple):
    """The whole state of a game. The foods that are left come first, in row-major order."""

    counts: Ints  # [COUNTS]
    rows: Ints  # [N]
    cols: Ints  # [N]
    levels: Ints  # [N]
    food_rows: Ints  # [F]
    food_cols: Ints  # [F]
    food_levels: Ints  # [F]


@view_kernel
def board_in(rules: Rules, boards: Board, slot: int) -> Board:
    """Return views of one board of a batch, whose fields hold all boards end to end."""
    return Board(
        part(boards.counts, slot, COUNTS),
        part(boards.rows, slot, rules.agents),
        part(boards.cols, slot, rules.agents),
        part(boards.levels, slot, rules.agents),
        part(boards.food_rows, slot, rules.food_slots),
        part(boards.food_cols, slot, rules.food_slots),
        part(boards.food_levels, slot, rules.food_slots),
    )
