"""What the agents see: a vector of positions and levels, or a grid centred on the observer."""

from lbforaging.kernels.board import FOODS_LEFT, Board, Floats, Rules
from lbforaging.kernels.jit import kernel, part

SLOT = 3  # row, column and level
AGENT_LAYER, FOOD_LAYER, FREE_LAYER = range(3)
LAYERS = 3


@kernel
def observe(rules: Rules, board: Board, obs: Floats) -> None:
    """Write all agents' observations into `obs`, one after another."""
    if rules.grid_observation:
        for observer in range(rules.agents):
            observe_grid(rules, board, observer, part(obs, observer, len(obs) // rules.agents))
    else:
        observe_vectors(rules, board, range(rules.agents), obs)


@kernel
def observe_vectors(rules: Rules, board: Board, observers: range, obs: Floats) -> None:
    """Give each observer its food slots, then its agent slots. Unused slots hold (-1, -1, 0)."""
    counts, rows, cols, levels, food_rows, food_cols, food_levels = board
    sight, with_levels, observer_first = (
        rules.sight,
        rules.observe_agent_levels,
        rules.observer_first,
    )
    agents, foods = range(rules.agents), range(counts[FOODS_LEFT])
    width = SLOT if with_levels else SLOT - 1
    out = 0
    for observer in observers:
        # Positions count from the corner of the observer's window, clipped to the board.
        row, col = rows[observer], cols[observer]
        top, bottom = (row - sight if row > sight else 0), row + sight
        left, right = (col - sight if col > sight else 0), col + sight

        end = out + SLOT * rules.food_slots
        for food in foods:
            row, col = food_rows[food], food_cols[food]
            if top <= row <= bottom and left <= col <= right and out < end:
                obs[out], obs[out + 1], obs[out + 2] = row - top, col - left, food_levels[food]
                out += SLOT
        while out < end:
            out = leave_unused(obs, out, SLOT)

        if not rules.even_sight:  # clipping shifts the window in which agents show
            bottom, right = top + 2 * sight, left + 2 * sight
        end += width * rules.agents
        for slot in agents:
            agent = slot
            if observer_first and slot <= observer:
                agent = slot - 1 if slot else observer
            row, col = rows[agent], cols[agent]
            if top <= row <= bottom and left <= col <= right:
                obs[out], obs[out + 1] = row - top, col - left
                if with_levels:
                    obs[out + 2] = levels[agent]
                out += width
            elif not observer_first:
                out = leave_unused(obs, out, width)
        while out < end:
            out = leave_unused(obs, out, width)


@kernel
def leave_unused(obs: Floats, out: int, width: int) -> int:
    """Mark a slot as unused, and return where the next starts."""
    obs[out] = obs[out + 1] = -1.0
    if width == SLOT:
        obs[out + 2] = 0.0
    return out + width


@kernel
def observe_grid(rules: Rules, board: Board, observer: int, grid: Floats) -> None:
    """Write one agent's [layer, row, col] grid, which is zero off the board."""
    counts, rows, cols, levels, food_rows, food_cols, food_levels = board
    side = 2 * rules.sight + 1
    top, left = rows[observer] - rules.sight, cols[observer] - rules.sight
    agent_layer = part(grid, AGENT_LAYER, side * side)
    food_layer = part(grid, FOOD_LAYER, side * side)
    free_layer = part(grid, FREE_LAYER, side * side)
    fill(grid, 0.0)
    for row in range(max(0, -top), min(side, rules.rows - top)):
        fill(part(free_layer, row, side)[max(0, -left) : rules.cols - left], 1.0)
    for agent in range(rules.agents):
        row, col = rows[agent] - top, cols[agent] - left
        if 0 <= row < side and 0 <= col < side:
            agent_layer[row * side + col] = levels[agent] if rules.observe_agent_levels else 1
            free_layer[row * side + col] = 0.0
    for food in range(counts[FOODS_LEFT]):
        row, col = food_rows[food] - top, food_cols[food] - left
        if 0 <= row < side and 0 <= col < side:
            food_layer[row * side + col] = food_levels[food]
            free_layer[row * side + col] = 0.0


@kernel
def fill(values: Floats, value: float) -> None:
    for index in range(len(values)):
        values[index] = value
