"""Jumanji's foraging under jit, vmap and scan, with random actions and resets."""

import jax
from jumanji.environments.routing.lbf.env import LevelBasedForaging
from jumanji.environments.routing.lbf.generator import RandomGenerator
from jumanji.wrappers import AutoResetWrapper
from timing import answer, arguments, best_rate

ENVS, STEPS = 4096, 50

task = arguments()
size, agents = task["size"], task["agents"]
generator = RandomGenerator(grid_size=size, num_agents=agents, num_food=task["foods"], fov=size)
env = AutoResetWrapper(LevelBasedForaging(generator, time_limit=50))
first = jax.jit(jax.vmap(env.reset))(jax.random.split(jax.random.key(0), ENVS))
actions = jax.random.randint(jax.random.key(1), (STEPS, ENVS, agents), 0, 6)


@jax.jit
def rollout(start, joint_actions):
    def step(carry, joint):
        state, timestep = jax.vmap(env.step)(carry, joint)
        return state, (timestep.observation.agents_view, timestep.reward)

    return jax.lax.scan(step, start, joint_actions)


def play() -> int:
    jax.block_until_ready(rollout(first[0], actions))
    return ENVS * STEPS


answer(rate=best_rate(play))
