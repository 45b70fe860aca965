"""Print a digest of many v3 episodes per game. `nox -s parity` runs this under both packages."""

import hashlib
import sys
import warnings
from itertools import product

import numpy as np

import lbforaging
from lbforaging.foraging import ForagingEnv

STEPS = 1000
OURS = hasattr(lbforaging, "__version__")
EXTRAS = [
    {},
    {"penalty": 0.1, "normalize_reward": False},
    {"observe_agent_levels": False},
    {"max_food_level": 3, "min_food_level": 2},
    {"min_player_level": "varied", "max_player_level": 4},
]

warnings.simplefilter("ignore")
exact_flags = sys.argv[1] == "exact"
games = product(
    [(5, 2), (6, 1), (8, 2), (10, 4), (15, 5)], [2, 3, 4, 9], [1, 2, None], [False, True]
)
for seed, ((size, foods), players, sight, coop) in enumerate(games):
    options = {"players": players, "field_size": (size, size), "max_num_food": foods}
    options |= {"sight": sight or size, "force_coop": coop, "max_episode_steps": 50}
    options |= {"min_player_level": 1, "max_player_level": 2}
    options |= {"min_food_level": 1, "max_food_level": None} | EXTRAS[seed % len(EXTRAS)]
    if options["min_player_level"] == "varied":
        options["min_player_level"] = [1 + agent % 3 for agent in range(players)]
    ours = {"rules": "v3", "terminate_on_timeout": exact_flags} if OURS else {}
    env, rng = ForagingEnv(**options, **ours), np.random.default_rng(seed)
    digest, earned = hashlib.sha256(np.array(env.reset(seed=seed)[0])), 0.0
    for actions in rng.choice(6, (STEPS, players), p=[0.04, *[0.16] * 4, 0.32]):
        obs, rewards, terminated, truncated, _ = env.step(actions.tolist())
        flags = [terminated, truncated] if exact_flags else [terminated or truncated]
        digest.update(np.array(obs).tobytes() + np.array([*rewards, *flags], float).tobytes())
        earned += sum(rewards)
        if terminated or truncated:
            digest.update(np.array(env.reset()[0]))
    print(STEPS, options, f"{earned:.6f}", digest.hexdigest())
