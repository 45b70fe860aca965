"""The warehouse or the particles, with random actions, resets and observations included.

It times ours, `rware` or `mpe2`, whichever the id names.
"""

import importlib

import gymnasium
import numpy as np
import playing
from timing import answer, arguments, best_rate

STEPS = 501  # a warehouse's episode and its reset

task = arguments()
env_id, interface, options = task["id"], task["interface"], task.get("options", {})

if interface == "parallel":
    module, _, name = env_id.partition(":")
    env = importlib.import_module(module).parallel_env(*filter(None, [name]), **options)
    spaces = {agent: env.action_space(agent) for agent in env.possible_agents}
    actions = [{agent: space.sample() for agent, space in spaces.items()} for _ in range(STEPS)]
elif interface == "vector":  # every step is a real one, as in the peers
    env = gymnasium.make_vec(env_id, task["envs"], autoreset_mode="SameStep", **options)
    actions = [env.action_space.sample() for _ in range(STEPS)]
else:
    env = gymnasium.make(env_id, disable_env_checker=True, **options)
    actions = np.array([env.action_space.sample() for _ in range(STEPS)]).tolist()
env.reset(seed=0)
answer(rate=best_rate(lambda: getattr(playing, interface)(env, actions)))
