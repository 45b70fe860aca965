"""Foraging with random actions, resets and observations included: ours, or release 2.0.0."""

import warnings

import gymnasium
import numpy as np
import playing
from timing import answer, arguments, best_rate

import lbforaging

warnings.simplefilter("ignore", DeprecationWarning)  # about v3
task = arguments()
size, agents, interface = task["size"], task["agents"], task["interface"]
options = {
    "players": agents,
    "field_size": (size, size),
    "max_num_food": task["foods"],
    "sight": task.get("sight", size),
    "grid_observation": task.get("grid", False),
}
env_id = f"Foraging-8x8-2p-2f-{task.get('version', 'v3')}"
rng = np.random.default_rng(0)

if interface == "vector":
    env = gymnasium.make_vec(env_id, task["envs"], **options)
    actions = rng.integers(6, size=(204, task["envs"], agents))
elif interface == "parallel":
    env = lbforaging.parallel_env(env_id, **options)
    joints = rng.integers(6, size=(500, agents)).tolist()
    actions = [dict(zip(env.possible_agents, joint, strict=True)) for joint in joints]
elif options["grid_observation"] and not hasattr(lbforaging, "__version__"):
    # Release 2.0.0 cannot build the grid's space, but can still compute its observations.
    env = gymnasium.make(env_id, disable_env_checker=True, **options | {"grid_observation": False})
    env.unwrapped._grid_observation = True
    env.unwrapped.observation_space = [
        gymnasium.spaces.Box(0, 9, (3, 2 * size + 1, 2 * size + 1))
    ] * agents
    actions = rng.integers(6, size=(500, agents)).tolist()
else:
    env = gymnasium.make(env_id, disable_env_checker=True, **options)
    actions = rng.integers(6, size=(500, agents)).tolist()
env.reset(seed=0)
answer(rate=best_rate(lambda: getattr(playing, interface)(env, actions)))
