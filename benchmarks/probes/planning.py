"""Seconds to plan soccer, and a random game of 10,000 states with 5x5 actions and 4 outcomes."""

import time

import numpy as np
from timing import answer

from marl_baselines import games

rng, shape = np.random.default_rng(0), (10_000, 5, 5)
arrays = {"successors": rng.integers(10_000, size=(*shape, 4)), "rewards": rng.normal(size=shape)}
arrays["transitions"] = rng.dirichlet(np.ones(4), shape)
models = {"soccer": games.load_model("Soccer-v0")}
models["10,000 states"] = games.load_model("StochasticGame-v0", **arrays)
games.shapley(models["soccer"], 0.5)  # compiles
seconds = {}
for name, model in models.items():
    for planner in (games.shapley, games.hoffman_karp, games.pollatschek_avi_itzhak):
        start = time.perf_counter()
        assert planner(model, 0.9).converged
        seconds[f"{name}, {planner.__name__}"] = time.perf_counter() - start
answer(**seconds)
