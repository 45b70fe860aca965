"""What particles observe. Each role sees some of the same parts, always in the same order."""

from marl_arenas.core.jit import Array, kernel
from marl_arenas.particles.world import Rules, State

VELOCITY, POSITION, GOAL, LANDMARKS, OTHERS, PREY_VELOCITIES, GOAL_COLOUR, MESSAGES = (
    1 << bit for bit in range(8)
)


def observation_size(rules: Rules, agent: int) -> int:
    others, is_prey = rules.agents - 1, agent >= rules.adversaries
    sizes = {
        VELOCITY: 2,
        POSITION: 2,
        GOAL: 2,
        LANDMARKS: 2 * (rules.bodies - rules.agents),
        OTHERS: 2 * others,
        PREY_VELOCITIES: 2 * (rules.agents - rules.adversaries - is_prey),
        GOAL_COLOUR: 3,
        MESSAGES: rules.words * others,
    }
    return sum(size for part, size in sizes.items() if rules.sees[agent] & part)


@kernel
def put(obs: Array, e: int, agent: int, at: int, x: float, y: float) -> int:
    """Write a vector into an observation, and return the index after it."""
    obs[e, agent, at], obs[e, agent, at + 1] = x, y
    return at + 2


@kernel
def observe(rules: Rules, state: State, e: int, obs: Array) -> None:
    position, velocity = state.position, state.velocity
    for agent in range(rules.agents):
        sees, at, x, y = rules.sees[agent], 0, position[e, agent, 0], position[e, agent, 1]
        if sees & VELOCITY:
            at = put(obs, e, agent, at, velocity[e, agent, 0], velocity[e, agent, 1])
        if sees & POSITION:
            at = put(obs, e, agent, at, x, y)
        if sees & GOAL:
            goal = state.goal[e, 0]
            at = put(obs, e, agent, at, position[e, goal, 0] - x, position[e, goal, 1] - y)
        if sees & LANDMARKS:
            for body in range(rules.agents, rules.bodies):
                at = put(obs, e, agent, at, position[e, body, 0] - x, position[e, body, 1] - y)
        if sees & OTHERS:
            for body in range(rules.agents):
                if body != agent:
                    at = put(obs, e, agent, at, position[e, body, 0] - x, position[e, body, 1] - y)
        if sees & PREY_VELOCITIES:
            for prey in range(rules.adversaries, rules.agents):
                if prey != agent:
                    at = put(obs, e, agent, at, velocity[e, prey, 0], velocity[e, prey, 1])
        if sees & GOAL_COLOUR:
            for channel in range(3):
                obs[e, agent, at] = rules.colours[state.goal[e, agent] - rules.agents, channel]
                at += 1
        if sees & MESSAGES:
            for other in range(rules.agents):
                if other != agent:
                    if rules.speech[other] >= 0:
                        for word in range(rules.words):
                            obs[e, agent, at + word] = state.message[e, other, word]
                    at += rules.words
