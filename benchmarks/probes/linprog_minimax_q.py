"""Minimax-Q on soccer as one would first write it: one table, and a linear programme a step."""

from collections import defaultdict

import gymnasium
import numpy as np
from scipy.optimize import linprog
from timing import answer, best_rate

env, rng = gymnasium.make("marl_arenas:Soccer-v0"), np.random.default_rng(0)
q, value = defaultdict(lambda: np.ones((5, 5))), defaultdict(lambda: 1.0)
strategy = defaultdict(lambda: np.full(5, 0.2))


def play(steps: int = 200) -> int:
    state = env.reset()[0][0].tobytes()
    for _ in range(steps):
        a, b = rng.choice(5, p=0.8 * strategy[state] + 0.04), rng.integers(5)
        obs, rewards, terminated, truncated, _ = env.step([a, b])
        target = rewards[0] + 0.9 * value[obs[0].tobytes()] * (not terminated)
        q[state][a, b] += 0.5 * (target - q[state][a, b])
        limits = np.c_[-q[state].T, np.ones(5)], np.zeros(5), [[1] * 5 + [0]], [1]
        solution = linprog([0] * 5 + [-1], *limits, [(0, None)] * 5 + [(None, None)]).x
        strategy[state], value[state] = solution[:5].clip(min=0), solution[5]
        state = (env.reset()[0] if terminated or truncated else obs)[0].tobytes()
    return steps


answer(rate=best_rate(play))
