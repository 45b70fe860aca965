"""Hu and Wellman 2003: Nash-Q ends in an equilibrium of both grid games. Friends and Foes need not.

A run succeeds if, under the true model, neither player's best reply gains 0.01 from the start.
"""

from typing import Any

import numpy as np

from marl_baselines import games
from marl_baselines.games.simplex import Floats
from marl_baselines.policies.tables import load_tables
from marl_baselines.reproductions.study import Study

GAMMA, GAIN = 0.99, 0.01
# The steps that 5,000 episodes of random play take, and the pass mark in percent.
GAMES = {"GridGame1-v0": (39_500, 95), "GridGame2-v0": (26_200, 88)}
LEARNERS = ["nash-q", "friend-q", "foe-q", "tabular-iql"]
SCHEDULE = {"gamma": GAMMA, "alpha": 1.0, "alpha_power": 1.0, "epsilon_start": 1.0}


def run(study: Study) -> None:
    seeds = study.by_scale(2, 100, 500)
    title = f"Grid games: self-play of {seeds} seeds, and the paths of Nash-Q's first"
    with study.picture("grid-games", title, columns=2, rows=2) as panels:
        for number, (env, (steps, mark)) in enumerate(GAMES.items()):
            model, name, rates = games.load_model(env), f"game {number + 1}", []
            options: dict[str, Any] = {
                "env": env,
                "env_options": {"random_start": True},
                **SCHEDULE,
            }
            options |= {"seeds": seeds, "steps": study.by_scale(500, steps, steps)}
            options |= {"eval_interval": steps, "eval_episodes": 5, "final_episodes": 5}
            for learner in LEARNERS:
                folder = study.train(f"game-{number + 1}-{learner}", learner, **options)
                learned = load_tables(folder, model).strategies
                gains = np.array([games.deviation_gains(model, pair, GAMMA) for pair in learned])
                rates.append(100 * (gains.max(1) < GAIN).mean())
                if learner == "nash-q":
                    study.at_least(f"{name}, nash-q: % in equilibrium", rates[-1], mark)
                    _draw_paths(panels[2 + number], model, learned[0])
                else:
                    study.record(f"{name}, {learner}: % in equilibrium", rates[-1])
            bars = panels[number].bar(LEARNERS, rates, color=["C0", "0.6", "0.6", "0.6"])
            panels[number].bar_label(bars, fmt="%.0f")
            panels[number].set(ylabel="% of runs in equilibrium", ylim=(0, 110), title=name)
            friend = games.friend_values(model, 0, GAMMA) @ model.start
            foe = games.shapley(model.zero_sum(0), GAMMA).values @ model.start
            study.near(f"{name}: exact Friend value", friend, (97.0299, 98.01)[number], 1e-4)
            study.near(f"{name}: exact Foe value", foe, (-0.49, 49.005)[number], 1e-4)


def _draw_paths(panel: Any, model: games.Model, strategies: Floats, longest: int = 8) -> None:
    """Follow the likeliest actions, with no step failing."""
    state = model.start.argmax()
    path: list[Any] = []
    while state >= 0 and len(path) < longest:
        a, b = strategies[:, state].argmax(-1)
        path.append((model.observations[state].reshape(2, 2), (a, b)))
        state = model.successors[state, a, b, 0]
    moves = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])
    for player, shift in enumerate((-0.08, 0.08)):
        for cells, actions in path:
            (row, column), (down, right) = cells[player] + shift, 0.8 * moves[actions[player]]
            style = {"color": f"C{player + 2}", "width": 0.03, "length_includes_head": True}
            panel.arrow(column, row, right, down, label=f"player {player + 1}", **style)
    edges = [-0.5, 0.5, 1.5, 2.5]
    panel.hlines(edges, -0.5, 2.5, "0.8")
    panel.vlines(edges, -0.5, 2.5, "0.8")
    panel.set(aspect=1, ylim=(2.6, -0.6))
    panel.axis("off")
