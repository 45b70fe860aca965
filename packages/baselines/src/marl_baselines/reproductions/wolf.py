"""Bowling and Veloso 2002: learning faster while losing turns circles into spirals."""

from typing import Any

import numpy as np

from marl_baselines.policies.tables import load_tables
from marl_baselines.reproductions.matrix_games import BRIEF, strategies_in
from marl_baselines.reproductions.study import Study
from marl_baselines.runs.folder import RunFolder

PENNIES, TRICKY, ROCK = "MatchingPennies-v0", "Tricky-v0", "RockPaperScissors-v0"
IGA_DISTANCES = {PENNIES: 0.2166573, TRICKY: 0.2040403}  # 0.2 (1 + (0.001 u)^2)^5000
WOLF_IGA_MARKS = {PENNIES: 1e-12, TRICKY: 1e-7}
STARTS = {PENNIES: [0.8, 0.2, 0.3, 0.7], TRICKY: [0.8, 0.2, 0.3, 0.7]}
STARTS[ROCK] = [0.7, 0.2, 0.1, 0.1, 0.2, 0.7]
WOLF_PHC_MARKS = {PENNIES: 0.05, TRICKY: 0.08, ROCK: 0.05}
PHC_MARK = 0.2


def run(study: Study) -> None:
    with study.picture("iga", "Gradient ascent, from (0.7, 0.5)", columns=2) as panels:
        for env, panel in zip(IGA_DISTANCES, panels, strict=True):
            for algorithm in ("iga", "wolf-iga"):
                steps = study.by_scale(50, 10_000, 10_000)
                options = {"start": (0.7, 0.3, 0.5, 0.5), "steps": steps, "eval_interval": 25}
                folder = _train(study, algorithm, env, **options)
                _trajectory(panel, env, algorithm, _strategies(folder)[0])
                name = f"{algorithm} on {env}: distance to the equilibrium"
                distance = np.hypot(*load_tables(folder).strategies[0, :, 0, 0] - 0.5)
                if algorithm == "iga":
                    study.near(name, distance, IGA_DISTANCES[env], 1e-7)
                else:
                    study.at_most(name, distance, WOLF_IGA_MARKS[env])

    seeds, steps = study.by_scale((2, 1_000), (20, 300_000), (100, 300_000))
    with study.picture("phc", "Hill-climbing: the first seed's strategies", columns=3) as panels:
        for env, panel in zip(STARTS, panels, strict=True):
            for algorithm in ("phc", "wolf-phc"):
                options = {"start": STARTS[env], "steps": steps, "eval_interval": 500}
                strategies = _strategies(
                    _train(study, algorithm, env, seeds=seeds, gamma=0.0, **options)
                )
                _trajectory(panel, env, algorithm, strategies[0])
                distances = np.abs(strategies - 1 / strategies.shape[-1]).max((2, 3))
                error = np.median(distances[:, 4 * distances.shape[1] // 5 :].mean(1))
                name = f"{algorithm} on {env}: median error in the last fifth"
                if algorithm == "phc":
                    study.at_least(name, error, PHC_MARK)
                else:
                    study.at_most(name, error, WOLF_PHC_MARKS[env])


def _train(study: Study, algorithm: str, env: str, **options: Any) -> RunFolder:
    name = f"{algorithm}-{env.removesuffix('-v0')}"
    return study.train(name, algorithm, env=env, **BRIEF, **options)


def _strategies(folder: RunFolder) -> Any:
    """Return [seeds, evaluations, agents, actions]."""
    return np.stack([strategies_in(rows) for _, rows in folder.metrics().groupby("seed")])


def _trajectory(panel: Any, env: str, algorithm: str, strategies: Any) -> None:
    x, y = strategies[:, 0, 0], strategies[:, 0, 1] if env == ROCK else strategies[:, 1, 0]
    panel.plot(x, y, linewidth=1, label=algorithm)
    panel.plot(*[1 / strategies.shape[-1]] * 2, "k+", label="equilibrium")
    names = ("row: rock", "row: paper") if env == ROCK else ("row: action 0", "column: action 0")
    panel.set(xlabel=names[0], ylabel=names[1], xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect=1)
    panel.set_title(env, fontsize=10)
