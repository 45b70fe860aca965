"""The particles' step, and what each scenario pays after it."""

import math

from marl_arenas.core.jit import Array, kernel
from marl_arenas.particles import world as w
from marl_arenas.particles.world import Rules, State, distance, squared_distance

CATCH = 10.0


@kernel
def touches(rules: Rules, state: State, e: int, first: int, second: int) -> bool:
    return bool(distance(state, e, first, second) < rules.radius[first] + rules.radius[second])


@kernel
def nearest_distance(rules: Rules, state: State, e: int, landmark: int) -> float:
    """Return the distance from a landmark to the nearest agent that is no adversary."""
    least = math.inf
    for agent in range(rules.adversaries, rules.agents):
        least = min(least, squared_distance(state, e, agent, landmark))
    return math.sqrt(least)


@kernel
def mix(rules: Rules, e: int, global_reward: float, rewards: Array) -> None:
    """Turn local rewards into their mixture with the global one."""
    shared = global_reward * (1 - rules.local_ratio)
    for agent in range(rules.agents):
        rewards[e, agent] = shared + rewards[e, agent] * rules.local_ratio


@kernel
def pay_spread(rules: Rules, state: State, e: int, rewards: Array) -> None:
    for agent in range(rules.agents):
        for other in range(agent):
            if touches(rules, state, e, agent, other):
                rewards[e, agent] -= 1.0
                rewards[e, other] -= 1.0
    uncovered = 0.0
    for landmark in range(rules.agents, rules.bodies):
        uncovered += nearest_distance(rules, state, e, landmark)
    mix(rules, e, -uncovered, rewards)


@kernel
def pay_reference(rules: Rules, state: State, e: int, rewards: Array) -> None:
    for agent in range(2):
        rewards[e, agent] = -distance(state, e, 1 - agent, state.goal[e, agent])
    mix(rules, e, (rewards[e, 0] + rewards[e, 1]) / 2, rewards)


@kernel
def pay_adversary(rules: Rules, state: State, e: int, rewards: Array) -> None:
    rewards[e, 0] = -distance(state, e, 0, state.goal[e, 0])
    lead = -rewards[e, 0] - nearest_distance(rules, state, e, state.goal[e, 0])
    for agent in range(1, rules.agents):
        rewards[e, agent] = lead


@kernel
def boundary_penalty(coordinate: float) -> float:
    if abs(coordinate) < 1:
        return max(0.0, (abs(coordinate) - 0.9) * 10)
    return min(math.exp(min(2 * abs(coordinate) - 2, 3.0)), 10.0)  # CPython's exp can overflow


@kernel
def pay_tag(rules: Rules, state: State, e: int, rewards: Array) -> None:
    catches = 0
    for prey in range(rules.adversaries, rules.agents):
        for adversary in range(rules.adversaries):
            if touches(rules, state, e, prey, adversary):
                rewards[e, prey] -= CATCH
                catches += 1
        for axis in range(2):
            rewards[e, prey] -= boundary_penalty(state.position[e, prey, axis])
    for adversary in range(rules.adversaries):
        rewards[e, adversary] = CATCH * catches


@kernel
def step(rules: Rules, state: State, e: int, rng: Array, actions: Array, rewards: Array) -> bool:
    w.apply_actions(rules, state, e, actions)
    w.apply_contacts(rules, state, e)
    w.integrate(rules, state, e)
    if rules.scenario == w.SPREAD:
        pay_spread(rules, state, e, rewards)
    elif rules.scenario == w.SPEAKER_LISTENER:
        rewards[e, 0] = rewards[e, 1] = -squared_distance(state, e, 1, state.goal[e, 0])
    elif rules.scenario == w.REFERENCE:
        pay_reference(rules, state, e, rewards)
    elif rules.scenario == w.ADVERSARY:
        pay_adversary(rules, state, e, rewards)
    else:
        pay_tag(rules, state, e, rewards)
    return False
