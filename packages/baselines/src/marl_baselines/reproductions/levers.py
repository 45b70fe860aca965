"""Sukhbaatar et al. 2016: agents that share a mean of hidden states pull different levers.

The score is (d - 1) / 4 for d different levers, with sampled actions.
"""

from itertools import product
from math import comb
from typing import Any

from marl_baselines.reproductions.study import Study, median_of

ENVS = 64
MARKS = (0.95, 0.95, 0.66)  # supervised, REINFORCE, and the most for silent agents
COMMON = {
    "env": "Levers-v0",
    "envs": ENVS,
    "rollout": 1,
    "activation": "relu",
    "encoder_spread": 1.0,
    "entropy": 0.0,
    "logit_penalty": 0.0,
    "centre": False,
    "bootstrap": False,
    "eval_episodes": 500,
}
SMALL: dict[str, Any] = {"hidden": [32, 32], "seeds": 5, "lr": 2e-3, "final_episodes": 10_000}
PUBLISHED: dict[str, Any] = {"hidden": [128, 128], "seeds": 1, "lr": 5e-4, "final_episodes": 10_000}


def best_silent(pool: int) -> float:
    """Return the score of splitting the pool evenly over the five levers."""
    return (5 * (1 - comb(pool * 4 // 5, 5) / comb(pool, 5)) - 1) / 4


def run(study: Study) -> None:
    pool, updates = study.by_scale((20, 4), (20, 4_000), (500, 50_000))
    settings = study.by_scale(SMALL | {"seeds": 2, "final_episodes": 5}, SMALL, PUBLISHED)
    marks = study.by_scale(MARKS, MARKS, (0.97, 0.90, 0.60))
    study.keys.append(
        "d is the number of different levers that are pulled, and the score (d - 1) / 4."
    )
    of = median_of(settings["seeds"])
    with study.picture(
        "levers", f"Five levers and a pool of {pool}", columns=2, sharey=True
    ) as panels:
        for (at, method), talks in product(enumerate(["supervised", "REINFORCE"]), (True, False)):
            name = "CommNet" if talks else "silent"
            options = {"env_options": {"pool": pool}, "supervised": at == 0, "communicate": talks}
            options |= {"steps": ENVS * updates, "eval_interval": ENVS * max(2, updates // 40)}
            folder = study.train(
                f"{method}-{name}".lower(), "commnet", None, **COMMON, **settings, **options
            )
            rows = folder.metrics().query("mode == 'sampled'")
            study.band(panels[at], rows.assign(step=rows["step"] // ENVS), "return", name)
            last = rows[rows["step"] == ENVS * updates]
            judge, mark = (study.at_least, marks[at]) if talks else (study.at_most, marks[2])
            judge(f"{method}, {name}: score, {of}", last["return"].median(), mark)
            study.record(f"{method}, {name}: d / 5, {of}", last["share_pulled"].median())
            panels[at].axhline(best_silent(pool), color="k", ls=":", label="the best without talk")
            panels[at].set(xlabel="updates", ylabel="score", title=method)
