"""The particles' state and physics. Bodies are numbered with the N agents first, then landmarks."""

import math
from typing import NamedTuple

from marl_arenas.core.draw import below, uniform
from marl_arenas.core.jit import Array, kernel

SPREAD, SPEAKER_LISTENER, REFERENCE, ADVERSARY, TAG = range(5)
MOVES = 5  # nothing, left, right, down and up
DT, DAMPING = 0.1, 0.25
CONTACT_FORCE, CONTACT_MARGIN = 100.0, 0.001
CONTACT_RANGE = 40 * CONTACT_MARGIN  # across a wider gap, the force is under 1e-18


class Rules(NamedTuple):
    scenario: int
    agents: int  # N
    bodies: int  # N + L
    adversaries: int  # the first so many agents
    solid: int  # the first so many bodies collide
    goals: int  # how many landmarks are drawn as goals
    words: int  # the length of a message
    local_ratio: float
    landmark_range: float  # landmarks start within this of the origin, along either axis
    radius: Array  # [N + L]
    acceleration: Array  # [N]; 0 for an agent that cannot move
    max_speed: Array  # [N]
    speech: Array  # [N]: where the message starts in an agent's action, or -1 if it is silent
    sees: Array  # [N]: the parts of an agent's observation, as bits
    colours: Array  # [3, 3]: of the landmarks, where a goal is observed by its colour


class State(NamedTuple):
    position: Array  # [E, N + L, 2]
    velocity: Array  # [E, N, 2]
    force: Array  # [E, N, 2], in the latest step
    goal: Array  # [E, 2]: bodies; only the first `goals` count
    message: Array  # [E, N, words]


@kernel
def squared_distance(state: State, e: int, first: int, second: int) -> float:
    dx: float = state.position[e, first, 0] - state.position[e, second, 0]
    dy: float = state.position[e, first, 1] - state.position[e, second, 1]
    return dx * dx + dy * dy


@kernel
def distance(state: State, e: int, first: int, second: int) -> float:
    return math.sqrt(squared_distance(state, e, first, second))


@kernel
def reset(rules: Rules, state: State, e: int, rng: Array) -> None:
    for at in range(rules.goals):
        state.goal[e, at] = rules.agents + below(rng, e, rules.bodies - rules.agents)
    for body in range(rules.bodies):
        reach = 1.0 if body < rules.agents else rules.landmark_range
        for axis in range(2):
            state.position[e, body, axis] = reach * (2 * uniform(rng, e) - 1)
    for agent in range(rules.agents):
        state.velocity[e, agent, 0] = state.velocity[e, agent, 1] = 0.0
        for word in range(rules.words):
            state.message[e, agent, word] = 0.0


@kernel
def apply_actions(rules: Rules, state: State, e: int, actions: Array) -> None:
    """Set forces and messages from actions [E, N, A] in their continuous form."""
    for agent in range(rules.agents):
        for axis in range(2):
            push = actions[e, agent, 2 + 2 * axis] - actions[e, agent, 1 + 2 * axis]
            state.force[e, agent, axis] = push * rules.acceleration[agent]
        if rules.speech[agent] >= 0:
            for word in range(rules.words):
                state.message[e, agent, word] = actions[e, agent, rules.speech[agent] + word]


@kernel
def apply_contacts(rules: Rules, state: State, e: int) -> None:
    """Push solid bodies apart, by a softplus of their overlap."""
    for agent in range(min(rules.agents, rules.solid)):
        for other in range(agent + 1, rules.solid):
            apart = distance(state, e, agent, other)
            gap = apart - (rules.radius[agent] + rules.radius[other])
            if gap > CONTACT_RANGE or apart == 0:  # at one point, no direction is away
                continue
            overlap = -gap / CONTACT_MARGIN
            depth = (max(overlap, 0.0) + math.log1p(math.exp(-abs(overlap)))) * CONTACT_MARGIN
            for axis in range(2):
                offset = state.position[e, agent, axis] - state.position[e, other, axis]
                force = CONTACT_FORCE * offset / apart * depth
                state.force[e, agent, axis] += force
                if other < rules.agents:
                    state.force[e, other, axis] -= force


@kernel
def integrate(rules: Rules, state: State, e: int) -> None:
    """Take an explicit Euler step: a position moves by the velocity from before the step."""
    for agent in range(rules.agents):
        vx, vy = state.velocity[e, agent, 0], state.velocity[e, agent, 1]
        state.position[e, agent, 0] += vx * DT
        state.position[e, agent, 1] += vy * DT
        vx = vx * (1 - DAMPING) + state.force[e, agent, 0] * DT
        vy = vy * (1 - DAMPING) + state.force[e, agent, 1] * DT
        speed, limit = math.sqrt(vx * vx + vy * vy), rules.max_speed[agent]
        if speed > limit:
            vx, vy = vx / speed * limit, vy / speed * limit
        state.velocity[e, agent, 0], state.velocity[e, agent, 1] = vx, vy
