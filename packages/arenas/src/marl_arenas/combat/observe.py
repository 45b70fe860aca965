"""What a living ally sees: itself, its nearest allies and enemies, and both teams as wholes."""

from marl_arenas.combat import field as f
from marl_arenas.combat.field import Rules, State
from marl_arenas.core.jit import Array, kernel

OWN, EACH, ALLIES, ENEMIES, TEAMS = 9, 7, 4, 6, 6
SIZE = OWN + EACH * (ALLIES + ENEMIES) + TEAMS
PER_REACH = 1 / f.REACH


@kernel
def observe(rules: Rules, state: State, e: int, obs: Array) -> None:
    units = len(rules.full)
    our_x, our_y, our_health = team(rules, state, e, 0, rules.allies)
    their_x, their_y, their_health = team(rules, state, e, rules.allies, units)
    for ally in range(rules.allies):
        if state.life[e, ally] <= 0:
            continue
        x, y = state.place[e, ally, 0], state.place[e, ally, 1]
        obs[e, ally, 0], obs[e, ally, 1] = x * (2 / f.SIDE) - 1, y * (2 / f.SIDE) - 1
        obs[e, ally, 2] = state.life[e, ally] / rules.full[ally]
        obs[e, ally, 3] = state.cooldown[e, ally] / rules.cooldown[ally]
        obs[e, ally, 6 if rules.carrier[ally] else 5 if rules.cargo[ally] else 4] = 1
        obs[e, ally, 7], obs[e, ally, 8] = state.slowed[e, ally], state.partner[e, ally] != f.NONE
        nearest(rules, state, e, ally, 0, rules.allies, OWN, ALLIES, obs)
        nearest(rules, state, e, ally, rules.allies, units, OWN + EACH * ALLIES, ENEMIES, obs)
        at = SIZE - TEAMS
        if our_health:
            obs[e, ally, at], obs[e, ally, at + 1] = (
                (our_x - x) * PER_REACH,
                (our_y - y) * PER_REACH,
            )
        if their_health:
            obs[e, ally, at + 2] = (their_x - x) * PER_REACH
            obs[e, ally, at + 3] = (their_y - y) * PER_REACH
        obs[e, ally, at + 4], obs[e, ally, at + 5] = our_health, their_health


@kernel
def team(rules: Rules, state: State, e: int, first: int, last: int) -> tuple[float, float, float]:
    """Return the centre of its living, and its share of its full health."""
    x, y, count, life, full = 0.0, 0.0, 0, 0.0, 0.0
    for unit in range(first, last):
        life, full = life + state.life[e, unit], full + rules.full[unit]
        if state.life[e, unit] > 0:
            x, y, count = x + state.place[e, unit, 0], y + state.place[e, unit, 1], count + 1
    return x / max(1, count), y / max(1, count), life / full


@kernel
def nearest(
    rules: Rules,
    state: State,
    e: int,
    ally: int,
    first: int,
    last: int,
    at: int,
    most: int,
    obs: Array,
) -> None:
    end = at + EACH * most
    for rank in range(first, last):
        unit = state.order[e, ally, rank]
        if unit != ally and state.life[e, unit] > 0 and at < end:
            gap = f.gap(rules, state, e, ally, unit)
            obs[e, ally, at], obs[e, ally, at + 3] = 1, gap * PER_REACH
            obs[e, ally, at + 1] = (state.place[e, unit, 0] - state.place[e, ally, 0]) * PER_REACH
            obs[e, ally, at + 2] = (state.place[e, unit, 1] - state.place[e, ally, 1]) * PER_REACH
            obs[e, ally, at + 4] = state.life[e, unit] / rules.full[unit]
            obs[e, ally, at + 5] = state.cooldown[e, unit] / rules.cooldown[unit]
            obs[e, ally, at + 6] = gap <= rules.range[ally] if first else rules.carrier[unit]
            at += EACH
