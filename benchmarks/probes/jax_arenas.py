"""Jumanji's warehouse or JaxMARL's spread under jit, vmap and scan: random actions and resets."""

import jax
from timing import answer, arguments, best_rate

STEPS = 100

task = arguments()
envs = task["envs"]


def warehouse():
    from jumanji.environments.routing.robot_warehouse import RobotWarehouse
    from jumanji.environments.routing.robot_warehouse.generator import RandomGenerator
    from jumanji.wrappers import AutoResetWrapper

    tiny = RandomGenerator(
        shelf_rows=1,
        shelf_columns=3,
        column_height=8,
        num_agents=2,
        sensor_range=1,
        request_queue_size=2,
    )
    env = AutoResetWrapper(RobotWarehouse(tiny, time_limit=500))

    def step(state, joint, key):
        state, timestep = env.step(state, joint)
        return state, (timestep.observation.agents_view, timestep.reward)

    return (lambda key: env.reset(key)[0]), step, 2


def spread():
    import jaxmarl

    env = jaxmarl.make("MPE_simple_spread_v3")

    def step(state, joint, key):
        obs, state, rewards, *_ = env.step(key, state, dict(zip(env.agents, joint, strict=True)))
        return state, (obs, rewards)

    return (lambda key: env.reset(key)[1]), step, 3


reset, step, agents = {"warehouse": warehouse, "spread": spread}[task["game"]]()
first = jax.jit(jax.vmap(reset))(jax.random.split(jax.random.PRNGKey(0), envs))
actions = jax.random.randint(jax.random.PRNGKey(1), (STEPS, envs, agents), 0, 5)
keys = jax.random.split(jax.random.PRNGKey(2), (STEPS, envs))


@jax.jit
def rollout(start, inputs):
    return jax.lax.scan(lambda state, given: jax.vmap(step)(state, *given), start, inputs)


def play() -> int:
    jax.block_until_ready(rollout(first, (actions, keys)))
    return envs * STEPS


answer(rate=best_rate(play))
