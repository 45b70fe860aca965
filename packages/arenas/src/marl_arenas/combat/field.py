"""The state of a fight, and who is near whom. Units are numbered with the N allies first."""

import math
from typing import NamedTuple

from marl_arenas.core.jit import Array, kernel

SIDE, REACH = 1024, 256  # of the arena, and of the point that an action names
NONE = -1
# What the behaviour statistics are made of, summed over the episode so far.
COUNTS = (
    *("won", "taken", "unit_steps", "contacts", "threatened", "fled_threatened", "fled_calm"),
    *("wounded", "wounded_steps", "dealt", "overkill", "loads", "rescues"),
)
WON, TAKEN, UNIT_STEPS, CONTACTS, THREATENED, FLED_THREATENED, FLED_CALM = range(7)
WOUNDED, WOUNDED_STEPS, DEALT, OVERKILL, LOADS, RESCUES = range(7, 13)


class Rules(NamedTuple):
    allies: int
    neighbours: int  # of each side, whose losses make up an agent's reward
    loading: bool
    start: Array  # [U, 2]
    full: Array  # [U]: health and shield
    health: Array  # [U], as are the rest
    speed: Array
    radius: Array
    damage: Array
    hits: Array
    range: Array
    cooldown: Array
    armour: Array
    carrier: Array
    cargo: Array


class State(NamedTuple):
    place: Array  # [E, U, 2]
    life: Array  # [E, U]: health and shield; 0 when dead
    cooldown: Array  # [E, U]
    slowed: Array  # [E, U]
    partner: Array  # [E, U]: a carrier's cargo, and that cargo's carrier
    apart: Array  # [E, U, U]: the distances between centres
    order: Array  # [E, N, U]: an ally's allies, the nearest first, and then its enemies likewise
    prey: Array  # [E, U]: of each enemy, the nearest ally on the ground
    shot: Array  # [E, U]: whom each fired at in the latest step
    move: Array  # [E, U, 2], as planned in it
    lost: Array  # [E, U], in it
    counts: Array  # [E, 13]


@kernel
def on_ground(rules: Rules, state: State, e: int, unit: int) -> bool:
    return bool(
        state.life[e, unit] > 0 and state.partner[e, unit] == NONE and not rules.carrier[unit]
    )


@kernel
def gap(rules: Rules, state: State, e: int, first: int, second: int) -> float:
    return float(state.apart[e, first, second] - rules.radius[first] - rules.radius[second])


@kernel
def nearest_enemy(rules: Rules, state: State, e: int, ally: int) -> int:
    for rank in range(rules.allies, len(rules.full)):
        if state.life[e, state.order[e, ally, rank]] > 0:
            return int(state.order[e, ally, rank])
    return NONE


@kernel
def survey(rules: Rules, state: State, e: int) -> None:
    """Bring `apart`, `order` and `prey` up to date. Ties go to the lowest number."""
    units = len(rules.full)
    for first in range(units):
        for second in range(first):
            dx = state.place[e, first, 0] - state.place[e, second, 0]
            dy = state.place[e, first, 1] - state.place[e, second, 1]
            state.apart[e, first, second] = state.apart[e, second, first] = math.sqrt(
                dx * dx + dy * dy
            )
    for ally in range(rules.allies):
        for rank in range(1, units):  # an insertion sort, as little changes in a step
            unit, at = state.order[e, ally, rank], rank
            distance, lowest = (
                state.apart[e, ally, unit],
                0 if rank < rules.allies else rules.allies,
            )
            while at > lowest:
                before = state.order[e, ally, at - 1]
                other = state.apart[e, ally, before]
                if other < distance or (other == distance and before < unit):
                    break
                state.order[e, ally, at], at = before, at - 1
            state.order[e, ally, at] = unit
    for enemy in range(rules.allies, units):
        prey, least = NONE, math.inf
        for ally in range(rules.allies):
            if state.apart[e, enemy, ally] < least and on_ground(rules, state, e, ally):
                prey, least = ally, state.apart[e, enemy, ally]
        state.prey[e, enemy] = prey
