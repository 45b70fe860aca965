"""One step of the game: moves, then loading, then rewards. Nothing here is random."""

from lbforaging.kernels.board import (
    EAST,
    FOOD_TOTAL,
    FOODS_LEFT,
    LOAD,
    NONE,
    NORTH,
    SOUTH,
    STEP,
    WEST,
    Board,
    Floats,
    Ints,
    Rules,
)
from lbforaging.kernels.jit import kernel

NO_FOOD = -1


@kernel
def step(
    rules: Rules, board: Board, actions: Ints, rewards: Floats, played: Ints, claims: Ints
) -> tuple[bool, bool]:
    """Play one joint action, fill in `rewards`, and return (terminated, truncated).

    `played` [N] and `claims` [rows * cols] are scratch space. `claims` is all zero between calls.
    """
    for agent in range(rules.agents):
        played[agent] = actions[agent] * is_valid(rules, board, agent, actions[agent])  # or NONE
        rewards[agent] = 0.0
    move(rules, board, played, claims)
    for agent in range(rules.agents):
        if played[agent] == LOAD:
            food = food_beside(board, board.rows[agent], board.cols[agent])
            lift(rules, board, food, rewards, played)
    if rules.shared_reward:
        share(rewards)
    counts = board.counts
    counts[STEP] += 1
    out_of_time = counts[STEP] >= rules.max_steps
    terminated = counts[FOODS_LEFT] == 0 or (out_of_time and rules.terminate_on_timeout)
    return terminated, out_of_time and not terminated


@kernel
def heading(action: int) -> tuple[int, int]:
    """Return how far an action moves down and right."""
    return (action == SOUTH) - (action == NORTH), (action == EAST) - (action == WEST)


@kernel
def is_valid(rules: Rules, board: Board, agent: int, action: int) -> bool:
    """A move must end on the board and off the food, and a load needs food beside the agent."""
    counts, rows, cols, _, food_rows, food_cols, _ = board
    down, right = heading(action)
    row, col = rows[agent] + down, cols[agent] + right
    on_food = beside_food = False
    # `&` and `|`, because a processor cannot predict branches on a policy's actions.
    for food in range(counts[FOODS_LEFT]):
        distance = abs(food_rows[food] - row) + abs(food_cols[food] - col)
        on_food |= distance == 0
        beside_food |= distance == 1
    on_board: bool = (row >= 0) & (row < rules.rows) & (col >= 0) & (col < rules.cols)
    can_move = on_board & (not on_food)
    return (action == NONE) | ((action == LOAD) & beside_food) | ((action != LOAD) & can_move)


@kernel
def move(rules: Rules, board: Board, played: Ints, claims: Ints) -> None:
    """Let each agent claim a cell, and move those that are its only claimant."""
    rows, cols, width, agents = board.rows, board.cols, rules.cols, range(rules.agents)
    contested = False
    for agent in agents:
        down, right = heading(played[agent])
        cell = (rows[agent] + down) * width + cols[agent] + right
        contested |= claims[cell] > 0
        claims[cell] += 1
    if contested and rules.blocked_agents_defend:
        defend(rules, board, played, claims)
    for agent in agents:
        down, right = heading(played[agent])
        row, col = rows[agent] + down, cols[agent] + right
        if claims[row * width + col] == 1:
            rows[agent], cols[agent] = row, col
        claims[row * width + col] = 0  # which turns away the other claimants too


@kernel
def defend(rules: Rules, board: Board, played: Ints, claims: Ints) -> None:
    """Let blocked agents claim the cells that they stay on, until nobody new is blocked."""
    changed = True
    while changed:
        changed = False
        for agent in range(rules.agents):
            own = board.rows[agent] * rules.cols + board.cols[agent]
            down, right = heading(played[agent])
            if claims[own + down * rules.cols + right] > 1 and claims[own] == 1:
                claims[own] += 1
                changed = True


@kernel
def food_beside(board: Board, row: int, col: int) -> int:
    """Return the food next to a cell, preferring north, south, west, east; or `NO_FOOD`."""
    counts, _, _, _, food_rows, food_cols, _ = board
    found = NO_FOOD
    for food in range(counts[FOODS_LEFT]):  # met in the order north, west, east, south
        if abs(food_rows[food] - row) + abs(food_cols[food] - col) == 1:
            if food_cols[food] == col:
                return food
            if found == NO_FOOD:
                found = food
    return found


@kernel
def lift(rules: Rules, board: Board, food: int, rewards: Floats, played: Ints) -> None:
    """Pay or penalise the loaders beside a food, who may then load nothing else."""
    counts, rows, cols, levels, food_rows, food_cols, food_levels = board
    row, col, weight = food_rows[food], food_cols[food], food_levels[food]
    strength = 0
    for agent in range(rules.agents):
        if played[agent] == LOAD and abs(rows[agent] - row) + abs(cols[agent] - col) == 1:
            strength += levels[agent]
    scale = strength * counts[FOOD_TOTAL] if rules.normalize_reward else 1
    for agent in range(rules.agents):
        if played[agent] == LOAD and abs(rows[agent] - row) + abs(cols[agent] - col) == 1:
            played[agent] = NONE
            if strength >= weight:
                rewards[agent] = levels[agent] * weight / scale
            else:
                rewards[agent] -= rules.penalty
    if strength >= weight:
        counts[FOODS_LEFT] -= 1
        for at in range(food, counts[FOODS_LEFT]):
            food_rows[at], food_cols[at] = food_rows[at + 1], food_cols[at + 1]
            food_levels[at] = food_levels[at + 1]


@kernel
def share(rewards: Floats) -> None:
    total = 0.0
    for reward in rewards:
        total += reward
    for agent in range(len(rewards)):
        rewards[agent] = total
