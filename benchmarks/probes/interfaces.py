"""Random play, with resets and observations, through each interface of one environment."""

import importlib
from functools import partial

import gymnasium
import numpy as np
from playing import parallel, vector
from timing import answer, arguments, best_rate

SECONDS, BATCH_AGENTS = 0.25, 2_048

task = arguments()
package, env_id, options = task["package"], task["id"], task["options"]
module, rng = importlib.import_module(package), np.random.default_rng(0)
if columns := options.pop("columns", None):
    options = {"X": rng.normal(size=(120, columns)), "y": np.arange(120) % 2}
if states := options.pop("states", None):
    shape = states, 4, 4
    options = {"successors": rng.integers(states, size=(*shape, 3))}
    options |= {"transitions": rng.dirichlet([1] * 3, shape), "rewards": rng.normal(size=shape)}


def single(env, actions) -> int:
    for joint in actions:
        if any(env.step(joint)[2:4]):
            env.reset()
        if env.render_mode:
            env.render()
    return len(actions)


def turns(env, actions) -> int:
    for joint in actions:
        for name in env.agent_iter(len(joint)):
            if any(env.last()[2:4]):
                env.reset()
            env.step(joint[name])
    return len(actions)


def rate(play, env, actions) -> float:
    env.reset(seed=0)
    return best_rate(partial(play, env, actions), SECONDS)


env, zoo = gymnasium.make(env_id, **options), module.parallel_env(env_id, **options)
agents = len(zoo.possible_agents)
steps = max(2, min(200, 4_000 // agents))
actions = [env.action_space.sample() for _ in range(steps)]
named = [dict(zip(zoo.possible_agents, joint, strict=True)) for joint in actions]
rates = {"single": rate(single, env, actions), "Parallel": rate(parallel, zoo, named)}

rates["AEC"] = rate(turns, module.env(env_id, **options), named)
for name, mode in [("frames", "rgb_array"), ("text", "ansi")]:
    rates[name] = rate(single, gymnasium.make(env_id, render_mode=mode, **options), actions[:10])
for name, count in [("vector of 2", 2), ("vector", max(4, BATCH_AGENTS // agents))]:
    envs = gymnasium.make_vec(env_id, count, **options)
    rates[name] = rate(vector, envs, [envs.action_space.sample() for _ in range(min(steps, 51))])
answer(**rates)
