"""A step: all plan, shots land together, carriers load, units move and push each other apart."""

import math

from marl_arenas.combat import field as f
from marl_arenas.combat.field import NONE, Rules, State, gap, on_ground
from marl_arenas.core.draw import uniform
from marl_arenas.core.jit import Array, kernel

JITTER, SHIFT = 6, 64  # of each coordinate at the start, and of the whole enemy line
CLOSER = 4  # than its range, to which an attacker walks
LOADING_DISTANCE, THREAT, DANGER = 32, 64, 96
REWARD_SCALE, WIN_REWARD = 10, 5


@kernel
def reset(rules: Rules, state: State, e: int, rng: Array) -> None:
    shift = SHIFT * (2 * uniform(rng, e) - 1)
    for unit in range(len(rules.full)):
        for axis in range(2):
            place = rules.start[unit, axis] + JITTER * (2 * uniform(rng, e) - 1)
            state.place[e, unit, axis] = place + shift * (axis == 1 and unit >= rules.allies)
        state.life[e, unit], state.cooldown[e, unit], state.slowed[e, unit] = (
            rules.full[unit],
            0,
            False,
        )
        state.partner[e, unit], state.shot[e, unit] = NONE, NONE
        for ally in range(rules.allies):
            state.order[e, ally, unit] = unit
    for column in range(state.counts.shape[1]):
        state.counts[e, column] = 0.0
    f.survey(rules, state, e)


@kernel
def step(rules: Rules, state: State, e: int, rng: Array, actions: Array, rewards: Array) -> bool:
    for unit in range(len(rules.full)):
        state.move[e, unit, 0] = state.move[e, unit, 1] = state.lost[e, unit] = 0.0
        state.shot[e, unit] = NONE
    for unit in range(len(rules.full)):
        if state.life[e, unit] > 0 and (rules.carrier[unit] or state.partner[e, unit] == NONE):
            if unit < rules.allies:
                obey(rules, state, e, unit, actions)
            elif state.prey[e, unit] != NONE and rules.damage[unit] > 0:
                attack(rules, state, e, unit, state.prey[e, unit])
    reward_losses(rules, state, e, rewards)
    fighters, enemies = take_losses(rules, state, e)
    for ally in range(rules.allies):
        if rules.loading and rules.carrier[ally] and state.cooldown[e, ally] == 0:
            load_or_unload(rules, state, e, ally, actions[e, ally, 0] > 0)
    move_and_push(rules, state, e)
    for unit in range(len(rules.full)):
        state.cooldown[e, unit] = max(0, state.cooldown[e, unit] - 1)
        if rules.cargo[unit] and state.partner[e, unit] != NONE:
            for axis in range(2):
                state.place[e, unit, axis] = state.place[e, state.partner[e, unit], axis]
    f.survey(rules, state, e)
    if fighters and not enemies:
        state.counts[e, f.WON] = 1.0
        for ally in range(rules.allies):
            rewards[e, ally] += WIN_REWARD * (state.life[e, ally] > 0)
    return not (fighters and enemies)


@kernel
def obey(rules: Rules, state: State, e: int, ally: int, actions: Array) -> None:
    """(k, u, v) names a point. With k > 0, attack the enemy nearest to it; or else go there."""
    distance, angle = f.REACH / 2 * (actions[e, ally, 2] + 1), math.pi * actions[e, ally, 1]
    dx, dy = distance * math.sin(angle), distance * math.cos(angle)
    if actions[e, ally, 0] > 0 and rules.damage[ally] > 0:
        target, least = NONE, math.inf
        for enemy in range(rules.allies, len(rules.full)):
            across = state.place[e, enemy, 0] - state.place[e, ally, 0] - dx
            along = state.place[e, enemy, 1] - state.place[e, ally, 1] - dy
            if state.life[e, enemy] > 0 and across * across + along * along < least:
                target, least = enemy, across * across + along * along
        attack(rules, state, e, ally, target)
    else:
        plan(rules, state, e, ally, dx, dy, distance, distance)
    if not rules.carrier[ally]:
        count_flight(rules, state, e, ally)


@kernel
def attack(rules: Rules, state: State, e: int, unit: int, target: int) -> None:
    beyond = gap(rules, state, e, unit, target) - rules.range[unit]
    if beyond > 0:
        dx = state.place[e, target, 0] - state.place[e, unit, 0]
        dy = state.place[e, target, 1] - state.place[e, unit, 1]
        plan(rules, state, e, unit, dx, dy, state.apart[e, unit, target], beyond + CLOSER)
    elif state.cooldown[e, unit] == 0:
        state.cooldown[e, unit], state.shot[e, unit] = rules.cooldown[unit], target
        armour = 0.0 if state.life[e, target] > rules.health[target] else rules.armour[target]
        state.lost[e, target] += rules.hits[unit] * max(0.0, rules.damage[unit] - armour)


@kernel
def plan(
    rules: Rules, state: State, e: int, unit: int, dx: float, dy: float, length: float, most: float
) -> None:
    if length > 0:
        share = min(most, rules.speed[unit] * (0.5 if state.slowed[e, unit] else 1.0)) / length
        state.move[e, unit, 0], state.move[e, unit, 1] = dx * share, dy * share


@kernel
def count_flight(rules: Rules, state: State, e: int, ally: int) -> None:
    enemy, away = f.nearest_enemy(rules, state, e, ally), 0.0
    for axis in range(2):
        away += state.move[e, ally, axis] * (
            state.place[e, ally, axis] - state.place[e, enemy, axis]
        )
    threatened = state.prey[e, enemy] == ally and gap(rules, state, e, ally, enemy) < THREAT
    state.counts[e, f.UNIT_STEPS] += 1
    state.counts[e, f.THREATENED] += threatened
    if away > state.apart[e, ally, enemy] * rules.speed[ally] / 4:
        state.counts[e, f.FLED_THREATENED if threatened else f.FLED_CALM] += 1


@kernel
def reward_losses(rules: Rules, state: State, e: int, rewards: Array) -> None:
    """Pay each ally for the shares that its neighbours lose. They are those before the step."""
    anything = 0.0
    for unit in range(len(rules.full)):
        hit, state.lost[e, unit] = (
            state.lost[e, unit],
            min(state.lost[e, unit], state.life[e, unit]),
        )
        anything += hit
        if unit < rules.allies:
            state.counts[e, f.TAKEN] += state.lost[e, unit]
        else:
            state.counts[e, f.DEALT] += hit
            state.counts[e, f.OVERKILL] += hit - state.lost[e, unit]
    for ally in range(rules.allies if anything else 0):
        if state.life[e, ally] > 0:
            ours = mean_loss(rules, state, e, ally, 0, rules.allies)
            theirs = mean_loss(rules, state, e, ally, rules.allies, len(rules.full))
            rewards[e, ally] = REWARD_SCALE * (theirs - ours)


@kernel
def mean_loss(rules: Rules, state: State, e: int, ally: int, first: int, last: int) -> float:
    total, count = 0.0, 0
    for rank in range(first, last):
        unit = state.order[e, ally, rank]
        if (
            count < rules.neighbours
            and state.life[e, unit] > 0
            and (first > 0 or rules.damage[unit] > 0)
        ):
            total, count = total + state.lost[e, unit] / rules.full[unit], count + 1
    return total / count


@kernel
def take_losses(rules: Rules, state: State, e: int) -> tuple[int, int]:
    """Return how many armed allies, and how many enemies, are left."""
    fighters, enemies, wounded = 0, 0, 0
    for unit in range(len(rules.full)):
        state.life[e, unit] -= state.lost[e, unit]
        if state.life[e, unit] > 0:
            fighters += unit < rules.allies and rules.damage[unit] > 0
            enemies += unit >= rules.allies
            wounded += unit >= rules.allies and state.life[e, unit] < rules.full[unit]
    state.counts[e, f.WOUNDED] += wounded
    state.counts[e, f.WOUNDED_STEPS] += wounded > 0
    return fighters, enemies


@kernel
def load_or_unload(rules: Rules, state: State, e: int, carrier: int, holds: bool) -> None:
    cargo = state.partner[e, carrier]
    if cargo != NONE and not holds:
        state.partner[e, carrier], state.partner[e, cargo] = NONE, NONE
        state.cooldown[e, carrier] = rules.cooldown[carrier]
    for rank in range(rules.allies if holds and cargo == NONE else 0):
        cargo = state.order[e, carrier, rank]
        near = state.apart[e, carrier, cargo] <= LOADING_DISTANCE
        if near and rules.cargo[cargo] and on_ground(rules, state, e, cargo):
            state.partner[e, carrier], state.partner[e, cargo] = cargo, carrier
            state.cooldown[e, carrier] = rules.cooldown[carrier]
            hunted = 0
            for enemy in range(rules.allies, len(rules.full)):
                is_after_it = state.life[e, enemy] > 0 and state.prey[e, enemy] == cargo
                hunted += is_after_it and gap(rules, state, e, cargo, enemy) < DANGER
            state.counts[e, f.LOADS] += 1
            state.counts[e, f.RESCUES] += hunted > 0
            return


@kernel
def move_and_push(rules: Rules, state: State, e: int) -> None:
    """All pushes are at once. `move` gathers them, and `lost` marks who touched an ally."""
    units = len(rules.full)
    for unit in range(units):
        state.slowed[e, unit], state.lost[e, unit] = False, 0.0
        for axis in range(2):
            state.place[e, unit, axis] += state.move[e, unit, axis] * (state.life[e, unit] > 0)
            state.move[e, unit, axis] = 0.0
    for first in range(units):
        for second in range(first):
            dx = state.place[e, first, 0] - state.place[e, second, 0]
            dy = state.place[e, first, 1] - state.place[e, second, 1]
            both = rules.radius[first] + rules.radius[second]
            if dx * dx + dy * dy >= both * both:
                continue
            if on_ground(rules, state, e, first) and on_ground(rules, state, e, second):
                distance = math.sqrt(dx * dx + dy * dy)
                dx, dy = (dx / distance, dy / distance) if distance > 0 else (1.0, 0.0)
                for unit, sign in ((first, 0.5), (second, -0.5)):
                    state.move[e, unit, 0] += sign * dx * (both - distance + 1)
                    state.move[e, unit, 1] += sign * dy * (both - distance + 1)
                    state.slowed[e, unit] = True
                    state.lost[e, unit] += first < rules.allies
    for unit in range(units):
        state.counts[e, f.CONTACTS] += state.lost[e, unit] > 0
        for axis in range(2):
            pushed = state.place[e, unit, axis] + state.move[e, unit, axis]
            state.place[e, unit, axis] = min(max(pushed, 0.0), float(f.SIDE))
