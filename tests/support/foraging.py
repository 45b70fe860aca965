"""Helpers that the foraging tests share."""

import numpy as np
from hypothesis import strategies as st

from lbforaging.foraging import ForagingEnv

RULES = ["thesis", "v0", "v1", "v2", "v3", "v4"]


def games(rules=RULES):
    """Options of small, crowded games, in which agents often meet and load."""
    return st.fixed_dictionaries(
        {
            "rules": st.sampled_from(rules),
            "players": st.integers(1, 6),
            "field_size": st.tuples(st.integers(5, 7), st.integers(5, 8)),
            "max_num_food": st.integers(1, 3),
            "sight": st.sampled_from([0, 1, 2, 8]),
            "force_coop": st.booleans(),
        }
    )


def random_actions(seed, *shape):
    """Actions with many loads, so that episodes end in both ways."""
    return np.random.default_rng(seed).choice(6, shape, p=[0.05, 0.15, 0.15, 0.15, 0.15, 0.35])


def board(agents, foods, **options):
    """Return an env that has started from these (row, col, level) pieces."""
    roomy = {"players": len(agents), "max_num_food": len(foods), "max_food_level": 9}
    env = ForagingEnv(**roomy | options)
    env.reset(options={"agents": agents, "foods": foods})
    return env


def positions(env):
    return [player.position for player in env.players]
