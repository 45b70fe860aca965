"""Dealing a new board. The order of the draws is part of a rule set: seeds depend on it."""

from lbforaging.kernels.board import FOOD_TOTAL, FOODS_LEFT, STEP, Board, Ints, Rules, Spawning
from lbforaging.kernels.draw import Stream, draw, shuffle
from lbforaging.kernels.jit import kernel

ATTEMPTS = 1000
FOOD_GAP = 3  # least distance between two foods, so that no agent is ever beside both
TAKEN = 1 << 16  # marks a newly placed agent's cell; above any count of agents left on one


@kernel
def spawn(
    rules: Rules,
    spawning: Spawning,
    board: Board,
    order: Ints,
    claims: Ints,
    stream: Stream,
    seeded: bool,
) -> None:
    """Place agents, then food. `seeded` says that no earlier episode may leave a trace."""
    board.counts[STEP] = board.counts[FOODS_LEFT] = board.counts[FOOD_TOTAL] = 0
    avoid_old_cells = spawning.avoid_old_cells and not seeded
    deal_bounds(spawning, order[: rules.agents], stream)
    place_agents(rules, spawning, board, order, claims, stream, avoid_old_cells)
    deal_bounds(spawning, order[: rules.food_slots], stream)
    place_food(rules, spawning, board, order, claims, stream)
    for agent in range(rules.agents):
        claims[board.rows[agent] * rules.cols + board.cols[agent]] = 0


@kernel
def deal_bounds(spawning: Spawning, order: Ints, stream: Stream) -> None:
    """Fill `order` with the index of the level bounds that each agent or food gets."""
    for index in range(len(order)):
        order[index] = index
    if spawning.shuffle_bounds:
        shuffle(stream, order)


@kernel
def place_agents(
    rules: Rules,
    spawning: Spawning,
    board: Board,
    order: Ints,
    claims: Ints,
    stream: Stream,
    avoid_old_cells: bool,
) -> None:
    """Give each agent a free cell and a level, and mark that cell in `claims`."""
    if avoid_old_cells:
        for agent in range(rules.agents):
            claims[board.rows[agent] * rules.cols + board.cols[agent]] += 1
    for agent in range(rules.agents):
        attempts = 0
        while True:
            row = draw(stream, 0, rules.rows - 1 - spawning.margin)
            col = draw(stream, 0, rules.cols - 1 - spawning.margin)
            claim = claims[row * rules.cols + col]
            if claim == 0 or (attempts >= ATTEMPTS and claim < TAKEN):
                break
            attempts += 1
        if avoid_old_cells:
            claims[board.rows[agent] * rules.cols + board.cols[agent]] -= 1
        claims[row * rules.cols + col] += TAKEN
        board.rows[agent], board.cols[agent] = row, col
        bounds = order[agent]
        board.levels[agent] = draw(stream, spawning.agent_low[bounds], spawning.agent_high[bounds])


@kernel
def place_food(
    rules: Rules, spawning: Spawning, board: Board, order: Ints, claims: Ints, stream: Stream
) -> None:
    """Place as many foods as fit in `ATTEMPTS` tries, off the edge and clear of each other."""
    derived_cap = sum_of_lowest(board.levels, spawning.cap_agents)
    if not spawning.force_coop:
        derived_cap = max(1, derived_cap - spawning.cap_shortfall)
    for _ in range(ATTEMPTS):
        if board.counts[FOODS_LEFT] == rules.food_slots:
            break
        row = draw(stream, 1, rules.rows - 2)
        col = draw(stream, 1, rules.cols - 2)
        if claims[row * rules.cols + col] or food_is_near(board, row, col):
            continue
        bounds = order[board.counts[FOODS_LEFT]]
        cap = spawning.food_high[bounds] or derived_cap
        level = cap if spawning.force_coop else draw(stream, spawning.food_low[bounds], cap)
        insert_food(board, row, col, level)


@kernel
def sum_of_lowest(levels: Ints, count: int) -> int:
    """Sum the `count` lowest levels, taking the distinct ones in rising order."""
    total = taken = 0
    while count > 0:
        lowest = holders = 0
        for level in levels:
            if level == lowest:
                holders += 1
            elif level > taken and (holders == 0 or level < lowest):
                lowest, holders = level, 1
        total += lowest * min(holders, count)
        count -= holders
        taken = lowest
    return total


@kernel
def food_is_near(board: Board, row: int, col: int) -> bool:
    near = False
    for food in range(board.counts[FOODS_LEFT]):
        near |= abs(board.food_rows[food] - row) + abs(board.food_cols[food] - col) < FOOD_GAP
    return near


@kernel
def insert_food(board: Board, row: int, col: int, level: int) -> None:
    """Add a food, keeping the foods in row-major order."""
    counts, _, _, _, rows, cols, levels = board
    at = counts[FOODS_LEFT]
    while at > 0 and (rows[at - 1], cols[at - 1]) > (row, col):
        rows[at], cols[at], levels[at] = rows[at - 1], cols[at - 1], levels[at - 1]
        at -= 1
    rows[at], cols[at], levels[at] = row, col, level
    counts[FOODS_LEFT] += 1
    counts[FOOD_TOTAL] += level
