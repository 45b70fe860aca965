"""A step: predators act, prey move and are caught, health changes, and some die or are born."""

from marl_arenas.core.draw import below, rounded, uniform
from marl_arenas.core.jit import Array, kernel
from marl_arenas.predators import world as w
from marl_arenas.predators.world import Rules, State, group_of, leave, towards

STAY, FORWARD, BACK, STEP_LEFT, STEP_RIGHT, TURN_LEFT, TURN_RIGHT, JOIN, LEAVE = range(9)
PACK = 3  # members of one group that it takes to catch a sheep
RABBIT_DISTANCE, RABBIT_REWARD = 2, 0.05
HUNGER, NOURISHMENT = 0.01, 12
RARE_SHEEP, RESCUE_CHANCE = 10, 0.05
CHANNELS = 5  # wall, sheep, rabbit, predator, member of my group


@kernel
def reset(rules: Rules, state: State, e: int, rng: Array) -> None:
    first, last = rules.margin, rules.margin + rules.size - 1  # the border, which is walled
    for row in range(rules.stride):
        for column in range(rules.stride):
            inside = first < row < last and first < column < last
            is_open = inside and uniform(rng, e) >= rules.wall_share
            state.kinds[e, row * rules.stride + column] = w.EMPTY if is_open else w.WALL
    slots = state.health.shape[1]
    for slot in range(slots):
        state.predators[e, slot, w.STATUS], state.members[e, slot] = w.FREE, 0
        state.spare_groups[e, slot] = slots - 1 - slot
    for column in range(state.counts.shape[1]):
        state.counts[e, column] = slots if column == w.SPARE_GROUPS else 0
    w.add_predators(rules, state, e, rng, rules.predators)
    w.add_prey(rules, state, e, rng, w.SHEEP, rules.sheep)
    w.add_prey(rules, state, e, rng, w.RABBIT, 0 if rules.phase else rules.rabbits)


@kernel
def step(rules: Rules, state: State, e: int, rng: Array, actions: Array, rewards: Array) -> bool:
    for column in range(w.GROUPED, w.TIME):
        state.counts[e, column] = 0
    state.counts[e, w.TIME] += 1
    for slot in range(actions.shape[1]):
        state.earned[e, slot] = 0.0
        if state.predators[e, slot, w.STATUS] == w.ALIVE:
            act(rules, state, e, rng, slot, actions[e, slot])
        else:
            state.predators[e, slot, w.STATUS] = w.FREE
    move_and_catch_prey(rules, state, e, rng, rewards)
    feed(rules, state, e, rewards)
    if rules.phase:
        restock(rules, state, e, rng)
    else:
        breed(rules, state, e, rng)
    return False


@kernel
def act(rules: Rules, state: State, e: int, rng: Array, slot: int, action: int) -> None:
    cell, heading = state.predators[e, slot, w.CELL], state.predators[e, slot, w.HEADING]
    if FORWARD <= action <= STEP_RIGHT:
        target = cell + towards(rules, heading + (0, 0, 2, 3, 1)[action])
        if state.kinds[e, target] == w.EMPTY:
            state.kinds[e, cell], state.kinds[e, target] = w.EMPTY, w.PREDATOR
            state.slots[e, target], state.predators[e, slot, w.CELL] = slot, target
    elif TURN_LEFT <= action <= TURN_RIGHT:
        state.predators[e, slot, w.HEADING] = (heading + (3 if action == TURN_LEFT else 1)) % 4
    elif action == LEAVE:
        leave(state, e, slot)
    elif action == JOIN and group_of(state, e, slot) == w.SOLO:
        partner, candidates = -1, 0
        for at in range(rules.sight.shape[1]):
            seen = cell + rules.sight[heading, at]
            if state.kinds[e, seen] == w.PREDATOR and seen != cell:
                candidates += 1
                partner = state.slots[e, seen] if below(rng, e, candidates) == 0 else partner
        if candidates:
            join(state, e, slot, partner)


@kernel
def join(state: State, e: int, slot: int, partner: int) -> None:
    group = group_of(state, e, partner)
    if group == w.SOLO:
        state.counts[e, w.SPARE_GROUPS] -= 1
        group = state.spare_groups[e, state.counts[e, w.SPARE_GROUPS]]
        state.predators[e, partner, w.GROUP], state.members[e, group] = group, 1
    state.predators[e, slot, w.GROUP] = group
    state.members[e, group] += 1


@kernel
def move_and_catch_prey(rules: Rules, state: State, e: int, rng: Array, rewards: Array) -> None:
    """Going through the grid in order keeps each neighbourhood in the processor's cache."""
    for cell in range(state.kinds.shape[1]):
        kind = state.kinds[e, cell]
        if kind > w.MOVED:
            state.kinds[e, cell] = kind - w.MOVED
        elif w.SHEEP <= kind <= w.RABBIT:
            target, choices = cell, 1
            for heading in range(4):
                if state.kinds[e, cell + towards(rules, heading)] == w.EMPTY:
                    choices += 1
                    target = (
                        cell + towards(rules, heading) if below(rng, e, choices) == 0 else target
                    )
            state.kinds[e, cell] = w.EMPTY
            if kind == w.SHEEP:
                caught = catch_sheep(rules, state, e, target)
            else:
                caught = catch_rabbit(rules, state, e, rng, target, rewards)
            if caught:
                state.counts[e, w.SHEEP_COUNT + kind - w.SHEEP] -= 1
                state.counts[e, w.SHEEP_CAUGHT + kind - w.SHEEP] += 1
            else:
                state.kinds[e, target] = kind + w.MOVED * (target > cell)


@kernel
def hunters_near(rules: Rules, state: State, e: int, cell: int, distance: int) -> int:
    count = 0
    for row in range(-distance, distance + 1):
        start = cell + row * rules.stride - distance
        for offset in range(2 * distance + 1):
            count += state.kinds[e, start + offset] == w.PREDATOR
    return count


@kernel
def catch_sheep(rules: Rules, state: State, e: int, cell: int) -> bool:
    """The group with the most members near it takes it, if they make a pack."""
    distance, winner, most = rules.catch_distance, w.SOLO, PACK - 1
    if hunters_near(rules, state, e, cell, distance) < PACK:
        return False
    for change in (1, -1):  # count them, and then clear the counts
        for row in range(-distance, distance + 1):
            start = cell + row * rules.stride - distance
            for near in range(start, start + 2 * distance + 1):
                if state.kinds[e, near] == w.PREDATOR:
                    group = state.predators[e, state.slots[e, near], w.GROUP]
                    if group != w.SOLO:
                        state.tally[e, group] += change
                        if state.tally[e, group] > most:
                            winner, most = group, state.tally[e, group]
    if winner != w.SOLO:
        state.earned[e, winner] += 1 / state.members[e, winner]
    return winner != w.SOLO


@kernel
def catch_rabbit(rules: Rules, state: State, e: int, rng: Array, cell: int, rewards: Array) -> bool:
    hunter, candidates = -1, 0
    for row in range(-RABBIT_DISTANCE, RABBIT_DISTANCE + 1):
        start = cell + row * rules.stride - RABBIT_DISTANCE
        for near in range(start, start + 2 * RABBIT_DISTANCE + 1):
            if (
                state.kinds[e, near] == w.PREDATOR
                and group_of(state, e, state.slots[e, near]) == w.SOLO
            ):
                candidates += 1
                hunter = state.slots[e, near] if below(rng, e, candidates) == 0 else hunter
    if candidates:
        rewards[e, hunter] += RABBIT_REWARD
    return candidates > 0


@kernel
def feed(rules: Rules, state: State, e: int, rewards: Array) -> None:
    for slot in range(rewards.shape[1]):
        if state.predators[e, slot, w.STATUS] == w.ALIVE:
            if state.predators[e, slot, w.GROUP] != w.SOLO:
                rewards[e, slot] += state.earned[e, state.predators[e, slot, w.GROUP]]
            health = state.health[e, slot] - HUNGER + NOURISHMENT * rewards[e, slot]
            state.health[e, slot] = min(1.0, max(0.0, health))
            if health < HUNGER * 1e-6 and not rules.phase:  # 0, but for rounding
                leave(state, e, slot)
                state.kinds[e, state.predators[e, slot, w.CELL]] = w.EMPTY
                state.predators[e, slot, w.STATUS] = w.JUST_DIED
                state.counts[e, w.PREDATORS] -= 1
                state.counts[e, w.DEATHS] += 1
    for slot in range(rewards.shape[1]):
        if state.predators[e, slot, w.STATUS] == w.ALIVE:
            state.counts[e, w.GROUPED] += group_of(state, e, slot) != w.SOLO


@kernel
def breed(rules: Rules, state: State, e: int, rng: Array) -> None:
    predators, sheep = state.counts[e, w.PREDATORS], state.counts[e, w.SHEEP_COUNT]
    w.add_predators(
        rules, state, e, rng, max(1, rounded(rng, e, rules.predator_births * predators))
    )
    lambs = rounded(rng, e, max(0.0, rules.sheep_births * sheep * (1 - sheep / rules.sheep_limit)))
    if sheep < RARE_SHEEP and uniform(rng, e) < RESCUE_CHANCE:
        lambs = max(1, lambs)
    w.add_prey(rules, state, e, rng, w.SHEEP, lambs)
    w.add_prey(rules, state, e, rng, w.RABBIT, rules.rabbits - state.counts[e, w.RABBIT_COUNT])


@kernel
def restock(rules: Rules, state: State, e: int, rng: Array) -> None:
    """Keep up the number of this phase's prey, and clear away the other."""
    of_rabbits = state.counts[e, w.TIME] // rules.phase % 2
    if state.counts[e, w.RABBIT_COUNT - of_rabbits]:
        state.counts[e, w.RABBIT_COUNT - of_rabbits] = 0
        for cell in range(state.kinds.shape[1]):
            if state.kinds[e, cell] == w.RABBIT - of_rabbits:
                state.kinds[e, cell] = w.EMPTY
    wanted = rules.rabbits if of_rabbits else rules.sheep
    missing = wanted - state.counts[e, w.SHEEP_COUNT + of_rabbits]
    w.add_prey(rules, state, e, rng, w.SHEEP + of_rabbits, missing)


@kernel
def observe(rules: Rules, state: State, e: int, obs: Array) -> None:
    """Write the view, then the identity, the health and whether it is in a group."""
    cells = rules.sight.shape[1]
    for cell in range(state.kinds.shape[1]):
        if state.kinds[e, cell] != w.PREDATOR:
            continue
        slot = state.slots[e, cell]
        heading, group = state.predators[e, slot, w.HEADING], state.predators[e, slot, w.GROUP]
        for at in range(cells):
            seen = cell + rules.sight[heading, at]
            kind = state.kinds[e, seen]
            if kind != w.EMPTY and seen != cell:
                obs[e, slot, at * CHANNELS + kind - w.WALL] = 1
                if kind == w.PREDATOR and group != w.SOLO:
                    is_mate = state.predators[e, state.slots[e, seen], w.GROUP] == group
                    obs[e, slot, at * CHANNELS + CHANNELS - 1] = int(is_mate)
        for digit in range(w.IDENTITY):
            obs[e, slot, cells * CHANNELS + digit] = state.identity[e, slot, digit]
        obs[e, slot, -2] = int(255 * state.health[e, slot] + 0.5)
        obs[e, slot, -1] = int(group != w.SOLO)
