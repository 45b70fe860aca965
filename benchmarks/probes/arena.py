"""Random play in an arena or a matrix game, with resets and observations, through one interface."""

import importlib

import gymnasium
import numpy as np
from timing import answer, arguments, best_rate

task = arguments()
package, env_id, options = task["package"], task["id"], task.get("options", {})
module = importlib.import_module(package)
if env_id == "FeatureSelection-v0":
    options = {"X": np.random.default_rng(0).normal(size=(120, 500)), "y": np.arange(120) % 2}


def single() -> int:
    for joint in actions:
        if any(env.step(joint)[2:4]):
            env.reset()
        env.render()
    return len(actions)


def vector() -> int:
    for joint in actions:
        envs.step(joint)
    return len(actions) * envs.num_envs


def parallel() -> int:
    for joint in by_name:
        zoo.step(joint)
        if not zoo.agents:
            zoo.reset()
    return len(by_name)


rates = {}
for name, mode, steps in [("single", None, 200), ("frames", "rgb_array", 10)]:
    env = gymnasium.make(env_id, render_mode=mode, **options)
    env.reset(seed=0)
    actions = [env.action_space.sample() for _ in range(steps)]
    rates[name] = best_rate(single, 0.3)
zoo = module.parallel_env(env_id, **options)
zoo.reset(seed=0)
by_name = [dict(zip(zoo.agents, joint, strict=True)) for joint in actions]
rates["parallel"] = best_rate(parallel, 0.3)
envs = gymnasium.make_vec(env_id, max(1, 2_048 // len(zoo.possible_agents)), **options)
envs.reset(seed=0)
actions = [envs.action_space.sample() for _ in range(50)]
answer(vector=best_rate(vector, 0.3), **rates)
