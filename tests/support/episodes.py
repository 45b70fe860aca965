"""Recording episodes in a form that can be compared."""

import numpy as np
from hypothesis import strategies as st

SEEDS = st.integers(0, 2**64)


def listed(obs):
    return np.asarray(obs).tolist()


def play(env, actions):
    """Play on, with a reset after each episode, and return all that was seen."""
    seen = []
    for joint in actions:
        obs, rewards, terminated, truncated, _ = env.step(joint)
        seen.append((listed(obs), listed(rewards), terminated, truncated))
        if terminated or truncated:
            seen.append(listed(env.reset()[0]))
    return seen


def rollout(envs, actions):
    return [[listed(part) for part in envs.step(joint)[:4]] for joint in actions]
